//! A second kube-apiserver, which keeps its data in the cluster under test.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ListParams, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use crate::access::Entries;
use crate::{lab, until};

/// Runs a program in `folder`, with its log there.
pub fn start(program: &str, flags: &str, folder: &Path) -> Child {
    let log = std::fs::File::create(folder.join(format!("{program}.log"))).unwrap();
    let mut command = Command::new(program);
    command.args(flags.split_whitespace()).current_dir(folder);
    command.stdout(Stdio::null()).stderr(log).kill_on_drop(true);
    command.spawn().unwrap()
}

pub struct ApiServer {
    /// Holds its `kubeconfig`.
    pub folder: PathBuf,
    process: Child,
    maps: Api<ConfigMap>,
    failures: Arc<Mutex<Vec<String>>>,
    writer: JoinHandle<()>,
}

async fn write(maps: &Api<ConfigMap>, name: &str) -> Result<String, String> {
    let value = fastrand::u64(..).to_string();
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}});
    let (params, patch) = (PatchParams::apply("test"), Patch::Apply(map));
    maps.patch(name, &params, &patch)
        .await
        .map(|_| value)
        .map_err(|it| it.to_string())
}

impl ApiServer {
    /// `secret` has the keys of a connection Secret. It has its default timeouts, and a client
    /// changes a ConfigMap ten times a second.
    pub async fn start(port: u16, secret: &Entries, more_flags: &str) -> Self {
        let folder = lab::folder().join(format!("api-server-{port}"));
        std::fs::create_dir_all(&folder).unwrap();
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "it",
            "clusters": [{"name": "it", "cluster": {"server": format!("https://127.0.0.1:{port}"), "insecure-skip-tls-verify": true}}],
            "users": [{"name": "it", "user": {"token": "admin"}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        });
        let mut files = secret.clone();
        files.insert("tokens".into(), "admin,admin,admin,system:masters".into());
        files.insert("kubeconfig".into(), kubeconfig.to_string());
        for (name, text) in files {
            std::fs::write(folder.join(name), text).unwrap();
        }
        let tls = match secret.contains_key("ca.crt") {
            true => "--etcd-cafile=ca.crt --etcd-certfile=tls.crt --etcd-keyfile=tls.key",
            false => "",
        };
        let flags = format!(
            "--etcd-servers={} {tls} {more_flags} --cert-dir=. --token-auth-file=tokens --service-account-issuer=https://test \
             --service-account-key-file=../control/api.key --service-account-signing-key-file=../control/api.key \
             --bind-address=127.0.0.1 --secure-port={port} --advertise-address=10.77.0.1 --service-cluster-ip-range=10.80.0.0/24",
            secret["endpoints"]
        );
        let process = start("kube-apiserver", &flags, &folder);

        let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig).unwrap();
        let options = KubeConfigOptions::default();
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await;
        let maps = Api::namespaced(kube::Client::try_from(config.unwrap()).unwrap(), "default");
        until("the API server", async || {
            write(&maps, "first").await.is_ok()
        })
        .await;
        let failures = Arc::<Mutex<Vec<String>>>::default();
        let (noted, api) = (failures.clone(), maps.clone());
        let writer = tokio::spawn(async move {
            loop {
                let failure = write(&api, "load").await.err();
                noted.lock().unwrap().extend(failure);
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        });
        Self {
            folder,
            process,
            maps,
            failures,
            writer,
        }
    }

    /// A kubectl for this server, which ends when it is dropped.
    pub fn kubectl(&self) -> tokio::process::Command {
        let mut kubectl = tokio::process::Command::new("kubectl");
        kubectl
            .arg("--kubeconfig")
            .arg(self.folder.join("kubeconfig"));
        kubectl.kill_on_drop(true);
        kubectl
    }

    /// Since the last time that this was asked.
    pub fn failed_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.failures.lock().unwrap())
    }

    /// The same process takes a write, and its cache learns of that by its watch on etcd.
    pub async fn works(&mut self) {
        let value =
            crate::eventually("a write", async || write(&self.maps, "probe").await.ok()).await;
        until("the write to reach the watch cache", async || {
            let cached = self.maps.list(&ListParams::default().match_any()).await;
            cached.is_ok_and(|it| json!(it.items).to_string().contains(&value))
        })
        .await;
        self.maps.get("first").await.unwrap();
        assert_eq!(self.process.try_wait().unwrap(), None);
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        self.writer.abort();
    }
}
