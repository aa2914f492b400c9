//! The phase, and the condition Progressing.

use api::{ConditionType, EtcdClusterStatus, Phase, Reason};

use crate::assess::{Stage, defrag, diagnosis, join, problems};
use crate::facts::{Member, adoption, plaintext};
use crate::output::Verdict;
use crate::report::{Summary, adopted, waiting};
use crate::steps::Step;

/// Begins the message of a change that waits for nothing. `kubectl etcd` does not print that one.
pub const WORKING_TOWARDS: &str = "working towards";

impl Summary<'_> {
    /// It has not been up since it was created or resumed, so its being down is no loss.
    pub(super) fn is_starting(&self) -> bool {
        let is_inherited = self.old_phase.is_none() && adoption::time(self.cluster.seen).is_some();
        let was_up = was_up(self.old) || is_inherited;
        let is_ill = |member: &Member| {
            member.pod.is_some_and(|pod| pod.is_stuck())
                || diagnosis::diagnose(self.cluster, member).is_some()
        };
        let has_failed = self.is_overdue()
            || self.cluster.members.is_empty()
            || self.cluster.members.iter().any(is_ill);
        !self.cluster.has_formed()
            || join::is_under_way(self.cluster)
            || (!was_up && !has_failed && self.deadline.is_some())
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| deadline < self.cluster.seen.now)
    }

    pub(super) fn progressing(&self) -> Verdict {
        let cluster = self.cluster;
        if cluster.recovery.stage != Stage::None {
            return Verdict(
                true,
                Reason::Recovering,
                "an EtcdRecovery is under way; see its status".into(),
            );
        }
        if let Some(problem) = &self.problem {
            return problem.clone().into();
        }
        if cluster.spec.suspend {
            return Verdict(
                false,
                Reason::Suspended,
                "spec.suspend is true, so no member is touched".into(),
            );
        }
        if let Some(verdict) = self.standby_verdict() {
            return verdict;
        }
        if self.is_met && cluster.is_paused() {
            return Verdict(false, Reason::Paused, "spec.replicas is 0".into());
        }
        if self.is_met {
            return adopted::drift(cluster)
                .or_else(|| waiting::verdict(cluster, false))
                .unwrap_or(Verdict(
                    false,
                    Reason::Reconciled,
                    "the cluster is as its spec asks".into(),
                ));
        }
        let mut message = match self.step {
            Step::Wait(wait) => wait.to_string(),
            _ if cluster.is_deleted() => {
                "taking the members out of etcd before the cluster is deleted".into()
            }
            _ => format!(
                "{WORKING_TOWARDS} {} members of etcd {}",
                cluster.spec.replicas, cluster.goal.settings.version
            ),
        };
        message = problems::and(&message, &self.ailments);
        for failure in &cluster.seen.failures {
            message = problems::and(&message, &failure.message);
        }
        if self.is_overdue() {
            let reason = if cluster.has_formed() {
                Reason::DeadlineExceeded
            } else {
                Reason::BootstrapFailed
            };
            return Verdict(
                false,
                reason,
                format!("past the progress deadline, and still {message}"),
            );
        }
        Verdict(true, self.reason_for_progress(), message)
    }

    fn changes_tls(&self) -> bool {
        let (cluster, certificates) = (self.cluster, &self.cluster.certificates);
        let lags = |member: &Member| {
            let trust = member
                .pod
                .map(|it| &it.trust)
                .zip(certificates.trust.as_ref());
            trust.is_some_and(|(has, wanted)| has != wanted)
                || plaintext::is_left_behind(cluster, member)
        };
        certificates.awaited.is_some() || cluster.members.iter().any(lags)
    }

    fn reason_for_progress(&self) -> Reason {
        let old_reason = ConditionType::Progressing
            .find(&self.old.conditions)
            .and_then(Reason::of);
        if self.deadline.is_none() && defrag::is_under_way(self.cluster) {
            Reason::Defragmenting
        } else if self.deadline.is_none() && self.changes_tls() {
            Reason::RotatingCertificates
        } else if self.deadline.is_none() {
            Reason::Repairing
        } else if self.old.observed.is_none() {
            Reason::InitialSnapshot
        } else if matches!(
            old_reason,
            Some(Reason::DeadlineExceeded | Reason::BootstrapFailed | Reason::RetryAfterDeadline)
        ) {
            Reason::RetryAfterDeadline
        } else if !self.cluster.has_formed()
            && self
                .cluster
                .members
                .first()
                .is_none_or(|seed| seed.pod.is_none())
        {
            Reason::WaitingForSeed
        } else if self.old.observed.as_ref() == Some(&self.target)
            && matches!(
                old_reason,
                Some(Reason::InitialSnapshot | Reason::WaitingForSeed)
            )
        {
            Reason::InitialSnapshot
        } else {
            Reason::SpecChanged
        }
    }

    pub(super) fn phase(&self, available: &Verdict, degraded: &Verdict) -> Phase {
        let cluster = self.cluster;
        if cluster.recovery.stage != Stage::None {
            Phase::Recovering
        } else if cluster.mode.is_halted {
            Phase::Blocked
        } else if available.1 == Reason::QuorumLost {
            Phase::QuorumLost
        } else if self.problem.is_some() {
            Phase::Blocked
        } else if cluster.spec.suspend {
            Phase::Suspended
        } else if cluster.is_standby() {
            Phase::Standby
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
pub fn was_up(status: &EtcdClusterStatus) -> bool {
    match status.phase.parse() {
        Ok(
            Phase::Running
            | Phase::Updating
            | Phase::Degraded
            | Phase::QuorumLost
            | Phase::Recovering,
        ) => true,
        // These two phases hide whether it was up.
        Ok(Phase::Blocked | Phase::Suspended) => {
            [ConditionType::Available, ConditionType::Degraded]
                .iter()
                .any(|kind| kind.holds(&status.conditions))
        }
        _ => false,
    }
}
