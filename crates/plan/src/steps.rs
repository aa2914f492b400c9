//! Chooses the one change to etcd's membership, or the one restart, that comes next.

use api::{Claim, State, names};

use crate::cluster::{Cluster, quorum};
use crate::external::{join, retire, slots};
use crate::member::Member;
use crate::problem::Wait;
use crate::repair::{self, wants_replacement};
use crate::voters::{self, miscount, replay};
use crate::{
    Action, Call, Chain, Kind, Target, consistency, defrag, drain, gate, growth, network, space,
    upkeep, versions,
};

#[derive(Clone, Debug)]
pub enum Step {
    Do(Chain),
    /// Write down where a member is going, before it goes there.
    Mark {
        member: String,
        state: State,
        keep_volume: bool,
        note: String,
    },
    /// Give a member the cluster's settings, for its next Pod.
    Retarget(String),
    Wait(Wait),
    Settled,
}

impl Step {
    /// It waits only for the operator's own work in the background, and a step follows at once.
    pub fn is_brief_wait(&self) -> bool {
        matches!(self, Self::Wait(Wait::Flush { .. } | Wait::VoterCheck(_)))
    }
}

/// Long enough for a Pod that was merely recreated to come back.
const RESTART_SECONDS: i64 = 30;

/// The most urgent step that can be taken now, so that a long wait never starves a repair.
pub fn next(cluster: &Cluster) -> Step {
    if let Some(release) = gate::release(cluster) {
        return release;
    }
    let defragmenting = match defrag::proceed(cluster) {
        Some(Step::Do(chain)) => return Step::Do(chain),
        waiting => waiting,
    };
    if cluster.is_paused() {
        return Step::Settled;
    }
    if cluster.roster.is_none() {
        return defragmenting.unwrap_or(Step::Wait(Wait::Quorum));
    }
    if let Some(step) = miscount::step(cluster) {
        return step;
    }
    let members = || cluster.members.iter().filter(|member| !member.obstructed);
    // A resize could copy the wrong data, or remove the only right copy.
    let planned = std::iter::once_with(|| match consistency::is_in_doubt(cluster) {
        true => [Some(Step::Wait(Wait::Agreement)), None, None],
        // Neither a new Pod nor a restarted one could join.
        false if cluster.certificates.forbid_restarts => [None, None, defrag::step(cluster)],
        false => [resize(cluster), roll(cluster), defrag::step(cluster)],
    });
    let candidates = (defragmenting.into_iter())
        .chain(drop_stray_learner(cluster))
        .chain(members().filter_map(|member| finish_removal(cluster, member)))
        .chain(members().filter_map(|member| remove_if_broken(cluster, member)))
        .chain(join::give_up(cluster))
        .chain(retire::step(cluster))
        .chain(disarm(cluster))
        .chain(space::disarm(cluster))
        .chain(versions::step(cluster))
        .chain(finish_restart(cluster).filter(|_| !cluster.certificates.forbid_restarts))
        .chain(planned.flatten().flatten())
        .chain(members().filter_map(|member| growth::awaited(cluster, member)));
    let mut first_wait = None;
    for step in candidates {
        match step {
            // A flush runs only while it is the wait that is reported, and it is soon over.
            Step::Wait(Wait::Flush { .. }) => return step,
            // It gets in the queue only by saying so.
            Step::Wait(Wait::Turn) => first_wait = Some(step),
            Step::Wait(_) => _ = first_wait.get_or_insert(step),
            step => return step,
        }
    }
    first_wait.unwrap_or(Step::Settled)
}

/// Whom to ask: the leader if it can be reached, and never the subject itself.
pub fn via<'a>(cluster: &'a Cluster, member: &str) -> Option<&'a str> {
    let own = cluster
        .voters()
        .filter(|voter| voter.name != member && voter.is_healthy());
    let others = cluster
        .external_voters()
        .filter(|it| it.name() != member && it.is_healthy());
    let others = others.filter_map(|it| Some((it.answer?.0, cluster.leader == Some(it.entry.id))));
    let (via, _) = others
        .chain(own.map(|it| (it.name.as_str(), cluster.is_leader(it))))
        .max_by_key(|(_, leads)| *leads)?;
    Some(via)
}

pub fn request(cluster: &Cluster, member: &str, call: Call) -> Option<Action> {
    Some(Action::Etcd {
        via: via(cluster, member)?.into(),
        member: member.into(),
        call,
    })
}

pub fn call(
    cluster: &Cluster,
    member: &str,
    call: Call,
    reason: &'static str,
    note: String,
) -> Step {
    if let Some(wait) = voters::hold_call(cluster, &call) {
        return Step::Wait(wait);
    }
    match request(cluster, member, call) {
        Some(request) => Step::Do(vec![request, Action::normal(reason, note)]),
        None => Step::Wait(Wait::Quorum),
    }
}

