//! What a platform's tenants may do, and what the platform's team sees.

use e2e::{API_VERSION, Namespace, lab, until};
use serde_json::{Value, json};

use crate::plugin::Plugin;

async fn bind(namespace: &Namespace, role: &str) {
    let (granted, user) = (format!("--clusterrole={role}"), format!("--user={role}"));
    namespace
        .kubectl(&["create", "rolebinding", role, &granted, &user])
        .await;
    until("the binding", async || {
        may(namespace, role, "list etcdclusters").await
    })
    .await;
}

async fn may(namespace: &Namespace, user: &str, request: &str) -> bool {
    let line = format!("auth can-i --as={user} {request}");
    namespace
        .try_kubectl(&Vec::from_iter(line.split(' ')), "")
        .await
        .is_ok()
}

#[tokio::test]
async fn the_usual_roles_cover_every_kind() {
    let namespace = Namespace::create().await;
    for role in ["admin", "edit", "view"] {
        bind(&namespace, role).await;
        for crd in api::crds() {
            let kind = crd["spec"]["names"]["plural"].as_str().unwrap();
            assert!(may(&namespace, role, &format!("list {kind}")).await);
            let creates = may(&namespace, role, &format!("create {kind}")).await;
            assert_eq!(
                creates,
                role != "view" && kind != "etcdmembers",
                "{role} {kind}"
            );
        }
        assert_eq!(
            may(&namespace, role, "delete etcdmembers").await,
            role != "view"
        );
        assert!(!may(&namespace, role, "patch etcdclusters --subresource=status").await);
    }
}

#[tokio::test]
async fn the_admission_policy_confines_what_tenants_run() {
    let namespace = Namespace::create().await;
    let sidecar = json!({"spec": {"containers": [lab::sleeper("side", "1000")]}});
    let old = namespace
        .apply_cluster("old", json!({"replicas": 0, "podTemplate": sidecar}))
        .await;
    bind(&namespace, "edit").await;
    let values = json!({"admissionPolicy": {
        "enabled": true, "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
        "allowedServiceAccounts": ["backups"], "exemptGroups": ["platform"],
    }});
    let chart = format!("{}/charts/etcd-operator", lab::variable("ROOT"));
    let args = [
        "template",
        "etcd-operator",
        &chart,
        "-n",
        lab::OPERATOR_NAMESPACE,
        "--values=-",
        "--show-only=templates/admission-policy.yaml",
    ];
    let policy = lab::try_run("helm", &args, &values.to_string())
        .await
        .unwrap();
    namespace
        .try_kubectl(&["apply", "--filename=-"], &policy)
        .await
        .unwrap();

    let try_as = async |group: &str, kind: &str, spec: &Value| {
        let mut manifest = namespace.cluster("new", spec.clone()).manifest;
        if kind != "EtcdCluster" {
            manifest = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "new"}, "spec": spec});
            manifest["spec"]["clusterRef"] = json!({"name": "old"});
        }
        let args = [
            "apply",
            "--as=edit",
            "--as-group",
            group,
            "--dry-run=server",
            "--filename=-",
        ];
        namespace.try_kubectl(&args, &manifest.to_string()).await
    };
    let store =
        |account: &str| json!({"s3": {"bucket": "b", "key": "k", "serviceAccountName": account}});
    let host_path = json!({"spec": {"volumes": [{"name": "host", "hostPath": {"path": "/"}}]}});
    until("the policy to be in force", async || {
        try_as("tenants", "EtcdCluster", &json!({"podTemplate": sidecar}))
            .await
            .is_err()
    })
    .await;
    for (kind, spec, words) in [
        (
            "EtcdCluster",
            json!({"podTemplate": sidecar}),
            "only these fields",
        ),
        (
            "EtcdCluster",
            json!({"backup": {"destination": store(""), "podTemplate": host_path}}),
            "only these fields",
        ),
        (
            "EtcdSnapshot",
            json!({"podTemplate": {"spec": {"serviceAccountName": "other"}}}),
            "only these fields",
        ),
        (
            "EtcdCluster",
            json!({"imageRepository": "example.com/mine"}),
            "imageRepository is not allowed",
        ),
        (
            "EtcdCluster",
            json!({"bootstrap": {"restore": {"source": store("other")}}}),
            "serviceAccountName is not allowed",
        ),
        (
            "EtcdCluster",
            json!({"backup": {"destination": store(""), "copies": [{"gcs": {"bucket": "b", "serviceAccountName": "other"}}]}}),
            "serviceAccountName is not allowed",
        ),
        (
            "EtcdKeyRestore",
            json!({"clusterID": "1", "prefix": "/", "fromBackup": {"source": {"azure": {"account": "a", "container": "c", "key": "k", "serviceAccountName": "other"}}}}),
            "serviceAccountName is not allowed",
        ),
        (
            "EtcdRecovery",
            json!({"clusterID": "1", "fromBackup": {"source": store("other")}}),
            "serviceAccountName is not allowed",
        ),
    ] {
        let refusal = try_as("tenants", kind, &spec).await.unwrap_err();
        assert!(refusal.contains(words), "{spec}: {refusal}");
        try_as("platform", kind, &spec).await.unwrap();
    }
    let placed = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"nodeSelector": {"kubernetes.io/os": "linux"}}});
    try_as(
        "tenants",
        "EtcdCluster",
        &json!({"podTemplate": placed, "backup": {"destination": store("backups")}}),
    )
    .await
    .unwrap();
    // What was there before stays, and the operator goes on copying it.
    namespace
        .kubectl(&[
            "patch",
            "--as=edit",
            "etcdcluster",
            "old",
            "--type=merge",
            "-p",
            r#"{"spec":{"replicas":1}}"#,
        ])
        .await;
    old.ready().await;
    namespace
        .try_kubectl(&["delete", "--filename=-"], &policy)
        .await
        .unwrap();
}

