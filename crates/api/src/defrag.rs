//! EtcdDefrag: one pass over a cluster's members, to give unused space back.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LocalRef, is_default};

/// Which cluster to defragment, and which of its members.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "etcd-operator.cozystack.io",
    version = "v1alpha2",
    kind = "EtcdDefrag",
    doc = "Defragments the members of an EtcdCluster once, one at a time and the leader last.",
    namespaced,
    status = "EtcdDefragStatus",
    derive = "PartialEq",
    selectable = ".spec.clusterRef.name",
    printcolumn(
        name = "Cluster",
        type_ = "string",
        json_path = ".spec.clusterRef.name"
    ),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(
        name = "Defragmented",
        type_ = "integer",
        json_path = ".status.defragmented"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct EtcdDefragSpec {
    /// The EtcdCluster to defragment.
    pub cluster_ref: LocalRef,
    /// Delete this object that long after it has finished. If unset, it stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub ttl_seconds_after_finished: Option<i32>,
    /// Which members are worth it. By default, those that would give back more than 200Mi.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rule: DefragRule,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DefragRule {
    /// Every member, however little it would give back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all: bool,
    /// A member that would give back more than this. Defaults to 200Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free_space_above: Option<Quantity>,
    /// A share of the quota, such as 80%. For a database past it, minReclaim is enough.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 8))]
    pub quota_usage_above: Option<String>,
    /// See quotaUsageAbove. Defaults to 32Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_reclaim: Option<Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DefragPolicy {
    /// Whether the operator creates an EtcdDefrag when a member meets the rule. Defaults to true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Only in the hour after these times, unless the database is full: five cron fields or a
    /// name such as @daily, in UTC or after CRON_TZ=Europe/Berlin.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 128))]
    pub schedule: String,
    /// As in an EtcdDefrag.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rule: DefragRule,
}

/// How far it has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EtcdDefragStatus {
    /// Pending, Running, Complete or Failed. The last two are final.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: String,
    /// Ready, which is true once it is complete.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// When it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When it finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// The number of members that were defragmented.
    #[serde(skip_serializing_if = "is_default")]
    pub defragmented: i32,
    /// What became of each member, in the order of their turns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<DefragMember>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DefragMember {
    /// The EtcdMember.
    pub name: String,
    /// leader or follower, when the run began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: String,
    /// Pending, Skipped, Defragmented or Failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: String,
    /// Why it was skipped, or failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// The database's size before, in bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub db_size_before: i64,
    /// The same afterwards.
    #[serde(default, skip_serializing_if = "is_default")]
    pub db_size_after: i64,
    /// The difference.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reclaimed_bytes: i64,
    /// When its turn ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
}

/// The values of `status.phase`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum DefragPhase {
    Pending,
    Running,
    Complete,
    Failed,
}

/// The values of a member's `outcome`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum DefragOutcome {
    Pending,
    Skipped,
    Defragmented,
    Failed,
}

impl EtcdDefrag {
    pub fn phase(&self) -> Option<DefragPhase> {
        self.status.as_ref()?.phase.parse().ok()
    }

    pub fn is_finished(&self) -> bool {
        matches!(
            self.phase(),
            Some(DefragPhase::Complete | DefragPhase::Failed)
        )
    }
}
