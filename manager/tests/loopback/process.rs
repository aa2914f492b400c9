use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use tokio::net::TcpSocket;

/// Only bounds a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// A child that is killed on drop, and whose output shows if the test fails.
pub struct Process {
    pub child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let sink = || File::options().append(true).open(&log).unwrap();
        let child = command.stdout(sink()).stderr(sink()).spawn();
        let child = child.unwrap_or_else(|e| panic!("{:?}: {e}", command.get_program()));
        Self { child, log }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into()
    }

    pub fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.child.id());
        let status = Command::new("sh").args(["-c", &kill]).status();
        assert!(status.unwrap().success());
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let output = self.output();
            let last: Vec<_> = output.lines().rev().take(10).collect();
            last.iter().rev().for_each(|line| eprintln!("| {line}"));
        }
    }
}

/// A free port on a loopback address of its own, so that no other test can take it first.
pub fn free_address() -> SocketAddr {
    static NEXT: AtomicU16 = AtomicU16::new(2);
    let [high, low] = NEXT.fetch_add(1, Ordering::Relaxed).to_be_bytes();
    let ip = Ipv4Addr::new(127, std::process::id() as u8, high, low);
    reserve_port(ip.into()).local_addr().unwrap()
}

/// A socket that keeps no server from its port. A listener would, even once dropped: a child that
/// another test is just starting holds a copy of it.
pub fn reserve_port(ip: IpAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind((ip, 0).into()).unwrap();
    socket
}

#[test]
fn a_free_address_can_be_used_while_other_tests_start_children() {
    std::thread::scope(|scope| {
        let children = scope.spawn(|| (0..200).for_each(|_| _ = Command::new("true").status()));
        for _ in (0..20_000).take_while(|_| !children.is_finished()) {
            std::net::TcpListener::bind(free_address()).unwrap();
        }
    });
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub fn names_in(directory: impl AsRef<Path>) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}
