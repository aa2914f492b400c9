//! Pure builders of everything that the operator creates in Kubernetes.

mod agents;
mod etcd;
mod hardening;
mod member;
pub mod metadata;
pub mod network;
mod recovery;
pub mod tls;

pub use agents::{RESTORE_CONTAINER, Restore, SnapshotJob, Source};
pub use etcd::{Boot, DATA_DIR, ETCD_CONTAINER};
pub use member::{Member, settings_digest};
pub use metadata::Parent;
pub use recovery::RecoveryTask;

/// The images that Pods are built from.
#[derive(Clone, Debug)]
pub struct Images {
    pub etcd_repository: String,
    /// The operator's own image, which snapshots and restores run.
    pub operator: Option<String>,
}

/// What holds for every cluster in this Kubernetes.
#[derive(Clone, Debug)]
pub struct Site {
    /// The DNS domain of Services, such as `cluster.local`.
    pub domain: String,
}
