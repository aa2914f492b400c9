# Saves the cluster of cluster.yaml as s3://backups/demo/demo-snapshot.db.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdSnapshot
metadata:
  name: demo-snapshot
spec:
  clusterRef:
    name: demo
  destination:
    s3:
      endpoint: http://10.77.0.1:9000 # the S3 server of hack/lab: put yours here
      forcePathStyle: true
      bucket: backups
      key: demo # a folder; the file is named after this object
      credentialsSecretRef:
        name: s3-credentials # with keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
