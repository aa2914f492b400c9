//! Which of the departed members' volumes are no longer needed.

use api::State;

use crate::facts::{Facts, Member};

/// Its data is a copy of this cluster's, or it never had any.
pub fn is_spent(cluster: &Facts, member: &Member) -> bool {
    let id = member.identity.cluster_id;
    // The first founder's volume is the record that its founding was abandoned.
    let is_superseded = |current: &Member| current.identity.epoch > member.identity.epoch;
    member.state() == State::Retired
        && match id {
            Some(_) => id == cluster.id,
            None => cluster.id.is_some() && cluster.members.first().is_some_and(is_superseded),
        }
}

pub fn has_volumes_to_delete(cluster: &Facts) -> bool {
    let has_volume = |member: &Member| {
        member
            .volume
            .is_some_and(|volume| !volume.meta.is_deleting())
    };
    cluster
        .departed
        .iter()
        .any(|member| !member.obstructed && has_volume(member) && is_spent(cluster, member))
}
