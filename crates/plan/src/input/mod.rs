//! What the planner is told.

mod amounts;
mod backup_views;
pub mod drain;
mod etcd;
mod key_history;
pub mod list_ages;
pub mod nodes;
pub mod pod_status;
mod pods;
pub mod quota;
pub mod remembered;
pub mod roles;
pub mod secret;
mod termination;
mod traces;
mod trust;
mod views;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use api::{EtcdCluster, EtcdDefrag, EtcdDefragPolicy, EtcdRecovery, EtcdUser};
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::Timestamp;
use tls::Signatures;

pub use self::amounts::Amounts;
pub use self::backup_views::{AgentView, SnapshotView};
pub use self::etcd::{
    Accounts, Comparison, Counted, Defragmentation, Endpoint, Entry, Handshake, Hash, Lockout,
    MemberMetrics, Probe, VoterReading,
};
pub use self::key_history::KeyHistory;
pub use self::list_ages::MemberListAges;
pub use self::nodes::{NodeView, Nodes};
pub use self::pod_status::Trouble;
pub use self::pods::{PodView, Seal, Task};
pub use self::roles::{Grants, Role};
pub use self::secret::{Content, Entries, Fault, SecretView};
pub use self::termination::{Disk, TerminationMessage};
pub use self::traces::{InheritedPod, Migration};
pub use self::trust::{CertificateView, Port, Trust};
pub use self::views::{MemberView, Meta, VolumeView};

/// One observation of one cluster. Kubernetes is read first and etcd after it, so that etcd's
/// answers are never older than the resource versions that guard the plan's writes.
#[derive(Clone, Debug)]
pub struct Observed {
    pub namespace: String,
    pub name: String,
    pub now: Timestamp,
    /// Random bits, for the name of a new member.
    pub entropy: u64,
    pub images: Arc<pod::Images>,
    pub site: Arc<pod::Site>,
    /// Whether `objects` came from the API server and not from a cache. Only then does a missing
    /// object count as absent.
    pub live: bool,
    pub cluster: Option<Arc<EtcdCluster>>,
    pub objects: Objects,
    /// The nodes of unready Pods, and since when each has been unready, if it is. One that could
    /// not be read is left out.
    pub nodes: BTreeMap<String, Option<Timestamp>>,
    /// Empty if the operator may not read them.
    pub all_nodes: Arc<Nodes>,
    /// What other Pods than the members request on the members' nodes. Read only while
    /// [`asks_for_more`](crate::asks_for_more).
    pub requests_of_others: BTreeMap<String, Amounts>,
    /// The members' nodes that are being drained, and since when that has been known.
    pub draining: BTreeMap<String, Timestamp>,
    /// Whether the limit on disruptions across clusters lets this one go ahead.
    pub has_disruption_slot: bool,
    /// The last one that this process has started.
    pub defragmentation: Option<Defragmentation>,
    /// By Pod UID.
    pub member_metrics: BTreeMap<String, MemberMetrics>,
    /// What a standby has said of itself, if it was asked and answered.
    pub standby: Option<backup::Following>,
    /// One that did not answer is left out.
    pub probes: BTreeMap<Endpoint, Probe>,
    pub outside: OutsideView,
    /// Those that answered only that the operator must log in.
    pub denials: BTreeSet<Endpoint>,
    pub lockout: Option<Lockout>,
    /// Unknown without quorum.
    pub accounts: Option<Arc<Accounts>>,
    /// Among the certificates in `objects.secrets`.
    pub signatures: Arc<Signatures>,
    /// The latest for each Pod and port.
    pub handshakes: Vec<Handshake>,
    /// The last two comparisons of the members' data, oldest first.
    pub comparisons: Vec<Comparison>,
    /// With this observation's probes taken in.
    pub member_lists: MemberListAges,
    /// The same.
    pub key_history: KeyHistory,
    /// The last two of each etcd process, oldest first.
    pub voter_readings: Vec<VoterReading>,
    /// The previous plan's actions that failed.
    pub failures: Vec<Failure>,
}

