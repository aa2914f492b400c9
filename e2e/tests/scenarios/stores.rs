//! Backups in several stores, and what is known of them.

use api::EtcdCluster;
use e2e::clouds::Emulator;
use e2e::{Bucket, Cluster, Namespace, eventually, pause, until};
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use crate::plugin::Plugin;

#[tokio::test]
async fn each_cloud_holds_a_whole_copy_that_outlives_the_namespace() {
    let namespace = Namespace::create().await;
    let (google, azure) = tokio::join!(Emulator::google(), Emulator::azure(&namespace));
    let mut broken = Bucket::create(&namespace).await.at("");
    broken["s3"]["bucket"] = json!("missing");
    let metadata = ["GCE_METADATA_HOST", "GCE_METADATA_IP"]
        .map(|name| json!({"name": name, "value": google.address}));
    let backup = json!({
        "destination": google.location, "copies": [broken, azure.location], "folder": "team", "schedule": "@yearly", "continuous": {}, "verify": {},
        "podTemplate": {"spec": {"containers": [{"name": "snapshot-agent", "env": metadata}]}},
    });
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "backup": backup}))
        .await;
    until("the two sound stores to be proven", async || {
        let status = cluster.backups().await;
        let reasons = Vec::from_iter(status.copies.iter().map(|it| &*it.reason));
        status.last_verified_time.is_some() && reasons == ["SnapshotFailed", "Verified"]
    })
    .await;
    cluster
        .says("BackupHealthy", "for the copy in s3://missing/")
        .await;
    cluster
        .edit(json!({"backup": {"copies": [azure.location]}}))
        .await;
    let status = cluster.backed_up().await;
    assert!(
        status.uri.starts_with("gs://backups/team/") && status.copies[0].recoverable.len() == 1,
        "{status:?}"
    );
    let scanned = Plugin::install(&namespace).run("backups --scan").await;
    assert!(
        scanned.contains("any revision from") && scanned.contains("gs://backups/team/"),
        "{scanned}"
    );

    let (before, _) = ledger.checkpoint().await;
    drop((ledger, google));
    namespace
        .kubectl(&["delete", "namespace", &namespace.name, "--wait=false"])
        .await;
    let elsewhere = Namespace::create().await;
    let plugin = Plugin::install(&elsewhere);
    let from = format!(
        "--from azure://tester/backups/team --store-endpoint http://{}/tester --store-secret azure",
        azure.address
    );
    plugin
        .refuses(&format!("backups {from}"), "there are no Azure credentials")
        .await;
    Emulator::put_azure_secret(&elsewhere).await;
    let found = plugin.json(&format!("backups {from}")).await;
    assert!(
        found["histories"][0]["ranges"][0]["toRevision"]
            .as_i64()
            .unwrap()
            >= before.last_revision()
    );
    plugin
        .run(&format!("restore {from} --into etcd --storage-size 1Gi"))
        .await;
    let restored = elsewhere.cluster("etcd", json!({}));
    assert!(restored.status().await.restored.unwrap().revision >= before.last_revision());
    restored.audit(&before).await;
    assert!(
        elsewhere
            .list::<Pod>("etcd-operator.cozystack.io/reader")
            .await
            .is_empty()
    );
}

/// Has the schedule take a snapshot now.
async fn snapshot_again(cluster: &Cluster<'_>, compression: &str) {
    let last = cluster.backups().await.last_success_time;
    cluster
        .edit(json!({"backup": {"compression": compression}}))
        .await;
    until("another snapshot", async || {
        cluster.backups().await.last_success_time > last
    })
    .await;
}

#[tokio::test]
#[ignore = "long"]
async fn holes_and_earlier_histories_are_listed_and_reached() {
    let namespace = Namespace::create().await;
    let (bucket, plugin) = (
        Bucket::create(&namespace).await,
        Plugin::install(&namespace),
    );
    let backup = json!({"destination": bucket.at(""), "schedule": "@yearly", "continuous": {}});
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "backup": backup}))
        .await;
    cluster.backed_up().await;
    let (before, time) = ledger.checkpoint().await;
    pause(4).await;

    // The log is away while etcd compacts what it has missed.
    cluster.edit(json!({"backup": {"continuous": null}})).await;
    until("the log to stop", async || {
        namespace.get::<Pod>("etcd-change-log").await.is_none()
    })
    .await;
    let mut client = cluster.dial(&cluster.status().await.leader).await;
    let lost = client
        .put("in", "the hole", None)
        .await
        .unwrap()
        .header()
        .unwrap()
        .revision();
    let later = client
        .put("after", "it", None)
        .await
        .unwrap()
        .header()
        .unwrap()
        .revision();
    client.compact(later, None).await.unwrap();
    cluster.edit(json!({"backup": {"continuous": {}}})).await;
    eventually("the log", async || {
        namespace.get::<Pod>("etcd-change-log").await
    })
    .await;
    cluster.reason("BackupHealthy", "Stored").await;
    let scanned = plugin.json("backups --scan").await;
    assert_eq!(
        scanned["histories"][0]["ranges"].as_array().unwrap().len(),
        2,
        "{scanned}"
    );
    snapshot_again(&cluster, "zstd").await;
    let mut ranges = cluster.backups().await.recoverable;
    // That edit restarts the log too, so the snapshot may be ahead of it and stand alone.
    ranges.pop_if(|it| !it.continuous);
    assert!(
        ranges.len() == 2 && ranges[0].to_revision < lost && lost < ranges[1].from_revision,
        "{ranges:?}"
    );
    drop(ledger);

    let first = cluster.status().await.cluster_id;
    plugin.run("restore --yes").await;
    cluster.backed_up().await;
    let listed = plugin.run("backups").await;
    assert_eq!(
        listed
            .matches(&format!("of the earlier cluster ID {first}"))
            .count(),
        2,
        "{listed}"
    );
    plugin.run(&format!("restore --yes --time {time}")).await;
    cluster.backed_up().await;
    cluster.audit(&before).await;
    let mut client = cluster.dial(&cluster.status().await.leader).await;
    assert_eq!(client.get("in", None).await.unwrap().count(), 0);
}

#[tokio::test]
#[ignore = "long"]
async fn a_long_log_gets_an_extra_snapshot_and_a_drill_proves_an_older_point() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let backup = json!({"destination": bucket.at(""), "schedule": "@yearly", "continuous": {}, "retention": {"count": 1}});
    let cluster = namespace
        .apply_cluster("etcd", json!({"replicas": 1, "backup": backup}))
        .await;
    let client = cluster.dial(&cluster.ready().await.leader).await;
    let first = cluster.backed_up().await.recoverable_from;
    let write = async |number: usize| {
        let mut client = client.clone();
        for _ in 0..2_360 {
            client.put(number.to_string(), "", None).await.unwrap();
        }
    };
    join_all((0..256).map(write)).await;
    until("an extra snapshot", async || {
        cluster.scheduled("Complete").await.len() == 2
    })
    .await;
    cluster.edit(json!({"backup": {"verify": {}}})).await;
    let drill = eventually("a drill", async || cluster.backups().await.last_drill).await;
    assert!(
        drill.passed && drill.message.contains("did the same for revision 100"),
        "{drill:?}"
    );
    let status = namespace
        .get::<EtcdCluster>("etcd")
        .await
        .unwrap()
        .status
        .unwrap();
    assert_eq!(status.backup.unwrap().recoverable_from, first);
}
