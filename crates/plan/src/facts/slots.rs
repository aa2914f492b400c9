//! Gives each member one of the advertised pairs of URLs.

use std::collections::BTreeSet;

use api::{Advertise, Identity, Slot, names};

use crate::facts::{Facts, Member};

pub fn all<'a>(cluster: &Facts<'a>) -> impl Iterator<Item = Slot> + use<'a> {
    cluster.spec.advertise.iter().flat_map(Advertise::slots)
}

/// A Pod that is on its way out still has the slot's label, and gets its traffic.
pub fn free(cluster: &Facts) -> Option<Slot> {
    let holders = || {
        cluster
            .members
            .iter()
            .chain(cluster.departed.iter().filter(|it| it.pod.is_some()))
    };
    all(cluster).find(|slot| {
        let mut taken = holders().filter_map(|it| it.identity.slot.as_ref());
        !taken.any(|it| it.name == slot.name || it.peer_url == slot.peer_url)
            && !cluster
                .member_list
                .unwrap_or_default()
                .iter()
                .any(|it| it.peer_url == slot.peer_url)
    })
}

/// The identity at a slot or, without one, at the member's name in this Kubernetes cluster.
pub fn place(cluster: &Facts, member: &str, identity: Identity, slot: Option<Slot>) -> Identity {
    Identity {
        peer_url: slot
            .as_ref()
            .map_or_else(|| cluster.peer_url(member), |it| it.peer_url.clone()),
        host: slot
            .is_some()
            .then(|| names::host(cluster.parent.namespace, cluster.parent.name, member)),
        slot: slot.map(Box::new),
        ..identity
    }
}

/// etcd's record of a member's URL is changed only by replacing the member.
pub fn is_misplaced(cluster: &Facts, member: &Member) -> bool {
    let is_in_place = match &member.identity.slot {
        Some(own) => all(cluster).any(|slot| slot == **own),
        None => cluster.spec.advertise.is_none(),
    };
    !is_in_place && check(cluster).is_ok()
}

/// Left to the planner, since an admission rule over pairs of slots would cost too much.
pub fn check(cluster: &Facts) -> Result<(), String> {
    let (mut names, mut urls) = (BTreeSet::new(), BTreeSet::new());
    for (place, slot) in all(cluster).enumerate() {
        let field = format!("spec.advertise.members[{place}]");
        if !names.insert(slot.name.clone()) {
            return Err(format!(
                "{field} has the name {:?}, as an earlier slot does; give it another",
                slot.name
            ));
        }
        for (name, url, has_tls) in [
            ("peerURL", slot.peer_url, cluster.has_peer_tls()),
            (
                "clientURL",
                slot.client_url,
                cluster.spec.client_tls().is_some(),
            ),
        ] {
            let takes_either = name == "clientURL" && cluster.spec.serves_both();
            if url.starts_with("https:") != has_tls && !takes_either {
                let (scheme, has) = if has_tls {
                    ("https", "has")
                } else {
                    ("http", "has no")
                };
                return Err(format!(
                    "{field}.{name} must start with {scheme}://, since that port {has} TLS"
                ));
            }
            if url
                .rsplit(':')
                .next()
                .is_none_or(|port| port.parse::<std::num::NonZeroU16>().is_err())
            {
                return Err(format!(
                    "{field}.{name} has no port from 1 to 65535; correct it"
                ));
            }
            if !urls.insert(url.split_once("://").map(|(_, address)| address.to_owned())) {
                return Err(format!(
                    "{field}.{name} repeats the address of {url}; give each port of each slot its own"
                ));
            }
        }
    }
    Ok(())
}
