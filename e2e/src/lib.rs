//! What the end-to-end tests share. They drive the operator only through Kubernetes, and check it
//! only through Kubernetes and etcd. Everything here panics on failure.

mod access;
pub mod api_server;
mod audit;
pub mod backups;
pub mod clouds;
mod cluster;
pub mod faults;
mod harsh;
pub mod judge;
pub mod lab;
mod ledger;
mod namespace;
pub mod pki;
mod spread;
mod store;
pub mod waits;

use std::time::{Duration, Instant};

pub use access::{Access, Entries};
pub use audit::{OperatorRequests, Request};
pub use cluster::Cluster;
pub use ledger::Ledger;
pub use namespace::{Namespace, Object};
pub use store::Bucket;

pub const API_VERSION: &str = "etcd-operator.cozystack.io/v1alpha2";

/// How long anything may take. It ends a test that hangs; it does not measure speed.
pub const PATIENCE: Duration = Duration::from_secs(240);

pub async fn pause(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// Polls until `attempt` gives a value.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = attempt().await {
            return value;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// A plain connection to one address, on which no call hangs.
pub async fn etcd(host: &str) -> etcd_client::Client {
    Access::default().connect(host).await.unwrap()
}
