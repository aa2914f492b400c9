//! The one gate that every disruption passes.

use api::{Claim, State};

use crate::cluster::{Cluster, quorum};
use crate::member::Member;
use crate::problem::Wait;
use crate::steps::Step;
use crate::{Action, Call, Chain, Edit};

/// What must happen before `claim` may be carried out on `member`, or None once it may.
/// `checks` run before the claim is taken.
pub fn hold(cluster: &Cluster, member: &Member, claim: Claim, checks: Chain) -> Option<Step> {
    if let Err(wait) = rest_can_carry_on(cluster, member, &claim) {
        return Some(Step::Wait(wait));
    }
    let is_held = cluster
        .claim
        .as_ref()
        .is_some_and(|held| same_step(held, &claim));
    match &cluster.claim {
        // Acting on a member that is down disrupts nothing, so no other step may starve it.
        Some(_) if !is_held && member.is_down() => return None,
        // It was condemned while it was down, and the restart is waiting for it to go.
        Some(Claim::Restart { .. }) if member.state() == State::Leaving && !is_held => {
            return hand_over(cluster, member);
        }
        Some(other) if !is_held => return Some(Step::Wait(Wait::Claimed(other.member().into()))),
        _ => {}
    }
    if let Some(handover) = hand_over(cluster, member) {
        return Some(handover);
    }
    if is_held {
        return None;
    }
    let mut chain = checks;
    chain.push(Action::Edit(
        cluster.target_of_self(),
        vec![Edit::Claim(Some(claim))],
    ));
    Some(Step::Do(chain))
}

fn same_step(a: &Claim, b: &Claim) -> bool {
    match (a, b) {
        (Claim::Remove { .. }, Claim::Remove { .. }) => a.member() == b.member(),
        _ => a == b,
    }
}

/// A member that is down may go if the rest make a quorum. One that may be up goes only if all
/// the rest are ready.
fn rest_can_carry_on(cluster: &Cluster, member: &Member, claim: &Claim) -> Result<(), Wait> {
    let others = cluster.voters().filter(|other| other.name != member.name);
    if member.is_down() {
        let leaves = usize::from(matches!(claim, Claim::Remove { .. }));
        let healthy = others.filter(|other| other.is_healthy()).count();
        let enough = healthy >= quorum(cluster.voter_count().saturating_sub(leaves));
        return if enough { Ok(()) } else { Err(Wait::Quorum) };
    }
    // Two members on their way out must not wait for each other to serve again.
    let both_leave =
        |other: &Member| other.state() == State::Leaving && matches!(claim, Claim::Remove { .. });
    let is_fit = |other: &Member| other.is_ready() || (other.is_healthy() && both_leave(other));
    let stranger = cluster.strangers.iter().find(|entry| !entry.learner);
    let unfit = others
        .clone()
        .find(|other| !is_fit(other))
        .map(|other| other.name.clone());
    match unfit.or(stranger.map(|entry| entry.id.to_string())) {
        Some(other) => Err(Wait::OtherVoter {
            member: member.name.clone(),
            other,
        }),
        None if others.count() == 0 && matches!(claim, Claim::Remove { .. }) => Err(Wait::Quorum),
        None => Ok(()),
    }
}

/// A handover costs clients milliseconds; losing the leader costs them an election timeout.
fn hand_over(cluster: &Cluster, member: &Member) -> Option<Step> {
    if !cluster.is_leader(member) || !member.is_in_quorum() {
        return None;
    }
    // Best is one that has had its own turn already.
    let heir = cluster
        .voters()
        .filter(|other| {
            other.name != member.name && other.is_healthy() && other.state() == State::Sealed
        })
        .min_by_key(|other| {
            crate::repair::wants_replacement(cluster, other)
                || crate::upkeep::is_outdated(cluster, other)
        })?;
    let call = Action::Etcd {
        via: member.name.clone(),
        member: heir.name.clone(),
        call: Call::MoveLeader(heir.entry?.id),
    };
    let note = format!("Moved leadership from {} to {}", member.name, heir.name);
    Some(Step::Do(vec![call, Action::normal("LeaderMoved", note)]))
}

/// Gives the claim back once its step has provably taken effect.
pub fn release(cluster: &Cluster) -> Option<Step> {
    let claim = cluster.claim.as_ref()?;
    let member = cluster.member(claim.member());
    let is_done = match claim {
        Claim::Remove { .. } => {
            member.is_none_or(|member| cluster.roster.is_some() && member.entry.is_none())
        }
        // One whose volume has been deleted meanwhile is not restarted after all.
        Claim::Restart { pod_uid, .. } => member
            .filter(|member| !member.volume_is_going())
            .and_then(|member| member.pod)
            .is_none_or(|pod| pod.meta.uid != *pod_uid),
    };
    is_done.then(|| {
        Step::Do(vec![Action::Edit(
            cluster.target_of_self(),
            vec![Edit::Claim(None)],
        )])
    })
}
