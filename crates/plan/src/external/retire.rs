//! Takes out the members that `externalMembers.retire` names, one at a time.

use api::{Claim, Id};

use super::{External, lock};
use crate::cluster::{Cluster, quorum};
use crate::problem::Wait;
use crate::steps::{self, Step};
use crate::{Action, Call, Edit, consistency, defrag, gate};

fn is_named(cluster: &Cluster, external: &External) -> bool {
    let mut named = cluster
        .spec
        .external_members
        .iter()
        .flat_map(|it| &it.retire)
        .map(|it| it.trim());
    named.any(|it| {
        !it.is_empty() && (it == external.entry.name || Id::typed(it) == Some(external.entry.id))
    })
}

fn is_claimed(cluster: &Cluster, external: &External) -> bool {
    matches!(cluster.claim, Some(Claim::Retire { id, .. }) if id == external.entry.id)
}

/// The one that has been claimed, then those that are silent, and the leader last.
pub fn step(cluster: &Cluster) -> Option<Step> {
    let due = cluster
        .strangers
        .iter()
        .filter(|it| is_claimed(cluster, it) || (is_named(cluster, it) && cluster.replicas() > 0));
    let external = due.min_by_key(|it| {
        (
            !is_claimed(cluster, it),
            !it.entry.learner,
            it.is_healthy(),
            cluster.leader == Some(it.entry.id),
        )
    })?;
    let (name, id) = (external.name(), external.entry.id);
    if !external.entry.learner
        && let Some(step) = hold(cluster, external)
    {
        return Some(step);
    }
    let note = format!("Removed the external member {name} from etcd");
    Some(steps::call(
        cluster,
        &name,
        Call::Remove(id),
        "MemberRetired",
        note,
    ))
}

fn hold(cluster: &Cluster, external: &External) -> Option<Step> {
    let (name, id) = (external.name(), external.entry.id);
    if let Some(other) = cluster
        .claim
        .as_ref()
        .filter(|_| !is_claimed(cluster, external))
    {
        return Some(Step::Wait(Wait::Claimed(other.member().into())));
    }
    if let Err(wait) = rest_can_carry_on(cluster, external) {
        return Some(Step::Wait(wait));
    }
    if !cluster.seen.has_turn && external.is_healthy() {
        return Some(Step::Wait(Wait::Turn));
    }
    if let Some(step) = lock::hold(cluster, external.entry) {
        return Some(step);
    }
    if let Some((url, _)) = external.answer.filter(|_| cluster.leader == Some(id)) {
        let heir = gate::heir(cluster, &name)?;
        return Some(Step::Do(gate::handover(
            url,
            &name,
            &heir.name,
            heir.entry?.id,
        )));
    }
    let claim = Edit::Claim(Some(Claim::Retire { member: name, id }));
    cluster
        .claim
        .is_none()
        .then(|| Step::Do(vec![Action::Edit(cluster.target_of_self(), vec![claim])]))
}

/// One that is silent may be what keeps our members from joining, so it need not wait for them all.
fn rest_can_carry_on(cluster: &Cluster, external: &External) -> Result<(), Wait> {
    let ready = cluster
        .voters()
        .filter(|it| it.is_ready() && !defrag::is_claimed(cluster, it))
        .count();
    let needed = match external.is_healthy() && !is_claimed(cluster, external) {
        true => cluster.wanted_voters(),
        false => 1,
    };
    if ready < needed.max(cluster.voters().count()) {
        return Err(Wait::OwnVoters(external.name()));
    }
    if consistency::has_no_majority(cluster) {
        return Err(Wait::Agreement);
    }
    let others = cluster
        .external_voters()
        .filter(|it| it.entry.id != external.entry.id);
    let healthy = ready + others.clone().filter(|it| it.is_healthy()).count();
    let may_go = |other: &External| {
        other.is_healthy() || (!external.is_healthy() && is_named(cluster, other))
    };
    match others.clone().find(|other| !may_go(other)) {
        Some(other) => Err(Wait::OtherVoter {
            member: external.name(),
            other: other.name(),
        }),
        None if healthy < quorum(cluster.voter_count() - 1) => Err(Wait::Quorum),
        None => Ok(()),
    }
}
