//! The statuses of the EtcdCluster and its EtcdMembers, and the Events for what changed in them.

mod adopted;
mod backup_health;
mod expiry;
mod fullness;
mod health;
mod member_metrics;
mod members;
mod placement;
pub mod progress;
mod standby;
pub mod unseen;
mod waiting;
mod warnings;

use std::collections::BTreeSet;

use api::{ConditionType, EtcdClusterStatus, ObservedSpec, Phase, Reason, Version};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::assess::absence::ailment;
use crate::assess::{Assessment, Stage, absence, diagnosis, outdated, problems};
use crate::facts::member::running_version;
use crate::facts::{Member, Voter};
use crate::input::{Port, remembered};
use crate::output::{Action, Chain, Conditions, Edit, Problem, Verdict};
use crate::steps::Step;

/// The writes that bring the statuses up to date, each with the Events for what has changed.
/// `is_busy` says that the plan has more to do than to report.
pub fn writes(cluster: &Assessment, step: &Step, is_busy: bool) -> Vec<Chain> {
    let members = members::updates(cluster).map(|update| vec![update]);
    members.chain(of_cluster(cluster, step, is_busy)).collect()
}

fn of_cluster(cluster: &Assessment, step: &Step, busy: bool) -> Option<Chain> {
    let none = EtcdClusterStatus::default();
    let old = remembered::cluster_report(cluster.object).unwrap_or(&none);
    let (status, news) = Summary::new(cluster, old, step, busy).finish();
    (status != *old).then(|| {
        let edit = Edit::ClusterStatus([old.clone(), status].into());
        std::iter::once(Action::Edit(cluster.target_of_self(), vec![edit]))
            .chain(news)
            .collect()
    })
}

pub struct Summary<'a> {
    cluster: &'a Assessment<'a>,
    old: &'a EtcdClusterStatus,
    old_phase: Option<Phase>,
    step: &'a Step,
    problem: Option<Problem>,
    target: ObservedSpec,
    /// The spec is fully in force.
    is_met: bool,
    deadline: Option<Timestamp>,
    ready: usize,
    /// What is wrong with each member that is not well.
    ailments: String,
}

impl<'a> Summary<'a> {
    fn new(
        cluster: &'a Assessment,
        old: &'a EtcdClusterStatus,
        step: &'a Step,
        busy: bool,
    ) -> Self {
        let problem = problems::to_report(cluster);
        let has_arrived = match cluster.is_paused() {
            true => cluster.members.iter().all(|member| member.pod.is_none()),
            false => cluster.replicas() > 0 && cluster.is_whole(),
        };
        let has_leftovers = cluster
            .departed
            .iter()
            .any(|member| member.object.is_some() && !member.obstructed);
        let is_idle = cluster.mode.may_take_steps
            && cluster.recovery.stage == Stage::None
            && !busy
            && matches!(step, Step::Settled);
        let is_met = has_arrived && is_idle && !has_leftovers && problem.is_none();

        let target = ObservedSpec {
            replicas: cluster.spec.replicas,
            settings: cluster.spec.settings.clone(),
        };
        let allowed = SignedDuration::from_secs(cluster.spec.progress_deadline_seconds.into());
        // The Go operator writes no phase, and its deadline may have passed long ago.
        let is_same_change = old.observed.as_ref() == Some(&target) && !old.phase.is_empty()
            // A standby has no deadline, and its promotion gets the full time.
            && (old.progress_deadline.is_some() || cluster.has_formed());
        // A change that has waited for its window gets its full time.
        let is_released = old.maintenance.is_some()
            && cluster.window.is_open
            && (cluster.goal.is_stand_in
                || cluster.members.iter().any(|it| {
                    outdated::is_due(cluster, it) || outdated::is_to_be_replaced(cluster, it)
                }));
        let deadline = match is_same_change && !is_released {
            true => old.progress_deadline.as_ref().map(|time| time.0),
            false => cluster.seen.now.checked_add(allowed).ok(),
        };
        let is_ailing = |member: &&Member| !member.is_ready() || member.identity.miscounts;
        let silent = cluster.external_voters().filter(|it| !it.is_healthy());
        let ailments = (cluster.expected_members().filter(is_ailing))
            .map(|it| ailment(cluster, it))
            .chain(silent.map(|it| absence::external_ailment(cluster, it)));
        let (ready, ailments) = match absence::is_unheard(cluster) {
            true => (
                cluster.members.iter().filter(|it| !it.is_down()).count(),
                String::new(),
            ),
            false => (
                cluster.voters().filter(|voter| voter.is_ready()).count(),
                Vec::from_iter(ailments).join("; "),
            ),
        };
        Self {
            cluster,
            old,
            old_phase: old.phase.parse().ok(),
            step,
            problem,
            target,
            is_met,
            deadline: deadline.filter(|_| !is_met && !cluster.is_standby()),
            ready,
            ailments,
        }
    }

