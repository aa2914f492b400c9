//! Reads a few of a member's metrics, over one connection that stays open.

use std::net::SocketAddr;

use http_body_util::{BodyExt, Limited};
use hyper::Request;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::READ_TIMEOUT;

/// etcd sends a tenth of this, and with `--metrics=extensive` half.
const MAX_BYTES: usize = 2 << 20;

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
                let (sender, connection) =
                    handshake(TokioIo::new(TcpStream::connect(self.address).await.ok()?))
                        .await
                        .ok()?;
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
        let text = Limited::new(body, MAX_BYTES)
            .collect()
            .await
            .ok()?
            .to_bytes();
        self.sender = Some(sender);
        parse(str::from_utf8(&text).ok()?)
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
    }
}
