//! Go clients that each keep one connection to the client Service, a watch and a lease of 5 s.

use std::process::Stdio;

use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::{Cluster, lab, until};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Noticed {
    pub calls: u64,
    pub longest_wait_ms: f64,
    pub failures: u64,
    pub lost_leases: u64,
    pub lost_events: u64,
}

pub struct Clients {
    process: Child,
    reports: Lines<BufReader<ChildStdout>>,
}

impl Clients {
    /// For a cluster without TLS or auth.
    pub async fn start(cluster: &Cluster<'_>) -> Self {
        let address = cluster.service_address().await.unwrap();
        let mut process = Command::new(lab::variable("JUDGE_BINARY"))
            .args(["waits", &format!("http://{address}:2379")])
            .env("GOMAXPROCS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let reports = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut clients = Self { process, reports };
        until("the clients to call", async || {
            clients.noticed().await.calls > 12
        })
        .await;
        clients
    }

    /// Since the last time that this was asked.
    pub async fn noticed(&mut self) -> Noticed {
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(b"\n").await.unwrap();
        serde_json::from_str(&self.reports.next_line().await.unwrap().unwrap()).unwrap()
    }
}
