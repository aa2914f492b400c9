//! What the planner asks for. An action is a complete request, so the executor decides nothing.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use api::{
    AdditionalMetadata, Claim, EtcdClusterStatus, EtcdDefrag, EtcdDefragStatus, EtcdMember,
    EtcdMemberSpec, EtcdMemberStatus, EtcdRecovery, EtcdRecoveryStatus, EtcdSnapshot,
    EtcdUserStatus, Id, Identity,
};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use k8s_openapi::jiff::Timestamp;
use pod::Boot;
use pod::metadata::Map;

use crate::{AccountChange, Draft, Failure, Meta, Minor, Port};

#[derive(Clone, Debug)]
pub struct Plan {
    /// Chains are independent of each other, and at most one of them disrupts the cluster.
    pub chains: Vec<Chain>,
    /// To start in the background, unless one is under way. Later looks bring the result.
    pub compare: Option<Compare>,
    /// The same.
    pub greetings: Vec<Greeting>,
    /// The same.
    pub read_voters: Vec<ReadVoters>,
    /// The same.
    pub flush: Option<Flush>,
    /// The voter to commit a log entry through, in the background. The entry changes nothing.
    pub nudge: Option<String>,
    /// Takes or keeps a place among the clusters that may be disrupted. False gives it up.
    pub wants_turn: bool,
    pub next: Next,
}

impl Plan {
    pub(crate) fn of(chains: Vec<Chain>, next: Next) -> Self {
        Self {
            chains,
            compare: None,
            greetings: Vec::new(),
            read_voters: Vec::new(),
            flush: None,
            nudge: None,
            wants_turn: false,
            next,
        }
    }
}

/// Asks for a TLS handshake with one member under each identity, or for one without any.
#[derive(Clone, Debug)]
pub struct Greeting {
    pub member: String,
    pub port: Port,
    pub identities: Vec<tls::Pair>,
}

/// Asks these members for the hash of their data up to one revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compare {
    pub revision: i64,
    pub members: Vec<String>,
}

/// Asks which voters a member's raft counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadVoters {
    pub member: String,
    /// The voters that it has just listed, if it answers.
    pub listed: Option<BTreeSet<Id>>,
    /// A step waits for it, so it must not queue behind those of other clusters.
    pub is_awaited: bool,
}

/// Asks for log entries that change nothing, so that the members take a raft snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flush {
    pub via: String,
    pub entries: u64,
    /// A step waits for it, so it must not queue behind those of other clusters.
    pub is_awaited: bool,
}

/// Actions to run in order. The first that fails ends the chain.
pub type Chain = Vec<Action>;

/// When to look again, if no watch reports a change first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// At once, and past the cache.
    LookLive,
    After(Duration),
    OnChange,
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
    EtcdSnapshot,
}

/// An object exactly as it was seen: a write fails if its UID or resource version has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub kind: Kind,
    pub name: String,
    pub uid: String,
    pub version: String,
}

impl Target {
    pub(crate) fn of(kind: Kind, meta: &Meta) -> Self {
        Self {
            kind,
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            version: meta.version.clone(),
        }
    }

