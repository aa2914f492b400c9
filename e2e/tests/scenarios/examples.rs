//! The examples come up as they are written.

use std::process::Stdio;

use e2e::{Bucket, Cluster, Ledger, Namespace, lab, until};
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
    let folder = lab::folder().join(&namespace.name);
    std::fs::create_dir(&folder).unwrap();
    for (key, text) in namespace.secret("datastore-connection").await {
        std::fs::write(folder.join(key), text).unwrap();
    }
    std::fs::write(folder.join("tokens"), "admin,admin,admin,system:masters").unwrap();
    let flags = format!(
        "--etcd-servers=https://datastore-client.{}.svc:2379 \
         --etcd-cafile=ca.crt --etcd-certfile=tls.crt --etcd-keyfile=tls.key \
         --cert-dir=. --token-auth-file=tokens --service-account-issuer=https://test \
         --service-account-key-file=../control/api.key --service-account-signing-key-file=../control/api.key \
         --bind-address=127.0.0.1 --secure-port=16444 --advertise-address=10.77.0.1 \
         --service-cluster-ip-range=10.80.0.0/24",
        namespace.name
    );
    let server = tokio::process::Command::new("kube-apiserver")
        .args(flags.split_whitespace())
        .current_dir(&folder)
        .stdout(Stdio::null())
        .stderr(std::fs::File::create(folder.join("log")).unwrap())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let create = "--kubeconfig=/dev/null --server=https://127.0.0.1:16444 --token=admin \
                  --insecure-skip-tls-verify create namespace hosted";
    let create = Vec::from_iter(create.split_whitespace());
    until("the API server to take a write", async || {
        lab::try_run("kubectl", &create, "").await.is_ok()
    })
    .await;
    drop(server);

    let mut etcd = cluster.dial(&cluster.status().await.leader).await;
    let stored = etcd.get("/registry/namespaces/hosted", None).await.unwrap();
    assert_eq!(stored.count(), 1);
    cluster.audit(&Ledger::start(&cluster).await).await;
}
