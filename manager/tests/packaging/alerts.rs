//! The alert rules as the chart renders them, run by promtool.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::{find, links, read, render, run};

/// Series without their prefix and their cluster's labels, and their values.
type Series = &'static [(&'static str, &'static str)];

const WELL: Series = &[
    ("phase{phase='Running'}", "1"),
    ("condition{condition='Available'}", "1"),
    ("condition{condition='Degraded'}", "0"),
    ("condition{condition='Progressing'}", "0"),
    ("condition{condition='DiskFast'}", "1"),
    ("condition{condition='LeaderStable'}", "1"),
    ("condition{condition='MembersSpread'}", "1"),
    ("condition{condition='CertificatesValid'}", "1"),
    ("condition{condition='BackupHealthy'}", "1"),
    ("condition{condition='SingleHistory'}", "1"),
    ("members_drifted{}", "0"),
    ("standby_lag_seconds{}", "310"),
    ("database_bytes{}", "80"),
    ("quota_bytes{}", "100"),
];

const PAUSED: Series = &[
    ("phase{phase='Paused'}", "1"),
    ("condition{condition='Available',reason='Paused'}", "0"),
    ("condition{condition='Degraded',reason='Paused'}", "0"),
];

/// An alert, the minute at which it fires, and the cluster that it fires for.
#[rustfmt::skip]
const ILL: &[(&str, u32, Series)] = &[
    ("EtcdClusterUnavailable", 2, &[("condition{condition='Available'}", "0"), ("condition{condition='Degraded'}", "1")]),
    ("EtcdClusterDegraded", 5, &[("condition{condition='Available'}", "1"), ("condition{condition='Degraded',reason='MembersUnhealthy'}", "1")]),
    ("EtcdClusterBlocked", 10, &[("phase{phase='Blocked'}", "1")]),
    ("EtcdClusterChangeOverdue", 5, &[("condition{condition='Progressing',reason='DeadlineExceeded'}", "0")]),
    ("EtcdClusterChangeOverdue", 5, &[("condition{condition='Progressing',reason='BootstrapFailed'}", "0")]),
    ("EtcdClusterVersionDrift", 60, &[("members_drifted{}", "1")]),
    ("EtcdClusterDatabaseFull", 1, &[("condition{condition='Available'}", "1"), ("condition{condition='Degraded',reason='NoSpace'}", "1")]),
    ("EtcdClusterDatabaseFilling", 10, &[("database_bytes{}", "81"), ("quota_bytes{}", "100")]),
    ("EtcdClusterSlowDisk", 15, &[("condition{condition='DiskFast'}", "0")]),
    ("EtcdClusterLeaderUnstable", 10, &[("condition{condition='LeaderStable'}", "0")]),
    ("EtcdClusterNotSpread", 30, &[("condition{condition='MembersSpread'}", "0")]),
    ("EtcdClusterCertificatesInvalid", 10, &[("condition{condition='CertificatesValid'}", "0")]),
    ("EtcdClusterBackupsMixed", 30, &[("condition{condition='SingleHistory'}", "0")]),
    ("EtcdStandbyBehind", 10, &[("standby_lag_seconds{}", "601")]),
    ("EtcdStandbyBehind", 10, &[("condition{condition='Ready',reason='NotFollowing'}", "0")]),
    // Neither a new reason nor a new operator starts the wait again.
    ("EtcdClusterBackupFailing", 30, &[
        ("condition{condition='BackupHealthy',reason='SnapshotFailed',pod='a'}", "0x19 stale"),
        ("condition{condition='BackupHealthy',reason='BackupOld',pod='b'}", "_x20 0x70"),
    ]),
];

const MINUTES: u32 = 90;

fn rules(settings: &str) -> Value {
    let flag = format!("--set=monitoring.rules.enabled=true,{settings}");
    find(&render(&[&flag]).unwrap(), "PrometheusRule")["spec"].clone()
}

fn alerts(rules: &Value) -> &[Value] {
    rules["groups"][0]["rules"].as_array().unwrap()
}

/// A plain number lasts for the whole test.
fn input(series: &str, values: &str) -> Value {
    match values.contains('x') {
        true => json!({"series": series, "values": values}),
        false => json!({"series": series, "values": format!("{values}x{MINUTES}")}),
    }
}

