use e2e::{Namespace, lab, pause};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::status::metrics;

#[tokio::test]
async fn a_confined_operator_serves_only_its_namespaces() {
    lab::reset().await;
    let (inside, outside) = (Namespace::create().await, Namespace::create().await);
    let watch = format!("watchNamespaces={{{},default}}", inside.name);
    lab::install_operator(&[
        &watch,
        "log.format=json",
        "etcdImageRepository=mirror.invalid/etcd",
    ])
    .await;
    let (repository, version) = ("mirror.invalid/etcd", lab::version("3.6"));
    let etcd = format!(
        "{}/3.6/etcd:/usr/local/bin/etcd",
        lab::variable("ETCD_BINARIES")
    );
    lab::control(&["image", &format!("{repository}:v{version}"), &etcd]).await;

    let ignored = outside.apply_cluster("etcd", json!({})).await;
    let (cluster, ledger) = inside.running(json!({})).await;
    cluster.audit(&ledger).await;
    assert!(
        cluster.pods().await[0].spec.as_ref().unwrap().containers[0]
            .image
            .as_ref()
            .unwrap()
            .starts_with(repository)
    );
    assert!(ignored.members().await.is_empty());
    assert!(
        !lab::run("kubectl", &["get", "clusterrolebindings"])
            .await
            .contains("etcd-operator")
    );
    let log = lab::run(
        "kubectl",
        &[
            "logs",
            "-n",
            lab::OPERATOR_NAMESPACE,
            &lab::leading_operator().await.name_any(),
        ],
    )
    .await;
    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        lines.iter().any(|line| line["reason"] == "Founding"),
        "{log}"
    );

    // Another operator, with other settings, restarts no member.
    let pods = cluster.pod_uids().await;
    lab::install_operator(&[]).await;
    ignored.ready().await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.pod_uids().await, pods);
}

#[tokio::test]
async fn the_operator_is_healthy_beside_a_sick_cluster_and_hands_its_lease_back() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let member = cluster.member_names().await.remove(0);
    cluster.signal(&member, "STOP").await;
    cluster.phase("QuorumLost").await;
    let pod = lab::leading_operator().await.name_any();
    let get = async |port: u16, path: &str| {
        let url = format!(
            "/api/v1/namespaces/{}/pods/{pod}:{port}/proxy/{path}",
            lab::OPERATOR_NAMESPACE
        );
        lab::run("kubectl", &["get", "--raw", &url]).await
    };
    assert_eq!(
        [get(8081, "healthz").await, get(8081, "readyz").await],
        ["ok\n", "ok\n"]
    );
    assert!(
        get(8080, "metrics")
            .await
            .contains("etcd_operator_reconciles_total{kind=\"EtcdCluster\"")
    );

    lab::stop_operator().await;
    let leases = Api::<Lease>::namespaced(namespace.client.clone(), lab::OPERATOR_NAMESPACE);
    let lease = leases
        .get("aa20b3a9.etcd-operator.cozystack.io")
        .await
        .unwrap();
    assert_eq!(lease.spec.unwrap().holder_identity, None);
    // With no operator, a member that restarts comes back into the Service.
    cluster.signal(&member, "KILL").await;
    pause(1).await;
    ledger.advance().await;
    lab::install_operator(&[]).await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn killing_the_operator_in_mid_step_leaves_no_learner() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let mut rng = fastrand::Rng::with_seed(10);
    for (replicas, longest_millis) in [(5, 9000), (1, 900)] {
        cluster.scale(replicas).await;
        for _ in 0..2 {
            tokio::time::sleep(std::time::Duration::from_millis(rng.u64(..longest_millis))).await;
            lab::kill_operator().await;
            // A new Pod, so that the kubelet's back-off does not grow, and a lease that is free.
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
            lab::leading_operator().await;
        }
        cluster.audit(&ledger).await;
    }
}

#[tokio::test]
async fn a_frozen_leader_that_thaws_takes_no_step_twice() {
    lab::reset().await;
    lab::install_operator(&["replicaCount=2"]).await;
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 5})).await;
    let frozen = lab::leading_operator().await;
    cluster.scale(3).await;
    lab::signal(&frozen, "STOP").await.unwrap();
    e2e::until("another leader", async || {
        lab::leading_operator().await.name_any() != frozen.name_any()
    })
    .await;
    cluster.ready().await;
    let ids = cluster.member_ids().await;
    lab::signal(&frozen, "CONT").await.unwrap();

    let name = frozen.name_any();
    e2e::until("the thawed operator to stand by", async || {
        let metrics = metrics(&name).await;
        metrics.contains("etcd_operator_leader 0") && !metrics.contains("etcd_cluster=")
    })
    .await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.member_ids().await, ids);
    assert!(
        namespace.notes("MemberRemoved").await.len() <= 2
            && namespace.notes("MemberCreated").await.is_empty()
    );

    // The same process leads again when the other one fails.
    let other = lab::leading_operator().await;
    lab::signal(&other, "STOP").await.unwrap();
    cluster.scale(2).await;
    cluster.audit(&ledger).await;
    let leader = lab::leading_operator().await;
    lab::signal(&other, "CONT").await.unwrap();
    assert_eq!(leader.name_any(), name);
    assert_eq!(lab::process(leader), lab::process(frozen));
}

/// Gives a field of the installed CRD another type, as a different release might.
async fn declare_suspend_as(kind: &str) {
    let name = "crd/etcdclusters.etcd-operator.cozystack.io";
    let crd = lab::run("kubectl", &["get", name, "--output=json"]).await;
    let mut crd: Value = serde_json::from_str(&crd).unwrap();
    crd["metadata"]
        .as_object_mut()
        .unwrap()
        .remove("resourceVersion");
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"]["properties"]["suspend"]["type"] = kind.into();
    // Under another name, this would conflict with the next upgrade of the chart.
    let apply = [
        "apply",
        "--server-side",
        "--field-manager=helm",
        "--filename=-",
    ];
    lab::try_run("kubectl", &apply, &crd.to_string())
        .await
        .unwrap();
}

#[tokio::test]
async fn an_undecodable_cluster_and_a_frozen_one_hold_up_no_other() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let frozen = namespace
        .apply_cluster("frozen", json!({"replicas": 1}))
        .await;
    frozen.ready().await;
    frozen.signal(&frozen.member_names().await[0], "STOP").await;

    declare_suspend_as("string").await;
    let odd = namespace.cluster("odd", json!({"replicas": 1, "suspend": "maybe"}));
    let manifest = odd.manifest.to_string();
    e2e::until("the API server to take the odd value", async || {
        namespace
            .try_kubectl(&["create", "--filename=-"], &manifest)
            .await
            .is_ok()
    })
    .await;
    declare_suspend_as("boolean").await;
    let wait = "--for=jsonpath={.status.conditions[0].reason}=Undecodable";
    namespace
        .kubectl(&["wait", wait, "--timeout=4m", "etcdcluster/odd"])
        .await;

    // A new operator meets the object in its first list.
    lab::stop_operator().await;
    lab::install_operator(&[]).await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    assert!(odd.pods().await.is_empty());
    odd.edit(json!({"suspend": null})).await;
    odd.ready().await;
    frozen.signal(&frozen.member_names().await[0], "CONT").await;
    frozen.ready().await;
    cluster.audit(&ledger).await;
}
