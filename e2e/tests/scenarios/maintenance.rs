use std::time::Duration;

use api::EtcdDefrag;
use e2e::{Cluster, Namespace, eventually, lab, until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

const MIB: i64 = 1 << 20;

async fn fill_to_the_alarm(cluster: &Cluster<'_>, distinct: bool) {
    assert!(
        cluster
            .fill(99, distinct)
            .await
            .unwrap_err()
            .to_string()
            .contains("space exceeded")
    );
    assert!(
        cluster
            .reason("Degraded", "NoSpace")
            .await
            .contains("spec.options.quotaBackendBytes")
    );
    assert_eq!(cluster.condition("Available").await.status, "True");
    e2e::etcd(&cluster.service_address().await.unwrap())
        .await
        .get("any", None)
        .await
        .unwrap();
    until("a member to show the alarm", async || {
        cluster
            .members()
            .await
            .into_iter()
            .any(|it| it.status.unwrap().alarms == ["NOSPACE"])
    })
    .await;
}

#[tokio::test]
async fn a_quota_full_of_live_keys_is_raised_under_the_alarm() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"options": {"quotaBackendBytes": 16 * MIB}}))
        .await;
    assert_eq!(cluster.condition("SpaceAvailable").await.status, "True");
    fill_to_the_alarm(&cluster, true).await;
    let size = cluster
        .dial(&cluster.status().await.leader)
        .await
        .status()
        .await
        .unwrap()
        .db_size();
    cluster
        .edit(json!({"options": {"quotaBackendBytes": size * 100 / 83}}))
        .await;
    cluster.audit(&ledger).await;
    ledger.advance().await;
    cluster.reason("SpaceAvailable", "QuotaNearlyFull").await;
    assert!(namespace.list::<EtcdDefrag>("").await.is_empty());
}

#[tokio::test]
#[ignore = "long"]
async fn a_quota_full_of_history_is_compacted_and_defragmented_under_the_alarm() {
    for minor in ["3.5", "3.6"] {
        let namespace = Namespace::create().await;
        let (cluster, ledger) = namespace
            .running(
                json!({"version": lab::version(minor), "options": {"quotaBackendBytes": 16 * MIB, "autoCompactionRetention": "0"}}),
            )
            .await;
        fill_to_the_alarm(&cluster, false).await;
        e2e::pause(15).await;
        assert_eq!(namespace.notes("HistoryCompacted").await, [""; 0]);
        cluster
            .edit(json!({"options": {"autoCompactionRetention": "10s"}}))
            .await;
        cluster.audit(&ledger).await;
        ledger.advance().await;
        assert_eq!(cluster.condition("SpaceAvailable").await.status, "True");
        assert!(
            cluster
                .members()
                .await
                .into_iter()
                .all(|it| it.status.unwrap().db_size < 4 * MIB)
        );
    }
}

#[tokio::test]
async fn with_nothing_set_a_full_database_clears_itself() {
    let namespace = Namespace::create().await;
    let spec = json!({"replicas": 1, "options": {"quotaBackendBytes": 16 * MIB}});
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.edit(json!({"suspend": true})).await;
    // The space must come back even if no client goes on trying to write.
    let written = ledger.so_far();
    drop(ledger);
    cluster.phase("Suspended").await;
    cluster.fill(99, false).await.unwrap_err();
    cluster.edit(json!({"suspend": false})).await;
    eventually("the alarm to be disarmed", async || {
        namespace.notes("AlarmDisarmed").await.pop()
    })
    .await;
    cluster.audit(&written).await;
    assert!(cluster.members().await[0].status.as_ref().unwrap().db_size < 4 * MIB);
}

