//! The records that the operator keeps in annotations. They outlive every status, so their
//! format is a stored one: a field may be added with a default, and none may change its meaning.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Slot, is_default, names};

/// An etcd member or cluster ID, written as 16 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id(pub u64);

impl Id {
    /// As people copy one: in either case, perhaps with `0x` or without its leading zeros.
    pub fn typed(text: &str) -> Option<Self> {
        u64::from_str_radix(text.trim_start_matches("0x"), 16)
            .ok()
            .map(Self)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

/// All that is needed to rebuild a member. Its volume, its EtcdMember and its Pod each carry a
/// copy, and are written in that order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub format: u32,
    pub token: String,
    /// Counts the foundings under this cluster's name. Only the newest one's members run.
    pub epoch: u32,
    /// Counts the members of this epoch. The first founder has 0.
    pub ordinal: u32,
    pub state: State,
    #[serde(rename = "peerURL")]
    pub peer_url: String,
    pub data_dir: String,
    /// The etcd version that the member was last given.
    pub version: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_memory: bool,
    /// The `--initial-cluster` of its first start. Empty until etcd has admitted it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub peers: String,
    #[serde(rename = "clusterID", skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<Id>,
    #[serde(rename = "memberID", skip_serializing_if = "Option::is_none")]
    pub member_id: Option<Id>,
    /// The snapshot that the cluster was born from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub born_from: Option<String>,
    /// It has followed another cluster's backups, so its volume has data even if etcd never ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub standby: bool,
    /// The clusters that it was restored or recovered from, nearest first, for its backups to name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lineage: Vec<Id>,
    /// On the seed of a recovery, that EtcdRecovery's UID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<String>,
    /// The cluster that this one was recovered from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ancestor: Option<Id>,
    /// A revision that this history had reached when it was founded. A recovery starts above it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: i64,
    /// Its data was found to differ from the majority's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub differs: bool,
    /// The user has asked for this member to be replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replace: bool,
    /// Its volume is to be kept after it has left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_volume: bool,
    /// Its DNS name in this Kubernetes cluster, unless its peer URL is the usual one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The entry of `spec.advertise` that it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<Box<Slot>>,
    /// Its peers use certificates that etcd signs itself.
    #[serde(default, rename = "peerAutoTLS", skip_serializing_if = "is_default")]
    pub peer_auto_tls: bool,
    /// Set if the cluster was born by joining an etcd: tells its users from those of other sides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side: Option<String>,
    /// When the cluster was taken over from another operator, in Unix seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopted_at: Option<i64>,
    /// On a member that was taken over, a digest of the spec at that time. While the spec is the
    /// same, the member stays as it is. Empty once the spec has been edited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_for: Option<String>,
    /// What is known of the log that etcd replays at each start. None if nothing is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// Its raft was found to count other voters than etcd's member list has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub miscounts: bool,
    /// It signs tokens with the operator's key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signs_tokens: bool,
    /// The fields of a later release, which are written back as they are.
    #[serde(flatten)]
    pub unknown: BTreeMap<String, serde_json::Value>,
}

/// Why etcd 3.6 can replay a member's log without bringing old voters back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Replay {
    /// No member has come or gone since the founding.
    Founded,
    /// Its newest raft snapshot is sound, and no lower cluster version is logged after it.
    Flushed {
        /// A digest of the member list, while the snapshot is also later than that list.
        #[serde(default, skip_serializing_if = "is_default")]
        membership: String,
        /// No change of membership lies more than this many entries after the snapshot.
        count: u64,
    },
}

/// A member's place in its life. It only moves forward, so the furthest copy is the true one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// Being filled by a recovery, and not a member yet.
    Preparing,
    /// May start a new cluster from an empty disk.
    Founding,
    /// May join the existing cluster from an empty disk.
    Joining,
    /// Starts only from its own data.
    Sealed,
    /// To be removed from etcd. Until then it runs, since quorum may need it.
    Leaving,
    /// Out of etcd. Its volume goes once the cluster is in full health.
    Retired,
    /// Out of etcd. Only the user deletes its volume.
    Quarantined,
}

#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("it is not valid: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("it has format {0}, which only a newer operator can read")]
    NewerFormat(u32),
}

impl Identity {
    pub const FORMAT: u32 = 1;

