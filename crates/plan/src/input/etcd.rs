//! What the members have said.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use api::{Id, Minor};
use k8s_openapi::jiff::Timestamp;
use tls::{Certificate, Fingerprint, Sensitive};

use crate::input::{Grants, Port, Role};

/// Where an etcd is reached.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Endpoint {
    /// One of our Pods, by its name.
    Pod(String),
    /// A client URL of a member that others run.
    Url(String),
}

impl Endpoint {
    pub fn pod(&self) -> Option<&str> {
        match self {
            Self::Pod(name) => Some(name),
            Self::Url(_) => None,
        }
    }

    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Pod(_) => None,
            Self::Url(url) => Some(url),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Pod(text) | Self::Url(text)) = self;
        f.write_str(text)
    }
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
    pub member_list: Option<Arc<[Entry]>>,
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

/// What came of a [`HandshakeRequest`](crate::HandshakeRequest).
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

/// What came of a defragmentation that this process has started.
#[derive(Clone, Debug)]
pub struct Defragmentation {
    pub member: String,
    pub since: i64,
    /// None while the call lasts.
    pub result: Option<Result<(), String>>,
}

/// What one etcd process has counted over the last five minutes or so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemberMetrics {
    /// Of the write-ahead log.
    pub syncs: u64,
    /// Those that took over 128 ms.
    pub slow_syncs: u64,
    pub leader_changes: u64,
    /// The changes of leader that the operator asked for in that time.
    pub handovers: u64,
    /// These two are totals since the process started: bytes written to the log, and raft snapshots.
    pub log_bytes: u64,
    pub raft_snapshots: u64,
}

/// etcd's users and roles, as far as the operator has to do with them.
#[derive(Clone, Debug)]
pub struct Accounts {
    pub cluster_id: Id,
    pub enabled: bool,
    /// Every user. The roles are read only for those that a [`Role`] names.
    pub users: BTreeMap<String, BTreeSet<String>>,
    /// The roles that the operator made.
    pub roles: BTreeMap<Role, Grants>,
    /// Whether etcd takes a password for a user. One that has not been tried yet is left out.
    pub logins: BTreeMap<(String, Sensitive), bool>,
}

/// Why etcd does not let the operator in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lockout {
    NoPassword,
    WrongPassword,
}
