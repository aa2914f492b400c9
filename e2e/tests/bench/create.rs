//! Creating a cluster, beside a bare StatefulSet.

use std::time::{Duration, Instant};

use e2e::{Namespace, lab, pause, until};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::median;

const ROUNDS: usize = 9;

/// What Kubernetes and etcd alone need: the same image, volumes, spread and readiness probe.
fn bare_statefulset(namespace: &str) -> Value {
    let url = |pod: &str, port| format!("http://{pod}.bare.{namespace}.svc:{port}");
    let peers = ["bare-0", "bare-1", "bare-2"]
        .map(|pod| format!("{pod}={}", url(pod, 2380)))
        .join(",");
    let labels = json!({"app": "bare"});
    let container = json!({
        "name": "etcd", "image": format!("quay.io/coreos/etcd:v{}", lab::version("3.6")),
        "command": ["etcd", "--name=$(POD)", "--data-dir=/var/lib/etcd", format!("--initial-cluster={peers}"),
            "--listen-peer-urls=http://0.0.0.0:2380", "--listen-client-urls=http://0.0.0.0:2379",
            format!("--initial-advertise-peer-urls={}", url("$(POD)", 2380)), format!("--advertise-client-urls={}", url("$(POD)", 2379))],
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": 2379}, "periodSeconds": 1},
        "volumeMounts": [{"name": "data", "mountPath": "/var/lib/etcd"}],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    let user = json!({"runAsNonRoot": true, "runAsUser": 65532, "fsGroup": 65532, "seccompProfile": {"type": "RuntimeDefault"}});
    let volume = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "bare"},
         "spec": {"clusterIP": "None", "publishNotReadyAddresses": true, "selector": labels, "ports": [{"port": 2380}]}},
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "bare"}, "spec": {
            "replicas": 3, "podManagementPolicy": "Parallel", "serviceName": "bare", "selector": {"matchLabels": labels},
            "volumeClaimTemplates": [volume],
            "template": {"metadata": {"labels": labels}, "spec": {"automountServiceAccountToken": false, "securityContext": user, "containers": [container]}},
        }},
    ]})
}

/// From the moment that the manifest is applied until `is_ready`, then cleans up.
async fn time(
    namespace: &Namespace,
    manifest: &Value,
    is_ready: impl AsyncFn() -> bool,
) -> Duration {
    namespace.apply(manifest).await;
    let began = Instant::now();
    while !is_ready().await {
        assert!(began.elapsed() < e2e::PATIENCE);
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let took = began.elapsed();
    namespace
        .kubectl(&["delete", "statefulsets,etcdclusters", "--all"])
        .await;
    until("the Pods to go", async || {
        namespace.list::<Pod>("").await.is_empty()
    })
    .await;
    pause(2).await;
    took
}

#[tokio::test]
async fn create_three_members() {
    let (mut bare, mut ours) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let namespace = Namespace::create().await;
        let all_ready = async || {
            let set = namespace.get::<StatefulSet>("bare").await.unwrap();
            set.status.and_then(|status| status.ready_replicas) == Some(3)
        };
        bare.push(time(&namespace, &bare_statefulset(&namespace.name), all_ready).await);
        let cluster = namespace.cluster("etcd", json!({}));
        ours.push(
            time(&namespace, &cluster.manifest, async || {
                cluster.status().await.phase == "Running"
            })
            .await,
        );
    }
    let (bare, ours) = (median(bare), median(ours));
    println!(
        "create 3 members, median of {ROUNDS}: StatefulSet {bare:.2} s, operator {ours:.2} s, ratio {:.2}",
        ours / bare
    );
}
