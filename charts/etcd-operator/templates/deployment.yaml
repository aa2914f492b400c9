{{- if kindIs "float64" .Values.image.tag }}{{ fail "image.tag was read as a number: put it in quotes" }}{{ end -}}
{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) -}}
{{- $pods := merge (.Values.pods | default dict) (dict "priorityClassName" "" "serviceAccountName" "") -}}
{{- $user := include "etcd-operator.id" $pods.user -}}
{{- $group := include "etcd-operator.id" $pods.group -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "etcd-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "etcd-operator.selector" . | nindent 6 }}
  template:
    metadata:
      {{- $labels := merge (include "etcd-operator.labels" . | fromYaml) (.Values.podLabels | default dict) }}
      labels: {{- include "etcd-operator.strings" $labels | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- include "etcd-operator.strings" . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "etcd-operator.name" . }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- if .Values.affinity }}
      affinity: {{ toJson .Values.affinity }}
      {{- else }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                # The Pods of an earlier revision are about to go.
                matchLabelKeys: [pod-template-hash]
                labelSelector:
                  matchLabels: {{- include "etcd-operator.selector" . | nindent 20 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- if ne $user "none" }}
        runAsUser: {{ $user }}
        {{- end }}
        {{- if ne $group "none" }}
        runAsGroup: {{ $group }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/manager, operator]
          args:
            - --leader-elect
            - {{ printf "--operator-image=%s" $image | quote }}
            - {{ printf "--etcd-image-repository=%s" (.Values.etcdImageRepository | default "") | quote }}
            - {{ printf "--watch-namespace=%s" (include "etcd-operator.namespaces" .) | quote }}
            {{- with include "etcd-operator.shard" . }}
            - --shard={{ . }}
            {{- end }}
            - {{ printf "--cluster-domain=%s" (.Values.clusterDomain | default "") | quote }}
            - --pod-user={{ $user }}
            - --pod-group={{ $group }}
            - {{ printf "--pod-priority-class=%s" $pods.priorityClassName | quote }}
            - {{ printf "--pod-service-account=%s" $pods.serviceAccountName | quote }}
            - --default-when-deleted={{ (.Values.defaults).whenDeleted | default "" | trim | default "Retain" }}
            - --max-concurrent-disruptions={{ .Values.maxConcurrentDisruptions | default 0 }}
            - {{ printf "--log-format=%s" ((.Values.log).format | default "text") | quote }}
            - {{ printf "--log-level=%s" ((.Values.log).level | default "info") | quote }}
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