/// Writes twice the quota to one key, and fails if etcd ever refuses.
async fn rewrite_one_key(spec: serde_json::Value, namespace: &Namespace) -> Cluster<'_> {
    let (cluster, ledger) = namespace.running(spec).await;
    cluster
        .edit(json!({"options": {"quotaBackendBytes": 32 * MIB}}))
        .await;
    cluster.ready().await;
    let mut client = e2e::etcd(&cluster.service_address().await.unwrap()).await;
    for _ in 0..560 {
        let answer = client.put("large", vec![b'x'; 120_000], None).await;
        assert!(!format!("{answer:?}").contains("space exceeded"));
        tokio::time::sleep(Duration::from_millis(333)).await;
    }
    cluster.audit(&ledger).await;
    assert!(namespace.notes("HistoryCompacted").await.len() >= 2);
    assert_eq!(namespace.notes("NoSpace").await, [""; 0]);
    cluster
}

#[tokio::test]
#[ignore = "long"]
async fn with_nothing_set_writes_never_stop() {
    rewrite_one_key(json!({}), &Namespace::create().await).await;
}

#[tokio::test]
#[ignore = "long"]
async fn compaction_leaves_what_the_change_log_has_yet_to_store() {
    let namespace = Namespace::create().await;
    let bucket = e2e::Bucket::create(&namespace).await;
    let backup = json!({"destination": bucket.at(""), "schedule": "@yearly", "continuous": {}});
    let cluster = rewrite_one_key(json!({"replicas": 1, "backup": backup}), &namespace).await;
    cluster.backed_up().await;
    let log = namespace.kubectl(&["logs", "etcd-change-log"]).await;
    assert!(
        log.contains("following") && !log.contains("cannot log"),
        "{log}"
    );
}

/// Renews a lease of 5 s through whichever member answers, as a client that knows them all does.
async fn keep_alive(cluster: &Cluster<'_>, lease: i64) {
    let mut clients = Vec::new();
    for member in cluster.member_names().await {
        clients.push(cluster.dial(&member).await);
    }
    for turn in 0.. {
        let renewal = clients[turn % 3].lease_keep_alive(lease);
        _ = tokio::time::timeout(Duration::from_millis(500), renewal).await;
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// The members go on running, as they do under Surge whatever their size.
async fn defragment_under_a_lease(live: usize) {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"storage": {"size": "2Gi"}, "updateStrategy": "Surge", "defrag": {"enabled": false}}))
        .await;
    assert_eq!(cluster.condition("SpaceAvailable").await.status, "True");
    cluster.fill(live, true).await.unwrap();
    cluster.bloat(12).await;
    let skipped = cluster.defragment("skip", json!({})).await;
    assert!(
        skipped.phase == "Complete" && skipped.members.iter().all(|it| it.outcome == "Skipped"),
        "{skipped:?}"
    );

    let leader = cluster.status().await.leader;
    let mut client = cluster.dial(&leader).await;
    let lease = client.lease_grant(5, None).await.unwrap().id();
    let run = cluster.defragment(
        "run",
        json!({"rule": {"freeSpaceAbove": "8Mi"}, "ttlSecondsAfterFinished": 3}),
    );
    let status = tokio::select! { status = run => status, () = keep_alive(&cluster, lease) => unreachable!() };
    assert!(client.lease_time_to_live(lease, None).await.unwrap().ttl() > 0);
    assert!(
        status.defragmented == 3 && status.members.iter().all(|it| it.reclaimed_bytes > 8 * MIB),
        "{status:?}"
    );
    let mut steps = namespace.events().await;
    steps.retain(|(reason, _)| reason == "Defragmented" || reason == "LeaderMoved");
    assert!(
        steps.len() == 4 && steps[2].0 == "LeaderMoved" && steps[3].1.contains(&leader),
        "{steps:?}"
    );
    until("it to expire", async || {
        namespace.get::<EtcdDefrag>("run").await.is_none()
    })
    .await;
    cluster.audit(&ledger).await;
    let members = Vec::from_iter(
        cluster
            .members()
            .await
            .into_iter()
            .map(|it| it.status.unwrap()),
    );
    assert_eq!(members.iter().filter(|it| it.role == "leader").count(), 1);
    assert!(
        members
            .iter()
            .all(|it| it.db_size_in_use >= live as i64 * MIB * 9 / 10
                && it.db_size >= it.db_size_in_use * 9 / 10)
    );
    assert_eq!(cluster.alarms().await, [""; 0]);
}

