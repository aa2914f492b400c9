//! The running operator: watches, one worker per object, the executor, the lease and health.

mod accounts;
mod args;
mod background;
mod clusters;
mod disruption_slots;
mod events;
mod execute;
mod health;
mod key_restores;
mod lease;
mod metrics;
mod pace;
mod secrets;
mod snapshots;
mod tasks;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use futures::future::{join_all, select_ok};
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use observe::{Cache, bounded};
use plan::{Images, Site};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, mpsc};

pub use args::Args;
use health::Health;
use lease::{Elector, Leadership};
use metrics::Metrics;
use workers::Workers;

/// Under the 30 s that Kubernetes gives a Pod to stop.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const LISTING_TIMEOUT: Duration = Duration::from_secs(30);

/// What all workers share.
struct Context {
    client: Client,
    images: Arc<Images>,
    site: Arc<Site>,
    cache: Cache,
    disruption_slots: disruption_slots::DisruptionSlots,
    leadership: Arc<Leadership>,
    health: Arc<Health>,
    metrics: Arc<Metrics>,
    /// This process's name, in the lease and in Events.
    identity: String,
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut stop = Box::pin(stop_signal()?);
    let images = Arc::new(args.images()?);
    let lease = args.lease_name()?;
    let site = args.site(&std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default())?;
    let (health, metrics) = (Arc::new(Health::default()), Arc::new(Metrics::default()));
    health::serve(&args.health_probe_bind_address, health.routes()).await?;
    health::serve(&args.metrics_bind_address, metrics.routes()).await?;

    let client = connect(&args).await?;
    let site = Arc::new(Site {
        operator_namespace: client.default_namespace().into(),
        ..site
    });
    let namespaces = args.namespaces();
    check_access(&client, &namespaces).await?;
    health.set_ready();

    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "etcd-operator".into());
    let identity = format!("{host}_{:08x}", fastrand::u32(..));
    let leadership = Arc::new(Leadership::new(args.leader_elect));
    // Nothing that was cached or queued outlasts a time in which another operator led.
    let fresh_context = || {
        Arc::new(Context {
            client: client.clone(),
            images: images.clone(),
            site: site.clone(),
            cache: Cache::default(),
            disruption_slots: disruption_slots::DisruptionSlots::new(
                args.max_concurrent_disruptions,
            ),
            leadership: leadership.clone(),
            health: health.clone(),
            metrics: metrics.clone(),
            identity: identity.clone(),
        })
    };
    if !args.leader_elect {
        return reconcile(&fresh_context(), &namespaces, stop).await;
    }
    let mut elector = Elector::new(client.clone(), lease, identity.clone(), leadership.clone());
    loop {
        tokio::select! {
            () = elector.acquire() => {}
            () = &mut stop => return Ok(()),
        }
        let (context, lost, mut is_stopping) = (fresh_context(), Notify::new(), false);
        // The lease is still renewed while the last steps finish.
        let hold = async {
            elector.hold(|is_held| metrics.set_leading(is_held)).await;
            tracing::warn!("another operator has the lease; standing by");
            lost.notify_one();
            std::future::pending().await
        };
        let end = async {
            tokio::select! {
                () = &mut stop => is_stopping = true,
                () = lost.notified() => {}
            }
        };
        tokio::select! {
            () = hold => {}
            result = reconcile(&context, &namespaces, end) => result?,
        }
        if is_stopping {
            elector.release().await;
            return Ok(());
        }
        metrics.clusters.clear();
    }
}

async fn reconcile(
    context: &Arc<Context>,
    namespaces: &[Option<String>],
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "reconciling");
    context.metrics.set_leading(true);
    let (sender, mut changes) = mpsc::unbounded_channel();
    let watch = |namespace| {
        context.cache.watch(
            context.client.clone(),
            Option::as_deref(namespace),
            sender.clone(),
        )
    };
    let watches = join_all(namespaces.iter().map(watch));
    let mut workers = Workers::new(context.clone());
    let work = async {
        // Against a cache that is half full, every cluster would seem to need a live observation.
        // The pause lets the watches begin.
        tokio::time::sleep(Duration::from_millis(50)).await;
        _ = tokio::time::timeout(LISTING_TIMEOUT, context.cache.until_listed()).await;
        workers.dispatch(&mut changes).await;
    };
    tokio::select! {
        _ = watches => bail!("the watches have ended"),
        () = work => {}
        () = stop => {}
    }
    tracing::info!("finishing the steps under way");
    if tokio::time::timeout(DRAIN_TIMEOUT, workers.drain())
        .await
        .is_err()
    {
        tracing::warn!("some steps did not finish; the next operator takes them up");
        workers.abort().await;
    }
    Ok(())
}

fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

async fn connect(args: &Args) -> anyhow::Result<Client> {
    let mut config = match &args.kubeconfig {
        Some(path) => {
            let file = Kubeconfig::read_from(path)
                .with_context(|| format!("cannot read --kubeconfig {}", path.display()))?;
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?
        }
        None => Config::infer()
            .await
            .context("cannot find Kubernetes; run in a Pod, or pass --kubeconfig")?,
    };
    // A retried write would act on an old observation. Workers observe again instead.
    config.default_retry = false;
    Ok(Client::try_from(config)?)
}

/// The CRDs may be a moment behind the Deployment that was installed with them. One namespace that
/// works is enough: another may have been deleted, and its watches will say so.
async fn check_access(client: &Client, namespaces: &[Option<String>]) -> anyhow::Result<()> {
    let list = async |namespace: &Option<String>| {
        let api: Api<api::EtcdCluster> = match namespace {
            Some(namespace) => Api::namespaced(client.clone(), namespace),
            None => Api::all(client.clone()),
        };
        bounded(api.list_metadata(&ListParams::default().limit(1))).await
    };
    let mut tries_left = 20;
    while let Err(error) = select_ok(namespaces.iter().map(|it| Box::pin(list(it)))).await {
        tries_left -= 1;
        if tries_left == 0 {
            bail!(
                "cannot list EtcdClusters; install the chart's CRDs and RBAC, and check --watch-namespace: {error}"
            );
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Ok(())
}
