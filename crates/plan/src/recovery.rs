//! Carries out an EtcdRecovery.
//!
//! A new volume, the seed, is filled from a survivor or a snapshot while in the state Preparing.
//! Until then nothing has been lost, and deleting the recovery puts everything back. Sealing the
//! seed is the one write that commits: its epoch is now the newest, so the old members depart.

use api::{EtcdRecovery, EtcdRecoveryStatus, Id, Identity, Medium, RecoveryPhase, State, names};
use backup::{LogEnd, Report};
use kube::ResourceExt;
use pod::Source;

use crate::cluster::{Cluster, quorum};
use crate::conditions::Conditions;
use crate::member::Member;
use crate::member_status::ailment;
use crate::{
    Action, Chain, Edit, Kind, Object, Observed, PodView, Target, Trouble, repair, upkeep,
};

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

fn unfinished(seen: &Observed) -> Vec<&EtcdRecovery> {
    let all = seen.objects.recoveries.iter().map(|recovery| &**recovery);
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
        .collect()
}

pub fn chains(cluster: &mut Cluster) -> Vec<Chain> {
    let mut chains = Vec::new();
    let mut active: Option<&EtcdRecovery> = None;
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

        let (stage, outcome) = match (seed, active) {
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
        if stage != Stage::None {
            cluster.recovery = stage;
        }
        chains.push(report(cluster.seen, recovery, outcome, kept));
    }
    chains.extend(leftovers(cluster, active));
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
    let mut conditions = Conditions::new(
        &old.conditions,
        recovery.metadata.generation.unwrap_or_default(),
        seen.now,
    );
    conditions.set(
        "Ready",
        phase == RecoveryPhase::Complete,
        reason,
        message.clone(),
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
        chain.push(Action::Edit(
            target,
            vec![Edit::RecoveryStatus([old, status].into())],
        ));
        let note = format!("EtcdRecovery {}: {message}", recovery.name_any());
        match phase {
            RecoveryPhase::Failed => chain.push(Action::warning("RecoveryFailed", note)),
            RecoveryPhase::Complete => chain.push(Action::normal("Recovered", note)),
            _ => {}
        }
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
    let tasks = cluster
        .seen
        .objects
        .pods
        .iter()
        .filter(|pod| is_spent(pod) && !pod.meta.is_deleting());
    let seeds = cluster
        .seeds
        .iter()
        .filter(|seed| seed.identity.recovery.as_ref() != active);
    let volumes = seeds
        .filter_map(|seed| seed.volume)
        .filter(|volume| !volume.meta.is_deleting());
    let tasks = tasks.map(|pod| Target::of(Kind::Pod, &pod.meta));
    let volumes = volumes.map(|volume| Target::of(Kind::PersistentVolumeClaim, &volume.meta));
    tasks
        .chain(volumes)
        .map(|target| vec![Action::Delete(target)])
        .collect()
}

fn accept(cluster: &Cluster, recovery: &EtcdRecovery) -> Outcome {
    if let Some(refusal) = refusal(cluster, recovery) {
        return refusal;
    }
    let uid = recovery.uid().unwrap_or_default();
    let name = names::member(cluster.parent.name, names::digest(&uid));
    let identity = cluster.new_identity(&name);
    let epochs = cluster
        .members
        .iter()
        .chain(&cluster.departed)
        .map(|member| member.identity.epoch);
    let identity = Identity {
        token: format!(
            "{}-{:08x}",
            cluster.first_token(),
            names::digest(&uid) as u32
        ),
        epoch: epochs.max().unwrap_or(0).saturating_add(1),
        ordinal: 0,
        state: State::Preparing,
        peers: format!("{name}={}", identity.peer_url),
        cluster_id: None,
        recovery: Some(uid),
        ..identity
    };
    let note = format!("EtcdRecovery {} is preparing {name}", recovery.name_any());
    let actions = vec![
        upkeep::first_object(cluster, &name, &identity),
        Action::warning("RecoveryStarted", note),
    ];
    running(
        "Preparing",
        format!("creating a volume for {name}"),
        actions,
    )
}

fn refusal(cluster: &Cluster, recovery: &EtcdRecovery) -> Option<Outcome> {
    let pending =
        |reason, message: &str| Some(outcome(RecoveryPhase::Pending, reason, message.into()));
    let id = cluster.public_id();
    let asked = Id::try_from(recovery.spec.cluster_id.trim_start_matches("0x").to_owned())
        .map(String::from)
        .ok();
    if cluster.halted {
        return pending(
            "ClusterBlocked",
            "waiting until the EtcdCluster is no longer Blocked",
        );
    }
    if id.is_none() || asked != id {
        let id = id.unwrap_or("none yet".into());
        return Some(failed(
            "ClusterIDMismatch",
            format!(
                "the cluster's ID is {id}, not {}; if you mean this cluster as it is now, create another EtcdRecovery with that ID",
                recovery.spec.cluster_id
            ),
        ));
    }
    if cluster.target.storage.medium == Medium::Memory {
        return Some(failed(
            "MemoryStorage",
            "a Memory cluster has no volume to recover into; delete it and create it again".into(),
        ));
    }
    if cluster.seen.images.operator.is_none() {
        return Some(failed(
            "OperatorImageNotConfigured",
            "start the operator with --operator-image".into(),
        ));
    }
    let named = &recovery.spec.from_survivor.as_ref()?.member;
    if cluster.roster.is_some() {
        return Some(failed("ClusterHasQuorum", "the cluster has quorum, so it needs no recovery; to replace a member, delete its EtcdMember".into()));
    }
    if cluster
        .members
        .iter()
        .filter(|member| !member.is_down())
        .count()
        >= quorum(cluster.members.len())
    {
        return pending(
            "ClusterMayHaveQuorum",
            "most members' Pods are Ready, though they do not answer the operator; waiting until it is clear that quorum is lost",
        );
    }
    if !survivors(cluster).any(|member| named.is_empty() || member.name == *named) {
        let names: Vec<_> = survivors(cluster)
            .map(|member| member.name.as_str())
            .collect();
        return Some(failed(
            "NoSurvivor",
            format!(
                "the members with a volume are [{}]; name one of them, or recover fromBackup",
                names.join(", ")
            ),
        ));
    }
    None
}

fn survivors<'a>(cluster: &'a Cluster) -> impl Iterator<Item = &'a Member<'a>> {
    let has_volume = |member: &&Member| {
        member.volume.is_some_and(|volume| {
            volume.capacity_bytes.is_some() && !volume.lost && !volume.meta.is_deleting()
        })
    };
    // One that is marked to keep its volume was found damaged or wrong.
    cluster
        .members
        .iter()
        .filter(|member| !member.obstructed && !member.identity.keep_volume)
        .filter(has_volume)
}

