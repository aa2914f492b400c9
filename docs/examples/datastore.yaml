# The datastore of one hosted Kubernetes control plane. Mount the Secret datastore-connection at
# /etcd in kube-apiserver's Pod, and give it:
#   --etcd-servers=https://datastore-client.<namespace>.svc:2379
#   --etcd-cafile=/etcd/ca.crt --etcd-certfile=/etcd/tls.crt --etcd-keyfile=/etcd/tls.key
# kube-apiserver compacts the history itself. Add the spec.backup of backup.yaml.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdCluster
metadata:
  name: datastore
spec:
  replicas: 3
  version: 3.6.18
  storage:
    size: 10Gi
  resources:
    requests: {cpu: 200m, memory: 1Gi}
  options:
    quotaBackendBytes: 4294967296 # 4 GiB
  tls:
    client: {managed: {}}
    peer: {managed: {}}
  defrag:
    schedule: "0 3 * * *" # only at night, UTC
  topologySpreadConstraints:
    - topologyKey: topology.kubernetes.io/zone
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          app.kubernetes.io/name: etcd
          app.kubernetes.io/instance: datastore
