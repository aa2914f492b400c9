//! etcd 3.6 can bring old voters back at a member's second restart. Each audit checks whom every
//! member counts.

use api::names::IDENTITY_ANNOTATION;
use api::{Identity, Replay};
use e2e::{Cluster, Ledger, Namespace, lab, until};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use crate::plugin::Plugin;

/// A cluster whose log has version 3.0 and then 3 MiB. A quota holds one founder back, since
/// founders that start evenly do not always log that version.
async fn exposed(namespace: &Namespace, replicas: usize) -> (Cluster<'_>, Ledger) {
    let all_but_one = format!("--hard=pods={}", replicas - 1);
    namespace
        .kubectl(&["create", "quota", "pods", &all_but_one])
        .await;
    let cluster = namespace
        .apply_cluster("etcd", json!({"replicas": replicas}))
        .await;
    until("the others to log a cluster version", async || {
        let leader = cluster.status().await.leader;
        !leader.is_empty()
            && cluster
                .log(&leader)
                .await
                .contains(r#""cluster-version":"3.0""#)
    })
    .await;
    namespace.kubectl(&["delete", "quota", "pods"]).await;
    cluster.ready().await;
    cluster.fill(3, true).await.unwrap();
    let ledger = Ledger::start(&cluster).await;
    (cluster, ledger)
}

async fn roll(cluster: &Cluster<'_>, mark: &str) {
    cluster.edit(json!({"restartedAt": mark})).await;
    cluster.ready().await;
}

/// As a kubelet does, without asking anyone. Waits until etcd has replayed its log.
async fn restart(cluster: &Cluster<'_>, member: &str) {
    let container = async || {
        let pod = cluster.namespace.get::<Pod>(member).await.unwrap();
        let etcd = pod.status.unwrap().container_statuses.unwrap().remove(0);
        etcd.state?.running.and(etcd.container_id)
    };
    let before = container().await;
    cluster.signal(member, "KILL").await;
    until("etcd to run again", async || {
        container().await.is_some_and(|it| Some(it) != before)
    })
    .await;
    until("etcd to have replayed its log", async || {
        let log = cluster.log(member).await;
        log.contains("ready to serve client requests") || log.contains("is starting a new election")
    })
    .await;
}

async fn set_replay(cluster: &Cluster<'_>, replay: Option<Replay>) {
    for volume in cluster.volumes().await {
        let stored = Identity::parse(&volume.annotations()[IDENTITY_ANNOTATION]).unwrap();
        let replay = replay.clone();
        let text = Identity { replay, ..stored }.annotation();
        let annotation = format!("{IDENTITY_ANNOTATION}={text}");
        let name = volume.name_any();
        let annotate = ["annotate", "--overwrite", "pvc", &name, &annotation];
        cluster.namespace.kubectl(&annotate).await;
    }
}

/// Scales as an operator that knows nothing of the fault does, and leaves the cluster suspended.
async fn scale_naively(cluster: &Cluster<'_>, replicas: usize) {
    let flushed = Replay::Flushed {
        membership: String::new(),
        count: 10_000,
    };
    set_replay(cluster, Some(flushed)).await;
    cluster.scale(replicas).await;
    cluster.ready().await;
    until("the old volumes to go", async || {
        cluster.volumes().await.len() == replicas
    })
    .await;
    cluster.edit(json!({"suspend": true})).await;
    cluster.phase("Suspended").await;
    set_replay(cluster, None).await;
}

async fn counts(cluster: &Cluster<'_>, member: &str) -> usize {
    cluster.counted_voters(member).await.unwrap().len()
}

#[tokio::test]
async fn a_cluster_that_has_shrunk_to_one_survives_two_rolls() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = exposed(&namespace, 3).await;
    cluster.scale(1).await;
    cluster.ready().await;
    roll(&cluster, "once").await;
    roll(&cluster, "twice").await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn no_crash_brings_back_a_replaced_voter_or_drops_a_new_one() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = exposed(&namespace, 3).await;
    let founders = cluster.by_age().await;
    cluster.replace(&founders[2]).await;
    cluster.scale(5).await;
    cluster.ready().await;
    for _ in 0..2 {
        tokio::join!(
            restart(&cluster, &founders[0]),
            restart(&cluster, &founders[1])
        );
    }
    cluster.audit(&ledger).await;
    // They are right by themselves, and not by having been replaced.
    assert_eq!(cluster.by_age().await[..2], founders[..2]);
}

