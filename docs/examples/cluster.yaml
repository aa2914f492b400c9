# Three members, each on a volume of the default StorageClass.
# Clients find the address, the CA and a certificate in the Secret demo-connection.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdCluster
metadata:
  name: demo
spec:
  replicas: 3
  version: 3.6.18
  storage:
    size: 5Gi # etcd's default quota of 2 GiB twice, and the log
  tls:
    client: {managed: {}}
    peer: {managed: {}}
