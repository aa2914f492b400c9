//! A real Prometheus that scrapes the lab by the chart's monitors, with the chart's rules.

use std::process::Stdio;

use e2e::{Namespace, lab};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

const ADDRESS: &str = "127.0.0.1:19090";

pub struct Prometheus {
    _server: Child,
}

pub struct Chart(Vec<Value>);

impl Chart {
    /// As the lab's release would be with every switch on.
    pub async fn render() -> Self {
        let chart = format!("{}/charts/etcd-operator", lab::variable("ROOT"));
        let switches = ["serviceMonitor", "podMonitor", "rules", "dashboard"]
            .map(|it| format!("--set=monitoring.{it}.enabled=true"));
        let mut args = vec!["template", "etcd-operator", &chart];
        args.extend(["--set=crds.install=false", "-n", lab::OPERATOR_NAMESPACE]);
        args.extend(switches.iter().map(String::as_str));
        Self(serde_saphyr::from_multiple(&lab::run("helm", &args).await).unwrap())
    }

    pub fn find(&self, kind: &str) -> &Value {
        self.0.iter().find(|it| it["kind"] == kind).unwrap()
    }
}

fn pairs(map: &Value) -> impl Iterator<Item = (&String, &str)> {
    let all = map.as_object().unwrap().iter();
    all.map(|(key, it)| (key, it.as_str().unwrap()))
}

/// Debian's Prometheus has no Kubernetes discovery, so this finds the Pods and gives them the
/// labels that discovery and the Prometheus Operator would.
async fn targets(namespace: &str, selector: &Value, port: &Value) -> Vec<Value> {
    let selector = Vec::from_iter(pairs(selector).map(|(key, it)| format!("{key}={it}"))).join(",");
    let args = ["get", "pods", "-n", namespace, "-l", &selector, "-o=json"];
    let pods: Value = serde_json::from_str(&lab::run("kubectl", &args).await).unwrap();
    let target = |pod: &Value| {
        let mut ports = pod["spec"]["containers"][0]["ports"].as_array()?.iter();
        let port = &ports.find(|it| it["name"] == *port)?["containerPort"];
        let mut labels = json!({"__meta_kubernetes_namespace": namespace, "namespace": namespace, "pod": pod["metadata"]["name"]});
        for (key, value) in pairs(&pod["metadata"]["labels"]) {
            let key = key.replace(['.', '/', '-'], "_");
            labels[format!("__meta_kubernetes_pod_label_{key}")] = value.into();
        }
        let address = format!("{}:{port}", pod["status"]["podIP"].as_str()?);
        Some(json!({"targets": [address], "labels": labels}))
    };
    Vec::from_iter(pods["items"].as_array().unwrap().iter().filter_map(target))
}

fn job(name: &str, endpoint: &Value, targets: Vec<Value>) -> Value {
    let steps = endpoint["relabelings"].as_array().into_iter().flatten();
    let steps = Vec::from_iter(steps.map(|step| {
        let text = step.to_string().replace("sourceLabels", "source_labels");
        serde_json::from_str::<Value>(&text.replace("targetLabel", "target_label")).unwrap()
    }));
    json!({"job_name": name, "honor_labels": endpoint["honorLabels"] == true, "relabel_configs": steps, "static_configs": targets})
}

async fn operator_job(chart: &Chart) -> Value {
    let (monitor, service) = (&chart.find("ServiceMonitor")["spec"], chart.find("Service"));
    for (key, value) in pairs(&monitor["selector"]["matchLabels"]) {
        assert_eq!(service["metadata"]["labels"][key], value);
    }
    let (endpoint, port) = (&monitor["endpoints"][0], &service["spec"]["ports"][0]);
    assert_eq!(endpoint["port"], port["name"]);
    let selector = &service["spec"]["selector"];
    let pods = targets(lab::OPERATOR_NAMESPACE, selector, &port["targetPort"]).await;
    job("operator", endpoint, pods)
}

async fn members_job(chart: &Chart, namespace: &str) -> Value {
    let monitor = &chart.find("PodMonitor")["spec"];
    let endpoint = &monitor["podMetricsEndpoints"][0];
    let selector = &monitor["selector"]["matchLabels"];
    let pods = targets(namespace, selector, &endpoint["port"]).await;
    job("members", endpoint, pods)
}

impl Prometheus {
    /// It scrapes the Pods that there are now.
    pub async fn start(chart: &Chart, namespace: &Namespace) -> Self {
        let folder = lab::folder().join(&namespace.name);
        std::fs::create_dir(&folder).unwrap();
        let config = json!({
            "global": {"scrape_interval": "2s", "evaluation_interval": "2s"}, "rule_files": ["rules.yaml"],
            "scrape_configs": [operator_job(chart).await, members_job(chart, &namespace.name).await],
        });
        let rules = &chart.find("PrometheusRule")["spec"];
        std::fs::write(folder.join("rules.yaml"), rules.to_string()).unwrap();
        std::fs::write(folder.join("config.yaml"), config.to_string()).unwrap();
        let server = Command::new("prometheus")
            .args(["--config.file=config.yaml", "--storage.tsdb.path=data"])
            .arg(format!("--web.listen-address={ADDRESS}"))
            .current_dir(&folder)
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(folder.join("log")).unwrap())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        Self { _server: server }
    }

    pub async fn try_query(&self, query: &str) -> Result<Vec<Value>, String> {
        let url = format!("http://{ADDRESS}");
        let args = ["query", "instant", "--format=json", &url, query];
        let answer = lab::try_run("promtool", &args, "").await?;
        Ok(serde_json::from_str(&answer).unwrap())
    }

    /// The values of its series.
    pub async fn query(&self, query: &str) -> Vec<f64> {
        let series = self.try_query(query).await;
        let series = series.unwrap_or_else(|error| panic!("{query}: {error}"));
        let value = |it: &Value| it["value"][1].as_str().unwrap().parse().unwrap();
        series.iter().map(value).collect()
    }

    pub async fn finds(&self, query: &str) {
        e2e::until(query, async || {
            e2e::pause(1).await;
            self.try_query(query).await.is_ok_and(|it| !it.is_empty())
        })
        .await;
    }
}
