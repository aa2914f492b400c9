//! Gathers what the planner sees from Kubernetes and from etcd. It decides and changes nothing.
//!
//! One probe does go through raft: `voters.rs` has the members repeat their voters in their logs,
//! by a change of membership that names no member, and that all of them refuse.

mod accounts;
mod cache;
mod comparisons;
mod handshakes;
mod key_restore;
mod live;
mod member_metrics;
mod node_use;
mod nodes;
mod outages;
mod probes;
mod secrets;
mod session;
mod snapshot;
mod standby;
pub mod trials;
mod voters;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use api::EtcdCluster;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client};
use plan::{
    Action, Defragmentation, Failure, Images, KeyHistory, MemberListAges, Next, Observed, Plan,
    Site,
};

pub use cache::{Cache, Change};
pub use key_restore::key_restore;
pub use probes::Probes;
pub use secrets::certificate_resource;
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

impl Error {
    /// The API server's own words, where there are any.
    pub fn words(&self) -> String {
        match self {
            Self::Api(kube::Error::Api(status)) => status.message.clone(),
            error => error.to_string(),
        }
    }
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

/// What the executor knows of its own work, as of before the observation.
#[derive(Default)]
pub struct Recalled {
    pub has_disruption_slot: bool,
    pub failures: Vec<Failure>,
    pub defragmentation: Option<Defragmentation>,
    /// When this process last took or renewed the lock among the operators.
    pub locked_at: Option<Instant>,
}

/// Observes one cluster, again and again, over the same etcd connections.
pub struct Observer {
    client: Client,
    images: Arc<Images>,
    site: Arc<Site>,
    key: Key,
    /// Stands in for the stored EtcdCluster, to see what an edit would lead to. Members that others
    /// run are then not dialled, since no password may go to a URL that is only proposed.
    pub proposed: Option<Arc<EtcdCluster>>,
    /// When the last observation began, after any wait in the queue of live reads.
    pub began: Instant,
    /// When it went on from Kubernetes to etcd.
    pub asked_etcd: Instant,
    handshakes: handshakes::Handshakes,
    signatures: secrets::SignatureCache,
    user_secrets: secrets::UserSecrets,
    pub probes: Probes,
    pub monitor: member_metrics::Monitor,
    comparisons: comparisons::Comparisons,
    member_lists: MemberListAges,
    key_history: Mutex<KeyHistory>,
    voters: voters::VoterReader,
    node_use: node_use::NodeUse,
}

impl Observer {
    pub fn new(client: Client, images: Arc<Images>, site: Arc<Site>, key: Key) -> Self {
        Self {
            client,
            images,
            site,
            key,
            proposed: None,
            began: Instant::now(),
            asked_etcd: Instant::now(),
            handshakes: Default::default(),
            signatures: Default::default(),
            user_secrets: Default::default(),
            probes: Probes::default(),
            monitor: Default::default(),
            comparisons: comparisons::Comparisons::default(),
            member_lists: MemberListAges::default(),
            key_history: Mutex::default(),
            voters: Default::default(),
            node_use: Default::default(),
        }
    }

    /// Starts what the plan wants to know, unless that is under way. Later observations bring the
    /// results.
    pub fn enquire(&mut self, seen: &Observed, plan: &Plan) {
        // A plan that only asks for a live observation says nothing of what is wanted.
        if plan.next != Next::ObserveLive {
            self.comparisons.follow(plan.compare.as_ref(), &self.probes);
        }
        let pods = Api::namespaced(self.client.clone(), &self.key.namespace);
        self.voters
            .start(&plan.read_voters, &seen.objects.pods, pods, &self.probes);
        for action in plan.chains.iter().flatten() {
            if let Action::Account { change, .. } = action {
                self.probes.accounts.expect_change(change.username());
            }
        }
        for request in &plan.handshakes {
            self.handshakes.start(request, &seen.objects.pods);
        }
    }

