//! A log that is behind: neither its history nor etcd's clients may suffer for it.

use std::fs;

use backup::env;
use tempfile::TempDir;

use super::gate::Gate;
use super::{Follower, Site, pause, quick};
use crate::process::eventually;

/// Events that etcd has sent to watchers.
fn events_sent(site: &Site) -> u64 {
    let url = format!("{}/metrics", site.etcd.url);
    let metrics = crate::minio::curl().arg(url).output().unwrap().stdout;
    let count = |line: &str| {
        line.strip_prefix("etcd_debugging_mvcc_events_total ")?
            .parse()
            .ok()
    };
    String::from_utf8(metrics)
        .unwrap()
        .lines()
        .find_map(count)
        .unwrap()
}

#[tokio::test]
async fn a_large_backlog_is_bridged_and_never_watched() {
    let mut site = Site::start("3.6").await;
    let follower = Follower::start(site.log()).await;
    let before = site.put("before").await;
    site.until_logged(before).await;
    follower.stop();
    let sent = events_sent(&site);
    site.etcd.grow_by_mib(40).await;
    // etcd counts a page as used once it has committed it.
    eventually("the database has grown", async || {
        let status = site.etcd.client.clone().status().await.unwrap();
        status.raft_used_db_size() > 40 << 20
    })
    .await;

    let _follower = Follower::start(site.log()).await;
    assert_eq!((events_sent(&site), site.snapshots().len()), (sent, 2));
    let last = site.put("last").await;
    site.until_logged(last).await;
    site.comes_back(&[], last).await;
    (site.restore(&quick("3.6")))
        .with(env::TARGET_REVISION, (before + 9).to_string())
        .gets_refused(&format!("revisions 1 to {before} ("));
}

#[tokio::test]
async fn a_snapshot_may_take_longer_than_etcd_keeps_its_history() {
    let mut site = Site::start("3.6").await;
    site.etcd.grow_by_mib(5).await;
    let gate = Gate::to(&site.minio.url);
    gate.slow_down();
    let mut client = site.etcd.client.clone();
    let compacting = tokio::spawn(async move {
        loop {
            let put = client.put("a", "", None).await.unwrap();
            let revision = put.header().unwrap().revision();
            pause(1_000).await;
            client.compact(revision - 1, None).await.unwrap();
        }
    });
    let _follower = Follower::start(site.log().with(env::S3_ENDPOINT, &gate.url)).await;
    compacting.abort();
    assert!(compacting.await.unwrap_err().is_cancelled());
    pause(500).await;
    let last = site.put("last").await;
    site.until_logged(last).await;
    assert_eq!(site.snapshots().len(), 1);
    site.assert_no_gap_and_no_repeat();
    site.comes_back(&[], last).await;
}

#[tokio::test]
async fn the_spool_keeps_what_etcd_compacts_while_the_store_is_down() {
    let mut site = Site::start("3.6").await;
    let (gate, spool) = (Gate::to(&site.minio.url), TempDir::new().unwrap());
    let spooled = || fs::read_dir(&spool).unwrap().count();
    fs::write(spool.path().join("spooled-by-a-killed-run"), "").unwrap();
    let log = site.log().with(env::S3_ENDPOINT, &gate.url);
    let follower = Follower::start(log.with(env::SPOOL_DIR, spool.path())).await;
    assert_eq!(spooled(), 0);

    gate.set_closed(true);
    site.etcd.grow_by_mib(16).await;
    let middle = site.put("middle").await;
    follower.until_ready(false).await;
    eventually("the changes are spooled", async || spooled() >= 6).await;
    // Long enough for a log without room to have closed its watch.
    pause(3_000).await;
    let last = site.put("last").await;
    site.etcd.client.compact(middle, None).await.unwrap();

    gate.set_closed(false);
    follower.until_ready(true).await;
    site.until_logged(last).await;
    assert_eq!((site.snapshots().len(), spooled()), (1, 0));
    site.assert_no_gap_and_no_repeat();
    (site.comes_back(&[(env::TARGET_REVISION, &middle.to_string())], middle)).await;
}

#[tokio::test]
async fn a_spool_that_cannot_be_written_loses_nothing() {
    let mut site = Site::start("3.6").await;
    let (gate, folder) = (Gate::to(&site.minio.url), TempDir::new().unwrap());
    let log = site.log().with(env::S3_ENDPOINT, &gate.url);
    let follower = Follower::start(log.with(env::SPOOL_DIR, folder.path().join("absent"))).await;
    gate.set_closed(true);
    site.etcd.grow_by_mib(12).await;
    pause(3_000).await;
    gate.set_closed(false);
    let last = site.put("last").await;
    site.until_logged(last).await;
    follower.running.terminate();
    let (code, output) = follower.running.ends();
    assert!(
        code == Some(0) && output.contains("cannot spool") && output.contains("has no room"),
        "{output}"
    );
    site.assert_no_gap_and_no_repeat();
    site.comes_back(&[], last).await;
}

#[tokio::test]
async fn no_segment_is_stored_before_the_snapshot_that_it_follows() {
    let mut site = Site::start("3.6").await;
    site.etcd.grow_by_mib(20).await;
    let (gate, spool) = (Gate::to(&site.minio.url), TempDir::new().unwrap());
    gate.slow_down();
    let log = site
        .log()
        .with(env::S3_ENDPOINT, &gate.url)
        .with(env::SPOOL_DIR, spool.path());
    let follower = Follower::spawn(log.with(env::COMPRESSION, "none"));
    eventually("a segment is spooled", async || {
        site.etcd
            .client
            .kv_client()
            .put("a", vec![0; 200_000], None)
            .await
            .unwrap();
        fs::read_dir(&spool).unwrap().count() > 0
    })
    .await;
    follower.stop();
    assert_eq!((site.segments(), site.snapshots()), (vec![], vec![]));
    assert_eq!(fs::read_dir(&spool).unwrap().count(), 0);
}
