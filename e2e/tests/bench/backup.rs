//! How much is lost with every volume, and how much memory the agents need.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use e2e::{Bucket, Namespace, pause, until};
use etcd_client::{Client, GetOptions};
use serde_json::json;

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
        println!(
            "{} of {} writes missing, the oldest from {lost:.2} s before the loss; serving again after {back:.0} s",
            missing.len(),
            all.len()
        );
    }
}

/// The peak resident memory of each agent that is running, in KiB.
fn note_peaks(peaks: &mut BTreeMap<String, u64>) -> Option<()> {
    for process in std::fs::read_dir("/proc").ok()?.flatten() {
        let read = |file| std::fs::read_to_string(process.path().join(file)).unwrap_or_default();
        let (line, status) = (read("cmdline"), read("status"));
        let agent = line
            .strip_prefix("/manager\0")
            .or(line.strip_prefix("/tools/manager\0"));
        let peak: Option<u64> = status.lines().find_map(|it| {
            it.strip_prefix("VmHWM:")?
                .trim_end_matches("kB")
                .trim()
                .parse()
                .ok()
        });
        if let (Some(agent), Some(peak)) = (agent, peak) {
            let highest = peaks.entry(agent.split('\0').next()?.into()).or_default();
            *highest = peak.max(*highest);
        }
    }
    Some(())
}

#[tokio::test]
async fn agents_on_a_database_of_two_gibibytes() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let spec = json!({"replicas": 1, "storage": {"size": "16Gi"}, "options": {"quotaBackendBytes": 8_i64 << 30}});
    let cluster = namespace.apply_cluster("etcd", spec).await;
    let mut client = cluster.dial(&cluster.ready().await.leader).await;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut add = async |prefix: &str, mebibytes: usize| {
        for number in 0..mebibytes {
            let put = |index| {
                let mut value = vec![0; 16 << 10];
                rng.fill(&mut value);
                etcd_client::TxnOp::put(format!("{prefix}/{number}/{index}"), value, None)
            };
            client
                .txn(etcd_client::Txn::new().and_then(Vec::from_iter((0..64).map(put))))
                .await
                .unwrap();
        }
        client.status().await.unwrap().db_size() >> 20
    };
    println!(
        "the database has {} MiB, of random values",
        add("before", 1850).await
    );

    let peaks = Arc::new(Mutex::new(BTreeMap::new()));
    let noted = Arc::clone(&peaks);
    std::thread::spawn(move || {
        while Arc::strong_count(&noted) > 1 {
            note_peaks(&mut noted.lock().unwrap());
            std::thread::sleep(Duration::from_millis(200));
        }
    });
    let began = Instant::now();
    let backup = json!({"destination": bucket.at(""), "schedule": "@yearly", "compression": "zstd", "encryption": namespace.encryption().await, "continuous": {}});
    cluster.edit(json!({"backup": backup})).await;
    cluster.backed_up().await;
    println!(
        "first snapshot and change log: {:.0} s",
        began.elapsed().as_secs_f64()
    );
    println!(
        "with what the change log follows, {} MiB",
        add("after", 200).await
    );
    let mut client = cluster.dial(&cluster.status().await.leader).await;
    let some = etcd_client::DeleteOptions::new().with_prefix();
    println!(
        "and a delete of {} keys",
        client
            .delete("after/1", Some(some))
            .await
            .unwrap()
            .deleted()
    );
    pause(5).await;
    cluster.backed_up().await;
    cluster.edit(json!({"backup": {"verify": {}}})).await;
    until("the drill", async || {
        cluster.backups().await.last_drill.is_some()
    })
    .await;
    println!("{:?}", cluster.backups().await.last_drill);
    assert_eq!(
        cluster
            .recover("back", json!({"fromBackup": {}}))
            .await
            .phase,
        "Complete"
    );
    for (agent, peak) in peaks.lock().unwrap().iter() {
        println!("{agent}: at most {} MiB resident", peak.div_ceil(1024));
    }
    e2e::lab::run("mc", &["rb", "--force", &bucket.path("")]).await;
}
