//! Reads from a Pod's status why the Pod is not running.

use backup::Report;
use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use k8s_openapi::jiff::Timestamp;

use crate::input::TerminationMessage;

/// Why a Pod is not running, in the kubelet's or the scheduler's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    Unschedulable(String),
    CannotStart(String),
    /// One of our agents gave up, and said why.
    AgentFailed(String),
    Crashed {
        message: TerminationMessage,
        at: Timestamp,
        repeatedly: bool,
    },
    /// The kubelet will never start it again.
    Ended(String),
}

pub fn condition<'a>(pod: &'a Pod, name: &str) -> Option<&'a PodCondition> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| condition.type_ == name)
}

/// Init containers first.
pub fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.iter().flat_map(|status| {
        let init = status.init_container_statuses.iter().flatten();
        init.chain(status.container_statuses.iter().flatten())
    })
}

/// What our agents said when they ended.
pub fn reports(pod: &Pod) -> impl Iterator<Item = Report> {
    containers(pod)
        .filter(|it| is_ours(it))
        .filter_map(|it| Report::parse(it.state.as_ref()?.terminated.as_ref()?.message.as_ref()?))
}

pub fn trouble(pod: &Pod) -> Option<Trouble> {
    let status = pod.status.as_ref()?;
    if matches!(status.phase.as_deref(), Some("Failed" | "Succeeded")) {
        let why = status.message.as_ref().or(status.reason.as_ref());
        let of_container = || {
            containers(pod)
                .filter_map(|it| it.state.as_ref()?.terminated.as_ref()?.reason.as_ref())
                .last()
        };
        return Some(Trouble::Ended(
            why.or_else(of_container).cloned().unwrap_or_default(),
        ));
    }
    let scheduled = condition(pod, "PodScheduled");
    if let Some(refusal) = scheduled.filter(|condition| condition.status == "False") {
        let message = refusal.message.as_deref().unwrap_or_default();
        let cause = message.split(" preemption:").next().unwrap_or_default();
        return Some(Trouble::Unschedulable(cause.into()));
    }
    let (ours, others): (Vec<_>, Vec<_>) = containers(pod).partition(|it| is_ours(it));
    ours.into_iter()
        .find_map(container_trouble)
        .or_else(|| others.into_iter().find_map(foreign_trouble))
}

fn is_ours(container: &ContainerStatus) -> bool {
    use pod::{
        AGENT_CONTAINER, ETCD_CONTAINER, INSPECT_CONTAINER, INSTALL_CONTAINER, RESTORE_CONTAINER,
    };
    [
        ETCD_CONTAINER,
        RESTORE_CONTAINER,
        INSTALL_CONTAINER,
        AGENT_CONTAINER,
        INSPECT_CONTAINER,
    ]
    .contains(&container.name.as_str())
}

/// What a sidecar says is never taken for etcd's word on its disk.
fn foreign_trouble(container: &ContainerStatus) -> Option<Trouble> {
    let state = container.state.as_ref()?;
    let has_failed = state
        .terminated
        .as_ref()
        .is_some_and(|end| end.exit_code != 0);
    let what = match state.waiting.as_ref().and_then(|it| it.reason.as_deref()) {
        Some("ErrImagePull" | "ImagePullBackOff") => "has an image that cannot be pulled",
        None | Some("ContainerCreating" | "PodInitializing") if !has_failed => return None,
        _ => "keeps failing; see its log and the Pod's Events",
    };
    Some(Trouble::CannotStart(format!(
        "its container {} {what}",
        container.name
    )))
}

/// Our agent has ended, and a sidecar keeps the Pod running.
pub fn lingers(pod: &Pod) -> bool {
    let runs = |it: &ContainerStatus| {
        it.state
            .as_ref()
            .is_some_and(|state| state.terminated.is_none())
    };
    let mut main = pod
        .status
        .iter()
        .flat_map(|status| status.container_statuses.iter().flatten());
    main.clone().any(|it| is_ours(it) && !runs(it)) && main.any(runs)
}

fn container_trouble(container: &ContainerStatus) -> Option<Trouble> {
    let state = container.state.as_ref()?;
    let last = container
        .last_state
        .as_ref()
        .and_then(|state| state.terminated.as_ref());
    if state.running.is_some() {
        // An agent's last failure stands while it tries again.
        return match Report::parse(last?.message.as_ref()?)? {
            Report::Failed { message } => Some(Trouble::AgentFailed(message)),
            _ => None,
        };
    }
    let waiting = state.waiting.as_ref();
    let reason = waiting.and_then(|waiting| waiting.reason.as_deref());
    match reason {
        None | Some("ContainerCreating" | "PodInitializing" | "CrashLoopBackOff") => {}
        // The kubelet alternates between these two, each time with other words.
        Some("ErrImagePull" | "ImagePullBackOff") => {
            let image = &container.image;
            let advice = match container.name.as_str() {
                pod::ETCD_CONTAINER | pod::RESTORE_CONTAINER => {
                    "check spec.version, the image repository and spec.imagePullSecrets"
                }
                _ => {
                    "it is the operator's own, so the cluster's spec.imagePullSecrets must give access to it"
                }
            };
            return Some(Trouble::CannotStart(format!(
                "image {image} cannot be pulled; {advice}"
            )));
        }
        Some(reason) => {
            let message = waiting.and_then(|waiting| waiting.message.as_deref());
            return Some(Trouble::CannotStart(message.unwrap_or(reason).into()));
        }
    }
    let end = state.terminated.as_ref().or(last)?;
    if end.exit_code == 0 && container.name != pod::ETCD_CONTAINER {
        return None;
    }
    Some(match end.message.as_deref().and_then(Report::parse) {
        Some(Report::Failed { message }) => Trouble::AgentFailed(message),
        _ => Trouble::Crashed {
            message: TerminationMessage::of(end),
            at: end
                .finished_at
                .as_ref()
                .map(|time| time.0)
                .unwrap_or_default(),
            repeatedly: reason == Some("CrashLoopBackOff") || container.restart_count > 2,
        },
    })
}

pub fn is_pending(pod: &Pod) -> bool {
    pod.status.as_ref().and_then(|it| it.phase.as_deref()) == Some("Pending")
}

pub fn job_condition<'a>(job: &'a Job, kinds: &[&str]) -> Option<&'a JobCondition> {
    let conditions = job.status.as_ref()?.conditions.as_ref()?;
    conditions
        .iter()
        .find(|it| it.status == "True" && kinds.contains(&it.type_.as_str()))
}
