//! Seeded random faults against the ledger. hack/chaos runs this.

use std::time::{Duration, Instant};

use e2e::{Bucket, Cluster, Ledger, Namespace, eventually, lab};
use fastrand::Rng;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

/// Faults overlap freely, except that no one can survive losing most disks at once.
/// Returns None if there was nothing to strike.
async fn strike(cluster: &Cluster<'_>, ledger: &Ledger, rng: &mut Rng) -> Option<String> {
    let mut pods: Vec<Pod> = cluster.pods().await;
    pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
    let pod = rng.choice(&pods)?;
    let (name, node) = (pod.name_any(), rng.u8(1..=3).to_string());
    Some(match rng.u32(..26) {
        0..=3 => {
            cluster
                .namespace
                .try_kubectl(&["delete", "pod", &name, "--wait=false"], "")
                .await
                .ok()?;
            format!("deleted Pod {name}")
        }
        4..=7 => {
            lab::signal(pod, "KILL").await.ok()?;
            format!("killed etcd in {name}")
        }
        8..=10 => {
            lab::kill_operator().await;
            // Its successor starts without the kubelet's back-off, and must wait for the lease.
            lab::run(
                "kubectl",
                &[
                    "delete",
                    "pod",
                    "-n",
                    lab::OPERATOR_NAMESPACE,
                    "--all",
                    "--wait=false",
                ],
            )
            .await;
            "killed the operator".into()
        }
        11..=13 => {
            let replicas = rng.usize(3..=5);
            cluster.scale(replicas).await;
            format!("scaled to {replicas}")
        }
        14 => {
            cluster
                .edit(json!({"options": {"snapshotCount": rng.u32(100..10_000)}}))
                .await;
            "edited the spec".into()
        }
        15 | 16 => {
            lab::control(&["cut", &node]).await;
            tokio::time::sleep(Duration::from_millis(rng.u64(500..6000))).await;
            lab::control(&["mend", &node]).await;
            format!("cut node {node} off")
        }
        17 => {
            lab::control(&["crash", &node]).await;
            lab::control(&["up"]).await;
            format!("crashed node {node}")
        }
        18 => {
            cluster
                .namespace
                .kubectl(&["delete", "secret", "etcd-peer-ca", "--ignore-not-found"])
                .await;
            "replaced the peer CA".into()
        }
        20 => {
            let version = lab::version(["3.6", "3.7"][rng.usize(..2)]);
            cluster.edit(json!({"version": version})).await;
            format!("asked for {version}")
        }
        21 => {
            let spec = json!({"clusterRef": {"name": cluster.name}, "rule": {"all": true}});
            let metadata = json!({"name": format!("d{}", rng.u32(..))});
            cluster.namespace.apply(&json!({"apiVersion": e2e::API_VERSION, "kind": "EtcdDefrag", "metadata": metadata, "spec": spec})).await;
            "asked for a defragmentation".into()
        }
        22 => {
            lab::signal(&cluster.namespace.get("etcd-change-log").await?, "KILL")
                .await
                .ok()?;
            "killed the change log".into()
        }
        23 => {
            let compression = ["none", "zstd"][rng.usize(..2)];
            cluster
                .edit(json!({"backup": {"compression": compression}}))
                .await;
            format!("set the backups' compression to {compression}")
        }
        19 => {
            cluster.namespace.auth(&rng.u64(..).to_string()).await;
            "changed the root password".into()
        }
        _ => {
            cluster.audit(ledger).await;
            let member = rng.choice(cluster.member_names().await).unwrap();
            cluster.wipe(&member).await;
            format!("wiped {member}")
        }
    })
}

#[tokio::test]
#[ignore = "long"]
async fn chaos_loses_no_acknowledged_write() {
    let (seed, faults) = (setting("CHAOS_SEED", 1), setting("CHAOS_FAULTS", 20));
    let limit = Duration::from_secs(60 * setting("CHAOS_MINUTES", 60));
    lab::reset().await;
    let namespace = Namespace::create().await;
    let managed = json!({"managed": {"duration": "10m"}});
    let store = Bucket::create(&namespace).await.at("");
    let spec = json!({
        "tls": {"client": managed, "peer": managed}, "auth": namespace.auth("first").await,
        "backup": {"destination": store, "retention": {"count": 2}, "continuous": {}},
        "repair": {"onQuorumLoss": "RestoreLatestBackup"},
    });
    let (cluster, ledger) = namespace.running(spec).await;
    let (mut rng, began) = (Rng::with_seed(seed), Instant::now());
    for number in 1..=faults {
        assert!(
            began.elapsed() < limit,
            "out of time after {} faults; raise CHAOS_MINUTES",
            number - 1
        );
        let fault = eventually("a target", async || {
            strike(&cluster, &ledger, &mut rng).await
        })
        .await;
        println!(
            "{:>5} s  fault {number}: {fault}",
            began.elapsed().as_secs()
        );
        tokio::time::sleep(Duration::from_millis(rng.u64(..2000))).await;
    }
    ledger.advance().await;
    cluster.audit(&ledger).await;
    assert!(namespace.notes("RestoringLatestBackup").await.is_empty());
    // The backups must have come through it too.
    cluster.backed_up().await;
    let (before, _) = ledger.checkpoint().await;
    let status = cluster.recover("last", json!({"fromBackup": {}})).await;
    assert_eq!(status.phase, "Complete", "{status:?}");
    cluster.audit(&before).await;
    println!(
        "seed {seed}: {faults} faults, {} acknowledged writes, none lost",
        ledger.acknowledged().len()
    );
}
