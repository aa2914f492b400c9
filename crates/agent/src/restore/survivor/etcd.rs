//! Runs the etcd image's own etcd on the copy, as a cluster of one that only we can reach.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use backup::Minor;
use serde_json::Value;
use transport::{Error, Result};

use super::super::etcdutl::flag;
use super::unusable;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const SIGKILL: i32 = 9;
/// From this version on, etcd refuses to start with more learners than a flag allows.
const FIRST_WITH_MAX_LEARNERS: Minor = Minor(3, 6);

/// Dropping it stops the process.
pub struct Etcd {
    pub url: String,
    child: Child,
    log: PathBuf,
}

impl Etcd {
    pub fn start(program: &Path, minor: Minor, data_dir: &Path) -> Result<Self> {
        let url = free_loopback_url()
            .map_err(|error| Error::Retryable(format!("cannot listen on loopback: {error}")))?;
        let log = data_dir.join("etcd.log");
        let log_file = File::create(&log).map_err(|error| Error::writing(&log, &error))?;
        let mut command = Command::new(program);
        command.args([
            flag("data-dir", data_dir),
            flag("force-new-cluster", "true"),
            flag("listen-client-urls", &url),
            flag("advertise-client-urls", &url),
            flag("listen-peer-urls", "http://127.0.0.1:0"),
            flag("initial-advertise-peer-urls", "http://127.0.0.1:0"),
            // No quota: the survivor's own is not known here.
            flag("quota-backend-bytes", "-1"),
            // After a crash, the next attempt makes a new copy.
            flag("unsafe-no-fsync", "true"),
            flag("log-level", "warn"),
        ]);
        if minor >= FIRST_WITH_MAX_LEARNERS {
            command.arg(flag("max-learners", "1000"));
        }
        // Our environment holds variables that etcd would act on.
        command.env_clear().stdin(Stdio::null()).stderr(log_file);
        let child = command.spawn().map_err(|error| {
            Error::Permanent(format!(
                "cannot use {}: {error}; use an etcd image that has etcd beside etcdutl",
                program.display()
            ))
        })?;
        Ok(Self { url, child, log })
    }

    /// Waits until it exits, which it never should, and says why it did.
    pub async fn failure(&mut self, survivor: &Path) -> Error {
        loop {
            match self.child.try_wait() {
                Ok(None) => tokio::time::sleep(POLL_INTERVAL).await,
                Ok(Some(status)) => return self.explain(status, survivor),
                Err(error) => return Error::Retryable(format!("cannot wait for etcd: {error}")),
            }
        }
    }

    fn explain(&self, status: ExitStatus, survivor: &Path) -> Error {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        tracing::warn!("etcd said:\n{log}");
        if log.contains("no space left on device") {
            Error::writing(&self.log, &ErrorKind::StorageFull.into())
        } else if log.contains("address already in use") {
            Error::Retryable(format!("another program took {} before etcd", self.url))
        } else if status.signal() == Some(SIGKILL) {
            Error::Retryable("etcd was killed; check the container's memory limit".into())
        } else {
            let why = format!("etcd cannot run on a copy of it ({})", last_words(&log));
            unusable(survivor, why)
        }
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        // Waiting makes sure that it writes nothing while its files are removed.
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}

fn free_loopback_url() -> io::Result<String> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    Ok(format!("http://{address}"))
}

/// The line that says why etcd gave up. Its own lines are JSON, and those of Go's runtime are not.
fn last_words(log: &str) -> String {
    let is_fatal = |line: &&str| {
        let starts = [
            r#"{"level":"fatal""#,
            r#"{"level":"panic""#,
            "panic:",
            "fatal error:",
        ];
        starts.iter().any(|start| line.starts_with(start))
    };
    let line = log.lines().find(is_fatal).or(log.lines().next_back());
    let line = line.unwrap_or("it gave no reason");
    let fields: Value = serde_json::from_str(line).unwrap_or_default();
    match (fields["msg"].as_str(), fields["error"].as_str()) {
        (Some(message), Some(error)) => format!("{message}: {error}"),
        (Some(message), None) => message.into(),
        (None, _) => line.into(),
    }
}
