//! Works out whether a restart of a member could bring old voters back. The gate acts on that.
//!
//! etcd 3.6 goes wrong if it takes a raft snapshot while it replays its log, short of a change of
//! membership. It takes one on passing a lower cluster version, or more entries than its
//! `--snapshot-count`. So a change of membership waits until no such version lies after the newest
//! snapshot, and a lower count waits until no change of membership does. etcd has no call for a
//! snapshot, so the log is *flushed*: filled with no-op entries until one is due.

use api::{MemberSettings, Minor, Replay, State, Version};

use crate::facts::member::running_version;
use crate::facts::{Facts, Member, foundings};
use crate::input::{Probe, list_ages};

/// 3.5 takes sound snapshots, and 3.7 reads its voters from the member list at each start.
pub const FAULTY: Minor = Minor(3, 6);

pub fn minor(version: &str) -> Option<Minor> {
    Version::parse(version).map(Version::minor)
}

/// etcd counts an entry as applied before it saves the snapshot that is due with it.
const MARGIN: u64 = 200;

/// What `--snapshot-count` comes to in an etcd of this version.
pub fn snapshot_count(flag: Option<u64>, version: &str) -> u64 {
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
pub fn version_of<'a>(member: &'a Member) -> &'a str {
    Some(running_version(member))
        .filter(|version| !version.is_empty())
        .unwrap_or(&member.identity.version)
}

pub fn count_of(member: &Member) -> u64 {
    snapshot_count(flag_of(member), version_of(member))
}

/// Without quorum, the list is taken to be of our members.
fn current_membership(cluster: &Facts) -> String {
    let ids = cluster.members.iter().flat_map(|it| it.identity.member_id);
    let stored = || list_ages::membership(ids.map(|id| (id, false)));
    format!(
        "{:016x}",
        cluster
            .member_list
            .map_or_else(stored, list_ages::membership_of)
    )
}

/// The index by which a member with this count has a snapshot after the last change of membership.
pub fn goal(cluster: &Facts, count: u64) -> Option<u64> {
    let since = cluster
        .seen
        .member_lists
        .since(cluster.id?, cluster.member_list?)?;
    Some(since.saturating_add(count).saturating_add(MARGIN))
}

pub fn has_passed(cluster: &Facts, probe: &Probe, count: u64) -> bool {
    goal(cluster, count).is_some_and(|goal| probe.applied_index >= goal)
}

pub fn commit_index(cluster: &Facts) -> u64 {
    let own = cluster.members.iter().filter_map(|it| it.probe);
    let others = cluster.strangers.iter().filter_map(|it| it.probe());
    let indexes = own.chain(others).map(|probe| probe.commit_index);
    indexes.max().unwrap_or(0)
}

pub fn is_flushed(member: &Member) -> bool {
    matches!(member.identity.replay, Some(Replay::Flushed { .. }))
}

fn is_as_founded(cluster: &Facts, member: &Member) -> bool {
    let founders = || foundings::founders(&member.identity).map(|(name, _)| name);
    let is_listed = |name| {
        let founder = cluster.member(name);
        founder.is_some_and(|it| it.entry.is_some() || cluster.member_list.is_none())
    };
    let count = cluster
        .member_list
        .map_or(cluster.members.len(), <[_]>::len);
    founders().count() == count && founders().all(is_listed)
}

/// What is now known to make a restart of this member safe.
pub fn known(cluster: &Facts, member: &Member) -> Option<Replay> {
    if cluster.member_list.is_none() {
        return member.identity.replay.clone();
    }
    let (count, current) = (count_of(member), &current_membership(cluster));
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
fn was_founded_alone(cluster: &Facts, member: &Member) -> bool {
    let is_first_answer = member.identity.cluster_id.is_none();
    is_first_answer
        && cluster.voter_count() == 1
        && member.probe.is_some_and(|probe| {
            minor(&probe.version) == Some(FAULTY) && probe.storage_version == Some(FAULTY)
        })
}

/// A new member starts from what the leader sends it.
fn gets_a_safe_log(cluster: &Facts, joiner: &Member) -> bool {
    let mut others = cluster.external_voters().map(|it| it.probe());
    let has_snapshot = |it: &Probe| has_passed(cluster, it, snapshot_count(None, &it.version));
    joiner.state() == State::Joining
        && joiner.entry.is_none_or(|entry| entry.learner)
        && joiner.pod.is_none()
        && cluster.voters().all(is_flushed)
        && (cluster.voters().next().is_some() || others.all(|it| it.is_some_and(has_snapshot)))
}

pub fn may_start_with(cluster: &Facts, member: &Member, settings: &MemberSettings) -> bool {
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

/// These settings are safe only while the member list is known to be the one that it was flushed
/// under.
pub fn needs_member_list(member: &Member, settings: &MemberSettings) -> bool {
    let Some(Replay::Flushed { count, .. }) = member.identity.replay else {
        return false;
    };
    minor(&settings.version) == Some(FAULTY) && count_in(settings) < count_of(member).max(count)
}

/// A member that is down cannot be flushed. It keeps what would make its next start go wrong, and
/// the roll brings it the rest once it is back.
pub fn keep_safe(cluster: &Facts, member: &Member, settings: &mut MemberSettings) {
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
