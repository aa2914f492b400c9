//! Carries out EtcdDefrags: one at a time, and one member at a time.
//!
//! A member's turn is a claim like any other disruption's. It leaves the client Service, the claim
//! is marked as started, and only the operator that wins that write makes the call. The claim is
//! given back once the member answers again, so a call that has timed out still counts.

mod policy;
mod run;

use std::time::Duration;

use api::{Claim, DefragOutcome, DefragPhase, EtcdDefrag};
use kube::ResourceExt;

pub use self::policy::{check_schedule, failures, is_automatic, request};
use self::run::Run;
use crate::cluster::Cluster;
use crate::member::Member;
use crate::problem::Wait;
use crate::steps::Step;
use crate::{Action, Chain, Edit, Kind, Observed, Target, gate, space, takeover};

/// For the Service's endpoints to follow the Pod's label.
const DRAIN_SECONDS: i64 = 2;
/// By then another operator's call has been made, or never will be.
const LOST_SECONDS: i64 = 90;
const MAX_DISMISSALS_PER_PLAN: usize = 16;

fn open(seen: &Observed) -> impl Iterator<Item = &EtcdDefrag> {
    let all = seen.objects.defrags.iter().map(|it| &**it);
    all.filter(|it| !it.is_finished() && it.metadata.deletion_timestamp.is_none())
}

/// The Go operator serves no EtcdDefrag, so those of its time may have piled up for months.
fn is_stale(seen: &Observed, object: &EtcdDefrag) -> bool {
    object
        .creation_timestamp()
        .zip(takeover::time(seen))
        .is_some_and(|(created, taken)| created.0.as_second() < taken)
}

/// The one under way, then the oldest.
fn unfinished(seen: &Observed) -> Vec<&EtcdDefrag> {
    let mut open = Vec::from_iter(open(seen).filter(|it| !is_stale(seen, it)));
    open.sort_by_key(|it| {
        (
            it.phase() != Some(DefragPhase::Running),
            it.creation_timestamp(),
            it.name_any(),
        )
    });
    open
}

pub fn is_under_way(cluster: &Cluster) -> bool {
    unfinished(cluster.seen)
        .first()
        .is_some_and(|it| it.phase() == Some(DefragPhase::Running))
}

/// The member that is out of the client Service for its turn.
pub fn is_claimed(cluster: &Cluster, member: &Member) -> bool {
    matches!(&cluster.claim, Some(claim @ Claim::Defrag { .. }) if claim.member() == member.name)
}

/// The call lasts, or the turn is still young.
pub fn is_going_well(cluster: &Cluster) -> bool {
    let Some(Claim::Defrag { since, .. }) = &cluster.claim else {
        return false;
    };
    let call = cluster
        .seen
        .defragmentation
        .as_ref()
        .filter(|it| it.since == *since);
    match call.map(|it| &it.result) {
        Some(None) => true,
        Some(Some(Ok(()))) if cluster.members.iter().all(Member::is_healthy) => true,
        _ => cluster.seen.now.as_second().saturating_sub(*since) < LOST_SECONDS,
    }
}

/// Takes a claimed turn further. It needs no quorum, as a sole member has none while it works.
pub fn proceed(cluster: &Cluster) -> Option<Step> {
    let claim @ Claim::Defrag {
        member: name,
        run: uid,
        since,
        started,
        size_before,
    } = cluster.claim.as_ref()?
    else {
        return None;
    };
    let (seen, waited) = (
        cluster.seen,
        cluster.seen.now.as_second().saturating_sub(*since),
    );
    let run = unfinished(seen)
        .into_iter()
        .find(|it| it.metadata.uid.as_ref() == Some(uid))
        .map(|it| Run::of(seen, it));
    let run = run.filter(|run| run.awaits(name));
    let set = |claim| Action::Edit(cluster.target_of_self(), vec![Edit::Claim(claim)]);
    let (give_back, wait) = (
        Step::Do(vec![set(None)]),
        Step::Wait(Wait::Defragmenting(name.clone())),
    );
    let Some(member) = cluster
        .member(name)
        .filter(|it| it.lasting_pod().is_some_and(|pod| pod.trouble.is_none()))
    else {
        // Its Pod has ended, and the call with it. If the call was the cause, another would be too.
        let failure = run.filter(|_| *started).map(|run| {
            run.fail(
                name,
                "it stopped during the call; check its memory and its disk",
            )
        });
        return Some(failure.map_or(give_back, Step::Do));
    };
    if !started {
        if run.is_none()
            || !member.is_healthy()
            || gate::rest_can_carry_on(cluster, member, claim).is_err()
        {
            return Some(give_back);
        }
        if let Some(step) = gate::take_turn(cluster, member) {
            return Some(step);
        }
        if waited < DRAIN_SECONDS || (cluster.voter_count() > 1 && member.pod?.serving) {
            return Some(wait);
        }
        let (since, size_before) = (seen.now.as_second(), member.probe?.database_bytes);
        let claim = Claim::Defrag {
            member: name.clone(),
            run: uid.clone(),
            since,
            started: true,
            size_before,
        };
        return Some(Step::Do(vec![
            set(Some(claim)),
            Action::Defragment {
                member: name.clone(),
                since,
            },
        ]));
    }
    let call = seen
        .defragmentation
        .as_ref()
        .filter(|it| it.member == *name && it.since == *since);
    let size_after = member.probe.map(|probe| probe.database_bytes);
    Some(match (call.map(|it| &it.result), size_after, run) {
        (Some(Some(Err(why))), _, Some(run)) => Step::Do(run.fail(name, why)),
        (Some(None), ..) | (_, None, _) => wait,
        (Some(_), Some(size_after), Some(run)) => {
            Step::Do(run.succeed(name, *size_before, size_after))
        }
        (None, ..) if waited < LOST_SECONDS => wait,
        // If no one knows how the call went, the member gets another turn.
        _ => give_back,
    })
}

