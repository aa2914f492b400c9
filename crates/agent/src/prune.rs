//! Looks after a backup folder once a snapshot has been stored and verified in it.

use std::time::{Duration, SystemTime};

use backup::{
    BUNDLE_FOLDER, BundleName, ClusterId, FolderState, INDEX_FILE, LogFloor, Manifest, Retention,
    SegmentFate, manifest_file, snapshot_of_file,
};
use jiff::Timestamp;
use transport::{Error, Folder, Result};

use crate::catalog::{self, History};
use crate::stop::Stop;
use crate::survey;

/// Far beyond the deadline of any run, so that nothing this old is still being written.
const LEFTOVER_AGE: Duration = Duration::from_secs(2 * 3600);
const SEGMENTS_AT_ONCE: usize = 1_000;
/// Fewer manifests than this are read as fast as an index would be.
const INDEXED_FROM: usize = 50;
const MAX_UNRELATED: usize = 5;
/// It has to fit in a report, even when every character is escaped.
const MAX_TROUBLE_BYTES: usize = 900;

/// Ends the owner of a scheduled snapshot's file, and so allows removing it once it has no
/// manifest. It depends on the name, because a copy that someone makes to keep has the same owner.
pub fn mark(file: &str) -> String {
    format!("+scheduled-{:08x}", crc32c::crc32c(file.as_bytes()))
}

/// Prunes the history of `fresh`, if that is scheduled, and says what is left. It cannot fail.
pub async fn tend(
    root: &Folder,
    fresh: &Manifest,
    retention: Retention,
    stop: &mut Stop,
) -> FolderState {
    let (mut state, mut troubles) = (FolderState::default(), Vec::new());
    // Until the ranges have been read.
    state.has_more_ranges = true;
    let work = async {
        let folder = root.child(&fresh.cluster_id.to_string());
        let mut history = History::read(&folder, fresh.cluster_id).await?;
        troubles.extend(history.check_manifests().err());
        if fresh.scheduled {
            troubles.extend(prune(&mut history, fresh, retention).await.err());
        }
        let oldest = |only_scheduled: bool| {
            let all = history.manifests.iter();
            let counted = all.filter(|it| it.scheduled || !only_scheduled);
            counted.map(|it| it.began).min().map(in_whole_seconds)
        };
        (state.oldest, state.oldest_scheduled) = (oldest(false), oldest(true));
        let ancestors = [fresh.ancestors.clone(), history.lineage().ancestors].concat();
        write_index(&history).await;
        survey::summarise(root, &history, &ancestors, &mut state).await;
        state.unrelated = unrelated(root, fresh.cluster_id, ancestors).await?;
        Ok(())
    };
    let outcome = stop.guard(work).await;
    troubles.extend(outcome.err());
    for trouble in &troubles {
        tracing::warn!("{trouble}");
    }
    state.trouble = troubles.first().map(shortened);
    state
}

/// A restore does without it, so a store that takes no file twice is no trouble.
async fn write_index(history: &History) {
    if history.manifests.len() >= INDEXED_FROM || history.lists(INDEX_FILE) {
        let index = backup::write_index(&history.manifests);
        if let Err(error) = history.folder.put(INDEX_FILE, index.into()).await {
            tracing::warn!("{error}");
        }
    }
}

pub fn in_whole_seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// Cuts the middle, since the object comes first and the fix last.
fn shortened(trouble: &Error) -> String {
    let (mut message, keep) = (trouble.to_string(), MAX_TROUBLE_BYTES / 2);
    if message.len() > MAX_TROUBLE_BYTES {
        let end = message.ceil_char_boundary(message.len() - keep);
        message.replace_range(message.floor_char_boundary(keep)..end, "...");
    }
    message
}

