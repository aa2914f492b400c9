//! Which point a restore goes to, and which it refuses.

use backup::{Report, env};
use etcd_client::DeleteOptions;
use tempfile::TempDir;

use super::gate::Gate;
use super::{Follower, Site, now, pause, quick, rfc3339};
use crate::etcd::Etcd;
use crate::gateway;
use crate::minio::Minio;
use crate::process::names_in;
use crate::run::Run;

#[tokio::test]
async fn a_time_undoes_a_delete_but_only_where_the_log_was_watching() {
    let mut site = Site::start("3.6").await;
    let too_early = now();
    let follower = Follower::start(site.log()).await;
    let before = site.put("a").await;
    site.until_logged(before).await;
    let just_before = rfc3339(now());
    let all = Some(DeleteOptions::new().with_all_keys());
    site.etcd.client.delete("", all).await.unwrap();
    site.until_logged(before + 1).await;
    follower.stop();

    let missed = site.put("while it is down").await;
    pause(2_100).await;
    let unwatched = now();
    Follower::start(site.log()).await.stop();

    let restored = (site.comes_back(&[(env::TARGET_TIME, &just_before)], before)).await;
    assert_eq!(restored.contents().await.len(), 1);
    let seed = quick("3.6");
    let at = |time| site.restore(&seed).with(env::TARGET_TIME, rfc3339(time));
    at(unwatched).gets_refused(&format!("revision {} holds", missed - 1));
    at(unwatched).gets_refused(&format!("revision {missed} holds"));
    at(too_early).gets_refused("the change log begins later");
    at(now() + 60_000).gets_refused("the change log ends before");
    let both = at(unwatched).with(env::TARGET_REVISION, "2");
    both.gets_refused("only one of");
    assert!(names_in(&seed.data_dir).is_empty());
}

#[tokio::test]
async fn nothing_behind_a_damaged_or_missing_segment_is_restored() {
    let mut site = Site::start("3.5").await;
    let follower = Follower::start(site.log()).await;
    for key in ["2", "3", "4"] {
        let revision = site.put(key).await;
        site.until_logged(revision).await;
    }
    follower.stop();
    let holds_3 = site
        .segments()
        .into_iter()
        .find(|it| (it.first, it.last) == (3, 3));
    let (key, seed) = (site.key_of(holds_3.unwrap()), quick("3.5"));
    let to = |revision: &str| site.restore(&seed).with(env::TARGET_REVISION, revision);
    to("5").gets_refused("revisions 1 to 4 (");

    let mut flipped = site.minio.get(&key);
    flipped[60] ^= 1;
    site.minio.put_bytes(&key, &flipped);
    to("").gets_refused("does not match its checksum");
    to("4").gets_refused("revisions 1 to 2 (");
    let scratch = TempDir::new().unwrap();
    site.drill(&scratch).gets_refused(&key);
    site.minio.delete(&key);
    to("").gets_refused("revisions 1 to 2 (");
    to("3").gets_refused("revisions 1 to 2 (");
    assert!(names_in(&seed.data_dir).is_empty() && names_in(&scratch).is_empty());
    site.comes_back(&[(env::TARGET_REVISION, "2")], 2).await;

    site.minio.put(&site.snapshots()[0], "something else");
    site.drill(&scratch).gets_refused(&site.snapshots()[0]);
}

/// An etcd that is founded again at the same address has the same cluster ID.
#[tokio::test]
async fn the_log_of_another_history_is_refused() {
    let mut site = Site::start("3.6").await;
    site.put("old").await;
    let follower = Follower::start(site.log()).await;
    let before = site.put("new").await;
    site.etcd.client.delete("old", None).await.unwrap();
    site.until_logged(before + 1).await;
    follower.stop();
    let keys = site.minio.keys();
    for key in keys.iter().filter(|key| !key.contains("/log/")) {
        site.minio.delete(key);
    }

    let mut twin = site.etcd.stop();
    twin.data_dir = TempDir::new().unwrap();
    let mut site = Site::with(twin.start().await, site.minio).await;
    site.put("other").await;
    site.snapshot("twin").stores();
    let seed = quick("3.6");
    let refusal = format!("does not belong to the snapshot; restore revision {before} or");
    site.restore(&seed).gets_refused(&refusal);
    assert!(names_in(&seed.data_dir).is_empty());
}

