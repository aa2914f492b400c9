//! The one gate that every disruption passes.

use api::{Claim, Id, State};

use crate::cluster::{Cluster, quorum};
use crate::external::lock;
use crate::member::Member;
use crate::problem::Wait;
use crate::steps::Step;
use crate::{Action, Call, Chain, Edit, defrag, drain, repair, upkeep};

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
            return take_turn(cluster, member);
        }
        Some(other) if !is_held => return Some(Step::Wait(Wait::Claimed(other.member().into()))),
        _ => {}
    }
    // Repairs never wait for other clusters.
    if !member.is_down() && member.state() < State::Leaving && !cluster.seen.has_turn {
        // A spec that is refused keeps saying so, without taking anyone's turn.
        let was_refused = cluster
            .seen
            .failures
            .iter()
            .any(|it| it.refused && it.subject == member.name);
        return Some(if was_refused && !checks.is_empty() {
            Step::Do(checks)
        } else {
            Step::Wait(Wait::Turn)
        });
    }
    // A Pod that would be refused must not keep the other sides waiting.
    match take_turn(cluster, member) {
        Some(Step::Do(chain)) if cluster.has_other_sides() => {
            return Some(Step::Do([checks, chain].concat()));
        }
        Some(step) => return Some(step),
        None => {}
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
pub fn rest_can_carry_on(cluster: &Cluster, member: &Member, claim: &Claim) -> Result<(), Wait> {
    let others = cluster.voters().filter(|other| other.name != member.name);
    // If a deleted cluster's member stays, it goes down all the same, and keeps its vote.
    if member.is_down() || (cluster.is_deleted() && matches!(claim, Claim::Remove { .. })) {
        let leaves = usize::from(matches!(claim, Claim::Remove { .. }));
        let healthy = others
            .filter(|other| other.is_healthy() && !defrag::is_claimed(cluster, other))
            .count()
            + cluster
                .external_voters()
                .filter(|it| it.is_healthy())
                .count();
        let enough = healthy >= quorum(cluster.voter_count().saturating_sub(leaves));
        return if enough { Ok(()) } else { Err(Wait::Quorum) };
    }
    // The third may be another side's, which is being replaced just now.
    if cluster.has_other_sides()
        && cluster.voter_count() == 2
        && !matches!(claim, Claim::Remove { .. })
    {
        return Err(Wait::ThirdVoter(member.name.clone()));
    }
    // Two members on their way out must not wait for each other to serve again.
    let both_leave = |other: &Member| {
        (other.state() == State::Leaving || other.identity.miscounts)
            && matches!(claim, Claim::Remove { .. })
    };
    let is_fit = |other: &Member| other.is_ready() || (other.is_healthy() && both_leave(other));
    let stranger = cluster.external_voters().find(|it| !it.is_healthy());
    let unfit = others
        .clone()
        .find(|other| !is_fit(other))
        .map(|other| other.name.clone());
    match unfit.or(stranger.map(|it| it.name())) {
        Some(other) => Err(Wait::OtherVoter {
            member: member.name.clone(),
            other,
        }),
        None if others.count() + cluster.external_voters().count() == 0
            && matches!(claim, Claim::Remove { .. }) =>
        {
            Err(Wait::Quorum)
        }
        None => Ok(()),
    }
}

/// The last things before a voter is disrupted: the lock among the operators, then the handover.
pub fn take_turn(cluster: &Cluster, member: &Member) -> Option<Step> {
    let entry = member.entry.filter(|_| !member.is_down());
    entry
        .and_then(|entry| lock::hold(cluster, entry))
        .or_else(|| hand_over(cluster, member))
}

/// A handover costs clients milliseconds; losing the leader costs them an election timeout.
fn hand_over(cluster: &Cluster, member: &Member) -> Option<Step> {
    if !cluster.is_leader(member) || !member.is_in_quorum() {
        return None;
    }
    let own = heir(cluster, &member.name).and_then(|it| Some((it.name.clone(), it.entry?.id)));
    let other = || {
        cluster
            .external_voters()
            .find(|it| it.is_healthy())
            .map(|it| (it.name(), it.entry.id))
    };
    let (heir, id) = own.or_else(other)?;
    Some(Step::Do(handover(&member.name, &member.name, &heir, id)))
}

/// Best is one that stays where it is, and has had its own turn already.
pub fn heir<'a>(cluster: &'a Cluster, leader: &str) -> Option<&'a Member<'a>> {
    let able = |other: &&Member| {
        other.name != leader
            && other.is_healthy()
            && other.state() == State::Sealed
            && !other.identity.miscounts
    };
    cluster.voters().filter(able).min_by_key(|other| {
        (
            drain::is_leaving_node(cluster, other),
            repair::wants_replacement(cluster, other) || upkeep::is_outdated(cluster, other),
        )
    })
}

/// `via` is the leader's Pod, or its URL.
pub fn handover(via: &str, leader: &str, heir: &str, id: Id) -> Chain {
    let call = Action::Etcd {
        via: via.into(),
        member: heir.into(),
        call: Call::MoveLeader(id),
    };
    vec![
        call,
        Action::normal(
            "LeaderMoved",
            format!("Moved leadership from {leader} to {heir}"),
        ),
    ]
}

/// Whether the cluster needs a place among those that may be disrupted at one time. One that is
/// stuck gives its place up, so that it delays no other.
pub fn wants_turn(cluster: &Cluster, step: &Step) -> bool {
    let is_at_work = match step {
        Step::Wait(Wait::Turn) => return true,
        Step::Wait(
            Wait::StillServing(_)
            | Wait::OtherVoter { .. }
            | Wait::Quorum
            | Wait::Claimed(_)
            | Wait::VoterCheck(_)
            | Wait::Flush { .. },
        ) if cluster.was_updating() => true,
        Step::Wait(_) | Step::Settled => cluster
            .members
            .iter()
            .any(|member| cluster.is_away_by_plan(member)),
        _ => true,
    };
    let is_refused = cluster
        .seen
        .failures
        .iter()
        .any(|it| cluster.member(&it.subject).is_some() || it.subject == cluster.parent.name);
    is_at_work && cluster.seen.has_turn && cluster.may_take_steps() && !is_refused
}

/// Gives the claim back once its step has provably taken effect.
pub fn release(cluster: &Cluster) -> Option<Step> {
    let claim = cluster.claim.as_ref()?;
    let member = cluster.member(claim.member());
    let is_done = match claim {
        Claim::Remove { .. } => {
            member.is_none_or(|member| cluster.roster.is_some() && member.entry.is_none())
        }
        Claim::Retire { id, .. } => cluster
            .roster
            .is_some_and(|roster| roster.iter().all(|it| it.id != *id)),
        Claim::Defrag { .. } => false,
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