impl Observed {
    /// What the etcd at this Pod's address said.
    pub fn probe_of(&self, pod: &str) -> Option<&Probe> {
        let mut all = self.probes.iter();
        all.find_map(|(key, probe)| (key.pod() == Some(pod)).then_some(probe))
    }
}

/// What else an observation has found out about the members that others run.
#[derive(Clone, Debug, Default)]
pub struct OutsideView {
    /// Why each URL gave no answer.
    pub silences: BTreeMap<String, String>,
    /// Whether the last token that they gave was a JWT.
    pub issues_jwts: Option<bool>,
    /// A peer URL, and why it and a member of ours would not trust each other. Asked only before a
    /// join.
    pub objection: Option<(String, String)>,
    /// Why the etcd that answered may not be joined. Its answers have been left out.
    pub refusal: Option<String>,
    /// How long ago this process last took or renewed the lock among the operators.
    pub lock_age: Option<std::time::Duration>,
}

/// The objects with the cluster's label and, in a live observation, any other that has a name we
/// need.
#[derive(Clone, Debug, Default)]
pub struct Objects {
    pub members: Vec<Arc<MemberView>>,
    pub volumes: Vec<Arc<VolumeView>>,
    pub pods: Vec<Arc<PodView>>,
    pub recoveries: Vec<Arc<EtcdRecovery>>,
    pub services: Vec<Arc<Service>>,
    pub budgets: Vec<Arc<PodDisruptionBudget>>,
    /// These two are read only where they are, or were, in use.
    pub network_policies: Vec<Arc<NetworkPolicy>>,
    pub defrag_policies: Vec<Arc<EtcdDefragPolicy>>,
    /// With those that [`secret_names`](crate::secret_names) lists.
    pub secrets: Vec<Arc<SecretView>>,
    /// None if cert-manager is not installed, or has never been used.
    pub certificates: Option<Vec<Arc<CertificateView>>>,
    pub defrags: Vec<Arc<EtcdDefrag>>,
    /// These two have the backup label, and are read only where it is or was in use.
    pub snapshots: Vec<Arc<SnapshotView>>,
    pub agents: Vec<Arc<AgentView>>,
    /// Any EtcdSnapshot of the cluster that reads from a member. Only a live observation looks for
    /// one, and only while an EtcdDefrag is unfinished.
    pub running_snapshot: Option<String>,
    pub users: Vec<Arc<EtcdUser>>,
    /// One of them could not be decoded, so a missing one is not absent.
    pub users_in_doubt: bool,
    /// EtcdRecoveries and EtcdDefrags that name the cluster. Only a live observation finds them.
    pub undecodable: Vec<Undecodable>,
}

impl Objects {
    pub(crate) fn secret(&self, name: &str) -> Option<&SecretView> {
        self.secrets
            .iter()
            .find(|it| it.meta.name == name)
            .map(|it| &**it)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Kind {
    EtcdCluster,
    EtcdMember,
    EtcdRecovery,
    PersistentVolumeClaim,
    Pod,
    Service,
    PodDisruptionBudget,
    Secret,
    /// cert-manager's.
    Certificate,
    EtcdUser,
    EtcdDefrag,
    EtcdDefragPolicy,
    EtcdSnapshot,
    NetworkPolicy,
}

/// An object with a value that this release does not know.
#[derive(Clone, Debug)]
pub struct Undecodable {
    pub kind: Kind,
    pub name: String,
    pub why: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The name of the object or member that the action was about.
    pub subject: String,
    /// A user in etcd counts as its EtcdUser. Not every action has one.
    pub kind: Option<Kind>,
    pub message: String,
    /// Refused, as opposed to unanswered or put off: someone has to change something.
    pub refused: bool,
}
