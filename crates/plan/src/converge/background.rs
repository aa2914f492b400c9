//! What to start in the background: comparisons, readings of logs, and no-op entries.

use api::State;

use crate::assess::Assessment;
use crate::facts::{Member, Voter, hashes, miscount, replay};
use crate::input::{Counted, Disk, Endpoint, Trouble, VoterReading};
use crate::output::{Compare, Flush, ReadVoters, Wait};
use crate::steps::Step;

/// Hashing reads the whole database, so a larger one is compared less often.
fn interval_seconds(database_bytes: i64) -> i64 {
    (database_bytes >> 20).clamp(60, 3600)
}

/// etcd refuses to start if any peer's data differs from its own, whichever of them is wrong.
fn refuses_to_start(member: &Member) -> bool {
    let trouble = member.pod.and_then(|pod| pod.trouble.as_ref());
    matches!(trouble, Some(Trouble::Crashed { message, .. }) if message.disk == Some(Disk::Inconsistent))
}

/// The comparison to start now, if one is due.
pub fn comparison(cluster: &Assessment) -> Option<Compare> {
    cluster.voters().next()?;
    let voters = || cluster.all_voters().filter(|it| it.is_in_quorum());
    let probes = || voters().filter_map(Voter::probe);
    let has_alarm = hashes::alarms(cluster).next().is_some();
    if probes().count() < 2 && !has_alarm {
        return None;
    }
    let interval = interval_seconds(probes().map(|probe| probe.database_bytes).max()?);
    let is_due = match cluster.seen.comparisons.as_slice() {
        [] => true,
        all @ [.., last] => {
            let is_unconfirmed = hashes::is_in_doubt(cluster)
                && (all.len() < 2 || !hashes::disagree(&hashes::hashes(cluster, &all[0])));
            let is_asked_for = has_alarm || cluster.members.iter().any(refuses_to_start);
            is_unconfirmed
                || (is_asked_for && hashes::fresh(cluster).is_none())
                || cluster.seen.now.duration_since(last.ended).as_secs() >= interval
        }
    };
    Some(Compare {
        revision: probes()
            .filter(|_| is_due)
            .map(|probe| probe.revision)
            .min()?,
        members: voters().filter_map(Voter::endpoint).collect(),
    })
}

/// While some member miscounts, since a leader passes its voters on with a snapshot.
const RECHECK_SECONDS: i64 = 10;

const RETRY_SECONDS: i64 = 60;

/// For a log that lacks the line again, as under a higher log level. Each try logs an error.
const RETRY_QUIET_SECONDS: i64 = 24 * 3600;

/// A member that has run for this long has logged the voters that it started with.
const STARTED_SECONDS: i64 = 10;

/// The logs to read now.
pub fn voter_readings(cluster: &Assessment, step: &Step) -> Vec<ReadVoters> {
    let age = |time| cluster.seen.now.duration_since(time).as_secs();
    let is_afflicted = cluster.members.iter().any(|it| it.identity.miscounts);
    let request = |member: &Member| {
        let (since, readings) = (
            member.pod?.running_since?,
            miscount::readings(cluster, member),
        );
        let last = readings.last();
        let is_quiet =
            readings.len() > 1 && readings.iter().all(|it| it.counted == Counted::NotLogged);
        let is_due = match last {
            _ if !miscount::is_checked(cluster, member) => {
                last.is_none_or(|it| it.listed.is_some())
                    && cluster.member_list.is_none()
                    && member.state() == State::Sealed
                    && replay::minor(&member.identity.version) == Some(replay::FAULTY)
                    && age(since) >= STARTED_SECONDS
            }
            None | Some(VoterReading { listed: None, .. }) => true,
            Some(last) => match last.counted {
                _ if miscount::is_in_doubt(cluster, member) => {
                    age(last.at) >= miscount::CONFIRM_SECONDS
                }
                Counted::NotLogged if is_quiet => age(last.at) >= RETRY_QUIET_SECONDS,
                Counted::NotLogged | Counted::Unreadable(_) => age(last.at) >= RETRY_SECONDS,
                _ => is_afflicted && age(last.at) >= RECHECK_SECONDS,
            },
        };
        is_due.then(|| ReadVoters {
            member: member.name.clone(),
            listed: miscount::is_checked(cluster, member).then(|| miscount::listed(cluster)),
            is_awaited: matches!(step, Step::Wait(Wait::VoterCheck(_))),
        })
    };
    cluster.members.iter().filter_map(request).collect()
}

/// So that a flush that is no longer wanted soon ends.
const MOST_ENTRIES: u64 = 20_000;

/// The entries to commit now: for the step that waits, or else for a member that is at risk.
pub fn flush(cluster: &Assessment, step: &Step) -> Option<Flush> {
    let (count, is_awaited) = match step {
        Step::Wait(Wait::Flush { count, .. }) => (*count, true),
        _ if !cluster.mode.may_take_steps => return None,
        _ => {
            let at_risk = cluster.members.iter().filter(|it| replay::is_at_risk(it));
            (at_risk.map(replay::count_of).max()?, false)
        }
    };
    let missing = replay::goal(cluster, count)?.saturating_sub(replay::commit_index(cluster));
    Some(Flush {
        via: cluster.via("").filter(|_| missing > 0)?,
        entries: missing.min(MOST_ENTRIES),
        is_awaited,
    })
}

/// Most members answer sooner, and one that is stuck only asks again after 7 s.
const SILENT_SECONDS: i64 = 5;

/// The voter to commit an entry through, to wake a member that etcd leaves stuck.
///
/// etcd moves its applied index only for log entries, not for a snapshot. A starting member that
/// has just received one can so take itself for over 5,000 entries behind, and then refuses its own
/// request to be published. It serves no one until any entry arrives, and an idle cluster has none.
pub fn no_op(cluster: &Assessment) -> Option<Endpoint> {
    let may_be_stuck = |member: &&Member| {
        let since = member.lasting_pod().and_then(|pod| pod.running_since);
        let ran = since.map(|since| cluster.seen.now.duration_since(since).as_secs());
        member.entry.is_some()
            && member.is_down()
            && !member.answers()
            && ran >= Some(SILENT_SECONDS)
    };
    let silent = cluster.members.iter().find(may_be_stuck)?;
    cluster.via(&silent.name)
}
