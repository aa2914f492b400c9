//! EtcdCluster: what users ask for, and what the operator reports.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Advertise, AllowedPeers, Auth, Backup, BackupStatus, ClientService, ClientTls, DefragPolicy,
    DisruptionBudget, ExternalMemberStatus, ExternalMembers, ExtraKeys, Join, MaintenanceStatus,
    MaintenanceWindow, MemberSettings, PeerTls, Restore, Tls, TlsStatus, is_default,
};

/// The etcd cluster to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "etcd-operator.cozystack.io",
    version = "v1alpha2",
    kind = "EtcdCluster",
    doc = "An etcd cluster. Clients reach it at <name>-client.<namespace>.svc:2379.",
    namespaced,
    status = "EtcdClusterStatus",
    derive = "PartialEq",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.readyMembers",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Version", type_ = "string", json_path = ".spec.version"),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.readyMembers"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    ),
    printcolumn(
        name = "Running",
        type_ = "string",
        json_path = ".status.currentVersion"
    ),
    printcolumn(
        name = "Last Backup",
        type_ = "date",
        json_path = ".status.backup.lastSuccessTime"
    ),
    printcolumn(
        name = "Leader",
        type_ = "string",
        json_path = ".status.leader",
        priority = 1
    ),
    printcolumn(
        name = "Storage",
        type_ = "string",
        json_path = ".spec.storage.size",
        priority = 1
    ),
    printcolumn(
        name = "Certificate Ends",
        type_ = "string",
        json_path = ".status.tls.client.notAfter",
        priority = 1
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = 1
    )
)]
#[serde(rename_all = "camelCase")]
pub struct EtcdClusterSpec {
    /// The number of voting members, at most 15. Three survive the loss of one, and five of two.
    /// 0 pauses the cluster: it shrinks to one member, which stops and keeps its volume.
    #[serde(default = "default_replicas")]
    #[schemars(range(min = 0))]
    pub replicas: i32,
    #[serde(flatten)]
    pub settings: MemberSettings,
    /// How long a change may take before the Progressing condition reports it as overdue.
    /// The operator keeps working on it either way.
    #[serde(default = "default_progress_deadline")]
    #[schemars(range(min = 1))]
    pub progress_deadline_seconds: i32,
    /// TLS for clients and peers. `{client: {managed: {}}, peer: {managed: {}}}` needs no more care.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// etcd's authentication. With it on, EtcdUsers give applications their access.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<Auth>,
    /// Where a new cluster gets its first data. Ignored once the cluster is founded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap: Option<Bootstrap>,
    /// The URLs of members that are reached from outside this Kubernetes cluster. A member whose
    /// URLs are not among them is replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advertise: Option<Advertise>,
    /// What to do about members that others run. They are accepted only if this, advertise or
    /// bootstrap.join is set. This and advertise also let other namespaces' EtcdClusters join.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_members: Option<ExternalMembers>,
    /// Scheduled snapshots, their retention, drills and the change log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
    /// When a broken member is replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repair: Repair,
    /// How an edit reaches a member. InPlace, the default, restarts it. Surge adds a new member
    /// before the old one leaves, so that even a cluster of one never pauses. Memory storage
    /// always surges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_strategy: Option<UpdateStrategy>,
    /// When the operator defragments the members by itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defrag: DefragPolicy,
    /// Planned restarts, replacements and defragmentations begin only in one of these. Repairs
    /// never wait. If empty, any time will do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub maintenance_windows: Vec<MaintenanceWindow>,
    /// The Service <name>-client. If unset, its type is left to others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_service: Option<ClientService>,
    /// The Secret <name>-connection.
    #[serde(default, skip_serializing_if = "is_default")]
    pub connection_secret: ExtraKeys,
    /// If set, the operator writes NetworkPolicies that allow what the cluster's own Pods need,
    /// and let in those who are listed here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_policy: Option<AllowedPeers>,
    /// The PodDisruptionBudget over the voters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disruption_budget: DisruptionBudget,
    /// If true, the operator touches no member, Pod or volume. Status and backups go on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum UpdateStrategy {
    InPlace,
    Surge,
}

fn default_replicas() -> i32 {
    3
}

fn default_progress_deadline() -> i32 {
    600
}

impl EtcdClusterSpec {
    /// A spec with every default, as the API server would fill it in.
    pub fn new(version: &str) -> Self {
        Self {
            replicas: default_replicas(),
            settings: MemberSettings {
                version: version.into(),
                ..MemberSettings::default()
            },
            progress_deadline_seconds: default_progress_deadline(),
            tls: None,
            auth: None,
            bootstrap: None,
            advertise: None,
            external_members: None,
            backup: None,
            repair: Repair::default(),
            update_strategy: None,
            defrag: DefragPolicy::default(),
            maintenance_windows: Vec::new(),
            client_service: None,
            connection_secret: ExtraKeys::default(),
            network_policy: None,
            disruption_budget: DisruptionBudget::default(),
            suspend: false,
        }
    }

    pub fn client_tls(&self) -> Option<&ClientTls> {
        self.tls.as_ref()?.client.as_ref()
    }

    /// Whether the client port is to serve plaintext beside TLS.
    pub fn serves_both(&self) -> bool {
        self.client_tls().is_some_and(|it| it.allow_plaintext)
    }

