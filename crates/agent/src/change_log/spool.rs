//! Full segments that wait on disk while the store is down or slow.

use std::collections::VecDeque;
use std::io::Write;
use std::path::PathBuf;

use backup::SegmentName;
use tempfile::{NamedTempFile, TempPath};
use transport::{Error, Result};

use crate::codec::Encoding;

const PREFIX: &str = "spooled-";

pub enum Content {
    Plain(Vec<u8>),
    /// Compressed and encrypted as in the store, so that no value lies on the node in the clear.
    Encoded {
        path: TempPath,
        bytes: u64,
    },
}

impl Content {
    /// As it is to be stored. It blocks.
    pub fn encoded(self, encoding: &Encoding) -> Result<Vec<u8>> {
        match self {
            Self::Plain(content) => encoding.encode(&content),
            Self::Encoded { path, .. } => std::fs::read(&path).map_err(|error| {
                Error::Retryable(format!("cannot read {} back: {error}", path.display()))
            }),
        }
    }
}

pub struct Spool {
    /// Without one it takes nothing.
    folder: Option<PathBuf>,
    limit_bytes: u64,
    encoding: Encoding,
    segments: VecDeque<(SegmentName, Content)>,
    bytes: u64,
}

impl Spool {
    /// Removes what a killed run has left in the folder.
    pub fn new(folder: Option<PathBuf>, limit_bytes: u64, encoding: Encoding) -> Self {
        let entries = folder.iter().flat_map(std::fs::read_dir).flatten();
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                _ = std::fs::remove_file(entry.path());
            }
        }
        Self {
            folder,
            limit_bytes,
            encoding,
            segments: VecDeque::new(),
            bytes: 0,
        }
    }

    pub fn has_room(&self) -> bool {
        let has_failed = matches!(self.segments.back(), Some((_, Content::Plain(_))));
        self.folder.is_some() && self.bytes < self.limit_bytes && !has_failed
    }

    pub fn oldest(&self) -> Option<SegmentName> {
        self.segments.front().map(|(name, _)| *name)
    }

    /// A segment that cannot be written stays in memory, and no other is taken until it has left.
    pub fn push(&mut self, name: SegmentName, content: Vec<u8>) {
        let content = self.write(&content).unwrap_or_else(|error| {
            tracing::warn!("cannot spool {name}: {error}");
            Content::Plain(content)
        });
        if let Content::Encoded { bytes, .. } = content {
            self.bytes += bytes;
        }
        self.segments.push_back((name, content));
    }

    fn write(&self, content: &[u8]) -> std::io::Result<Content> {
        let encoded = self.encoding.encode(content);
        let encoded = encoded.map_err(std::io::Error::other)?;
        let folder = self.folder.as_ref().ok_or(std::io::ErrorKind::NotFound)?;
        let mut file = NamedTempFile::with_prefix_in(PREFIX, folder)?;
        file.write_all(&encoded)?;
        Ok(Content::Encoded {
            path: file.into_temp_path(),
            bytes: encoded.len() as u64,
        })
    }

    pub fn pop(&mut self) -> Option<(SegmentName, Content)> {
        let segment = self.segments.pop_front()?;
        if let Content::Encoded { bytes, .. } = segment.1 {
            self.bytes -= bytes;
        }
        Some(segment)
    }

    /// One like it, with nothing in it.
    pub fn emptied(&self) -> Self {
        Self {
            folder: self.folder.clone(),
            encoding: self.encoding.clone(),
            segments: VecDeque::new(),
            bytes: 0,
            ..*self
        }
    }
}
