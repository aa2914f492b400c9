//! The files under a prefix of a bucket, or in a directory of a volume.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;

use crate::directory::Directory;
use crate::s3::{Bucket, Prefix};
use crate::store::{Page, Store};
use crate::{Destination, Download, Error, Result};

/// A folder that does not exist is empty. A bucket that does not exist is an error, as is any
/// listing that is refused or fails.
#[derive(Clone)]
pub struct Folder(pub(crate) Arc<dyn Store>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub size: u64,
    pub modified: Option<SystemTime>,
}

impl Folder {
    /// `prefix` is taken as it is, and given a final slash unless it is empty.
    pub fn s3(bucket: &Bucket, prefix: &str) -> Self {
        Self(Arc::new(Prefix::new(bucket, prefix)))
    }

    pub fn volume(path: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Directory::new(path.into())))
    }

    pub fn child(&self, name: &str) -> Self {
        Self(self.0.child(name))
    }

    /// Of the file `name`, or of the folder itself if that is empty.
    pub fn uri(&self, name: &str) -> String {
        self.0.uri(name)
    }

    /// The files whose names sort after `after`, in the order of their names' bytes.
    pub fn files(&self, after: Option<&str>) -> Files {
        Files {
            folder: self.clone(),
            after: after.unwrap_or_default().into(),
            page: VecDeque::new(),
            next: None,
            is_last_page: false,
            has_begun: false,
        }
    }

    /// False if `files` is known to read the names before `after` too.
    pub fn can_skip_ahead(&self) -> bool {
        self.0.can_skip_ahead()
    }

    /// The names of the folders right below this one, sorted.
    pub async fn folders(&self) -> Result<Vec<String>> {
        let mut names = self.0.folders().await?;
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// A whole file of at most `limit` bytes, or `None` if there is no such file.
    pub async fn get(&self, name: &str, limit: usize) -> Result<Option<Bytes>> {
        match self.get_start(name, limit.saturating_add(1)).await? {
            Some(content) if content.len() > limit => Err(Error::Permanent(format!(
                "cannot read {}: it is larger than the {limit} bytes that such a file may have; \
                 check what wrote it",
                self.uri(name)
            ))),
            content => Ok(content),
        }
    }

    /// Up to `bytes` from the start of a file, or `None` if there is no such file.
    pub async fn get_start(&self, name: &str, bytes: usize) -> Result<Option<Bytes>> {
        match self.find(name).await? {
            Some(download) => first_bytes(download, bytes).await.map(Some),
            None => Ok(None),
        }
    }

    /// Some bytes of a file, or fewer if it ends among them. `None` if there is no such file.
    pub async fn get_part(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        let bytes = range.end.saturating_sub(range.start) as usize;
        match self.0.find_part(name, range).await? {
            Some(download) => first_bytes(download, bytes).await.map(Some),
            None => Ok(None),
        }
    }

    /// Stores a file in one step, in place of any of that name.
    pub async fn put(&self, name: &str, content: Bytes) -> Result<()> {
        self.0.put(name, content).await
    }

    /// As `download`, but `None` if there is no such file.
    pub async fn find(&self, name: &str) -> Result<Option<Download>> {
        self.0.find(name).await
    }

    /// Whether reading the file says that there is none. Unlike `find`, it trusts no listing.
    pub async fn is_gone(&self, name: &str) -> Result<bool> {
        self.0.is_gone(name).await
    }

    pub async fn download(&self, name: &str) -> Result<Download> {
        self.0.download(name).await
    }

    /// The place for a streamed upload. Refuses a file that `owner` did not store.
    pub async fn destination(&self, name: &str, owner: &str) -> Result<Destination> {
        self.0.destination(name, owner).await
    }

    /// Who stored the file, if that was through a [`Destination`].
    pub async fn owner(&self, name: &str) -> Result<Option<String>> {
        self.0.owner(name).await
    }

    /// Deletes files in no set order. One that is already gone is no error.
    pub async fn delete(&self, names: &[String]) -> Result<()> {
        self.0.delete(names).await
    }

    /// Discards the unfinished uploads of snapshots that `is_ours` names and that began `before`.
    pub async fn discard_uploads(
        &self,
        before: SystemTime,
        is_ours: fn(&str) -> bool,
    ) -> Result<()> {
        self.0.discard_uploads(before, is_ours).await
    }

    /// Discards the other uploads to a file that has just been stored, which can only be in vain.
    pub async fn discard_rivals(&self, name: &str) -> Result<()> {
        self.0.discard_rivals(name).await
    }
}

async fn first_bytes(mut download: Download, bytes: usize) -> Result<Bytes> {
    let mut content = Vec::new();
    while content.len() < bytes
        && let Some(piece) = download.read().await?
    {
        content.extend_from_slice(&piece[..piece.len().min(bytes - content.len())]);
    }
    Ok(content.into())
}

/// A listing that holds one page in memory, or all of them if the store does not sort its answers.
/// After an error, `next` may be called again.
pub struct Files {
    folder: Folder,
    /// The last name that has been read, or the one that the listing starts after.
    after: String,
    page: VecDeque<Entry>,
    next: Option<String>,
    is_last_page: bool,
    has_begun: bool,
}

impl Files {
    pub async fn next(&mut self) -> Result<Option<Entry>> {
        while self.page.is_empty() && !self.is_last_page {
            let Page {
                mut files,
                mut next,
            } = self.read(self.next.as_deref()).await?;
            if !files.is_sorted_by(|a, b| a.name <= b.name) {
                while let Some(token) = &next {
                    let page = self.read(Some(token)).await?;
                    files.extend(page.files);
                    next = page.next;
                }
                files.sort_by(|a, b| a.name.cmp(&b.name));
            }
            if self.has_begun && files.first().is_some_and(|it| it.name < self.after) {
                return Err(Error::Permanent(format!(
                    "cannot list {}: the store sorts some pages of a listing, but not the whole; \
                     use another store",
                    self.folder.uri("")
                )));
            }
            // Not every store honours the start that it is given.
            files.retain(|file| file.name > self.after);
            if let Some(last) = files.last() {
                (self.after, self.has_begun) = (last.name.clone(), true);
            }
            (self.page, self.is_last_page, self.next) = (files.into(), next.is_none(), next);
        }
        Ok(self.page.pop_front())
    }

    async fn read(&self, token: Option<&str>) -> Result<Page> {
        self.folder.0.page(&self.after, token).await
    }
}
