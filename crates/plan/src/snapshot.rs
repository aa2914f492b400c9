//! Takes an EtcdSnapshot from Pending to Complete or Failed.

use std::sync::Arc;
use std::time::Duration;

use api::{
    Artifact, EtcdCluster, EtcdMember, EtcdSnapshot, EtcdSnapshotStatus, FolderStatus, Id,
    Identity, SnapshotPhase, names,
};
use backup::Report;
use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pod::metadata::annotation;

use crate::conditions::{self, Conditions};
use crate::views::{lingers, reports, trouble};
use crate::{Event, Next, Site, Trouble};

/// A cluster and its snapshot may be applied together, in either order.
const CLUSTER_GRACE_SECONDS: i64 = 15;

const AUTH_GRACE_SECONDS: i64 = 15 * 60;

/// A scheduled snapshot that has no status this long after its time has lost it, or is a copy.
const START_SECONDS: i64 = 60;

const EDITED: &str = "; the spec was edited after the Job had been created, and takes effect only in a new EtcdSnapshot";

/// One live look at an unfinished snapshot. The Job is read before its Pods.
#[derive(Clone, Debug)]
pub struct Observed {
    pub now: Timestamp,
    pub operator_image: Option<String>,
    pub site: Arc<Site>,
    pub snapshot: EtcdSnapshot,
    pub job: Option<Job>,
    pub pods: Vec<Pod>,
    /// These two are read only while there is no Job.
    pub cluster: Option<EtcdCluster>,
    pub members: Vec<EtcdMember>,
    /// Why the Job could not be created last time.
    pub failure: Option<String>,
}

/// To be carried out in this order.
#[derive(Clone, Debug)]
pub struct Plan {
    pub status: Option<EtcdSnapshotStatus>,
    pub event: Option<Event>,
    pub job: Option<Job>,
    /// A sidecar would keep it running until its deadline.
    pub delete_job: bool,
    pub next: Next,
}