#[tokio::test]
#[ignore = "long"]
async fn an_upgrade_from_3_5_and_a_lower_snapshot_count_keep_the_voters() {
    let namespace = Namespace::create().await;
    let spec = json!({"version": lab::version("3.5")});
    let (cluster, ledger) = namespace.running(spec).await;
    for (replicas, edit) in [
        (2, json!({"version": lab::version("3.6")})),
        (1, json!({"options": {"snapshotCount": 10}})),
    ] {
        cluster.fill(3, true).await.unwrap();
        cluster.scale(replicas).await;
        cluster.ready().await;
        let members = cluster.member_names().await;
        cluster.edit(edit).await;
        cluster.ready_after_flush().await;
        for member in &members {
            restart(&cluster, member).await;
        }
        cluster.audit(&ledger).await;
        assert_eq!(cluster.member_names().await, members);
    }
}

#[tokio::test]
async fn a_hidden_fault_is_removed_without_a_restart() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = exposed(&namespace, 3).await;
    scale_naively(&cluster, 1).await;
    let member = cluster.member_names().await.remove(0);
    restart(&cluster, &member).await;
    assert!(
        cluster
            .log(&member)
            .await
            .contains(r#""snapshot-forced":true"#)
    );

    let pods = cluster.pod_uids().await;
    cluster.edit(json!({"suspend": false})).await;
    until("the member to be recorded as safe", async || {
        cluster.volumes().await[0].annotations()[IDENTITY_ANNOTATION].contains("flushed")
    })
    .await;
    assert_eq!(
        (cluster.pod_uids().await, cluster.restarts().await),
        (pods, 1)
    );
    restart(&cluster, &member).await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn a_follower_that_miscounts_leaves_the_service_and_is_replaced() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = exposed(&namespace, 4).await;
    scale_naively(&cluster, 3).await;
    let member = cluster.followers().await.remove(0);
    restart(&cluster, &member).await;
    restart(&cluster, &member).await;
    assert_eq!(counts(&cluster, &member).await, 4);
    cluster.says("Degraded", "counts the wrong voters").await;

    cluster
        .edit(json!({"suspend": false, "repair": {"enabled": false}}))
        .await;
    until("it to leave the client Service", async || {
        let pod = namespace.get::<Pod>(&member).await.unwrap();
        !pod.labels().contains_key(api::names::SERVING_LABEL)
    })
    .await;
    cluster.edit(json!({"repair": null})).await;
    cluster.replaced(&member).await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_leader_that_lacks_the_newer_voters_gets_others() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = exposed(&namespace, 3).await;
    scale_naively(&cluster, 5).await;
    let founders = &cluster.by_age().await[..3];
    for member in founders {
        restart(&cluster, member).await;
        restart(&cluster, member).await;
        assert_eq!(counts(&cluster, member).await, 3);
    }
    until("a founder to lead", async || {
        let leader = cluster.status().await.leader;
        if !leader.is_empty() && !founders.contains(&leader) {
            let id = cluster.dial(&founders[0]).await.status().await.unwrap();
            let id = id.header().unwrap().member_id();
            _ = cluster.dial(&leader).await.move_leader(id).await;
        }
        founders.contains(&leader)
    })
    .await;
    cluster.reason("Ready", "VotersMiscounted").await;
    cluster.edit(json!({"suspend": false})).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.by_age().await[..3], *founders);
}

async fn is_recovered(from: usize, to: usize, reason: &str) {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = exposed(&namespace, from).await;
    scale_naively(&cluster, to).await;
    for member in cluster.member_names().await {
        restart(&cluster, &member).await;
        restart(&cluster, &member).await;
        assert_eq!(counts(&cluster, &member).await, from);
    }
    cluster.edit(json!({"suspend": false})).await;
    cluster.reason("Ready", reason).await;
    let ready = cluster.says("Ready", "fault of etcd 3.6").await;
    assert!(ready.message.contains("fromSurvivor"), "{ready:?}");

    let plugin = Plugin::install(&namespace);
    let asked = plugin.json("recover --yes --wait=false").await;
    let name = asked["metadata"]["name"].as_str().unwrap();
    cluster
        .says("Available", &format!("EtcdRecovery {name} is under way"))
        .await;
    assert_eq!(namespace.finished_recovery(name).await.phase, "Complete");
    ledger.advance().await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn a_sole_member_that_miscounts_is_recovered_from_its_disk() {
    is_recovered(3, 1, "QuorumLost").await;
}

#[tokio::test]
#[ignore = "long"]
async fn members_that_all_miscount_are_recovered_though_they_have_quorum() {
    is_recovered(4, 3, "VotersMiscounted").await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_log_without_voters_is_reported_and_holds_nothing_up() {
    let namespace = Namespace::create().await;
    let quiet = json!({"options": {"extraFlags": {"log-level": "warn"}}});
    let (cluster, ledger) = namespace.running(quiet).await;
    let message = cluster.reason("VotersChecked", "LogUnreadable").await;
    assert!(message.contains("log-level"), "{message}");
    cluster.edit(json!({"options": null})).await;
    cluster.reason("VotersChecked", "LogsRead").await;
    cluster.audit(&ledger).await;
}
