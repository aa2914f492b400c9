//! Harm done to a member from below Kubernetes.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};

use crate::{Cluster, lab, ledger, until};

impl Cluster<'_> {
    /// The member's volume, as a folder on this machine.
    pub async fn disk(&self, member: &str) -> PathBuf {
        let claim = self
            .namespace
            .get::<PersistentVolumeClaim>(&format!("data-{member}"))
            .await
            .unwrap();
        lab::folder()
            .join("volumes")
            .join(claim.spec.unwrap().volume_name.unwrap())
    }

    /// The number of the member's node, for hack/lab.
    pub async fn node_of(&self, member: &str) -> String {
        let pod = self.namespace.get::<Pod>(member).await.unwrap();
        pod.spec.unwrap().node_name.unwrap().replace("node", "")
    }

    pub async fn signal(&self, member: &str, signal: &str) {
        lab::signal(&self.namespace.get(member).await.unwrap(), signal)
            .await
            .unwrap();
    }

    /// Freezes etcd, harms its disk, and kills it, so that the kubelet restarts it on the result.
    pub async fn harm(&self, member: &str, harm: impl AsyncFnOnce(PathBuf)) {
        self.signal(member, "STOP").await;
        harm(self.disk(member).await).await;
        self.signal(member, "KILL").await;
    }

    pub async fn wipe(&self, member: &str) {
        self.harm(member, async |disk| {
            fs::remove_dir_all(disk.join("member")).unwrap()
        })
        .await;
    }

    /// Waits until the member is gone and the cluster is Ready without it.
    pub async fn replaced(&self, member: &str) {
        until("the member to go", async || {
            !self.member_names().await.iter().any(|name| name == member)
                && self.namespace.get::<Pod>(member).await.is_none()
        })
        .await;
        self.ready().await;
    }
}

/// Changes a stored value in place, where etcd's own checksums do not reach.
pub fn alter_value(disk: &Path, old: &[u8], new: &[u8]) {
    let path = disk.join("member/snap/db");
    let (bytes, file) = (
        fs::read(&path).unwrap(),
        fs::File::options().write(true).open(path).unwrap(),
    );
    let places = Vec::from_iter(
        bytes
            .windows(old.len())
            .enumerate()
            .filter(|(_, window)| *window == old),
    );
    assert!(!places.is_empty());
    for (offset, _) in places {
        file.write_all_at(new, offset as u64).unwrap();
    }
}

/// Breaks the checksum of the ledger's first entry in the write-ahead log. Damage between entries
/// would not do: etcd takes that for a torn write, drops the rest, and may catch up by itself.
pub fn damage_log(disk: &Path) {
    let mut files = fs::read_dir(disk.join("member/wal"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let log = files
        .find(|path| path.extension().is_some_and(|it| it == "wal"))
        .unwrap();
    let (bytes, key) = (fs::read(&log).unwrap(), ledger::PREFIX.as_bytes());
    let offset = bytes.windows(key.len()).position(|it| it == key).unwrap();
    let file = fs::File::options().write(true).open(log).unwrap();
    file.write_all_at(b"#", offset as u64).unwrap();
}

pub async fn copy_folder(from: &Path, to: &Path) {
    _ = fs::remove_dir_all(to);
    lab::run(
        "cp",
        &["--archive", from.to_str().unwrap(), to.to_str().unwrap()],
    )
    .await;
}
