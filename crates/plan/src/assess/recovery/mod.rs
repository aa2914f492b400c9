//! Decides each EtcdRecovery's next action. `converge/recoveries.rs` puts that in the plan.
//!
//! A new volume, the seed, is filled from a survivor or a snapshot while in the state Preparing.
//! Until then nothing has been lost, and deleting the recovery puts everything back. Sealing the
//! seed is the one write that commits: its epoch is now the newest, so the old members depart.

mod accept;
mod automatic;
pub mod tasks;

use api::{EtcdRecovery, Identity, Reason, RecoveryPhase, State, names};
use backup::Report;
use kube::ResourceExt;
use pod::Source;

use crate::assess::absence::ailment;
use crate::assess::{Problems, SpecCheck, Tasks, Unfinished, diagnosis};
use crate::facts::{Facts, Member};
use crate::input::{Kind, Observed, remembered};
use crate::output::{Action, Chain, Edit, Object, Target};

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

#[derive(Default)]
pub struct Recoveries<'a> {
    pub stage: Stage,
    /// Each unfinished EtcdRecovery, oldest first, with the old members' volumes.
    pub outcomes: Vec<(&'a EtcdRecovery, Outcome, Vec<String>)>,
    /// The one whose seed and tasks are in use.
    pub active: Option<&'a EtcdRecovery>,
    /// What `repair.onQuorumLoss` asks for.
    pub automatic: Option<Chain>,
}

/// What to report, and what to do once that is written.
#[derive(Clone)]
pub struct Outcome {
    pub phase: RecoveryPhase,
    pub reason: Reason,
    pub message: String,
    pub restored: Option<(i64, String)>,
    pub actions: Chain,
}

pub fn outcome(phase: RecoveryPhase, reason: Reason, message: String) -> Outcome {
    Outcome {
        phase,
        reason,
        message,
        restored: None,
        actions: Vec::new(),
    }
}

pub fn running(reason: Reason, message: String, actions: Chain) -> Outcome {
    Outcome {
        actions,
        ..outcome(RecoveryPhase::Running, reason, message)
    }
}

pub fn failed(reason: Reason, message: String) -> Outcome {
    outcome(RecoveryPhase::Failed, reason, message)
}

pub fn unfinished(seen: &Observed) -> Vec<&EtcdRecovery> {
    let all = seen.objects.recoveries.iter().map(|recovery| &**recovery);
    let all = all.filter(|recovery| recovery.recorded_end().is_none());
    let mut open: Vec<_> = all
        .filter(|it| {
            !remembered::recovery_has_ended(it) && it.metadata.deletion_timestamp.is_none()
        })
        .collect();
    open.sort_by_key(|it| (it.creation_timestamp(), it.name_any()));
    open
}

pub fn review<'a>(cluster: &'a Facts, spec: &SpecCheck, problems: &Problems) -> Recoveries<'a> {
    let mut all = Recoveries {
        automatic: automatic::request(cluster, spec, problems),
        ..Recoveries::default()
    };
    let everyone = || {
        cluster
            .members
            .iter()
            .chain(&cluster.departed)
            .chain(&cluster.seeds)
    };
    for recovery in unfinished(cluster.seen) {
        let seed = everyone().find(|it| {
            it.identity.recovery.is_some() && it.identity.recovery == recovery.metadata.uid
        });
        let epoch = seed.map(|seed| seed.identity.epoch);
        let old =
            everyone().filter(|it| Some(it.identity.epoch) < epoch && it.state() != State::Retired);
        let kept = old
            .filter_map(|member| Some(member.volume?.meta.name.clone()))
            .collect();
        let (stage, outcome) = match (seed, all.outcomes.first()) {
            (Some(seed), _) if seed.state() != State::Preparing => after_commit(cluster, seed),
            (_, Some((first, ..))) => {
                let message = format!("waiting for EtcdRecovery {}", first.name_any());
                (
                    Stage::None,
                    outcome(RecoveryPhase::Pending, Reason::Queued, message),
                )
            }
            (seed, None) => {
                all.active = Some(recovery);
                before_commit(cluster, spec, recovery, seed)
            }
        };
        if stage != Stage::None {
            all.stage = stage;
        }
        all.outcomes.push((recovery, outcome, kept));
    }
    all
}

