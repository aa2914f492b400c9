use api::{EtcdSnapshot, EtcdSnapshotStatus};
use e2e::{Bucket, Cluster, Ledger, Namespace, lab, until};
use etcd_client::WatchOptions;
use serde_json::{Value, json};

fn restoring(source: Value) -> Value {
    json!({"bootstrap": {"restore": {"source": source}}})
}

async fn check_restored(restored: &Cluster<'_>, before: &Ledger) {
    restored.audit(before).await;
    let mut client = restored.dial(&restored.status().await.leader).await;
    let revision = client
        .get("any", None)
        .await
        .unwrap()
        .header()
        .unwrap()
        .revision();
    assert!(revision > before.last_revision() + 1_000_000_000);
    // A client that resumes its watch must be told to start afresh.
    let from = WatchOptions::new()
        .with_all_keys()
        .with_start_revision(before.last_revision());
    let mut watch = client.watch("", Some(from)).await.unwrap();
    while watch.message().await.unwrap().unwrap().compact_revision() == 0 {}
    // Nothing holds on to the snapshot any more.
    assert!(
        restored
            .pods()
            .await
            .into_iter()
            .all(|pod| pod.spec.unwrap().init_containers.is_none())
    );
}

fn failure(status: &EtcdSnapshotStatus) -> (&str, &str) {
    assert_eq!(status.phase, "Failed");
    (&status.conditions[0].reason, &status.conditions[0].message)
}

#[tokio::test]
async fn snapshots_and_restores_through_s3() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let before = ledger.so_far();
    let artifact = cluster
        .snapshot("first", bucket.at("/a b/$(S3_BUCKET)/"))
        .await
        .artifact
        .unwrap();
    let key = "a b/$(S3_BUCKET)/first.db";
    assert_eq!(artifact.uri, format!("s3://{}/{key}", bucket.name));
    assert!(artifact.revision >= before.last_revision());
    let digest = lab::run(
        "sh",
        &["-c", r#"mc cat "$0" | sha256sum"#, &bucket.path(key)],
    )
    .await;
    assert_eq!(artifact.checksum, format!("sha256:{}", &digest[..64]));

    let restored = namespace
        .apply_cluster("restored", restoring(bucket.at(key)))
        .await;
    check_restored(&restored, &before).await;
    assert_ne!(
        restored.status().await.cluster_id,
        cluster.status().await.cluster_id
    );
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn snapshots_and_restores_through_a_volume_into_the_next_minor() {
    let namespace = Namespace::create().await;
    namespace.create_claim("backups").await;
    let at = |path| json!({"pvc": {"claimName": "backups", "subPath": path}});
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "version": lab::version("3.5")}))
        .await;
    let before = ledger.so_far();
    let artifact = cluster
        .snapshot("first", at("daily"))
        .await
        .artifact
        .unwrap();
    assert_eq!(artifact.uri, "file:///snapshot/data/daily/first.db");
    assert_eq!(artifact.etcd_version, lab::version("3.5"));

    let restored = namespace
        .apply_cluster("restored", restoring(at("daily/first.db")))
        .await;
    check_restored(&restored, &before).await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn a_failed_snapshot_says_why() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    namespace
        .cluster("absent", json!({}))
        .request_snapshot("no-cluster", bucket.at(""))
        .await;
    let (cluster, _ledger) = namespace.running(json!({"replicas": 1})).await;
    let with = |field: &str, value: Value| {
        let mut location = bucket.at("");
        location["s3"][field] = value;
        location
    };

    let status = cluster
        .snapshot("no-bucket", with("bucket", json!("no-such-bucket")))
        .await;
    assert!(
        matches!(failure(&status), ("JobFailed", why) if why.contains("no-such-bucket") && why.contains("does not exist")),
        "{status:?}"
    );

    cluster
        .request_snapshot(
            "bad-secret",
            with("credentialsSecretRef", json!({"name": "late"})),
        )
        .await;
    until("the missing Secret to be named", async || {
        let status = namespace
            .get::<EtcdSnapshot>("bad-secret")
            .await
            .unwrap()
            .status
            .unwrap_or_default();
        status
            .conditions
            .iter()
            .any(|it| it.message.contains(r#"secret "late" not found"#))
    })
    .await;
    Bucket::put_secret(&namespace, "late", "not-the-secret").await;
    let status = namespace.finished_snapshot("bad-secret").await;
    assert!(
        matches!(failure(&status), ("JobFailed", why) if why.contains("AWS_SECRET_ACCESS_KEY") && !why.contains("not-the-secret")),
        "{status:?}"
    );

    assert_eq!(
        cluster.snapshot("twice", bucket.at("")).await.phase,
        "Complete"
    );
    namespace
        .kubectl(&["delete", "etcdsnapshot", "twice"])
        .await;
    let status = cluster.snapshot("twice", bucket.at("")).await;
    assert!(
        matches!(failure(&status), ("JobFailed", why) if why.contains("already")),
        "{status:?}"
    );

    cluster
        .request_snapshot(
            "lost",
            with("credentialsSecretRef", json!({"name": "never"})),
        )
        .await;
    namespace
        .kubectl(&[
            "wait",
            "etcdsnapshot/lost",
            "--for=jsonpath={.status.phase}=Started",
            "--timeout=200s",
        ])
        .await;
    namespace.kubectl(&["delete", "job", "lost-snapshot"]).await;
    assert_eq!(
        failure(&namespace.finished_snapshot("lost").await).0,
        "SnapshotJobLost"
    );
    assert_eq!(
        failure(&namespace.finished_snapshot("no-cluster").await).0,
        "ClusterNotFound"
    );
}

#[tokio::test]
async fn a_failed_restore_says_why_and_takes_a_correction() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let before = ledger.so_far();
    assert_eq!(
        cluster.snapshot("good", bucket.at("")).await.phase,
        "Complete"
    );
    let file = lab::folder().join(format!("{}.db", namespace.name));
    lab::run(
        "mc",
        &["cp", &bucket.path("good.db"), file.to_str().unwrap()],
    )
    .await;
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[9000] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    lab::run(
        "mc",
        &["mv", file.to_str().unwrap(), &bucket.path("flipped.db")],
    )
    .await;

    let mut spec = restoring(bucket.at("typo.db"));
    spec["replicas"] = json!(1);
    let restored = namespace.apply_cluster("restored", spec).await;
    assert_eq!(
        restored
            .says("Ready", "typo.db: there is no such object")
            .await
            .reason,
        "RestoreFailed"
    );
    restored.edit(restoring(bucket.at("flipped.db"))).await;
    assert_eq!(restored.says("Ready", "hash").await.reason, "RestoreFailed");
    restored.edit(restoring(bucket.at("good.db"))).await;
    restored.audit(&before).await;

    let mut spec = restoring(bucket.at("good.db"));
    spec["version"] = lab::version("3.5").into();
    let older = namespace.apply_cluster("older", spec).await;
    assert!(older.reason("Ready", "RestoreFailed").await.contains("3.6"));
    assert_eq!(older.status().await.phase, "Blocked");
}
