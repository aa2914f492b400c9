//! Changes of membership and settings that meet something in the way.

use e2e::{Cluster, Namespace, lab, pause, until};
use etcd_client::MemberAddOptions;
use serde_json::{Value, json};

#[tokio::test]
async fn a_bad_edit_stops_at_one_member_and_is_reverted() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (ids, volumes) = (cluster.member_ids().await, cluster.volume_uids().await);
    let good = json!({"version": lab::version("3.6"), "resources": null, "options": null});
    for (bad, words) in [
        (
            json!({"resources": {"limits": {"memory": "7Mi"}}}),
            "memory",
        ),
        (
            json!({"options": {"autoCompactionRetention": "99999999999999999999h"}}),
            "error parsing CompactionRetention",
        ),
        (json!({"version": "3.6.999"}), "cannot be pulled"),
    ] {
        cluster.edit(bad).await;
        cluster.says("Degraded", words).await;
        pause(3).await;
        ledger.advance().await;
        assert_eq!(cluster.status().await.ready_members, 2);
        cluster.edit(good.clone()).await;
        cluster.audit(&ledger).await;
        assert_eq!(
            (&cluster.member_ids().await, &cluster.volume_uids().await),
            (&ids, &volumes)
        );
    }
}

#[tokio::test]
async fn a_stray_learner_is_removed() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let mut client = cluster.dial(&cluster.status().await.leader).await;
    client
        .member_add(
            ["http://127.0.0.1:1"],
            Some(MemberAddOptions::new().with_is_learner()),
        )
        .await
        .unwrap();
    cluster.scale(2).await;
    cluster.audit(&ledger).await;
    assert!(namespace.notes("MemberRemoved").await[0].contains("127.0.0.1:1"));
}

/// Has new Pods, and no running one, stay Pending.
async fn hold_new_pods(cluster: &Cluster<'_>, cpu: Value) {
    let limits = json!({"limits": [{"type": "Container", "default": cpu}]});
    cluster.namespace.apply(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "hold"}, "spec": limits})).await;
    // Admission learns of it through a watch.
    pause(2).await;
}

#[tokio::test]
async fn a_pending_learner_blocks_neither_a_repair_nor_a_change_of_mind() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let broken = cluster.followers().await.remove(0);
    hold_new_pods(&cluster, json!({"example.com/none": 1})).await;
    cluster.scale(5).await;
    cluster.says("Progressing", "cannot be scheduled").await;
    cluster.wipe(&broken).await;
    until("the repair", async || {
        namespace
            .notes("MemberRemoved")
            .await
            .iter()
            .any(|note| note.contains(&broken))
    })
    .await;
    cluster.scale(2).await;
    cluster.audit(&ledger).await;
    namespace.kubectl(&["delete", "limitrange", "hold"]).await;
    pause(2).await;
    cluster.scale(3).await;
    cluster.audit(&ledger).await;
}

/// About every other learner is left stuck by etcd here, unless the operator commits an entry.
#[tokio::test]
#[ignore = "long"]
async fn an_idle_cluster_with_a_long_log_grows() {
    let namespace = Namespace::create().await;
    let cluster = namespace.apply_cluster("etcd", json!({})).await;
    let client = cluster.dial(&cluster.ready().await.leader).await;
    let write = async |mut client: etcd_client::Client| {
        for _ in 0..100 {
            client.put("busy", "once", None).await.unwrap();
        }
    };
    futures::future::join_all((0..55).map(|_| write(client.clone()))).await;
    cluster.fill(30, true).await.unwrap();
    for _ in 0..3 {
        for replicas in [5, 3] {
            cluster.scale(replicas).await;
            cluster.ready().await;
        }
    }
    assert_eq!(namespace.notes("LearnerAdded").await.len(), 6);
}

#[tokio::test]
#[ignore = "long"]
async fn a_learner_that_never_answers_is_replaced() {
    let namespace = Namespace::create().await;
    let spec = json!({"repair": {"unreachableAfter": "75s"}, "resources": {"requests": {"memory": "64Mi"}}});
    let (cluster, ledger) = namespace.running(spec).await;
    let voters = cluster.member_names().await;
    // So slow that it is frozen long before it could catch up.
    hold_new_pods(&cluster, json!({"cpu": "10m"})).await;
    cluster.scale(4).await;
    cluster.says("Progressing", "is catching up").await;
    let mut names = cluster.member_names().await;
    names.retain(|name| !voters.contains(name));
    cluster.signal(&names[0], "STOP").await;
    namespace.kubectl(&["delete", "limitrange", "hold"]).await;

    cluster.says("Progressing", "does not answer").await;
    ledger.advance().await;
    cluster.replaced(&names[0]).await;
    cluster.audit(&ledger).await;
    let leaving = namespace.notes("MemberLeaving").await;
    assert!(
        matches!(&leaving[..], [note] if note.contains("has not answered")),
        "{leaving:?}"
    );
    let members = cluster.member_names().await;
    assert!(members.len() == 4 && voters.iter().all(|it| members.contains(it)));
}

