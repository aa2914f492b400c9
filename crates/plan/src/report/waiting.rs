//! What status says about work that waits for a maintenance window.

use api::{MaintenanceStatus, Reason};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use crate::assess::{Assessment, defrag, window};
use crate::output::Verdict;

pub fn status(cluster: &Assessment) -> Option<MaintenanceStatus> {
    let mut waiting = window::held_changes(cluster);
    let run = defrag::unfinished(cluster.seen)
        .into_iter()
        .next()
        .filter(|_| window::holds_defrag(cluster));
    waiting.extend(run.map(|it| format!("EtcdDefrag {}", it.name_any())));
    (!waiting.is_empty()).then(|| MaintenanceStatus {
        waiting,
        next_window: cluster.window.next.map(Time),
    })
}

/// What to say in place of "Reconciled", in a condition whose status is `holds`.
pub fn verdict(cluster: &Assessment, holds: bool) -> Option<Verdict> {
    let MaintenanceStatus {
        waiting,
        next_window,
    } = status(cluster)?;
    let message = format!(
        "waiting for the maintenance window at {}: {}; to go ahead now: kubectl etcd proceed {}",
        next_window?.0,
        waiting.join(", "),
        cluster.parent.name
    );
    Some(Verdict(holds, Reason::WaitingForWindow, message))
}
