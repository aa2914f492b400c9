//! Finds the members whose raft counts other voters than etcd lists: see docs/stale-voters.md.
//! No call shows whom a member counts, so that is read from its log.

use std::collections::BTreeSet;

use api::Id;

use crate::facts::{Facts, Member, Voter, replay};
use crate::input::{Counted, VoterReading};
use crate::output::Wait;

/// A line can take a moment to reach the kubelet's copy of the log, so one reading condemns no one.
pub const CONFIRM_SECONDS: i64 = 2;

/// The last two of the etcd process that runs now, oldest first.
pub fn readings<'a>(cluster: &Facts<'a>, member: &Member) -> Vec<&'a VoterReading> {
    let all = cluster.seen.voter_readings.iter();
    let is_its = |reading: &&VoterReading| {
        member.pod.is_some_and(|pod| {
            pod.meta.uid == reading.pod_uid && pod.running_since == Some(reading.running_since)
        })
    };
    all.filter(is_its).collect()
}

pub fn counted<'a>(cluster: &Facts<'a>, member: &Member) -> Option<&'a BTreeSet<Id>> {
    match &readings(cluster, member).pop()?.counted {
        Counted::Voters(voters) => Some(voters),
        Counted::NotLogged | Counted::Unreadable(_) => None,
    }
}

pub fn listed(cluster: &Facts) -> BTreeSet<Id> {
    let member_list = cluster.member_list.unwrap_or_default().iter();
    member_list
        .filter(|it| !it.learner)
        .map(|it| it.id)
        .collect()
}

fn differs(reading: &VoterReading) -> bool {
    matches!(&reading.counted, Counted::Voters(voters) if Some(voters) != reading.listed.as_ref())
}

/// Whether this member's log is checked: it runs etcd 3.6 or has miscounted, and it has applied
/// every change of membership. A learner is checked before it is promoted, since the log that an
/// older leader sends it may be one that it cannot safely replay.
pub fn is_checked(cluster: &Facts, member: &Member) -> bool {
    let is_faulty = member.probe.and_then(|it| replay::minor(&it.version)) == Some(replay::FAULTY);
    let is_current = match member.entry {
        Some(entry) if entry.learner => cluster.has_caught_up(member),
        Some(_) => member.is_in_quorum(),
        None => false,
    };
    is_current && (is_faulty || member.identity.miscounts)
}

/// Whether it miscounts, unless that is not known.
fn finding(cluster: &Facts, member: &Member) -> Option<bool> {
    let (readings, listed) = (readings(cluster, member), listed(cluster));
    let is_current = |reading: &VoterReading| reading.listed.as_ref() == Some(&listed);
    match readings[..] {
        [.., last] if !matches!(last.counted, Counted::Voters(_)) => None,
        [.., last] if !differs(last) => Some(false),
        [first, last] if is_current(first) && is_current(last) => {
            let apart = last.at.duration_since(first.at).as_secs();
            (first.counted == last.counted && apart >= CONFIRM_SECONDS).then_some(true)
        }
        _ => None,
    }
}

/// Whether the member counts the wrong voters. Without a conclusive reading of its log, the stored
/// finding stands.
pub fn miscounts(cluster: &Facts, member: &Member) -> bool {
    let found = is_checked(cluster, member).then(|| finding(cluster, member));
    found.flatten().unwrap_or(member.identity.miscounts)
}

pub fn wrong_leader<'a>(cluster: &'a Facts) -> Option<&'a Member<'a>> {
    let mut members = cluster.members.iter();
    members.find(|it| it.identity.miscounts && cluster.is_leader(it))
}

/// It has never been read, or one reading has found a difference that is yet to be confirmed.
pub fn is_in_doubt(cluster: &Facts, member: &Member) -> bool {
    let readings = readings(cluster, member);
    let is_unconfirmed =
        || readings.iter().any(|it| differs(it)) && finding(cluster, member).is_none();
    is_checked(cluster, member)
        && (readings.last().is_none_or(|it| it.listed.is_none()) || is_unconfirmed())
}

/// No member comes, goes or restarts while one may be about to pass wrong voters on.
pub fn pending_check(cluster: &Facts) -> Option<Wait> {
    let member = cluster.members.iter().find(|it| is_in_doubt(cluster, it))?;
    Some(Wait::VoterCheck(member.name.clone()))
}

/// A voter that counts rightly, and that the leader would hand over to.
pub fn transferee<'a>(cluster: &'a Facts, leader: &Member) -> Option<Voter<'a>> {
    let is_counted = |id| counted(cluster, leader).is_none_or(|voters| voters.contains(&id));
    cluster
        .all_voters()
        .find(|it| it.can_lead() && it.id().is_some_and(is_counted))
}

/// Without quorum, only its log can hint at the cause. It may also just have missed a removal.
pub fn counts_departed_voters(cluster: &Facts, member: &Member) -> bool {
    let is_member = |id: &Id| {
        let mut members = cluster.members.iter();
        members.any(|it| it.identity.member_id.is_none_or(|own| own == *id))
    };
    let last = readings(cluster, member).pop();
    cluster.member_list.is_none()
        && last.is_some_and(|it| it.listed.is_none())
        && !cluster.object.is_shared()
        && counted(cluster, member).is_some_and(|voters| !voters.iter().all(is_member))
}
