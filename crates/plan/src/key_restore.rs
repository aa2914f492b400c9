//! Takes an EtcdKeyRestore from Pending to Complete or Failed.
//!
//! A first Job reads the cluster's revision. That is written down before a second Job writes any
//! key, so the second can be run again at any point and still leave later writes alone.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use api::RecoveryPhase::{self, Complete, Failed, Pending, Running};
use api::{
    ConditionType, EtcdCluster, EtcdKeyRestore, EtcdKeyRestoreStatus, EtcdMember, Id, Reason, names,
};
use backup::{Report, Undo};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pod::Site;
use pod::metadata::annotation;

use crate::input::pod_status::{lingers, reports};
use crate::input::remembered;
use crate::jobs::{self, Course};
use crate::output::{Conditions, Event, Next};
use crate::snapshot::{self, CLUSTER_GRACE_SECONDS};

/// One live observation of an unfinished one.
#[derive(Clone, Debug)]
pub struct Observed {
    pub now: Timestamp,
    pub operator_image: Option<String>,
    pub site: Arc<Site>,
    pub object: EtcdKeyRestore,
    /// The one that [`job_name`] names, read before its Pods.
    pub job: Option<Job>,
    pub pods: Vec<Pod>,
    /// These two are read only while there is no Job.
    pub cluster: Option<EtcdCluster>,
    pub members: Vec<EtcdMember>,
    /// Why the Job could not be created last time, or why the API server refuses its Pod.
    pub failure: Option<String>,
}

/// To be carried out in this order.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The new text of the record annotation.
    pub record: Option<String>,
    pub status: Option<EtcdKeyRestoreStatus>,
    pub event: Option<Event>,
    pub job: Option<Job>,
    pub delete_job: bool,
    pub next: Next,
}

/// It outlasts the status. It is filed under the name, so that a copy with a new name is a new request.
fn record(object: &EtcdKeyRestore) -> Option<EtcdKeyRestoreStatus> {
    let text = annotation(&object.metadata, names::RECORD_ANNOTATION)?;
    let mut by_name: BTreeMap<String, _> = serde_json::from_str(text).ok()?;
    by_name.remove(&object.name_any())
}

fn revision_before(object: &EtcdKeyRestore) -> Option<i64> {
    Some(record(object)?.revision_before).filter(|it| *it > 0)
}

/// Of the Job whose turn it is.
pub fn job_name(object: &EtcdKeyRestore) -> String {
    let ending = revision_before(object).map_or("check", |_| "undo");
    names::job(&object.name_any(), ending)
}

struct Outcome(RecoveryPhase, Reason, String);

pub fn plan(seen: &Observed) -> Plan {
    let (object, old) = (&seen.object, remembered::key_restore_report(&seen.object));
    let mut plan = Plan {
        record: None,
        status: None,
        event: None,
        job: None,
        delete_job: false,
        next: Next::After(Duration::from_secs(1)),
    };
    if let Some(end) = record(object).filter(EtcdKeyRestoreStatus::is_final) {
        return Plan {
            status: Some(end),
            next: Next::OnChange,
            ..plan
        };
    }
    let mut status = EtcdKeyRestoreStatus {
        revision_before: revision_before(object).unwrap_or(0),
        ..EtcdKeyRestoreStatus::default()
    };
    let Outcome(phase, reason, message) = match &seen.job {
        Some(job) => follow(seen, job, &mut status, &mut plan),
        None => start(seen, &mut plan),
    };
    let generation = object.metadata.generation.unwrap_or_default();
    let mut conditions = Conditions::new(&old.conditions, generation, seen.now);
    conditions.set(
        ConditionType::Ready,
        phase == Complete,
        reason,
        message.clone(),
    );
    (status.phase, status.conditions) = (phase.to_string(), conditions.finish());

    if status.is_final() || status.revision_before != revision_before(object).unwrap_or(0) {
        plan.record = Some(serde_json::json!({object.name_any(): status}).to_string());
        plan.delete_job = seen.pods.iter().any(lingers);
    }
    if status.is_final() {
        plan.next = Next::OnChange;
        plan.event = Some(Event {
            warning: phase == Failed,
            reason,
            note: message,
            intent: None,
        });
    }
    let status = (status != old).then_some(status);
    Plan { status, ..plan }
}

/// Running from the moment that it may write.
fn unfinished(seen: &Observed) -> RecoveryPhase {
    revision_before(&seen.object).map_or(Pending, |_| Running)
}

