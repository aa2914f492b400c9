//! Founds a cluster, exactly once.
//!
//! The first founder's name follows from the EtcdCluster's UID, so creating it is a
//! compare-and-swap, and its identity names all the others. The founding then ends in one of two
//! ways, formed or abandoned, and the first founder's identity is written first either way.

use std::collections::BTreeSet;

use api::{Identity, Replay, State, names};

use crate::cluster::{Cluster, Ownership, ownership, quorum};
use crate::external::slots;
use crate::member::Member;
use crate::problem::{Problem, Wait};
use crate::steps::Step;
use crate::{Action, PodView, Seal, upkeep};

/// The next step of a cluster that has not formed. It adds the founders that have no objects yet.
pub fn step(cluster: &mut Cluster) -> Option<Step> {
    if cluster.has_formed() {
        if cluster.members.is_empty() && !cluster.has_other_sides() {
            cluster.halt(Problem::DataLost);
            return Some(Step::Settled);
        }
        return None;
    }
    if cluster.restore.is_some() && cluster.seen.images.operator.is_none() {
        cluster.halt(Problem::OperatorImageNotConfigured);
        return Some(Step::Settled);
    }
    let Some(identity) = cluster
        .members
        .first()
        .map(|member| member.identity.clone())
    else {
        return Some(begin(cluster));
    };
    if is_being_dropped(cluster) {
        return Some(abandon(&cluster.members[0]));
    }
    add_missing_founders(cluster, &identity);
    Some(Step::Wait(Wait::Founders))
}

pub fn is_being_dropped(cluster: &Cluster) -> bool {
    let first = cluster.members.first().filter(|_| !cluster.has_formed());
    first.is_some_and(|first| {
        cluster.is_abandoned() || (!can_form(cluster) && is_obsolete(cluster, &first.identity))
    })
}

fn begin(cluster: &mut Cluster) -> Step {
    let is_doomed = |owners| ownership(cluster.parent, owners) == Ownership::Doomed;
    if cluster
        .seen
        .objects
        .volumes
        .iter()
        .any(|volume| is_doomed(&volume.meta.owners))
    {
        cluster.halt(Problem::VolumesBeingDeleted);
    }
    let has_left = |it: &Member| {
        it.volume
            .filter(|volume| !volume.meta.is_deleting())
            .and(it.identity.cluster_id)
    };
    if let Some(id) = cluster
        .departed
        .iter()
        .find_map(has_left)
        .filter(|_| cluster.object.is_shared())
    {
        cluster.halt(Problem::ClusterLivesElsewhere(id));
    }
    // What is in the way may be this very cluster, made by another operator.
    cluster.halted |= !cluster.problems.is_empty();
    if cluster.halted || cluster.spec.replicas == 0 {
        return Step::Settled;
    }
    let source = cluster.birth();
    let count = if source.is_some() {
        1
    } else {
        cluster.wanted_voters()
    };
    let epoch = cluster
        .departed
        .iter()
        .map(|it| it.identity.epoch.saturating_add(1))
        .max()
        .unwrap_or(0);
    let name = |index: usize| {
        let entropy = names::digest(&format!("{index}/{epoch}/{}", cluster.parent.uid));
        names::member(cluster.parent.name, entropy)
    };
    let mut founders = BTreeSet::new();
    for index in 0.. {
        founders.insert(name(index));
        if founders.len() == count {
            break;
        }
    }
    let mut slots = slots::all(cluster);
    let mut identity = cluster.new_identity(&name(0));
    let mut peers = Vec::new();
    for founder in &founders {
        let placed = slots::place(cluster, founder, identity.clone(), slots.next());
        peers.push(format!("{founder}={}", placed.peer_url));
        if *founder == name(0) {
            identity = placed;
        }
    }
    let identity = Identity {
        epoch,
        ordinal: 0,
        state: State::Founding,
        peers: peers.join(","),
        replay: Some(Replay::Founded),
        ..identity
    };
    let note = match source {
        Some(source) => format!("Restoring {source} into {}", name(0)),
        None => format!(
            "Founding the cluster with {}",
            Vec::from_iter(founders).join(", ")
        ),
    };
    let first = upkeep::first_object(cluster, &name(0), &identity);
    Step::Do(vec![first, Action::normal("Founding", note)])
}

