use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use backup::{Report, env};
use etcd_client::{CompactionOptions, GetOptions};
use tempfile::TempDir;

use crate::etcd::{Etcd, Seed};
use crate::process::names_in;
use crate::run::Run;

fn volume_with_snapshot(etcd: &Etcd) -> TempDir {
    let volume = TempDir::new().unwrap();
    Run::snapshot(&etcd.url).volume(&volume, "").stores();
    volume
}

#[tokio::test]
async fn a_snapshot_goes_to_the_same_or_the_next_minor_only() {
    let minors = ["3.5", "3.6", "3.7"];
    for (from_index, from) in minors.into_iter().enumerate() {
        let mut source = Etcd::start(from).await;
        let volume = volume_with_snapshot(&source);
        for (to_index, to) in minors.into_iter().enumerate() {
            let seed = Seed::new(to);
            let restore = Run::restore(&seed).volume(&volume, "s.db");
            if to_index == from_index || to_index == from_index + 1 {
                assert_eq!(restore.restores(), source.revision().await);
                let mut restored = seed.start().await;
                assert_eq!(restored.contents().await, source.contents().await);
                restored.client.put("new", "write", None).await.unwrap();
            } else {
                restore.gets_refused(&format!("taken from etcd {from}"));
                assert!(names_in(&seed.data_dir).is_empty());
            }
        }
    }
}

async fn restored(volume: &TempDir, snapshot_revision: i64) -> Etcd {
    let seed = Seed::new("3.6");
    let restore = Run::restore(&seed).volume(volume, "s.db");
    assert_eq!(restore.restores(), snapshot_revision);
    seed.start().await
}

#[tokio::test]
async fn every_restore_lands_above_all_earlier_revisions() {
    let mut source = Etcd::start("3.6").await;
    // Enough keys for a tree with branches, and then a compacted deletion at its very end.
    for n in 0..300 {
        let put = source.client.put(format!("key/{n}"), [b'v'; 500], None);
        put.await.unwrap();
    }
    source.client.delete("key/299", None).await.unwrap();
    let original = source.revision().await;
    let physical = Some(CompactionOptions::new().with_physical());
    source.client.compact(original, physical).await.unwrap();
    let volume = volume_with_snapshot(&source);

    let mut first = restored(&volume, original).await;
    assert!(first.revision().await >= original + 1_000_000_000);
    assert!(first.contents().await == source.contents().await);
    let old = Some(GetOptions::new().with_revision(original));
    let error = first.client.get("a", old).await.unwrap_err();
    assert!(error.to_string().contains("compacted"), "{error}");

    first.client.put("new", "write", None).await.unwrap();
    let mut second = restored(&volume, original).await;
    let revision = second.revision().await;
    assert!(revision > first.revision().await);

    // Here the margin is above the clock, so only the snapshot's age tells two restores apart.
    let ahead = volume_with_snapshot(&second);
    let mut earlier = restored(&ahead, revision).await;
    earlier.client.put("new", "write", None).await.unwrap();
    let mut third = restored(&ahead, revision).await;
    assert!(third.revision().await > earlier.revision().await);
    let margin_and_age = 1_000_000_000..1_036_000_000;
    assert!(margin_and_age.contains(&(third.revision().await - revision)));

    // The first snapshot again, into a cluster that is ahead of the clock.
    let (seed, reached) = (Seed::new("3.6"), third.revision().await);
    let restore = Run::restore(&seed).volume(&volume, "s.db");
    restore
        .with(env::REVISION_REACHED, reached.to_string())
        .restores();
    assert!(margin_and_age.contains(&(seed.start().await.revision().await - reached)));
}

#[tokio::test]
async fn what_cannot_be_restored_gets_refused_and_leaves_nothing() {
    let volume = volume_with_snapshot(&Etcd::start("3.6").await);
    let intact = fs::read(volume.path().join("s.db")).unwrap();
    let mut flipped = intact.clone();
    flipped[intact.len() / 2] ^= 1;
    let seed = Seed::new("3.6");
    let restore = |sub_path| Run::restore(&seed).volume(&volume, sub_path);

    let bad = volume.path().join("bad.db");
    for (content, words) in [
        (&flipped[..], "does not match the hash"),
        (&intact[..intact.len() - 1000], "truncated"),
        (&intact[..intact.len() - 32], "has no hash"),
        (&[b'x'; 544], "not an uncompressed etcd snapshot"),
        (&[], "not an uncompressed etcd snapshot"),
    ] {
        fs::write(&bad, content).unwrap();
        restore("bad.db").gets_refused(words);
    }
    // A sparse file larger than the test machine's free space.
    File::create(&bad).unwrap().set_len(15 << 40).unwrap();
    restore("bad.db").gets_refused("a larger spec.storage.size");

    fs::create_dir(volume.path().join("folder")).unwrap();
    restore("folder").gets_refused("is not a file");
    restore("typo.db").gets_refused("typo.db: there is no such file");
    restore("../s.db").gets_refused("stays inside the volume");
    for (variable, value, words) in [
        ("ETCDUTL_PATH", "/no/etcdutl", "cannot use /no/etcdutl"),
        (env::MEMBER_NAME, "--help", "could not restore the snapshot"),
        (env::INITIAL_CLUSTER_STATE, "old", "new or existing"),
    ] {
        restore("s.db").with(variable, value).gets_refused(words);
    }
    assert!(names_in(&seed.data_dir).is_empty());
}

