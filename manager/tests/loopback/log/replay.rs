//! What a replay gives back.

use std::process::Command;

use backup::{Report, env};
use etcd_client::{AlarmType, Client, ConnectOptions, DeleteOptions, PutOptions, Txn, TxnOp};
use tempfile::TempDir;

use super::workload::Workload;
use super::{Follower, Site, first_revision, quick, rows};
use crate::etcd::{Seed, program};
use crate::process::{eventually, names_in};

async fn random_revisions_come_back(minor: &'static str, steps: usize, restores: usize) {
    let mut site = Site::of(quick(minor).with("--max-txn-ops=1000")).await;
    let mut workload = Workload::new(&site.etcd.client, 6);
    workload.run(24).await;
    let follower = Follower::start(site.log().with(env::COMPRESSION, "zstd")).await;
    let first = site.etcd.revision().await;
    workload.run(steps / 2).await;
    // A snapshot amid writes, whose exact revision its manifest cannot tell.
    let snapshot = site.snapshot("amid").spawn();
    workload.run(steps / 2).await;
    snapshot.succeeds();
    let client = &site.etcd.client;
    eventually("the short leases have expired", async || {
        let is_short = |lease| workload.leases.get(lease) == Some(&1);
        !rows(client, 0).await.iter().any(|row| is_short(&row.2[3]))
    })
    .await;
    // A compaction at this revision would lose the key.
    site.put("z").await;
    let onward = TxnOp::delete("z", Some(DeleteOptions::new().with_from_key()));
    let again = Txn::new().and_then([onward, TxnOp::put("z", "again", None)]);
    site.etcd.client.txn(again).await.unwrap();
    let last = site.etcd.revision().await;
    site.until_logged(last).await;
    follower.stop();

    for round in 0..restores {
        let revision = if round == 0 {
            last
        } else {
            workload.rng.i64(first..last)
        };
        let target = if round == 0 {
            String::new()
        } else {
            revision.to_string()
        };
        let mut restored = (site.comes_back(&[(env::TARGET_REVISION, &target)], revision)).await;
        for (_, _, [.., lease]) in rows(&site.etcd.client, revision).await {
            let Some(ttl) = workload.leases.get(&lease) else {
                continue;
            };
            let left = restored
                .client
                .lease_time_to_live(lease, None)
                .await
                .unwrap();
            let has_expired = *ttl == 1 && left.ttl() == -1;
            assert!(
                left.granted_ttl() == *ttl || has_expired,
                "{left:?} for {ttl}"
            );
        }
    }
}

#[tokio::test]
async fn three_revisions_come_back_key_for_key() {
    random_revisions_come_back("3.6", 96, 3).await;
}

/// Small revisions are sent in batches, which etcd reorders.
#[tokio::test]
async fn small_revisions_of_a_few_keys_come_back_in_their_order() {
    for minor in ["3.5", "3.7"] {
        let site = Site::start(minor).await;
        let follower = Follower::start(site.log()).await;
        let write = async |seed| {
            let (mut client, mut rng) = (site.etcd.client.clone(), fastrand::Rng::with_seed(seed));
            for step in 0..100 {
                let key = [rng.u8(b'a'..=b'z')];
                match rng.u8(..40) {
                    0 => drop(client.delete(key, None).await.unwrap()),
                    _ => drop(
                        client
                            .put(key, format!("{seed}/{step}"), None)
                            .await
                            .unwrap(),
                    ),
                }
            }
        };
        futures::future::join_all((0..16).map(write)).await;
        let last = site
            .etcd
            .client
            .clone()
            .put("last", "", None)
            .await
            .unwrap();
        let last = last.header().unwrap().revision();
        site.until_logged(last).await;
        follower.stop();
        site.comes_back(&[], last).await;
        site.comes_back(&[(env::TARGET_REVISION, "777")], 777).await;
    }
}

#[tokio::test]
#[ignore = "long"]
async fn twenty_revisions_come_back_key_for_key_on_every_version() {
    for minor in ["3.5", "3.6", "3.7"] {
        random_revisions_come_back(minor, 600, 20).await;
    }
}