#[tokio::test]
async fn members_are_defragmented_in_turn_and_a_lease_lives() {
    defragment_under_a_lease(2).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_lease_outlives_the_defragmentation_of_a_large_database() {
    defragment_under_a_lease(300).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_sole_member_is_defragmented_only_on_its_schedule_and_two_by_the_rule() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "defrag": {"rule": {"freeSpaceAbove": "4Mi"}}}))
        .await;
    cluster.bloat(8).await;
    e2e::pause(25).await;
    assert!(namespace.list::<EtcdDefrag>("").await.is_empty());
    cluster
        .edit(json!({"defrag": {"schedule": "* * * * *"}}))
        .await;
    until("a defragmentation", async || {
        namespace.notes("Defragmented").await.len() == 1
    })
    .await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.alarms().await, [""; 0]);

    cluster
        .edit(json!({"replicas": 2, "defrag": {"schedule": null}}))
        .await;
    cluster.ready().await;
    // Without its history, the operator does not wait an hour.
    namespace.kubectl(&["delete", "etcddefrags", "--all"]).await;
    cluster.bloat(8).await;
    until("two more", async || {
        namespace.notes("Defragmented").await.len() == 3
    })
    .await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
#[ignore = "long"]
async fn without_room_for_the_copy_it_backs_off_and_says_so() {
    let namespace = Namespace::create().await;
    let spec = json!({"replicas": 2, "storage": {"size": "32Mi"}, "options": {"autoCompactionRetention": "0"}, "defrag": {"rule": {"freeSpaceAbove": "4Mi"}}});
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.bloat(17).await;
    assert!(
        cluster
            .reason("Degraded", "DefragFailing")
            .await
            .contains("raise spec.storage.size")
    );
    assert_eq!(namespace.list::<EtcdDefrag>("").await.len(), 2);
    let warning = cluster.reason("SpaceAvailable", "QuotaExceedsVolume").await;
    assert!(warning.contains("spec.storage.size"));
    cluster.edit(json!({"storage": {"size": "1Gi"}})).await;
    cluster.audit(&ledger).await;
    assert_eq!(namespace.notes("Defragmented").await.len(), 2);
}

#[tokio::test]
#[ignore = "long"]
async fn a_slow_disk_and_repeated_elections_are_reported() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let slow = cluster.followers().await.remove(0);
    let process = lab::process(namespace.get::<Pod>(&slow).await.unwrap());
    let delay = [
        "--follow-forks",
        "--quiet=all",
        "--output=/dev/null",
        "--trace=fdatasync",
        "--inject=fdatasync:delay_enter=150ms",
        "--attach",
        &process,
    ];
    let mut tracer = tokio::process::Command::new("strace")
        .args(delay)
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    assert!(cluster.reason("DiskFast", "SlowDisk").await.contains(&slow));
    lab::run("kill", &[&tracer.id().unwrap().to_string()]).await;
    tracer.wait().await.unwrap();

    assert_eq!(cluster.condition("LeaderStable").await.status, "True");
    for _ in 0..3 {
        cluster.ready().await;
        cluster.crown(&cluster.followers().await[0]).await;
    }
    cluster.reason("LeaderStable", "FrequentElections").await;
    for reason in ["SlowDisk", "FrequentElections"] {
        eventually("the Event", async || namespace.notes(reason).await.pop()).await;
    }
    cluster.audit(&ledger).await;
}

#[tokio::test]
#[ignore = "long"]
async fn the_production_example_raises_no_warning() {
    let namespace = Namespace::create().await;
    namespace
        .kubectl(&[
            "apply",
            "--filename",
            &format!("{}/docs/examples/production.yaml", lab::variable("ROOT")),
        ])
        .await;
    let cluster = namespace.cluster("production", json!({"tls": e2e::pki::managed()}));
    cluster.ready().await;
    cluster.audit(&e2e::Ledger::start(&cluster).await).await;
    assert_eq!(
        cluster.condition("SpaceAvailable").await.reason,
        "WithinQuota"
    );
}
