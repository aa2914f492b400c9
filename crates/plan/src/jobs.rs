//! What has become of an agent's Job that has no result yet.

use api::Reason;
use backup::Report;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;

use crate::input::pod_status::{lingers, reports, trouble};
use crate::input::{Trouble, pod_status};

pub enum Course {
    UnderWay(Reason, String),
    Failed(String),
    /// It has succeeded, and its Pod is gone with the result.
    Lost,
}

/// `refusal` is why the API server refuses its Pod. `before` is what was last said of it.
pub fn course(job: &Job, pods: &[Pod], refusal: Option<&str>, before: &[Condition]) -> Course {
    let mut pods = Vec::from_iter(pods);
    pods.sort_by_key(|pod| pod.creation_timestamp());
    let all = pods.iter().flat_map(|pod| reports(pod));
    let last_failure = all.fold(None, |last, report| match report {
        Report::Failed { message } => Some(message),
        _ => last,
    });
    let name = job.name_any();
    // An agent that was killed has written no report.
    let last_failure = last_failure.or_else(|| {
        pods.iter().rev().find_map(|pod| match trouble(pod)? {
            Trouble::Ended(why) => Some(format!("the Pod of Job {name} ended: {why}")),
            _ => None,
        })
    });
    if let Some(failed) = pod_status::job_condition(job, &["Failed", "FailureTarget"]) {
        // A Job that runs out of time deletes its Pod, and the cause with it.
        let before = before.iter().map(|it| it.message.clone());
        let said = Vec::from_iter(failed.message.clone().into_iter().chain(before));
        return Course::Failed(last_failure.unwrap_or(said.join("; before that, ")));
    }
    // The Job tries again only once its Pod has ended.
    if pods.iter().any(|it| lingers(it)) {
        return Course::Failed(
            last_failure.unwrap_or(format!("the agent of Job {name} was killed")),
        );
    }
    if pod_status::job_condition(job, &["Complete"]).is_some() {
        return Course::Lost;
    }
    match (pods.last().map(|pod| trouble(pod)), last_failure) {
        (None, _) if refusal.is_some() => Course::UnderWay(
            Reason::RequestRefused,
            format!(
                "the Pod of Job {name} is refused: {}",
                refusal.unwrap_or_default()
            ),
        ),
        (None, _) => Course::UnderWay(
            Reason::JobCreated,
            format!("Job {name} has no Pod yet; if this lasts, see its Events"),
        ),
        (Some(Some(Trouble::Unschedulable(why))), _) => Course::UnderWay(
            Reason::PodUnschedulable,
            format!("the Pod of Job {name} cannot start: {why}"),
        ),
        (Some(Some(Trouble::CannotStart(why))), _) => Course::UnderWay(
            Reason::JobCreated,
            format!("the Pod of Job {name} cannot start: {why}"),
        ),
        (_, Some(why)) => {
            Course::UnderWay(Reason::JobRunning, format!("trying again, since {why}"))
        }
        _ if pods.last().is_some_and(|it| pod_status::is_pending(it)) => Course::UnderWay(
            Reason::JobCreated,
            format!("the Pod of Job {name} is starting; if this lasts, see its Events"),
        ),
        _ => Course::UnderWay(Reason::JobRunning, format!("Job {name} is running")),
    }
}
