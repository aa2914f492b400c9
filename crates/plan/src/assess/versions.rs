//! Decides which etcd version a new Pod may get, by the versions that the members really run.
//!
//! etcd raises its cluster version once every member runs the next minor, and each member's storage
//! version follows. An older binary starts only on storage of its own version. So a change that is
//! half done rolls straight back, and one that is finished needs etcd's downgrade protocol first.

use api::{MemberSettings, Minor, State, Version};

use crate::assess::backups;
use crate::facts::held::is_held;
use crate::facts::member::running_version;
use crate::facts::{Facts, Member};
use crate::input::Probe;
use crate::output::Problem;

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

#[derive(Default)]
pub struct VersionCheck {
    /// The settings to go by, for as long as the version that is asked for cannot be taken.
    pub stand_in: Option<MemberSettings>,
    pub preparation: Preparation,
    pub problem: Option<Problem>,
}

/// As it last answered or, if it never has, as it was given.
pub fn version(member: &Member) -> Option<Version> {
    Version::parse(running_version(member)).or_else(|| Version::parse(&member.identity.version))
}

fn probes<'a>(cluster: &'a Facts) -> impl Iterator<Item = (&'a Probe, Minor)> + Clone {
    let answers = cluster.members.iter().filter_map(|member| member.probe);
    answers.filter_map(|probe| Some((probe, Version::parse(&probe.version)?.minor())))
}

/// Only etcd 3.5 answers, which does not report a downgrade. One that a member did not live to see
/// end keeps a learner from starting, and that learner keeps it from ending.
pub fn may_hide_downgrade(cluster: &Facts) -> bool {
    let outside = cluster
        .outside_probes()
        .filter_map(|(_, it)| Some(Version::parse(&it.version)?.minor()));
    let mut minors = probes(cluster).map(|(_, runs)| runs).chain(outside);
    probes(cluster).next().is_some() && minors.all(|it| it == Minor(3, 5))
}

/// None while no member has data.
pub fn review(cluster: &Facts, settings: &MemberSettings, is_halted: bool) -> Option<VersionCheck> {
    // A member that is still joining holds no data that a version could be wrong for.
    let holders = cluster.members.iter().filter(|it| {
        (it.state() >= State::Sealed && it.entry.is_none_or(|it| it.started)) || it.probe.is_some()
    });
    // With the statuses gone, the version that a member was given may be one that it never ran.
    let is_unproven = holders
        .clone()
        .all(|it| it.identity.member_id.is_some() && running_version(it).is_empty());
    let running = holders.filter_map(version);
    let range @ [_, newest] = [running.clone().min()?, running.max()?];
    let to = Version::parse(&settings.version)?;
    let is_unasked =
        to.minor() != newest.minor() && cluster.members.iter().any(|it| is_held(cluster, it));
    let awaits_snapshot = || {
        is_yet_to_begin(cluster, range, to)
            && backups::holds_version_change(cluster, is_halted, newest, to)
    };
    let (is_allowed, preparation, problem) = match check(cluster, settings, range, to) {
        // Members that were taken over keep their version, so a new one must have that too.
        _ if is_unasked => (false, Preparation::None, None),
        Err(problem) => (false, Preparation::None, Some(problem)),
        Ok(()) if is_unproven && to.minor() > newest.minor() => (false, Preparation::None, None),
        Ok(()) if awaits_snapshot() => (false, Preparation::Snapshot, None),
        Ok(()) => {
            let is_allowed = may_start(cluster, range, to.minor());
            (
                is_allowed,
                prepare(cluster, newest.minor(), to.minor(), is_allowed),
                None,
            )
        }
    };
    Some(VersionCheck {
        stand_in: (!is_allowed).then(|| at_version(cluster, settings.clone(), newest)),
        preparation,
        problem,
    })
}

