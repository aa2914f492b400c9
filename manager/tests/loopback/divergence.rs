//! No snapshot comes from a member whose data differs from the others'.

use std::fs;

use etcd_client::CompactionOptions;
use tempfile::TempDir;

use crate::cluster;
use crate::etcd::Etcd;
use crate::process::eventually;
use crate::run::Run;

const SOUND: &str = "a value as it was written";
const CHANGED: &str = "a value that a disk broke";

fn find(data: &[u8], text: &str) -> Option<usize> {
    data.windows(text.len()).position(|w| w == text.as_bytes())
}

async fn with_changed_value(mut member: Etcd) -> Etcd {
    // A linearizable read, so that it has the value.
    member.until_serving().await;
    let seed = member.stop();
    let path = seed.data_dir.path().join("member/snap/db");
    let mut database = fs::read(&path).unwrap();
    while let Some(at) = find(&database, SOUND) {
        database[at..][..CHANGED.len()].copy_from_slice(CHANGED.as_bytes());
    }
    fs::write(path, database).unwrap();
    seed.start().await
}

fn snapshot(members: &[&Etcd], volume: &TempDir) -> Run {
    let urls: Vec<_> = members.iter().map(|member| &*member.url).collect();
    Run::snapshot(&urls.join(",")).volume(volume, "")
}

async fn the_odd_member_out_is_not_the_source(minor: &'static str, mebibytes: u8) {
    let mut members = cluster::start(minor, 3).await;
    cluster::lead(&mut members, 0).await;
    members[0].grow_by_mib(mebibytes).await;
    members[0].put("key", SOUND).await;
    let odd = with_changed_value(members.remove(2)).await;
    let stored_value_is = |value, from: &[&Etcd]| {
        let volume = TempDir::new().unwrap();
        snapshot(from, &volume).stores();
        find(&fs::read(volume.path().join("s.db")).unwrap(), value).is_some()
    };
    assert!(stored_value_is(CHANGED, &[&odd]));
    assert!(stored_value_is(SOUND, &[&odd, &members[0], &members[1]]));
    let volume = TempDir::new().unwrap();
    snapshot(&[&odd, &odd, &members[0]], &volume).gets_refused("no majority");

    let mut writer = members[0].client.clone();
    let writes = tokio::spawn(async move {
        loop {
            let _ = writer.put("busy", "", None).await;
        }
    });
    assert!(stored_value_is(SOUND, &[&odd, &members[0], &members[1]]));
    writes.abort();

    // Idle, and compacted at its current revision.
    members[0].put("busy", "no more").await;
    let revision = members[0].revision().await;
    let physical = Some(CompactionOptions::new().with_physical());
    members[0].client.compact(revision, physical).await.unwrap();
    assert!(stored_value_is(SOUND, &[&odd, &members[0], &members[1]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_odd_member_out_is_not_the_source_on_3_5() {
    the_odd_member_out_is_not_the_source("3.5", 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_odd_member_out_is_not_the_source_on_3_7() {
    the_odd_member_out_is_not_the_source("3.7", 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_odd_member_out_is_not_the_source_of_a_large_database() {
    the_odd_member_out_is_not_the_source("3.6", 34).await;
}

/// The members' files come to differ in every way but their keys.
async fn snapshots_of_the_same_keys_hash_the_same(minor: &'static str) {
    let mut members = cluster::start(minor, 3).await;
    let (mut rng, mut writer) = (fastrand::Rng::with_seed(1), members[0].client.clone());
    let mut earlier = Vec::new();
    for round in 0..4 {
        for _ in 0..100 {
            let (key, length) = (format!("k{}", rng.u8(..60)), 1 << rng.u32(..18));
            match rng.u8(..5) {
                0 => _ = writer.delete(key, None).await.unwrap(),
                _ => {
                    _ = writer
                        .put(key, vec![rng.u8(..); length], None)
                        .await
                        .unwrap()
                }
            }
        }
        let revision = members[0].revision().await;
        if round > 0 {
            writer.compact(revision - 20, None).await.unwrap();
        }
        members[1].client.defragment().await.unwrap();
        let mut hashes = Vec::new();
        for member in &mut members {
            member.put("later", "").await;
            eventually("its compaction has ended", async || {
                let hash = membership::hash_snapshot(member.client.clone(), revision).await;
                hash.unwrap().map(|it| hashes.push(it)).is_ok()
            })
            .await;
        }
        assert!(
            hashes.len() == 3
                && hashes
                    .iter()
                    .all(|it| *it == hashes[0] && !earlier.contains(it)),
            "{hashes:?}"
        );
        assert_eq!(
            hashes[0].compacted_at,
            if round > 0 { revision - 20 } else { 0 }
        );
        earlier.push(hashes[0]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn snapshots_of_the_same_keys_hash_the_same_on_each_minor() {
    for minor in ["3.5", "3.6", "3.7"] {
        snapshots_of_the_same_keys_hash_the_same(minor).await;
    }
}
