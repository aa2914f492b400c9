//! EtcdKeyRestore: puts the keys under one prefix back, on a cluster that goes on serving.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LocalRef, Restore, is_default};

/// Which keys to put back, and from when. It cannot be edited.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "etcd-operator.cozystack.io",
    version = "v1alpha2",
    kind = "EtcdKeyRestore",
    doc = "Puts the keys under one prefix back as they were, once, by ordinary transactions on the serving cluster. It is not atomic.",
    namespaced,
    status = "EtcdKeyRestoreStatus",
    derive = "PartialEq",
    selectable = ".spec.clusterRef.name",
    printcolumn(
        name = "Cluster",
        type_ = "string",
        json_path = ".spec.clusterRef.name"
    ),
    printcolumn(name = "Prefix", type_ = "string", json_path = ".spec.prefix"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct EtcdKeyRestoreSpec {
    /// The EtcdCluster to write to.
    pub cluster_ref: LocalRef,
    /// The cluster's status.clusterID, in quotes. Nothing is written to any other.
    #[serde(rename = "clusterID")]
    #[schemars(length(max = 32))]
    pub cluster_id: String,
    /// What the keys begin with. Mind the final slash: /team-a also covers /team-ab.
    #[schemars(length(max = 1024))]
    pub prefix: String,
    /// Where the keys come from. With no fields, the latest state in the cluster's own backups.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_backup: Restore,
    /// Missing, the default, brings back only keys that are gone. Changed also puts back other
    /// values. Exact also deletes the keys that are newer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<KeyRestoreMode>,
    /// Write the keys under this prefix instead, and compare with what is there.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub to_prefix: String,
    /// Only count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dry_run: bool,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[strum(ascii_case_insensitive)]
pub enum KeyRestoreMode {
    Missing,
    Changed,
    Exact,
}

/// How far it has come, and what it did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EtcdKeyRestoreStatus {
    /// Pending, Running, Complete or Failed. The last two are final.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: String,
    /// Ready, which is true once every key has been dealt with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The revision that the keys come from.
    #[serde(skip_serializing_if = "is_default")]
    pub source_revision: i64,
    /// When the backups saw that revision.
    #[serde(skip_serializing_if = "is_default")]
    pub source_time: String,
    /// The cluster's revision before the first write. Go back to it to undo this.
    #[serde(skip_serializing_if = "is_default")]
    pub revision_before: i64,
    /// Keys that were gone. The four counts are set once it is Complete.
    pub created: i64,
    /// Keys that had another value or lease.
    pub updated: i64,
    /// Keys that were newer.
    pub deleted: i64,
    /// Keys that a client changed meanwhile, or whose lease has ended.
    pub skipped: i64,
}

impl EtcdKeyRestoreStatus {
    pub fn phase(&self) -> Option<crate::RecoveryPhase> {
        self.phase.parse().ok()
    }

    pub fn is_final(&self) -> bool {
        use crate::RecoveryPhase::{Complete, Failed};
        matches!(self.phase(), Some(Complete | Failed))
    }
}

impl EtcdKeyRestore {
    pub fn is_finished(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(EtcdKeyRestoreStatus::is_final)
    }
}
