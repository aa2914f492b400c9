{{- /* Values that were reused from an older release have no monitoring. */}}
{{- if ((.Values.monitoring).serviceMonitor).enabled }}
apiVersion: v1
kind: Service
metadata: {{- include "etcd-operator.metadata" (list . dict) | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "etcd-operator.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "etcd-operator.metadata" (list . .Values.monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "etcd-operator.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      # A cluster's series have its own namespace, not the operator's.
      honorLabels: true
      {{- with .Values.monitoring.interval }}
      interval: {{ . | quote }}
      {{- end }}
{{- end }}