#[tokio::test]
async fn without_a_log_only_snapshots_are_points() {
    let (mut etcd, volume) = (Etcd::start("3.6").await, TempDir::new().unwrap());
    let status = etcd.client.status().await.unwrap();
    let cluster_id = format!("{:016x}", status.header().unwrap().cluster_id());
    let too_early = rfc3339(now());
    let snapshot = |etcd: &Etcd, name| {
        let run = Run::snapshot(&etcd.url).volume(&volume, "f");
        let run = run
            .with(env::IN_FOLDER, "true")
            .with(env::CLUSTER_ID, &cluster_id);
        run.with(env::SNAPSHOT_NAME, name).stores();
    };
    snapshot(&etcd, "at-4");
    etcd.put("5", "").await;
    etcd.put("6", "").await;
    let between = rfc3339(now());
    snapshot(&etcd, "at-6");

    let file = format!("f/{cluster_id}/at-4.db");
    let (time, revision) = (env::TARGET_TIME, env::TARGET_REVISION);
    for (source, variable, value, expected) in [
        ("f", time, "", Ok(6)),
        ("f", time, &between, Ok(4)),
        ("f", revision, "4", Ok(4)),
        ("f", revision, "5", Err("revision 4 (")),
        ("f", time, &too_early, Err("no snapshot had ended")),
        ("f", time, "yesterday", Err("RFC 3339")),
        ("f", env::TARGET_CLUSTER_ID, "ab", Err(&*cluster_id)),
        (&file, revision, "4", Ok(4)),
        (&file, time, &between, Ok(4)),
        (&file, revision, "6", Err("holds revision 4")),
        (&file, time, &too_early, Err("was taken at")),
        (&file, env::TARGET_CLUSTER_ID, "ab", Err("00000000000000ab")),
    ] {
        let seed = quick("3.6");
        let run = Run::restore(&seed)
            .volume(&volume, source)
            .with(variable, value);
        match expected {
            Ok(revision) => assert_eq!(run.restores(), revision, "{source} {value}"),
            Err(words) => run.gets_refused(words),
        }
    }
}

#[tokio::test]
async fn only_a_folder_that_is_provably_empty_starts_empty() {
    let (minio, seed) = (Minio::start().await, quick("3.6"));
    let restore = || Run::restore(&seed).s3(&minio, "team/etcd");
    let or_empty = || restore().with(env::IF_NO_BACKUP, "StartEmpty");
    restore().gets_refused("no backup");
    or_empty()
        .with(env::TARGET_REVISION, "7")
        .gets_refused("no backup");
    or_empty()
        .with(env::S3_BUCKET, "absent")
        .gets_refused("absent");
    or_empty()
        .with(env::SECRET_ACCESS_KEY, "wrong")
        .gets_refused("team/etcd");
    let gate = Gate::to(&minio.url);
    gate.set_closed(true);
    or_empty()
        .with(env::S3_ENDPOINT, &gate.url)
        .may_be_retried("team/etcd");

    let nothing = Report::Restored {
        revision: 0,
        time: None,
        cluster_id: None,
        passed_over: None,
    };
    assert_eq!(or_empty().succeeds(), nothing);
    assert!(names_in(&seed.data_dir).is_empty());
    assert!(seed.start().await.contents().await.is_empty());
}

#[tokio::test]
async fn an_older_snapshot_stands_in_for_a_damaged_one_if_the_log_makes_up_for_it() {
    let mut site = Site::start("3.6").await;
    let follower = Follower::start(site.log()).await;
    let held = site.put("in the newest").await;
    let newest = site.snapshot("newest").stores().uri;
    site.until_logged(held).await;
    let last = site.put("after it").await;
    site.until_logged(last).await;
    follower.stop();
    let key = newest.strip_prefix("s3://backups/").unwrap();
    site.minio.put(key, "something else");

    site.comes_back(&[], last).await;
    let target = held.to_string();
    site.comes_back(&[(env::TARGET_REVISION, &target)], held)
        .await;
    let report = site.restore(&quick("3.6")).succeeds();
    assert!(
        matches!(&report, Report::Restored { passed_over: Some(uri), .. } if *uri == newest),
        "{report:?}"
    );
    site.drill(&TempDir::new().unwrap()).gets_refused(&newest);

    for segment in site.segments().into_iter().filter(|it| it.last >= held) {
        site.minio.delete(&site.key_of(segment));
    }
    site.restore(&quick("3.6")).gets_refused(&newest);
}

#[tokio::test]
async fn the_log_is_listed_only_as_far_as_the_target() {
    let mut site = Site::start("3.6").await;
    let follower = Follower::start(site.log()).await;
    let revision = site.put("a").await;
    site.until_logged(revision).await;
    let time = rfc3339(now());
    let later = site.put("b").await;
    site.until_logged(later).await;
    follower.stop();
    // A first page that goes on far past the target, and no second one.
    let heartbeat = |n| {
        let (first, last, time) = (later + 1, later, now() + n);
        let key = site.key_of(backup::SegmentName { first, last, time });
        format!("<Contents><Key>{key}</Key></Contents>")
    };
    let more = String::from_iter((0..900).map(|n| heartbeat(n * 1_000)));
    let url = site.minio.url.clone();
    let endless = gateway::serve(move |request| {
        if request.is("GET", "continuation-token") {
            return gateway::s3_error(400, "ListedTooFar");
        }
        let passed = request.pass_to(&url);
        if !request.is("GET", "start-after") || request.is("GET", "merged") {
            return passed;
        }
        let passed = String::from_utf8(passed).unwrap();
        let listing = passed.split_once("\r\n\r\n").unwrap().1;
        let end =
            format!("{more}<NextContinuationToken>n</NextContinuationToken></ListBucketResult>");
        let listing = listing.replace("<IsTruncated>false", "<IsTruncated>true");
        gateway::answer(200, &listing.replace("</ListBucketResult>", &end))
    });
    let store = (env::S3_ENDPOINT, &*endless);
    let number = revision.to_string();
    for target in [(env::TARGET_TIME, &*time), (env::TARGET_REVISION, &*number)] {
        site.comes_back(&[store, target], revision).await;
    }
    let seed = quick("3.6");
    let latest = site.restore(&seed).with(store.0, store.1);
    latest.gets_refused("ListedTooFar");
}