fn start(seen: &Observed, plan: &mut Plan) -> Outcome {
    let (object, name) = (&seen.object, &seen.object.spec.cluster_ref.name);
    let Some(image) = &seen.operator_image else {
        let why = "it needs the operator's image; start the operator with --operator-image";
        return Outcome(Failed, Reason::OperatorImageNotConfigured, why.into());
    };
    let Some(cluster) = &seen.cluster else {
        let created = object.creation_timestamp().map_or(seen.now, |it| it.0);
        let is_new = seen.now.duration_since(created).as_secs() < CLUSTER_GRACE_SECONDS;
        let why = format!(
            "there is no valid EtcdCluster {name} in this namespace; check spec.clusterRef.name"
        );
        return Outcome(
            if is_new { Pending } else { Failed },
            Reason::ClusterNotFound,
            why,
        );
    };
    let (id, access) = (
        remembered::cluster_id(cluster),
        snapshot::access(cluster, &seen.members),
    );
    if let Some(id) = id.filter(|it| Id::typed(it) != Id::typed(&object.spec.cluster_id)) {
        let why = format!(
            "EtcdCluster {name} has the ID {id}, not {}; create another with that clusterID",
            object.spec.cluster_id
        );
        return Outcome(Failed, Reason::ClusterIDMismatch, why);
    }
    let Some(id) = id.filter(|_| !access.endpoints.is_empty()) else {
        let why = format!("waiting for EtcdCluster {name} to have a ready member");
        plan.next = Next::After(Duration::from_secs(5));
        return Outcome(unfinished(seen), Reason::ClusterNotReady, why);
    };
    let from = object.spec.from_backup.of_own(cluster, id);
    if from.source.is_none() {
        let why =
            format!("EtcdCluster {name} has no spec.backup; create another with fromBackup.source");
        return Outcome(Failed, Reason::InvalidSpec, why);
    }
    let reader = pod::Reader {
        from: &from,
        cluster: Some(cluster),
        access: Some(&access),
        image,
        site: &seen.site,
    };
    plan.job = Some(reader.undo(job_name(object), object, revision_before(object)));
    match &seen.failure {
        Some(why) => Outcome(unfinished(seen), Reason::RequestRefused, why.clone()),
        None => Outcome(
            unfinished(seen),
            Reason::CreatingJob,
            format!("creating Job {}", job_name(object)),
        ),
    }
}

fn follow(
    seen: &Observed,
    job: &Job,
    status: &mut EtcdKeyRestoreStatus,
    plan: &mut Plan,
) -> Outcome {
    let object = &seen.object;
    if job.labels().get(names::KEY_RESTORE_LABEL) != object.metadata.uid.as_ref() {
        let why = format!(
            "Job {} belongs to something else; delete it, or take another name",
            job.name_any()
        );
        return Outcome(unfinished(seen), Reason::NotOurs, why);
    }
    let result = seen
        .pods
        .iter()
        .flat_map(reports)
        .find_map(|report| match report {
            Report::Undone(it) => Some(it),
            _ => None,
        });
    let may_have_written = revision_before(object).is_some();
    match result {
        Some(done) if may_have_written || object.spec.dry_run => {
            return conclude(done, object.spec.dry_run, status);
        }
        Some(begun) => {
            status.revision_before = begun.revision_before;
            return Outcome(
                Running,
                Reason::CreatingJob,
                format!("beginning after revision {}", begun.revision_before),
            );
        }
        None => {}
    }
    let before = remembered::key_restore_report(object).conditions;
    match jobs::course(job, &seen.pods, seen.failure.as_deref(), &before) {
        Course::UnderWay(reason, message) => Outcome(unfinished(seen), reason, message),
        Course::Failed(why) => Outcome(Failed, Reason::JobFailed, why),
        // To run it again could bring back a key that a client has deleted since.
        Course::Lost if may_have_written => Outcome(
            Complete,
            Reason::KeysRestored,
            format!(
                "Job {} has succeeded, but its Pod was deleted with the counts",
                job.name_any()
            ),
        ),
        Course::Lost => {
            plan.delete_job = true;
            Outcome(
                Pending,
                Reason::CreatingJob,
                "its Pod was deleted before it was read; asking again".into(),
            )
        }
    }
}

fn conclude(done: Undo, is_dry: bool, status: &mut EtcdKeyRestoreStatus) -> Outcome {
    let Undo {
        created,
        updated,
        deleted,
        changed_meanwhile,
        lease_ended,
        source_revision,
        ..
    } = done;
    let (reason, [create, update, delete, skip]) = match is_dry {
        true => (
            Reason::KeysCounted,
            ["would create", "update", "delete", "skip"],
        ),
        false => (
            Reason::KeysRestored,
            ["created", "updated", "deleted", "skipped"],
        ),
    };
    let message = format!(
        "from revision {source_revision} of {}, {create} {created} keys, {update} {updated} and {delete} {deleted}; {skip} {changed_meanwhile} that changed meanwhile, and {lease_ended} whose lease has ended",
        done.source_time
    );
    *status = EtcdKeyRestoreStatus {
        source_revision,
        source_time: done.source_time,
        revision_before: done.revision_before,
        created,
        updated,
        deleted,
        skipped: changed_meanwhile + lease_ended,
        ..EtcdKeyRestoreStatus::default()
    };
    Outcome(Complete, reason, message)
}
