# Three members on separate nodes and in separate zones, with TLS, compaction, and a quota that fits the volume.
# Add the spec.backup of backup.yaml.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdCluster
metadata:
  name: production
spec:
  replicas: 3
  version: 3.6.18
  storage:
    size: 10Gi # the quota twice, for a defragmentation's copy, and the log
  resources:
    requests: {cpu: 500m, memory: 2Gi}
  options:
    quotaBackendBytes: 4294967296 # 4 GiB
    autoCompactionMode: periodic
    autoCompactionRetention: 1h
  tls:
    client: {managed: {}}
    peer: {managed: {}}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: etcd
              app.kubernetes.io/instance: production
  topologySpreadConstraints: # remove this if the nodes have no zones
    - topologyKey: topology.kubernetes.io/zone
      maxSkew: 1
      whenUnsatisfiable: DoNotSchedule
      nodeTaintsPolicy: Honor # a lost zone's member can be replaced in another
      labelSelector:
        matchLabels:
          app.kubernetes.io/name: etcd
          app.kubernetes.io/instance: production
