//! Hashes a member's data without stopping it, by reading a snapshot.

use std::time::Duration;

use etcd_client::Client;
use keyhash::{Hasher, KeyHash};

use crate::{Error, NoHash, within};

const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// The member must have reached `revision`. The inner error is about a snapshot that came whole.
pub async fn hash_snapshot(
    mut client: Client,
    revision: i64,
) -> Result<Result<KeyHash, NoHash>, Error> {
    let mut stream = within(STALL_TIMEOUT, client.snapshot()).await?;
    let mut hasher = Hasher::new(revision);
    while let Some(message) = within(STALL_TIMEOUT, stream.message()).await? {
        hasher.update(message.blob());
        // A fast stream never waits, and would keep the thread from all other work.
        tokio::task::yield_now().await;
    }
    Ok(hasher.finish())
}
