//! Schedules, retention and drills, and snapshots that are disturbed.

use api::EtcdSnapshot;
use e2e::backups::PrivateStore;
use e2e::{API_VERSION, Bucket, Namespace, eventually, lab, pause, until};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use serde_json::json;

/// The snapshot files in a listing.
fn snapshots_in(listing: &str) -> Vec<&str> {
    let names = listing
        .lines()
        .filter_map(|line| line.rsplit(['/', ' ']).next());
    let mut names = Vec::from_iter(names.filter_map(|name| Some(name.split_once(".db")?.0)));
    names.sort();
    names.dedup();
    names
}

#[tokio::test]
async fn a_version_change_waits_for_a_snapshot_and_a_volume_is_pruned_and_drilled() {
    let namespace = Namespace::create().await;
    namespace.create_claim("backups").await;
    let backup = json!({
        "destination": {"pvc": {"claimName": "backups"}}, "schedule": "@yearly", "retention": {"count": 1}, "verify": {},
    });
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "backup": backup}))
        .await;
    cluster.reason("BackupHealthy", "Verified").await;
    let drill = cluster.backups().await.last_drill.unwrap();
    assert!(drill.passed && drill.duration_seconds > 0, "{drill:?}");
    let by_hand = cluster
        .snapshot("by-hand", json!(null))
        .await
        .artifact
        .unwrap();
    let id = cluster.status().await.cluster_id;
    assert!(
        by_hand
            .uri
            .ends_with(&format!("/{}/etcd/{id}/by-hand.db", namespace.name))
    );

    let (pods, typo) = (
        cluster.pod_uids().await,
        json!({"spec": {"nodeSelecter": {"a": "b"}}}),
    );
    cluster
        .edit(json!({"version": lab::version("3.7"), "backup": {"podTemplate": typo}}))
        .await;
    cluster.says("BackupHealthy", "nodeSelecter").await;
    cluster.says("Progressing", "waiting for a snapshot").await;
    pause(3).await;
    assert_eq!(cluster.pod_uids().await, pods);
    cluster.edit(json!({"backup": {"podTemplate": null}})).await;
    until("the snapshots before and after", async || {
        namespace.notes("SnapshotRequested").await.len() == 3
    })
    .await;
    let reasons = Vec::from_iter(namespace.events().await.into_iter().map(|it| it.0));
    let steps = reasons
        .iter()
        .filter(|it| ["SnapshotStored", "MemberRestarted"].contains(&it.as_str()));
    assert_eq!(
        Vec::from_iter(steps.take(4)),
        [
            "SnapshotStored",
            "SnapshotStored",
            "SnapshotStored",
            "MemberRestarted"
        ]
    );
    until("the old objects to go", async || {
        namespace.list::<EtcdSnapshot>("").await.len() == 2
    })
    .await;
    cluster.audit(&ledger).await;

    let claim = namespace
        .get::<PersistentVolumeClaim>("backups")
        .await
        .unwrap();
    let folder = lab::folder()
        .join("volumes")
        .join(claim.spec.unwrap().volume_name.unwrap());
    let kept = cluster.scheduled("Complete").await.remove(0);
    assert_eq!(
        snapshots_in(&lab::run("find", &[folder.to_str().unwrap()]).await),
        ["by-hand", &kept]
    );
}

#[tokio::test]
#[ignore = "long"]
async fn broken_uploads_keep_the_last_good_backup_and_say_that_it_is_old() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let backup = json!({"destination": bucket.at("/all//"), "schedule": "* * * * *", "retention": {"maxAge": "30s"}});
    let (cluster, _ledger) = namespace
        .running(json!({"replicas": 1, "backup": backup}))
        .await;
    cluster.backed_up().await;
    Bucket::put_secret(&namespace, "s3", "wrong").await;
    let message = cluster.reason("BackupHealthy", "BackupOld").await;
    assert!(
        message.contains("failed") && message.contains("credentials"),
        "{message}"
    );
    until("another failure", async || {
        cluster.scheduled("Failed").await.len() >= 2
    })
    .await;
    let stored = async || lab::run("mc", &["ls", "--recursive", &bucket.path("")]).await;
    let good = cluster.scheduled("Complete").await;
    assert!(!good.is_empty());
    assert_eq!(snapshots_in(&stored().await), good);
    assert_eq!(cluster.status().await.phase, "Running");

    Bucket::put_secret(&namespace, "s3", "lab-secret").await;
    cluster.backed_up().await;
    let listing = stored().await;
    assert!(
        good.iter().all(|name| !listing.contains(name)) && !snapshots_in(&listing).is_empty(),
        "{listing}"
    );
    until("the old objects to go", async || {
        cluster.scheduled("Failed").await.is_empty()
    })
    .await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_drill_and_a_restore_find_a_flipped_byte() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let backup =
        json!({"destination": bucket.at(""), "folder": "f", "schedule": "@yearly", "verify": {}});
    let (cluster, _ledger) = namespace
        .running(json!({"replicas": 1, "backup": backup}))
        .await;
    cluster.reason("BackupHealthy", "Verified").await;
    let (id, name) = (
        cluster.status().await.cluster_id,
        cluster.scheduled("Complete").await.remove(0),
    );
    let (object, file) = (
        bucket.path(&format!("f/{id}/{name}.db")),
        lab::folder().join(&namespace.name),
    );
    lab::run("mc", &["cp", &object, file.to_str().unwrap()]).await;
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[9000] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    lab::run("mc", &["mv", file.to_str().unwrap(), &object]).await;

    namespace.kubectl(&["delete", "pod", "etcd-drill"]).await;
    assert!(
        cluster
            .reason("BackupHealthy", "DrillFailed")
            .await
            .contains(&name)
    );
    let restore = json!({"restore": {"source": bucket.at("f"), "ifNoBackup": "StartEmpty"}});
    let restored = namespace
        .apply_cluster("restored", json!({"bootstrap": restore}))
        .await;
    assert!(
        restored
            .reason("Ready", "RestoreFailed")
            .await
            .contains(&name)
    );
}

