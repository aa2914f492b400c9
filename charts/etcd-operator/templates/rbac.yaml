{{- $name := include "etcd-operator.name" . }}
{{- $namespaces := include "etcd-operator.namespaces" . }}
{{- $role := ternary "ClusterRole" "Role" (empty $namespaces) }}
{{- $shard := include "etcd-operator.shard" . }}
{{- /* All shards use one name, so Helm refuses a namespace that another shard has. */}}
{{- $rights := ternary $name "etcd-operator-shard" (empty $shard) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
{{- range $namespace := splitList "," $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ $rights }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "etcd-operator.labels" $ | nindent 4 }}
rules:
  # The patch is for the annotations that claim a disruption, and that record a key restore.
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdclusters, etcdkeyrestores]
    verbs: [get, list, watch, patch]
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdusers, etcddefragpolicies]
    verbs: [get, list, watch]
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdsnapshots]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdmembers, etcddefrags, etcdrecoveries]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdclusters/status, etcdmembers/status, etcdsnapshots/status, etcdrecoveries/status, etcdkeyrestores/status, etcdusers/status, etcddefrags/status, etcddefragpolicies/status]
    verbs: [patch]
  # For owner references that block deletion.
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdclusters/finalizers, etcdsnapshots/finalizers, etcdrecoveries/finalizers, etcdkeyrestores/finalizers, etcdusers/finalizers, etcddefragpolicies/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims, services]
    verbs: [get, list, watch, create, patch, delete]
  # It lists and watches only the Secrets that have its label, and gets others by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [list, create, patch, delete]
  # For the readiness gate that proves a member sealed.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Only its log shows which voters a member counts, and what a snapshot Job of the Go operator did.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- if not $namespace }}
  # To tell a lost node from a slow member, and to see a drain coming.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ $rights }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "etcd-operator.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $rights }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ with $shard }}{{ . }}.{{ end }}aa20b3a9.etcd-operator.cozystack.io]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-lease}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
