//! The process, its certificates and why it ended.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tls::{Purpose, Request};
use tokio::net::TcpSocket;
use transport::{Error, Result};

use super::super::etcdutl::flag;
use crate::snapshot::access::Access;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// And a second for each MiB of the database.
const START_PATIENCE: Duration = Duration::from_secs(300);
const SIGKILL: i32 = 9;

/// Dropping it stops the process.
pub struct Etcd {
    pub url: String,
    pub access: Access,
    /// How long it may take to serve.
    pub patience: Duration,
    child: Child,
    log: PathBuf,
    _reserved_port: TcpSocket,
}

impl Etcd {
    pub fn start(program: &Path, data_dir: &Path, flags: &[OsString]) -> Result<Self> {
        let (reserved_port, url) = reserve_port()
            .map_err(|error| Error::Retryable(format!("cannot listen on loopback: {error}")))?;
        let log = data_dir.join("etcd.log");
        let log_file = File::create(&log).map_err(|error| Error::writing(&log, &error))?;
        let (tls_flags, access) = root_access(data_dir)?;
        let mut command = Command::new(program);
        // After a crash, the next attempt makes a new copy. `flags` can say otherwise.
        command.args([flag("unsafe-no-fsync", "true"), flag("log-level", "warn")]);
        command.args(tls_flags).args(flags);
        command.args([
            flag("data-dir", data_dir),
            flag("listen-client-urls", &url),
            flag("advertise-client-urls", &url),
            flag("listen-peer-urls", "http://127.0.0.1:0"),
            flag("initial-advertise-peer-urls", "http://127.0.0.1:0"),
            // No quota: the cluster's own is not known here.
            flag("quota-backend-bytes", "-1"),
        ]);
        // Our environment holds variables that etcd would act on.
        command.env_clear().stdin(Stdio::null()).stderr(log_file);
        // It has one client. On one thread it wakes less, and mostly keeps the order of calls.
        command.env("GOMAXPROCS", "1");
        let child = command.spawn().map_err(|error| {
            Error::Permanent(format!(
                "cannot use {}: {error}; use an etcd image that has etcd beside etcdutl",
                program.display()
            ))
        })?;
        let database = fs::metadata(data_dir.join("member/snap/db"));
        let mebibytes = database.map_or(0, |it| it.len() >> 20);
        Ok(Self {
            url,
            access,
            patience: START_PATIENCE + Duration::from_secs(mebibytes),
            child,
            log,
            _reserved_port: reserved_port,
        })
    }

    /// For data that etcdutl made for a lone member, which need not wait a second to elect itself.
    pub fn start_alone(program: &Path, data_dir: &Path, flags: &[OsString]) -> Result<Self> {
        let quick = [
            flag("heartbeat-interval", "20"),
            flag("election-timeout", "100"),
        ];
        Self::start(program, data_dir, &[flags, &quick].concat())
    }

    /// Waits until it exits, which it never should, and says why it did.
    pub(super) async fn failure(&mut self, unusable: impl Fn(String) -> Error) -> Error {
        loop {
            match self.child.try_wait() {
                Ok(None) => tokio::time::sleep(POLL_INTERVAL).await,
                Ok(Some(status)) => return self.explain(status, unusable),
                Err(error) => return Error::Retryable(format!("cannot wait for etcd: {error}")),
            }
        }
    }

    fn explain(&self, status: ExitStatus, unusable: impl Fn(String) -> Error) -> Error {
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
            unusable(format!(
                "etcd cannot run on a copy of it ({})",
                cause_of_exit(&log)
            ))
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

/// The data may have auth on. A certificate in root's name, from a CA that only this one etcd
/// trusts, gets in whatever the password is.
fn root_access(folder: &Path) -> Result<(Vec<OsString>, Access)> {
    let (now, day) = (Timestamp::now(), SignedDuration::from_hours(24));
    let request = |common_name: &str, purpose| Request {
        common_name: common_name.into(),
        names: [Ipv4Addr::LOCALHOST.to_string()].into(),
        purpose,
        not_before: now - day,
        not_after: now + day,
    };
    let failed =
        |error| Error::Retryable(format!("cannot make a certificate for loopback: {error}"));
    let authority =
        tls::self_signed(&request("loopback", Purpose::Authority), None).map_err(failed)?;
    let root =
        tls::issue(&request(membership::ROOT, Purpose::Server), &authority).map_err(failed)?;
    let mut flags = vec![flag("client-cert-auth", "true")];
    for (name, pem) in [
        ("trusted-ca-file", &*tls::to_pem(authority.chain())),
        ("cert-file", &*tls::to_pem(root.chain())),
        ("key-file", root.key.pem.expose()),
    ] {
        let path = folder.join(name);
        fs::write(&path, pem).map_err(|error| Error::writing(&path, &error))?;
        flags.push(flag(name, &path));
    }
    Ok((
        flags,
        Access::trusting(&[authority.leaf().clone()], Some(&root))?,
    ))
}

/// While the socket lives, Linux gives its port to nobody who asks for any free one, as outgoing
/// connections and etcd's peer listener do. etcd may still bind it by number, as it is not listening.
fn reserve_port() -> io::Result<(TcpSocket, String)> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let url = format!("https://{}", socket.local_addr()?);
    Ok((socket, url))
}

/// The line that says why etcd gave up. Its own lines are JSON, and those of Go's runtime are not.
fn cause_of_exit(log: &str) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_port_is_held_and_etcd_can_still_listen_on_it() {
        let (_held, url) = reserve_port().unwrap();
        let address = url.strip_prefix("https://").unwrap().parse().unwrap();
        let taken = TcpSocket::new_v4().unwrap().bind(address).unwrap_err();
        assert_eq!(taken.kind(), ErrorKind::AddrInUse);
        // With SO_REUSEADDR, as Go's listeners are.
        std::net::TcpListener::bind(address).unwrap();
    }
}
