//! EtcdDefragPolicy: an EtcdDefrag at each time of a schedule.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DefragRule, LocalRef, is_default};

/// When to defragment which cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "etcd-operator.cozystack.io",
    version = "v1alpha2",
    kind = "EtcdDefragPolicy",
    doc = "Creates an EtcdDefrag, which it owns, at each time of a schedule.",
    namespaced,
    status = "EtcdDefragPolicyStatus",
    derive = "PartialEq",
    selectable = ".spec.clusterRef.name",
    printcolumn(
        name = "Cluster",
        type_ = "string",
        json_path = ".spec.clusterRef.name"
    ),
    printcolumn(name = "Schedule", type_ = "string", json_path = ".spec.schedule"),
    printcolumn(name = "Suspend", type_ = "boolean", json_path = ".spec.suspend"),
    printcolumn(
        name = "Last Schedule",
        type_ = "date",
        json_path = ".status.lastScheduleTime"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct EtcdDefragPolicySpec {
    /// The EtcdCluster to defragment.
    pub cluster_ref: LocalRef,
    /// Five cron fields or a name such as @hourly: in UTC, or after CRON_TZ=Europe/Berlin.
    #[schemars(length(min = 1, max = 128))]
    pub schedule: String,
    /// If true, no run is created. The times that are missed are not made up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
    /// Forbid skips a time while one of its runs is unfinished. Allow queues up to ten runs.
    #[serde(default)]
    pub concurrency_policy: ConcurrencyPolicy,
    /// Skip a time that the operator comes to this late. Less than 30 counts as 30.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub starting_deadline_seconds: Option<i64>,
    /// How many finished runs to keep. If unset, ttlSecondsAfterFinished alone decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub history_limit: Option<i32>,
    /// Copied to each run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub ttl_seconds_after_finished: Option<i32>,
    /// Copied to each run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rule: DefragRule,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConcurrencyPolicy {
    #[default]
    Forbid,
    Allow,
}

/// What has come of the schedule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EtcdDefragPolicyStatus {
    /// Ready, which is true while it creates runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The last time in the schedule that was run or skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_schedule_time: Option<Time>,
    /// When one of its runs was last completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_successful_time: Option<Time>,
    /// Its unfinished runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub active: Vec<LocalRef>,
}