fn before_commit(
    cluster: &Facts,
    spec: &SpecCheck,
    recovery: &EtcdRecovery,
    seed: Option<&Member>,
) -> (Stage, Outcome) {
    let outcome = match seed {
        Some(seed) => prepare(cluster, spec, recovery, seed),
        None => accept::accept(cluster, spec, recovery),
    };
    let stage = match outcome.phase {
        RecoveryPhase::Running if seed.is_some() && recovery.spec.from_survivor.is_some() => {
            Stage::Fenced
        }
        RecoveryPhase::Running => Stage::Preparing,
        _ => Stage::None,
    };
    (stage, outcome)
}

fn prepare(cluster: &Facts, spec: &SpecCheck, recovery: &EtcdRecovery, seed: &Member) -> Outcome {
    if let Some(refusal) = accept::objection(cluster, spec, recovery) {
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
        return failed(Reason::Interrupted, "its volume was deleted, or the cluster has changed under it; create another EtcdRecovery".into());
    };
    let tasks = Tasks {
        cluster,
        settings: &spec.goal.settings,
        recovery,
        operator_image,
    };
    let Some(task) = tasks.find(&names::restore_task(&seed.name)) else {
        if automatic::is_automatic(recovery)
            && let Some(outcome) = tasks.prove_disks_empty()
        {
            return outcome;
        }
        let backup = accept::backup_of(cluster, recovery);
        let source = match (&backup, &recovery.spec.from_survivor) {
            (Some(backup), _) => Ok(Source::Backup(backup)),
            (None, named) => tasks.choose_survivor(named.as_ref().map_or("", |it| &it.member)),
        };
        return match source {
            Ok(source) => {
                let message = format!("restoring {source} into {}", seed.name);
                let pod = tasks.builder(seed).restore(source);
                running(
                    Reason::Restoring,
                    message.clone(),
                    vec![
                        Action::Create(Object::Pod(pod.into())),
                        Action::normal(Reason::RecoveryRestoring, message),
                    ],
                )
            }
            Err(outcome) => *outcome,
        };
    };
    match tasks::result(cluster, task) {
        Ok(Report::Restored { .. })
            if automatic::is_automatic(recovery) && !automatic::no_data_survives(cluster, spec) =>
        {
            automatic::doubt(cluster, task)
        }
        Ok(Report::Restored {
            revision,
            time,
            cluster_id,
            passed_over,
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
            let warning = passed_over.iter().map(|uri| {
                let note = format!("{uri} cannot be used, so an older snapshot and the change log took its place, up to revision {revision}; check the store");
                Action::warning(Reason::SnapshotPassedOver, note)
            });
            Outcome {
                restored: Some((*revision, time.clone().unwrap_or_default())),
                ..running(
                    Reason::Switching,
                    format!("stopping the old members and starting {}", seed.name),
                    [commit].into_iter().chain(warning).collect(),
                )
            }
        }
        Err(Unfinished::Failed(why)) => failed(Reason::RestoreFailed, why),
        Err(Unfinished::Waiting(why)) => running(Reason::Restoring, why, Vec::new()),
        Ok(_) => failed(
            Reason::RestoreFailed,
            format!("Pod {} gave the wrong kind of answer", task.meta.name),
        ),
    }
}

fn after_commit(cluster: &Facts, seed: &Member) -> (Stage, Outcome) {
    let is_current = cluster
        .members
        .first()
        .is_some_and(|member| member.identity.token == seed.identity.token);
    let is_lost = |member: &&Member| {
        diagnosis::diagnose(cluster, member).is_some()
            || (member.volume_is_going() && member.is_down())
    };
    // It may have grown, and then lost a voter, before it first served.
    let needed = cluster
        .members
        .iter()
        .filter(|_| cluster.member_list.is_none());
    let lost = [seed].into_iter().chain(needed).find(is_lost);
    match (cluster.id, lost) {
        _ if !is_current => (
            Stage::None,
            outcome(
                RecoveryPhase::Complete,
                Reason::Superseded,
                "its members have been replaced since".into(),
            ),
        ),
        (Some(id), _) if cluster.members.iter().any(Member::is_ready) || cluster.is_paused() => {
            let message = format!("the cluster serves again, with the ID {id}");
            (
                Stage::Committed,
                outcome(RecoveryPhase::Complete, Reason::Recovered, message),
            )
        }
        (_, Some(lost)) => {
            let message = format!(
                "the recovered member {}; the old volumes are kept, and another EtcdRecovery can restore a snapshot",
                ailment(cluster, lost)
            );
            (Stage::None, failed(Reason::SeedLost, message))
        }
        _ => (
            Stage::Committed,
            running(
                Reason::Switching,
                format!(
                    "stopping the old members and starting the new one: {}",
                    ailment(cluster, seed)
                ),
                Vec::new(),
            ),
        ),
    }
}
