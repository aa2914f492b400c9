//! How far a running cluster has come in gaining TLS.
//!
//! etcd serves clients both ways on one port, so one roll is enough for them. A peer port has one
//! scheme, and it is part of the member's URL. So each member is first restarted with the
//! certificates to dial TLS, and then replaced by one that listens with it.

use api::{Accepts, names};

use crate::facts::{Facts, Material, Member};
use crate::input::{PodView, Port};

pub fn listens_with_tls(member: &Member, pod: &PodView, port: Port) -> bool {
    match port {
        Port::Client => pod.trust.serves_clients,
        Port::Peer => member.identity.has_peer_tls(),
    }
}

/// The cluster runs, and can go on, without this port's certificates.
pub fn is_in_use(cluster: &Facts, port: Port) -> bool {
    let mut pods = cluster.members.iter().filter_map(|it| it.pod);
    match port {
        Port::Client => {
            cluster.spec.serves_both()
                && cluster.has_formed()
                && !pods.any(|it| it.trust.serves_clients)
        }
        Port::Peer => {
            !cluster.members.is_empty()
                && !cluster.members.iter().any(|it| it.identity.has_peer_tls())
                && !pods.any(|it| it.trust.peer.is_some())
        }
    }
}

/// Every member could dial a new one that listens with TLS.
pub fn peers_can_dial_tls(cluster: &Facts) -> bool {
    let has_certificates =
        |it: &Member| it.lasting_pod().is_some_and(|pod| pod.trust.peer.is_some());
    cluster.members.iter().any(|it| it.identity.has_peer_tls())
        || cluster.members.iter().all(has_certificates)
}

pub fn is_left_behind(cluster: &Facts, member: &Member) -> bool {
    !member.identity.has_peer_tls()
        && cluster.spec.peer_tls().is_some()
        && peers_can_dial_tls(cluster)
}

/// For a port that the spec gives TLS.
pub fn accepts(cluster: &Facts, port: Port) -> Accepts {
    let stored = cluster
        .seen
        .objects
        .secret(&names::certificates_secret(cluster.parent.name));
    let lacks_certificates = || Material::stored(stored, port).leaves.is_none();
    let mut pods = cluster.members.iter().filter_map(|it| it.pod);
    match port {
        Port::Client
            if pods.clone().any(|it| !it.trust.serves_clients)
                || (lacks_certificates() && is_in_use(cluster, port)) =>
        {
            Accepts::Plaintext
        }
        Port::Client if cluster.spec.serves_both() => match pods.all(|it| it.trust.serves_both) {
            true => Accepts::Both,
            false => Accepts::Tls,
        },
        Port::Client if pods.any(|it| it.trust.serves_both) => Accepts::Both,
        Port::Client => Accepts::Tls,
        Port::Peer if cluster.members.iter().all(|it| it.identity.has_peer_tls()) => Accepts::Tls,
        Port::Peer if peers_can_dial_tls(cluster) => Accepts::Both,
        Port::Peer => Accepts::Plaintext,
    }
}
