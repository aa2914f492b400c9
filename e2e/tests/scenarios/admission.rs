use e2e::{API_VERSION, Namespace};
use serde_json::{Value, json};

async fn try_apply(namespace: &Namespace, manifest: &Value) -> Result<String, String> {
    namespace
        .try_kubectl(
            &["apply", "--dry-run=server", "--filename=-"],
            &manifest.to_string(),
        )
        .await
}

#[tokio::test]
async fn bad_specs_are_refused_with_the_fix() {
    let namespace = Namespace::create().await;
    let (secret, issuer) = (json!({"name": "s"}), json!({"name": "i"}));
    let restore = |source| json!({"bootstrap": {"restore": {"source": source}}});
    let s3 = json!({"endpoint": "e", "bucket": "b", "credentialsSecretRef": secret});
    let backup = |mut backup: Value| {
        backup
            .as_object_mut()
            .unwrap()
            .entry("destination")
            .or_insert(json!({"s3": s3}));
        json!({"backup": backup})
    };
    let towards =
        |restore| json!({"backup": {"destination": {"s3": s3}}, "bootstrap": {"restore": restore}});
    let cases = [
        (json!({"version": "3.6"}), "such as 3.6.18"),
        (
            json!({"maintenanceWindows": [{"schedule": "@daily", "duration": "59s"}]}),
            "at least 1m",
        ),
        (
            json!({"maintenanceWindows": [{"schedule": "Europe/Berlin 0 2 * * *", "duration": "1h"}]}),
            "CRON_TZ=",
        ),
        (
            json!({"clientService": {"loadBalancerClass": "a"}}),
            "need the type LoadBalancer",
        ),
        (
            json!({"clientService": {"type": "LoadBalancer", "loadBalancerSourceRanges": ["10.0.0.1"]}}),
            "/32",
        ),
        (
            json!({"connectionSecret": {"extraKeys": {"tls.crt": "ca.crt"}}}),
            "the new key first",
        ),
        (
            json!({"connectionSecret": {"extraKeys": {"a.crt": "tls.key"}}}),
            "another ending",
        ),
        (
            json!({"tls": {"peer": {"certManager": {"issuerRef": {"name": "i", "kind": "AWSPCAIssuer"}}}}}),
            "group of an external issuer",
        ),
        (
            json!({"imageRepository": "mirror:5000/etcd:v3"}),
            "without a tag",
        ),
        (
            json!({"defrag": {"schedule": "0 0 3 * * *"}}),
            "five cron fields",
        ),
        (
            json!({"defrag": {"rule": {"all": true, "freeSpaceAbove": "1Gi"}}}),
            "all takes every member",
        ),
        (
            json!({"defrag": {"rule": {"minReclaim": "1Mi"}}}),
            "set that too",
        ),
        (
            json!({"defrag": {"rule": {"freeSpaceAbove": 0}}}),
            "above 0",
        ),
        (
            json!({"defrag": {"rule": {"quotaUsageAbove": "80"}}}),
            "such as 80%",
        ),
        (
            json!({"defrag": {"rule": {"quotaUsageAbove": "80%", "minReclaim": "2Gi", "freeSpaceAbove": "1Gi"}}}),
            "lower the one",
        ),
        (json!({"version": "3.4.30"}), "3.5, 3.6 or 3.7"),
        (json!({"version": "3.5.2"}), "use a later 3.5"),
        (json!({"replicas": -1}), "greater than or equal to 0"),
        (json!({"replicas": 300}), "use 3, 5 or 7"),
        (
            json!({"storage": {"size": "8GB"}}),
            "such as 500m, 512Mi or 8Gi",
        ),
        (json!({"storage": {"size": 8}}), "give it a unit"),
        (
            json!({"storage": {"growUpTo": 50}}),
            "with a unit such as 50Gi",
        ),
        (
            json!({"storage": {"growUpTo": "50GB"}}),
            "write a Kubernetes quantity",
        ),
        (
            json!({"storage": {"medium": "Memory", "growUpTo": "2Gi"}}),
            "remove growUpTo",
        ),
        (
            json!({"storage": {"medium": "Memory", "size": "64Mi"}}),
            "128Mi or more",
        ),
        (
            json!({"storage": {"medium": "Memory"}, "replicas": 0}),
            "keep replicas above 0",
        ),
        (
            json!({"storage": {"medium": "Memory"}, "bootstrap": {"restore": {"source": {"pvc": {"claimName": "c", "subPath": "f"}}}}}),
            "a restore needs a volume",
        ),
        (
            json!({"resources": {"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}}}),
            "lower the one or raise the other",
        ),
        (
            json!({"resources": {"limits": {"cpu": "lots"}}}),
            "write a Kubernetes quantity",
        ),
        (
            json!({"options": {"autoCompactionRetention": "1d"}}),
            "such as 30m",
        ),
        (
            json!({"options": {"autoCompactionMode": "revision", "autoCompactionRetention": "1h"}}),
            "as a number of revisions",
        ),
        (
            json!({"resources": {"claims": [{"name": "gpu"}]}}),
            "remove claims",
        ),
        (
            json!({"options": {"snapshotCount": 0}}),
            "greater than or equal to 1",
        ),
        (
            json!({"repair": {"unreachableAfter": "10"}}),
            "with its unit",
        ),
        (
            json!({"additionalMetadata": {"labels": {"a b": "c"}}}),
            "example.com/name",
        ),
        (
            json!({"additionalMetadata": {"labels": {"a": "b c"}}}),
            "use an annotation",
        ),
        (
            json!({"auth": {"enabled": true, "rootCredentialsSecretRef": secret}}),
            "set tls.client",
        ),
        (
            json!({"auth": {}, "tls": {"client": {"serverSecretRef": secret}}}),
            "set auth.enabled to true or false",
        ),
        (
            json!({"tls": {"client": {}}}),
            "exactly one of serverSecretRef, certManager and",
        ),
        (
            json!({"tls": {"client": {"certManager": {"serverIssuerRef": issuer}, "operatorClientSecretRef": secret}}}),
            "use certManager.operatorClientIssuerRef",
        ),
        (
            json!({"tls": {"peer": {"secretRef": secret, "certManager": {"issuerRef": issuer}}}}),
            "exactly one of secretRef, certManager and",
        ),
        (
            json!({"tls": {"client": {"managed": {}, "operatorClientSecretRef": secret}}}),
            "remove operatorClientSecretRef",
        ),
        (
            json!({"tls": {"client": {"managed": {"extraNames": ["https://etcd:2379"]}}}}),
            "without a scheme",
        ),
        (
            json!({"tls": {"peer": {"managed": {"duration": "90"}}}}),
            "with its unit",
        ),
        (backup(json!({"schedule": "hourly"})), "five cron fields"),
        (
            backup(json!({"retention": {"maxAge": "0d"}})),
            "an age above 0",
        ),
        (backup(json!({"folder": "../a"})), "a plain path"),
        (
            backup(json!({"continuous": {"flushInterval": "1"}})),
            "from 100ms to 5m",
        ),
        (
            backup(json!({"continuous": {"flushInterval": "10ms"}})),
            "from 100ms to 5m",
        ),
        (
            backup(json!({"destination": {"pvc": {"claimName": "c"}}, "continuous": {}})),
            "needs a bucket",
        ),
        (
            backup(json!({"encryption": {"recipients": ["ssh-rsa AAAA"]}})),
            "one age public key",
        ),
        (
            backup(
                json!({"encryption": {"recipients": [format!("age1{}", "q".repeat(58))]}, "verify": {}}),
            ),
            "a drill must decrypt",
        ),
        (
            json!({"repair": {"onQuorumLoss": "RestoreLatestBackup"}}),
            "needs backup",
        ),
        (json!({"bootstrap": {"restore": {}}}), "needs a source"),
        (
            towards(json!({"target": {"time": "2026-12-25T09:00:00"}})),
            "with its zone",
        ),
        (
            towards(json!({"target": {"time": "2026-12-25T09:00:00Z", "revision": 7}})),
            "only one of",
        ),
        (
            towards(json!({"target": {"revision": 7}, "ifNoBackup": "StartEmpty"})),
            "expects a backup",
        ),
        (restore(json!({})), "exactly one of s3, gcs, azure and pvc"),
        (
            restore(json!({"gcs": {"bucket": "gs://backups", "key": "k"}})),
            "only the bucket's name",
        ),
        (
            restore(json!({"gcs": {"bucket": "backups"}})),
            "set gcs.key",
        ),
        (
            restore(
                json!({"azure": {"account": "acme.blob.core.windows.net", "container": "c", "key": "k"}}),
            ),
            "only the account's name",
        ),
        (
            restore(json!({"azure": {"account": "acme", "container": "c/etcd", "key": "k"}})),
            "only the container's name",
        ),
        (restore(json!({"s3": s3})), "set s3.key"),
        (
            restore(json!({"pvc": {"claimName": "c"}})),
            "set pvc.subPath",
        ),
        (
            restore(json!({"pvc": {"claimName": "c", "subPath": "../f"}})),
            "remove '..'",
        ),
    ];
    for (spec, fix) in cases {
        let refusal = try_apply(
            &namespace,
            &namespace.cluster("etcd", spec.clone()).manifest,
        )
        .await
        .expect_err(&spec.to_string());
        assert!(refusal.contains(fix), "{spec}: {refusal}");
    }
    for name in ["1st", "a.b", &"a".repeat(57)] {
        let refusal = try_apply(&namespace, &namespace.cluster(name, json!({})).manifest)
            .await
            .unwrap_err();
        assert!(refusal.contains("at most 56"), "{refusal}");
    }
    let spec = json!({"clusterRef": {}, "destination": {"s3": s3}});
    let snapshot = json!({"apiVersion": API_VERSION, "kind": "EtcdSnapshot", "metadata": {"name": "s"}, "spec": spec});
    assert!(
        try_apply(&namespace, &snapshot)
            .await
            .unwrap_err()
            .contains("set name to an EtcdCluster")
    );
}

#[tokio::test]
async fn bad_edits_are_refused_with_the_fix() {
    let namespace = Namespace::create().await;
    let tls = json!({"client": {"serverSecretRef": {"name": "s"}}});
    let auth = json!({"enabled": true, "rootCredentialsSecretRef": {"name": "s"}});
    namespace
        .apply_cluster(
            "etcd",
            json!({"storage": {"size": "2Gi"}, "tls": tls, "auth": auth}),
        )
        .await;
    let edit = async |spec: &Value| {
        let patch = json!({"spec": spec}).to_string();
        namespace
            .try_kubectl(
                &[
                    "patch",
                    "etcdcluster",
                    "etcd",
                    "--dry-run=server",
                    "--type=merge",
                    "-p",
                    &patch,
                ],
                "",
            )
            .await
    };
    for (spec, fix) in [
        (
            json!({"repair": {"onQuorumLoss": "StartEmpty"}}),
            "only for Memory",
        ),
        (
            json!({"storage": {"medium": "Memory"}}),
            "medium cannot change",
        ),
        (
            json!({"tls": null, "auth": {"allowPlaintext": true}}),
            "set tls.client.allowPlaintext to true, move the clients",
        ),
        (
            json!({"tls": {"client": {"allowPlaintext": true}}}),
            "passwords in the clear",
        ),
        (json!({"auth": null}), "cannot be turned off"),
    ] {
        let refusal = edit(&spec).await.expect_err(&spec.to_string());
        assert!(refusal.contains(fix), "{spec}: {refusal}");
    }
    namespace
        .apply_cluster("plain", json!({"replicas": 0}))
        .await;
    let at_once = namespace.cluster("plain", json!({"replicas": 0, "tls": e2e::pki::managed()}));
    let refusal = try_apply(&namespace, &at_once.manifest).await.unwrap_err();
    assert!(refusal.contains("with allowPlaintext: true"), "{refusal}");
    edit(&json!({"storage": {"size": 3_000_000_000_u64}, "tls": {"client": {"serverSecretRef": {"name": "other"}}}})).await.unwrap();
    assert!(
        namespace
            .kubectl(&["explain", "etcdcluster.spec.replicas"])
            .await
            .contains("0 pauses")
    );
}

#[tokio::test]
async fn the_longest_name_works() {
    let namespace = Namespace::create().await;
    let cluster = namespace
        .apply_cluster(&"a".repeat(56), json!({"replicas": 2}))
        .await;
    cluster.ready().await;
    cluster.audit(&e2e::Ledger::start(&cluster).await).await;
}
