//! EtcdRecovery: brings one cluster back in place, once.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LocalRef, Restore, is_default};

/// What to recover, and from what. It cannot be edited.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "etcd-operator.cozystack.io",
    version = "v1alpha2",
    kind = "EtcdRecovery",
    plural = "etcdrecoveries",
    doc = "Rebuilds an EtcdCluster in place, from a surviving member or a backup. Writes that the source lacks are lost. The old volumes are kept.",
    namespaced,
    status = "EtcdRecoveryStatus",
    derive = "PartialEq",
    selectable = ".spec.clusterRef.name",
    printcolumn(
        name = "Cluster",
        type_ = "string",
        json_path = ".spec.clusterRef.name"
    ),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(
        name = "Revision",
        type_ = "integer",
        json_path = ".status.recoveredRevision"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct EtcdRecoverySpec {
    /// The EtcdCluster to recover.
    pub cluster_ref: LocalRef,
    /// The cluster's status.clusterID, in quotes. A recovery gives the cluster a new ID, so a
    /// copy of this object can never run again.
    #[serde(rename = "clusterID")]
    #[schemars(length(max = 32))]
    pub cluster_id: String,
    /// Go on from the data of one member. Refused while the cluster has quorum.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_survivor: Option<FromSurvivor>,
    /// Go back to a backup. The cluster is left alone until that has been restored. With no
    /// fields, the latest state in the cluster's own backups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_backup: Option<Restore>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FromSurvivor {
    /// The EtcdMember whose volume to use. If unset, the most advanced one, for which every
    /// member's volume must be within reach.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 63))]
    pub member: String,
}

/// How far the recovery has come, and what it went back to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EtcdRecoveryStatus {
    /// Pending, Running, Complete or Failed. The last two are final.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: String,
    /// Ready, which is true once the recovered cluster serves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The last revision of the old cluster that the recovered data holds.
    #[serde(skip_serializing_if = "is_default")]
    pub recovered_revision: i64,
    /// When the snapshot was stored, the change log saw that revision, or the survivor last wrote.
    #[serde(skip_serializing_if = "is_default")]
    pub recovered_time: String,
    /// The old members' PersistentVolumeClaims. Delete them when you no longer need them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept_volumes: Vec<String>,
}

/// The values of `status.phase`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum RecoveryPhase {
    Pending,
    Running,
    Complete,
    Failed,
}

impl EtcdRecovery {
    pub fn phase(&self) -> Option<RecoveryPhase> {
        self.status.as_ref()?.phase.parse().ok()
    }

    /// The final status, which a restore of Kubernetes objects keeps only as an annotation.
    pub fn recorded_end(&self) -> Option<EtcdRecoveryStatus> {
        let annotations = self.metadata.annotations.as_ref()?;
        let text = annotations.get(crate::names::END_ANNOTATION)?;
        // It is filed under the name, so that a copy with a new name is a new request.
        let mut by_name: BTreeMap<String, _> = serde_json::from_str(text).ok()?;
        by_name.remove(self.metadata.name.as_ref()?)
    }

    pub fn is_finished(&self) -> bool {
        matches!(
            self.phase(),
            Some(RecoveryPhase::Complete | RecoveryPhase::Failed)
        )
    }
}
