//! The status of the EtcdCluster: what is true now, and what is awaited or must be done.

mod health;
mod unseen;
mod warnings;

use std::collections::BTreeSet;

use api::{EtcdClusterStatus, ObservedSpec, Phase, Version, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

pub use self::unseen::{of_failed_look, of_undecodable};
use crate::cluster::Cluster;
use crate::conditions::{self, Conditions, Verdict};
use crate::external::{self, join};
use crate::member::Member;
use crate::member_status::{ailment, running_version};
use crate::problem::Problem;
use crate::recovery::Stage;
use crate::steps::Step;
use crate::takeover::{self, held};
use crate::{Action, Chain, Edit, Trouble, auth, backups, certificates, defrag, growth, repair};

/// The write that brings the status up to date, then the Events for what changed in it.
/// `busy` says that the plan has more to do than to report.
pub fn update(cluster: &Cluster, step: &Step, busy: bool) -> Option<Chain> {
    let none = EtcdClusterStatus::default();
    let old = cluster.object.status.as_ref().unwrap_or(&none);
    let (status, news) = Report::new(cluster, old, step, busy).status();
    (status != *old).then(|| {
        let edit = Edit::ClusterStatus([old.clone(), status].into());
        std::iter::once(Action::Edit(cluster.target_of_self(), vec![edit]))
            .chain(news)
            .collect()
    })
}

struct Report<'a> {
    cluster: &'a Cluster<'a>,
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

impl<'a> Report<'a> {
    fn new(cluster: &'a Cluster, old: &'a EtcdClusterStatus, step: &'a Step, busy: bool) -> Self {
        let problem = cluster
            .problems
            .first()
            .cloned()
            .or_else(|| reported_problem(cluster));
        let has_arrived = match cluster.is_paused() {
            true => cluster.members.iter().all(|member| member.pod.is_none()),
            false => cluster.replicas() > 0 && cluster.is_whole(),
        };
        let has_leftovers = cluster
            .departed
            .iter()
            .any(|member| member.object.is_some() && !member.obstructed);
        let is_idle = cluster.may_take_steps()
            && cluster.recovery == Stage::None
            && !busy
            && matches!(step, Step::Settled);
        let is_met = has_arrived && is_idle && !has_leftovers && problem.is_none();

        let target = ObservedSpec {
            replicas: cluster.spec.replicas,
            settings: cluster.spec.settings.clone(),
        };
        let allowed = SignedDuration::from_secs(cluster.spec.progress_deadline_seconds.into());
        // The Go operator writes no phase, and its deadline may have passed long ago.
        let deadline = match old.observed.as_ref() == Some(&target) && !old.phase.is_empty() {
            true => old.progress_deadline.as_ref().map(|time| time.0),
            false => cluster.seen.now.checked_add(allowed).ok(),
        };
        let is_ailing = |member: &&Member| !member.is_ready() || member.identity.miscounts;
        let silent = cluster.external_voters().filter(|it| !it.is_healthy());
        let ailments = (cluster.members.iter().filter(is_ailing))
            .map(|it| ailment(cluster, it))
            .chain(silent.map(|it| external::ailment(cluster, it)));
        let (ready, ailments) = match takeover::is_unheard(cluster) {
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
            deadline: deadline.filter(|_| !is_met),
            ready,
            ailments,
        }
    }

    fn status(self) -> (EtcdClusterStatus, Vec<Action>) {
        let Self { cluster, old, .. } = self;
        let (available, degraded) = self.health();
        let progressing = self.progressing();
        let phase = self.phase(&available, &degraded);
        let ready = match phase {
            Phase::Running => {
                held::drift(cluster).unwrap_or(Verdict(true, "Reconciled", available.2.clone()))
            }
            Phase::Degraded => Verdict(false, degraded.1, degraded.2.clone()),
            Phase::QuorumLost => Verdict(false, available.1, available.2.clone()),
            _ => Verdict(false, progressing.1, progressing.2.clone()),
        };
        let old_reason = conditions::find(&old.conditions, "Ready").map(|it| it.reason.as_str());
        let is_news = self.old_phase != Some(phase) || old_reason != Some(ready.1);
        let mut news = Vec::from_iter(announcement(phase, &ready).filter(|_| is_news));
        let ready_reason = ready.1;

        let generation = cluster.object.metadata.generation.unwrap_or_default();
        let mut conditions = Conditions::new(&old.conditions, generation, cluster.seen.now);
        let verdicts = [
            ("Ready", ready),
            ("Available", available),
            ("Progressing", progressing),
            ("Degraded", degraded),
        ];
        for (kind, Verdict(holds, reason, message)) in verdicts {
            conditions.set(kind, holds, reason, message);
        }
        for (kind, verdict) in warnings::all(cluster, old) {
            let Some(Verdict(holds, reason, message)) = verdict else {
                // Warnings about members that no longer run would be stale.
                let is_dropped = cluster.spec.backup.is_none()
                    && [backups::HEALTHY, backups::SINGLE_HISTORY].contains(&kind);
                if !cluster.is_paused() && !is_dropped {
                    conditions.keep(kind);
                }
                continue;
            };
            let was = conditions::find(&old.conditions, kind).map(|it| it.reason.as_str());
            let is_expected = matches!(reason, "NoBackupYet" | "ChangeLogStarting");
            if !holds && was != Some(reason) && reason != ready_reason && !is_expected {
                news.push(Action::warning(reason, message.clone()));
            }
            conditions.set(kind, holds, reason, message);
        }
        // A halted cluster has not taken up the volumes that it found.
        let identity = cluster
            .members
            .first()
            .map(|member| &member.identity)
            .filter(|_| !cluster.halted);
        let versions = cluster
            .members
            .iter()
            .filter_map(|member| Version::parse(running_version(member)));
        let is_broken = |member: &&Member| repair::diagnose(cluster, member).is_some();
        let status = EtcdClusterStatus {
            phase: phase.to_string(),
            observed_generation: generation,
            conditions: conditions.finish(),
            ready_members: self.ready as i32,
            broken_members: cluster.members.iter().filter(is_broken).count() as i32,
            leader: cluster
                .voters()
                .find(|voter| cluster.is_leader(voter))
                .map(|it| it.name.clone())
                .or_else(|| {
                    Some(
                        cluster
                            .external_voters()
                            .find(|it| cluster.leader == Some(it.entry.id))?
                            .name(),
                    )
                })
                .unwrap_or_default(),
            external_members: external::status(cluster),
            current_version: versions
                .min()
                .map(|version| version.to_string())
                .unwrap_or_default(),
            selector: format!("{}={}", names::CLUSTER_LABEL, cluster.parent.name),
            cluster_id: cluster.public_id().unwrap_or_default(),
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
            tls: certificates::status(cluster, old.tls.as_ref()),
            backup: backups::status(cluster),
            progress_deadline: self.deadline.map(Time),
            observed: Some(self.target),
        };
        (status, news)
    }

    /// It has not been up since it was created or resumed, so its being down is no loss.
    fn is_starting(&self) -> bool {
        let is_inherited = self.old_phase.is_none() && takeover::time(self.cluster.seen).is_some();
        let was_up = was_up(self.old) || is_inherited;
        let is_ill = |member: &Member| {
            member.pod.is_some_and(|pod| pod.is_stuck())
                || repair::diagnose(self.cluster, member).is_some()
        };
        let has_failed = self.is_overdue()
            || self.cluster.members.is_empty()
            || self.cluster.members.iter().any(is_ill);
        !self.cluster.has_formed()
            || join::is_under_way(self.cluster)
            || (!was_up && !has_failed && self.deadline.is_some())
    }

    fn is_overdue(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| deadline < self.cluster.seen.now)
    }

    fn progressing(&self) -> Verdict {
        let cluster = self.cluster;
        if cluster.recovery != Stage::None {
            return Verdict(
                true,
                "Recovering",
                "an EtcdRecovery is under way; see its status".into(),
            );
        }
        if let Some(problem) = &self.problem {
            return problem.clone().into();
        }
        if cluster.spec.suspend {
            return Verdict(
                false,
                "Suspended",
                "spec.suspend is true, so no member is touched".into(),
            );
        }
        if self.is_met && cluster.is_paused() {
            return Verdict(false, "Paused", "spec.replicas is 0".into());
        }
        if self.is_met {
            return held::drift(cluster).unwrap_or(Verdict(
                false,
                "Reconciled",
                "the cluster is as its spec asks".into(),
            ));
        }
        let mut message = match self.step {
            Step::Wait(wait) => wait.to_string(),
            _ if cluster.is_deleted() => {
                "taking the members out of etcd before the cluster is deleted".into()
            }
            _ => format!(
                "working towards {} members of etcd {}",
                cluster.spec.replicas, cluster.target.version
            ),
        };
        message = join(&message, &self.ailments);
        for failure in &cluster.seen.failures {
            message = join(&message, &failure.message);
        }
        if self.is_overdue() {
            let reason = if cluster.has_formed() {
                "DeadlineExceeded"
            } else {
                "BootstrapFailed"
            };
            return Verdict(
                false,
                reason,
                format!("past the progress deadline, and still {message}"),
            );
        }
        Verdict(true, self.reason_for_progress(), message)
    }

    fn reason_for_progress(&self) -> &'static str {
        let old_reason =
            conditions::find(&self.old.conditions, "Progressing").map(|it| it.reason.as_str());
        if self.deadline.is_none() && defrag::is_under_way(self.cluster) {
            "Defragmenting"
        } else if self.deadline.is_none() && self.cluster.certificates.awaited.is_some() {
            "RotatingCertificates"
        } else if self.deadline.is_none() {
            "Repairing"
        } else if self.old.observed.is_none() {
            "InitialSnapshot"
        } else if matches!(
            old_reason,
            Some("DeadlineExceeded" | "BootstrapFailed" | "RetryAfterDeadline")
        ) {
            "RetryAfterDeadline"
        } else if !self.cluster.has_formed()
            && self
                .cluster
                .members
                .first()
                .is_none_or(|seed| seed.pod.is_none())
        {
            "WaitingForSeed"
        } else if self.old.observed.as_ref() == Some(&self.target)
            && matches!(old_reason, Some("InitialSnapshot" | "WaitingForSeed"))
        {
            "InitialSnapshot"
        } else {
            "SpecChanged"
        }
    }

    fn phase(&self, available: &Verdict, degraded: &Verdict) -> Phase {
        let cluster = self.cluster;
        if cluster.recovery != Stage::None {
            Phase::Recovering
        } else if cluster.halted {
            Phase::Blocked
        } else if available.1 == "QuorumLost" {
            Phase::QuorumLost
        } else if self.problem.is_some() {
            Phase::Blocked
        } else if cluster.spec.suspend {
            Phase::Suspended
        } else if degraded.0 {
            Phase::Degraded
        } else if self.is_met {
            if cluster.is_paused() {
                Phase::Paused
            } else {
                Phase::Running
            }
        } else if cluster.members.is_empty() {
            Phase::Pending
        } else if self.is_starting() {
            Phase::Creating
        } else {
            Phase::Updating
        }
    }
}

