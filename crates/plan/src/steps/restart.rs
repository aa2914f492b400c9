//! Gives each outdated member a new Pod, one at a time.

use api::{Claim, Reason, State};

use crate::assess::{Assessment, defrag, outdated, shrink, stalls};
use crate::facts::{Member, Voter};
use crate::gate;
use crate::output::{Action, Wait};
use crate::steps::Step;

pub fn finish(cluster: &Assessment) -> Option<Step> {
    match &cluster.claim {
        // If a repair has come between, the replacement joins first.
        Some(Claim::Restart { member, .. })
            if cluster.voters().count() >= cluster.wanted_voters() =>
        {
            restart(cluster, cluster.member(member)?)
        }
        _ => None,
    }
}

/// For a member that answers and serves no one. One that does not even answer needs no permit.
pub fn revive(cluster: &Assessment, member: &Member) -> Option<Step> {
    let is_due = member.answers() && member.is_voter() && stalls::needs_restart(cluster, member);
    is_due.then(|| restart(cluster, member))?
}

/// Unhealthy members go first, then followers, and the leader last.
pub fn roll(cluster: &Assessment) -> Option<Step> {
    // Not in the middle of a resize. A learner that is stuck does not hold up the fix for it.
    if cluster.voters().count() != cluster.wanted_voters() || cluster.replicas() == 0 {
        return None;
    }
    let needs_restart = |voter: &&Member| {
        !voter.data_goes_with_pod()
            && (cluster.spec.update_strategy != Some(api::UpdateStrategy::Surge) || voter.is_down())
            && !voter.obstructed
            && !cluster.cannot_return.contains_key(&voter.name)
            && voter.state() == State::Sealed
            && outdated::is_due(cluster, voter)
            && (cluster.window.is_open || voter.is_down())
    };
    let outdated = cluster.voters().filter(needs_restart);
    restart(
        cluster,
        outdated.min_by_key(|voter| {
            (
                voter.is_healthy(),
                voter.is_ready(),
                cluster.is_leader(voter),
            )
        })?,
    )
}

pub fn restart(cluster: &Assessment, member: &Member) -> Option<Step> {
    let name = &member.name;
    if cluster.certificates.forbid_restarts {
        return None;
    }
    let Some(pod) = member.lasting_pod() else {
        return Some(Step::Wait(Wait::Claimed(name.clone())));
    };
    let is_claimed = cluster
        .claim
        .as_ref()
        .is_some_and(|claim| claim.member() == name);
    // It may only be starting. If it stays down, upkeep gives it a new Pod.
    let is_stalled = member.answers() && stalls::needs_restart(cluster, member);
    if member.is_down() && !is_claimed && !is_stalled {
        let other = name.clone();
        return Some(Step::Wait(Wait::OtherVoter {
            member: "the rest".into(),
            other,
        }));
    }
    let claim = Claim::Restart {
        member: name.clone(),
        pod_uid: pod.meta.uid.clone(),
    };
    let go = |permit| {
        let mut settings = cluster.goal.settings.clone();
        shrink::keep_former_size(cluster, member, &mut settings);
        if !is_stalled && member.object.is_none_or(|it| it.spec.settings != settings) {
            return Step::Retarget(name.clone());
        }
        let note = match defrag::size_before_restart(cluster, member) {
            _ if is_stalled => format!("Restarting {name}, which runs and serves no one"),
            Some(_) => format!("Restarting {name} to defragment it"),
            None => format!("Restarting {name} to update its Pod"),
        };
        Step::disrupt(
            cluster,
            permit,
            vec![Action::normal(Reason::MemberRestarted, note)],
        )
    };
    Some(Step::gated(
        gate::request(cluster, Voter::Own(member), claim),
        go,
    ))
}