fn prepare(cluster: &Cluster, recovery: &EtcdRecovery, seed: &Member) -> Outcome {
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
        let source = match (&recovery.spec.from_backup, &recovery.spec.from_survivor) {
            (Some(backup), _) => Ok(Source::Snapshot(&backup.source)),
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
        Ok(Report::Restored { revision, time }) => {
            let sealed = Identity {
                state: State::Sealed,
                ..seed.identity.clone()
            };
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
    match cluster.id {
        _ if !is_current => (
            Stage::None,
            outcome(
                RecoveryPhase::Complete,
                "Superseded",
                "its members have been replaced since".into(),
            ),
        ),
        Some(id) if cluster.members.iter().any(Member::is_ready) || cluster.is_paused() => {
            let message = format!("the cluster serves again, with the ID {id}");
            (
                Stage::Committed,
                outcome(RecoveryPhase::Complete, "Recovered", message),
            )
        }
        _ if repair::diagnose(cluster, seed).is_some() => {
            let message = format!(
                "the recovered member {}; the old volumes are kept, and another EtcdRecovery can restore a snapshot",
                ailment(cluster, seed)
            );
            (Stage::None, failed("SeedLost", message))
        }
        _ => (
            Stage::Committed,
            running(
                "Switching",
                format!("stopping the old members and starting {}", seed.name),
                Vec::new(),
            ),
        ),
    }
}

enum Unfinished {
    Waiting(String),
    Failed(String),
}

fn result<'a>(cluster: &Cluster, task: &'a PodView) -> Result<&'a Report, Unfinished> {
    let name = &task.meta.name;
    match (
        task.task.as_ref().and_then(|task| task.report.as_ref()),
        &task.trouble,
    ) {
        (Some(Report::Failed { message }), _) => Err(Unfinished::Failed(message.clone())),
        (Some(report), _) => Ok(report),
        (None, Some(Trouble::Ended(why))) => Err(Unfinished::Failed(format!(
            "Pod {name} ended without an answer: {why}"
        ))),
        (None, Some(Trouble::Unschedulable(why))) if repair::blames_volume(why) => Err(
            Unfinished::Failed(format!("Pod {name} cannot run where its volume is: {why}")),
        ),
        _ if repair::is_on_lost_node(cluster, task) => Err(Unfinished::Failed(format!(
            "Pod {name} is on a node that is lost"
        ))),
        (None, Some(Trouble::Unschedulable(why) | Trouble::CannotStart(why))) => Err(
            Unfinished::Waiting(format!("Pod {name} cannot start: {why}")),
        ),
        (None, _) => Err(Unfinished::Waiting(format!("waiting for Pod {name}"))),
    }
}

