# Three members, each on a volume of the default StorageClass.
# Clients connect to the Service demo-client, on port 2379.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdCluster
metadata:
  name: demo
spec:
  replicas: 3
  version: 3.6.18
  storage:
    size: 1Gi
