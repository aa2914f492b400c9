//! What to start in the background: readings of logs, and no-op entries.

use api::State;

use crate::assess::Assessment;
use crate::facts::{Member, miscount, replay};
use crate::input::{Counted, Endpoint, VoterReading};
use crate::output::{Flush, ReadVoters, Wait};
use crate::steps::Step;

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
