//! Merges old segments into bundles. A segment is deleted only once its bundle has been read back
//! and found to hold the same bytes, so a crash at any point leaves it in one place or in both.

use std::convert::Infallible;
use std::time::Duration;

use backup::{BUNDLE_FOLDER, Bundle, MAX_SEGMENT_BYTES, SegmentName};
use futures::{StreamExt, stream};
use tokio::time::sleep;
use transport::{Error, Folder, Result, Upload};

use crate::checksum::Checksum;
use crate::codec::Encoding;

const OWNER: &str = "change-log";
/// How many of its spans to wait when the store refuses, as it does while files are locked.
const SPANS_AFTER_REFUSAL: u32 = 6;
const READ_AHEAD_BYTES: u64 = 4 << 20;
const MAX_READS_AT_ONCE: u64 = 16;

pub struct Merger<'a> {
    log: &'a Folder,
    /// Of the time that one bundle covers.
    span: Duration,
    /// The last segment that stays loose, since one near it cannot be read.
    passed_over: Option<String>,
}

enum Failure {
    /// Of a segment.
    Unreadable(String),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl<'a> Merger<'a> {
    pub fn new(log: &'a Folder, span: Duration) -> Self {
        Self {
            log,
            span,
            passed_over: None,
        }
    }

    /// Its troubles never stop the log.
    pub async fn run(mut self) -> Infallible {
        loop {
            sleep(self.span / 10).await;
            if let Err(error) = self.merge_all().await {
                tracing::warn!("cannot merge old segments: {error}");
                if matches!(error, Error::Permanent(_)) {
                    sleep(self.span * SPANS_AFTER_REFUSAL).await;
                }
            }
        }
    }

    /// The newest segments always stay loose, since nothing says yet where their bundle ends.
    async fn merge_all(&mut self) -> Result<()> {
        let milliseconds = u64::try_from(self.span.as_millis()).unwrap_or(u64::MAX);
        let mut files = self.log.files(self.passed_over.as_deref());
        let (mut open, mut refusal): (Option<Bundle>, _) = (None, None);
        while let Some(file) = files.next().await? {
            let Some(name) = SegmentName::parse(&file.name) else {
                continue;
            };
            if !open
                .as_mut()
                .is_some_and(|it| it.take(name, file.size, milliseconds))
                && let Some(full) = open.replace(Bundle::starting_with(name, file.size))
            {
                let names = Vec::from_iter(full.parts().map(|(name, _)| name.to_string()));
                // Later segments are locked too. Their bundles are stored now all the same, or
                // those would be locked for as long again.
                let (bundles, name) = (self.log.child(BUNDLE_FOLDER), full.name().to_string());
                if refusal.is_some() && bundles.find(&name).await?.is_some() {
                    continue;
                }
                match self.store(&full).await {
                    Ok(()) if refusal.is_some() => {}
                    Ok(()) => match self.log.delete(&names).await {
                        Err(error @ Error::Permanent(_)) => refusal = Some(error),
                        deleted => deleted?,
                    },
                    Err(Failure::Unreadable(why)) => {
                        tracing::warn!("leaving some segments unmerged: {why}");
                        self.passed_over = names.last().cloned();
                    }
                    Err(Failure::Other(error)) => return Err(error),
                }
            }
        }
        refusal.map_or(Ok(()), Err)
    }

    async fn store(&self, bundle: &Bundle) -> std::result::Result<(), Failure> {
        let (folder, name) = (self.log.child(BUNDLE_FOLDER), bundle.name().to_string());
        // An earlier attempt may have stored it, and a store that locks files takes none twice.
        if let Some(stored) = read_back(&folder, &name).await?
            && stored == self.copy(bundle, None).await?
        {
            return Ok(());
        }
        let size = bundle.parts().last().map_or(0, |(_, place)| place.end);
        let mut upload = folder.destination(&name, OWNER).await?.begin(size).await?;
        let sent = async {
            let digest = self.copy(bundle, Some(&mut upload)).await?;
            upload.finish().await?;
            Ok::<_, Failure>(digest)
        };
        let digest = match sent.await {
            Ok(digest) => digest,
            Err(failure) => {
                upload.abort().await;
                return Err(failure);
            }
        };
        drop(upload);
        if read_back(&folder, &name).await? != Some(digest) {
            let uri = folder.uri(&name);
            let why = format!("{uri} does not read back as it was written; check the store");
            return Err(Error::Retryable(why).into());
        }
        tracing::debug!("stored {name}");
        Ok(())
    }

    /// Reads the segments, and returns the digest of their bundle.
    async fn copy(
        &self,
        bundle: &Bundle,
        mut upload: Option<&mut Upload>,
    ) -> std::result::Result<String, Failure> {
        let mut checksum = Checksum::new();
        let mut write = async |bytes: &[u8]| {
            checksum.update(bytes);
            match &mut upload {
                Some(upload) => upload.write(bytes).await,
                None => Ok(()),
            }
        };
        write(&bundle.head()).await?;
        let sizes = bundle
            .parts()
            .map(|(name, it)| (name.to_string(), it.end - it.start));
        let sizes = Vec::from_iter(sizes);
        let largest = sizes.iter().map(|(_, size)| *size).fold(1, u64::max);
        let at_once = (READ_AHEAD_BYTES / largest).clamp(1, MAX_READS_AT_ONCE);
        let limit = Encoding::upper_bound(MAX_SEGMENT_BYTES as u64) as usize;
        let reads = stream::iter(sizes).map(|(name, size)| async move {
            match self.log.get(&name, limit).await {
                Ok(Some(content)) if content.len() as u64 == size && size > 0 => Ok(content),
                Ok(Some(_)) => Err(Failure::Unreadable(format!(
                    "{} is empty, or not of the size that the store lists",
                    self.log.uri(&name)
                ))),
                Ok(None) => Err(Error::Retryable(format!(
                    "{} has just been pruned or merged",
                    self.log.uri(&name)
                ))
                .into()),
                Err(Error::Permanent(why)) => Err(Failure::Unreadable(why)),
                Err(error) => Err(error.into()),
            }
        });
        let mut reads = reads.buffered(at_once as usize);
        while let Some(content) = reads.next().await {
            write(&content?).await?;
        }
        Ok(checksum.sha256())
    }
}

async fn read_back(folder: &Folder, name: &str) -> Result<Option<String>> {
    match folder.find(name).await? {
        Some(download) => Ok(Some(Checksum::of(download).await?.sha256())),
        None => Ok(None),
    }
}
