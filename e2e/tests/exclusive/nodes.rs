//! Nodes and DNS fail.

use std::time::Duration;

use e2e::{Cluster, Namespace, lab, pause, until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

/// A follower whose node does not carry the ledger's traffic, with the operator kept off that node.
async fn expendable(cluster: &Cluster<'_>) -> (String, String) {
    for member in cluster.followers().await {
        let node = cluster.node_of(&member).await;
        if node != "1" {
            return (member, node);
        }
    }
    panic!("the members are not spread over the nodes");
}

async fn start() -> Namespace {
    lab::reset().await;
    lab::pin_operator("1").await;
    Namespace::create().await
}

#[tokio::test]
#[ignore = "long"]
async fn a_lost_node_s_member_is_replaced_but_not_too_soon() {
    let namespace = start().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let ids = cluster.member_ids().await;
    let (member, node) = expendable(&cluster).await;
    lab::control(&["cut", &node]).await;
    namespace
        .kubectl(&[
            "wait",
            "pod",
            &member,
            "--for=condition=Ready=false",
            "--timeout=200s",
        ])
        .await;
    pause(12).await;
    ledger.advance().await;
    assert_eq!(cluster.member_ids().await, ids);
    assert!(namespace.notes("MemberLeaving").await.is_empty());

    // Now it has been gone for long enough. Its etcd still runs, and comes back with the node.
    let address = namespace
        .get::<Pod>(&member)
        .await
        .unwrap()
        .status
        .unwrap()
        .pod_ip
        .unwrap();
    cluster
        .edit(json!({"repair": {"unreachableAfter": "10s"}}))
        .await;
    cluster.replaced(&member).await;
    lab::control(&["mend", &node]).await;
    for _ in 0..5 {
        assert!(
            e2e::etcd(&address)
                .await
                .get("anything", None)
                .await
                .is_err(),
            "the old member serves"
        );
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    cluster.audit(&ledger).await;
    assert!(namespace.notes("MemberLeaving").await[0].contains("node that is lost"));
}

#[tokio::test]
#[ignore = "long"]
async fn a_member_that_cannot_be_scheduled_on_its_volume_is_replaced() {
    let namespace = start().await;
    let (cluster, ledger) = namespace
        .running(json!({"repair": {"unreachableAfter": "15s"}}))
        .await;
    let (member, node) = expendable(&cluster).await;
    lab::run("kubectl", &["cordon", &format!("node{node}")]).await;
    namespace.kubectl(&["delete", "pod", &member]).await;
    until("the removal", async || {
        !namespace.notes("MemberRemoved").await.is_empty()
    })
    .await;
    lab::run("kubectl", &["uncordon", &format!("node{node}")]).await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn a_crash_of_all_nodes_changes_no_member() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let ids = cluster.member_ids().await;
    for node in ["1", "2", "3"] {
        lab::control(&["crash", node]).await;
    }
    lab::control(&["up"]).await;
    ledger.advance().await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.member_ids().await, ids);
}

#[tokio::test]
#[ignore = "long"]
async fn an_old_member_that_returns_after_a_recovery_does_no_harm() {
    let namespace = start().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (cut, node) = expendable(&cluster).await;
    let leader = cluster.status().await.leader;
    let wiped = cluster
        .followers()
        .await
        .into_iter()
        .find(|member| *member != cut)
        .unwrap();
    lab::control(&["cut", &node]).await;
    cluster.wipe(&wiped).await;
    cluster.phase("QuorumLost").await;
    assert_eq!(
        cluster
            .recover("unsure", json!({"fromSurvivor": {}}))
            .await
            .conditions[0]
            .reason,
        "MemberNeeded"
    );

    cluster
        .request_recovery("back", json!({"fromSurvivor": {"member": leader}}))
        .await;
    until("the restore to begin", async || {
        !namespace.notes("RecoveryRestoring").await.is_empty()
    })
    .await;
    lab::kill_operator().await;
    assert_eq!(namespace.finished_recovery("back").await.phase, "Complete");
    lab::control(&["mend", &node]).await;
    ledger.advance().await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
#[ignore = "long"]
async fn no_probe_kills_a_member_that_is_cut_off_from_its_peers() {
    let namespace = start().await;
    // The operator itself would restart the frozen followers.
    let (cluster, ledger) = namespace
        .running(json!({"repair": {"enabled": false}}))
        .await;
    let (leader, followers, pods) = (
        cluster.status().await.leader,
        cluster.followers().await,
        cluster.pod_uids().await,
    );
    // Liveness begins after five minutes. Frozen peers leave the leader alone for longer.
    pause(290).await;
    for signal in ["STOP", "CONT"] {
        for member in &followers {
            cluster.signal(member, signal).await;
        }
        if signal == "STOP" {
            cluster
                .says("Available", &format!("{leader} cannot reach a quorum"))
                .await;
            pause(120).await;
        }
    }
    cluster.audit(&ledger).await;
    assert_eq!(
        (cluster.restarts().await, cluster.pod_uids().await),
        (0, pods)
    );
}

#[tokio::test]
#[ignore = "long"]
async fn it_forms_and_scales_through_cached_and_absent_dns() {
    lab::reset().await;
    lab::control(&["dns", "30"]).await;
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    cluster.scale(4).await;
    cluster.audit(&ledger).await;

    lab::control(&["dns", "off"]).await;
    cluster.scale(5).await;
    pause(120).await;
    ledger.advance().await;
    lab::control(&["dns", "0"]).await;
    cluster.audit(&ledger).await;
    assert!(namespace.notes("MemberLeaving").await.is_empty());
}
