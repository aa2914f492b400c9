//! Tells a member that needs replacing from one that is only slow, starved or misconfigured.

use api::State;
use k8s_openapi::jiff::Timestamp;

use crate::assess::stalls;
use crate::facts::{Facts, Member, hashes};
use crate::input::{Disk, PodView, Seal, Trouble};

const DEFAULT_UNREACHABLE_AFTER: i64 = 600;

/// However short `unreachableAfter` is, a Pod may take this long to start. Kubernetes waits six
/// minutes before it takes a volume from a node that does not let go.
const MOUNT_SECONDS: i64 = 480;

/// However short `unreachableAfter` is, a departed member's Pod takes this long to go.
const CROWDED_SECONDS: i64 = 15;

/// A disk that has been failing for this long is not merely away for a moment.
const FAILING_SECONDS: i64 = 120;

/// However short `unreachableAfter` is, a cached "no such name" may keep a learner quiet this long.
pub const FIRST_ANSWER_SECONDS: i64 = 60;

/// Completes "it ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Breakage {
    #[strum(to_string = "has lost its data")]
    DataLost,
    #[strum(to_string = "has damaged data")]
    DataDamaged,
    #[strum(to_string = "has data that differs from the other members'")]
    DataDiffers,
    #[strum(to_string = "is on a node that is lost")]
    NodeLost,
    #[strum(to_string = "cannot be scheduled where its volume is")]
    CutOffFromVolume,
    #[strum(to_string = "has a Pod that never starts, as when a volume cannot be mounted")]
    Unmountable,
    #[strum(to_string = "is a learner that has not answered for too long")]
    SilentLearner,
    #[strum(to_string = "has a disk that keeps failing")]
    DiskFailing,
    #[strum(to_string = "has served no one for too long, and a restart does not help")]
    Stalled,
}

impl Breakage {
    /// There is something on the disk that someone may want to look at.
    pub fn keeps_volume(self) -> bool {
        matches!(
            self,
            Self::DataDamaged
                | Self::DataDiffers
                | Self::Unmountable
                | Self::DiskFailing
                | Self::Stalled
        )
    }
}

pub fn diagnose(cluster: &Facts, member: &Member) -> Option<Breakage> {
    if member.identity.differs {
        return Some(Breakage::DataDiffers);
    }
    if stalls::is_past_help(cluster, member) && settings_work_elsewhere(cluster, member) {
        return Some(Breakage::Stalled);
    }
    if member.obstructed || member.answers() || !cluster.has_formed() {
        return None;
    }
    if storage_is_gone(member) {
        return Some(Breakage::DataLost);
    }
    let (pod, now, patience) = (member.pod?, cluster.seen.now, patience_seconds(cluster));
    let is_stuck_alone =
        |seconds| member.down_for(now, seconds) && settings_work_elsewhere(cluster, member);
    match &pod.trouble {
        Some(Trouble::Crashed {
            message,
            at,
            repeatedly,
        }) => match (message.disk, pod.seal) {
            // A damaged file can make etcd fail in ways without number.
            // The Go operator's Pods keep no termination message, and a Memory member cannot get a
            // new Pod.
            (None, _)
                if (message.panicked || (pod.inherited.is_some() && member.identity.in_memory))
                    && *repeatedly
                    && member.is_voter()
                    && is_stuck_alone(0) =>
            {
                return Some(Breakage::DataDamaged);
            }
            (None, _)
                if message.is_unexplained
                    && *repeatedly
                    && member.is_voter()
                    && is_stuck_alone(patience.max(FAILING_SECONDS)) =>
            {
                return Some(Breakage::DataDamaged);
            }
            (Some(Disk::Failing), _) if *repeatedly && member.down_for(now, FAILING_SECONDS) => {
                return Some(Breakage::DiskFailing);
            }
            (Some(Disk::Damaged), _) => return Some(Breakage::DataDamaged),
            (Some(Disk::Inconsistent), _)
                if member.entry.is_some_and(|entry| entry.learner)
                    || hashes::others_agree(cluster, member) =>
            {
                return Some(Breakage::DataDiffers);
            }
            // An unsealed member says the same words when it merely cannot reach its peers.
            (Some(Disk::Empty), Seal::FromBirth) => return Some(Breakage::DataLost),
            (Some(Disk::Empty), Seal::Since(sealed))
                if *at >= sealed && member.state() >= State::Sealed =>
            {
                return Some(Breakage::DataLost);
            }
            _ => {}
        },
        Some(Trouble::Unschedulable(why)) if blames_volume(why) && is_stuck_alone(patience) => {
            return Some(Breakage::CutOffFromVolume);
        }
        None if is_silent_for_too_long(cluster, member) => return Some(Breakage::SilentLearner),
        _ => {}
    }
    match node_lost_since(cluster, pod) {
        Some(since) => {
            let is_overdue = now.duration_since(since).as_secs() >= patience;
            (is_overdue && member.down_for(now, patience)).then_some(Breakage::NodeLost)
        }
        None => {
            let is_waiting = member.lasting_pod().is_some()
                && pod.node.is_some()
                && pod.ip.is_none()
                && !pod.has_run
                && pod.trouble.is_none();
            let has_data = member.volume.is_some() && member.state() >= State::Sealed;
            (is_waiting && has_data && is_stuck_alone(patience.max(MOUNT_SECONDS)))
                .then_some(Breakage::Unmountable)
        }
    }
}

