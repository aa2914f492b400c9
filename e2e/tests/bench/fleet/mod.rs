//! More clusters than the machine could run. The operator and the API server are real; the
//! kubelets and etcd are stand-ins, so these figures are simulated.

mod control_plane;
mod etcd;
mod kubelet;

use std::ops::Range;
use std::time::{Duration, Instant};

use api::EtcdCluster;
use e2e::{API_VERSION, lab, pause};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use self::control_plane::{ControlPlane, STORE_PORT};
use crate::figures::{percentile, record};
use crate::process::Process;
use crate::{PATIENCE, is_ready, plain};

const PER_NAMESPACE: usize = 10;
/// As long as the slowest thing that the operator repeats at rest.
const WINDOW_SECONDS: u64 = 30;

fn name(number: usize) -> String {
    format!("etcd{number}")
}

fn namespace(number: usize) -> String {
    format!("team{}", number / PER_NAMESPACE)
}

fn clusters(client: &Client, number: usize) -> Api<EtcdCluster> {
    Api::namespaced(client.clone(), &namespace(number))
}

async fn await_cluster(
    client: &Client,
    number: usize,
    millis: u64,
    holds: fn(&EtcdCluster) -> bool,
) {
    let began = Instant::now();
    loop {
        let cluster = clusters(client, number).get(&name(number)).await.unwrap();
        if holds(&cluster) {
            return;
        }
        assert!(began.elapsed() < PATIENCE, "{:?}", cluster.status);
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}

async fn create(client: &Client, numbers: Range<usize>) {
    let params = PatchParams::apply("bench");
    let create = async |number: usize| {
        let home = Patch::Apply(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace(number)}}),
        );
        Api::<Namespace>::all(client.clone())
            .patch(&namespace(number), &params, &home)
            .await
            .unwrap();
        let mut spec = plain();
        spec["version"] = lab::version("3.6").into();
        let cluster: Patch<Value> = Patch::Apply(
            json!({"apiVersion": API_VERSION, "kind": "EtcdCluster", "metadata": {"name": name(number)}, "spec": spec}),
        );
        clusters(client, number)
            .patch(&name(number), &params, &cluster)
            .await
            .unwrap();
        await_cluster(client, number, 500, is_ready).await;
    };
    stream::iter(numbers).for_each_concurrent(6, create).await;
}

async fn record_rest(operator: &Process, count: usize) {
    pause(WINDOW_SECONDS).await;
    for _ in 0..3 {
        let before = operator.cpu_seconds();
        pause(WINDOW_SECONDS).await;
        let cores = (operator.cpu_seconds() - before) / WINDOW_SECONDS as f64;
        record(&format!("simulated {count} clusters, cores"), cores);
        record(
            &format!("simulated {count} clusters, MiB"),
            operator.mebibytes("VmRSS").unwrap(),
        );
    }
}

/// From sending an edit until the status describes it. Returns the seconds, shortest first.
async fn react(client: &Client, numbers: impl Iterator<Item = usize>) -> Vec<f64> {
    let mut times = Vec::new();
    for number in numbers {
        let edit = Patch::Merge(
            json!({"spec": {"progressDeadlineSeconds": 1000 + fastrand::u16(..) as u32}}),
        );
        let began = Instant::now();
        clusters(client, number)
            .patch(&name(number), &PatchParams::default(), &edit)
            .await
            .unwrap();
        let is_current = |it: &EtcdCluster| {
            it.status.as_ref().map(|it| it.observed_generation) == it.metadata.generation
        };
        await_cluster(client, number, 10, is_current).await;
        times.push(began.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    times
}

#[tokio::test]
#[ignore = "hack/bench runs it outside the lab"]
async fn a_thousand_clusters() {
    let plane = ControlPlane::start().await;
    let (client, members) = (&plane.client, etcd::Members::default());
    let metrics = lab::run(
        "curl",
        &[
            "--silent",
            "--noproxy",
            "*",
            &format!("http://127.0.0.1:{STORE_PORT}/metrics"),
        ],
    )
    .await;
    tokio::spawn(members.clone().serve_clients());
    tokio::spawn(members.clone().serve_metrics(metrics.into()));
    tokio::spawn(kubelet::bind_volumes(client.clone()));
    tokio::spawn(kubelet::run_pods(client.clone(), members.clone()));

    let mut child = plane.start_operator();
    let operator = Process(child.id().unwrap().to_string());
    for numbers in [0..100, 100..1000] {
        create(client, numbers.clone()).await;
        record_rest(&operator, numbers.end).await;
    }

    child.kill().await.unwrap();
    let child = plane.start_operator();
    let operator = Process(child.id().unwrap().to_string());
    pause(WINDOW_SECONDS).await;
    record(
        "simulated 1000 clusters, peak of a restart, MiB",
        operator.mebibytes("VmHWM").unwrap(),
    );

    let (silent, others): (Vec<usize>, Vec<usize>) = (0..1000).partition(|it| it % 10 == 0);
    silent.iter().for_each(|it| members.silence(&name(*it)));
    for number in &silent {
        await_cluster(client, *number, 500, |it| !is_ready(it)).await;
    }
    for round in 0..3 {
        let times = react(client, others.iter().copied().skip(round).step_by(3)).await;
        record(
            "simulated reaction to an edit, p99, s",
            percentile(&times, 99),
        );
        record(
            "simulated reaction to an edit, median, s",
            percentile(&times, 50),
        );
        let own = react(client, silent.iter().copied().skip(round).take(1)).await;
        record("simulated reaction of an unreachable cluster, s", own[0]);
    }
}
