# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdkeyrestores.etcd-operator.cozystack.io
spec:
  group: etcd-operator.cozystack.io
  names:
    kind: EtcdKeyRestore
    plural: etcdkeyrestores
    singular: etcdkeyrestore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .spec.prefix
      name: Prefix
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
        description: >-
          Puts the keys under one prefix back as they were, once, by ordinary
          transactions on the serving cluster. It is not atomic.
        properties:
          spec:
            description: Which keys to put back, and from when. It cannot be edited.
            properties:
              clusterID:
                description: The cluster's status.clusterID, in quotes. Nothing is written to any other.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: copy the 16 hex digits of the EtcdCluster's status.clusterID
                  rule: self.matches('^(0x)?[0-9a-fA-F]{1,16}$')
              clusterRef:
                description: The EtcdCluster to write to.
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
              dryRun:
                description: Only count.
                type: boolean
              fromBackup:
                description: >-
                  Where the keys come from. With no fields, the latest state in the cluster's own
                  backups.
                properties:
                  follow:
                    description: "Make a new cluster a standby: it keeps applying the source's backups, and serves no one until this is false."
                    type: boolean
                    x-kubernetes-validations:
                    - message: "only a new cluster can follow a backup: remove follow"
                      rule: "!self"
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
                    x-kubernetes-validations:
                    - message: "a recovery never starts empty: remove ifNoBackup"
                      rule: self == 'Fail'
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
              mode:
                description: >-
                  Missing, the default, brings back only keys that are gone. Changed also puts
                  back other values. Exact also deletes the keys that are newer.
                enum:
                - Missing
                - Changed
                - Exact
                type: string
              prefix:
                description: "What the keys begin with. Mind the final slash: /team-a also covers /team-ab."
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: name a prefix; to take every key back, create an EtcdRecovery
                  rule: self != ''
              toPrefix:
                description: Write the keys under this prefix instead, and compare with what is there.
                maxLength: 1024
                type: string
            required:
            - clusterID
            - clusterRef
            - prefix
            type: object
            x-kubernetes-validations:
            - message: "it cannot be edited: delete it, and create another"
              rule: self == oldSelf
          status:
            description: How far it has come, and what it did.
            properties:
              conditions:
                description: Ready, which is true once every key has been dealt with.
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
              created:
                default: 0
                description: Keys that were gone. The four counts are set once it is Complete.
                format: int64
                type: integer
              deleted:
                default: 0
                description: Keys that were newer.
                format: int64
                type: integer
              phase:
                description: Pending, Running, Complete or Failed. The last two are final.
                type: string
              revisionBefore:
                description: The cluster's revision before the first write. Go back to it to undo this.
                format: int64
                type: integer
              skipped:
                default: 0
                description: Keys that a client changed meanwhile, or whose lease has ended.
                format: int64
                type: integer
              sourceRevision:
                description: The revision that the keys come from.
                format: int64
                type: integer
              sourceTime:
                description: When the backups saw that revision.
                type: string
              updated:
                default: 0
                description: Keys that had another value or lease.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: EtcdKeyRestore
        type: object
    selectableFields:
    - jsonPath: .spec.clusterRef.name
    served: true
    storage: true
    subresources:
      status: {}
