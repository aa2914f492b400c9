//! What clients that keep their connection notice of the operator's work on a large database.
//! `BENCH_LARGE_MIB` and `BENCH_ROUNDS` choose another size, and another number of rounds.

use std::time::Instant;

use api::EtcdDefrag;
use e2e::waits::Clients;
use e2e::{Bucket, Cluster, Namespace, lab, pause};
use etcd_client::{Txn, TxnOp};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::figures::record;
use crate::machine::Probe;
use crate::tenant::Tenant;
use crate::{time_until, time_until_ready};

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

/// Up to this size, with values of 8 kB, as Kubernetes' larger objects are.
async fn fill(cluster: &Cluster<'_>, mebibytes: usize) {
    let mut client = cluster.dial(&cluster.status().await.leader).await;
    let (mut value, mut batch) = (vec![0; 8_000], mebibytes << 20);
    while client.status().await.unwrap().db_size() < (mebibytes as i64) << 20 {
        let put = |index| {
            fastrand::fill(&mut value);
            TxnOp::put(format!("large/{batch}/{index}"), value.clone(), None)
        };
        _ = client
            .txn(Txn::new().and_then(Vec::from_iter((0..128).map(put))))
            .await;
        batch += 1;
    }
    // etcd holds its log in memory until a raft snapshot, and then the last 5,000 entries.
    let puts = stream::iter(0..20_000).map(|_| {
        let mut client = client.clone();
        async move { _ = client.put("small", "", None).await }
    });
    puts.buffer_unordered(64).count().await;
}

