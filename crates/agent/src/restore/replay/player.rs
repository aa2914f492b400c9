//! Applies revisions to the etcd on loopback, and keeps its leases and its size in hand.

use backup::{Change, Event};
use etcd_client::{
    Client, CompactionOptions, Compare, CompareOp, KvClient, LeaseGrantOptions,
    LeaseTimeToLiveOptions, Txn, TxnOp,
};
use formats::buckets::Leases;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use membership::{is_timeout, is_too_large};
use tokio::task::JoinSet;
use transport::{Error, Result};

use super::super::backend::{held, released};
use super::super::log::Log;
use super::super::loopback::cannot;
use super::{batch, txn};

/// For a lease that had ended before the log could ask for its TTL. etcd raises it to its minimum.
const SHORTEST_TTL: i64 = 1;
const MAX_RESPONSE_BYTES: usize = 16 << 20;
const CONCURRENT_CALLS: usize = 16;

pub struct Player {
    client: Client,
    kv: KvClient,
    pub revision: i64,
    /// When the log saw that revision.
    pub seen: u64,
    /// With their true TTLs. In etcd all are held.
    leases: Leases,
    /// How much history may pile up between compactions.
    slack_bytes: u64,
    history_bytes: u64,
    /// Where to compact next. Never at a revision that deletes a key and puts it again: etcd then
    /// keeps the delete and drops the put from its file, which shows only at the next start.
    compactable: Option<i64>,
    /// At most one. It can take half a minute, for which a standby must not stop following.
    compaction: JoinSet<Result<()>>,
}

impl Player {
    pub async fn new(client: Client, leases: Leases, slack_bytes: u64) -> Result<Self> {
        let mut player = Self {
            kv: (client.kv_client()).max_decoding_message_size(MAX_RESPONSE_BYTES),
            client,
            revision: 0,
            seen: 0,
            leases,
            slack_bytes,
            history_bytes: 0,
            compactable: None,
            compaction: JoinSet::new(),
        };
        player.revision = player.read_revision().await?;
        Ok(player)
    }

    /// Goes on where an earlier one stopped.
    pub async fn resume(mut client: Client, slack_bytes: u64) -> Result<Self> {
        let all = client.leases().await.map_err(cannot("list its leases"))?;
        let mut leases = Leases::new();
        for id in all.leases().iter().map(|it| it.id()) {
            let lease = client.lease_time_to_live(id, None).await;
            leases.insert(
                id,
                released(lease.map_err(cannot("read a lease"))?.granted_ttl()),
            );
        }
        Self::new(client, leases, slack_bytes).await
    }

    pub async fn play(&mut self, log: &mut Log, revision: i64) -> Result<()> {
        let from = self.revision;
        log.read(from, revision, async |changes, source| {
            self.apply(changes, source).await?;
            // The volume of a restore has no room for history that piles up meanwhile.
            self.await_compaction().await
        })
        .await
    }

    /// Held leases would pile up over months. One that gets a key again is granted again.
    pub async fn revoke_unused_leases(&mut self) -> Result<()> {
        for id in Vec::from_iter(self.leases.keys().copied()) {
            if !has_keys(&self.client, id).await? {
                self.client
                    .lease_revoke(id)
                    .await
                    .map_err(cannot("revoke a lease"))?;
                self.leases.remove(&id);
            }
        }
        Ok(())
    }

