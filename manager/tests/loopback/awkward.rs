//! What real stores do and MinIO does not: locks, archives, unsorted listings, keys and regions.

use std::fs::File;

use backup::env;

use crate::etcd::{Etcd, Seed};
use crate::gateway::{self, answer, s3_error};
use crate::minio::{KMS_KEY, Minio};
use crate::retention::{segment, snapshots};
use crate::run::Run;
use crate::shelf::{Cluster, FOLDER, Shelf, add_noise};
use crate::stores::round_trip;

fn denied(words: &str) -> Vec<u8> {
    let error = format!("<Code>AccessDenied</Code><Message>{words}</Message>");
    answer(403, &format!("<Error>{error}</Error>"))
}

/// Stands before a store, makes every file a century older, and lets `edit` change each listing.
fn relisting(url: &str, edit: fn(&mut Vec<&str>)) -> String {
    let url = url.to_owned();
    gateway::serve(move |request| {
        let passed = request.pass_to(&url);
        if !request.is("GET", "list-type") {
            return passed;
        }
        let passed = String::from_utf8(passed).unwrap();
        let aged = passed.replace("<LastModified>20", "<LastModified>19");
        let listing = aged.split_once("\r\n\r\n").unwrap().1;
        let (Some(start), Some(last)) = (listing.find("<Contents>"), listing.rfind("</Contents>"))
        else {
            return answer(200, listing);
        };
        let end = last + "</Contents>".len();
        let mut files = Vec::from_iter(listing[start..end].split_inclusive("</Contents>"));
        edit(&mut files);
        let parts = [&listing[..start], &files.concat(), &listing[end..]];
        answer(200, &parts.concat())
    })
}

#[tokio::test]
async fn a_bucket_that_demands_a_checksum_and_has_no_conditional_completion() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let locked = gateway::before(&minio.url, |request| {
        let head = request.head.to_lowercase();
        if request.is("PUT", "") && !head.contains("content-md5:") {
            return Some(s3_error(400, "InvalidRequest"));
        }
        let is_conditional = request.is("POST", "uploadId") && head.contains("if-none-match:");
        is_conditional.then(|| s3_error(400, "NotImplemented"))
    });
    let through = |run: Run| run.with(env::S3_ENDPOINT, &locked);
    round_trip(&Shelf::S3(minio), &mut etcd, 11, through).await;
}

#[tokio::test]
async fn one_locked_snapshot_keeps_no_other() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let holding = gateway::before(&minio.url, |request| {
        let is_held = request.is("DELETE", "/a.");
        is_held.then(|| denied("under a legal hold"))
    });
    let (shelf, cluster) = (Shelf::S3(minio), Cluster::of(&mut etcd).await);
    for name in ["a", "b"] {
        shelf.backup(&cluster, name).stores();
    }
    let backup = shelf.backup(&cluster, "c").with(env::KEEP_COUNT, "1");
    let left = backup.with(env::S3_ENDPOINT, holding).stores().folder;
    let trouble = left.unwrap().trouble.unwrap();
    assert!(trouble.contains("under a legal hold"), "{trouble}");
    assert_eq!(snapshots(&shelf, &cluster), "a c");
}

#[tokio::test]
async fn no_listing_gets_a_good_snapshot_deleted() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let backwards = relisting(&minio.url, |files| files.reverse());
    let forgetful = relisting(&minio.url, |files| {
        files.retain(|it| !it.contains("/a.manifest"));
    });
    let (shelf, cluster) = (Shelf::S3(minio), Cluster::of(&mut etcd).await);
    let backup = |name, store: &str, count: &str| {
        let run = shelf.backup(&cluster, name).with(env::S3_ENDPOINT, store);
        let stored = run.with(env::KEEP_COUNT, count).stores();
        assert_eq!(stored.folder.unwrap().trouble, None);
    };
    for (name, store) in [("a", &backwards), ("b", &backwards), ("c", &forgetful)] {
        backup(name, store, "9");
    }
    assert_eq!(snapshots(&shelf, &cluster), "a b c");

    let log = [segment(2, 3), segment(4, 4), segment(5, 5), segment(6, 6)];
    for file in &log {
        shelf.write(&cluster.path(&format!("log/{file}")), b"segment");
    }
    backup("d", &backwards, "2");
    assert_eq!(snapshots(&shelf, &cluster), "c d");
    assert_eq!(shelf.files(&cluster.path("log")), log[2..]);
}

#[tokio::test]
async fn archived_snapshots_are_passed_over_unless_they_are_the_newest() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let archiving = |name: &'static str| {
        gateway::before(&minio.url, move |request| {
            let is_archived = request.is("GET", name);
            is_archived.then(|| s3_error(403, "InvalidObjectState"))
        })
    };
    let (without_a, without_b) = (archiving("/a."), archiving("/b."));
    let (shelf, cluster) = (Shelf::S3(minio), Cluster::of(&mut etcd).await);
    shelf.backup(&cluster, "a").stores();
    etcd.put("in", "b").await;
    shelf.backup(&cluster, "b").stores();
    let seed = Seed::new("3.6");
    let restore = |store: &str| shelf.restore(&seed, FOLDER).with(env::S3_ENDPOINT, store);
    restore(&without_b).gets_refused("b.manifest.json: the object is archived");
    assert_eq!(restore(&without_a).restores(), 5);

    // Only the archived one needs the first segment, and it may be within the count.
    let log = [segment(5, 5), segment(6, 6)];
    for file in &log {
        shelf.write(&cluster.path(&format!("log/{file}")), b"segment");
    }
    for (name, count, kept, first) in [("c", "3", "a b c", 0), ("d", "2", "a c d", 1)] {
        let backup = shelf.backup(&cluster, name).with(env::KEEP_COUNT, count);
        let stored = backup.with(env::S3_ENDPOINT, &without_a).stores();
        assert_eq!(stored.folder.unwrap().trouble, None);
        assert_eq!(snapshots(&shelf, &cluster), kept);
        assert_eq!(shelf.files(&cluster.path("log")), log[first..]);
    }
}