#[tokio::test]
async fn another_namespaces_cluster_is_joined_only_with_its_consent() {
    let (home, away) = (Namespace::create().await, Namespace::create().await);
    let (owner, ledger) = home
        .running(json!({"replicas": 1, "version": lab::version("3.7")}))
        .await;
    let join =
        json!({"endpoints": [format!("http://{}:2379", owner.service_address().await.unwrap())]});
    let spec = json!({"replicas": 1, "version": lab::version("3.7"), "bootstrap": {"join": join}});
    for namespace in [&home, &away] {
        let mut greedy = spec.clone();
        greedy["externalMembers"] = json!({"retire": owner.member_names().await});
        let guest = namespace.apply_cluster("greedy", greedy).await;
        assert!(
            guest
                .reason("Ready", "JoinNotAllowed")
                .await
                .contains("externalMembers")
        );
        assert!(
            guest.volumes().await.is_empty() && guest.status().await.external_members.is_empty()
        );
        namespace
            .kubectl(&["delete", "etcdcluster", "greedy"])
            .await;
    }
    let guest = away.apply_cluster("guest", spec).await;
    guest.reason("Ready", "JoinNotAllowed").await;
    owner.audit(&ledger).await;
    owner.edit(json!({"externalMembers": {}})).await;
    assert_eq!(
        guest.ready().await.cluster_id,
        owner.status().await.cluster_id
    );
    guest.audit(&ledger).await;
    away.kubectl(&["delete", "etcdcluster", "guest"]).await;
}

#[tokio::test]
async fn the_fleet_fits_on_one_screen_and_a_plan_names_mistakes() {
    let namespace = Namespace::create().await;
    let (plugin, bucket) = (
        Plugin::install(&namespace),
        e2e::Bucket::create(&namespace).await,
    );
    let backup = json!({"destination": bucket.at(""), "schedule": "@yearly"});
    let cluster = namespace
        .apply_cluster(
            "etcd",
            json!({"replicas": 1, "tls": e2e::pki::managed(), "backup": backup}),
        )
        .await;
    let broken = namespace
        .apply_cluster(
            "broken",
            json!({"tls": {"peer": {"secretRef": {"name": "missing"}}}}),
        )
        .await;
    broken.phase("Blocked").await;
    cluster.backed_up().await;
    cluster.ready().await;
    let (screen, version) = (plugin.run("status -A").await, lab::version("3.6"));
    let line = |name: &str| {
        let mut all = screen
            .lines()
            .map(|it| Vec::from_iter(it.split_whitespace()));
        all.find(|it| it[..2] == [&namespace.name, name])
            .unwrap()
            .join(" ")
    };
    for words in ["Running 1/1", &version, "KiB 0%", "s ago in 89d"] {
        assert!(line("etcd").contains(words), "{screen}");
    }
    assert!(
        line("broken").contains("Blocked 0/3") && line("broken").contains("SecretNotFound"),
        "{screen}"
    );
    assert!(plugin.json("status -A").await[0]["phase"].is_string());
    let wide = namespace
        .kubectl(&["get", "etcdcluster", "etcd", "-o", "wide"])
        .await;
    let wide = Vec::from_iter(wide.split_whitespace()).join(" ");
    assert!(
        wide.starts_with("NAME VERSION REPLICAS READY PHASE AGE RUNNING LAST BACKUP LEADER"),
        "{wide}"
    );
    assert!(
        wide.matches(&version).count() == 2 && wide.ends_with("voters are ready"),
        "{wide}"
    );

    for (field, value, words) in [
        (
            "backup",
            json!({"destination": {"s3": {"bucket": "s3://b/p"}}}),
            "only the bucket's name",
        ),
        (
            "storage",
            json!({"size": "10Mi"}),
            "spec.storage.size is 10Mi",
        ),
        (
            "storage",
            json!({"storageClassName": "fast"}),
            "no StorageClass fast",
        ),
        (
            "resources",
            json!({"limits": {"memory": "512m"}}),
            "thousandths of a byte",
        ),
        (
            "resources",
            json!({"limits": {"memory": "8Mi"}}),
            "too little for etcd",
        ),
        (
            "options",
            json!({"quotaBackendBytes": 8}),
            "the quota is in bytes",
        ),
    ] {
        for target in [&cluster, &namespace.cluster("new", json!({}))] {
            let (forecast, code) = plugin.plan(target, field, value.clone()).await;
            assert!(
                forecast["message"].as_str().unwrap().contains(words) && code == "1",
                "{forecast}"
            );
        }
    }
}