/// Begins a run, or the next member's turn.
pub fn step(cluster: &Cluster) -> Option<Step> {
    let object = *unfinished(cluster.seen)
        .first()
        .filter(|_| cluster.claim.is_none() && cluster.is_whole())?;
    let run = Run::of(cluster.seen, object);
    if object.phase() != Some(DefragPhase::Running) {
        return Some(Step::Do(run.begin(cluster)));
    }
    let Some(name) = run.next(cluster) else {
        return Some(Step::Do(run.complete()));
    };
    let Some((member, probe)) = cluster.member(&name).and_then(|it| Some((it, it.probe?))) else {
        return Some(Step::Do(run.pass_over(
            &name,
            DefragOutcome::Skipped,
            "it has left the cluster",
            0,
        )));
    };
    if !policy::is_met(&object.spec.rule, member) {
        let why = "it would give back less than the rule asks";
        return Some(Step::Do(run.pass_over(
            &name,
            DefragOutcome::Skipped,
            why,
            probe.database_bytes,
        )));
    }
    if !space::has_room_for_copy(member, probe) {
        return Some(Step::Do(run.fail(
            &name,
            "its volume has no room for a copy of the database; raise spec.storage.size",
        )));
    }
    let (run, since) = (object.uid()?, cluster.seen.now.as_second());
    gate::hold(
        cluster,
        member,
        Claim::Defrag {
            member: name,
            run,
            since,
            started: false,
            size_before: 0,
        },
        Vec::new(),
    )
}

/// Says why runs are pending, and deletes those that have expired. `cluster` is None if there is none.
pub fn housekeeping(seen: &Observed, cluster: Option<&Cluster>) -> Vec<Chain> {
    let stale = open(seen).filter(|it| is_stale(seen, it));
    let mut chains = Vec::from_iter(
        stale
            .take(MAX_DISMISSALS_PER_PLAN)
            .map(|it| Run::of(seen, it).dismiss()),
    );
    for (place, object) in unfinished(seen).into_iter().enumerate() {
        let (reason, message) = match cluster {
            None => (
                "ClusterNotFound",
                "there is no such EtcdCluster in this namespace; check spec.clusterRef.name",
            ),
            Some(_) if object.phase() == Some(DefragPhase::Running) => continue,
            Some(_) if place > 0 => (
                "Queued",
                "waiting for an earlier EtcdDefrag of this cluster",
            ),
            Some(cluster) if cluster.may_take_steps() && cluster.is_whole() => continue,
            Some(_) => (
                "ClusterNotReady",
                "waiting for every member to be healthy, in a cluster that is not suspended",
            ),
        };
        chains.extend(Run::of(seen, object).pend(reason, message));
    }
    let expired = seen
        .objects
        .defrags
        .iter()
        .filter(|it| time_left(seen, it) == Some(Duration::ZERO));
    chains.extend(expired.map(|it| {
        vec![Action::Delete(Target::of_object(
            Kind::EtcdDefrag,
            &it.metadata,
        ))]
    }));
    chains
}

pub fn time_left(seen: &Observed, object: &EtcdDefrag) -> Option<Duration> {
    let ended = object
        .status
        .as_ref()?
        .completed_at
        .as_ref()
        .filter(|_| object.metadata.deletion_timestamp.is_none())?;
    let left = i64::from(object.spec.ttl_seconds_after_finished?)
        - seen.now.duration_since(ended.0).as_secs();
    Some(Duration::from_secs(left.try_into().unwrap_or(0)))
}
