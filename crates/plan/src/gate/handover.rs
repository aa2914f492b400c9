//! Moves leadership. A handover costs clients milliseconds; losing the leader costs an election.

use api::Reason;

use crate::assess::outdated::wants_replacement;
use crate::assess::{Assessment, diagnosis, outdated};
use crate::facts::{Member, Voter};
use crate::output::{Action, Call, Chain};

/// None if the voter does not lead, cannot be asked, or no other voter could take over.
pub fn away_from(cluster: &Assessment, voter: Voter) -> Option<Chain> {
    if voter.id() != cluster.leader || !voter.can_hand_over() {
        return None;
    }
    let external = || {
        let mut others = cluster.external_voters().map(Voter::External);
        others.find(|it| it.can_lead() && it.id() != voter.id())
    };
    between(
        voter,
        transferee(cluster, voter)
            .map(Voter::Own)
            .or_else(external)?,
    )
}

/// The best of ours is one that stays where it is, and has been updated already.
pub fn transferee<'a>(cluster: &'a Assessment, leader: Voter) -> Option<&'a Member<'a>> {
    let able = cluster
        .all_voters()
        .filter(|it| it.can_lead() && it.id() != leader.id());
    able.filter_map(Voter::own).min_by_key(|other| {
        (
            diagnosis::is_leaving_node(cluster, other),
            wants_replacement(cluster, other) || outdated::is_outdated(cluster, other),
        )
    })
}

/// None for an external leader that has not answered.
pub fn between(leader: Voter, transferee: Voter) -> Option<Chain> {
    let note = format!(
        "Moved leadership from {} to {}",
        leader.name(),
        transferee.name()
    );
    let call = Action::Etcd {
        via: leader.endpoint()?,
        member: transferee.name(),
        call: Call::MoveLeader(transferee.id()?),
    };
    Some(vec![call, Action::normal(Reason::LeaderMoved, note)])
}
