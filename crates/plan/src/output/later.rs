//! Work that runs in the background, and when to observe again.

use std::collections::BTreeSet;
use std::time::Duration;

use api::Id;

use crate::input::{Endpoint, Port};

/// Asks for a TLS handshake with one member under each identity, or for one without any.
#[derive(Clone, Debug)]
pub struct HandshakeRequest {
    pub member: String,
    pub port: Port,
    pub identities: Vec<tls::Pair>,
}

/// Asks these members for the hash of their data up to one revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compare {
    pub revision: i64,
    pub members: Vec<Endpoint>,
    /// Hash a snapshot of each, since etcd's own hash would stop the member for too long. Such a
    /// comparison is given up as soon as a plan no longer asks for it.
    pub by_snapshot: bool,
    /// A difference is suspected, so it must not queue behind those of other clusters.
    pub is_awaited: bool,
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
    pub via: Endpoint,
    pub entries: u64,
    /// A step waits for it, so it must not queue behind those of other clusters.
    pub is_awaited: bool,
}

/// When to observe again, if no watch reports a change first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// At once, and past the cache.
    ObserveLive,
    After(Duration),
    OnChange,
}
