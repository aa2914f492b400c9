//! Compares the members' data by hash, to find one that differs from the rest.

use api::Id;

use crate::cluster::{Cluster, quorum};
use crate::member::Member;
use crate::problem::Problem;
use crate::{Compare, Comparison, Disk, Hash, Trouble};

/// Hashing reads the whole database, so a larger one is compared less often.
fn interval_seconds(database_bytes: i64) -> i64 {
    (database_bytes >> 20).clamp(60, 3600)
}

/// How recent a comparison must be to overrule etcd's own alarm.
const FRESH_SECONDS: i64 = 10;

/// The current voters' hashes. Those taken across a compaction cannot be compared.
fn hashes(cluster: &Cluster, comparison: &Comparison) -> Vec<(Id, Hash)> {
    let is_voter = |id| {
        let mut roster = cluster.roster.unwrap_or_default().iter();
        roster.any(|entry| entry.id == id && !entry.learner)
    };
    let hashes: Vec<_> = comparison
        .hashes
        .iter()
        .copied()
        .filter(|(id, _)| is_voter(*id))
        .collect();
    let is_comparable = hashes
        .windows(2)
        .all(|pair| pair[0].1.compacted_at == pair[1].1.compacted_at);
    if is_comparable { hashes } else { Vec::new() }
}

fn disagree(hashes: &[(Id, Hash)]) -> bool {
    hashes.windows(2).any(|pair| pair[0].1 != pair[1].1)
}

fn majority(cluster: &Cluster, hashes: &[(Id, Hash)]) -> Option<Hash> {
    let backers = |hash: &Hash| hashes.iter().filter(|(_, other)| other == hash).count();
    hashes
        .iter()
        .map(|(_, hash)| *hash)
        .find(|hash| backers(hash) >= quorum(cluster.voter_count()))
}

/// Marks the members that two comparisons in a row have outvoted.
pub fn judge(cluster: &mut Cluster) {
    let [earlier, later] = cluster.seen.comparisons.as_slice() else {
        return;
    };
    let rounds = [hashes(cluster, earlier), hashes(cluster, later)];
    if !rounds.iter().all(|hashes| disagree(hashes)) {
        return;
    }
    let majorities = rounds.each_ref().map(|hashes| majority(cluster, hashes));
    let all_answered = rounds
        .iter()
        .all(|hashes| hashes.len() == cluster.voter_count());
    let user_has_chosen = all_answered
        && cluster
            .voters()
            .filter(|voter| voter.identity.replace)
            .count()
            == 1;
    for member in &mut cluster.members {
        let id = member.entry.map(|entry| entry.id);
        let is_outvoted = |(hashes, majority): (&Vec<(Id, Hash)>, Option<Hash>)| match majority {
            Some(right) => hashes
                .iter()
                .any(|(whose, hash)| Some(*whose) == id && *hash != right),
            // With no majority, the user has the casting vote.
            None => user_has_chosen && member.identity.replace,
        };
        member.identity.differs |= rounds.iter().zip(majorities).all(is_outvoted);
    }
    let is_outvoted = |id| {
        let mut each = rounds.iter().zip(majorities);
        each.all(|(hashes, right)| {
            right.is_some()
                && hashes
                    .iter()
                    .any(|(whose, hash)| *whose == id && Some(*hash) != right)
        })
    };
    let outvoted = cluster
        .external_voters()
        .find(|it| is_outvoted(it.entry.id))
        .map(|it| it.name());
    cluster
        .problems
        .extend(outvoted.map(Problem::ExternalDataDiverged));
    if majorities[1].is_none() && !cluster.members.iter().any(|member| member.identity.differs) {
        cluster.problems.push(Problem::DataDiverged);
    }
}

/// Whether the latest comparison found a difference. Nothing planned goes ahead on doubtful data.
pub fn is_in_doubt(cluster: &Cluster) -> bool {
    cluster
        .seen
        .comparisons
        .last()
        .is_some_and(|last| disagree(&hashes(cluster, last)))
}

/// The latest comparison found a difference, and cannot tell whose data is right.
pub fn has_no_majority(cluster: &Cluster) -> bool {
    let last = cluster
        .seen
        .comparisons
        .last()
        .map(|last| hashes(cluster, last));
    last.is_some_and(|hashes| disagree(&hashes) && majority(cluster, &hashes).is_none())
}

/// etcd refuses to start if any peer's data differs from its own, whichever of them is wrong.
fn refuses_to_start(member: &Member) -> bool {
    let trouble = member.pod.and_then(|pod| pod.trouble.as_ref());
    matches!(trouble, Some(Trouble::Crashed { words, .. }) if words.disk == Some(Disk::Inconsistent))
}

fn since_it_stopped<'a>(cluster: &'a Cluster, member: &Member) -> Option<&'a Comparison> {
    let stopped = member.pod?.unready_since?;
    cluster
        .seen
        .comparisons
        .last()
        .filter(|last| last.began > stopped)
}

/// The others have agreed with each other since this member went down.
pub fn others_agree(cluster: &Cluster, member: &Member) -> bool {
    let others = since_it_stopped(cluster, member).map(|last| hashes(cluster, last));
    others.is_some_and(|hashes| !disagree(&hashes) && majority(cluster, &hashes).is_some())
}

pub fn alarms<'a>(cluster: &'a Cluster) -> impl Iterator<Item = Id> + 'a {
    let probes = cluster
        .voters()
        .filter(|voter| voter.is_healthy())
        .filter_map(|voter| voter.probe);
    probes.flat_map(|probe| probe.corrupt_alarms.iter().copied())
}

fn fresh<'a>(cluster: &'a Cluster) -> Option<&'a Comparison> {
    cluster
        .seen
        .comparisons
        .last()
        .filter(|last| cluster.seen.now.duration_since(last.ended).as_secs() < FRESH_SECONDS)
}

/// An alarm stops the whole cluster until it is disarmed, even after its cause has been removed.
pub fn spent_alarm(cluster: &Cluster) -> Option<Id> {
    let alarm = alarms(cluster).next()?;
    let hashes = hashes(cluster, fresh(cluster)?);
    (hashes.len() == cluster.voter_count() && !disagree(&hashes)).then_some(alarm)
}

/// The comparison to start now, if one is due.
pub fn due(cluster: &Cluster) -> Option<Compare> {
    let probes = || {
        let own = cluster
            .voters()
            .filter_map(|voter| Some((voter.name.as_str(), voter.probe?)));
        let others = cluster
            .external_voters()
            .filter_map(|it| it.answer)
            .filter(|_| cluster.voters().next().is_some());
        own.chain(others)
            .filter(|(_, probe)| probe.roster.is_some())
    };
    let has_alarm = alarms(cluster).next().is_some();
    if probes().count() < 2 && !has_alarm {
        return None;
    }
    let interval = interval_seconds(probes().map(|(_, probe)| probe.database_bytes).max()?);
    let is_due = match cluster.seen.comparisons.as_slice() {
        [] => true,
        all @ [.., last] => {
            let is_unconfirmed =
                is_in_doubt(cluster) && (all.len() < 2 || !disagree(&hashes(cluster, &all[0])));
            let is_asked_for = has_alarm || cluster.members.iter().any(refuses_to_start);
            is_unconfirmed
                || (is_asked_for && fresh(cluster).is_none())
                || cluster.seen.now.duration_since(last.ended).as_secs() >= interval
        }
    };
    Some(Compare {
        revision: probes()
            .filter(|_| is_due)
            .map(|(_, probe)| probe.revision)
            .min()?,
        members: probes().map(|(via, _)| via.into()).collect(),
    })
}
