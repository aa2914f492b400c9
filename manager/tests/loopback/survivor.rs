//! Inspecting stopped members, and recovering from one.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use backup::{LogEnd, Report, env};
use etcd_client::{AlarmType, PutOptions};
use tempfile::TempDir;

use crate::cluster;
use crate::etcd::{Etcd, Seed, program};
use crate::process::{eventually, names_in};
use crate::run::Run;

const FIRST_SEGMENT: &str = "member/wal/0000000000000000-0000000000000000.wal";

macro_rules! on_each_minor {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn on_3_5() {
                super::$test("3.5").await;
            }
            #[tokio::test]
            async fn on_3_6() {
                super::$test("3.6").await;
            }
            #[tokio::test]
            async fn on_3_7() {
                super::$test("3.7").await;
            }
        }
    )*};
}

on_each_minor!(
    the_most_advanced_member_has_every_acknowledged_write,
    a_log_that_ends_in_the_leaders_own_removal_is_kept_whole,
    a_learner_and_its_voter_both_recover,
);

fn log_end(member: &Seed) -> LogEnd {
    Run::inspect(&member.data_dir).finds().unwrap()
}

fn files_below(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for name in names_in(directory) {
        let path = directory.join(name);
        match fs::read(&path) {
            Ok(content) => drop(files.insert(path, content)),
            Err(_) => files.extend(files_below(&path)),
        }
    }
    files
}

/// The new cluster, checked to be a writable cluster of one at a much higher revision.
pub async fn recovered_from(survivor: &Seed) -> Etcd {
    let seed = Seed::new(survivor.minor);
    let revision = Run::restore(&seed).survivor(&survivor.data_dir).restores();
    assert_eq!(names_in(&seed.data_dir), ["member", "restored.json"]);
    let mut etcd = seed.start().await;
    assert!(etcd.revision().await >= revision + 1_000_000_000);
    assert_eq!(etcd.client.member_list().await.unwrap().members().len(), 1);
    etcd.client.put("probe", "", None).await.unwrap();
    etcd.client.delete("probe", None).await.unwrap();
    etcd
}

async fn keys(etcd: &Etcd) -> Vec<String> {
    let contents = etcd.contents().await.into_iter();
    let keys = contents.map(|(key, ..)| String::from_utf8(key).unwrap());
    keys.collect()
}

async fn the_most_advanced_member_has_every_acknowledged_write(minor: &'static str) {
    let mut members = cluster::start(minor, 3).await;
    let written: Vec<_> = (10..50).map(|n| format!("key/{n}")).collect();
    members[0].put(&written[0], "").await;
    let behind = members.remove(0).kill();
    for key in &written {
        members[0].put(key, "").await;
    }
    let mut survivors: Vec<_> = members.into_iter().map(Etcd::kill).collect();
    survivors.push(behind);
    survivors.sort_by_cached_key(log_end);
    assert!(log_end(&survivors[0]) < log_end(&survivors[1]));

    // Each write needed both of these: the leader and a follower.
    for survivor in &survivors[1..] {
        let before = files_below(survivor.data_dir.path());
        assert_eq!(keys(&recovered_from(survivor).await).await, written);
        assert!(files_below(survivor.data_dir.path()) == before);
    }
}

async fn a_log_that_ends_in_the_leaders_own_removal_is_kept_whole(minor: &'static str) {
    // It goes on leading, and so taking entries, long after it has lost its quorum.
    let stubborn = Seed::new(minor).with("--election-timeout=50000");
    let stubborn = stubborn.with("--strict-reconfig-check=false");
    let mut members = cluster::found(vec![stubborn, Seed::new(minor)]).await;
    cluster::lead(&mut members, 0).await;
    let mut leader = members.remove(0);
    leader.put("committed", "").await;
    drop(members);

    let (id, mut client) = (leader.id().await, leader.client.clone());
    let mut index = log_end(&leader.seed).index;
    let mut one_more_entry = async || {
        index += 1;
        eventually("it logs", async || log_end(&leader.seed).index >= index).await;
    };
    tokio::select! {
        answer = client.put("uncommitted", "", None) => panic!("{answer:?}"),
        () = one_more_entry() => {}
    }
    tokio::select! {
        answer = client.member_remove(id) => panic!("{answer:?}"),
        () = one_more_entry() => {}
    }
    let recovered = recovered_from(&leader.kill()).await;
    assert_eq!(keys(&recovered).await, ["committed", "uncommitted"]);
}

