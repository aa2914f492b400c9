//! What is set for all clusters at once, and what is done to nodes.

use e2e::{Bucket, Namespace, lab, until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

#[tokio::test]
#[ignore = "long"]
async fn members_snapshots_and_restores_run_under_an_assigned_user() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    namespace
        .kubectl(&["create", "serviceaccount", "members"])
        .await;
    // As OpenShift does, it assigns IDs only to a Pod that names none, and refuses others.
    let assign = "['runAsUser', 'fsGroup'].map(it, JSONPatch{op: 'add', path: '/spec/securityContext/' + it, value: 1000680000})";
    let refuse = "[JSONPatch{op: 'remove', path: '/spec/this-user-is-forbidden'}]";
    namespace.mutate_pods(&format!("(has(object.spec.securityContext.runAsUser) || has(object.spec.securityContext.fsGroup) ? {refuse} : {assign})")).await;
    let cluster = namespace
        .apply_cluster("etcd", json!({"tls": e2e::pki::managed()}))
        .await;
    cluster.reason("Ready", "RequestRefused").await;

    lab::install_operator(&[
        "pods.user=none",
        "pods.group=none",
        "pods.serviceAccountName=members",
        "pods.priorityClassName=system-cluster-critical",
    ])
    .await;
    cluster.ready().await;
    let before = e2e::Ledger::start(&cluster).await.so_far();
    assert_eq!(
        cluster.snapshot("first", bucket.at("")).await.phase,
        "Complete"
    );
    let copy = namespace
        .apply_cluster(
            "copy",
            json!({"replicas": 1, "bootstrap": {"restore": {"source": bucket.at("first.db")}}}),
        )
        .await;
    copy.audit(&before).await;
    let pods = namespace.list::<Pod>("").await;
    assert_eq!(pods.len(), 5);
    for spec in pods.into_iter().map(|it| it.spec.unwrap()) {
        assert_eq!(
            spec.security_context.unwrap().run_as_user,
            Some(1_000_680_000)
        );
        assert_eq!(
            [
                spec.service_account_name.unwrap(),
                spec.priority_class_name.unwrap()
            ],
            ["members", "system-cluster-critical"]
        );
    }
    let uids = cluster.pod_uids().await;
    lab::install_operator(&[]).await;
    cluster.audit(&before).await;
    assert_eq!(cluster.pod_uids().await, uids);
}

#[tokio::test]
#[ignore = "long"]
async fn clusters_take_turns_and_a_stuck_one_holds_up_no_other() {
    lab::reset().await;
    lab::install_operator(&["maxConcurrentDisruptions=1"]).await;
    let namespace = Namespace::create().await;
    let (first, ledger) = namespace.running(json!({})).await;
    let second = namespace.apply_cluster("other", json!({})).await;
    second.ready().await;
    let edit = json!({"options": {"snapshotCount": 500}});
    tokio::join!(first.edit(edit.clone()), second.edit(edit));
    until("both to roll", async || {
        let pods = namespace.list::<Pod>("").await;
        let up = pods.iter().filter(|it| {
            it.metadata.deletion_timestamp.is_none()
                && it
                    .status
                    .as_ref()
                    .is_some_and(|it| it.phase.as_deref() == Some("Running"))
        });
        assert!(up.count() >= 5);
        first.status().await.phase == "Running" && second.status().await.phase == "Running"
    })
    .await;

    first
        .edit(json!({"options": {"extraFlags": {"no-such-flag": 1}}}))
        .await;
    first.says("Degraded", "not defined").await;
    second.edit(json!({"options": null})).await;
    second.ready().await;
    first.edit(json!({"options": {"extraFlags": null}})).await;
    first.audit(&ledger).await;
    lab::install_operator(&[]).await;
}

#[tokio::test]
#[ignore = "long"]
async fn leadership_and_memory_members_leave_a_node_before_the_eviction() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (leader, pods) = (cluster.status().await.leader, cluster.pod_uids().await);
    let node = format!("node{}", cluster.node_of(&leader).await);
    namespace
        .kubectl(&[
            "taint",
            "node",
            &node,
            "ToBeDeletedByClusterAutoscaler=1:NoSchedule",
        ])
        .await;
    until("the leader to change", async || {
        cluster.status().await.leader != leader
    })
    .await;
    namespace
        .kubectl(&["taint", "node", &node, "ToBeDeletedByClusterAutoscaler-"])
        .await;

    let memory = namespace
        .apply_cluster(
            "memory",
            json!({"replicas": 1, "storage": {"medium": "Memory"}}),
        )
        .await;
    let (old, in_memory) = (
        memory.ready().await.leader,
        e2e::Ledger::start(&memory).await,
    );
    let node = format!("node{}", memory.node_of(&old).await);
    namespace.kubectl(&["cordon", &node]).await;
    memory.replaced(&old).await;
    namespace.kubectl(&["uncordon", &node]).await;
    memory.audit(&in_memory).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.pod_uids().await, pods);
}
