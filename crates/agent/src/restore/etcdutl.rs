//! Runs the etcd image's own etcdutl, so that tool and server always match.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use backup::Version;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use transport::{Error, Result};

use super::data_dir::DataDir;

/// Long enough to write some megabytes.
const PACED_BURST: Duration = Duration::from_millis(5);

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
        let output = run(path, &["version".into()], None).await?;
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
        // A download was checked as we wrote it, and a standby's database has no hash. A file
        // elsewhere may have changed since its check.
        let is_checked =
            snapshot == data_dir.scratch_download() || snapshot.starts_with(data_dir.standby());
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
        let paced = data_dir.is_paced.then_some(data_dir);
        let ended = run(&self.path, &arguments, paced).await?;
        self.check(ended, output, "could not restore the snapshot")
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
        self.check(run(&self.path, &arguments, None).await?, database, failure)
    }

    /// `failure` completes "etcdutl ...".
    fn check(&self, ended: Output, output: &Path, failure: &str) -> Result<()> {
        let Output { status, stderr, .. } = ended;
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

async fn run(path: &Path, arguments: &[OsString], paced: Option<&DataDir>) -> Result<Output> {
    let mut command = Command::new(path);
    // Our environment holds credentials, and variables that etcd's programs would act on.
    command.args(arguments).env_clear().stdin(Stdio::null());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let failed = |error: std::io::Error| unfit(path, &error.to_string());
    let child = command.kill_on_drop(true).spawn().map_err(failed)?;
    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let pacing = async {
        match pid.zip(paced) {
            Some((pid, data_dir)) => pace(pid, data_dir).await,
            None => std::future::pending().await,
        }
    };
    // Only `wait_with_output` reaps the child, so the ID is the child's for as long as `pacing` runs.
    tokio::select! {
        output = child.wait_with_output() => output.map_err(failed),
        never = pacing => match never {},
    }
}

/// etcdutl copies the whole database and then syncs once, and has no flag against that. So it is
/// stopped again and again, until the disk has taken what it wrote.
async fn pace(etcdutl: Pid, data_dir: &DataDir) -> Infallible {
    loop {
        tokio::time::sleep(PACED_BURST).await;
        _ = kill_process(etcdutl, Signal::STOP);
        // etcdutl meets a failing disk too, and reports it.
        _ = data_dir.sync_scratch().await;
        _ = kill_process(etcdutl, Signal::CONT);
    }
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
