//! Plans, applies the plan to the observation in memory as if all went well, and plans again until
//! the operator would rest. No I/O.

pub mod apply;
mod etcd;
mod steps;
mod store;

use std::sync::Arc;

use api::{ConditionType, Phase, Reason, names};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use plan::{
    Action, Content, Edit, Handshake, HandshakeRequest, Object, Observed, Port, Request, Target,
};
use serde::Serialize;
use tls::{Pair, Signatures};

use self::etcd::Etcd;
pub use self::steps::{Names, Step};

/// Fifteen members that are all replaced twice take about a thousand.
const MOST_ROUNDS: u32 = 5000;
const IDLE_SECONDS: i64 = 10;
/// Past the operator's own pauses, and short of its giving a member up for lost.
const MOST_IDLE_SECONDS: i64 = 150;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Outcome {
    /// The spec comes into force.
    #[default]
    Done,
    /// The API server does not take the manifest.
    Refused,
    /// The operator stops until the user acts.
    Blocked,
    /// It needs something that cannot be foreseen, such as a member that is down now.
    Waits,
}

#[derive(Default)]
pub struct Run {
    pub steps: Vec<Step>,
    /// Requests that the API server might refuse, each with the number of steps before it.
    pub trials: Vec<(usize, Action)>,
    pub outcome: Outcome,
    pub message: String,
    pub names: Names,
}

pub fn run(mut seen: Observed) -> Run {
    let (etcd, mut run) = (Etcd::of(&mut seen), Run::default());
    run.advance(&mut seen, etcd);
    run
}

impl Run {
    fn advance(&mut self, seen: &mut Observed, mut etcd: Etcd) {
        // Stored times are whole seconds, and a status with any other would never be up to date.
        seen.now = Timestamp::from_second(seen.now.as_second()).unwrap_or(seen.now);
        let mut idle = 0;
        for round in 0..MOST_ROUNDS {
            store::settle(seen);
            // A member list has an age only from the second observation on.
            etcd.answer(seen);
            seen.member_lists.note(&seen.probes);
            check_signatures(seen);
            seen.entropy = names::digest(&format!("{round}/{}", seen.name));
            let plan = plan::plan(seen);
            let mut written = Vec::new();
            for chain in &plan.requests() {
                self.carry_out(seen, &mut etcd, chain, &mut written);
            }
            plan.handshakes
                .iter()
                .for_each(|it| _ = shake_hands(seen, it));
            let mut seconds = 1;
            if !plan.has_requests() {
                let has_ended = self.conclude(seen) && plan.handshakes.is_empty();
                if has_ended || idle >= MOST_IDLE_SECONDS {
                    return;
                }
                if plan.handshakes.is_empty() {
                    seconds = IDLE_SECONDS;
                    self.steps
                        .extend(steps::of_wait(plan.wait.as_ref(), self.steps.last()));
                }
                idle += seconds;
            }
            seen.now = seen
                .now
                .checked_add(SignedDuration::from_secs(seconds))
                .unwrap_or(seen.now);
        }
        (self.outcome, self.message) = (Outcome::Waits, "the steps do not come to an end".into());
    }

    fn carry_out(
        &mut self,
        seen: &mut Observed,
        etcd: &mut Etcd,
        chain: &[Request],
        written: &mut Vec<Target>,
    ) {
        for request in chain {
            // The second write to an object fails its precondition, and is planned again.
            if request.target().is_some_and(|it| written.contains(it)) {
                return;
            }
            written.extend(request.target().cloned());
            if let Request::Harmless(action) = request {
                self.names.note(action, seen);
                let trial = may_be_refused(action).then(|| (self.steps.len(), action.clone()));
                self.trials.extend(trial);
            }
            let step = steps::of(request, seen, etcd);
            self.steps.extend(step.map(|it| self.names.hide_in(it)));
            store::apply(seen, request);
            etcd.apply(seen, request);
        }
    }

