//! Files on a mounted volume. `<file>.uid` says who owns `<file>`.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::{Bytes, BytesMut};
use tempfile::{NamedTempFile, TempPath};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufWriter};

use crate::{Error, Result};

const BUFFER_BYTES: usize = 1 << 20;
/// A snapshot holds every secret in the cluster.
pub(crate) const FILE_MODE: u32 = 0o640;
pub(crate) const PARTIAL_PREFIX: &str = ".partial-";

#[derive(Clone)]
pub struct Destination {
    path: PathBuf,
    owner: String,
}

impl Destination {
    /// Refuses a file that `owner` did not store, and clears away `owner`'s killed attempts.
    pub async fn check(path: &Path, owner: &str) -> Result<Self> {
        let destination = Self {
            path: path.into(),
            owner: owner.into(),
        };
        off_thread(move || {
            let directory = destination.directory();
            fs::create_dir_all(directory).map_err(|e| Error::writing(directory, &e))?;
            destination.holds_own_file()?;
            destination.remove_partial_files();
            Ok(destination)
        })
        .await
    }

    pub(crate) async fn begin(self) -> Result<Upload> {
        off_thread(move || {
            let (file, partial) = self.partial_file().map_err(self.failed())?.into_parts();
            Ok(Upload {
                file: BufWriter::with_capacity(BUFFER_BYTES, File::from_std(file)),
                partial: Some(partial),
                destination: self,
            })
        })
        .await
    }

    fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    fn owner_file(&self) -> PathBuf {
        owner_file(&self.path)
    }

    fn failed(&self) -> impl Fn(io::Error) -> Error {
        |error| Error::writing(&self.path, &error)
    }

    /// False if there is no file, and an error if there is someone else's.
    fn holds_own_file(&self) -> Result<bool> {
        match fs::symlink_metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            other => other.map_err(self.failed())?,
        };
        match fs::read(self.owner_file()) {
            Ok(owner) if owner.trim_ascii() == self.owner.as_bytes() => Ok(true),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(Error::reading(&self.owner_file(), &error))
            }
            _ => Err(self.taken()),
        }
    }

    fn taken(&self) -> Error {
        Error::Permanent(format!(
            "{} already exists and was not written by this snapshot; \
             use another snapshot name or subPath",
            self.path.display()
        ))
    }

    fn partial_prefix(&self) -> String {
        format!("{PARTIAL_PREFIX}{}~", self.owner)
    }

    /// Each attempt has a file of its own, since two Pods of one Job can overlap.
    fn partial_file(&self) -> io::Result<NamedTempFile> {
        tempfile::Builder::new()
            .prefix(&self.partial_prefix())
            .permissions(Permissions::from_mode(FILE_MODE))
            .tempfile_in(self.directory())
    }

    fn remove_partial_files(&self) {
        let prefix = self.partial_prefix();
        let entries = fs::read_dir(self.directory()).into_iter().flatten();
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix)
                && let Err(error) = fs::remove_file(entry.path())
            {
                tracing::warn!("cannot remove {}: {error}", entry.path().display());
            }
        }
    }

    fn land(&self, partial: TempPath) -> Result<()> {
        let renamed = if self.holds_own_file()? {
            partial.persist(&self.path)
        } else {
            // The owner goes first: after a crash, a file without one would block the retry.
            self.record_owner().map_err(self.failed())?;
            partial.persist_noclobber(&self.path)
        };
        match renamed {
            Ok(()) => sync(self.directory()).map_err(self.failed()),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Err(self.taken()),
            Err(failure) => Err(self.failed()(failure.error)),
        }
    }

    fn record_owner(&self) -> io::Result<()> {
        let mut file = self.partial_file()?;
        file.write_all(self.owner.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(self.owner_file())?;
        sync(self.directory())
    }
}

/// Dropping an unfinished upload removes its partial file.
pub struct Upload {
    destination: Destination,
    file: BufWriter<File>,
    partial: Option<TempPath>,
}

impl Upload {
    pub(crate) async fn write(&mut self, data: &[u8]) -> Result<()> {
        let written = self.file.write_all(data).await;
        written.map_err(self.destination.failed())
    }

    pub(crate) async fn finish(&mut self) -> Result<()> {
        self.file.flush().await.map_err(self.destination.failed())?;
        let synced = self.file.get_ref().sync_all().await;
        synced.map_err(self.destination.failed())?;
        let (destination, partial) = (self.destination.clone(), self.partial.take());
        off_thread(move || partial.map_or(Ok(()), |partial| destination.land(partial))).await
    }
}

pub struct Download {
    path: PathBuf,
    file: File,
    size: u64,
    modified: Option<SystemTime>,
}

impl Download {
    pub async fn open(path: &Path) -> Result<Self> {
        let failed = |error| Error::reading(path, &error);
        let metadata = tokio::fs::metadata(path).await.map_err(failed)?;
        if !metadata.is_file() {
            return Err(Error::Permanent(format!(
                "{} is not a file; set subPath to the snapshot's whole path, with its file name",
                path.display()
            )));
        }
        Ok(Self {
            path: path.into(),
            file: File::open(path).await.map_err(failed)?,
            size: metadata.len(),
            modified: metadata.modified().ok(),
        })
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn modified(&self) -> Option<SystemTime> {
        self.modified
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) async fn skip_to(&mut self, offset: u64) -> Result<()> {
        let moved = self.file.seek(io::SeekFrom::Start(offset)).await;
        moved
            .map(drop)
            .map_err(|it| Error::reading(&self.path, &it))
    }

    pub(crate) async fn read(&mut self) -> Result<Option<Bytes>> {
        let mut buffer = BytesMut::with_capacity(BUFFER_BYTES);
        let read = self.file.read_buf(&mut buffer).await;
        let count = read.map_err(|error| Error::reading(&self.path, &error))?;
        Ok((count > 0).then(|| buffer.freeze()))
    }
}

pub(crate) fn owner_file(path: &Path) -> PathBuf {
    path.with_added_extension("uid")
}

/// Makes a file's content, or a directory's entries, survive a power cut.
pub fn sync(path: &Path) -> io::Result<()> {
    fs::File::open(path)?.sync_all()
}

/// Runs file work on another thread, so that a hung volume cannot hold up a deadline or a signal.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Error::Retryable(format!("file work was interrupted: {error}")))?
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn upload(path: &Path, owner: &str) -> Upload {
        let destination = Destination::check(path, owner).await.unwrap();
        let mut upload = destination.begin().await.unwrap();
        upload.write(owner.as_bytes()).await.unwrap();
        upload
    }

    #[tokio::test]
    async fn the_slower_of_two_owners_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("s.db");
        let mut slow = upload(&path, "slow").await;
        upload(&path, "fast").await.finish().await.unwrap();

        assert!(matches!(slow.finish().await, Err(Error::Permanent(_))));
        assert_eq!(fs::read(&path).unwrap(), b"fast");
        assert_eq!(fs::read(path.with_extension("db.uid")).unwrap(), b"fast");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);
    }

    #[tokio::test]
    async fn a_retry_clears_only_its_own_leftovers() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("s.db");
        let mut other = upload(&directory.path().join("t.db"), "uid-2").await;
        std::mem::forget(upload(&path, "uid").await);

        upload(&path, "uid").await.finish().await.unwrap();
        other.finish().await.unwrap();
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 4);
    }
}
