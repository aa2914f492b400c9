//! One connection to one member: its watch, and the reads that show how far behind that is.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use backup::{ChangeWriter, ClusterId, Event, env};
use etcd_client::{Client, GetOptions};
use futures::{StreamExt, TryStreamExt, stream};
use membership::{Connection, Watch, WatchEnd, WatchEvent};
use tokio::time::{Instant, sleep, timeout};
use transport::Error;

use super::backlog::{self, Mark};
use super::buffer::{Buffer, now};
use crate::snapshot::member::Unfit;

/// Bounds how closely the log knows when a write had not yet happened.
const PROBE_INTERVAL: Duration = Duration::from_millis(250);
const CALL_DEADLINE: Duration = Duration::from_secs(3);
/// For a member that answers reads. etcd takes seconds to cut a fragment of many small events.
const SILENCE_DEADLINE: Duration = Duration::from_secs(20);
/// A watch that is not read falls behind in etcd, which must later decode all that it has missed.
const FULL_DEADLINE: Duration = Duration::from_secs(2);
/// Short, as a lease's ID may be granted again with another TTL.
const TTL_CACHE_LIFE: Duration = Duration::from_secs(1);
const CONCURRENT_CALLS: usize = 32;

pub enum End {
    /// Another connection may do better.
    Lost(String),
    /// etcd has revisions that it does not send.
    Silent,
    /// The store has not taken what the log holds, and there is no room for more.
    Full,
    Denied,
    /// The next revision cannot be logged, for this reason.
    Unloggable(String),
    Fatal(Error),
    Stopped,
}

impl From<Error> for End {
    fn from(error: Error) -> Self {
        match error {
            Error::Retryable(why) => Self::Lost(why),
            permanent => Self::Fatal(permanent),
        }
    }
}

impl From<Unfit> for End {
    fn from(unfit: Unfit) -> Self {
        match unfit {
            Unfit::NeedsAuth => Self::Denied,
            Unfit::Because(reason) => Self::Lost(reason),
        }
    }
}

impl From<membership::Error> for End {
    fn from(error: membership::Error) -> Self {
        match error {
            membership::Error::Denied(_) if !error.is_stale_login() => Self::Denied,
            other => Self::Lost(other.to_string()),
        }
    }
}

impl From<WatchEnd> for End {
    fn from(end: WatchEnd) -> Self {
        match end {
            WatchEnd::Broken(error) => error.into(),
            other => Self::Unloggable(other.to_string()),
        }
    }
}

pub async fn call<T>(call: impl Future<Output = Result<T, etcd_client::Error>>) -> Result<T, End> {
    let answer = timeout(CALL_DEADLINE, call).await;
    let answer = answer.map_err(|_| Unfit::late("it did not answer"))?;
    Ok(answer.map_err(Unfit::from)?)
}

pub struct Session<'a> {
    pub endpoint: &'a str,
    pub cluster_id: ClusterId,
    pub connection: Connection,
    pub buffer: &'a Buffer,
}

