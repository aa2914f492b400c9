//! Where members go, and what holds a restart back.

use e2e::{Namespace, pause};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

fn on_node(node: &str) -> Value {
    json!({"podTemplate": {"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}}})
}

#[tokio::test]
async fn each_successor_takes_its_predecessors_place() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    for _ in 0..4 {
        cluster.replace(&cluster.followers().await[0]).await;
        assert_eq!(cluster.nodes().await.len(), 3);
    }
    cluster.audit(&ledger).await;
    assert!(namespace.notes("MemberMoving").await.is_empty());
}

#[tokio::test]
async fn members_that_their_volumes_hold_on_one_node_are_parted_by_adding_first() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(on_node("node2")).await;
    assert!(
        cluster
            .reason("MembersSpread", "QuorumOnOneNode")
            .await
            .contains("node node2 holds 3 of 3")
    );
    let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app.kubernetes.io/name": "etcd"}}});
    let affinity =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}});
    cluster
        .edit(json!({"podTemplate": null, "affinity": affinity}))
        .await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.nodes().await.len(), 3);
    assert_eq!(cluster.alarms().await, [""; 0]);
    assert!(namespace.notes("MemberCreated").await[0].contains("may not run beside"));
    for pod in cluster.pods().await {
        assert_eq!(
            pod.annotations()["cluster-autoscaler.kubernetes.io/safe-to-evict"],
            "true"
        );
    }
}

#[tokio::test]
#[ignore = "long"]
async fn a_crowd_is_spread_once_the_spec_allows_it() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(on_node("node2")).await;
    cluster.edit(json!({"podTemplate": null})).await;
    cluster.audit(&ledger).await;
    assert_eq!(
        (
            cluster.nodes().await.len(),
            namespace.notes("MemberMoving").await.len()
        ),
        (3, 2)
    );
    assert_eq!(cluster.alarms().await, [""; 0]);
}

#[tokio::test]
#[ignore = "long"]
async fn a_roll_names_a_second_disruption_budget() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    namespace
        .kubectl(&[
            "create",
            "pdb",
            "theirs",
            "--selector=app.kubernetes.io/name=etcd",
            "--min-available=1",
        ])
        .await;
    cluster.edit(json!({"restartedAt": "now"})).await;
    assert!(
        cluster
            .reason("Ready", "RequestRefused")
            .await
            .contains("delete PodDisruptionBudget theirs,")
    );
    namespace.kubectl(&["delete", "pdb", "theirs"]).await;
    cluster.audit(&ledger).await;
}

/// As a backup tool makes it: with the data, and with the Pod as it was.
#[tokio::test]
#[ignore = "long"]
async fn a_copy_in_another_namespace_never_reaches_the_original() {
    let (namespace, elsewhere) = (Namespace::create().await, Namespace::create().await);
    let (cluster, ledger) = namespace.running(json!({})).await;
    let member = cluster.followers().await.remove(0);
    let mut spec = namespace.get::<Pod>(&member).await.unwrap().spec.unwrap();
    spec.node_name = None;
    let mut annotations = namespace
        .get::<Pod>(&member)
        .await
        .unwrap()
        .metadata
        .annotations;
    annotations
        .iter_mut()
        .for_each(|it| _ = it.remove(api::names::IDENTITY_ANNOTATION));
    let metadata = json!({"name": member, "annotations": annotations});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    elsewhere.create_claim(&format!("data-{member}")).await;
    elsewhere.apply(&pod).await;
    let copy = elsewhere.cluster("etcd", json!({}));
    copy.address(&member).await;
    elsewhere.kubectl(&["delete", "pod", &member]).await;
    cluster.signal(&member, "STOP").await;
    let (from, to) = (cluster.disk(&member).await, copy.disk(&member).await);
    e2e::faults::copy_folder(&from.join("member"), &to.join("member")).await;
    cluster.signal(&member, "CONT").await;
    ledger.advance().await;

    elsewhere.apply(&pod).await;
    copy.address(&member).await;
    pause(10).await;
    let log = copy.log(&member).await;
    assert!(
        log.contains("read-only file system") && !log.contains("starting remote peer"),
        "{log}"
    );
    cluster.audit(&ledger).await;
    assert_eq!(
        (cluster.restarts().await, cluster.alarms().await.len()),
        (0, 0)
    );
}
