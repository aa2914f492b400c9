# A new cluster that starts with the data saved by snapshot.yaml.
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
        s3:
          endpoint: http://10.77.0.1:9000 # the S3 server of hack/lab: put yours here
          forcePathStyle: true
          bucket: backups
          key: demo/demo-snapshot.db # the exact file
          credentialsSecretRef:
            name: s3-credentials
