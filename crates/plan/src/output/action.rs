//! Requests that disrupt no voter. An action is complete, so the executor decides nothing.

use std::sync::Arc;

use api::{
    AdditionalMetadata, Claim, EtcdClusterStatus, EtcdDefrag, EtcdDefragPolicyStatus,
    EtcdDefragStatus, EtcdMember, EtcdMemberSpec, EtcdMemberStatus, EtcdRecovery,
    EtcdRecoveryStatus, EtcdSnapshot, EtcdUserStatus, Id, Identity, Minor, Reason,
};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use k8s_openapi::jiff::Timestamp;
use pod::Boot;
use pod::metadata::Map;
use tls::Sensitive;

use crate::input::{Endpoint, Kind, Meta, Role, roles};
use crate::output::{Discard, Draft};

/// Actions to run in order. The first that fails ends the chain.
pub type Chain = Vec<Action>;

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
    /// Of anything but a Pod.
    Delete(Target),
    /// Deletes a Pod that no client depends on. Any other needs a permit from the gate.
    DiscardPod(Target, Discard),
    /// For a Pod whose node does not confirm its end. Only once its member has left etcd, or its
    /// task is spent.
    ForceDelete(Target),
    /// `via` names the member to send the call to.
    Etcd {
        via: Endpoint,
        member: String,
        call: Call,
    },
    Account {
        via: Endpoint,
        change: AccountChange,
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
    NetworkPolicy(Box<NetworkPolicy>),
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
    StartTasks(pod::StartTasks),
    Evictable(bool),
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
    DefragPolicyStatus(Box<[EtcdDefragPolicyStatus; 2]>),
    UserStatus(Box<[EtcdUserStatus; 2]>),
    CertificateSpec(serde_json::Value),
    Renewed(String),
    Service(Arc<Service>, Box<Service>),
    Budget(Arc<PodDisruptionBudget>, Box<PodDisruptionBudget>),
    NetworkPolicy(Arc<NetworkPolicy>, Box<NetworkPolicy>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Call {
    AddLearner {
        peer_url: String,
    },
    Promote(Id),
    RemoveLearner(Id),
    MoveLeader(Id),
    DisarmCorrupt(Id),
    DisarmSpace(Id),
    /// Drops the history before this revision.
    Compact(i64),
    EnableDowngrade(Minor),
    CancelDowngrade,
    /// The lock among the operators of one etcd, for so many seconds.
    Lock(i64),
    RenewLock,
    Unlock,
}

/// One change to etcd's users and roles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AccountChange {
    /// Creates root, or sets its password, and turns auth on.
    Enable(Sensitive),
    /// Without a password, the user gets a random one that no one is told.
    AddUser(String, Option<Sensitive>),
    SetPassword(String, Sensitive),
    DeleteUser(String),
    AddRole(Role),
    DeleteRole(Role),
    /// Gives the role to its user.
    Grant(Role),
    /// Sets, or with None takes away, the access to a key and the end of its range.
    Permit(Role, [Vec<u8>; 2], Option<api::Access>),
}

impl AccountChange {
    pub fn username(&self) -> &str {
        match self {
            Self::Enable(_) => roles::ROOT,
            Self::AddUser(name, _) | Self::SetPassword(name, _) | Self::DeleteUser(name) => name,
            Self::AddRole(role)
            | Self::DeleteRole(role)
            | Self::Grant(role)
            | Self::Permit(role, ..) => &role.username,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub warning: bool,
    pub reason: Reason,
    pub note: String,
    /// The same as something yet to be done, if a forecast is to list it.
    pub intent: Option<String>,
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
                | Self::DefragPolicyStatus(_)
        )
    }
}

impl Object {
    pub fn kind_and_metadata(&self) -> (Kind, &ObjectMeta) {
        match self {
            Self::Member(member) => (Kind::EtcdMember, &member.metadata),
            Self::Volume(pvc) => (Kind::PersistentVolumeClaim, &pvc.metadata),
            Self::Pod(pod) => (Kind::Pod, &pod.metadata),
            Self::Service(service) => (Kind::Service, &service.metadata),
            Self::Budget(budget) => (Kind::PodDisruptionBudget, &budget.metadata),
            Self::NetworkPolicy(policy) => (Kind::NetworkPolicy, &policy.metadata),
            Self::Defrag(defrag) => (Kind::EtcdDefrag, &defrag.metadata),
            Self::Snapshot(snapshot) => (Kind::EtcdSnapshot, &snapshot.metadata),
            Self::Recovery(recovery) => (Kind::EtcdRecovery, &recovery.metadata),
            Self::Certificate(certificate) => (Kind::Certificate, &certificate.0),
        }
    }
}

impl Action {
    pub(crate) fn normal(reason: Reason, note: String) -> Self {
        Self::Announce(Event {
            warning: false,
            reason,
            note,
            intent: None,
        })
    }

    pub(crate) fn warning(reason: Reason, note: String) -> Self {
        Self::Announce(Event {
            warning: true,
            reason,
            note,
            intent: None,
        })
    }

    /// Gives an Event the words that a forecast lists it under.
    pub(crate) fn foreseen_as(self, intent: String) -> Self {
        match self {
            Self::Announce(event) => Self::Announce(Event {
                intent: Some(intent),
                ..event
            }),
            other => other,
        }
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
            | Self::DiscardPod(target, _) => Some(target),
            _ => None,
        }
    }

    /// The kind of object whose status should show that this has failed.
    pub(crate) fn kind(&self) -> Option<Kind> {
        match self {
            Self::WriteSecret(..) => Some(Kind::Secret),
            Self::Create(Object::Snapshot(_)) => Some(Kind::EtcdSnapshot),
            Self::Create(Object::Pod(_)) => Some(Kind::Pod),
            Self::Account { change, .. } if change.username() != roles::ROOT => {
                Some(Kind::EtcdUser)
            }
            _ => self.target().map(|target| target.kind),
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
            Self::Etcd { member, .. } => member,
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

            Self::Delete(target) | Self::DiscardPod(target, _) | Self::ForceDelete(target) => {
                write!(f, "delete {} {name}", target.kind)
            }
            Self::Etcd { call, .. } => match call {
                Call::AddLearner { .. } => write!(f, "add {name} to etcd as a learner"),
                Call::Promote(_) => write!(f, "promote {name} to a voter"),
                Call::RemoveLearner(_) => write!(f, "remove {name} from etcd"),
                Call::DisarmCorrupt(_) => write!(f, "disarm the CORRUPT alarm of {name}"),
                Call::DisarmSpace(_) => write!(f, "disarm the NOSPACE alarm of {name}"),
                Call::Compact(revision) => {
                    write!(f, "compact the history up to revision {revision}")
                }
                Call::EnableDowngrade(_) => write!(f, "start etcd's downgrade"),
                Call::CancelDowngrade => write!(f, "end etcd's downgrade"),
                Call::Lock(_) | Call::RenewLock => write!(f, "take the lock to disrupt etcd"),
                Call::Unlock => write!(f, "give up the lock to disrupt etcd"),
                Call::MoveLeader(_) => write!(f, "hand leadership to {name}"),
            },
            Self::Account { change, .. } => match change {
                AccountChange::Enable(_) => write!(f, "turn auth on"),
                AccountChange::AddUser(..) => write!(f, "add user {name}"),
                AccountChange::SetPassword(..) => write!(f, "set the password of {name}"),
                AccountChange::DeleteUser(_) => write!(f, "delete user {name}"),
                _ => write!(f, "change the role of {name}"),
            },
            Self::WriteSecret(..) => write!(f, "write Secret {name}"),
            Self::Announce(event) => write!(f, "announce {}: {}", event.reason, event.note),
        }
    }
}
