//! When a member's Pod is deleted with no permit: it serves no one, or the user asked to stop it.

use api::{Identity, State};

use crate::assess::{Assessment, Stage, defrag, outdated, stalls, start};
use crate::facts::{Member, foundings, quorum, replay};
use crate::input::{Disk, PodView, Seal, Trouble};
use crate::output::Discard;

/// A member that has been down for this long, while the others work, is not merely starting.
const START_SECONDS: i64 = 60;

/// Time for a small member to start, and for its kubelet to report it Ready.
const PROBE_SECONDS: i64 = 15;

/// `identity` is the one that the member is to have after this plan.
pub fn reason_to_discard(
    cluster: &Assessment,
    member: &Member,
    identity: &Identity,
    pod: &PodView,
) -> Option<Discard> {
    if cluster.is_paused() {
        return (cluster.unknown_claim.is_none()).then_some(Discard::Paused);
    }
    if cluster.recovery.stage == Stage::Fenced {
        return Some(Discard::Fenced);
    }
    let holds_data = identity.state >= State::Sealed && member.data_goes_with_pod();
    let may_be_up = !member.is_down() || member.answers();
    if holds_data || may_be_up || identity.state >= State::Retired {
        return None;
    }
    if matches!(pod.trouble, Some(Trouble::Ended(_))) {
        return Some(Discard::Ended);
    }
    // Until the founder is dropped, its Pod is the proof that its volume was never used.
    if start::is_being_dropped(cluster, &cluster.goal) {
        return None;
    }
    // The operator cannot ask it, so only its kubelet can tell that it does not vote.
    let is_new = |since| cluster.seen.now.duration_since(since).as_secs() < PROBE_SECONDS;
    let may_vote = pod.kubelet_silent
        || pod
            .running_since
            .is_some_and(|since| is_new(since) || pod.unready_since.is_some_and(is_new));
    if cluster.certificates.distrustful.contains(&member.name) && !may_vote {
        return Some(Discard::Distrustful);
    }
    if pod.inherited.is_some()
        && cluster.certificates.trust.is_some()
        && matches!(
            pod.trouble,
            Some(Trouble::Crashed {
                repeatedly: true,
                ..
            })
        )
    {
        return Some(Discard::Inherited);
    }
    if came_too_soon(pod, identity) {
        return Some(Discard::SealedTooSoon);
    }
    let has_old_peers = pod
        .meta
        .identity()
        .is_some_and(|old| old.peers != identity.peers);
    if identity.state == State::Joining
        && has_old_peers
        && pod.running_since.is_none()
        && pod.has_run
    {
        return Some(Discard::OldPeers);
    }
    // A quorum that has just returned may rest on a member whose kubelet has yet to say so.
    let rest_have_quorum = || {
        cluster.all_voters().filter(|it| it.is_in_quorum()).count() >= quorum(cluster.voter_count())
    };
    let cannot_hurt = match cluster.member_list {
        Some(_) => {
            member.down_for(cluster.seen.now, START_SECONDS)
                && rest_have_quorum()
                && !defrag::is_claimed(cluster, member)
        }
        None => !cluster.has_formed() && !foundings::can_form(cluster),
    };
    // If what the spec asks for has failed, going back to the stand-in would only repeat that.
    // One that has yet to join may have failed only because the cluster was not ready for the spec.
    let is_as_asked = cluster.goal.is_stand_in
        && identity.state >= State::Sealed
        && pod.settings_digest == Some(pod::settings_digest(&cluster.spec.settings));
    let has_all_it_may_get = || {
        let mut safe = cluster.goal.settings.clone();
        replay::keep_safe(cluster, member, &mut safe);
        safe != cluster.goal.settings && pod.settings_digest == Some(pod::settings_digest(&safe))
    };
    let may_help = outdated::is_outdated(cluster, member)
        && !is_as_asked
        && !outdated::target_is_suspect(cluster, member)
        && !has_all_it_may_get();
    if may_help && (pod.is_stuck() || cannot_hurt) {
        return Some(Discard::Outdated);
    }
    // There is a quorum, so some silent member votes, and it may be this one.
    let may_be_needed = cluster.member_list.is_some() && !rest_have_quorum();
    (stalls::hangs(cluster, member) && !may_be_needed && !cluster.certificates.forbid_restarts)
        .then_some(Discard::Hung)
}

/// etcd has never run on this disk, and in this Pod it never will.
fn came_too_soon(pod: &PodView, identity: &Identity) -> bool {
    let found_no_data = matches!(&pod.trouble, Some(Trouble::Crashed { message, .. }) if message.disk == Some(Disk::Empty));
    found_no_data && identity.state < State::Sealed && matches!(pod.seal, Seal::Since(_))
}
