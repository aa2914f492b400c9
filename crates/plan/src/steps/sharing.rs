//! The steps of a cluster that shares its etcd with members that others run.

use api::{Claim, Reason, names};

use crate::assess::{Assessment, JoinFailure, join};
use crate::facts::{External, Member, Voter};
use crate::gate;
use crate::output::{Action, Call, Chain, Edit};
use crate::steps::{Step, calls, removal};

/// etcd has room for one learner, so ours must not hold that place from others for ever.
pub fn give_up_join(cluster: &Assessment) -> Option<Step> {
    let is_learner = |it: &&Member| it.entry.is_some_and(|entry| entry.learner) && !it.obstructed;
    let learner = cluster
        .members
        .iter()
        .find(is_learner)
        .filter(|_| cluster.has_other_sides())?;
    if JoinFailure::of(cluster).is_some_and(|it| it.member == learner.name) {
        return Some(removal::remove(cluster, learner, false, "could not join"));
    }
    let failure = JoinFailure {
        member: learner.name.clone(),
        generation: cluster.object.metadata.generation.unwrap_or_default(),
        at: cluster.seen.now.as_second(),
        why: join::hopeless(cluster, learner)?,
    };
    Some(Step::Do(record_join_failure(
        cluster,
        Some(serde_json::json!(failure).to_string()),
    )))
}

pub fn record_join_failure(cluster: &Assessment, text: Option<String>) -> Chain {
    let edit = Edit::Annotations(vec![(names::JOIN_FAILURE_ANNOTATION, text)]);
    vec![Action::Edit(cluster.target_of_self(), vec![edit])]
}

/// Takes out the members that `externalMembers.retire` names: a learner, which keeps ours from
/// joining, then the one that has been claimed, then those that are silent, and the leader last.
pub fn retire(cluster: &Assessment) -> Option<Step> {
    let is_due = |it: &&External| {
        it.is_claimed(cluster)
            || (it.is_to_retire(cluster) && (cluster.replicas() > 0 || it.entry.learner))
    };
    let external = cluster.strangers.iter().filter(is_due).min_by_key(|it| {
        (
            !it.entry.learner,
            !it.is_claimed(cluster),
            it.is_healthy(),
            cluster.leader == Some(it.entry.id),
        )
    })?;
    let (member, id) = (external.name(), external.entry.id);
    let note = format!("Removed the external member {member} from etcd");
    if external.entry.learner {
        return Some(calls::call(
            cluster,
            &member,
            Call::RemoveLearner(id),
            Reason::MemberRetired,
            note,
        ));
    }
    let answer = gate::request(
        cluster,
        Voter::External(external),
        Claim::Retire { member, id },
    );
    let news = Action::normal(Reason::MemberRetired, note);
    Some(Step::gated(answer, |permit| {
        Step::disrupt(cluster, permit, vec![news])
    }))
}
