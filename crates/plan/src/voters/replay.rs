//! Makes sure that no restart of a member, planned or not, can bring old voters back.
//!
//! etcd 3.6 goes wrong if it takes a raft snapshot while it replays its log, short of a change of
//! membership. It takes one on passing a lower cluster version, or more entries than its
//! `--snapshot-count`. So a change of membership waits until no such version lies after the newest
//! snapshot, and a lower count waits until no change of membership does. etcd has no call for a
//! snapshot, so the log is *flushed*: filled with no-op entries until one is due.

use api::{Id, MemberSettings, Replay, State};

use super::ages::{membership, membership_of};
use super::{FAULTY, minor};
use crate::cluster::Cluster;
use crate::member::Member;
use crate::member_status::running_version;
use crate::problem::Wait;
use crate::steps::{self, Step};
use crate::{Flush, Probe, founding};

/// etcd counts an entry as applied before it saves the snapshot that is due with it.
const MARGIN: u64 = 200;
/// So that a flush that is no longer wanted soon ends.
const MOST_ENTRIES: u64 = 20_000;

/// What `--snapshot-count` comes to in an etcd of this version.
fn snapshot_count(flag: Option<u64>, version: &str) -> u64 {
    let default = match minor(version) {
        Some(minor) if minor < FAULTY => 100_000,
        _ => 10_000,
    };
    flag.filter(|count| *count > 0).unwrap_or(default)
}

fn flag_in(settings: &MemberSettings) -> Option<u64> {
    u64::try_from(settings.options.snapshot_count?).ok()
}

fn count_in(settings: &MemberSettings) -> u64 {
    snapshot_count(flag_in(settings), &settings.version)
}

fn flag_of(member: &Member) -> Option<u64> {
    match member.pod {
        Some(pod) => pod.snapshot_count,
        None => flag_in(&member.object?.spec.settings),
    }
}

/// The version that wrote its log, as far as is known.
fn version_of<'a>(member: &'a Member) -> &'a str {
    Some(running_version(member))
        .filter(|version| !version.is_empty())
        .unwrap_or(&member.identity.version)
}

fn count_of(member: &Member) -> u64 {
    snapshot_count(flag_of(member), version_of(member))
}

/// Without quorum, the list is taken to be of our members.
fn current_membership(cluster: &Cluster) -> String {
    let ids = cluster.members.iter().flat_map(|it| it.identity.member_id);
    let stored = || membership(ids.map(|id| (id, false)));
    format!("{:016x}", cluster.roster.map_or_else(stored, membership_of))
}

/// The index by which a member with this count has a snapshot after the last change of membership.
fn goal(cluster: &Cluster, count: u64) -> Option<u64> {
    let since = cluster.seen.rosters.since(cluster.id?, cluster.roster?)?;
    Some(since.saturating_add(count).saturating_add(MARGIN))
}

fn has_passed(cluster: &Cluster, probe: &Probe, count: u64) -> bool {
    goal(cluster, count).is_some_and(|goal| probe.applied_index >= goal)
}

fn commit_index(cluster: &Cluster) -> u64 {
    let own = cluster.members.iter().filter_map(|it| it.probe);
    let others = cluster.strangers.iter().filter_map(|it| it.probe());
    let indexes = own.chain(others).map(|probe| probe.commit_index);
    indexes.max().unwrap_or(0)
}

fn is_flushed(member: &Member) -> bool {
    matches!(member.identity.replay, Some(Replay::Flushed { .. }))
}

fn is_as_founded(cluster: &Cluster, member: &Member) -> bool {
    let founders = || founding::founders(&member.identity).map(|(name, _)| name);
    let is_listed = |name| {
        let founder = cluster.member(name);
        founder.is_some_and(|it| it.entry.is_some() || cluster.roster.is_none())
    };
    let count = cluster.roster.map_or(cluster.members.len(), <[_]>::len);
    founders().count() == count && founders().all(is_listed)
}

/// Brings each member's `identity.replay` up to date.
pub fn update(cluster: &mut Cluster) {
    if cluster.roster.is_none() {
        return;
    }
    let membership = current_membership(cluster);
    for index in 0..cluster.members.len() {
        let replay = known(cluster, &cluster.members[index], &membership);
        cluster.members[index].identity.replay = replay;
    }
}

fn known(cluster: &Cluster, member: &Member, current: &str) -> Option<Replay> {
    let count = count_of(member);
    let flushed = |membership: &str, count| {
        let membership = membership.into();
        Some(Replay::Flushed { membership, count })
    };
    if member
        .probe
        .is_some_and(|it| has_passed(cluster, it, count))
    {
        return flushed(current, count);
    }
    match &member.identity.replay {
        Some(Replay::Founded) if !is_as_founded(cluster, member) => None,
        Some(Replay::Founded) if was_founded_alone(cluster, member) => flushed(current, count),
        Some(Replay::Flushed { membership, .. }) if membership == current => {
            flushed(current, count)
        }
        Some(Replay::Flushed { count: before, .. }) => flushed("", count.max(*before)),
        None if gets_a_safe_log(cluster, member) => flushed("", count),
        stored => stored.clone(),
    }
}

/// Founders that start together log version 3.0 first. A sole one knows its version at once.
fn was_founded_alone(cluster: &Cluster, member: &Member) -> bool {
    let is_first_answer = member.identity.cluster_id.is_none();
    is_first_answer
        && cluster.voter_count() == 1
        && member.probe.is_some_and(|probe| {
            minor(&probe.version) == Some(FAULTY) && probe.storage_version == Some(FAULTY)
        })
}

