use e2e::{Bucket, Namespace, lab, until};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use serde_json::{Value, json};

/// Whether `found` has all of `wanted`, with a list's items anywhere in it.
fn has(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| has(&found[name], value)),
        (Value::Array(found), Value::Array(items)) => items
            .iter()
            .all(|item| found.iter().any(|it| has(it, item))),
        _ => found == wanted,
    }
}

#[tokio::test]
async fn every_field_reaches_every_pod_and_comes_off_again() {
    let namespace = Namespace::create().await;
    let (name, version) = (&namespace.name, lab::version("3.6"));
    let mirrored = format!("mirror.invalid/etcd:v{version}");
    lab::load_etcd(
        &format!("{}/3.6", lab::variable("ETCD_BINARIES")),
        &mirrored,
    )
    .await;
    namespace
        .kubectl(&["create", "serviceaccount", "members"])
        .await;
    namespace
        .kubectl(&["create", "priorityclass", name, "--value=1"])
        .await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let zones = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["zone1", "zone2", "zone3"]});
    let direct = json!({
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [zones]}]}}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "ScheduleAnyway"}],
        "imagePullSecrets": [{"name": "pull"}],
    });
    let etcd = json!({
        "name": "etcd", "imagePullPolicy": "Never", "env": [{"name": "ETCD_MAX_TXN_OPS", "value": "2"}],
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    });
    let template = json!({
        "containers": [lab::sleeper("side", "9999"), etcd], "initContainers": [lab::sleeper("first", "0")],
        "volumes": [{"name": "scratch", "emptyDir": {}}], "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "nodeSelector": {"kubernetes.io/os": "linux"}, "priorityClassName": name, "serviceAccountName": "members",
        "securityContext": {"supplementalGroups": [7]}, "terminationGracePeriodSeconds": 3,
    });
    let mut spec = direct.clone();
    spec["podTemplate"] = json!({"spec": template});
    spec["imageRepository"] = json!("mirror.invalid/etcd/");
    spec["resources"] = json!({"requests": {"cpu": "20m"}});
    spec["options"] = json!({"snapshotCount": 77, "autoCompactionMode": "revision", "autoCompactionRetention": "99999", "extraFlags": {"--distributed-tracing-service-name": "$(PEERS)"}});
    cluster.edit(spec.clone()).await;
    cluster.audit(&ledger).await;
    let flags = [
        "--snapshot-count=77",
        "--auto-compaction-mode=revision",
        "--auto-compaction-retention=99999",
        "--distributed-tracing-service-name=$$(PEERS)",
    ];
    let ours = json!({"containers": [{"name": "etcd", "image": mirrored, "resources": spec["resources"], "command": flags}]});
    for pod in cluster.pods().await {
        let found = json!(pod.spec);
        assert!(
            has(&found, &direct) && has(&found, &template) && has(&found, &ours),
            "{found}"
        );
        let three = etcd_client::Txn::new()
            .and_then(["a", "b", "c"].map(|key| etcd_client::TxnOp::get(key, None)));
        assert!(
            cluster
                .dial(&pod.name_any())
                .await
                .txn(three)
                .await
                .unwrap_err()
                .to_string()
                .contains("too many operations")
        );
    }
    assert_eq!(
        cluster.status().await.extra_flags,
        ["distributed-tracing-service-name"]
    );

    let uids = cluster.pod_uids().await;
    let metadata = |value| json!({"labels": {"team": value}, "annotations": {"note": value}});
    let storage = json!({"volumeClaimTemplate": {"metadata": metadata("claim")}});
    cluster.edit(json!({"podTemplate": {"metadata": metadata("pod")}, "storage": storage, "options": {"extraFlags": {"--distributed-tracing-service-name": null, "distributed-tracing-service-name": "$(PEERS)"}}})).await;
    cluster.ready().await;
    assert!(
        cluster
            .pods()
            .await
            .iter()
            .all(|it| has(&json!(it.metadata), &metadata("pod")))
    );
    assert!(
        cluster
            .volumes()
            .await
            .iter()
            .all(|it| has(&json!(it.metadata), &metadata("claim")))
    );
    assert_eq!(cluster.pod_uids().await, uids);

    cluster
        .edit(Value::from_iter(
            spec.as_object()
                .unwrap()
                .keys()
                .map(|field| (field.clone(), Value::Null)),
        ))
        .await;
    cluster.audit(&ledger).await;
    for pod in cluster.pods().await {
        let text = json!([pod.spec, pod.metadata.labels]).to_string();
        assert!(
            ["mirror", "side", "tracing", "team", "pull", "zone1"]
                .iter()
                .all(|it| !text.contains(it)),
            "{text}"
        );
    }
    assert!(cluster.status().await.extra_flags.is_empty());
    namespace.kubectl(&["delete", "priorityclass", name]).await;
}