    fn finish(self) -> (EtcdClusterStatus, Vec<Action>) {
        let Self { cluster, old, .. } = self;
        let (available, degraded) = self.health();
        let progressing = self.progressing();
        let phase = self.phase(&available, &degraded);
        let ready = match phase {
            Phase::Running => adopted::drift(cluster)
                .or_else(|| waiting::verdict(cluster, true))
                .unwrap_or(Verdict(true, Reason::Reconciled, available.2.clone())),
            Phase::Degraded => Verdict(false, degraded.1, degraded.2.clone()),
            Phase::QuorumLost => Verdict(false, available.1, available.2.clone()),
            _ => Verdict(false, progressing.1, progressing.2.clone()),
        };
        let old_reason = ConditionType::Ready
            .find(&old.conditions)
            .and_then(Reason::of);
        let is_news = self.old_phase != Some(phase) || old_reason != Some(ready.1);
        let mut news = Vec::from_iter(announcement(phase, &ready).filter(|_| is_news));
        let ready_reason = ready.1;

        let generation = cluster.object.metadata.generation.unwrap_or_default();
        let mut conditions = Conditions::new(&old.conditions, generation, cluster.seen.now);
        let verdicts = [
            (ConditionType::Ready, ready),
            (ConditionType::Available, available),
            (ConditionType::Progressing, progressing),
            (ConditionType::Degraded, degraded),
        ];
        for (kind, Verdict(holds, reason, message)) in verdicts {
            conditions.set(kind, holds, reason, message);
        }
        for (kind, verdict) in warnings::all(cluster, old) {
            let Some(Verdict(holds, reason, message)) = verdict else {
                // Warnings about members that no longer run would be stale.
                let is_dropped = match kind {
                    ConditionType::BackupHealthy | ConditionType::SingleHistory => {
                        cluster.spec.backup.is_none()
                    }
                    ConditionType::CertificatesValid => Port::in_use(cluster.spec).next().is_none(),
                    _ => kind == ConditionType::DataTakenUp,
                };
                if !cluster.is_paused() && !is_dropped {
                    conditions.keep(kind);
                }
                continue;
            };
            let was = kind.find(&old.conditions).and_then(Reason::of);
            let is_expected = matches!(reason, Reason::NoBackupYet | Reason::ChangeLogStarting);
            let is_notable = !holds
                || matches!(
                    reason,
                    Reason::CertificateIncomplete | Reason::EarlierVolumes
                );
            if is_notable && was != Some(reason) && reason != ready_reason && !is_expected {
                news.push(Action::warning(reason, message.clone()));
            }
            conditions.set(kind, holds, reason, message);
        }
        // A halted cluster has not taken up the volumes that it found.
        let identity = cluster
            .members
            .first()
            .map(|member| &member.identity)
            .filter(|_| !cluster.mode.is_halted);
        let versions = cluster
            .members
            .iter()
            .filter_map(|member| Version::parse(running_version(member)));
        let is_broken = |member: &&Member| diagnosis::diagnose(cluster, member).is_some();
        let restored = cluster
            .members
            .iter()
            .find_map(|it| it.pod?.restored.clone());
        let status = EtcdClusterStatus {
            phase: phase.to_string(),
            observed_generation: generation,
            conditions: conditions.finish(),
            ready_members: self.ready as i32,
            broken_members: cluster.members.iter().filter(is_broken).count() as i32,
            leader: cluster.leading_voter().map(Voter::name).unwrap_or_default(),
            external_members: members::of_externals(cluster),
            current_version: versions
                .min()
                .map(|version| version.to_string())
                .unwrap_or_default(),
            selector: Vec::from_iter(
                cluster
                    .parent
                    .member_selector()
                    .iter()
                    .map(|(key, value)| format!("{key}={value}")),
            )
            .join(","),
            cluster_id: cluster
                .public_id(cluster.mode.is_halted)
                .unwrap_or_default(),
            cluster_token: identity.map_or(&old.cluster_token, |it| &it.token).clone(),
            auth_enabled: match cluster.accounts() {
                Some(accounts) => accounts.enabled,
                None => old.auth_enabled || cluster.seen.lockout.is_some(),
            },
            extra_flags: {
                let settings = cluster
                    .members
                    .iter()
                    .filter_map(|member| Some(&member.object?.spec.settings));
                Vec::from_iter(BTreeSet::from_iter(
                    settings.flat_map(|it| pod::flags::extra(&it.options).into_keys()),
                ))
            },
            tls: expiry::status(cluster, old.tls.as_ref()),
            backup: backup_health::status(cluster),
            restored: restored.as_deref().or(old.restored.as_ref()).cloned(),
            standby: self.standby_status(),
            maintenance: waiting::status(cluster),
            progress_deadline: self.deadline.map(Time),
            observed: Some(self.target),
        };
        (status, news)
    }
}

fn announcement(phase: Phase, Verdict(is_ready, reason, message): &Verdict) -> Option<Action> {
    match phase {
        Phase::Running if !is_ready => Some(Action::warning(*reason, message.clone())),
        Phase::Running if *reason == Reason::WaitingForWindow => {
            Some(Action::normal(*reason, message.clone()))
        }
        Phase::Running => Some(Action::normal(Reason::Ready, message.clone())),
        Phase::Paused | Phase::Suspended | Phase::Standby => {
            Some(Action::normal(*reason, message.clone()))
        }
        Phase::Degraded | Phase::QuorumLost | Phase::Blocked => {
            Some(Action::warning(*reason, message.clone()))
        }
        _ => matches!(*reason, Reason::BootstrapFailed | Reason::DeadlineExceeded)
            .then(|| Action::warning(*reason, message.clone())),
    }
}
