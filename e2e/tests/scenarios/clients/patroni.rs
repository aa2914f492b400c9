use std::path::PathBuf;

use e2e::{API_VERSION, Cluster, Entries, Ledger, Namespace, lab, until};
use serde_json::json;
use tokio::process::{Child, Command};

use super::Chore;

const PORT: u16 = 15432;

struct Patroni {
    folder: PathBuf,
    process: Child,
}

fn programs() -> String {
    format!("{}/tools/patroni/bin", lab::variable("CACHE"))
}

fn configure(folder: &std::path::Path, secret: &Entries) {
    let mut etcd = json!({
        "host": format!("{}:{}", secret["host"], secret["port"]), "use_proxies": true,
        "username": secret["username"], "password": secret["password"],
    });
    if let Some(authorities) = secret.get("ca.crt") {
        std::fs::write(folder.join("ca.crt"), authorities).unwrap();
        (etcd["protocol"], etcd["cacert"]) = ("https".into(), json!(folder.join("ca.crt")));
    }
    let (api, postgres) = ("10.77.0.1:18008", format!("10.77.0.1:{PORT}"));
    let configuration = json!({
        "scope": "db", "name": "first", "etcd3": etcd,
        "restapi": {"listen": api, "connect_address": api},
        "bootstrap": {"dcs": {"failsafe_mode": true}, "initdb": ["no-sync"]},
        "postgresql": {
            "listen": postgres, "connect_address": postgres, "data_dir": folder.join("data"), "bin_dir": programs(),
            "pgpass": folder.join("pgpass"), "pg_hba": ["host all all 10.77.0.1/32 trust"],
            "parameters": {"unix_socket_directories": "", "fsync": "off"},
            "authentication": {"superuser": {"username": "postgres"}, "replication": {"username": "replicator"}},
        },
    });
    std::fs::write(folder.join("patroni.yaml"), configuration.to_string()).unwrap();
}

async fn query(sql: &str) -> Result<String, String> {
    let address = format!("host=10.77.0.1 port={PORT} user=postgres");
    lab::try_run(
        &format!("{}/psql", programs()),
        &[&address, "-Atc", sql],
        "",
    )
    .await
}

impl Patroni {
    fn start(secret: &Entries) -> Self {
        let folder = lab::folder().join("patroni");
        std::fs::create_dir_all(&folder).unwrap();
        configure(&folder, secret);
        // PostgreSQL refuses to run as root.
        let mut command = Command::new("unshare");
        command.args([
            "--map-user=nobody",
            "--map-group=nogroup",
            &format!("{}/patroni", programs()),
            "patroni.yaml",
        ]);
        let log = std::fs::File::create(folder.join("log")).unwrap();
        command
            .current_dir(&folder)
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        Self {
            process: command.spawn().unwrap(),
            folder,
        }
    }

    /// It reads the protocol only at its start. While it is paused, it leaves PostgreSQL running.
    async fn restart(mut self, secret: &Entries) -> Self {
        self.control("pause").await;
        self.stop();
        self.process.wait().await.unwrap();
        let next = Self::start(secret);
        until("Patroni to be back", async || next.log().contains("PAUSE")).await;
        next.control("resume").await;
        next
    }

    async fn control(&self, command: &str) {
        let file = self.folder.join("patroni.yaml");
        let args = ["--config-file", file.to_str().unwrap(), command, "--wait"];
        lab::run(&format!("{}/patronictl", programs()), &args).await;
    }

    /// Only on this signal does it stop PostgreSQL too.
    fn stop(&self) {
        let Some(id) = self.process.id() else { return };
        std::process::Command::new("kill")
            .arg(id.to_string())
            .status()
            .unwrap();
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.join("log")).unwrap()
    }

    /// Waits until it has renewed its lock in etcd once more.
    async fn leads(&self, cluster: &Cluster<'_>) {
        let renewals = || self.log().matches("the leader with the lock").count();
        let before = renewals();
        until("Patroni to hold its lock", async || renewals() > before).await;
        let mut etcd = cluster.dial(&cluster.status().await.leader).await;
        assert_eq!(
            etcd.get("/service/db/leader", None).await.unwrap().count(),
            1
        );
    }
}

impl Drop for Patroni {
    fn drop(&mut self) {
        self.stop();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

#[tokio::test]
#[ignore = "long"]
async fn postgresql_stays_writable() {
    let namespace = Namespace::create().await;
    let spec = json!({"version": lab::version("3.5"), "auth": {"enabled": true, "allowPlaintext": true}, "options": {"snapshotCount": 1000}});
    let mut cluster = namespace.apply_cluster("etcd", spec).await;
    let user = json!({"clusterRef": {"name": "etcd"}, "permissions": [{"prefix": "/service/", "access": "ReadWrite"}]});
    namespace.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdUser", "metadata": {"name": "patroni"}, "spec": user})).await;
    cluster.ready().await;
    namespace
        .kubectl(&[
            "wait",
            "--for=condition=Ready",
            "--timeout=4m",
            "etcduser/patroni",
        ])
        .await;
    let secret = namespace.secret("patroni-credentials").await;
    // A new etcd may say 3.0.0 at first, on which Patroni exits, and nothing here would restart it.
    let url = format!("http://{}:{}/version", secret["host"], secret["port"]);
    until("etcd to settle on its version", async || {
        let answer = lab::try_run("curl", &["--silent", "--noproxy", "*", &url], "").await;
        answer.is_ok_and(|it| it.contains(r#""etcdcluster":"3.5"#))
    })
    .await;
    let mut patroni = Patroni::start(&secret);
    patroni.leads(&cluster).await;
    query("create table chores (name text)").await.unwrap();
    // A demotion restarts PostgreSQL.
    let started = async || query("select pg_postmaster_start_time()").await.unwrap();
    let first_start = started().await;
    for chore in Chore::ALL {
        if chore == Chore::ClosePlaintext {
            patroni = patroni
                .restart(&namespace.secret("patroni-credentials").await)
                .await;
            patroni.leads(&cluster).await;
        }
        let errors = || {
            patroni
                .log()
                .matches("Error communicating with DCS")
                .count()
        };
        let before = errors();
        chore.carry_out(&mut cluster, "None").await;
        patroni.leads(&cluster).await;
        query(&format!("insert into chores values ('{chore:?}')"))
            .await
            .unwrap();
        assert_eq!(started().await, first_start, "{chore:?}");
        println!("{chore:?}: {} rounds without etcd", errors() - before);
    }
    drop(patroni);
    cluster.audit(&Ledger::start(&cluster).await).await;
}