    pub fn parse(annotation: &str) -> Result<Self, IdentityError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        match serde_json::from_str::<Header>(annotation)?.format {
            ..=Self::FORMAT => Ok(serde_json::from_str(annotation)?),
            newer => Err(IdentityError::NewerFormat(newer)),
        }
    }

    pub fn annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// A member with the usual URLs, that has yet to be admitted.
    pub fn new(token: String, peer_url: String, data_dir: String, version: String) -> Self {
        Self {
            format: Self::FORMAT,
            token,
            epoch: 0,
            ordinal: 0,
            state: State::Joining,
            peer_url,
            data_dir,
            version,
            in_memory: false,
            peers: String::new(),
            cluster_id: None,
            member_id: None,
            born_from: None,
            standby: false,
            lineage: Vec::new(),
            recovery: None,
            ancestor: None,
            revision: 0,
            differs: false,
            replace: false,
            keep_volume: false,
            host: None,
            slot: None,
            peer_auto_tls: false,
            side: None,
            adopted_at: None,
            held_for: None,
            replay: None,
            miscounts: false,
            signs_tokens: false,
            unknown: BTreeMap::new(),
        }
    }

    /// Its DNS name in this Kubernetes cluster: `<member>.<Service>.<namespace>.svc`.
    pub fn host(&self) -> &str {
        self.host
            .as_deref()
            .unwrap_or_else(|| crate::host_of(&self.peer_url))
    }

    /// It listens to its peers with TLS.
    pub fn has_peer_tls(&self) -> bool {
        self.peer_url.starts_with("https:")
    }

    /// The headless Service that gives it that name.
    pub fn subdomain(&self) -> &str {
        self.host().split('.').nth(1).unwrap_or_default()
    }

    /// Where it is reached from within this Kubernetes cluster.
    pub fn local_client_url(&self, tls: bool) -> String {
        names::with_tls(
            format!("http://{}:{}", self.host(), names::CLIENT_PORT),
            tls,
        )
    }

    pub fn descend_from(&mut self, id: Option<Id>) {
        const MOST: usize = 16;
        if let Some(id) = id.filter(|id| !self.lineage.contains(id)) {
            self.lineage.insert(0, id);
            self.lineage.truncate(MOST);
        }
    }
}

/// The one disruption that a cluster is undergoing. It is written to the EtcdCluster by
/// compare-and-swap before it starts, since etcd's membership calls have no fencing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "action")]
pub enum Claim {
    Remove {
        member: String,
        #[serde(rename = "keepVolume", default, skip_serializing_if = "is_default")]
        keep_volume: bool,
    },
    Restart {
        member: String,
        #[serde(rename = "podUID")]
        pod_uid: String,
    },
    /// The removal of a member that others run.
    Retire { member: String, id: Id },
    Defrag {
        member: String,
        /// The EtcdDefrag's UID.
        run: String,
        /// When it was claimed and, once `started`, when the call was made. In Unix seconds.
        since: i64,
        #[serde(default, skip_serializing_if = "is_default")]
        started: bool,
        #[serde(rename = "sizeBefore", default, skip_serializing_if = "is_default")]
        size_before: i64,
    },
}

impl Claim {
    pub fn parse(annotation: &str) -> Option<Self> {
        serde_json::from_str(annotation).ok()
    }

    pub fn annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub fn member(&self) -> &str {
        match self {
            Self::Remove { member, .. }
            | Self::Restart { member, .. }
            | Self::Retire { member, .. }
            | Self::Defrag { member, .. } => member,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{"format":1,"token":"ns-a-uid","epoch":0,"ordinal":2,
        "state":"sealed","peerURL":"http://a-x.a.ns.svc:2380","dataDir":"/var/lib/etcd",
        "version":"3.6.18","peers":"a-x=http://a-x.a.ns.svc:2380","clusterID":"00000000000000ff",
        "memberID":"ffffffffffffffff","bornFrom":"s3://b/k.db","replace":true,"keepVolume":true,
        "inMemory":true,"recovery":"uid","ancestor":"0000000000000001","revision":7,"differs":true}"#;

    #[test]
    fn format_1_opens_whole() {
        let identity = Identity::parse(FORMAT_1).unwrap();
        assert_eq!(identity.cluster_id, Some(Id(255)));
        assert_eq!(identity.member_id, Some(Id(u64::MAX)));
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&identity.annotation()), json(FORMAT_1));
    }

    #[test]
    fn the_fields_of_a_later_release_are_written_back() {
        let later = FORMAT_1.replace(r#""epoch":0"#, r#""epoch":0,"later":{"a":[1,null]}"#);
        let mut identity = Identity::parse(&later).unwrap();
        identity.state = State::Leaving;
        assert!(identity.annotation().contains(r#""later":{"a":[1,null]}"#));
    }

    #[test]
    fn a_newer_format_is_refused_as_such() {
        let error = Identity::parse(r#"{"format":2,"state":"new-word"}"#).unwrap_err();
        assert!(matches!(error, IdentityError::NewerFormat(2)));
    }
}
