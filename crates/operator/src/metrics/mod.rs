//! /metrics.

mod clusters;
mod reading;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::pace::Pass;
use clusters::Clusters;
pub use reading::Reading;

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    registry: Registry,
    reconciles: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    leader: Gauge,
    /// Workers fill it, so it stays empty in a replica that stands by.
    pub clusters: Arc<Clusters>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("etcd_operator");
        // A gauge, since readers of Prometheus's older format stop at the type "info".
        let build = Family::<Labels<1>, Gauge>::default();
        build
            .get_or_create(&[("version", env!("CARGO_PKG_VERSION"))])
            .set(1);
        registry.register("build_info", "The operator's version", build);
        let leader = Gauge::default();
        registry.register("leader", "1 in the replica that acts", leader.clone());
        let reconciles = Family::default();
        registry.register("reconciles", "Passes over an object", reconciles.clone());
        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.005, 2.0, 13));
        let durations = Family::new_with_constructor(buckets);
        registry.register(
            "reconcile_duration_seconds",
            "How long a pass takes",
            durations.clone(),
        );
        let clusters = Arc::new(Clusters::default());
        registry.register_collector(Box::new(clusters.clone()));
        Self {
            registry,
            reconciles,
            durations,
            leader,
            clusters,
        }
    }
}

impl Metrics {
    pub fn set_leading(&self, is_leading: bool) {
        self.leader.set(is_leading.into());
    }

    pub fn count(&self, kind: &'static str, pass: Pass, took: Duration) {
        let result = match pass {
            Pass::Idle(_) => "idle",
            Pass::Acted => "acted",
            Pass::Failed => "failed",
        };
        // A counter that is born at 1 would hide the first failure from rate().
        for each in ["idle", "acted", "failed"] {
            self.reconciles
                .get_or_create(&[("kind", kind), ("result", each)])
                .inc_by((each == result).into());
        }
        self.durations
            .get_or_create(&[("kind", kind)])
            .observe(took.as_secs_f64());
    }

    fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a String cannot fail.
        _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        let metrics = self.clone();
        let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        let render = async move || ([(CONTENT_TYPE, format)], metrics.render());
        Router::new().route("/metrics", get(render))
    }
}

#[cfg(test)]
mod tests;
