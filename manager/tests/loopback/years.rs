//! Histories of many snapshots, and what is said about them.

use std::sync::mpsc;
use std::time::Duration;

use backup::{INDEX_FILE, env, manifest_file};

use crate::etcd::{Etcd, Seed};
use crate::gateway;
use crate::minio::Minio;
use crate::run::Run;
use crate::shelf::{Cluster, FOLDER, Shelf};

#[tokio::test]
async fn a_restore_reads_few_of_many_manifests_and_is_never_misled_by_the_index() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let (noted, reads) = mpsc::channel();
    let counting = gateway::before(&minio.url, move |request| {
        request.is("GET", ".manifest.json").then(|| noted.send(()));
        None
    });
    let (shelf, cluster) = (Shelf::S3(minio), Cluster::of(&mut etcd).await);
    let first = shelf.backup(&cluster, "first").stores().revision;
    let (model, file) = (
        shelf.manifest(&cluster, "first"),
        shelf.read(&cluster.path("first.db")),
    );
    let ago = |hours: u64| model.ended - Duration::from_hours(hours);
    for hours in 1..=70 {
        let mut old = model.clone();
        (old.file, old.began, old.ended) = (format!("{hours}.db"), ago(hours), ago(hours));
        shelf.write(&cluster.path(&manifest_file(old.name())), &old.to_json());
    }
    shelf.write(&cluster.path("30.db"), &file);
    etcd.put("a", "second").await;
    let second = shelf.backup(&cluster, "second").stores().revision;
    let index = shelf.read(&cluster.path(INDEX_FILE));

    let restores = |time: &str| {
        let seed = Seed::new("3.6");
        let restore = shelf
            .restore(&seed, FOLDER)
            .with(env::S3_ENDPOINT, &counting);
        (
            restore.with(env::TARGET_TIME, time).restores(),
            reads.try_iter().count(),
        )
    };
    // With no log to make up for one that the index lacks, it reads them all.
    assert_eq!(restores(&ago(30).to_string()), (first, 5 + 72));
    let seed = Seed::new("3.6");
    let by_revision = shelf
        .restore(&seed, FOLDER)
        .with(env::S3_ENDPOINT, &counting);
    assert_eq!(
        by_revision
            .with(env::TARGET_REVISION, first.to_string())
            .restores(),
        first
    );
    assert_eq!(reads.try_iter().count(), 5);
    let (latest, count) = restores("");
    assert!(latest == second && count < 50, "{count}");

    // As an earlier release leaves it, or a store that takes no file twice.
    etcd.put("a", "third").await;
    let third = shelf.backup(&cluster, "third").stores().revision;
    shelf.write(&cluster.path(INDEX_FILE), &index);
    assert_eq!(restores("").0, third);
    shelf.remove(&cluster.path(&manifest_file("third")));
    shelf.remove(&cluster.path(&manifest_file("second")));
    assert_eq!(restores("").0, first);
    shelf.write(&cluster.path(INDEX_FILE), &index[..99]);
    assert_eq!(restores(&ago(30).to_string()), (first, 71));
}

#[tokio::test]
async fn the_latest_snapshot_is_found_in_any_part_of_a_long_listing() {
    let (shelf, mut etcd) = (Shelf::volume(), Etcd::start("3.6").await);
    let cluster = Cluster::of(&mut etcd).await;
    shelf.backup(&cluster, "first").stores();
    let model = shelf.manifest(&cluster, "first");
    for hours in 1..=1_000 {
        let (mut old, time) = (model.clone(), model.ended - Duration::from_hours(hours));
        (old.file, old.began, old.ended) = (format!("{hours:04}.db"), time, time);
        shelf.write(&cluster.path(&manifest_file(old.name())), &old.to_json());
    }
    shelf.backup(&cluster, "second").stores();
    let index = shelf.read(&cluster.path(INDEX_FILE));
    for name in ["0", "0490a", "0491a", "0981a", "z"] {
        etcd.put("a", name).await;
        let latest = shelf.backup(&cluster, name).stores().revision;
        shelf.write(&cluster.path(INDEX_FILE), &index);
        let seed = Seed::new("3.6");
        assert_eq!(shelf.restore(&seed, FOLDER).restores(), latest, "{name}");
    }
}

#[tokio::test]
async fn a_snapshot_and_a_survey_name_the_holes_and_the_earlier_histories() {
    let (mut old, mut etcd) = tokio::join!(Etcd::start("3.6"), Etcd::start("3.6"));
    let (shelf, ancestor, cluster) = (
        Shelf::volume(),
        Cluster::of(&mut old).await,
        Cluster::of(&mut etcd).await,
    );
    let survey = |path: &str| Run::answer("survey", |run| shelf.at(run, path));
    assert_eq!(survey(FOLDER)["Ok"]["histories"], serde_json::json!([]));
    assert!(
        survey("typo.db")["Err"]
            .as_str()
            .unwrap()
            .contains("no such file")
    );

    shelf.backup(&ancestor, "old").stores();
    let backup = |name| {
        shelf
            .backup(&cluster, name)
            .with(env::ANCESTOR_IDS, ancestor.id.to_string())
    };
    let a = backup("a").stores().revision;
    for value in ["1", "2", "3", "4"] {
        etcd.put("a", value).await;
    }
    for (first, last) in [(a + 1, a + 2), (a + 4, a + 9)] {
        shelf.write(
            &cluster.path(&format!("log/{}", crate::retention::segment(first, last))),
            b"segment",
        );
    }
    let ranges = backup("b").stores().folder.unwrap().ranges;
    let told = ranges.iter().map(|it| {
        (
            it.cluster_id,
            it.from_revision,
            it.to_revision,
            it.continuous,
        )
    });
    let expected = [
        (ancestor.id, a, a, false),
        (cluster.id, a, a + 2, true),
        (cluster.id, a + 4, a + 9, true),
    ];
    assert_eq!(Vec::from_iter(told), expected);

    shelf.remove(&cluster.path("a.db"));
    let found: backup::Survey = serde_json::from_value(survey(FOLDER)["Ok"].take()).unwrap();
    let own = found.histories.last().unwrap();
    assert_eq!((found.histories.len(), &own.ranges[..]), (2, &ranges[2..]));
    assert!(own.troubles[0].ends_with("a.db is missing"));
    assert_eq!(
        survey(&cluster.path("b.db"))["Ok"]["histories"][0]["snapshots"][0]["revision"],
        a + 4
    );
}
