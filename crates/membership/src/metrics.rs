//! Reads a few of a member's metrics, over one connection that stays open.

use std::io::BufRead;
use std::net::SocketAddr;

use http_body_util::{BodyExt, Limited};
use hyper::Request;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::READ_TIMEOUT;

/// etcd sends a tenth of this, and with `--metrics=extensive` half.
const MAX_BYTES: usize = 2 << 20;
/// Each member's connection keeps its buffer, which left to itself grows to the whole answer.
const BUFFER_BYTES: usize = 8 << 10;

/// Totals since the process started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counters {
    pub syncs: u64,
    /// Those that took 128 ms at most.
    pub quick_syncs: u64,
    pub leader_changes: u64,
}

pub struct Scraper {
    address: SocketAddr,
    sender: Option<SendRequest<String>>,
}

impl Scraper {
    pub fn new(address: SocketAddr) -> Self {
        Self {
            address,
            sender: None,
        }
    }

    pub async fn scrape(&mut self) -> Option<Counters> {
        tokio::time::timeout(READ_TIMEOUT, self.fetch())
            .await
            .ok()?
    }

    async fn fetch(&mut self) -> Option<Counters> {
        let mut sender = match self.sender.take() {
            Some(sender) => sender,
            None => {
                let stream = TokioIo::new(TcpStream::connect(self.address).await.ok()?);
                let mut builder = Builder::new();
                let handshake = builder.max_buf_size(BUFFER_BYTES).handshake(stream);
                let (sender, connection) = handshake.await.ok()?;
                // It ends when the sender is dropped.
                tokio::spawn(connection);
                sender
            }
        };
        let request = Request::get("/metrics")
            .header("host", "etcd")
            .body(String::new())
            .ok()?;
        sender.ready().await.ok()?;
        let body = sender.send_request(request).await.ok()?.into_body();
        let (mut body, mut sieve) = (Limited::new(body, MAX_BYTES), Sieve::default());
        while let Some(frame) = body.frame().await {
            sieve.pour(frame.ok()?.data_ref()?);
        }
        self.sender = Some(sender);
        parse(str::from_utf8(&sieve.kept).ok()?)
    }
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
            if line.starts_with(b"etcd_disk_wal_fsync") || line.starts_with(b"etcd_server_leader") {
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
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_counts_come_with_an_exponent() {
        let text = "# HELP etcd_server_leader_changes_seen_total x\netcd_server_leader_changes_seen_total 2\n\
                    etcd_disk_wal_fsync_duration_seconds_bucket{le=\"0.128\"} 1.2e+06\n\
                    etcd_disk_wal_fsync_duration_seconds_count 1.200003e+06\n";
        assert_eq!(
            parse(text),
            Some(Counters {
                syncs: 1_200_003,
                quick_syncs: 1_200_000,
                leader_changes: 2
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
