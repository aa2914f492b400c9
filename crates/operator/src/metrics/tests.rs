use observe::Key;
use serde_json::{Value, json};

use super::reading::Space;
use super::*;

fn key(name: &str) -> Key {
    Key {
        namespace: "ns".into(),
        name: name.into(),
    }
}

fn reading(status: Value) -> Option<Reading> {
    Some(Reading::of_status(&serde_json::from_value(status).unwrap()))
}

/// Of cluster `a`, with `labels` after its own.
fn value(metrics: &Metrics, name: &str, labels: &str) -> Option<i64> {
    let series =
        format!(r#"etcd_operator_cluster_{name}{{namespace="ns",etcd_cluster="a"{labels}}} "#);
    let text = metrics.render();
    text.lines()
        .find_map(|line| line.strip_prefix(&series)?.parse().ok())
}

#[test]
fn series_go_with_their_value_and_with_their_cluster() {
    let metrics = Metrics::default();
    for phase in ["Creating", "Running"] {
        let status = json!({"phase": phase});
        metrics.clusters.set(&key("a"), reading(status));
    }
    assert_eq!(value(&metrics, "phase", r#",phase="Creating""#), None);
    assert_eq!(value(&metrics, "phase", r#",phase="Running""#), Some(1));
    assert_eq!(value(&metrics, "last_backup_timestamp_seconds", ""), None);
    metrics.clusters.set(&key("a"), None);
    assert!(!metrics.render().contains("etcd_cluster="));
}

#[test]
fn a_cluster_that_cannot_be_seen_does_not_go_on_looking_healthy() {
    let metrics = Metrics::default();
    let holds = |kind| json!({"type": kind, "status": "True", "reason": "Well", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let status = json!({"phase": "Running", "readyMembers": 3, "conditions": [holds("Ready"), holds("Available")]});
    let mut cluster = api::EtcdCluster::new("a", api::EtcdClusterSpec::new("3.6.18"));
    cluster.status = serde_json::from_value(status).unwrap();
    let after = |seconds| {
        let failing_for = Duration::from_secs(seconds);
        plan::of_failed_observation(&cluster, &[], "refused", failing_for, Default::default())
    };
    assert!(after(1).is_none());
    let reading = Reading::of_object(&cluster, &after(10).unwrap());
    metrics.clusters.set(&key("a"), Some(reading));
    let ready = r#",condition="Ready",reason="ObservationFailed""#;
    assert_eq!(value(&metrics, "condition", ready), Some(0));
    assert_eq!(value(&metrics, "members_ready", ""), Some(0));
    assert!(!metrics.render().contains("Available"));
}

#[test]
fn only_another_leader_counts_as_a_change() {
    let metrics = Metrics::default();
    for (leader, changes) in [("", 0), ("x", 0), ("", 0), ("x", 0), ("", 0), ("y", 1)] {
        let status = json!({"leader": leader});
        metrics.clusters.set(&key("a"), reading(status));
        assert_eq!(value(&metrics, "leader_changes_total", ""), Some(changes));
    }
}

#[test]
fn the_first_expiry_counts_unless_its_ca_is_retired() {
    let metrics = Metrics::default();
    let at = |second| format!("1970-01-01T00:00:{second}Z");
    let port = |retired| json!({"notAfter": at(20), "authorities": [{"notAfter": at(10), "retired": retired}]});
    let status = json!({"tls": {"client": port(true), "peer": port(false)}});
    metrics.clusters.set(&key("a"), reading(status));
    let expiry = |port| value(&metrics, "certificate_expiry_timestamp_seconds", port);
    assert_eq!(expiry(r#",port="client""#), Some(20));
    assert_eq!(expiry(r#",port="peer""#), Some(10));
}

#[test]
fn members_are_summed_up_by_drift_and_by_the_fullest() {
    let (metrics, mut reading) = (Metrics::default(), Reading::default());
    reading.add_drift("v3.6.18", ["3.6.18", "3.5.32", ""].into_iter());
    let space = |(database, quota)| Space {
        database,
        used: 1,
        quota,
    };
    reading.add_fullest([(90, 100), (95, 200)].into_iter().map(space));
    metrics.clusters.set(&key("a"), Some(reading));
    assert_eq!(value(&metrics, "members_drifted", ""), Some(1));
    assert_eq!(value(&metrics, "database_bytes", ""), Some(90));
    assert_eq!(value(&metrics, "quota_bytes", ""), Some(100));
}

#[test]
fn failures_are_counted_from_zero() {
    let metrics = Metrics::default();
    metrics.count("EtcdCluster", Pass::Acted, Duration::ZERO);
    for line in [r#"result="acted"} 1"#, r#"result="failed"} 0"#] {
        let line = format!(r#"etcd_operator_reconciles_total{{kind="EtcdCluster",{line}"#);
        assert!(metrics.render().contains(&line), "{line}");
    }
}

#[test]
fn every_type_is_one_that_older_scrapers_know() {
    let text = Metrics::default().render();
    for line in text.lines().filter(|it| it.starts_with("# TYPE")) {
        let known = [" gauge", " counter", " histogram"];
        assert!(known.iter().any(|it| line.ends_with(it)), "{line}");
    }
}

#[test]
fn the_manual_lists_every_gauge() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/monitoring.md");
    let page = std::fs::read_to_string(page).unwrap();
    for (_, name, _) in super::reading::GAUGES {
        assert!(page.contains(&format!("`{name}`")), "{name}");
    }
}
