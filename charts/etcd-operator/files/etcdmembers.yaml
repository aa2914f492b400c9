# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdmembers.etcd-operator.cozystack.io
spec:
  group: etcd-operator.cozystack.io
  names:
    kind: EtcdMember
    plural: etcdmembers
    singular: etcdmember
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.version
      name: Running
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.role
      name: Role
      priority: 1
      type: string
    - jsonPath: .status.dbSize
      name: Size
      priority: 1
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: >-
          One member of an EtcdCluster, made by the operator. Deleting it asks for its
          replacement.
        properties:
          spec:
            description: "What the member's Pod is built from. The operator writes it: edit the EtcdCluster instead."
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
              bootstrap:
                description: Whether this is the cluster's first founder.
                type: boolean
              clusterName:
                description: The EtcdCluster that this member belongs to.
                minLength: 1
                type: string
              clusterToken:
                description: The token that the cluster was founded with.
                type: string
              dormant:
                description: Whether the member is stopped because the cluster is paused.
                type: boolean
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
              initialCluster:
                description: >-
                  The members that this one first started with, as sorted name=peerURL pairs.
                  Empty until etcd has admitted it.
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
                default: 1
                description: Always 1. It exists for the scale subresource.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: "a member always has 1 replica: scale its EtcdCluster instead"
                  rule: self == 1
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
              restore:
                description: The snapshot that this member, the seed, was restored from.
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
                x-kubernetes-validations:
                - message: "medium cannot change: create another cluster and move the data with a snapshot"
                  rule: self.medium == oldSelf.medium
              tls:
                description: The member's certificates.
                properties:
                  clientMTLS:
                    description: Whether clients must show a certificate.
                    type: boolean
                  clientServerSecretRef:
                    description: The Secret with the certificate that the member shows to clients.
                    properties:
                      name:
                        default: ""
                        description: The name of an object in the same namespace.
                        maxLength: 253
                        type: string
                    type: object
                  peerAutoTLS:
                    description: Whether peers use certificates that etcd signs itself.
                    type: boolean
                  peerSecretRef:
                    description: The Secret with the certificate that the member shows to its peers.
                    properties:
                      name:
                        default: ""
                        description: The name of an object in the same namespace.
                        maxLength: 253
                        type: string
                    type: object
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
            - clusterName
            - clusterToken
            - initialCluster
            - version
            - storage
            type: object
          status:
            description: What the operator last saw of the member.
            properties:
              alarms:
                description: "The alarms that etcd has raised over it: NOSPACE or CORRUPT."
                items:
                  type: string
                type: array
              conditions:
                description: Ready, and VersionDrifted once the running version is known.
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
              dbSize:
                description: The size of its database in bytes, to within a tenth or 1 MiB.
                format: int64
                type: integer
              dbSizeInUse:
                description: How much of that is in use. A defragmentation gives the rest back.
                format: int64
                type: integer
              isVoter:
                description: >-
                  Whether the member votes. One that is still catching up is a learner, and does
                  not.
                type: boolean
              memberID:
                description: etcd's member ID, as 16 hex digits.
                type: string
              podName:
                description: The name of the member's Pod.
                type: string
              podUID:
                description: The UID of the member's Pod.
                type: string
              pvcName:
                description: The name of the member's PersistentVolumeClaim.
                type: string
              replicas:
                description: 1 once the member has had a Pod.
                format: int32
                type: integer
              role:
                description: leader, follower or learner. Empty while it does not answer.
                type: string
              selector:
                description: The label selector of the member's Pod.
                type: string
              version:
                description: The etcd version that the member last reported.
                type: string
            type: object
        required:
        - spec
        title: EtcdMember
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
