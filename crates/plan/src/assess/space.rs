//! How full the database and its volume are.

use api::MemberSettings;
use backup::SMALL_DATABASE_BYTES;

use crate::facts::held::is_held;
use crate::facts::{Facts, Member, Voter};
use crate::input::{Probe, Trouble};

const DEFAULT_QUOTA: i64 = 2 << 30;

/// Five files of the write-ahead log, and the next one.
pub const LOG_BYTES: i64 = 384_000_000;

/// The file that etcd writes to and the next one take their full size at once.
const EMPTY_LOG_BYTES: i64 = 128_000_000;

pub const WARN_PERCENT: i64 = 80;

/// Any fuller, and the alarm would be back at once.
const DISARM_PERCENT: i64 = 90;

pub fn asked_quota(settings: &MemberSettings) -> i64 {
    settings
        .quota_bytes()
        .filter(|it| *it > 0)
        .unwrap_or(DEFAULT_QUOTA)
}

/// 3.5 does not report it.
pub fn quota(member: &Member) -> i64 {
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

/// What the fullest voter has in use. None while no voter answers.
pub fn most_used(cluster: &Facts) -> Option<i64> {
    cluster
        .all_voters()
        .filter_map(Voter::probe)
        .map(|it| it.used_bytes)
        .max()
}

pub fn is_large(cluster: &Facts) -> bool {
    most_used(cluster) > Some(SMALL_DATABASE_BYTES)
}

/// A retention of zero asks for all history to be kept. In a shared etcd, another side may ask so.
pub fn may_compact(cluster: &Facts) -> bool {
    let retention = cluster
        .spec
        .settings
        .options
        .auto_compaction_retention
        .as_deref();
    let is_zero = |text: &str| text.contains('0') && !text.contains(|it| matches!(it, '1'..='9'));
    !retention.is_some_and(is_zero) && !cluster.has_other_sides()
}

fn capacity(settings: &MemberSettings) -> Option<i64> {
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

fn volume_bytes(member: &Member) -> Option<i64> {
    let of_volume = member
        .volume
        .and_then(|volume| volume.capacity_bytes?.try_into().ok());
    of_volume.or_else(|| capacity(&member.object?.spec.settings))
}

/// The most that etcd's log has taken, by what the member says it has written. etcd drops old files
/// only after a raft snapshot, so large values take it far past its usual five.
pub fn log_bytes(cluster: &Facts, member: &Member, probe: &Probe) -> i64 {
    let metrics = member
        .pod
        .and_then(|pod| cluster.seen.member_metrics.get(&pod.meta.uid));
    let (written, snapshots) = metrics.map_or((0, 0), |it| (it.log_bytes, it.raft_snapshots));
    let signed = |bytes: u64| i64::try_from(bytes).unwrap_or(i64::MAX);
    // The count starts again with the process, and the database has been through the log too.
    let in_usual_files = signed(written)
        .max(probe.database_bytes)
        .min(LOG_BYTES - EMPTY_LOG_BYTES);
    let between_snapshots = signed(written / snapshots.saturating_add(1));
    EMPTY_LOG_BYTES.saturating_add(in_usual_files.max(between_snapshots))
}

pub fn volume_is_filling(cluster: &Facts, member: &Member, probe: &Probe) -> bool {
    let used = log_bytes(cluster, member, probe).saturating_add(probe.database_bytes);
    volume_bytes(member).is_some_and(|bytes| used > bytes / 100 * WARN_PERCENT)
}

/// Its etcd has stopped for that reason.
pub fn has_full_volume(member: &Member) -> bool {
    let trouble = member.pod.and_then(|pod| pod.trouble.as_ref());
    matches!(trouble, Some(Trouble::Crashed { message, .. }) if message.is_out_of_space)
}

/// What the volume leaves for the database. The operator cannot see the disk, so it allows for the
/// log, which in a small volume cannot have reached its full size.
pub fn room_on_volume(member: &Member) -> Option<i64> {
    let capacity = volume_bytes(member)?;
    Some(capacity - LOG_BYTES.min(capacity / 2))
}

/// A defragmentation writes a copy of what is in use.
pub fn has_room_for_copy(member: &Member, probe: &Probe) -> bool {
    room_on_volume(member)
        .is_some_and(|room| room - probe.database_bytes >= probe.used_bytes + probe.used_bytes / 10)
}

/// The file is near its quota, and a defragmentation would give back a quarter of it.
pub fn is_tight(cluster: &Facts) -> bool {
    voters(cluster).any(|(member, probe)| {
        is_above(probe.database_bytes, WARN_PERCENT, member)
            && probe.used_bytes <= probe.database_bytes / 4 * 3
    })
}

pub fn is_full(cluster: &Facts) -> bool {
    cluster.members.iter().any(|member| {
        member
            .probe
            .is_some_and(|probe| !probe.space_alarms.is_empty())
    })
}

/// No defragmentation could get it far enough under the quota to disarm the alarm.
pub fn has_too_much_in_use(cluster: &Facts) -> bool {
    voters(cluster).any(|(member, probe)| is_above(probe.used_bytes, DISARM_PERCENT, member))
}

pub fn defrag_would_be_enough(cluster: &Facts) -> bool {
    !has_too_much_in_use(cluster)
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
