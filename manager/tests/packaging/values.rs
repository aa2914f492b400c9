//! The chart's values and their schema.

use serde_json::{Value, json};

use crate::{find, read, render};

const MONITORING: &str = "--set=monitoring.serviceMonitor.enabled=true,monitoring.podMonitor.enabled=true,\
                          monitoring.rules.enabled=true,monitoring.dashboard.enabled=true";

fn kinds(objects: &[Value]) -> Vec<&str> {
    let mut kinds = Vec::from_iter(objects.iter().map(|it| it["kind"].as_str().unwrap()));
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}

#[test]
fn a_typo_is_refused_by_name() {
    for (setting, named) in [
        ("watchNamespace=a", "watchNamespace"),
        ("image.repo=a", "repo"),
        ("image.pullPolicy=always", "pullPolicy"),
        ("log.level=verbose", "level"),
        ("pods.user=nobody", "user"),
        ("defaults.whenDeleted=Keep", "whenDeleted"),
        ("admissionPolicy.allowedFields={a}", "allowedFields"),
        ("shard=a_b,watchNamespaces={a}", "shard"),
        ("shard=east", "watchNamespaces"),
        ("replicaCount=-1", "replicaCount"),
        ("resources.limit.memory=1Gi", "limit"),
        ("monitoring.rules.enable=true", "enable"),
        ("monitoring.interval=30", "interval"),
        (
            "monitoring.rules.enabled=true,monitoring.rules.disabled={Nothing}",
            "Nothing",
        ),
    ] {
        let error = render(&[&format!("--set={setting}")]).unwrap_err();
        assert!(error.contains(named), "{setting}: {error}");
    }
}

#[test]
fn values_are_taken_in_every_form_that_people_give() {
    for (flag, expected) in [
        ("--set=watchNamespaces={a,b}", "--watch-namespace=a,b"),
        (r"--set=watchNamespaces=a\, b", "--watch-namespace=a,b"),
        ("--set=watchNamespaces=123", "--watch-namespace=123"),
        ("--set=watchNamespaces=null", "--watch-namespace=\""),
        ("--set-json=watchNamespaces={}", "--watch-namespace=\""),
        ("--set=shard=0,watchNamespaces={a}", "--shard=0"),
        ("--set=shard=East,watchNamespaces={a}", "--shard=east"),
        ("--set=image.tag=1234567", "etcd-operator:1234567"),
        ("--set=pods.user=none,pods.group=", "--pod-group=none"),
        ("--set-string=pods.user=1000", "--pod-user=1000"),
        ("--set-json=pods.user=1000680000", "--pod-user=1000680000"),
        ("--set=pods=null,monitoring=null", "--pod-user=65532"),
        ("--set-string=replicaCount=2", "\"replicas\":2"),
        ("--set-string=maxConcurrentDisruptions=2", "disruptions=2"),
        ("--set=log.level=DEBUG,log.format=console", "level=DEBUG"),
        (
            "--set=resources=null,tolerations=null",
            "\"resources\":null",
        ),
        ("--set=log.level=null", "--log-level=info"),
        ("--set=defaults=null,rbac=null", "when-deleted=Retain"),
        ("--set=defaults.whenDeleted=delete", "when-deleted=delete"),
        ("--set=podLabels.team=1", r#""team":"1""#),
        ("--set=podAnnotations.a=true", r#""a":"true""#),
        ("--set=priorityClassName=high", r#"ClassName":"high""#),
        ("--set=env[0].name=A,env[0].value=b", r#""value":"b""#),
        (
            "--set-json=affinity.nodeAffinity={}",
            r#"{"nodeAffinity":{}}"#,
        ),
        ("--set=log=null", "--log-format=text"),
        ("--set=global.team=a,enabled=true", "--leader-elect"),
    ] {
        let objects = render(&[flag]).unwrap_or_else(|error| panic!("{flag}: {error}"));
        let deployment = find(&objects, "Deployment").to_string();
        assert!(deployment.contains(expected), "{flag}: {deployment}");
    }
}

#[test]
fn monitoring_is_off_until_asked_for() {
    let plain = [
        "ClusterRole",
        "ClusterRoleBinding",
        "Deployment",
        "Role",
        "RoleBinding",
        "ServiceAccount",
    ];
    assert_eq!(kinds(&render(&[]).unwrap()), plain);

    let objects = render(&[MONITORING, "--set=monitoring.labels.release=1"]).unwrap();
    for kind in ["ServiceMonitor", "PodMonitor", "PrometheusRule"] {
        assert_eq!(find(&objects, kind)["metadata"]["labels"]["release"], "1");
    }
    let dashboard = find(&objects, "ConfigMap");
    assert_eq!(dashboard["metadata"]["labels"]["grafana_dashboard"], "1");
    let file = read("charts/etcd-operator/monitoring/dashboard.json");
    assert_eq!(dashboard["data"]["etcd-operator.json"], file);
    serde_json::from_str::<Value>(&file).unwrap();
}

#[test]
fn a_confined_release_has_nothing_outside_its_namespaces() {
    let flags = [MONITORING, "--namespace=own", "--set=watchNamespaces={a,b}"];
    let objects = render(&flags).unwrap();
    for object in &objects {
        let namespace = object["metadata"]["namespace"].as_str();
        assert!(matches!(namespace, Some("own" | "a" | "b")), "{object}");
        assert!(!object["rules"].to_string().contains("nodes"), "{object}");
    }
    let scraped = &find(&objects, "PodMonitor")["spec"]["namespaceSelector"];
    assert_eq!(*scraped, json!({"matchNames": ["a", "b"]}));
}

#[test]
fn a_shard_that_is_down_is_not_hidden_by_the_others() {
    let objects = render(&[MONITORING, "--set=shard=east,watchNamespaces={a}"]).unwrap();
    let alert = &find(&objects, "PrometheusRule")["spec"]["groups"][0]["rules"][0];
    let service = &find(&objects, "Service")["metadata"]["name"];
    let own = format!("absent(etcd_operator_leader{{job={service}}} == 1)");
    assert_eq!(alert["expr"], own);
}

#[test]
fn a_standby_brings_a_budget_and_no_label_breaks_the_selector() {
    let objects = render(&[r"--set=replicaCount=2,podLabels.app\.kubernetes\.io/name=x"]).unwrap();
    let (budget, deployment) = (
        find(&objects, "PodDisruptionBudget"),
        find(&objects, "Deployment"),
    );
    assert_eq!(budget["spec"]["selector"], deployment["spec"]["selector"]);
    let labels = &deployment["spec"]["template"]["metadata"]["labels"];
    assert_eq!(labels["app.kubernetes.io/name"], "etcd-operator");
}
