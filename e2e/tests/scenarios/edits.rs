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
    assert_eq!(cluster.alarms().await, [""; 0]);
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

    let variable = json!({"containers": [{"name": "etcd", "env": [{"name": "ETCD_LOG_LEVEL", "value": "warn"}]}]});
    for (flags, template, words) in [
        (
            json!({"--force-new-cluster": true}),
            json!(null),
            "lose acknowledged writes",
        ),
        (json!({"log-level": "warn"}), variable, "keep one"),
        (
            json!(null),
            json!({"nodeSelecter": {"a": "b"}}),
            "spec.podTemplate.spec.nodeSelecter",
        ),
    ] {
        cluster
            .edit(json!({"options": {"extraFlags": flags}, "podTemplate": {"spec": template}}))
            .await;
        assert!(cluster.reason("Ready", "InvalidSpec").await.contains(words));
        cluster
            .edit(json!({"options": null, "podTemplate": null}))
            .await;
    }
    cluster
        .edit(json!({"defrag": {"schedule": "0 25 * * *"}}))
        .await;
    cluster.reason("Ready", "InvalidSchedule").await;
    cluster
        .edit(json!({"defrag": null, "version": "3.8.0"}))
        .await;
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

#[tokio::test]
#[ignore = "long"]
async fn no_member_restarts_while_a_follower_is_down() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (pods, down) = (
        cluster.pod_uids().await,
        cluster.followers().await.remove(0),
    );
    cluster.signal(&down, "STOP").await;
    cluster.phase("Degraded").await;
    cluster
        .edit(json!({"resources": {"requests": {"cpu": "20m"}}}))
        .await;
    cluster
        .says("Progressing", &format!("waiting for {down}"))
        .await;
    e2e::pause(10).await;
    ledger.advance().await;
    assert_eq!(cluster.pod_uids().await, pods);
    cluster.signal(&down, "CONT").await;
    cluster.audit(&ledger).await;
    assert!(cluster.pod_uids().await.iter().all(|it| !pods.contains(it)));
}

#[tokio::test]
async fn a_sole_member_surges_and_a_bad_edit_stops_only_its_successor() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "updateStrategy": "Surge"}))
        .await;
    let old = cluster.member_names().await.remove(0);
    cluster
        .edit(json!({"options": {"extraFlags": {"max-txn-ops": "many"}}}))
        .await;
    cluster.says("Progressing", r#"invalid value "many""#).await;
    cluster
        .edit(json!({"options": {"extraFlags": {"max-txn-ops": 256}}}))
        .await;
    cluster.replaced(&old).await;
    cluster.audit(&ledger).await;
    assert!(namespace.notes("MemberRestarted").await.is_empty());
    assert_eq!(cluster.alarms().await, [""; 0]);
}

#[tokio::test]
#[ignore = "long"]
async fn a_surge_goes_on_where_each_node_takes_only_one_member() {
    let namespace = Namespace::create().await;
    let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app.kubernetes.io/name": "etcd"}}});
    let affinity =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}});
    let (cluster, ledger) = namespace
        .running(json!({"updateStrategy": "Surge", "affinity": affinity, "repair": {"unreachableAfter": "15s"}}))
        .await;
    let old = cluster.member_names().await;
    cluster
        .edit(json!({"options": {"snapshotCount": 500}}))
        .await;
    for member in old {
        cluster.replaced(&member).await;
    }
    cluster.audit(&ledger).await;
}
