//! Quorum loss, and the ways back from it.

use api::EtcdRecoveryStatus;
use e2e::faults::damage_log;
use e2e::{Bucket, Namespace, pause};
use serde_json::json;

fn outcome(status: &EtcdRecoveryStatus) -> (&str, &str) {
    (&status.phase, &status.conditions[0].reason)
}

#[tokio::test]
async fn two_lost_disks_are_reported_and_recovered_from_the_survivor() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let from_survivor = json!({"fromSurvivor": {}});
    assert_eq!(
        outcome(&cluster.recover("needless", from_survivor.clone()).await),
        ("Failed", "ClusterHasQuorum")
    );

    // The leader survives, so every acknowledged write does.
    let (old, volumes) = (cluster.status().await, cluster.volume_uids().await);
    let followers = cluster.followers().await;
    tokio::join!(cluster.wipe(&followers[0]), cluster.wipe(&followers[1]));
    assert!(
        cluster
            .reason("Available", "QuorumLost")
            .await
            .contains("EtcdRecovery")
    );
    pause(5).await;
    assert_eq!(
        (
            cluster.status().await.phase.as_str(),
            &cluster.volume_uids().await
        ),
        ("QuorumLost", &volumes)
    );
    let last = ledger.last_revision();

    let status = cluster.recover("back", from_survivor).await;
    assert_eq!(outcome(&status), ("Complete", "Recovered"));
    assert!(
        status.recovered_revision >= last && !status.recovered_time.is_empty(),
        "{status:?}"
    );
    assert_eq!(status.kept_volumes.len(), 3);
    ledger.advance().await;
    cluster.audit(&ledger).await;
    let kept = cluster.volume_uids().await;
    assert!(volumes.iter().all(|uid| kept.contains(uid)));
    let id = cluster.status().await.cluster_id;
    assert_ne!(id, old.cluster_id);

    // A copy that was left in Git is applied again.
    namespace.kubectl(&["delete", "etcdrecovery", "back"]).await;
    let again = cluster
        .recover(
            "back",
            json!({"fromSurvivor": {}, "clusterID": old.cluster_id}),
        )
        .await;
    assert_eq!(outcome(&again), ("Failed", "ClusterIDMismatch"));
    // And the old volumes beside the new ones are no source of doubt.
    namespace.kubectl(&["delete", "etcdcluster", "etcd"]).await;
    namespace.apply(&cluster.manifest).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.status().await.cluster_id, id);
}

#[tokio::test]
async fn a_disk_that_cannot_be_inspected_needs_the_user_to_choose() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"version": e2e::lab::version("3.7")}))
        .await;
    let (leader, followers) = (cluster.status().await.leader, cluster.followers().await);
    tokio::join!(
        cluster.wipe(&followers[0]),
        cluster.harm(&followers[1], async |disk| damage_log(&disk))
    );
    cluster.phase("QuorumLost").await;

    let status = cluster.recover("unsure", json!({"fromSurvivor": {}})).await;
    assert_eq!(outcome(&status), ("Failed", "MemberNeeded"));
    assert!(
        status.conditions[0]
            .message
            .ends_with(&format!("fromSurvivor.member: {leader}"))
    );
    cluster.edit(json!({"suspend": true})).await;
    assert_eq!(
        cluster
            .recover("sure", json!({"fromSurvivor": {"member": leader}}))
            .await
            .phase,
        "Complete"
    );
    cluster.edit(json!({"suspend": false})).await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn a_cluster_goes_back_to_a_snapshot_in_place() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let before = ledger.so_far();
    let artifact = cluster
        .snapshot("good", bucket.at(""))
        .await
        .artifact
        .unwrap();
    let (pods, address) = (cluster.pod_uids().await, cluster.service_address().await);

    let status = cluster
        .recover(
            "typo",
            json!({"fromBackup": {"source": bucket.at("typo.db")}}),
        )
        .await;
    assert_eq!(outcome(&status), ("Failed", "RestoreFailed"));
    cluster.audit(&ledger).await;
    assert_eq!(
        (cluster.pod_uids().await, cluster.volume_uids().await.len()),
        (pods, 3)
    );

    let status = cluster
        .recover(
            "back",
            json!({"fromBackup": {"source": bucket.at("good.db")}}),
        )
        .await;
    assert_eq!(status.phase, "Complete");
    assert!((artifact.revision..ledger.last_revision()).contains(&status.recovered_revision));
    cluster.audit(&before).await;
    assert_eq!(cluster.service_address().await, address);
    ledger.advance().await;
    assert!(
        ledger.last_revision() > status.recovered_revision + 1_000_000_000,
        "and it never went back"
    );
}

#[tokio::test]
#[ignore = "long"]
async fn no_recovery_takes_the_revision_back_however_many_went_before() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let before = ledger.so_far();
    cluster.snapshot("first", bucket.at("")).await;
    // Going back to "second" puts the revision ahead of the clock, and "first" is far behind it.
    for (name, file) in [("a", "first.db"), ("b", "second.db"), ("c", "first.db")] {
        let reached = ledger.last_revision();
        let source = json!({"fromBackup": {"source": bucket.at(file)}});
        assert_eq!(cluster.recover(name, source).await.phase, "Complete");
        cluster.audit(&before).await;
        ledger.advance().await;
        assert!(ledger.last_revision() > reached + 900_000_000);
        if name == "a" {
            cluster.snapshot("second", bucket.at("")).await;
        }
    }
}