/// Flags, and an image that is named outright, go with their version.
fn at_version(cluster: &Facts, mut settings: MemberSettings, newest: Version) -> MemberSettings {
    settings.version = newest.to_string();
    let of_newest = cluster
        .members
        .iter()
        .filter(|it| version(it) == Some(newest));
    let kept = of_newest
        .min_by_key(|it| it.is_down())
        .and_then(|it| Some(&it.object?.spec.settings));
    if let Some(kept) = kept.filter(|it| Version::parse(&it.version) == Some(newest)) {
        settings.pod_template.spec = kept.pod_template.spec.clone();
        settings.options.extra_flags = kept.options.extra_flags.clone();
    }
    settings
}

/// No member has been given the new version, and etcd has not been told of it.
fn is_yet_to_begin(cluster: &Facts, [oldest, newest]: [Version; 2], to: Version) -> bool {
    let is_given = |member: &Member| Version::parse(&member.identity.version) == Some(to);
    oldest == newest
        && newest != to
        && !cluster.members.iter().any(is_given)
        && probes(cluster).all(|(probe, _)| probe.downgrade.is_none())
}

/// The release that this one must be raised to before its minor is left.
fn floor_above(version: Version) -> Option<Version> {
    FLOORS
        .into_iter()
        .find(|floor| floor.minor() == version.minor() && version < *floor)
}

fn check(
    cluster: &Facts,
    settings: &MemberSettings,
    [oldest, newest]: [Version; 2],
    to: Version,
) -> Result<(), Problem> {
    let is_mislabelled = |member: &&Member| {
        member.probe.is_some()
            && version(member).is_some_and(|it| it.minor() != to.minor())
            && member
                .pod
                .is_some_and(|pod| pod.settings_digest == Some(pod::settings_digest(settings)))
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
        check_beside_others(cluster, to)?;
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

/// etcd runs at most two neighbouring minors at once, and takes in no member older than all of its
/// own.
pub fn check_beside_others(cluster: &Facts, to: Version) -> Result<(), Problem> {
    let theirs = || {
        cluster
            .strangers
            .iter()
            .filter_map(|it| Some((it.version()?, it.name())))
    };
    let (Some(oldest), Some(newest)) = (theirs().min(), theirs().max()) else {
        return Ok(());
    };
    let own = cluster
        .members
        .iter()
        .filter_map(|it| Version::parse(running_version(it)));
    let lowest = own.chain([oldest.0]).min().unwrap_or(oldest.0);
    let (runs, member) = match to {
        _ if to.1 > oldest.0.1 + 1 || (to.1 > oldest.0.1 && floor_above(oldest.0).is_some()) => {
            oldest
        }
        _ if to.1 < lowest.1 || to.1 + 1 < newest.0.1 => newest,
        _ => return Ok(()),
    };
    Err(Problem::VersionTooFarApart {
        member,
        runs,
        asked: to,
    })
}

/// Whether a member that is started at this minor would be let in, and could read its disk.
fn may_start(cluster: &Facts, [oldest, newest]: [Version; 2], to: Minor) -> bool {
    let is_downgrading_to = |to| probes(cluster).any(|(probe, _)| probe.downgrade == Some(to));
    if to >= newest.minor() {
        // The upgrade before this one must have reached the storage. 3.5 does not say.
        let is_behind = |(probe, _): (&Probe, Minor)| {
            probe.storage_version.is_some_and(|it| it < oldest.minor())
        };
        return to == oldest.minor() || !probes(cluster).any(is_behind);
    }
    let Some(member_list) = cluster.member_list else {
        return false;
    };
    // etcd raises its version only while every member, learners too, answers with a newer one.
    let stays_low = is_downgrading_to(to)
        || probes(cluster).count() < member_list.len()
        || probes(cluster).any(|(_, runs)| runs == to);
    stays_low
        && probes(cluster).all(|(probe, runs)| runs == to || probe.storage_version == Some(to))
}

fn prepare(cluster: &Facts, newest: Minor, to: Minor, is_allowed: bool) -> Preparation {
    let has_learner = cluster
        .member_list
        .is_some_and(|member_list| member_list.iter().any(|entry| entry.learner));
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
