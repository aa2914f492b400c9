//! What the planner is told.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use api::{EtcdCluster, EtcdDefrag, EtcdRecovery, EtcdUser, Id};
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::Timestamp;

use tls::{Certificate, Fingerprint, Signatures};

use crate::{
    Accounts, AgentView, CertificateView, Kind, Lockout, MemberView, PodView, Port, RosterAges,
    SecretView, SnapshotView, VolumeView,
};

/// One look at one cluster. Kubernetes is read first and etcd after it, so that etcd's answers
/// are never older than the resource versions that guard the plan's writes.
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
    /// The members' nodes that are being drained, and since when that has been known.
    pub draining: BTreeMap<String, Timestamp>,
    /// Whether the limit on disruptions across clusters lets this one go ahead.
    pub has_turn: bool,
    /// The last one that this process has started.
    pub defragmentation: Option<Defragmentation>,
    /// By Pod UID.
    pub vitals: BTreeMap<String, Vitals>,
    /// Answers by Pod name or, from members that others run, by URL. One that did not answer is
    /// left out.
    pub probes: BTreeMap<String, Probe>,
    pub outside: OutsideView,
    /// The Pods that answered only that the operator must log in.
    pub denials: BTreeSet<String>,
    pub lockout: Option<Lockout>,
    /// Unknown without quorum.
    pub accounts: Option<Arc<Accounts>>,
    /// Among the certificates in `objects.secrets`.
    pub signatures: Arc<Signatures>,
    /// The latest for each Pod and port.
    pub handshakes: Vec<Handshake>,
    /// The last two comparisons of the members' data, oldest first.
    pub comparisons: Vec<Comparison>,
    /// With this look's probes taken in.
    pub rosters: RosterAges,
    /// The last two of each etcd process, oldest first.
    pub voter_readings: Vec<VoterReading>,
    /// The previous plan's actions that failed.
    pub failures: Vec<Failure>,
}

/// What else a look has found out about the members that others run.
#[derive(Clone, Debug, Default)]
pub struct OutsideView {
    /// Why each URL gave no answer.
    pub silences: BTreeMap<String, String>,
    /// Whether the last token that they gave was a JWT.
    pub issues_jwts: Option<bool>,
    /// A peer URL, and why it and a member of ours would not trust each other. Asked only before a join.
    pub objection: Option<(String, String)>,
    /// How long ago this process last took or renewed the lock among the operators.
    pub lock_age: Option<std::time::Duration>,
}

/// The objects with the cluster's label and, in a live look, any other that has a name we need.
#[derive(Clone, Debug, Default)]
pub struct Objects {
    pub members: Vec<Arc<MemberView>>,
    pub volumes: Vec<Arc<VolumeView>>,
    pub pods: Vec<Arc<PodView>>,
    pub recoveries: Vec<Arc<EtcdRecovery>>,
    pub services: Vec<Arc<Service>>,
    pub budgets: Vec<Arc<PodDisruptionBudget>>,
    /// With those that [`secret_names`](crate::secret_names) lists.
    pub secrets: Vec<Arc<SecretView>>,
    /// None if cert-manager is not installed, or has never been used.
    pub certificates: Option<Vec<Arc<CertificateView>>>,
    pub defrags: Vec<Arc<EtcdDefrag>>,
    /// These two have the backup label, and are read only where it is or was in use.
    pub snapshots: Vec<Arc<SnapshotView>>,
    pub agents: Vec<Arc<AgentView>>,
    pub users: Vec<Arc<EtcdUser>>,
    /// One of them could not be decoded, so a missing one is not absent.
    pub users_in_doubt: bool,
    /// EtcdRecoveries and EtcdDefrags that name the cluster. Only a live look finds them.
    pub undecodable: Vec<Undecodable>,
}

/// An object with a value that this release does not know.
#[derive(Clone, Debug)]
pub struct Undecodable {
    pub kind: Kind,
    pub name: String,
    pub why: String,
}

/// What came of a [`ReadVoters`](crate::ReadVoters).
#[derive(Clone, Debug)]
pub struct VoterReading {
    pub pod_uid: String,
    pub running_since: Timestamp,
    pub at: Timestamp,
    /// As in the request.
    pub listed: Option<BTreeSet<Id>>,
    pub counted: Counted,
}

/// Whom a member's raft counts, by the last line about that in its log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Counted {
    Voters(BTreeSet<Id>),
    NotLogged,
    Unreadable(String),
}

/// What came of a [`Greeting`](crate::Greeting).
#[derive(Clone, Debug)]
pub struct Handshake {
    pub pod_uid: String,
    pub running_since: Timestamp,
    pub port: Port,
    pub at: Timestamp,
    pub served: Option<Arc<Certificate>>,
    /// Whether it took each leaf that it was shown. None if it did not say.
    pub verdicts: BTreeMap<Fingerprint, Option<bool>>,
}

/// What the etcd at a Pod's address said. Addresses get reused, so it may be a stranger.
#[derive(Clone, Debug)]
pub struct Probe {
    pub cluster_id: Id,
    pub member_id: Id,
    pub version: String,
    pub leader: Option<Id>,
    pub commit_index: u64,
    /// A learner's is read after every voter's commit index.
    pub applied_index: u64,
    pub revision: i64,
    pub database_bytes: i64,
    pub used_bytes: i64,
    /// These three are reported from 3.6 on.
    pub quota_bytes: Option<i64>,
    pub storage_version: Option<Minor>,
    /// The version that a downgrade is enabled for.
    pub downgrade: Option<Minor>,
    /// Whom each NOSPACE alarm blames.
    pub space_alarms: Vec<Id>,
    /// Whom each CORRUPT alarm blames; 0 if etcd could not tell.
    pub corrupt_alarms: Vec<Id>,
    /// The member list, read after a linearizable read. It proves a quorum, and is current.
    pub roster: Option<Arc<[Entry]>>,
}

/// One member in etcd's own list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: Id,
    /// Empty until it has started.
    pub name: String,
    pub peer_url: String,
    pub more_peer_urls: Vec<String>,
    pub client_urls: Vec<String>,
    pub learner: bool,
    /// Whether it has ever run, which shows in its having a client URL.
    pub started: bool,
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

#[derive(Clone, Debug)]
pub struct Comparison {
    pub began: Timestamp,
    pub ended: Timestamp,
    /// By member ID. A member that did not answer is left out.
    pub hashes: Vec<(Id, Hash)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hash {
    pub compacted_at: i64,
    pub value: u32,
}

/// The first two numbers of a version.
pub type Minor = (u32, u32);

/// What came of an [`Action::Defragment`](crate::Action::Defragment).
#[derive(Clone, Debug)]
pub struct Defragmentation {
    pub member: String,
    pub since: i64,
    /// None while the call lasts.
    pub result: Option<Result<(), String>>,
}

/// What one etcd process has counted over the last five minutes or so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Vitals {
    /// Of the write-ahead log.
    pub syncs: u64,
    /// Those that took over 128 ms.
    pub slow_syncs: u64,
    pub leader_changes: u64,
    /// The changes of leader that the operator asked for in that time.
    pub handovers: u64,
}
