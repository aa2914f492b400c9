//! Compares the members' data by hash, to find one that differs from the rest.

use api::Id;

use crate::facts::{Facts, Member, quorum};
use crate::input::{Comparison, Hash};
use crate::output::Problem;

/// How recent a comparison must be to overrule etcd's own alarm.
const FRESH_SECONDS: i64 = 10;

/// The current voters' hashes. Those taken across a compaction cannot be compared.
pub fn hashes(cluster: &Facts, comparison: &Comparison) -> Vec<(Id, Hash)> {
    let is_voter = |id| {
        let mut member_list = cluster.member_list.unwrap_or_default().iter();
        member_list.any(|entry| entry.id == id && !entry.learner)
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

pub fn disagree(hashes: &[(Id, Hash)]) -> bool {
    hashes.windows(2).any(|pair| pair[0].1 != pair[1].1)
}

fn majority(cluster: &Facts, hashes: &[(Id, Hash)]) -> Option<Hash> {
    let backers = |hash: &Hash| hashes.iter().filter(|(_, other)| other == hash).count();
    hashes
        .iter()
        .map(|(_, hash)| *hash)
        .find(|hash| backers(hash) >= quorum(cluster.voter_count()))
}

/// The last two comparisons, if each has found a difference.
fn dispute(cluster: &Facts) -> Option<[Vec<(Id, Hash)>; 2]> {
    let [earlier, later] = cluster.seen.comparisons.as_slice() else {
        return None;
    };
    Some([hashes(cluster, earlier), hashes(cluster, later)])
        .filter(|it| it.iter().all(|it| disagree(it)))
}

/// None if there is no majority to outvote anyone.
fn is_outvoted(cluster: &Facts, hashes: &[(Id, Hash)], id: Option<Id>) -> Option<bool> {
    let right = majority(cluster, hashes)?;
    Some(
        hashes
            .iter()
            .any(|(whose, hash)| Some(*whose) == id && *hash != right),
    )
}

/// Its data is known to be wrong, or two comparisons in a row have now outvoted it.
pub fn differs(cluster: &Facts, member: &Member) -> bool {
    let is_condemned = |rounds: [Vec<(Id, Hash)>; 2]| {
        // With no majority, the user has the casting vote.
        let user_has_chosen_it = member.identity.replace
            && rounds.iter().all(|it| it.len() == cluster.voter_count())
            && cluster.voters().filter(|it| it.identity.replace).count() == 1;
        let id = member.entry.map(|entry| entry.id);
        rounds
            .iter()
            .all(|it| is_outvoted(cluster, it, id).unwrap_or(user_has_chosen_it))
    };
    // No comparison covers a learner, and another can take its place at no risk.
    let is_blamed_learner = member
        .entry
        .is_some_and(|entry| entry.learner && alarms(cluster).any(|id| id == entry.id));
    member.identity.differs || is_blamed_learner || dispute(cluster).is_some_and(is_condemned)
}

/// Two comparisons in a row have outvoted it.
pub fn is_wrong(cluster: &Facts, id: Id) -> bool {
    dispute(cluster).is_some_and(|rounds| {
        rounds
            .iter()
            .all(|it| is_outvoted(cluster, it, Some(id)) == Some(true))
    })
}

/// A difference that the operator cannot mend by replacing one of its own members.
pub fn disputes(cluster: &Facts) -> Vec<Problem> {
    let Some(rounds) = dispute(cluster) else {
        return Vec::new();
    };
    let external = cluster
        .external_voters()
        .find(|it| is_wrong(cluster, it.entry.id));
    let is_undecided = majority(cluster, &rounds[1]).is_none()
        && !cluster.members.iter().any(|it| it.identity.differs);
    let external = external.map(|it| Problem::ExternalDataDiverged(it.name()));
    external
        .into_iter()
        .chain(is_undecided.then_some(Problem::DataDiverged))
        .collect()
}

/// Whether the latest comparison found a difference. Nothing planned goes ahead on doubtful data.
pub fn is_in_doubt(cluster: &Facts) -> bool {
    cluster
        .seen
        .comparisons
        .last()
        .is_some_and(|last| disagree(&hashes(cluster, last)))
}

/// The latest comparison found a difference, and cannot tell whose data is right.
pub fn has_no_majority(cluster: &Facts) -> bool {
    let last = cluster
        .seen
        .comparisons
        .last()
        .map(|last| hashes(cluster, last));
    last.is_some_and(|hashes| disagree(&hashes) && majority(cluster, &hashes).is_none())
}

pub fn since_it_stopped<'a>(cluster: &'a Facts, member: &Member) -> Option<&'a Comparison> {
    let stopped = member.pod?.unready_since?;
    cluster
        .seen
        .comparisons
        .last()
        .filter(|last| last.began > stopped)
}

/// The others have agreed with each other since this member went down.
pub fn others_agree(cluster: &Facts, member: &Member) -> bool {
    let others = since_it_stopped(cluster, member).map(|last| hashes(cluster, last));
    others.is_some_and(|hashes| !disagree(&hashes) && majority(cluster, &hashes).is_some())
}

pub fn alarms<'a>(cluster: &'a Facts) -> impl Iterator<Item = Id> + 'a {
    let probes = cluster
        .voters()
        .filter(|voter| voter.is_healthy())
        .filter_map(|voter| voter.probe);
    probes.flat_map(|probe| probe.corrupt_alarms.iter().copied())
}

pub fn fresh<'a>(cluster: &'a Facts) -> Option<&'a Comparison> {
    cluster
        .seen
        .comparisons
        .last()
        .filter(|last| cluster.seen.now.duration_since(last.ended).as_secs() < FRESH_SECONDS)
}

/// An alarm stops the whole cluster until it is disarmed, even after its cause has been removed.
pub fn spent_alarm(cluster: &Facts) -> Option<Id> {
    let alarm = alarms(cluster).next()?;
    let hashes = hashes(cluster, fresh(cluster)?);
    (hashes.len() == cluster.voter_count() && !disagree(&hashes)).then_some(alarm)
}
