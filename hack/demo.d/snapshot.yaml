apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: demo-snapshots
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdSnapshot
metadata:
  name: demo-snapshot
spec:
  clusterRef: {name: demo}
  destination:
    pvc: {claimName: demo-snapshots}
