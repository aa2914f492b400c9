//! The status of a cluster that the operator cannot look at, or cannot understand.

use std::sync::Arc;
use std::time::Duration;

use api::{EtcdCluster, EtcdClusterStatus, Phase};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::jiff::Timestamp;

use super::was_up;
use crate::conditions::{self, Conditions};
use crate::{Action, Chain, Edit, Kind, MemberView, Next, Plan, Target};

const REASON: &str = "ObservationFailed";
/// One failed call is not worth a report.
const PATIENCE: Duration = Duration::from_secs(10);

/// The status of an object that the API server took but that we cannot read. It is the same
/// every time, so that writing it again changes nothing.
pub fn of_undecodable(metadata: &ObjectMeta, why: &str) -> EtcdClusterStatus {
    let created = metadata
        .creation_timestamp
        .as_ref()
        .map(|time| time.0)
        .unwrap_or_default();
    let mut conditions = Conditions::new(&[], metadata.generation.unwrap_or_default(), created);
    conditions.set(
        "Ready",
        false,
        "Undecodable",
        format!("the operator cannot read this object; correct this value: {why}"),
    );
    EtcdClusterStatus {
        phase: Phase::Blocked.to_string(),
        observed_generation: metadata.generation.unwrap_or_default(),
        conditions: conditions.finish(),
        ..EtcdClusterStatus::default()
    }
}

/// Takes back all that the statuses say is well, once looks have failed for some time.
/// The objects are as they were last seen.
pub fn of_failed_look(
    cluster: &EtcdCluster,
    members: &[Arc<MemberView>],
    why: &str,
    failing_for: Duration,
    now: Timestamp,
) -> Option<Plan> {
    let message =
        format!("the operator cannot see this cluster, so it neither checks nor repairs it: {why}");
    let members = members.iter().filter_map(|it| of_member(it, &message, now));
    let chains = of_cluster(cluster, &message, now)
        .into_iter()
        .chain(members);
    (failing_for >= PATIENCE).then(|| Plan::of(chains.collect(), Next::LookLive))
}

fn of_cluster(cluster: &EtcdCluster, message: &str, now: Timestamp) -> Option<Chain> {
    let old = cluster.status.clone().unwrap_or_default();
    let generation = cluster.metadata.generation.unwrap_or_default();
    let mut conditions = Conditions::new(&old.conditions, generation, now);
    conditions.set("Ready", false, REASON, message);
    // A cluster that was down counts as down, so that its alert goes on.
    let was_down =
        conditions::find(&old.conditions, "Available").is_some_and(|it| it.status == "False");
    match was_down {
        true => conditions.keep("Available"),
        false => conditions.set_unknown("Available", REASON, message),
    }
    conditions.set("Progressing", false, REASON, message);
    conditions.set("Degraded", was_up(&old), REASON, message);
    let is_warning = |kind| !["Ready", "Available", "Progressing", "Degraded"].contains(&kind);
    let warnings = old.conditions.iter();
    let warnings = warnings.filter(|it| is_warning(it.type_.as_str()) && it.status == "False");
    warnings.for_each(|warning| conditions.keep(&warning.type_));

    let mut status = EtcdClusterStatus {
        phase: Phase::Blocked.to_string(),
        observed_generation: generation,
        conditions: conditions.finish(),
        ready_members: 0,
        leader: String::new(),
        ..old.clone()
    };
    for external in &mut status.external_members {
        external.healthy = false;
    }
    let is_news = conditions::find(&old.conditions, "Ready").is_none_or(|it| it.reason != REASON);
    let news = is_news.then(|| Action::warning(REASON, message.into()));
    let target = Target::of_object(Kind::EtcdCluster, &cluster.metadata);
    (status != old).then(|| {
        let write = Action::Edit(target, vec![Edit::ClusterStatus([old, status].into())]);
        std::iter::once(write).chain(news).collect()
    })
}

fn of_member(member: &MemberView, message: &str, now: Timestamp) -> Option<Chain> {
    let old = &member.status;
    let mut conditions = Conditions::new(&old.conditions, member.generation, now);
    conditions.set_unknown("Ready", REASON, message);
    conditions.keep("VersionDrifted");
    let mut status = old.clone();
    (status.conditions, status.role) = (conditions.finish(), String::new());
    let edit = Edit::MemberStatus([old.clone(), status].into());
    let target = Target::of(Kind::EtcdMember, &member.meta);
    conditions::holds(&old.conditions, "Ready").then(|| vec![Action::Edit(target, vec![edit])])
}