/// Takes each snapshot out of `history.manifests` as it goes.
async fn prune(history: &mut History, fresh: &Manifest, retention: Retention) -> Result<()> {
    if !history.manifests.contains(fresh) {
        return Err(Error::Retryable(format!(
            "{} does not list the snapshot that was just stored, so nothing was pruned; \
             check the store",
            history.folder.uri("")
        )));
    }
    let has_log = history.log().files(None).next().await?.is_some();
    let expired = retention.expired(&history.manifests, fresh, has_log);
    let expired = Vec::from_iter(expired.into_iter().cloned());
    // A snapshot that cannot be read may need more of the log, unless a later one has expired.
    let is_floor_known = history.unusable.is_empty()
        && history.last_withheld.is_none_or(|withheld| {
            let is_later = |it: &Manifest| !it.bridge && SystemTime::from(it.began) > withheld;
            expired.iter().any(is_later)
        });
    // One file that the store has locked must not keep all the others.
    let mut outcome = Ok(());
    for manifest in expired {
        match remove(history, manifest).await {
            Err(error @ Error::Retryable(_)) => return Err(error),
            removed => outcome = outcome.and(removed),
        }
    }
    if has_log
        && retention != Retention::default()
        && is_floor_known
        && let Some(floor) = LogFloor::of(&history.manifests, history.id)
    {
        outcome = outcome.and(prune_bundles(&history.log(), floor).await);
        outcome = outcome.and(prune_log(&history.log(), floor).await);
    }
    outcome.and(remove_leftovers(history).await)
}

async fn remove(history: &mut History, manifest: Manifest) -> Result<()> {
    let folder = &history.folder;
    // First, so that no manifest ever promises a file that is gone.
    folder.delete(&[manifest_file(manifest.name())]).await?;
    history.manifests.retain(|it| *it != manifest);
    tracing::info!("pruning {}", folder.uri(&manifest.file));
    folder.delete(&[manifest.file]).await
}

async fn prune_bundles(log: &Folder, floor: LogFloor) -> Result<()> {
    let folder = log.child(BUNDLE_FOLDER);
    let (mut files, mut expired) = (folder.files(None), Vec::new());
    while let Some(file) = files.next().await? {
        match BundleName::parse(&file.name) {
            Some(name) if floor.is_past(name.span) => expired.push(file.name),
            Some(_) => break,
            None => {}
        }
    }
    for batch in expired.chunks(SEGMENTS_AT_ONCE) {
        folder.delete(batch).await?;
    }
    Ok(())
}

async fn prune_log(log: &Folder, floor: LogFloor) -> Result<()> {
    let (mut files, mut batch) = (log.files(None), Vec::new());
    // A segment goes only once a later one is seen: the log resumes from its last.
    let mut previous = None;
    while let Some(file) = files.next().await? {
        match floor.fate(&file.name) {
            SegmentFate::NotASegment => {}
            SegmentFate::Expired => batch.extend(previous.replace(file.name)),
            SegmentFate::Needed => {
                batch.extend(previous.take());
                break;
            }
        }
        if batch.len() == SEGMENTS_AT_ONCE {
            log.delete(&std::mem::take(&mut batch)).await?;
        }
    }
    log.delete(&batch).await
}

/// What killed runs left: unfinished uploads, and scheduled files that have no manifest.
async fn remove_leftovers(history: &History) -> Result<()> {
    let History { folder, files, .. } = history;
    let before = SystemTime::now() - LEFTOVER_AGE;
    let mut outcome = Ok(());
    for file in files {
        if let Some(manifest) = snapshot_of_file(&file.name).map(manifest_file)
            && !history.lists(&manifest)
            && file.modified.is_some_and(|time| time < before)
            && let Some(owner) = folder.owner(&file.name).await?
            && owner.ends_with(&mark(&file.name))
            && folder.is_gone(&manifest).await?
        {
            tracing::info!("removing {}, which has no manifest", folder.uri(&file.name));
            outcome = outcome.and(folder.delete(std::slice::from_ref(&file.name)).await);
        }
    }
    let is_snapshot = |file: &str| snapshot_of_file(file).is_some();
    // Many policies withhold this right and leave the job to a lifecycle rule.
    let discarding = async {
        folder.discard_uploads(before, is_snapshot).await?;
        let is_bundle = |file: &str| BundleName::parse(file).is_some();
        let bundles = history.log().child(BUNDLE_FOLDER);
        bundles.discard_uploads(before, is_bundle).await
    };
    if let Err(error) = discarding.await {
        tracing::warn!("{error}");
    }
    outcome
}

async fn unrelated(
    root: &Folder,
    own: ClusterId,
    mut ancestors: Vec<ClusterId>,
) -> Result<Vec<String>> {
    let mut others = catalog::history_ids(root).await?;
    others.retain(|id| *id != own);
    while let Some(id) = ancestors.iter().copied().find(|id| others.contains(id)) {
        others.retain(|other| *other != id);
        if !others.is_empty() {
            let history = History::read(&root.child(&id.to_string()), id).await?;
            ancestors.extend(history.lineage().ancestors);
        }
    }
    others.truncate(MAX_UNRELATED);
    Ok(others.iter().map(ClusterId::to_string).collect())
}