/// etcd admits one learner, so a stray one would block every join.
fn drop_stray_learner(cluster: &Cluster) -> Option<Step> {
    let stray = cluster
        .strangers
        .iter()
        .find(|it| {
            it.entry.learner && (!cluster.object.is_shared() || cluster.is_orphan(it.entry))
        })?
        .entry;
    let note = format!(
        "Removed the learner at {}, which is no member of this cluster",
        stray.peer_url
    );
    Some(call(
        cluster,
        &stray.id.to_string(),
        Call::Remove(stray.id),
        "MemberRemoved",
        note,
    ))
}

fn disarm(cluster: &Cluster) -> Option<Step> {
    let id = consistency::spent_alarm(cluster)?;
    let note = "Disarmed the CORRUPT alarm, since all members now hold the same data".into();
    Some(call(
        cluster,
        &id.to_string(),
        Call::DisarmCorrupt(id),
        "AlarmDisarmed",
        note,
    ))
}

/// A removal that has begun is finished, whatever the spec has said since.
fn finish_removal(cluster: &Cluster, member: &Member) -> Option<Step> {
    let keep_volume = match &cluster.claim {
        Some(Claim::Remove {
            member: name,
            keep_volume,
        }) if *name == member.name => *keep_volume,
        _ if member.state() == State::Leaving => member.identity.keep_volume,
        _ => return None,
    };
    member.entry?;
    let why = match repair::diagnose(cluster, member) {
        Some(breakage) => breakage.to_string(),
        None if member.identity.miscounts => "counts the wrong voters".into(),
        None if wants_replacement(cluster, member) => "is being replaced".into(),
        None => "is no longer needed".into(),
    };
    Some(remove(cluster, member, keep_volume, &why))
}

/// etcd admits no one while a voter is down, so a dead member goes before its successor comes.
fn remove_if_broken(cluster: &Cluster, member: &Member) -> Option<Step> {
    // Until it is sealed, we have not taken in etcd's word on it.
    if member.state() == State::Founding
        || (member.state() >= State::Sealed && member.entry.is_none())
    {
        return None;
    }
    let asked_for = wants_replacement(cluster, member);
    match repair::diagnose(cluster, member) {
        Some(breakage) if repair::is_enabled(cluster) || asked_for || !member.is_voter() => {
            Some(remove(
                cluster,
                member,
                breakage.keeps_volume(),
                &breakage.to_string(),
            ))
        }
        None if member.identity.miscounts && !member.is_voter() => {
            Some(remove(cluster, member, false, "counts the wrong voters"))
        }
        None if asked_for
            && (!member.is_voter() || member.down_for(cluster.seen.now, RESTART_SECONDS)) =>
        {
            Some(remove(cluster, member, false, "is being replaced"))
        }
        _ => None,
    }
}

pub fn remove(cluster: &Cluster, member: &Member, keep_volume: bool, why: &str) -> Step {
    let name = &member.name;
    // Deleting a cluster deletes no volume, unless its spec says so.
    let is_retained = cluster.target.storage.when_deleted != Some(api::WhenDeleted::Delete);
    let keep_volume = keep_volume || (cluster.is_deleted() && is_retained && member.is_voter());
    let claim = Claim::Remove {
        member: name.clone(),
        keep_volume,
    };
    if member.is_voter()
        && let Some(step) = gate::hold(cluster, member, claim, Vec::new())
    {
        return step;
    }
    let (State::Leaving, Some(entry)) = (member.state(), member.entry) else {
        return Step::Mark {
            member: name.clone(),
            state: State::Leaving,
            keep_volume,
            note: format!("Removing {name}: it {why}"),
        };
    };
    if member.lasting_pod().is_some_and(|pod| pod.serving) {
        return Step::Wait(Wait::StillServing(name.clone()));
    }
    call(
        cluster,
        name,
        Call::Remove(entry.id),
        "MemberRemoved",
        format!("Removed {name} from etcd"),
    )
}

