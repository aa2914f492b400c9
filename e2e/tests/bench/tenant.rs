//! A second Kubernetes control plane, which keeps its data in the cluster under test.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use e2e::{Cluster, lab, until};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

const PORT: u16 = 16445;

pub struct Tenant {
    folder: PathBuf,
    _api_server: Child,
    controller_manager: Child,
    failures: Arc<AtomicU64>,
    writer: JoinHandle<()>,
}

fn start(program: &str, flags: &str, folder: &Path) -> Child {
    let log = std::fs::File::create(folder.join(format!("{program}.log"))).unwrap();
    let mut command = Command::new(program);
    command.args(flags.split_whitespace()).current_dir(folder);
    command.stdout(Stdio::null()).stderr(log).kill_on_drop(true);
    command.spawn().unwrap()
}

fn start_controller_manager(folder: &Path) -> Child {
    let flags = "--kubeconfig=kubeconfig --secure-port=0 --flex-volume-plugin-dir=flex";
    start("kube-controller-manager", flags, folder)
}

impl Tenant {
    /// Both programs have their default timeouts. A client changes a ConfigMap ten times a second.
    pub async fn start(cluster: &Cluster<'_>) -> Self {
        let folder = lab::folder().join("tenant");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("tokens"), "admin,admin,admin,system:masters").unwrap();
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "it",
            "clusters": [{"name": "it", "cluster": {"server": format!("https://127.0.0.1:{PORT}"), "insecure-skip-tls-verify": true}}],
            "users": [{"name": "it", "user": {"token": "admin"}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        });
        std::fs::write(folder.join("kubeconfig"), kubeconfig.to_string()).unwrap();
        let flags = format!(
            "--etcd-servers=http://{}:2379 --cert-dir=. --token-auth-file=tokens --service-account-issuer=https://test \
             --service-account-key-file=../control/api.key --service-account-signing-key-file=../control/api.key \
             --bind-address=127.0.0.1 --secure-port={PORT} --advertise-address=10.77.0.1 --service-cluster-ip-range=10.80.0.0/24",
            cluster.service_address().await.unwrap()
        );
        let api_server = start("kube-apiserver", &flags, &folder);

        let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig).unwrap();
        let options = KubeConfigOptions::default();
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await;
        let client = kube::Client::try_from(config.unwrap()).unwrap();
        let maps = Api::<ConfigMap>::namespaced(client, "default");
        let write = async move || {
            let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "bench"}, "data": {"a": fastrand::u64(..).to_string()}});
            let (params, patch) = (PatchParams::apply("bench"), Patch::Apply(map));
            let answer = maps.patch("bench", &params, &patch).await;
            if let Err(kube::Error::Api(refusal)) = &answer {
                println!("  the tenant's API server: {}", refusal.message);
            }
            answer.is_ok()
        };
        until("the tenant's API server", &write).await;
        let failures = Arc::<AtomicU64>::default();
        let counted = failures.clone();
        let writer = tokio::spawn(async move {
            loop {
                counted.fetch_add(u64::from(!write().await), Ordering::Relaxed);
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        });
        Self {
            controller_manager: start_controller_manager(&folder),
            folder,
            _api_server: api_server,
            failures,
            writer,
        }
    }

    /// Since the last time that this was asked.
    pub fn failed_requests(&self) -> u64 {
        self.failures.swap(0, Ordering::Relaxed)
    }

    /// The same. The controller manager exits when it loses its lease.
    pub fn has_lost_leadership(&mut self) -> bool {
        let has_exited = self.controller_manager.try_wait().unwrap().is_some();
        if has_exited {
            self.controller_manager = start_controller_manager(&self.folder);
        }
        has_exited
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        self.writer.abort();
    }
}