struct Run<'a> {
    cluster: &'a Cluster<'a>,
    clients: Clients,
    tenant: &'a mut Tenant,
    case: &'static str,
    probes: [(&'static str, Probe); 2],
}

impl Run<'_> {
    async fn measure(&mut self, name: &str, work: impl Future<Output = ()>) {
        self.clients.noticed().await;
        self.tenant.failed_requests();
        for (_, probe) in &self.probes {
            probe.longest_wait();
        }
        let began = Instant::now();
        work.await;
        self.cluster.status().await;
        time_until_ready(self.cluster).await;
        let seconds = began.elapsed().as_secs_f64();
        pause(2).await;
        let (noticed, case) = (self.clients.noticed().await, self.case);
        record(
            &format!("{case}: wait in {name}, ms"),
            noticed.longest_wait_ms,
        );
        record(
            &format!("{case}: failed calls in {name}"),
            noticed.failures as f64,
        );
        record(
            &format!("{case}: lost leases and events in {name}"),
            (noticed.lost_leases + noticed.lost_events) as f64,
        );
        record(
            &format!("{case}: failed Kubernetes requests in {name}"),
            self.tenant.failed_requests() as f64,
        );
        record(
            &format!("{case}: lost Kubernetes leaderships in {name}"),
            self.tenant.has_lost_leadership().into(),
        );
        for (what, probe) in &self.probes {
            let figure = format!("{case}: another program's wait for {what} in {name}, ms");
            record(&figure, probe.longest_wait());
        }
        record(&format!("{case}: time of {name}, s"), seconds);
    }

    /// What is measured once, since it leaves the database larger or at another version.
    async fn last_round(&mut self, bucket: &Bucket, mebibytes: usize) {
        let cluster = self.cluster;
        let backup =
            json!({"destination": bucket.at("scheduled"), "schedule": "@yearly", "continuous": {}});
        cluster.edit(json!({"backup": backup})).await;
        time_until(async || {
            cluster
                .status()
                .await
                .backup
                .is_some_and(|it| it.last_success_time.is_some())
        })
        .await;
        cluster.backed_up().await;
        let drill = async {
            cluster.edit(json!({"backup": {"verify": {}}})).await;
            time_until(async || cluster.backups().await.last_verified_time.is_some()).await;
        };
        self.measure("a drill", drill).await;

        cluster
            .edit(json!({"backup": {"verify": null, "continuous": null}}))
            .await;
        time_until(async || {
            cluster
                .namespace
                .get::<Pod>("etcd-change-log")
                .await
                .is_none()
        })
        .await;
        let mut client = cluster.dial(&cluster.status().await.leader).await;
        let size = client.status().await.unwrap().db_size() >> 20;
        fill(cluster, size as usize + mebibytes / 16).await;
        let catch_up = async {
            cluster.edit(json!({"backup": {"continuous": {}}})).await;
            let is_ready = |pod: Pod| pod.status?.container_statuses?.first().map(|it| it.ready);
            time_until(async || {
                cluster
                    .namespace
                    .get("etcd-change-log")
                    .await
                    .and_then(is_ready)
                    == Some(true)
            })
            .await;
        };
        self.measure("the change log's catch-up", catch_up).await;
        cluster.edit(json!({"backup": null})).await;
        lab::run("mc", &["rm", "--recursive", "--force", &bucket.path("")]).await;
        cluster
            .namespace
            .kubectl(&["delete", "etcdsnapshots", "--all"])
            .await;

        let upgrade = cluster.edit(json!({"version": lab::version("3.7")}));
        self.measure("an upgrade", upgrade).await;
    }

    async fn round(&mut self, bucket: &Bucket, name: &str) {
        let cluster = self.cluster;
        self.measure("a rest", pause(15)).await;
        let save = async {
            let address = cluster.address(&cluster.followers().await[0]).await;
            let file = lab::folder().join("large.db");
            let endpoint = format!("--endpoints={address}:2379");
            lab::run(
                &format!("{}/3.6/etcdctl", lab::variable("ETCD_BINARIES")),
                &[&endpoint, "snapshot", "save", file.to_str().unwrap()],
            )
            .await;
            std::fs::remove_file(file).unwrap();
        };
        self.measure("etcdctl snapshot save", save).await;
        let snapshot = async {
            assert_eq!(
                cluster.snapshot(name, bucket.at("")).await.phase,
                "Complete"
            );
            lab::run("mc", &["rm", &bucket.path(&format!("{name}.db"))]).await;
        };
        self.measure("a snapshot", snapshot).await;
        let restart = async {
            lab::kill_operator().await;
            // A new operator compares the members' data at once.
            pause(30).await;
        };
        self.measure("an operator restart", restart).await;
        self.measure("a roll", cluster.edit(json!({"restartedAt": name})))
            .await;
        self.measure("the comparison after a roll", pause(30)).await;
        cluster.bloat(8).await;
        let defragment = async {
            // With little memory it takes minutes for each member, which no scenario would wait for.
            let spec = json!({"clusterRef": {"name": cluster.name}, "rule": {"all": true}});
            let run = json!({"apiVersion": e2e::API_VERSION, "kind": "EtcdDefrag", "metadata": {"name": name}, "spec": spec});
            cluster.namespace.apply(&run).await;
            let get = async || cluster.namespace.get::<EtcdDefrag>(name).await.unwrap();
            time_until(async || get().await.is_finished()).await;
            assert_eq!(get().await.status.unwrap().defragmented, 3);
        };
        self.measure("a defragmentation", defragment).await;
        let replace = async {
            let member = cluster.followers().await.remove(0);
            cluster
                .namespace
                .kubectl(&["delete", "etcdmember", &member, "--wait=false"])
                .await;
            time_until(async || !cluster.member_names().await.contains(&member)).await;
        };
        self.measure("a replacement", replace).await;
        let kill = async {
            cluster.signal(&cluster.status().await.leader, "KILL").await;
            pause(15).await;
        };
        self.measure("a killed leader", kill).await;
    }
}

fn mebibytes() -> usize {
    setting("BENCH_LARGE_MIB", 2048)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn with_enough_memory() {
    run("large", json!(null)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn with_little_memory() {
    let limit = json!({"limits": {"memory": format!("{}Mi", mebibytes() / 4)}});
    run("large, little memory", limit).await;
}

async fn run(case: &'static str, resources: Value) {
    let mebibytes = mebibytes();
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let spec = json!({"storage": {"size": "16Gi"}, "options": {"quotaBackendBytes": 8_i64 << 30}, "defrag": {"enabled": false}});
    let cluster = namespace.apply_cluster("etcd", spec).await;
    cluster.ready().await;
    fill(&cluster, mebibytes).await;
    let mut tenant = Tenant::start(&cluster).await;
    cluster.edit(json!({"resources": resources})).await;
    cluster.status().await;
    time_until_ready(&cluster).await;
    // For the comparison that follows a roll.
    pause(30).await;
    let clients = Clients::start(&cluster).await;
    let mut run = Run {
        cluster: &cluster,
        clients,
        tenant: &mut tenant,
        case,
        probes: [
            ("the disk", Probe::of_disk()),
            ("a core", Probe::of_processor()),
        ],
    };
    for round in 0..setting("BENCH_ROUNDS", 3) {
        run.round(&bucket, &format!("round{round}")).await;
    }
    run.last_round(&bucket, mebibytes).await;
    drop(run);
    drop(tenant);
    cluster.destroy().await;
}
