//! What an operator costs at rest, alone and beside objects that are none of its business.
//! It comes last, since those take minutes to delete.

use std::time::Duration;

use e2e::{Namespace, OperatorRequests, lab, pause, pki};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::PostParams;
use serde_json::{from_value, json};

use crate::figures::{is_peer, record};
use crate::process::Process;
use crate::{plain, time_until_ready};

const EACH: usize = 10_000;

/// A fresh process each round, so that what it lists at its start counts.
async fn record_memory(name: &str) {
    for _ in 0..3 {
        lab::run(
            "kubectl",
            &[
                "delete",
                "pods,leases",
                "--all",
                "-n",
                lab::OPERATOR_NAMESPACE,
            ],
        )
        .await;
        pause(20).await;
        let operator = Process(lab::operator_process().await);
        record(
            &format!("{name}, MiB"),
            operator.mebibytes("VmRSS").unwrap(),
        );
        record(
            &format!("{name}, without code, MiB"),
            operator.mebibytes("RssAnon").unwrap(),
        );
    }
}

async fn record_traffic(namespace: &Namespace) {
    let operator = Process(lab::operator_process().await);
    let (mut requests, before) = (
        OperatorRequests::from_now(namespace),
        operator.etcd_connections(),
    );
    let mut all = before.clone();
    for _ in 0..600 {
        tokio::time::sleep(Duration::from_millis(100)).await;
        all.extend(operator.etcd_connections());
    }
    let writes = requests.since().iter().filter(|it| it.is_write()).count();
    record("writes in a minute at rest", writes as f64);
    record(
        "new etcd connections in a minute at rest",
        (all.len() - before.len()) as f64,
    );
}

/// No scheduler takes the Pods, so only the API server and its watchers see them.
async fn crowd(namespace: &Namespace) {
    let create = async |number: usize| {
        let metadata =
            json!({"name": format!("unrelated-{number}"), "labels": {"app": "unrelated"}});
        let context = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
        let spec = json!({"schedulerName": "nobody", "securityContext": context, "containers": [lab::sleeper("a", "0")]});
        let pod: Pod = from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
        let secret: Secret =
            from_value(json!({"metadata": metadata, "stringData": {"a": "x".repeat(1024)}}))
                .unwrap();
        namespace
            .api()
            .create(&PostParams::default(), &pod)
            .await
            .unwrap();
        namespace
            .api()
            .create(&PostParams::default(), &secret)
            .await
            .unwrap();
    };
    stream::iter(0..EACH).for_each_concurrent(8, create).await;
}

#[tokio::test]
async fn pods_and_secrets() {
    let (namespace, other) = (Namespace::create().await, Namespace::create().await);
    time_until_ready(&namespace.apply_cluster("etcd", plain()).await).await;
    record_memory("idle").await;
    if is_peer() {
        record_traffic(&namespace).await;
    } else {
        let spec = json!({"tls": pki::managed(), "auth": namespace.auth("secret").await});
        let secured = namespace.apply_cluster("secured", spec).await;
        secured.ready().await;
        pause(10).await;
        record_traffic(&namespace).await;
        secured.destroy().await;
    }
    crowd(&other).await;
    record_memory("beside unrelated objects").await;
}
