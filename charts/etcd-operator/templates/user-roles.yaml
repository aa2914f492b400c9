{{- if and (ne (toString (.Values.rbac).aggregate) "false") (not (include "etcd-operator.namespaces" .)) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "etcd-operator.name" . }}-view
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdclusters, etcdclusters/scale, etcdmembers, etcdsnapshots, etcdrecoveries, etcdkeyrestores, etcddefrags, etcddefragpolicies, etcdusers]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "etcd-operator.name" . }}-edit
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdclusters, etcdclusters/scale, etcdsnapshots, etcdrecoveries, etcdkeyrestores, etcddefrags, etcddefragpolicies, etcdusers]
    verbs: [create, update, patch, delete, deletecollection]
  # Deleting one asks for its replacement. Only the operator writes them, since Pods are built from them.
  - apiGroups: [etcd-operator.cozystack.io]
    resources: [etcdmembers]
    verbs: [delete]
{{- end }}
