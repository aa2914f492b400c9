//! The examples come up as they are written.

use e2e::api_server::ApiServer;
use e2e::{Bucket, Cluster, Ledger, Namespace, lab};
use serde_json::json;

/// Only the bucket is changed, to one of the test's own.
async fn apply(namespace: &Namespace, file: &str) {
    let path = format!("{}/docs/examples/{file}", lab::variable("ROOT"));
    let bucket = format!("bucket: {}", namespace.name);
    let text = std::fs::read_to_string(path).unwrap();
    let text = text.replace("bucket: backups", &bucket);
    let applied = namespace.try_kubectl(&["apply", "--filename=-"], &text);
    applied.await.unwrap();
}

async fn bring_up<'a>(namespace: &'a Namespace, file: &str, name: &str) -> Cluster<'a> {
    apply(namespace, file).await;
    let cluster = namespace.cluster(name, json!({"tls": e2e::pki::managed()}));
    cluster.ready().await;
    let space = cluster.condition("SpaceAvailable").await;
    assert_eq!(space.reason, "WithinQuota");
    cluster
}

async fn with_store() -> Namespace {
    let namespace = Namespace::create().await;
    Bucket::create(&namespace).await;
    Bucket::put_secret(&namespace, "s3-credentials", "lab-secret").await;
    namespace
}

#[tokio::test]
#[ignore = "long"]
async fn the_minimal_example_is_saved_and_restored() {
    let namespace = with_store().await;
    let cluster = bring_up(&namespace, "cluster.yaml", "demo").await;
    let ledger = Ledger::start(&cluster).await;
    cluster.audit(&ledger).await;
    let before = ledger.so_far();
    drop(ledger);
    apply(&namespace, "snapshot.yaml").await;
    let snapshot = namespace.finished_snapshot("demo-snapshot").await;
    assert_eq!(snapshot.phase, "Complete");
    cluster.destroy().await;

    let restored = bring_up(&namespace, "restore.yaml", "demo-restored").await;
    restored.audit(&before).await;
}

#[tokio::test]
#[ignore = "long"]
async fn the_backup_example_passes_its_drill() {
    let namespace = with_store().await;
    let cluster = bring_up(&namespace, "backup.yaml", "backed-up").await;
    cluster.reason("BackupHealthy", "Verified").await;
    cluster.audit(&Ledger::start(&cluster).await).await;
}

#[tokio::test]
#[ignore = "long"]
async fn the_datastore_example_serves_a_kube_apiserver() {
    let namespace = Namespace::create().await;
    let cluster = bring_up(&namespace, "datastore.yaml", "datastore").await;
    let secret = namespace.secret("datastore-connection").await;
    ApiServer::start(16444, &secret, "").await.works().await;

    let mut etcd = cluster.dial(&cluster.status().await.leader).await;
    let stored = etcd
        .get("/registry/configmaps/default/probe", None)
        .await
        .unwrap();
    assert_eq!(stored.count(), 1);
    cluster.audit(&Ledger::start(&cluster).await).await;
}
