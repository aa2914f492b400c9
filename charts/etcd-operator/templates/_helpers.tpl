{{- define "etcd-operator.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- $name | trunc 56 | trimSuffix "-" -}}
{{- end -}}

{{- define "etcd-operator.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "etcd-operator.labels" -}}
{{ include "etcd-operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* watchNamespaces as a comma-separated list, whether it was given as a list or as text. */}}
{{- define "etcd-operator.namespaces" -}}
{{- .Values.watchNamespaces | default list | join "," | nospace | splitList "," | compact | uniq | join "," -}}
{{- end -}}

{{- /* Helm reads a number from a file as a float, and would print a large one with an exponent.
Values that were reused from an older release have none. */}}
{{- define "etcd-operator.id" -}}
{{- if kindIs "invalid" . }}65532{{ else if kindIs "string" . }}{{ . | default "none" }}{{ else }}{{ int64 . }}{{ end -}}
{{- end }}

{{/* A map as labels or annotations, which are text: --set makes a number of 1. */}}
{{- define "etcd-operator.strings" -}}
{{- $strings := dict -}}
{{- range $key, $value := . }}{{ $_ := set $strings $key (toString $value) }}{{ end -}}
{{- toYaml $strings -}}
{{- end -}}

{{/* The metadata of an object that is named after the release. Takes the chart's context and more labels. */}}
{{- define "etcd-operator.metadata" -}}
{{- $root := first . -}}
{{- $labels := merge (dict) (last . | default dict) (include "etcd-operator.labels" $root | fromYaml) -}}
name: {{ include "etcd-operator.name" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "etcd-operator.strings" $labels | nindent 2 }}
{{- end -}}

{{- define "etcd-operator.shard" -}}
{{- $shard := ternary "" (toString .Values.shard) (kindIs "invalid" .Values.shard) | trim | lower -}}
{{- if and $shard (not (include "etcd-operator.namespaces" .)) -}}
{{- fail "a shard would serve every namespace, beside the other shards: list its own in watchNamespaces" -}}
{{- end -}}
{{- $shard -}}
{{- end -}}
