//! Memory clusters that lose every Pod.

use e2e::{Bucket, Cluster, Ledger, Namespace, until};
use serde_json::json;

async fn reborn(cluster: &Cluster<'_>, old_id: &str) {
    until("a new cluster", async || {
        let status = cluster.status().await;
        status.cluster_id != old_id && status.phase == "Running"
    })
    .await;
}

#[tokio::test]
async fn a_memory_cluster_starts_empty_only_when_its_spec_says_so() {
    let namespace = Namespace::create().await;
    let cluster = namespace
        .apply_cluster("etcd", json!({"storage": {"medium": "Memory"}}))
        .await;
    let old = cluster.ready().await;
    cluster
        .dial(&old.leader)
        .await
        .put("old", "", None)
        .await
        .unwrap();
    namespace.kubectl(&["delete", "pods", "--all"]).await;
    cluster.phase("QuorumLost").await;
    cluster
        .edit(json!({"repair": {"onQuorumLoss": "StartEmpty"}}))
        .await;
    reborn(&cluster, &old.cluster_id).await;
    let mut client = cluster.dial(&cluster.status().await.leader).await;
    assert_eq!(client.get("old", None).await.unwrap().count(), 0);
    cluster.audit(&Ledger::start(&cluster).await).await;
    assert_eq!(namespace.notes("StartingEmpty").await.len(), 1);
}

#[tokio::test]
#[ignore = "long"]
async fn a_memory_cluster_comes_back_from_its_backup_again_and_again() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let backup = json!({"destination": bucket.at(""), "continuous": {}});
    let spec = json!({"storage": {"medium": "Memory"}, "backup": backup, "repair": {"onQuorumLoss": "RestoreLatestBackup"}});
    let cluster = namespace.apply_cluster("etcd", spec).await;
    for round in 1..=2 {
        cluster.backed_up().await;
        let old = cluster.ready().await;
        let mut client = cluster.dial(&old.leader).await;
        client
            .put(format!("round/{round}"), "", None)
            .await
            .unwrap();
        e2e::pause(5).await;
        namespace
            .kubectl(&["delete", "pods", "--selector", &cluster.selector()])
            .await;
        reborn(&cluster, &old.cluster_id).await;
        let all = etcd_client::GetOptions::new().with_prefix();
        let mut client = cluster.dial(&cluster.status().await.leader).await;
        assert_eq!(
            client.get("round/", Some(all)).await.unwrap().count(),
            round
        );
    }
    cluster.audit(&Ledger::start(&cluster).await).await;
    cluster.reason("SingleHistory", "SingleHistory").await;
}
