# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdsnapshots.etcd-operator.cozystack.io
spec:
  group: etcd-operator.cozystack.io
  names:
    kind: EtcdSnapshot
    plural: etcdsnapshots
    singular: etcdsnapshot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: One snapshot of an EtcdCluster, taken once. Deleting it leaves the stored file.
        properties:
          spec:
            description: >-
              What to back up, and where to. What is left out comes from the cluster's
              spec.backup.
            properties:
              clusterRef:
                description: The EtcdCluster to take the snapshot of.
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
              compression:
                description: zstd, which adds .zst to the file's name, or none.
                enum:
                - none
                - zstd
                type: string
              destination:
                description: >-
                  The folder that gets "<snapshot name>.db". Another snapshot's file is never
                  overwritten.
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
                description: Encrypts the file with age, which adds .age to its name.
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
              podTemplate:
                description: Merged over the Job's Pod, whose container is snapshot-agent.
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
            required:
            - clusterRef
            type: object
          status:
            description: How far the snapshot has come.
            properties:
              artifact:
                description: The stored file.
                properties:
                  checksum:
                    description: The file's digest, as sha256:<hex>.
                    type: string
                  etcdVersion:
                    description: The version of the member that it came from.
                    type: string
                  revision:
                    description: The snapshot holds every write up to at least this revision.
                    format: int64
                    type: integer
                  sizeBytes:
                    description: The file's size.
                    format: int64
                    type: integer
                  time:
                    description: When it was taken.
                    format: date-time
                    type: string
                  uri:
                    description: Where the file is.
                    type: string
                required:
                - uri
                type: object
              conditions:
                description: Ready, which is true once the file is stored and its hash has been checked.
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
              folder:
                description: The cluster's backup folder, as this snapshot left it.
                properties:
                  moreRecoverable:
                    description: Whether there may be earlier ranges.
                    type: boolean
                  oldest:
                    description: When the cluster's oldest snapshot was taken.
                    format: date-time
                    type: string
                  oldestScheduled:
                    description: The same, of the scheduled ones. Earlier ones have been pruned.
                    format: date-time
                    type: string
                  recoverable:
                    description: What could be restored, oldest first.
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
                  trouble:
                    description: Why the folder could not be read or pruned.
                    type: string
                  unrelated:
                    description: Up to five cluster IDs in the folder that this cluster does not descend from.
                    items:
                      type: string
                    type: array
                type: object
              phase:
                description: Pending, Started, Complete or Failed. The last two are final.
                type: string
            type: object
        required:
        - spec
        title: EtcdSnapshot
        type: object
    served: true
    storage: true
    subresources:
      status: {}