#[tokio::test]
async fn it_restores_once_and_never_after_the_seal() {
    let source = Etcd::start("3.6").await;
    let (volume, seed) = (volume_with_snapshot(&source), Seed::new("3.6"));
    let restore = || Run::restore(&seed).volume(&volume, "s.db");
    let data_dir = seed.data_dir.path();
    fs::create_dir(data_dir.join("lost+found")).unwrap();

    let sealed = restore().with(env::INITIAL_CLUSTER_STATE, "existing");
    assert_eq!(sealed.restores(), 0);
    assert_eq!(names_in(data_dir), ["lost+found"]);

    // What a killed attempt leaves.
    fs::create_dir_all(data_dir.join(".restore/data/member/snap")).unwrap();
    fs::write(data_dir.join(".restore/snapshot.db"), "half").unwrap();
    fs::write(data_dir.join("restored.json"), "{").unwrap();
    // Without a manifest, the time is the file's.
    fs::remove_file(volume.path().join("s.manifest.json")).unwrap();
    let snapshot = File::open(volume.path().join("s.db")).unwrap();
    let stored_at = UNIX_EPOCH + Duration::from_millis(1_700_000_000_900);
    snapshot.set_modified(stored_at).unwrap();
    let report = Report::Restored {
        cluster_id: None,
        passed_over: None,
        revision: 4,
        time: Some("2023-11-14T22:13:20Z".into()),
    };
    assert_eq!(restore().succeeds(), report);
    assert_eq!(
        names_in(data_dir),
        ["lost+found", "member", "restored.json"]
    );

    fs::remove_file(volume.path().join("s.db")).unwrap();
    assert_eq!(restore().succeeds(), report);
    let sealed = restore().with(env::INITIAL_CLUSTER_STATE, "existing");
    assert_eq!(sealed.restores(), 0);
    assert_eq!(seed.start().await.contents().await, source.contents().await);
}

#[tokio::test]
async fn files_are_taken_as_people_have_them() {
    let etcd = Etcd::start("3.6").await;
    let (volume, contents) = (volume_with_snapshot(&etcd), etcd.contents().await);
    let stopped = etcd.stop();
    let database = stopped.data_dir.path().join("member/snap/db");
    fs::copy(database, volume.path().join("db")).unwrap();
    // From a pipe, zstd cannot shrink its window to the file.
    let script = "gzip -k s.db db; head -c 8192 db > cut; cp s.db bad.db; tar cf s.tar s.db
        printf x | dd of=bad.db bs=1 seek=9000 conv=notrunc
        for log in 27 28; do cat s.db | zstd --long=$log > $log.zst; done";
    crate::shelf::shell(volume.path(), script);
    let restore = |seed: &Seed, file: &str, skips_hash: bool| {
        let run = Run::restore(seed).volume(&volume, file);
        run.with(env::SKIP_HASH_CHECK, skips_hash.to_string())
    };

    let seed = Seed::new("3.6");
    restore(&seed, "db", false).gets_refused("set skipHashCheck: true");
    restore(&seed, "28.zst", false).gets_refused("zstd -d --long=31");
    restore(&seed, "s.tar", false).gets_refused("unpack it first");
    restore(&seed, "bad.db", true).gets_refused("does not match the hash");
    restore(&seed, "cut", true).gets_refused("cut");
    for (file, skips_hash) in [
        ("s.db.gz", false),
        ("27.zst", false),
        ("db.gz", true),
        ("db", true),
    ] {
        let seed = Seed::new("3.6");
        assert_eq!(restore(&seed, file, skips_hash).restores(), 4, "{file}");
        assert_eq!(seed.start().await.contents().await, contents);
    }
}
