//! The keys that clients delete while an undo runs. A transaction cannot be guarded against that,
//! since etcd keeps no trace of a deleted key.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use backup::Event;
use etcd_client::{Client, GetOptions, WatchFilterType, WatchOptions};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};
use transport::{Error, Result};

use super::super::build::SourceArgs;
use super::super::log::Log;
use super::super::target::Target;
use super::live::{LiveArgs, in_time, refused_by_etcd};
use crate::catalog::{self, Found};
use crate::change_log::backlog::{self, Mark};

/// etcd ignores a request for progress while the watch is catching up.
const ASK_AGAIN: Duration = Duration::from_millis(100);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// A member that is cut off from the others keeps its watches open.
const SILENCE_DEADLINE: Duration = Duration::from_secs(10);
const COMPACTED: &str = "etcd has compacted that revision";
/// One revision can delete every key of the prefix.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

struct Known {
    keys: BTreeSet<Vec<u8>>,
    /// Every delete up to this revision is among them.
    through: i64,
}

pub struct Deletions {
    known: watch::Sender<Known>,
    /// The revision that was last waited for.
    wanted: Cell<i64>,
    progress_wanted: Notify,
}

impl Deletions {
    pub fn after(revision: i64) -> Self {
        let (keys, through) = (BTreeSet::new(), revision);
        Self {
            known: watch::Sender::new(Known { keys, through }),
            wanted: Cell::new(revision),
            progress_wanted: Notify::new(),
        }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.known.borrow().keys.contains(key)
    }

    /// Waits until `contains` knows of every delete up to `revision`.
    pub async fn until(&self, revision: i64) {
        self.wanted.set(revision);
        let mut known = self.known.subscribe();
        while known.borrow_and_update().through < revision {
            self.progress_wanted.notify_one();
            _ = timeout(ASK_AGAIN, known.changed()).await;
        }
    }

    /// Ends only if it can no longer tell.
    pub async fn follow(
        &self,
        live: &LiveArgs,
        source: &SourceArgs,
        prefix: &str,
    ) -> Result<Infallible> {
        let mut has_read_log = false;
        loop {
            let through = self.through();
            let watching =
                async |client, current| self.watch(client, current, prefix, has_read_log).await;
            let why = match live.run(watching).await {
                // Over hours, members may restart more often than one run makes attempts.
                Err(Error::Retryable(_)) if self.through() > through => continue,
                outcome => outcome?,
            };
            let through = self.through();
            match self.read_log(live, source, prefix).await {
                Err(Error::Permanent(trouble)) => tracing::warn!("{trouble}"),
                outcome => outcome?,
            }
            if has_read_log && self.through() == through {
                return Err(Error::Permanent(format!(
                    "cannot tell which keys clients have deleted after revision {through}, as {why} \
                     and no change log has them; to put back the rest, create a new EtcdKeyRestore"
                )));
            }
            has_read_log = true;
        }
    }

    fn through(&self) -> i64 {
        self.known.borrow().through
    }

    fn note<'a>(&self, keys: impl Iterator<Item = &'a [u8]>, through: i64) {
        self.known.send_modify(|known| {
            known.keys.extend(keys.map(Vec::from));
            known.through = known.through.max(through);
        });
    }

    /// Returns why etcd cannot be asked for the revisions that come next.
    async fn watch(
        &self,
        mut client: Client,
        current: i64,
        prefix: &str,
        has_read_log: bool,
    ) -> Result<&'static str> {
        let status = in_time(client.status()).await?.map_err(refused_by_etcd)?;
        let mark = |revision, bytes_in_use| Mark {
            revision,
            bytes_in_use,
        };
        // Nothing tells the size of the backlog, so it counts as large until the log has shortened it.
        let (bytes, from) = (status.raft_used_db_size(), self.through());
        let earlier = mark(from, if has_read_log { bytes } else { 0 });
        if backlog::check(earlier, mark(current, bytes)).is_err() {
            return Ok("clients would wait while etcd sends so many revisions");
        }
        let options = WatchOptions::new()
            .with_prefix()
            .with_start_revision(from + 1)
            .with_filters([WatchFilterType::NoPut]);
        let mut watches = (client.watch_client()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let stream = in_time(watches.watch(prefix, Some(options))).await?;
        let (mut requests, mut answers) = stream.map_err(refused_by_etcd)?.split();
        // Before 3.5.18, a watch that starts right at the compaction misses that revision's deletes.
        let then = GetOptions::new().with_count_only().with_revision(from);
        match in_time(client.get("health", Some(then))).await? {
            Err(error) if membership::is_compacted(&error) => return Ok(COMPACTED),
            read => _ = read.map_err(refused_by_etcd)?,
        }
        let mut last_in_step = (Instant::now(), from);
        loop {
            if self.through() >= self.wanted.get() || self.through() > last_in_step.1 {
                last_in_step = (Instant::now(), self.through());
            } else if last_in_step.0.elapsed() > SILENCE_DEADLINE {
                return Err(Error::Retryable(
                    "a watch has fallen silent; check the cluster".into(),
                ));
            }
            let answer = tokio::select! {
                answer = answers.message() => answer.map_err(refused_by_etcd)?,
                // Also unasked, so that a new watch can begin near the present.
                _ = timeout(PROGRESS_INTERVAL, self.progress_wanted.notified()) => {
                    in_time(requests.request_progress()).await?.map_err(refused_by_etcd)?;
                    continue;
                }
            };
            match answer {
                Some(it) if it.compact_revision() > 0 => return Ok(COMPACTED),
                Some(it) if it.created() && !it.canceled() => {}
                Some(it) if !it.canceled() => {
                    let deleted = || it.events().iter().filter_map(|event| event.kv());
                    // Only an answer without events says that the watch has reached its header.
                    let last = deleted().next_back().map(|kv| kv.mod_revision());
                    let through = last.or(it.header().map(|header| header.revision()));
                    self.note(deleted().map(|kv| kv.key()), through.unwrap_or(0));
                }
                _ => {
                    return Err(Error::Retryable(
                        "etcd ended a watch; check the cluster".into(),
                    ));
                }
            }
        }
    }

    /// As far as the serving cluster's change log leads, if the source has it.
    async fn read_log(&self, live: &LiveArgs, source: &SourceArgs, prefix: &str) -> Result<()> {
        let id = live.cluster_id()?;
        let history = match catalog::find(&source.store, id, Some(Target::Latest)).await? {
            Found::History(history) if Some(history.id) == id => history,
            _ => return Ok(()),
        };
        let from = self.through();
        let mut log = Log::after(&history, from, &source.identities()?).await?;
        let reading = log.read(from, log.timeline.reach(from), async |changes, _| {
            for change in changes {
                let deleted = change.events.iter().filter_map(|it| match *it {
                    Event::Delete { key } if key.starts_with(prefix.as_bytes()) => Some(key),
                    _ => None,
                });
                self.note(deleted, change.revision);
            }
            Ok(())
        });
        reading.await
    }
}
