# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcddefragpolicies.etcd-operator.cozystack.io
spec:
  group: etcd-operator.cozystack.io
  names:
    kind: EtcdDefragPolicy
    plural: etcddefragpolicies
    singular: etcddefragpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .spec.suspend
      name: Suspend
      type: boolean
    - jsonPath: .status.lastScheduleTime
      name: Last Schedule
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: Creates an EtcdDefrag, which it owns, at each time of a schedule.
        properties:
          spec:
            description: When to defragment which cluster.
            properties:
              clusterRef:
                description: The EtcdCluster to defragment.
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
              concurrencyPolicy:
                default: Forbid
                description: >-
                  Forbid skips a time while one of its runs is unfinished. Allow queues up to ten
                  runs.
                enum:
                - Forbid
                - Allow
                type: string
              historyLimit:
                description: How many finished runs to keep. If unset, ttlSecondsAfterFinished alone decides.
                format: int32
                minimum: 0.0
                type: integer
              rule:
                description: Copied to each run.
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
                description: "Five cron fields or a name such as @hourly: in UTC, or after CRON_TZ=Europe/Berlin."
                maxLength: 128
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: >-
                    write five cron fields, such as '0 3 * * *', or a name such as @daily; for a
                    time zone, put CRON_TZ=Europe/Berlin first
                  rule: self.matches('^ *(CRON_TZ=[^ ]+ +)?(@[a-z]+|[^ ]+( +[^ ]+){4})? *$')
              startingDeadlineSeconds:
                description: Skip a time that the operator comes to this late. Less than 30 counts as 30.
                format: int64
                minimum: 0.0
                type: integer
              suspend:
                description: If true, no run is created. The times that are missed are not made up.
                type: boolean
              ttlSecondsAfterFinished:
                description: Copied to each run.
                format: int32
                minimum: 0.0
                type: integer
            required:
            - clusterRef
            - schedule
            type: object
          status:
            description: What has come of the schedule.
            properties:
              active:
                description: Its unfinished runs.
                items:
                  properties:
                    name:
                      default: ""
                      description: The name of an object in the same namespace.
                      maxLength: 253
                      type: string
                  type: object
                type: array
              conditions:
                description: Ready, which is true while it creates runs.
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
              lastScheduleTime:
                description: The last time in the schedule that was run or skipped.
                format: date-time
                type: string
              lastSuccessfulTime:
                description: When one of its runs was last completed.
                format: date-time
                type: string
            type: object
        required:
        - spec
        title: EtcdDefragPolicy
        type: object
    selectableFields:
    - jsonPath: .spec.clusterRef.name
    served: true
    storage: true
    subresources:
      status: {}
