//! No failure of the operator's own leaves a healthy status standing, or stops it silently.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use e2e::{Namespace, lab, pause, until};
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};

pub async fn metrics(operator: &str) -> String {
    let namespace = lab::OPERATOR_NAMESPACE;
    let url = format!("/api/v1/namespaces/{namespace}/pods/{operator}:8080/proxy/metrics");
    lab::run("kubectl", &["get", "--raw", &url]).await
}

async fn forbid_getting_secrets() {
    let role = lab::run(
        "kubectl",
        &["get", "clusterrole/etcd-operator", "--output=json"],
    )
    .await;
    let mut role: Value = serde_json::from_str(&role).unwrap();
    let mut rules = role["rules"].as_array_mut().unwrap().iter_mut();
    let rule = rules
        .find(|it| it["resources"] == json!(["secrets"]))
        .unwrap();
    rule["verbs"]
        .as_array_mut()
        .unwrap()
        .retain(|it| it != "get");
    role["metadata"]
        .as_object_mut()
        .unwrap()
        .remove("resourceVersion");
    // Under another name, this would conflict with the next upgrade of the chart.
    let apply = [
        "apply",
        "--server-side",
        "--field-manager=helm",
        "--filename=-",
    ];
    lab::try_run("kubectl", &apply, &role.to_string())
        .await
        .unwrap();
}

#[tokio::test]
async fn a_refused_read_takes_back_a_healthy_status_and_its_metrics() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let auth = namespace.auth("password").await;
    let tls = json!({"client": {"managed": {}}});
    let (cluster, ledger) = namespace.running(json!({"auth": auth, "tls": tls})).await;
    let frozen = cluster.followers().await;
    forbid_getting_secrets().await;
    let began = std::time::Instant::now();
    for member in &frozen {
        cluster.signal(member, "STOP").await;
    }

    let message = cluster.reason("Ready", "ObservationFailed").await;
    eprintln!("not Ready after {:?}: {message}", began.elapsed());
    assert!(
        message.contains(r#"cannot get resource "secrets""#),
        "{message}"
    );
    assert_ne!(cluster.condition("Available").await.status, "True");
    assert_eq!(cluster.status().await.ready_members, 0);
    until("no member to say that it is Ready", async || {
        let statuses = cluster.members().await.into_iter().flat_map(|it| it.status);
        statuses
            .into_iter()
            .all(|it| it.conditions[0].status != "True")
    })
    .await;
    let metrics = metrics(&lab::leading_operator().await.name_any()).await;
    let series = |name: &str| {
        let own = metrics.lines().filter(|it| it.contains(&namespace.name));
        Vec::from_iter(
            own.filter(|it| it.contains(name))
                .map(|it| it.rsplit(' ').next()),
        )
    };
    assert_eq!(
        [series("members_ready"), series(r#""Ready""#)],
        [[Some("0")]; 2]
    );
    assert!(!series(r#""Available""#).contains(&Some("1")));

    lab::install_operator(&[]).await;
    cluster.phase("QuorumLost").await;
    for member in &frozen {
        cluster.signal(member, "CONT").await;
    }
    cluster.audit(&ledger).await;
}

#[tokio::test]
async fn an_operator_that_misses_its_lease_goes_on_without_a_restart() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let operator = lab::leading_operator().await;
    // What a node without spare CPU does to it.
    lab::signal(&operator, "STOP").await.unwrap();
    cluster.scale(2).await;
    pause(20).await;
    lab::signal(&operator, "CONT").await.unwrap();
    cluster.audit(&ledger).await;

    let container = |pod: k8s_openapi::api::core::v1::Pod| {
        pod.status
            .unwrap()
            .container_statuses
            .unwrap()
            .remove(0)
            .container_id
    };
    assert!(
        metrics(&operator.name_any())
            .await
            .contains("etcd_operator_leader 1")
    );
    assert_eq!(
        container(lab::leading_operator().await),
        container(operator)
    );
}

/// The operator as a process, behind a relay that holds each list for 7 s.
struct SlowApi {
    /// Holds the reads of single objects too.
    all_reads_are_slow: Arc<AtomicBool>,
    _processes: [Child; 2],
}

const PROXY: &str = "127.0.0.1:18001";
const METRICS: &str = "127.0.0.1:18080";

impl SlowApi {
    async fn start(namespace: &str) -> Self {
        let spawn = |program: &str, args: &[&str]| {
            let mut command = Command::new(program);
            command.args(args).kill_on_drop(true).spawn().unwrap()
        };
        let proxy = spawn("kubectl", &["proxy", "--port=18001"]);
        until("the proxy", async || {
            TcpStream::connect(PROXY).await.is_ok()
        })
        .await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let all_reads_are_slow = Arc::new(AtomicBool::new(false));
        let switch = all_reads_are_slow.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, switch.clone()));
            }
        });
        let config = json!({
            "current-context": "slow", "clusters": [{"name": "slow", "cluster": {"server": server}}],
            "contexts": [{"name": "slow", "context": {"cluster": "slow"}}],
        });
        let path = lab::folder().join("slow-kubeconfig");
        std::fs::write(&path, config.to_string()).unwrap();
        let flags = [
            "operator",
            &format!("--kubeconfig={}", path.display()),
            &format!("--watch-namespace={namespace}"),
            &format!("--metrics-bind-address={METRICS}"),
            "--health-probe-bind-address=0",
        ];
        Self {
            all_reads_are_slow,
            _processes: [proxy, spawn(&lab::variable("MANAGER_BINARY"), &flags)],
        }
    }
}

