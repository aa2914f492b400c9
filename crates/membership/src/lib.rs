//! etcd calls, each with a deadline, over one connection per member.

mod auth;
mod channel;
mod deadline;
mod error;
mod handshake;
mod lock;
mod metrics;
mod probe;
mod snapshot_hash;
mod voters;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use etcd_client::{
    AlarmAction, AlarmOptions, AlarmType, Client, DowngradeOptions, GetOptions, MemberAddOptions,
};
use futures::{StreamExt, TryFutureExt, TryStreamExt};

pub use auth::{AuthStatus, ROOT};
pub use channel::Access;
pub use error::{
    Error, is_compacted, is_leader_change, is_lease_missing, is_stale_login, is_timeout,
    is_too_large,
};
pub use etcd_client::{
    HashKvResponse as HashKv, Member, Permission, PermissionType, StatusResponse as Status,
};
pub use handshake::{Handshake, peer_objection, shake_hands};
pub use keyhash::{Error as NoHash, Hasher, KeyHash};
pub use metrics::{Counters, Scraper, ask_standby};
pub use probe::Reply;
pub use snapshot_hash::hash_snapshot;
pub use voters::voters_in;
pub use watch::{Watch, WatchEnd, WatchEvent, Watched};

const READ_TIMEOUT: Duration = Duration::from_secs(3);
/// Longer than etcd's own 7 s, so that a call we give up on has nearly always ended.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// Hashing reads the whole database.
const HASH_TIMEOUT: Duration = Duration::from_secs(120);
const DEFRAG_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// etcd writes the entries that wait together with one sync.
const FLUSH_CONCURRENCY: usize = 64;

/// A connection to exactly one member. Clones share it.
#[derive(Clone)]
pub struct Connection {
    client: Arc<Client>,
    channel: etcd_client::Channel,
}

/// For a question, which does no harm however late it is sent.
async fn ask<T>(call: impl Future<Output = Result<T, etcd_client::Error>>) -> Result<T, Error> {
    let answer = deadline::in_time(READ_TIMEOUT, call).await;
    Ok(answer.ok_or_else(|| Error::Unanswered("timed out".into()))??)
}

/// By the clock, so that a process that was stalled gives up on what it had decided before.
async fn within<T>(
    deadline: Duration,
    call: impl Future<Output = Result<T, etcd_client::Error>>,
) -> Result<T, Error> {
    let answer = tokio::time::timeout(deadline, call).await;
    Ok(answer.map_err(|_| Error::Unanswered("timed out".into()))??)
}

impl Connection {
    /// Nothing is dialled until the first call.
    pub async fn open(url: &str) -> Result<Self, Error> {
        Self::open_with(url, None, &Access::default()).await
    }

    /// `name` is the one that the member's certificate must have, if not the URL's host.
    pub async fn open_with(url: &str, name: Option<&str>, access: &Access) -> Result<Self, Error> {
        let channel = access.channel(url, name)?;
        let client = Arc::new(Client::from_channel(channel.clone(), None).await?);
        Ok(Self { client, channel })
    }

    /// For calls that set their own deadlines.
    pub fn client(&self) -> Client {
        Client::clone(&self.client)
    }

    pub async fn status(&self) -> Result<Status, Error> {
        ask(self.client.maintenance_client().status()).await
    }

    /// The member list is served from local state, so a linearizable read goes first. It also
    /// proves that this member is part of a quorum.
    pub async fn current_members(&self) -> Result<Vec<Member>, Error> {
        ask(async {
            let count_only = GetOptions::new().with_count_only();
            match self
                .client
                .kv_client()
                .get("health", Some(count_only))
                .await
            {
                // A CORRUPT alarm refuses the read only after the quorum has confirmed it.
                Err(etcd_client::Error::GRpcStatus(status))
                    if status.code() == tonic::Code::DataLoss => {}
                // So does a token from before a change to a user, which is good for all else.
                Err(error) if is_stale_login(&error) => {}
                read => _ = read?,
            }
            Ok(self
                .client
                .cluster_client()
                .member_list()
                .await?
                .members()
                .to_vec())
        })
        .await
    }

    pub async fn add_learner(&self, peer_url: &str) -> Result<(), Error> {
        let (mut client, learner) = (
            self.client.cluster_client(),
            MemberAddOptions::new().with_is_learner(),
        );
        within(
            WRITE_TIMEOUT,
            client.member_add([peer_url.to_owned()], Some(learner)),
        )
        .await
        .map(drop)
    }