    pub(crate) fn of_object(kind: Kind, meta: &ObjectMeta) -> Self {
        Self {
            kind,
            name: meta.name.clone().unwrap_or_default(),
            uid: meta.uid.clone().unwrap_or_default(),
            version: meta.resource_version.clone().unwrap_or_default(),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    Create(Object),
    /// A dry run, so that no member stops for a Pod that the API server would refuse.
    CheckPod(Box<Pod>),
    Edit(Target, Vec<Edit>),
    Delete(Target),
    /// For a Pod whose node does not confirm its end. Only once its member has left etcd, or its task is spent.
    ForceDelete(Target),
    /// A deletion that the disruption budget may refuse.
    Evict(Target),
    /// `via` names the member to send the call to.
    Etcd {
        via: String,
        member: String,
        call: Call,
    },
    Account {
        via: String,
        change: AccountChange,
    },
    /// Starts the call in the background. Later looks bring the result under the same `since`.
    Defragment {
        member: String,
        since: i64,
    },
    /// Creates a Secret, or changes the data of the one that is named.
    WriteSecret(Option<Target>, Box<Draft>),
    /// An Event on the cluster.
    Announce(Event),
}

#[derive(Clone, Debug)]
pub enum Object {
    Member(Box<EtcdMember>),
    Volume(Box<PersistentVolumeClaim>),
    Pod(Box<Pod>),
    Service(Box<Service>),
    Budget(Box<PodDisruptionBudget>),
    Defrag(Box<EtcdDefrag>),
    Snapshot(Box<EtcdSnapshot>),
    Recovery(Box<EtcdRecovery>),
    /// With its spec.
    Certificate(Box<(ObjectMeta, serde_json::Value)>),
}

/// A change to part of an object. Pairs are the value as seen, then the new one.
#[derive(Clone, Debug)]
pub enum Edit {
    /// On a Pod, this also sets what etcd is told at its next start.
    Identity(Box<Identity>),
    Labels(Map),
    /// Sets or, with None, removes each.
    Annotations(Vec<(&'static str, Option<String>)>),
    /// Notes on a Pod that another operator made which CAs it trusts.
    Trust(pod::tls::Tls),
    Extra(AdditionalMetadata, AdditionalMetadata),
    Owners(Vec<OwnerReference>),
    Finalizers(Vec<String>),
    /// Seals a Pod whatever its identity, and opens its readiness gate. It comes last.
    Seal(Boot, Timestamp),
    Voter(bool),
    Serving(bool),
    Size(Quantity),
    Claim(Option<Claim>),
    MemberSpec(Box<[EtcdMemberSpec; 2]>),
    MemberStatus(Box<[EtcdMemberStatus; 2]>),
    ClusterStatus(Box<[EtcdClusterStatus; 2]>),
    RecoveryStatus(Box<[EtcdRecoveryStatus; 2]>),
    RecoveryEnd(Box<EtcdRecoveryStatus>),
    DefragStatus(Box<[EtcdDefragStatus; 2]>),
    UserStatus(Box<[EtcdUserStatus; 2]>),
    CertificateSpec(serde_json::Value),
    Renewed(String),
    Service(Arc<Service>, Box<Service>),
    Budget(Arc<PodDisruptionBudget>, Box<PodDisruptionBudget>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Call {
    AddLearner {
        peer_url: String,
    },
    Promote(Id),
    Remove(Id),
    MoveLeader(Id),
    DisarmCorrupt(Id),
    DisarmSpace(Id),
    EnableDowngrade(Minor),
    CancelDowngrade,
    /// The lock among the operators of one etcd, for so many seconds.
    Lock(i64),
    RenewLock,
    Unlock,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub warning: bool,
    pub reason: &'static str,
    pub note: String,
}

impl Edit {
    /// It goes to the status subresource, and so comes alone.
    pub fn is_status(&self) -> bool {
        matches!(
            self,
            Self::ClusterStatus(_)
                | Self::MemberStatus(_)
                | Self::RecoveryStatus(_)
                | Self::UserStatus(_)
                | Self::DefragStatus(_)
        )
    }
}

impl Object {
    pub fn kind_and_metadata(&self) -> (Kind, &ObjectMeta) {
        match self {
            Self::Member(member) => (Kind::EtcdMember, &member.metadata),
            Self::Volume(claim) => (Kind::PersistentVolumeClaim, &claim.metadata),
            Self::Pod(pod) => (Kind::Pod, &pod.metadata),
            Self::Service(service) => (Kind::Service, &service.metadata),
            Self::Budget(budget) => (Kind::PodDisruptionBudget, &budget.metadata),
            Self::Defrag(defrag) => (Kind::EtcdDefrag, &defrag.metadata),
            Self::Snapshot(snapshot) => (Kind::EtcdSnapshot, &snapshot.metadata),
            Self::Recovery(recovery) => (Kind::EtcdRecovery, &recovery.metadata),
            Self::Certificate(certificate) => (Kind::Certificate, &certificate.0),
        }
    }
}

impl Action {
    pub(crate) fn normal(reason: &'static str, note: String) -> Self {
        Self::Announce(Event {
            warning: false,
            reason,
            note,
        })
    }

    pub(crate) fn warning(reason: &'static str, note: String) -> Self {
        Self::Announce(Event {
            warning: true,
            reason,
            note,
        })
    }

    /// It only tells users, or a kubelet, what is so already.
    pub fn is_report(&self) -> bool {
        match self {
            Self::Edit(_, edits) => matches!(
                edits[..],
                [Edit::ClusterStatus(_) | Edit::MemberStatus(_) | Edit::Seal(..)]
            ),
            _ => matches!(self, Self::Announce(_)),
        }
    }

    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Edit(target, _)
            | Self::Delete(target)
            | Self::ForceDelete(target)
            | Self::WriteSecret(Some(target), _)
            | Self::Evict(target) => Some(target),
            _ => None,
        }
    }

    pub fn failure(&self, message: String, refused: bool) -> Failure {
        let kind = match self {
            Self::WriteSecret(..) => Some(Kind::Secret),
            Self::Create(Object::Snapshot(_)) => Some(Kind::EtcdSnapshot),
            Self::Create(Object::Pod(_)) => Some(Kind::Pod),
            Self::Account { change, .. } if change.username() != crate::auth::ROOT => {
                Some(Kind::EtcdUser)
            }
            _ => self.target().map(|target| target.kind),
        };
        Failure {
            subject: self.subject().into(),
            kind,
            message,
            refused,
        }
    }

    /// The name of the object or member that this is about.
    pub fn subject(&self) -> &str {
        match self {
            Self::Create(object) => object
                .kind_and_metadata()
                .1
                .name
                .as_deref()
                .unwrap_or_default(),
            Self::CheckPod(pod) => pod.metadata.name.as_deref().unwrap_or_default(),
            Self::Etcd { member, .. } | Self::Defragment { member, .. } => member,
            Self::Account { change, .. } => change.username(),
            Self::WriteSecret(_, draft) => draft.metadata.name.as_deref().unwrap_or_default(),
            _ => self.target().map_or("", |target| &target.name),
        }
    }
}

/// Completes "cannot ...".
impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = self.subject();
        match self {
            Self::Create(object) => write!(f, "create {} {name}", object.kind_and_metadata().0),
            Self::CheckPod(_) => write!(f, "build Pod {name} from the new spec"),
            Self::Edit(target, edits) => match edits.as_slice() {
                [Edit::Size(size)] => write!(f, "grow {} {name} to {}", target.kind, size.0),
                [.., Edit::Seal(..)] => write!(f, "seal Pod {name}"),
                [edit] if edit.is_status() => {
                    write!(f, "write the status of {} {name}", target.kind)
                }
                _ => write!(f, "update {} {name}", target.kind),
            },

            Self::Delete(target) | Self::ForceDelete(target) => {
                write!(f, "delete {} {name}", target.kind)
            }
            Self::Evict(_) => write!(f, "evict Pod {name}"),
            Self::Etcd { call, .. } => match call {
                Call::AddLearner { .. } => write!(f, "add {name} to etcd as a learner"),
                Call::Promote(_) => write!(f, "promote {name} to a voter"),
                Call::Remove(_) => write!(f, "remove {name} from etcd"),
                Call::DisarmCorrupt(_) => write!(f, "disarm the CORRUPT alarm of {name}"),
                Call::DisarmSpace(_) => write!(f, "disarm the NOSPACE alarm of {name}"),
                Call::EnableDowngrade(_) => write!(f, "start etcd's downgrade"),
                Call::CancelDowngrade => write!(f, "end etcd's downgrade"),
                Call::Lock(_) | Call::RenewLock => write!(f, "take the turn to disrupt etcd"),
                Call::Unlock => write!(f, "give up the turn to disrupt etcd"),
                Call::MoveLeader(_) => write!(f, "hand leadership to {name}"),
            },
            Self::Account { change, .. } => match change {
                AccountChange::Enable(_) => write!(f, "turn auth on"),
                AccountChange::AddUser(..) => write!(f, "add user {name}"),
                AccountChange::SetPassword(..) => write!(f, "set the password of {name}"),
                AccountChange::DeleteUser(_) => write!(f, "delete user {name}"),
                _ => write!(f, "change the role of {name}"),
            },
            Self::Defragment { .. } => write!(f, "defragment {name}"),
            Self::WriteSecret(..) => write!(f, "write Secret {name}"),
            Self::Announce(event) => write!(f, "announce {}: {}", event.reason, event.note),
        }
    }
}
