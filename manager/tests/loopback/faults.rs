use backup::{EXIT_PERMANENT, env};
use etcd_client::AlarmType;
use tempfile::TempDir;

use crate::etcd::{Etcd, Seed};
use crate::minio::Minio;
use crate::process::{eventually, free_address, names_in};
use crate::relay::Relay;
use crate::run::{Run, Running};

async fn without_quorum() -> Etcd {
    let (one, other) = (Seed::new("3.6"), Seed::new("3.6"));
    let cluster = format!("{},{}", one.as_peer(), other.as_peer());
    let (mut one, _other) = (one.launch(&cluster).await, other.launch(&cluster).await);
    one.until_serving().await;
    one
}

#[tokio::test]
async fn dead_cut_off_and_corrupt_members_are_passed_over() {
    let (cut_off, mut corrupt, mut full) =
        tokio::join!(without_quorum(), Etcd::start("3.6"), Etcd::start("3.7"));
    corrupt.raise(AlarmType::Corrupt).await;
    full.raise(AlarmType::Nospace).await;
    let (dead, volume) = (free_address(), TempDir::new().unwrap());

    let unfit = format!("http://{dead},{}", corrupt.url);
    let snapshot = Run::snapshot(&unfit).volume(&volume, "");
    snapshot.may_be_retried("CORRUPT alarm");
    assert!(names_in(&volume).is_empty());

    let all = format!("{}, {unfit}, {}", cut_off.url, full.url);
    let stored = Run::snapshot(&all).volume(&volume, "").stores();
    assert!(stored.etcd_version.starts_with("3.7."), "{stored:?}");
}

#[tokio::test]
async fn with_auth_on_a_snapshot_needs_the_password_and_a_survivor_does_not() {
    for minor in ["3.5", "3.6", "3.7"] {
        let (mut etcd, volume) = (Etcd::start(minor).await, TempDir::new().unwrap());
        etcd.client.role_add("root").await.unwrap();
        etcd.client.user_add("root", "pass", None).await.unwrap();
        etcd.client.user_grant_role("root", "root").await.unwrap();
        etcd.client.auth_enable().await.unwrap();
        let snapshot = || Run::snapshot(&etcd.url).volume(&volume, "");
        let as_root = |password| {
            snapshot()
                .with("ETCD_USERNAME", "root")
                .with("ETCD_PASSWORD", password)
        };
        snapshot().gets_refused("requires authentication");
        as_root("other").may_be_retried("check ETCD_PASSWORD");
        assert_eq!(as_root("pass\n").stores().revision, 4);
        let (survivor, seed) = (etcd.kill(), Seed::new(minor));
        assert_eq!(
            Run::restore(&seed).survivor(&survivor.data_dir).restores(),
            4
        );
    }
}

struct Stores {
    minio: Minio,
    volume: TempDir,
}

impl Stores {
    /// A snapshot to each store, both held in mid-stream until their relays are dropped.
    async fn in_mid_stream(&self, etcd: &Etcd) -> ([Running; 2], [Relay; 2]) {
        let relays = [(); 2].map(|()| Relay::pausing(etcd.address));
        let runs = [
            Run::snapshot(&relays[0].url).s3(&self.minio, ""),
            Run::snapshot(&relays[1].url).volume(&self.volume, ""),
        ];
        let runs = runs.map(Run::spawn);
        let begun = async || self.minio.is_uploading("s.db") && !names_in(&self.volume).is_empty();
        eventually("both uploads have begun", begun).await;
        (runs, relays)
    }

    #[track_caller]
    fn assert_empty(&self) {
        assert!(self.minio.keys().is_empty());
        assert!(!self.minio.is_uploading("s.db"));
        assert!(names_in(&self.volume).is_empty());
    }
}

#[tokio::test]
async fn a_broken_stream_leaves_nothing_behind() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    etcd.grow_by_mib(20).await;
    let volume = TempDir::new().unwrap();
    let stores = Stores { minio, volume };

    let corrupted = |to: &dyn Fn(Run) -> Run| {
        let relay = Relay::corrupting(etcd.address);
        to(Run::snapshot(&relay.url)).may_be_retried("does not match the hash");
    };
    corrupted(&|run| run.s3(&stores.minio, ""));
    corrupted(&|run| run.volume(&stores.volume, ""));
    stores.assert_empty();

    let (runs, _relays) = stores.in_mid_stream(&etcd).await;
    for run in runs {
        run.terminate();
        run.may_be_retried("told to stop");
    }
    stores.assert_empty();

    let (runs, relays) = stores.in_mid_stream(&etcd).await;
    drop(etcd);
    drop(relays);
    for run in runs {
        run.may_be_retried("broke off");
    }
    stores.assert_empty();
}

#[tokio::test]
async fn a_key_that_is_taken_during_the_upload_is_left_alone() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    etcd.grow_by_mib(8).await;
    let relay = Relay::pausing(etcd.address);
    let run = Run::snapshot(&relay.url).s3(&minio, "");
    let run = run.with(env::SNAPSHOT_NAME, "late").spawn();
    eventually("the upload begins", async || minio.is_uploading("late.db")).await;

    minio.put("late.db", "precious");
    drop(relay);
    run.fails(EXIT_PERMANENT, "not written by this snapshot");
    assert_eq!(minio.get("late.db"), b"precious");
    assert!(!minio.is_uploading("late.db"));
}