#[tokio::test]
#[ignore = "long"]
async fn extra_flags_set_ciphers_a_tls_version_and_timeouts() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"tls": {"client": {"managed": {"clientAuth": "None"}}, "peer": {"managed": {}}}})).await;
    let all_take = async |options: &str| {
        let mut verdicts = Vec::new();
        for member in cluster.member_names().await {
            let script = format!(
                "openssl s_client -connect {}:2379 {options}",
                cluster.address(&member).await
            );
            verdicts.push(lab::try_run("sh", &["-c", &script], "").await.is_ok());
        }
        verdicts
    };
    let [narrow, wide] = ["AES128-GCM-SHA256", "AES256-GCM-SHA384"]
        .map(|it| format!("-tls1_2 -cipher ECDHE-ECDSA-{it}"));
    assert_eq!(all_take(&wide).await, [true; 3]);
    let flags = json!({"cipher-suites": ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"], "heartbeat-interval": 300, "election-timeout": 3000});
    cluster
        .edit(json!({"options": {"extraFlags": flags}}))
        .await;
    cluster.audit(&ledger).await;
    assert_eq!(
        (all_take(&narrow).await, all_take(&wide).await),
        (vec![true; 3], vec![false; 3])
    );
    for member in cluster.member_names().await {
        assert!(
            namespace
                .kubectl(&["logs", &member])
                .await
                .contains(r#""heartbeat-interval":"300ms","election-timeout":"3s""#)
        );
    }
    cluster.edit(json!({"options": {"extraFlags": {"cipher-suites": null, "tls-min-version": "TLS1.3"}}})).await;
    cluster.audit(&ledger).await;
    assert_eq!(
        (all_take(&narrow).await, all_take("-tls1_3").await),
        (vec![false; 3], vec![true; 3])
    );
}

#[tokio::test]
#[ignore = "long"]
async fn a_new_class_or_claim_template_replaces_members_and_a_rigid_class_says_so() {
    let namespace = Namespace::create().await;
    let class = &namespace.name;
    namespace.apply(&json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": class},
        "provisioner": "lab.invalid/local", "volumeBindingMode": "WaitForFirstConsumer"})).await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 2})).await;
    let all_have = async |wanted: Value| {
        cluster.audit(&ledger).await;
        until("the old volumes to go", async || {
            cluster.volumes().await.len() == 2
        })
        .await;
        assert!(
            cluster
                .volumes()
                .await
                .iter()
                .all(|it| has(&json!(it.spec), &wanted)),
            "{wanted}"
        );
    };
    cluster
        .edit(json!({"storage": {"storageClassName": class}}))
        .await;
    all_have(json!({"storageClassName": class})).await;

    cluster.edit(json!({"storage": {"size": "2Gi"}})).await;
    assert!(
        cluster
            .reason("Ready", "RequestRefused")
            .await
            .contains("allow expansion on the StorageClass")
    );
    let modes = json!({"accessModes": ["ReadWriteOncePod"]});
    cluster
        .edit(json!({"storage": {"volumeClaimTemplate": {"spec": modes}}}))
        .await;
    all_have(modes).await;
    all_have(json!({"resources": {"requests": {"storage": "2Gi"}}})).await;
    namespace.kubectl(&["delete", "storageclass", class]).await;
}

#[tokio::test]
async fn what_a_mesh_injects_is_no_drift_and_holds_up_no_snapshot() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let context = "Object.spec.containers.securityContext{allowPrivilegeEscalation: false, capabilities: Object.spec.containers.securityContext.capabilities{drop: ['ALL']}}";
    let proxy = format!(
        "Object.spec.containers{{name: 'a-proxy', image: 'lab.invalid/pause:1', securityContext: {context}}}"
    );
    namespace
        .mutate_pods(&format!(
            "[JSONPatch{{op: 'add', path: '/spec/containers/0', value: {proxy}}}]"
        ))
        .await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let pods = cluster.pods().await;
    assert!(
        pods.iter().all(|it| it.labels().contains_key("mutated")
            && it.spec.as_ref().unwrap().containers.len() == 2)
    );
    assert_eq!(
        cluster.snapshot("good", bucket.at("")).await.phase,
        "Complete"
    );
    Bucket::put_secret(&namespace, "s3", "wrong").await;
    assert_eq!(cluster.snapshot("bad", bucket.at("")).await.phase, "Failed");
    until("the Jobs to go", async || {
        namespace.list::<Job>("").await.is_empty()
    })
    .await;
    cluster.audit(&ledger).await;
    assert_eq!(
        cluster.pod_uids().await,
        Vec::from_iter(pods.iter().filter_map(ResourceExt::uid))
    );
}
