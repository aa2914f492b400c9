//! Tells a node that is cordoned, or is about to be removed.

use k8s_openapi::api::core::v1::{Node, PodSpec};

/// Besides the cordon's own, those of the cluster autoscaler, Karpenter, GKE and AWS.
const TAINTS: &[&str] = &[
    "node.kubernetes.io/unschedulable",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupt",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
];

pub fn is_drain(key: &str) -> bool {
    TAINTS.iter().any(|start| key.starts_with(start))
}

pub fn is_draining(node: &Node) -> bool {
    node.spec.as_ref().is_some_and(|spec| {
        spec.unschedulable == Some(true) || spec.taints.iter().flatten().any(|it| is_drain(&it.key))
    })
}

pub fn is_tolerated(spec: &PodSpec) -> bool {
    let mut tolerations = spec
        .tolerations
        .iter()
        .flatten()
        .filter(|it| it.effect.as_deref() != Some("NoExecute"));
    tolerations.any(|it| {
        it.key
            .as_deref()
            .is_none_or(|key| key.is_empty() || is_drain(key))
    })
}
