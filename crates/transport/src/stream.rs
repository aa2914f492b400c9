//! One interface over all kinds of store.

use std::path::Path;
use std::time::SystemTime;

use bytes::Bytes;

use crate::{Result, blob, s3, volume};

/// A place that holds nothing yet, or only what the same owner stored before.
pub enum Destination {
    S3(s3::Destination),
    Blob(blob::Destination),
    Volume(volume::Destination),
}

impl Destination {
    /// Starts an upload of about `size` bytes.
    pub async fn begin(self, size: u64) -> Result<Upload> {
        Ok(match self {
            Self::S3(object) => Upload::S3(Box::new(object.begin(size))),
            Self::Blob(object) => Upload::Blob(Box::new(object.begin(size))),
            Self::Volume(file) => Upload::Volume(Box::new(file.begin().await?)),
        })
    }
}

/// Data on its way to a store, where nothing shows until `finish`.
///
/// After a call has failed or been cancelled, only `abort` is of use.
pub enum Upload {
    S3(Box<s3::Upload>),
    Blob(Box<blob::Upload>),
    Volume(Box<volume::Upload>),
}

impl Upload {
    pub async fn write(&mut self, data: &[u8]) -> Result<()> {
        match self {
            Self::S3(upload) => upload.write(data).await,
            Self::Blob(upload) => upload.write(data).await,
            Self::Volume(upload) => upload.write(data).await,
        }
    }

    pub async fn finish(&mut self) -> Result<()> {
        match self {
            Self::S3(upload) => upload.finish().await,
            Self::Blob(upload) => upload.finish().await,
            Self::Volume(upload) => upload.finish().await,
        }
    }

    /// Discards what was sent. It never touches a finished object or file.
    pub async fn abort(self) {
        match self {
            Self::S3(upload) => upload.abort().await,
            Self::Blob(upload) => upload.abort().await,
            Self::Volume(upload) => drop(upload),
        }
    }
}

pub enum Download {
    S3(Box<s3::Download>),
    Blob(Box<blob::Download>),
    Volume(volume::Download),
}

impl Download {
    pub fn size(&self) -> u64 {
        match self {
            Self::S3(download) => download.size(),
            Self::Blob(download) => download.size(),
            Self::Volume(download) => download.size(),
        }
    }

    /// When it was last written, if the store says.
    pub fn modified(&self) -> Option<SystemTime> {
        match self {
            Self::S3(download) => download.modified(),
            Self::Blob(download) => download.modified(),
            Self::Volume(download) => download.modified(),
        }
    }

    /// Where the data can be read in place, which saves a copy.
    pub fn local_path(&self) -> Option<&Path> {
        match self {
            Self::S3(_) | Self::Blob(_) => None,
            Self::Volume(download) => Some(download.path()),
        }
    }

    /// The next piece, or `None` at the end.
    pub async fn read(&mut self) -> Result<Option<Bytes>> {
        match self {
            Self::S3(download) => download.read().await,
            Self::Blob(download) => download.read().await,
            Self::Volume(download) => download.read().await,
        }
    }
}
