//! Carries out an EtcdRecovery.
//!
//! A new volume, the seed, is filled from a survivor or a snapshot while in the state Preparing.
//! Until then nothing has been lost, and deleting the recovery puts everything back. Sealing the
//! seed is the one write that commits: its epoch is now the newest, so the old members depart.

mod accept;
mod automatic;
mod tasks;

use api::{EtcdRecovery, EtcdRecoveryStatus, Identity, RecoveryPhase, State, names};
use backup::Report;
use kube::ResourceExt;
use pod::Source;

use self::accept::{accept, backup_of, objection};
use self::tasks::{Tasks, Unfinished, result};
use crate::cluster::Cluster;
use crate::conditions::Conditions;
use crate::member::Member;
use crate::member_status::ailment;
use crate::{Action, Chain, Edit, Kind, Object, Observed, PodView, Target, repair};

/// How far a recovery has come, as the rest of the planner must know it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    None,
    Preparing,
    /// The members are stopped, so that their logs hold still.
    Fenced,
    Committed,
}

/// What to report, and what to do once that is written.
struct Outcome {
    phase: RecoveryPhase,
    reason: &'static str,
    message: String,
    restored: Option<(i64, String)>,
    actions: Chain,
}

fn outcome(phase: RecoveryPhase, reason: &'static str, message: String) -> Outcome {
    Outcome {
        phase,
        reason,
        message,
        restored: None,
        actions: Vec::new(),
    }
}

fn running(reason: &'static str, message: String, actions: Chain) -> Outcome {
    Outcome {
        actions,
        ..outcome(RecoveryPhase::Running, reason, message)
    }
}

fn failed(reason: &'static str, message: String) -> Outcome {
    outcome(RecoveryPhase::Failed, reason, message)
}

pub fn unfinished(seen: &Observed) -> Vec<&EtcdRecovery> {
    let all = seen.objects.recoveries.iter().map(|recovery| &**recovery);
    let all = all.filter(|recovery| recovery.recorded_end().is_none());
    let mut open: Vec<_> = all
        .filter(|it| !it.is_finished() && it.metadata.deletion_timestamp.is_none())
        .collect();
    open.sort_by_key(|it| (it.creation_timestamp(), it.name_any()));
    open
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
            outcome(RecoveryPhase::Pending, "ClusterNotFound", message()),
            Vec::new(),
        )
    };
    unfinished(seen)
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
        .filter(|it| !it.is_finished())
        .filter_map(|recovery| {
            let (old, end) = (
                recovery.status.clone().unwrap_or_default(),
                recovery.recorded_end()?,
            );
            let note = format!(
                "EtcdRecovery {}: {}",
                recovery.name_any(),
                end.conditions.first()?.message
            );
            let news = match end.phase.parse().ok()? {
                RecoveryPhase::Complete => Action::normal("Recovered", note),
                RecoveryPhase::Failed => Action::warning("RecoveryFailed", note),
                _ => return None,
            };
            let target = Target::of_object(Kind::EtcdRecovery, &recovery.metadata);
            Some(vec![
                Action::Edit(target, vec![Edit::RecoveryStatus([old, end].into())]),
                news,
            ])
        })
}

pub fn chains(cluster: &mut Cluster) -> Vec<Chain> {
    let mut chains = Vec::from_iter(publish_ends(cluster.seen));
    let (mut active, mut ahead): (Option<&EtcdRecovery>, Option<&EtcdRecovery>) = (None, None);
    for recovery in unfinished(cluster.seen) {
        let everyone = || {
            cluster
                .members
                .iter()
                .chain(&cluster.departed)
                .chain(&cluster.seeds)
        };
        let seed = everyone().find(|member| {
            member.identity.recovery.is_some() && member.identity.recovery == recovery.metadata.uid
        });
        let epoch = seed.map(|seed| seed.identity.epoch);
        let old =
            everyone().filter(|it| Some(it.identity.epoch) < epoch && it.state() != State::Retired);
        let kept = old
            .filter_map(|member| Some(member.volume?.meta.name.clone()))
            .collect();

        let (stage, outcome) = match (seed, ahead) {
            (Some(seed), _) if seed.state() != State::Preparing => after_commit(cluster, seed),
            (_, Some(first)) => {
                let message = format!("waiting for EtcdRecovery {}", first.name_any());
                (
                    Stage::None,
                    outcome(RecoveryPhase::Pending, "Queued", message),
                )
            }
            (seed, None) => {
                let outcome = match seed {
                    Some(seed) => prepare(cluster, recovery, seed),
                    None => accept(cluster, recovery),
                };
                active = Some(recovery);
                let is_fenced = seed.is_some() && recovery.spec.from_survivor.is_some();
                let stage = if is_fenced {
                    Stage::Fenced
                } else {
                    Stage::Preparing
                };
                (
                    if outcome.phase == RecoveryPhase::Running {
                        stage
                    } else {
                        Stage::None
                    },
                    outcome,
                )
            }
        };
        ahead = ahead.or(Some(recovery));
        if stage != Stage::None {
            cluster.recovery = stage;
        }
        chains.push(report(cluster.seen, recovery, outcome, kept));
    }
    // The seed and the tasks may be those of one that cannot be read.
    let undecodable = &cluster.seen.objects.undecodable;
    if undecodable.iter().all(|it| it.kind != Kind::EtcdRecovery) {
        chains.extend(leftovers(cluster, active));
    }
    chains.extend(automatic::request(cluster));
    chains.retain(|chain| !chain.is_empty());
    chains
}

