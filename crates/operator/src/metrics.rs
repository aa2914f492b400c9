//! /metrics.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use crate::pace::Pass;

pub struct Metrics {
    registry: Registry,
    reconciles: Family<[(&'static str, &'static str); 2], Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("etcd_operator");
        let reconciles = Family::default();
        registry.register("reconciles", "Passes over an object", reconciles.clone());
        Self {
            registry,
            reconciles,
        }
    }
}

impl Metrics {
    pub fn count(&self, kind: &'static str, pass: Pass) {
        let result = match pass {
            Pass::Idle(_) => "idle",
            Pass::Acted => "acted",
            Pass::Failed => "failed",
        };
        self.reconciles
            .get_or_create(&[("kind", kind), ("result", result)])
            .inc();
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        let metrics = self.clone();
        let render = async move || {
            let mut text = String::new();
            // Writing to a String cannot fail.
            _ = prometheus_client::encoding::text::encode(&mut text, &metrics.registry);
            (
                [(
                    CONTENT_TYPE,
                    "application/openmetrics-text; version=1.0.0; charset=utf-8",
                )],
                text,
            )
        };
        Router::new().route("/metrics", get(render))
    }
}
