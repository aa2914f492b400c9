//! Gathers what the planner sees from Kubernetes and from etcd. It decides nothing.

mod cache;
mod comparisons;
mod live;
mod probes;
mod snapshot;

use std::sync::Arc;
use std::time::Duration;

use api::EtcdCluster;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use plan::{Failure, Images, Observed};

pub use cache::{Cache, Change};
pub use probes::Probes;
pub use snapshot::snapshot;

/// kube has no read timeout of its own.
const API_TIMEOUT: Duration = Duration::from_secs(10);

/// Names one namespaced object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error("the API server did not answer within {API_TIMEOUT:?}")]
    TimedOut,
    #[error("the object cannot be decoded: {why}")]
    Undecodable {
        metadata: Box<ObjectMeta>,
        why: String,
    },
}

/// Puts a deadline on a call to the API server.
pub async fn bounded<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    Ok(tokio::time::timeout(API_TIMEOUT, call)
        .await
        .map_err(|_| Error::TimedOut)??)
}

type Guarded<K> = kube::core::DeserializeGuard<K>;

fn decoded<K>(guarded: Guarded<K>) -> Result<K, Error> {
    guarded.0.map_err(|invalid| Error::Undecodable {
        metadata: invalid.metadata.into(),
        why: invalid.error,
    })
}

/// Looks at one cluster, again and again, over the same etcd connections.
pub struct Observer {
    client: Client,
    images: Arc<Images>,
    key: Key,
    pub probes: Probes,
    comparisons: comparisons::Comparisons,
}

impl Observer {
    pub fn new(client: Client, images: Arc<Images>, key: Key) -> Self {
        Self {
            client,
            images,
            key,
            probes: Probes::default(),
            comparisons: comparisons::Comparisons::default(),
        }
    }

    /// Starts a comparison of the members' data, unless one is under way.
    pub fn compare(&mut self, request: &plan::Compare) {
        self.comparisons.start(request, &self.probes);
    }

    /// Without a cache, the look is live.
    pub async fn look(
        &mut self,
        cache: Option<&Cache>,
        failures: Vec<Failure>,
    ) -> Result<Observed, Error> {
        let cached = cache.and_then(|cache| cache.get(&self.key));
        let live = cached.is_none();
        let (cluster, objects): (Option<Arc<EtcdCluster>>, _) = match cached {
            Some(cached) => cached,
            None => live::read(&self.client, &self.key).await?,
        };
        let pods = if cluster.is_some() {
            objects.pods.as_slice()
        } else {
            &[]
        };
        let (nodes, probes) = tokio::join!(live::nodes(&self.client, pods), self.probes.ask(pods));
        Ok(Observed {
            namespace: self.key.namespace.clone(),
            name: self.key.name.clone(),
            now: Timestamp::now(),
            entropy: fastrand::u64(..),
            images: self.images.clone(),
            live,
            cluster,
            objects,
            nodes,
            probes,
            comparisons: self.comparisons.latest(),
            failures,
        })
    }
}
