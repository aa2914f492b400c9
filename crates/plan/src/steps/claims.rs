//! Gives back the cluster's claim, and its disruption slot.

use api::Claim;

use crate::assess::{Assessment, absence};
use crate::gate;
use crate::input::remembered;
use crate::output::Wait;
use crate::steps::Step;

/// Gives the claim back once its step has provably taken effect.
pub fn release(cluster: &Assessment) -> Option<Step> {
    let claim = cluster.claim.as_ref()?;
    let member = cluster.member(claim.member());
    let is_done = match claim {
        Claim::Remove { .. } => {
            member.is_none_or(|member| cluster.member_list.is_some() && member.entry.is_none())
        }
        Claim::Retire { id, .. } => cluster
            .member_list
            .is_some_and(|member_list| member_list.iter().all(|it| it.id != *id)),
        Claim::Defrag { .. } => false,
        // One that could no longer come back is not restarted after all.
        Claim::Restart { pod_uid, .. } => member
            .filter(|it| !it.volume_is_going() && !cluster.cannot_return.contains_key(&it.name))
            .and_then(|member| member.pod)
            .is_none_or(|pod| pod.meta.uid != *pod_uid),
    };
    is_done.then(|| Step::Do(vec![gate::write_claim(cluster, None)]))
}

/// Whether the cluster needs one of the slots that `--max-concurrent-disruptions` allows. A
/// cluster that is stuck gives its slot up, so that it delays no other.
pub fn wants_disruption_slot(cluster: &Assessment, step: &Step) -> bool {
    let is_at_work = match step {
        Step::Wait(Wait::DisruptionSlot) => return true,
        Step::Wait(
            Wait::StillServing(_)
            | Wait::OtherVoter { .. }
            | Wait::Quorum
            | Wait::Claimed(_)
            | Wait::VoterCheck(_)
            | Wait::Flush { .. },
        ) if remembered::was_updating(cluster.object) => true,
        Step::Wait(_) | Step::Settled => cluster
            .members
            .iter()
            .any(|member| absence::is_away_by_plan(cluster, member)),
        _ => true,
    };
    let is_refused = cluster
        .seen
        .failures
        .iter()
        .any(|it| cluster.member(&it.subject).is_some() || it.subject == cluster.parent.name);
    is_at_work && cluster.seen.has_disruption_slot && cluster.mode.may_take_steps && !is_refused
}
