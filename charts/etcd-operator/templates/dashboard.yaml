{{- if ((.Values.monitoring).dashboard).enabled }}
{{- $values := .Values.monitoring.dashboard }}
{{- $labels := $values.labels | default (dict "grafana_dashboard" "1") }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "etcd-operator.metadata" (list . $labels) | nindent 2 }}
  annotations: {{- include "etcd-operator.strings" $values.annotations | nindent 4 }}
data:
  etcd-operator.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
