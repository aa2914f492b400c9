//! Keeps the operators of one etcd from disrupting it at the same time.
//!
//! The lock is a lease in etcd. It is taken in one pass and used in a later one, so the gate is
//! passed by an observation that came after it. It is renewed while the claim is held.

use std::time::Duration;

use api::Claim;

use crate::assess::{Assessment, space};
use crate::facts::{Voter, hashes};
use crate::gate::NotYet;
use crate::output::{Call, Chain, Wait};

const LEASE_SECONDS: i64 = 60;

/// What is left of the lease after the oldest observation that is acted on, and the slowest call.
const SURELY_HELD: Duration = Duration::from_secs(25);

const RENEW_AFTER: Duration = Duration::from_secs(8);

/// During an alarm the voters take turns by the clock, a minute each. A disruption may begin only
/// early in that minute.
const MINUTE_SECONDS: i64 = 60;

const BEGIN_SECONDS: i64 = 15;

fn age(cluster: &Assessment) -> Option<Duration> {
    cluster
        .seen
        .outside
        .lock_age
        .filter(|age| *age < SURELY_HELD)
}

fn send(cluster: &Assessment, call: Call) -> Option<Chain> {
    Some(vec![cluster.etcd_action(cluster.parent.name, call)?])
}

/// Passes once this voter may be disrupted, as far as the other sides go.
pub fn acquire(cluster: &Assessment, voter: Voter) -> Result<(), NotYet> {
    if !cluster.has_other_sides() {
        return Ok(());
    }
    // etcd grants no lease under an alarm, and the way out of one takes restarts.
    if space::is_full(cluster) || hashes::alarms(cluster).next().is_some() {
        let now = cluster.seen.now.as_second();
        let earlier = cluster
            .all_voters()
            .filter(|it| it.id() < voter.id())
            .count();
        let is_its_minute = (now / MINUTE_SECONDS) as usize % cluster.voter_count().max(1)
            == earlier
            && now % MINUTE_SECONDS < BEGIN_SECONDS;
        return if is_its_minute {
            Ok(())
        } else {
            Err(Wait::OtherSides.into())
        };
    }
    match age(cluster) {
        Some(_) => Ok(()),
        None => {
            Err(send(cluster, Call::Lock(LEASE_SECONDS)).map_or(Wait::Quorum.into(), NotYet::First))
        }
    }
}

/// Renews the lock while there is work, and gives it up afterwards.
pub fn tend(cluster: &Assessment, has_step: bool) -> Option<Chain> {
    let age = age(cluster)?;
    // This wait ends only when a person acts. The lock lapses, and the gate takes it again.
    if !has_step
        && matches!(cluster.claim, Some(Claim::Retire { .. }))
        && hashes::has_no_majority(cluster)
    {
        return None;
    }
    match (has_step || cluster.claim.is_some()) && cluster.mode.may_take_steps {
        true => send(cluster, Call::RenewLock).filter(|_| age >= RENEW_AFTER),
        false => send(cluster, Call::Unlock),
    }
}
