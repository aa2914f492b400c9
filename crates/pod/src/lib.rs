//! Pure builders of everything that the operator creates in Kubernetes.

mod backups;
mod etcd;
pub mod flags;
mod hardening;
mod inherit;
mod member;
pub mod metadata;
pub mod network;
pub mod placement;
pub mod policies;
mod reader;
mod recovery;
mod restore;
mod route;
mod start;
mod store;
pub mod template;
pub mod tls;
pub mod tokens;

use api::{Storage, WhenDeleted};
pub use backups::{AGENT_CONTAINER, BackupPods, DRILL_SECONDS, History, SnapshotJob, Storing};
pub use etcd::{Boot, DATA_DIR, ETCD_CONTAINER, STATE_FLAG};
pub use inherit::proven;
pub use member::{Member, claim_digest, settings_digest};
pub use metadata::Parent;
pub use reader::{EtcdAccess, READER_LABEL, Reader};
pub use recovery::{INSPECT_CONTAINER, RecoveryTask};
pub use restore::{INSTALL_CONTAINER, RESTORE_CONTAINER, Restore, Source};
pub use route::Route;
pub use start::{StartTasks, can_defragment_at_start};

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
    /// These are defaults for every Pod that the operator creates. Without a user or a group,
    /// the platform must assign one.
    pub user: Option<i64>,
    pub group: Option<i64>,
    pub priority_class: Option<String>,
    pub service_account: Option<String>,
    /// For a cluster that does not say.
    pub when_deleted: WhenDeleted,
    /// Where the operator's own Pods are.
    pub operator_namespace: String,
}

impl Site {
    /// Whether the volumes go with their EtcdCluster.
    pub fn deletes_volumes(&self, storage: &Storage) -> bool {
        storage.when_deleted.unwrap_or(self.when_deleted) == WhenDeleted::Delete
    }
}

impl Default for Site {
    fn default() -> Self {
        const NONROOT: Option<i64> = Some(65532);
        Self {
            domain: "cluster.local".into(),
            user: NONROOT,
            group: NONROOT,
            priority_class: None,
            service_account: None,
            when_deleted: WhenDeleted::Retain,
            operator_namespace: "etcd-system".into(),
        }
    }
}
