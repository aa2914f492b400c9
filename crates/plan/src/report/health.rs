//! Whether clients are served, and whether something is wrong.

use api::{Reason, State};
use kube::ResourceExt;

use crate::assess::{absence, auth, defrag_policy, problems, recovery, space};
use crate::facts::{Member, hashes, quorum};
use crate::input::Port;
use crate::output::{Problem, Verdict};
use crate::report::{Summary, expiry, fullness};

impl Summary<'_> {
    /// Available and Degraded.
    pub(super) fn health(&self) -> (Verdict, Verdict) {
        let Self {
            cluster,
            ready,
            ailments,
            ..
        } = self;
        let both = |available, degraded, reason, message: String| {
            (
                Verdict(available, reason, message.clone()),
                Verdict(degraded, reason, message),
            )
        };
        if cluster.is_paused() {
            return both(false, false, Reason::Paused, "spec.replicas is 0".into());
        }
        if let Some(Verdict(_, reason, message)) = self.standby_verdict() {
            return both(false, false, reason, message);
        }
        if absence::is_unheard(cluster) && *ready >= quorum(cluster.members.len()) {
            return both(
                true,
                false,
                Reason::QuorumAvailable,
                format!("{ready} Pods are Ready; etcd itself has not been asked yet"),
            );
        }
        if let Some(problem) = auth::lockout(cluster) {
            return both(false, true, problem.reason(), problem.to_string());
        }
        if let Some(message) =
            expiry::has_expired(cluster, Port::Client).filter(|_| cluster.has_formed())
        {
            return both(false, true, Reason::CertificateExpired, message);
        }
        if *ready == 0 && self.is_starting() {
            let reason = if let Some(problem @ Problem::CertManagerNotInstalled) = &self.problem {
                problem.reason()
            } else if self.is_overdue() {
                Reason::BootstrapFailed
            } else {
                Reason::ClusterUnreachable
            };
            return both(
                false,
                false,
                reason,
                problems::and("no member serves yet", ailments),
            );
        }
        let is_small = cluster.members.len() <= 2;
        if (cluster.member_list.is_none() || *ready == 0)
            && is_small
            && cluster
                .members
                .iter()
                .any(|it| absence::is_away_by_plan(cluster, it))
        {
            return both(
                false,
                false,
                Reason::Restarting,
                problems::and("a cluster of one or two pauses for this step", ailments),
            );
        }
        if cluster.member_list.is_none() {
            let ready_pods = cluster
                .members
                .iter()
                .filter(|member| !member.is_down() && (member.probe.is_none() || member.denies_us));
            if ready_pods.count() >= quorum(cluster.members.len()) {
                let advice = match cluster.members.iter().any(|member| member.denies_us) {
                    true => {
                        "the members are Ready, and the operator cannot log in; check the Secret of spec.auth"
                    }
                    false => {
                        "the operator gets no answer from Pods that are Ready; check that it may reach their port 2379"
                    }
                };
                return both(false, true, Reason::ClusterUnreachable, advice.into());
            }
            if let Some(recovery) = recovery::unfinished(cluster.seen).first() {
                let news = format!(
                    "there is no quorum, and EtcdRecovery {} is under way; see its status",
                    recovery.name_any()
                );
                return both(false, true, Reason::QuorumLost, news);
            }
            if cluster.has_other_sides() {
                let advice = "no member that the operator reaches has quorum, and nothing will be deleted; bring members back, here or on the other sides";
                return both(
                    false,
                    true,
                    Reason::QuorumLost,
                    problems::and(advice, ailments),
                );
            }
            let has_data = |it: &&Member| it.answers() || space::has_full_volume(it);
            let needs_only_space = cluster.members.iter().any(space::has_full_volume)
                && cluster.members.iter().all(|it| !it.identity.in_memory)
                && cluster.members.iter().filter(has_data).count() >= quorum(cluster.members.len());
            let advice = match needs_only_space {
                true => {
                    "there is no quorum, since volumes have no space left; no data is lost, and the members start again once spec.storage.size is raised"
                }
                false => {
                    "there is no quorum, and nothing will be deleted; bring members back, or create an EtcdRecovery with fromSurvivor or fromBackup"
                }
            };
            return both(
                false,
                true,
                Reason::QuorumLost,
                problems::and(advice, ailments),
            );
        }
        let voters = cluster.voter_count();
        let in_all = ready
            + cluster
                .external_voters()
                .filter(|it| it.is_healthy())
                .count();
        let count = problems::and(&format!("{in_all} of {voters} voters are ready"), ailments);
        if hashes::alarms(cluster).next().is_some() {
            return both(
                false,
                true,
                Reason::CorruptAlarm,
                problems::and(
                    "etcd has found that its members' data differ, and refuses requests",
                    ailments,
                ),
            );
        }
        if *ready == 0 {
            return both(false, true, Reason::ClusterUnreachable, count);
        }
        if space::is_full(cluster) {
            let advice = problems::and(
                &fullness::advice_when_full(cluster),
                &defrag_policy::failures(cluster).unwrap_or_default(),
            );
            return (
                Verdict(true, Reason::QuorumAvailable, count),
                Verdict(true, Reason::NoSpace, advice),
            );
        }
        if in_all < quorum(voters) && self.is_starting() {
            return both(true, false, Reason::ClusterDiscovered, count);
        }
        let is_well = |voter: &Member| {
            !voter.identity.miscounts && (voter.is_ready() || self.is_absent_by_plan(voter))
        };
        if cluster.voters().all(is_well)
            && cluster
                .strangers
                .iter()
                .all(|it| cluster.object.is_shared() && (it.entry.learner || it.is_healthy()))
        {
            let reason = if in_all == voters {
                Reason::QuorumHealthy
            } else {
                Reason::QuorumAvailable
            };
            return match defrag_policy::failures(cluster) {
                Some(message) => (
                    Verdict(true, reason, count),
                    Verdict(true, Reason::DefragFailing, message),
                ),
                None => both(true, false, reason, count),
            };
        }
        (
            Verdict(true, Reason::QuorumAvailable, count.clone()),
            Verdict(true, Reason::MembersUnhealthy, count),
        )
    }

    /// A healthy voter on its way into or out of the client Service is not a fault.
    fn is_absent_by_plan(&self, voter: &Member) -> bool {
        let is_new = voter.pod.is_some_and(|pod| !pod.serving) || self.deadline.is_some();
        (voter.is_healthy() && (is_new || voter.state() == State::Leaving))
            || absence::is_away_by_plan(self.cluster, voter)
    }
}
