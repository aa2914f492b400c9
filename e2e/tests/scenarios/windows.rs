//! Maintenance windows, and EtcdDefragPolicy.

use api::{EtcdDefrag, EtcdDefragPolicy};
use e2e::{API_VERSION, Namespace, eventually, until};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::plugin::Plugin;

/// Tokyo is nine hours ahead all year.
fn daily_from(time: Timestamp) -> Value {
    let clock = (time + SignedDuration::from_hours(9)).strftime("%M %H");
    json!([{"schedule": format!("CRON_TZ=Asia/Tokyo {clock} * * *"), "duration": "1h"}])
}

#[tokio::test]
async fn an_edit_waits_for_its_window_and_a_repair_does_not() {
    let namespace = Namespace::create().await;
    let plugin = Plugin::install(&namespace);
    let opening =
        Timestamp::from_second(Timestamp::now().as_second() / 60 * 60 + 6 * 3600).unwrap();
    let (cluster, ledger) = namespace
        .running(json!({"maintenanceWindows": daily_from(opening)}))
        .await;
    let pods = cluster.pod_uids().await;
    cluster.edit(json!({"restartedAt": "1"})).await;
    let message = cluster.reason("Progressing", "WaitingForWindow").await;
    assert!(message.contains(&opening.to_string()), "{message}");
    cluster.audit(&ledger).await;
    assert_eq!(cluster.pod_uids().await, pods);
    plugin
        .refuses("restart --timeout 3s", "kubectl etcd proceed")
        .await;
    plugin
        .refuses("defrag --timeout 3s", "maintenance window")
        .await;

    let victim = cluster.followers().await.remove(0);
    cluster.wipe(&victim).await;
    cluster.replaced(&victim).await;
    assert_eq!(cluster.ready().await.maintenance.unwrap().waiting.len(), 3);

    plugin.run("proceed").await;
    until("the work to be done", async || {
        let runs = namespace.list::<EtcdDefrag>("").await;
        runs[0].is_finished() && cluster.pod_uids().await.iter().all(|it| !pods.contains(it))
    })
    .await;
    cluster.reason("Ready", "Reconciled").await;
    plugin.run("proceed --for 0").await;

    let pods = cluster.pod_uids().await;
    let soon = daily_from(Timestamp::now() + SignedDuration::from_secs(70));
    cluster
        .edit(json!({"restartedAt": "2", "maintenanceWindows": soon}))
        .await;
    until("the window to open", async || {
        cluster.pod_uids().await.iter().all(|it| !pods.contains(it))
    })
    .await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_policy_defragments_at_each_time_and_keeps_its_history() {
    let namespace = Namespace::create().await;
    let apply = async |schedule: &str| {
        let spec = json!({"clusterRef": {"name": "etcd"}, "schedule": schedule, "historyLimit": 1, "rule": {"all": true}});
        namespace.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdDefragPolicy", "metadata": {"name": "often"}, "spec": spec})).await;
    };
    let status = async || namespace.get::<EtcdDefragPolicy>("often").await?.status;
    for (schedule, reason) in [
        ("CRON_TZ=Mars * * * * *", "InvalidSchedule"),
        ("* * * * *", "ClusterNotFound"),
    ] {
        apply(schedule).await;
        until(reason, async || {
            status()
                .await
                .is_some_and(|it| it.conditions[0].reason == reason)
        })
        .await;
    }
    let (cluster, ledger) = namespace.running(json!({})).await;
    let first = eventually("a run", async || status().await?.last_successful_time).await;
    until("another run, and the first to go", async || {
        let runs = namespace.list::<EtcdDefrag>("").await;
        status().await.unwrap().last_successful_time.unwrap() > first
            && matches!(&runs[..], [last] if last.status.as_ref().is_some_and(|it| it.defragmented == 3))
    })
    .await;
    assert!(
        namespace
            .kubectl(&["get", "etcddefragpolicies"])
            .await
            .contains("LAST SCHEDULE")
    );
    namespace
        .kubectl(&[
            "delete",
            "etcddefragpolicy",
            "often",
            "--cascade=foreground",
        ])
        .await;
    assert!(namespace.list::<EtcdDefrag>("").await.is_empty());
    cluster.audit(&ledger).await;
}
