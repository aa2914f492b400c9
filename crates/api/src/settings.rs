//! The part of a cluster's spec that each member carries a copy of.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Affinity, ResourceRequirements, TopologySpreadConstraint};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Template, is_default, template};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberSettings {
    /// The etcd release to run, such as 3.6.18. A leading "v" is accepted.
    #[schemars(length(max = 32))]
    pub version: String,
    /// Where each member keeps its data.
    #[serde(default)]
    pub storage: Storage,
    /// CPU and memory of the etcd container. If empty, it requests 100m and 128Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// Affinity of member Pods. Members prefer separate nodes, then separate zones, unless this is
    /// empty or has podAffinity or podAntiAffinity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// Topology spread constraints of member Pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,
    /// Secrets for pulling the images of member Pods and snapshot Jobs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<LocalRef>,
    /// Labels and annotations for the cluster's Pods, volumes, members, Services and disruption
    /// budget. Keys that the operator itself uses are left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub additional_metadata: AdditionalMetadata,
    /// etcd's tuning flags. Those left unset keep etcd's defaults.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Options,
    /// Where the etcd images are, if not where the operator was told. The tag follows version.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 255))]
    pub image_repository: String,
    /// Additions to member Pods. The operator's container is named etcd.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod_template: Template,
    /// Any text, usually a time. Changing it restarts every member, one at a time.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub restarted_at: String,
}

impl MemberSettings {
    /// etcd's `--quota-backend-bytes`. It follows the size that the volumes may reach, and not the
    /// size that they have, since etcd takes a new quota only at a restart.
    pub fn quota_bytes(&self) -> Option<i64> {
        let from_volume = || {
            let most = crate::bytes(self.storage.grow_up_to.as_ref()?)?;
            // The rest is for etcd's log, and for the copy that a defragmentation makes.
            let gibibytes = (most.saturating_mul(2) / 5) >> 30;
            (gibibytes > 2).then(|| (gibibytes.min(8) << 30) as i64)
        };
        self.options.quota_backend_bytes.or_else(from_volume)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// The size of each member's volume, such as 8Gi. etcd's log alone takes up to 384 MB of it.
    /// Volumes grow in place. A lower size replaces the members one by one, if the data fits.
    #[serde(default = "default_size")]
    pub size: Quantity,
    /// Lets the operator grow the volumes ahead of need, up to this size. Unless
    /// options.quotaBackendBytes is set, the quota becomes 40% of it, from 2 GiB to 8 GiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grow_up_to: Option<Quantity>,
    /// Empty for a PersistentVolumeClaim per member. "Memory" keeps the data in the Pod, so that
    /// it is lost with the Pod. Cannot be changed.
    #[serde(default)]
    pub medium: Medium,
    /// The StorageClass of the volumes; if unset, the default class. Naming another class
    /// replaces the members one by one. Memory storage has no use for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_class_name: Option<String>,
    /// What happens to the volumes when the EtcdCluster is deleted. With Retain, the same manifest
    /// applied again picks the data up. That is the default, unless the operator is given another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_deleted: Option<WhenDeleted>,
    /// Additions to each member's claim. A change to its spec replaces the members one by one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub volume_claim_template: Template,
}

fn default_size() -> Quantity {
    Quantity("1Gi".into())
}

impl Default for Storage {
    fn default() -> Self {
        Self {
            size: default_size(),
            grow_up_to: None,
            medium: Medium::Volume,
            storage_class_name: None,
            when_deleted: None,
            volume_claim_template: Template::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Medium {
    #[default]
    #[serde(rename = "")]
    Volume,
    Memory,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::EnumString,
)]
#[strum(ascii_case_insensitive)]
pub enum WhenDeleted {
    Retain,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AdditionalMetadata {
    /// Labels to add. At most 256.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations to add. At most 256.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// The database size in bytes past which etcd refuses writes (--quota-backend-bytes).
    /// 0 means etcd's default of 2 GiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub quota_backend_bytes: Option<i64>,
    /// How many committed entries trigger a raft snapshot (--snapshot-count).
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub snapshot_count: Option<i64>,
    /// Whether autoCompactionRetention counts time or revisions (--auto-compaction-mode).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_compaction_mode: Option<CompactionMode>,
    /// How much history to keep (--auto-compaction-retention): a duration such as "30m" or a
    /// number of hours in periodic mode, a number of revisions in revision mode. Whatever it says,
    /// the operator compacts more when space runs short. "0" keeps all history, and forbids that.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub auto_compaction_retention: Option<String>,
    /// Other flags of etcd's, with or without their dashes; at most 64. Those for a member's
    /// identity, URLs and certificates are refused.
    #[serde(
        default,
        skip_serializing_if = "BTreeMap::is_empty",
        deserialize_with = "template::flags_as_text"
    )]
    #[schemars(schema_with = "template::flags_schema")]
    pub extra_flags: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CompactionMode {
    Periodic,
    Revision,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LocalRef {
    /// The name of an object in the same namespace.
    #[serde(default)]
    #[schemars(length(max = 253))]
    pub name: String,
}
