# A cluster that can go back to any second of the last day, and comes back by itself after a total loss.
apiVersion: etcd-operator.cozystack.io/v1alpha2
kind: EtcdCluster
metadata:
  name: backed-up
spec:
  replicas: 3
  version: 3.6.18
  storage:
    size: 5Gi
  tls:
    client: {managed: {}}
    peer: {managed: {}}
  backup:
    destination:
      s3:
        endpoint: http://10.77.0.1:9000 # the S3 server of hack/lab: put yours here
        forcePathStyle: true
        bucket: backups
        credentialsSecretRef:
          name: s3-credentials # with keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
    schedule: "@hourly"
    retention: {maxAge: 1d}
    compression: zstd
    verify: {schedule: "@daily"}
    continuous: {}
  repair:
    onQuorumLoss: RestoreLatestBackup
  bootstrap:
    restore: {ifNoBackup: StartEmpty}
