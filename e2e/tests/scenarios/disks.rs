//! Disks that are wiped, damaged, rolled back or altered.

use std::fs;

use e2e::faults::{alter_value, copy_folder, damage_log};
use e2e::{Bucket, Cluster, Namespace, lab, pause, until};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde_json::json;

async fn has_volume(cluster: &Cluster<'_>, member: &str) -> bool {
    cluster
        .namespace
        .get::<PersistentVolumeClaim>(&format!("data-{member}"))
        .await
        .is_some()
}

async fn replaces_each_kind_of_bad_disk(minor: &str) {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"version": lab::version(minor)}))
        .await;
    for (fault, is_kept) in [
        ("wipe", false),
        ("damage", true),
        ("roll back", true),
        ("delete", false),
    ] {
        let (ids, member) = (
            cluster.member_ids().await,
            cluster.followers().await.remove(0),
        );
        match fault {
            "wipe" => cluster.wipe(&member).await,
            "damage" => cluster.harm(&member, async |disk| damage_log(&disk)).await,
            "roll back" => {
                let disk = cluster.disk(&member).await;
                cluster.signal(&member, "STOP").await;
                copy_folder(&disk.join("member"), &disk.join("older")).await;
                cluster.signal(&member, "CONT").await;
                ledger.advance().await;
                cluster
                    .dial(&member)
                    .await
                    .get("caught up", None)
                    .await
                    .unwrap();
                cluster
                    .harm(&member, async |disk| {
                        copy_folder(&disk.join("older"), &disk.join("member")).await
                    })
                    .await;
            }
            _ => {
                _ = namespace
                    .kubectl(&["delete", "pvc", &format!("data-{member}"), "--wait=false"])
                    .await
            }
        }
        cluster.replaced(&member).await;
        cluster.audit(&ledger).await;
        assert_eq!(
            cluster
                .member_ids()
                .await
                .iter()
                .filter(|id| !ids.contains(id))
                .count(),
            1,
            "{fault}"
        );
        assert_eq!(has_volume(&cluster, &member).await, is_kept, "{fault}");
    }
}

#[tokio::test]
async fn a_bad_disk_is_replaced_under_a_new_id() {
    replaces_each_kind_of_bad_disk("3.6").await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_bad_disk_is_replaced_on_3_5() {
    replaces_each_kind_of_bad_disk("3.5").await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_bad_disk_is_replaced_on_3_7() {
    replaces_each_kind_of_bad_disk("3.7").await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_database_that_is_cut_short_or_garbled_is_replaced() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let harms: [fn(Vec<u8>) -> Vec<u8>; 3] = [
        |bytes| bytes[..8192].to_vec(),
        |bytes| [&bytes[..8192], &vec![0x55; bytes.len() - 8192]].concat(),
        |bytes| vec![0x55; bytes.len()],
    ];
    for harm in harms {
        let member = cluster.followers().await.remove(0);
        cluster
            .harm(&member, async |disk| {
                let database = disk.join("member/snap/db");
                fs::write(&database, harm(fs::read(&database).unwrap())).unwrap();
            })
            .await;
        cluster.replaced(&member).await;
        cluster.audit(&ledger).await;
        assert!(has_volume(&cluster, &member).await);
    }
}

#[tokio::test]
#[ignore = "long"]
async fn a_member_whose_volume_cannot_be_mounted_is_replaced() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"repair": {"unreachableAfter": "10s"}}))
        .await;
    let member = cluster.followers().await.remove(0);
    let disk = cluster.disk(&member).await;
    fs::rename(&disk, disk.with_extension("detached")).unwrap();
    namespace.kubectl(&["delete", "pod", &member]).await;
    // A volume may take six minutes to detach.
    pause(420).await;
    assert!(namespace.notes("MemberLeaving").await.is_empty());
    cluster.replaced(&member).await;
    cluster.audit(&ledger).await;
    assert!(has_volume(&cluster, &member).await);
}

