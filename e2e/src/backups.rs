//! What the backup scenarios share.

use std::process::Stdio;

use api::{BackupStatus, EtcdSnapshot, names};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::pki::Authority;
use crate::{Bucket, Cluster, Ledger, Namespace, eventually, lab, until};

impl Namespace {
    /// Makes an age key, and returns the `encryption` that names it.
    pub async fn encryption(&self) -> Value {
        let identity = lab::run("age-keygen", &[]).await;
        self.put_secret("age", &[("identity", &identity)]).await;
        let recipient = lab::try_run("age-keygen", &["-y"], &identity)
            .await
            .unwrap();
        json!({"recipients": [recipient], "identitySecretRef": {"name": "age"}})
    }
}

impl Cluster<'_> {
    pub async fn backups(&self) -> BackupStatus {
        eventually("status.backup", async || self.status().await.backup).await
    }

    /// Waits until the backups of the cluster as it is now are in order.
    pub async fn backed_up(&self) -> BackupStatus {
        until("healthy backups", async || {
            let status = self.status().await;
            let is_healthy = status
                .conditions
                .iter()
                .any(|it| it.type_ == "BackupHealthy" && it.status == "True");
            is_healthy
                && status
                    .backup
                    .is_some_and(|it| it.uri.ends_with(&status.cluster_id))
        })
        .await;
        self.backups().await
    }

    /// The schedule's snapshots in this phase, oldest first.
    pub async fn scheduled(&self, phase: &str) -> Vec<String> {
        let selector = format!("{}={}", names::BACKUP_LABEL, self.name);
        let all = self.namespace.list::<EtcdSnapshot>(&selector).await;
        let in_phase = all
            .iter()
            .filter(|it| it.status.as_ref().is_some_and(|it| it.phase == phase));
        in_phase.map(ResourceExt::name_any).collect()
    }

    pub async fn wipe_all(&self) {
        let members = self.member_names().await;
        for member in &members {
            self.signal(member, "STOP").await;
        }
        for member in &members {
            self.wipe(member).await;
        }
    }

    /// Deletes the EtcdCluster and its volumes, as if Kubernetes itself had been lost.
    pub async fn destroy(&self) {
        let namespace = self.namespace;
        namespace
            .kubectl(&["delete", "etcdcluster", &self.name, "--cascade=foreground"])
            .await;
        namespace
            .kubectl(&["delete", "pvc", "--selector", &self.selector()])
            .await;
    }
}

impl Ledger {
    /// What is acknowledged by now, and a whole second by which the change log must have seen it.
    pub async fn checkpoint(&self) -> (Self, Timestamp) {
        let before = self.so_far();
        crate::pause(3).await;
        (
            before,
            Timestamp::from_second(Timestamp::now().as_second()).unwrap(),
        )
    }
}

/// A SeaweedFS behind a private CA, for one test.
pub struct PrivateStore {
    _server: Child,
    pub location: Value,
}

impl PrivateStore {
    pub async fn start(namespace: &Namespace) -> Self {
        let folder = lab::folder().join(format!("stores/{}", namespace.name));
        std::fs::create_dir_all(&folder).unwrap();
        let authority = Authority::create("store").await;
        let (certificate, key) = authority
            .issue("store", &[format!("store,IP:{ADDRESS}")], "serverAuth", 1)
            .await;
        let keys = json!({"accessKey": "lab-access", "secretKey": "lab-secret"});
        let users = json!({"identities": [{"name": "lab", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}]});
        for (name, text) in [
            ("tls.crt", certificate),
            ("tls.key", key),
            ("users.json", users.to_string()),
        ] {
            std::fs::write(folder.join(name), text).unwrap();
        }
        let flags = format!(
            "server -dir=. -ip={ADDRESS} -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=100 -volume.port=9380 \
             -s3 -s3.port=9443 -s3.config=users.json -s3.cert.file=tls.crt -s3.key.file=tls.key"
        );
        let mut command = Command::new("weed");
        command
            .args(flags.split_whitespace())
            .current_dir(&folder)
            .kill_on_drop(true);
        let log = std::fs::File::create(folder.join("log")).unwrap();
        let server = command.stdout(Stdio::null()).stderr(log).spawn().unwrap();

        let endpoint = format!("{ADDRESS}:9443");
        let host = format!("MC_HOST_weed=https://lab-access:lab-secret@{endpoint}");
        until("the bucket", async || {
            lab::try_run(
                "env",
                &[&host, "mc", "--insecure", "mb", "weed/backups"],
                "",
            )
            .await
            .is_ok()
        })
        .await;
        Bucket::put_secret(namespace, "s3", "lab-secret").await;
        namespace
            .put_secret("store-ca", &[("ca.crt", &authority.certificate)])
            .await;
        let location = json!({"s3": {
            "endpoint": format!("{endpoint}/"), "forcePathStyle": true, "bucket": "backups",
            "credentialsSecretRef": {"name": "s3"}, "caSecretRef": {"name": "store-ca"},
        }});
        Self {
            _server: server,
            location,
        }
    }
}

/// The lab's control plane, where tests run.
const ADDRESS: &str = "10.77.0.1";
