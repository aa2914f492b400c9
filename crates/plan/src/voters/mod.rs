//! Keeps etcd 3.6 from bringing old voters back, and mends the members in which it has.
//! docs/stale-voters.md describes the fault.

mod ages;
pub mod miscount;
pub mod replay;

use api::Version;

pub use ages::RosterAges;

use crate::cluster::Cluster;
use crate::problem::Wait;
use crate::{Call, Minor};

/// 3.5 takes sound snapshots, and 3.7 reads its voters from the member list at each start.
const FAULTY: Minor = (3, 6);

fn minor(version: &str) -> Option<Minor> {
    Version::parse(version).map(Version::minor)
}

/// What must happen before this call may be made, if it changes etcd's membership.
pub fn hold_call(cluster: &Cluster, call: &Call) -> Option<Wait> {
    let leaver = match call {
        Call::Remove(id) => Some(*id),
        Call::AddLearner { .. } | Call::Promote(_) => None,
        _ => return None,
    };
    miscount::hold(cluster).or_else(|| replay::hold_change(cluster, leaver))
}
