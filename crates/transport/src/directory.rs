//! A folder on a volume. Its listings leave out partial files and the files that name owners.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;

use crate::store::{IsOurs, Page, Store};
use crate::volume::{self, FILE_MODE, PARTIAL_PREFIX, off_thread, owner_file, sync};
use crate::{Destination, Download, Entry, Error, Result};

/// A directory has no order, so each page reads all of its names.
const PAGE_FILES: usize = if cfg!(test) { 7 } else { 20_000 };

#[derive(Clone)]
pub(crate) struct Directory(PathBuf);

impl Directory {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let path = self.0.clone();
        off_thread(move || work(&path).map_err(|error| Error::reading(&path, &error))).await
    }
}

#[async_trait]
impl Store for Directory {
    async fn page(&self, after: &str, token: Option<&str>) -> Result<Page> {
        let after = token.unwrap_or(after).to_owned();
        self.read(move |directory| {
            let mut names = BTreeSet::new();
            for entry in entries(directory)? {
                let name = name_of(&entry?);
                if name > after && !name.starts_with(PARTIAL_PREFIX) && !name.ends_with(".uid") {
                    names.insert(name);
                }
                if names.len() > PAGE_FILES {
                    names.pop_last();
                }
            }
            let next = names.last().filter(|_| names.len() == PAGE_FILES).cloned();
            let mut files = Vec::new();
            for name in names {
                if let Some(file) = metadata(&directory.join(&name))?.filter(|it| !it.is_dir()) {
                    let (size, modified) = (file.len(), file.modified().ok());
                    files.push(Entry {
                        name,
                        size,
                        modified,
                    });
                }
            }
            Ok(Page { files, next })
        })
        .await
    }

    async fn folders(&self) -> Result<Vec<String>> {
        self.read(|directory| {
            let mut names = Vec::new();
            for entry in entries(directory)? {
                let entry = entry?;
                // Only root may look into the one that a new filesystem comes with.
                if entry.file_name() != "lost+found"
                    && !entry.file_type()?.is_file()
                    && metadata(&entry.path())?.is_some_and(|it| it.is_dir())
                {
                    names.push(name_of(&entry));
                }
            }
            Ok(names)
        })
        .await
    }

    async fn find(&self, name: &str) -> Result<Option<Download>> {
        let path = self.path(name);
        match tokio::fs::metadata(&path).await {
            Ok(found) if found.is_dir() => Ok(None),
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) => {
                Ok(None)
            }
            _ => self.download(name).await.map(Some),
        }
    }

    async fn owner(&self, name: &str) -> Result<Option<String>> {
        let file = owner_file(&self.path(name));
        let owner = self.read(move |_| unless_absent(fs::read(file))).await?;
        Ok(owner.map(|owner| String::from_utf8_lossy(owner.trim_ascii()).into()))
    }

    async fn put(&self, name: &str, content: Bytes) -> Result<()> {
        let (directory, path) = (self.0.clone(), self.path(name));
        off_thread(move || {
            let write = || {
                fs::create_dir_all(&directory)?;
                let mut file = tempfile::Builder::new()
                    .prefix(PARTIAL_PREFIX)
                    .permissions(Permissions::from_mode(FILE_MODE))
                    .tempfile_in(&directory)?;
                file.write_all(&content)?;
                file.as_file().sync_all()?;
                file.persist(&path)?;
                sync(&directory)
            };
            write().map_err(|error| Error::writing(&path, &error))
        })
        .await
    }

    async fn delete(&self, names: &[String]) -> Result<()> {
        let paths: Vec<_> = names.iter().map(|name| self.path(name)).collect();
        let directory = self.0.clone();
        off_thread(move || {
            for path in paths {
                remove(&path)?;
                remove(&owner_file(&path))?;
            }
            // Callers count on the order of their calls, also after a power cut.
            let synced = unless_absent(sync(&directory));
            synced.map(drop).map_err(|e| Error::writing(&directory, &e))
        })
        .await
    }

    /// A partial file has a name of our own making.
    async fn discard_uploads(&self, before: SystemTime, _: IsOurs) -> Result<()> {
        let stale = self.read(move |directory| {
            let mut stale = Vec::new();
            for entry in entries(directory)? {
                let entry = entry?;
                if name_of(&entry).starts_with(PARTIAL_PREFIX)
                    && let Some(file) = metadata(&entry.path())?
                    && file.modified()? < before
                {
                    stale.push(name_of(&entry));
                }
            }
            Ok(stale)
        });
        self.delete(&stale.await?).await
    }

    fn child(&self, name: &str) -> Arc<dyn Store> {
        Arc::new(Self(self.path(name)))
    }

    fn uri(&self, name: &str) -> String {
        format!("file://{}", self.path(name).display())
    }

    async fn download(&self, name: &str) -> Result<Download> {
        let opened = volume::Download::open(&self.path(name)).await;
        opened.map(Download::Volume)
    }

    async fn find_part(&self, name: &str, range: Range<u64>) -> Result<Option<Download>> {
        let mut found = self.find(name).await?;
        if let Some(Download::Volume(file)) = &mut found {
            file.skip_to(range.start).await?;
        }
        Ok(found)
    }

    async fn is_gone(&self, name: &str) -> Result<bool> {
        Ok(self.find(name).await?.is_none())
    }

    async fn destination(&self, name: &str, owner: &str) -> Result<Destination> {
        let checked = volume::Destination::check(&self.path(name), owner).await;
        checked.map(Destination::Volume)
    }
}

fn entries(directory: &Path) -> io::Result<impl Iterator<Item = io::Result<DirEntry>>> {
    let entries = unless_absent(fs::read_dir(directory))?;
    Ok(entries.into_iter().flatten())
}

fn name_of(entry: &DirEntry) -> String {
    entry.file_name().to_string_lossy().into()
}

/// `None` for what was deleted since it was listed. A link that leads nowhere is still there.
fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    unless_absent(fs::metadata(path).or_else(|_| fs::symlink_metadata(path)))
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(e) if !matches!(e.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) => {
            Err(Error::writing(path, &e))
        }
        _ => Ok(()),
    }
}

fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use crate::Folder;

    async fn names(folder: &Folder, after: Option<&str>) -> Vec<String> {
        let (mut files, mut names) = (folder.files(after), Vec::new());
        while let Some(file) = files.next().await.unwrap() {
            names.push(file.name);
        }
        names
    }

    #[tokio::test]
    async fn a_listing_is_in_order_across_pages() {
        let root = tempfile::tempdir().unwrap();
        let folder = Folder::volume(root.path()).child("a");
        assert!(names(&folder, None).await.is_empty());
        let all: Vec<_> = (0..20).map(|n| format!("{n:02}")).collect();
        for name in all.iter().rev() {
            folder.put(name, "four".into()).await.unwrap();
        }
        folder.child("05x").put("f", "".into()).await.unwrap();

        assert_eq!(names(&folder, None).await, all);
        assert_eq!(names(&folder, Some("03")).await, all[4..]);
        assert_eq!(folder.folders().await.unwrap(), ["05x"]);
        assert_eq!(folder.get("00", 4).await.unwrap().unwrap(), "four");
        assert!(folder.get("00", 3).await.is_err());
        assert!(folder.child("00").files(None).next().await.is_err());

        folder.delete(&all[..19]).await.unwrap();
        folder.delete(&all[..1]).await.unwrap();
        assert_eq!(folder.get("00", 4).await, Ok(None));
        assert_eq!(names(&folder, None).await, ["19"]);
    }
}