    /// The executor notes its compactions here.
    pub fn key_history(&self) -> MutexGuard<'_, KeyHistory> {
        self.key_history
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The EtcdCluster alone, which may be readable when a whole observation is not.
    pub async fn read_cluster(&self) -> Option<EtcdCluster> {
        let api = Api::namespaced(self.client.clone(), &self.key.namespace);
        bounded(api.get(&self.key.name)).await.ok()
    }

    /// The observation is live if `live` says so, or if the cache cannot tell.
    pub async fn observe(
        &mut self,
        cache: &Cache,
        live: bool,
        recalled: Recalled,
    ) -> Result<Observed, Error> {
        let Recalled {
            has_disruption_slot,
            failures,
            defragmentation,
            locked_at,
        } = recalled;
        let all_nodes = cache.nodes.all().await;
        let cached = if live { None } else { cache.get(&self.key) };
        let live = cached.is_none();
        let mut permit = None;
        if live {
            permit = cache.live_reads.0.acquire().await.ok();
        }
        self.began = Instant::now();
        let (cluster, mut objects): (Option<Arc<EtcdCluster>>, _) = match cached {
            Some(cached) => cached,
            None => live::read(&self.client, &self.key, cache.rare_kinds(&self.key)).await?,
        };
        drop(permit);
        let cluster = self.proposed.clone().or(cluster);
        let mut credentials = plan::Credentials::default();
        if let Some(cluster) = &cluster {
            let reader = live::Reader {
                client: &self.client,
                namespace: &self.key.namespace,
            };
            secrets::add_named(&reader, cluster, &mut objects, live).await?;
            self.user_secrets.add(&reader, &mut objects).await?;
            credentials = plan::credentials(cluster, &objects);
        }
        let pods = if cluster.is_some() {
            objects.pods.as_slice()
        } else {
            &[]
        };
        let outside = cluster
            .as_ref()
            .filter(|_| self.proposed.is_none())
            .and_then(|it| plan::outside(it, &objects, &credentials));
        let mut requests_of_others = Default::default();
        if !all_nodes.is_empty()
            && cluster
                .as_ref()
                .is_some_and(|it| plan::asks_for_more(it, &objects))
        {
            requests_of_others = self.node_use.beside(&self.client, pods).await;
        }
        self.asked_etcd = Instant::now();
        let (nodes, mut answers) = tokio::join!(
            live::nodes(&self.client, pods),
            self.probes.ask(pods, credentials, outside.as_ref())
        );
        self.probes.disregard(&mut answers, |probe| {
            let others = cache.others_in(probe, &self.key);
            let others = Vec::from_iter(others.iter().map(|it| &**it));
            plan::consent::refusal(&self.key.namespace, &objects, probe, &others)
        });
        let standby = standby::ask(cluster.as_deref(), pods).await;
        self.member_lists.note(&answers.probes);
        let mut seen = Observed {
            namespace: self.key.namespace.clone(),
            name: self.key.name.clone(),
            now: Timestamp::now(),
            entropy: fastrand::u64(..),
            images: self.images.clone(),
            site: self.site.clone(),
            live,
            has_disruption_slot,
            defragmentation,
            all_nodes,
            requests_of_others,
            draining: cache.nodes.draining_under(pods),
            member_metrics: self.monitor.latest(pods),
            standby,
            handshakes: self.handshakes.latest(pods),
            member_lists: self.member_lists.clone(),
            key_history: KeyHistory::default(),
            voter_readings: self.voters.latest(pods),
            signatures: self.signatures.of(&objects),
            cluster,
            objects,
            nodes,
            probes: answers.probes,
            outside: plan::OutsideView {
                lock_age: locked_at.map(|it| it.elapsed()),
                ..answers.outside
            },
            denials: answers.denials,
            accounts: answers.accounts,
            lockout: answers.lockout,
            comparisons: self.comparisons.latest(),
            failures,
        };
        self.key_history().note(&seen);
        seen.key_history = self.key_history().clone();
        Ok(seen)
    }
}
