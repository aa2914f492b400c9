{{- if ((.Values.monitoring).rules).enabled }}
{{- $values := .Values.monitoring.rules }}
{{- $disabled := $values.disabled | default list }}
{{- $group := first (.Files.Get "monitoring/rules.yaml" | fromYaml).groups }}
{{- $labels := include "etcd-operator.strings" $values.alertLabels | fromYaml }}
{{- $names := list }}
{{- $rules := list }}
{{- range $group.rules }}
  {{- $names = append $names .alert }}
  {{- $link := .annotations.runbook_url | replace "docs/runbook.md" ($values.runbookURL | default "docs/runbook.md") }}
  {{- $_ := set .annotations "runbook_url" $link }}
  {{- $_ := mergeOverwrite .labels $labels }}
  {{- if and (eq .alert "EtcdOperatorDown") (include "etcd-operator.shard" $) }}
    {{- $_ := set . "expr" (printf "absent(etcd_operator_leader{job=%q} == 1)" (include "etcd-operator.name" $)) }}
  {{- end }}
  {{- if not (has .alert $disabled) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- range $disabled }}
  {{- if not (has . $names) }}{{ fail (printf "monitoring.rules.disabled names %s; the alerts are %s" . (join ", " $names)) }}{{ end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "etcd-operator.metadata" (list . .Values.monitoring.labels) | nindent 2 }}
spec:
  groups: {{- set $group "rules" $rules | list | toYaml | nindent 4 }}
{{- end }}
