//! Runs hack/judge: clients that record a history, and the check of that history.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use api::EtcdMember;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::task::JoinHandle;

use crate::{Cluster, eventually, lab};

/// The clients use only keys with this prefix.
pub const PREFIX: &str = "judge/";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub answered: u64,
    pub unanswered: u64,
    pub watch_events: u64,
    /// Empty if the history passes.
    pub problems: Vec<String>,
}

/// One history. It must not span a recovery, which takes the data back on purpose.
pub struct Judge {
    pub history: PathBuf,
    recorder: Child,
    /// Owns the recorder's input, whose end stops the clients.
    informer: JoinHandle<()>,
}

impl Judge {
    /// The clients connect with what the Secret holds: a connection Secret, or an EtcdUser's.
    pub async fn start(cluster: &Cluster<'_>, secret: &str) -> Self {
        let namespace = cluster.namespace;
        let folder = lab::folder().join("histories");
        std::fs::create_dir_all(&folder).unwrap();
        let id = cluster.status().await.cluster_id;
        let history = folder.join(format!("{}-{id}.jsonl", namespace.name));
        let source = TargetSource {
            secrets: namespace.api(),
            members: namespace.api(),
            secret: secret.into(),
            selector: cluster.selector(),
            domain: format!("{}.{}.svc", cluster.name, namespace.name),
        };
        eventually("the judge's Secret", async || source.target().await).await;

        let mut recorder = Command::new(lab::variable("JUDGE_BINARY"))
            .arg("record")
            // The clients mostly wait, and Go's idle threads spin.
            .env("GOMAXPROCS", "1")
            .arg(&history)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let informer = tokio::spawn(source.inform(recorder.stdin.take().unwrap()));
        let mut output = BufReader::new(recorder.stdout.take().unwrap()).lines();
        let first_line = output.next_line().await.unwrap();
        assert!(first_line.is_some(), "the judge's clients did not connect");
        Self {
            history,
            recorder,
            informer,
        }
    }

    /// Waits until each client has had a new write acknowledged.
    pub async fn until_all_write(&self) {
        let entries = || {
            let text = std::fs::read_to_string(&self.history).unwrap();
            Vec::from_iter(text.lines().filter_map(|it| it.parse::<Value>().ok()))
        };
        let earlier = entries();
        let all = BTreeSet::from_iter(earlier.iter().map(|it| it["client"].as_u64()));
        let is_write = |it: &&Value| it["kind"] == "put" && it["error"].is_null();
        crate::until("each of the judge's clients to write", async || {
            let now = entries();
            let writes = now[earlier.len()..].iter().filter(is_write);
            BTreeSet::from_iter(writes.map(|it| it["client"].as_u64())) == all
        })
        .await;
    }

    /// Ends the history, which needs a cluster that serves, and checks it.
    pub async fn verdict(mut self) -> Verdict {
        self.informer.abort();
        let status = self.recorder.wait().await.unwrap();
        assert!(status.success(), "the judge's clients ended with {status}");
        let mut check = Command::new(lab::variable("JUDGE_BINARY"));
        let output = check.arg("check").arg(&self.history).output().await;
        let output = output.unwrap();
        serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
    }
}

/// Tells the clients of new members and renewed certificates.
struct TargetSource {
    secrets: Api<Secret>,
    members: Api<EtcdMember>,
    secret: String,
    selector: String,
    domain: String,
}

impl TargetSource {
    async fn target(&self) -> Option<Value> {
        let data = self.secrets.get(&self.secret).await.ok()?.data?;
        let text = |key: &str| Some(String::from_utf8_lossy(&data.get(key)?.0));
        let scheme = text("ca.crt").map_or("http", |_| "https");
        let selected = ListParams::default().labels(&self.selector);
        let members = self.members.list(&selected).await.ok()?.into_iter();
        let voters = members
            .filter(|it| it.status.as_ref().is_some_and(|it| it.is_voter))
            .map(|it| format!("{scheme}://{}.{}:2379", it.name_any(), self.domain));
        Some(json!({
            "service": format!("{scheme}://{}:2379", text("host")?), "members": Vec::from_iter(voters),
            "ca": text("ca.crt"), "certificate": text("tls.crt"), "key": text("tls.key"),
            "username": text("username"), "password": text("password"),
        }))
    }

    async fn inform(self, mut input: ChildStdin) {
        loop {
            if let Some(line) = self.target().await.map(|target| format!("{target}\n"))
                && input.write_all(line.as_bytes()).await.is_err()
            {
                return;
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }
}
