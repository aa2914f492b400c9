//! Objects that are deleted, and data that outlives them.

use e2e::faults::copy_folder;
use e2e::{Bucket, Ledger, Namespace, until};
use serde_json::json;

#[tokio::test]
async fn deleting_every_member_replaces_them_one_by_one() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    for cascade in ["--cascade=background", "--cascade=foreground"] {
        let old = cluster.member_names().await;
        namespace
            .kubectl(&["delete", "etcdmembers", "--all", cascade])
            .await;
        for member in &old {
            cluster.replaced(member).await;
        }
        cluster.audit(&ledger).await;
    }
    assert_eq!(namespace.notes("MemberRemoved").await.len(), 6);
}

#[tokio::test]
async fn deleting_pods_changes_no_member() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (names, ids) = (cluster.member_names().await, cluster.member_ids().await);
    for count in 1..=3 {
        let mut args = vec!["delete", "pod"];
        args.extend(names[..count].iter().map(String::as_str));
        namespace.kubectl(&args).await;
        ledger.advance().await;
        cluster.audit(&ledger).await;
        assert_eq!(cluster.member_ids().await, ids);
    }
}

#[tokio::test]
async fn the_same_manifest_picks_the_data_up_again() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (id, volumes) = (
        cluster.status().await.cluster_id,
        cluster.volume_uids().await,
    );
    for cascade in [
        "--cascade=background",
        "--cascade=foreground",
        "--cascade=orphan",
    ] {
        namespace
            .kubectl(&["delete", "etcdcluster", "etcd", cascade])
            .await;
        namespace.apply(&cluster.manifest).await;
        cluster.audit(&ledger).await;
        assert_eq!(
            (
                &cluster.status().await.cluster_id,
                &cluster.volume_uids().await
            ),
            (&id, &volumes)
        );
    }

    namespace
        .kubectl(&["delete", "etcdcluster", "etcd", "--cascade=foreground"])
        .await;
    namespace
        .apply_cluster(
            "etcd",
            json!({"bootstrap": {"restore": {"source": bucket.at("other.db")}}}),
        )
        .await;
    let ways_out = cluster.reason("Ready", "RestoreOverData").await;
    assert!(ways_out.contains("remove spec.bootstrap") && ways_out.contains("kubectl delete pvc"));
    assert!(cluster.pods().await.is_empty());
    cluster.edit(json!({"bootstrap": null})).await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn deletion_never_hangs_and_takes_volumes_only_if_asked() {
    let namespace = Namespace::create().await;
    let (cluster, _ledger) = namespace.running(json!({})).await;
    cluster
        .edit(json!({"storage": {"whenDeleted": "Delete"}}))
        .await;
    let id = cluster.ready().await.cluster_id;
    let members = cluster.member_names().await;
    cluster.wipe(&members[0]).await;
    cluster.wipe(&members[1]).await;
    cluster.phase("QuorumLost").await;
    namespace
        .kubectl(&["delete", "etcdmember", &members[2], "--timeout=200s"])
        .await;
    namespace
        .kubectl(&[
            "delete",
            "etcdcluster",
            "etcd",
            "--cascade=foreground",
            "--timeout=200s",
        ])
        .await;
    until("everything to go", async || {
        cluster.volumes().await.is_empty() && cluster.members().await.is_empty()
    })
    .await;

    namespace.apply(&cluster.manifest).await;
    assert_ne!(cluster.ready().await.cluster_id, id);
    cluster.audit(&Ledger::start(&cluster).await).await;
}

#[tokio::test]
async fn volumes_copied_at_different_instants_come_to_agree() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let members = cluster.member_names().await;
    let (older, empty) = (
        cluster.disk(&members[0]).await,
        cluster.disk(&members[1]).await,
    );
    cluster.signal(&members[0], "STOP").await;
    copy_folder(&older.join("member"), &older.join("copy")).await;
    cluster.signal(&members[0], "CONT").await;
    ledger.advance().await;
    // The third volume is the newest copy. It holds all that it has been seen to serve.
    let promised = ledger.so_far();
    drop(ledger);
    cluster
        .dial(&members[2])
        .await
        .get("caught up", None)
        .await
        .unwrap();

    namespace
        .kubectl(&["delete", "etcdcluster", "etcd", "--cascade=foreground"])
        .await;
    copy_folder(&older.join("copy"), &older.join("member")).await;
    std::fs::remove_dir_all(empty.join("member")).unwrap();
    namespace.apply(&cluster.manifest).await;
    cluster.replaced(&members[1]).await;
    cluster.audit(&promised).await;
}

#[tokio::test]
async fn a_manifest_that_asks_for_tls_never_serves_found_data_in_the_clear() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let volumes = cluster.volume_uids().await;
    namespace
        .kubectl(&["delete", "etcdcluster", "etcd", "--cascade=foreground"])
        .await;
    let tls = json!({"client": {"serverSecretRef": {"name": "s"}}});
    namespace
        .apply_cluster("etcd", json!({"replicas": 1, "tls": tls}))
        .await;
    cluster.reason("Ready", "SecretNotFound").await;
    e2e::pause(3).await;
    assert!(cluster.pods().await.is_empty());
    assert_eq!(cluster.volume_uids().await, volumes);

    // Either port can gain TLS this way. Peer URLs are part of the data, so that port cannot lose it.
    for (tls, reason) in [
        ("client", "Reconciled"),
        ("peer", "Reconciled"),
        ("client", "PeerTlsMismatch"),
    ] {
        namespace
            .kubectl(&["delete", "etcdcluster", "etcd", "--cascade=foreground"])
            .await;
        let cluster = namespace
            .apply_cluster(
                "etcd",
                json!({"replicas": 1, "tls": {tls: {"managed": {}}}}),
            )
            .await;
        cluster.reason("Ready", reason).await;
        if reason == "Reconciled" {
            cluster.audit(&ledger).await;
        }
    }
}
