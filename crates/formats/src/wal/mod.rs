//! Reads a member's write-ahead log, one record at a time.

mod copy;
mod messages;
mod segment;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use backup::LogEnd;
use prost::Message;
use transport::{Error, Result};

pub use copy::copy;
use messages::{Entry, HardState, Metadata, Record, Snapshot};
use segment::{Fault, Reader, Writer};

/// Below a data directory.
pub const DIRECTORY: &str = "member/wal";

/// What a log amounts to.
#[derive(Default)]
pub struct Log {
    /// Oldest first.
    pub segments: Vec<PathBuf>,
    /// Without the space allocated ahead.
    pub bytes: u64,
    pub metadata: Metadata,
    pub state: HardState,
    last_entry: Option<LogEnd>,
    /// The newest that the commit index has reached. Like etcd, we count no other: a crash came
    /// between the snapshot and the state that goes with it.
    snapshot: Option<LogEnd>,
    last_written_snapshot: Option<LogEnd>,
    own_removal_index: Option<u64>,
}

impl Log {
    /// `None` if the data directory has no log.
    pub fn read(data_dir: &Path) -> Result<Option<Self>> {
        let directory = data_dir.join(DIRECTORY);
        let segments = match list_segments(&directory) {
            Ok(segments) if segments.is_empty() => return Ok(None),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            listed => listed.map_err(|error| unreadable(&directory, &error))?,
        };
        let mut log = Self::default();
        log.bytes = for_each_record(&segments, |path, record| {
            log.note(&record).map_err(|fault| explain(path, fault))
        })?;
        log.segments = segments;
        if log.metadata.member_id == 0 {
            return Err(damaged(&directory, "it names no member"));
        }
        if log.state.commit > log.end().index {
            return Err(damaged(&directory, "committed entries are missing"));
        }
        Ok(Some(log))
    }

    /// etcd takes some damage for a torn write: it drops all that follows, and keeps a copy.
    pub fn check_not_cut_short(&self) -> Result<()> {
        let copy = self
            .segments
            .last()
            .map(|last| last.with_extension("wal.broken"));
        match copy.filter(|copy| copy.exists()) {
            Some(copy) => for_each_record(&[copy], |_, _| Ok(())).map(drop),
            None => Ok(()),
        }
    }

    /// A snapshot from the leader replaces the whole log, even a longer one of an older term.
    pub fn end(&self) -> LogEnd {
        let end = self.last_entry.max(self.snapshot);
        end.unwrap_or(LogEnd { term: 0, index: 0 })
    }

    pub fn last_written(&self) -> Option<SystemTime> {
        fs::metadata(self.segments.last()?).ok()?.modified().ok()
    }

    /// Whether the member knew for certain that it had been removed from its cluster.
    pub fn is_of_removed_member(&self) -> bool {
        let replaced = self.snapshot.map_or(0, |snapshot| snapshot.index);
        self.own_removal_index
            .is_some_and(|index| replaced < index && index <= self.state.commit)
    }

    fn note(&mut self, record: &Record) -> std::result::Result<(), Fault> {
        let data = &*record.data;
        match record.kind {
            Record::METADATA => self.metadata = Metadata::decode(data)?,
            Record::ENTRY => self.note_entry(&Entry::decode(data)?),
            Record::STATE => self.state = HardState::decode(data)?,
            Record::SNAPSHOT => {
                let Snapshot { term, index } = Snapshot::decode(data)?;
                self.last_written_snapshot = Some(LogEnd { term, index });
            }
            Record::CRC => {}
            _ => return Err(Fault::Damaged("a record is of an unknown kind")),
        }
        let written = self.last_written_snapshot;
        let committed = written.filter(|snapshot| snapshot.index <= self.state.commit);
        self.snapshot = self.snapshot.max(committed);
        Ok(())
    }

    /// An entry overwrites any earlier one at its index, and all that followed that one.
    fn note_entry(&mut self, entry: &Entry) {
        let Entry { term, index, .. } = *entry;
        self.last_entry = Some(LogEnd { term, index });
        self.own_removal_index.take_if(|removal| *removal >= index);
        if entry.removes(self.metadata.member_id) {
            self.own_removal_index.get_or_insert(index);
        }
    }
}

/// Shows `visit` each record and the segment that it is in. Returns their size on disk.
fn for_each_record(
    segments: &[PathBuf],
    mut visit: impl FnMut(&Path, Record) -> Result<()>,
) -> Result<u64> {
    let (mut crc, mut bytes) = (None, 0);
    for path in segments {
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        let mut reader = Reader::new(BufReader::new(file), crc, Some(path) == segments.last());
        while let Some(record) = reader.next_record().map_err(|fault| explain(path, fault))? {
            visit(path, record)?;
        }
        crc = reader.crc;
        bytes += reader.good_bytes;
    }
    Ok(bytes)
}

/// A segment's name starts with its sequence number, of fixed width.
fn list_segments(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let is_number = |text: &str| text.len() == 16 && u64::from_str_radix(text, 16).is_ok();
    let mut segments = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name();
        let stem = name.to_str().and_then(|name| name.strip_suffix(".wal"));
        let numbers = stem.and_then(|stem| stem.split_once('-'));
        if numbers.is_some_and(|(sequence, index)| is_number(sequence) && is_number(index)) {
            segments.push(entry.path());
        }
    }
    segments.sort();
    Ok(segments)
}

fn explain(path: &Path, fault: Fault) -> Error {
    match fault {
        Fault::Damaged(why) => damaged(path, why),
        Fault::Io(error) => unreadable(path, &error),
    }
}

fn damaged(path: &Path, why: &str) -> Error {
    Error::Permanent(format!(
        "the write-ahead log {} is damaged: {why}; recover from another member or from a backup",
        path.display()
    ))
}

/// For any file of a member's data directory.
pub fn unreadable(path: &Path, error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory => {
            Error::Permanent(format!(
                "cannot read {}: {error}; recover from another member or from a backup",
                path.display()
            ))
        }
        _ => Error::reading(path, error),
    }
}
