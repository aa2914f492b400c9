//! Finds the members whose raft counts other voters than etcd lists, and gets the cluster past them.
//! No call shows whom a member counts, so that is read from its log.

use std::collections::BTreeSet;

use api::{Id, State};

use super::{FAULTY, minor};
use crate::cluster::Cluster;
use crate::conditions::Verdict;
use crate::member::Member;
use crate::problem::{Problem, Wait};
use crate::steps::{self, Step};
use crate::{Counted, ReadVoters, VoterReading, gate, repair};

/// A line can take a moment to reach the kubelet's copy of the log, so one reading condemns no one.
const CONFIRM_SECONDS: i64 = 2;
/// While some member miscounts, since a leader passes its voters on with a snapshot.
const RECHECK_SECONDS: i64 = 10;
const RETRY_SECONDS: i64 = 60;
/// For a log that lacks the line again, as under a higher log level. Each try logs an error.
const RETRY_QUIET_SECONDS: i64 = 24 * 3600;
/// A member that has run for this long has logged the voters that it started with.
const STARTED_SECONDS: i64 = 10;

/// The last two of the etcd process that runs now, oldest first.
fn readings<'a>(cluster: &Cluster<'a>, member: &Member) -> Vec<&'a VoterReading> {
    let all = cluster.seen.voter_readings.iter();
    let is_its = |reading: &&VoterReading| {
        member.pod.is_some_and(|pod| {
            pod.meta.uid == reading.pod_uid && pod.running_since == Some(reading.running_since)
        })
    };
    all.filter(is_its).collect()
}

fn counted<'a>(cluster: &Cluster<'a>, member: &Member) -> Option<&'a BTreeSet<Id>> {
    match &readings(cluster, member).pop()?.counted {
        Counted::Voters(voters) => Some(voters),
        Counted::NotLogged | Counted::Unreadable(_) => None,
    }
}

fn listed(cluster: &Cluster) -> BTreeSet<Id> {
    let roster = cluster.roster.unwrap_or_default().iter();
    roster.filter(|it| !it.learner).map(|it| it.id).collect()
}

fn differs(reading: &VoterReading) -> bool {
    matches!(&reading.counted, Counted::Voters(voters) if Some(voters) != reading.listed.as_ref())
}

/// It has applied every change of membership. A learner is checked before it is promoted, since
/// the log that an older leader sends it may be one that it cannot safely replay.
fn is_checked(cluster: &Cluster, member: &Member) -> bool {
    let is_faulty = member.probe.and_then(|it| minor(&it.version)) == Some(FAULTY);
    let is_current = match member.entry {
        Some(entry) if entry.learner => cluster.has_caught_up(member),
        Some(_) => member.is_in_quorum(),
        None => false,
    };
    is_current && (is_faulty || member.identity.miscounts)
}

/// Whether it miscounts, unless that is not known.
fn finding(cluster: &Cluster, member: &Member) -> Option<bool> {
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

/// Brings each member's `identity.miscounts` up to date.
pub fn judge(cluster: &mut Cluster) {
    for index in 0..cluster.members.len() {
        let member = &cluster.members[index];
        if is_checked(cluster, member)
            && let Some(miscounts) = finding(cluster, member)
        {
            cluster.members[index].identity.miscounts = miscounts;
        }
    }
    if let Some(leader) = wrong_leader(cluster).filter(|it| transferee(cluster, it).is_none()) {
        let problem = Problem::VotersMiscounted(leader.name.clone());
        cluster.problems.push(problem);
    }
}

fn wrong_leader<'a>(cluster: &'a Cluster) -> Option<&'a Member<'a>> {
    let mut members = cluster.members.iter();
    members.find(|it| it.identity.miscounts && cluster.is_leader(it))
}

/// It has never been read, or one reading has found a difference that is yet to be confirmed.
fn is_in_doubt(cluster: &Cluster, member: &Member) -> bool {
    let readings = readings(cluster, member);
    let is_unconfirmed =
        || readings.iter().any(|it| differs(it)) && finding(cluster, member).is_none();
    is_checked(cluster, member)
        && (readings.last().is_none_or(|it| it.listed.is_none()) || is_unconfirmed())
}

/// No member comes, goes or restarts while one may be about to pass wrong voters on.
pub fn hold(cluster: &Cluster) -> Option<Wait> {
    let member = cluster.members.iter().find(|it| is_in_doubt(cluster, it))?;
    Some(Wait::VoterCheck(member.name.clone()))
}

/// A member that counts rightly, and that the leader would hand over to.
fn transferee(cluster: &Cluster, leader: &Member) -> Option<(String, Id)> {
    let is_counted = |id| counted(cluster, leader).is_none_or(|voters| voters.contains(&id));
    let own = cluster
        .voters()
        .filter(|it| it.is_healthy() && it.state() == State::Sealed && !it.identity.miscounts);
    let own = own.filter_map(|it| Some((it.name.clone(), it.entry?.id)));
    let others = cluster.external_voters().filter(|it| it.is_healthy());
    let others = others.map(|it| (it.name(), it.entry.id));
    own.chain(others).find(|(_, id)| is_counted(*id))
}

