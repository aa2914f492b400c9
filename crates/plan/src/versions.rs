//! Decides which etcd version a new Pod may get, by the versions that the members really run.
//!
//! etcd raises its cluster version once every member runs the next minor, and each member's storage
//! version follows. An older binary starts only on storage of its own version. So a change that is
//! half done rolls straight back, and one that is finished needs etcd's downgrade protocol first.

use api::Version;

use crate::cluster::Cluster;
use crate::conditions::Verdict;
use crate::member::Member;
use crate::member_status::running_version;
use crate::problem::{Problem, Wait};
use crate::steps::{self, Step};
use crate::takeover::held::is_held;
use crate::{Call, Minor, Probe, backups, external};

/// The release from which each minor can be left for the next.
const FLOORS: [Version; 2] = [Version(3, 5, 32), Version(3, 6, 11)];

/// What etcd must be told, or must do, before the members can move to the version in the spec.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Preparation {
    #[default]
    None,
    Wait,
    Snapshot,
    EnableDowngrade(Minor),
    CancelDowngrade,
}

/// As it last answered or, if it never has, as it was given.
fn version(member: &Member) -> Option<Version> {
    Version::parse(running_version(member)).or_else(|| Version::parse(&member.identity.version))
}

fn probes<'a>(cluster: &'a Cluster) -> impl Iterator<Item = (&'a Probe, Minor)> + Clone {
    let answers = cluster.members.iter().filter_map(|member| member.probe);
    answers.filter_map(|probe| Some((probe, Version::parse(&probe.version)?.minor())))
}

pub fn decide(cluster: &mut Cluster) {
    // A member that is still joining holds no data that a version could be wrong for.
    let holders = cluster.members.iter().filter(|it| {
        (it.state() >= api::State::Sealed && it.entry.is_none_or(|it| it.started))
            || it.probe.is_some()
    });
    let running = holders.filter_map(version);
    let (Some(oldest), Some(newest), Some(to)) = (
        running.clone().min(),
        running.max(),
        Version::parse(&cluster.target.version),
    ) else {
        return;
    };
    let is_unasked =
        to.minor() != newest.minor() && cluster.members.iter().any(|it| is_held(cluster, it));
    let is_allowed = match check(cluster, [oldest, newest], to) {
        // Members that were taken over keep their version, so a new one must have that too.
        _ if is_unasked => false,
        Err(problem) => {
            cluster.problems.push(problem);
            false
        }
        Ok(())
            if is_yet_to_begin(cluster, [oldest, newest], to)
                && backups::holds_version_change(cluster, newest, to) =>
        {
            cluster.preparation = Preparation::Snapshot;
            false
        }
        Ok(()) => {
            let is_allowed = may_start(cluster, [oldest, newest], to.minor());
            cluster.preparation = prepare(cluster, newest.minor(), to.minor(), is_allowed);
            is_allowed
        }
    };
    if !is_allowed {
        cluster.holds_roll = true;
        cluster.target.version = newest.to_string();
        // Flags, and an image that is named outright, go with their version.
        let of_newest = cluster
            .members
            .iter()
            .filter(|it| version(it) == Some(newest));
        if let Some(kept) = of_newest
            .min_by_key(|it| it.is_down())
            .and_then(|it| it.object)
        {
            let (target, kept) = (&mut cluster.target, &kept.spec.settings);
            if Version::parse(&kept.version) == Some(newest) {
                target.pod_template.spec.clone_from(&kept.pod_template.spec);
                target
                    .options
                    .extra_flags
                    .clone_from(&kept.options.extra_flags);
            }
        }
    }
}

/// No member has been given the new version, and etcd has not been told of it.
fn is_yet_to_begin(cluster: &Cluster, [oldest, newest]: [Version; 2], to: Version) -> bool {
    let is_given = |member: &Member| Version::parse(&member.identity.version) == Some(to);
    oldest == newest
        && newest != to
        && !cluster.members.iter().any(is_given)
        && probes(cluster).all(|(probe, _)| probe.downgrade.is_none())
}

/// The condition VersionTested.
pub fn verdict(cluster: &Cluster) -> Verdict {
    let asked = Version::parse(&cluster.spec.settings.version);
    let newest = cluster
        .members
        .iter()
        .filter_map(version)
        .chain(asked)
        .max();
    let tested @ backup::Minor(major, minor) = backup::NEWEST_TESTED;
    match newest.filter(|it| it.minor() > (major.into(), minor.into())) {
        Some(untested) => Verdict(
            false,
            "UntestedVersion",
            format!(
                "this operator is tested with etcd up to {tested}, and not with {untested}; it runs and restores snapshots of that version, but neither recovers fromSurvivor nor replays the change log; upgrade the operator"
            ),
        ),
        None => Verdict(
            true,
            "Tested",
            "this operator is tested with the etcd version".into(),
        ),
    }
}

