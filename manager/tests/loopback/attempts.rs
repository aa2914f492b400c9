//! Snapshots into a backup folder that break off, and the retries that follow.

use backup::env;

use crate::etcd::{Etcd, Seed};
use crate::gateway::{self, s3_error};
use crate::minio::Minio;
use crate::process::eventually;
use crate::relay::Relay;
use crate::shelf::{Cluster, FOLDER, Shelf, add_noise};

#[tokio::test]
async fn nothing_counts_or_stays_when_the_agent_or_the_source_is_killed() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    add_noise(&mut etcd, 16).await;
    let cluster = Cluster::of(&mut etcd).await;
    let shelves = [Shelf::S3(minio), Shelf::volume()];
    let is_uploading = |shelf: &Shelf, name: &str| match shelf {
        Shelf::S3(minio) => minio.is_uploading(&cluster.path(&format!("{name}.db.zst"))),
        Shelf::Cloud(_) => unreachable!(),
        Shelf::Volume(volume) => {
            volume.path().join(cluster.history()).exists()
                && shelf
                    .files(&cluster.history())
                    .join(" ")
                    .contains(".partial")
        }
    };
    let backup = |shelf: &Shelf, name| shelf.backup(&cluster, name).with(env::COMPRESSION, "zstd");
    let address = etcd.address;
    let in_mid_stream = async |shelf: &Shelf, name| {
        let relay = Relay::pausing(address);
        let run = backup(shelf, name).with(env::ENDPOINTS, &relay.url).spawn();
        eventually("the upload begins", async || is_uploading(shelf, name)).await;
        (run, relay)
    };

    let mut held = Vec::new();
    for shelf in &shelves {
        // Dropping a run is SIGKILL.
        drop(in_mid_stream(shelf, "a").await);
        assert!(is_uploading(shelf, "a"));
        let seed = Seed::new("3.6");
        shelf.restore(&seed, FOLDER).gets_refused("StartEmpty");

        let (run, relay) = in_mid_stream(shelf, "a").await;
        etcd.put("during", "the stream").await;
        drop(relay);
        assert_eq!(run.ends().0, Some(0));
        assert!(!is_uploading(shelf, "a"));
        assert_eq!(
            shelf.manifest(&cluster, "a").max_revision,
            etcd.revision().await
        );
        held.push(in_mid_stream(shelf, "b").await);
    }

    drop(etcd);
    for (shelf, (run, relay)) in shelves.iter().zip(held) {
        drop(relay);
        run.may_be_retried("broke off");
        assert!(!is_uploading(shelf, "b"));
        let files = shelf.files(&cluster.history());
        assert_eq!(files, ["a.db.zst", "a.manifest.json"]);
    }
}

#[tokio::test]
async fn a_retry_finishes_a_half_done_snapshot_and_keeps_a_whole_one() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let url = minio.url.clone();
    let no_manifests = gateway::before(&url, |request| {
        let is_manifest = request.is("PUT", ".manifest.json");
        is_manifest.then(|| s3_error(403, "AccessDenied"))
    });
    let rotting = gateway::serve(move |request| {
        let mut answer = request.pass_to(&url);
        if request.is("GET", "s.db") && answer.starts_with(b"HTTP/1.1 200") {
            *answer.last_mut().unwrap() ^= 1;
        }
        answer
    });
    let (shelf, cluster) = (Shelf::S3(minio), Cluster::of(&mut etcd).await);
    let backup = || shelf.backup(&cluster, "s");
    let files = || shelf.files(&cluster.history());

    let through = |gateway: &str| backup().with(env::S3_ENDPOINT, gateway);
    through(&rotting).may_be_retried("does not read back");
    through(&no_manifests).gets_refused("s.manifest.json: access denied");
    assert_eq!(files(), ["s.db"]);
    let first = backup().stores();
    etcd.put("later", "write").await;
    assert_eq!(backup().stores(), first);

    let stranger = || backup().with(env::SNAPSHOT_UID, "uid-2");
    stranger().gets_refused("s.db: it already exists");
    let compressed = stranger().with(env::COMPRESSION, "zstd");
    compressed.gets_refused("s.manifest.json already exists");
    assert_eq!(files(), ["s.db", "s.manifest.json"]);

    // The old manifest must not outlive the file that it described.
    through(&rotting).may_be_retried("does not read back");
    assert_eq!(files(), ["s.db"]);
    assert_eq!(backup().stores().revision, first.revision + 1);

    // Outside a folder, a policy that allows nothing but the file is enough.
    through(&no_manifests).with(env::IN_FOLDER, "").stores();
    assert_eq!(shelf.files(FOLDER), ["s.db"]);
}
