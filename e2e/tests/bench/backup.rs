//! How much is lost with every volume, and how much memory and time the agents need.

use std::time::{Duration, Instant};

use e2e::{Bucket, Namespace, pause};
use etcd_client::{Client, GetOptions};
use serde_json::json;

use crate::agents::Agents;
use crate::figures::record;
use crate::transfer::{fill, roomy};

const ROUNDS: usize = 5;
const WRITERS: usize = 8;

/// Writes until the first failure, and returns when each key was acknowledged.
async fn write(mut client: Client, prefix: String) -> Vec<(String, Instant)> {
    let mut acknowledged = Vec::new();
    loop {
        let key = format!("{prefix}/{}", acknowledged.len());
        if client.put(&*key, vec![b'x'; 256], None).await.is_err() {
            return acknowledged;
        }
        acknowledged.push((key, Instant::now()));
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn lose_every_volume_under_load() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let backup = json!({"destination": bucket.at(""), "compression": "zstd", "encryption": namespace.encryption().await, "continuous": {}});
    let cluster = namespace
        .apply_cluster(
            "etcd",
            json!({"backup": backup, "repair": {"onQuorumLoss": "RestoreLatestBackup"}}),
        )
        .await;
    for round in 0..ROUNDS {
        cluster.backed_up().await;
        let status = cluster.ready().await;
        let client = cluster.dial(&status.leader).await;
        let writers = Vec::from_iter(
            (0..WRITERS).map(|it| tokio::spawn(write(client.clone(), format!("{round}/{it}")))),
        );
        // Flushes keep time with the first write, so each round ends at another point between two.
        tokio::time::sleep(Duration::from_millis(10_150 + 200 * round as u64)).await;
        // The change log dies first, with whatever it holds, as it would with the whole site.
        let log = e2e::lab::process(namespace.get("etcd-change-log").await.unwrap());
        let members = Vec::from_iter(cluster.pods().await.into_iter().map(e2e::lab::process));
        let victims = Vec::from_iter(
            ["-STOP", &log]
                .into_iter()
                .chain(members.iter().map(String::as_str)),
        );
        e2e::lab::run("kill", &victims).await;
        let began = Instant::now();
        e2e::lab::run("kill", &["-KILL", &log]).await;
        cluster.wipe_all().await;
        namespace
            .finished_recovery(&format!("etcd-restore-{}", status.cluster_id))
            .await;
        let back = began.elapsed().as_secs_f64();

        let mut client = cluster.dial(&cluster.ready().await.leader).await;
        let keys = GetOptions::new().with_prefix().with_keys_only();
        let found = client.get(format!("{round}/"), Some(keys)).await.unwrap();
        let found = std::collections::BTreeSet::from_iter(found.kvs().iter().map(|it| it.key()));
        let mut all = Vec::new();
        for writer in writers {
            all.extend(writer.await.unwrap());
        }
        let missing = Vec::from_iter(
            all.iter()
                .filter(|(key, _)| !found.contains(key.as_bytes()))
                .map(|it| it.1),
        );
        let lost = missing
            .iter()
            .min()
            .map_or(0.0, |first| began.duration_since(*first).as_secs_f64());
        record(
            "every volume lost: age of the oldest missing write, s",
            lost,
        );
        record("every volume lost: serving again, s", back);
    }
}

/// A tenth of the data comes after the snapshot, for the change log to follow and a restore to replay.
#[tokio::test]
async fn memory_of_the_agents() {
    for size in [200, 2048] {
        let namespace = Namespace::create().await;
        let bucket = Bucket::create(&namespace).await;
        let cluster = namespace.apply_cluster("etcd", roomy()).await;
        let mut client = cluster.dial(&cluster.ready().await.leader).await;
        fill(&mut client, size * 9 / 10).await;

        let agents = Agents::watch();
        let backup = json!({"destination": bucket.at(""), "schedule": "@yearly", "compression": "zstd", "encryption": namespace.encryption().await, "continuous": {}});
        cluster.edit(json!({"backup": backup})).await;
        cluster.backed_up().await;
        fill(&mut client, size).await;
        pause(5).await;
        cluster.backed_up().await;
        let recovery = cluster.recover("back", json!({"fromBackup": {}})).await;
        assert_eq!(recovery.phase, "Complete");
        for agent in ["snapshot", "change-log", "restore-agent"] {
            record(
                &format!("{agent} at {size} MiB, MiB"),
                agents.usage(agent).mebibytes,
            );
        }
        for agent in ["snapshot", "restore-agent"] {
            let seconds = agents.usage(agent).seconds;
            record(&format!("{agent} at {size} MiB, s"), seconds);
        }
        cluster.destroy().await;
        e2e::lab::run("mc", &["rb", "--force", &bucket.path("")]).await;
    }
}
