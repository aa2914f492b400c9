//! Whose an object is.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use pod::Parent;

use crate::facts::Member;

#[derive(Clone, Copy, PartialEq)]
pub enum Ownership {
    Ours,
    Orphan,
    /// A deleted EtcdCluster of the same name owns it, so it is about to be collected.
    Doomed,
    Foreign,
}

pub fn ownership(parent: Parent, owners: &[OwnerReference]) -> Ownership {
    match owners.iter().find(|owner| owner.controller == Some(true)) {
        None => Ownership::Orphan,
        Some(owner) if owner.uid == parent.uid => Ownership::Ours,
        Some(owner) if owner.kind == "EtcdCluster" && owner.name == parent.name => {
            Ownership::Doomed
        }
        Some(_) => Ownership::Foreign,
    }
}

/// Whether the EtcdCluster has taken the member up, as opposed to finding its volume lying there.
pub fn is_attached(parent: Parent, member: &Member) -> bool {
    let object = member.object.map(|object| &object.meta);
    let mut metas = object.into_iter().chain(member.pod.map(|pod| &pod.meta));
    member.identity.token.contains(parent.uid)
        || metas.any(|meta| ownership(parent, &meta.owners) != Ownership::Doomed)
}