async fn a_learner_and_its_voter_both_recover(minor: &'static str) {
    // A restored cluster has no early log, so its learner is fed by a raft snapshot.
    let mut voter = recovered_from(&Etcd::start(minor).await.kill()).await;
    let learner = cluster::add_learner(&mut voter).await;
    for survivor in [learner.kill(), voter.kill()] {
        assert_eq!(
            keys(&recovered_from(&survivor).await).await,
            ["a", "b", "c"]
        );
    }
}

#[tokio::test]
async fn old_members_that_still_run_neither_hear_nor_are_heard() {
    let mut members = cluster::start("3.6", 5).await;
    members[0].put("before", "").await;
    let survivor = members.remove(0).kill();
    members[0].put("after", "").await;

    assert_eq!(keys(&recovered_from(&survivor).await).await, ["before"]);
    for member in &mut members {
        member.until_serving().await;
        let listed = member.client.member_list().await.unwrap();
        assert_eq!(listed.members().len(), 5);
    }
}

#[tokio::test]
async fn a_long_log_with_leases_and_alarms_recovers() {
    let mut etcd = Seed::new("3.6").with("--snapshot-count=20").start().await;
    etcd.grow_by_mib(65).await;
    let lease = etcd.client.lease_grant(600, None).await.unwrap().id();
    let leased = Some(PutOptions::new().with_lease(lease));
    etcd.client.put("leased", "", leased).await.unwrap();
    let contents = etcd.contents().await;
    etcd.raise(AlarmType::Nospace).await;
    etcd.raise(AlarmType::Corrupt).await;
    let status = etcd.client.status().await.unwrap();
    let survivor = etcd.kill();
    assert!(log_end(&survivor).index >= status.raft_index());
    assert_eq!(log_end(&survivor).term, status.raft_term());

    let mut recovered = recovered_from(&survivor).await;
    assert!(recovered.contents().await == contents);
    let lease = recovered.client.lease_time_to_live(lease, None).await;
    assert_eq!(lease.unwrap().granted_ttl(), 600);
}

#[tokio::test]
async fn it_reports_when_the_log_was_last_written_and_does_so_again() {
    let (survivor, seed) = (Etcd::start("3.5").await.kill(), Seed::new("3.6"));
    let segment = File::open(survivor.data_dir.path().join(FIRST_SEGMENT)).unwrap();
    let written = UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    segment.set_modified(written).unwrap();
    let report = Report::Restored {
        cluster_id: None,
        passed_over: None,
        revision: 4,
        time: Some("2023-11-14T22:13:20Z".into()),
    };
    let restore = |from: &Path| Run::restore(&seed).survivor(from).succeeds();
    assert_eq!(restore(survivor.data_dir.path()), report);
    assert_eq!(restore(Path::new("/gone")), report);
}

#[tokio::test]
async fn an_empty_or_damaged_survivor_gets_refused_and_leaves_nothing() {
    let (empty, seed) = (TempDir::new().unwrap(), Seed::new("3.6"));
    assert_eq!(Run::inspect(&empty).finds(), None);
    let restore = |from: &TempDir| Run::restore(&seed).survivor(from);
    restore(&empty).gets_refused("holds no etcd data");
    restore(&seed.data_dir).gets_refused("restore to a fresh volume");
    let unset = restore(&empty).with(env::SURVIVOR_DATA_DIR, "");
    unset.gets_refused("SURVIVOR_DATA_DIR is empty or unset");

    let survivor = Etcd::start("3.6").await.kill().data_dir;
    let database = survivor.path().join("member/snap/db");
    fs::write(&database, [7; 1 << 16]).unwrap();
    restore(&survivor).gets_refused("invalid database");
    // A sparse file larger than the test machine's free space.
    File::create(&database).unwrap().set_len(15 << 40).unwrap();
    restore(&survivor).gets_refused("a larger spec.storage.size");
    fs::remove_file(database).unwrap();
    restore(&survivor).gets_refused("database file is missing");

    let segment = survivor.path().join(FIRST_SEGMENT);
    let log = fs::read(&segment).unwrap();
    let value = log.windows(3).position(|bytes| bytes == b"aaa").unwrap();
    let segment = File::options().write(true).open(segment).unwrap();
    segment.write_all_at(b"z", value as u64).unwrap();
    Run::inspect(&survivor).gets_refused("does not match its checksum");
    restore(&survivor).gets_refused("does not match its checksum");
    assert!(names_in(&seed.data_dir).is_empty());
}

