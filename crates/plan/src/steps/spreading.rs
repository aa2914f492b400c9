//! Begins, gives up and forgets the move of a member out of a crowd. `resize.rs` carries it out.

use api::{Reason, names};

use crate::assess::spread::{self, Move};
use crate::assess::{Assessment, absence, defrag, diagnosis, outdated};
use crate::facts::Member;
use crate::output::{Action, Edit};
use crate::steps::Step;

/// However short `unreachableAfter` is, a successor may take this long to get its Pod.
const START_SECONDS: i64 = 120;

pub fn step(cluster: &Assessment) -> Option<Step> {
    match spread::recorded(cluster) {
        Some(last) if cluster.member(&last.member).is_none() => {
            Some(Step::Do(vec![record(cluster, None)]))
        }
        Some(last) if !last.given_up => give_up(cluster, last),
        _ => begin(cluster),
    }
}

fn record(cluster: &Assessment, it: Option<Move>) -> Action {
    let text = it.map(|it| serde_json::json!(it).to_string());
    let edit = Edit::Annotations(vec![(names::MOVE_MEMBER_ANNOTATION, text)]);
    Action::Edit(cluster.target_of_self(), vec![edit])
}

fn begin(cluster: &Assessment) -> Option<Step> {
    let (member, crowd) = spread::next(cluster, &cluster.goal)?;
    let has_other_plans = |it: &Member| {
        (cluster.window.is_open && outdated::is_outdated(cluster, it))
            || outdated::wants_replacement(cluster, it)
            || diagnosis::is_leaving_node(cluster, it)
    };
    let is_at_rest = cluster.is_whole()
        && cluster.claim.is_none()
        && cluster.problems.is_empty()
        && !cluster.object.is_shared()
        && !cluster.certificates.forbid_restarts
        && !defrag::is_under_way(cluster)
        && !cluster.members.iter().any(has_other_plans);
    let ordinals = cluster.members.iter().map(|it| it.identity.ordinal);
    let begun = Move {
        member: member.name.clone(),
        ordinal: ordinals.max()?.saturating_add(1),
        since: cluster.seen.now.as_second(),
        given_up: false,
    };
    let note = format!(
        "Replacing {} by a member elsewhere, since {} holds a quorum",
        member.name, crowd.place
    );
    (is_at_rest && diagnosis::repair_is_enabled(cluster)).then(|| {
        Step::Do(vec![
            record(cluster, Some(begun)),
            Action::normal(Reason::MemberMoving, note),
        ])
    })
}

/// No one asked for the move, so it must not keep the cluster from being Ready for long.
fn give_up(cluster: &Assessment, last: Move) -> Option<Step> {
    let successor = cluster
        .members
        .iter()
        .rfind(|it| it.identity.ordinal >= last.ordinal);
    if successor.is_some_and(|it| it.is_voter() || it.pod.is_some_and(|it| it.has_run)) {
        return None;
    }
    let is_for_a_new_member = |subject: &str| {
        successor.is_some_and(|it| it.name == subject)
            || (successor.is_none() && names::member_of_volume(subject).is_some())
    };
    let refusal = cluster
        .seen
        .failures
        .iter()
        .find(|it| it.refused && is_for_a_new_member(&it.subject));
    let is_overdue = cluster.seen.now.as_second() - last.since
        >= diagnosis::patience_seconds(cluster).max(START_SECONDS);
    let why = match (refusal, successor) {
        (Some(refusal), _) => refusal.message.clone(),
        _ if !is_overdue => return None,
        (None, Some(successor)) => absence::ailment(cluster, successor),
        (None, None) => "no successor could be added".into(),
    };
    let note = format!(
        "{} stays where it is, for a day or until a node comes: {why}",
        last.member
    );
    let given_up = Move {
        since: cluster.seen.now.as_second(),
        given_up: true,
        ..last
    };
    Some(Step::Do(vec![
        record(cluster, Some(given_up)),
        Action::warning(Reason::MemberNotMoved, note),
    ]))
}
