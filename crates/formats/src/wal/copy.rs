//! Copies a survivor's log, changed so that `--force-new-cluster` is safe and loses nothing.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use prost::Message;
use transport::{Error, Result};

use super::messages::{Entry, HardState, MembershipChange, Metadata, Record, Snapshot};
use super::{Log, Writer, for_each_record};

/// Writes the copy's segments to `directory`.
///
/// The copy belongs to the cluster `cluster_id`. While etcd replays it, it dials the old members.
/// They turn away another cluster's requests unread, so neither side hears the other.
pub fn copy(log: &Log, cluster_id: u64, directory: &Path) -> Result<()> {
    let unwritable = |error| Error::writing(directory, &error);
    let mut output = Output {
        directory,
        writer: Writer::default(),
        segment: None,
    };
    for_each_record(&log.segments, |segment, record| {
        output.turn_to(segment).map_err(unwritable)?;
        match adapted(log, cluster_id, record) {
            Some((kind, data)) => output.write(kind, data).map_err(unwritable),
            None => Ok(()),
        }
    })?;

    let promotion = promotion(log);
    // etcd would drop the entries past the stored commit index, which trails what was acknowledged.
    let all_committed = HardState {
        term: promotion.term,
        commit: promotion.index,
    };
    output
        .write(Record::ENTRY, promotion.encode_to_vec())
        .and_then(|()| output.write(Record::STATE, all_committed.encode_to_vec()))
        .and_then(|()| output.flush())
        .map_err(unwritable)
}

/// The kind and data of what stands for `record` in the copy, if anything does.
fn adapted(log: &Log, cluster_id: u64, record: Record) -> Option<(i64, Vec<u8>)> {
    let member_id = log.metadata.member_id;
    let data = match record.kind {
        Record::METADATA => Metadata {
            member_id,
            cluster_id,
        }
        .encode_to_vec(),
        Record::ENTRY => match Entry::decode(&*record.data) {
            // etcd would exit on applying it.
            Ok(entry) if entry.removes(member_id) => Entry {
                kind: Entry::NORMAL,
                data: Vec::new(),
                ..entry
            }
            .encode_to_vec(),
            _ => record.data,
        },
        Record::SNAPSHOT => match Snapshot::decode(&*record.data) {
            // It was never installed, and the raised commit index must not make it look so.
            Ok(snapshot) if snapshot.index > log.state.commit => return None,
            _ => record.data,
        },
        _ => record.data,
    };
    Some((record.kind, data))
}

/// A last entry that makes a learner a voter, as it must be to stand alone. etcd passes over it
/// for a voter. It also overwrites any stale entries beyond a snapshot from the leader.
fn promotion(log: &Log) -> Entry {
    let (member_id, end) = (log.metadata.member_id, log.end());
    let change = MembershipChange {
        kind: MembershipChange::ADD_VOTER,
        member_id,
        context: serde_json::json!({ "id": member_id, "isPromote": true }).to_string(),
    };
    Entry {
        kind: Entry::MEMBERSHIP_CHANGE,
        term: end.term.max(log.state.term),
        index: end.index.saturating_add(1),
        data: change.encode_to_vec(),
    }
}

struct Output<'a> {
    directory: &'a Path,
    writer: Writer,
    /// The original's path, and its copy.
    segment: Option<(PathBuf, BufWriter<File>)>,
}

impl Output<'_> {
    /// Segments keep their names, by which etcd finds the one to start from.
    fn turn_to(&mut self, original: &Path) -> io::Result<()> {
        if !matches!(&self.segment, Some((current, _)) if current == original) {
            self.flush()?;
            let name = original.file_name().unwrap_or_default();
            let file = File::create(self.directory.join(name))?;
            self.segment = Some((original.into(), BufWriter::new(file)));
        }
        Ok(())
    }

    fn write(&mut self, kind: i64, data: Vec<u8>) -> io::Result<()> {
        let (_, file) = self.segment.as_mut().ok_or(io::ErrorKind::NotFound)?;
        self.writer.write(file, kind, data)
    }

    fn flush(&mut self) -> io::Result<()> {
        let segment = self.segment.as_mut();
        segment.map_or(Ok(()), |(_, file)| file.flush())
    }
}