#[tokio::test]
async fn a_sole_member_with_an_empty_disk_never_serves() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let (member, volumes) = (
        cluster.member_names().await.remove(0),
        cluster.volume_uids().await,
    );
    cluster.wipe(&member).await;
    assert_eq!(
        cluster.says("Available", "has lost its data").await.reason,
        "QuorumLost"
    );
    namespace.kubectl(&["delete", "pod", &member]).await;
    pause(10).await;
    let status = cluster.phase("QuorumLost").await;
    assert_eq!(
        (status.ready_members, cluster.volume_uids().await),
        (0, volumes)
    );
    assert!(
        !ledger.acknowledged().is_empty(),
        "and no read came back empty"
    );
}

#[tokio::test]
async fn without_repair_a_broken_member_waits_for_the_user() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"repair": {"enabled": false}}))
        .await;
    let leader = cluster.status().await.leader;
    cluster.wipe(&leader).await;
    cluster.says("Degraded", "delete its EtcdMember").await;
    pause(3).await;
    assert_eq!(cluster.status().await.broken_members, 1);
    assert!(namespace.notes("MemberLeaving").await.is_empty());
    namespace.kubectl(&["delete", "etcdmember", &leader]).await;
    cluster.replaced(&leader).await;
    cluster.audit(&ledger).await;
}

const RIGHT: &[u8] = b"the balance is 100";
const WRONG: &[u8] = b"the balance is 999";

/// Alters a value under a follower that keeps running, and returns that follower.
pub async fn alter_follower(cluster: &Cluster<'_>) -> String {
    let member = cluster.followers().await.remove(0);
    let mut client = cluster.dial(&member).await;
    client.put("account", RIGHT, None).await.unwrap();
    // A commit that is under way would write the right value back, or be replayed from the log.
    // So later revisions push it off the last page, and this kind of hash forces a commit.
    for _ in 0..8 {
        client.put("padding", vec![0; 4096], None).await.unwrap();
    }
    client.hash().await.unwrap();
    cluster.signal(&member, "STOP").await;
    alter_value(&cluster.disk(&member).await, RIGHT, WRONG);
    cluster.signal(&member, "CONT").await;
    let own = etcd_client::GetOptions::new().with_serializable();
    let stored = client.get("account", Some(own)).await.unwrap();
    assert_eq!(stored.kvs()[0].value(), WRONG);
    member
}

#[tokio::test]
async fn altered_data_is_found_by_hash_and_never_backed_up() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let member = alter_follower(&cluster).await;
    assert_eq!(
        cluster.snapshot("after", bucket.at("")).await.phase,
        "Complete"
    );
    let stored = lab::run("mc", &["cat", &bucket.path("after.db")]).await;
    assert!(stored.contains("the balance is 100") && !stored.contains("the balance is 999"));

    cluster.replaced(&member).await;
    cluster.audit(&ledger).await;
    assert!(namespace.notes("MemberLeaving").await[0].contains("differs"));
    assert!(has_volume(&cluster, &member).await);
}

#[tokio::test]
async fn altered_data_is_found_at_a_restart() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"version": lab::version("3.5")}))
        .await;
    let member = alter_follower(&cluster).await;
    cluster.signal(&member, "KILL").await;
    cluster.replaced(&member).await;
    cluster.audit(&ledger).await;
    assert!(has_volume(&cluster, &member).await);
}

#[tokio::test]
async fn a_corrupt_alarm_is_disarmed_once_its_cause_is_gone() {
    use etcd_client::{AlarmAction, AlarmOptions, AlarmType};
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let member = alter_follower(&cluster).await;
    // etcd's own check runs only after a compaction, and may blame the wrong member.
    let mut leader = cluster.dial(&cluster.status().await.leader).await;
    let mut blamed = AlarmOptions::new();
    blamed.with_member(leader.status().await.unwrap().leader());
    leader
        .alarm(AlarmAction::Activate, AlarmType::Corrupt, Some(blamed))
        .await
        .unwrap();

    until("the alarm to be disarmed", async || {
        !namespace.notes("AlarmDisarmed").await.is_empty()
    })
    .await;
    cluster.replaced(&member).await;
    ledger.advance().await;
    cluster.audit(&ledger).await;
    assert_eq!(namespace.notes("MemberRemoved").await.len(), 1);
}

