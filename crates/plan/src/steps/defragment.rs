//! Carries out EtcdDefrags: one at a time, and one member at a time.
//!
//! Where it can, a large member does it in a restart: see `defrag_restart`. The rest of this file is
//! for a member that goes on running.
//!
//! It is claimed, as for any other disruption. It leaves the client Service, the claim
//! is marked as started, and only the operator that wins that write makes the call. The claim is
//! given back once the member answers again, so a call that has timed out still counts.

use api::{Claim, DefragOutcome, DefragPhase};
use kube::ResourceExt;

use crate::assess::{Assessment, defrag, defrag_policy, space, window};
use crate::facts::Voter;
use crate::gate::{self, quorum_rules};
use crate::input::remembered;
use crate::output::Wait;
use crate::steps::{Run, Step, defrag_restart};

/// For the Service's endpoints to follow the Pod's label.
const DRAIN_SECONDS: i64 = 2;

/// Goes on with the claimed member. It needs no quorum, as a sole member has none while it works.
pub fn proceed(cluster: &Assessment) -> Option<Step> {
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
    let run = defrag::unfinished(seen)
        .into_iter()
        .find(|it| it.metadata.uid.as_ref() == Some(uid))
        .map(|it| Run::of(seen, it));
    let run = run.filter(|run| run.awaits(name));
    let (give_back, wait) = (
        Step::Do(vec![gate::write_claim(cluster, None)]),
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
        let voter = Voter::Own(member);
        if run.is_none()
            || !member.is_healthy()
            || seen.objects.running_snapshot.is_some()
            || quorum_rules::rest_can_carry_on(cluster, voter, claim).is_err()
        {
            return Some(give_back);
        }
        let still_serves =
            waited < DRAIN_SECONDS || (cluster.voter_count() > 1 && member.pod?.serving);
        let go = |permit| {
            if still_serves {
                wait
            } else {
                Step::disrupt(cluster, permit, Vec::new())
            }
        };
        return Some(Step::gated(
            gate::request(cluster, voter, claim.clone()),
            go,
        ));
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
        (None, ..) if waited < defrag::LOST_SECONDS => wait,
        // If no one knows how the call went, the member is defragmented again.
        _ => give_back,
    })
}

/// Begins a run, or claims the next member.
pub fn step(cluster: &Assessment) -> Option<Step> {
    let object = *defrag::unfinished(cluster.seen).first().filter(|_| {
        cluster.claim.is_none() && cluster.is_whole() && !window::holds_defrag(cluster)
    })?;
    let run = Run::of(cluster.seen, object);
    if remembered::defrag_phase(object) != Some(DefragPhase::Running) {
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
    if !defrag_policy::is_met(&object.spec.rule, member) {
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
    // A call would wait for the snapshot with all of etcd's locks held. A restart would cut it off,
    // which is the lesser harm only while etcd refuses writes.
    let restarts = defrag_restart::is_suitable(cluster, member);
    if let Some(snapshot) = &cluster.seen.objects.running_snapshot
        && !(restarts && space::is_full(cluster))
    {
        return Some(Step::Wait(Wait::RunningSnapshot(snapshot.clone())));
    }
    if restarts {
        return defrag_restart::begin(cluster, run, member, probe);
    }
    let (run, since) = (object.uid()?, cluster.seen.now.as_second());
    let claim = Claim::Defrag {
        member: name.clone(),
        run,
        since,
        started: false,
        size_before: 0,
    };
    // The gate first has the claim written, and `proceed` goes on from there.
    let answer = gate::request(cluster, Voter::Own(member), claim);
    Some(Step::gated(answer, |_| {
        Step::Wait(Wait::Defragmenting(name))
    }))
}