fn resize(cluster: &Cluster) -> Option<Step> {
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
        return Some(remove(cluster, spare, false, "is no longer needed"));
    }
    let in_the_way = voters.clone().filter(|it| {
        count == wanted
            && wants_replacement(cluster, it)
            && !it.obstructed
            && !drain::is_leaving_node(cluster, it)
    });
    let in_the_way = in_the_way.min_by_key(|it| (!it.is_down(), cluster.is_leader(it)));
    // Where there is a node or a slot for each member and no more, the old one must go first after all.
    let make_way = |old| {
        (count + cluster.external_voters().count() > 2)
            .then(|| remove(cluster, old, false, "is in the way of its successor"))
    };
    if let Some(joiner) = joiners.first() {
        if let Some(old) = in_the_way.filter(|_| repair::is_crowded_out(cluster, joiner)) {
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
    let surplus = voters.filter(|voter| count > wanted && !voter.obstructed);
    let last_in = surplus.max_by_key(|it| {
        // This very plan may be the one that writes its request down.
        let is_replaced =
            wants_replacement(cluster, it) || it.object.is_some_and(|it| it.meta.is_deleting());
        (
            it.is_down(),
            is_replaced,
            is_replaced && !cluster.is_leader(it),
            it.identity.ordinal,
        )
    })?;
    Some(remove(cluster, last_in, false, "is no longer needed"))
}

/// The name is stored before etcd hears of it, so that a lost reply leaves no stranger behind.
fn reserve(cluster: &Cluster) -> Step {
    let name = names::member(cluster.parent.name, cluster.seen.entropy);
    let first = upkeep::first_object(cluster, &name, &cluster.new_identity(&name));
    Step::Do(vec![
        first,
        Action::normal("MemberCreated", format!("Adding member {name}")),
    ])
}

fn admit(cluster: &Cluster, joiner: &Member) -> Step {
    let name = &joiner.name;
    let Some(entry) = joiner.entry else {
        // Only the one learner has yet to publish its name, so no two members can get the same.
        if let Some(other) = cluster.strangers.iter().find(|it| it.entry.learner) {
            return Step::Wait(Wait::OtherLearner(
                other.entry.id,
                other.entry.peer_url.clone(),
            ));
        }
        if cluster
            .strangers
            .iter()
            .any(|it| it.entry.name == *name || it.entry.peer_url == joiner.identity.peer_url)
        {
            return remove(
                cluster,
                joiner,
                false,
                "has the name or the URL of an external member",
            );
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
        return call(
            cluster,
            name,
            Call::AddLearner { peer_url },
            "LearnerAdded",
            format!("Added {name} to etcd as a learner"),
        );
    };
    // etcd would promote a dead learner, so it must itself show that it has caught up just now.
    if !cluster.has_caught_up(joiner) || !upkeep::is_sealed_throughout(joiner) {
        return Step::Wait(Wait::Learner(name.clone()));
    }
    call(
        cluster,
        name,
        Call::Promote(entry.id),
        "MemberPromoted",
        format!("Promoted {name} to a voter"),
    )
}

fn finish_restart(cluster: &Cluster) -> Option<Step> {
    match &cluster.claim {
        // If a repair has come between, the replacement joins first.
        Some(Claim::Restart { member, .. })
            if cluster.voters().count() >= cluster.wanted_voters() =>
        {
            restart(cluster, cluster.member(member)?)
        }
        _ => None,
    }
}

/// Unhealthy members go first, then followers, and the leader last.
fn roll(cluster: &Cluster) -> Option<Step> {
    // Not in the middle of a resize. A learner that is stuck does not hold up the fix for it.
    if cluster.voters().count() != cluster.wanted_voters() || cluster.replicas() == 0 {
        return None;
    }
    let needs_restart = |voter: &&Member| {
        !voter.data_goes_with_pod()
            && (cluster.spec.update_strategy != Some(api::UpdateStrategy::Surge) || voter.is_down())
            && !voter.obstructed
            && voter.state() == State::Sealed
            && upkeep::is_due(cluster, voter)
    };
    let outdated = cluster.voters().filter(needs_restart);
    restart(
        cluster,
        outdated.min_by_key(|voter| {
            (
                voter.is_healthy(),
                voter.is_ready(),
                cluster.is_leader(voter),
            )
        })?,
    )
}

fn restart(cluster: &Cluster, member: &Member) -> Option<Step> {
    let name = &member.name;
    let Some(pod) = member.lasting_pod() else {
        return Some(Step::Wait(Wait::Claimed(name.clone())));
    };
    let is_claimed = cluster
        .claim
        .as_ref()
        .is_some_and(|claim| claim.member() == name);
    // It may only be starting. If it stays down, upkeep gives it a new Pod.
    if member.is_down() && !is_claimed {
        let other = name.clone();
        return Some(Step::Wait(Wait::OtherVoter {
            member: "the rest".into(),
            other,
        }));
    }
    let flush = || replay::hold_restart(cluster, member);
    if let Some(wait) = miscount::hold(cluster).or_else(flush) {
        return Some(Step::Wait(wait));
    }
    let claim = Claim::Restart {
        member: name.clone(),
        pod_uid: pod.meta.uid.clone(),
    };
    let check = upkeep::check_pod(cluster, member);
    if let Some(step) = gate::hold(cluster, member, claim, vec![check.clone()]) {
        return Some(step);
    }
    if member
        .object
        .is_none_or(|object| object.spec.settings != cluster.target)
    {
        return Some(Step::Retarget(name.clone()));
    }
    // An eviction cannot race a drain, but some budgets could never allow one.
    let target = Target::of(Kind::Pod, &pod.meta);
    let has_slack =
        network::min_available(cluster).is_some_and(|least| cluster.voters().count() > least);
    let stop = if has_slack {
        Action::Evict(target)
    } else {
        Action::Delete(target)
    };
    Some(Step::Do(vec![
        check,
        stop,
        Action::normal(
            "MemberRestarted",
            format!("Restarting {name} to update its Pod"),
        ),
    ]))
}
