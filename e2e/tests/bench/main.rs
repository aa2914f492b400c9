//! Benchmarks. Each records figures and judges none; `report` sets them side by side.
//!
//! They run in the order of their names. Those in `create`, `unrelated` and `heal::a_wiped_member`
//! use only the API that any operator of it serves.

mod agents;
mod backup;
mod create;
mod figures;
mod fleet;
mod floor;
mod heal;
mod history;
mod large;
mod machine;
mod process;
mod report;
mod stall;
mod standby;
mod tenant;
mod throughput;
mod transfer;
mod unrelated;

use std::time::{Duration, Instant};

use api::EtcdCluster;
use e2e::Cluster;
use serde_json::{Value, json};

/// Another operator may take many minutes over a repair.
const PATIENCE: Duration = Duration::from_secs(900);

/// Seconds from now until `holds` does.
async fn time_until(mut holds: impl AsyncFnMut() -> bool) -> f64 {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "gave up waiting");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    began.elapsed().as_secs_f64()
}

/// A spec that leaves nothing to an operator's defaults.
fn plain() -> Value {
    json!({"replicas": 3, "storage": {"size": "1Gi"}})
}

/// Only some operators have the condition Ready, so it is enough that it does not object.
fn is_ready(cluster: &EtcdCluster) -> bool {
    let Some(status) = &cluster.status else {
        return false;
    };
    let is = |kind: &str, value: &str| {
        let mut conditions = status.conditions.iter();
        conditions.any(|it| it.type_ == kind && it.status == value)
    };
    status.ready_members == cluster.spec.replicas
        && is("Available", "True")
        && !(is("Progressing", "True") || is("Degraded", "True") || is("Ready", "False"))
}

async fn time_until_ready(cluster: &Cluster<'_>) -> f64 {
    time_until(async || is_ready(&cluster.namespace.get(&cluster.name).await.unwrap())).await
}
