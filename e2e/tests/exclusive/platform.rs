//! A platform that hosts many clusters: its own certificates, Services and schedule, and its operator's Pods.

use api::{EtcdDefragPolicy, EtcdMember};
use e2e::pki::{self, Authority};
use e2e::{API_VERSION, Access, Bucket, Namespace, lab, until};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt};
use serde_json::json;

/// New CAs, and certificates with only the names that such a platform's chart gives them.
async fn issue(namespace: &Namespace) -> Access {
    let host = format!("etcd.{}.svc", namespace.name);
    let names = [host.clone(), format!("*.{host}"), "localhost".into()];
    let (clients, peers) = (
        Authority::create("clients").await,
        Authority::create("peers").await,
    );
    for (authority, secret) in [(&clients, "server"), (&peers, "peer")] {
        let pair = authority
            .issue(secret, &names, "serverAuth,clientAuth", 30)
            .await;
        authority.put(namespace, secret, &pair).await;
    }
    let identity = clients.issue("root", &[], "clientAuth", 30).await;
    clients.put(namespace, "client", &identity).await;
    Access {
        host,
        ca: Some(clients.certificate),
        identity: Some(identity),
        login: None,
    }
}

#[tokio::test]
#[ignore = "long"]
async fn a_cluster_is_created_saved_deleted_and_restored() {
    lab::reset().await;
    lab::install_operator(&["defaults.whenDeleted=Delete"]).await;
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    issue(&namespace).await;
    namespace.add_second_service().await;
    let policy = json!({"clusterRef": {"name": "etcd"}, "schedule": "* * * * *", "rule": {"all": true}, "ttlSecondsAfterFinished": 60});
    namespace.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdDefragPolicy", "metadata": {"name": "etcd"}, "spec": policy})).await;
    let mut spec = json!({
        "tls": pki::supplied(), "storage": {"size": "4Gi"},
        "options": {"quotaBackendBytes": (4_i64 << 30) / 100 * 95, "autoCompactionMode": "periodic", "autoCompactionRetention": "5m"},
        "backup": {"destination": bucket.at("log"), "schedule": "@yearly", "continuous": {}},
    });
    let (cluster, ledger) = namespace.running(spec.clone()).await;
    cluster.backed_up().await;
    assert!(
        cluster
            .reason("CertificatesValid", "CertificateIncomplete")
            .await
            .contains("etcd-client.")
    );
    cluster.reason("SpaceAvailable", "WithinQuota").await;
    cluster
        .access()
        .await
        .put("by-the-headless-name")
        .await
        .unwrap();
    until("a defragmentation", async || {
        let status = namespace
            .get::<EtcdDefragPolicy>("etcd")
            .await
            .unwrap()
            .status;
        status.is_some_and(|it| it.last_successful_time.is_some())
    })
    .await;
    cluster.restart_each().await;
    let saved = ledger.so_far();
    drop(ledger);
    assert_eq!(
        cluster.snapshot("last", bucket.at("")).await.phase,
        "Complete"
    );

    namespace.kubectl(&["delete", "etcdcluster", "etcd"]).await;
    until("the volumes to go", async || {
        let left = namespace
            .kubectl(&[
                "get",
                "pvc",
                "--selector=app.kubernetes.io/instance=etcd",
                "--output=name",
            ])
            .await;
        left.is_empty()
    })
    .await;
    issue(&namespace).await;
    spec["bootstrap"] = json!({"restore": {"source": bucket.at("last.db")}});
    let restored = namespace.apply_cluster("etcd", spec).await;
    restored.backed_up().await;
    restored.audit(&saved).await;
    assert_eq!(namespace.notes("EarlierVolumes").await, [""; 0]);
}

#[tokio::test]
#[ignore = "long"]
async fn data_that_is_taken_up_is_announced_and_closed_to_the_old_clients() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let old = issue(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({"tls": pki::supplied()})).await;
    old.put("old").await.unwrap();
    let saved = ledger.so_far();
    drop(ledger);
    namespace
        .kubectl(&[
            "delete",
            "etcdcluster/etcd",
            "secret/server",
            "secret/peer",
            "secret/client",
            "--cascade=foreground",
        ])
        .await;

    namespace.apply(&cluster.manifest).await;
    cluster.reason("Ready", "SecretNotFound").await;
    cluster.reason("DataTakenUp", "EarlierVolumes").await;
    assert!(cluster.pods().await.is_empty());
    let new = issue(&namespace).await;
    until("the cluster to be available", async || {
        cluster.condition("Available").await.status == "True"
    })
    .await;
    let pods = cluster.pod_uids().await;
    cluster.audit(&saved).await;
    new.put("new").await.unwrap();
    Access {
        identity: old.identity,
        ..new
    }
    .put("old")
    .await
    .unwrap_err();
    assert_eq!(cluster.pod_uids().await, pods);
    assert_eq!(namespace.notes("EarlierVolumes").await.len(), 1);
}

#[tokio::test]
#[ignore = "long"]
async fn status_goes_on_while_the_operators_node_is_drained() {
    lab::reset().await;
    lab::install_operator(&[
        "replicaCount=2",
        "podLabels.team=db",
        "env[0].name=TZ,env[0].value=UTC",
    ])
    .await;
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let node = |pod: &Pod| pod.spec.clone().unwrap().node_name.unwrap();
    let operators = Api::<Pod>::namespaced(namespace.client.clone(), lab::OPERATOR_NAMESPACE);
    let leader = lab::leading_operator().await;
    let mut others = operators.list(&Default::default()).await.unwrap().items;
    others.retain(|it| it.uid() != leader.uid());
    assert_ne!(node(&others[0]), node(&leader));

    // With no node for a third Pod, only the standby can go on, and the budget must keep it.
    lab::run("kubectl", &["cordon", "node1", "node2", "node3"]).await;
    let drain = async |pod: &Pod, more: &str| {
        lab::try_run(
            "kubectl",
            &["drain", &node(pod), "--force", "--timeout=60s", more],
            "",
        )
        .await
    };
    let evicted = cluster
        .pods()
        .await
        .into_iter()
        .find(|it| node(it) == node(&leader))
        .unwrap();
    drain(&leader, "--delete-emptydir-data").await.unwrap();
    until("the status to show the missing member", async || {
        let member = namespace
            .get::<EtcdMember>(&evicted.name_any())
            .await
            .unwrap();
        cluster.status().await.ready_members == 2 && member.status.unwrap().role.is_empty()
    })
    .await;
    assert_eq!(lab::leading_operator().await.uid(), others[0].uid());
    let refusal = drain(&others[0], "--pod-selector=team=db")
        .await
        .unwrap_err();
    assert!(refusal.contains("disruption budget"), "{refusal}");
    lab::reset().await;
    cluster.audit(&ledger).await;
}
