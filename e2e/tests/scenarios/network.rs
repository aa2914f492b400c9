//! The client Service, the budget, the NetworkPolicies and the keys of connection Secrets.

use std::collections::{BTreeMap, BTreeSet};

use e2e::{API_VERSION, Bucket, Namespace, lab, pki, until};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use serde_json::json;

#[tokio::test]
async fn the_service_the_budget_and_the_secrets_follow_the_spec() {
    let namespace = Namespace::create().await;
    let keys = json!({"etcd-client.crt": "tls.crt", "etcd-client.key": "tls.key", "ca.pem": "ca.crt", "URL": "endpoints"});
    let exposed = json!({
        "type": "LoadBalancer", "annotations": {"lb": "internal"}, "labels": {"a": "b"}, "trafficDistribution": "PreferClose",
        "loadBalancerClass": "example.com/lb", "loadBalancerSourceRanges": [" 10.0.0.0/8"],
    });
    let spec = json!({"tls": pki::managed(), "clientService": exposed, "connectionSecret": {"extraKeys": keys}});
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.audit(&ledger).await;
    let service = async || namespace.get::<Service>("etcd-client").await.unwrap();
    let (found, secret) = (service().await, namespace.secret("etcd-connection").await);
    assert_eq!(
        (&*found.annotations()["lb"], &*found.labels()["a"]),
        ("internal", "b")
    );
    for field in ["type", "trafficDistribution", "loadBalancerClass"] {
        assert_eq!(json!(found.spec)[field], exposed[field]);
    }
    assert_eq!(
        json!(found.spec)["loadBalancerSourceRanges"],
        json!(["10.0.0.0/8"])
    );
    for (copy, original) in keys.as_object().unwrap() {
        assert_eq!(secret[copy], secret[original.as_str().unwrap()]);
    }
    assert!(namespace.get::<PodDisruptionBudget>("etcd").await.is_some());

    let pods = cluster.pod_uids().await;
    cluster.edit(json!({"clientService": null, "connectionSecret": null, "disruptionBudget": {"enabled": false}, "auth": {"enabled": true}})).await;
    let user = json!({"clusterRef": {"name": "etcd"}, "secretTemplate": {"extraKeys": {"ETCD_PASSWORD": "password", "client.crt": "tls.crt"}}});
    namespace.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdUser", "metadata": {"name": "app"}, "spec": user})).await;
    until("the copies in the user's Secret", async || {
        let secret = namespace.secret("app-credentials").await;
        secret.get("ETCD_PASSWORD") == Some(&secret["password"])
            && secret.get("client.crt") == Some(&secret["tls.crt"])
    })
    .await;
    cluster.ready().await;
    let closed = service().await;
    assert!(!closed.annotations().contains_key("lb"));
    assert_eq!(
        (closed.uid(), closed.spec.unwrap().type_.unwrap()),
        (found.uid(), "ClusterIP".into())
    );
    assert!(namespace.get::<PodDisruptionBudget>("etcd").await.is_none());
    assert!(
        !namespace
            .secret("etcd-connection")
            .await
            .contains_key("URL")
    );
    assert_eq!(cluster.pod_uids().await, pods);
}

struct Party {
    namespace: String,
    labels: BTreeMap<String, String>,
}

fn selects(selector: &LabelSelector, labels: &BTreeMap<String, String>) -> bool {
    Selector::try_from(selector.clone())
        .unwrap()
        .matches(labels)
}

fn admits(
    policy: &NetworkPolicy,
    peers: &Option<Vec<NetworkPolicyPeer>>,
    ports: &Option<Vec<NetworkPolicyPort>>,
    other: &Party,
    port: i32,
) -> bool {
    let names = |peer: &NetworkPolicyPeer| {
        let of_namespace = [(
            "kubernetes.io/metadata.name".into(),
            other.namespace.clone(),
        )]
        .into();
        let is_there = match &peer.namespace_selector {
            Some(selector) => selects(selector, &of_namespace),
            None => policy.namespace().unwrap() == other.namespace,
        };
        is_there
            && peer
                .pod_selector
                .iter()
                .all(|it| selects(it, &other.labels))
    };
    peers.iter().all(|it| it.iter().any(names))
        && ports
            .iter()
            .all(|it| it.iter().any(|it| it.port == Some(IntOrString::Int(port))))
}

/// By Kubernetes' rules, in a namespace that denies everything else. Other namespaces deny nothing.
fn may_dial(policies: &[NetworkPolicy], from: &Party, to: &Party, port: i32) -> bool {
    let each = policies.iter().map(|it| (it, it.spec.as_ref().unwrap()));
    let over = |party: &Party| {
        let selecting = each.clone().filter(|(policy, spec)| {
            policy.namespace().unwrap() == party.namespace
                && selects(spec.pod_selector.as_ref().unwrap(), &party.labels)
        });
        Vec::from_iter(selecting)
    };
    let is_elsewhere = |party: &Party| party.namespace != policies[0].namespace().unwrap();
    let may_leave = over(from).iter().any(|(policy, spec)| {
        spec.egress
            .iter()
            .flatten()
            .any(|it| admits(policy, &it.to, &it.ports, to, port))
    });
    let may_enter = over(to).iter().any(|(policy, spec)| {
        spec.ingress
            .iter()
            .flatten()
            .any(|it| admits(policy, &it.from, &it.ports, from, port))
    });
    (may_leave || is_elsewhere(from)) && (may_enter || is_elsewhere(to))
}

