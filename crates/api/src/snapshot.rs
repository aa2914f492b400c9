//! EtcdSnapshot: one backup of one cluster.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Compression, Encryption, LocalRef, Location, RecoverableRange, Template, is_default};

/// What to back up, and where to. What is left out comes from the cluster's spec.backup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "etcd-operator.cozystack.io",
    version = "v1alpha2",
    kind = "EtcdSnapshot",
    doc = "One snapshot of an EtcdCluster, taken once. Deleting it leaves the stored file.",
    namespaced,
    status = "EtcdSnapshotStatus",
    derive = "PartialEq",
    printcolumn(
        name = "Cluster",
        type_ = "string",
        json_path = ".spec.clusterRef.name"
    ),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct EtcdSnapshotSpec {
    /// The EtcdCluster to take the snapshot of.
    pub cluster_ref: LocalRef,
    /// The folder that gets "<snapshot name>.db". Another snapshot's file is never overwritten.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<Location>,
    /// zstd, which adds .zst to the file's name, or none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
    /// Encrypts the file with age, which adds .age to its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encryption: Option<Encryption>,
    /// Merged over the Job's Pod, whose container is snapshot-agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod_template: Template,
}

/// How far the snapshot has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EtcdSnapshotStatus {
    /// Pending, Started, Complete or Failed. The last two are final.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: String,
    /// Ready, which is true once the file is stored and its hash has been checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The stored file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact: Option<Artifact>,
    /// The cluster's backup folder, as this snapshot left it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<FolderStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FolderStatus {
    /// When the cluster's oldest snapshot was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest: Option<Time>,
    /// The same, of the scheduled ones. Earlier ones have been pruned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest_scheduled: Option<Time>,
    /// Up to five cluster IDs in the folder that this cluster does not descend from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unrelated: Vec<String>,
    /// Why the folder could not be read or pruned.
    #[serde(skip_serializing_if = "is_default")]
    pub trouble: String,
    /// What could be restored, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recoverable: Vec<RecoverableRange>,
    /// Whether there may be earlier ranges.
    #[serde(skip_serializing_if = "is_default")]
    pub more_recoverable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    /// Where the file is.
    pub uri: String,
    /// The file's size.
    #[serde(default, skip_serializing_if = "is_default")]
    pub size_bytes: i64,
    /// The file's digest, as sha256:<hex>.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checksum: String,
    /// The snapshot holds every write up to at least this revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: i64,
    /// The version of the member that it came from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub etcd_version: String,
    /// When it was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
}

/// The values of `status.phase`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum SnapshotPhase {
    Pending,
    Started,
    Complete,
    Failed,
}

impl EtcdSnapshot {
    pub fn phase(&self) -> Option<SnapshotPhase> {
        self.status.as_ref()?.phase.parse().ok()
    }

    pub fn is_finished(&self) -> bool {
        matches!(
            self.phase(),
            Some(SnapshotPhase::Complete | SnapshotPhase::Failed)
        )
    }
}
