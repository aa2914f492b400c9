//! Asks a standby how far it has followed.

use std::net::SocketAddr;
use std::sync::Arc;

use api::{EtcdCluster, names};
use plan::{Following, PodView};

pub async fn ask(cluster: Option<&EtcdCluster>, pods: &[Arc<PodView>]) -> Option<Following> {
    cluster?.spec.restore().filter(|it| it.follow)?;
    let is_restoring =
        |it: &&Arc<PodView>| it.restore_digest.is_some() && !it.has_run && !it.meta.is_deleting();
    let address = pods.iter().find(is_restoring)?.ip.as_ref()?.parse().ok()?;
    let answer = membership::ask_standby(SocketAddr::new(address, names::METRICS_PORT)).await?;
    serde_json::from_slice(&answer).ok()
}
