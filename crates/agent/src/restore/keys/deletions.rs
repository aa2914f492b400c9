//! The keys that clients delete while an undo runs. A transaction cannot be guarded against that,
//! since etcd keeps no trace of a deleted key.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use backup::Event;
use etcd_client::{Client, WatchFilterType, WatchOptions};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use transport::{Error, Result};

use super::super::build::SourceArgs;
use super::super::log::Log;
use super::super::target::Target;
use super::live::{LiveArgs, in_time, refused_by_etcd};
use crate::catalog::{self, Found};
use crate::change_log::backlog::{self, Mark};

/// etcd ignores a request for progress while the watch is catching up.
const ASK_AGAIN: Duration = Duration::from_millis(100);
/// One revision can delete every key of the prefix.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

struct Known {
    keys: BTreeSet<Vec<u8>>,
    /// Every delete up to this revision is among them.
    through: i64,
}

pub struct Deletions {
    known: watch::Sender<Known>,
    progress_wanted: Notify,
}

impl Deletions {
    pub fn after(revision: i64) -> Self {
        let (keys, through) = (BTreeSet::new(), revision);
        Self {
            known: watch::Sender::new(Known { keys, through }),
            progress_wanted: Notify::new(),
        }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.known.borrow().keys.contains(key)
    }

    /// Waits until `contains` knows of every delete up to `revision`.
    pub async fn until(&self, revision: i64) {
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
        loop {
            let watching = async |client, current| self.watch(client, current, prefix).await;
            let why = live.run(watching).await?;
            let through = self.through();
            match self.read_log(live, source, prefix).await {
                Err(Error::Permanent(trouble)) => tracing::warn!("{trouble}"),
                outcome => outcome?,
            }
            if self.through() == through {
                return Err(Error::Permanent(format!(
                    "cannot tell which keys clients have deleted after revision {through}, as {why} \
                     and no change log has them; to put back the rest, create a new EtcdKeyRestore"
                )));
            }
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
    async fn watch(&self, mut client: Client, current: i64, prefix: &str) -> Result<String> {
        let status = in_time(client.status()).await?.map_err(refused_by_etcd)?;
        let mark = |revision| Mark {
            revision,
            bytes_in_use: status.raft_used_db_size(),
        };
        if backlog::check(mark(self.through()), mark(current)).is_err() {
            return Ok("clients would wait while etcd sends so many revisions".into());
        }
        let options = WatchOptions::new()
            .with_prefix()
            .with_start_revision(self.through() + 1)
            .with_filters([WatchFilterType::NoPut]);
        let mut watches = (client.watch_client()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let stream = in_time(watches.watch(prefix, Some(options))).await?;
        let (mut requests, mut answers) = stream.map_err(refused_by_etcd)?.split();
        loop {
            let answer = tokio::select! {
                answer = answers.message() => answer.map_err(refused_by_etcd)?,
                () = self.progress_wanted.notified() => {
                    requests.request_progress().await.map_err(refused_by_etcd)?;
                    continue;
                }
            };
            match answer {
                Some(it) if it.compact_revision() > 0 => return Ok("etcd has compacted it".into()),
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
