//! Reads only the manifests that a restore is likely to need, however long the history is.

use std::collections::BTreeSet;
use std::iter::once;
use std::time::SystemTime;

use backup::{
    ClusterId, INDEX_FILE, Indexed, MAX_INDEX_BYTES, manifest_file, read_index,
    snapshot_of_manifest,
};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use transport::{Error, Folder, Result};

use super::{History, read_manifest};
use crate::restore::Target;

/// The nearest snapshot, and those that may stand in for it.
const NEAREST: usize = 4;
/// An index that lacks more than this many is of no use.
const MAX_UNINDEXED: usize = 64;
/// A page of a listing has 1,000 names, and a snapshot has two.
const SNAPSHOTS_IN_A_PAGE: usize = 490;
const LISTINGS_AT_ONCE: usize = 24;

impl History {
    /// As `read`, but it may leave out what lies far from `target`, and then says so.
    pub async fn read_near(folder: &Folder, id: ClusterId, target: Target) -> Result<Self> {
        match shortlist(folder, id, target).await {
            Ok(Some(history)) => Ok(history),
            Ok(None) | Err(Error::Permanent(_)) => Self::read(folder, id).await,
            Err(error) => Err(error),
        }
    }
}

/// `None` wherever anything is not as the index says.
async fn shortlist(folder: &Folder, id: ClusterId, target: Target) -> Result<Option<History>> {
    let Some(mut download) = folder.find(INDEX_FILE).await? else {
        return Ok(None);
    };
    let mut content = Vec::new();
    while content.len() <= MAX_INDEX_BYTES
        && let Some(piece) = download.read().await?
    {
        content.extend_from_slice(&piece);
    }
    let Some(index) = read_index(&content) else {
        return Ok(None);
    };
    let is_past = |it: &Indexed| match target {
        Target::Latest => false,
        Target::Revision(revision) => it.max_revision > revision,
        Target::Time(time) => it.ended > time,
    };
    let near = index.iter().rev().filter(|it| !is_past(it)).take(NEAREST);
    let mut names = BTreeSet::from_iter(near.chain(index.last()).map(|it| it.name.to_owned()));
    // Only a listing can prove that no later snapshot is there.
    if !index.last().is_some_and(is_past) {
        names.extend(unindexed(folder, &index, download.modified()).await?);
    }
    if names.len() > MAX_UNINDEXED {
        return Ok(None);
    }
    let read = try_join_all(names.iter().map(|name| read_manifest(folder, name))).await?;
    let manifests = read
        .into_iter()
        .map(|it| it?.ok().filter(|it| it.cluster_id == id));
    let Some(mut manifests) = manifests.collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    manifests.sort_by(|a, b| a.order().cmp(&b.order()));
    Ok(Some(History {
        id,
        folder: folder.clone(),
        manifests,
        unusable: Vec::new(),
        last_withheld: None,
        files: Vec::new(),
        is_partial: true,
    }))
}

/// The snapshots that the index lacks, or that were stored again after it was written.
async fn unindexed(
    folder: &Folder,
    index: &[Indexed<'_>],
    written: Option<SystemTime>,
) -> Result<Vec<String>> {
    let known = BTreeSet::from_iter(index.iter().map(|it| it.name));
    let mut bounds = Vec::from_iter(
        known
            .iter()
            .map(|it| Some(manifest_file(it)))
            .skip(SNAPSHOTS_IN_A_PAGE)
            .step_by(SNAPSHOTS_IN_A_PAGE),
    );
    bounds.retain(|_| folder.can_skip_ahead());
    bounds.sort();
    let list = |after: Option<String>, last: Option<String>| {
        let (mut files, known) = (folder.files(after.as_deref()), &known);
        async move {
            let mut names = Vec::new();
            while let Some(file) = files.next().await?
                && last.as_ref().is_none_or(|last| file.name <= *last)
            {
                let is_new = |name: &&str| {
                    !known.contains(name) || file.modified.is_none() || file.modified >= written
                };
                names.extend(
                    snapshot_of_manifest(&file.name)
                        .filter(is_new)
                        .map(String::from),
                );
            }
            Result::Ok(names)
        }
    };
    // The index tells where to cut the listing, so that its pages need not wait for each other.
    let starts = once(None).chain(bounds.clone());
    let parts = Vec::from_iter(
        starts
            .zip(bounds.into_iter().chain([None]))
            .map(|(after, last)| list(after, last)),
    );
    stream::iter(parts)
        .buffer_unordered(LISTINGS_AT_ONCE)
        .try_concat()
        .await
}
