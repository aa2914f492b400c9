use e2e::{Namespace, pause, until};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

#[tokio::test]
async fn scales_through_1_3_5_3_1_0_3() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let id = cluster.status().await.cluster_id;
    for (replicas, least) in [
        (3, Some(2)),
        (5, Some(3)),
        (3, Some(2)),
        (1, None),
        (0, None),
        (3, Some(2)),
    ] {
        cluster.scale(replicas).await;
        if replicas == 0 {
            let status = cluster.phase("Paused").await;
            assert!(
                status
                    .conditions
                    .iter()
                    .all(|it| it.status == "False" && it.reason == "Paused")
            );
            assert!(cluster.pods().await.is_empty());
            assert!(cluster.members().await[0].spec.dormant);
        } else {
            cluster.ready().await;
            ledger.advance().await;
            cluster.audit(&ledger).await;
        }
        until("spent volumes to go", async || {
            cluster.volumes().await.len() == replicas.max(1)
        })
        .await;
        let budget = namespace.get::<PodDisruptionBudget>("etcd").await;
        assert_eq!(
            budget.and_then(|budget| budget.spec?.min_available),
            least.map(IntOrString::Int)
        );
        assert_eq!(cluster.status().await.cluster_id, id);
    }
    let events = namespace.events().await;
    let count = |reason| events.iter().filter(|event| event.0 == reason).count();
    assert_eq!(
        [
            count("LearnerAdded"),
            count("MemberPromoted"),
            count("MemberRemoved")
        ],
        [6, 6, 4]
    );
}

#[tokio::test]
async fn three_members_pause_and_resume() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let id = cluster.status().await.cluster_id;
    cluster.scale(0).await;
    cluster.phase("Paused").await;
    assert_eq!(cluster.volume_uids().await.len(), 1);
    cluster.scale(1).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.status().await.cluster_id, id);
}

#[tokio::test]
async fn a_suspended_cluster_is_reported_on_but_not_touched() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    cluster.edit(json!({"suspend": true, "replicas": 1})).await;
    cluster.phase("Suspended").await;
    namespace
        .kubectl(&["delete", "pod", &cluster.followers().await[0]])
        .await;
    cluster.reason("Degraded", "MembersUnhealthy").await;
    pause(3).await;
    assert_eq!(
        (cluster.pods().await.len(), cluster.members().await.len()),
        (2, 3)
    );
    cluster.edit(json!({"suspend": false})).await;
    cluster.audit(&ledger).await;
}
