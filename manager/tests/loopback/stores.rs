//! Stores other than a plain MinIO.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use backup::env;
use tempfile::TempDir;

use crate::etcd::{Etcd, Seed};
use crate::gateway::{self, s3_error};
use crate::minio::Minio;
use crate::retention;
use crate::run::Run;
use crate::shelf::{AgeKey, Cluster, FOLDER, Shelf, add_noise, shell};

/// Stores two snapshots, of which the second prunes the first, and restores it.
pub async fn round_trip(shelf: &Shelf, etcd: &mut Etcd, noise: u64, set_up: impl Fn(Run) -> Run) {
    let (cluster, key) = (Cluster::of(etcd).await, AgeKey::new());
    let backup = |name| set_up(shelf.backup(&cluster, name)).with(env::KEEP_COUNT, "1");
    key.seal(backup("a")).stores();
    add_noise(etcd, noise).await;
    let stored = backup("b").with(env::COMPRESSION, "zstd").stores();
    assert_eq!(stored.folder.unwrap().trouble, None);
    let files = shelf.files(&cluster.history());
    assert_eq!(files, ["b.db.zst", "b.manifest.json"]);

    let seed = Seed::new("3.6");
    let restore = set_up(shelf.restore(&seed, FOLDER));
    assert_eq!(restore.restores(), stored.revision);
    assert!(seed.start().await.contents().await == etcd.contents().await);
}

#[tokio::test]
async fn a_store_that_refuses_trailers_and_uneven_parts_and_is_busy_at_times() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let parts = Arc::new(Mutex::new(BTreeMap::new()));
    let (seen, tries_of_part_2) = (parts.clone(), AtomicUsize::new(0));
    let strict = gateway::before(&minio.url, move |request| {
        let (head, mut parts) = (request.head.to_lowercase(), seen.lock().unwrap());
        let unwelcome = ["x-amz-trailer", "aws-chunked", "checksum"];
        if unwelcome.iter().any(|header| head.contains(header)) {
            return Some(s3_error(400, "InvalidArgument"));
        }
        if let Some((_, rest)) = head.split_once("partnumber=") {
            parts.insert(rest[..1].to_owned(), request.body.len());
            if rest.starts_with('2') && tries_of_part_2.fetch_add(1, Ordering::Relaxed) == 0 {
                return Some(s3_error(503, "SlowDown"));
            }
        }
        let sizes: Vec<_> = parts.values().rev().skip(1).collect();
        let is_uneven = sizes.windows(2).any(|pair| pair[0] != pair[1]);
        (request.is("POST", "uploadId") && is_uneven).then(|| s3_error(400, "InvalidPart"))
    });
    let through = |run: Run| run.with(env::S3_ENDPOINT, &strict);
    round_trip(&Shelf::S3(minio), &mut etcd, 11, through).await;
    assert!(parts.lock().unwrap().len() >= 3);
}

#[tokio::test]
async fn a_store_that_denies_access_to_what_is_missing() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let url = minio.url.clone();
    let secretive = gateway::serve(move |request| match request.pass_to(&url) {
        answer if answer.starts_with(b"HTTP/1.1 404") => s3_error(403, "AccessDenied"),
        answer => answer,
    });
    let through = |run: Run| run.with(env::S3_ENDPOINT, &secretive);
    round_trip(&Shelf::S3(minio), &mut etcd, 0, through).await;
}

#[tokio::test]
async fn a_store_behind_a_private_ca() {
    let (certs, address) = (TempDir::new().unwrap(), crate::process::free_address());
    let script = format!(
        "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1'
        $new -subj /CN=ca -keyout ca.key -out ca.crt
        $new -subj /CN=other -keyout other.key -out other.crt
        $new -subj /CN=store -keyout private.key -out public.crt -CA ca.crt -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{}",
        address.ip()
    );
    shell(certs.path(), &script);
    let minio = Minio::start_at(address, Some(certs.path()));
    let (minio, mut etcd) = tokio::join!(minio, Etcd::start("3.6"));
    let pem = |name| fs::read_to_string(certs.path().join(name)).unwrap();
    let snapshot = |ca: &str| Run::snapshot(&etcd.url).s3(&minio, "").with(env::S3_CA, ca);

    snapshot(&pem("other.crt")).gets_refused("is not trusted");
    let not_der = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for ca in ["text", not_der, &pem("ca.crt")[..200], &pem("ca.key")] {
        snapshot(ca).gets_refused("S3_CA holds no PEM certificate");
    }
    let bundle = (pem("other.crt") + &pem("ca.crt")).replace('\n', "\r\n");
    let trusting = |run: Run| {
        let run = run.with(env::S3_CA, &bundle);
        run.with(env::S3_ENDPOINT, address.to_string())
    };
    // Nothing listens at this port, so only the proxy leads to the store.
    let beyond = format!("{}:1", address.ip());
    let proxied = || snapshot(&bundle).with(env::S3_ENDPOINT, &beyond);
    let proxied = || proxied().with("HTTPS_PROXY", gateway::tunnel(address));
    proxied().stores();
    let exempt = proxied().with("NO_PROXY", address.ip().to_string());
    exempt.may_be_retried("is unreachable");
    round_trip(&Shelf::S3(minio), &mut etcd, 0, trusting).await;
}

#[tokio::test]
#[ignore = "long"]
async fn seaweedfs_stores_prunes_and_restores() {
    let (store, mut etcd) = tokio::join!(Minio::start_seaweedfs(), Etcd::start("3.6"));
    let (shelf, cluster) = (Shelf::S3(store), Cluster::of(&mut etcd).await);
    let seed = Seed::new("3.6");
    let is_empty = || {
        let restore = shelf.restore(&seed, FOLDER);
        assert_eq!(restore.with(env::IF_NO_BACKUP, "StartEmpty").restores(), 0);
    };
    is_empty();
    retention::prunes(&shelf, &mut etcd).await;
    let stranger = shelf.backup(&cluster, "f").with(env::SNAPSHOT_UID, "uid-2");
    stranger.gets_refused("not written by this snapshot");
    for file in shelf.files(&cluster.history()) {
        shelf.remove(&cluster.path(&file));
    }
    // It keeps the folders for a while.
    is_empty();

    round_trip(&shelf, &mut etcd, 11, |run| run).await;
    retention::prunes_a_long_log(&shelf, &mut etcd).await;
}
