//! Compacts the oldest history when space runs short, so that etcd never stops for want of that.

use api::Reason;

use crate::assess::{Assessment, space};
use crate::output::{Action, Call, Chain};

/// Of the quota.
const BEGIN_PERCENT: i64 = 70;

/// Of the volume, which must also have room for the copy that a defragmentation makes.
const BEGIN_PERCENT_OF_VOLUME: i64 = 45;

/// Past this share of the smaller of the two, half of the history is not enough.
const URGENT_PERCENT: i64 = 85;

/// For watchers and paged reads that are only a little behind.
const KEPT_SECONDS: i64 = 5;

/// A change log that is ready is at most 5 s behind, and its probe takes 9 s to fail.
const LOG_LAG_SECONDS: i64 = 15;

/// A change log that has been unready for longer no longer counts as working.
const LOG_PATIENCE_SECONDS: i64 = 300;

pub fn chain(cluster: &Assessment) -> Option<Chain> {
    let history = &cluster.seen.key_history;
    if !cluster.mode.may_take_steps
        || !space::may_compact(cluster)
        || history.cluster_id != cluster.id
    {
        return None;
    }
    let (revision, why) = match space::is_full(cluster) {
        true => (when_full(cluster)?, "is full"),
        false => (when_filling(cluster)?, "is running out of space"),
    };
    let note = format!(
        "Compacted the history up to revision {revision}, since the database {why}; set spec.options.autoCompactionRetention to choose how much is kept"
    );
    let call = cluster.etcd_action(cluster.parent.name, Call::Compact(revision))?;
    (revision > history.compacted.0)
        .then(|| vec![call, Action::normal(Reason::HistoryCompacted, note)])
}

fn when_full(cluster: &Assessment) -> Option<i64> {
    if !space::has_too_much_in_use(cluster) {
        return None;
    }
    let (last, (done, at)) = (
        newest_to_compact(cluster)?,
        cluster.seen.key_history.compacted,
    );
    // etcd counts pages as free only after later commits, and without writes it makes none. A
    // second compaction makes them.
    match done < last - 1 {
        true => Some(last - 1),
        false => (cluster.seen.now.duration_since(at).as_secs() >= 2).then_some(last),
    }
}

fn when_filling(cluster: &Assessment) -> Option<i64> {
    let (history, used) = (&cluster.seen.key_history, space::most_used(cluster)?);
    let members = || space::voters(cluster).map(|(member, _)| member);
    let quota = members().map(space::quota).min()?;
    let volume = members()
        .filter_map(space::room_on_volume)
        .min()
        .unwrap_or(i64::MAX);
    let (limit, begin) = (
        quota.min(volume),
        (quota / 100 * BEGIN_PERCENT).min(volume / 100 * BEGIN_PERCENT_OF_VOLUME),
    );
    // Live keys stay whatever is compacted. So the next compaction waits until a third of the room
    // that the last one left has been used.
    let again = history.least_used.map_or(0, |least| {
        least.saturating_add(((limit - least) / 3).max(limit / 20))
    });
    if used <= begin.max(again) {
        return None;
    }
    let newest = newest_to_compact(cluster)?;
    let allowed = newest.min(history.reached_by(cluster.seen.now.as_second() - KEPT_SECONDS)?);
    // If someone else has compacted further, etcd says so, and the next plan halves what is left.
    let oldest = members()
        .map(|it| it.identity.revision)
        .max()?
        .max(history.compacted.0);
    Some(match used > limit / 100 * URGENT_PERCENT {
        true => allowed,
        false => allowed.min(oldest.midpoint(newest)),
    })
}

/// The current revision, or else the last one that a working change log is sure to have stored.
fn newest_to_compact(cluster: &Assessment) -> Option<i64> {
    let now = cluster.seen.now.as_second();
    let in_quorum = space::voters(cluster).filter(|(member, _)| member.is_in_quorum());
    let current = in_quorum.map(|(_, probe)| probe.revision).min()?;
    let ready_until = cluster.seen.key_history.log_ready_at;
    let continuous = cluster
        .spec
        .backup
        .as_ref()
        .and_then(|it| it.continuous.as_ref());
    match ready_until
        .filter(|it| now - it < LOG_PATIENCE_SECONDS)
        .zip(continuous)
    {
        Some((ready_until, continuous)) => {
            let flush = i64::try_from(continuous.flush_milliseconds() / 1000).ok()?;
            let stored = cluster
                .seen
                .key_history
                .reached_by(ready_until - flush - LOG_LAG_SECONDS)?;
            Some(current.min(stored))
        }
        None => Some(current),
    }
}