#[tokio::test]
#[ignore = "long"]
async fn a_store_behind_a_private_ca_takes_uploads_prunes_and_restores() {
    let namespace = Namespace::create().await;
    let store = PrivateStore::start(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    cluster.fill(24, true).await.unwrap();
    let mut backup = json!({"destination": store.location, "folder": "f", "retention": {"count": 1}, "continuous": {}});
    backup["destination"]["s3"]["caSecretRef"] = json!(null);
    cluster.edit(json!({"backup": backup})).await;
    cluster.says("BackupHealthy", "caSecretRef").await;
    cluster
        .edit(json!({"backup": {"destination": store.location}}))
        .await;
    let first = cluster.backed_up().await.recoverable_from;
    cluster
        .edit(json!({"backup": {"compression": "zstd"}}))
        .await;
    until("the first to be pruned", async || {
        cluster.backed_up().await.recoverable_from > first
    })
    .await;

    let (before, _) = ledger.checkpoint().await;
    let mut source = store.location.clone();
    source["s3"]["key"] = json!("f/");
    let restored = namespace
        .apply_cluster(
            "restored",
            json!({"replicas": 1, "bootstrap": {"restore": {"source": source}}}),
        )
        .await;
    restored.audit(&before).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_snapshot_is_never_short_or_stale_whatever_dies() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    cluster.fill(64, true).await.unwrap();
    let before = ledger.so_far();
    let slow = json!({"containers": [{"name": "snapshot-agent", "resources": {"limits": {"cpu": "200m"}}}]});
    let spec = json!({"clusterRef": {"name": "etcd"}, "destination": bucket.at(""), "podTemplate": {"spec": slow}});
    namespace.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdSnapshot", "metadata": {"name": "s"}, "spec": spec})).await;
    let mut struck = Vec::new();
    for victim in ["source", "agent"] {
        let (pod, log) = eventually("a stream", async || {
            let pods = namespace.list::<Pod>("job-name=s-snapshot").await;
            let pod = pods
                .into_iter()
                .find(|it| !struck.contains(&it.name_any()))?;
            // Its log can be read before its status names the container.
            let containers = pod.status.as_ref()?.container_statuses.as_ref()?;
            containers.first()?.container_id.as_ref()?;
            let log = namespace
                .try_kubectl(&["logs", &pod.name_any()], "")
                .await
                .ok()?;
            Some((pod, log.split_once("copying a snapshot")?.1.to_owned()))
        })
        .await;
        struck.push(pod.name_any());
        match victim {
            "source" => {
                let source = cluster
                    .followers()
                    .await
                    .into_iter()
                    .find(|name| log.contains(name));
                cluster
                    .signal(&source.expect("a follower is the source"), "KILL")
                    .await;
            }
            _ => _ = lab::signal(&pod, "KILL").await.unwrap(),
        }
    }
    assert_eq!(namespace.finished_snapshot("s").await.phase, "Complete");
    assert_eq!(namespace.list::<Pod>("job-name=s-snapshot").await.len(), 3);
    assert_eq!(
        lab::run(
            "mc",
            &["ls", "--incomplete", "--recursive", &bucket.path("")]
        )
        .await,
        ""
    );

    // A member that is cut off from its peers could give only what it had.
    let status = cluster.ready().await;
    let others = Vec::from_iter([status.leader, cluster.followers().await.remove(0)]);
    for member in &others {
        cluster.signal(member, "STOP").await;
    }
    cluster.request_snapshot("alone", bucket.at("")).await;
    pause(20).await;
    assert_eq!(
        snapshots_in(&lab::run("mc", &["ls", &bucket.path("")]).await),
        ["s"]
    );
    for member in &others {
        cluster.signal(member, "CONT").await;
    }
    let restore = json!({"replicas": 1, "bootstrap": {"restore": {"source": bucket.at("s.db")}}});
    namespace
        .apply_cluster("restored", restore)
        .await
        .audit(&before)
        .await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_snapshot_taken_under_nospace_takes_writes_with_a_larger_quota() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "options": {"quotaBackendBytes": 16 << 20}}))
        .await;
    let before = ledger.so_far();
    cluster.fill(32, true).await.unwrap_err();
    cluster.reason("Degraded", "NoSpace").await;
    cluster
        .edit(json!({"backup": {"destination": bucket.at(""), "folder": "f", "verify": {}}}))
        .await;
    cluster.reason("BackupHealthy", "Verified").await;
    let restored = namespace
        .apply_cluster(
            "restored",
            json!({"bootstrap": {"restore": {"source": bucket.at("f")}}}),
        )
        .await;
    restored.audit(&before).await;
    e2e::Ledger::start(&restored).await;
}
