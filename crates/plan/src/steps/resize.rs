//! Brings the number of members to the spec's, and gives a member its successor.

use api::{Claim, Reason, State, names};

use crate::assess::outdated::wants_replacement;
use crate::assess::{Assessment, desired, diagnosis, fit, join, outdated, spread, versions};
use crate::facts::{Member, places, quorum, slots};
use crate::output::{Action, Call, Wait};
use crate::steps::{Step, calls, removal};

pub fn step(cluster: &Assessment) -> Option<Step> {
    if cluster.certificates.forbid_restarts {
        return None;
    }
    let is_claimed = |member: &Member| matches!(&cluster.claim, Some(Claim::Remove { member: name, .. }) if *name == member.name);
    let stays = |member: &&Member| member.state() < State::Leaving && !is_claimed(member);
    let voters = cluster.voters().filter(stays);
    let (count, wanted) = (voters.clone().count(), cluster.wanted_voters());
    // The successor of a working member comes first, so that redundancy never drops.
    let surges = cluster.replicas() > 0
        && voters
            .clone()
            .any(|voter| wants_replacement(cluster, voter));
    let has_room = count < wanted + usize::from(surges);

    let is_joining = |member: &&Member| match member.entry {
        Some(entry) => entry.learner,
        None => member.state() == State::Joining && member.identity.member_id.is_none(),
    };
    let mut joiners: Vec<_> = cluster
        .members
        .iter()
        .filter(stays)
        .filter(is_joining)
        .collect();
    joiners.sort_by_key(|member| member.entry.is_none());
    if let Some(spare) = joiners.get(usize::from(has_room)) {
        return Some(removal::remove(
            cluster,
            spare,
            false,
            "is no longer needed",
        ));
    }
    let in_the_way = voters.clone().filter(|it| {
        count == wanted
            && wants_replacement(cluster, it)
            && (cluster.window.is_open
                || outdated::must_be_replaced(cluster, it)
                || !voters
                    .clone()
                    .any(|other| outdated::must_be_replaced(cluster, other)))
            && !it.obstructed
            && !diagnosis::is_leaving_node(cluster, it)
            && (!cluster.cannot_return.contains_key(&it.name)
                || fit::frees_a_place(cluster, &cluster.goal, it))
            && !spread::is_moving(cluster, it)
    });
    let in_the_way = in_the_way.min_by_key(|it| (!it.is_down(), cluster.is_leader(it)));
    // Where there is a node or a slot for each member and no more, the old one must go first after
    // all.
    let make_way = |old| {
        (count + cluster.external_voters().count() > 2)
            .then(|| removal::remove(cluster, old, false, "is in the way of its successor"))
    };
    if let Some(joiner) = joiners.first() {
        if let Some(old) = in_the_way.filter(|_| diagnosis::is_crowded_out(cluster, joiner)) {
            return Some(make_way(old).unwrap_or(Step::Wait(Wait::Room(joiner.name.clone()))));
        }
        return Some(admit(cluster, joiner));
    }
    if has_room {
        if join::recent_failure(cluster).is_some() || slots::check(cluster).is_err() {
            return None;
        }
        if cluster.spec.advertise.is_some() && slots::free(cluster).is_none() {
            let is_about_to_be_free = cluster.departed.iter().any(|it| it.pod.is_some());
            let old = in_the_way.filter(|_| !is_about_to_be_free);
            return Some(old.and_then(make_way).unwrap_or(Step::Wait(Wait::Slot)));
        }
        return Some(reserve(cluster));
    }
    // The only voter cannot stop for a pause while a learner depends on it.
    if cluster.replicas() == 0
        && cluster.voter_count() == 1
        && count == 1
        && let Some(wait) = other_learner(cluster)
    {
        return Some(wait);
    }
    let surplus = voters.filter(|voter| count > wanted && !voter.obstructed);
    let last_in = surplus.max_by_key(|it| {
        // This very plan may be the one that writes its request down.
        let is_replaced =
            wants_replacement(cluster, it) || it.object.is_some_and(|it| it.meta.is_deleting());
        (
            it.is_down(),
            // Or else one request would let all that waits for a window through.
            !cluster.window.is_open && outdated::must_be_replaced(cluster, it),
            is_replaced,
            places::crowding(cluster, it),
            is_replaced && !cluster.is_leader(it),
            it.identity.ordinal,
        )
    })?;
    Some(removal::remove(
        cluster,
        last_in,
        false,
        "is no longer needed",
    ))
}