/// The lab enforces no policy, so they are held to the manual's table, with the real Pods' labels.
#[tokio::test]
async fn the_policies_allow_the_flows_of_the_manual_and_no_other_way_in() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let peers = |name: &str| json!([{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}, "podSelector": {"matchLabels": {}}}]);
    let spec = json!({
        "replicas": 1, "networkPolicy": {"clients": peers("client"), "monitoring": peers("monitor")},
        "backup": {"destination": bucket.at(""), "schedule": "@yearly", "continuous": {}, "verify": {}},
    });
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.reason("BackupHealthy", "Verified").await;
    cluster.audit(&ledger).await;
    drop(ledger);
    let of_pod = |pod: Pod| Party {
        namespace: pod.namespace().unwrap(),
        labels: pod.labels().clone(),
    };
    let named = async |name| of_pod(namespace.get(name).await.unwrap());
    let elsewhere = |name: &str| Party {
        namespace: name.into(),
        labels: BTreeMap::new(),
    };
    let job = namespace
        .list::<Job>("")
        .await
        .remove(0)
        .spec
        .unwrap()
        .template
        .metadata
        .unwrap();
    let mut parties = BTreeMap::from([
        ("Member", of_pod(cluster.pods().await.remove(0))),
        ("Operator", of_pod(lab::leading_operator().await)),
        (
            "Snapshot",
            Party {
                labels: job.labels.unwrap(),
                ..elsewhere(&namespace.name)
            },
        ),
        ("Change log", named("etcd-change-log").await),
        ("Drill", named("etcd-drill").await),
        ("Client", elsewhere("client")),
        ("Monitoring", elsewhere("monitor")),
    ]);
    let headless = namespace
        .get::<Service>("etcd")
        .await
        .unwrap()
        .spec
        .unwrap()
        .selector
        .unwrap();
    cluster
        .request_recovery("back", json!({"fromBackup": {}}))
        .await;
    let task = e2e::eventually("a recovery's Pod", async || {
        namespace.list(api::names::RECOVERY_LABEL).await.pop()
    })
    .await;
    parties.insert("Recovery", of_pod(task));

    let policies = namespace.list::<NetworkPolicy>("").await;
    let (page, member) = (
        std::fs::read_to_string(format!("{}/docs/network.md", lab::variable("ROOT"))).unwrap(),
        &parties["Member"],
    );
    let scaled = cluster.status().await.selector;
    for (name, party) in &parties {
        let row = page
            .lines()
            .find(|it| it.starts_with(&format!("| {name} |")))
            .unwrap();
        let [_, _, labels, ports, others, _] = Vec::from_iter(row.split('|'))[..] else {
            panic!("{row}")
        };
        for label in labels.split('`').skip(1).step_by(2) {
            let key = label.split('=').next().unwrap();
            assert!(party.labels.contains_key(key), "{name} has no {key}");
        }
        let needed = BTreeSet::from_iter(
            [2379, 2380, 2381]
                .into_iter()
                .filter(|it| ports.contains(&it.to_string())),
        );
        let allowed = BTreeSet::from_iter(
            [2379, 2380, 2381]
                .into_iter()
                .filter(|it| may_dial(&policies, party, member, *it)),
        );
        // These two share their policy with Pods that do read from members.
        let spare = ["Drill", "Recovery"].contains(name).then_some(2379);
        assert_eq!(allowed, needed.into_iter().chain(spare).collect(), "{name}");
        assert!(
            !others.contains("DNS") || may_dial(&policies, party, &elsewhere("kube-system"), 53),
            "{name}"
        );
        assert!(
            !others.contains("The store") || may_dial(&policies, party, &elsewhere("store"), 9000),
            "{name}"
        );
        let is_member = headless
            .iter()
            .all(|(key, value)| party.labels.get(key) == Some(value));
        assert_eq!(is_member, *name == "Member");
    }
    assert_eq!(
        scaled,
        Vec::from_iter(headless.iter().map(|(key, value)| format!("{key}={value}"))).join(",")
    );
    for stranger in [elsewhere("other"), elsewhere(lab::OPERATOR_NAMESPACE)] {
        assert!(
            [2379, 2380, 2381]
                .iter()
                .all(|it| !may_dial(&policies, &stranger, member, *it))
        );
    }
    assert!(!may_dial(&policies, member, &elsewhere("store"), 9000));

    namespace
        .kubectl(&[
            "patch",
            "networkpolicy",
            "etcd-members",
            "--type=merge",
            "-p",
            r#"{"spec":{"ingress":[{}]}}"#,
        ])
        .await;
    until("the drift to be undone", async || {
        let now = namespace.list::<NetworkPolicy>("").await;
        now.iter()
            .map(|it| &it.spec)
            .eq(policies.iter().map(|it| &it.spec))
    })
    .await;
    cluster.edit(json!({"networkPolicy": null})).await;
    until("the policies to go", async || {
        namespace.list::<NetworkPolicy>("").await.is_empty()
    })
    .await;
}
