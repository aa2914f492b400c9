//! A store of any kind, and what tests of backup folders share.

use std::fs;
use std::path::Path;
use std::process::Command;

use backup::{ClusterId, Manifest, env};
use tempfile::TempDir;

use crate::emulator::Emulator;
use crate::etcd::{Etcd, Seed};
use crate::minio::Minio;
use crate::run::Run;

/// The backup folder.
pub const FOLDER: &str = "team/etcd";

pub enum Shelf {
    S3(Minio),
    Cloud(Emulator),
    Volume(TempDir),
}

impl Shelf {
    pub fn volume() -> Self {
        Self::Volume(TempDir::new().unwrap())
    }

    pub fn at(&self, run: Run, path: &str) -> Run {
        match self {
            Self::S3(minio) => run.s3(minio, path),
            Self::Cloud(store) => store.through(&store.url, run, path),
            Self::Volume(volume) => run.volume(volume, path),
        }
    }

    /// A scheduled snapshot into the backup folder.
    pub fn backup(&self, cluster: &Cluster, name: &str) -> Run {
        cluster.backup(self.at(Run::snapshot(&cluster.url), FOLDER), name)
    }

    pub fn restore(&self, seed: &Seed, path: &str) -> Run {
        self.at(Run::restore(seed), path)
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        match self {
            Self::S3(minio) => minio.get(path),
            Self::Cloud(store) => store.get(path),
            Self::Volume(volume) => fs::read(volume.path().join(path)).unwrap(),
        }
    }

    pub fn write(&self, path: &str, content: &[u8]) {
        match self {
            Self::S3(minio) => minio.put_bytes(path, content),
            Self::Cloud(store) => store.put_bytes(path, content),
            Self::Volume(volume) => {
                let path = volume.path().join(path);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, content).unwrap();
            }
        }
    }

    pub fn remove(&self, path: &str) {
        match self {
            Self::S3(minio) => minio.delete(path),
            Self::Cloud(store) => store.delete(path),
            Self::Volume(volume) => fs::remove_file(volume.path().join(path)).unwrap(),
        }
    }

    /// The files right in `folder`, but for those that name an owner.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let below = |keys: Vec<String>| {
            let prefix = format!("{folder}/");
            Vec::from_iter(
                keys.iter()
                    .filter_map(|key| Some(key.strip_prefix(&prefix)?.to_owned())),
            )
        };
        let mut names = match self {
            Self::S3(minio) => below(minio.keys()),
            Self::Cloud(store) => below(store.keys()),
            Self::Volume(volume) => {
                let path = volume.path().join(folder);
                fs::create_dir_all(&path).unwrap();
                let mut names = crate::process::names_in(&path);
                names.retain(|name| path.join(name).is_file());
                names
            }
        };
        names.retain(|name| !name.contains('/') && !name.ends_with(".uid"));
        names
    }

    pub fn manifest(&self, cluster: &Cluster, name: &str) -> Manifest {
        Manifest::parse(&self.read(&cluster.path(&backup::manifest_file(name)))).unwrap()
    }
}

/// What the operator knows of a cluster that it backs up.
pub struct Cluster {
    pub id: ClusterId,
    pub url: String,
}

impl Cluster {
    pub async fn of(etcd: &mut Etcd) -> Self {
        let status = etcd.client.status().await.unwrap();
        Self {
            id: ClusterId(status.header().unwrap().cluster_id()),
            url: etcd.url.clone(),
        }
    }

    pub fn history(&self) -> String {
        format!("{FOLDER}/{}", self.id)
    }

    pub fn path(&self, file: &str) -> String {
        format!("{}/{file}", self.history())
    }

    pub fn backup(&self, snapshot: Run, name: &str) -> Run {
        snapshot
            .with(env::IN_FOLDER, "true")
            .with(env::SCHEDULED, "true")
            .with(env::CLUSTER_ID, self.id.to_string())
            .with(env::SNAPSHOT_NAME, name)
            .with(env::SNAPSHOT_UID, format!("uid-{name}"))
    }
}

/// A key from the stock `age-keygen`.
pub struct AgeKey {
    /// The text of the identity file.
    pub identity: String,
    pub recipient: String,
}

impl AgeKey {
    pub fn new() -> Self {
        let identity = shell(Path::new("/"), "age-keygen");
        let line = identity.lines().find(|line| line.contains("public key"));
        let recipient = line.unwrap().rsplit(' ').next().unwrap().into();
        Self {
            identity,
            recipient,
        }
    }

    /// Compresses and encrypts.
    pub fn seal(&self, snapshot: Run) -> Run {
        let snapshot = snapshot.with(env::COMPRESSION, "zstd");
        snapshot.with(env::RECIPIENTS, &self.recipient)
    }
}

#[track_caller]
pub fn shell(directory: &Path, script: &str) -> String {
    let mut bash = Command::new("bash");
    let bash = bash.args(["-euo", "pipefail", "-c", script]);
    let output = bash.current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Adds values that do not compress.
pub async fn add_noise(etcd: &mut Etcd, mib: u64) {
    for n in 0..mib {
        let mut value = vec![0; 1 << 20];
        fastrand::Rng::with_seed(n).fill(&mut value);
        let put = etcd.client.put(format!("noise/{n}"), value, None);
        put.await.unwrap();
    }
}