/// The name is stored before etcd hears of it, so that a lost reply leaves no stranger behind.
fn reserve(cluster: &Assessment) -> Step {
    let name = names::member(cluster.parent.name, cluster.seen.entropy);
    let settings = &cluster.goal.settings;
    let first = desired::first_object(
        cluster,
        settings,
        &name,
        &cluster.new_identity(&name, &settings.version),
    );
    let misfit = cluster
        .voters()
        .filter(|it| outdated::is_due(cluster, it))
        .find_map(|it| {
            let why = cluster.cannot_return.get(&it.name)?;
            Some(format!(
                ", since a new Pod of {} could not run where it is: {why}",
                it.name
            ))
        });
    let note = format!("Adding member {name}{}", misfit.unwrap_or_default());
    Step::Do(vec![first, Action::normal(Reason::MemberCreated, note)])
}

fn other_learner(cluster: &Assessment) -> Option<Step> {
    let other = cluster.strangers.iter().find(|it| it.entry.learner)?.entry;
    Some(Step::Wait(Wait::OtherLearner(
        other.id,
        other.peer_url.clone(),
    )))
}

fn admit(cluster: &Assessment, joiner: &Member) -> Step {
    let name = &joiner.name;
    let Some(entry) = joiner.entry else {
        // Only the one learner has yet to publish its name, so no two members can get the same.
        if let Some(wait) = other_learner(cluster) {
            return wait;
        }
        if cluster
            .strangers
            .iter()
            .any(|it| it.entry.name == *name || it.entry.peer_url == joiner.identity.peer_url)
        {
            return removal::remove(
                cluster,
                joiner,
                false,
                "has the name or the URL of an external member",
            );
        }
        // A creation that landed late, in a slot that has been filled since.
        let mut entries = cluster.members.iter().filter_map(|it| it.entry);
        if entries.any(|it| it.peer_url == joiner.identity.peer_url) {
            return removal::remove(cluster, joiner, false, "has the slot of another member");
        }
        // etcd refuses, however often it is asked, unless those that run could outvote the rest.
        let stopped = || {
            cluster
                .voters()
                .filter(|voter| voter.is_down() && !voter.answers())
        };
        let voters = cluster.voter_count();
        if let Some(other) = stopped()
            .next()
            .filter(|_| voters - stopped().count() < quorum(voters + 1))
        {
            return Step::Wait(Wait::Admission {
                member: name.clone(),
                other: other.name.clone(),
            });
        }
        let peer_url = joiner.identity.peer_url.clone();
        let mut step = calls::call(
            cluster,
            name,
            Call::AddLearner { peer_url },
            Reason::LearnerAdded,
            format!("Added {name} to etcd as a learner"),
        );
        if let Step::Do(chain) = &mut step
            && versions::may_hide_downgrade(cluster)
        {
            chain.splice(
                ..0,
                cluster.etcd_action(cluster.parent.name, Call::CancelDowngrade),
            );
        }
        return step;
    };
    // etcd would promote a dead learner, so it must itself show that it has caught up just now.
    if !cluster.has_caught_up(joiner) || !desired::is_sealed_throughout(joiner) {
        return Step::Wait(Wait::Learner(name.clone()));
    }
    // A sole voter may be defragmented while it leads, which would stall a second voter too.
    if let Some(claim @ Claim::Defrag { started: true, .. }) = &cluster.claim {
        return Step::Wait(Wait::Defragmenting(claim.member().into()));
    }
    calls::call(
        cluster,
        name,
        Call::Promote(entry.id),
        Reason::MemberPromoted,
        format!("Promoted {name} to a voter"),
    )
}
