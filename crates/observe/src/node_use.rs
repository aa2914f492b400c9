//! Adds up what other Pods request on the members' nodes, before members are given more.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, Client};
use plan::{Amounts, PodView};

use crate::bounded;

/// The API server reads every Pod for such a list.
const KEEP: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct NodeUse(BTreeMap<String, (Instant, Option<Amounts>)>);

impl NodeUse {
    /// A node whose Pods cannot be read is left out.
    pub async fn beside(
        &mut self,
        client: &Client,
        members: &[Arc<PodView>],
    ) -> BTreeMap<String, Amounts> {
        self.0.retain(|_, (read_at, _)| read_at.elapsed() < KEEP);
        for node in members.iter().filter_map(|it| it.node.as_ref()) {
            if !self.0.contains_key(node) {
                self.0.insert(
                    node.clone(),
                    (Instant::now(), read(client, node, members).await),
                );
            }
        }
        let known = self
            .0
            .iter()
            .filter_map(|(node, (_, sum))| Some((node.clone(), sum.clone()?)));
        known.collect()
    }
}

async fn read(client: &Client, node: &str, members: &[Arc<PodView>]) -> Option<Amounts> {
    let running = format!("spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed");
    let params = ListParams::default().fields(&running).match_any();
    let pods = bounded(Api::<Pod>::all(client.clone()).list(&params))
        .await
        .ok()?;
    let is_member = |pod: &&Pod| {
        members
            .iter()
            .any(|it| pod.metadata.uid.as_ref() == Some(&it.meta.uid))
    };
    let others = pods
        .iter()
        .filter(|it| !is_member(it))
        .filter_map(|it| it.spec.as_ref());
    Some(others.fold(Amounts::default(), |sum, it| {
        sum.plus(&Amounts::requested_by(it))
    }))
}
