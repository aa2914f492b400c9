//! One file of the change log, before compression and encryption. docs/change-log-format.md has
//! the layout. Times are Unix milliseconds by the log's clock.

mod name;
mod read;
#[cfg(test)]
mod tests;

pub use name::SegmentName;
pub(crate) use name::number;
pub use read::BadSegment;

const MAGIC: &[u8; 8] = b"ETCDCLOG";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 52;
const CHANGE_HEADER_BYTES: usize = 20;
const CHECKSUM_BYTES: usize = 4;
const DELETE: u8 = 0;
const PUT: u8 = 1;

/// A revision past either limit is not logged: a snapshot takes its place.
pub const MAX_CHANGE_BYTES: usize = 8 << 20;
pub const MAX_CHANGE_EVENTS: usize = 100_000;
/// A segment takes no further change once it has this many bytes, events or changes.
const FULL_BYTES: usize = 2 << 20;
const FULL_EVENTS: usize = 20_000;
const MAX_CHANGES: usize = 10_000;
pub const MAX_SEGMENT_BYTES: usize =
    FULL_BYTES + CHANGE_HEADER_BYTES + MAX_CHANGE_BYTES + CHECKSUM_BYTES;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment<'a> {
    pub name: SegmentName,
    /// Every write acknowledged before this time has a revision of at most `name.last`.
    pub complete: u64,
    pub changes: Vec<Change<'a>>,
}

/// All that happened in one revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change<'a> {
    pub revision: i64,
    /// Every write acknowledged before this time has a lower revision.
    pub after: u64,
    /// It had happened by this time.
    pub seen: u64,
    pub events: Vec<Event<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    Put {
        key: &'a [u8],
        value: &'a [u8],
        /// 0 for none.
        lease: i64,
        /// The seconds that the lease was granted for, or 0 if it had ended before the log asked.
        ttl: i64,
    },
    Delete {
        key: &'a [u8],
    },
}

impl<'a> Event<'a> {
    pub fn key(&self) -> &'a [u8] {
        match *self {
            Self::Put { key, .. } | Self::Delete { key } => key,
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "it changes more than {MAX_CHANGE_EVENTS} keys or {} MiB",
    MAX_CHANGE_BYTES >> 20
)]
pub struct ChangeTooLarge;

/// A buffer that doubles its way to megabytes leaves its earlier copies resident in glibc's heap.
/// One of over 32 MiB is mapped by itself: it costs only the pages in use, and only until dropped.
fn make_room(bytes: &mut Vec<u8>, more: usize) {
    if bytes.len() + more > 256 << 10 {
        bytes.reserve_exact((33_usize << 20).saturating_sub(bytes.len()));
    }
}

/// The events of one revision, as they arrive.
#[derive(Default)]
pub struct ChangeWriter {
    bytes: Vec<u8>,
    events: usize,
}

impl ChangeWriter {
    pub fn is_empty(&self) -> bool {
        self.events == 0
    }

    pub fn push(&mut self, event: Event) -> Result<(), ChangeTooLarge> {
        let size = match event {
            Event::Put { key, value, .. } => 25 + key.len() + value.len(),
            Event::Delete { key } => 5 + key.len(),
        };
        if self.events == MAX_CHANGE_EVENTS || self.bytes.len() + size > MAX_CHANGE_BYTES {
            return Err(ChangeTooLarge);
        }
        self.events += 1;
        make_room(&mut self.bytes, size);
        match event {
            Event::Put {
                key,
                value,
                lease,
                ttl,
            } => {
                self.bytes.push(PUT);
                self.sized(key);
                self.sized(value);
                self.bytes.extend(lease.to_be_bytes());
                self.bytes.extend(ttl.to_be_bytes());
            }
            Event::Delete { key } => {
                self.bytes.push(DELETE);
                self.sized(key);
            }
        }
        Ok(())
    }

    fn sized(&mut self, data: &[u8]) {
        self.bytes.extend((data.len() as u32).to_be_bytes());
        self.bytes.extend_from_slice(data);
    }
}

pub struct SegmentWriter {
    bytes: Vec<u8>,
    first: i64,
    changes: usize,
    events: usize,
    seen: u64,
}

impl SegmentWriter {
    /// Starts the segment that follows `revision`.
    pub fn after(revision: i64) -> Self {
        Self {
            bytes: vec![0; HEADER_BYTES],
            first: revision + 1,
            changes: 0,
            events: 0,
            seen: 0,
        }
    }

    pub fn last(&self) -> i64 {
        self.first - 1 + self.changes as i64
    }

    pub fn is_empty(&self) -> bool {
        self.changes == 0
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= FULL_BYTES || self.events >= FULL_EVENTS || self.changes >= MAX_CHANGES
    }

    /// Adds the next revision to a segment that is not full.
    pub fn push(&mut self, change: ChangeWriter, after: u64, seen: u64) {
        make_room(&mut self.bytes, change.bytes.len());
        self.bytes.extend(after.to_be_bytes());
        self.bytes.extend(seen.to_be_bytes());
        self.bytes.extend((change.events as u32).to_be_bytes());
        self.bytes.extend_from_slice(&change.bytes);
        self.changes += 1;
        self.events += change.events;
        self.seen = self.seen.max(seen);
    }

    pub fn finish(mut self, cluster_id: u64, complete: u64, now: u64) -> (SegmentName, Vec<u8>) {
        let name = SegmentName {
            first: self.first,
            last: self.last(),
            // The clock may have been set back.
            time: now.max(self.seen),
        };
        let header = [
            &MAGIC[..],
            &VERSION.to_be_bytes(),
            &cluster_id.to_be_bytes(),
            &name.first.to_be_bytes(),
            &name.last.to_be_bytes(),
            &name.time.to_be_bytes(),
            &complete.to_be_bytes(),
        ];
        self.bytes[..HEADER_BYTES].copy_from_slice(&header.concat());
        let checksum = crc32c::crc32c(&self.bytes);
        self.bytes.extend(checksum.to_be_bytes());
        (name, self.bytes)
    }
}
