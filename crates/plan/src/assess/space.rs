//! How full the database and its volume are.

use api::MemberSettings;

use crate::facts::held::is_held;
use crate::facts::{Facts, Member};
use crate::input::Probe;

const DEFAULT_QUOTA: i64 = 2 << 30;

/// Five files of the write-ahead log, and the next one.
pub const LOG_BYTES: i64 = 384_000_000;

/// Any fuller, and the alarm would be back at once.
const DISARM_PERCENT: i64 = 90;

pub fn asked_quota(settings: &MemberSettings) -> i64 {
    settings
        .options
        .quota_backend_bytes
        .filter(|it| *it > 0)
        .unwrap_or(DEFAULT_QUOTA)
}

/// 3.5 does not report it.
fn quota(member: &Member) -> i64 {
    let asked = member
        .object
        .map(|object| asked_quota(&object.spec.settings));
    member
        .probe
        .and_then(|probe| probe.quota_bytes)
        .or(asked)
        .unwrap_or(DEFAULT_QUOTA)
}

pub fn is_above(bytes: i64, percent: i64, member: &Member) -> bool {
    i128::from(bytes) * 100 > i128::from(quota(member)) * i128::from(percent)
}

pub fn voters<'a>(cluster: &'a Facts) -> impl Iterator<Item = (&'a Member<'a>, &'a Probe)> {
    cluster
        .voters()
        .filter_map(|member| Some((member, member.probe?)))
}

pub fn capacity(settings: &MemberSettings) -> Option<i64> {
    let limit = settings
        .resources
        .as_ref()
        .and_then(|it| it.limits.as_ref()?.get("memory"));
    let limit = limit.filter(|_| settings.storage.medium == api::Medium::Memory);
    [Some(&settings.storage.size), limit]
        .into_iter()
        .flatten()
        .filter_map(api::bytes)
        .min()?
        .try_into()
        .ok()
}

/// A defragmentation writes a copy of what is in use. The operator cannot see the disk, so it
/// allows for the log, which in a small volume cannot have reached its full size.
pub fn has_room_for_copy(member: &Member, probe: &Probe) -> bool {
    let of_volume = member
        .volume
        .and_then(|volume| volume.capacity_bytes?.try_into().ok());
    let capacity = of_volume.or_else(|| capacity(&member.object?.spec.settings));
    capacity.is_some_and(|it: i64| {
        it - LOG_BYTES.min(it / 2) - probe.database_bytes
            >= probe.used_bytes + probe.used_bytes / 10
    })
}

pub fn is_full(cluster: &Facts) -> bool {
    cluster.members.iter().any(|member| {
        member
            .probe
            .is_some_and(|probe| !probe.space_alarms.is_empty())
    })
}

pub fn defrag_would_be_enough(cluster: &Facts) -> bool {
    voters(cluster).all(|(member, probe)| !is_above(probe.used_bytes, DISARM_PERCENT, member))
        && voters(cluster)
            .any(|(member, probe)| is_above(probe.database_bytes, DISARM_PERCENT, member))
}

pub fn fits(cluster: &Facts) -> bool {
    // A member's settings change a moment before it restarts.
    let is_in_force = |member: &Member| {
        member.pod.zip(member.object).is_some_and(|(pod, it)| {
            pod.settings_digest == Some(pod::settings_digest(&it.spec.settings))
                || is_held(cluster, member)
        })
    };
    let fitting = voters(cluster)
        .filter(|(member, probe)| probe.quota_bytes.is_some() || is_in_force(member))
        .filter(|(member, probe)| !is_above(probe.database_bytes, DISARM_PERCENT, member));
    // A member that others run may have any quota. Unless it says which, ours is the best guess.
    let has_room = |probe: &Probe| {
        let quota = probe
            .quota_bytes
            .unwrap_or_else(|| asked_quota(&cluster.spec.settings));
        probe.database_bytes <= quota / 100 * DISARM_PERCENT
    };
    let others = cluster
        .external_voters()
        .filter(|it| it.probe().is_some_and(has_room));
    fitting.count() + others.count() == cluster.voter_count()
}
