# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdclusters.etcd-operator.cozystack.io
spec:
  group: etcd-operator.cozystack.io
  names:
    kind: EtcdCluster
    plural: etcdclusters
    singular: etcdcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.readyMembers
      name: Ready
      type: integer
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.currentVersion
      name: Running
      type: string
    - jsonPath: .status.backup.lastSuccessTime
      name: Last Backup
      type: date
    - jsonPath: .status.leader
      name: Leader
      priority: 1
      type: string
    - jsonPath: .spec.storage.size
      name: Storage
      priority: 1
      type: string
    - jsonPath: .status.tls.client.notAfter
      name: Certificate Ends
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: An etcd cluster. Clients reach it at <name>-client.<namespace>.svc:2379.
        properties:
          spec:
            description: The etcd cluster to run.
            properties:
              additionalMetadata:
                description: >-
                  Labels and annotations for the cluster's Pods, volumes, members, Services and
                  disruption budget. Keys that the operator itself uses are left out.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to add. At most 256.
                    maxProperties: 256
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        write each key as name or example.com/name, where the name has at most 63
                        letters, digits, dashes, dots and underscores
                      rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                  labels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: "a label's value may hold only letters, digits, dashes, dots and underscores: use an annotation for other text"
                        rule: "!format.labelValue().validate(self).hasValue()"
                    description: Labels to add. At most 256.
                    maxProperties: 256
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        write each key as name or example.com/name, where the name has at most 63
                        letters, digits, dashes, dots and underscores
                      rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                type: object
              advertise:
                description: >-
                  The URLs of members that are reached from outside this Kubernetes cluster. A
                  member whose URLs are not among them is replaced.
                properties:
                  members:
                    description: >-
                      One slot for each member, and a spare one if members are to be replaced by
                      adding first.
                    items:
                      properties:
                        clientURL:
                          description: Where the other sides' operators and clients reach its port 2379.
                          maxLength: 300
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              write one URL with its scheme and port and no path, such as
                              https://a.east.example:2380
                            rule: >-
                              self.matches(r'^
                              *(?i:https?)://([-A-Za-z0-9_.]+|[\[][0-9A-Fa-f:.]+[\]]):[0-9]{1,5}/? *$')
                        name:
                          description: >-
                            The value of the label etcd-operator.cozystack.io/slot on the Pod that has this
                            slot, for a Service to select. Defaults to the slot's place in the list, from 0.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: "the name becomes a label's value: use letters, digits, dashes, dots and underscores"
                            rule: "!format.labelValue().validate(self).hasValue()"
                        peerURL:
                          description: >-
                            Where every other member reaches this one's port 2380, such as
                            https://a.east.example:2380.
                          maxLength: 300
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              write one URL with its scheme and port and no path, such as
                              https://a.east.example:2380
                            rule: >-
                              self.matches(r'^
                              *(?i:https?)://([-A-Za-z0-9_.]+|[\[][0-9A-Fa-f:.]+[\]]):[0-9]{1,5}/? *$')
                      required:
                      - clientURL
                      - peerURL
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                required:
                - members
                type: object
              affinity:
                description: >-
                  Affinity of member Pods. Members prefer separate nodes, then separate zones,
                  unless this is empty or has podAffinity or podAntiAffinity.
                properties:
                  nodeAffinity:
                    description: Describes node affinity scheduling rules for the pod.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions. The node that is most preferred is the one with the
                          greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding "weight"
                          to the sum if the node matches the corresponding matchExpressions; the node(s)
                          with the highest sum are the most preferred.
                        items:
                          description: >-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                            also a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            weight:
                              description: >-
                                Weight associated with matching the corresponding nodeSelectorTerm, in the
                                range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node. If the affinity requirements
                          specified by this field cease to be met at some point during pod execution (e.g.
                          due to an update), the system may or may not try to eventually evict the pod from
                          its node.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms. The terms are ORed.
                            items:
                              description: >-
                                A null or empty node selector term matches no objects. The requirements of them
                                are ANDed. The TopologySelectorTerm type implements a subset of the
                                NodeSelectorTerm.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                    type: object
                  podAffinity:
                    description: >-
                      Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                      node, zone, etc. as some other pod(s)).
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions. The node that is most preferred is the one with the
                          greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding "weight"
                          to the sum if the node has pods which matches the corresponding podAffinityTerm;
                          the node(s) with the highest sum are the most preferred.
                        items:
                          description: >-
                            The weights of all of the matched WeightedPodAffinityTerm fields are added
                            per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required. A pod affinity term, associated with the corresponding weight.
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: >-
                                    A label query over the set of namespaces that the term applies to. The term is
                                    applied to the union of the namespaces selected by this field and the ones listed
                                    in the namespaces field. null selector and null or empty namespaces list means
                                    "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                namespaces:
                                  description: >-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field and the
                                    ones selected by namespaceSelector. null or empty namespaces list and null
                                    namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: >-
                                weight associated with matching the corresponding podAffinityTerm, in the range
                                1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node. If the affinity requirements
                          specified by this field cease to be met at some point during pod execution (e.g.
                          due to a pod label update), the system may or may not try to eventually evict the
                          pod from its node. When there are multiple elements, the lists of nodes
                          corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                        items:
                          description: >-
                            Defines a set of pods (namely those matching the labelSelector relative to the
                            given namespace(s)) that this pod should be co-located (affinity) or not
                            co-located (anti-affinity) with, where co-located is defined as running on a node whose
                            value of the label with key <topologyKey> matches that of any node on which a pod
                            of the set of pods is running
                          properties:
                            labelSelector:
                              description: >-
                                A label query over a set of resources, in this case pods. If it's null, this
                                PodAffinityTerm matches with no Pods.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: >-
                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                select the group of existing pods which pods will be taken into consideration for
                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                labels will be ignored. The default value is empty. The same key is forbidden to
                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              description: >-
                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                (value)` to select the group of existing pods which pods will be taken into
                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                incoming pod labels will be ignored. The default value is empty. The same key is
                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              description: >-
                                A label query over the set of namespaces that the term applies to. The term is
                                applied to the union of the namespaces selected by this field and the ones listed
                                in the namespaces field. null selector and null or empty namespaces list means
                                "this pod's namespace". An empty selector ({}) matches all namespaces.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            namespaces:
                              description: >-
                                namespaces specifies a static list of namespace names that the term applies to.
                                The term is applied to the union of the namespaces listed in this field and the
                                ones selected by namespaceSelector. null or empty namespaces list and null
                                namespaceSelector means "this pod's namespace".
                              items:
                                type: string
                              type: array
                            topologyKey:
                              description: >-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                the pods matching the labelSelector in the specified namespaces, where
                                co-located is defined as running on a node whose value of the label with key topologyKey
                                matches that of any node on which any of the selected pods is running. Empty
                                topologyKey is not allowed.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                  podAntiAffinity:
                    description: >-
                      Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                      the same node, zone, etc. as some other pod(s)).
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the
                          anti-affinity expressions specified by this field, but it may choose a node that violates
                          one or more of the expressions. The node that is most preferred is the one with
                          the greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling anti-affinity expressions,
                          etc.), compute a sum by iterating through the elements of this field and adding
                          "weight" to the sum if the node has pods which matches the corresponding
                          podAffinityTerm; the node(s) with the highest sum are the most preferred.
                        items:
                          description: >-
                            The weights of all of the matched WeightedPodAffinityTerm fields are added
                            per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required. A pod affinity term, associated with the corresponding weight.
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: >-
                                    A label query over the set of namespaces that the term applies to. The term is
                                    applied to the union of the namespaces selected by this field and the ones listed
                                    in the namespaces field. null selector and null or empty namespaces list means
                                    "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                namespaces:
                                  description: >-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field and the
                                    ones selected by namespaceSelector. null or empty namespaces list and null
                                    namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: >-
                                weight associated with matching the corresponding podAffinityTerm, in the range
                                1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the anti-affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node. If the anti-affinity
                          requirements specified by this field cease to be met at some point during pod
                          execution (e.g. due to a pod label update), the system may or may not try to eventually
                          evict the pod from its node. When there are multiple elements, the lists of nodes
                          corresponding to each podAffinityTerm are intersected, i.e. all terms must be
                          satisfied.
                        items:
                          description: >-
                            Defines a set of pods (namely those matching the labelSelector relative to the
                            given namespace(s)) that this pod should be co-located (affinity) or not
                            co-located (anti-affinity) with, where co-located is defined as running on a node whose
                            value of the label with key <topologyKey> matches that of any node on which a pod
                            of the set of pods is running
                          properties:
                            labelSelector:
                              description: >-
                                A label query over a set of resources, in this case pods. If it's null, this
                                PodAffinityTerm matches with no Pods.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: >-
                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                select the group of existing pods which pods will be taken into consideration for
                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                labels will be ignored. The default value is empty. The same key is forbidden to
                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              description: >-
                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                (value)` to select the group of existing pods which pods will be taken into
                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                incoming pod labels will be ignored. The default value is empty. The same key is
                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              description: >-
                                A label query over the set of namespaces that the term applies to. The term is
                                applied to the union of the namespaces selected by this field and the ones listed
                                in the namespaces field. null selector and null or empty namespaces list means
                                "this pod's namespace". An empty selector ({}) matches all namespaces.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            namespaces:
                              description: >-
                                namespaces specifies a static list of namespace names that the term applies to.
                                The term is applied to the union of the namespaces listed in this field and the
                                ones selected by namespaceSelector. null or empty namespaces list and null
                                namespaceSelector means "this pod's namespace".
                              items:
                                type: string
                              type: array
                            topologyKey:
                              description: >-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                the pods matching the labelSelector in the specified namespaces, where
                                co-located is defined as running on a node whose value of the label with key topologyKey
                                matches that of any node on which any of the selected pods is running. Empty
                                topologyKey is not allowed.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                type: object
              auth:
                description: etcd's authentication. With it on, EtcdUsers give applications their access.
                properties:
                  allowPlaintext:
                    description: >-
                      Allow auth where the client port takes plaintext, so that passwords cross the
                      network in the clear.
                    type: boolean
                  enabled:
                    description: Turn on etcd's authentication. Needs tls.client, and cannot be turned off again.
                    type: boolean
                  rootCredentialsSecretRef:
                    description: >-
                      A Secret whose key "password" holds the root user's password. Changing it there
                      changes it in etcd. If unset, it is the cluster's name and "-root", which the
                      operator creates.
                    properties:
                      name:
                        default: ""
                        description: The name of an object in the same namespace.
                        maxLength: 253
                        type: string
                    type: object
                type: object
              backup:
                description: Scheduled snapshots, their retention, drills and the change log.
                properties:
                  compression:
                    description: zstd, or none, which is the default.
                    enum:
                    - none
                    - zstd
                    type: string
                  continuous:
                    description: >-
                      The change log, with which a restore can go to any revision or second. It needs
                      a bucket.
                    properties:
                      flushInterval:
                        description: How long a write may wait before it is stored, from 100ms to 5m. Defaults to 1s.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: write a duration from 100ms to 5m, such as 1s
                          rule: >-
                            self.matches('^([0-9]{1,6}ms|([0-9]{1,4}[ms])+)$') && duration(self) >=
                            duration('100ms') && duration(self) <= duration('5m')
                    type: object
                  copies:
                    description: >-
                      More stores. Each gets snapshots, drills and a change log of its own, so that
                      it is whole without the others.
                    items:
                      properties:
                        azure:
                          description: A container in Azure Blob Storage.
                          properties:
                            account:
                              description: The name of the storage account.
                              maxLength: 255
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: "write only the account's name: for https://acme.blob.core.windows.net, it is acme"
                                rule: self.matches('^[a-z0-9]+$')
                            container:
                              description: The container, which must exist.
                              maxLength: 255
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  write only the container's name, in lower-case letters, digits and dashes, and
                                  put any folder in key
                                rule: self.matches('^[a-z0-9][-a-z0-9]*$')
                            credentialsSecretRef:
                              description: >-
                                A Secret with the key AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN. If unset,
                                the Pod's workload identity is used.
                              properties:
                                name:
                                  default: ""
                                  description: The name of an object in the same namespace.
                                  maxLength: 253
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - message: set name to a Secret with AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN
                                rule: self.name != ''
                            endpoint:
                              description: >-
                                The URL of the account's Blob service. If empty,
                                https://<account>.blob.core.windows.net.
                              maxLength: 2048
                              type: string
                            key:
                              description: >-
                                For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the
                                whole name of the file, or a backup folder.
                              maxLength: 1024
                              type: string
                            serviceAccountName:
                              description: The ServiceAccount of the Pods that use the store, for workload identity.
                              maxLength: 253
                              type: string
                          required:
                          - account
                          - container
                          type: object
                        gcs:
                          description: A bucket in Google Cloud Storage.
                          properties:
                            bucket:
                              description: The bucket, which must exist.
                              maxLength: 222
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: "write only the bucket's name: for gs://backups/etcd, the bucket is backups and the key is etcd"
                                rule: self.matches('^[a-z0-9][-a-z0-9_.]*$')
                            credentialsSecretRef:
                              description: >-
                                A Secret with a service account's key under credentials.json. If unset, the
                                Pod's workload identity is used.
                              properties:
                                name:
                                  default: ""
                                  description: The name of an object in the same namespace.
                                  maxLength: 253
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - message: set name to a Secret with credentials.json
                                rule: self.name != ''
                            endpoint:
                              description: >-
                                The store's URL, such as a private endpoint. If empty,
                                https://storage.googleapis.com.
                              maxLength: 2048
                              type: string
                            key:
                              description: >-
                                For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the
                                whole name of the file, or a backup folder.
                              maxLength: 1024
                              type: string
                            serviceAccountName:
                              description: The ServiceAccount of the Pods that use the store, for workload identity.
                              maxLength: 253
                              type: string
                          required:
                          - bucket
                          type: object
                        pvc:
                          description: A PersistentVolumeClaim in the same namespace.
                          properties:
                            claimName:
                              description: The name of the claim.
                              maxLength: 253
                              minLength: 1
                              type: string
                            subPath:
                              description: >-
                                For a snapshot, the folder in the volume that gets "<snapshot name>.db". For a
                                restore, the whole path of the file in the volume, or a backup folder.
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: "the path must stay inside the volume: remove '..'"
                                rule: "!self.matches('(^|/)[.][.](/|$)')"
                          required:
                          - claimName
                          type: object
                        retention:
                          description: Defaults to the retention of spec.backup.
                          properties:
                            count:
                              description: Keep at most this many.
                              format: int32
                              minimum: 1.0
                              type: integer
                            maxAge:
                              description: Keep none that is older than this, such as 36h or 30d.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: write a duration with its unit, such as 90s, 10m, 1h30m or 30d
                                rule: self.matches('^([0-9]{1,6}[dhms])+$')
                              - message: write an age above 0; to keep every snapshot, remove maxAge
                                rule: self.matches('[1-9]')
                          type: object
                        s3:
                          description: A bucket of an S3-compatible store. Set exactly one of s3, gcs, azure and pvc.
                          properties:
                            bucket:
                              description: The bucket, which must exist.
                              maxLength: 255
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: "write only the bucket's name: for s3://backups/etcd, the bucket is backups and the key is etcd"
                                rule: "!self.contains('://') && (self.startsWith('arn:') || !self.matches('/[^/]'))"
                            caSecretRef:
                              description: >-
                                A Secret whose ca.crt holds the CA of the store's certificate, if that is not a
                                public one.
                              properties:
                                name:
                                  default: ""
                                  description: The name of an object in the same namespace.
                                  maxLength: 253
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - message: set name to a Secret with ca.crt
                                rule: self.name != ''
                            credentialsSecretRef:
                              description: >-
                                A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and for
                                temporary credentials AWS_SESSION_TOKEN. If unset, the Pod's workload identity is
                                used.
                              properties:
                                name:
                                  default: ""
                                  description: The name of an object in the same namespace.
                                  maxLength: 253
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - message: set name to a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
                                rule: self.name != ''
                            endpoint:
                              description: >-
                                The store's URL, such as https://s3.eu-west-1.amazonaws.com. Without a scheme,
                                https. If empty, Amazon S3.
                              maxLength: 2048
                              type: string
                            forcePathStyle:
                              description: >-
                                Put the bucket in the URL's path rather than its host name, as MinIO and Ceph
                                need.
                              type: boolean
                            key:
                              description: >-
                                For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the
                                whole key of the file, or a backup folder.
                              maxLength: 1024
                              type: string
                            region:
                              description: >-
                                The bucket's region. If empty, the Pod's AWS_REGION if the bucket is there, or
                                else us-east-1.
                              type: string
                            serverSideEncryption:
                              description: Asks the store to encrypt each file. If unset, the bucket's own default applies.
                              properties:
                                algorithm:
                                  description: >-
                                    AES256 for the store's own keys, or aws:kms or aws:kms:dsse for a key in its
                                    KMS.
                                  enum:
                                  - AES256
                                  - aws:kms
                                  - aws:kms:dsse
                                  type: string
                                kmsKeyID:
                                  description: The ID, alias or ARN of that key. If empty, the store's default key.
                                  maxLength: 2048
                                  type: string
                              required:
                              - algorithm
                              type: object
                              x-kubernetes-validations:
                              - message: "AES256 uses the store's own keys: set algorithm to aws:kms, or remove kmsKeyID"
                                rule: self.algorithm != 'AES256' || !has(self.kmsKeyID) || self.kmsKeyID == ''
                            serviceAccountName:
                              description: The ServiceAccount of the Pods that use the store, for workload identity.
                              maxLength: 253
                              type: string
                          required:
                          - bucket
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of s3, gcs, azure and pvc
                        rule: "[has(self.s3), has(self.gcs), has(self.azure), has(self.pvc)].exists_one(it, it)"
                    maxItems: 4
                    type: array
                  destination:
                    description: The store. Files go to <key or subPath>/<folder>/<cluster ID>/.
                    properties:
                      azure:
                        description: A container in Azure Blob Storage.
                        properties:
                          account:
                            description: The name of the storage account.
                            maxLength: 255
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: "write only the account's name: for https://acme.blob.core.windows.net, it is acme"
                              rule: self.matches('^[a-z0-9]+$')
                          container:
                            description: The container, which must exist.
                            maxLength: 255
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                write only the container's name, in lower-case letters, digits and dashes, and
                                put any folder in key
                              rule: self.matches('^[a-z0-9][-a-z0-9]*$')
                          credentialsSecretRef:
                            description: >-
                              A Secret with the key AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN. If unset,
                              the Pod's workload identity is used.
                            properties:
                              name:
                                default: ""
                                description: The name of an object in the same namespace.
                                maxLength: 253
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: set name to a Secret with AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN
                              rule: self.name != ''
                          endpoint:
                            description: >-
                              The URL of the account's Blob service. If empty,
                              https://<account>.blob.core.windows.net.
                            maxLength: 2048
                            type: string
                          key:
                            description: >-
                              For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the
                              whole name of the file, or a backup folder.
                            maxLength: 1024
                            type: string
                          serviceAccountName:
                            description: The ServiceAccount of the Pods that use the store, for workload identity.
                            maxLength: 253
                            type: string
                        required:
                        - account
                        - container
                        type: object
                      gcs:
                        description: A bucket in Google Cloud Storage.
                        properties:
                          bucket:
                            description: The bucket, which must exist.
                            maxLength: 222
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: "write only the bucket's name: for gs://backups/etcd, the bucket is backups and the key is etcd"
                              rule: self.matches('^[a-z0-9][-a-z0-9_.]*$')
                          credentialsSecretRef:
                            description: >-
                              A Secret with a service account's key under credentials.json. If unset, the
                              Pod's workload identity is used.
                            properties:
                              name:
                                default: ""
                                description: The name of an object in the same namespace.
                                maxLength: 253
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: set name to a Secret with credentials.json
                              rule: self.name != ''
                          endpoint:
                            description: >-
                              The store's URL, such as a private endpoint. If empty,
                              https://storage.googleapis.com.
                            maxLength: 2048
                            type: string
                          key:
                            description: >-
                              For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the
                              whole name of the file, or a backup folder.
                            maxLength: 1024
                            type: string
                          serviceAccountName:
                            description: The ServiceAccount of the Pods that use the store, for workload identity.
                            maxLength: 253
                            type: string
                        required:
                        - bucket
                        type: object
                      pvc:
                        description: A PersistentVolumeClaim in the same namespace.
                        properties:
                          claimName:
                            description: The name of the claim.
                            maxLength: 253
                            minLength: 1
                            type: string
                          subPath:
                            description: >-
                              For a snapshot, the folder in the volume that gets "<snapshot name>.db". For a
                              restore, the whole path of the file in the volume, or a backup folder.
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: "the path must stay inside the volume: remove '..'"
                              rule: "!self.matches('(^|/)[.][.](/|$)')"
                        required:
                        - claimName
                        type: object
                      s3:
                        description: A bucket of an S3-compatible store. Set exactly one of s3, gcs, azure and pvc.
                        properties:
                          bucket:
                            description: The bucket, which must exist.
                            maxLength: 255
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: "write only the bucket's name: for s3://backups/etcd, the bucket is backups and the key is etcd"
                              rule: "!self.contains('://') && (self.startsWith('arn:') || !self.matches('/[^/]'))"
                          caSecretRef:
                            description: >-
                              A Secret whose ca.crt holds the CA of the store's certificate, if that is not a
                              public one.
                            properties:
                              name:
                                default: ""
                                description: The name of an object in the same namespace.
                                maxLength: 253
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: set name to a Secret with ca.crt
                              rule: self.name != ''
                          credentialsSecretRef:
                            description: >-
                              A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and for
                              temporary credentials AWS_SESSION_TOKEN. If unset, the Pod's workload identity is
                              used.
                            properties:
                              name:
                                default: ""
                                description: The name of an object in the same namespace.
                                maxLength: 253
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: set name to a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
                              rule: self.name != ''
                          endpoint:
                            description: >-
                              The store's URL, such as https://s3.eu-west-1.amazonaws.com. Without a scheme,
                              https. If empty, Amazon S3.
                            maxLength: 2048
                            type: string
                          forcePathStyle:
                            description: >-
                              Put the bucket in the URL's path rather than its host name, as MinIO and Ceph
                              need.
                            type: boolean
                          key:
                            description: >-
                              For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the
                              whole key of the file, or a backup folder.
                            maxLength: 1024
                            type: string
                          region:
                            description: >-
                              The bucket's region. If empty, the Pod's AWS_REGION if the bucket is there, or
                              else us-east-1.
                            type: string
                          serverSideEncryption:
                            description: Asks the store to encrypt each file. If unset, the bucket's own default applies.
                            properties:
                              algorithm:
                                description: >-
                                  AES256 for the store's own keys, or aws:kms or aws:kms:dsse for a key in its
                                  KMS.
                                enum:
                                - AES256
                                - aws:kms
                                - aws:kms:dsse
                                type: string
                              kmsKeyID:
                                description: The ID, alias or ARN of that key. If empty, the store's default key.
                                maxLength: 2048
                                type: string
                            required:
                            - algorithm
                            type: object
                            x-kubernetes-validations:
                            - message: "AES256 uses the store's own keys: set algorithm to aws:kms, or remove kmsKeyID"
                              rule: self.algorithm != 'AES256' || !has(self.kmsKeyID) || self.kmsKeyID == ''
                          serviceAccountName:
                            description: The ServiceAccount of the Pods that use the store, for workload identity.
                            maxLength: 253
                            type: string
                        required:
                        - bucket
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of s3, gcs, azure and pvc
                      rule: "[has(self.s3), has(self.gcs), has(self.azure), has(self.pvc)].exists_one(it, it)"
                  encryption:
                    description: Encrypts snapshots and the change log with age.
                    properties:
                      identitySecretRef:
                        description: >-
                          A Secret whose key "identity" holds an age identity file. Drills and restores
                          need it.
                        properties:
                          name:
                            default: ""
                            description: The name of an object in the same namespace.
                            maxLength: 253
                            type: string
                        type: object
                      recipients:
                        description: >-
                          age public keys, which begin with age1. The identity of any one of them
                          decrypts.
                        items:
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: "write one age public key, as 'age-keygen -y' prints it: age1 and 58 more characters"
                            rule: self.matches('^\\s*age1[02-9ac-hj-np-z]{58}\\s*$')
                        maxItems: 16
                        minItems: 1
                        type: array
                    required:
                    - recipients
                    type: object
                  folder:
                    description: Defaults to <namespace>/<name>.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: "write a plain path: remove '.' and '..'"
                      rule: "!self.matches('(^|/)[.][.]?(/|$)')"
                  podTemplate:
                    description: >-
                      Merged over the Pods of snapshots, drills and the change log, whose container
                      is snapshot-agent.
                    properties:
                      metadata:
                        description: Labels and annotations, which change in place.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations to add. At most 256.
                            maxProperties: 256
                            type: object
                            x-kubernetes-validations:
                            - message: >-
                                write each key as name or example.com/name, where the name has at most 63
                                letters, digits, dashes, dots and underscores
                              rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                          labels:
                            additionalProperties:
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: "a label's value may hold only letters, digits, dashes, dots and underscores: use an annotation for other text"
                                rule: "!format.labelValue().validate(self).hasValue()"
                            description: Labels to add. At most 256.
                            maxProperties: 256
                            type: object
                            x-kubernetes-validations:
                            - message: >-
                                write each key as name or example.com/name, where the name has at most 63
                                letters, digits, dashes, dots and underscores
                              rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                        type: object
                      spec:
                        description: >-
                          Merged over the operator's own. Lists are merged by name, and those without
                          names are replaced. A field that is unknown blocks the change.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  retention:
                    description: Which scheduled snapshots are deleted. The newest never is. If unset, none is.
                    properties:
                      count:
                        description: Keep at most this many.
                        format: int32
                        minimum: 1.0
                        type: integer
                      maxAge:
                        description: Keep none that is older than this, such as 36h or 30d.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: write a duration with its unit, such as 90s, 10m, 1h30m or 30d
                          rule: self.matches('^([0-9]{1,6}[dhms])+$')
                        - message: write an age above 0; to keep every snapshot, remove maxAge
                          rule: self.matches('[1-9]')
                    type: object
                  schedule:
                    description: "When snapshots are taken: five cron fields or a name, in UTC or after CRON_TZ=Europe/Berlin. Defaults to @hourly. The first is taken at once."
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        write five cron fields, such as '0 3 * * *', or a name such as @daily; for a
                        time zone, put CRON_TZ=Europe/Berlin first
                      rule: self.matches('^ *(CRON_TZ=[^ ]+ +)?(@[a-z]+|[^ ]+( +[^ ]+){4})? *$')
                  verify:
                    description: Drills, which restore the latest backup, boot it and read it.
                    properties:
                      schedule:
                        description: When drills run. Defaults to @daily. The first follows the first snapshot.
                        maxLength: 128
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            write five cron fields, such as '0 3 * * *', or a name such as @daily; for a
                            time zone, put CRON_TZ=Europe/Berlin first
                          rule: self.matches('^ *(CRON_TZ=[^ ]+ +)?(@[a-z]+|[^ ]+( +[^ ]+){4})? *$')
                    type: object
                required:
                - destination
                type: object
                x-kubernetes-validations:
                - message: "the change log needs a bucket: set destination.s3, gcs or azure, or remove continuous"
                  rule: "!has(self.continuous) || !has(self.destination.pvc)"
                - message: "a drill must decrypt: set encryption.identitySecretRef, or remove verify"
                  rule: "!has(self.verify) || (!has(self.encryption) || has(self.encryption.identitySecretRef))"
              bootstrap:
                description: Where a new cluster gets its first data. Ignored once the cluster is founded.
                properties:
                  join:
                    description: Add the members to an etcd that is already running, and found none.
                    properties:
                      credentialsSecretRef:
                        description: >-
                          A Secret with that etcd's root password, under the key password or
                          etcd-root-password. Without it, the operator uses that of spec.auth.
                        properties:
                          name:
                            default: ""
                            description: The name of an object in the same namespace.
                            maxLength: 253
                            type: string
                        type: object
                      endpoints:
                        description: Client URLs of the running etcd, such as http://etcd.db.svc:2379. At most 16.
                        items:
                          maxLength: 300
                          type: string
                          x-kubernetes-validations:
                          - message: write one URL with its scheme and no path, such as http://etcd.db.svc:2379
                            rule: >-
                              self.matches(r'^
                              *(?i:https?)://([-A-Za-z0-9_.]+|[\[][0-9A-Fa-f:.]+[\]])(:[0-9]{1,5})?/? *$')
                        maxItems: 16
                        minItems: 1
                        type: array
                      tlsSecretRef:
                        description: >-
                          A Secret with the ca.crt of those endpoints, and a tls.crt and tls.key if they
                          ask for a client certificate. Without it, the operator uses what spec.tls.client
                          gives it.
                        properties:
                          name:
                            default: ""
                            description: The name of an object in the same namespace.
                            maxLength: 253
                            type: string
                        type: object
                    required:
                    - endpoints
                    type: object
                  restore:
                    description: >-
                      Start from a backup. Its hash is checked, and the revision is raised past any
                      that clients have seen, so that their watches start afresh.
                    properties:
                      follow:
                        description: "Make a new cluster a standby: it keeps applying the source's backups, and serves no one until this is false."
                        type: boolean
                      identitySecretRef:
                        description: >-
                          A Secret whose key "identity" holds an age identity file. Defaults to that of
                          spec.backup.
                        properties:
                          name:
                            default: ""
                            description: The name of an object in the same namespace.
                            maxLength: 253
                            type: string
                        type: object
                      ifNoBackup:
                        description: "What a new cluster does if the folder holds nothing: Fail, the default, or StartEmpty. A store that cannot be read never counts as empty."
                        enum:
                        - Fail
                        - StartEmpty
                        type: string
                      skipHashCheck:
                        description: >-
                          Take a file that lacks etcd's hash, such as a copy of a member's snap/db.
                          Damage to such a file can go unnoticed. A file that has a hash is still checked.
                        type: boolean
                      source:
                        description: One snapshot file, or a backup folder. Defaults to the folder of spec.backup.
                        properties:
                          azure:
                            description: A container in Azure Blob Storage.
                            properties:
                              account:
                                description: The name of the storage account.
                                maxLength: 255
                                minLength: 1
                                type: string
                                x-kubernetes-validations:
                                - message: "write only the account's name: for https://acme.blob.core.windows.net, it is acme"
                                  rule: self.matches('^[a-z0-9]+$')
                              container:
                                description: The container, which must exist.
                                maxLength: 255
                                minLength: 1
                                type: string
                                x-kubernetes-validations:
                                - message: >-
                                    write only the container's name, in lower-case letters, digits and dashes, and
                                    put any folder in key
                                  rule: self.matches('^[a-z0-9][-a-z0-9]*$')
                              credentialsSecretRef:
                                description: >-
                                  A Secret with the key AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN. If unset,
                                  the Pod's workload identity is used.
                                properties:
                                  name:
                                    default: ""
                                    description: The name of an object in the same namespace.
                                    maxLength: 253
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: set name to a Secret with AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN
                                  rule: self.name != ''
                              endpoint:
                                description: >-
                                  The URL of the account's Blob service. If empty,
                                  https://<account>.blob.core.windows.net.
                                maxLength: 2048
                                type: string
                              key:
                                description: >-
                                  For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the
                                  whole name of the file, or a backup folder.
                                maxLength: 1024
                                type: string
                              serviceAccountName:
                                description: The ServiceAccount of the Pods that use the store, for workload identity.
                                maxLength: 253
                                type: string
                            required:
                            - account
                            - container
                            type: object
                          gcs:
                            description: A bucket in Google Cloud Storage.
                            properties:
                              bucket:
                                description: The bucket, which must exist.
                                maxLength: 222
                                minLength: 1
                                type: string
                                x-kubernetes-validations:
                                - message: "write only the bucket's name: for gs://backups/etcd, the bucket is backups and the key is etcd"
                                  rule: self.matches('^[a-z0-9][-a-z0-9_.]*$')
                              credentialsSecretRef:
                                description: >-
                                  A Secret with a service account's key under credentials.json. If unset, the
                                  Pod's workload identity is used.
                                properties:
                                  name:
                                    default: ""
                                    description: The name of an object in the same namespace.
                                    maxLength: 253
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: set name to a Secret with credentials.json
                                  rule: self.name != ''
                              endpoint:
                                description: >-
                                  The store's URL, such as a private endpoint. If empty,
                                  https://storage.googleapis.com.
                                maxLength: 2048
                                type: string
                              key:
                                description: >-
                                  For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the
                                  whole name of the file, or a backup folder.
                                maxLength: 1024
                                type: string
                              serviceAccountName:
                                description: The ServiceAccount of the Pods that use the store, for workload identity.
                                maxLength: 253
                                type: string
                            required:
                            - bucket
                            type: object
                          pvc:
                            description: A PersistentVolumeClaim in the same namespace.
                            properties:
                              claimName:
                                description: The name of the claim.
                                maxLength: 253
                                minLength: 1
                                type: string
                              subPath:
                                description: >-
                                  For a snapshot, the folder in the volume that gets "<snapshot name>.db". For a
                                  restore, the whole path of the file in the volume, or a backup folder.
                                maxLength: 1024
                                type: string
                                x-kubernetes-validations:
                                - message: "the path must stay inside the volume: remove '..'"
                                  rule: "!self.matches('(^|/)[.][.](/|$)')"
                            required:
                            - claimName
                            type: object
                          s3:
                            description: A bucket of an S3-compatible store. Set exactly one of s3, gcs, azure and pvc.
                            properties:
                              bucket:
                                description: The bucket, which must exist.
                                maxLength: 255
                                minLength: 1
                                type: string
                                x-kubernetes-validations:
                                - message: "write only the bucket's name: for s3://backups/etcd, the bucket is backups and the key is etcd"
                                  rule: "!self.contains('://') && (self.startsWith('arn:') || !self.matches('/[^/]'))"
                              caSecretRef:
                                description: >-
                                  A Secret whose ca.crt holds the CA of the store's certificate, if that is not a
                                  public one.
                                properties:
                                  name:
                                    default: ""
                                    description: The name of an object in the same namespace.
                                    maxLength: 253
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: set name to a Secret with ca.crt
                                  rule: self.name != ''
                              credentialsSecretRef:
                                description: >-
                                  A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and for
                                  temporary credentials AWS_SESSION_TOKEN. If unset, the Pod's workload identity is
                                  used.
                                properties:
                                  name:
                                    default: ""
                                    description: The name of an object in the same namespace.
                                    maxLength: 253
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: set name to a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
                                  rule: self.name != ''
                              endpoint:
                                description: >-
                                  The store's URL, such as https://s3.eu-west-1.amazonaws.com. Without a scheme,
                                  https. If empty, Amazon S3.
                                maxLength: 2048
                                type: string
                              forcePathStyle:
                                description: >-
                                  Put the bucket in the URL's path rather than its host name, as MinIO and Ceph
                                  need.
                                type: boolean
                              key:
                                description: >-
                                  For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the
                                  whole key of the file, or a backup folder.
                                maxLength: 1024
                                type: string
                              region:
                                description: >-
                                  The bucket's region. If empty, the Pod's AWS_REGION if the bucket is there, or
                                  else us-east-1.
                                type: string
                              serverSideEncryption:
                                description: Asks the store to encrypt each file. If unset, the bucket's own default applies.
                                properties:
                                  algorithm:
                                    description: >-
                                      AES256 for the store's own keys, or aws:kms or aws:kms:dsse for a key in its
                                      KMS.
                                    enum:
                                    - AES256
                                    - aws:kms
                                    - aws:kms:dsse
                                    type: string
                                  kmsKeyID:
                                    description: The ID, alias or ARN of that key. If empty, the store's default key.
                                    maxLength: 2048
                                    type: string
                                required:
                                - algorithm
                                type: object
                                x-kubernetes-validations:
                                - message: "AES256 uses the store's own keys: set algorithm to aws:kms, or remove kmsKeyID"
                                  rule: self.algorithm != 'AES256' || !has(self.kmsKeyID) || self.kmsKeyID == ''
                              serviceAccountName:
                                description: The ServiceAccount of the Pods that use the store, for workload identity.
                                maxLength: 253
                                type: string
                            required:
                            - bucket
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of s3, gcs, azure and pvc
                          rule: "[has(self.s3), has(self.gcs), has(self.azure), has(self.pvc)].exists_one(it, it)"
                        - message: set s3.key to the snapshot file or the backup folder, such as backups/nightly.db
                          rule: "!has(self.s3) || (has(self.s3.key) && self.s3.key != '')"
                        - message: >-
                            set gcs.key to the snapshot file or the backup folder, such as
                            backups/nightly.db
                          rule: "!has(self.gcs) || (has(self.gcs.key) && self.gcs.key != '')"
                        - message: >-
                            set azure.key to the snapshot file or the backup folder, such as
                            backups/nightly.db
                          rule: "!has(self.azure) || (has(self.azure.key) && self.azure.key != '')"
                        - message: >-
                            set pvc.subPath to the snapshot file or the backup folder, such as
                            backups/nightly.db
                          rule: "!has(self.pvc) || (has(self.pvc.subPath) && self.pvc.subPath != '')"
                      target:
                        description: The state to go back to. Defaults to the latest.
                        properties:
                          clusterID:
                            description: Whose backups to use, where the folder holds those of several cluster IDs.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: write the 16 hex digits that name a subfolder of the backup folder
                              rule: self.matches('^((0x)?[0-9a-fA-F]{1,16})?$')
                          revision:
                            description: Leave out every write after this revision.
                            format: int64
                            minimum: 1.0
                            type: integer
                          time:
                            description: Leave out every write after this time, such as "2026-12-25T09:00:00Z".
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                write a time with its zone, such as 2026-12-25T09:00:00Z or
                                2026-12-25T10:00:00+01:00
                              rule: >-
                                self.matches('^([0-9]{4}-[0-9]{2}-[0-9]{2}[Tt
                                ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-9]{2})?))?$')
                        type: object
                        x-kubernetes-validations:
                        - message: set only one of time and revision
                          rule: "!has(self.revision) || !has(self.time) || self.time == ''"
                    type: object
                    x-kubernetes-validations:
                    - message: "a target expects a backup: remove it, or ifNoBackup"
                      rule: "!has(self.ifNoBackup) || self.ifNoBackup == 'Fail' || !has(self.target) || (!has(self.target.revision) && (!has(self.target.time) || self.target.time == '') && (!has(self.target.clusterID) || self.target.clusterID == ''))"
                    - message: "a standby follows another cluster: set source to that one's backup folder"
                      rule: "!has(self.follow) || !self.follow || has(self.source)"
                    - message: "a standby follows the latest state: remove target.time, target.revision and ifNoBackup"
                      rule: "!has(self.follow) || !self.follow || ((!has(self.ifNoBackup) || self.ifNoBackup == 'Fail') && (!has(self.target) || (!has(self.target.revision) && (!has(self.target.time) || self.target.time == ''))))"
                type: object
                x-kubernetes-validations:
                - message: "a cluster that joins gets its data from the others: remove restore, or join"
                  rule: "!has(self.join) || !has(self.restore)"
              clientService:
                description: The Service <name>-client. If unset, its type is left to others.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to add. At most 256.
                    maxProperties: 256
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        write each key as name or example.com/name, where the name has at most 63
                        letters, digits, dashes, dots and underscores
                      rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                  labels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: "a label's value may hold only letters, digits, dashes, dots and underscores: use an annotation for other text"
                        rule: "!format.labelValue().validate(self).hasValue()"
                    description: Labels to add. At most 256.
                    maxProperties: 256
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        write each key as name or example.com/name, where the name has at most 63
                        letters, digits, dashes, dots and underscores
                      rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                  loadBalancerClass:
                    description: As in a Service of the type LoadBalancer.
                    maxLength: 317
                    type: string
                  loadBalancerSourceRanges:
                    description: The networks that a LoadBalancer lets in, such as 10.0.0.0/8.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          write a network with its length, such as 10.0.0.0/8, or 10.1.2.3/32 for one
                          address
                        rule: isCIDR(self.trim())
                    maxItems: 256
                    type: array
                  trafficDistribution:
                    description: As in a Service, such as PreferClose.
                    maxLength: 63
                    type: string
                  type:
                    description: Defaults to ClusterIP.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "loadBalancerClass and loadBalancerSourceRanges need the type LoadBalancer: set that, or remove them"
                  rule: >-
                    (has(self.type) && self.type == 'LoadBalancer') ||
                    ((!has(self.loadBalancerClass) || self.loadBalancerClass == '') && (!has(self.loadBalancerSourceRanges) ||
                    size(self.loadBalancerSourceRanges) == 0))
              connectionSecret:
                description: The Secret <name>-connection.
                properties:
                  extraKeys:
                    additionalProperties:
                      enum:
                      - endpoints
                      - host
                      - port
                      - ca.crt
                      - tls.crt
                      - tls.key
                      - username
                      - password
                      type: string
                    description: "More keys for the Secret, each with the usual key that it copies, such as `etcd-client.crt: tls.crt`. At most 16."
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: "write the new key first, with letters, digits, dashes, dots and underscores, and then the usual one: 'etcd-client.crt: tls.crt'"
                      rule: >-
                        self.all(key, key.matches('^[A-Za-z0-9][-._A-Za-z0-9]{0,252}$') && !(key in
                        ["endpoints","host","port","ca.crt","tls.crt","tls.key","username","password"]))
                    - message: "a key that ends in .crt must copy a certificate, and one in .key must copy tls.key: give it another ending"
                      rule: >-
                        self.all(key, (!key.endsWith('.crt') || self[key].endsWith('.crt')) &&
                        (!key.endsWith('.key') || self[key] == 'tls.key'))
                type: object
              defrag:
                description: When the operator defragments the members by itself.
                properties:
                  enabled:
                    description: >-
                      Whether the operator creates an EtcdDefrag when a member meets the rule.
                      Defaults to true.
                    type: boolean
                  rule:
                    description: As in an EtcdDefrag.
                    properties:
                      all:
                        description: Every member, however little it would give back.
                        type: boolean
                      freeSpaceAbove:
                        description: A member that would give back more than this. Defaults to 200Mi.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a size above 0, such as 200Mi
                          rule: >-
                            (!isQuantity(string(self)) || quantity(string(self)).compareTo(quantity('0')) >
                            0)
                        - message: write a Kubernetes quantity, such as 500m, 512Mi or 8Gi
                          rule: isQuantity(string(self)) && !string(self).startsWith('-')
                      minReclaim:
                        description: See quotaUsageAbove. Defaults to 32Mi.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a size above 0, such as 200Mi
                          rule: >-
                            (!isQuantity(string(self)) || quantity(string(self)).compareTo(quantity('0')) >
                            0)
                        - message: write a Kubernetes quantity, such as 500m, 512Mi or 8Gi
                          rule: isQuantity(string(self)) && !string(self).startsWith('-')
                      quotaUsageAbove:
                        description: A share of the quota, such as 80%. For a database past it, minReclaim is enough.
                        maxLength: 8
                        type: string
                        x-kubernetes-validations:
                        - message: write a share from 1% to 100%, such as 80%
                          rule: self.matches('^([1-9][0-9]?|100)%$')
                    type: object
                    x-kubernetes-validations:
                    - message: "all takes every member: remove it, or the thresholds"
                      rule: "!has(self.all) || !self.all || !(has(self.freeSpaceAbove) || has(self.quotaUsageAbove) || has(self.minReclaim))"
                    - message: "minReclaim counts only past quotaUsageAbove: set that too"
                      rule: "!has(self.minReclaim) || has(self.quotaUsageAbove)"
                    - message: "minReclaim is above freeSpaceAbove: lower the one or raise the other"
                      rule: "!has(self.minReclaim) || !has(self.freeSpaceAbove) || !isQuantity(string(self.freeSpaceAbove)) || (!isQuantity(string(self.minReclaim)) || quantity(string(self.minReclaim)).compareTo(quantity(string(self.freeSpaceAbove))) <= 0)"
                  schedule:
                    description: "Only in the hour after these times, unless the database is full: five cron fields or a name such as @daily, in UTC or after CRON_TZ=Europe/Berlin."
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        write five cron fields, such as '0 3 * * *', or a name such as @daily; for a
                        time zone, put CRON_TZ=Europe/Berlin first
                      rule: self.matches('^ *(CRON_TZ=[^ ]+ +)?(@[a-z]+|[^ ]+( +[^ ]+){4})? *$')
                type: object
              disruptionBudget:
                description: The PodDisruptionBudget over the voters.
                properties:
                  enabled:
                    description: >-
                      Whether the operator keeps a PodDisruptionBudget. Defaults to true. Without any
                      budget, drains can take the quorum.
                    type: boolean
                type: object
              externalMembers:
                description: >-
                  What to do about members that others run. They are accepted only if this,
                  advertise or bootstrap.join is set. This and advertise also let other namespaces'
                  EtcdClusters join.
                properties:
                  retire:
                    description: >-
                      Members to take out of etcd, by name or ID. They go one at a time, once this
                      cluster's own members are healthy voters.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 64
                    type: array
                type: object
              imagePullSecrets:
                description: Secrets for pulling the images of member Pods and snapshot Jobs.
                items:
                  properties:
                    name:
                      default: ""
                      description: The name of an object in the same namespace.
                      maxLength: 253
                      type: string
                  type: object
                type: array
              imageRepository:
                description: >-
                  Where the etcd images are, if not where the operator was told. The tag follows
                  version.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: >-
                    write a repository without a tag or digest, such as registry.example.com/etcd;
                    version supplies the tag
                  rule: self.matches('^([^ @/]+/)*[^ @/:]*$')
              maintenanceWindows:
                description: >-
                  Planned restarts, replacements and defragmentations begin only in one of these.
                  Repairs never wait. If empty, any time will do.
                items:
                  properties:
                    duration:
                      description: How long it stays open, such as 3h. At least 1m.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: "the operator could miss so short a window: write at least 1m"
                        rule: self.matches('[1-9][0-9]*[dhm]|([6-9]|[1-9][0-9]+)[0-9]s')
                      - message: write a duration with its unit, such as 90s, 10m, 1h30m or 30d
                        rule: self.matches('^([0-9]{1,6}[dhms])+$')
                    schedule:
                      description: "When it opens. Five cron fields or a name such as @daily: in UTC, or after CRON_TZ=Europe/Berlin."
                      maxLength: 128
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          write five cron fields, such as '0 3 * * *', or a name such as @daily; for a
                          time zone, put CRON_TZ=Europe/Berlin first
                        rule: self.matches('^ *(CRON_TZ=[^ ]+ +)?(@[a-z]+|[^ ]+( +[^ ]+){4})? *$')
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 16
                type: array
              networkPolicy:
                description: >-
                  If set, the operator writes NetworkPolicies that allow what the cluster's own
                  Pods need, and let in those who are listed here.
                properties:
                  clients:
                    description: >-
                      Who may reach the client port. If empty, only the operator and the cluster's
                      own Pods.
                    items:
                      description: >-
                        NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain
                        combinations of fields are allowed
                      properties:
                        ipBlock:
                          description: >-
                            ipBlock defines policy on a particular IPBlock. If this field is set then
                            neither of the other fields can be.
                          properties:
                            cidr:
                              description: >-
                                cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24"
                                or "2001:db8::/64"
                              type: string
                            except:
                              description: >-
                                except is a slice of CIDRs that should not be included within an IPBlock Valid
                                examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected
                                if they are outside the cidr range
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: >-
                            namespaceSelector selects namespaces using cluster-scoped labels. This field
                            follows standard label selector semantics; if present but empty, it selects all
                            namespaces.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                        podSelector:
                          description: >-
                            podSelector is a label selector which selects pods. This field follows standard
                            label selector semantics; if present but empty, it selects all pods.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                      type: object
                    maxItems: 64
                    type: array
                  monitoring:
                    description: Who may reach the metrics port.
                    items:
                      description: >-
                        NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain
                        combinations of fields are allowed
                      properties:
                        ipBlock:
                          description: >-
                            ipBlock defines policy on a particular IPBlock. If this field is set then
                            neither of the other fields can be.
                          properties:
                            cidr:
                              description: >-
                                cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24"
                                or "2001:db8::/64"
                              type: string
                            except:
                              description: >-
                                except is a slice of CIDRs that should not be included within an IPBlock Valid
                                examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected
                                if they are outside the cidr range
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: >-
                            namespaceSelector selects namespaces using cluster-scoped labels. This field
                            follows standard label selector semantics; if present but empty, it selects all
                            namespaces.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                        podSelector:
                          description: >-
                            podSelector is a label selector which selects pods. This field follows standard
                            label selector semantics; if present but empty, it selects all pods.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                      type: object
                    maxItems: 64
                    type: array
                type: object
              options:
                description: etcd's tuning flags. Those left unset keep etcd's defaults.
                properties:
                  autoCompactionMode:
                    description: >-
                      Whether autoCompactionRetention counts time or revisions
                      (--auto-compaction-mode).
                    enum:
                    - periodic
                    - revision
                    type: string
                  autoCompactionRetention:
                    description: "How much history to keep (--auto-compaction-retention): a duration such as \"30m\" or a number of hours in periodic mode, a number of revisions in revision mode. Whatever it says, the operator compacts more when space runs short. \"0\" keeps all history, and forbids that."
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write a whole number, or a duration in ms, s, m and h such as 30m or 1h30m
                      rule: self.matches('^([0-9]*|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                  extraFlags:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: >-
                      Other flags of etcd's, with or without their dashes; at most 64. Those for a
                      member's identity, URLs and certificates are refused.
                    maxProperties: 64
                    type: object
                  quotaBackendBytes:
                    description: >-
                      The database size in bytes past which etcd refuses writes
                      (--quota-backend-bytes). 0 means etcd's default of 2 GiB.
                    format: int64
                    minimum: 0.0
                    type: integer
                    x-kubernetes-validations:
                    - message: "the quota is in bytes, and no database fits into this: for 8 GiB, write 8589934592"
                      rule: self == 0 || self >= 65536
                  snapshotCount:
                    description: How many committed entries trigger a raft snapshot (--snapshot-count).
                    format: int64
                    minimum: 1.0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: "etcd would never compact: write autoCompactionRetention as a number of revisions, or use the mode periodic"
                  rule: "!has(self.autoCompactionMode) || self.autoCompactionMode != 'revision' || !has(self.autoCompactionRetention) || self.autoCompactionRetention.matches('^[0-9]*$')"
              podTemplate:
                description: Additions to member Pods. The operator's container is named etcd.
                properties:
                  metadata:
                    description: Labels and annotations, which change in place.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations to add. At most 256.
                        maxProperties: 256
                        type: object
                        x-kubernetes-validations:
                        - message: >-
                            write each key as name or example.com/name, where the name has at most 63
                            letters, digits, dashes, dots and underscores
                          rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                      labels:
                        additionalProperties:
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: "a label's value may hold only letters, digits, dashes, dots and underscores: use an annotation for other text"
                            rule: "!format.labelValue().validate(self).hasValue()"
                        description: Labels to add. At most 256.
                        maxProperties: 256
                        type: object
                        x-kubernetes-validations:
                        - message: >-
                            write each key as name or example.com/name, where the name has at most 63
                            letters, digits, dashes, dots and underscores
                          rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                    type: object
                  spec:
                    description: >-
                      Merged over the operator's own. Lists are merged by name, and those without
                      names are replaced. A field that is unknown blocks the change.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              progressDeadlineSeconds:
                default: 600
                description: >-
                  How long a change may take before the Progressing condition reports it as
                  overdue. The operator keeps working on it either way.
                format: int32
                minimum: 1.0
                type: integer
              repair:
                description: When a broken member is replaced.
                properties:
                  enabled:
                    description: "Whether the operator heals and spreads the members by itself: it moves leadership, restarts a member that hangs, and replaces one that is broken or crowded. Defaults to true."
                    type: boolean
                  onQuorumLoss:
                    description: "What to do once no voter's data survives: Wait, the default, RestoreLatestBackup or, for Memory storage, StartEmpty. Members that are only out of reach are always waited for."
                    enum:
                    - Wait
                    - RestoreLatestBackup
                    - StartEmpty
                    type: string
                  unreachableAfter:
                    description: "How long a member may be on a lost node, unschedulable on its volume, or silent, before it is replaced, and how long a new Pod waits for a node: a duration such as 90s, 10m or 1h30m. Defaults to 10m."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration with its unit, such as 90s, 10m, 1h30m or 30d
                      rule: self.matches('^([0-9]{1,6}[dhms])+$')
                type: object
              replicas:
                default: 3
                description: "The number of voting members, at most 15. Three survive the loss of one, and five of two. 0 pauses the cluster: it shrinks to one member, which stops and keeps its volume."
                format: int32
                minimum: 0.0
                type: integer
                x-kubernetes-validations:
                - message: "at most 15 members are supported, and every one slows writes: use 3, 5 or 7"
                  rule: self <= 15
              resources:
                description: CPU and memory of the etcd container. If empty, it requests 100m and 128Mi.
                properties:
                  claims:
                    description: >-
                      Claims lists the names of resources, defined in spec.resourceClaims, that are
                      used by this container.
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: >-
                            Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                            where this field is used. It makes that resource available inside a container.
                          type: string
                        request:
                          description: >-
                            Request is the name chosen for a request in the referenced claim. If empty,
                            everything from the claim is made available, otherwise only the result of this
                            request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  limits:
                    additionalProperties:
                      description: >-
                        Quantity is a fixed-point representation of a number. It provides convenient
                        marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64()
                        accessors.
                      maxLength: 32
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: write a Kubernetes quantity, such as 500m, 512Mi or 8Gi
                        rule: isQuantity(string(self)) && !string(self).startsWith('-')
                    description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: "the memory limit is under 1Mi, and m means thousandths of a byte: write a size such as 512Mi"
                      rule: "!('memory' in self) || string(self['memory']) == '0' || (!isQuantity(string(self['memory'])) || quantity(string(self['memory'])).compareTo(quantity('1Mi')) >= 0)"
                  requests:
                    additionalProperties:
                      description: >-
                        Quantity is a fixed-point representation of a number. It provides convenient
                        marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64()
                        accessors.
                      maxLength: 32
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: write a Kubernetes quantity, such as 500m, 512Mi or 8Gi
                        rule: isQuantity(string(self)) && !string(self).startsWith('-')
                    description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                    maxProperties: 16
                    type: object
                type: object
                x-kubernetes-validations:
                - message: "member Pods have no resource claims: remove claims"
                  rule: "!has(self.claims) || size(self.claims) == 0"
                - message: "requests.cpu is above limits.cpu: lower the one or raise the other"
                  rule: "!has(self.requests) || !has(self.limits) || !('cpu' in self.requests) || !('cpu' in self.limits) || !isQuantity(string(self.limits['cpu'])) || (!isQuantity(string(self.requests['cpu'])) || quantity(string(self.requests['cpu'])).compareTo(quantity(string(self.limits['cpu']))) <= 0)"
                - message: "requests.memory is above limits.memory: lower the one or raise the other"
                  rule: "!has(self.requests) || !has(self.limits) || !('memory' in self.requests) || !('memory' in self.limits) || !isQuantity(string(self.limits['memory'])) || (!isQuantity(string(self.requests['memory'])) || quantity(string(self.requests['memory'])).compareTo(quantity(string(self.limits['memory']))) <= 0)"
              restartedAt:
                description: Any text, usually a time. Changing it restarts every member, one at a time.
                maxLength: 64
                type: string
              storage:
                default:
                  medium: ""
                  size: 1Gi
                description: Where each member keeps its data.
                properties:
                  growUpTo:
                    description: >-
                      Lets the operator grow the volumes ahead of need, up to this size. Unless
                      options.quotaBackendBytes is set, the quota becomes 40% of it, from 2 GiB to 8 GiB.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a Kubernetes quantity, such as 500m, 512Mi or 8Gi
                      rule: isQuantity(string(self)) && !string(self).startsWith('-')
                  medium:
                    default: ""
                    description: >-
                      Empty for a PersistentVolumeClaim per member. "Memory" keeps the data in the
                      Pod, so that it is lost with the Pod. Cannot be changed.
                    enum:
                    - ""
                    - Memory
                    type: string
                  size:
                    default: 1Gi
                    description: >-
                      The size of each member's volume, such as 8Gi. etcd's log alone takes up to 384
                      MB of it. Volumes grow in place. A lower size replaces the members one by one,
                      if the data fits.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a Kubernetes quantity, such as 500m, 512Mi or 8Gi
                      rule: isQuantity(string(self)) && !string(self).startsWith('-')
                  storageClassName:
                    description: >-
                      The StorageClass of the volumes; if unset, the default class. Naming another
                      class replaces the members one by one. Memory storage has no use for it.
                    type: string
                  volumeClaimTemplate:
                    description: >-
                      Additions to each member's claim. A change to its spec replaces the members one
                      by one.
                    properties:
                      metadata:
                        description: Labels and annotations, which change in place.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations to add. At most 256.
                            maxProperties: 256
                            type: object
                            x-kubernetes-validations:
                            - message: >-
                                write each key as name or example.com/name, where the name has at most 63
                                letters, digits, dashes, dots and underscores
                              rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                          labels:
                            additionalProperties:
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: "a label's value may hold only letters, digits, dashes, dots and underscores: use an annotation for other text"
                                rule: "!format.labelValue().validate(self).hasValue()"
                            description: Labels to add. At most 256.
                            maxProperties: 256
                            type: object
                            x-kubernetes-validations:
                            - message: >-
                                write each key as name or example.com/name, where the name has at most 63
                                letters, digits, dashes, dots and underscores
                              rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                        type: object
                      spec:
                        description: >-
                          Merged over the operator's own. Lists are merged by name, and those without
                          names are replaced. A field that is unknown blocks the change.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  whenDeleted:
                    description: >-
                      What happens to the volumes when the EtcdCluster is deleted. With Retain, the
                      same manifest applied again picks the data up. That is the default, unless the
                      operator is given another.
                    enum:
                    - Retain
                    - Delete
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "medium cannot change: create another cluster and move the data with a snapshot"
                  rule: self.medium == oldSelf.medium
                - message: "growUpTo is below size: raise it, with a unit such as 50Gi, or remove it"
                  rule: "!has(self.growUpTo) || !isQuantity(string(self.size)) || (!isQuantity(string(self.growUpTo)) || quantity(string(self.growUpTo)).compareTo(quantity(string(self.size))) >= 0)"
                - message: "Memory storage cannot grow in place: remove growUpTo, and raise size when needed"
                  rule: "!has(self.growUpTo) || self.medium != 'Memory'"
                - message: "size is too small: give it a unit, such as 8Gi"
                  rule: >-
                    (!isQuantity(string(self.size)) ||
                    quantity(string(self.size)).compareTo(quantity('1Mi')) >= 0)
                - message: "etcd starts only in 128Mi or more, and its log grows to 384 MB: set size to 512Mi plus the data"
                  rule: >-
                    self.medium != 'Memory' || (!isQuantity(string(self.size)) ||
                    quantity(string(self.size)).compareTo(quantity('128Mi')) >= 0)
              suspend:
                description: >-
                  If true, the operator touches no member, Pod or volume. Status and backups go
                  on.
                type: boolean
              tls:
                description: "TLS for clients and peers. `{client: {managed: {}}, peer: {managed: {}}}` needs no more care."
                properties:
                  client:
                    description: >-
                      TLS on the client port. A running cluster gains or loses it by way of
                      allowPlaintext.
                    properties:
                      allowPlaintext:
                        description: >-
                          Serve plaintext too, on the same port, while clients move. Such clients need no
                          certificate.
                        type: boolean
                      certManager:
                        description: Have cert-manager issue the certificates.
                        properties:
                          operatorClientIssuerRef:
                            description: >-
                              The issuer of the operator's client certificate. Setting it makes etcd require
                              client certificates.
                            properties:
                              group:
                                description: The API group of an external issuer, such as awspca.cert-manager.io.
                                maxLength: 253
                                type: string
                              kind:
                                default: Issuer
                                description: Issuer, in this namespace; ClusterIssuer; or the kind of an external issuer.
                                maxLength: 63
                                minLength: 1
                                type: string
                              name:
                                description: The issuer's name.
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: "kind must be Issuer or ClusterIssuer: correct it, or set the group of an external issuer"
                              rule: >-
                                self.kind in ['Issuer', 'ClusterIssuer'] || (has(self.group) && !(self.group in
                                ['', 'cert-manager.io']))
                          serverIssuerRef:
                            description: The issuer of the members' server certificate.
                            properties:
                              group:
                                description: The API group of an external issuer, such as awspca.cert-manager.io.
                                maxLength: 253
                                type: string
                              kind:
                                default: Issuer
                                description: Issuer, in this namespace; ClusterIssuer; or the kind of an external issuer.
                                maxLength: 63
                                minLength: 1
                                type: string
                              name:
                                description: The issuer's name.
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: "kind must be Issuer or ClusterIssuer: correct it, or set the group of an external issuer"
                              rule: >-
                                self.kind in ['Issuer', 'ClusterIssuer'] || (has(self.group) && !(self.group in
                                ['', 'cert-manager.io']))
                        required:
                        - serverIssuerRef
                        type: object
                      managed:
                        description: "Have the operator issue and renew the certificates. `managed: {}` is enough."
                        properties:
                          caSecretRef:
                            description: >-
                              A Secret with the tls.crt and tls.key of the CA to sign with. If unset, the
                              operator makes a CA, and renews it.
                            properties:
                              name:
                                default: ""
                                description: The name of an object in the same namespace.
                                maxLength: 253
                                type: string
                            type: object
                          clientAuth:
                            description: Whether clients must show a certificate. Defaults to Required.
                            enum:
                            - Required
                            - None
                            type: string
                          duration:
                            description: >-
                              How long each certificate lives, from 1m to 3650d. It is renewed after two
                              thirds of that. Defaults to 90d.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: write a duration with its unit, such as 90s, 10m, 1h30m or 30d
                              rule: self.matches('^([0-9]{1,6}[dhms])+$')
                          extraNames:
                            description: >-
                              More DNS names and IP addresses for the server certificate, such as a load
                              balancer's. At most 64.
                            items:
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: write a DNS name or an IP address, without a scheme, a port or spaces
                                rule: isIP(self) || self.matches('^([*][.])?([-A-Za-z0-9_]{1,63}[.]?)+$')
                            maxItems: 64
                            type: array
                        type: object
                      operatorClientSecretRef:
                        description: >-
                          A Secret with the operator's tls.crt and tls.key. Setting it makes etcd require
                          client certificates.
                        properties:
                          name:
                            default: ""
                            description: The name of an object in the same namespace.
                            maxLength: 253
                            type: string
                        type: object
                      retiredCAs:
                        description: >-
                          What becomes of a CA that has been replaced. With Keep, the default, its client
                          certificates work until it expires. With Drop they stop once the members have
                          moved on.
                        enum:
                        - Keep
                        - Drop
                        type: string
                      serverSecretRef:
                        description: >-
                          A Secret with the members' tls.crt, tls.key and ca.crt. Set exactly one of
                          this, certManager and managed.
                        properties:
                          name:
                            default: ""
                            description: The name of an object in the same namespace.
                            maxLength: 253
                            type: string
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: "set exactly one of serverSecretRef, certManager and 'managed: {}'"
                      rule: "[has(self.serverSecretRef), has(self.certManager), has(self.managed)].exists_one(it, it)"
                    - message: >-
                        with certManager, use certManager.operatorClientIssuerRef instead of
                        operatorClientSecretRef
                      rule: "!has(self.certManager) || !has(self.operatorClientSecretRef)"
                    - message: "with managed, the operator issues its own certificate: remove operatorClientSecretRef"
                      rule: "!has(self.managed) || !has(self.operatorClientSecretRef)"
                  peer:
                    description: >-
                      Mutual TLS between members. Adding it restarts each member, and then replaces
                      each. It cannot be removed once its CA is in use.
                    properties:
                      certManager:
                        description: Have cert-manager issue the certificates.
                        properties:
                          issuerRef:
                            description: The issuer of the peer certificate.
                            properties:
                              group:
                                description: The API group of an external issuer, such as awspca.cert-manager.io.
                                maxLength: 253
                                type: string
                              kind:
                                default: Issuer
                                description: Issuer, in this namespace; ClusterIssuer; or the kind of an external issuer.
                                maxLength: 63
                                minLength: 1
                                type: string
                              name:
                                description: The issuer's name.
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: "kind must be Issuer or ClusterIssuer: correct it, or set the group of an external issuer"
                              rule: >-
                                self.kind in ['Issuer', 'ClusterIssuer'] || (has(self.group) && !(self.group in
                                ['', 'cert-manager.io']))
                        required:
                        - issuerRef
                        type: object
                      managed:
                        description: "Have the operator issue and renew the certificates. `managed: {}` is enough."
                        properties:
                          caSecretRef:
                            description: >-
                              A Secret with the tls.crt and tls.key of the CA to sign with. If unset, the
                              operator makes a CA, and renews it.
                            properties:
                              name:
                                default: ""
                                description: The name of an object in the same namespace.
                                maxLength: 253
                                type: string
                            type: object
                          duration:
                            description: >-
                              How long each certificate lives, from 1m to 3650d. It is renewed after two
                              thirds of that. Defaults to 90d.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: write a duration with its unit, such as 90s, 10m, 1h30m or 30d
                              rule: self.matches('^([0-9]{1,6}[dhms])+$')
                        type: object
                      secretRef:
                        description: >-
                          A Secret with the peers' tls.crt, tls.key and ca.crt. Set exactly one of this,
                          certManager and managed.
                        properties:
                          name:
                            default: ""
                            description: The name of an object in the same namespace.
                            maxLength: 253
                            type: string
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: "set exactly one of secretRef, certManager and 'managed: {}'"
                      rule: "[has(self.secretRef), has(self.certManager), has(self.managed)].exists_one(it, it)"
                type: object
              topologySpreadConstraints:
                description: Topology spread constraints of member Pods.
                items:
                  description: >-
                    TopologySpreadConstraint specifies how to spread matching pods among the given
                    topology.
                  properties:
                    labelSelector:
                      description: >-
                        LabelSelector is used to find matching pods. Pods that match this label
                        selector are counted to determine the number of pods in their corresponding topology
                        domain.
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                    matchLabelKeys:
                      description: >-
                        MatchLabelKeys is a set of pod label keys to select the pods over which
                        spreading will be calculated. The keys are used to lookup values from the incoming pod
                        labels, those key-value labels are ANDed with labelSelector to select the group of
                        existing pods over which spreading will be calculated for the incoming pod. The
                        same key is forbidden to exist in both MatchLabelKeys and LabelSelector.
                        MatchLabelKeys cannot be set when LabelSelector isn't set. Keys that don't exist in the
                        incoming pod labels will be ignored. A null or empty list means only match against
                        labelSelector.
                      items:
                        type: string
                      type: array
                    maxSkew:
                      description: "MaxSkew describes the degree to which pods may be unevenly distributed. When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference between the number of matching pods in the target topology and the global minimum. The global minimum is the minimum number of matching pods in an eligible domain or zero if the number of eligible domains is less than MinDomains. For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same labelSelector spread as 2/2/1: In this case, the global minimum is 1. | zone1 | zone2 | zone3 | |  P P  |  P P  |   P   | - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2; scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2) violate MaxSkew(1). - if MaxSkew is 2, incoming pod can be scheduled onto any zone. When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence to topologies that satisfy it. It's a required field. Default value is 1 and 0 is not allowed."
                      format: int32
                      type: integer
                    minDomains:
                      description: >-
                        MinDomains indicates a minimum number of eligible domains. When the number of
                        eligible domains with matching topology keys is less than minDomains, Pod Topology
                        Spread treats "global minimum" as 0, and then the calculation of Skew is
                        performed. And when the number of eligible domains with matching topology keys equals or
                        greater than minDomains, this value has no effect on scheduling. As a result,
                        when the number of eligible domains is less than minDomains, scheduler won't
                        schedule more than maxSkew Pods to those domains. If value is nil, the constraint
                        behaves as if MinDomains is equal to 1. Valid values are integers greater than 0. When
                        value is not nil, WhenUnsatisfiable must be DoNotSchedule.
                      format: int32
                      type: integer
                    nodeAffinityPolicy:
                      description: "NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector when calculating pod topology spread skew. Options are: - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations. - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations."
                      type: string
                    nodeTaintsPolicy:
                      description: "NodeTaintsPolicy indicates how we will treat node taints when calculating pod topology spread skew. Options are: - Honor: nodes without taints, along with tainted nodes for which the incoming pod has a toleration, are included. - Ignore: node taints are ignored. All nodes are included."
                      type: string
                    topologyKey:
                      description: >-
                        TopologyKey is the key of node labels. Nodes that have a label with this key
                        and identical values are considered to be in the same topology. We consider each
                        <key, value> as a "bucket", and try to put balanced number of pods into each
                        bucket. We define a domain as a particular instance of a topology. Also, we define an
                        eligible domain as a domain whose nodes meet the requirements of
                        nodeAffinityPolicy and nodeTaintsPolicy. e.g. If TopologyKey is "kubernetes.io/hostname", each
                        Node is a domain of that topology. And, if TopologyKey is
                        "topology.kubernetes.io/zone", each zone is a domain of that topology. It's a required field.
                      type: string
                    whenUnsatisfiable:
                      description: "WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy the spread constraint. - DoNotSchedule (default) tells the scheduler not to schedule it. - ScheduleAnyway tells the scheduler to schedule the pod in any location,   but giving higher precedence to topologies that would help reduce the   skew. A constraint is considered \"Unsatisfiable\" for an incoming pod if and only if every possible node assignment for that pod would violate \"MaxSkew\" on some topology. For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same labelSelector spread as 3/1/1: | zone1 | zone2 | zone3 | | P P P |   P   |   P   | If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler won't make it *more* imbalanced. It's a required field."
                      type: string
                  required:
                  - maxSkew
                  - topologyKey
                  - whenUnsatisfiable
                  type: object
                type: array
              updateStrategy:
                description: >-
                  How an edit reaches a member. InPlace, the default, restarts it. Surge adds a
                  new member before the old one leaves, so that even a cluster of one never pauses.
                  Memory storage always surges.
                enum:
                - InPlace
                - Surge
                type: string
              version:
                description: The etcd release to run, such as 3.6.18. A leading "v" is accepted.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write a full release number, such as 3.6.18
                  rule: self.matches('^v?[0-9]{1,4}[.][0-9]{1,4}[.][0-9]{1,4}$')
                - message: use a release of etcd 3.5, 3.6 or 3.7
                  rule: "!self.matches('^v?[0-9]{1,4}[.][0-9]{1,4}[.][0-9]{1,4}$') || self.matches('^v?3[.]([5-9]|[1-9][0-9]+)[.]')"
                - message: "etcd 3.5.0 to 3.5.2 can corrupt data after a crash: use a later 3.5 release"
                  rule: "!self.matches('^v?3[.]5[.]0*[0-2]$')"
            required:
            - version
            type: object
            x-kubernetes-validations:
            - message: "every client would be cut off: add tls.client with allowPlaintext: true, move the clients, and then remove allowPlaintext"
              rule: >-
                (has(oldSelf.tls) && has(oldSelf.tls.client)) || !(has(self.tls) &&
                has(self.tls.client)) || ((has(self.tls) && has(self.tls.client)) &&
                has(self.tls.client.allowPlaintext) && self.tls.client.allowPlaintext)
            - message: "every client would be cut off: set tls.client.allowPlaintext to true, move the clients, and then remove tls.client"
              rule: >-
                (has(self.tls) && has(self.tls.client)) || !(has(oldSelf.tls) &&
                has(oldSelf.tls.client)) || ((has(oldSelf.tls) && has(oldSelf.tls.client)) &&
                has(oldSelf.tls.client.allowPlaintext) && oldSelf.tls.client.allowPlaintext)
            - message: "auth cannot be turned off: keep auth.enabled true"
              rule: "!(has(oldSelf.auth) && has(oldSelf.auth.enabled) && oldSelf.auth.enabled) || (has(self.auth) && has(self.auth.enabled) && self.auth.enabled)"
            - message: "auth would send passwords in the clear: set tls.client without allowPlaintext, or accept that with auth.allowPlaintext"
              rule: "!has(self.auth) || (has(self.auth.enabled) && !self.auth.enabled) || ((has(self.tls) && has(self.tls.client)) && !((has(self.tls) && has(self.tls.client)) && has(self.tls.client.allowPlaintext) && self.tls.client.allowPlaintext)) || (has(self.auth.allowPlaintext) && self.auth.allowPlaintext)"
            - message: "an empty auth turns nothing on: set auth.enabled to true or false"
              rule: "!has(self.auth) || has(self.auth.enabled) || has(self.auth.rootCredentialsSecretRef)"
            - message: >-
                RestoreLatestBackup needs backup and, if that is encrypted,
                backup.encryption.identitySecretRef
              rule: "!has(self.repair) || !has(self.repair.onQuorumLoss) || self.repair.onQuorumLoss != 'RestoreLatestBackup' || (has(self.backup) && (!has(self.backup.encryption) || has(self.backup.encryption.identitySecretRef)))"
            - message: "StartEmpty is only for Memory storage: use RestoreLatestBackup, or remove repair.onQuorumLoss"
              rule: "!has(self.repair) || !has(self.repair.onQuorumLoss) || self.repair.onQuorumLoss != 'StartEmpty' || self.storage.medium == 'Memory'"
            - message: "a restore needs a source: set bootstrap.restore.source, or backup"
              rule: "!has(self.bootstrap) || !has(self.bootstrap.restore) || has(self.bootstrap.restore.source) || has(self.backup)"
            - message: "each member needs a slot: add to advertise.members, or lower replicas"
              rule: "!has(self.advertise) || size(self.advertise.members) >= self.replicas"
            - message: "pausing a Memory cluster would lose its data: keep replicas above 0, or delete the cluster"
              rule: self.storage.medium != 'Memory' || self.replicas > 0
            - message: "a restore needs a volume: remove storage.medium or bootstrap.restore"
              rule: >-
                self.storage.medium != 'Memory' || !has(self.bootstrap) ||
                !has(self.bootstrap.restore)
          status:
            description: "What the operator last saw. It is only a report: nothing is lost if it is wiped."
            properties:
              authEnabled:
                description: Whether etcd's authentication is on.
                type: boolean
              backup:
                description: The backups of spec.backup.
                properties:
                  copies:
                    description: The same for each of spec.backup.copies.
                    items:
                      properties:
                        healthy:
                          default: false
                          description: What the condition BackupHealthy would be for this copy alone.
                          type: boolean
                        id:
                          default: ""
                          description: Ends the names of its Pods and EtcdSnapshots.
                          type: string
                        lastDrill:
                          description: The last drill that has ended.
                          properties:
                            durationSeconds:
                              description: How long that took, rounded up.
                              format: int64
                              type: integer
                            message:
                              description: What it found, or why it failed.
                              type: string
                            node:
                              description: Where it ran.
                              type: string
                            passed:
                              description: Whether the backup was restored, booted and read.
                              type: boolean
                            time:
                              description: When it began.
                              format: date-time
                              type: string
                          required:
                          - message
                          - passed
                          - time
                          type: object
                        lastSuccessTime:
                          description: When the last good snapshot was taken.
                          format: date-time
                          type: string
                        lastVerifiedTime:
                          description: When the last drill that passed began.
                          format: date-time
                          type: string
                        message:
                          default: ""
                          description: That condition's message.
                          type: string
                        reason:
                          default: ""
                          description: That condition's reason.
                          type: string
                        recoverable:
                          description: What could be restored from it when its last snapshot was stored.
                          items:
                            description: The states of one cluster between two times.
                            properties:
                              clusterID:
                                default: ""
                                description: >-
                                  The cluster that they are of. To restore an earlier one's, put this in
                                  target.clusterID.
                                type: string
                              continuous:
                                default: false
                                description: Whether every revision in between can be restored. If not, only snapshots can.
                                type: boolean
                              from:
                                default: ""
                                description: The time of the first.
                                type: string
                              fromRevision:
                                default: 0
                                description: The revision of the first.
                                format: int64
                                type: integer
                              to:
                                default: ""
                                description: The time of the last.
                                type: string
                              toRevision:
                                default: 0
                                description: The revision of the last.
                                format: int64
                                type: integer
                            type: object
                          type: array
                        uri:
                          default: ""
                          description: The folder that its backups are in.
                          type: string
                      type: object
                    type: array
                  lastDrill:
                    description: The last drill that has ended.
                    properties:
                      durationSeconds:
                        description: How long that took, rounded up.
                        format: int64
                        type: integer
                      message:
                        description: What it found, or why it failed.
                        type: string
                      node:
                        description: Where it ran.
                        type: string
                      passed:
                        description: Whether the backup was restored, booted and read.
                        type: boolean
                      time:
                        description: When it began.
                        format: date-time
                        type: string
                    required:
                    - message
                    - passed
                    - time
                    type: object
                  lastSuccessTime:
                    description: When the last good snapshot was taken.
                    format: date-time
                    type: string
                  lastVerifiedTime:
                    description: When the last drill that passed began.
                    format: date-time
                    type: string
                  moreRecoverable:
                    description: Whether there may be earlier ranges, which 'kubectl etcd backups --scan' lists.
                    type: boolean
                  recoverable:
                    description: >-
                      What could be restored when the last snapshot was stored, oldest first. It
                      includes the clusters that this one was recovered or restored from, and has at most
                      12 ranges.
                    items:
                      description: The states of one cluster between two times.
                      properties:
                        clusterID:
                          default: ""
                          description: >-
                            The cluster that they are of. To restore an earlier one's, put this in
                            target.clusterID.
                          type: string
                        continuous:
                          default: false
                          description: Whether every revision in between can be restored. If not, only snapshots can.
                          type: boolean
                        from:
                          default: ""
                          description: The time of the first.
                          type: string
                        fromRevision:
                          default: 0
                          description: The revision of the first.
                          format: int64
                          type: integer
                        to:
                          default: ""
                          description: The time of the last.
                          type: string
                        toRevision:
                          default: 0
                          description: The revision of the last.
                          format: int64
                          type: integer
                      type: object
                    type: array
                  recoverableFrom:
                    description: When the oldest scheduled snapshot that is kept was taken.
                    format: date-time
                    type: string
                  uri:
                    description: The folder that they are in.
                    type: string
                type: object
              brokenMembers:
                description: The number of members whose data is lost or damaged.
                format: int32
                type: integer
              clusterID:
                description: etcd's cluster ID, as 16 hex digits.
                type: string
              clusterToken:
                description: The token that the cluster was founded with.
                type: string
              conditions:
                description: >-
                  Ready, Available, Progressing and Degraded, and the warnings CertificatesValid,
                  SpaceAvailable, DiskFast, LeaderStable, BackupHealthy, SingleHistory,
                  MembersSealed, MembersSpread, VersionTested and VotersChecked. Their messages say what is
                  awaited, or what to do. DataTakenUp is there if the data is from an earlier
                  EtcdCluster's volumes.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentVersion:
                description: The lowest etcd version that a member runs.
                type: string
              externalMembers:
                description: etcd's members that this cluster does not run.
                items:
                  properties:
                    clientURLs:
                      description: Where clients reach it.
                      items:
                        type: string
                      type: array
                    healthy:
                      default: false
                      description: Whether it has just served the operator a read that needs quorum.
                      type: boolean
                    isVoter:
                      default: false
                      description: Whether it votes.
                      type: boolean
                    memberID:
                      default: ""
                      description: etcd's member ID, as 16 hex digits.
                      type: string
                    name:
                      description: Its name in etcd. Empty until it has started.
                      type: string
                    peerURL:
                      default: ""
                      description: Where its peers reach it.
                      type: string
                    version:
                      description: The etcd version that it last reported.
                      type: string
                  type: object
                type: array
              extraFlags:
                description: The names of the extra flags that members run with.
                items:
                  type: string
                type: array
              leader:
                description: The member that leads.
                type: string
              maintenance:
                description: What waits for a maintenance window, and until when. Unset if nothing does.
                properties:
                  nextWindow:
                    description: When the next window opens.
                    format: date-time
                    type: string
                  waiting:
                    description: The work that waits for a window.
                    items:
                      type: string
                    type: array
                type: object
              observed:
                description: The target that the operator is working towards.
                properties:
                  additionalMetadata:
                    description: >-
                      Labels and annotations for the cluster's Pods, volumes, members, Services and
                      disruption budget. Keys that the operator itself uses are left out.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations to add. At most 256.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels to add. At most 256.
                        type: object
                    type: object
                  affinity:
                    description: >-
                      Affinity of member Pods. Members prefer separate nodes, then separate zones,
                      unless this is empty or has podAffinity or podAntiAffinity.
                    properties:
                      nodeAffinity:
                        description: Describes node affinity scheduling rules for the pod.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                              expressions specified by this field, but it may choose a node that violates one or
                              more of the expressions. The node that is most preferred is the one with the
                              greatest sum of weights, i.e. for each node that meets all of the scheduling
                              requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and adding "weight"
                              to the sum if the node matches the corresponding matchExpressions; the node(s)
                              with the highest sum are the most preferred.
                            items:
                              description: >-
                                An empty preferred scheduling term matches all objects with implicit weight 0
                                (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                                also a no-op).
                              properties:
                                preference:
                                  description: A node selector term, associated with the corresponding weight.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements by node's labels.
                                      items:
                                        description: >-
                                          A node selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              Represents a key's relationship to a set of values. Valid operators are In,
                                              NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: >-
                                              An array of string values. If the operator is In or NotIn, the values array
                                              must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                              be empty. If the operator is Gt or Lt, the values array must have a single
                                              element, which will be interpreted as an integer. This array is replaced during a
                                              strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      description: A list of node selector requirements by node's fields.
                                      items:
                                        description: >-
                                          A node selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              Represents a key's relationship to a set of values. Valid operators are In,
                                              NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: >-
                                              An array of string values. If the operator is In or NotIn, the values array
                                              must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                              be empty. If the operator is Gt or Lt, the values array must have a single
                                              element, which will be interpreted as an integer. This array is replaced during a
                                              strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                weight:
                                  description: >-
                                    Weight associated with matching the corresponding nodeSelectorTerm, in the
                                    range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              If the affinity requirements specified by this field are not met at scheduling
                              time, the pod will not be scheduled onto the node. If the affinity requirements
                              specified by this field cease to be met at some point during pod execution (e.g.
                              due to an update), the system may or may not try to eventually evict the pod from
                              its node.
                            properties:
                              nodeSelectorTerms:
                                description: Required. A list of node selector terms. The terms are ORed.
                                items:
                                  description: >-
                                    A null or empty node selector term matches no objects. The requirements of them
                                    are ANDed. The TopologySelectorTerm type implements a subset of the
                                    NodeSelectorTerm.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements by node's labels.
                                      items:
                                        description: >-
                                          A node selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              Represents a key's relationship to a set of values. Valid operators are In,
                                              NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: >-
                                              An array of string values. If the operator is In or NotIn, the values array
                                              must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                              be empty. If the operator is Gt or Lt, the values array must have a single
                                              element, which will be interpreted as an integer. This array is replaced during a
                                              strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      description: A list of node selector requirements by node's fields.
                                      items:
                                        description: >-
                                          A node selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              Represents a key's relationship to a set of values. Valid operators are In,
                                              NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: >-
                                              An array of string values. If the operator is In or NotIn, the values array
                                              must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                              be empty. If the operator is Gt or Lt, the values array must have a single
                                              element, which will be interpreted as an integer. This array is replaced during a
                                              strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        description: >-
                          Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                          node, zone, etc. as some other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                              expressions specified by this field, but it may choose a node that violates one or
                              more of the expressions. The node that is most preferred is the one with the
                              greatest sum of weights, i.e. for each node that meets all of the scheduling
                              requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and adding "weight"
                              to the sum if the node has pods which matches the corresponding podAffinityTerm;
                              the node(s) with the highest sum are the most preferred.
                            items:
                              description: >-
                                The weights of all of the matched WeightedPodAffinityTerm fields are added
                                per-node to find the most preferred node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: >-
                                        A label query over a set of resources, in this case pods. If it's null, this
                                        PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: >-
                                        MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                        select the group of existing pods which pods will be taken into consideration for
                                        the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                        labels will be ignored. The default value is empty. The same key is forbidden to
                                        exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                        set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      description: >-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key notin
                                        (value)` to select the group of existing pods which pods will be taken into
                                        consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                        incoming pod labels will be ignored. The default value is empty. The same key is
                                        forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                        cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      description: >-
                                        A label query over the set of namespaces that the term applies to. The term is
                                        applied to the union of the namespaces selected by this field and the ones listed
                                        in the namespaces field. null selector and null or empty namespaces list means
                                        "this pod's namespace". An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          type: object
                                      type: object
                                    namespaces:
                                      description: >-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field and the
                                        ones selected by namespaceSelector. null or empty namespaces list and null
                                        namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      description: >-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                        the pods matching the labelSelector in the specified namespaces, where
                                        co-located is defined as running on a node whose value of the label with key topologyKey
                                        matches that of any node on which any of the selected pods is running. Empty
                                        topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: >-
                                    weight associated with matching the corresponding podAffinityTerm, in the range
                                    1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              If the affinity requirements specified by this field are not met at scheduling
                              time, the pod will not be scheduled onto the node. If the affinity requirements
                              specified by this field cease to be met at some point during pod execution (e.g.
                              due to a pod label update), the system may or may not try to eventually evict the
                              pod from its node. When there are multiple elements, the lists of nodes
                              corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                            items:
                              description: >-
                                Defines a set of pods (namely those matching the labelSelector relative to the
                                given namespace(s)) that this pod should be co-located (affinity) or not
                                co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                value of the label with key <topologyKey> matches that of any node on which a pod
                                of the set of pods is running
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: >-
                                    A label query over the set of namespaces that the term applies to. The term is
                                    applied to the union of the namespaces selected by this field and the ones listed
                                    in the namespaces field. null selector and null or empty namespaces list means
                                    "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                namespaces:
                                  description: >-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field and the
                                    ones selected by namespaceSelector. null or empty namespaces list and null
                                    namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                      podAntiAffinity:
                        description: >-
                          Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                          the same node, zone, etc. as some other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              The scheduler will prefer to schedule pods to nodes that satisfy the
                              anti-affinity expressions specified by this field, but it may choose a node that violates
                              one or more of the expressions. The node that is most preferred is the one with
                              the greatest sum of weights, i.e. for each node that meets all of the scheduling
                              requirements (resource request, requiredDuringScheduling anti-affinity expressions,
                              etc.), compute a sum by iterating through the elements of this field and adding
                              "weight" to the sum if the node has pods which matches the corresponding
                              podAffinityTerm; the node(s) with the highest sum are the most preferred.
                            items:
                              description: >-
                                The weights of all of the matched WeightedPodAffinityTerm fields are added
                                per-node to find the most preferred node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: >-
                                        A label query over a set of resources, in this case pods. If it's null, this
                                        PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: >-
                                        MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                        select the group of existing pods which pods will be taken into consideration for
                                        the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                        labels will be ignored. The default value is empty. The same key is forbidden to
                                        exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                        set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      description: >-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key notin
                                        (value)` to select the group of existing pods which pods will be taken into
                                        consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                        incoming pod labels will be ignored. The default value is empty. The same key is
                                        forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                        cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      description: >-
                                        A label query over the set of namespaces that the term applies to. The term is
                                        applied to the union of the namespaces selected by this field and the ones listed
                                        in the namespaces field. null selector and null or empty namespaces list means
                                        "this pod's namespace". An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          type: object
                                      type: object
                                    namespaces:
                                      description: >-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field and the
                                        ones selected by namespaceSelector. null or empty namespaces list and null
                                        namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      description: >-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                        the pods matching the labelSelector in the specified namespaces, where
                                        co-located is defined as running on a node whose value of the label with key topologyKey
                                        matches that of any node on which any of the selected pods is running. Empty
                                        topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: >-
                                    weight associated with matching the corresponding podAffinityTerm, in the range
                                    1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              If the anti-affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node. If the anti-affinity
                              requirements specified by this field cease to be met at some point during pod
                              execution (e.g. due to a pod label update), the system may or may not try to eventually
                              evict the pod from its node. When there are multiple elements, the lists of nodes
                              corresponding to each podAffinityTerm are intersected, i.e. all terms must be
                              satisfied.
                            items:
                              description: >-
                                Defines a set of pods (namely those matching the labelSelector relative to the
                                given namespace(s)) that this pod should be co-located (affinity) or not
                                co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                value of the label with key <topologyKey> matches that of any node on which a pod
                                of the set of pods is running
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: >-
                                    A label query over the set of namespaces that the term applies to. The term is
                                    applied to the union of the namespaces selected by this field and the ones listed
                                    in the namespaces field. null selector and null or empty namespaces list means
                                    "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                namespaces:
                                  description: >-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field and the
                                    ones selected by namespaceSelector. null or empty namespaces list and null
                                    namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                    type: object
                  imagePullSecrets:
                    description: Secrets for pulling the images of member Pods and snapshot Jobs.
                    items:
                      properties:
                        name:
                          default: ""
                          description: The name of an object in the same namespace.
                          maxLength: 253
                          type: string
                      type: object
                    type: array
                  imageRepository:
                    description: >-
                      Where the etcd images are, if not where the operator was told. The tag follows
                      version.
                    maxLength: 255
                    type: string
                  options:
                    description: etcd's tuning flags. Those left unset keep etcd's defaults.
                    properties:
                      autoCompactionMode:
                        description: >-
                          Whether autoCompactionRetention counts time or revisions
                          (--auto-compaction-mode).
                        enum:
                        - periodic
                        - revision
                        type: string
                      autoCompactionRetention:
                        description: "How much history to keep (--auto-compaction-retention): a duration such as \"30m\" or a number of hours in periodic mode, a number of revisions in revision mode. Whatever it says, the operator compacts more when space runs short. \"0\" keeps all history, and forbids that."
                        maxLength: 64
                        type: string
                      extraFlags:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: >-
                          Other flags of etcd's, with or without their dashes; at most 64. Those for a
                          member's identity, URLs and certificates are refused.
                        maxProperties: 64
                        type: object
                      quotaBackendBytes:
                        description: >-
                          The database size in bytes past which etcd refuses writes
                          (--quota-backend-bytes). 0 means etcd's default of 2 GiB.
                        format: int64
                        minimum: 0.0
                        type: integer
                      snapshotCount:
                        description: How many committed entries trigger a raft snapshot (--snapshot-count).
                        format: int64
                        minimum: 1.0
                        type: integer
                    type: object
                  podTemplate:
                    description: Additions to member Pods. The operator's container is named etcd.
                    properties:
                      metadata:
                        description: Labels and annotations, which change in place.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations to add. At most 256.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: Labels to add. At most 256.
                            type: object
                        type: object
                      spec:
                        description: >-
                          Merged over the operator's own. Lists are merged by name, and those without
                          names are replaced. A field that is unknown blocks the change.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  replicas:
                    description: The number of voting members.
                    format: int32
                    type: integer
                  resources:
                    description: CPU and memory of the etcd container. If empty, it requests 100m and 128Mi.
                    properties:
                      claims:
                        description: >-
                          Claims lists the names of resources, defined in spec.resourceClaims, that are
                          used by this container.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: >-
                                Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                                where this field is used. It makes that resource available inside a container.
                              type: string
                            request:
                              description: >-
                                Request is the name chosen for a request in the referenced claim. If empty,
                                everything from the claim is made available, otherwise only the result of this
                                request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          description: >-
                            Quantity is a fixed-point representation of a number. It provides convenient
                            marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64()
                            accessors.
                          x-kubernetes-int-or-string: true
                        description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        type: object
                      requests:
                        additionalProperties:
                          description: >-
                            Quantity is a fixed-point representation of a number. It provides convenient
                            marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64()
                            accessors.
                          x-kubernetes-int-or-string: true
                        description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        type: object
                    type: object
                  restartedAt:
                    description: Any text, usually a time. Changing it restarts every member, one at a time.
                    maxLength: 64
                    type: string
                  storage:
                    description: Where each member keeps its data.
                    properties:
                      growUpTo:
                        description: >-
                          Lets the operator grow the volumes ahead of need, up to this size. Unless
                          options.quotaBackendBytes is set, the quota becomes 40% of it, from 2 GiB to 8 GiB.
                        x-kubernetes-int-or-string: true
                      medium:
                        default: ""
                        description: >-
                          Empty for a PersistentVolumeClaim per member. "Memory" keeps the data in the
                          Pod, so that it is lost with the Pod. Cannot be changed.
                        enum:
                        - ""
                        - Memory
                        type: string
                      size:
                        default: 1Gi
                        description: >-
                          The size of each member's volume, such as 8Gi. etcd's log alone takes up to 384
                          MB of it. Volumes grow in place. A lower size replaces the members one by one,
                          if the data fits.
                        x-kubernetes-int-or-string: true
                      storageClassName:
                        description: >-
                          The StorageClass of the volumes; if unset, the default class. Naming another
                          class replaces the members one by one. Memory storage has no use for it.
                        type: string
                      volumeClaimTemplate:
                        description: >-
                          Additions to each member's claim. A change to its spec replaces the members one
                          by one.
                        properties:
                          metadata:
                            description: Labels and annotations, which change in place.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Annotations to add. At most 256.
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                description: Labels to add. At most 256.
                                type: object
                            type: object
                          spec:
                            description: >-
                              Merged over the operator's own. Lists are merged by name, and those without
                              names are replaced. A field that is unknown blocks the change.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      whenDeleted:
                        description: >-
                          What happens to the volumes when the EtcdCluster is deleted. With Retain, the
                          same manifest applied again picks the data up. That is the default, unless the
                          operator is given another.
                        enum:
                        - Retain
                        - Delete
                        type: string
                    type: object
                  topologySpreadConstraints:
                    description: Topology spread constraints of member Pods.
                    items:
                      description: >-
                        TopologySpreadConstraint specifies how to spread matching pods among the given
                        topology.
                      properties:
                        labelSelector:
                          description: >-
                            LabelSelector is used to find matching pods. Pods that match this label
                            selector are counted to determine the number of pods in their corresponding topology
                            domain.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                        matchLabelKeys:
                          description: >-
                            MatchLabelKeys is a set of pod label keys to select the pods over which
                            spreading will be calculated. The keys are used to lookup values from the incoming pod
                            labels, those key-value labels are ANDed with labelSelector to select the group of
                            existing pods over which spreading will be calculated for the incoming pod. The
                            same key is forbidden to exist in both MatchLabelKeys and LabelSelector.
                            MatchLabelKeys cannot be set when LabelSelector isn't set. Keys that don't exist in the
                            incoming pod labels will be ignored. A null or empty list means only match against
                            labelSelector.
                          items:
                            type: string
                          type: array
                        maxSkew:
                          description: "MaxSkew describes the degree to which pods may be unevenly distributed. When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference between the number of matching pods in the target topology and the global minimum. The global minimum is the minimum number of matching pods in an eligible domain or zero if the number of eligible domains is less than MinDomains. For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same labelSelector spread as 2/2/1: In this case, the global minimum is 1. | zone1 | zone2 | zone3 | |  P P  |  P P  |   P   | - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2; scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2) violate MaxSkew(1). - if MaxSkew is 2, incoming pod can be scheduled onto any zone. When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence to topologies that satisfy it. It's a required field. Default value is 1 and 0 is not allowed."
                          format: int32
                          type: integer
                        minDomains:
                          description: >-
                            MinDomains indicates a minimum number of eligible domains. When the number of
                            eligible domains with matching topology keys is less than minDomains, Pod Topology
                            Spread treats "global minimum" as 0, and then the calculation of Skew is
                            performed. And when the number of eligible domains with matching topology keys equals or
                            greater than minDomains, this value has no effect on scheduling. As a result,
                            when the number of eligible domains is less than minDomains, scheduler won't
                            schedule more than maxSkew Pods to those domains. If value is nil, the constraint
                            behaves as if MinDomains is equal to 1. Valid values are integers greater than 0. When
                            value is not nil, WhenUnsatisfiable must be DoNotSchedule.
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          description: "NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector when calculating pod topology spread skew. Options are: - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations. - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations."
                          type: string
                        nodeTaintsPolicy:
                          description: "NodeTaintsPolicy indicates how we will treat node taints when calculating pod topology spread skew. Options are: - Honor: nodes without taints, along with tainted nodes for which the incoming pod has a toleration, are included. - Ignore: node taints are ignored. All nodes are included."
                          type: string
                        topologyKey:
                          description: >-
                            TopologyKey is the key of node labels. Nodes that have a label with this key
                            and identical values are considered to be in the same topology. We consider each
                            <key, value> as a "bucket", and try to put balanced number of pods into each
                            bucket. We define a domain as a particular instance of a topology. Also, we define an
                            eligible domain as a domain whose nodes meet the requirements of
                            nodeAffinityPolicy and nodeTaintsPolicy. e.g. If TopologyKey is "kubernetes.io/hostname", each
                            Node is a domain of that topology. And, if TopologyKey is
                            "topology.kubernetes.io/zone", each zone is a domain of that topology. It's a required field.
                          type: string
                        whenUnsatisfiable:
                          description: "WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy the spread constraint. - DoNotSchedule (default) tells the scheduler not to schedule it. - ScheduleAnyway tells the scheduler to schedule the pod in any location,   but giving higher precedence to topologies that would help reduce the   skew. A constraint is considered \"Unsatisfiable\" for an incoming pod if and only if every possible node assignment for that pod would violate \"MaxSkew\" on some topology. For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same labelSelector spread as 3/1/1: | zone1 | zone2 | zone3 | | P P P |   P   |   P   | If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler won't make it *more* imbalanced. It's a required field."
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    type: array
                  version:
                    description: The etcd release to run, such as 3.6.18. A leading "v" is accepted.
                    maxLength: 32
                    type: string
                required:
                - replicas
                - version
                - storage
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              phase:
                description: "One word for the cluster's state: Pending, Creating, Running, Updating, Degraded, QuorumLost, Recovering, Blocked, Paused, Suspended or Standby."
                type: string
              progressDeadline:
                description: When the change in progress becomes overdue.
                format: date-time
                type: string
              readyMembers:
                description: The number of voters that are healthy and in the client Service.
                format: int32
                type: integer
              restored:
                description: What the cluster was restored to when it was founded.
                properties:
                  clusterID:
                    description: The cluster that the data came from, if its backup says.
                    type: string
                  passedOver:
                    description: >-
                      A snapshot that was of no use, for which an older one and the change log stood
                      in.
                    type: string
                  revision:
                    default: 0
                    description: The last revision of the source that the cluster holds.
                    format: int64
                    type: integer
                  time:
                    description: The time that the data goes back to.
                    type: string
                type: object
              selector:
                description: The label selector of the members' Pods.
                type: string
              standby:
                description: How far it has followed, while bootstrap.restore.follow is true.
                properties:
                  clusterID:
                    description: The source's cluster ID.
                    type: string
                  revision:
                    default: 0
                    description: The last revision of the source that it holds.
                    format: int64
                    type: integer
                  time:
                    description: When the source was last known to be at that revision.
                    format: date-time
                    type: string
                type: object
              tls:
                description: The certificates in use.
                properties:
                  client:
                    description: The client port.
                    properties:
                      accepts:
                        description: "What the members take: TLS; Both, while they take plaintext too; or Plaintext, while TLS cannot be used yet."
                        type: string
                      authorities:
                        description: The CAs that are trusted.
                        items:
                          properties:
                            notAfter:
                              description: When it expires.
                              format: date-time
                              type: string
                            retired:
                              description: >-
                                It has been replaced, and is trusted for those who still hold certificates from
                                it.
                              type: boolean
                            sha256:
                              default: ""
                              description: The fingerprint of its certificate.
                              type: string
                            subject:
                              default: ""
                              description: The CA's subject.
                              type: string
                          type: object
                        type: array
                      notAfter:
                        description: >-
                          The earliest expiry among the certificates that the members showed in a
                          handshake.
                        format: date-time
                        type: string
                    type: object
                  peer:
                    description: The peer port.
                    properties:
                      accepts:
                        description: "What the members take: TLS; Both, while they take plaintext too; or Plaintext, while TLS cannot be used yet."
                        type: string
                      authorities:
                        description: The CAs that are trusted.
                        items:
                          properties:
                            notAfter:
                              description: When it expires.
                              format: date-time
                              type: string
                            retired:
                              description: >-
                                It has been replaced, and is trusted for those who still hold certificates from
                                it.
                              type: boolean
                            sha256:
                              default: ""
                              description: The fingerprint of its certificate.
                              type: string
                            subject:
                              default: ""
                              description: The CA's subject.
                              type: string
                          type: object
                        type: array
                      notAfter:
                        description: >-
                          The earliest expiry among the certificates that the members showed in a
                          handshake.
                        format: date-time
                        type: string
                    type: object
                type: object
            type: object
        required:
        - spec
        title: EtcdCluster
        type: object
        x-kubernetes-validations:
        - message: "the name becomes a Service's name: use at most 56 lower-case letters, digits and dashes, and start with a letter"
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,54}[a-z0-9])?$')
        - message: "tls.peer cannot be removed once its CA is in use: give it another source, such as 'managed: {}'"
          rule: >-
            (has(self.spec.tls) && has(self.spec.tls.peer)) || !(has(oldSelf.spec.tls) &&
            has(oldSelf.spec.tls.peer)) || !(has(oldSelf.status) && (has(oldSelf.status.tls)
            && has(oldSelf.status.tls.peer)) && has(oldSelf.status.tls.peer.authorities))
        - message: "some members do not serve both TLS and plaintext yet: wait until status.tls.client.accepts is Both, and move the clients first"
          rule: "!((has(oldSelf.spec.tls) && has(oldSelf.spec.tls.client)) && has(oldSelf.spec.tls.client.allowPlaintext) && oldSelf.spec.tls.client.allowPlaintext) || ((has(self.spec.tls) && has(self.spec.tls.client)) && has(self.spec.tls.client.allowPlaintext) && self.spec.tls.client.allowPlaintext) || (!has(oldSelf.status) || !has(oldSelf.status.clusterID) ? 'Both' : (has(oldSelf.status.tls) && has(oldSelf.status.tls.client)) && has(oldSelf.status.tls.client.accepts) ? oldSelf.status.tls.client.accepts : 'Plaintext') != ((has(self.spec.tls) && has(self.spec.tls.client)) ? 'Plaintext' : 'TLS')"
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.readyMembers
      status: {}
