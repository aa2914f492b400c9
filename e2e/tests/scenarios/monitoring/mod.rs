//! The metrics, alerts and dashboard against a real Prometheus.

mod prometheus;
mod queries;

use std::collections::BTreeSet;

use e2e::{Bucket, Cluster, Namespace, lab};
use serde_json::json;

use prometheus::{Chart, Prometheus};

const QUOTA: usize = 16 << 20;

#[tokio::test]
#[ignore = "long"]
async fn every_alert_and_panel_reads_series_that_exist() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    // So small a volume gives the dashboard a false condition to show, and raises no alert.
    let spec = json!({
        "storage": {"size": "150Mi"}, "options": {"quotaBackendBytes": QUOTA}, "tls": e2e::pki::managed(),
        "backup": {"destination": bucket.at(""), "folder": "source", "verify": {}, "continuous": {}},
    });
    let cluster = namespace.apply_cluster("etcd", spec).await;
    cluster.ready().await;
    let chart = Chart::render().await;
    let prometheus = Prometheus::start(&chart, &namespace).await;
    cluster.reason("BackupHealthy", "Verified").await;
    let watch = Watch {
        prometheus: &prometheus,
        cluster: &cluster,
    };
    watch.values_are_true().await;

    let following =
        |folder| json!({"bootstrap": {"restore": {"source": bucket.at(folder), "follow": true}}});
    let standby = namespace.apply_cluster("spare", following("source")).await;
    standby.reason("Ready", "Following").await;
    let spare = Watch {
        prometheus: &prometheus,
        cluster: &standby,
    };
    spare.shows("standby_lag_seconds", "< 600").await;
    spare.is_quiet().await;
    watch.queries_find_data(&chart).await;
    watch.is_quiet().await;
    standby.edit(following("no-such-folder")).await;
    spare.raises("EtcdStandbyBehind").await;
    watch.alerts_follow_faults().await;

    namespace.kubectl(&["delete", "etcdcluster", "--all"]).await;
    let ours = format!(
        "__name__=~'etcd_operator_.*',namespace='{}'",
        namespace.name
    );
    prometheus.finds(&format!("absent({{{ours}}})")).await;
    let leaders = prometheus.query("sum(etcd_operator_leader)").await;
    assert_eq!(leaders, [1.0]);
}

struct Watch<'a> {
    prometheus: &'a Prometheus,
    cluster: &'a Cluster<'a>,
}

impl Watch<'_> {
    fn labels(&self) -> String {
        let (namespace, name) = (&self.cluster.namespace.name, &self.cluster.name);
        format!("namespace='{namespace}',etcd_cluster='{name}'")
    }

    async fn shows(&self, metric: &str, comparison: &str) {
        let query = format!("etcd_operator_cluster_{metric}{{{}}}", self.labels());
        self.prometheus.finds(&(query + comparison)).await;
    }

    async fn raises(&self, alert: &str) {
        let query = format!("ALERTS{{alertname='{alert}',{}}}", self.labels());
        self.prometheus.finds(&query).await;
    }

    async fn values_are_true(&self) {
        let status = self.cluster.status().await;
        let (backup, tls) = (status.backup.unwrap(), status.tls.unwrap());
        for (metric, time) in [
            ("last_backup", backup.last_success_time),
            ("last_drill", backup.last_verified_time),
            ("certificate_expiry", tls.client.unwrap().not_after),
        ] {
            let comparison = format!("== {}", time.unwrap().0.as_second());
            let metric = format!("{metric}_timestamp_seconds");
            self.shows(&metric, &comparison).await;
        }
        self.shows("members_ready", "== 3").await;
        self.shows("members_drifted", "== 0").await;
        self.shows("quota_bytes", &format!("== {QUOTA}")).await;
        let by_etcd = "== on (namespace, etcd_cluster) max by (namespace, etcd_cluster) (etcd_mvcc_db_total_size_in_bytes)";
        self.shows("database_bytes", by_etcd).await;

        let counter = format!(
            "etcd_operator_cluster_leader_changes_total{{{}}}",
            self.labels()
        );
        let before = self.prometheus.query(&counter).await[0];
        self.cluster.crown(&self.cluster.followers().await[0]).await;
        self.shows("leader_changes_total", &format!("== {}", before + 1.0))
            .await;
    }

    async fn queries_find_data(&self, chart: &Chart) {
        let (prometheus, namespace) = (self.prometheus, &self.cluster.namespace.name);
        let members = format!("count(up{{job='etcd/{namespace}/etcd'}} == 1) == 3");
        prometheus.finds(&members).await;
        let alerts = queries::of_alerts(chart);
        let panels = queries::of_dashboard(chart, namespace);
        let mut count = 0;
        for query in alerts.iter().chain(&panels) {
            prometheus.query(query).await;
            let mut labels = BTreeSet::new();
            for selector in queries::selectors(query) {
                let series = prometheus.try_query(&selector).await.unwrap();
                assert!(!series.is_empty(), "there is no {selector}, in {query}");
                labels.extend(series[0]["metric"].as_object().unwrap().keys().cloned());
                count += 1;
            }
            for label in queries::grouping_labels(query) {
                assert!(labels.contains(label), "there is no {label}, in {query}");
            }
        }
        for query in &panels {
            prometheus.finds(query).await;
        }
        println!(
            "{} alerts and {} panel queries, with {count} selectors",
            alerts.len(),
            panels.len()
        );
    }

    async fn is_quiet(&self) {
        // A busy machine may well have a slow disk.
        let quiet = format!(
            "absent(ALERTS{{alertname!~'.*SlowDisk',{}}})",
            self.labels()
        );
        self.prometheus.finds(&quiet).await;
    }

    /// Each is pending: promtool's tests cover the wait.
    async fn alerts_follow_faults(&self) {
        let cluster = self.cluster;
        let followers = cluster.followers().await;
        cluster.signal(&followers[0], "STOP").await;
        self.raises("EtcdClusterDegraded").await;
        cluster.signal(&followers[1], "STOP").await;
        self.raises("EtcdClusterUnavailable").await;
        self.raises("EtcdMemberWithoutLeader").await;
        for member in &followers {
            // The kubelet may have restarted it by now.
            _ = lab::signal(&cluster.namespace.get(member).await.unwrap(), "CONT").await;
        }
        cluster.ready().await;

        // A field that Pods do not have blocks the whole edit.
        let template = json!({"spec": {"noSuchField": true}});
        cluster
            .edit(json!({"version": lab::version("3.7"), "podTemplate": template}))
            .await;
        self.raises("EtcdClusterBlocked").await;
        self.raises("EtcdClusterVersionDrift").await;
        cluster
            .edit(json!({"version": lab::version("3.6"), "podTemplate": null}))
            .await;
        cluster.ready().await;

        cluster.fill(32, true).await.unwrap_err();
        self.raises("EtcdClusterDatabaseFilling").await;
        self.raises("EtcdClusterDatabaseFull").await;
    }
}
