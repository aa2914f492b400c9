//! Takes an EtcdSnapshot from Pending to Complete or Failed.

mod inherited;
mod queue;
mod start;

use std::sync::Arc;
use std::time::Duration;

use api::{
    Artifact, ConditionType, EtcdCluster, EtcdMember, EtcdSnapshot, EtcdSnapshotStatus,
    FolderStatus, Reason, RecoverableRange, SnapshotPhase, names,
};
use backup::Report;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pod::Site;

use crate::input::pod_status::{lingers, reports};
use crate::input::remembered;
use crate::jobs::{self, Course};
use crate::output::{Conditions, Event, Next};

pub use self::inherited::is_inherited;
pub use self::queue::is_running;
pub(crate) use self::start::CLUSTER_GRACE_SECONDS;
pub use self::start::access;

const EDITED: &str = "; the spec was edited after the Job had been created, and takes effect only in a new EtcdSnapshot";

/// One live observation of an unfinished snapshot. The Job is read before its Pods.
#[derive(Clone, Debug)]
pub struct Observed {
    pub now: Timestamp,
    pub operator_image: Option<String>,
    pub site: Arc<Site>,
    pub snapshot: EtcdSnapshot,
    pub job: Option<Job>,
    pub pods: Vec<Pod>,
    /// The end of the log of an inherited Job's Pod that has succeeded.
    pub log: String,
    /// These three are read only while there is no Job.
    pub cluster: Option<EtcdCluster>,
    pub members: Vec<EtcdMember>,
    /// All unfinished snapshots of that cluster.
    pub siblings: Vec<EtcdSnapshot>,
    /// Why the Job could not be created last time or, while the Job has no Pod, why the API server
    /// refuses that Pod.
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

pub struct Outcome(SnapshotPhase, Reason, String);

pub fn plan(seen: &Observed) -> Plan {
    let mut stored = None;
    let mut job = None;
    let is_its_own = |job: &&Job| {
        job.labels().get(names::SNAPSHOT_LABEL) == seen.snapshot.metadata.uid.as_ref()
            || inherited::is_inherited(job, &seen.snapshot)
    };
    let own_job = seen.job.as_ref().filter(is_its_own);
    let Outcome(phase, reason, mut message) = match own_job {
        Some(job) => follow(seen, job, &mut stored),
        None => start::start(seen, &mut job),
    };

    let old = remembered::snapshot_report(&seen.snapshot);
    let generation = seen.snapshot.metadata.generation.unwrap_or_default();
    let built_from = own_job.and_then(|job| job.annotations().get(names::GENERATION_ANNOTATION));
    if built_from.is_some_and(|built_from| *built_from != generation.to_string())
        && !message.contains(EDITED)
    {
        message += EDITED;
    }
    // A failure is dated anew, since a retry counts from it. So is the end of a wait, since the
    // next in the queue counts from that.
    let old_reason = ConditionType::Ready
        .find(&old.conditions)
        .and_then(Reason::of);
    let starts = reason == Reason::CreatingJob && old_reason != Some(reason);
    let earlier: &[_] = if phase == SnapshotPhase::Failed || starts {
        &[]
    } else {
        &old.conditions
    };
    let mut conditions = Conditions::new(earlier, generation, seen.now);
    conditions.set(
        ConditionType::Ready,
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
    let is_news = remembered::snapshot_phase(&seen.snapshot) != Some(phase)
        && phase != SnapshotPhase::Pending;
    Plan {
        event: is_news.then_some(Event {
            warning: phase == SnapshotPhase::Failed,
            reason,
            note: message,
            intent: None,
        }),
        status: (status != old).then_some(status),
        job,
        delete_job: matches!(phase, SnapshotPhase::Complete | SnapshotPhase::Failed)
            && seen.pods.iter().any(lingers),
        next: match phase {
            // Each observation lists the whole queue, so its far end looks less often.
            SnapshotPhase::Pending if reason == Reason::Queued => Next::After(Duration::from_secs(
                queue::ahead(seen).count().clamp(1, 60) as u64,
            )),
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
        recoverable: state.ranges.into_iter().map(range).collect(),
        more_recoverable: state.has_more_ranges,
    }
}

pub fn range(range: backup::Range) -> RecoverableRange {
    RecoverableRange {
        cluster_id: range.cluster_id.to_string(),
        from: range.from,
        to: range.to,
        from_revision: range.from_revision,
        to_revision: range.to_revision,
        continuous: range.continuous,
    }
}

pub fn age_seconds(seen: &Observed) -> i64 {
    let created = seen.snapshot.creation_timestamp();
    created.map_or(0, |created| seen.now.duration_since(created.0).as_secs())
}

fn follow(seen: &Observed, job: &Job, result: &mut Option<backup::Artifact>) -> Outcome {
    use SnapshotPhase::{Complete, Failed, Started};
    let logged = inherited::artifact(&seen.log).map(Report::Stored);
    let mut all = seen.pods.iter().flat_map(reports).chain(logged);
    if let Some(Report::Stored(stored)) = all.find(|it| matches!(it, Report::Stored(_))) {
        let message = format!("stored {} bytes at {}", stored.size_bytes, stored.uri);
        *result = Some(stored);
        return Outcome(Complete, Reason::SnapshotStored, message);
    }
    let before = remembered::snapshot_report(&seen.snapshot).conditions;
    match jobs::course(job, &seen.pods, seen.failure.as_deref(), &before) {
        Course::UnderWay(reason, message) => Outcome(Started, reason, message),
        Course::Failed(why) => Outcome(Failed, Reason::JobFailed, why),
        Course::Lost => Outcome(
            Failed,
            Reason::SnapshotJobLost,
            format!(
                "the Pod of Job {} was deleted before its result was read; create another EtcdSnapshot",
                job.name_any()
            ),
        ),
    }
}
