//! What the source of a restore holds: one file, a history, or provably nothing.

mod history;
mod log_files;
mod shortlist;

use std::time::SystemTime;

use backup::{
    ClusterId, Manifest, choose_history, looks_like_file, manifest_file, snapshot_of_file,
};
use transport::{Download, Error, Folder, Result};

use crate::restore::Target;
use crate::store::{Lookup, StoreArgs};
use history::no_manifest;
pub use history::{History, read_manifest};
pub use log_files::{LogFile, list_bundles, list_log, log_runs};

/// A tree of empty folders that is larger than this does not count as empty.
const MAX_EMPTY_FOLDERS: usize = 1_000;

pub enum Found {
    File(Box<Stored>),
    /// It has at least one manifest, and none that is unusable.
    History(History),
    /// The store answered, and has nothing at or below this URI.
    Empty(String),
}

/// A snapshot's file, opened.
pub struct Stored {
    pub download: Download,
    pub uri: String,
    /// Snapshots from etcdctl or from the Go operator have none.
    pub manifest: Option<Manifest>,
}

/// `wanted` chooses among the histories of a backup folder. With `near`, the history may be partial.
pub async fn find(
    store: &StoreArgs,
    wanted: Option<ClusterId>,
    near: Option<Target>,
) -> Result<Found> {
    let Lookup {
        folder,
        name,
        download,
    } = store.look_up_file().await?;
    let download = match download {
        // In a bucket, an empty object may stand for a folder.
        Ok(Some(download)) if download.size() > 0 || download.local_path().is_some() => {
            return one_file(&folder, &name, download, wanted).await;
        }
        Err(error @ Error::Retryable(_)) => return Err(error),
        other => other,
    };
    let is_file = looks_like_file(&name);
    match (
        in_folder(&store.folder().await?, wanted, near).await,
        download,
    ) {
        (Ok(found @ Found::History(_)), _) => Ok(found),
        (Err(error), _) if !is_file => Err(error),
        (Ok(empty), Ok(None)) if !is_file => Ok(empty),
        // Credentials that may list only below the key cannot tell that the key itself is free.
        (Ok(empty), _) if !is_file && store.ends_in_slash() => Ok(empty),
        (_, Err(error)) => Err(error),
        (_, Ok(Some(download))) => one_file(&folder, &name, download, wanted).await,
        (_, Ok(None)) => one_file(&folder, &name, folder.download(&name).await?, wanted).await,
    }
}

/// The refusal for [`Found::Empty`], where starting empty is not allowed.
pub fn nothing_at(uri: &str) -> Error {
    Error::Permanent(format!(
        "{uri} is not a file, and no backup lies below it; \
         correct the source, or set ifNoBackup to StartEmpty"
    ))
}

async fn one_file(
    folder: &Folder,
    file: &str,
    download: Download,
    wanted: Option<ClusterId>,
) -> Result<Found> {
    let (uri, manifest) = (folder.uri(file), manifest_beside(folder, file).await?);
    if let (Some(wanted), Some(manifest)) = (wanted, &manifest)
        && manifest.cluster_id != wanted
    {
        return Err(Error::Permanent(format!(
            "cannot restore {uri}: it is of cluster {}, not of {wanted}; \
             correct the source or target.clusterID",
            manifest.cluster_id
        )));
    }
    Ok(Found::File(Box::new(Stored {
        download,
        uri,
        manifest,
    })))
}

async fn manifest_beside(folder: &Folder, file: &str) -> Result<Option<Manifest>> {
    let Some(name) = snapshot_of_file(file) else {
        return Ok(None);
    };
    match read_manifest(folder, name).await {
        Ok(None) => Ok(None),
        Ok(Some(Ok(manifest))) => Ok(Some(manifest).filter(|it| it.file == file)),
        Ok(Some(Err(why))) => Err(Error::Permanent(format!(
            "cannot use the manifest {}: {why}; \
             move it away to restore {file} on the strength of etcd's own hash",
            folder.uri(&manifest_file(name))
        ))),
        // Credentials may be good for the one object only.
        Err(Error::Permanent(why)) => {
            tracing::warn!("going on without a manifest: {why}");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

async fn in_folder(
    folder: &Folder,
    wanted: Option<ClusterId>,
    near: Option<Target>,
) -> Result<Found> {
    let mut histories = Vec::new();
    let ids = history_ids(folder).await?;
    // Trouble with the others is no reason to refuse the one that is asked for.
    let is_there = wanted.is_some_and(|wanted| ids.contains(&wanted));
    let mut withheld = Vec::new();
    for id in ids
        .into_iter()
        .filter(|id| !is_there || wanted == Some(*id))
    {
        let own = folder.child(&id.to_string());
        let read = match near {
            Some(target) => History::read_near(&own, id, target).await,
            None => History::read(&own, id).await,
        };
        match read {
            Err(error @ Error::Permanent(_)) => withheld.push((id, error)),
            history => histories.push(history?),
        }
    }
    for (id, error) in withheld {
        if !is_superseded(folder, id, &histories).await? {
            return Err(error);
        }
    }
    if histories.is_empty() {
        histories = History::read_loose(folder).await?;
    }
    let lineages: Vec<_> = histories.iter().map(History::lineage).collect();
    if lineages.is_empty() {
        return match holds_nothing(folder).await? {
            true => Ok(Found::Empty(folder.uri(""))),
            false => Err(no_manifest(folder)),
        };
    }
    let chosen = choose_history(&lineages, wanted)
        .map_err(|why| Error::Permanent(format!("cannot restore {}: {why}", folder.uri(""))))?;
    let history = histories.into_iter().find(|it| it.id == chosen);
    let history = history.ok_or_else(|| no_manifest(folder))?;
    history.check_manifests()?;
    history.newest()?;
    Ok(Found::History(history))
}

/// Whether a cluster that descends from `id` took a snapshot after all of that one's were stored.
async fn is_superseded(folder: &Folder, id: ClusterId, others: &[History]) -> Result<bool> {
    let heirs = others
        .iter()
        .filter(|it| it.lineage().ancestors.contains(&id));
    let taken = heirs.flat_map(|it| &it.manifests).map(|it| it.ended.into());
    let latest: Option<SystemTime> = taken.max();
    let mut files = folder.child(&id.to_string()).files(None);
    while let Some(file) = files.next().await? {
        if file.modified.is_none() || file.modified >= latest {
            return Ok(false);
        }
    }
    Ok(latest.is_some())
}

/// The clusters that have any file in a backup folder.
pub async fn history_ids(folder: &Folder) -> Result<Vec<ClusterId>> {
    let mut ids = Vec::new();
    for name in folder.folders().await? {
        if let Some(id) = ClusterId::of_folder(&name)
            && !holds_nothing(&folder.child(&name)).await?
        {
            ids.push(id);
        }
    }
    Ok(ids)
}

/// Volumes, and some stores, keep folders that have no file in them.
async fn holds_nothing(folder: &Folder) -> Result<bool> {
    let mut waiting = vec![folder.clone()];
    for _ in 0..MAX_EMPTY_FOLDERS {
        let Some(folder) = waiting.pop() else {
            return Ok(true);
        };
        if folder.files(None).next().await?.is_some() {
            return Ok(false);
        }
        let names = folder.folders().await?;
        waiting.extend(names.iter().map(|name| folder.child(name)));
    }
    Ok(false)
}