#[tokio::test]
async fn shrinking_moves_the_leader_first_and_drops_the_dead_first() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 5})).await;
    // The oldest member of each node stays, and the newest of the others goes first.
    let (mut members, mut surplus, mut nodes) = (Vec::new(), Vec::new(), Vec::new());
    for member in cluster.by_age().await {
        let pod = namespace
            .get::<k8s_openapi::api::core::v1::Pod>(&member)
            .await;
        let node = pod.unwrap().spec.unwrap().node_name;
        match nodes.contains(&node) {
            true => surplus.push(member),
            false => members.push(member),
        }
        nodes.push(node);
    }
    cluster.crown(&surplus[1]).await;
    cluster.scale(3).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.by_age().await, members);
    let events = namespace.events().await;
    let first = events
        .iter()
        .find(|(reason, _)| reason == "LeaderMoved" || reason == "MemberLeaving")
        .unwrap();
    assert!(
        first.0 == "LeaderMoved" && first.1.contains(&format!("from {}", surplus[1])),
        "{first:?}"
    );

    cluster.scale(5).await;
    cluster.ready().await;
    cluster.signal(&members[0], "STOP").await;
    namespace
        .kubectl(&[
            "wait",
            "pod",
            &members[0],
            "--for=condition=Ready=false",
            "--timeout=200s",
        ])
        .await;
    cluster.scale(3).await;
    cluster.replaced(&members[0]).await;
    cluster.audit(&ledger).await;
    assert!(namespace.notes("MemberRemoved").await[2].contains(&members[0]));
}

/// What a drain of every node does, again and again, to this cluster's Pods.
async fn evicts_everything(storage: Value) {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"storage": storage})).await;
    let pods = namespace.api::<k8s_openapi::api::core::v1::Pod>();
    let originals = cluster.pod_uids().await;
    until("every Pod to be evicted", async || {
        let now = cluster.pods().await;
        let is_ready_voter = |pod: &&k8s_openapi::api::core::v1::Pod| {
            let view = json!(pod);
            let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
            view["metadata"]["labels"]["etcd-operator.cozystack.io/role"] == "voter"
                && pod.metadata.deletion_timestamp.is_none()
                && view["status"]["conditions"]
                    .as_array()
                    .is_some_and(|all| all.iter().any(is_ready))
        };
        assert!(now.iter().filter(is_ready_voter).count() >= 2);
        let old = Vec::from_iter(
            now.iter()
                .filter(|pod| originals.contains(pod.metadata.uid.as_ref().unwrap())),
        );
        for pod in &old {
            let same_pod = kube::api::Preconditions {
                uid: pod.metadata.uid.clone(),
                resource_version: None,
            };
            let params = kube::api::EvictParams {
                delete_options: Some(kube::api::DeleteParams::default().preconditions(same_pod)),
                ..Default::default()
            };
            _ = pods
                .evict(pod.metadata.name.as_ref().unwrap(), &params)
                .await;
        }
        old.is_empty()
    })
    .await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn evicting_every_pod_at_once_keeps_quorum() {
    evicts_everything(json!({})).await;
}

#[tokio::test]
async fn evicting_every_memory_pod_at_once_keeps_quorum() {
    evicts_everything(json!({"medium": "Memory"})).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_member_that_starts_slowly_is_left_to_it() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let mut client = cluster.dial(&cluster.status().await.leader).await;
    for key in 0..100 {
        client
            .put(format!("ballast/{key}"), vec![key; 1 << 20], None)
            .await
            .unwrap();
    }
    let ids = cluster.member_ids().await;
    cluster
        .edit(json!({"resources": {"limits": {"cpu": "10m"}}}))
        .await;
    until("the first restart", async || {
        !namespace.notes("MemberRestarted").await.is_empty()
    })
    .await;
    pause(100).await;
    assert_eq!(cluster.restarts().await, 0);
    cluster.edit(json!({"resources": null})).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.member_ids().await, ids);
}
