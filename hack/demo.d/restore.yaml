apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdCluster
metadata:
  name: demo-restored
spec:
  replicas: 3
  version: 3.6.18
  storage:
    size: 5Gi
  tls:
    client: {managed: {}}
    peer: {managed: {}}
  bootstrap:
    restore:
      source:
        pvc: {claimName: demo-snapshots, subPath: demo-snapshot.db}
