//! Runs the etcd image's own etcdutl, so that tool and server always match.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use backup::Version;
use tokio::process::Command;
use transport::{Error, Result};

use super::data_dir::DataDir;

pub struct Member<'a> {
    pub name: &'a str,
    pub peer_urls: &'a str,
    pub cluster: &'a str,
    pub token: &'a str,
}

/// For data that only an etcd on loopback will run on. Nothing dials a lone member's peer URL.
pub const LONE_MEMBER: Member = Member {
    name: "default",
    peer_urls: "http://127.0.0.1:2380",
    cluster: "default=http://127.0.0.1:2380",
    token: "loopback",
};

pub struct Etcdutl {
    path: PathBuf,
    pub version: Version,
}

impl Etcdutl {
    pub async fn at(path: &Path) -> Result<Self> {
        let output = run(path, &["version".into()]).await?;
        let version = String::from_utf8_lossy(&output.stdout)
            .lines()
            .find_map(|line| Version::parse(line.strip_prefix("etcdutl version:")?))
            .ok_or_else(|| unfit(path, "it does not tell its version"))?;
        let path = path.into();
        Ok(Self { path, version })
    }

    /// Whether we may write this etcd's database and log, whose formats are its own affair.
    pub fn is_known(&self) -> bool {
        self.version.minor() <= backup::NEWEST_TESTED
    }

    pub fn check_known(&self, source: &str, way_out: &str) -> Result<()> {
        let why = format!(
            "that takes writing the files of etcd {}, and this operator knows them only up to {}; \
             upgrade the operator, or {way_out}",
            self.version,
            backup::NEWEST_TESTED
        );
        self.is_known()
            .then_some(())
            .ok_or_else(|| super::refused(source, why))
    }

    pub fn etcd_beside(&self) -> PathBuf {
        self.path.with_file_name("etcd")
    }

    /// Builds `output/member`, with its revision raised by `bump` and all below marked compacted.
    /// A `bump` of 0 does neither.
    pub async fn restore(
        &self,
        snapshot: &Path,
        data_dir: &DataDir,
        member: &Member<'_>,
        bump: i64,
        output: &Path,
    ) -> Result<()> {
        // That one was checked as we wrote it. A file elsewhere may have changed since.
        let is_checked = snapshot == data_dir.scratch_download();
        let arguments = [
            "snapshot".into(),
            "restore".into(),
            flag("data-dir", output),
            flag("name", member.name),
            flag("initial-advertise-peer-urls", member.peer_urls),
            flag("initial-cluster", member.cluster),
            flag("initial-cluster-token", member.token),
            flag("bump-revision", bump.to_string()),
            flag("mark-compacted", (bump > 0).to_string()),
            flag("skip-hash-check", is_checked.to_string()),
            "--".into(),
            snapshot.into(),
        ];
        self.carry_out(&arguments, output, "could not restore the snapshot")
            .await
    }

    /// Has etcd's own bbolt walk every page of a database that we have written to.
    pub async fn check_edited(&self, database: &Path) -> Result<()> {
        let arguments = [
            "snapshot".into(),
            "status".into(),
            "--".into(),
            database.into(),
        ];
        let failure = "could not verify the database after its alarms and leases were set; check the container's memory limit, or try another snapshot";
        self.carry_out(&arguments, database, failure).await
    }

    /// `failure` completes "etcdutl ...".
    async fn carry_out(&self, arguments: &[OsString], output: &Path, failure: &str) -> Result<()> {
        let Output { status, stderr, .. } = run(&self.path, arguments).await?;
        if status.success() {
            return Ok(());
        }
        let log = String::from_utf8_lossy(&stderr);
        tracing::warn!("etcdutl said:\n{log}");
        Err(if log.contains("no space left on device") {
            Error::writing(output, &ErrorKind::StorageFull.into())
        } else if status.code().is_none() {
            Error::Retryable(format!(
                "etcdutl was killed ({status}); check the container's memory limit"
            ))
        } else {
            Error::Permanent(format!(
                "etcdutl {} {failure}: {}",
                self.version,
                cause(&log)
            ))
        })
    }
}

/// One argument, so that no value can pass for a flag.
pub fn flag(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut flag = OsString::from(format!("--{name}="));
    flag.push(value);
    flag
}

async fn run(path: &Path, arguments: &[OsString]) -> Result<Output> {
    let mut command = Command::new(path);
    // Our environment holds credentials, and variables that etcd's programs would act on.
    command.args(arguments).env_clear().stdin(Stdio::null());
    let output = command.kill_on_drop(true).output().await;
    output.map_err(|error| unfit(path, &error.to_string()))
}

fn unfit(path: &Path, why: &str) -> Error {
    Error::Permanent(format!(
        "cannot use {}: {why}; use an etcd image that has etcdutl there, or set ETCDUTL_PATH",
        path.display()
    ))
}

/// The line that says why etcdutl gave up. A stack trace may follow it.
fn cause(log: &str) -> &str {
    let lines = || log.lines().filter(|line| !line.trim().is_empty());
    lines()
        .find(|line| line.starts_with("Error:") || line.starts_with("panic:"))
        .or_else(|| lines().next_back())
        .unwrap_or("it gave no reason")
}
