//! Looking back at some keys, and putting them back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use backup::{Report, Undo, env};
use etcd_client::{Client, DeleteOptions, PutOptions, Txn, TxnOp};
use serde_json::json;
use tempfile::TempDir;

use super::{FOLDER, Follower, Site, now, pause, rfc3339, rows};
use crate::run::{MANAGER, Run};
use crate::shelf::AgeKey;

type Keys = BTreeMap<String, String>;

async fn keys(client: &Client, prefix: &str, revision: i64) -> Keys {
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let all = rows(client, revision).await.into_iter();
    let all = all.map(|(key, value, _)| (text(key), text(value)));
    all.filter(|(key, _)| key.starts_with(prefix)).collect()
}

#[track_caller]
fn counts(report: Report) -> Undo {
    match report {
        Report::Undone(counts) => counts,
        other => panic!("{other:?}"),
    }
}

impl Site {
    fn comparing(&self, run: Run, scratch: &TempDir, then: i64) -> Run {
        run.s3(&self.minio, FOLDER)
            .with(env::DATA_DIR, scratch.path())
            .with(env::ENDPOINTS, &self.etcd.url)
            .with(env::CLUSTER_ID, &self.cluster_id)
            .with(env::TARGET_REVISION, then.to_string())
    }

    fn undo(&self, scratch: &TempDir, prefix: &str, then: i64, before: i64) -> Run {
        self.comparing(Run::of(MANAGER, "undo"), scratch, then)
            .with(env::UNDO_PREFIX, prefix)
            .with(env::UNDO_REVISION_BEFORE, before.to_string())
    }

    async fn stir(&mut self, prefix: &str, random: &mut fastrand::Rng) -> i64 {
        for _ in 0..60 {
            let key = format!("{prefix}{}", random.u8(..40));
            match random.u8(..3) {
                0 => _ = self.etcd.client.delete(key, None).await.unwrap(),
                _ => self.etcd.put(&key, &random.u8(..3).to_string()).await,
            }
        }
        self.etcd.revision().await
    }

    async fn delete_all(&mut self, prefix: &str) -> i64 {
        let all = Some(DeleteOptions::new().with_prefix());
        self.etcd.client.delete(prefix, all).await.unwrap();
        self.etcd.revision().await
    }
}

/// Writes some of the keys until it is told to end. Returns the last that it wrote to each.
async fn interfere(mut client: Client, prefix: String, seed: u64, ends: Arc<AtomicBool>) -> Keys {
    let (mut random, mut written) = (fastrand::Rng::with_seed(seed), Keys::new());
    while !ends.load(Ordering::Relaxed) {
        let key = format!("{prefix}{}", random.u8(..10) * 4);
        let value = format!("client {}", random.u64(..));
        client.put(&*key, &*value, None).await.unwrap();
        written.insert(key, value);
        pause(5).await;
    }
    written
}

#[tokio::test]
async fn each_mode_agrees_with_a_model_while_a_client_writes() {
    let (mut site, scratch) = (Site::start("3.6").await, TempDir::new().unwrap());
    let _follower = Follower::start(site.log()).await;
    for seed in 0..6 {
        let mode = ["Missing", "Changed", "Exact"][seed as usize % 3];
        let (prefix, mut random) = (format!("/{seed}/"), fastrand::Rng::with_seed(seed));
        site.stir(&prefix, &mut random).await;
        if seed == 3 {
            site.snapshot("later").stores();
        }
        let then = site.stir(&prefix, &mut random).await;
        site.stir(&format!("/{seed}0"), &mut random).await;
        let before = site.stir(&prefix, &mut random).await;
        site.until_logged(before).await;

        let ends = Arc::new(AtomicBool::new(false));
        let client = site.etcd.client.clone();
        let writer = tokio::spawn(interfere(
            client.clone(),
            prefix.clone(),
            seed,
            ends.clone(),
        ));
        let undo = site.undo(&scratch, &prefix, then, before);
        let undo = move || undo.with(env::UNDO_MODE, mode).succeeds();
        let done = counts(tokio::task::spawn_blocking(undo).await.unwrap());
        ends.store(true, Ordering::Relaxed);

        let past = keys(&client, &prefix, then).await;
        let mut model = keys(&client, "", before).await;
        model.retain(|key, _| mode != "Exact" || !key.starts_with(&prefix));
        for (key, value) in past {
            if mode != "Missing" || !model.contains_key(&key) {
                model.insert(key, value);
            }
        }
        model.extend(writer.await.unwrap());
        assert_eq!(keys(&client, "", 0).await, model, "seed {seed}: {done:?}");
        assert_eq!((done.source_revision, done.revision_before), (then, before));
    }
}

