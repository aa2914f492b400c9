//! /healthz and /readyz. They speak of the operator, and never of a cluster.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;

/// Every call in a pass has a deadline, and together they come to far less.
const STUCK_AFTER: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Health {
    is_ready: AtomicBool,
    passes_begun: AtomicU64,
    /// The passes under way, oldest first.
    passes: Mutex<BTreeMap<u64, Instant>>,
}

/// Marks a pass as under way until it is dropped.
pub struct Watchdog<'a>(&'a Health, u64);

impl Drop for Watchdog<'_> {
    fn drop(&mut self) {
        self.0.passes().remove(&self.1);
    }
}

impl Health {
    fn passes(&self) -> MutexGuard<'_, BTreeMap<u64, Instant>> {
        self.passes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
    }

    pub fn begin_pass(&self) -> Watchdog<'_> {
        let number = self.passes_begun.fetch_add(1, Ordering::Relaxed);
        self.passes().insert(number, Instant::now());
        Watchdog(self, number)
    }

    fn is_stuck(&self, now: Instant) -> bool {
        self.passes()
            .values()
            .next()
            .is_some_and(|began| now - *began > STUCK_AFTER)
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        let answer = |is_well, complaint| match is_well {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, complaint),
        };
        let (live, ready) = (self.clone(), self.clone());
        Router::new()
            .route(
                "/healthz",
                get(async move || {
                    answer(
                        !live.is_stuck(Instant::now()),
                        "a reconcile loop is stuck\n",
                    )
                }),
            )
            .route(
                "/readyz",
                get(async move || {
                    answer(
                        ready.is_ready.load(Ordering::Relaxed),
                        "cannot list EtcdClusters yet\n",
                    )
                }),
            )
    }
}

/// Takes addresses as Go does: `:8080` is every interface, and `0` is off.
pub async fn serve(address: &str, routes: Router) -> anyhow::Result<()> {
    let listener = match address {
        "0" | "" => return Ok(()),
        port if port.starts_with(':') => match TcpListener::bind(format!("[::]{port}")).await {
            Ok(listener) => Ok(listener),
            Err(_) => TcpListener::bind(format!("0.0.0.0{port}")).await,
        },
        address => TcpListener::bind(address).await,
    };
    let listener = listener.with_context(|| {
        format!("cannot listen on {address}; give a free [host]:port, or 0 for none")
    })?;
    tokio::spawn(async move { axum::serve(listener, routes).await });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pass_that_never_ends_is_stuck() {
        let health = Health::default();
        let much_later = Instant::now() + 2 * STUCK_AFTER;
        let (hung, quick) = (health.begin_pass(), health.begin_pass());
        drop(quick);
        assert!(!health.is_stuck(Instant::now()));
        assert!(health.is_stuck(much_later));
        drop(hung);
        assert!(!health.is_stuck(much_later));
    }
}
