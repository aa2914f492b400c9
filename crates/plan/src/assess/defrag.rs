//! Which EtcdDefrag runs, and how far it has come.

use std::time::Duration;

use api::{Claim, DefragOutcome, DefragPhase, EtcdDefrag};
use kube::ResourceExt;

use crate::facts::{Facts, Member, adoption};
use crate::input::{Observed, remembered};

/// By then another operator's call has been made, or never will be.
pub const LOST_SECONDS: i64 = 90;

pub fn open(seen: &Observed) -> impl Iterator<Item = &EtcdDefrag> {
    let all = seen.objects.defrags.iter().map(|it| &**it);
    all.filter(|it| !remembered::defrag_has_ended(it) && it.metadata.deletion_timestamp.is_none())
}

/// The Go operator serves no EtcdDefrag, so those of its time may have piled up for months.
pub fn is_stale(seen: &Observed, object: &EtcdDefrag) -> bool {
    object
        .creation_timestamp()
        .zip(adoption::time(seen))
        .is_some_and(|(created, taken)| created.0.as_second() < taken)
}

/// The one under way, then the oldest.
pub fn unfinished(seen: &Observed) -> Vec<&EtcdDefrag> {
    let mut open = Vec::from_iter(open(seen).filter(|it| !is_stale(seen, it)));
    open.sort_by_key(|it| {
        (
            remembered::defrag_phase(it) != Some(DefragPhase::Running),
            it.creation_timestamp(),
            it.name_any(),
        )
    });
    open
}

pub fn is_under_way(cluster: &Facts) -> bool {
    unfinished(cluster.seen)
        .first()
        .is_some_and(|it| remembered::defrag_phase(it) == Some(DefragPhase::Running))
}

/// Set once the run under way has marked the member, whose next Pod then defragments at its start.
/// The mark is a size in an entry that is still pending.
pub fn size_before_restart(cluster: &Facts, member: &Member) -> Option<i64> {
    let run = remembered::defrag_report(unfinished(cluster.seen).first()?);
    let entry = run.members.iter().find(|it| it.name == member.name)?;
    (entry.outcome.parse() == Ok(DefragOutcome::Pending) && entry.db_size_before > 0)
        .then_some(entry.db_size_before)
}

/// The member that is out of the client Service to be defragmented.
pub fn is_claimed(cluster: &Facts, member: &Member) -> bool {
    matches!(&cluster.claim, Some(claim @ Claim::Defrag { .. }) if claim.member() == member.name)
}

/// The call lasts, or the claim is recent.
pub fn is_going_well(cluster: &Facts) -> bool {
    let Some(Claim::Defrag { since, .. }) = &cluster.claim else {
        return false;
    };
    let call = cluster
        .seen
        .defragmentation
        .as_ref()
        .filter(|it| it.since == *since);
    match call.map(|it| &it.result) {
        Some(None) => true,
        Some(Some(Ok(()))) if cluster.members.iter().all(Member::is_healthy) => true,
        _ => cluster.seen.now.as_second().saturating_sub(*since) < LOST_SECONDS,
    }
}

pub fn time_left(seen: &Observed, object: &EtcdDefrag) -> Option<Duration> {
    let ended = remembered::defrag_ended_at(object)
        .filter(|_| object.metadata.deletion_timestamp.is_none())?;
    let left = i64::from(object.spec.ttl_seconds_after_finished?)
        - seen.now.duration_since(ended).as_secs();
    Some(Duration::from_secs(left.try_into().unwrap_or(0)))
}
