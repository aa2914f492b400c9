//! The part of the audit that checks where the members are. Each node of the lab is a zone.

use std::collections::BTreeMap;

use api::EtcdCluster;
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use serde_json::json;

use crate::Cluster;

impl Cluster<'_> {
    /// How many members each node has.
    pub async fn nodes(&self) -> BTreeMap<String, usize> {
        let mut nodes = BTreeMap::new();
        for node in self
            .pods()
            .await
            .into_iter()
            .filter_map(|it| it.spec?.node_name)
        {
            *nodes.entry(node).or_default() += 1;
        }
        nodes
    }

    /// No node holds a quorum, or else status says so and the operator can do nothing about it.
    pub(crate) async fn is_spread_or_says_why(&self) -> bool {
        let cluster = self.namespace.get::<EtcdCluster>(&self.name).await.unwrap();
        let (nodes, condition) = (self.nodes().await, self.condition("MembersSpread").await);
        let voters = nodes.values().sum::<usize>() + cluster.status.unwrap().external_members.len();
        if nodes.values().all(|it| *it < 2 || *it <= voters / 2) {
            return condition.status == "True";
        }
        let settings = json!(cluster.spec.settings).to_string();
        let is_asked_for = ["nodeSelector", "nodeName", "podAffinity"]
            .iter()
            .any(|it| settings.contains(it));
        let all = Api::<Node>::all(self.namespace.client.clone())
            .list(&Default::default())
            .await
            .unwrap();
        let free = all
            .into_iter()
            .filter(|it| it.spec.as_ref().is_some_and(|it| it.taints.is_none()));
        condition.reason == "QuorumOnOneNode"
            && (is_asked_for
                || free.count() <= nodes.len()
                || condition.message.contains("delete the EtcdMember"))
    }
}