/// Unless another member works with the same settings, they may be what is wrong.
fn settings_work_elsewhere(cluster: &Facts, member: &Member) -> bool {
    let digest = |it: &Member| it.pod.map(|pod| pod.settings_digest);
    let mut others = cluster.members.iter().filter(|it| it.name != member.name);
    others.any(|it| it.probe.is_some() && digest(it) == digest(member))
}

/// The member has provably lost its data, or never had any. One that is merely out of reach has not,
/// and nor has one whose data is damaged, as a person might still save some.
pub fn holds_no_data(cluster: &Facts, member: &Member) -> bool {
    let found_it_empty = matches!(
        member.pod.and_then(|pod| pod.trouble.as_ref()),
        Some(Trouble::Crashed { message, .. }) if message.disk == Some(Disk::Empty)
    );
    let has_no_disk_yet = match member.volume {
        Some(volume) => volume.capacity_bytes.is_none(),
        None => member.identity.in_memory && member.pod.is_none_or(|it| it.running_since.is_none()),
    };
    let never_joined = member.state() < State::Sealed && (found_it_empty || has_no_disk_yet);
    member.is_down() && (never_joined || diagnose(cluster, member) == Some(Breakage::DataLost))
}

/// How long a learner's etcd has run, if it gives no answer.
pub fn learner_silence(cluster: &Facts, member: &Member) -> Option<i64> {
    let is_learner = member.entry.is_some_and(|entry| entry.learner);
    let since = member.lasting_pod()?.running_since?;
    (is_learner && !member.answers()).then(|| cluster.seen.now.duration_since(since).as_secs())
}

/// A learner's disk holds nothing that the voters lack, so another may try in its place.
fn is_silent_for_too_long(cluster: &Facts, member: &Member) -> bool {
    // Where there are other sides, the join gives up by a rule of its own.
    let Some(silence) = learner_silence(cluster, member).filter(|_| !cluster.has_other_sides())
    else {
        return false;
    };
    // etcd is silent until the whole database has arrived. Allow a second for each MiB.
    let sizes = cluster.voters().filter_map(|voter| voter.probe);
    let transfer = sizes.map(|it| it.database_bytes >> 20).max().unwrap_or(0);
    // Each try leaves a volume until the cluster is whole, and the network may only be slow.
    let newest_voter = cluster.voters().map(|it| it.identity.ordinal).max();
    let is_founder = |it: &Member| {
        cluster
            .voters()
            .any(|voter| voter.identity.peers == it.identity.peers)
    };
    let is_earlier_try = |it: &&Member| {
        let was_admitted = !it.identity.peers.is_empty() && !is_founder(it);
        it.state() == State::Retired && Some(it.identity.ordinal) > newest_voter && was_admitted
    };
    let tries = cluster.departed.iter().filter(is_earlier_try).count();
    let allowed = (patience_seconds(cluster).max(FIRST_ANSWER_SECONDS))
        .saturating_add(transfer)
        .saturating_mul(2_i64.saturating_pow(tries as u32));
    silence >= allowed && member.down_for(cluster.seen.now, allowed)
}

fn storage_is_gone(member: &Member) -> bool {
    if member.identity.in_memory {
        let has_ended = |pod: &PodView| matches!(pod.trouble, Some(Trouble::Ended(_)));
        return member.state() >= State::Sealed && member.pod.is_none_or(has_ended);
    }
    // The volume is created before anything else, so if it is missing it was deleted.
    member
        .volume
        .is_none_or(|volume| volume.lost || (volume.meta.is_deleting() && member.pod.is_none()))
}

pub fn blames_volume(scheduler_message: &str) -> bool {
    let signs = [
        "volume node affinity conflict",
        "PersistentVolume's node affinity",
        "volume zone",
    ];
    signs.iter().any(|sign| scheduler_message.contains(sign))
}

fn node_lost_since(cluster: &Facts, pod: &PodView) -> Option<Timestamp> {
    match cluster.seen.nodes.get(pod.node.as_ref()?) {
        Some(unready_since) => *unready_since,
        None => pod.unready_since.filter(|_| pod.kubelet_silent),
    }
}

pub fn is_on_lost_node(cluster: &Facts, pod: &PodView) -> bool {
    node_lost_since(cluster, pod).is_some()
}

pub fn patience_seconds(cluster: &Facts) -> i64 {
    let asked = cluster.spec.repair.unreachable_after.as_deref();
    asked
        .and_then(api::parse_duration)
        .map_or(DEFAULT_UNREACHABLE_AFTER, |asked| asked.as_secs() as i64)
}

pub fn repair_is_enabled(cluster: &Facts) -> bool {
    cluster.spec.repair.enabled != Some(false)
}

/// The scheduler has no node for it, for as long as the others are where they are, and no
/// autoscaler has brought one.
pub fn is_crowded_out(cluster: &Facts, member: &Member) -> bool {
    let signs = ["anti-affinity", "topology spread", "free ports"];
    let trouble = member.pod.and_then(|pod| pod.trouble.as_ref());
    matches!(trouble, Some(Trouble::Unschedulable(why)) if signs.iter().any(|sign| why.contains(sign)) && !why.contains("missing required label"))
        && member.down_for(
            cluster.seen.now,
            patience_seconds(cluster).max(CROWDED_SECONDS),
        )
}

/// A Pod that tolerates the drain, or was put there in spite of it, would be followed by another.
pub fn is_leaving_node(cluster: &Facts, member: &Member) -> bool {
    member.pod.is_some_and(|pod| {
        let since = pod
            .node
            .as_ref()
            .and_then(|node| cluster.seen.draining.get(node));
        !pod.tolerates_drain && since.is_some_and(|since| pod.meta.created_at < *since)
    })
}
