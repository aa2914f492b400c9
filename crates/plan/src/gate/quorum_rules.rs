//! Whether the other voters can do without one.

use api::{Claim, State};

use crate::assess::defrag;
use crate::facts::{External, Facts, Member, Voter, hashes, quorum};
use crate::output::Wait;

pub fn rest_can_carry_on(cluster: &Facts, voter: Voter, claim: &Claim) -> Result<(), Wait> {
    let leaves = match claim {
        Claim::Remove { .. } | Claim::Retire { .. } => true,
        Claim::Restart { .. } | Claim::Defrag { .. } => false,
    };
    let rest = cluster
        .all_voters()
        .filter(|other| other.id() != voter.id());
    let rest = Vec::from_iter(rest);
    match voter {
        Voter::External(external) => without_external(cluster, external, &rest),
        // If a deleted cluster's member stays, it goes down all the same, and keeps its vote.
        Voter::Own(member) if member.is_down() || (leaves && cluster.is_deleted()) => {
            make_quorum(cluster, &rest, leaves)
        }
        Voter::Own(member) => are_all_ready(cluster, member, &rest, leaves),
    }
}

fn is_being_defragmented(cluster: &Facts, voter: Voter) -> bool {
    voter
        .own()
        .is_some_and(|it| defrag::is_claimed(cluster, it))
}

/// The rule for a member that is down.
fn make_quorum(cluster: &Facts, rest: &[Voter], leaves: bool) -> Result<(), Wait> {
    let healthy = rest
        .iter()
        .filter(|it| it.is_healthy() && !is_being_defragmented(cluster, **it));
    let voters = cluster.voter_count().saturating_sub(leaves.into());
    if healthy.count() >= quorum(voters) {
        Ok(())
    } else {
        Err(Wait::Quorum)
    }
}

/// The rule for a member that may be up.
fn are_all_ready(
    cluster: &Facts,
    member: &Member,
    rest: &[Voter],
    leaves: bool,
) -> Result<(), Wait> {
    // The third may be another side's, which is being replaced just now.
    if cluster.has_other_sides() && cluster.voter_count() == 2 && !leaves {
        return Err(Wait::ThirdVoter(member.name.clone()));
    }
    // Two members on their way out must not wait for each other to serve again.
    let leaves_too = |other: &Member| {
        other.is_healthy() && (other.state() == State::Leaving || other.identity.miscounts)
    };
    let is_fit =
        |other: &Voter| other.is_ready() || (leaves && other.own().is_some_and(leaves_too));
    match rest.iter().find(|other| !is_fit(other)) {
        Some(other) => Err(Wait::OtherVoter {
            member: member.name.clone(),
            other: other.name(),
        }),
        None if leaves && rest.is_empty() => Err(Wait::Quorum),
        None => Ok(()),
    }
}

/// The rule for retiring a member that others run. One that is silent, or has the wrong data, may
/// be what keeps our members from joining, so it need not wait for them all.
fn without_external(cluster: &Facts, external: &External, rest: &[Voter]) -> Result<(), Wait> {
    let (own, others): (Vec<Voter>, Vec<Voter>) = rest.iter().partition(|it| it.own().is_some());
    // Under the CORRUPT alarm that wrong data raises, a new member never becomes Ready.
    let is_wrong = hashes::is_wrong(cluster, external.entry.id);
    let is_up = |it: &Voter| it.is_ready() || (is_wrong && it.is_in_quorum());
    let ready = own
        .iter()
        .filter(|it| is_up(it) && !is_being_defragmented(cluster, **it))
        .count();
    let needed = match external.is_healthy() && !is_wrong && !external.is_claimed(cluster) {
        true => cluster.wanted_voters(),
        false => 1,
    };
    // A healthy member on its way out never serves again, and its removal waits for this claim.
    let is_awaited = |it: &&Voter| {
        !(it.is_healthy()
            && it.own().is_some_and(|it| it.state() == State::Leaving)
            && external.is_claimed(cluster))
    };
    if ready < needed.max(own.iter().filter(is_awaited).count()) {
        return Err(Wait::OwnVoters(external.name()));
    }
    if hashes::has_no_majority(cluster) {
        return Err(Wait::Agreement);
    }
    let retires_too =
        |other: &Voter| matches!(other, Voter::External(it) if it.is_to_retire(cluster));
    let is_fit =
        |other: &Voter| other.is_healthy() || (!external.is_healthy() && retires_too(other));
    match others.iter().find(|other| !is_fit(other)) {
        Some(other) => Err(Wait::OtherVoter {
            member: external.name(),
            other: other.name(),
        }),
        None => make_quorum(cluster, rest, true),
    }
}
