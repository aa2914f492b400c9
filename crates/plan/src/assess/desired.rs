//! Builds the objects that a member should have.

use api::{EtcdMemberSpec, Identity, LocalRef, MemberSettings, MemberTls, State};

use crate::assess::{growth, shrink};
use crate::facts::{Facts, Member, sources};
use crate::input::{Meta, Port, Seal};
use crate::output::{Action, Object};

/// The object that brings a member into being: its volume or, without one, its EtcdMember.
pub fn first_object(
    cluster: &Facts,
    settings: &MemberSettings,
    name: &str,
    identity: &Identity,
) -> Action {
    let builder = builder(cluster, name, identity, settings);
    Action::Create(match identity.in_memory {
        true => Object::Member(
            builder
                .object(object_spec(cluster, identity, settings))
                .into(),
        ),
        false => Object::Volume(
            builder
                .volume_of(
                    shrink::size_to_keep(cluster).unwrap_or_else(|| growth::volume_size(cluster)),
                )
                .into(),
        ),
    })
}

pub fn builder<'a>(
    cluster: &'a Facts,
    name: &'a str,
    identity: &'a Identity,
    settings: &'a MemberSettings,
) -> pod::Member<'a> {
    pod::Member {
        parent: cluster.parent,
        name,
        identity,
        settings,
        site: &cluster.seen.site,
    }
}

pub fn object_spec(
    cluster: &Facts,
    identity: &Identity,
    settings: &MemberSettings,
) -> EtcdMemberSpec {
    let is_first = identity.ordinal == 0;
    EtcdMemberSpec {
        cluster_name: cluster.parent.name.into(),
        cluster_token: identity.token.clone(),
        settings: settings.clone(),
        initial_cluster: identity.peers.clone(),
        bootstrap: is_first,
        dormant: cluster.is_paused(),
        replicas: 1,
        tls: member_tls(cluster, identity),
        restore: cluster
            .restore
            .clone()
            .filter(|it| is_first && identity.born_from == Some(it.to_string())),
    }
}

/// It names the sources, where there are any, since the Go operator builds Pods from those.
fn member_tls(cluster: &Facts, identity: &Identity) -> Option<MemberTls> {
    let (client, peer) = (cluster.spec.client_tls(), cluster.spec.peer_tls());
    let secret = |port| LocalRef {
        name: sources::served_secret(cluster, port),
    };
    (client.is_some() || peer.is_some() || identity.peer_auto_tls).then(|| MemberTls {
        client_server_secret_ref: client.map(|_| secret(Port::Client)),
        peer_secret_ref: peer.map(|_| secret(Port::Peer)),
        client_mtls: client.is_some_and(|it| it.requires_certificates()),
        peer_auto_tls: identity.peer_auto_tls,
    })
}

pub fn restore<'a>(cluster: &'a Facts, identity: &Identity) -> Option<pod::Restore<'a>> {
    let from = cluster.restore.as_ref();
    let from = from.filter(|_| identity.state == State::Founding)?;
    Some(pod::Restore {
        from,
        route: pod::Route::of(from, cluster.spec.backup.as_ref()),
        operator_image: cluster.seen.images.operator.as_deref()?,
    })
}

pub fn is_sealed_throughout(member: &Member) -> bool {
    let is_sealed = |meta: &Meta| {
        meta.identity()
            .is_some_and(|identity| identity.state == State::Sealed)
    };
    member.holders().all(is_sealed)
        && member
            .lasting_pod()
            .is_some_and(|pod| pod.seal != Seal::Pending)
}
