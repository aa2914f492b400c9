//! What the operator is waiting for.

use api::Id;

use crate::input::Port;
use crate::output::Problem;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Wait {
    #[error("waiting for the founders to start")]
    Founders,
    #[error("waiting until the members' data is known to agree")]
    Agreement,
    #[error("waiting for the members that lost their data to go, to found the cluster again")]
    LostMembers,
    #[error("waiting for a quorum")]
    Quorum,
    #[error("waiting for learner {0} to start and catch up")]
    Learner(String),
    #[error("waiting for {other} to be healthy before disrupting {member}")]
    OtherVoter { member: String, other: String },
    #[error("waiting for {other} to come back, since etcd will not admit {member} without it")]
    Admission { member: String, other: String },
    #[error("waiting for the step on {0} to finish")]
    Claimed(String),
    #[error(
        "waiting for {0} to be replaced, since a restart would lose its data; delete its EtcdMember"
    )]
    Successor(String),
    #[error("waiting for a successor to {member}, whose new Pod could not run on its node: {why}")]
    Misfit { member: String, why: String },
    #[error("waiting for {0} to leave the client Service")]
    StillServing(String),
    #[error(
        "waiting for the volume of {0} to grow; some storage drivers finish only once its Pod is deleted"
    )]
    VolumeGrowth(String),
    #[error("waiting for Secret {0} to be written")]
    Secret(String),
    #[error(
        "waiting for cert-manager to issue Certificate {certificate} ({why}); if this lasts, check its issuer, {issuer}"
    )]
    Issuer {
        certificate: String,
        issuer: String,
        why: String,
    },
    #[error("waiting for {member} to restart, so that it trusts the new {port} CA")]
    Trust { member: String, port: Port },
    #[error(
        "waiting for {member} to take the new certificate in a handshake; if this lasts, check that the operator may reach its port {port}"
    )]
    Proof { member: String, port: u16 },
    #[error("giving clients 90 s to load the new CA from Secret {0}")]
    Publication(String),
    #[error("waiting for {member} to serve its new {port} certificate")]
    Served { member: String, port: Port },
    #[error("waiting for auth to be on, with the root password")]
    Auth,
    #[error(
        "waiting for etcd to be ready for the new version, for which every member must be healthy"
    )]
    ClusterVersion,
    #[error(
        "waiting for a snapshot before the version changes; if this lasts, see the condition BackupHealthy"
    )]
    Snapshot,
    #[error("defragmenting {0}")]
    Defragmenting(String),
    #[error("waiting for EtcdSnapshot {0} to finish before a defragmentation")]
    RunningSnapshot(String),
    #[error(
        "waiting for other clusters to finish their own steps, as --max-concurrent-disruptions asks"
    )]
    DisruptionSlot,
    #[error(
        "waiting for a node for {0}, since in a cluster of one or two no member may leave first; add a node, relax the placement rules, or use updateStrategy InPlace"
    )]
    Room(String),
    #[error(
        "waiting for a free slot, as each is in use or still listed by etcd; add one to spec.advertise.members, or retire the external member that has it"
    )]
    Slot,
    #[error(
        "waiting for the other learner, at {1}, since etcd has room for one; if it is abandoned, add \"{0}\" to spec.externalMembers.retire"
    )]
    OtherLearner(Id, String),
    #[error("waiting for this cluster's members to be healthy voters before retiring {0}")]
    OwnVoters(String),
    #[error(
        "waiting for this member's minute, as the sides take turns by the clock while etcd has an alarm"
    )]
    OtherSides,
    #[error(
        "waiting for a third voter, since etcd would stop for the other side too without {0}; raise spec.replicas on either side, or use updateStrategy Surge"
    )]
    ThirdVoter(String),
    #[error("taking the members over from the Go operator")]
    Takeover,
    #[error(
        "committing no-op entries until {member} takes a raft snapshot, which it does every {count} entries; without one, etcd 3.6 could bring old voters back after this step"
    )]
    Flush { member: String, count: u64 },
    #[error("checking in the log of {0} which voters it counts")]
    VoterCheck(String),
}

/// Why something is not done yet: someone must act, or it only takes time.
pub enum Snag {
    Problem(Problem),
    Wait(Wait),
}

impl From<Problem> for Snag {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl From<Wait> for Snag {
    fn from(wait: Wait) -> Self {
        Self::Wait(wait)
    }
}