struct Outcome(SnapshotPhase, &'static str, String);

pub fn plan(seen: &Observed) -> Plan {
    let mut stored = None;
    let mut job = None;
    let is_its_own =
        |job: &&Job| job.labels().get(names::SNAPSHOT_LABEL) == seen.snapshot.metadata.uid.as_ref();
    let own_job = seen.job.as_ref().filter(is_its_own);
    let Outcome(phase, reason, mut message) = match own_job {
        Some(job) => follow(seen, job, &mut stored),
        None => start(seen, &mut job),
    };

    let old = seen.snapshot.status.clone().unwrap_or_default();
    let generation = seen.snapshot.metadata.generation.unwrap_or_default();
    let built_from = own_job.and_then(|job| job.annotations().get(names::GENERATION_ANNOTATION));
    if built_from.is_some_and(|built_from| *built_from != generation.to_string())
        && !message.contains(EDITED)
    {
        message += EDITED;
    }
    // A failure is dated anew, since a retry counts from it.
    let earlier: &[_] = if phase == SnapshotPhase::Failed {
        &[]
    } else {
        &old.conditions
    };
    let mut conditions = Conditions::new(earlier, generation, seen.now);
    conditions.set(
        "Ready",
        phase == SnapshotPhase::Complete,
        reason,
        message.clone(),
    );
    let status = EtcdSnapshotStatus {
        phase: phase.to_string(),
        conditions: conditions.finish(),
        artifact: stored.as_ref().map(artifact),
        folder: stored.and_then(|it| it.folder).map(folder),
    };
    let is_news = seen.snapshot.phase() != Some(phase) && phase != SnapshotPhase::Pending;
    Plan {
        event: is_news.then_some(Event {
            warning: phase == SnapshotPhase::Failed,
            reason,
            note: message,
        }),
        status: (status != old).then_some(status),
        job,
        delete_job: matches!(phase, SnapshotPhase::Complete | SnapshotPhase::Failed)
            && seen.pods.iter().any(lingers),
        next: match phase {
            SnapshotPhase::Pending => Next::After(Duration::from_secs(
                (age_seconds(seen) / 10).clamp(2, 60) as u64,
            )),
            SnapshotPhase::Started => Next::After(Duration::from_secs(1)),
            SnapshotPhase::Complete | SnapshotPhase::Failed => Next::OnChange,
        },
    }
}

fn time(text: &Option<String>) -> Option<Time> {
    text.as_ref()?.parse().ok().map(Time)
}

fn artifact(stored: &backup::Artifact) -> Artifact {
    Artifact {
        uri: stored.uri.clone(),
        size_bytes: stored.size_bytes,
        checksum: format!("sha256:{}", stored.sha256),
        revision: stored.revision,
        etcd_version: stored.etcd_version.clone(),
        time: time(&stored.time),
    }
}

fn folder(state: backup::FolderState) -> FolderStatus {
    FolderStatus {
        oldest: time(&state.oldest),
        oldest_scheduled: time(&state.oldest_scheduled),
        unrelated: state.unrelated,
        trouble: state.trouble.unwrap_or_default(),
    }
}

fn age_seconds(seen: &Observed) -> i64 {
    let created = seen.snapshot.creation_timestamp();
    created.map_or(0, |created| seen.now.duration_since(created.0).as_secs())
}

fn start(seen: &Observed, job: &mut Option<Job>) -> Outcome {
    use SnapshotPhase::{Failed, Pending, Started};
    let snapshot = &seen.snapshot;
    let (name, job_name) = (
        &snapshot.spec.cluster_ref.name,
        names::snapshot_job(&snapshot.name_any()),
    );
    if snapshot.phase() == Some(Started) {
        return Outcome(
            Failed,
            "SnapshotJobLost",
            format!("Job {job_name} was deleted before it finished; create another EtcdSnapshot"),
        );
    }
    if seen.job.is_some() {
        return Outcome(
            Pending,
            "NotOurs",
            format!(
                "Job {job_name} belongs to something else; delete it, or give the snapshot another name"
            ),
        );
    }
    let Some(image) = &seen.operator_image else {
        return Outcome(
            Failed,
            "OperatorImageNotConfigured",
            "a snapshot needs the operator's image; start the operator with --operator-image"
                .into(),
        );
    };
    let Some(cluster) = &seen.cluster else {
        let phase = if age_seconds(seen) < CLUSTER_GRACE_SECONDS {
            Pending
        } else {
            Failed
        };
        return Outcome(
            phase,
            "ClusterNotFound",
            format!(
                "there is no valid EtcdCluster {name} in this namespace; check spec.clusterRef.name"
            ),
        );
    };
    if cluster.spec.root_secret().is_some()
        && !cluster.status.as_ref().is_some_and(|it| it.auth_enabled)
    {
        let message =
            format!("EtcdCluster {name} asks for auth, which is not on yet; see its status");
        return match age_seconds(seen) < AUTH_GRACE_SECONDS {
            true => Outcome(Pending, "ClusterNotReady", message),
            false => Outcome(Failed, "AuthLatchTimeout", message),
        };
    }
    let endpoints = &sources(cluster, &seen.members);
    if endpoints.is_empty() {
        return Outcome(
            Pending,
            "ClusterNotReady",
            format!("waiting for EtcdCluster {name} to have a ready member"),
        );
    }
    let storing = match storing(seen, cluster) {
        Ok(storing) => storing,
        Err(outcome) => return outcome,
    };
    *job = Some(
        pod::SnapshotJob {
            snapshot,
            image,
            endpoints,
            site: &seen.site,
            cluster: &cluster.spec,
            storing,
        }
        .build(),
    );
    match &seen.failure {
        Some(why) => Outcome(Pending, "RequestRefused", why.clone()),
        None => Outcome(Pending, "CreatingJob", format!("creating Job {job_name}")),
    }
}

/// What the snapshot leaves out comes from the cluster's `spec.backup`.
fn storing<'a>(seen: &'a Observed, cluster: &'a EtcdCluster) -> Result<pod::Storing<'a>, Outcome> {
    use SnapshotPhase::{Failed, Pending};
    let (own, backup, name) = (
        &seen.snapshot.spec,
        cluster.spec.backup.as_ref(),
        cluster.name_any(),
    );
    let folder = backup.map(|it| it.folder(&cluster.namespace().unwrap_or_default(), &name));
    let Some(destination) = own.destination.clone().or(folder) else {
        return Err(Outcome(
            Failed,
            "NoDestination",
            format!(
                "EtcdCluster {name} has no spec.backup; create another EtcdSnapshot with spec.destination"
            ),
        ));
    };
    let (template, field) = match backup.filter(|_| own.pod_template == api::Template::default()) {
        Some(backup) => (
            &backup.pod_template,
            "the cluster's spec.backup.podTemplate",
        ),
        None => (&own.pod_template, "spec.podTemplate"),
    };
    pod::template::check_agent(template, field)
        .map_err(|why| Outcome(Failed, "InvalidSpec", why))?;

    let id = cluster
        .status
        .as_ref()
        .and_then(|it| Id::typed(&it.cluster_id));
    let in_folder = own.destination.is_none();
    if in_folder && id.is_none() {
        return Err(Outcome(
            Pending,
            "ClusterNotReady",
            format!("waiting for EtcdCluster {name} to have an ID"),
        ));
    }
    let note = |key| annotation(&seen.snapshot.metadata, key);
    let scheduled_into = note(names::FOLDER_ANNOTATION)
        .filter(|_| seen.snapshot.labels().contains_key(names::BACKUP_LABEL));
    if let Some(asked) = scheduled_into {
        // It must not store today's data under the name of an earlier time, or prune in its name.
        let requested = note(names::REQUESTED_ANNOTATION).and_then(|it| it.parse().ok());
        let is_copy = seen.snapshot.phase().is_none()
            && requested.is_none_or(|time| seen.now.duration_since(time).as_secs() > START_SECONDS);
        if is_copy
            || destination
                .below(&id.map(String::from).unwrap_or_default())
                .to_string()
                != asked
        {
            return Err(Outcome(Failed, "Superseded", "it was scheduled for an earlier time or another folder; the schedule takes another".into()));
        }
    }
    let identities = seen.members.iter().filter_map(|it| {
        Identity::parse(annotation(&it.metadata, names::IDENTITY_ANNOTATION)?).ok()
    });
    let lineages = identities
        .filter(|it| it.cluster_id == id)
        .map(|it| it.lineage);
    let ancestors = lineages.max_by_key(Vec::len).unwrap_or_default();
    Ok(pod::Storing {
        destination,
        in_folder,
        compression: own.compression.or(backup.and_then(|it| it.compression)),
        encryption: own
            .encryption
            .as_ref()
            .or(backup.and_then(|it| it.encryption.as_ref())),
        retention: backup
            .map(|it| &it.retention)
            .filter(|_| in_folder && scheduled_into.is_some()),
        template,
        history: pod::History { id, ancestors },
    })
}

/// Followers first: streaming a large database slows its source down.
fn sources(cluster: &EtcdCluster, members: &[EtcdMember]) -> Vec<String> {
    let is_ready = |member: &&EtcdMember| {
        member
            .status
            .as_ref()
            .is_some_and(|status| conditions::holds(&status.conditions, "Ready"))
    };
    let mut ready: Vec<_> = members
        .iter()
        .filter(is_ready)
        .map(ResourceExt::name_any)
        .collect();
    ready.sort_by_key(|name| {
        cluster
            .status
            .as_ref()
            .is_some_and(|status| status.leader == *name)
    });
    let (namespace, name) = (cluster.namespace().unwrap_or_default(), cluster.name_any());
    ready
        .iter()
        .map(|member| {
            names::with_tls(
                names::client_url(&namespace, &name, member),
                cluster.spec.client_tls().is_some(),
            )
        })
        .collect()
}

fn follow(seen: &Observed, job: &Job, result: &mut Option<backup::Artifact>) -> Outcome {
    use SnapshotPhase::{Complete, Failed, Started};
    let mut pods: Vec<_> = seen.pods.iter().collect();
    pods.sort_by_key(|pod| pod.creation_timestamp());
    let mut last_failure = None;
    for report in pods.iter().flat_map(|pod| reports(pod)) {
        match report {
            Report::Stored(stored) => {
                let message = format!("stored {} bytes at {}", stored.size_bytes, stored.uri);
                *result = Some(stored);
                return Outcome(Complete, "SnapshotStored", message);
            }
            Report::Failed { message } => last_failure = Some(message),
            Report::Restored { .. } | Report::Inspected { .. } | Report::Drilled(_) => {}
        }
    }
    let name = job.name_any();
    // An agent that was killed has written no report.
    let last_failure = last_failure.or_else(|| {
        pods.iter().rev().find_map(|pod| match trouble(pod)? {
            Trouble::Ended(why) => Some(format!("the Pod of Job {name} ended: {why}")),
            _ => None,
        })
    });
    let is_pending = |pod: &&Pod| {
        pod.status
            .as_ref()
            .and_then(|status| status.phase.as_deref())
            == Some("Pending")
    };
    if let Some(failed) = job_condition(job, &["Failed", "FailureTarget"]) {
        // A Job that runs out of time deletes its Pod, and the cause with it.
        let before = seen
            .snapshot
            .status
            .iter()
            .flat_map(|status| &status.conditions)
            .map(|it| it.message.clone());
        let said = Vec::from_iter(failed.message.clone().into_iter().chain(before));
        return Outcome(
            Failed,
            "JobFailed",
            last_failure.unwrap_or(said.join("; before that, ")),
        );
    }
    // The Job tries again only once its Pod has ended.
    if seen.pods.iter().any(lingers) {
        return Outcome(
            Failed,
            "JobFailed",
            last_failure.unwrap_or(format!("the agent of Job {name} was killed")),
        );
    }
    if job_condition(job, &["Complete"]).is_some() {
        return Outcome(
            Failed,
            "SnapshotJobLost",
            format!(
                "the Pod of Job {name} was deleted before its result was read; create another EtcdSnapshot"
            ),
        );
    }
    match (pods.last().map(|pod| trouble(pod)), last_failure) {
        (None, _) => Outcome(
            Started,
            "JobCreated",
            format!("Job {name} has no Pod yet; if this lasts, see its Events"),
        ),
        (Some(Some(Trouble::Unschedulable(why) | Trouble::CannotStart(why))), _) => Outcome(
            Started,
            "JobCreated",
            format!("the Pod of Job {name} cannot start: {why}"),
        ),
        (_, Some(why)) => Outcome(Started, "JobRunning", format!("trying again, since {why}")),
        _ if pods.last().is_some_and(is_pending) => Outcome(
            Started,
            "JobCreated",
            format!("the Pod of Job {name} is starting; if this lasts, see its Events"),
        ),
        _ => Outcome(Started, "JobRunning", format!("Job {name} is running")),
    }
}

fn job_condition<'a>(job: &'a Job, kinds: &[&str]) -> Option<&'a JobCondition> {
    let conditions = job.status.as_ref()?.conditions.as_ref()?;
    conditions
        .iter()
        .find(|it| it.status == "True" && kinds.contains(&it.type_.as_str()))
}