    /// `source` names where the changes came from.
    pub async fn apply(&mut self, mut changes: &[Change<'_>], source: &str) -> Result<()> {
        while !changes.is_empty() {
            if self.history_bytes > self.slack_bytes {
                self.start_compaction().await?;
            }
            let applied = self.send(batch::first(changes), source).await?;
            changes = &changes[applied..];
        }
        Ok(())
    }

    /// Returns how many of them took effect. The first has no condition, so it always does.
    async fn send(&mut self, changes: &[Change<'_>], source: &str) -> Result<usize> {
        for event in changes.iter().flat_map(|it| &it.events) {
            if let Event::Put { lease, ttl, .. } = *event {
                self.hold(lease, ttl).await?;
            }
        }
        let conditions = std::iter::once(None).chain(changes.iter().map(batch::proof));
        let calls = changes.iter().zip(conditions).map(|(change, condition)| {
            let mut kv = self.kv.clone();
            async move { kv.txn(txn::repeating(&change.events, condition)).await }
        });
        let answers = join_all(calls).await;
        for (applied, (change, answer)) in changes.iter().zip(answers).enumerate() {
            let (revision, events) = match answer {
                Ok(response) if !response.succeeded() && applied > 0 => return Ok(applied),
                Ok(response) => (
                    response.header().map_or(0, |header| header.revision()),
                    txn::events_in(&response),
                ),
                // etcd stops waiting for a long transaction, but goes on applying it.
                Err(error) if is_timeout(&error) && self.read_revision().await? > self.revision => {
                    (self.revision + 1, change.events.len() as i64)
                }
                Err(error) if is_timeout(&error) && applied > 0 => return Ok(applied),
                Err(error) => return Err(cannot(&format!("apply {source}"))(error)),
            };
            self.accept(change, revision, events, source)?;
        }
        Ok(changes.len())
    }

    /// Takes note of a change whose replay gave this revision, with this many events.
    fn accept(&mut self, change: &Change, revision: i64, events: i64, source: &str) -> Result<()> {
        let expected = change.events.len() as i64;
        if (revision, events) != (change.revision, expected) {
            return Err(Error::Permanent(format!(
                "cannot restore revision {} from {source}: it changed {expected} keys, but its \
                 replay changed {events} and gave revision {revision}, so the log does not belong \
                 to the snapshot; restore revision {} or an earlier one",
                change.revision, self.revision
            )));
        }
        (self.revision, self.seen) = (revision, change.seen);
        self.history_bytes += batch::bytes(change);
        if txn::keys_both_put_and_deleted(&change.events).is_empty() {
            self.compactable = Some(revision);
        }
        Ok(())
    }

    async fn hold(&mut self, lease: i64, ttl: i64) -> Result<()> {
        if lease != 0 && !self.leases.contains_key(&lease) {
            let options = Some(LeaseGrantOptions::new().with_id(lease));
            let granted = self
                .client
                .lease_grant(held(ttl.max(SHORTEST_TTL)), options)
                .await;
            granted.map_err(cannot("grant a lease"))?;
            self.leases.insert(lease, SHORTEST_TTL);
        }
        // The latest word counts, as an ID may be granted again with another TTL.
        if lease != 0 && ttl > 0 {
            self.leases.insert(lease, ttl);
        }
        Ok(())
    }

    /// Asks with a write that never takes effect, so that the answer follows every earlier write.
    async fn read_revision(&mut self) -> Result<i64> {
        loop {
            let never = Txn::new().when([Compare::version("health", CompareOp::Less, 0)]);
            let write = never.and_then([TxnOp::delete("health", None)]);
            match self.kv.txn(write).await {
                Ok(read) => return Ok(read.header().map_or(0, |header| header.revision())),
                Err(error) if is_timeout(&error) => {}
                Err(error) => return Err(cannot("tell its revision")(error)),
            }
        }
    }

    /// Waits for the one before, or history could pile up faster than etcd sheds it.
    async fn start_compaction(&mut self) -> Result<()> {
        self.await_compaction().await?;
        let Some(revision) = self.compactable.take() else {
            return Ok(());
        };
        self.history_bytes = 0;
        let mut kv = self.kv.clone();
        self.compaction.spawn(async move {
            let physical = Some(CompactionOptions::new().with_physical());
            let compacted = kv.compact(revision, physical).await;
            compacted.map(drop).map_err(cannot("compact"))
        });
        Ok(())
    }

    async fn await_compaction(&mut self) -> Result<()> {
        let ended = std::mem::take(&mut self.compaction).join_all().await;
        ended.into_iter().collect()
    }

    /// Sheds the replay's history, which could put the result over its quota. Returns the leases
    /// that have keys: the log cannot tell whether any other was revoked.
    pub async fn finish(mut self) -> Result<Leases> {
        self.start_compaction().await?;
        self.await_compaction().await?;
        let defragmented = self.client.defragment().await;
        defragmented.map_err(cannot("defragment"))?;
        let client = &self.client;
        let if_used = async |(id, ttl)| Ok(has_keys(client, id).await?.then_some((id, ttl)));
        let used = stream::iter(self.leases).map(if_used);
        let used = used.buffer_unordered(CONCURRENT_CALLS);
        used.try_filter_map(async |it| Ok(it)).try_collect().await
    }
}

async fn has_keys(client: &Client, lease: i64) -> Result<bool> {
    let options = Some(LeaseTimeToLiveOptions::new().with_keys());
    match client.lease_client().time_to_live(lease, options).await {
        Ok(answer) => Ok(!answer.keys().is_empty()),
        Err(error) if is_too_large(&error) => Ok(true),
        Err(error) => Err(cannot("list the keys of a lease")(error)),
    }
}
