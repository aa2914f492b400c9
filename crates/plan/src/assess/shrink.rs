//! A lower `storage.size`. Kubernetes cannot shrink a volume, so its member is replaced.
//!
//! The EtcdMember keeps the former size until then. That tells its volume from one that someone has
//! grown by hand, which is left alone.

use api::MemberSettings;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::assess::space;
use crate::facts::{Facts, Member};

/// Set if the member's volume is larger than the spec now asks for.
pub fn former_size<'a>(cluster: &Facts, member: &Member<'a>) -> Option<&'a Quantity> {
    let (asked, former) = (
        &cluster.spec.settings.storage,
        &member.object?.spec.settings.storage.size,
    );
    if *former == asked.size || asked.grow_up_to.is_some() {
        return None;
    }
    let least = api::bytes(former)?.min(member.volume?.requested_bytes);
    (least > api::bytes(&asked.size)?).then_some(former)
}

pub fn keep_former_size(cluster: &Facts, member: &Member, settings: &mut MemberSettings) {
    if let Some(size) = former_size(cluster, member) {
        settings.storage.size.clone_from(size);
    }
}

/// Room for the database, for the copy that a defragmentation makes, and for etcd's log.
fn least_size(cluster: &Facts) -> Option<u64> {
    let largest = space::voters(cluster)
        .map(|(_, it)| it.database_bytes)
        .max()?;
    Some(
        largest
            .saturating_mul(2)
            .saturating_add(space::LOG_BYTES)
            .unsigned_abs(),
    )
}

/// False while no member says how large it is.
pub fn data_fits(cluster: &Facts) -> bool {
    least_size(cluster)
        .is_some_and(|it| Some(it) <= api::bytes(&cluster.spec.settings.storage.size))
}

/// The size for a new member, while the data may not fit the spec's.
pub fn size_to_keep(cluster: &Facts) -> Option<Quantity> {
    let former = cluster
        .members
        .iter()
        .find_map(|it| former_size(cluster, it))?;
    (cluster.has_formed() && !data_fits(cluster)).then(|| former.clone())
}

pub fn objection(cluster: &Facts) -> Option<String> {
    size_to_keep(cluster)?;
    advice(cluster)
}

/// Memory has no volumes to keep their size, so every member would fill up at once.
pub fn objection_in_memory(cluster: &Facts) -> Option<String> {
    let asked = api::bytes(&cluster.spec.settings.storage.size);
    let mut objects = cluster
        .members
        .iter()
        .filter(|it| it.identity.in_memory)
        .filter_map(|it| it.object);
    let is_lowered = objects.any(|it| api::bytes(&it.spec.settings.storage.size) > asked);
    (is_lowered && !data_fits(cluster)).then(|| advice(cluster))?
}

fn advice(cluster: &Facts) -> Option<String> {
    let mebibytes = least_size(cluster)?.next_multiple_of(128 << 20) >> 20;
    Some(format!(
        "the members keep their size, since the data and etcd's log need more than spec.storage.size; raise it to {mebibytes}Mi, or delete keys and defragment"
    ))
}