fn cluster(name: &str, all: Series) -> Vec<Value> {
    let labels = format!("{{namespace='ns',etcd_cluster='{name}',");
    let full = |series: &str| format!("etcd_operator_cluster_{}", series.replace('{', &labels));
    Vec::from_iter(all.iter().map(|(it, values)| input(&full(it), values)))
}

/// Beside a well and a paused cluster, the alert fires at that minute, and no other ever does.
fn case(alert: &str, minute: u32, labels: &str, series: Vec<Value>) -> Value {
    let others = [
        input("etcd_operator_leader{pod='standby'}", "0"),
        // An etcd that is none of ours.
        input("etcd_server_has_leader{job='control-plane'}", "0"),
        input("etcd_operator_reconciles_total{result='failed'}", "0+1x90"),
    ];
    let mut all = [cluster("well", WELL), cluster("paused", PAUSED), series].concat();
    all.extend(others);
    if alert != "EtcdOperatorDown" {
        all.push(input("etcd_operator_leader{pod='leader'}", "1"));
    }
    let firing = json!([{"labels": format!("{{alertname='{alert}',{labels}}}"), "value": 1}]);
    let at = |minute: u32, samples: &Value| {
        let expr = "sum by (alertname, namespace, etcd_cluster) (ALERTS{alertstate='firing'})";
        json!({"expr": expr, "eval_time": format!("{minute}m"), "exp_samples": samples})
    };
    let checks = [
        at(minute - 1, &json!([])),
        at(minute, &firing),
        at(MINUTES, &firing),
    ];
    json!({"name": alert, "interval": "1m", "input_series": all, "promql_expr_test": checks})
}

#[test]
fn each_alert_fires_in_its_time_and_alone() {
    let ill = "namespace='ns',etcd_cluster='ill'";
    let of_cluster = |&(alert, minute, series)| case(alert, minute, ill, cluster("ill", series));
    let mut cases = Vec::from_iter(ILL.iter().map(of_cluster));
    let failures = "etcd_operator_reconciles_total{kind='EtcdCluster',result='failed'}";
    let leaderless = input(&format!("etcd_server_has_leader{{{ill},pod='a'}}"), "0");
    cases.extend([
        case("EtcdOperatorDown", 5, "", Vec::new()),
        // Its rate over five minutes takes two to pass the threshold.
        case(
            "EtcdOperatorFailing",
            17,
            "",
            vec![input(failures, "0+6x90")],
        ),
        case("EtcdMemberWithoutLeader", 3, ill, vec![leaderless]),
    ]);

    let rules = rules("");
    let tested = BTreeSet::from_iter(cases.iter().map(|it| it["name"].as_str()));
    let all = BTreeSet::from_iter(alerts(&rules).iter().map(|it| it["alert"].as_str()));
    assert_eq!(tested, all);

    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, content: &Value| {
        let path = folder.path().join(name);
        fs::write(&path, content.to_string()).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let rules = write("rules.yaml", &rules);
    let tests = write(
        "tests.yaml",
        &json!({"rule_files": [rules], "tests": cases}),
    );
    for args in [["check", "rules", &rules], ["test", "rules", &tests]] {
        run("promtool", &args).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn each_alert_links_to_a_section_of_the_runbook() {
    let rules = rules("monitoring.rules.runbookURL=https://wiki.test/etcd");
    let anchors = links::anchors(&read("docs/runbook.md"));
    let listed = read("docs/monitoring.md");
    for alert in alerts(&rules) {
        let link = alert["annotations"]["runbook_url"].as_str().unwrap();
        let anchor = link.strip_prefix("https://wiki.test/etcd#").unwrap();
        assert!(anchors.contains(anchor), "{alert}");
        assert!(listed.contains(alert["alert"].as_str().unwrap()), "{alert}");
    }
}

#[test]
fn alerts_can_be_left_out_and_labelled() {
    let rules =
        rules("monitoring.rules.disabled={EtcdOperatorDown},monitoring.rules.alertLabels.team=7");
    assert!(!alerts(&rules).is_empty());
    for alert in alerts(&rules) {
        assert_ne!(alert["alert"], "EtcdOperatorDown");
        assert_eq!(alert["labels"]["team"], "7");
        assert!(alert["labels"]["severity"].is_string());
    }
}
