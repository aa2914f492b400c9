//! Holds back what could make etcd 3.6 bring old voters back: see docs/stale-voters.md.

use api::{Id, State};

use crate::assess::Assessment;
use crate::facts::{Member, miscount, replay};
use crate::output::Wait;

/// Passes once etcd's membership may change. `leaver` is being removed, and needs no flush.
pub fn before_change(cluster: &Assessment, leaver: Option<Id>) -> Result<(), Wait> {
    let wait = miscount::pending_check(cluster).or_else(|| flush_for_change(cluster, leaver));
    wait.map_or(Ok(()), Err)
}

/// Passes once the member may be stopped, to start with the cluster's settings.
pub fn before_restart(cluster: &Assessment, member: &Member) -> Result<(), Wait> {
    let wait = miscount::pending_check(cluster).or_else(|| flush_for_restart(cluster, member));
    wait.map_or(Ok(()), Err)
}

/// The flush that must come before a change of membership.
fn flush_for_change(cluster: &Assessment, leaver: Option<Id>) -> Option<Wait> {
    let committed = replay::commit_index(cluster);
    let is_exposed = |member: &&Member| {
        let versions = [replay::version_of(member), &member.identity.version];
        member.entry.is_some_and(|entry| Some(entry.id) != leaver)
            // A founder has a log from its first start, which is before its seal.
            && (member.state() >= State::Sealed || member.is_voter())
            && versions
                .into_iter()
                .any(|it| replay::minor(it) == Some(replay::FAULTY))
            && !replay::is_flushed(member)
    };
    // One that is down passes its snapshot as it catches up, before it comes to the change.
    let needs_more = |member: &&Member| {
        member.is_in_quorum()
            || cluster.has_caught_up(member)
            || replay::goal(cluster, replay::count_of(member)).is_none_or(|it| committed < it)
    };
    let own = cluster.members.iter().filter(is_exposed).filter(needs_more);
    let own = own.map(|member| (replay::count_of(member), member.name.clone()));
    // What has flushed one of ours has flushed the members that others run.
    let others = cluster.external_voters().filter_map(|other| {
        let probe = other.probe().filter(|_| Some(other.entry.id) != leaver)?;
        let count = replay::snapshot_count(None, &probe.version);
        (replay::minor(&probe.version) == Some(replay::FAULTY)
            && !cluster.members.iter().any(replay::is_flushed)
            && !replay::has_passed(cluster, probe, count))
        .then(|| (count, other.name()))
    });
    let (count, member) = own.chain(others).max()?;
    Some(Wait::Flush { member, count })
}

fn flush_for_restart(cluster: &Assessment, member: &Member) -> Option<Wait> {
    // The restart would end the quorum, and then no one can tell whether a learner has been
    // promoted. The new Pod would get the old settings, and be restarted again and again.
    let learner = cluster
        .member_list
        .unwrap_or_default()
        .iter()
        .find(|it| it.learner);
    if let Some(learner) = learner
        && cluster.voter_count() <= 2
        && replay::needs_member_list(member, &cluster.goal.settings)
    {
        let own = cluster.members.iter().find(|it| it.entry == Some(learner));
        return Some(Wait::Learner(
            own.map_or_else(|| learner.id.to_string(), |it| it.name.clone()),
        ));
    }
    if replay::may_start_with(cluster, member, &cluster.goal.settings) {
        return None;
    }
    let name = member.name.clone();
    if member.is_in_quorum() {
        return Some(Wait::Flush {
            member: name,
            count: replay::count_of(member),
        });
    }
    // One that is down is no worse off in a new Pod, if that may have the settings.
    let mut safe = cluster.goal.settings.clone();
    replay::keep_safe(cluster, member, &mut safe);
    (!member.is_down() || safe != cluster.goal.settings).then(|| Wait::OtherVoter {
        member: "the rest".into(),
        other: name,
    })
}
