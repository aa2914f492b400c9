use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use etcd_client::{AlarmAction, AlarmOptions, AlarmType, Client, GetOptions};
use tempfile::TempDir;

use crate::process::{Process, eventually, free_address};

pub fn program(minor: &str, name: &str) -> PathBuf {
    let folder = std::env::var_os("ETCD_BINARIES").expect("source hack/env.sh first");
    Path::new(&folder).join(minor).join(name)
}

/// A member that is not running.
pub struct Seed {
    pub minor: &'static str,
    pub name: String,
    pub peer_url: String,
    pub data_dir: TempDir,
    flags: Vec<&'static str>,
}

impl Seed {
    pub fn new(minor: &'static str) -> Self {
        let peer = free_address();
        Self {
            minor,
            name: format!("member-{}", peer.ip()),
            peer_url: format!("http://{peer}"),
            data_dir: TempDir::new().unwrap(),
            flags: Vec::new(),
        }
    }

    pub fn with(mut self, flag: &'static str) -> Self {
        self.flags.push(flag);
        self
    }

    pub fn as_peer(&self) -> String {
        format!("{}={}", self.name, self.peer_url)
    }

    pub async fn start(self) -> Etcd {
        let cluster = self.as_peer();
        let mut etcd = self.launch(&cluster).await;
        etcd.until_serving().await;
        etcd
    }

    pub async fn launch(self, cluster: &str) -> Etcd {
        let address = free_address();
        let url = format!("http://{address}");
        let process = Process::start(
            Command::new(program(self.minor, "etcd"))
                .env_clear()
                .args(["--name", &self.name, "--initial-cluster", cluster])
                .args(["--listen-peer-urls", &self.peer_url])
                .args(["--initial-advertise-peer-urls", &self.peer_url])
                .args(["--listen-client-urls", &url])
                .args(["--advertise-client-urls", &url])
                .args(&self.flags)
                .args(["--unsafe-no-fsync", "--data-dir"])
                .arg(self.data_dir.path()),
        );
        Etcd {
            client: Client::connect([&url], None).await.unwrap(),
            address,
            url,
            process,
            seed: self,
        }
    }
}

pub struct Etcd {
    pub client: Client,
    pub address: SocketAddr,
    pub url: String,
    process: Process,
    pub seed: Seed,
}

impl Etcd {
    /// A cluster of one that holds a few keys.
    pub async fn start(minor: &'static str) -> Self {
        let mut etcd = Seed::new(minor).start().await;
        for key in ["a", "b", "c"] {
            etcd.client.put(key, key.repeat(3), None).await.unwrap();
        }
        etcd
    }

    pub fn log(&self) -> String {
        self.process.output()
    }

    /// With SIGKILL.
    pub fn kill(self) -> Seed {
        self.seed
    }

    /// With SIGTERM, so that its database holds all that it has applied.
    pub fn stop(mut self) -> Seed {
        self.terminate();
        self.seed
    }

    pub fn terminate(&mut self) {
        self.process.terminate();
        self.process.child.wait().unwrap();
    }

    pub async fn id(&mut self) -> u64 {
        let status = self.client.status().await.unwrap();
        status.header().unwrap().member_id()
    }

    /// Tries again, since a busy machine can cause an election at any time.
    pub async fn put(&mut self, key: &str, value: &str) {
        let put = async || self.client.put(key, value, None).await.is_ok();
        eventually("a write succeeds", put).await;
    }

    pub async fn raise(&mut self, alarm: AlarmType) {
        let mut options = AlarmOptions::new();
        options.with_member(self.id().await);
        let raised = self
            .client
            .alarm(AlarmAction::Activate, alarm, Some(options));
        raised.await.unwrap();
    }

    /// Waits for the cluster version too, so that snapshots record it.
    pub async fn until_serving(&mut self) {
        let version_url = format!("{}/version", self.url);
        eventually("etcd serves", async || {
            assert!(!self.process.has_exited(), "etcd exited");
            let read = tokio::time::timeout(Duration::from_secs(2), self.client.get("a", None));
            matches!(read.await, Ok(Ok(_))) && {
                let answer = crate::minio::curl().arg(&version_url).output().unwrap();
                let answer = String::from_utf8(answer.stdout).unwrap();
                !answer.contains("not_decided") && !answer.contains("\"3.0.0\"")
            }
        })
        .await;
    }

    /// Adds values that differ, so that parts in the wrong order would show.
    pub async fn grow_by_mib(&mut self, mib: u8) {
        for n in 1..=mib {
            let put = self.client.put(format!("big/{n}"), vec![n; 1 << 20], None);
            put.await.unwrap();
        }
    }

    pub async fn revision(&mut self) -> i64 {
        let read = self.client.get("a", None).await.unwrap();
        read.header().unwrap().revision()
    }

    /// Every key with its value and the revision of its last change.
    pub async fn contents(&self) -> Vec<(Vec<u8>, Vec<u8>, i64)> {
        let mut kv = self.client.kv_client().max_decoding_message_size(1 << 30);
        let all = kv.get("", Some(GetOptions::new().with_all_keys())).await;
        let entry = |kv: &etcd_client::KeyValue| {
            (kv.key().to_vec(), kv.value().to_vec(), kv.mod_revision())
        };
        all.unwrap().kvs().iter().map(entry).collect()
    }
}
