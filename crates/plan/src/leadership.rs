//! Moves leadership when an annotation asks for it.

use api::{State, names};
use pod::metadata::annotation;

use crate::cluster::Cluster;
use crate::member::Member;
use crate::{Action, Chain, Edit, gate};

/// The request is spent by its first try, so that it never moves a leader at some later time.
pub fn on_request(cluster: &Cluster) -> Option<Chain> {
    let asked = annotation(&cluster.object.metadata, names::MOVE_LEADER_ANNOTATION)?.trim();
    if cluster.claim.is_some() && cluster.roster.is_some() && cluster.may_take_steps() {
        return None;
    }
    let spend = Edit::Annotations(vec![(names::MOVE_LEADER_ANNOTATION, None)]);
    let outcome = handover(cluster, asked).unwrap_or_else(|why| {
        vec![Action::warning(
            "LeaderNotMoved",
            format!("Leadership stays where it is: {why}"),
        )]
    });
    Some(
        [
            vec![Action::Edit(cluster.target_of_self(), vec![spend])],
            outcome,
        ]
        .concat(),
    )
}

fn handover(cluster: &Cluster, asked: &str) -> Result<Chain, String> {
    if !cluster.may_take_steps() {
        return Err("the cluster is suspended, blocked or being recovered".into());
    }
    let own = cluster
        .voters()
        .find(|it| cluster.is_leader(it) && it.is_in_quorum());
    let other = cluster
        .external_voters()
        .find(|it| cluster.leader == Some(it.entry.id));
    let (via, leader) = own
        .map(|it| (it.name.as_str(), it.name.clone()))
        .or_else(|| Some((other?.answer?.0, other?.name())))
        .ok_or("no leader answers")?;
    let is_able = |it: &&Member| {
        it.is_voter() && it.is_healthy() && it.state() == State::Sealed && !it.identity.miscounts
    };
    let heir = match asked {
        "" => gate::heir(cluster, &leader).ok_or("no other member is a healthy voter")?,
        _ if asked == leader => return Err(format!("{leader} leads already")),
        _ => cluster
            .member(asked)
            .filter(is_able)
            .ok_or(format!("{asked:.80} is no healthy voter of this cluster"))?,
    };
    let id = heir.entry.ok_or("etcd does not list the new leader")?.id;
    Ok(gate::handover(via, &leader, &heir.name, id))
}
