//! The lab that hack/test has started, and the programs that act on it.

use std::path::PathBuf;
use std::process::Stdio;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub const OPERATOR_NAMESPACE: &str = "etcd-system";

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this through hack/test"))
}

pub fn folder() -> PathBuf {
    variable("LAB_DIR").into()
}

/// The full version of a minor release, such as "3.6".
pub fn version(minor: &str) -> String {
    let versions = variable("ETCD_VERSIONS");
    versions
        .split(' ')
        .find(|version| version.starts_with(minor))
        .unwrap()
        .into()
}

/// Returns what the program printed: its output if it succeeded, and its errors if not.
pub async fn try_run(program: &str, args: &[&str], input: &str) -> Result<String, String> {
    let mut command = Command::new(program);
    command
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn().unwrap();
    // A program that fails at once closes its input first, and says why below.
    _ = child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .await;
    let output = child.wait_with_output().await.unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}

pub async fn run(program: &str, args: &[&str]) -> String {
    try_run(program, args, "")
        .await
        .unwrap_or_else(|error| panic!("{program} {args:?}: {error}"))
}

/// Runs hack/lab.
pub async fn control(args: &[&str]) {
    run(&format!("{}/hack/lab", variable("ROOT")), args).await;
}

/// Loads the etcd of one minor release as an image with any tag.
pub async fn load_etcd_as(minor: &str, version: &str) {
    let folder = format!("{}/{minor}", variable("ETCD_BINARIES"));
    load_etcd(&folder, &format!("quay.io/coreos/etcd:v{version}")).await;
}

pub async fn load_etcd(folder: &str, image: &str) {
    let files =
        ["etcd", "etcdutl"].map(|program| format!("{folder}/{program}:/usr/local/bin/{program}"));
    control(&["image", image, &files[0], &files[1]]).await;
}

/// Installs the chart, or puts its values back to those of the test run, plus `settings`.
pub async fn install_operator(settings: &[&str]) {
    let chart = format!("{}/charts/etcd-operator", variable("ROOT"));
    install(&chart, &variable("OPERATOR_IMAGE_TAG"), settings).await;
}

/// Its own chart and image. hack/test builds them for a scenario with "last_release" in its name.
pub async fn install_last_release() {
    install(
        &variable("LAST_RELEASE_CHART"),
        &variable("LAST_RELEASE"),
        &[],
    )
    .await;
}

async fn install(chart: &str, tag: &str, settings: &[&str]) {
    let repository = variable("OPERATOR_IMAGE_REPOSITORY");
    let image = format!("--set-string=image.repository={repository},image.tag={tag}");
    let mut args = vec![
        "upgrade",
        "--install",
        "etcd-operator",
        chart,
        "-n",
        OPERATOR_NAMESPACE,
        &image,
        "--wait",
        "--reset-values",
    ];
    args.extend(settings.iter().flat_map(|setting| ["--set", setting]));
    run("helm", &args).await;
    crate::until("the old operator to stop", async || {
        let deletions = "--output=jsonpath={.items[*].metadata.deletionTimestamp}";
        run(
            "kubectl",
            &["get", "pods", "-n", OPERATOR_NAMESPACE, deletions],
        )
        .await
        .trim()
        .is_empty()
    })
    .await;
}

pub async fn stop_operator() {
    install_operator(&["replicaCount=0"]).await;
}

/// Signals the Pod's first container. It fails if that is not running.
pub async fn signal(pod: &Pod, signal: &str) -> Result<String, String> {
    let node = pod
        .spec
        .as_ref()
        .and_then(|spec| spec.node_name.as_ref())
        .ok_or("no node")?;
    let container = pod.status.as_ref().and_then(|status| {
        status
            .container_statuses
            .as_ref()?
            .first()?
            .container_id
            .as_ref()
    });
    let id = container
        .ok_or("no container")?
        .trim_start_matches("containerd://");
    let args = ["signal", node.trim_start_matches("node"), id, signal];
    try_run(&format!("{}/hack/lab", variable("ROOT")), &args, "").await
}

/// The Pod of the operator that holds the lease.
pub async fn leading_operator() -> Pod {
    let client = kube::Client::try_default().await.unwrap();
    let leases = kube::Api::<Lease>::namespaced(client.clone(), OPERATOR_NAMESPACE);
    let pods = kube::Api::<Pod>::namespaced(client, OPERATOR_NAMESPACE);
    crate::eventually("a leading operator", async || {
        let holder = leases
            .get("aa20b3a9.etcd-operator.cozystack.io")
            .await
            .ok()?
            .spec?
            .holder_identity?;
        pods.get(holder.split('_').next()?).await.ok()
    })
    .await
}

pub async fn operator_process() -> String {
    process(leading_operator().await)
}

/// The ID on this machine of the first container's process, found by its cgroup.
pub fn process(pod: Pod) -> String {
    let status = pod.status.unwrap().container_statuses.unwrap().remove(0);
    let container = status.container_id.unwrap().replace("containerd://", "");
    let is_it = |process: &std::fs::DirEntry| {
        std::fs::read_to_string(process.path().join("cgroup"))
            .is_ok_and(|groups| groups.contains(&container))
    };
    let process = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .find(is_it)
        .unwrap();
    process.file_name().into_string().unwrap()
}

/// Undoes whatever an earlier test that failed has left broken.
pub async fn reset() {
    if folder().join("node4").exists() {
        control(&["remove", "4"]).await;
    }
    control(&["up"]).await;
    // It fails if there is no such taint.
    _ = try_run("kubectl", &["taint", "nodes", "--all", "dedicated-"], "").await;
    control(&["dns", "0"]).await;
    run("kubectl", &["uncordon", "node1", "node2", "node3"]).await;
    install_operator(&[]).await;
}

pub async fn kill_operator() {
    // It may be restarting already.
    _ = signal(&leading_operator().await, "KILL").await;
}

/// Keeps the operator off the other nodes, so that a test can crash those.
pub async fn pin_operator(node: &str) {
    install_operator(&[&format!(r"nodeSelector.kubernetes\.io/hostname=node{node}")]).await;
}

/// A container that the restricted profile allows, and that only sleeps.
pub fn sleeper(name: &str, seconds: &str) -> serde_json::Value {
    let context =
        serde_json::json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    serde_json::json!({"name": name, "image": "lab.invalid/pause:1", "command": ["/bin/sleep", seconds], "securityContext": context})
}