impl Session<'_> {
    /// The revision is that of a linearizable read.
    pub async fn read_mark(&self) -> Result<Mark, End> {
        let options = Some(GetOptions::new().with_count_only());
        let read = call(self.connection.client().get("health", options)).await?;
        let header = read.header();
        self.check_cluster(header.map_or(0, |it| it.cluster_id()))?;
        let status = call(self.connection.client().status()).await?;
        Ok(Mark {
            revision: header.map_or(0, |it| it.revision()),
            bytes_in_use: status.raft_used_db_size(),
        })
    }

    fn check_cluster(&self, answering: u64) -> Result<(), End> {
        if answering == self.cluster_id.0 {
            return Ok(());
        }
        Err(End::Fatal(Error::Permanent(format!(
            "{} belongs to cluster {}, not to {}, whose log this is; correct {} or {}",
            self.endpoint,
            ClusterId(answering),
            self.cluster_id,
            env::ENDPOINTS,
            env::CLUSTER_ID
        ))))
    }

    /// Feeds the buffer for as long as it can.
    pub async fn follow(&self) -> Result<Infallible, End> {
        let position = self.buffer.position();
        let current = self.probe().await?;
        let revision = current.revision;
        if revision < position {
            return Err(End::Fatal(Error::Permanent(format!(
                "cluster {} is at revision {revision}, but its backups reach {position}, so its \
                 data was replaced and the two histories would mix; back it up to another folder",
                self.cluster_id
            ))));
        }
        // This may be another member, whose database has another size for the same data.
        if !self.buffer.is_close_behind() {
            backlog::check(self.buffer.mark(), current).map_err(End::Unloggable)?;
        }
        let watch = self.connection.watch_all(position + 1).await?;
        self.check_not_compacted(position).await?;
        self.buffer.attach();
        tracing::info!(position, revision, "following {}", self.endpoint);
        let heard = Cell::new(Instant::now());
        tokio::select! {
            end = self.receive(watch, &heard) => end,
            end = self.keep_probing(&heard) => end,
        }
    }

    /// Before 3.5.18, a watch that starts right at the compaction misses that revision's deletes.
    async fn check_not_compacted(&self, position: i64) -> Result<(), End> {
        let options = GetOptions::new().with_count_only().with_revision(position);
        let is_compacted = call(async {
            match self.connection.client().get("health", Some(options)).await {
                Err(error) if membership::is_compacted(&error) => Ok(true),
                read => read.map(|_| false),
            }
        });
        match is_compacted.await? {
            true => Err(WatchEnd::Compacted.into()),
            false => Ok(()),
        }
    }

    async fn probe(&self) -> Result<Mark, End> {
        let sent = now();
        let mark = self.read_mark().await?;
        self.buffer.probed(sent, mark);
        Ok(mark)
    }

    async fn keep_probing(&self, heard: &Cell<Instant>) -> Result<Infallible, End> {
        loop {
            sleep(PROBE_INTERVAL).await;
            if self.probe().await?.revision <= self.buffer.position() {
                heard.set(Instant::now());
            } else if heard.get().elapsed() > SILENCE_DEADLINE {
                return Err(End::Silent);
            }
        }
    }

    async fn receive(&self, mut watch: Watch, heard: &Cell<Instant>) -> Result<Infallible, End> {
        let mut ttls = Ttls::new(self.connection.client());
        let mut change = ChangeWriter::default();
        loop {
            let message = watch.next().await?;
            // Rounded up, so that no write counts as earlier than it was.
            let seen = now() + 1;
            heard.set(Instant::now());
            self.check_cluster(message.cluster_id)?;
            ttls.learn(&message.events).await?;
            for event in message.events {
                if !change.is_empty() && event.revision > self.buffer.position() + 1 {
                    self.push(&mut change, seen, heard).await?;
                }
                if event.revision != self.buffer.position() + 1 {
                    let sent = format!("etcd sent revision {} in its place", event.revision);
                    return Err(End::Unloggable(sent));
                }
                let pushed = change.push(ttls.complete(&event));
                pushed.map_err(|why| End::Unloggable(why.to_string()))?;
            }
            if !message.is_fragment && !change.is_empty() {
                self.push(&mut change, seen, heard).await?;
            }
        }
    }

    async fn push(
        &self,
        change: &mut ChangeWriter,
        seen: u64,
        heard: &Cell<Instant>,
    ) -> Result<(), End> {
        let pushed = timeout(
            FULL_DEADLINE,
            self.buffer.push(std::mem::take(change), seen),
        )
        .await;
        heard.set(Instant::now());
        pushed.map_err(|_| End::Full)
    }
}

/// Events name a key's lease, but not how long that was granted for.
struct Ttls {
    client: Client,
    known: BTreeMap<i64, i64>,
    since: Instant,
}

impl Ttls {
    fn new(client: Client) -> Self {
        Self {
            client,
            known: BTreeMap::new(),
            since: Instant::now(),
        }
    }

    async fn learn(&mut self, events: &[WatchEvent]) -> Result<(), End> {
        if self.since.elapsed() > TTL_CACHE_LIFE {
            (self.known, self.since) = (BTreeMap::new(), Instant::now());
        }
        let leases = events.iter().map(|event| event.lease);
        let is_new = |id: &i64| *id != 0 && !self.known.contains_key(id);
        let new: BTreeSet<_> = leases.filter(is_new).collect();
        let ask = async |id| {
            let answer = call(self.client.lease_client().time_to_live(id, None)).await?;
            Ok::<_, End>((id, answer.granted_ttl().max(0)))
        };
        let answers = stream::iter(new).map(ask);
        let answers: Vec<_> = (answers.buffer_unordered(CONCURRENT_CALLS).try_collect()).await?;
        self.known.extend(answers);
        Ok(())
    }

    fn complete<'a>(&self, event: &'a WatchEvent) -> Event<'a> {
        let (key, lease) = (&*event.key, event.lease);
        match &event.value {
            Some(value) => Event::Put {
                key,
                value,
                lease,
                ttl: self.known.get(&lease).copied().unwrap_or(0),
            },
            None => Event::Delete { key },
        }
    }
}
