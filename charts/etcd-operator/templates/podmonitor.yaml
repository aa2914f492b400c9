{{- if ((.Values.monitoring).podMonitor).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "etcd-operator.metadata" (list . .Values.monitoring.labels) | nindent 2 }}
spec:
  namespaceSelector:
    {{- with include "etcd-operator.namespaces" . }}
    matchNames: {{ splitList "," . | toJson }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: etcd
      app.kubernetes.io/managed-by: etcd-operator
  podMetricsEndpoints:
    - port: metrics
      {{- with .Values.monitoring.interval }}
      interval: {{ . | quote }}
      {{- end }}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_etcd_operator_cozystack_io_cluster]
          targetLabel: etcd_cluster
        # etcd's own alerts and dashboards take a job for one cluster.
        - sourceLabels: [__meta_kubernetes_namespace, etcd_cluster]
          separator: /
          targetLabel: job
          replacement: etcd/$1
{{- end }}
