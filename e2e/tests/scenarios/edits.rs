use e2e::{Namespace, lab};
use serde_json::json;

#[tokio::test]
async fn an_edit_reaches_every_member_with_the_leader_last() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (ids, leader) = (cluster.member_ids().await, cluster.status().await.leader);
    cluster
        .edit(json!({"options": {"quotaBackendBytes": 123_456_789}, "storage": {"size": "1.5Gi"}}))
        .await;
    cluster.audit(&ledger).await;

    for member in cluster.member_names().await {
        assert_eq!(
            cluster
                .dial(&member)
                .await
                .status()
                .await
                .unwrap()
                .db_size_quota(),
            123_456_789
        );
    }
    for volume in cluster.volumes().await {
        assert_eq!(
            volume.status.unwrap().capacity.unwrap()["storage"].0,
            "1536Mi"
        );
    }
    assert_eq!(cluster.member_ids().await, ids);
    let mut steps = namespace.events().await;
    steps.retain(|(reason, _)| reason == "MemberRestarted" || reason == "LeaderMoved");
    let reasons = Vec::from_iter(steps.iter().map(|(reason, _)| reason));
    assert_eq!(
        reasons,
        [
            "MemberRestarted",
            "MemberRestarted",
            "LeaderMoved",
            "MemberRestarted"
        ]
    );
    assert!(steps[3].1.contains(&leader));
}

#[tokio::test]
async fn an_edit_to_a_memory_cluster_adds_before_it_removes() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "storage": {"medium": "Memory"}}))
        .await;
    let old = cluster.member_names().await.remove(0);
    cluster
        .edit(json!({"resources": {"requests": {"cpu": "10m", "memory": 100_000_000}}}))
        .await;
    cluster.replaced(&old).await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn an_edit_that_cannot_be_made_is_reported_and_stops_nothing() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let pods = cluster.pod_uids().await;

    cluster.edit(json!({"version": lab::version("3.7")})).await;
    cluster.reason("Ready", "MinorVersionChange").await;
    let spread = json!([{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "Never"}]);
    cluster
        .edit(json!({"version": lab::version("3.6"), "topologySpreadConstraints": spread}))
        .await;
    assert!(
        cluster
            .reason("Ready", "RequestRefused")
            .await
            .contains("whenUnsatisfiable")
    );
    assert_eq!(cluster.condition("Available").await.status, "True");

    cluster
        .edit(json!({"topologySpreadConstraints": null}))
        .await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.pod_uids().await, pods);
}
