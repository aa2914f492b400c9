//! Picks the founding that is current.

use std::collections::BTreeMap;

use api::{Id, Identity, State};
use pod::Parent;

use crate::facts::ownership::ownership;
use crate::facts::{Facts, Member, Ownership, ownership, quorum};
use crate::input::{PodView, Seal};
use crate::output::Problem;

#[derive(Default)]
pub struct Founding<'a> {
    pub id: Option<Id>,
    pub members: Vec<Member<'a>>,
    pub departed: Vec<Member<'a>>,
}

/// Volumes of several foundings can share the name. One that formed beats one that never did,
/// then the newest epoch wins, then the one in use.
pub fn choose<'a>(parent: Parent, all: Vec<Member<'a>>) -> Result<Founding<'a>, Problem> {
    let mut foundings: BTreeMap<(u32, &str), (bool, u32, bool)> = BTreeMap::new();
    for member in all.iter().filter(|member| !member.has_departed()) {
        let Identity {
            epoch,
            token,
            cluster_id,
            ..
        } = &member.identity;
        let rank = foundings
            .entry((*epoch, token))
            .or_insert((false, *epoch, false));
        rank.0 |= cluster_id.is_some() || member.state() >= State::Sealed;
        rank.2 |= ownership::is_attached(parent, member);
    }
    let best = foundings.values().max().copied();
    // Volumes that have merely turned up never displace a cluster that runs, unless they were
    // recovered from it.
    let is_displaced = |member: &Member| {
        let id = member.identity.cluster_id;
        let is_ours = |pod: &PodView| ownership(parent, &pod.meta.owners) == Ownership::Ours;
        member.state() == State::Sealed
            && member.pod.is_some_and(is_ours)
            && best.is_some_and(|(.., is_attached)| !is_attached)
            && id.is_some()
            && !all
                .iter()
                .any(|successor| successor.identity.ancestor == id)
    };
    let displaced = Vec::from_iter(
        all.iter()
            .filter(|it| is_displaced(it))
            .map(|it| &it.identity),
    );
    foundings.retain(|(epoch, token), rank| {
        Some(*rank) == best
            || displaced
                .iter()
                .any(|it| it.epoch == *epoch && it.token == *token)
    });
    if foundings.len() > 1 && best.is_some_and(|(formed, ..)| formed) {
        let tokens: Vec<_> = foundings.keys().map(|(_, token)| *token).collect();
        return Err(Problem::AmbiguousVolumes {
            tokens: tokens.join(" and "),
        });
    }
    let chosen = foundings
        .keys()
        .next()
        .map(|(epoch, token)| (*epoch, token.to_string()));
    let is_chosen = |it: &Identity| {
        chosen
            .as_ref()
            .is_some_and(|(epoch, token)| it.epoch == *epoch && it.token == *token)
    };
    let id = all
        .iter()
        .filter(|it| is_chosen(&it.identity))
        .find_map(|it| it.identity.cluster_id);
    let (mut members, departed): (Vec<_>, _) = all
        .into_iter()
        .partition(|it| is_chosen(&it.identity) && !it.has_departed());
    members.sort_by_key(|member| member.identity.ordinal);
    Ok(Founding {
        id,
        members,
        departed,
    })
}

pub fn founders(identity: &Identity) -> impl Iterator<Item = (&str, &str)> {
    identity
        .peers
        .split(',')
        .filter_map(|pair| pair.split_once('='))
}

/// Enough founders run for the cluster to form at any moment.
pub fn can_form(cluster: &Facts) -> bool {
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

/// No founder is told to found any more, and too few might not have heard to make a quorum.
/// Nor does a member of an earlier founding still serve.
pub fn is_over(cluster: &Facts) -> bool {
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
