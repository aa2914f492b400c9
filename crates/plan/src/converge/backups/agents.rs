//! Keeps the change log running, and runs drills. A drill's Pod stays as the record of it, so
//! deleting that Pod asks for another drill.

use api::{State, Version, names};
use backup::Report;
use k8s_openapi::api::core::v1::Pod;
use pod::metadata::annotation;

use crate::assess::{Assessment, Backups, certificates};
use crate::input::{AgentView, Kind};
use crate::output::{Action, Chain, Discard, Object, Target};

/// After its grace period. It holds no data, and two change logs at once do no harm.
const FORCE_SECONDS: i64 = 10;

const RETRY_SECONDS: i64 = 3600;

/// Stops the agents of every store but those that are `kept`.
pub fn stop_others(cluster: &Assessment, kept: &[Backups]) -> Vec<Chain> {
    let kept = Vec::from_iter(kept.iter().flat_map(Backups::pod_names));
    let agents = cluster.seen.objects.agents.iter();
    let own = agents.filter(|it| {
        !kept.contains(&it.pod.meta.name)
            && it
                .pod
                .meta
                .owners
                .iter()
                .any(|owner| owner.uid == cluster.parent.uid)
    });
    own.filter_map(|agent| stop(cluster, agent)).collect()
}

fn stop(cluster: &Assessment, agent: &AgentView) -> Option<Chain> {
    let target = Target::of(Kind::Pod, &agent.pod.meta);
    match agent.pod.meta.deleted_at {
        None => Some(vec![Action::DiscardPod(target, Discard::Agent)]),
        Some(end) => (cluster.seen.now.duration_since(end).as_secs() >= FORCE_SECONDS)
            .then(|| vec![Action::ForceDelete(target)]),
    }
}

fn is_as_built(agent: &AgentView, pod: &Pod) -> bool {
    let digest = annotation(&pod.metadata, names::SETTINGS_ANNOTATION);
    agent.pod.settings_digest == digest.and_then(|it| it.parse().ok())
}

impl<'a> Backups<'a> {
    /// One that cannot start, or takes hours, holds up no other.
    pub(super) fn is_drilling(&self) -> bool {
        self.drill().is_some_and(|it| {
            it.report.is_none()
                && it.pod.trouble.is_none()
                && self.seconds_since(it.pod.meta.created_at) < RETRY_SECONDS
        })
    }

    /// Drills take turns, since each loads a node's disk. Starting one clears `may_drill`.
    pub(super) fn agents(&self, may_drill: &mut bool) -> Vec<Chain> {
        let seen = self.cluster.seen;
        let Some(operator_image) = &seen.images.operator else {
            return Vec::new();
        };
        let sealed = self
            .cluster
            .members
            .iter()
            .filter(|it| it.state() == State::Sealed);
        let settings = sealed.filter_map(|it| Some(&it.object?.spec.settings));
        let builder = pod::BackupPods {
            parent: self.cluster.parent,
            cluster: &pod::proven(
                self.cluster.spec,
                certificates::clients_use_tls(self.cluster),
                settings,
            ),
            backup: &self.spec,
            copy: &self.copy,
            history: pod::History {
                id: Some(self.id),
                ancestors: self.cluster.lineage(),
            },
            operator_image,
            site: &seen.site,
        };
        self.keep_logging(&builder)
            .into_iter()
            .chain(self.keep_drilling(&builder, may_drill))
            .collect()
    }

    /// It starts after the first snapshot, which it would otherwise take a second time.
    fn keep_logging(&self, builder: &pod::BackupPods) -> Option<Chain> {
        let continuous = self
            .spec
            .continuous
            .as_ref()
            .filter(|_| !self.cluster.is_paused());
        let cluster = self.cluster;
        let leaf = cluster
            .certificates
            .server_leaf(cluster)
            .filter(|it| !it.covers(&cluster.client_name()));
        // Any name that the wildcard covers will do, and this one stays the same.
        let hosts = [format!("any.{}", cluster.headless_name())]
            .into_iter()
            .chain(cluster.members.iter().map(|it| it.identity.host().into()));
        let server_name = leaf.and_then(|leaf| hosts.into_iter().find(|it| leaf.covers(it)));
        let wanted = continuous.map(|it| builder.change_log(it, server_name));
        let Some(agent) = self.change_log() else {
            self.last_good()?;
            return Some(vec![Action::Create(Object::Pod(wanted?.into()))]);
        };
        let stays = wanted.is_some_and(|pod| is_as_built(agent, &pod))
            && !agent.has_ended()
            && !agent.pod.meta.is_deleting();
        stop(self.cluster, agent).filter(|_| !stays)
    }

    fn keep_drilling(&self, builder: &pod::BackupPods, may_drill: &mut bool) -> Option<Chain> {
        let cluster = self.cluster;
        let build = || {
            builder.drill(
                &cluster.seen.images,
                &cluster.goal.settings,
                self.last_good().and_then(|it| it.digest),
            )
        };
        let minor = Version::parse(&cluster.goal.settings.version).map(Version::minor);
        // In the middle of a change of version it would prove the wrong thing.
        let latest = self
            .last_good()
            .filter(|it| it.etcd_version.map(Version::minor) == minor);
        let (time, Some(agent)) = (self.drill_time().ok()?, self.drill()) else {
            // The snapshot that is on its way may prune the one that the drill would read.
            let is_calm =
                self.snapshots.iter().all(|it| it.is_finished()) && self.reason_to_take().is_none();
            // Another drill would bring another node, and lose it again, for ever.
            let is_done = self.drill_of_lost_node().is_some_and(|last| {
                let began = last.time.0;
                self.drill_time().is_ok_and(|it| it <= Some(began))
                    && (last.passed || self.seconds_since(began) < RETRY_SECONDS)
            });
            self.spec
                .verify
                .as_ref()
                .and(latest)
                .filter(|_| *may_drill && is_calm && !is_done && !cluster.is_paused())?;
            *may_drill = false;
            return Some(vec![Action::Create(Object::Pod(build().into()))]);
        };
        let began = agent.pod.meta.created_at;
        let Some(time) =
            time.filter(|_| agent.folder == self.folder && !agent.pod.meta.is_deleting())
        else {
            return stop(cluster, agent);
        };
        let is_due = match &agent.report {
            Some(Report::Drilled(_)) => began < time || !self.is_of_todays_kind(agent),
            None if !agent.has_ended() => {
                !is_as_built(agent, &build())
                    || self.seconds_since(began) > pod::DRILL_SECONDS + RETRY_SECONDS
            }
            _ => {
                began < time
                    || latest.is_some_and(|it| it.requested > began)
                    || self.seconds_since(began) >= RETRY_SECONDS
                    || !is_as_built(agent, &build())
            }
        };
        // Its result must be in the status before the record goes.
        let recorded = self.reported().and_then(|it| it.last_drill.clone());
        let is_recorded = self
            .drill_result()
            .is_none_or(|result| Some(result) == recorded);
        stop(cluster, agent).filter(|_| is_due && is_recorded)
    }
}