#[tokio::test]
async fn an_undo_minds_leases_does_nothing_twice_and_can_be_undone() {
    let (mut site, scratch) = (Site::start("3.6").await, TempDir::new().unwrap());
    let _follower = Follower::start(site.log()).await;
    let mut client = site.etcd.client.clone();
    for (key, lease) in [("/a/ended", 1), ("/a/held", 2)] {
        let id = Some(etcd_client::LeaseGrantOptions::new().with_id(lease));
        client.lease_grant(3_600, id).await.unwrap();
        let leased = Some(PutOptions::new().with_lease(lease));
        client.put(key, "", leased).await.unwrap();
    }
    site.put("/a/plain").await;
    let then = site.put("/a/taken").await;
    client.lease_revoke(1).await.unwrap();
    let before = site.delete_all("/a/").await;
    site.etcd.put("/a/taken", "by a client").await;
    site.until_logged(before).await;
    let untouched = site.etcd.revision().await;

    let undo = |then, before| site.undo(&scratch, "/a/", then, before);
    undo(untouched + 100, before).gets_refused("revision");
    let elsewhere = undo(then, before).with(env::CLUSTER_ID, "0123456789abcdef");
    elsewhere.gets_refused("0123456789abcdef");
    let dry = undo(then, untouched).with(env::UNDO_DRY_RUN, "true");
    assert_eq!(counts(dry.succeeds()).created, 2);
    assert_eq!(rows(&client, 0).await, rows(&client, untouched).await);

    // The second run stands for one that follows a crash.
    for _ in 0..2 {
        let done = counts(undo(then, before).succeeds());
        let all = (done.created, done.lease_ended, done.changed_meanwhile);
        assert_eq!(all, (2, 1, 1));
        let left = rows(&client, 0).await.into_iter();
        let left = left.map(|(key, _, [.., version, lease])| (key, version, lease));
        let expected = [("/a/held", 1, 2), ("/a/plain", 1, 0), ("/a/taken", 1, 0)];
        assert!(left.eq(expected.map(|(key, version, lease)| (key.into(), version, lease))));
    }

    site.until_logged(untouched).await;
    let back = undo(untouched, untouched + 2).with(env::UNDO_MODE, "Exact");
    assert_eq!(counts(back.succeeds()).deleted, 2);
    assert_eq!(rows(&client, 0).await, rows(&client, untouched).await);
}

#[tokio::test]
async fn a_killed_undo_resumes_and_brings_back_no_key_that_a_client_has_deleted_since() {
    const COUNT: usize = 2_000;
    let (mut site, scratch) = (Site::start("3.6").await, TempDir::new().unwrap());
    let follower = Follower::start(site.log()).await;
    let mut client = site.etcd.client.clone();
    let key = |number: usize| format!("/a/{number:04}");
    for first in (0..COUNT).step_by(100) {
        let puts = (first..first + 100).map(|it| TxnOp::put(key(it), "", None));
        let puts = Txn::new().and_then(Vec::from_iter(puts));
        client.txn(puts).await.unwrap();
    }
    let then = site.etcd.revision().await;
    for is_compacted in [false, true] {
        let before = site.delete_all("/a/").await;
        site.until_logged(before).await;
        let killed = site.undo(&scratch, "/a/", then, before).spawn();
        while client.get(key(0), None).await.unwrap().count() == 0 {
            pause(1).await;
        }
        drop(killed);
        // One that it has put back, and one that it has yet to.
        client.delete(key(0), None).await.unwrap();
        site.put(&key(COUNT - 1)).await;
        client.delete(key(COUNT - 1), None).await.unwrap();
        if is_compacted {
            let last = site.put("/b").await;
            site.until_logged(last).await;
            client.compact(last, None).await.unwrap();
        }
        let done = counts(site.undo(&scratch, "/a/", then, before).succeeds());
        assert_eq!(done.changed_meanwhile, 2, "{done:?}");
        let mut left = rows(&client, 0).await;
        left.retain(|(key, ..)| key.starts_with(b"/a/"));
        let left = left
            .into_iter()
            .map(|(key, _, [.., version, _])| (key, version));
        assert!(left.eq((1..COUNT - 1).map(|it| (key(it).into(), 1))));
    }

    follower.stop();
    let before = site.delete_all("/a/").await;
    site.put("/b").await;
    let last = site.put("/c").await;
    client.compact(last, None).await.unwrap();
    let blind = site.undo(&scratch, "/a/", then, before);
    blind.gets_refused("create a new EtcdKeyRestore");
    assert_eq!(site.etcd.revision().await, last);
}

#[tokio::test]
async fn history_and_diff_read_an_encrypted_log_that_etcd_has_compacted() {
    let (mut site, scratch) = (Site::start("3.6").await, TempDir::new().unwrap());
    let (age, since) = (AgeKey::new(), rfc3339(now()));
    let _follower = Follower::start(age.seal(site.log())).await;
    for number in 0..12 {
        site.put(&format!("/a/maps/{number}")).await;
    }
    let then = site.put("/a/kept").await;
    let deleted = site.delete_all("/a/maps/").await;
    site.etcd.put("/a/kept", "other").await;
    site.put("/a/new").await;
    let last = site.put("/b").await;
    site.until_logged(last).await;
    site.etcd.client.compact(last, None).await.unwrap();

    let history = |flags: &[&str]| {
        let answer = Run::answer("key-log", |mut run| {
            run.command.args(flags).arg(format!("--since={since}"));
            (run.s3(&site.minio, FOLDER)).with(env::IDENTITY, &age.identity)
        });
        assert!(answer["Ok"].is_object(), "{answer}");
        answer["Ok"]["lines"].clone()
    };
    let lines = history(&["--key=/a/", "--prefix"]);
    assert_eq!(lines.as_array().unwrap().len(), 16, "{lines}");
    let line = ["what", "key", "count", "revision", "value"].map(|it| &lines[13][it]);
    assert_eq!(
        json!(line),
        json!(["delete", "/a/maps/", 12, deleted, null])
    );
    assert_eq!(history(&["--key=/a/kept", "--values"])[1]["value"], "other");

    let diff = Run::answer("diff", |mut run| {
        run.command.arg("--prefix=/a/");
        (site.comparing(run, &scratch, then)).with(env::IDENTITY, &age.identity)
    });
    let found = ["deleted", "changed", "added"].map(|it| &diff["Ok"][it]);
    assert_eq!(json!(found), json!([12, 1, 1]), "{diff}");
}
