//! Every problem that is found, and which of them is reported.

use api::EtcdUser;
use kube::ResourceExt;

use crate::assess::{Assessment, Auth, Certificates, SpecCheck, Start, backups, outdated};
use crate::facts::{Facts, hashes, miscount, services};
use crate::input::{Failure, Kind, Trouble, Undecodable};
use crate::output::Problem;

#[derive(Default)]
pub struct Problems {
    misfits: Vec<Problem>,
    data: Vec<Problem>,
    unreadable: Vec<Problem>,
    spec: Vec<Problem>,
    obstacles: Vec<Problem>,
    security: Vec<Problem>,
    start: Vec<Problem>,
}

impl Problems {
    /// The most pressing first. Status names only the first.
    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        let in_order = [
            &self.misfits,
            &self.data,
            &self.unreadable,
            &self.spec,
            &self.obstacles,
            &self.security,
            &self.start,
        ];
        in_order.into_iter().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub(super) fn of(facts: &Facts, spec: &SpecCheck) -> Self {
        let stuck_leader =
            miscount::wrong_leader(facts).filter(|it| miscount::transferee(facts, it).is_none());
        let miscounted = stuck_leader.map(|it| Problem::VotersMiscounted(it.name.clone()));
        // What a later release has written is reported, and never taken for absent.
        let claim = facts
            .unknown_claim
            .map(|it| Problem::UnknownClaim(it.into()));
        let objects = facts.seen.objects.undecodable.iter().cloned();
        let objects =
            objects.map(|Undecodable { kind, name, why }| Problem::Undecodable { kind, name, why });
        Self {
            misfits: facts.misfits.clone(),
            data: hashes::disputes(facts)
                .into_iter()
                .chain(miscounted)
                .collect(),
            unreadable: claim.into_iter().chain(objects).collect(),
            spec: spec.problems.clone(),
            obstacles: services::obstacles(facts),
            ..Self::default()
        }
    }

    pub(super) fn with_security(self, certificates: &Certificates, auth: &Auth) -> Self {
        let security = certificates
            .problem
            .iter()
            .chain(&auth.problem)
            .cloned()
            .collect();
        Self { security, ..self }
    }

    pub(super) fn with_start(self, start: &Start) -> Self {
        let start = match start {
            Start::Blocked(problem) | Start::Halted(Some(problem)) => vec![problem.clone()],
            _ => Vec::new(),
        };
        Self { start, ..self }
    }
}

/// The problem that status names. What the API server or an agent has met comes last.
pub fn to_report(cluster: &Assessment) -> Option<Problem> {
    cluster
        .problems
        .iter()
        .next()
        .cloned()
        .or_else(|| of_attempts(cluster))
}

/// A problem that only shows once the API server or an agent has tried.
fn of_attempts(cluster: &Assessment) -> Option<Problem> {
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
    let refusal = refusals.find(|failure| !users.iter().any(|user| concerns_user(user, failure)));
    failed_restore.or(refusal.map(|failure| {
        let advice = match outdated::is_growing(cluster, &failure.subject) {
            true => "take the size back, allow expansion on the StorageClass, or delete the EtcdMembers to have them replaced at the new size",
            false => "",
        };
        Problem::RequestRefused(and(&failure.message, advice))
    }))
}

/// A failure that an EtcdUser's status shows, and its cluster's need not.
pub fn concerns_user(user: &EtcdUser, failure: &Failure) -> bool {
    match failure.kind {
        Some(Kind::Secret) => failure.subject == user.secret_name(),
        Some(Kind::EtcdUser) => [user.username(), user.name_any()].contains(&failure.subject),
        _ => false,
    }
}

/// Joins two parts of a message, of which the second may be empty.
pub fn and(first: &str, second: &str) -> String {
    if second.is_empty() {
        first.into()
    } else {
        format!("{first}; {second}")
    }
}
