//! Gets ahead of the eviction from a node that is cordoned, or is about to be removed.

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

pub fn is_draining(node: &k8s_openapi::api::core::v1::Node) -> bool {
    node.spec.as_ref().is_some_and(|spec| {
        let mut taints = spec.taints.iter().flatten();
        spec.unschedulable == Some(true)
            || taints.any(|taint| TAINTS.iter().any(|key| taint.key.starts_with(key)))
    })
}

/// A Pod that was put on such a node all the same tolerates it, as its successor would.
pub fn is_leaving_node(cluster: &Cluster, member: &Member) -> bool {
    member.pod.is_some_and(|pod| {
        let since = pod
            .node
            .as_ref()
            .and_then(|node| cluster.seen.draining.get(node));
        since.is_some_and(|since| pod.meta.created_at < *since)
    })
}

pub fn move_leader(cluster: &Cluster) -> Option<Chain> {
    let leader = cluster
        .voters()
        .find(|it| cluster.is_leader(it) && is_leaving_node(cluster, it))?;
    let heir = gate::heir(cluster, leader)
        .filter(|it| cluster.claim.is_none() && !is_leaving_node(cluster, it))?;
    gate::move_leader(leader, heir)
}
