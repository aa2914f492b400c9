//! Nodes that are tainted, cordoned, severed from each other, added and removed.

use e2e::{Bucket, Ledger, Namespace, lab, pause, until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

async fn start() -> Namespace {
    lab::reset().await;
    Namespace::create().await
}

#[tokio::test]
#[ignore = "long"]
async fn leadership_moves_past_a_broken_link() {
    let namespace = start().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (pods, leader, followers) = (
        cluster.pod_uids().await,
        cluster.status().await.leader,
        cluster.followers().await,
    );
    let ends = [
        cluster.node_of(&leader).await,
        cluster.node_of(&followers[0]).await,
    ];
    lab::pin_operator(&cluster.node_of(&followers[1]).await).await;
    lab::control(&["sever", &ends[0], &ends[1]]).await;
    cluster.phase("Degraded").await;
    assert_eq!(cluster.ready().await.leader, followers[1]);
    lab::control(&["up"]).await;
    cluster.audit(&ledger).await;
    assert_eq!(
        (cluster.pod_uids().await, cluster.restarts().await),
        (pods, 0)
    );
}

#[tokio::test]
#[ignore = "long"]
async fn every_pod_runs_where_the_members_do() {
    let namespace = start().await;
    let bucket = Bucket::create(&namespace).await;
    let mut spec = namespace.make_harsh().await;
    lab::run(
        "kubectl",
        &["taint", "nodes", "--all", "dedicated=etcd:NoSchedule"],
    )
    .await;
    spec["podTemplate"]["spec"] =
        json!({"tolerations": [{"key": "dedicated", "operator": "Exists"}]});
    spec["backup"] = json!({"destination": bucket.at(""), "continuous": {}, "verify": {}});
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.reason("BackupHealthy", "Verified").await;
    cluster.edit(json!({"version": lab::version("3.7")})).await;
    cluster.audit(&ledger).await;
    drop(ledger);
    assert_eq!(
        cluster
            .recover("back", json!({"fromBackup": {}}))
            .await
            .phase,
        "Complete"
    );
    cluster.ready().await;
    cluster.audit(&Ledger::start(&cluster).await).await;
    lab::reset().await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_recovery_waits_for_a_cordoned_node() {
    let namespace = start().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let survivor = cluster.status().await.leader;
    let node = format!("node{}", cluster.node_of(&survivor).await);
    let followers = cluster.followers().await;
    futures::future::join_all(followers.iter().map(|it| cluster.wipe(it))).await;
    cluster.phase("QuorumLost").await;
    lab::run("kubectl", &["cordon", &node]).await;
    cluster
        .request_recovery("back", json!({"fromSurvivor": {}}))
        .await;
    pause(30).await;
    lab::run("kubectl", &["uncordon", &node]).await;
    assert_eq!(namespace.finished_recovery("back").await.phase, "Complete");
    cluster.audit(&ledger).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_surge_waits_for_a_node_to_come() {
    let namespace = start().await;
    let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app.kubernetes.io/name": "etcd"}}});
    let affinity =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}});
    let (cluster, ledger) = namespace
        .running(json!({"updateStrategy": "Surge", "affinity": affinity}))
        .await;
    cluster.edit(json!({"restartedAt": "now"})).await;
    cluster.says("Progressing", "cannot be scheduled").await;
    pause(60).await;
    assert!(namespace.notes("MemberLeaving").await.is_empty());
    lab::control(&["add", "4"]).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.alarms().await, [""; 0]);
    lab::reset().await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_zone_that_holds_a_quorum_is_relieved_and_a_drill_goes_with_its_node() {
    let namespace = start().await;
    let bucket = Bucket::create(&namespace).await;
    let zone = async |zone: &str| {
        let label = format!("topology.kubernetes.io/zone={zone}");
        lab::run(
            "kubectl",
            &["label", "--overwrite", "node", "node2", &label],
        )
        .await
    };
    let (cluster, ledger) = namespace.running(json!({})).await;
    zone("zone1").await;
    assert!(
        cluster
            .reason("MembersSpread", "QuorumInOneZone")
            .await
            .contains("zone zone1 holds 2 of 3")
    );
    lab::control(&["add", "4"]).await;
    cluster.reason("MembersSpread", "Spread").await;
    zone("zone2").await;
    cluster.audit(&ledger).await;
    assert!(cluster.nodes().await.contains_key("node4"));

    let template = json!({"spec": {"nodeName": "node4"}});
    cluster
        .edit(json!({"replicas": 1, "podTemplate": {"spec": {"nodeName": "node1"}}}))
        .await;
    cluster.ready().await;
    cluster.edit(json!({"backup": {"destination": bucket.at(""), "schedule": "@yearly", "verify": {"schedule": "@yearly"}, "podTemplate": template}})).await;
    cluster.reason("BackupHealthy", "Verified").await;
    lab::control(&["remove", "4"]).await;
    let has_drill = async || namespace.get::<Pod>("etcd-drill").await.is_some();
    until("the drill's Pod to go with its node", async || {
        !has_drill().await
    })
    .await;
    pause(15).await;
    assert!(!has_drill().await);
    assert_eq!(cluster.condition("BackupHealthy").await.reason, "Verified");
}

#[tokio::test]
#[ignore = "long"]
async fn a_memory_cluster_comes_back_from_a_reboot_of_all_nodes() {
    let namespace = start().await;
    let bucket = Bucket::create(&namespace).await;
    let backup = json!({"destination": bucket.at(""), "continuous": {}});
    let spec = json!({"storage": {"medium": "Memory"}, "backup": backup, "repair": {"onQuorumLoss": "RestoreLatestBackup"}});
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.backed_up().await;
    let (stored, _) = ledger.checkpoint().await;
    drop(ledger);
    let id = cluster.status().await.cluster_id;
    for node in ["1", "2", "3"] {
        lab::control(&["crash", node]).await;
    }
    lab::control(&["up"]).await;
    until("a new cluster", async || {
        cluster.status().await.cluster_id != id
    })
    .await;
    cluster.audit(&stored).await;
}
