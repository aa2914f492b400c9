//! The change log, restores to a point in it, and drills.

mod backlog;
mod follow;
mod gate;
mod keys;
pub mod merging;
mod points;
mod replay;
mod standby;
mod workload;

use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

use backup::{Report, SegmentName, env};
use etcd_client::{Client, GetOptions, KeyValue, WatchOptions};
use tempfile::TempDir;

use crate::etcd::{Etcd, Seed, program};
use crate::minio::{Minio, curl};
use crate::process::{eventually, free_address};
use crate::run::{MANAGER, Run, Running};

const FOLDER: &str = "team/etcd";

/// Key, value, and then create revision, mod revision, version and lease.
type Row = (Vec<u8>, Vec<u8>, [i64; 4]);

/// Starts at once, and grants leases of one second.
fn quick(minor: &'static str) -> Seed {
    let seed = Seed::new(minor).with("--heartbeat-interval=10");
    seed.with("--election-timeout=100")
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

fn rfc3339(millisecond: u64) -> String {
    let time = jiff::Timestamp::from_millisecond(millisecond as i64);
    time.unwrap().to_string()
}

async fn pause(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

async fn rows(client: &Client, revision: i64) -> Vec<Row> {
    let mut kv = client.kv_client().max_decoding_message_size(1 << 30);
    let options = GetOptions::new().with_all_keys().with_revision(revision);
    let row = |it: &KeyValue| {
        let numbers = [
            it.create_revision(),
            it.mod_revision(),
            it.version(),
            it.lease(),
        ];
        (it.key().to_vec(), it.value().to_vec(), numbers)
    };
    let all = kv.get("", Some(options)).await.unwrap();
    all.kvs().iter().map(row).collect()
}

/// The revision that a restored cluster began at, before any lease could expire.
async fn first_revision(client: &Client) -> i64 {
    let options = Some(WatchOptions::new().with_start_revision(1));
    let mut stream = client.watch_client().watch("a", options).await.unwrap();
    loop {
        match stream.message().await.unwrap().unwrap().compact_revision() {
            0 => {}
            revision => return revision,
        }
    }
}

/// A cluster and the store that it is backed up to.
struct Site {
    etcd: Etcd,
    minio: Minio,
    cluster_id: String,
}

impl Site {
    async fn start(minor: &'static str) -> Self {
        Self::of(quick(minor)).await
    }

    async fn of(seed: Seed) -> Self {
        let (etcd, minio) = tokio::join!(seed.start(), Minio::start());
        Self::with(etcd, minio).await
    }

    async fn with(mut etcd: Etcd, minio: Minio) -> Self {
        let status = etcd.client.status().await.unwrap();
        let cluster_id = format!("{:016x}", status.header().unwrap().cluster_id());
        Self {
            etcd,
            minio,
            cluster_id,
        }
    }

    fn in_folder(&self, run: Run) -> Run {
        run.s3(&self.minio, FOLDER)
            .with(env::IN_FOLDER, "true")
            .with(env::CLUSTER_ID, &self.cluster_id)
    }

    fn log(&self) -> Run {
        self.in_folder(Run::of(MANAGER, "change-log"))
            .with(env::ENDPOINTS, &self.etcd.url)
            .with(env::FLUSH_MILLISECONDS, "100")
    }

    fn snapshot(&self, name: &str) -> Run {
        (self.in_folder(Run::snapshot(&self.etcd.url))).with(env::SNAPSHOT_NAME, name)
    }

    fn restore(&self, seed: &Seed) -> Run {
        Run::restore(seed).s3(&self.minio, FOLDER)
    }

    fn drill(&self, scratch: &TempDir) -> Run {
        Run::of(MANAGER, "drill")
            .s3(&self.minio, FOLDER)
            .with(env::DATA_DIR, scratch.path())
            .with("ETCDUTL_PATH", program(self.etcd.seed.minor, "etcdutl"))
    }

    async fn put(&mut self, key: &str) -> i64 {
        let put = self.etcd.client.put(key, key.repeat(2), None).await;
        put.unwrap().header().unwrap().revision()
    }

    fn key_of(&self, segment: SegmentName) -> String {
        format!("{FOLDER}/{}/log/{segment}", self.cluster_id)
    }

    fn segments(&self) -> Vec<SegmentName> {
        let prefix = format!("{FOLDER}/{}/log/", self.cluster_id);
        let name = |key: &String| {
            let loose = key
                .strip_prefix(&prefix)
                .filter(|it| !it.starts_with("merged/"))?;
            Some(SegmentName::parse(loose).unwrap())
        };
        self.minio.keys().iter().filter_map(name).collect()
    }

    fn snapshots(&self) -> Vec<String> {
        let keys = self.minio.keys().into_iter();
        keys.filter(|key| key.contains(".db")).collect()
    }

    async fn until_logged(&self, revision: i64) {
        let has_it = async || self.segments().iter().any(|it| it.last >= revision);
        eventually("the revision is in the store", has_it).await;
    }

    #[track_caller]
    fn assert_no_gap_and_no_repeat(&self) {
        for pair in self.segments().windows(2) {
            assert_eq!(pair[1].first, pair[0].last + 1, "{pair:?}");
        }
    }

    /// Restores with these variables, and holds the result to the source at `revision`.
    async fn comes_back(&self, variables: &[(&str, &str)], revision: i64) -> Etcd {
        let seed = quick(self.etcd.seed.minor);
        let with = |run: Run, (name, value): &(&str, &str)| run.with(name, value);
        let report = variables.iter().fold(self.restore(&seed), with).succeeds();
        assert!(
            matches!(&report, Report::Restored { revision: got, time: Some(_), cluster_id: Some(id), .. }
                if *got == revision && *id == self.cluster_id),
            "{report:?} is not revision {revision}"
        );
        let restored = seed.start().await;
        let first = first_revision(&restored.client).await;
        assert!(first >= revision + 1_000_000_000);
        let (got, expected) = tokio::join!(
            rows(&restored.client, first),
            rows(&self.etcd.client, revision)
        );
        assert!(got == expected, "the keys differ at revision {revision}");
        restored
    }
}

struct Follower {
    running: Running,
    health: SocketAddr,
}

impl Follower {
    async fn start(run: Run) -> Self {
        let follower = Self::spawn(run);
        follower.until_ready(true).await;
        follower
    }

    fn spawn(run: Run) -> Self {
        let health = free_address();
        let mut run = run.with(env::HEALTH_PORT, health.port().to_string());
        run.command.arg(format!("--health-host={}", health.ip()));
        let running = run.spawn();
        Self { running, health }
    }

    async fn until_ready(&self, is_ready: bool) {
        let expected = if is_ready { "200" } else { "503" };
        eventually(&format!("/readyz is {expected}"), async || {
            let mut ask = curl();
            ask.args(["--output", "/dev/null", "--write-out", "%{http_code}"]);
            let answer = ask.arg(format!("http://{}/readyz", self.health)).output();
            answer.unwrap().stdout == expected.as_bytes()
        })
        .await;
    }

    #[track_caller]
    fn stop(self) {
        self.running.stops();
    }
}
