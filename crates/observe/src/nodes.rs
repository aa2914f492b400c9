//! Watches the nodes: what the scheduler goes by, and which are being drained.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use plan::{NodeView, Nodes, PodView};
use tokio::sync::watch;

use crate::API_TIMEOUT;

#[derive(Default)]
pub struct NodeCache(watch::Sender<Known>);

#[derive(Default)]
struct Known {
    /// The first list is still being read.
    is_loading: bool,
    all: Arc<Nodes>,
    draining: BTreeMap<String, Timestamp>,
}

impl NodeCache {
    /// Waits for the first list, without which a new operator would check no Pod against its node.
    pub async fn all(&self) -> Arc<Nodes> {
        let mut known = self.0.subscribe();
        _ = tokio::time::timeout(API_TIMEOUT, known.wait_for(|it| !it.is_loading)).await;
        self.0.borrow().all.clone()
    }

    pub fn draining_under(&self, pods: &[Arc<PodView>]) -> BTreeMap<String, Timestamp> {
        let all = &self.0.borrow().draining;
        let found = pods
            .iter()
            .filter_map(|pod| all.get_key_value(pod.node.as_ref()?));
        found.map(|(node, since)| (node.clone(), *since)).collect()
    }

    /// Calls `announce` with each node that begins to drain, for ever.
    pub async fn watch(&self, client: Client, announce: impl Fn(&str)) {
        self.0.send_modify(|it| it.is_loading = true);
        let mut listed = Nodes::new();
        let mut events = watcher(
            Api::<Node>::all(client),
            watcher::Config::default().page_size(50),
        )
        .default_backoff()
        .boxed();
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Init) => listed.clear(),
                Ok(watcher::Event::InitApply(node)) => {
                    listed.insert(node.name_any(), (&node).into());
                    self.note_drain(&node, &announce);
                }
                Ok(watcher::Event::InitDone) => self.0.send_modify(|known| {
                    known.draining.retain(|name, _| listed.contains_key(name));
                    (known.all, known.is_loading) = (std::mem::take(&mut listed).into(), false);
                }),
                Ok(watcher::Event::Apply(node)) => {
                    let (name, view) = (node.name_any(), NodeView::from(&node));
                    if self.0.borrow().all.get(&name) != Some(&view) {
                        self.0
                            .send_modify(|it| _ = Arc::make_mut(&mut it.all).insert(name, view));
                    }
                    self.note_drain(&node, &announce);
                }
                Ok(watcher::Event::Delete(node)) => self.0.send_modify(|known| {
                    Arc::make_mut(&mut known.all).remove(&node.name_any());
                    known.draining.remove(&node.name_any());
                }),
                Err(error) => {
                    self.0.send_modify(|it| it.is_loading = false);
                    tracing::warn!(kind = "Node", %error, "cannot watch");
                }
            }
        }
    }

    fn note_drain(&self, node: &Node, announce: impl Fn(&str)) {
        let name = node.name_any();
        let was_draining = self.0.borrow().draining.contains_key(&name);
        match (was_draining, plan::is_draining(node)) {
            (false, true) => {
                self.0
                    .send_modify(|it| _ = it.draining.insert(name.clone(), Timestamp::now()));
                announce(&name);
            }
            (true, false) => self.0.send_modify(|it| _ = it.draining.remove(&name)),
            _ => {}
        }
    }
}