fn report(seen: &Observed, recovery: &EtcdRecovery, outcome: Outcome, kept: Vec<String>) -> Chain {
    let Outcome {
        phase,
        reason,
        message,
        restored,
        actions,
    } = outcome;
    let old = recovery.status.clone().unwrap_or_default();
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
    conditions.set("Ready", phase == RecoveryPhase::Complete, reason, message);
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
fn leftovers(cluster: &Cluster, active: Option<&EtcdRecovery>) -> Vec<Chain> {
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
            None => Some(Action::Delete(target)),
            // The next recovery needs its name, and it has nothing left to write that is wanted.
            Some(end) => (end < cluster.seen.now && repair::is_on_lost_node(cluster, pod))
                .then_some(Action::ForceDelete(target)),
        }
    });
    let volumes =
        volumes.map(|volume| Action::Delete(Target::of(Kind::PersistentVolumeClaim, &volume.meta)));
    tasks.chain(volumes).map(|action| vec![action]).collect()
}

fn prepare(cluster: &Cluster, recovery: &EtcdRecovery, seed: &Member) -> Outcome {
    if let Some(refusal) = objection(cluster, recovery) {
        return refusal;
    }
    let is_superseded = cluster
        .members
        .iter()
        .any(|member| member.identity.epoch >= seed.identity.epoch);
    let volume = seed.volume.filter(|volume| !volume.meta.is_deleting());
    let (Some(volume), Some(operator_image), false) =
        (volume, &cluster.seen.images.operator, is_superseded)
    else {
        return failed("Interrupted", "its volume was deleted, or the cluster has changed under it; create another EtcdRecovery".into());
    };
    let tasks = Tasks {
        cluster,
        recovery,
        operator_image,
    };
    let Some(task) = tasks.find(&names::restore_task(&seed.name)) else {
        let backup = backup_of(cluster, recovery);
        let source = match (&backup, &recovery.spec.from_survivor) {
            (Some(backup), _) => Ok(Source::Backup(backup)),
            (None, named) => tasks.choose_survivor(named.as_ref().map_or("", |it| &it.member)),
        };
        return match source {
            Ok(source) => {
                let message = format!("restoring {source} into {}", seed.name);
                let pod = tasks.builder(seed).restore(source);
                running(
                    "Restoring",
                    message.clone(),
                    vec![
                        Action::Create(Object::Pod(pod.into())),
                        Action::normal("RecoveryRestoring", message),
                    ],
                )
            }
            Err(outcome) => *outcome,
        };
    };
    match result(cluster, task) {
        Ok(Report::Restored { .. })
            if automatic::is_automatic(recovery) && !automatic::no_data_survives(cluster) =>
        {
            automatic::doubt(cluster, task)
        }
        Ok(Report::Restored {
            revision,
            time,
            cluster_id,
        }) => {
            let mut sealed = Identity {
                state: State::Sealed,
                ..seed.identity.clone()
            };
            sealed.descend_from(cluster_id.as_deref().and_then(api::Id::typed));
            let commit = Action::Edit(
                Target::of(Kind::PersistentVolumeClaim, &volume.meta),
                vec![Edit::Identity(sealed.into())],
            );
            Outcome {
                restored: Some((*revision, time.clone().unwrap_or_default())),
                ..running(
                    "Switching",
                    format!("stopping the old members and starting {}", seed.name),
                    vec![commit],
                )
            }
        }
        Err(Unfinished::Failed(why)) => failed("RestoreFailed", why),
        Err(Unfinished::Waiting(why)) => running("Restoring", why, Vec::new()),
        Ok(_) => failed(
            "RestoreFailed",
            format!("Pod {} gave the wrong kind of answer", task.meta.name),
        ),
    }
}

fn after_commit(cluster: &Cluster, seed: &Member) -> (Stage, Outcome) {
    let is_current = cluster
        .members
        .first()
        .is_some_and(|member| member.identity.token == seed.identity.token);
    let is_lost = |member: &&Member| {
        repair::diagnose(cluster, member).is_some()
            || (member.volume_is_going() && member.is_down())
    };
    // It may have grown, and then lost a voter, before it first served.
    let needed = cluster.members.iter().filter(|_| cluster.roster.is_none());
    let lost = [seed].into_iter().chain(needed).find(is_lost);
    match (cluster.id, lost) {
        _ if !is_current => (
            Stage::None,
            outcome(
                RecoveryPhase::Complete,
                "Superseded",
                "its members have been replaced since".into(),
            ),
        ),
        (Some(id), _) if cluster.members.iter().any(Member::is_ready) || cluster.is_paused() => {
            let message = format!("the cluster serves again, with the ID {id}");
            (
                Stage::Committed,
                outcome(RecoveryPhase::Complete, "Recovered", message),
            )
        }
        (_, Some(lost)) => {
            let message = format!(
                "the recovered member {}; the old volumes are kept, and another EtcdRecovery can restore a snapshot",
                ailment(cluster, lost)
            );
            (Stage::None, failed("SeedLost", message))
        }
        _ => (
            Stage::Committed,
            running(
                "Switching",
                format!(
                    "stopping the old members and starting the new one: {}",
                    ailment(cluster, seed)
                ),
                Vec::new(),
            ),
        ),
    }
}
