//! Watches which nodes are being drained.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use plan::PodView;

#[derive(Default)]
pub struct Draining(Mutex<BTreeMap<String, Timestamp>>);

impl Draining {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Timestamp>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn under(&self, pods: &[Arc<PodView>]) -> BTreeMap<String, Timestamp> {
        let all = self.lock();
        let found = pods
            .iter()
            .filter_map(|pod| all.get_key_value(pod.node.as_ref()?));
        found.map(|(node, since)| (node.clone(), *since)).collect()
    }

    /// Calls `announce` with each node that begins to drain, for ever.
    pub async fn watch(&self, client: Client, announce: impl Fn(&str)) {
        let mut listed = BTreeSet::new();
        let mut events = watcher(
            Api::<Node>::all(client),
            watcher::Config::default().page_size(50),
        )
        .default_backoff()
        .boxed();
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Apply(node) | watcher::Event::InitApply(node))
                    if plan::is_draining(&node) =>
                {
                    let name = node.name_any();
                    listed.insert(name.clone());
                    if !self.lock().contains_key(&name) {
                        self.lock().insert(name.clone(), Timestamp::now());
                        announce(&name);
                    }
                }
                Ok(
                    watcher::Event::Apply(node)
                    | watcher::Event::InitApply(node)
                    | watcher::Event::Delete(node),
                ) => {
                    listed.remove(&node.name_any());
                    self.lock().remove(&node.name_any());
                }
                Ok(watcher::Event::Init) => listed.clear(),
                Ok(watcher::Event::InitDone) => self.lock().retain(|name, _| listed.contains(name)),
                Err(error) => tracing::warn!(kind = "Node", %error, "cannot watch"),
            }
        }
    }
}
