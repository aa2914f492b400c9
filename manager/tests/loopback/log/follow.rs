//! The log through crashes and outages.

use backup::{EXIT_PERMANENT, Report, env};
use etcd_client::{DeleteOptions, Txn, TxnOp};
use tempfile::TempDir;

use super::gate::Gate;
use super::{Follower, Site, now, pause, quick, rfc3339};
use crate::cluster;
use crate::minio::Minio;
use crate::process::eventually;

#[tokio::test]
async fn it_resumes_after_a_kill_and_takes_a_snapshot_only_when_compacted_away() {
    let mut site = Site::start("3.6").await;
    for round in 0..3 {
        let killed = Follower::start(site.log()).await;
        for n in 0..30 {
            site.put(&format!("{round}/{n}")).await;
            pause(5).await;
        }
        drop(killed);
        site.put("while it is down").await;
    }
    // It holds the last write until it is told to stop.
    let follower = Follower::start(site.log().with(env::FLUSH_MILLISECONDS, "60000")).await;
    let before = site.put("held").await;
    pause(500).await;
    follower.stop();
    assert_eq!(site.segments().last().unwrap().last, before);
    site.assert_no_gap_and_no_repeat();
    assert_eq!(site.snapshots().len(), 1);
    site.comes_back(&[], before).await;

    let lost = site.put("lost").await;
    let compacted = site.put("compacted").await;
    site.etcd.client.compact(compacted, None).await.unwrap();
    let _follower = Follower::start(site.log()).await;
    assert_eq!(site.snapshots().len(), 2);
    let last = site.put("last").await;
    site.until_logged(last).await;
    site.comes_back(&[], last).await;
    (site.restore(&quick("3.6")))
        .with(env::TARGET_REVISION, lost.to_string())
        .gets_refused(&format!("revisions 1 to {before} ("));
}

#[tokio::test]
async fn it_outlasts_a_store_that_is_down_and_flushes_when_etcd_goes() {
    let mut site = Site::start("3.6").await;
    let gate = Gate::to(&site.minio.url);
    let follower = Follower::start(site.log().with(env::S3_ENDPOINT, &gate.url)).await;
    gate.set_closed(true);
    // More than it will hold, and more than one message of the watch.
    site.etcd.grow_by_mib(8).await;
    follower.until_ready(false).await;
    gate.set_closed(false);
    follower.until_ready(true).await;
    let revision = site.etcd.revision().await;
    site.until_logged(revision).await;
    drop(follower);

    site.etcd.grow_by_mib(5).await;
    let follower = Follower::start(site.log().with(env::FLUSH_MILLISECONDS, "60000")).await;
    let last = site.put("held").await;
    pause(500).await;
    let expected = site.etcd.contents().await;
    let seed = quick("3.6");
    let restore = site.restore(&seed);
    // A stand-in keeps the site whole.
    site.etcd = quick("3.6").start().await;
    follower.until_ready(false).await;
    site.until_logged(last).await;
    site.assert_no_gap_and_no_repeat();
    assert_eq!(restore.restores(), last);
    assert!(seed.start().await.contents().await == expected);
}

#[tokio::test]
async fn what_needs_a_person_ends_it_with_a_report() {
    let site = Site::start("3.6").await;
    for (variable, value, words) in [
        (env::S3_BUCKET, "absent", "absent"),
        (env::RECIPIENTS, "age1nonsense", env::RECIPIENTS),
        (
            env::CLUSTER_ID,
            "00000000000000ab",
            "not to 00000000000000ab",
        ),
        (env::FLUSH_MILLISECONDS, "soon", env::FLUSH_MILLISECONDS),
    ] {
        site.log().with(variable, value).gets_refused(words);
    }
    assert!(site.minio.keys().is_empty());
    site.snapshot("first").stores();
    let reader = site.minio.allowed_to(&["s3:GetObject", "s3:ListBucket"]);
    let denied = site.log().signed_by(&reader).spawn();
    denied.fails(EXIT_PERMANENT, "/log/");
}

#[tokio::test]
#[ignore = "long"]
async fn it_rests_when_idle_and_notices_silence() {
    let mut site = Site::start("3.6").await;
    let gate = Gate::to(&site.etcd.url);
    let log = site.log().with(env::ENDPOINTS, &gate.url);
    let _follower = Follower::start(log.with(env::FLUSH_MILLISECONDS, "1000")).await;
    let mut revision = 0;
    for _ in 0..5 {
        revision = site.put("a").await;
        site.until_logged(revision).await;
    }
    let (just_after, changes) = (rfc3339(now() + 1_000), site.segments().len());
    eventually("a heartbeat follows", async || {
        site.segments().len() > changes
    })
    .await;
    pause(8_000).await;
    assert_eq!(site.segments().len(), changes + 1);
    (site.comes_back(&[(env::TARGET_TIME, &just_after)], revision)).await;

    gate.silence();
    let revision = site.put("b").await;
    site.until_logged(revision).await;
    site.assert_no_gap_and_no_repeat();
}

