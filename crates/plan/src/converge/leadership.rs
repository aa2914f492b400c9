//! Moves leadership when an annotation asks for it, ahead of a drain, and past a broken link.

use api::{Reason, names};
use pod::metadata::annotation;

use crate::assess::{Assessment, diagnosis, stalls};
use crate::facts::{Member, Voter};
use crate::gate::handover;
use crate::output::{Action, Chain, Edit};

/// The request is spent by its first try, so that it never moves a leader at some later time.
pub fn on_request(cluster: &Assessment) -> Option<Chain> {
    let asked = annotation(&cluster.object.metadata, names::MOVE_LEADER_ANNOTATION)?.trim();
    if cluster.claim.is_some() && cluster.member_list.is_some() && cluster.mode.may_take_steps {
        return None;
    }
    let spend = Edit::Annotations(vec![(names::MOVE_LEADER_ANNOTATION, None)]);
    let outcome = asked_handover(cluster, asked).unwrap_or_else(|why| {
        vec![Action::warning(
            Reason::LeaderNotMoved,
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

fn asked_handover(cluster: &Assessment, asked: &str) -> Result<Chain, String> {
    if !cluster.mode.may_take_steps {
        return Err("the cluster is suspended, blocked or being recovered".into());
    }
    let leader = cluster
        .leading_voter()
        .filter(|it| it.can_hand_over())
        .ok_or("no leader answers")?;
    let is_able = |it: &&Member| it.is_voter() && Voter::Own(it).can_lead();
    let transferee = match asked {
        "" => handover::transferee(cluster, leader).ok_or("no other member is a healthy voter")?,
        _ if asked == leader.name() => return Err(format!("{asked} leads already")),
        _ => cluster
            .member(asked)
            .filter(is_able)
            .ok_or(format!("{asked:.80} is no healthy voter of this cluster"))?,
    };
    handover::between(leader, Voter::Own(transferee)).ok_or("no leader answers".into())
}

pub fn off_draining_node(cluster: &Assessment) -> Option<Chain> {
    let is_leaving = |it: &Member| diagnosis::is_leaving_node(cluster, it);
    let leader = cluster
        .leading_voter()
        .filter(|it| it.is_in_quorum() && it.own().is_some_and(is_leaving))?;
    let transferee = handover::transferee(cluster, leader)
        .filter(|it| cluster.claim.is_none() && !is_leaving(it))?;
    handover::between(leader, Voter::Own(transferee))
}

/// A follower that has lost its link to the leader may still reach another voter.
pub fn towards_stalled_member(cluster: &Assessment) -> Option<Chain> {
    let may_move = cluster.claim.is_none() && diagnosis::repair_is_enabled(cluster);
    let next = stalls::leader_to_try(cluster).filter(|it| may_move && !cluster.is_leader(it))?;
    let leader = cluster.leading_voter().filter(|it| it.can_hand_over())?;
    handover::between(leader, Some(Voter::Own(next)).filter(|it| it.can_lead())?)
}
