//! What the log holds between etcd and the store: one open segment, and how complete it is.

use std::collections::VecDeque;
use std::time::{Duration, UNIX_EPOCH};

use backup::{ChangeWriter, SegmentName, SegmentWriter};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// How long after the last change a heartbeat vouches that it was the last.
const SETTLE_MS: u64 = 3_000;
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(300);
/// Further behind etcd or the store than this, the log is not ready.
const MAX_LAG_MS: u64 = 5_000;
const MAX_PROBES: usize = 4_096;

/// Unix milliseconds, rounded down.
pub fn now() -> u64 {
    let since = UNIX_EPOCH.elapsed().unwrap_or_default();
    u64::try_from(since.as_millis()).unwrap_or(u64::MAX)
}

#[derive(Clone)]
pub struct Buffer {
    state: watch::Sender<State>,
}

struct State {
    open: SegmentWriter,
    /// Every write acknowledged before this time has been taken in.
    complete: u64,
    /// Times, each with the revision that must be taken in for it to count as `complete`.
    probes: VecDeque<(u64, i64)>,
    is_attached: bool,
    /// The next segment goes out at once, even if it is only a heartbeat.
    is_urgent: bool,
    /// When the last change was seen, until a heartbeat has followed it.
    unsettled: Option<u64>,
    /// When the last segment was cut, and its `complete`.
    last_cut: Option<(Instant, u64)>,
    store: Store,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Store {
    Untried,
    Idle,
    Busy {
        since: u64,
    },
    /// Busy with a segment, and not known to work.
    Doubtful,
}

impl State {
    fn after(revision: i64) -> Self {
        Self {
            open: SegmentWriter::after(revision),
            complete: 0,
            probes: VecDeque::new(),
            is_attached: false,
            is_urgent: false,
            unsettled: None,
            last_cut: None,
            store: Store::Untried,
        }
    }

    fn advance(&mut self) {
        let last = self.open.last();
        while let Some((time, _)) = self.probes.pop_front_if(|(_, revision)| *revision <= last) {
            self.complete = time;
        }
    }

    fn has_news(&self) -> bool {
        !self.open.is_empty() || self.last_cut.is_some_and(|(_, told)| self.complete > told)
    }

    fn is_settled(&self) -> bool {
        (self.unsettled).is_some_and(|seen| self.complete >= seen + SETTLE_MS)
    }

    fn due(&self, flush_interval: Duration) -> Option<Instant> {
        let last_cut = self.last_cut.map(|(at, _)| at);
        if self.is_urgent || self.open.is_full() || self.is_settled() {
            Some(Instant::now())
        } else if !self.open.is_empty() {
            Some(last_cut.map_or(Instant::now(), |at| at + flush_interval))
        } else {
            last_cut
                .filter(|_| self.has_news())
                .map(|at| at + HEARTBEAT_INTERVAL)
        }
    }
}

impl Buffer {
    pub fn new() -> Self {
        let state = watch::Sender::new(State::after(0));
        Self { state }
    }

    /// Goes on from another revision. All that was held must have been drained.
    pub fn restart_after(&self, revision: i64) {
        self.state.send_replace(State::after(revision));
    }

    /// The last revision taken in.
    pub fn position(&self) -> i64 {
        self.state.borrow().open.last()
    }

    pub fn is_full(&self) -> bool {
        self.state.borrow().open.is_full()
    }

    /// The first attachment is announced, which marks where the log begins and tries the store.
    pub fn attach(&self) {
        self.state.send_modify(|state| {
            state.is_attached = true;
            state.is_urgent |= state.last_cut.is_none();
        });
    }

    pub fn detach(&self) {
        self.state.send_modify(|state| {
            state.is_attached = false;
            state.is_urgent |= state.has_news();
        });
    }

    /// Notes that a linearizable read, sent at `time`, found the cluster at `revision`.
    pub fn probed(&self, time: u64, revision: i64) {
        self.state.send_modify(|state| {
            let is_full = state.probes.len() == MAX_PROBES;
            (state.probes).pop_back_if(|(_, earlier)| is_full || *earlier == revision);
            state.probes.push_back((time, revision));
            state.advance();
        });
    }

    /// Takes in the next revision, once there is room.
    pub async fn push(&self, change: ChangeWriter, seen: u64) {
        self.until(|state| !state.open.is_full()).await;
        self.state.send_modify(|state| {
            state.open.push(change, state.complete, seen);
            state.unsettled = Some(seen);
            state.advance();
        });
    }

    /// Waits until a segment is due. The caller must store it, and then say so.
    pub async fn cut(&self, cluster_id: u64, flush_interval: Duration) -> (SegmentName, Vec<u8>) {
        let mut changes = self.state.subscribe();
        loop {
            let due = changes.borrow_and_update().due(flush_interval);
            match due {
                Some(due) if due <= Instant::now() => break,
                Some(due) => tokio::select! {
                    () = sleep_until(due) => {}
                    _ = changes.changed() => {}
                },
                None => _ = changes.changed().await,
            }
        }
        let (mut cut, mut complete) = (SegmentWriter::after(self.position()), 0);
        self.state.send_modify(|state| {
            std::mem::swap(&mut state.open, &mut cut);
            complete = state.complete;
            if state.is_settled() {
                state.unsettled = None;
            }
            state.is_urgent = false;
            state.last_cut = Some((Instant::now(), complete));
            state.store = match state.store {
                Store::Idle => Store::Busy { since: now() },
                _ => Store::Doubtful,
            };
        });
        cut.finish(cluster_id, complete, now())
    }

    pub fn stored(&self) {
        self.state.send_modify(|state| state.store = Store::Idle);
    }

    pub fn not_stored(&self) {
        self.state
            .send_modify(|state| state.store = Store::Doubtful);
    }

    /// Detaches, and waits until all is stored.
    pub async fn drain(&self) {
        self.detach();
        let is_at_rest = |state: &State| matches!(state.store, Store::Untried | Store::Idle);
        self.until(|state| !state.is_urgent && is_at_rest(state))
            .await;
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        // It fails only without a sender, and this is one.
        _ = self.state.subscribe().wait_for(holds).await;
    }

    /// Why the log is not ready, if it is not.
    pub fn trouble(&self) -> Option<&'static str> {
        let state = self.state.borrow();
        let is_recent = |time: u64| now().saturating_sub(time) <= MAX_LAG_MS;
        match state.store {
            _ if !state.is_attached => Some("not attached to etcd"),
            Store::Untried | Store::Doubtful => Some("not storing"),
            Store::Busy { since } if !is_recent(since) => Some("not storing"),
            _ if !is_recent(state.complete) => Some("catching up"),
            _ => None,
        }
    }
}
