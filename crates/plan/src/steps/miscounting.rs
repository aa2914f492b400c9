//! Gets the cluster past a leader that counts the wrong voters: see docs/stale-voters.md.

use crate::assess::{Assessment, diagnosis};
use crate::facts::{Member, Voter, miscount};
use crate::gate::handover;
use crate::output::Wait;
use crate::steps::{Step, removal};

/// The only step there is while the leader miscounts: every new member would take after it.
pub fn step(cluster: &Assessment) -> Option<Step> {
    let leader = miscount::wrong_leader(cluster)?;
    if let Some(wait) = miscount::pending_check(cluster) {
        return Some(Step::Wait(wait));
    }
    if let Some(chain) = miscount::transferee(cluster, leader)
        .and_then(|it| handover::between(Voter::Own(leader), it))
    {
        return Some(Step::Do(chain));
    }
    // It sends nothing to the voters that it lacks. Once they are out, the list is what it counts.
    // etcd refuses to remove a voter twice, so one that it counts too many is there to stay.
    let counted =
        miscount::counted(cluster, leader).filter(|it| it.is_subset(&miscount::listed(cluster)));
    let is_lacking = |voter: &&Member| {
        let both = counted.zip(voter.entry);
        // One that is in a quorum all the same follows another leader, and may hold other writes.
        both.is_some_and(|(counted, entry)| !counted.contains(&entry.id))
            && !voter.is_in_quorum()
            && !voter.obstructed
            && (diagnosis::repair_is_enabled(cluster) || voter.identity.replace)
    };
    let lacking = cluster.voters().filter(is_lacking);
    Some(match lacking.max_by_key(|voter| voter.state()) {
        Some(voter) => removal::remove(cluster, voter, true, "is not counted by the leader"),
        None => Step::Wait(Wait::VoterCheck(leader.name.clone())),
    })
}
