//! How soon a bad disk is repaired, and a lost quorum reported, while a ledger writes.

use std::time::Instant;

use e2e::faults::damage_log;
use e2e::{Namespace, until};
use serde_json::json;

use crate::median;

const ROUNDS: usize = 5;

#[tokio::test]
async fn repair_a_member() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    for fault in ["wiped", "damaged"] {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            cluster.audit(&ledger).await;
            let member = cluster.followers().await.remove(0);
            match fault {
                "wiped" => cluster.wipe(&member).await,
                _ => cluster.harm(&member, async |disk| damage_log(&disk)).await,
            }
            let began = Instant::now();
            cluster.replaced(&member).await;
            times.push(began.elapsed());
        }
        let took = median(times);
        println!("{fault} disk, to Ready with a new member, median of {ROUNDS}: {took:.1} s");
    }
}

#[tokio::test]
async fn report_a_lost_quorum() {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let namespace = Namespace::create().await;
        let (cluster, ledger) = namespace.running(json!({})).await;
        cluster.audit(&ledger).await;
        let followers = cluster.followers().await;
        tokio::join!(cluster.wipe(&followers[0]), cluster.wipe(&followers[1]));
        let began = Instant::now();
        until("Available to be false", async || {
            cluster.condition("Available").await.status == "False"
        })
        .await;
        times.push(began.elapsed());
    }
    let took = median(times);
    println!("two disks wiped, to Available=False, median of {ROUNDS}: {took:.1} s");
}
