//! Old segments are merged into bundles, and nothing is lost by it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};

use backup::{BundleName, Report, env};
use tempfile::TempDir;

use super::{Follower, Site, now, pause, quick, rfc3339};
use crate::etcd::{Etcd, Seed};
use crate::gateway::{self, s3_error};
use crate::process::eventually;
use crate::run::{MANAGER, Run};
use crate::shelf::{AgeKey, Cluster, FOLDER, Shelf};

pub fn merging(log: Run) -> Run {
    log.with(env::BUNDLE_SECONDS, "1")
}

/// An encrypted log is merged without its key, restored and pruned.
pub async fn round_trip(shelf: &Shelf, etcd: &mut Etcd) {
    let (cluster, key) = (Cluster::of(etcd).await, AgeKey::new());
    let log = cluster.backup(shelf.at(Run::of(MANAGER, "change-log"), FOLDER), "log");
    let log = key.seal(merging(log)).with(env::ENDPOINTS, &cluster.url);
    let follower = Follower::start(log.with(env::FLUSH_MILLISECONDS, "100")).await;
    for step in 0..30 {
        etcd.put("step", &step.to_string()).await;
        pause(100).await;
    }
    let bundles = || shelf.files(&cluster.path("log/merged"));
    eventually("there are bundles", async || bundles().len() >= 2).await;
    follower.stop();

    let seed = Seed::new("3.6");
    shelf
        .restore(&seed, FOLDER)
        .with(env::IDENTITY, &key.identity)
        .restores();
    assert!(seed.start().await.contents().await == etcd.contents().await);
    etcd.put("step", "last").await;
    shelf
        .backup(&cluster, "z")
        .with(env::KEEP_COUNT, "1")
        .stores();
    assert_eq!(bundles(), [""; 0]);
}

impl Site {
    pub fn bundles(&self) -> Vec<BundleName> {
        let name = |key: &String| BundleName::parse(key.rsplit('/').next()?);
        self.minio.keys().iter().filter_map(name).collect()
    }

    /// Logs writes for some seconds, and merges none. Returns each revision, and a time of it.
    async fn unmerged(&mut self) -> Vec<(i64, u64)> {
        let follower = Follower::start(self.log()).await;
        let mut points = Vec::new();
        for step in 0..16 {
            let revision = self.put(&format!("key {}", step % 5)).await;
            self.until_logged(revision).await;
            points.push((revision, now()));
            pause(200).await;
        }
        follower.stop();
        points
    }

    async fn until_merged(&self, revision: i64) {
        let is_merged = async || self.segments().iter().all(|it| it.last > revision);
        eventually("the segments are merged", is_merged).await;
    }
}

#[tokio::test]
async fn a_crash_at_any_request_loses_no_revision_and_no_second() {
    let mut site = Site::start("3.6").await;
    let points = site.unmerged().await;
    let (last, loose) = (points[15].0, site.segments().len());
    let seed = || quick("3.6");
    // Each run is killed one request further into merging, after the store has carried it out.
    for survived in 0..9 {
        let (url, count, (fatal, reached)) =
            (site.minio.url.clone(), AtomicUsize::new(0), mpsc::channel());
        let cutting = gateway::serve(move |request| {
            let is_merging = request.is("DELETE", "") || request.is("", ".bundle");
            let number = is_merging.then(|| count.fetch_add(1, SeqCst));
            let answer = (number <= Some(survived)).then(|| request.pass_to(&url));
            if number >= Some(survived) {
                _ = fatal.send(());
                return s3_error(503, "SlowDown");
            }
            answer.unwrap()
        });
        let running = merging(site.log()).with(env::S3_ENDPOINT, cutting).spawn();
        let is_over =
            async || reached.try_recv().is_ok() || site.segments().iter().all(|it| it.last >= last);
        eventually("the request is reached", is_over).await;
        drop(running);
        assert_eq!(site.restore(&seed()).restores(), last, "after {survived}");
    }
    let follower = Follower::start(merging(site.log())).await;
    site.until_merged(points[11].0).await;
    follower.stop();
    assert!(site.bundles().len() < loose);
    assert_eq!(site.snapshots().len(), 1);
    for (revision, time) in points.into_iter().step_by(3) {
        site.comes_back(&[(env::TARGET_REVISION, &revision.to_string())], revision)
            .await;
        let fresh = seed();
        let by_time = site.restore(&fresh).with(env::TARGET_TIME, rfc3339(time));
        assert_eq!(by_time.restores(), revision);
    }
}

