//! EtcdMember: the stored intent and the status of one member.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{MemberSettings, MemberTls, Restore, is_default};

/// What the member's Pod is built from. The operator writes it: edit the EtcdCluster instead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "etcd-operator.cozystack.io",
    version = "v1alpha2",
    kind = "EtcdMember",
    doc = "One member of an EtcdCluster, made by the operator. Deleting it asks for its replacement.",
    namespaced,
    status = "EtcdMemberStatus",
    derive = "PartialEq",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterName"),
    printcolumn(name = "Version", type_ = "string", json_path = ".spec.version"),
    printcolumn(name = "Running", type_ = "string", json_path = ".status.version"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Role",
        type_ = "string",
        json_path = ".status.role",
        priority = 1
    ),
    printcolumn(
        name = "Size",
        type_ = "integer",
        json_path = ".status.dbSize",
        priority = 1
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct EtcdMemberSpec {
    /// The EtcdCluster that this member belongs to.
    #[schemars(length(min = 1))]
    pub cluster_name: String,
    /// The token that the cluster was founded with.
    pub cluster_token: String,
    #[serde(flatten)]
    pub settings: MemberSettings,
    /// The members that this one first started with, as sorted name=peerURL pairs. Empty until
    /// etcd has admitted it.
    pub initial_cluster: String,
    /// Whether this is the cluster's first founder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bootstrap: bool,
    /// Whether the member is stopped because the cluster is paused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dormant: bool,
    /// Always 1. It exists for the scale subresource.
    #[serde(default = "one")]
    pub replicas: i32,
    /// The member's certificates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<MemberTls>,
    /// The snapshot that this member, the seed, was restored from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restore>,
}

fn one() -> i32 {
    1
}

/// What the operator last saw of the member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EtcdMemberStatus {
    /// Ready, and VersionDrifted once the running version is known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// etcd's member ID, as 16 hex digits.
    #[serde(rename = "memberID", skip_serializing_if = "is_default")]
    pub member_id: String,
    /// The etcd version that the member last reported.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// The name of the member's Pod.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_name: String,
    /// The UID of the member's Pod.
    #[serde(rename = "podUID", skip_serializing_if = "is_default")]
    pub pod_uid: String,
    /// The name of the member's PersistentVolumeClaim.
    #[serde(skip_serializing_if = "is_default")]
    pub pvc_name: String,
    /// Whether the member votes. One that is still catching up is a learner, and does not.
    #[serde(skip_serializing_if = "is_default")]
    pub is_voter: bool,
    /// leader, follower or learner. Empty while it does not answer.
    #[serde(skip_serializing_if = "is_default")]
    pub role: String,
    /// The size of its database in bytes, to within a tenth or 1 MiB.
    #[serde(skip_serializing_if = "is_default")]
    pub db_size: i64,
    /// How much of that is in use. A defragmentation gives the rest back.
    #[serde(skip_serializing_if = "is_default")]
    pub db_size_in_use: i64,
    /// The alarms that etcd has raised over it: NOSPACE or CORRUPT.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alarms: Vec<String>,
    /// 1 once the member has had a Pod.
    #[serde(skip_serializing_if = "is_default")]
    pub replicas: i32,
    /// The label selector of the member's Pod.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: String,
}
