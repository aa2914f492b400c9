//! A database that is too large for a member to scan or to defragment unnoticed.

use api::EtcdSnapshot;
use e2e::waits::Clients;
use e2e::{Bucket, Cluster, Ledger, Namespace, lab, until};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use crate::disks::alter_follower;

async fn large<'a>(namespace: &'a Namespace, minor: &str) -> (Cluster<'a>, Ledger) {
    // If etcd's check of compaction hashes were on, it would scan each member after its restart.
    let prefix = if minor == "3.5" { "experimental-" } else { "" };
    let flags = json!({format!("{prefix}compact-hash-check-time"): "1s"});
    let spec = json!({"version": lab::version(minor), "options": {"extraFlags": flags}});
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.fill(28, true).await.unwrap();
    until("the check at a start to be off", async || {
        let is_off = |pod: &Pod| pod.annotations()[api::names::START_CHECK_ANNOTATION] == "false";
        cluster.pods().await.iter().all(is_off)
    })
    .await;
    (cluster, ledger)
}

/// How often the members' processes have read their whole database for a hash.
async fn scans(cluster: &Cluster<'_>, members: &[String]) -> u64 {
    let mut sum = 0;
    for member in members {
        let url = format!("http://{}:2381/metrics", cluster.address(member).await);
        let metrics = lab::run("curl", &["--silent", "--noproxy", "*", &url]).await;
        let count = |line: &str| {
            line.strip_prefix("etcd_mvcc_hash_rev_duration_seconds_count ")?
                .parse::<u64>()
                .ok()
        };
        sum += metrics.lines().find_map(count).unwrap();
    }
    sum
}

#[tokio::test]
async fn altered_data_is_found_without_a_scan_and_never_backed_up() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = large(&namespace, "3.6").await;
    let member = alter_follower(&cluster).await;
    let mut sound = cluster.member_names().await;
    sound.retain(|it| *it != member);
    let before = scans(&cluster, &sound).await;

    assert_eq!(
        cluster.snapshot("after", bucket.at("")).await.phase,
        "Complete"
    );
    let stored = lab::run("mc", &["cat", &bucket.path("after.db")]).await;
    assert!(stored.contains("the balance is 100") && !stored.contains("the balance is 999"));

    // A start is followed by a comparison, which the routine one may have come before.
    if let Some(pod) = namespace.get::<Pod>(&member).await {
        _ = lab::signal(&pod, "KILL").await;
    }
    cluster.replaced(&member).await;
    assert!(namespace.notes("MemberLeaving").await[0].contains("differs"));
    assert_eq!(scans(&cluster, &sound).await, before);
    cluster.audit(&ledger).await;
}

async fn defragments_in_restarts(minor: &str) {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = large(&namespace, minor).await;
    cluster.bloat(8).await;
    let (pods, mut clients) = (cluster.pod_uids().await, Clients::start(&cluster).await);
    let status = cluster
        .defragment("run", json!({"rule": {"all": true}}))
        .await;
    assert!(
        status.defragmented == 3 && status.members.iter().all(|it| it.reclaimed_bytes > 6 << 20),
        "{status:?}"
    );
    cluster.ready().await;
    let noticed = clients.noticed().await;
    assert!(noticed.calls > 0 && noticed.lost_events == 0, "{noticed:?}");
    drop(clients);
    assert_eq!(scans(&cluster, &cluster.member_names().await).await, 0);
    cluster.audit(&ledger).await;
    for pod in cluster.pods().await {
        assert!(!pods.contains(&pod.uid().unwrap()));
        assert_eq!(pod.annotations()[api::names::START_DEFRAG_ANNOTATION], "0");
    }
    assert_eq!(cluster.alarms().await, [""; 0]);
}

#[tokio::test]
async fn each_member_is_defragmented_in_a_restart() {
    defragments_in_restarts("3.6").await;
}

#[tokio::test]
#[ignore = "long"]
async fn each_member_is_defragmented_in_a_restart_on_the_other_minors() {
    defragments_in_restarts("3.5").await;
    defragments_in_restarts("3.7").await;
}

#[tokio::test]
async fn snapshots_take_turns_and_a_defragmentation_waits_for_them() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    // Each Job runs for some seconds before it reads from etcd.
    let template = json!({"spec": {"initContainers": [lab::sleeper("slow", "3")]}});
    let spec = json!({"clusterRef": {"name": "etcd"}, "destination": bucket.at(""), "podTemplate": template});
    let snapshot = |name| json!({"apiVersion": e2e::API_VERSION, "kind": "EtcdSnapshot", "metadata": {"name": name}, "spec": spec});
    let names = ["a", "b", "c"];
    namespace
        .apply(&json!({"apiVersion": "v1", "kind": "List", "items": names.map(snapshot)}))
        .await;
    until("the first to start", async || {
        !namespace.notes("JobCreated").await.is_empty()
    })
    .await;
    let defrag = cluster
        .defragment("run", json!({"rule": {"all": true}}))
        .await;
    assert_eq!(defrag.defragmented, 1);
    for name in names {
        assert_eq!(namespace.finished_snapshot(name).await.phase, "Complete");
    }

    // From the creation of its Pod to the end of its agent, in whole seconds.
    let mut spans = Vec::new();
    for snapshot in namespace.list::<EtcdSnapshot>("").await {
        let selector = format!("{}={}", api::names::SNAPSHOT_LABEL, snapshot.uid().unwrap());
        let pod = namespace.list::<Pod>(&selector).await.remove(0);
        let began = pod.creation_timestamp().unwrap();
        let state = pod
            .status
            .unwrap()
            .container_statuses
            .unwrap()
            .remove(0)
            .state;
        spans.push((
            began,
            state.unwrap().terminated.unwrap().finished_at.unwrap(),
        ));
    }
    assert!(spans.windows(2).all(|it| it[0].1 <= it[1].0), "{spans:?}");
    let done = defrag.members[0].finished_at.as_ref().unwrap();
    assert!(
        spans[0].1 <= *done
            && spans
                .iter()
                .all(|(began, ended)| done <= began || ended <= done),
        "{done:?} {spans:?}"
    );
    cluster.audit(&ledger).await;
}
