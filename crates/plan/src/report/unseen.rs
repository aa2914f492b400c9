//! The status of a cluster that the operator cannot observe, or cannot understand.

use std::sync::Arc;
use std::time::Duration;

use api::{ConditionType, EtcdCluster, EtcdClusterStatus, Phase, Reason};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::jiff::Timestamp;

use crate::input::{Kind, MemberView, remembered};
use crate::output::{Action, Chain, Conditions, Edit, Target};
use crate::report::progress;

const REASON: Reason = Reason::ObservationFailed;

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
        ConditionType::Ready,
        false,
        Reason::Undecodable,
        format!("the operator cannot read this object; correct this value: {why}"),
    );
    EtcdClusterStatus {
        phase: Phase::Blocked.to_string(),
        observed_generation: metadata.generation.unwrap_or_default(),
        conditions: conditions.finish(),
        ..EtcdClusterStatus::default()
    }
}

/// The writes that take back all that the statuses say is well. None while it is too early.
pub fn retractions(
    cluster: &EtcdCluster,
    members: &[Arc<MemberView>],
    why: &str,
    failing_for: Duration,
    now: Timestamp,
) -> Option<Vec<Chain>> {
    let message =
        format!("the operator cannot see this cluster, so it neither checks nor repairs it: {why}");
    let members = members.iter().filter_map(|it| of_member(it, &message, now));
    let chains = of_cluster(cluster, &message, now)
        .into_iter()
        .chain(members);
    (failing_for >= PATIENCE).then(|| chains.collect())
}

fn of_cluster(cluster: &EtcdCluster, message: &str, now: Timestamp) -> Option<Chain> {
    let old = remembered::cluster_report(cluster)
        .cloned()
        .unwrap_or_default();
    let generation = cluster.metadata.generation.unwrap_or_default();
    let mut conditions = Conditions::new(&old.conditions, generation, now);
    conditions.set(ConditionType::Ready, false, REASON, message);
    // A cluster that was down counts as down, so that its alert goes on.
    let was_down = ConditionType::Available.is_false(&old.conditions);
    match was_down {
        true => conditions.keep(ConditionType::Available),
        false => conditions.set_unknown(ConditionType::Available, REASON, message),
    }
    conditions.set(ConditionType::Progressing, false, REASON, message);
    conditions.set(
        ConditionType::Degraded,
        progress::was_up(&old),
        REASON,
        message,
    );
    conditions.keep_warnings();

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
    let is_news = ConditionType::Ready
        .find(&old.conditions)
        .and_then(Reason::of)
        != Some(REASON);
    let news = is_news.then(|| Action::warning(REASON, message.into()));
    let target = Target::of_object(Kind::EtcdCluster, &cluster.metadata);
    (status != old).then(|| {
        let write = Action::Edit(target, vec![Edit::ClusterStatus([old, status].into())]);
        std::iter::once(write).chain(news).collect()
    })
}

fn of_member(member: &MemberView, message: &str, now: Timestamp) -> Option<Chain> {
    let old = remembered::member_report(member);
    let mut conditions = Conditions::new(&old.conditions, member.generation, now);
    conditions.set_unknown(ConditionType::Ready, REASON, message);
    conditions.keep(ConditionType::VersionDrifted);
    let mut status = old.clone();
    (status.conditions, status.role) = (conditions.finish(), String::new());
    let edit = Edit::MemberStatus([old.clone(), status].into());
    let target = Target::of(Kind::EtcdMember, &member.meta);
    ConditionType::Ready
        .holds(&old.conditions)
        .then(|| vec![Action::Edit(target, vec![edit])])
}
