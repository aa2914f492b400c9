//! Reads a few of a member's metrics, over one connection that stays open.

use std::io::BufRead;
use std::net::SocketAddr;

use http_body_util::{BodyExt, Limited};
use hyper::Request;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::READ_TIMEOUT;
use crate::deadline::in_time;

/// etcd sends a tenth of this, and with `--metrics=extensive` half.
const MAX_BYTES: usize = 2 << 20;

/// Totals since the process started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counters {
    pub syncs: u64,
    /// Those that took 128 ms at most.
    pub quick_syncs: u64,
    pub leader_changes: u64,
    pub log_bytes: u64,
    pub raft_snapshots: u64,
}

pub struct Scraper {
    address: SocketAddr,
    /// Bare, since an HTTP client would keep 30 KiB for each member between scrapes.
    stream: Option<TcpStream>,
}

impl Scraper {
    pub fn new(address: SocketAddr) -> Self {
        Self {
            address,
            stream: None,
        }
    }

    pub async fn scrape(&mut self) -> Option<Counters> {
        let fetch = Box::pin(self.fetch());
        in_time(READ_TIMEOUT, fetch).await?
    }

    async fn fetch(&mut self) -> Option<Counters> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => TcpStream::connect(self.address).await.ok()?,
        };
        let (sender, connection) = http1::handshake(TokioIo::new(&mut stream)).await.ok()?;
        // The connection's part ends when the sender is dropped, and leaves the stream open.
        let (kept, ended) = tokio::join!(read(sender), connection.without_shutdown());
        let (kept, is_reusable) = (kept?, ended.is_ok());
        self.stream = is_reusable.then_some(stream);
        parse(str::from_utf8(&kept).ok()?)
    }
}

/// What the restore that follows a backup says of itself, on the port that etcd will take over.
pub async fn ask_standby(address: SocketAddr) -> Option<Vec<u8>> {
    let ask = async {
        let stream = TcpStream::connect(address).await.ok()?;
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await.ok()?;
        let answer = async move {
            let request = Request::get("/standby").header("host", "etcd");
            let response = sender
                .send_request(request.body(String::new()).ok()?)
                .await
                .ok()?;
            let body = Limited::new(response.into_body(), MAX_BYTES)
                .collect()
                .await
                .ok()?;
            Some(body.to_bytes().to_vec())
        };
        tokio::join!(answer, connection).0
    };
    in_time(READ_TIMEOUT, Box::pin(ask)).await?
}

async fn read(mut sender: SendRequest<String>) -> Option<Vec<u8>> {
    let request = Request::get("/metrics").header("host", "etcd");
    let response = sender.send_request(request.body(String::new()).ok()?);
    let body = response.await.ok()?.into_body();
    let (mut body, mut sieve) = (Limited::new(body, MAX_BYTES), Sieve::default());
    while let Some(frame) = body.frame().await {
        sieve.pour(frame.ok()?.data_ref()?);
    }
    Some(sieve.kept)
}

/// Keeps only the lines that may matter, of an answer that comes in pieces.
#[derive(Default)]
struct Sieve {
    kept: Vec<u8>,
    line_start: usize,
}

impl Sieve {
    fn pour(&mut self, mut piece: &[u8]) {
        while piece.read_until(b'\n', &mut self.kept).is_ok()
            && self.kept[self.line_start..].ends_with(b"\n")
        {
            let line = &self.kept[self.line_start..];
            let starts = ["etcd_disk_wal_", "etcd_server_leader", "etcd_snap_fsync"];
            if starts.iter().any(|it| line.starts_with(it.as_bytes())) {
                self.line_start = self.kept.len();
            }
            self.kept.truncate(self.line_start);
        }
    }
}

fn parse(text: &str) -> Option<Counters> {
    let value = |series: &str| {
        let number = text
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '))?;
        number.parse::<f64>().ok().map(|it| it as u64)
    };
    Some(Counters {
        syncs: value("etcd_disk_wal_fsync_duration_seconds_count")?,
        quick_syncs: value(r#"etcd_disk_wal_fsync_duration_seconds_bucket{le="0.128"}"#)?,
        leader_changes: value("etcd_server_leader_changes_seen_total")?,
        log_bytes: value("etcd_disk_wal_write_bytes_total").unwrap_or(0),
        raft_snapshots: value("etcd_snap_fsync_duration_seconds_count").unwrap_or(0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_counts_come_with_an_exponent() {
        let text = "# HELP etcd_server_leader_changes_seen_total x\netcd_server_leader_changes_seen_total 2\n\
                    etcd_disk_wal_fsync_duration_seconds_bucket{le=\"0.128\"} 1.2e+06\n\
                    etcd_disk_wal_fsync_duration_seconds_count 1.200003e+06\n\
                    etcd_disk_wal_write_bytes_total 3.0003488e+07\n\
                    etcd_snap_fsync_duration_seconds_count 1\n";
        assert_eq!(
            parse(text),
            Some(Counters {
                syncs: 1_200_003,
                quick_syncs: 1_200_000,
                leader_changes: 2,
                log_bytes: 30_003_488,
                raft_snapshots: 1,
            })
        );
        assert_eq!(parse("<html>"), None);
        for size in 1..text.len() {
            let mut sieve = Sieve::default();
            text.as_bytes()
                .chunks(size)
                .for_each(|piece| sieve.pour(piece));
            assert_eq!(sieve.kept, text.split_once('\n').unwrap().1.as_bytes());
        }
    }
}
