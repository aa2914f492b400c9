//! Hashes the members' data in the background, since that can take minutes.

use api::Id;
use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;
use membership::Connection;
use plan::{Compare, Comparison, Hash};
use tokio::task::JoinSet;

use crate::Probes;

#[derive(Default)]
pub struct Comparisons {
    /// At most one. It is cancelled when this is dropped.
    under_way: JoinSet<Comparison>,
    finished: Vec<Comparison>,
}

impl Comparisons {
    pub fn start(&mut self, request: &Compare, probes: &Probes) {
        if !self.under_way.is_empty() {
            return;
        }
        let connections = request
            .members
            .iter()
            .filter_map(|name| probes.connection(name));
        let calls =
            join_all(connections.map(|connection| hash(connection.clone(), request.revision)));
        let began = Timestamp::now();
        self.under_way.spawn(async move {
            let hashes = calls.await.into_iter().flatten().collect();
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

async fn hash(connection: Connection, revision: i64) -> Option<(Id, Hash)> {
    let reply = connection.hash(revision).await.ok()?;
    let hash = Hash {
        compacted_at: reply.compact_version(),
        value: reply.hash(),
    };
    Some((Id(reply.header()?.member_id()), hash))
}
