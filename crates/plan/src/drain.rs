//! Gets ahead of the eviction from a node that is cordoned, or is about to be removed.

use k8s_openapi::api::core::v1::{Node, PodSpec};

use crate::cluster::Cluster;
use crate::member::Member;
use crate::{Chain, gate};

/// Besides the cordon's own, those of the cluster autoscaler, Karpenter, GKE and AWS.
const TAINTS: &[&str] = &[
    "node.kubernetes.io/unschedulable",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupt",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
];

fn is_drain(key: &str) -> bool {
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

/// A Pod that tolerates the drain, or was put there in spite of it, would be followed by another.
pub fn is_leaving_node(cluster: &Cluster, member: &Member) -> bool {
    member.pod.is_some_and(|pod| {
        let since = pod
            .node
            .as_ref()
            .and_then(|node| cluster.seen.draining.get(node));
        !pod.tolerates_drain && since.is_some_and(|since| pod.meta.created_at < *since)
    })
}

pub fn move_leader(cluster: &Cluster) -> Option<Chain> {
    let leader = cluster
        .voters()
        .find(|it| cluster.is_leader(it) && it.is_in_quorum() && is_leaving_node(cluster, it))?;
    let heir = gate::heir(cluster, &leader.name)
        .filter(|it| cluster.claim.is_none() && !is_leaving_node(cluster, it))?;
    Some(gate::handover(
        &leader.name,
        &leader.name,
        &heir.name,
        heir.entry?.id,
    ))
}