    pub async fn promote(&self, id: u64) -> Result<(), Error> {
        within(
            WRITE_TIMEOUT,
            self.client.cluster_client().member_promote(id),
        )
        .await
        .map(drop)
    }

    pub async fn remove(&self, id: u64) -> Result<(), Error> {
        within(
            WRITE_TIMEOUT,
            self.client.cluster_client().member_remove(id),
        )
        .await
        .map(drop)
    }

    /// The member serves nothing while it reads its whole database.
    pub async fn hash(&self, revision: i64) -> Result<HashKv, Error> {
        within(
            HASH_TIMEOUT,
            self.client.maintenance_client().hash_kv(revision),
        )
        .await
    }

    /// Drops the history before `revision`. etcd frees the space afterwards, in small batches.
    pub async fn compact(&self, revision: i64) -> Result<(), Error> {
        within(
            WRITE_TIMEOUT,
            self.client.kv_client().compact(revision, None),
        )
        .await
        .map(drop)
    }

    /// The member serves nothing until this returns.
    pub async fn defragment(&self) -> Result<(), Error> {
        within(
            DEFRAG_TIMEOUT,
            self.client.maintenance_client().defragment(),
        )
        .await
        .map(drop)
    }

    /// `minor` is written like `3.5`.
    pub async fn enable_downgrade(&self, minor: &str) -> Result<(), Error> {
        let mut client = self.client.maintenance_client();
        within(
            WRITE_TIMEOUT,
            client.downgrade(DowngradeOptions::Validate(minor.into())),
        )
        .await?;
        within(
            WRITE_TIMEOUT,
            client.downgrade(DowngradeOptions::Enable(minor.into())),
        )
        .await
        .map(drop)
    }

    /// Succeeds also if there is none.
    pub async fn cancel_downgrade(&self) -> Result<(), Error> {
        let cancel = || async {
            let mut client = self.client.maintenance_client();
            match client.downgrade(DowngradeOptions::Cancel).await {
                Err(etcd_client::Error::GRpcStatus(status))
                    if status.message().contains("no inflight downgrade") =>
                {
                    Ok(())
                }
                answer => answer.map(drop),
            }
        };
        // etcd 3.5 ends the downgrade but lets the call time out. A second call finds it ended.
        within(WRITE_TIMEOUT, cancel().or_else(|_| cancel())).await
    }

    pub async fn disarm_corrupt(&self, id: u64) -> Result<(), Error> {
        self.disarm(AlarmType::Corrupt, id).await
    }

    pub async fn disarm_space(&self, id: u64) -> Result<(), Error> {
        self.disarm(AlarmType::Nospace, id).await
    }

    /// Commits a log entry that changes nothing: etcd lists its alarms through the log.
    pub async fn propose_no_op(&self) -> Result<(), Error> {
        let mut client = self.client.maintenance_client();
        let list = client.alarm(AlarmAction::Get, AlarmType::None, None);
        within(WRITE_TIMEOUT, list).await.map(drop)
    }

    /// Commits so many of those entries.
    pub async fn flush(&self, entries: u64) -> Result<(), Error> {
        let calls = futures::stream::iter(0..entries).map(|_| self.propose_no_op());
        let calls = calls.buffer_unordered(FLUSH_CONCURRENCY);
        calls.try_collect().await
    }

    /// Makes every member log the voters that it counts, as each does after any change of
    /// membership. This one names no member, so all of them refuse it.
    pub async fn log_voters(&self) -> Result<(), Error> {
        let mut client = self.client.cluster_client();
        let update = client.member_update(1, ["http://no-member.invalid:2380".to_owned()]);
        match within(WRITE_TIMEOUT, update).await {
            Ok(_) | Err(Error::Outdated(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn disarm(&self, alarm: AlarmType, id: u64) -> Result<(), Error> {
        let (mut client, mut of_member) = (self.client.maintenance_client(), AlarmOptions::new());
        of_member.with_member(id);
        within(
            WRITE_TIMEOUT,
            client.alarm(AlarmAction::Deactivate, alarm, Some(of_member)),
        )
        .await
        .map(drop)
    }

    /// Only the leader takes this call.
    pub async fn move_leader(&self, to: u64) -> Result<(), Error> {
        within(
            WRITE_TIMEOUT,
            self.client.maintenance_client().move_leader(to),
        )
        .await
        .map(drop)
    }
}