#[tokio::test]
async fn a_signal_stops_the_etcd_that_it_started() {
    let (survivor, seed) = (Etcd::start("3.6").await.kill(), Seed::new("3.6"));
    // The real etcd, on a port where the agent waits for it in vain until the signal comes.
    let tools = TempDir::new().unwrap();
    let (etcd, pid) = (tools.path().join("etcd"), tools.path().join("pid"));
    let script = format!(
        "#!/bin/sh\necho $$ >{}\nexec {} \"$@\" --listen-client-urls=http://127.0.0.1:0\n",
        pid.display(),
        program("3.6", "etcd").display(),
    );
    fs::write(&etcd, script).unwrap();
    fs::set_permissions(&etcd, Permissions::from_mode(0o755)).unwrap();
    let etcdutl = tools.path().join("etcdutl");
    std::os::unix::fs::symlink(program("3.6", "etcdutl"), &etcdutl).unwrap();

    let restore = Run::restore(&seed).survivor(&survivor.data_dir);
    let run = restore.with("ETCDUTL_PATH", etcdutl).spawn();
    let read_pid = || fs::read_to_string(&pid).unwrap_or_default();
    eventually("etcd runs", async || read_pid().ends_with('\n')).await;
    run.terminate();
    run.may_be_retried("told to stop");
    assert!(!Path::new("/proc").join(read_pid().trim()).exists());
    assert!(names_in(&seed.data_dir).is_empty());
}

#[tokio::test]
async fn the_files_of_an_untested_etcd_are_not_written() {
    let mut etcd = Etcd::start("3.7").await;
    etcd.raise(AlarmType::Nospace).await;
    let (volume, tools) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    Run::snapshot(&etcd.url).volume(&volume, "a.db").stores();
    let etcdutl = tools.path().join("etcdutl");
    let script = format!(
        "#!/bin/sh\n[ \"$1\" != version ] || exec echo 'etcdutl version: 3.8.0'\nexec {} \"$@\"\n",
        program("3.7", "etcdutl").display(),
    );
    fs::write(&etcdutl, script).unwrap();
    fs::set_permissions(&etcdutl, Permissions::from_mode(0o755)).unwrap();

    let (survivor, seed) = (etcd.kill(), Seed::new("3.7"));
    let restore = || Run::restore(&seed).with("ETCDUTL_PATH", &etcdutl);
    let from_survivor = restore().survivor(&survivor.data_dir);
    from_survivor.gets_refused("knows them only up to 3.7");
    // A snapshot is restored by etcdutl alone, which leaves the alarm in.
    restore().volume(&volume, "a.db").restores();
    let mut restored = seed.start().await;
    assert_eq!(keys(&restored).await, ["a", "b", "c"]);
    assert!(restored.client.status().await.unwrap().errors()[0].contains("NOSPACE"));
}

#[tokio::test]
async fn etcdutl_checks_a_database_whose_alarms_were_cleared() {
    for minor in ["3.5", "3.6", "3.7"] {
        let mut etcd = Etcd::start(minor).await;
        etcd.raise(AlarmType::Nospace).await;
        let (volume, tools) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        Run::snapshot(&etcd.url).volume(&volume, "a.db").stores();
        // The real etcdutl, on a database whose tree has been lost, as by a faulty edit.
        let etcdutl = tools.path().join("etcdutl");
        let script = format!(
            "#!/bin/sh\nif [ \"$2\" = status ]; then /usr/bin/truncate -s 8192 \"$4\"; /usr/bin/truncate -s 64M \"$4\"; fi\nexec {} \"$@\"\n",
            program(minor, "etcdutl").display(),
        );
        fs::write(&etcdutl, script).unwrap();
        fs::set_permissions(&etcdutl, Permissions::from_mode(0o755)).unwrap();

        let seed = Seed::new(minor);
        let restore = || Run::restore(&seed).volume(&volume, "a.db");
        restore()
            .with("ETCDUTL_PATH", &etcdutl)
            .gets_refused("could not verify the database");
        assert!(names_in(&seed.data_dir).is_empty());
        restore().restores();
        assert_eq!(keys(&seed.start().await).await, ["a", "b", "c"]);
    }
}
