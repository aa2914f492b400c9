//! Writes to a cluster with hourly backups and the change log, beside a bare StatefulSet.

use std::time::{Duration, Instant};

use e2e::{Bucket, Namespace, pause};
use etcd_client::Client;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use crate::figures::{percentile, record};
use crate::{floor, time_until};

const ROUNDS: usize = 5;
const WRITERS: usize = 16;
const DURATION: Duration = Duration::from_secs(15);

/// Each call's time, in milliseconds.
async fn write(mut client: Client, writer: usize, began: Instant) -> Vec<f64> {
    let mut times = Vec::new();
    while began.elapsed() < DURATION {
        let (key, call) = (format!("{writer}/{}", times.len() % 100), Instant::now());
        client.put(key, vec![b'x'; 256], None).await.unwrap();
        times.push(call.elapsed().as_secs_f64() * 1000.0);
    }
    times
}

async fn measure(name: &str, leader: &Client) {
    let began = Instant::now();
    let writers = (0..WRITERS).map(|writer| write(leader.clone(), writer, began));
    let mut times = join_all(writers).await.concat();
    times.sort_by(f64::total_cmp);
    let microseconds = DURATION.as_secs_f64() * 1e6 / times.len() as f64;
    record(&format!("{name}: time for each write, µs"), microseconds);
    record(
        &format!("{name}: p99 of writes, ms"),
        percentile(&times, 99),
    );
    pause(3).await;
}

async fn leader_of_statefulset(namespace: &Namespace) -> Option<Client> {
    for pod in namespace.list::<Pod>("app=floor").await {
        let mut client = e2e::etcd(&pod.status?.pod_ip?).await;
        let status = client.status().await.ok()?;
        if status.header()?.member_id() == status.leader() {
            return Some(client);
        }
    }
    None
}

#[tokio::test]
async fn writes_with_backups_on() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    for object in floor::statefulset(&namespace.name, "floor", 3) {
        namespace.apply(&object).await;
    }
    let backup = json!({"destination": bucket.at(""), "schedule": "@hourly", "continuous": {}});
    let cluster = namespace
        .apply_cluster("etcd", json!({"backup": backup}))
        .await;
    cluster.backed_up().await;
    time_until(async || leader_of_statefulset(&namespace).await.is_some()).await;
    let bare = leader_of_statefulset(&namespace).await.unwrap();
    let ours = cluster.dial(&cluster.ready().await.leader).await;
    for _ in 0..ROUNDS {
        measure("a StatefulSet", &bare).await;
        measure("with backups", &ours).await;
    }
    cluster.edit(json!({"backup": {"continuous": null}})).await;
    pause(5).await;
    for _ in 0..ROUNDS {
        measure("without the change log", &ours).await;
    }
}
