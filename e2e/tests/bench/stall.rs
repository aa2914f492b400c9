//! The longest that a writer waits while the operator works on a cluster of three or four.

use std::time::{Duration, Instant};

use e2e::{Cluster, Namespace, lab, pause};
use etcd_client::Client;
use serde_json::json;
use tokio::sync::watch;

use crate::figures::record;

const RETRY_AFTER: Duration = Duration::from_millis(100);
const DATABASE_MIB: usize = 50;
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
    longest.max(last.elapsed())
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

/// Records the longest stall, and the terms that no handover accounts for.
async fn measure(cluster: &Cluster<'_>, name: &str, work: impl Future<Output = ()>) {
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
    let stall = writer.await.unwrap().as_secs_f64();
    record(&format!("stall in {name}, ms"), 1000.0 * stall);
    let elections = term(cluster).await - handovers().await - before;
    record(&format!("elections by timeout in {name}"), elections as f64);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn longest_write_stall() {
    let namespace = Namespace::create().await;
    let cluster = namespace.apply_cluster("etcd", json!({})).await;
    cluster.ready().await;
    cluster.fill(DATABASE_MIB, true).await.unwrap();
    for round in 0..ROUNDS {
        for (name, edit) in [
            (
                "a roll",
                json!({"options": {"snapshotCount": 10_000 + round}}),
            ),
            ("an upgrade", json!({"version": lab::version("3.7")})),
            ("a downgrade", json!({"version": lab::version("3.6")})),
        ] {
            measure(&cluster, name, cluster.edit(edit)).await;
        }
        let defragment = async {
            let all = json!({"rule": {"all": true}});
            let status = cluster.defragment(&format!("d{round}"), all).await;
            assert_eq!(status.phase, "Complete");
        };
        measure(&cluster, "a defragmentation", defragment).await;
        let kill = async {
            cluster.signal(&cluster.status().await.leader, "KILL").await;
            pause(5).await;
        };
        measure(&cluster, "a killed leader", kill).await;

        // The newest member goes, so making it the leader gives the worst case.
        cluster.scale(4).await;
        cluster.ready().await;
        cluster.crown(&cluster.by_age().await[3]).await;
        measure(&cluster, "a scale-down", cluster.scale(3)).await;
    }
}