#[tokio::test]
async fn a_restore_follows_segments_that_are_merged_under_it() {
    let mut site = Site::start("3.6").await;
    let points = site.unmerged().await;
    let ((arrived, has_listed), (go_on, held)) = (mpsc::channel(), mpsc::channel::<()>());
    let held = Mutex::new(held);
    let slow = gateway::before(&site.minio.url, move |request| {
        if request.is("GET", ".db") {
            _ = arrived.send(());
            _ = held.lock().unwrap().recv();
        }
        None
    });
    let seed = quick("3.6");
    let restore = site.restore(&seed).with(env::S3_ENDPOINT, slow).spawn();
    has_listed.recv().unwrap();
    let follower = Follower::start(merging(site.log())).await;
    site.until_merged(points[9].0).await;
    follower.stop();
    drop(go_on);
    assert!(
        matches!(restore.succeeds(), Report::Restored { revision, .. } if revision == points[15].0)
    );
}

#[tokio::test]
async fn nothing_is_deleted_for_a_bundle_that_does_not_read_back_and_a_damaged_one_is_named() {
    let mut site = Site::start("3.6").await;
    let points = site.unmerged().await;
    let (loose, url) = (site.segments(), site.minio.url.clone());
    let (is_lying, lies) = (
        Arc::new(AtomicBool::new(true)),
        Arc::new(AtomicUsize::new(0)),
    );
    let (lying, counted) = (is_lying.clone(), lies.clone());
    let unreliable = gateway::serve(move |request| {
        let mut answer = request.pass_to(&url);
        if lying.load(SeqCst) && request.is("GET", ".bundle") && answer.starts_with(b"HTTP/1.1 200")
        {
            *answer.last_mut().unwrap() ^= 1;
            counted.fetch_add(1, SeqCst);
        }
        answer
    });
    let follower = Follower::start(merging(site.log()).with(env::S3_ENDPOINT, unreliable)).await;
    eventually("it has tried a few times", async || lies.load(SeqCst) > 3).await;
    assert!(site.segments().starts_with(&loose));
    is_lying.store(false, SeqCst);
    site.until_merged(points[9].0).await;
    follower.stop();

    let bundle = *site
        .bundles()
        .iter()
        .rfind(|it| it.span.first <= points[9].0)
        .unwrap();
    let key = format!("{FOLDER}/{}/log/merged/{bundle}", site.cluster_id);
    let mut damaged = site.minio.get(&key);
    damaged[20] ^= 1;
    site.minio.put_bytes(&key, &damaged);
    site.restore(&quick("3.6")).gets_refused(&key);
    let before = bundle.span.first - 1;
    site.comes_back(&[(env::TARGET_REVISION, &before.to_string())], before)
        .await;
}

#[tokio::test]
async fn locked_segments_are_bundled_at_once_and_deleted_when_they_are_free() {
    let mut site = Site::start("3.6").await;
    let points = site.unmerged().await;
    let (loose, is_locked) = (site.segments(), Arc::new(AtomicBool::new(true)));
    let holds = is_locked.clone();
    let locking = gateway::before(&site.minio.url, move |request| {
        (holds.load(SeqCst) && request.is("DELETE", "")).then(|| s3_error(403, "AccessDenied"))
    });
    let follower = Follower::start(merging(site.log()).with(env::S3_ENDPOINT, locking)).await;
    let is_bundled = async || site.bundles().iter().any(|it| it.span.last >= points[9].0);
    eventually("later bundles are stored", is_bundled).await;
    assert!(site.segments().starts_with(&loose));
    is_locked.store(false, SeqCst);
    site.until_merged(points[9].0).await;
    follower.stop();
    assert!(
        site.bundles()
            .windows(2)
            .all(|it| it[1].span.first == it[0].span.last + 1)
    );
}

#[tokio::test]
async fn a_drill_also_proves_an_older_snapshot_and_its_log() {
    let mut site = Site::start("3.6").await;
    let points = site.unmerged().await;
    let (older, scratch) = (site.snapshots().remove(0), TempDir::new().unwrap());
    site.snapshot("newer").stores();
    let Report::Drilled(drill) = site.drill(&scratch).succeeds() else {
        panic!("no drill");
    };
    let point = drill.older.unwrap();
    assert!(older.ends_with(&point.file) && point.revision == points[15].0);
    site.minio.put(&older, "something else");
    site.drill(&scratch)
        .gets_refused("the latest state can be restored, but an older one cannot");
}