/// The release that this one must be raised to before its minor is left.
pub fn floor_above(version: Version) -> Option<Version> {
    FLOORS
        .into_iter()
        .find(|floor| floor.minor() == version.minor() && version < *floor)
}

fn check(cluster: &Cluster, [oldest, newest]: [Version; 2], to: Version) -> Result<(), Problem> {
    let is_mislabelled = |member: &&Member| {
        member.probe.is_some()
            && version(member).is_some_and(|it| it.minor() != to.minor())
            && member.pod.is_some_and(|pod| {
                pod.settings_digest == Some(pod::settings_digest(&cluster.target))
            })
    };
    if let Some((member, runs)) = cluster
        .members
        .iter()
        .find(is_mislabelled)
        .and_then(|it| Some((it, version(it)?)))
    {
        return Err(Problem::ImageMismatch {
            member: member.name.clone(),
            runs,
            asked: to,
        });
    }
    if oldest.minor() != to.minor() || newest.minor() != to.minor() {
        external::check_version(cluster, to)?;
    }
    let floor = floor_above(oldest);
    let next = |from: Version, minor: u32| {
        let least = FLOORS
            .into_iter()
            .find(|it| it.1 == minor && minor > from.1);
        least.map_or_else(
            || format!("a {}.{minor} release", from.0),
            |it| format!("{it} or a later {}.{minor}", it.0),
        )
    };
    let (from, through) = match floor {
        Some(floor) if to.1 > oldest.1 => (
            oldest,
            format!("{floor} or a later {}.{}", floor.0, floor.1),
        ),
        _ if to.1 > oldest.1 + 1 => (oldest, next(oldest, oldest.1 + 1)),
        _ if to.1 + 1 < newest.1 => (newest, next(newest, newest.1 - 1)),
        _ => return Ok(()),
    };
    Err(Problem::MinorVersionChange { from, to, through })
}

/// Whether a member that is started at this minor would be let in, and could read its disk.
fn may_start(cluster: &Cluster, [oldest, newest]: [Version; 2], to: Minor) -> bool {
    let is_downgrading_to = |to| probes(cluster).any(|(probe, _)| probe.downgrade == Some(to));
    if to >= newest.minor() {
        // The upgrade before this one must have reached the storage. 3.5 does not say.
        let is_behind = |(probe, _): (&Probe, Minor)| {
            probe.storage_version.is_some_and(|it| it < oldest.minor())
        };
        return to == oldest.minor() || !probes(cluster).any(is_behind);
    }
    let Some(roster) = cluster.roster else {
        return false;
    };
    // etcd raises its version only while every member, learners too, answers with a newer one.
    let stays_low = is_downgrading_to(to)
        || probes(cluster).count() < roster.len()
        || probes(cluster).any(|(_, runs)| runs == to);
    stays_low
        && probes(cluster).all(|(probe, runs)| runs == to || probe.storage_version == Some(to))
}

fn prepare(cluster: &Cluster, newest: Minor, to: Minor, is_allowed: bool) -> Preparation {
    let has_learner = cluster
        .roster
        .is_some_and(|roster| roster.iter().any(|entry| entry.learner));
    let is_settled = || {
        cluster.is_whole()
            && probes(cluster)
                .all(|(probe, runs)| runs == newest && probe.storage_version == Some(newest))
    };
    match probes(cluster).find_map(|(probe, _)| probe.downgrade) {
        // etcd lets no one join during a downgrade, and the learner itself keeps the version low.
        Some(under_way) if under_way != to || has_learner => Preparation::CancelDowngrade,
        _ if is_allowed => Preparation::None,
        None if to < newest && is_settled() => Preparation::EnableDowngrade(to),
        _ => Preparation::Wait,
    }
}

pub fn step(cluster: &Cluster) -> Option<Step> {
    let (call, reason, note) = match cluster.preparation {
        Preparation::None => return None,
        Preparation::Wait => return Some(Step::Wait(Wait::ClusterVersion)),
        Preparation::Snapshot => return Some(Step::Wait(Wait::Snapshot)),
        Preparation::EnableDowngrade(to) => (
            Call::EnableDowngrade(to),
            "DowngradeEnabled",
            format!("Told etcd to prepare for {}.{}", to.0, to.1),
        ),
        Preparation::CancelDowngrade => (
            Call::CancelDowngrade,
            "DowngradeEnded",
            "Ended etcd's downgrade, so that members can join or upgrade".into(),
        ),
    };
    Some(steps::call(
        cluster,
        cluster.parent.name,
        call,
        reason,
        note,
    ))
}
