//! `status`: joins what the operator reports with what the members say themselves.

mod members;
mod render;

use anyhow::Result;
use api::{
    Claim, EtcdCluster, EtcdClusterStatus, EtcdDefrag, EtcdMember, EtcdRecovery, Id, State, names,
};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use plan::Meta;
use serde::Serialize;

use self::members::Member;
pub use self::render::render;
use crate::etcd::Etcd;
use crate::operator::Operator;
use crate::output;
use crate::target::{Target, event_time, message, reported};

const MOST_EVENTS: usize = 5;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    name: String,
    namespace: String,
    /// As the operator last wrote it. All else is read just now.
    reported: EtcdClusterStatus,
    operator: Option<OperatorState>,
    /// Whether a member has just served a linearizable read. Unknown if none has, and some were not
    /// asked.
    quorum: Option<bool>,
    members: Vec<Member>,
    activity: Vec<String>,
    kept_volumes: Vec<String>,
    events: Vec<News>,
    /// What could not be read, or may be out of date.
    warnings: Vec<String>,
    #[serde(skip)]
    cluster: Option<EtcdCluster>,
}

#[derive(Serialize)]
struct OperatorState {
    deployment: String,
    image: String,
    running: bool,
}

#[derive(Serialize)]
struct News {
    time: Time,
    warning: bool,
    reason: String,
    message: String,
}

pub async fn run(target: &Target<'_>) -> Result<()> {
    let status = gather(target).await?;
    output::show(target.global(), &status, |page| {
        render(&status, page, Timestamp::now())
    })
}

/// Whatever cannot be read becomes a warning.
pub async fn gather(target: &Target<'_>) -> Result<Status> {
    let cluster = target.object.as_ref().ok();
    let mut status = Status {
        name: target.name.clone(),
        namespace: target.kube.namespace.clone(),
        reported: cluster.map(reported).unwrap_or_default(),
        warnings: Vec::from_iter(target.object.as_ref().err().cloned()),
        cluster: cluster.cloned(),
        ..Status::default()
    };
    let pods = status.or_warn(target.pods().await);
    let (etcd, operator, objects, volumes, events, snapshots, defrags, recoveries) = tokio::join!(
        Etcd::reach(target, &pods),
        Operator::find(target.kube),
        target.children::<EtcdMember>(),
        target.children::<PersistentVolumeClaim>(),
        target.events(),
        target.snapshots(),
        target.referring::<EtcdDefrag>(),
        target.referring::<EtcdRecovery>(),
    );
    let (etcd, objects) = (etcd?, status.or_warn(objects));
    status.members = members::join(target, &objects, &pods, &etcd).await;
    if let Some(link) = etcd.links.iter().find(|it| etcd.is_shut_out(it)) {
        let why = etcd.trouble(link).unwrap_or_default();
        status.warnings.push(format!(
            "the members are shown as the operator last saw them: {why}"
        ));
    }
    let mut asked = etcd
        .links
        .iter()
        .filter(|it| it.status.as_ref().is_some_and(|it| !it.is_learner()));
    let has_unasked = target.pod.is_some() || !status.reported.external_members.is_empty();
    status.quorum = match asked.clone().any(|it| it.member_list.is_some()) {
        true => Some(true),
        false if has_unasked => None,
        false if asked.any(|it| !it.is_denied()) => Some(false),
        false => (etcd.links.is_empty() && !pods.is_empty()).then_some(false),
    };
    let mut ids = etcd.links.iter().filter(|it| it.member_list.is_some());
    let live_id = ids.find_map(|it| Some(Id(it.status.as_ref()?.header()?.cluster_id())));
    if let Some(id) =
        live_id.filter(|id| cluster.is_some() && id.to_string() != status.reported.cluster_id)
    {
        status.warnings.push(format!(
            "the members answer with the cluster ID {id}, which the operator has not reported"
        ));
    }
    status.note_operator(operator);
    status
        .activity
        .extend(cluster.into_iter().flat_map(requests));
    for it in status
        .or_warn(recoveries)
        .iter()
        .filter(|it| !it.is_finished())
    {
        status.note_task(it, it.status.as_ref().map(|it| &it.conditions));
    }
    for it in status
        .or_warn(defrags)
        .iter()
        .filter(|it| !it.is_finished())
    {
        status.note_task(it, it.status.as_ref().map(|it| &it.conditions));
    }
    for it in status
        .or_warn(snapshots)
        .iter()
        .filter(|it| !it.is_finished())
    {
        status.note_task(it, it.status.as_ref().map(|it| &it.conditions));
    }
    let is_kept = |it: &PersistentVolumeClaim| {
        let meta = Meta::from(&it.metadata);
        !meta.is_deleting()
            && meta
                .identity()
                .is_some_and(|it| it.state == State::Quarantined)
    };
    status.kept_volumes = status
        .or_warn(volumes)
        .into_iter()
        .filter(is_kept)
        .map(|it| it.name_any())
        .collect();
    let events = status.or_warn(events);
    let latest = events.iter().skip(events.len().saturating_sub(MOST_EVENTS));
    status.events = Vec::from_iter(latest.map(|it| News {
        time: Time(event_time(it)),
        warning: it.type_.as_deref() == Some("Warning"),
        reason: it.reason.clone().unwrap_or_default(),
        message: it.message.clone().unwrap_or_default(),
    }));
    Ok(status)
}

