//! What each etcd says of really damaged files, and whether the planner takes that for damage.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use k8s_openapi::api::core::v1::ContainerStateTerminated;
use plan::{Disk, TerminationMessage};

use crate::etcd::{Seed, program};
use crate::process::free_address;

type Harm = fn(&Path);

fn newest(folder: &Path, extension: &str) -> PathBuf {
    let files = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    files
        .filter(|it| it.extension().is_some_and(|it| it == extension))
        .max()
        .unwrap()
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// `change` gets the log from the header of its tenth frame on.
fn edit_frame(member: &Path, change: impl FnOnce(&mut [u8])) {
    edit(&newest(&member.join("wal"), "wal"), |log| {
        let length = |at: usize| u32::from_le_bytes(log[at..at + 4].try_into().unwrap()) as usize;
        let start = (0..9).fold(0, |at, _| at + 8 + length(at).next_multiple_of(8));
        change(&mut log[start..]);
    });
}

/// A wrong length of a frame is not among them: etcd takes that for a torn write, and starts.
const HARMS: [(&str, Harm); 8] = [
    ("bytes after a frame's header", |it| {
        edit_frame(it, |frame| frame[8..12].fill(7))
    }),
    ("a logged value", |it| {
        edit(&newest(&it.join("wal"), "wal"), |log| {
            let at = log.windows(5).position(|it| it == b"value").unwrap();
            log[at] ^= 1;
        })
    }),
    ("the log's start", |it| {
        edit(&newest(&it.join("wal"), "wal"), |log| log[..512].fill(0x55))
    }),
    ("a gap among the log's files", |it| {
        let log = newest(&it.join("wal"), "wal");
        fs::copy(
            &log,
            log.with_file_name("0000000000000002-0000000000000040.wal"),
        )
        .unwrap();
    }),
    ("a database cut short", |it| {
        edit(&it.join("snap/db"), |db| db.truncate(8192))
    }),
    ("a database's pages", |it| {
        edit(&it.join("snap/db"), |db| db[8192..].fill(0x55))
    }),
    ("a whole database", |it| {
        edit(&it.join("snap/db"), |db| db.fill(0x55))
    }),
    ("a missing database", |it| {
        fs::remove_file(it.join("snap/db")).unwrap()
    }),
];

/// As the kubelet reports the end of an etcd that starts on `data_dir`.
fn last_words(seed: &Seed, data_dir: &Path) -> TerminationMessage {
    let client = format!("http://{}", free_address());
    let output = Command::new("timeout")
        .env_clear()
        .arg("60")
        .arg(program(seed.minor, "etcd"))
        .args(["--name", &seed.name, "--initial-cluster", &seed.as_peer()])
        .args([
            "--initial-cluster-state=existing",
            "--listen-peer-urls",
            &seed.peer_url,
        ])
        .args(["--initial-advertise-peer-urls", &seed.peer_url])
        .args([
            "--listen-client-urls",
            &client,
            "--advertise-client-urls",
            &client,
        ])
        .arg("--data-dir")
        .arg(data_dir)
        .output()
        .unwrap();
    let tail = &output.stderr[output.stderr.len().saturating_sub(2048)..];
    TerminationMessage::of(&ContainerStateTerminated {
        exit_code: output.status.code().unwrap(),
        message: Some(String::from_utf8_lossy(tail).into()),
        ..ContainerStateTerminated::default()
    })
}

#[tokio::test]
async fn every_minor_shows_each_kind_of_damage() {
    let mut missed = Vec::new();
    for minor in ["3.5", "3.6", "3.7"] {
        let mut etcd = Seed::new(minor).with("--snapshot-count=20").start().await;
        for number in 0..50 {
            etcd.put(&number.to_string(), "value").await;
        }
        let seed = etcd.stop();
        for (what, harm) in HARMS {
            let copy = tempfile::tempdir().unwrap();
            let mut cp = Command::new("cp");
            cp.arg("-a")
                .arg(seed.data_dir.path().join("member"))
                .arg(copy.path());
            assert!(cp.status().unwrap().success());
            harm(&copy.path().join("member"));
            let words = last_words(&seed, copy.path());
            if words.disk != Some(Disk::Damaged) && !words.panicked {
                missed.push(format!("{minor}, {what}: {words:?}"));
            }
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}