#[tokio::test]
#[ignore = "long"]
async fn two_logs_at_once_do_no_harm() {
    let mut site = Site::start("3.6").await;
    let first = Follower::start(site.log()).await;
    let second = Follower::start(site.log().with(env::FLUSH_MILLISECONDS, "170")).await;
    let mut last = 0;
    for n in 0..100 {
        last = site.put(&format!("key/{}", n % 7)).await;
        pause(10).await;
    }
    site.until_logged(last).await;
    first.stop();
    second.stop();
    assert!(
        site.segments()
            .windows(2)
            .any(|it| it[1].first <= it[0].last)
    );
    site.comes_back(&[], last).await;
}

#[tokio::test]
#[ignore = "long"]
async fn it_leaves_a_member_that_dies_and_refuses_a_cluster_that_went_back() {
    let mut members = cluster::start("3.6", 3).await;
    let urls: Vec<_> = members.iter().map(|it| it.url.clone()).collect();
    cluster::lead(&mut members, 0).await;
    let mut site = Site::with(members.pop().unwrap(), Minio::start().await).await;
    let follower = Follower::start(site.log().with(env::ENDPOINTS, urls.join(","))).await;
    site.etcd.put("before", "").await;
    members.remove(0).kill();
    site.etcd.put("after", "").await;
    let last = site.etcd.revision().await;
    site.until_logged(last).await;
    follower.stop();
    site.assert_no_gap_and_no_repeat();
    site.comes_back(&[], last).await;

    // Wiped, a cluster of one comes back empty under the same ID.
    let mut site = Site::start("3.6").await;
    site.put("a").await;
    Follower::start(site.log()).await.stop();
    let log = site.log();
    let mut seed = site.etcd.kill();
    seed.data_dir = TempDir::new().unwrap();
    let wiped = seed.start().await;
    (log.with(env::ENDPOINTS, &wiped.url)).gets_refused("the two histories would mix");
}

async fn fill(site: &mut Site, prefix: &str, keys: usize) {
    for batch in 0..keys / 1_000 {
        let put = |n| TxnOp::put(format!("{prefix}/{batch:030}/{n:030}"), "v", None);
        let puts: Vec<_> = (0..1_000).map(put).collect();
        site.etcd
            .client
            .txn(Txn::new().and_then(puts))
            .await
            .unwrap();
    }
}

async fn delete_all(site: &mut Site, prefix: &str) -> i64 {
    let (client, before) = (site.etcd.client.clone(), site.etcd.revision().await);
    let all = Some(DeleteOptions::new().with_prefix());
    // On a busy machine etcd answers with a timeout, and deletes them all the same.
    let _ = client.kv_client().delete(prefix, all).await;
    eventually("the keys are deleted", async || {
        let read = client.kv_client().get("a", None).await;
        read.is_ok_and(|it| it.header().unwrap().revision() > before)
    })
    .await;
    before + 1
}

#[tokio::test]
#[ignore = "long"]
async fn a_large_revision_comes_in_fragments_and_a_huge_one_costs_a_snapshot() {
    // The time that etcd needs for a fragment grows with the square of its size. On a busy
    // machine one of the default size passes for silence.
    let seed = quick("3.6").with("--max-request-bytes=100000");
    let mut site = Site::of(seed.with("--max-txn-ops=1000")).await;
    let _follower = Follower::start(site.log().with(env::COMPRESSION, "zstd")).await;
    fill(&mut site, "large", 99_000).await;
    fill(&mut site, "huge", 150_000).await;
    let large = delete_all(&mut site, "large").await;
    site.until_logged(large).await;
    assert_eq!(site.snapshots().len(), 1);
    site.comes_back(&[], large).await;
    let scratch = TempDir::new().unwrap();
    let report = site.drill(&scratch).succeeds();
    assert!(matches!(report, Report::Drilled(drill) if drill.keys == 150_000));

    let just_before = rfc3339(now());
    pause(1_000).await;
    delete_all(&mut site, "huge").await;
    let last = site.put("last").await;
    site.until_logged(last).await;
    assert_eq!(site.snapshots().len(), 2);
    site.comes_back(&[], last).await;
    (site.comes_back(&[(env::TARGET_TIME, &just_before)], large)).await;
}