impl Status {
    fn or_warn<T>(&mut self, read: Result<Vec<T>>) -> Vec<T> {
        // Without the EtcdCluster, these may be missing for the same reason.
        let warning = read.as_ref().err().filter(|_| self.cluster.is_some());
        self.warnings
            .extend(warning.map(|error| format!("{error:#}")));
        read.unwrap_or_default()
    }

    fn note_task<K: kube::Resource<DynamicType = ()>>(
        &mut self,
        task: &K,
        conditions: Option<&Vec<Condition>>,
    ) {
        let said = message(conditions.map(Vec::as_slice).unwrap_or_default());
        self.activity
            .push(format!("{} {}: {said}", K::kind(&()), task.name_any()));
    }

    fn note_operator(&mut self, operator: Option<Operator>) {
        self.operator = operator.map(|it| OperatorState {
            deployment: it.name(),
            image: output::or_blank(it.container().and_then(|it| it.image.as_ref())),
            running: it.is_running(),
        });
        let generation = self.cluster.as_ref().and_then(|it| it.metadata.generation);
        if self.operator.as_ref().is_some_and(|it| !it.running) {
            let warning = "the operator is not running, so the phase, the conditions and the backups are as it last saw them";
            self.warnings.push(warning.into());
        } else if generation.is_some_and(|it| it != self.reported.observed_generation) {
            let warning = "the operator has not reported on the latest spec; if this lasts, check that it runs and watches this namespace";
            self.warnings.push(warning.into());
        }
    }
}

/// What the cluster's annotations say is under way, or asked for.
fn requests(cluster: &EtcdCluster) -> Vec<String> {
    let annotation = |key| cluster.annotations().get(key);
    let claim = annotation(names::CLAIM_ANNOTATION).and_then(|it| Claim::parse(it));
    let claim = claim.map(|claim| match claim {
        Claim::Remove { member, .. } => format!("Removing {member}"),
        Claim::Restart { member, .. } => format!("Restarting {member}"),
        Claim::Retire { member, .. } => format!("Retiring {member}"),
        Claim::Defrag { member, .. } => format!("Defragmenting {member}"),
    });
    let handover = annotation(names::MOVE_LEADER_ANNOTATION).map(|to| match to.as_str() {
        "" => "Leadership is to be moved".into(),
        to => format!("Leadership is to be moved to {to}"),
    });
    let deletion = cluster.metadata.deletion_timestamp.as_ref();
    let deletion = deletion.map(|_| "The EtcdCluster is being deleted".into());
    [claim, handover, deletion].into_iter().flatten().collect()
}
