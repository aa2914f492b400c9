//! A restore that keeps following, and its promotion.

use std::net::SocketAddr;

use backup::{Following, env};
use etcd_client::{Txn, TxnOp};

use super::merging::merging;
use super::{Follower, Site, first_revision, pause, quick, rows};
use crate::etcd::Seed;
use crate::minio::curl;
use crate::process::{eventually, free_address};
use crate::run::{Run, Running};

struct Standby {
    running: Running,
    address: SocketAddr,
}

impl Standby {
    fn start(restore: Run) -> Self {
        let address = free_address();
        let mut run =
            (restore.with(env::FOLLOW, "true")).with(env::STANDBY_PORT, address.port().to_string());
        run.command.arg(format!("--standby-host={}", address.ip()));
        let running = run.spawn();
        Self { running, address }
    }

    async fn reaches(&self, site: &Site, revision: i64) {
        eventually(&format!("the standby is at {revision}"), async || {
            let url = format!("http://{}/standby", self.address);
            let answer = serde_json::from_slice(&curl().arg(url).output().unwrap().stdout);
            answer.is_ok_and(|it: Following| {
                it.revision == revision && it.cluster_id == site.cluster_id
            })
        })
        .await;
    }

    fn stop(self) {
        self.running.terminate();
        self.running.ends();
    }
}

async fn holds(seed: Seed, site: &Site, revision: i64) {
    let promoted = seed.start().await;
    let first = first_revision(&promoted.client).await;
    assert!(first >= revision + 1_000_000_000);
    let expected = rows(&site.etcd.client, revision).await;
    assert_eq!(rows(&promoted.client, first).await, expected);
}

#[tokio::test]
async fn a_standby_crosses_a_restart_and_a_gap_and_takes_the_last_segments() {
    let (mut site, seed) = (Site::start("3.6").await, quick("3.6"));
    let standby = Standby::start(site.restore(&seed));
    let log = Follower::start(site.log()).await;
    let revision = site.put("a").await;
    standby.reaches(&site, revision).await;

    standby.stop();
    site.etcd.client.delete("a", None).await.unwrap();
    let revision = site.put("b").await;
    let standby = Standby::start(site.restore(&seed));
    standby.reaches(&site, revision).await;

    log.stop();
    site.put("in the gap").await;
    let compacted = site.put("in it too").await;
    site.etcd.client.compact(compacted, None).await.unwrap();
    let _log = Follower::start(site.log()).await;
    let revision = site.put("c").await;
    standby.reaches(&site, revision).await;

    standby.stop();
    // A defragmentation commits every 10,000 keys, and this many end on bbolt's second meta page.
    for batch in 0..150 {
        let puts = (0..100).map(|it| TxnOp::put(format!("{batch}/{it}"), "", None));
        let puts = Txn::new().and_then(Vec::from_iter(puts));
        site.etcd.client.txn(puts).await.unwrap();
    }
    let revision = site.put("d").await;
    site.until_logged(revision).await;
    // Only the standby's own data can do now.
    site.snapshots().iter().for_each(|it| site.minio.delete(it));
    assert_eq!(site.restore(&seed).restores(), revision);
    holds(seed, &site, revision).await;
}

#[tokio::test]
async fn a_standby_loses_nothing_to_the_compactions_that_it_follows_through() {
    let (mut site, seed) = (Site::start("3.6").await, quick("3.6"));
    let standby = Standby::start(site.restore(&seed));
    let _log = Follower::start(site.log()).await;
    let mut revision = site.put("first").await;
    standby.reaches(&site, revision).await;
    // It compacts after each 32 MiB.
    for round in 0..35 {
        site.etcd.grow_by_mib(2).await;
        revision = site.put(&format!("round{round}")).await;
    }
    standby.reaches(&site, revision).await;

    standby.stop();
    site.snapshots().iter().for_each(|it| site.minio.delete(it));
    assert_eq!(site.restore(&seed).restores(), revision);
    holds(seed, &site, revision).await;
}

#[tokio::test]
async fn a_standby_follows_a_recovered_source_and_needs_no_store_to_be_promoted() {
    let (mut site, seed) = (Site::start("3.6").await, quick("3.6"));
    let log = Follower::start(site.log()).await;
    let standby = Standby::start(site.restore(&seed));
    let kept = site.put("kept").await;
    let dropped = site.put("dropped").await;
    standby.reaches(&site, dropped).await;
    log.stop();

    let target = (env::TARGET_REVISION, &*kept.to_string());
    let recovered = site.comes_back(&[target], kept).await;
    let ancestor = site.cluster_id;
    let mut site = Site::with(recovered, site.minio).await;
    let _log = Follower::start(site.log().with(env::ANCESTOR_IDS, ancestor)).await;
    let revision = site.put("after").await;
    standby.reaches(&site, revision).await;

    standby.stop();
    let stranger = site
        .restore(&seed)
        .with(env::TARGET_CLUSTER_ID, "0123456789abcdef");
    stranger.gets_refused("0123456789abcdef");
    let nowhere = format!("http://{}", free_address());
    let promotion = site.restore(&seed).with(env::S3_ENDPOINT, nowhere);
    assert_eq!(promotion.restores(), revision);
    holds(seed, &site, revision).await;
}

#[tokio::test]
async fn a_standby_that_was_away_crosses_merged_segments_and_pruning() {
    let (mut site, seed) = (Site::start("3.6").await, quick("3.6"));
    let _log = Follower::start(merging(site.log())).await;
    let standby = Standby::start(site.restore(&seed));
    let revision = site.put("a").await;
    standby.reaches(&site, revision).await;
    standby.stop();

    let merged = site.put("merged").await;
    site.until_logged(merged).await;
    let mut revision = merged;
    while site.segments().iter().any(|it| it.first <= merged) {
        revision = site.put("b").await;
        pause(200).await;
    }
    let standby = Standby::start(site.restore(&seed));
    standby.reaches(&site, revision).await;
    standby.stop();

    let pruned = site.put("pruned").await;
    site.until_logged(pruned).await;
    revision = site.put("c").await;
    site.until_logged(revision).await;
    let scheduled = site.snapshot("z").with(env::SCHEDULED, "true");
    scheduled.with(env::KEEP_COUNT, "1").stores();
    assert!(site.segments().iter().all(|it| it.first > pruned));
    assert!(site.bundles().iter().all(|it| it.span.first > merged));
    let revision = site.put("d").await;
    let standby = Standby::start(site.restore(&seed));
    standby.reaches(&site, revision).await;
    standby.stop();
    assert_eq!(site.restore(&seed).restores(), revision);
    holds(seed, &site, revision).await;
}

#[tokio::test]
async fn a_promotion_that_names_one_file_restores_that_file() {
    let (mut site, seed) = (Site::start("3.6").await, quick("3.6"));
    let _log = Follower::start(site.log()).await;
    let first = site.snapshots().remove(0);
    let standby = Standby::start(site.restore(&seed));
    let revision = site.put("a").await;
    standby.reaches(&site, revision).await;
    standby.stop();
    assert_eq!(Run::restore(&seed).s3(&site.minio, &first).restores(), 1);
}
