//! What the planner reads from statuses that a real kubelet and scheduler wrote, which the
//! simulator never shows it. `pod_statuses.json` has them from member Pods in the lab, without
//! their addresses, mounts and resources, and with the registry's name replaced.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use plan::{PodView, Seal, Trouble};

/// The Pod, the flags that hold for it, and how the description of its trouble begins.
#[rustfmt::skip]
const TABLE: &[(&str, &str, &str)] = &[
    ("just created", "unsealed", "none"),
    ("creating its container", "unsealed", "none"),
    ("ready behind its gate", "unsealed running has-run", "none"),
    ("ready", "ready running has-run", "none"),
    ("ready after a kill", "ready running has-run", "none"),
    ("marked unready from outside", "running has-run silent", "none"),
    ("starting again after a crash", "running has-run", "none"),
    ("unschedulable", "unsealed stuck", "unschedulable: 0/3 nodes are available: pod has unbound"),
    ("pull has failed", "stuck", "cannot start: image registry.example/coreos/etcd:v3.6.571 cannot be pulled"),
    ("pull backs off", "stuck", "cannot start: image registry.example/coreos/etcd:v3.6.571 cannot be pulled"),
    ("restore has failed", "unsealed stuck", "agent: cannot restore s3://"),
    ("restore tries again", "unsealed stuck", "agent: cannot read s3://"),
    ("stopped", "has-run stuck", "ended: Completed"),
    ("container is gone", "stuck", "ended: ContainerStatusUnknown"),
    ("killed", "has-run", "crashed: exit code 137; see its log"),
    ("crashing on an empty disk", "has-run stuck", "crashed on a disk that is Empty: discovery failed"),
    ("log has lost entries", "has-run stuck", "panicked on a disk that is Damaged: panic: tocommit(489)"),
    ("database does not open", "has-run stuck", "panicked on a disk that is Damaged: failed to open database"),
    ("only a stack trace", "has-run stuck", "panicked: exit code 2; see its log"),
    ("stopped while starting", "has-run stuck", "crashed: listener failed: server is stopping"),
    ("out of memory", "has-run stuck", "crashed: it ran out of memory"),
    ("bad value", "unsealed has-run stuck", r#"crashed: invalid value "many" for flag -max-txn-ops"#),
    ("unknown flag", "unsealed has-run stuck", "crashed: flag provided but not defined: -no-such-flag"),
];

fn flags(pod: &PodView) -> String {
    let all = [
        ("unsealed", pod.seal == Seal::Pending),
        ("ready", pod.is_ready()),
        ("running", pod.running_since.is_some()),
        ("has-run", pod.has_run),
        ("silent", pod.kubelet_silent),
        ("stuck", pod.is_stuck()),
    ];
    Vec::from_iter(all.iter().filter(|it| it.1).map(|it| it.0)).join(" ")
}

fn trouble(pod: &PodView) -> String {
    match &pod.trouble {
        None => "none".into(),
        Some(Trouble::Unschedulable(why)) => format!("unschedulable: {why}"),
        Some(Trouble::CannotStart(why)) => format!("cannot start: {why}"),
        Some(Trouble::AgentFailed(why)) => format!("agent: {why}"),
        Some(Trouble::Ended(why)) => format!("ended: {why}"),
        Some(Trouble::Crashed { message, .. }) => {
            let how = if message.panicked {
                "panicked"
            } else {
                "crashed"
            };
            let disk = message.disk.map(|it| format!(" on a disk that is {it:?}"));
            format!("{how}{}: {}", disk.unwrap_or_default(), message.summary)
        }
    }
}

#[test]
fn real_statuses_are_read_for_what_they_mean() {
    let pods: BTreeMap<String, Pod> =
        serde_json::from_str(include_str!("pod_statuses.json")).unwrap();
    assert_eq!(pods.len(), TABLE.len());
    let misread = TABLE
        .iter()
        .filter_map(|(name, expected_flags, beginning)| {
            let pod = PodView::from(&pods[*name]);
            let (flags, trouble) = (flags(&pod), trouble(&pod));
            (flags != *expected_flags || !trouble.starts_with(beginning))
                .then(|| format!("{name}: {flags} / {trouble}"))
        });
    assert_eq!(Vec::from_iter(misread), [""; 0]);
}
