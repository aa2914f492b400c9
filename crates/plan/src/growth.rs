//! Grows volumes in place.

use api::{State, names};

use crate::cluster::Cluster;
use crate::member::Member;
use crate::problem::Wait;
use crate::steps::Step;
use crate::takeover::held::is_held;
use crate::{Action, Chain, Edit, Kind, Target};

pub fn request(cluster: &Cluster, member: &Member) -> Option<Chain> {
    let size = &cluster.target.storage.size;
    let volume = member
        .volume
        .filter(|volume| volume.capacity_bytes.is_some() && !volume.meta.is_deleting())?;
    (member.state() == State::Sealed
        && !is_held(cluster, member)
        && Some(volume.requested_bytes) < api::bytes(size))
    .then(|| {
        let target = Target::of(Kind::PersistentVolumeClaim, &volume.meta);
        let note = format!("Growing volume {} to {}", volume.meta.name, size.0);
        vec![
            Action::Edit(target, vec![Edit::Size(size.clone())]),
            Action::normal("VolumeGrowing", note),
        ]
    })
}

pub fn awaited(cluster: &Cluster, member: &Member) -> Option<Step> {
    let capacity = member.volume?.capacity_bytes?;
    (capacity < api::bytes(&cluster.target.storage.size)? && !is_held(cluster, member))
        .then(|| Step::Wait(Wait::VolumeGrowth(member.name.clone())))
}

pub fn is_asked_of(cluster: &Cluster, volume: &str) -> bool {
    let member = names::member_of_volume(volume).and_then(|name| cluster.member(name));
    member.is_some_and(|member| request(cluster, member).is_some())
}
