//! Follows each member's metrics in the background.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use api::names;
use k8s_openapi::jiff::Timestamp;
use membership::Scraper;
use plan::{MemberMetrics, PodView};
use tokio::sync::watch;

const INTERVAL: Duration = Duration::from_secs(30);
/// Five minutes of them.
const SAMPLES: usize = 11;

#[derive(Default)]
pub struct Monitor {
    /// By Pod UID and start of the process, whose counters begin at 0.
    members: BTreeMap<(String, Timestamp), watch::Receiver<Option<MemberMetrics>>>,
    handovers: Arc<AtomicU64>,
}

impl Monitor {
    pub fn count_handover(&self) {
        self.handovers.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn latest(&mut self, pods: &[Arc<PodView>]) -> BTreeMap<String, MemberMetrics> {
        let mut old = std::mem::take(&mut self.members);
        for pod in pods.iter().filter(|pod| pod.meta.identity.is_some()) {
            let Some((since, ip)) = pod
                .running_since
                .zip(pod.ip.as_ref().and_then(|it| it.parse().ok()))
            else {
                continue;
            };
            let key = (pod.meta.uid.clone(), since);
            let start = || {
                let (sender, receiver) = watch::channel(None);
                tokio::spawn(follow(
                    SocketAddr::new(ip, names::METRICS_PORT),
                    sender,
                    self.handovers.clone(),
                ));
                receiver
            };
            // A member that is starting counts its first leader.
            let receiver = old.remove(&key).or_else(|| pod.is_ready().then(start));
            self.members.extend(receiver.map(|it| (key, it)));
        }
        self.members
            .iter()
            .filter_map(|((uid, _), member_metrics)| {
                Some((uid.clone(), (*member_metrics.borrow())?))
            })
            .collect()
    }
}

/// Ends when no one listens any more.
async fn follow(
    address: SocketAddr,
    sender: watch::Sender<Option<MemberMetrics>>,
    handovers: Arc<AtomicU64>,
) {
    let (mut scraper, mut samples) = (Scraper::new(address), VecDeque::new());
    // Members that were found together are not read together from then on.
    let mut pause = INTERVAL.mul_f64(0.5 + fastrand::f64() / 2.0);
    loop {
        if let Some(now) = scraper.scrape().await {
            let asked = handovers.load(Ordering::Relaxed);
            if let Some(&(then, asked_then)) = samples.front() {
                let growth =
                    |read: fn(membership::Counters) -> u64| read(now).saturating_sub(read(then));
                sender.send_replace(Some(MemberMetrics {
                    syncs: growth(|it| it.syncs),
                    slow_syncs: growth(|it| it.syncs.saturating_sub(it.quick_syncs)),
                    leader_changes: growth(|it| it.leader_changes),
                    handovers: asked - asked_then,
                    log_bytes: now.log_bytes,
                    raft_snapshots: now.raft_snapshots,
                }));
            }
            samples.push_back((now, asked));
            samples.drain(..samples.len().saturating_sub(SAMPLES - 1));
        }
        if tokio::time::timeout(pause, sender.closed()).await.is_ok() {
            return;
        }
        pause = INTERVAL;
    }
}
