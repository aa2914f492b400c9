//! The fields of a PodSpec that `templates.rs` does not set, each on a cluster that runs.

use e2e::{Bucket, Namespace, lab};
use serde_json::json;

#[tokio::test]
#[ignore = "long"]
async fn each_field_works_with_its_companions() {
    let namespace = Namespace::create().await;
    let (bucket, name) = (Bucket::create(&namespace).await, &namespace.name);
    namespace
        .kubectl(&[
            "label",
            "--overwrite",
            "namespace",
            name,
            "pod-security.kubernetes.io/enforce=privileged",
        ])
        .await;
    namespace
        .kubectl(&["create", "serviceaccount", "older-field"])
        .await;
    namespace.apply(&json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name}, "handler": "runc", "overhead": {"podFixed": {"memory": "1Mi"}}})).await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let ids = cluster.member_ids().await;
    let search = format!("{name}.svc.{}", lab::variable("LAB_DOMAIN"));
    let searches = [search, lab::variable("LAB_DOMAIN")];
    for (round, template) in [
        json!({"hostNetwork": true, "hostPID": true, "hostIPC": true, "securityContext": {"runAsUser": 1234}, "serviceAccount": "older-field"}),
        json!({
            "dnsPolicy": "None", "dnsConfig": {"nameservers": ["10.77.0.1"], "searches": searches, "options": [{"name": "ndots", "value": "5"}]},
            "hostAliases": [{"ip": "10.77.0.1", "hostnames": ["store.invalid"]}], "shareProcessNamespace": true, "os": {"name": "linux"},
            "automountServiceAccountToken": true, "runtimeClassName": name, "overhead": {"memory": "1Mi"}, "schedulerName": "default-scheduler",
            "priority": 0, "preemptionPolicy": "PreemptLowerPriority", "resources": {"limits": {"memory": "1Gi"}}, "hostUsers": true,
        }),
    ]
    .into_iter()
    .enumerate()
    {
        let patch = json!([{"op": "add", "path": "/spec/podTemplate", "value": {"spec": template}}]);
        namespace.kubectl(&["patch", "etcdcluster", "etcd", "--type=json", "--patch", &patch.to_string()]).await;
        cluster.audit(&ledger).await;
        let snapshot = cluster.snapshot(&format!("round{round}"), bucket.at("")).await;
        assert_eq!((&*snapshot.phase, &cluster.member_ids().await), ("Complete", &ids));
    }
    namespace.kubectl(&["delete", "runtimeclass", name]).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_node_name_gets_its_volume_and_what_cannot_work_is_refused() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "podTemplate": {"spec": {"nodeName": "node3"}}}))
        .await;
    assert!(cluster.nodes().await.contains_key("node3"));
    let pods = cluster.pod_uids().await;
    for (field, value, words) in [
        ("dnsPolicy", json!("Default"), "asks the node's DNS"),
        ("os", json!({"name": "windows"}), "must be linux"),
        ("hostname", json!("a"), "hostname cannot be set"),
        ("subdomain", json!("a"), "subdomain cannot be set"),
        (
            "activeDeadlineSeconds",
            json!(1),
            "activeDeadlineSeconds cannot be set",
        ),
        ("priority", json!(7), "priority"),
        ("overhead", json!({"cpu": "1m"}), "Overhead"),
        ("runtimeClassName", json!("none"), "RuntimeClass"),
        ("serviceAccountName", json!("none"), "service account"),
        ("hostNetwork", json!(true), "PodSecurity"),
    ] {
        cluster
            .edit(json!({"podTemplate": {"spec": {field: value}}}))
            .await;
        assert_eq!(cluster.says("Ready", words).await.status, "False");
        cluster
            .edit(json!({"podTemplate": {"spec": {field: null}}}))
            .await;
        cluster.ready().await;
    }
    cluster.audit(&ledger).await;
    assert_eq!(cluster.pod_uids().await, pods);
}
