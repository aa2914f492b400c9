//! Moves a member out of a node or a zone that holds a quorum, by giving it a successor elsewhere.

use api::names;
use pod::metadata::annotation;
use serde::{Deserialize, Serialize};

use crate::assess::{Goal, fit};
use crate::facts::places::{self, Crowd};
use crate::facts::{Facts, Member};

/// A node that has just come may be about to go again, or still lack its storage driver.
const SETTLE_SECONDS: i64 = 30;

/// After a move that found no room, unless a node has come since.
const RETRY_SECONDS: i64 = 24 * 3600;

/// The annotation `spreading`, which is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    pub member: String,
    /// The lowest that its successor can have.
    pub ordinal: u32,
    /// In Unix seconds.
    pub since: i64,
    #[serde(default)]
    pub given_up: bool,
}

pub fn recorded(cluster: &Facts) -> Option<Move> {
    serde_json::from_str(annotation(
        &cluster.object.metadata,
        names::MOVE_MEMBER_ANNOTATION,
    )?)
    .ok()
}

pub fn is_moving(cluster: &Facts, member: &Member) -> bool {
    recorded(cluster).is_some_and(|it| it.member == member.name && !it.given_up)
}

/// Whether the spec draws the members together, or turns their keeping apart off.
pub fn is_declined(goal: &Goal) -> bool {
    let affinity = pod::placement::demands(&goal.settings).affinity;
    affinity.is_some_and(|it| {
        let nodes = it.node_affinity.as_ref();
        it == Default::default()
            || it.pod_affinity.is_some()
            || nodes.is_some_and(|it| {
                it.preferred_during_scheduling_ignored_during_execution
                    .is_some()
            })
    })
}

/// The places where one more voter would make as large a crowd as this one.
pub fn full_places(cluster: &Facts, crowd: &Crowd) -> Vec<String> {
    let counts = places::counts(cluster, crowd.key).into_iter();
    let full = counts.filter(|(_, voters)| voters + 1 >= crowd.voters);
    full.map(|(place, _)| place.into()).collect()
}

/// The first crowd that some node could relieve, and when the newest such node became Ready.
pub fn relievable<'a>(cluster: &Facts<'a>, goal: &Goal) -> Option<(Crowd<'a>, i64)> {
    places::crowds(cluster).find_map(|crowd| {
        let (full, pod) = (
            full_places(cluster, &crowd),
            pod::placement::demands(&goal.settings),
        );
        let nodes = cluster.seen.all_nodes.iter().filter(|(name, node)| {
            node.labels
                .get(crowd.key)
                .is_some_and(|it| !full.contains(it))
                && fit::has_room(&pod, name, node)
        });
        let ready = nodes.filter_map(|(_, it)| Some(it.ready_since?.as_second()));
        let newest = ready
            .filter(|it| cluster.seen.now.as_second() - it >= SETTLE_SECONDS)
            .max()?;
        Some((crowd, newest))
    })
}

/// The member to move now, if the cluster has nothing else to do.
pub fn next<'a>(cluster: &'a Facts, goal: &Goal) -> Option<(&'a Member<'a>, Crowd<'a>)> {
    let (crowd, room_since) = relievable(cluster, goal).filter(|_| !is_declined(goal))?;
    let is_too_soon = recorded(cluster).is_some_and(|last| {
        room_since <= last.since && cluster.seen.now.as_second() - last.since < RETRY_SECONDS
    });
    let movable = cluster.voters().filter(|it| {
        places::place(cluster, it, crowd.key) == Some(crowd.place) && is_movable(it) && !is_too_soon
    });
    let member = movable.max_by_key(|it| {
        (
            places::crowding(cluster, it),
            !cluster.is_leader(it),
            it.identity.ordinal,
        )
    })?;
    Some((member, crowd))
}

/// A Pod from an earlier release is left running, so that an upgrade of the operator moves no one.
pub fn is_movable(member: &Member) -> bool {
    member.pod.is_some_and(|it| it.start_tasks.is_some()) && !member.obstructed
}
