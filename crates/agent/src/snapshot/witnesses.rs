//! Compares a large snapshot with those of other members, while it is being stored.

use membership::{Hasher, KeyHash};
use tokio::task::JoinSet;

use super::member::Member;

pub struct Witnesses {
    own: Hasher,
    /// Dropping this ends their streams.
    others: JoinSet<Option<KeyHash>>,
}

impl Witnesses {
    /// The source and all of `members` must have reached `revision`.
    pub fn call<'a>(members: impl Iterator<Item = &'a Member>, revision: i64) -> Self {
        let hash = |member: &Member| {
            let (endpoint, client) = (member.endpoint.clone(), member.client.clone());
            async move {
                let hash = membership::hash_snapshot(client, revision).await;
                hash.inspect_err(|why| tracing::warn!("{endpoint} gave no hash: {why}"))
                    .ok()?
                    .ok()
            }
        };
        Self {
            own: Hasher::new(revision),
            others: members.map(hash).collect(),
        }
    }

    /// Takes the next piece of the source's snapshot.
    pub fn update(&mut self, data: &[u8]) {
        self.own.update(data);
    }

    pub async fn agree(self) -> bool {
        let Ok(own) = self.own.finish() else {
            return false;
        };
        self.others
            .join_all()
            .await
            .iter()
            .all(|it| *it == Some(own))
    }
}
