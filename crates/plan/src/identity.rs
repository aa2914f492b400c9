//! Moves a member's identity on, by what etcd says of it.

use api::{Identity, State};

use crate::Entry;
use crate::cluster::Cluster;
use crate::member::Member;

pub fn advance(cluster: &Cluster, member: &Member) -> Identity {
    let mut identity = member.identity.clone();
    let first_founder_decides = cluster.members.first().is_some_and(|first| {
        first.name != member.name && first.state() == State::Founding && !first.obstructed
    });
    if identity.state == State::Founding && first_founder_decides {
        return identity;
    }
    if cluster.id.is_none() {
        // It has formed and stopped again before we could say so here, and founders get no new Pods.
        if cluster.has_formed() {
            identity.state = identity.state.max(State::Joining);
        }
        return identity;
    }
    if let (None, Some(probe)) = (identity.cluster_id, member.probe) {
        identity.revision = identity.revision.max(probe.revision);
    }
    identity.descend_from(member.pod.and_then(|pod| pod.restored_from));
    identity.cluster_id = cluster.id;
    identity.state = identity.state.max(State::Joining);
    match (member.entry, cluster.roster) {
        (Some(entry), Some(roster)) => {
            identity.member_id = Some(entry.id);
            if entry.started || member.probe.is_some() {
                identity.state = identity.state.max(State::Sealed);
            } else if identity.state == State::Joining {
                identity.peers = peer_list(roster);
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
fn peer_list(roster: &[Entry]) -> String {
    let name = |entry: &Entry| match entry.peer_url.split(['/', '.']).nth(2) {
        Some(host) if entry.peer_url.contains(".svc:") => host.to_owned(),
        _ => entry.id.to_string(),
    };
    let mut pairs: Vec<_> = roster
        .iter()
        .map(|entry| format!("{}={}", name(entry), entry.peer_url))
        .collect();
    pairs.sort();
    pairs.join(",")
}
