//! A real API server and the real operator, with no controller, scheduler or node.

use std::fs::File;
use std::path::PathBuf;

use e2e::{lab, until};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tokio::process::{Child, Command};

/// Where its own etcd serves metrics.
pub const STORE_PORT: u16 = 23790;

pub struct ControlPlane {
    pub client: kube::Client,
    _processes: [Child; 2],
}

fn folder() -> PathBuf {
    lab::variable("FLEET_DIR").into()
}

/// `line` is split at its spaces.
fn start(name: &str, program: &str, line: &str) -> Child {
    let log = File::create(folder().join(format!("{name}.log"))).unwrap();
    let mut command = Command::new(program);
    command.args(line.split_whitespace()).current_dir(folder());
    command.stdout(log.try_clone().unwrap()).stderr(log);
    command.kill_on_drop(true).spawn().unwrap()
}

/// The user's name is its token too.
fn write_kubeconfig(user: &str) -> PathBuf {
    let cluster = json!({"server": "https://127.0.0.1:6443", "certificate-authority": folder().join("api.crt")});
    let config = json!({
        "current-context": "fleet", "clusters": [{"name": "fleet", "cluster": cluster}],
        "users": [{"name": user, "user": {"token": user}}],
        "contexts": [{"name": "fleet", "context": {"cluster": "fleet", "user": user}}],
    });
    let path = folder().join(user);
    std::fs::write(&path, config.to_string()).unwrap();
    path
}

impl ControlPlane {
    pub async fn start() -> Self {
        let links = lab::run("ip", &["-oneline", "link", "show", "up"]).await;
        assert_eq!(
            links, "",
            "this needs a fresh network namespace; run it through hack/bench"
        );
        lab::run("ip", &["link", "set", "lo", "up"]).await;

        let line = "req -x509 -newkey rsa:2048 -nodes -subj /CN=fleet -keyout api.key -out api.crt \
                    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        assert!(
            start("openssl", "openssl", line)
                .wait()
                .await
                .unwrap()
                .success()
        );
        // The operator gets a service account's share of the API server, and an administrator all of it.
        let tokens = "admin,admin,0,system:masters\n\
                      operator,system:serviceaccount:etcd-system:operator,1,system:serviceaccounts\n";
        std::fs::write(folder().join("tokens"), tokens).unwrap();

        let store = format!("http://127.0.0.1:{STORE_PORT}");
        let etcd = start(
            "etcd",
            &format!("{}/3.6/etcd", lab::variable("ETCD_BINARIES")),
            &format!(
                "--listen-client-urls {store} --advertise-client-urls {store} --unsafe-no-fsync"
            ),
        );
        let line = format!(
            "--etcd-servers {store} --advertise-address 10.77.0.1 --endpoint-reconciler-type none \
             --tls-cert-file api.crt --tls-private-key-file api.key --token-auth-file tokens \
             --service-account-issuer fleet --service-account-key-file api.key --service-account-signing-key-file api.key \
             --service-cluster-ip-range 10.79.0.0/16 --disable-admission-plugins ServiceAccount"
        );
        let server = start("apiserver", "kube-apiserver", &line);

        let admin = write_kubeconfig("admin");
        let kubectl = async |args: &[&str]| {
            let home = ["--kubeconfig", admin.to_str().unwrap(), "--cache-dir="];
            lab::try_run("kubectl", &[&home, args].concat(), "").await
        };
        until("the API server", async || {
            kubectl(&["get", "--raw=/readyz"]).await.is_ok()
        })
        .await;
        let crds = format!(
            "--filename={}/charts/etcd-operator/files",
            lab::variable("ROOT")
        );
        kubectl(&["apply", "--server-side", &crds]).await.unwrap();
        kubectl(&["wait", "--for=condition=Established", &crds])
            .await
            .unwrap();

        let (file, options) = (
            Kubeconfig::read_from(&admin).unwrap(),
            KubeConfigOptions::default(),
        );
        let config = kube::Config::from_custom_kubeconfig(file, &options).await;
        Self {
            client: config.unwrap().try_into().unwrap(),
            _processes: [etcd, server],
        }
    }

    pub fn start_operator(&self) -> Child {
        write_kubeconfig("operator");
        let line = "operator --kubeconfig operator --operator-image etcd-operator";
        start("operator", &lab::variable("MANAGER_BINARY"), line)
    }
}
