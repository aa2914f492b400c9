//! Keeps the operators of one etcd from disrupting it at the same time.
//!
//! The lock is a lease in etcd. It is taken in one pass and used in a later one, so the gate is
//! passed by a look that came after it. It is renewed for as long as the claim is held.

use std::time::Duration;

use crate::cluster::Cluster;
use crate::problem::Wait;
use crate::steps::{self, Step};
use crate::{Call, Chain, Entry, consistency, space};

const LEASE_SECONDS: i64 = 60;
/// What is left of the lease after the oldest look that is acted on, and the slowest call.
const SURELY_HELD: Duration = Duration::from_secs(25);
const RENEW_AFTER: Duration = Duration::from_secs(8);
/// Under an alarm each voter has a minute by the clock, and may begin early in it.
const TURN_SECONDS: i64 = 60;
const BEGIN_SECONDS: i64 = 15;

fn age(cluster: &Cluster) -> Option<Duration> {
    cluster
        .seen
        .outside
        .lock_age
        .filter(|age| *age < SURELY_HELD)
}

fn send(cluster: &Cluster, call: Call) -> Option<Chain> {
    Some(vec![steps::request(cluster, cluster.parent.name, call)?])
}

/// What must happen before this voter may be disrupted, or None once it may.
pub fn hold(cluster: &Cluster, voter: &Entry) -> Option<Step> {
    if !cluster.has_other_sides() {
        return None;
    }
    // etcd grants no lease under an alarm, and the way out of one takes restarts.
    if space::is_full(cluster) || consistency::alarms(cluster).next().is_some() {
        let now = cluster.seen.now.as_second();
        let earlier = cluster
            .roster?
            .iter()
            .filter(|it| !it.learner && it.id < voter.id)
            .count();
        let has_turn = (now / TURN_SECONDS) as usize % cluster.voter_count().max(1) == earlier
            && now % TURN_SECONDS < BEGIN_SECONDS;
        return (!has_turn).then_some(Step::Wait(Wait::OtherSides));
    }
    age(cluster).is_none().then(|| {
        send(cluster, Call::Lock(LEASE_SECONDS)).map_or(Step::Wait(Wait::Quorum), Step::Do)
    })
}

pub fn tend(cluster: &Cluster, step: &Step) -> Option<Chain> {
    let age = age(cluster)?;
    let is_at_work = cluster.claim.is_some() || !matches!(step, Step::Wait(_) | Step::Settled);
    match is_at_work && cluster.may_take_steps() {
        true => send(cluster, Call::RenewLock).filter(|_| age >= RENEW_AFTER),
        false => send(cluster, Call::Unlock),
    }
}
