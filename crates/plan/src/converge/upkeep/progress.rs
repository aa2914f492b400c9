//! Moves a member's identity on, by what etcd says of it.

use api::{Identity, State};

use crate::assess::Assessment;
use crate::facts::{Member, held, tokens};
use crate::input::Entry;

pub fn advance(cluster: &Assessment, member: &Member) -> Identity {
    let mut identity = member.identity.clone();
    held::release(cluster, &mut identity);
    identity.signs_tokens = tokens::signs(cluster, member);
    if cluster.has_followed() && identity.born_from.is_some() {
        (identity.standby, identity.born_from) = (true, cluster.birth());
    }
    let first_founder_decides = cluster.members.first().is_some_and(|first| {
        first.name != member.name && first.state() == State::Founding && !first.obstructed
    });
    if identity.state == State::Founding && first_founder_decides {
        return identity;
    }
    if cluster.id.is_none() {
        // It has formed and stopped again before we could say so here, and founders get no new
        // Pods.
        if cluster.has_formed() {
            identity.state = identity.state.max(State::Joining);
        }
        return identity;
    }
    if let (None, Some(probe)) = (identity.cluster_id, member.probe) {
        identity.revision = identity.revision.max(probe.revision);
    }
    let restored = member.pod.and_then(|pod| pod.restored.as_ref());
    identity.descend_from(restored.and_then(|it| api::Id::typed(&it.cluster_id)));
    identity.cluster_id = cluster.id;
    identity.state = identity.state.max(State::Joining);
    match (member.entry, cluster.member_list) {
        (Some(entry), Some(member_list)) => {
            identity.member_id = Some(entry.id);
            if entry.started || member.probe.is_some() {
                identity.state = identity.state.max(State::Sealed);
            } else if identity.state == State::Joining {
                identity.peers = peer_list(cluster, member_list);
            }
        }
        (None, Some(_)) if identity.state == State::Leaving && !identity.keep_volume => {
            identity.state = State::Retired
        }
        // Someone else took it out, or the volumes were copied at different times.
        (None, Some(_)) if identity.state >= State::Sealed => identity.state = State::Quarantined,
        (None, Some(_)) if !identity.peers.is_empty() => identity.state = State::Retired,
        _ => {}
    }
    identity
}

/// What a joiner must be started with: etcd refuses any list but its own.
fn peer_list(cluster: &Assessment, member_list: &[Entry]) -> String {
    let mut pairs = Vec::new();
    for entry in member_list {
        // Only the joiner's own name matters, and another's could repeat it or hold a comma.
        let ours = cluster
            .members
            .iter()
            .find(|it| it.identity.peer_url == entry.peer_url);
        let name = ours.map_or_else(|| entry.id.to_string(), |it| it.name.clone());
        let urls = std::iter::once(&entry.peer_url).chain(&entry.more_peer_urls);
        pairs.extend(urls.map(|url| format!("{name}={url}")));
    }
    pairs.sort();
    pairs.join(",")
}
