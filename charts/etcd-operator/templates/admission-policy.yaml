{{- $policy := .Values.admissionPolicy | default dict }}
{{- if $policy.enabled }}
{{- $name := include "etcd-operator.name" . }}
{{- $fields := $policy.allowedPodFields | default list }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {{ toJson ($policy.namespaceSelector | default dict) }}
    resourceRules:
      - apiGroups: [etcd-operator.cozystack.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [etcdclusters, etcdmembers, etcdsnapshots, etcdrecoveries, etcdkeyrestores]
  matchConditions:
    - name: not-exempt
      expression: >-
        request.userInfo.username != {{ printf "system:serviceaccount:%s:%s" .Release.Namespace $name | toJson }}
        && !request.userInfo.?groups.orValue([]).exists(it, it in {{ toJson ($policy.exemptGroups | default list) }})
    {{- with include "etcd-operator.namespaces" . }}
    # Another release's operator would be refused in its own namespaces.
    - name: served
      expression: {{ printf "request.namespace in %s" (splitList "," . | toJson) | quote }}
    {{- end }}
  # Each is a pair: the values in the new spec, and those in the old. A value that stays as it is passes.
  variables:
    - name: specs
      expression: "[dyn(object.spec), oldObject == null ? dyn({}) : dyn(oldObject.spec)]"
    - name: templates
      expression: variables.specs.map(it, [it.?podTemplate.?spec.orValue({}), it.?backup.?podTemplate.?spec.orValue({})])
    - name: repositories
      expression: variables.specs.map(it, it.?imageRepository.orValue(''))
    - name: accounts
      expression: >-
        variables.specs.map(it, ([it.?destination, it.?backup.?destination, it.?bootstrap.?restore.?source, it.?fromBackup.?source]
        .map(store, store.orValue({})) + it.?backup.?copies.orValue([]))
        .map(store, store.?s3.or(store.?gcs).or(store.?azure).?serviceAccountName.orValue('')))
  validations:
    - expression: >-
        [0, 1].all(i, variables.templates[0][i].all(field, field in {{ toJson $fields }}
        || (field in variables.templates[1][i] && variables.templates[0][i][field] == variables.templates[1][i][field])))
      message: {{ printf "a podTemplate's spec may have only these fields here: %s; remove the others" (join ", " $fields | default "none") | quote }}
    - expression: >-
        variables.repositories[0] == '' || variables.repositories[0] == variables.repositories[1]
        || variables.repositories[0] in {{ toJson ($policy.allowedImageRepositories | default list) }}
      message: this imageRepository is not allowed here; remove it, or ask an administrator to allow it
    - expression: >-
        variables.accounts[0].all(it, it == '' || it in variables.accounts[1]
        || it in {{ toJson ($policy.allowedServiceAccounts | default list) }})
      message: this serviceAccountName is not allowed here; use credentialsSecretRef, or ask an administrator to allow it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
