//! Tells a member that needs replacing from one that is only slow, starved or misconfigured.

use api::State;

use crate::cluster::Cluster;
use crate::member::Member;
use crate::{Disk, PodView, Seal, Trouble, consistency};

const DEFAULT_UNREACHABLE_AFTER: i64 = 600;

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
    Stranded,
}

impl Breakage {
    /// There is something on the disk that someone may want to look at.
    pub fn keeps_volume(self) -> bool {
        matches!(self, Self::DataDamaged | Self::DataDiffers)
    }
}

pub fn diagnose(cluster: &Cluster, member: &Member) -> Option<Breakage> {
    if member.differs {
        return Some(Breakage::DataDiffers);
    }
    if member.obstructed || member.probe.is_some() || !cluster.has_formed() {
        return None;
    }
    if storage_is_gone(member) {
        return Some(Breakage::DataLost);
    }
    let pod = member.pod?;
    match &pod.trouble {
        Some(Trouble::Crashed { words, at, .. }) => match (words.disk, pod.seal) {
            (Some(Disk::Damaged), _) => return Some(Breakage::DataDamaged),
            (Some(Disk::Inconsistent), _)
                if member.entry.is_some_and(|entry| entry.learner)
                    || consistency::others_agree(cluster, member) =>
            {
                return Some(Breakage::DataDiffers);
            }
            // An unsealed member says the same words when it merely cannot reach its peers.
            (Some(Disk::Empty), Seal::FromBirth) => return Some(Breakage::DataLost),
            (Some(Disk::Empty), Seal::Since(sealed)) if *at >= sealed => {
                return Some(Breakage::DataLost);
            }
            _ => {}
        },
        Some(Trouble::Unschedulable(why)) if blames_volume(why) && is_overdue(cluster, member) => {
            return Some(Breakage::Stranded);
        }
        _ => {}
    }
    (is_on_lost_node(cluster, pod) && is_overdue(cluster, member)).then_some(Breakage::NodeLost)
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

pub fn is_on_lost_node(cluster: &Cluster, pod: &PodView) -> bool {
    let node_is_ready = pod
        .node
        .as_ref()
        .and_then(|node| cluster.seen.nodes.get(node));
    node_is_ready.map_or(pod.kubelet_silent, |ready| !ready)
}

fn is_overdue(cluster: &Cluster, member: &Member) -> bool {
    let patience = cluster
        .spec
        .repair
        .unreachable_after
        .as_deref()
        .and_then(api::parse_duration);
    let seconds = patience.map_or(DEFAULT_UNREACHABLE_AFTER, |patience| {
        patience.as_secs() as i64
    });
    member.down_for(cluster.seen.now, seconds)
}

pub fn is_enabled(cluster: &Cluster) -> bool {
    cluster.spec.repair.enabled != Some(false)
}

/// The member works, but only a new one can be what the user asked for.
pub fn wants_replacement(cluster: &Cluster, member: &Member) -> bool {
    let restart_would_lose_it = member.identity.in_memory && member.state() >= State::Sealed;
    member.identity.replace
        || member
            .volume
            .is_some_and(|volume| volume.meta.is_deleting())
        || has_wrong_class(cluster, member)
        || (restart_would_lose_it && crate::upkeep::is_outdated(cluster, member))
}

pub fn has_wrong_class(cluster: &Cluster, member: &Member) -> bool {
    let wanted = &cluster.target.storage.storage_class_name;
    wanted.is_some() && member.volume.is_some_and(|volume| volume.class != *wanted)
}
