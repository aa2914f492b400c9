{{- /* As templates they are upgraded with the chart. The annotations keep them, and so every
cluster, when the release is uninstalled. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
