//! etcd with no operator.

use e2e::lab;
use serde_json::{Value, json};

/// What Kubernetes and etcd alone need: the same image, volumes, spread and readiness probe.
pub fn statefulset(namespace: &str, name: &str, replicas: usize) -> [Value; 2] {
    let url = |pod: &str, port| format!("http://{pod}.{name}.{namespace}.svc:{port}");
    let pods = (0..replicas).map(|number| format!("{name}-{number}"));
    let peers = Vec::from_iter(pods.map(|pod| format!("{pod}={}", url(&pod, 2380)))).join(",");
    let labels = json!({"app": name});
    let container = json!({
        "name": "etcd", "image": format!("quay.io/coreos/etcd:v{}", lab::version("3.6")),
        "command": ["etcd", "--name=$(POD)", "--data-dir=/var/lib/etcd", format!("--initial-cluster={peers}"),
            "--listen-peer-urls=http://0.0.0.0:2380", "--listen-client-urls=http://0.0.0.0:2379",
            "--listen-metrics-urls=http://0.0.0.0:2381",
            format!("--initial-advertise-peer-urls={}", url("$(POD)", 2380)), format!("--advertise-client-urls={}", url("$(POD)", 2379))],
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": 2381}, "periodSeconds": 1, "timeoutSeconds": 2},
        "volumeMounts": [{"name": "data", "mountPath": "/var/lib/etcd"}],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    let user = json!({"runAsNonRoot": true, "runAsUser": 65532, "fsGroup": 65532, "seccompProfile": {"type": "RuntimeDefault"}});
    let volume = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    [
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
         "spec": {"clusterIP": "None", "publishNotReadyAddresses": true, "selector": labels, "ports": [{"port": 2380}]}}),
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name}, "spec": {
            "replicas": replicas, "podManagementPolicy": "Parallel", "serviceName": name, "selector": {"matchLabels": labels},
            "volumeClaimTemplates": [volume],
            "template": {"metadata": {"labels": labels}, "spec": {"automountServiceAccountToken": false, "securityContext": user, "containers": [container]}},
        }}),
    ]
}