    /// Takes the outcome from the status that the operator would write. False while it waits.
    fn conclude(&mut self, seen: &Observed) -> bool {
        let Some(cluster) = seen
            .cluster
            .as_ref()
            .filter(|it| it.metadata.deletion_timestamp.is_none())
        else {
            (self.outcome, self.message) = (
                Outcome::Blocked,
                "the EtcdCluster is being deleted; apply it once it is gone".into(),
            );
            return true;
        };
        let status = cluster.status.clone().unwrap_or_default();
        let (phase, conditions) = (status.phase.parse().ok(), &status.conditions);
        let said = ConditionType::Ready
            .find(conditions)
            .map(|it| it.message.clone())
            .unwrap_or_default();
        let backups = ConditionType::BackupHealthy.find(conditions).filter(|it| {
            matches!(
                Reason::of(it),
                Some(Reason::InvalidSpec | Reason::InvalidSchedule)
            )
        });
        let progress = ConditionType::Progressing
            .find(conditions)
            .filter(|it| it.status == "True");
        let (outcome, said) = match (phase, backups) {
            (Some(Phase::Blocked), _) => (Outcome::Blocked, said),
            (Some(Phase::Running), Some(backups)) => (Outcome::Blocked, backups.message.clone()),
            (Some(Phase::Running), _) if status.maintenance.is_some() => (Outcome::Waits, said),
            (Some(phase @ (Phase::Running | Phase::Paused | Phase::Suspended)), _) => (
                Outcome::Done,
                format!("The cluster ends up {phase}: {said}."),
            ),
            (Some(Phase::Degraded), _) => (
                Outcome::Waits,
                progress.map_or(said, |it| it.message.clone()),
            ),
            _ => (Outcome::Waits, said),
        };
        (self.outcome, self.message) = (outcome, self.names.hide(&said));
        outcome != Outcome::Waits
    }
}

/// Policies, quotas and storage classes refuse what no planner can foresee.
fn may_be_refused(action: &Action) -> bool {
    matches!(
        action,
        Action::CheckPod(_) | Action::Create(Object::Pod(_) | Object::Volume(_))
    ) || matches!(action, Action::Edit(_, edits) if matches!(edits[..], [Edit::Size(_)]))
}

/// Only when there is a certificate that has not been seen, since each check takes its time.
fn check_signatures(seen: &mut Observed) {
    let all = || {
        seen.objects
            .secrets
            .iter()
            .flat_map(|it| it.all_certificates())
    };
    let is_known = |id| seen.signatures.0.iter().any(|(a, b)| *a == id || *b == id);
    if !all().all(|it| is_known(it.id)) {
        seen.signatures = Arc::new(Signatures::among(all()));
    }
}

/// The member serves what its Secret holds, and takes each certificate that it is shown.
fn shake_hands(seen: &mut Observed, request: &HandshakeRequest) -> Option<()> {
    let pod = seen
        .objects
        .pods
        .iter()
        .find(|it| it.meta.name == request.member)?;
    let handshake = Handshake {
        pod_uid: pod.meta.uid.clone(),
        running_since: pod.running_since?,
        port: request.port,
        at: seen.now,
        served: served(seen, request.port).map(|it| it.leaf().clone()),
        verdicts: request
            .identities
            .iter()
            .map(|it| (it.leaf().id, Some(true)))
            .collect(),
    };
    seen.handshakes
        .retain(|it| (&it.pod_uid, it.port) != (&handshake.pod_uid, handshake.port));
    seen.handshakes.push(handshake);
    Some(())
}

fn served(seen: &Observed, port: Port) -> Option<Pair> {
    let (name, stem) = (
        names::certificates_secret(&seen.name),
        if port == Port::Client {
            "server"
        } else {
            "peer"
        },
    );
    let entries = &seen
        .objects
        .secrets
        .iter()
        .find(|it| it.meta.name == name)?
        .entries;
    match (
        entries.get(&format!("{stem}.crt"))?,
        entries.get(&format!("{stem}.key"))?,
    ) {
        (Content::Certificates(chain), Content::Key(key)) => Pair::new(chain, key),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