/// By this status, the cluster has served clients since it was created or resumed.
fn was_up(status: &EtcdClusterStatus) -> bool {
    match status.phase.parse() {
        Ok(
            Phase::Running
            | Phase::Updating
            | Phase::Degraded
            | Phase::QuorumLost
            | Phase::Recovering,
        ) => true,
        // These two phases hide whether it was up.
        Ok(Phase::Blocked | Phase::Suspended) => ["Available", "Degraded"]
            .iter()
            .any(|kind| conditions::holds(&status.conditions, kind)),
        _ => false,
    }
}

/// A problem that only shows once the API server or an agent has tried.
fn reported_problem(cluster: &Cluster) -> Option<Problem> {
    let failed_restore =
        cluster
            .members
            .iter()
            .find_map(|member| match &member.lasting_pod()?.trouble {
                Some(Trouble::AgentFailed(why)) => Some(Problem::RestoreFailed(why.clone())),
                _ => None,
            });
    let users = &cluster.seen.objects.users;
    let mut refusals = cluster
        .seen
        .failures
        .iter()
        .filter(|failure| failure.refused && !backups::concerns(cluster, failure));
    let refusal = refusals.find(|failure| {
        !users
            .iter()
            .any(|user| auth::users::concerns(user, failure))
    });
    failed_restore.or(refusal.map(|failure| {
        let advice = match growth::is_asked_of(cluster, &failure.subject) {
            true => "a size cannot be taken back, so allow expansion on the StorageClass, or delete the EtcdMembers to have them replaced at the new size",
            false => "",
        };
        Problem::RequestRefused(join(&failure.message, advice))
    }))
}

fn announcement(phase: Phase, Verdict(is_ready, reason, message): &Verdict) -> Option<Action> {
    match phase {
        Phase::Running if !is_ready => Some(Action::warning(reason, message.clone())),
        Phase::Running => Some(Action::normal("Ready", message.clone())),
        Phase::Paused | Phase::Suspended => Some(Action::normal(reason, message.clone())),
        Phase::Degraded | Phase::QuorumLost | Phase::Blocked => {
            Some(Action::warning(reason, message.clone()))
        }
        _ => matches!(*reason, "BootstrapFailed" | "DeadlineExceeded")
            .then(|| Action::warning(reason, message.clone())),
    }
}

fn join(first: &str, second: &str) -> String {
    if second.is_empty() {
        first.into()
    } else {
        format!("{first}; {second}")
    }
}
