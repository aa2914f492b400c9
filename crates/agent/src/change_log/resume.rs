//! Where the log goes on, by names and manifests alone: it cannot decrypt what it has stored.

use backup::{ClusterId, Manifest, Timeline};
use transport::{Folder, Result};

use super::backlog::Mark;
use crate::catalog::{History, log_runs};

fn mark(manifest: &Manifest) -> Mark {
    Mark {
        revision: manifest.min_revision,
        bytes_in_use: i64::try_from(manifest.database_bytes).unwrap_or(i64::MAX),
    }
}

/// The revision that the newest snapshot is sure to hold.
pub async fn newest_snapshot(history: &Folder, id: ClusterId) -> Result<Option<Mark>> {
    let history = History::read(history, id).await?;
    Ok(history.manifests.last().map(mark))
}

/// The last revision that needs no logging, or `None` if there is no snapshot to build on.
/// The size is that of the snapshot which leads up to it.
pub async fn position(history: &Folder, id: ClusterId) -> Result<Option<Mark>> {
    let history = History::read(history, id).await?;
    let mut floors: Vec<_> = history.manifests.iter().map(mark).collect();
    floors.dedup_by_key(|it| it.revision);
    if history.log().files(None).next().await?.is_none() {
        return Ok(floors.pop());
    }
    // The log may have stopped before the newest snapshot. Going on from there leaves no gap.
    for floor in floors.iter().rev() {
        if let Some(revision) = unbroken_end(&history.log(), floor.revision).await? {
            return Ok(Some(Mark { revision, ..*floor }));
        }
    }
    Ok(floors.pop())
}

/// How far the log leads on from `floor`, if any of it lies at or beyond that. It stops at a lost
/// segment, so that the hole is filled again or a snapshot is taken.
async fn unbroken_end(log: &Folder, floor: i64) -> Result<Option<i64>> {
    let runs = log_runs(log, floor).await?;
    Ok((!runs.is_empty()).then(|| Timeline::new(Vec::new(), runs).reach(floor)))
}
