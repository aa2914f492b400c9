//! Writes down how far each EtcdRecovery has come, takes it further, and clears up after it.

use api::{ConditionType, EtcdRecovery, EtcdRecoveryStatus, Reason, RecoveryPhase};
use kube::ResourceExt;

use crate::assess::{Assessment, Outcome, diagnosis, problems, recovery};
use crate::input::{Failure, Kind, Observed, PodView, remembered};
use crate::output::{Action, Chain, Conditions, Discard, Edit, Target};

pub fn chains(cluster: &Assessment) -> Vec<Chain> {
    let mut chains = Vec::from_iter(publish_ends(cluster.seen));
    for (recovery, outcome, kept) in cluster.recovery.outcomes.iter().cloned() {
        chains.push(report(cluster.seen, recovery, outcome, kept));
    }
    // The seed and the tasks may be those of one that cannot be read.
    let undecodable = &cluster.seen.objects.undecodable;
    if undecodable.iter().all(|it| it.kind != Kind::EtcdRecovery) {
        chains.extend(leftovers(cluster, cluster.recovery.active));
    }
    chains.extend(cluster.recovery.automatic.clone());
    chains.retain(|chain| !chain.is_empty());
    chains
}

pub fn without_cluster(seen: &Observed) -> Vec<Chain> {
    let message = || {
        format!(
            "there is no EtcdCluster {} in this namespace; check spec.clusterRef.name",
            seen.name
        )
    };
    let wait = |recovery| {
        report(
            seen,
            recovery,
            recovery::outcome(RecoveryPhase::Pending, Reason::ClusterNotFound, message()),
            Vec::new(),
        )
    };
    recovery::unfinished(seen)
        .into_iter()
        .map(wait)
        .filter(|chain| !chain.is_empty())
        .chain(publish_ends(seen))
        .collect()
}

/// An end is recorded in an annotation first, so that losing the status starts nothing again.
fn publish_ends(seen: &Observed) -> impl Iterator<Item = Chain> {
    seen.objects
        .recoveries
        .iter()
        .filter(|it| !remembered::recovery_has_ended(it))
        .filter_map(|recovery| {
            let (old, end) = (
                remembered::recovery_report(recovery),
                recovery.recorded_end()?,
            );
            let note = format!(
                "EtcdRecovery {}: {}",
                recovery.name_any(),
                end.conditions.first()?.message
            );
            let news = match end.phase.parse().ok()? {
                RecoveryPhase::Complete => Action::normal(Reason::Recovered, note),
                RecoveryPhase::Failed => Action::warning(Reason::RecoveryFailed, note),
                _ => return None,
            };
            let target = Target::of_object(Kind::EtcdRecovery, &recovery.metadata);
            Some(vec![
                Action::Edit(target, vec![Edit::RecoveryStatus([old, end].into())]),
                news,
            ])
        })
}

fn report(seen: &Observed, recovery: &EtcdRecovery, outcome: Outcome, kept: Vec<String>) -> Chain {
    let Outcome {
        phase,
        reason,
        message,
        restored,
        actions,
    } = outcome;
    let is_for_it = |failure: &&Failure| actions.iter().any(|it| it.subject() == failure.subject);
    let refusal = seen.failures.iter().filter(|it| it.refused).find(is_for_it);
    let message = problems::and(&message, refusal.map_or("", |it| &it.message));
    let old = remembered::recovery_report(recovery);
    // A failure is dated anew, since a retry counts from it.
    let mut conditions = Conditions::new(
        if phase == RecoveryPhase::Failed {
            &[]
        } else {
            &old.conditions
        },
        recovery.metadata.generation.unwrap_or_default(),
        seen.now,
    );
    conditions.set(
        ConditionType::Ready,
        phase == RecoveryPhase::Complete,
        reason,
        message,
    );
    let (recovered_revision, recovered_time) =
        restored.unwrap_or((old.recovered_revision, old.recovered_time.clone()));
    let status = EtcdRecoveryStatus {
        phase: phase.to_string(),
        conditions: conditions.finish(),
        recovered_revision,
        recovered_time,
        kept_volumes: if phase == RecoveryPhase::Complete {
            kept
        } else {
            Vec::new()
        },
    };
    let mut chain = Vec::new();
    if status != old {
        let target = Target::of_object(Kind::EtcdRecovery, &recovery.metadata);
        let edit = match phase {
            RecoveryPhase::Complete | RecoveryPhase::Failed => Edit::RecoveryEnd(status.into()),
            _ => Edit::RecoveryStatus([old, status].into()),
        };
        chain.push(Action::Edit(target, vec![edit]));
    }
    chain.extend(actions);
    chain
}

/// The tasks and the unfinished seeds of recoveries that have ended or were deleted.
fn leftovers(cluster: &Assessment, active: Option<&EtcdRecovery>) -> Vec<Chain> {
    let active = active.and_then(|recovery| recovery.metadata.uid.as_ref());
    let is_spent = |pod: &PodView| {
        pod.task
            .as_ref()
            .is_some_and(|task| Some(&task.recovery) != active)
    };
    let tasks = cluster.seen.objects.pods.iter().filter(|pod| is_spent(pod));
    let seeds = cluster
        .seeds
        .iter()
        .filter(|seed| seed.identity.recovery.as_ref() != active);
    let volumes = seeds
        .filter_map(|seed| seed.volume)
        .filter(|volume| !volume.meta.is_deleting());
    let tasks = tasks.filter_map(|pod| {
        let target = Target::of(Kind::Pod, &pod.meta);
        match pod.meta.deleted_at {
            None => Some(Action::DiscardPod(target, Discard::SpentTask)),
            // The next recovery needs its name, and it has nothing left to write that is wanted.
            Some(end) => (end < cluster.seen.now && diagnosis::is_on_lost_node(cluster, pod))
                .then_some(Action::ForceDelete(target)),
        }
    });
    let volumes =
        volumes.map(|volume| Action::Delete(Target::of(Kind::PersistentVolumeClaim, &volume.meta)));
    tasks.chain(volumes).map(|action| vec![action]).collect()
}
