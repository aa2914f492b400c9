//! The longest that a writer waits while the operator works on a cluster of three.

use std::time::{Duration, Instant};

use e2e::{Cluster, Namespace, lab, pause};
use etcd_client::Client;
use serde_json::json;
use tokio::sync::watch;

use crate::median;

const RETRY_AFTER: Duration = Duration::from_millis(100);
const ROUNDS: usize = 3;

/// Knows every member by its name, and turns to the next when one fails or takes 100 ms.
async fn write(mut members: Vec<Client>, done: watch::Receiver<bool>) -> Duration {
    let (mut turn, mut last, mut longest) = (0, Instant::now(), Duration::ZERO);
    while !*done.borrow() {
        let count = members.len();
        match tokio::time::timeout(RETRY_AFTER, members[turn % count].put("stall", "", None)).await
        {
            Ok(Ok(_)) => {
                longest = longest.max(last.elapsed());
                tokio::time::sleep(Duration::from_millis(10)).await;
                last = Instant::now();
            }
            _ => turn += 1,
        }
    }
    longest
}

async fn term(cluster: &Cluster<'_>) -> u64 {
    cluster
        .dial(&cluster.ready().await.leader)
        .await
        .status()
        .await
        .unwrap()
        .raft_term()
}

/// The longest stall, and the terms that no handover accounts for.
async fn measure(cluster: &Cluster<'_>, work: impl Future<Output = ()>) -> (Duration, u64) {
    let handovers = async || cluster.namespace.notes("LeaderMoved").await.len() as u64;
    let before = term(cluster).await - handovers().await;
    let mut members = Vec::new();
    for member in cluster.member_names().await {
        let mut client = e2e::etcd(&format!(
            "{member}.{}.{}.svc",
            cluster.name, cluster.namespace.name
        ))
        .await;
        client.get("any", None).await.unwrap();
        members.push(client);
    }
    let (stop, done) = watch::channel(false);
    let writer = tokio::spawn(write(members, done));
    work.await;
    cluster.ready().await;
    stop.send_replace(true);
    (
        writer.await.unwrap(),
        term(cluster).await - handovers().await - before,
    )
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn longest_write_stall() {
    let mut results = [
        "roll",
        "upgrade",
        "downgrade",
        "defragmentation",
        "killed leader",
    ]
    .map(|name| (name, Vec::new()));
    let namespace = Namespace::create().await;
    let cluster = namespace.apply_cluster("etcd", json!({})).await;
    for round in 0..ROUNDS {
        let edits = [
            json!({"options": {"snapshotCount": 10_000 + round}}),
            json!({"version": lab::version("3.7")}),
            json!({"version": lab::version("3.6")}),
        ];
        for (index, edit) in edits.into_iter().enumerate() {
            results[index]
                .1
                .push(measure(&cluster, cluster.edit(edit)).await);
        }
        let defragment = async {
            _ = cluster
                .defragment(&format!("d{round}"), json!({"rule": {"all": true}}))
                .await
        };
        results[3].1.push(measure(&cluster, defragment).await);
        let kill = async {
            cluster.signal(&cluster.status().await.leader, "KILL").await;
            pause(15).await;
        };
        results[4].1.push(measure(&cluster, kill).await);
    }
    for (name, rounds) in results {
        let (stalls, elections): (Vec<_>, Vec<u64>) = rounds.into_iter().unzip();
        let millis = 1000.0 * median(stalls);
        println!(
            "{name}: longest stall, median of {ROUNDS}: {millis:.0} ms; elections by timeout: {}",
            elections.iter().sum::<u64>()
        );
    }
}
