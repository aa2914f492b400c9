//! The size that the volumes should have, which `storage.growUpTo` lets rise above the spec's.
//! The volumes themselves remember how far they have grown.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::assess::space;
use crate::facts::{Facts, Member};
use crate::input::PodView;

/// A volume grows before the operator would compact history for its sake.
const DATABASE_COPIES: u64 = 3;

pub fn volume_size(cluster: &Facts) -> Quantity {
    let storage = &cluster.spec.settings.storage;
    let Some(limit) = &storage.grow_up_to else {
        return storage.size.clone();
    };
    let [asked, most] = [&storage.size, limit].map(|it| api::bytes(it).unwrap_or_default());
    let volumes = cluster.members.iter().filter_map(|it| it.volume);
    let mut size = volumes.map(|it| it.requested_bytes).fold(asked, u64::max);
    let needs = cluster.members.iter().map(|it| need(cluster, it));
    // No volume is left to say how far they had grown, and a recovery must have room.
    let is_forgotten = cluster.has_formed()
        && !cluster.has_other_sides()
        && cluster.members.iter().all(|it| it.volume.is_none());
    let need = match is_forgotten {
        true => room_for(space::asked_quota(&cluster.spec.settings), 0),
        false => needs.max().unwrap_or(0),
    };
    // It doubles, since some clouds allow one change of size in six hours.
    while size < need.min(most) {
        size = size.saturating_mul(2).max(1 << 20);
    }
    match size {
        _ if size <= asked || most <= asked => storage.size.clone(),
        _ if size >= most => limit.clone(),
        _ if size % (1 << 20) == 0 => Quantity(format!("{}Mi", size >> 20)),
        _ => Quantity(size.to_string()),
    }
}

fn need(cluster: &Facts, member: &Member) -> u64 {
    let keeps_crashing = member.pod.is_some_and(PodView::is_stuck);
    match member.probe {
        Some(probe) => room_for(
            probe.database_bytes,
            space::log_bytes(cluster, member, probe),
        ),
        // Its size is unknown, and its last message stays until its next start. A need that
        // followed the volume's size would keep rising until then.
        None if keeps_crashing && space::has_full_volume(member) => {
            room_for(space::quota(member), 0)
        }
        None => 0,
    }
}

fn room_for(database: i64, log: i64) -> u64 {
    let log = log.max(space::LOG_BYTES).unsigned_abs();
    let copies = database.unsigned_abs().saturating_mul(DATABASE_COPIES);
    copies.saturating_add(log.saturating_add(log / 2))
}
