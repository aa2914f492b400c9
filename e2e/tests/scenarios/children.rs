use e2e::{Ledger, Namespace, until};
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use serde_json::{Value, json};

#[tokio::test]
async fn pods_are_hardened_and_carry_the_spec() {
    let namespace = Namespace::create().await;
    let zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["zone2"]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}}});
    let spread = json!([{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}]);
    let spec = json!({
        "replicas": 1, "affinity": affinity, "topologySpreadConstraints": spread, "imagePullSecrets": [{"name": "mirror"}],
        "additionalMetadata": {"labels": {"team": "db", "app.kubernetes.io/name": "x"}, "annotations": {"note": "$(PEERS) é"}},
        "options": {"quotaBackendBytes": 100_000_000, "snapshotCount": 500, "autoCompactionMode": "periodic", "autoCompactionRetention": "1.5h"},
    });
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.audit(&ledger).await;

    let pod = cluster.pods().await.remove(0);
    assert_eq!(
        cluster
            .dial(&pod.name_any())
            .await
            .status()
            .await
            .unwrap()
            .db_size_quota(),
        100_000_000
    );
    let spec = json!(pod.spec);
    let etcd = &spec["containers"][0];
    for flag in [
        "--snapshot-count=500",
        "--auto-compaction-mode=periodic",
        "--auto-compaction-retention=1.5h",
    ] {
        assert!(
            etcd["command"].as_array().unwrap().contains(&flag.into()),
            "{flag}"
        );
    }
    assert_eq!(
        etcd["resources"],
        json!({"requests": {"cpu": "100m", "memory": "128Mi"}})
    );
    assert_eq!(etcd["securityContext"]["readOnlyRootFilesystem"], true);
    assert_eq!(
        [
            &spec["affinity"]["nodeAffinity"],
            &spec["topologySpreadConstraints"]
        ],
        [&affinity["nodeAffinity"], &spread]
    );
    let apart =
        &spec["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"];
    assert_eq!(apart.as_array().unwrap().len(), 2, "by node and by zone");
    assert_eq!(
        [&spec["nodeName"], &spec["imagePullSecrets"][0]["name"]],
        ["node2", "mirror"]
    );
    assert_eq!(
        [
            &spec["automountServiceAccountToken"],
            &spec["securityContext"]["runAsUser"]
        ],
        [&json!(false), &json!(65532)]
    );

    let children = async || {
        let list = namespace
            .kubectl(&["get", "pods,pvc,services,etcdmembers", "--output=json"])
            .await;
        let list: Value = serde_json::from_str(&list).unwrap();
        Vec::from_iter(
            list["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item["metadata"].clone()),
        )
    };
    assert_eq!(children().await.len(), 5);
    for child in children().await {
        assert_eq!(
            [
                &child["labels"]["team"],
                &child["labels"]["app.kubernetes.io/name"],
                &child["annotations"]["note"]
            ],
            ["db", "etcd", "$(PEERS) é"]
        );
    }
    cluster
        .edit(json!({"additionalMetadata": {"labels": {"team": null, "tier": "gold"}}}))
        .await;
    cluster.ready().await;
    for child in children().await {
        assert_eq!(
            [&child["labels"]["team"], &child["labels"]["tier"]],
            [&Value::Null, &json!("gold")]
        );
    }
    assert_eq!(cluster.pod_uids().await, [pod.uid().unwrap()]);
}

#[tokio::test]
async fn drift_in_services_budget_and_labels_is_undone() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (pods, volumes) = (cluster.pod_uids().await, cluster.volume_uids().await);
    let client = async || namespace.get::<Service>("etcd-client").await.unwrap();
    let budget = async || {
        namespace
            .get::<PodDisruptionBudget>("etcd")
            .await
            .unwrap()
            .spec
    };
    let (selector, old_budget) = (client().await.spec.unwrap().selector, budget().await);

    let drift = json!({"metadata": {"labels": {"mine": "yes"}}, "spec": {"type": "NodePort", "selector": {"app": "other"}, "ports": [{"name": "web", "port": 80}]}});
    namespace
        .kubectl(&[
            "patch",
            "service",
            "etcd-client",
            "--type=merge",
            "-p",
            &drift.to_string(),
        ])
        .await;
    namespace
        .kubectl(&[
            "patch",
            "pdb",
            "etcd",
            "--type=merge",
            "-p",
            r#"{"spec":{"minAvailable":0}}"#,
        ])
        .await;
    namespace.kubectl(&["delete", "service", "etcd"]).await;
    let member = cluster.followers().await.remove(0);
    namespace
        .kubectl(&[
            "label",
            &format!("pod/{member}"),
            &format!("pvc/data-{member}"),
            "etcd-operator.cozystack.io/cluster-",
        ])
        .await;

    until("the drift to be undone", async || {
        client().await.spec.unwrap().selector == selector
            && budget().await == old_budget
            && namespace.get::<Service>("etcd").await.is_some()
    })
    .await;
    ledger.advance().await;
    cluster.audit(&ledger).await;
    let service = client().await;
    assert_eq!(service.labels()["mine"], "yes");
    let spec = service.spec.unwrap();
    assert_eq!(spec.type_.unwrap(), "NodePort");
    assert_eq!(
        Vec::from_iter(spec.ports.unwrap().iter().map(|port| port.port)),
        [80, 2379]
    );
    assert_eq!(
        (cluster.pod_uids().await, cluster.volume_uids().await),
        (pods, volumes)
    );
}

#[tokio::test]
async fn what_belongs_to_something_else_is_refused() {
    let namespace = Namespace::create().await;
    namespace
        .kubectl(&["create", "service", "clusterip", "etcd", "--tcp=80"])
        .await;
    namespace.create_claim("data-etcd-other").await;
    namespace
        .kubectl(&[
            "label",
            "pvc",
            "data-etcd-other",
            "etcd-operator.cozystack.io/cluster=etcd",
        ])
        .await;
    let cluster = namespace
        .apply_cluster("etcd", json!({"replicas": 1}))
        .await;
    for (kind, name) in [
        ("PersistentVolumeClaim", "data-etcd-other"),
        ("Service", "etcd"),
    ] {
        assert_eq!(
            cluster
                .says("Ready", &format!("{kind} {name} belongs to something else"))
                .await
                .reason,
            "NotOurs"
        );
        assert!(cluster.members().await.is_empty());
        namespace.kubectl(&["delete", kind, name]).await;
    }
    cluster.ready().await;
    let ledger = Ledger::start(&cluster).await;

    // A stranger takes the member's Pod name while the cluster is paused.
    cluster.scale(0).await;
    cluster.phase("Paused").await;
    let member = cluster.member_names().await.remove(0);
    let hardened = json!({"allowPrivilegeEscalation": false, "runAsNonRoot": true, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}});
    let spec = json!({"nodeSelector": {"no": "node"}, "containers": [{"name": "other", "image": "other", "securityContext": hardened}]});
    namespace
        .apply(
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": member}, "spec": spec}),
        )
        .await;
    cluster.scale(1).await;
    cluster
        .says(
            "Progressing",
            &format!("Pod {member} belongs to something else"),
        )
        .await;
    assert!(
        namespace
            .get::<Pod>(&member)
            .await
            .unwrap()
            .labels()
            .is_empty()
    );
    namespace.kubectl(&["delete", "pod", &member]).await;
    cluster.audit(&ledger).await;
}
