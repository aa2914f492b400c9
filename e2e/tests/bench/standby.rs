//! How fast a prefix is put back, how far a standby lags, and how soon it serves.

use std::time::{Duration, Instant};

use api::{EtcdKeyRestore, names};
use e2e::waits::Clients;
use e2e::{Bucket, Cluster, Namespace, lab};
use etcd_client::{Client, DeleteOptions, Txn, TxnOp};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::agents::Agents;
use crate::figures::record;
use crate::transfer::{fill, roomy};
use crate::{time_until, time_until_ready};

const WRITES_PER_SECOND: u32 = 500;
const KEYS: usize = 10_000;

/// A smaller size or a shorter log makes a quick trial.
fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

async fn filled(namespace: &Namespace) -> (Cluster<'_>, Client) {
    let cluster = namespace.apply_cluster("etcd", roomy()).await;
    let mut client = cluster.dial(&cluster.ready().await.leader).await;
    fill(&mut client, setting("BENCH_MIB", 1024).into()).await;
    (cluster, client)
}

fn backup(bucket: &Bucket) -> Value {
    json!({"destination": bucket.at(""), "folder": "source", "schedule": "@yearly", "continuous": {}})
}

#[tokio::test]
async fn undo_beside_a_drill() {
    let namespace = Namespace::create().await;
    let (bucket, (cluster, mut client)) =
        (Bucket::create(&namespace).await, filled(&namespace).await);
    for batch in 0..KEYS / 100 {
        let put = |it| TxnOp::put(format!("/lost/{batch}/{it}"), vec![b'x'; 1 << 10], None);
        let puts = Txn::new().and_then(Vec::from_iter((0..100).map(put)));
        client.txn(puts).await.unwrap();
    }
    let (agents, mut backup) = (Agents::watch(), backup(&bucket));
    backup["verify"] = json!({});
    cluster.edit(json!({"backup": backup})).await;
    time_until(async || cluster.backups().await.last_verified_time.is_some()).await;
    let all = Some(DeleteOptions::new().with_prefix());
    let deleted = client.delete("/lost/", all).await.unwrap();

    let mut clients = Clients::start(&cluster).await;
    e2e::pause(30).await;
    record(
        "undo: others' wait at rest, ms",
        clients.noticed().await.longest_wait_ms,
    );
    let target = json!({"revision": deleted.header().unwrap().revision() - 1});
    let spec = json!({"clusterRef": {"name": "etcd"}, "clusterID": cluster.status().await.cluster_id, "prefix": "/lost/", "fromBackup": {"target": target}});
    namespace.apply(&json!({"apiVersion": "etcd-operator.cozystack.io/v1alpha2", "kind": "EtcdKeyRestore", "metadata": {"name": "undo"}, "spec": spec})).await;
    let undo = async || namespace.get::<EtcdKeyRestore>("undo").await.unwrap();
    time_until(async || undo().await.is_finished()).await;
    assert_eq!(undo().await.status.unwrap().created, KEYS as i64);
    record(
        "undo: others' wait, ms",
        clients.noticed().await.longest_wait_ms,
    );
    drop(clients);
    record("undo: a drill, s", agents.usage("drill").seconds);
    record("undo: 10,000 keys, s", agents.usage("undo").seconds);
    record("undo: 10,000 keys, MiB", agents.usage("undo").mebibytes);
    cluster.destroy().await;
    lab::run("mc", &["rb", "--force", &bucket.path("")]).await;
}

/// Writes for a second, and returns the revision at its end.
async fn write_for_a_second(client: &Client) -> i64 {
    let began = tokio::time::Instant::now();
    let write = async |number: u32| {
        tokio::time::sleep_until(began + Duration::from_secs(1) * number / WRITES_PER_SECOND).await;
        let mut kv = client.kv_client();
        let put = kv
            .put(format!("/load/{number}"), vec![b'x'; 256], None)
            .await;
        put.unwrap().header().unwrap().revision()
    };
    let all = futures::future::join_all((0..WRITES_PER_SECOND).map(write)).await;
    all.into_iter().max().unwrap()
}

/// From the standby itself, since the status follows only when the operator looks.
async fn revision_of(standby: &Pod) -> i64 {
    let address = standby.status.as_ref().unwrap().pod_ip.as_ref().unwrap();
    let url = format!("http://{address}:{}/standby", names::METRICS_PORT);
    let answer = lab::run("curl", &["--silent", "--noproxy", "*", &url]).await;
    serde_json::from_str::<backup::Following>(&answer)
        .unwrap()
        .revision
}

#[tokio::test]
async fn lag_and_promotion_beside_a_cold_restore() {
    let namespace = Namespace::create().await;
    let (bucket, (source, client)) = (Bucket::create(&namespace).await, filled(&namespace).await);
    source.edit(json!({"backup": backup(&bucket)})).await;
    source.backed_up().await;
    let restored = |follow: bool| {
        let mut spec = roomy();
        spec["bootstrap"] = json!({"restore": {"source": bucket.at("source"), "follow": follow}});
        spec
    };
    let standby = namespace.apply_cluster("standby", restored(true)).await;
    standby.reason("Ready", "Following").await;
    let pod = standby.pods().await.remove(0);

    // When each second's writes began, and the revision that they ended at.
    let mut seconds = Vec::new();
    let mut longest = Duration::ZERO;
    for _ in 0..setting("BENCH_LOG_SECONDS", 3_600) {
        let began = Instant::now();
        let (written, reached) = tokio::join!(write_for_a_second(&client), revision_of(&pod));
        seconds.push((began, written));
        let lacking = seconds.iter().find(|it| it.1 > reached).unwrap();
        longest = longest.max(began - lacking.0);
    }
    record("standby: longest lag, s", longest.as_secs_f64());
    e2e::pause(3).await;
    source.destroy().await;

    standby.edit(restored(false)).await;
    record("standby: promotion, s", time_until_ready(&standby).await);
    standby.destroy().await;
    let cold = namespace.apply_cluster("cold", restored(false)).await;
    record("standby: a cold restore, s", time_until_ready(&cold).await);
    cold.destroy().await;
    lab::run("mc", &["rb", "--force", &bucket.path("")]).await;
}
