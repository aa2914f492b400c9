image:
  # The operator's image. Snapshot Jobs and restores run it too, in the clusters' namespaces.
  repository: etcd-operator
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Where the etcd images are. The tag follows each cluster's spec.version.
etcdImageRepository: quay.io/coreos/etcd

# The namespaces to serve; they must exist. If empty, all. With a list, the operator gets Roles
# in those namespaces and no cluster-wide rights, and so sees no drain coming.
watchNamespaces: []

# A name for this release's share of the namespaces, which gives it a lease of its own. It needs watchNamespaces.
shard: ""

# The DNS domain of Services, for the names in certificates. If empty, it is found from DNS.
clusterDomain: ""

# Defaults for members and Jobs, which a cluster's podTemplate overrides. A change reaches only new Pods.
pods:
  # These two are the operator's own too. On OpenShift, set both to none.
  user: 65532
  group: 65532
  priorityClassName: ""
  # It must exist in each cluster's namespace.
  serviceAccountName: ""

# For clusters whose spec does not say.
defaults:
  # Retain or Delete: what becomes of a deleted EtcdCluster's volumes. It also applies to existing clusters.
  whenDeleted: Retain

rbac:
  # Adds the custom resources to the ClusterRoles admin, edit and view. A release with watchNamespaces does not.
  aggregate: true

# A ValidatingAdmissionPolicy that keeps tenants from choosing what the operator's Pods run, mount or act as.
admissionPolicy:
  enabled: false
  # The namespaces that it applies to. If empty, all that this release serves.
  namespaceSelector: {}
  # The fields that a podTemplate's spec may have.
  allowedPodFields: [nodeSelector, tolerations, affinity, topologySpreadConstraints, terminationGracePeriodSeconds]
  # The values that imageRepository may have.
  allowedImageRepositories: []
  # The ServiceAccounts that a store's serviceAccountName may name.
  allowedServiceAccounts: []
  # Members of these groups may set anything.
  exemptGroups: []

# How many clusters may have a working member restarted, removed or defragmented at one time. 0 is no limit.
maxConcurrentDisruptions: 0

crds:
  # Turn this off in every release but one, or where someone else installs files/*.yaml.
  install: true

# One replica acts, and the others stand by. With more than one, they get a disruption budget.
replicaCount: 1

log:
  # text or json
  format: text
  # error, warn, info or debug
  level: info

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}

# These are for the operator's own Pod.
nodeSelector: {}
tolerations: []
# If empty, the replicas prefer separate nodes.
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
# As in a container.
env: []

# The first three switches need the Prometheus Operator's CRDs.
monitoring:
  # Scrapes the operator.
  serviceMonitor:
    enabled: false
  # Scrapes the members of every cluster that the operator serves.
  podMonitor:
    enabled: false
  # A PrometheusRule with the alerts of monitoring/rules.yaml.
  rules:
    enabled: false
    # Where your people read docs/runbook.md. Each alert links to its section.
    runbookURL: docs/runbook.md
    # The names of alerts to leave out.
    disabled: []
    # Added to every alert, for routing.
    alertLabels: {}
  # On those three objects, for your Prometheus to select them by.
  labels: {}
  # Such as 30s. If empty, Prometheus's own.
  interval: ""
  # A ConfigMap with monitoring/dashboard.json, for Grafana's sidecar.
  dashboard:
    enabled: false
    # If empty, grafana_dashboard: "1".
    labels: {}
    annotations: {}