    pub fn peer_tls(&self) -> Option<&PeerTls> {
        self.tls.as_ref()?.peer.as_ref()
    }

    /// The Secret that is named for the root password, if auth is asked for. Empty if none is.
    pub fn root_secret(&self) -> Option<&str> {
        let auth = self
            .auth
            .as_ref()
            .filter(|auth| auth.enabled == Some(true))?;
        Some(
            auth.root_credentials_secret_ref
                .as_ref()
                .map_or("", |it| &it.name),
        )
    }

    pub fn restore(&self) -> Option<&Restore> {
        self.bootstrap.as_ref()?.restore.as_ref()
    }

    pub fn join(&self) -> Option<&Join> {
        self.bootstrap.as_ref()?.join.as_ref()
    }

    /// Whether etcd may have members that others run.
    pub fn is_shared(&self) -> bool {
        self.join().is_some() || self.advertise.is_some() || self.external_members.is_some()
    }
}

impl EtcdCluster {
    /// The Secret with the root password, if auth is asked for.
    pub fn root_secret(&self) -> Option<String> {
        let cluster = self.metadata.name.as_deref().unwrap_or_default();
        Some(match self.spec.root_secret()? {
            "" => crate::names::root_secret(cluster),
            named => named.into(),
        })
    }

    /// Whether a deletion waits for the members to leave an etcd that others run too.
    pub fn is_held_back(&self) -> bool {
        self.metadata
            .finalizers
            .iter()
            .flatten()
            .any(|it| it == crate::names::LEAVE_FINALIZER)
    }

    /// Members that others run stay accepted for as long as they vote, whatever is edited away.
    pub fn is_shared(&self) -> bool {
        self.spec.is_shared() || self.is_held_back()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bootstrap {
    /// Start from a backup. Its hash is checked, and the revision is raised past any that
    /// clients have seen, so that their watches start afresh.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restore>,
    /// Add the members to an etcd that is already running, and found none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join: Option<Join>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Repair {
    /// Whether the operator heals and spreads the members by itself: it moves leadership, restarts
    /// a member that hangs, and replaces one that is broken or crowded. Defaults to true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// How long a member may be on a lost node, unschedulable on its volume, or silent, before it is
    /// replaced, and how long a new Pod waits for a node: a duration such as 90s, 10m or 1h30m.
    /// Defaults to 10m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub unreachable_after: Option<String>,
    /// What to do once no voter's data survives: Wait, the default, RestoreLatestBackup or, for
    /// Memory storage, StartEmpty. Members that are only out of reach are always waited for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_quorum_loss: Option<OnQuorumLoss>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnQuorumLoss {
    Wait,
    RestoreLatestBackup,
    StartEmpty,
}

/// What the operator last saw. It is only a report: nothing is lost if it is wiped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EtcdClusterStatus {
    /// One word for the cluster's state: Pending, Creating, Running, Updating, Degraded,
    /// QuorumLost, Recovering, Blocked, Paused, Suspended or Standby.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: String,
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    /// Ready, Available, Progressing and Degraded, and the warnings CertificatesValid,
    /// SpaceAvailable, DiskFast, LeaderStable, BackupHealthy, SingleHistory, MembersSealed,
    /// MembersSpread, VersionTested and VotersChecked. Their messages say what is awaited, or what
    /// to do. DataTakenUp is there if the data is from an earlier EtcdCluster's volumes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The number of voters that are healthy and in the client Service.
    #[serde(skip_serializing_if = "is_default")]
    pub ready_members: i32,
    /// The number of members whose data is lost or damaged.
    #[serde(skip_serializing_if = "is_default")]
    pub broken_members: i32,
    /// etcd's members that this cluster does not run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub external_members: Vec<ExternalMemberStatus>,
    /// The member that leads.
    #[serde(skip_serializing_if = "is_default")]
    pub leader: String,
    /// The lowest etcd version that a member runs.
    #[serde(skip_serializing_if = "is_default")]
    pub current_version: String,
    /// The label selector of the members' Pods.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: String,
    /// etcd's cluster ID, as 16 hex digits.
    #[serde(rename = "clusterID", skip_serializing_if = "is_default")]
    pub cluster_id: String,
    /// The token that the cluster was founded with.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_token: String,
    /// Whether etcd's authentication is on.
    #[serde(skip_serializing_if = "is_default")]
    pub auth_enabled: bool,
    /// The names of the extra flags that members run with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extra_flags: Vec<String>,
    /// The certificates in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<TlsStatus>,
    /// The backups of spec.backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupStatus>,
    /// What the cluster was restored to when it was founded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored: Option<crate::RestoredStatus>,
    /// How far it has followed, while bootstrap.restore.follow is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standby: Option<crate::StandbyStatus>,
    /// What waits for a maintenance window, and until when. Unset if nothing does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maintenance: Option<MaintenanceStatus>,
    /// The target that the operator is working towards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<ObservedSpec>,
    /// When the change in progress becomes overdue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress_deadline: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObservedSpec {
    /// The number of voting members.
    pub replicas: i32,
    #[serde(flatten)]
    pub settings: MemberSettings,
}

/// The values of `status.phase`. The field is text, so that a later release's value still decodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Phase {
    Pending,
    Creating,
    Running,
    Updating,
    Degraded,
    QuorumLost,
    Recovering,
    Blocked,
    Paused,
    Suspended,
    Standby,
}