#[tokio::test]
#[ignore = "long"]
async fn thousands_of_leases_keep_their_ttls_and_expire_after_a_restore() {
    let site = Site::start("3.5").await;
    let mut workload = Workload::new(&site.etcd.client, 1);
    let mut client = site.etcd.client.clone();
    let mut lease_a_key = async |key: String, ttl| {
        let options = Some(PutOptions::new().with_lease(workload.grant(ttl).await));
        let put = client.put(key, "", options).await.unwrap();
        put.header().unwrap().revision()
    };
    // Enough for a tree of three levels.
    for n in 0..12_000 {
        lease_a_key(format!("long/{n}"), 1_000 + n).await;
    }
    let follower = Follower::start(site.log()).await;
    let revision = lease_a_key("short".into(), 2).await;
    site.until_logged(revision).await;
    follower.stop();

    let target = revision.to_string();
    let mut restored = (site.comes_back(&[(env::TARGET_REVISION, &target)], revision)).await;
    for (id, ttl) in workload.leases.iter().filter(|(_, ttl)| **ttl > 2) {
        let left = restored.client.lease_time_to_live(*id, None).await.unwrap();
        assert_eq!(left.granted_ttl(), *ttl);
    }
    let has_expired = async || rows(&restored.client, 0).await.len() == 12_000;
    eventually("the short lease has expired", has_expired).await;
    assert_is_sound(&restored.stop());
}

/// By bbolt's own check of every page.
#[track_caller]
fn assert_is_sound(seed: &Seed) {
    let mut status = Command::new(program(seed.minor, "etcdutl"));
    status.args(["snapshot", "status"]);
    let output = status
        .arg(seed.data_dir.path().join("member/snap/db"))
        .output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn a_snapshot_taken_under_nospace_takes_writes_and_needs_no_etcd() {
    let mut site = Site::start("3.6").await;
    let revision = site.put("a").await;
    site.etcd.raise(AlarmType::Nospace).await;
    assert!(site.etcd.client.put("b", "", None).await.is_err());
    site.snapshot("full").stores();

    let (tools, seed) = (TempDir::new().unwrap(), quick("3.6"));
    let etcdutl = tools.path().join("etcdutl");
    std::os::unix::fs::symlink(program("3.6", "etcdutl"), &etcdutl).unwrap();
    let restore = site.restore(&seed).with("ETCDUTL_PATH", etcdutl);
    assert_eq!(restore.restores(), revision);
    assert_is_sound(&seed);
    let mut restored = seed.start().await;
    restored.client.put("b", "", None).await.unwrap();
}

#[tokio::test]
#[expect(deprecated, reason = "X25519 is what every release of age reads")]
async fn auth_and_encryption_hold_through_log_restore_and_drill() {
    let mut site = Site::start("3.7").await;
    let client = &mut site.etcd.client;
    client.user_add("root", "the-password", None).await.unwrap();
    client.role_add("root").await.unwrap();
    client.user_grant_role("root", "root").await.unwrap();
    client.auth_enable().await.unwrap();
    let log_in = async |url: &str| {
        let root = ConnectOptions::new().with_user("root", "the-password");
        Client::connect([url], Some(root)).await.unwrap()
    };
    site.etcd.client = log_in(&site.etcd.url).await;
    let key = age::x25519::Identity::generate();
    let identity = age::secrecy::ExposeSecret::expose_secret(&key.to_string()).to_owned();
    let log = |password| {
        site.log()
            .with(env::USERNAME, "root")
            .with(env::PASSWORD, password)
            .with(env::COMPRESSION, "zstd")
            .with(env::RECIPIENTS, key.to_public().to_string())
    };
    let (refused, log) = (log("wrong").spawn(), log("the-password"));
    let follower = Follower::start(log).await;
    let revision = site.put("secret").await;
    site.until_logged(revision).await;
    follower.stop();
    refused.may_be_retried(env::PASSWORD);
    for segment in site.segments() {
        assert!(
            site.minio
                .get(&site.key_of(segment))
                .starts_with(b"age-encryption.org/v1")
        );
    }

    let (seed, scratch) = (quick("3.7"), TempDir::new().unwrap());
    site.restore(&seed).gets_refused("encrypted");
    let restore = site.restore(&seed).with(env::IDENTITY, &identity);
    assert_eq!(restore.restores(), revision);
    let peers = seed.as_peer();
    let mut restored = seed.launch(&peers).await;
    eventually("etcd wants a login", async || {
        let read = restored.client.get("secret", None).await;
        read.is_err_and(|error| error.to_string().contains("user name is empty"))
    })
    .await;
    let root = log_in(&restored.url).await;
    let got = rows(&root, first_revision(&root).await).await;
    assert_eq!(got, rows(&site.etcd.client, revision).await);

    let report = site
        .drill(&scratch)
        .with(env::IDENTITY, &identity)
        .succeeds();
    let Report::Drilled(drill) = report else {
        panic!("{report:?}");
    };
    assert_eq!((drill.revision, drill.keys), (revision, 1));
    assert!(drill.uri.ends_with(&site.snapshots()[0]) && drill.milliseconds > 0);
    assert!(names_in(&scratch).is_empty());
}
