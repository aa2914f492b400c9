//! Takes members out of etcd.

use api::{Claim, Reason, State};

use crate::assess::outdated::wants_replacement;
use crate::assess::{Assessment, diagnosis};
use crate::facts::{Member, Voter};
use crate::gate::{self, Permit};
use crate::output::{Action, Call, Wait};
use crate::steps::{Step, calls};

/// Long enough for a Pod that was merely recreated to come back.
const RESTART_SECONDS: i64 = 30;

/// etcd admits one learner, so a stray one would block every join.
pub fn drop_stray_learner(cluster: &Assessment) -> Option<Step> {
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
    Some(calls::call(
        cluster,
        &stray.id.to_string(),
        Call::RemoveLearner(stray.id),
        Reason::MemberRemoved,
        note,
    ))
}

/// A removal that has begun is finished, whatever the spec has said since.
pub fn finish(cluster: &Assessment, member: &Member) -> Option<Step> {
    let keep_volume = match &cluster.claim {
        Some(Claim::Remove {
            member: name,
            keep_volume,
        }) if *name == member.name => *keep_volume,
        _ if member.state() == State::Leaving => member.identity.keep_volume,
        _ => return None,
    };
    member.entry?;
    let why = match diagnosis::diagnose(cluster, member) {
        Some(breakage) => breakage.to_string(),
        None if member.identity.miscounts => "counts the wrong voters".into(),
        None if wants_replacement(cluster, member) => "is being replaced".into(),
        None => "is no longer needed".into(),
    };
    Some(remove(cluster, member, keep_volume, &why))
}

/// etcd admits no one while a voter is down, so a dead member goes before its successor comes.
pub fn remove_if_broken(cluster: &Assessment, member: &Member) -> Option<Step> {
    // Until it is sealed, we have not taken in etcd's word on it.
    if member.state() == State::Founding
        || (member.state() >= State::Sealed && member.entry.is_none())
    {
        return None;
    }
    let asked_for = wants_replacement(cluster, member);
    match diagnosis::diagnose(cluster, member) {
        Some(breakage)
            if diagnosis::repair_is_enabled(cluster) || asked_for || !member.is_voter() =>
        {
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

/// The member is marked as leaving, then leaves the client Service, and only then etcd.
pub fn remove(cluster: &Assessment, member: &Member, keep_volume: bool, why: &str) -> Step {
    let name = &member.name;
    // Deleting a cluster deletes no volume, unless its spec says so.
    let is_retained = !cluster.deletes_volumes();
    let keep_volume = keep_volume || (cluster.is_deleted() && is_retained && member.is_voter());
    let go_on = |permit: Option<Permit>| {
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
        let note = format!("Removed {name} from etcd");
        match permit {
            Some(permit) => Step::disrupt(
                cluster,
                permit,
                vec![Action::normal(Reason::MemberRemoved, note)],
            ),
            None => calls::call(
                cluster,
                name,
                Call::RemoveLearner(entry.id),
                Reason::MemberRemoved,
                note,
            ),
        }
    };
    if !member.is_voter() {
        return go_on(None);
    }
    let claim = Claim::Remove {
        member: name.clone(),
        keep_volume,
    };
    Step::gated(
        gate::request(cluster, Voter::Own(member), claim),
        |permit| go_on(Some(permit)),
    )
}