/// The only step there is while the leader miscounts: every new member would take after it.
pub fn step(cluster: &Cluster) -> Option<Step> {
    let leader = wrong_leader(cluster)?;
    if let Some(wait) = hold(cluster) {
        return Some(Step::Wait(wait));
    }
    if let Some((name, id)) = transferee(cluster, leader) {
        let chain = gate::handover(&leader.name, &leader.name, &name, id);
        return Some(Step::Do(chain));
    }
    // It sends nothing to the voters that it lacks. Once they are out, the list is what it counts.
    // etcd refuses to remove a voter twice, so one that it counts too many is there to stay.
    let counted = counted(cluster, leader).filter(|it| it.is_subset(&listed(cluster)));
    let is_lacking = |voter: &&Member| {
        let both = counted.zip(voter.entry);
        // One that is in a quorum all the same follows another leader, and may hold other writes.
        both.is_some_and(|(counted, entry)| !counted.contains(&entry.id))
            && !voter.is_in_quorum()
            && !voter.obstructed
            && (repair::is_enabled(cluster) || voter.identity.replace)
    };
    let lacking = cluster.voters().filter(is_lacking);
    Some(match lacking.max_by_key(|voter| voter.state()) {
        Some(voter) => steps::remove(cluster, voter, true, "is not counted by the leader"),
        None => Step::Wait(Wait::VoterCheck(leader.name.clone())),
    })
}

/// Without quorum, only its log can hint at the cause. It may also just have missed a removal.
pub fn counts_departed_voters(cluster: &Cluster, member: &Member) -> bool {
    let is_member = |id: &Id| {
        let mut members = cluster.members.iter();
        members.any(|it| it.identity.member_id.is_none_or(|own| own == *id))
    };
    let last = readings(cluster, member).pop();
    cluster.roster.is_none()
        && last.is_some_and(|it| it.listed.is_none())
        && !cluster.object.is_shared()
        && counted(cluster, member).is_some_and(|voters| !voters.iter().all(is_member))
}

/// The logs to read now.
pub fn due(cluster: &Cluster, step: &Step) -> Vec<ReadVoters> {
    let age = |time| cluster.seen.now.duration_since(time).as_secs();
    let is_afflicted = cluster.members.iter().any(|it| it.identity.miscounts);
    let request = |member: &Member| {
        let (since, readings) = (member.pod?.running_since?, readings(cluster, member));
        let last = readings.last();
        let is_quiet =
            readings.len() > 1 && readings.iter().all(|it| it.counted == Counted::NotLogged);
        let is_due = match last {
            _ if !is_checked(cluster, member) => {
                last.is_none_or(|it| it.listed.is_some())
                    && cluster.roster.is_none()
                    && member.state() == State::Sealed
                    && minor(&member.identity.version) == Some(FAULTY)
                    && age(since) >= STARTED_SECONDS
            }
            None | Some(VoterReading { listed: None, .. }) => true,
            Some(last) => match last.counted {
                _ if is_in_doubt(cluster, member) => age(last.at) >= CONFIRM_SECONDS,
                Counted::NotLogged if is_quiet => age(last.at) >= RETRY_QUIET_SECONDS,
                Counted::NotLogged | Counted::Unreadable(_) => age(last.at) >= RETRY_SECONDS,
                _ => is_afflicted && age(last.at) >= RECHECK_SECONDS,
            },
        };
        is_due.then(|| ReadVoters {
            member: member.name.clone(),
            listed: is_checked(cluster, member).then(|| listed(cluster)),
            is_awaited: matches!(step, Step::Wait(Wait::VoterCheck(_))),
        })
    };
    cluster.members.iter().filter_map(request).collect()
}

/// The condition VotersChecked.
pub fn verdict(cluster: &Cluster) -> Option<Verdict> {
    let failure = |member: &Member| {
        let why = match &readings(cluster, member).pop()?.counted {
            Counted::Voters(_) => return None,
            Counted::NotLogged => {
                "it logs no voters; remove log-level from spec.options.extraFlags"
            }
            Counted::Unreadable(why) => why,
        };
        let message = format!(
            "the log of {} cannot show whether etcd 3.6 has brought old voters back: {why}",
            member.name
        );
        Some(Verdict(false, "LogUnreadable", message))
    };
    let mut checked = cluster.members.iter().filter(|it| is_checked(cluster, it));
    checked.find_map(failure).or_else(|| {
        let message = "each member's log shows the voters that it counts".into();
        (cluster.roster.is_some() && hold(cluster).is_none())
            .then_some(Verdict(true, "LogsRead", message))
    })
}
