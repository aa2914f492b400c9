//! Hashes the members' data in the background, since that can take minutes.

use api::Id;
use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;
use membership::{Connection, KeyHash, NoHash};
use plan::{Compare, Comparison, Hash};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::Probes;

/// Routine comparisons by snapshot take turns across all clusters, since each fills the network
/// and takes memory in proportion to its database.
static STREAMING: Semaphore = Semaphore::const_new(2);

#[derive(Default)]
pub struct Comparisons {
    /// At most one. It is cancelled when this is dropped.
    under_way: JoinSet<Comparison>,
    /// What that one was started for.
    request: Option<Compare>,
    finished: Vec<Comparison>,
}

impl Comparisons {
    pub fn follow(&mut self, wanted: Option<&Compare>, probes: &Probes) {
        let kind = |it: &Compare| (it.by_snapshot, it.is_awaited);
        if self
            .request
            .as_ref()
            .is_some_and(|it| it.by_snapshot && Some(kind(it)) != wanted.map(kind))
        {
            self.under_way = JoinSet::new();
        }
        let Some(request) = wanted.filter(|_| self.under_way.is_empty()).cloned() else {
            return;
        };
        let members = request.members.iter();
        let connections = Vec::from_iter(members.filter_map(|it| probes.connection(it).cloned()));
        self.request = Some(request.clone());
        self.under_way.spawn(async move {
            let _turn = match request.by_snapshot && !request.is_awaited {
                true => STREAMING.acquire().await.ok(),
                false => None,
            };
            let began = Timestamp::now();
            let hashes = match request.by_snapshot {
                true => hash_snapshots(&connections, request.revision).await,
                false => scan_all(&connections, request.revision).await,
            };
            Comparison {
                began,
                ended: Timestamp::now(),
                hashes,
            }
        });
    }

    /// The last two, oldest first.
    pub fn latest(&mut self) -> Vec<Comparison> {
        if let Some(Ok(comparison)) = self.under_way.try_join_next() {
            self.finished = self
                .finished
                .pop()
                .into_iter()
                .chain([comparison])
                .collect();
        }
        self.finished.clone()
    }
}

/// At the revision of a compaction, a member answers with the hash that it made then, until a restart
/// makes it forget. An idle cluster stays at that revision, so it is asked for its latest instead.
async fn scan_all(connections: &[Connection], revision: i64) -> Vec<(Id, Hash)> {
    let scan_at = async |asked| {
        let replies = join_all(connections.iter().map(|it| scan(it, asked))).await;
        let is_idle = replies
            .iter()
            .flatten()
            .all(|(.., latest)| *latest == revision);
        let hashes = replies
            .into_iter()
            .flatten()
            .map(|(id, hash, _)| (id, hash));
        (Vec::from_iter(hashes), is_idle)
    };
    let (hashes, is_idle) = scan_at(revision).await;
    let is_comparable = hashes
        .windows(2)
        .all(|pair| pair[0].1.compacted_at == pair[1].1.compacted_at);
    if !is_idle || (is_comparable && hashes.len() == connections.len()) {
        return hashes;
    }
    match scan_at(0).await {
        (latest, true) => latest,
        (_, false) => hashes,
    }
}

/// With the member's latest revision.
async fn scan(connection: &Connection, revision: i64) -> Option<(Id, Hash, i64)> {
    let reply = connection.hash(revision).await.ok()?;
    let hash = Hash {
        compacted_at: reply.compact_version(),
        value: reply.hash(),
    };
    let header = reply.header()?;
    Some((Id(header.member_id()), hash, header.revision()))
}

async fn hash_snapshots(connections: &[Connection], revision: i64) -> Vec<(Id, Hash)> {
    let answers = join_all(connections.iter().map(|it| hash_snapshot(it, revision))).await;
    let answers = || answers.iter().flatten();
    let sound = answers().find_map(|(_, hash)| hash.ok());
    let convert = |(member, hash): &(Id, Result<KeyHash, NoHash>)| {
        let KeyHash {
            value,
            compacted_at,
        } = match hash {
            Ok(hash) => *hash,
            // A broken file differs from every other, if another can be read at all.
            Err(NoHash::Malformed) => KeyHash {
                value: member.0 as u32,
                ..sound?
            },
            Err(why) => {
                tracing::info!("member {member} gave no hash, as {why}");
                return None;
            }
        };
        Some((
            *member,
            Hash {
                compacted_at,
                value,
            },
        ))
    };
    answers().filter_map(convert).collect()
}

/// A snapshot does not say whose it is, nor how far it goes, so the member is asked first.
async fn hash_snapshot(
    connection: &Connection,
    revision: i64,
) -> Option<(Id, Result<KeyHash, NoHash>)> {
    let status = connection.status().await.ok()?;
    let header = status.header().filter(|it| it.revision() >= revision)?;
    let hash = membership::hash_snapshot(connection.client(), revision).await;
    Some((Id(header.member_id()), hash.ok()?))
}
