//! Watches what carries our label, and keeps it trimmed and indexed by cluster.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use api::{
    EtcdCluster, EtcdDefrag, EtcdDefragPolicy, EtcdKeyRestore, EtcdMember, EtcdRecovery,
    EtcdSnapshot, EtcdUser, names,
};
use futures::future::{BoxFuture, join_all};
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use plan::{
    AgentView, Kind, MemberView, Meta, Objects, PodView, Probe, SecretView, SnapshotView, Target,
    VolumeView,
};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{RwLock, Semaphore};

use crate::live::{Namespaced, RareKinds, children_selector, member_view};
use crate::outages::Outages;
use crate::{Guarded, Key};

/// A page is held whole, before it is trimmed.
const PAGE_SIZE: u32 = 100;

/// Something about this object, or one of its children, has changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    Cluster(Key),
    Snapshot(Key),
    KeyRestore(Key),
}

#[derive(Default)]
pub struct Cache {
    /// None stands for one that does not decode.
    clusters: Index<Option<Arc<EtcdCluster>>>,
    members: Index<Arc<MemberView>>,
    volumes: Index<Arc<VolumeView>>,
    pods: Index<Arc<PodView>>,
    services: Index<Arc<Service>>,
    budgets: Index<Arc<PodDisruptionBudget>>,
    secrets: Index<Arc<SecretView>>,
    users: Index<Arc<EtcdUser>>,
    defrags: Index<Arc<EtcdDefrag>>,
    defrag_policies: Index<Arc<EtcdDefragPolicy>>,
    network_policies: Index<Arc<NetworkPolicy>>,
    scheduled: Index<Arc<SnapshotView>>,
    agents: Index<Arc<AgentView>>,
    pub(crate) nodes: crate::nodes::NodeCache,
    /// These three hold only the unfinished ones.
    key_restores: Index<()>,
    snapshots: Index<()>,
    recoveries: Index<Arc<EtcdRecovery>>,
    /// Each watch holds it for reading until its first list has ended.
    listing: RwLock<()>,
    outages: Outages,
    pub(crate) live_reads: LiveReads,
}

/// A live read makes ten requests at once, each on a connection of its own. Without a bound, a
/// thousand clusters that need one at the same time would swamp the API server.
pub(crate) struct LiveReads(pub Semaphore);

impl Default for LiveReads {
    fn default() -> Self {
        Self(Semaphore::new(8))
    }
}

impl Cache {
    /// Waits until every watch that has begun has listed its objects, or failed to.
    pub async fn until_listed(&self) {
        drop(self.listing.write().await);
    }

    /// The cluster and its members, however long ago the watches last brought them.
    pub fn last_seen(&self, key: &Key) -> Option<(Arc<EtcdCluster>, Vec<Arc<MemberView>>)> {
        Some((self.clusters.of(key).pop()??, self.members.of(key)))
    }

    /// None if the cache cannot tell.
    pub(crate) fn get(&self, key: &Key) -> Option<(Option<Arc<EtcdCluster>>, Objects)> {
        if self.outages.affect(&key.namespace, Instant::now()) {
            return None;
        }
        let cluster = self.clusters.of(key).pop()??;
        let objects = Objects {
            members: self.members.of(key),
            volumes: self.volumes.of(key),
            pods: self.pods.of(key),
            services: self.services.of(key),
            budgets: self.budgets.of(key),
            recoveries: self.recoveries.of(key),
            secrets: self.secrets.of(key),
            users: self.users.of(key),
            defrags: self.defrags.of(key),
            defrag_policies: self.defrag_policies.of(key),
            network_policies: self.network_policies.of(key),
            snapshots: self.scheduled.of(key),
            agents: self.agents.of(key),
            ..Objects::default()
        };
        Some((Some(cluster), objects))
    }

