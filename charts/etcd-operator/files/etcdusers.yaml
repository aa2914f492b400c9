# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdusers.etcd-operator.cozystack.io
spec:
  group: etcd-operator.cozystack.io
  names:
    kind: EtcdUser
    plural: etcdusers
    singular: etcduser
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .status.secretName
      name: Secret
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: >-
          A user of an EtcdCluster that has auth on, and a Secret with all that is needed
          to connect as that user. Deleting it revokes the access.
        properties:
          spec:
            description: Who the user is, and which keys it may use.
            properties:
              clusterRef:
                description: The EtcdCluster. Cannot be changed.
                properties:
                  name:
                    default: ""
                    description: The name of an object in the same namespace.
                    maxLength: 253
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set name to an EtcdCluster in this namespace
                  rule: self.name.matches('^[a-z0-9-]{1,63}$')
                - message: "a user cannot move to another cluster: create another EtcdUser"
                  rule: self == oldSelf
              credential:
                default: Password
                description: >-
                  How the user proves who it is. Certificate needs managed client TLS with
                  clientAuth Required.
                enum:
                - Password
                - Certificate
                type: string
              passwordSecretRef:
                description: A Secret whose key "password" holds the password. If unset, one is generated.
                properties:
                  name:
                    default: ""
                    description: The name of an object in the same namespace.
                    maxLength: 253
                    type: string
                type: object
              permissions:
                description: The keys that the user may read or write. At most 64 entries.
                items:
                  properties:
                    access:
                      description: What the user may do there.
                      enum:
                      - Read
                      - Write
                      - ReadWrite
                      type: string
                    key:
                      description: Exactly this key.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    prefix:
                      description: Every key that starts with this; "" means all keys. Set either this or key.
                      maxLength: 1024
                      type: string
                  required:
                  - access
                  type: object
                  x-kubernetes-validations:
                  - message: "set exactly one of prefix and key; for all keys, write prefix: \"\""
                    rule: has(self.prefix) != has(self.key)
                maxItems: 64
                type: array
              secretTemplate:
                description: >-
                  The name, labels, annotations and extra keys of the Secret that the operator
                  writes.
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
                  name:
                    description: Defaults to the EtcdUser's name and "-credentials".
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: a Secret's name has only lower-case letters, digits, dashes and dots
                      rule: self == '' || !format.dns1123Subdomain().validate(self).hasValue()
                type: object
              username:
                description: The user's name in etcd. Defaults to this object's name.
                maxLength: 64
                type: string
            required:
            - clusterRef
            type: object
            x-kubernetes-validations:
            - message: "a Certificate user has no password: remove passwordSecretRef, or set credential to Password"
              rule: self.credential != 'Certificate' || !has(self.passwordSecretRef)
          status:
            description: Whether the user exists in etcd as asked.
            properties:
              conditions:
                description: Ready, which is true once the Secret gives the access that the spec lists.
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
              secretName:
                description: The Secret with endpoints, host, port, ca.crt and the credential.
                type: string
            type: object
        required:
        - spec
        title: EtcdUser
        type: object
        x-kubernetes-validations:
        - message: "root is the cluster's own user: set another spec.username"
          rule: "(has(self.spec.username) && self.spec.username != '' ? self.spec.username : self.metadata.name) != 'root'"
        - message: set spec.username to at most 64 letters, digits, dots, dashes, underscores and @
          rule: "(has(self.spec.username) && self.spec.username != '' ? self.spec.username : self.metadata.name).matches('^[A-Za-z0-9][-A-Za-z0-9._@]{0,63}$')"
        - message: use a name of at most 128 characters
          rule: size(self.metadata.name) <= 128
    selectableFields:
    - jsonPath: .spec.clusterRef.name
    served: true
    storage: true
    subresources:
      status: {}