/// A new member starts from what the leader sends it.
fn gets_a_safe_log(cluster: &Cluster, joiner: &Member) -> bool {
    let mut others = cluster.external_voters().map(|it| it.probe());
    let has_snapshot = |it: &Probe| has_passed(cluster, it, snapshot_count(None, &it.version));
    joiner.state() == State::Joining
        && joiner.entry.is_none_or(|entry| entry.learner)
        && joiner.pod.is_none()
        && cluster.voters().all(is_flushed)
        && (cluster.voters().next().is_some() || others.all(|it| it.is_some_and(has_snapshot)))
}

/// The flush that must come before a change of membership. `leaver` never starts again.
pub(super) fn hold_change(cluster: &Cluster, leaver: Option<Id>) -> Option<Wait> {
    let committed = commit_index(cluster);
    let is_exposed = |member: &&Member| {
        let versions = [version_of(member), &member.identity.version];
        member.entry.is_some_and(|entry| Some(entry.id) != leaver)
            && member.state() >= State::Sealed
            && versions.into_iter().any(|it| minor(it) == Some(FAULTY))
            && !is_flushed(member)
    };
    // One that is down passes its snapshot as it catches up, before it comes to the change.
    let needs_more = |member: &&Member| {
        member.is_in_quorum()
            || cluster.has_caught_up(member)
            || goal(cluster, count_of(member)).is_none_or(|it| committed < it)
    };
    let own = cluster.members.iter().filter(is_exposed).filter(needs_more);
    let own = own.map(|member| (count_of(member), member.name.clone()));
    // What has flushed one of ours has flushed the members that others run.
    let others = cluster.external_voters().filter_map(|other| {
        let probe = other.probe().filter(|_| Some(other.entry.id) != leaver)?;
        let count = snapshot_count(None, &probe.version);
        (minor(&probe.version) == Some(FAULTY)
            && !cluster.members.iter().any(is_flushed)
            && !has_passed(cluster, probe, count))
        .then(|| (count, other.name()))
    });
    let (count, member) = own.chain(others).max()?;
    Some(Wait::Flush { member, count })
}

fn may_start_with(cluster: &Cluster, member: &Member, settings: &MemberSettings) -> bool {
    if minor(&settings.version) != Some(FAULTY) || member.state() < State::Sealed {
        return true;
    }
    match &member.identity.replay {
        Some(Replay::Founded) => is_as_founded(cluster, member),
        Some(Replay::Flushed { membership, count }) => {
            count_in(settings) >= count_of(member).max(*count)
                || *membership == current_membership(cluster)
        }
        None => false,
    }
}

/// What must happen before a member is stopped, to start with the cluster's settings.
pub fn hold_restart(cluster: &Cluster, member: &Member) -> Option<Wait> {
    if may_start_with(cluster, member, &cluster.target) {
        return None;
    }
    let name = member.name.clone();
    if member.is_in_quorum() {
        return Some(Wait::Flush {
            member: name,
            count: count_of(member),
        });
    }
    // One that is down is no worse off in a new Pod, if that may have the settings.
    let mut safe = cluster.target.clone();
    keep_safe(cluster, member, &mut safe);
    (!member.is_down() || safe != cluster.target).then(|| Wait::OtherVoter {
        member: "the rest".into(),
        other: name,
    })
}

/// A member that is down cannot be flushed. It keeps what would make its next start go wrong, and
/// the roll brings it the rest once it is back.
pub fn keep_safe(cluster: &Cluster, member: &Member, settings: &mut MemberSettings) {
    let has_them = || {
        let digest = member.pod.and_then(|pod| pod.settings_digest);
        digest == Some(pod::settings_digest(settings))
    };
    if may_start_with(cluster, member, settings) || has_them() {
        return;
    }
    let own = member.object.map(|object| &object.spec.settings);
    let given = own.map_or(&member.identity.version, |it| &it.version);
    let is_older = |version| minor(version).is_some_and(|it| it < FAULTY);
    if is_older(version_of(member)) && is_older(given) {
        settings.version.clone_from(given);
        // Flags, and an image that is named outright, go with their version.
        if let Some(own) = own {
            settings.pod_template.spec = own.pod_template.spec.clone();
            settings.options.extra_flags = own.options.extra_flags.clone();
        }
        return;
    }
    let least = match member.identity.replay {
        Some(Replay::Flushed { count, .. }) => count,
        _ => snapshot_count(flag_of(member), &settings.version),
    };
    if count_in(settings) < least {
        settings.options.snapshot_count = i64::try_from(least).ok();
    }
}

/// It may be one restart away from the fault: nothing is known of it, or it runs with a lower
/// count than is known to be safe.
pub fn is_at_risk(member: &Member) -> bool {
    let is_unproven = match member.identity.replay {
        Some(Replay::Flushed { count, .. }) => count > count_of(member),
        Some(Replay::Founded) => false,
        None => true,
    };
    is_unproven && member.is_in_quorum() && minor(version_of(member)) == Some(FAULTY)
}

/// The entries to commit now: for the step that waits, or else for a member that is at risk.
pub fn due(cluster: &Cluster, step: &Step) -> Option<Flush> {
    let (count, is_awaited) = match step {
        Step::Wait(Wait::Flush { count, .. }) => (*count, true),
        _ if !cluster.may_take_steps() => return None,
        _ => {
            let at_risk = cluster.members.iter().filter(|it| is_at_risk(it));
            (at_risk.map(count_of).max()?, false)
        }
    };
    let missing = goal(cluster, count)?.saturating_sub(commit_index(cluster));
    Some(Flush {
        via: steps::via(cluster, "").filter(|_| missing > 0)?.into(),
        entries: missing.min(MOST_ENTRIES),
        is_awaited,
    })
}
