//! Whether one EtcdCluster may act on the etcd of another. The operator reaches every cluster, and
//! must not lend that reach to whoever can write a URL.

use api::EtcdCluster;

use crate::input::{Entry, MemberView, Objects, Probe};

/// Two etcds with the same founding URLs have the same ID, so the member list counts too. Anyone can
/// write an identity onto a volume, so only a URL in the member's own namespace proves anything.
pub fn is_of_same_etcd(member: &MemberView, probe: &Probe) -> bool {
    member.meta.identity().is_some_and(|identity| {
        let has_it = |list: &[Entry]| list.iter().any(|it| it.peer_url == identity.peer_url);
        identity.cluster_id == Some(probe.cluster_id)
            && api::host_of(&identity.peer_url) == identity.host()
            && probe.member_list.as_deref().is_none_or(has_it)
    })
}

/// Why the cluster that has `objects`, in `namespace`, must ignore this answer. `others` are the
/// other EtcdClusters with a member in that etcd. The consent of one of them is enough.
pub fn refusal(
    namespace: &str,
    objects: &Objects,
    probe: &Probe,
    others: &[&EtcdCluster],
) -> Option<String> {
    let has_joined = objects.members.iter().any(|it| is_of_same_etcd(it, probe));
    let consents = |other: &&EtcdCluster| {
        let is_neighbour = other.metadata.namespace.as_deref() == Some(namespace);
        other.spec.external_members.is_some()
            || other.spec.advertise.is_some()
            || (other.is_shared() && is_neighbour)
            || (other.is_held_back() && has_joined)
    };
    let owner = &others
        .first()
        .filter(|_| !others.iter().any(consents))?
        .metadata;
    Some(format!(
        "that etcd belongs to EtcdCluster {}/{}, which accepts no other members; set 'externalMembers: {{}}' in the spec of that cluster",
        owner.namespace.as_deref()?,
        owner.name.as_deref()?
    ))
}
