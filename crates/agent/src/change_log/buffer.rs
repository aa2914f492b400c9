//! What the log holds between etcd and the store: one open segment, those before it in the
//! spool, and how complete they are.

use std::collections::VecDeque;
use std::time::{Duration, UNIX_EPOCH};

use backup::{ChangeWriter, SegmentName, SegmentWriter};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::backlog::Mark;
use super::spool::{Content, Spool};

/// How long after the last change a heartbeat vouches that it was the last.
const SETTLE_MS: u64 = 3_000;
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(300);
/// Further behind etcd or the store than this, the log is not ready.
const MAX_LAG_MS: u64 = 5_000;
const CLOSE_BEHIND_MS: u64 = 10_000;
const MAX_PROBES: usize = 4_096;

/// Unix milliseconds, rounded down.
pub fn now() -> u64 {
    let since = UNIX_EPOCH.elapsed().unwrap_or_default();
    u64::try_from(since.as_millis()).unwrap_or(u64::MAX)
}

#[derive(Clone)]
pub struct Buffer {
    cluster_id: u64,
    state: watch::Sender<State>,
}

struct State {
    open: SegmentWriter,
    spool: Spool,
    /// Nothing goes to the store yet, since no snapshot there leads up to it.
    is_held: bool,
    /// The size of the database when it was last at or before the revision taken in.
    bytes_in_use: i64,
    /// Every write acknowledged before this time has been taken in.
    complete: u64,
    /// Times, each with the revision that must be taken in for it to count as `complete`.
    probes: VecDeque<(u64, Mark)>,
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
    fn after(mark: Mark, spool: Spool) -> Self {
        Self {
            open: SegmentWriter::after(mark.revision),
            spool,
            is_held: false,
            bytes_in_use: mark.bytes_in_use,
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
        while let Some((time, mark)) = self.probes.pop_front_if(|(_, it)| it.revision <= last) {
            (self.complete, self.bytes_in_use) = (time, mark.bytes_in_use);
        }
    }

    fn has_room(&self) -> bool {
        !self.open.is_full() || self.spool.has_room()
    }

    fn cut(&mut self, cluster_id: u64) -> (SegmentName, Vec<u8>) {
        let next = SegmentWriter::after(self.open.last());
        if self.is_settled() {
            self.unsettled = None;
        }
        self.is_urgent = false;
        self.last_cut = Some((Instant::now(), self.complete));
        std::mem::replace(&mut self.open, next).finish(cluster_id, self.complete, now())
    }

    /// The oldest segment, for the store.
    fn take(&mut self, cluster_id: u64) -> (SegmentName, Content) {
        let (name, content) = self.spool.pop().unwrap_or_else(|| {
            let (name, content) = self.cut(cluster_id);
            (name, Content::Plain(content))
        });
        self.store = match self.store {
            Store::Idle => Store::Busy { since: name.time },
            _ => Store::Doubtful,
        };
        (name, content)
    }

    fn has_news(&self) -> bool {
        !self.open.is_empty() || self.last_cut.is_some_and(|(_, told)| self.complete > told)
    }

    fn is_settled(&self) -> bool {
        (self.unsettled).is_some_and(|seen| self.complete >= seen + SETTLE_MS)
    }

    fn due(&self, flush_interval: Duration) -> Option<Instant> {
        let last_cut = self.last_cut.map(|(at, _)| at);
        let is_pressing = self.is_urgent || self.open.is_full() || self.spool.oldest().is_some();
        if self.is_held {
            None
        } else if is_pressing || self.is_settled() {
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
    pub fn new(cluster_id: u64, spool: Spool) -> Self {
        let state = watch::Sender::new(State::after(Mark::default(), spool));
        Self { cluster_id, state }
    }

    /// Goes on from another revision, and drops what it has. No segment may be on its way.
    pub fn restart_after(&self, mark: Mark) {
        self.state
            .send_modify(|state| *state = State::after(mark, state.spool.emptied()));
    }

    pub fn set_held(&self, is_held: bool) {
        self.state.send_modify(|state| state.is_held = is_held);
    }

    pub fn is_held(&self) -> bool {
        self.state.borrow().is_held
    }

    /// It lacks no more than the last few seconds, as when its member has just been restarted.
    pub fn is_close_behind(&self) -> bool {
        now().saturating_sub(self.state.borrow().complete) <= CLOSE_BEHIND_MS
    }

    pub fn mark(&self) -> Mark {
        let state = self.state.borrow();
        Mark {
            revision: state.open.last(),
            bytes_in_use: state.bytes_in_use,
        }
    }

    /// The last revision taken in.
    pub fn position(&self) -> i64 {
        self.state.borrow().open.last()
    }

    pub async fn until_there_is_room(&self) {
        self.until(State::has_room).await;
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

    /// Notes that a linearizable read, sent at `time`, found the cluster at `mark`.
    pub fn probed(&self, time: u64, mark: Mark) {
        self.state.send_modify(|state| {
            let is_full = state.probes.len() == MAX_PROBES;
            (state.probes).pop_back_if(|(_, earlier)| is_full || earlier.revision == mark.revision);
            state.probes.push_back((time, mark));
            state.advance();
        });
    }

    /// Takes in the next revision, once there is room.
    pub async fn push(&self, change: ChangeWriter, seen: u64) {
        self.until_there_is_room().await;
        // With no await in it, a session that ends cannot lose the segment between the two places.
        self.state.send_modify(|state| {
            if state.open.is_full() {
                let (name, content) = state.cut(self.cluster_id);
                state.spool.push(name, content);
            }
            state.open.push(change, state.complete, seen);
            state.unsettled = Some(seen);
            state.advance();
        });
    }

    /// Waits until a segment is due. The caller must store it, and then say so.
    pub async fn next(&self, flush_interval: Duration) -> (SegmentName, Content) {
        let (mut changes, mut next) = (self.state.subscribe(), None);
        loop {
            if let Some(next) = next {
                return next;
            }
            let due = changes.borrow_and_update().due(flush_interval);
            match due {
                Some(due) if due <= Instant::now() => {
                    self.state
                        .send_modify(|state| next = Some(state.take(self.cluster_id)));
                }
                Some(due) => tokio::select! {
                    () = sleep_until(due) => {}
                    _ = changes.changed() => {}
                },
                None => _ = changes.changed().await,
            }
        }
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
        self.until(|state| !state.is_urgent && state.spool.oldest().is_none() && is_at_rest(state))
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
            _ if state.spool.oldest().is_some_and(|it| !is_recent(it.time)) => Some("not storing"),
            _ if !is_recent(state.complete) => Some("catching up"),
            _ => None,
        }
    }
}