struct Tasks<'a> {
    cluster: &'a Cluster<'a>,
    recovery: &'a EtcdRecovery,
    operator_image: &'a str,
}

impl<'a> Tasks<'a> {
    fn find(&self, name: &str) -> Option<&'a PodView> {
        let is_ours = |pod: &PodView| {
            pod.task
                .as_ref()
                .is_some_and(|task| Some(&task.recovery) == self.recovery.metadata.uid.as_ref())
        };
        self.cluster
            .seen
            .objects
            .pods
            .iter()
            .map(|pod| &**pod)
            .find(|pod| pod.meta.name == name && is_ours(pod))
    }

    fn builder(&self, member: &'a Member) -> pod::RecoveryTask<'a> {
        let Self {
            cluster,
            recovery,
            operator_image,
        } = *self;
        let member = pod::Member {
            parent: cluster.parent,
            name: &member.name,
            identity: &member.identity,
            settings: &cluster.target,
        };
        pod::RecoveryTask {
            recovery,
            images: &cluster.seen.images,
            operator_image,
            member,
        }
    }

    /// The member that was named, or else the one whose log goes furthest: it holds every
    /// acknowledged write that any of them holds.
    fn choose_survivor(&self, named: &str) -> Result<Source<'a>, Box<Outcome>> {
        let (mut logs, mut waits, mut failures, mut actions) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for member in
            survivors(self.cluster).filter(|member| named.is_empty() || member.name == named)
        {
            match self.inspect(member, &mut actions) {
                Ok(log) => logs.extend(log.map(|log| (log, member))),
                Err(Unfinished::Waiting(why)) => waits.push(why),
                Err(Unfinished::Failed(why)) => failures.push(format!("{} ({why})", member.name)),
            }
        }
        let best = logs
            .into_iter()
            .max_by_key(|(log, _)| *log)
            .map(|(_, member)| member);
        if !waits.is_empty() {
            return Err(running("Inspecting", waits.join("; "), actions).into());
        }
        match (best, failures.is_empty()) {
            (Some(best), true) => Ok(Source::Survivor {
                member: &best.name,
                data_dir: &best.identity.data_dir,
            }),
            (Some(best), false) => {
                let (failures, best) = (failures.join(", "), &best.name);
                Err(failed("MemberNeeded", format!("cannot inspect {failures}, which may hold later writes; to go on without them, create another EtcdRecovery with fromSurvivor.member: {best}")).into())
            }
            (None, true) => Err(failed(
                "NoSurvivor",
                "the volumes hold no data; recover fromBackup".into(),
            )
            .into()),
            (None, false) => Err(failed(
                "NoSurvivor",
                format!(
                    "cannot inspect {}; name another member, or recover fromBackup",
                    failures.join(", ")
                ),
            )
            .into()),
        }
    }

    fn inspect(
        &self,
        member: &'a Member,
        actions: &mut Chain,
    ) -> Result<Option<LogEnd>, Unfinished> {
        let name = names::inspect_task(&member.name);
        let is_taken = self
            .cluster
            .seen
            .objects
            .pods
            .iter()
            .any(|pod| pod.meta.name == name);
        match (member.pod, self.find(&name)) {
            (Some(pod), _) if repair::is_on_lost_node(self.cluster, pod) => {
                Err(Unfinished::Failed("its node is lost".into()))
            }
            (Some(_), _) => Err(Unfinished::Waiting(format!(
                "waiting for {} to stop",
                member.name
            ))),
            (None, Some(task)) => match result(self.cluster, task)? {
                Report::Inspected { log } => Ok(*log),
                _ => Err(Unfinished::Failed(format!(
                    "Pod {name} gave the wrong kind of answer"
                ))),
            },
            (None, None) => {
                actions.extend(
                    (!is_taken).then(|| {
                        Action::Create(Object::Pod(self.builder(member).inspect().into()))
                    }),
                );
                Err(Unfinished::Waiting(format!("waiting for Pod {name}")))
            }
        }
    }
}
