//! Sums up one node of a bbolt tree: a 16-byte header, a 16-byte element for each entry, and then
//! the keys and values. Numbers are in the byte order of the machine.

use crate::sums::Sums;

const HEADER_BYTES: usize = 16;
const ELEMENT_BYTES: usize = 16;
pub const BRANCH: u16 = 1;
pub const LEAF: u16 = 2;
pub const IS_BUCKET: u32 = 1;

/// A node does not say which bucket it is in, so this has what any of them may need.
#[derive(Default)]
pub struct Node {
    pub sum: Sums,
    pub children: Vec<u64>,
    /// etcd's buckets `key` and `meta`.
    pub keys: Option<Box<Node>>,
    pub meta: Option<Box<Node>>,
    pub scheduled_compaction: i64,
    pub finished_compaction: i64,
}

pub fn number<const N: usize, T>(bytes: &[u8], at: usize, read: fn([u8; N]) -> T) -> Option<T> {
    bytes.get(at..)?.first_chunk().copied().map(read)
}

fn size(bytes: &[u8], at: usize) -> Option<usize> {
    number(bytes, at, u32::from_ne_bytes).map(|it| it as usize)
}

/// How many pages the node takes, if one begins on this page.
pub fn pages(bytes: &[u8], page: u64) -> Option<usize> {
    let kind = number(bytes, 8, u16::from_ne_bytes)?;
    (number(bytes, 0, u64::from_ne_bytes)? == page && [BRANCH, LEAF].contains(&kind))
        .then_some(size(bytes, 12)? + 1)
}

impl Node {
    pub fn of_keys(sum: Sums) -> Self {
        Self {
            sum,
            ..Self::default()
        }
    }

    pub fn above(page: u64) -> Self {
        Self {
            children: vec![page],
            ..Self::default()
        }
    }

    pub fn has_only_keys(&self) -> bool {
        self.children.is_empty()
            && self.keys.is_none()
            && self.meta.is_none()
            && (self.scheduled_compaction, self.finished_compaction) == (0, 0)
    }

    pub fn absorb(&mut self, other: Self) {
        self.sum.add(other.sum);
        self.keys = self.keys.take().or(other.keys);
        self.meta = self.meta.take().or(other.meta);
        self.scheduled_compaction = self.scheduled_compaction.max(other.scheduled_compaction);
        self.finished_compaction = self.finished_compaction.max(other.finished_compaction);
    }

    pub fn read(bytes: &[u8], revision: i64) -> Option<Self> {
        Self::read_nested(bytes, revision, false)
    }

    fn read_nested(bytes: &[u8], revision: i64, is_inline: bool) -> Option<Self> {
        let mut node = Self::default();
        let is_branch = number(bytes, 8, u16::from_ne_bytes)? == BRANCH;
        // Entries do not overlap. Without this bound, a bad page could take minutes to read.
        let mut unread = bytes.len();
        for index in 0..usize::from(number(bytes, 10, u16::from_ne_bytes)?) {
            let element = bytes.get(HEADER_BYTES + index * ELEMENT_BYTES..)?;
            if is_branch {
                node.children.push(number(element, 8, u64::from_ne_bytes)?);
                continue;
            }
            let (key_length, value_length) = (size(element, 8)?, size(element, 12)?);
            let entry = element
                .get(size(element, 4)?..)?
                .get(..key_length + value_length)?;
            unread = unread.checked_sub(entry.len())?;
            let (key, value) = entry.split_at(key_length);
            let is_bucket = number(element, 0, u32::from_ne_bytes)? & IS_BUCKET != 0 && !is_inline;
            match key {
                b"key" if is_bucket => node.keys = Some(Self::bucket(value, revision)?.into()),
                b"meta" if is_bucket => node.meta = Some(Self::bucket(value, revision)?.into()),
                b"scheduledCompactRev" => node.scheduled_compaction = main_revision(value)?,
                b"finishedCompactRev" => node.finished_compaction = main_revision(value)?,
                _ if main_revision(key).is_some_and(|it| it > revision) => {}
                _ => node.sum.add(Sums::of(entry, deleted_at(key))),
            }
        }
        Some(node)
    }

    fn bucket(value: &[u8], revision: i64) -> Option<Self> {
        match number(value, 0, u64::from_ne_bytes)? {
            // A small bucket has no page: its only node follows its header.
            0 => Self::read_nested(value.get(HEADER_BYTES..)?, revision, true),
            page => Some(Self::above(page)),
        }
    }
}

/// etcd files each change under its revision, which starts with the main part, big-endian.
fn main_revision(stored: &[u8]) -> Option<i64> {
    number(stored, 0, i64::from_be_bytes)
}

/// A delete is filed under its revision of 17 bytes, and a mark.
fn deleted_at(key: &[u8]) -> Option<i64> {
    main_revision(key).filter(|_| key.get(17..) == Some(b"t"))
}
