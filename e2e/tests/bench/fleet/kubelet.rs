//! Stands in for the scheduler, the volumes and the kubelets: whatever is created runs at once.

use std::net::Ipv4Addr;

use api::names;
use futures::StreamExt;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::etcd::Members;

pub async fn bind_volumes(client: Client) {
    let claims = watcher(
        Api::<PersistentVolumeClaim>::all(client.clone()),
        Default::default(),
    );
    let bind = async |claim: PersistentVolumeClaim| {
        if claim
            .status
            .as_ref()
            .is_some_and(|it| it.capacity.is_none())
        {
            let size = &json!(claim.spec)["resources"]["requests"];
            let patch = Patch::Merge(json!({"status": {"phase": "Bound", "capacity": size}}));
            let api = Api::<PersistentVolumeClaim>::namespaced(
                client.clone(),
                &claim.namespace().unwrap(),
            );
            api.patch_status(&claim.name_any(), &PatchParams::default(), &patch)
                .await
                .unwrap();
        }
    };
    claims
        .applied_objects()
        .filter_map(async |it| it.ok())
        .for_each_concurrent(8, bind)
        .await;
}

pub async fn run_pods(client: Client, members: Members) {
    let pods = watcher(Api::<Pod>::all(client.clone()), Default::default());
    let run = async |pod: Pod| {
        if let Some(status) = next_status(&pod, members.start(&pod)) {
            let patch = Patch::Strategic(json!({"status": status}));
            let api = Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap());
            api.patch_status(&pod.name_any(), &PatchParams::default(), &patch)
                .await
                .unwrap();
        }
    };
    pods.applied_objects()
        .filter_map(async |it| it.ok())
        .for_each_concurrent(8, run)
        .await;
}

/// A Pod is Ready once it runs and its gate is open.
fn next_status(pod: &Pod, address: Ipv4Addr) -> Option<Value> {
    let holds = |kind: &str| {
        let mut conditions = pod
            .status
            .iter()
            .flat_map(|it| it.conditions.iter().flatten());
        conditions.any(|it| it.type_ == kind && it.status == "True")
    };
    let now = format!("{:.0}", Timestamp::now());
    let condition = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": now});
    if holds("Initialized") {
        let is_due = holds(names::SEALED_CONDITION) && !holds("Ready");
        return is_due
            .then(|| json!({"conditions": [condition("ContainersReady"), condition("Ready")]}));
    }
    let container = json!({
        "name": "etcd", "image": "etcd", "imageID": "", "containerID": "stand-in://etcd", "ready": true, "restartCount": 0,
        "state": {"running": {"startedAt": now}},
    });
    Some(json!({
        "phase": "Running", "podIP": address, "podIPs": [{"ip": address}],
        "conditions": [condition("Initialized")], "containerStatuses": [container],
    }))
}