#[tokio::test]
async fn what_is_withheld_never_gives_an_older_state_than_was_asked_for() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let mut heir = Etcd::start("3.6").await;
    let (cluster, heir) = (Cluster::of(&mut etcd).await, Cluster::of(&mut heir).await);
    let withholding = |path: String| {
        gateway::before(&minio.url, move |request| {
            let is_withheld = request.is("GET", &path);
            is_withheld.then(|| denied("the key is disabled"))
        })
    };
    let (without_b, without_all) = (withholding("/b.".into()), withholding(cluster.path("")));
    let shelf = Shelf::S3(minio);
    let restore = |seed: &Seed, store: &str| {
        let run = shelf.restore(seed, FOLDER);
        run.with(env::S3_ENDPOINT, store)
    };
    let seed = Seed::new("3.6");
    for name in ["a", "b"] {
        shelf.backup(&cluster, name).stores();
    }
    let (old, after_b) = (cluster.path("a.manifest.json"), jiff::Timestamp::now());
    shelf.write(&old, &shelf.read(&old));
    restore(&seed, &without_b).gets_refused("the key is disabled");
    shelf.backup(&cluster, "c").stores();
    let to_b = restore(&seed, &without_b).with(env::TARGET_TIME, after_b.to_string());
    to_b.gets_refused("withholds a manifest");

    let descendant = shelf.backup(&heir, "z");
    descendant
        .with(env::ANCESTOR_IDS, cluster.id.to_string())
        .stores();
    assert_eq!(restore(&Seed::new("3.6"), &without_all).restores(), 4);
    shelf.backup(&cluster, "d").stores();
    restore(&seed, &without_all).gets_refused("the key is disabled");
}

#[tokio::test]
async fn the_store_encrypts_with_the_key_that_is_named_or_says_why_not() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    add_noise(&mut etcd, 11).await;
    let snapshot = || {
        let run = Run::snapshot(&etcd.url).s3(&minio, "");
        let run = run.with(env::S3_ENCRYPTION, "aws:kms");
        run.with(env::S3_KMS_KEY_ID, KMS_KEY)
    };
    let keyless = gateway::before(&minio.url, |request| {
        let is_write = !request.is("GET", "");
        is_write.then(|| denied("not authorized to perform: kms:GenerateDataKey"))
    });
    let refused = snapshot().with(env::S3_ENDPOINT, keyless);
    refused.gets_refused("not authorized to perform: kms:GenerateDataKey");

    let stored = snapshot().stores();
    for file in ["s.db", "s.manifest.json"] {
        let headers = minio.headers(file);
        assert!(headers.contains(KMS_KEY), "{headers}");
    }
    let seed = Seed::new("3.6");
    let restore = Run::restore(&seed).s3(&minio, "s.db");
    assert_eq!(restore.restores(), stored.revision);
}

#[tokio::test]
async fn the_platforms_region_is_used_if_the_bucket_is_there() {
    let (minio, etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let snapshot = || {
        let run = Run::snapshot(&etcd.url).s3(&minio, "");
        run.with("AWS_REGION", "eu-west-1")
    };
    let irish = gateway::serve(|request| match request.head.contains("/eu-west-1/s3/") {
        true => s3_error(404, "NoSuchBucket"),
        false => s3_error(301, "PermanentRedirect"),
    });
    let there = || snapshot().with(env::S3_ENDPOINT, &irish);
    there().gets_refused("does not exist");
    let named = there().with(env::S3_REGION, "us-west-2");
    named.gets_refused("not in region us-west-2");
    let busy = gateway::before(&minio.url, |request| {
        let is_probe = request.is("GET", "max-keys=1");
        is_probe.then(|| s3_error(503, "SlowDown"))
    });
    snapshot()
        .with(env::S3_ENDPOINT, busy)
        .may_be_retried("SlowDown");
    // This one is in us-east-1.
    snapshot().stores();
}

#[tokio::test]
async fn no_number_of_files_stops_pruning_or_restoring() {
    let (mut etcd, shelf) = (Etcd::start("3.6").await, Shelf::volume());
    let (Shelf::Volume(volume), cluster) = (&shelf, Cluster::of(&mut etcd).await) else {
        unreachable!()
    };
    shelf.backup(&cluster, "a").stores();
    let history = volume.path().join(cluster.history());
    for number in 0..50_001 {
        File::create(history.join(format!("note-{number}"))).unwrap();
    }
    let backup = shelf.backup(&cluster, "b").with(env::KEEP_COUNT, "1");
    assert_eq!(backup.stores().folder.unwrap().trouble, None);
    assert!(!history.join("a.db").exists());
    assert_eq!(shelf.restore(&Seed::new("3.6"), FOLDER).restores(), 4);
}
