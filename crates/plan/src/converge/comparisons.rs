//! When and how the members' data is compared.

use api::Claim;

use crate::assess::{Assessment, defrag, space};
use crate::facts::{Member, Voter, hashes};
use crate::input::{Comparison, Disk, Trouble};
use crate::output::Compare;
use crate::steps::Step;

const LEAST_SECONDS: i64 = 60;

/// Comparisons by snapshot read no more than this from each member, on average.
const BYTES_PER_SECOND: i64 = 256 << 10;

/// After a comparison that told nothing, as when the members were compacting.
const RETRY_SECONDS: i64 = 600;

/// The comparison that should be under way now.
pub fn wanted(cluster: &Assessment, step: &Step) -> Option<Compare> {
    cluster.voters().next()?;
    let voters = || cluster.all_voters().filter(|it| it.is_in_quorum());
    let probes = || voters().filter_map(Voter::probe);
    let has_alarm = hashes::alarms(cluster).next().is_some();
    if probes().count() < 2 && !has_alarm {
        return None;
    }
    // Under the alarm etcd serves no one, so a scan stops no one.
    let by_snapshot = space::is_large(cluster) && !has_alarm;
    let is_awaited = is_unconfirmed(cluster)
        || (has_alarm && hashes::fresh(cluster).is_none())
        || cluster
            .members
            .iter()
            .any(|it| needs_a_verdict(cluster, it));
    let is_due = match by_snapshot {
        // A defragmentation would wait for the snapshot, with all of etcd's locks held.
        true if matches!(cluster.claim, Some(Claim::Defrag { .. })) => false,
        true => {
            is_awaited
                || is_due_by_snapshot(cluster, step, probes().map(|it| it.database_bytes).max()?)
        }
        false => is_awaited || last(cluster).is_none_or(|it| age(cluster, it) >= LEAST_SECONDS),
    };
    Some(Compare {
        revision: probes().filter(|_| is_due).map(|it| it.revision).min()?,
        members: voters().filter_map(Voter::endpoint).collect(),
        by_snapshot,
        is_awaited,
    })
}

fn last<'a>(cluster: &'a Assessment) -> Option<&'a Comparison> {
    cluster.seen.comparisons.last()
}

fn age(cluster: &Assessment, comparison: &Comparison) -> i64 {
    cluster.seen.now.duration_since(comparison.ended).as_secs()
}

/// A difference counts once two comparisons in a row have found it.
fn is_unconfirmed(cluster: &Assessment) -> bool {
    let all = &cluster.seen.comparisons;
    hashes::is_in_doubt(cluster)
        && (all.len() < 2 || !hashes::disagree(&hashes::hashes(cluster, &all[0])))
}

/// etcd refuses to start if any peer's data differs from its own, whichever of them is wrong.
fn needs_a_verdict(cluster: &Assessment, member: &Member) -> bool {
    let trouble = member.pod.and_then(|pod| pod.trouble.as_ref());
    let has_verdict = match space::is_large(cluster) {
        true => hashes::since_it_stopped(cluster, member).is_some(),
        false => hashes::fresh(cluster).is_some(),
    };
    !has_verdict
        && matches!(trouble, Some(Trouble::Crashed { message, .. }) if message.disk == Some(Disk::Inconsistent))
}

fn is_due_by_snapshot(cluster: &Assessment, step: &Step, database_bytes: i64) -> bool {
    let is_at_rest = matches!(step, Step::Settled);
    // The next disruption would only cut the snapshots off.
    if cluster.claim.is_some()
        || (defrag::is_under_way(cluster) && cluster.is_whole() && !is_at_rest)
    {
        return false;
    }
    let Some(last) = last(cluster) else {
        return true;
    };
    let mut interval = (database_bytes / BYTES_PER_SECOND).max(LEAST_SECONDS);
    if hashes::hashes(cluster, last).len() < cluster.voter_count() {
        interval = interval.min(RETRY_SECONDS);
    }
    // This takes the place of etcd's own check at a start. One comparison serves a whole roll.
    let has_started_since =
        |it: &Member| it.pod.and_then(|pod| pod.running_since) > Some(last.began);
    age(cluster, last) >= interval || (is_at_rest && cluster.voters().any(has_started_since))
}
