//! A voter whose etcd runs and serves no one. The mildest remedy comes first: another leader, then
//! a restart, and only then a replacement.
//!
//! Each goes by the Pod's own times, so nothing has to be remembered, and none is repeated.

use api::State;

use crate::assess::{defrag, diagnosis, space};
use crate::facts::{Facts, Member};
use crate::input::PodView;

/// Longer than an election, and than a pause that passes by itself.
const TURN_SECONDS: i64 = 15;

const HANG_SECONDS: i64 = 60;

/// However short `unreachableAfter` is, a start may take this long.
const START_SECONDS: i64 = 180;

/// For how long it has been down, while its node was fine and the other voters were as they are.
fn stalled_for(cluster: &Facts, member: &Member) -> Option<i64> {
    let pod = member.lasting_pod()?;
    // One that is leaving still votes, and the quorum that could remove it may need that vote.
    let holds_up_removal = member.state() == State::Leaving && cluster.member_list.is_none();
    let is_stalled = (member.state() == State::Sealed || holds_up_removal)
        && member.is_down()
        && !member.is_in_quorum()
        && !member.denies_us
        && !member.obstructed
        && pod.trouble.is_none()
        && !pod.kubelet_silent
        && !diagnosis::is_on_lost_node(cluster, pod)
        && !defrag::is_claimed(cluster, member);
    let own = pod
        .unready_since
        .filter(|_| is_stalled)?
        .max(pod.running_since?);
    let node = cluster
        .seen
        .all_nodes
        .get(pod.node.as_ref()?)
        .and_then(|it| it.ready_since);
    let others = cluster
        .voters()
        .filter_map(|it| it.pod)
        .filter(|it| it.is_ready());
    let since = others
        .map(|it| it.ready_since)
        .chain(node)
        .fold(own, Ord::max);
    Some(cluster.seen.now.duration_since(since).as_secs())
}

/// This process was Ready once, so it is not still starting, and a restart is yet to be tried.
fn has_served(pod: &PodView) -> bool {
    pod.running_since
        .is_some_and(|it| Some(it) < pod.unready_since)
}

fn mebibytes(cluster: &Facts, member: &Member) -> i64 {
    let sizes = space::voters(cluster).map(|(_, it)| it.database_bytes);
    sizes.max().unwrap_or_else(|| space::quota(member)) >> 20
}

fn restart_after(cluster: &Facts, member: &Member) -> Option<i64> {
    let may_help = member.pod.is_some_and(has_served) && !member.data_goes_with_pod();
    // Someone's own defragmentation, or a large snapshot from the leader, looks the same.
    let hang = HANG_SECONDS + mebibytes(cluster, member) / 10;
    may_help.then(|| hang.max(all_turns(cluster) + TURN_SECONDS))
}

fn replace_after(cluster: &Facts, member: &Member) -> i64 {
    let patience = diagnosis::patience_seconds(cluster).max(START_SECONDS);
    patience.saturating_add(mebibytes(cluster, member))
}

fn all_turns(cluster: &Facts) -> i64 {
    TURN_SECONDS * cluster.voter_count() as i64
}

/// The voter that should lead just now, in case the stalled one can reach that one. Each healthy
/// voter has one turn.
pub fn leader_to_try<'a>(cluster: &'a Facts) -> Option<&'a Member<'a>> {
    let turn = cluster.voters().find_map(|member| {
        let seconds = stalled_for(cluster, member)?;
        // A member that starts without a leader answers no one, like one that is only slow.
        let first = match member.probe {
            Some(probe) => probe.leader.is_none().then_some(TURN_SECONDS)?,
            None if member.pod.is_some_and(has_served) => return None,
            None => replace_after(cluster, member) - all_turns(cluster),
        };
        usize::try_from((seconds - first).div_euclid(TURN_SECONDS)).ok()
    })?;
    cluster.voters().filter(|it| it.is_healthy()).nth(turn)
}

pub fn needs_restart(cluster: &Facts, member: &Member) -> bool {
    let is_due = |seconds| restart_after(cluster, member).is_some_and(|it| seconds >= it);
    stalled_for(cluster, member).is_some_and(is_due) && diagnosis::repair_is_enabled(cluster)
}

/// It does not even answer. That holds without quorum too.
pub fn hangs(cluster: &Facts, member: &Member) -> bool {
    !member.answers() && needs_restart(cluster, member)
}

pub fn is_past_help(cluster: &Facts, member: &Member) -> bool {
    member.is_voter()
        && stalled_for(cluster, member).is_some_and(|seconds| {
            restart_after(cluster, member).is_none() && seconds >= replace_after(cluster, member)
        })
}