#[tokio::test]
#[ignore = "long"]
async fn a_hung_member_is_restarted_on_its_own_volume() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (ids, member) = (
        cluster.member_ids().await,
        cluster.followers().await.remove(0),
    );
    cluster.signal(&member, "STOP").await;
    cluster.phase("Degraded").await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.member_ids().await, ids);
    assert_eq!(
        namespace.notes("PodDeleted").await,
        [format!("Deleted Pod {member}: its etcd hangs")]
    );
}

#[tokio::test]
#[ignore = "long"]
async fn a_sole_member_that_hangs_on_its_way_out_is_restarted_so_that_it_can_leave() {
    let namespace = Namespace::create().await;
    // The removal waits for a flush of so many entries. A small quota shortens the wait for a hang.
    let options = json!({"snapshotCount": 30_000, "quotaBackendBytes": 64 << 20});
    let spec = json!({"replicas": 1, "version": lab::version("3.6"), "options": options});
    let (cluster, ledger) = namespace.running(spec).await;
    let member = cluster.member_names().await.remove(0);
    namespace
        .kubectl(&["delete", "etcdmember", &member, "--wait=false"])
        .await;
    until("the member to be marked as leaving", async || {
        !namespace.notes("MemberLeaving").await.is_empty()
    })
    .await;
    cluster.signal(&member, "STOP").await;
    cluster.phase("QuorumLost").await;
    cluster.replaced(&member).await;
    cluster.audit(&ledger).await;
    let restart = format!("Deleted Pod {member}: its etcd hangs");
    assert!(namespace.notes("PodDeleted").await.contains(&restart));
}

#[tokio::test]
#[ignore = "long"]
async fn a_database_without_its_log_stops_an_automatic_restore() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let spec = json!({"replicas": 1, "backup": {"destination": bucket.at("")}, "repair": {"onQuorumLoss": "RestoreLatestBackup"}});
    let (cluster, _ledger) = namespace.running(spec).await;
    cluster.backed_up().await;
    let (status, member) = (
        cluster.status().await,
        cluster.member_names().await.remove(0),
    );
    cluster
        .harm(&member, async |disk| {
            fs::remove_dir_all(disk.join("member/wal")).unwrap()
        })
        .await;
    let recovery = namespace
        .finished_recovery(&format!("etcd-restore-{}", status.cluster_id))
        .await;
    assert!(
        recovery.conditions[0]
            .message
            .contains("its log is missing"),
        "{recovery:?}"
    );
    assert_eq!(
        (&*recovery.phase, cluster.status().await.cluster_id),
        ("Failed", status.cluster_id)
    );
}

#[tokio::test]
#[ignore = "long"]
async fn a_corrupt_alarm_is_disarmed_in_an_idle_cluster_that_was_compacted_at_its_revision() {
    use etcd_client::{AlarmAction, AlarmOptions, AlarmType, CompactionOptions};
    let namespace = Namespace::create().await;
    let cluster = namespace.apply_cluster("etcd", json!({})).await;
    let mut leader = cluster.dial(&cluster.ready().await.leader).await;
    let revision = leader
        .put("a", "", None)
        .await
        .unwrap()
        .header()
        .unwrap()
        .revision();
    leader
        .compact(revision, Some(CompactionOptions::new().with_physical()))
        .await
        .unwrap();
    namespace
        .kubectl(&["delete", "pod", &cluster.followers().await[0]])
        .await;
    until("the restart", async || {
        cluster.status().await.ready_members == 3 && cluster.pods().await.len() == 3
    })
    .await;
    let mut blamed = AlarmOptions::new();
    blamed.with_member(leader.status().await.unwrap().leader());
    leader
        .alarm(AlarmAction::Activate, AlarmType::Corrupt, Some(blamed))
        .await
        .unwrap();
    until("the alarm to be disarmed", async || {
        !namespace.notes("AlarmDisarmed").await.is_empty()
    })
    .await;
    cluster.audit(&e2e::Ledger::start(&cluster).await).await;
}
