//! Snapshots, restores and replays, beside the same work done with etcd's and MinIO's own tools.

use std::time::Instant;

use e2e::{Bucket, Cluster, Namespace, lab, pause};
use etcd_client::{Client, Txn, TxnOp};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::agents::Agents;
use crate::figures::record;
use crate::time_until_ready;

const ROUNDS: usize = 3;
const REVISIONS: usize = 200_000;
const WRITERS: usize = 64;

pub fn roomy() -> Value {
    json!({"replicas": 1, "storage": {"size": "16Gi"}, "options": {"quotaBackendBytes": 8_i64 << 30}})
}

/// Adds random values until the database has this size.
pub async fn fill(client: &mut Client, mebibytes: i64) {
    let mut rng = fastrand::Rng::with_seed(mebibytes as u64);
    while client.status().await.unwrap().db_size() >> 20 < mebibytes {
        let put = |_| {
            let mut value = vec![0; 16 << 10];
            rng.fill(&mut value);
            TxnOp::put(format!("{mebibytes}/{:016x}", rng.u64(..)), value, None)
        };
        let puts = Txn::new().and_then(Vec::from_iter((0..64).map(put)));
        client.txn(puts).await.unwrap();
    }
}

/// So that nothing pays for flushing what was written before it.
async fn flush() {
    lab::run("sync", &["--file-system", &lab::variable("LAB_DIR")]).await;
}

/// In a folder on the same disk as the volumes.
async fn time_script(script: &str) -> f64 {
    let folder = lab::folder().join("floor");
    std::fs::create_dir(&folder).unwrap();
    let tools = lab::variable("ETCD_BINARIES");
    let script = format!(
        "cd '{}'; PATH='{tools}/3.6':$PATH; {script}",
        folder.display()
    );
    flush().await;
    let began = Instant::now();
    lab::run("bash", &["-euc", &script]).await;
    let took = began.elapsed().as_secs_f64();
    std::fs::remove_dir_all(folder).unwrap();
    took
}

/// The restore agent's time for a new cluster, which must come to hold `keys`.
async fn time_restore(namespace: &Namespace, source: Value, keys: i64) -> f64 {
    let mut spec = roomy();
    spec["bootstrap"] = json!({"restore": {"source": source}});
    flush().await;
    let agents = Agents::watch();
    let cluster = namespace.apply_cluster("restored", spec).await;
    time_until_ready(&cluster).await;
    assert_eq!(count_keys(&cluster).await, keys);
    cluster.destroy().await;
    pause(3).await;
    agents.usage("restore-agent").seconds
}

async fn count_keys(cluster: &Cluster<'_>) -> i64 {
    let all = etcd_client::GetOptions::new()
        .with_all_keys()
        .with_count_only();
    let mut client = cluster.dial(&cluster.ready().await.leader).await;
    client.get("", Some(all)).await.unwrap().count()
}

#[tokio::test]
async fn snapshot_and_restore_a_gibibyte() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let cluster = namespace.apply_cluster("etcd", roomy()).await;
    let member = cluster.ready().await.leader;
    fill(&mut cluster.dial(&member).await, 1024).await;
    let (address, keys) = (cluster.address(&member).await, count_keys(&cluster).await);
    let object = bucket.path("floor.db");
    for round in 0..ROUNDS {
        let save = format!(
            "etcdctl --endpoints {address}:2379 snapshot save db; mc cp --quiet db {object}"
        );
        record("save and upload, s", time_script(&save).await);
        flush().await;
        let (agents, name) = (Agents::watch(), format!("round{round}"));
        assert_eq!(
            cluster.snapshot(&name, bucket.at("")).await.phase,
            "Complete"
        );
        record("snapshot, s", agents.usage("snapshot").seconds);
        drop(agents);

        let restore =
            format!("mc cp --quiet {object} db; etcdutl snapshot restore db --data-dir data");
        record("download and etcdutl, s", time_script(&restore).await);
        let source = bucket.at(&format!("{name}.db"));
        record("restore, s", time_restore(&namespace, source, keys).await);
        lab::run("mc", &["rm", "--recursive", "--force", &bucket.path("")]).await;
    }
}

#[tokio::test]
async fn restore_a_small_cluster_of_three() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let source = namespace
        .apply_cluster("etcd", json!({"replicas": 1}))
        .await;
    fill(&mut source.dial(&source.ready().await.leader).await, 4).await;
    assert_eq!(
        source.snapshot("small", bucket.at("")).await.phase,
        "Complete"
    );
    source.destroy().await;
    for round in 0..ROUNDS {
        let spec = json!({"bootstrap": {"restore": {"source": bucket.at("small.db")}}});
        let began = Instant::now();
        let cluster = namespace.apply_cluster(&format!("copy{round}"), spec).await;
        time_until_ready(&cluster).await;
        record("small restore, s", began.elapsed().as_secs_f64());
        cluster.destroy().await;
    }
}

async fn write(mut client: Client, numbers: impl Iterator<Item = usize>) {
    for number in numbers {
        let put = client.put(format!("key/{number}"), vec![b'x'; 256], None);
        put.await.unwrap();
    }
}

/// The writer has a cluster of one member and no backups, which is the fastest that it could have.
#[tokio::test]
async fn replay_a_long_log() {
    let namespace = Namespace::create().await;
    let cluster = namespace.apply_cluster("floor", roomy()).await;
    let client = cluster.dial(&cluster.ready().await.leader).await;
    let began = Instant::now();
    write(client, 0..REVISIONS).await;
    record("sequential writer, s", began.elapsed().as_secs_f64());
    cluster.destroy().await;

    let bucket = Bucket::create(&namespace).await;
    let mut spec = roomy();
    spec["backup"] = json!({"destination": bucket.at(""), "folder": "log", "schedule": "@yearly", "continuous": {}});
    let cluster = namespace.apply_cluster("etcd", spec).await;
    cluster.backed_up().await;
    let client = cluster.dial(&cluster.ready().await.leader).await;
    let share = |first| write(client.clone(), (first..REVISIONS).step_by(WRITERS));
    join_all((0..WRITERS).map(share)).await;
    pause(5).await;
    cluster.destroy().await;
    for _ in 0..ROUNDS {
        let seconds = time_restore(&namespace, bucket.at("log"), REVISIONS as i64).await;
        record("replay, s", seconds);
    }
}
