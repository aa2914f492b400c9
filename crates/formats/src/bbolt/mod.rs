//! Reads a bbolt file. Every read is bounded and so is every descent,
//! so no input can make it panic, loop or fill memory.
//!
//! The file is a B+tree of buckets, each a B+tree again. A node is a 16-byte header and then one
//! 16-byte element per entry. Numbers are in the byte order of the machine.

#[cfg(test)]
pub mod fixture;
mod rewrite;

use std::io::{self, Read, Seek, SeekFrom};

pub const BBOLT_MAGIC: u32 = 0xED0C_DAED;
const FORMAT_VERSION: u32 = 2;
const HEADER_BYTES: u64 = 16;
const ELEMENT_BYTES: u64 = 16;
const BRANCH: u16 = 1;
const LEAF: u16 = 2;
const IS_BUCKET: u32 = 1;
/// Far above any real tree. It ends a walk through pages that point at each other.
const MAX_DEPTH: usize = 32;
/// Far above the keys and values that we ask for.
const MAX_ITEM_BYTES: u32 = 32 << 10;
/// Far above what etcd takes in one request.
const MAX_ENTRY_BYTES: usize = 64 << 20;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its database is not valid ({0})")]
    Malformed(&'static str),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The file offset of a bucket's root node.
#[derive(Clone, Copy)]
pub struct Bucket(u64);

struct Node {
    offset: u64,
    is_leaf: bool,
    count: u16,
}

struct Span {
    offset: u64,
    length: u32,
}

enum Target {
    Child { page: u64 },
    Value { span: Span, is_bucket: bool },
}

struct Element {
    key: Span,
    target: Target,
}

pub struct Database<F> {
    file: F,
    length: u64,
    page_size: u64,
    root_page: u64,
}

impl<F: Read + Seek> Database<F> {
    /// Uses the first of the two meta pages, which in a snapshot is the current one.
    pub fn open(mut file: F) -> Result<Self> {
        let mut database = Self {
            length: file.seek(SeekFrom::End(0))?,
            file,
            page_size: 0,
            root_page: 0,
        };
        let meta = HEADER_BYTES;
        if database.u32(meta)? != BBOLT_MAGIC || database.u32(meta + 4)? != FORMAT_VERSION {
            return Err(Error::Malformed("the format is unknown"));
        }
        database.page_size = database.u32(meta + 8)?.into();
        database.root_page = database.u64(meta + 16)?;
        Ok(database)
    }

    pub fn bucket(&mut self, name: &[u8]) -> Result<Option<Bucket>> {
        let root = Bucket(self.page(self.root_page)?);
        let Some(Target::Value {
            span,
            is_bucket: true,
        }) = self.find(root, name)?
        else {
            return Ok(None);
        };
        Ok(Some(Bucket(match self.u64(span.offset)? {
            // A small bucket has no page: its only node follows its header.
            0 => span.offset + HEADER_BYTES,
            page => self.page(page)?,
        })))
    }

    pub fn get(&mut self, bucket: Bucket, key: &[u8]) -> Result<Option<Vec<u8>>> {
        match self.find(bucket, key)? {
            Some(Target::Value { span, .. }) => self.item(&span).map(Some),
            _ => Ok(None),
        }
    }

    pub fn last_key(&mut self, bucket: Bucket) -> Result<Option<Vec<u8>>> {
        let last = self.descend(bucket, None)?;
        last.map(|element| self.item(&element.key)).transpose()
    }

    /// Hands out each key with its value, in order.
    pub fn each<E: From<Error>>(
        &mut self,
        bucket: Bucket,
        mut visit: impl FnMut(&[u8], &[u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (mut entry, mut pending) = (Vec::new(), vec![bucket.0]);
        // A tree has each page once. More visits than that mean a loop.
        for _ in 0..=self.length / self.page_size.max(1) {
            let Some(offset) = pending.pop() else {
                return Ok(());
            };
            let (node, children) = (self.node(offset)?, pending.len());
            for index in 0..node.count {
                let Element { key, target } = self.element(&node, index)?;
                match target {
                    Target::Child { page } => pending.push(self.page(page)?),
                    Target::Value { span, .. } => {
                        let bytes = key.length as usize + span.length as usize;
                        if bytes > MAX_ENTRY_BYTES {
                            return Err(Error::Malformed("an entry is too large").into());
                        }
                        entry.resize(bytes, 0);
                        self.fill(key.offset, &mut entry)?;
                        let (key, value) = entry.split_at(key.length as usize);
                        visit(key, value)?;
                    }
                }
            }
            pending[children..].reverse();
        }
        Err(Error::Malformed("its pages form a loop").into())
    }

    fn find(&mut self, bucket: Bucket, key: &[u8]) -> Result<Option<Target>> {
        match self.descend(bucket, Some(key))? {
            Some(element) if self.item(&element.key)? == key => Ok(Some(element.target)),
            _ => Ok(None),
        }
    }

    /// The last entry whose key is at most `limit`, or the last of all.
    fn descend(&mut self, bucket: Bucket, limit: Option<&[u8]>) -> Result<Option<Element>> {
        let mut offset = bucket.0;
        for _ in 0..MAX_DEPTH {
            let node = self.node(offset)?;
            let count = match limit {
                Some(limit) => self.count_up_to(&node, limit)?,
                None => node.count,
            };
            let Some(index) = count.checked_sub(1) else {
                return Ok(None);
            };
            let element = self.element(&node, index)?;
            match element.target {
                Target::Child { page } => offset = self.page(page)?,
                Target::Value { .. } => return Ok(Some(element)),
            }
        }
        Err(Error::Malformed("its pages form a loop"))
    }

    fn count_up_to(&mut self, node: &Node, limit: &[u8]) -> Result<u16> {
        let (mut low, mut high) = (0, node.count);
        while low < high {
            let middle = u16::midpoint(low, high);
            let element = self.element(node, middle)?;
            if *self.item(&element.key)? <= *limit {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }

    fn node(&mut self, offset: u64) -> Result<Node> {
        let is_leaf = match self.u16(offset + 8)? {
            LEAF => true,
            BRANCH => false,
            _ => return Err(Error::Malformed("a page is of the wrong kind")),
        };
        Ok(Node {
            offset,
            is_leaf,
            count: self.u16(offset + 10)?,
        })
    }

    fn element(&mut self, node: &Node, index: u16) -> Result<Element> {
        let at = node.offset + HEADER_BYTES + u64::from(index) * ELEMENT_BYTES;
        let bytes: [u8; ELEMENT_BYTES as usize] = self.array(at)?;
        let word = |index: usize| u32::from_ne_bytes(bytes.as_chunks().0[index]);
        // A leaf's element has flags before the key's position and size.
        let key_fields = usize::from(node.is_leaf);
        let key = Span {
            offset: at + u64::from(word(key_fields)),
            length: word(key_fields + 1),
        };
        let target = if node.is_leaf {
            let span = Span {
                offset: key.offset + u64::from(key.length),
                length: word(3),
            };
            let is_bucket = word(0) & IS_BUCKET != 0;
            Target::Value { span, is_bucket }
        } else {
            let page = u64::from_ne_bytes(bytes.as_chunks().0[1]);
            Target::Child { page }
        };
        Ok(Element { key, target })
    }

    /// Offsets grow from here only by 32-bit steps, so they cannot overflow.
    fn page(&self, id: u64) -> Result<u64> {
        id.checked_mul(self.page_size)
            .filter(|offset| *offset < self.length)
            .ok_or(Error::Malformed("a page is outside the file"))
    }

    fn item(&mut self, span: &Span) -> Result<Vec<u8>> {
        if span.length > MAX_ITEM_BYTES {
            return Err(Error::Malformed("an entry is too large"));
        }
        let mut item = vec![0; span.length as usize];
        self.fill(span.offset, &mut item)?;
        Ok(item)
    }

    fn u16(&mut self, offset: u64) -> Result<u16> {
        self.array(offset).map(u16::from_ne_bytes)
    }

    fn u32(&mut self, offset: u64) -> Result<u32> {
        self.array(offset).map(u32::from_ne_bytes)
    }

    fn u64(&mut self, offset: u64) -> Result<u64> {
        self.array(offset).map(u64::from_ne_bytes)
    }

    fn array<const N: usize>(&mut self, offset: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(offset, &mut bytes)?;
        Ok(bytes)
    }

    fn fill(&mut self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.length {
            return Err(Error::Malformed("an entry is outside the file"));
        }
        self.file.seek(SeekFrom::Start(offset))?;
        Ok(self.file.read_exact(buffer)?)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use fastrand::Rng;

    use super::fixture::{Entries, PAGE_BYTES, database};
    use super::*;

    #[test]
    fn agrees_with_a_map_at_any_depth() {
        for seed in 0..200 {
            let mut rng = Rng::with_seed(seed);
            let count = rng.usize(..200) >> rng.u32(..6);
            let entries: Entries = (0..count)
                .map(|_| (vec![rng.u8(..)], vec![rng.u8(..); rng.usize(..9)]))
                .collect();
            let file = database(&[("b", entries.clone())]);

            let mut database = Database::open(Cursor::new(file)).unwrap();
            assert!(database.bucket(b"c").unwrap().is_none());
            let bucket = database.bucket(b"b").unwrap().unwrap();
            let last = database.last_key(bucket).unwrap();
            assert_eq!(last.as_ref(), entries.keys().next_back());
            for key in (0..=255).map(|key| vec![key]) {
                let found = database.get(bucket, &key).unwrap();
                assert_eq!(found.as_ref(), entries.get(&key), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_page_that_is_its_own_child_is_refused() {
        let mut file = database(&[("b", (0..8).map(|key| (vec![key], vec![])).collect())]);
        // After the meta page and two leaves comes their branch. Redirect its second element.
        let child = 3 * PAGE_BYTES + 16 + 16 + 8;
        file[child..child + 8].copy_from_slice(&3u64.to_ne_bytes());

        let mut database = Database::open(Cursor::new(file)).unwrap();
        let bucket = database.bucket(b"b").unwrap().unwrap();
        let error = database.last_key(bucket).unwrap_err();
        assert!(error.to_string().contains("loop"), "{error}");
    }
}