    /// Whether it has a cluster, or one of its members or Pods, in just this version.
    pub fn holds(&self, key: &Key, target: &Target) -> bool {
        let is_it = |meta: &Meta| meta.uid == target.uid && meta.version == target.version;
        match target.kind {
            Kind::EtcdCluster => {
                let cluster = self.clusters.of(key).pop().flatten();
                cluster.is_some_and(|it| {
                    it.metadata.resource_version.as_ref() == Some(&target.version)
                })
            }
            Kind::EtcdMember => self.members.of(key).iter().any(|it| is_it(&it.meta)),
            Kind::Pod => self.pods.of(key).iter().any(|it| is_it(&it.meta)),
            _ => false,
        }
    }

    pub(crate) fn rare_kinds(&self, key: &Key) -> RareKinds {
        RareKinds {
            agents: !self.agents.of(key).is_empty(),
            defrag_policies: !self.defrag_policies.of(key).is_empty(),
            network_policies: !self.network_policies.of(key).is_empty(),
        }
    }

    /// The clusters, besides `own`, that have a member in the etcd that gave this answer.
    pub(crate) fn others_in(&self, probe: &Probe, own: &Key) -> Vec<Arc<EtcdCluster>> {
        let mut keys = self
            .members
            .parents(|it| plan::consent::is_of_same_etcd(it, probe));
        keys.sort();
        let others = keys.iter().filter(|it| *it != own);
        others
            .filter_map(|it| self.clusters.of(it).pop()?)
            .collect()
    }

    /// Watches one namespace, or with None all of them, for ever.
    pub async fn watch(
        &self,
        client: Client,
        namespace: Option<&str>,
        changes: UnboundedSender<Change>,
    ) {
        let (for_nodes, announcements) = (client.clone(), changes.clone());
        let announce = move |node: &str| {
            let affected = self.pods.parents(|pod| pod.node.as_deref() == Some(node));
            affected
                .into_iter()
                .for_each(|key| _ = announcements.send(Change::Cluster(key)));
        };
        let scope = Scope {
            client,
            namespace,
            changes,
            listing: &self.listing,
            outages: &self.outages,
        };
        let watches = [
            scope.parents(
                &self.clusters,
                Change::Cluster,
                |it: Guarded<EtcdCluster>| Some(it.0.ok().map(Arc::new)),
            ),
            scope.parents(
                &self.snapshots,
                Change::Snapshot,
                |it: Guarded<EtcdSnapshot>| {
                    (!it.0.is_ok_and(|snapshot| snapshot.is_finished())).then_some(())
                },
            ),
            scope.parents(
                &self.key_restores,
                Change::KeyRestore,
                |it: Guarded<EtcdKeyRestore>| it.0.is_ok_and(|it| !it.is_finished()).then_some(()),
            ),
            scope.children(&self.members, |it: Guarded<EtcdMember>| {
                Some(Arc::new(member_view(&it)))
            }),
            scope.children(&self.volumes, |it: PersistentVolumeClaim| {
                Some(Arc::new((&it).into()))
            }),
            scope.children(&self.pods, |it: Pod| Some(Arc::new((&it).into()))),
            scope
                .watch(
                    watcher::Config::default(),
                    &self.recoveries,
                    |it: &Guarded<EtcdRecovery>| {
                        Some(it.0.as_ref().ok()?.spec.cluster_ref.name.clone())
                    },
                    Change::Cluster,
                    |it| {
                        it.0.ok()
                            .filter(|recovery| !recovery.is_finished())
                            .map(Arc::new)
                    },
                )
                .boxed(),
            scope.referring(&self.users, |it| {
                Some(it.0.as_ref().ok()?.spec.cluster_ref.name.clone())
            }),
            scope.referring(&self.defrags, |it| {
                Some(it.0.as_ref().ok()?.spec.cluster_ref.name.clone())
            }),
            scope.referring(&self.defrag_policies, |it| {
                Some(it.0.as_ref().ok()?.spec.cluster_ref.name.clone())
            }),
            scope.children(&self.network_policies, |it| Some(Arc::new(it))),
            scope.of_backup(&self.scheduled, |it: Guarded<EtcdSnapshot>| {
                Some(Arc::new((&it.0.ok()?).into()))
            }),
            scope.of_backup(&self.agents, |it: Pod| Some(Arc::new((&it).into()))),
            scope.children(&self.secrets, |it: Secret| Some(Arc::new((&it).into()))),
            scope.children(&self.services, |it| Some(Arc::new(it))),
            scope.children(&self.budgets, |it| Some(Arc::new(it))),
        ];
        // An operator that is confined to namespaces may not read Nodes.
        let nodes = namespace
            .is_none()
            .then(|| self.nodes.watch(for_nodes, announce).boxed());
        join_all(watches.into_iter().chain(nodes)).await;
    }
}

