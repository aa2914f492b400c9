//! Creates the runs of EtcdDefragPolicies, and deletes those past their history.

use api::{
    ConcurrencyPolicy, ConditionType, DefragPhase, EtcdDefrag, EtcdDefragPolicy,
    EtcdDefragPolicyStatus, EtcdDefragSpec, LocalRef, Reason, Schedule,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pod::metadata::controlled_by;

use crate::input::{Kind, Observed, remembered};
use crate::output::{Action, Chain, Conditions, Edit, Object, Problem, Target, Verdict};

/// A cluster at rest is observed only every ten seconds.
const LEAST_DEADLINE_SECONDS: i64 = 30;

/// Or else they would pile up for as long as the cluster is paused.
const MOST_QUEUED: usize = 10;

pub fn chains(seen: &Observed, has_cluster: bool) -> Vec<Chain> {
    let policies = seen.objects.defrag_policies.iter();
    let lasting = policies.filter(|it| it.metadata.deletion_timestamp.is_none());
    lasting.flat_map(|it| tend(seen, it, has_cluster)).collect()
}

fn tend(seen: &Observed, policy: &EtcdDefragPolicy, has_cluster: bool) -> Vec<Chain> {
    let is_own = |run: &&EtcdDefrag| {
        run.metadata.deletion_timestamp.is_none()
            && run
                .owner_references()
                .iter()
                .any(|it| Some(&it.uid) == policy.metadata.uid.as_ref())
    };
    let mut runs = Vec::from_iter(seen.objects.defrags.iter().map(|it| &**it).filter(is_own));
    runs.sort_by_key(|it| std::cmp::Reverse((it.creation_timestamp(), it.name_any())));
    let (ended, active): (Vec<&EtcdDefrag>, Vec<_>) =
        runs.iter().partition(|it| remembered::defrag_has_ended(it));
    let old = remembered::defrag_policy_report(policy);
    let tick = latest_tick(seen, policy, has_cluster);

    let Verdict(is_ready, reason, message) = tick.clone().err().unwrap_or(Verdict(
        true,
        Reason::Scheduled,
        "a run is created at each time of the schedule".into(),
    ));
    let generation = policy.metadata.generation.unwrap_or_default();
    let mut conditions = Conditions::new(&old.conditions, generation, seen.now);
    conditions.set(ConditionType::Ready, is_ready, reason, message);
    let completed = ended
        .iter()
        .filter(|it| remembered::defrag_phase(it) == Some(DefragPhase::Complete));
    let successes = completed.filter_map(|it| remembered::defrag_ended_at(it).map(Time));
    let mut status = EtcdDefragPolicyStatus {
        conditions: conditions.finish(),
        last_schedule_time: old.last_schedule_time.clone(),
        last_successful_time: successes.max().max(old.last_successful_time.clone()),
        active: active
            .iter()
            .map(|it| LocalRef {
                name: it.name_any(),
            })
            .collect(),
    };

    let mut chain = Chain::new();
    let dealt_with = old
        .last_schedule_time
        .clone()
        .max(policy.creation_timestamp());
    if let Some(tick) = tick.ok().filter(|it| Some(Time(*it)) > dealt_with) {
        status.last_schedule_time = Some(Time(tick));
        let was_missed = ConditionType::Ready.is_false(&old.conditions)
            || (policy.spec.starting_deadline_seconds).is_some_and(|most| {
                seen.now.duration_since(tick).as_secs() > most.max(LEAST_DEADLINE_SECONDS)
            });
        let has_room = match policy.spec.concurrency_policy {
            ConcurrencyPolicy::Forbid => active.is_empty(),
            ConcurrencyPolicy::Allow => active.len() < MOST_QUEUED,
        };
        let run = run_at(policy, tick);
        let exists = seen
            .objects
            .defrags
            .iter()
            .any(|it| it.metadata.name == run.metadata.name);
        chain.extend(
            (!was_missed && has_room && !exists)
                .then(|| Action::Create(Object::Defrag(run.into()))),
        );
    }
    if status != old {
        let target = Target::of_object(Kind::EtcdDefragPolicy, &policy.metadata);
        chain.push(Action::Edit(
            target,
            vec![Edit::DefragPolicyStatus([old, status].into())],
        ));
        return vec![chain];
    }
    // Only now, since the status has taken in how they ended.
    let kept = policy
        .spec
        .history_limit
        .map_or(usize::MAX, |it| it.max(0) as usize);
    let spent = ended.iter().skip(kept);
    spent
        .map(|it| {
            vec![Action::Delete(Target::of_object(
                Kind::EtcdDefrag,
                &it.metadata,
            ))]
        })
        .collect()
}

fn latest_tick(
    seen: &Observed,
    policy: &EtcdDefragPolicy,
    has_cluster: bool,
) -> Result<Timestamp, Verdict> {
    let latest = Schedule::parse(&policy.spec.schedule)
        .and_then(|it| it.latest(seen.now).ok_or("no day matches".into()))
        .map_err(|why| Problem::InvalidSchedule {
            field: "spec.schedule",
            why,
        })?;
    let (reason, why) = if policy.spec.suspend == Some(true) {
        (Reason::Suspended, "spec.suspend is true")
    } else if !has_cluster {
        (
            Reason::ClusterNotFound,
            "there is no such EtcdCluster in this namespace; check spec.clusterRef.name",
        )
    } else {
        return Ok(latest);
    };
    Err(Verdict(false, reason, why.into()))
}

/// Named by its time, so that a second try creates no second run.
fn run_at(policy: &EtcdDefragPolicy, tick: Timestamp) -> EtcdDefrag {
    let spec = EtcdDefragSpec {
        cluster_ref: policy.spec.cluster_ref.clone(),
        ttl_seconds_after_finished: policy.spec.ttl_seconds_after_finished,
        rule: policy.spec.rule.clone(),
    };
    let name = policy.name_any();
    let stem = format!("{name:.240}");
    let minute = tick.as_second() / 60;
    let mut run = EtcdDefrag::new(&format!("{}-{minute}", stem.trim_end_matches('.')), spec);
    run.metadata.namespace = policy.namespace();
    let uid = policy.uid().unwrap_or_default();
    run.metadata.owner_references = Some(vec![controlled_by::<EtcdDefragPolicy>(&name, &uid)]);
    run
}