async fn relay(client: TcpStream, all_reads_are_slow: Arc<AtomicBool>) -> std::io::Result<()> {
    let (mut requests, mut to_client) = client.into_split();
    let (mut answers, mut to_server) = TcpStream::connect(PROXY).await?.into_split();
    tokio::spawn(async move { tokio::io::copy(&mut answers, &mut to_client).await });
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = requests.read(&mut buffer).await? {
        let request = String::from_utf8_lossy(&buffer[..length]);
        let line = request.lines().next().unwrap_or_default();
        let is_read = line.starts_with("GET ") && !line.contains("watch=");
        if is_read && (line.contains("Selector=") || all_reads_are_slow.load(Ordering::Relaxed)) {
            tokio::time::sleep(Duration::from_secs(7)).await;
        }
        to_server.write_all(&buffer[..length]).await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "long"]
async fn slow_reads_lead_to_progress_or_to_a_status_and_a_metric_that_say_why_not() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let auth = namespace.auth("password").await;
    let spec = json!({"replicas": 1, "auth": auth, "tls": {"client": {"managed": {}}}});
    let (cluster, ledger) = namespace.running(spec).await;
    lab::stop_operator().await;
    let slow = SlowApi::start(&namespace.name).await;

    let label = async |value: &str| {
        cluster
            .edit(json!({"additionalMetadata": {"labels": {"edit": value}}}))
            .await;
    };
    let has_label = async |value: &str| {
        let pod = cluster.pods().await.remove(0);
        pod.labels().get("edit").is_some_and(|it| it == value)
    };
    label("first").await;
    until("the edit to take effect", async || has_label("first").await).await;
    cluster.ready().await;

    slow.all_reads_are_slow.store(true, Ordering::Relaxed);
    label("second").await;
    cluster
        .says("Ready", "how fast the API server answers")
        .await;
    assert!(!has_label("second").await);
    let metrics = lab::run(
        "curl",
        &[
            "--silent",
            "--noproxy",
            "*",
            &format!("http://{METRICS}/metrics"),
        ],
    )
    .await;
    assert!(metrics.contains(r#"result="failed"}"#) && !metrics.contains(r#"result="failed"} 0"#));

    drop(slow);
    lab::install_operator(&[]).await;
    cluster.audit(&ledger).await;
}