fn cluster_in(object: &impl ResourceExt, label: &str) -> Option<String> {
    object
        .labels()
        .get(label)
        .filter(|name| names::is_cluster_name(name))
        .cloned()
}

struct Scope<'a> {
    client: Client,
    namespace: Option<&'a str>,
    changes: UnboundedSender<Change>,
    listing: &'a RwLock<()>,
    outages: &'a Outages,
}

impl Scope<'_> {
    fn parents<'a, K: Namespaced, V: Clone + Send>(
        &'a self,
        index: &'a Index<V>,
        change: fn(Key) -> Change,
        trim: fn(K) -> Option<V>,
    ) -> BoxFuture<'a, ()> {
        self.watch(
            watcher::Config::default(),
            index,
            |it| Some(it.name_any()),
            change,
            trim,
        )
        .boxed()
    }

    fn children<'a, K: Namespaced, V: Clone + Send>(
        &'a self,
        index: &'a Index<V>,
        trim: fn(K) -> Option<V>,
    ) -> BoxFuture<'a, ()> {
        let config = watcher::Config::default().labels(&children_selector(None));
        let cluster = |it: &K| cluster_in(it, names::CLUSTER_LABEL);
        self.watch(config, index, cluster, Change::Cluster, trim)
            .boxed()
    }

    /// For a kind that names its cluster in its spec.
    fn referring<'a, K: Namespaced + Sync>(
        &'a self,
        index: &'a Index<Arc<K>>,
        cluster: fn(&Guarded<K>) -> Option<String>,
    ) -> BoxFuture<'a, ()> {
        let trim = |it: Guarded<K>| it.0.ok().map(Arc::new);
        self.watch(
            watcher::Config::default(),
            index,
            cluster,
            Change::Cluster,
            trim,
        )
        .boxed()
    }

    fn of_backup<'a, K: Namespaced, V: Clone + Send>(
        &'a self,
        index: &'a Index<V>,
        trim: fn(K) -> Option<V>,
    ) -> BoxFuture<'a, ()> {
        let config = watcher::Config::default().labels(names::BACKUP_LABEL);
        let cluster = |it: &K| cluster_in(it, names::BACKUP_LABEL);
        self.watch(config, index, cluster, Change::Cluster, trim)
            .boxed()
    }

    async fn watch<K: Namespaced, V: Clone>(
        &self,
        config: watcher::Config,
        index: &Index<V>,
        parent: fn(&K) -> Option<String>,
        change: fn(Key) -> Change,
        trim: fn(K) -> Option<V>,
    ) {
        let api: Api<K> = match self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        };
        let key = |it: &K| Key {
            namespace: it.namespace().unwrap_or_default(),
            name: it.name_any(),
        };
        let store = |mut object: K| {
            object.meta_mut().managed_fields = None;
            index.set(key(&object), parent(&object).zip(trim(object)))
        };
        let mut listed = HashSet::new();
        let mut listing = self.listing.try_read().ok();
        let mut events = watcher(api, config.page_size(PAGE_SIZE))
            .default_backoff()
            .boxed();
        while let Some(event) = events.next().await {
            listing.take_if(|_| matches!(event, Ok(watcher::Event::InitDone) | Err(_)));
            let touched = match event {
                Ok(watcher::Event::Apply(object)) => store(object),
                Ok(watcher::Event::Delete(object)) => index.set(key(&object), None),
                Ok(watcher::Event::Init) => {
                    listed.clear();
                    continue;
                }
                Ok(watcher::Event::InitApply(object)) => {
                    listed.insert(key(&object));
                    store(object)
                }
                Ok(watcher::Event::InitDone) => {
                    index.keep_only(self.namespace, &std::mem::take(&mut listed))
                }
                Err(error) => {
                    tracing::warn!(kind = %K::kind(&()), %error, "cannot watch");
                    self.outages
                        .note_error(&K::kind(&()), self.namespace, Instant::now());
                    continue;
                }
            };
            // The receiver goes only at shutdown.
            touched
                .into_iter()
                .for_each(|parent| _ = self.changes.send(change(parent)));
        }
    }
}