pub fn founders(identity: &Identity) -> impl Iterator<Item = (&str, &str)> {
    identity
        .peers
        .split(',')
        .filter_map(|pair| pair.split_once('='))
}

fn add_missing_founders(cluster: &mut Cluster, known: &Identity) {
    for (position, (name, peer_url)) in founders(known).enumerate() {
        if cluster.member(name).is_none() {
            let identity = Identity {
                ordinal: position as u32 + 1,
                peer_url: peer_url.into(),
                replace: false,
                ..known.clone()
            };
            // If its slot has been edited away, the founding is about to be dropped.
            let identity = match slots::all(cluster).find(|it| it.peer_url == peer_url) {
                None if known.slot.is_some() => continue,
                None => identity,
                slot => slots::place(cluster, name, identity, slot),
            };
            cluster.members.push(Member::new(name.into(), identity));
        }
    }
}

/// Enough founders run for the cluster to form at any moment.
pub fn can_form(cluster: &Cluster) -> bool {
    let runs = |member: &&Member| {
        member
            .lasting_pod()
            .is_some_and(|pod| pod.running_since.is_some())
    };
    let count = cluster
        .members
        .first()
        .map_or(0, |first| founders(&first.identity).count());
    cluster.members.iter().filter(runs).count() >= quorum(count)
}

/// The user has asked for something that new Pods alone cannot give.
fn is_obsolete(cluster: &Cluster, identity: &Identity) -> bool {
    let minor = |version| api::Version::parse(version).map(api::Version::minor);
    identity.born_from != cluster.birth()
        || founders(identity).count() > cluster.spec.replicas as usize
        || cluster.spec.join().is_some()
        || (identity.slot.is_some()
            && founders(identity).any(|(_, url)| slots::all(cluster).all(|it| it.peer_url != url)))
        || cluster.members.iter().any(|member| {
            member.identity.replace
                || slots::is_misplaced(cluster, member)
                || minor(&member.identity.version) != minor(&cluster.target.version)
                || crate::repair::has_wrong_volume(cluster, member)
        })
}

/// No client has been served, but a volume is still kept unless etcd provably never ran on it.
fn abandon(founder: &Member) -> Step {
    let is_unused = founder.pod.is_some_and(|pod| !pod.has_run)
        || founder
            .volume
            .is_none_or(|volume| volume.capacity_bytes.is_none());
    Step::Mark {
        member: founder.name.clone(),
        state: if is_unused {
            State::Retired
        } else {
            State::Quarantined
        },
        keep_volume: !is_unused,
        note: format!(
            "Dropping {}: the cluster has not formed, and is founded afresh",
            founder.name
        ),
    }
}

/// No founder is told to found any more, and too few might not have heard to make a quorum.
/// Nor does a member of an earlier founding still serve.
pub fn is_over(cluster: &Cluster) -> bool {
    let pods = || cluster.voters().filter_map(Member::lasting_pod);
    let is_founding = |pod: &PodView| {
        pod.meta
            .identity()
            .is_some_and(|it| it.state == State::Founding)
    };
    let unproven = pods()
        .filter(|pod| pod.seal != Seal::FromBirth && !pod.is_ready())
        .count();
    let is_rival = |old: &Member| {
        old.identity.cluster_id != cluster.id && old.pod.is_some_and(|pod| pod.serving)
    };
    !pods().any(is_founding)
        && !cluster.departed.iter().any(is_rival)
        && unproven < quorum(cluster.voter_count())
}