/// Objects by the parent that they belong to.
struct Index<V>(Mutex<Entries<V>>);

struct Entries<V> {
    by_parent: HashMap<Key, BTreeMap<String, V>>,
    parent_of: HashMap<Key, Key>,
}

impl<V> Default for Index<V> {
    fn default() -> Self {
        Self(Mutex::new(Entries {
            by_parent: HashMap::new(),
            parent_of: HashMap::new(),
        }))
    }
}

impl<V: Clone> Index<V> {
    fn lock(&self) -> MutexGuard<'_, Entries<V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn of(&self, parent: &Key) -> Vec<V> {
        self.lock()
            .by_parent
            .get(parent)
            .map(|children| children.values().cloned().collect())
            .unwrap_or_default()
    }

    fn parents(&self, has: impl Fn(&V) -> bool) -> Vec<Key> {
        let entries = self.lock();
        let matching = entries
            .by_parent
            .iter()
            .filter(|(_, children)| children.values().any(&has));
        matching.map(|(parent, _)| parent.clone()).collect()
    }

    /// Files an object under the named parent, or with None drops it. Returns the parents touched.
    fn set(&self, object: Key, entry: Option<(String, V)>) -> Vec<Key> {
        let mut entries = self.lock();
        let mut touched = Vec::from_iter(entries.parent_of.remove(&object));
        if let Some(old) = touched.first()
            && let Some(children) = entries.by_parent.get_mut(old)
            && children.remove(&object.name).is_some()
            && children.is_empty()
        {
            entries.by_parent.remove(old);
        }
        if let Some((name, value)) = entry {
            let parent = Key {
                namespace: object.namespace.clone(),
                name,
            };
            entries
                .by_parent
                .entry(parent.clone())
                .or_default()
                .insert(object.name.clone(), value);
            entries.parent_of.insert(object, parent.clone());
            touched.push(parent);
        }
        touched.dedup();
        touched
    }

    /// Drops what was deleted while the watch was broken.
    fn keep_only(&self, namespace: Option<&str>, listed: &HashSet<Key>) -> Vec<Key> {
        let is_gone =
            |key: &&Key| namespace.is_none_or(|it| it == key.namespace) && !listed.contains(key);
        let gone: Vec<Key> = self
            .lock()
            .parent_of
            .keys()
            .filter(is_gone)
            .cloned()
            .collect();
        gone.into_iter()
            .flat_map(|key| self.set(key, None))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(namespace: &str, name: &str) -> Key {
        Key {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    #[test]
    fn a_relabelled_object_moves_and_wakes_both_parents() {
        let index = Index::default();
        index.set(key("ns", "pod"), Some(("a".into(), 1)));
        let touched = index.set(key("ns", "pod"), Some(("b".into(), 2)));
        assert_eq!(touched, [key("ns", "a"), key("ns", "b")]);
        assert_eq!(
            (index.of(&key("ns", "a")), index.of(&key("ns", "b"))),
            (vec![], vec![2])
        );
    }

    #[test]
    fn a_relist_drops_only_from_its_own_namespace() {
        let index = Index::default();
        index.set(key("one", "pod"), Some(("a".into(), 1)));
        index.set(key("two", "pod"), Some(("a".into(), 2)));
        assert_eq!(
            index.keep_only(Some("one"), &HashSet::new()),
            [key("one", "a")]
        );
        assert_eq!(index.of(&key("two", "a")), [2]);
    }
}
