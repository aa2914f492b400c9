//! Replaces all that one bucket holds, in a scratch file that nothing has open. The new tree goes
//! after the last page. bbolt finds the old one free when it next opens the file.

use std::io::{Read, Seek, SeekFrom, Write};

use super::{BRANCH, Bucket, Database, ELEMENT_BYTES, Error, HEADER_BYTES, LEAF, Result, Target};

// Where the fields of a meta page lie, after its header.
const ROOT: usize = 16;
const FREELIST: usize = 32;
const PAGE_COUNT: usize = 40;
const TRANSACTION: usize = 48;
const CHECKSUM: usize = 56;
const META_BYTES: usize = 64;
const NO_FREELIST: u64 = u64::MAX;
/// Two children to a branch, as bbolt demands, however the last page is split.
const MIN_FAN_OUT: usize = 4;

pub type Entry = (Vec<u8>, Vec<u8>);

#[derive(Clone, Copy)]
pub(super) struct Meta(pub [u8; META_BYTES]);

impl Meta {
    fn get(&self, field: usize) -> u64 {
        u64::from_ne_bytes(std::array::from_fn(|index| self.0[field + index]))
    }

    fn set(&mut self, field: usize, value: u64) {
        self.0[field..field + 8].copy_from_slice(&value.to_ne_bytes());
    }

    /// FNV-1a.
    pub fn checksum(&self) -> u64 {
        let step = |sum: u64, byte: &u8| (sum ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        self.0[..CHECKSUM].iter().fold(0xcbf2_9ce4_8422_2325, step)
    }
}

impl<F: Read + Seek> Database<F> {
    /// For a file that bbolt has written to, where either meta page may be the current one.
    pub fn open_current(file: F) -> Result<Self> {
        let mut database = Self::open(file)?;
        database.root_page = database.metas()?.1.get(ROOT);
        Ok(database)
    }

    /// Both, and the current one.
    fn metas(&mut self) -> Result<([Meta; 2], Meta)> {
        let first = Meta(self.array(HEADER_BYTES)?);
        let second = Meta(self.array(self.page_size + HEADER_BYTES)?);
        let is_whole = |meta: &Meta| meta.checksum() == meta.get(CHECKSUM);
        let whole = [first, second].into_iter().filter(is_whole);
        let current = whole.max_by_key(|meta| meta.get(TRANSACTION));
        let current = current.ok_or(Error::Malformed("both meta pages are damaged"))?;
        Ok(([first, second], current))
    }
}

impl<F: Read + Write + Seek> Database<F> {
    pub fn values(&mut self, bucket: Bucket) -> Result<Vec<Vec<u8>>> {
        let mut values = Vec::new();
        self.each(bucket, |_, value| {
            values.push(value.to_vec());
            Result::Ok(())
        })?;
        Ok(values)
    }

    /// `entries` must be sorted by key, and small beside a page.
    pub fn replace(&mut self, name: &[u8], entries: Vec<Entry>) -> Result<()> {
        let root = Bucket(self.page(self.root_page)?);
        let Some(Target::Value {
            span,
            is_bucket: true,
        }) = self.find(root, name)?
        else {
            return Err(Error::Malformed("etcd's buckets are missing"));
        };
        let (metas, mut current) = self.metas()?;
        let mut page_count = current.get(PAGE_COUNT);
        self.page(page_count.wrapping_sub(1))?;

        let mut level = self.append_level(LEAF, &entries, &mut page_count)?;
        while level.len() > 1 {
            level = self.append_level(BRANCH, &level, &mut page_count)?;
        }
        self.write_at(span.offset, &(page_count - 1).to_ne_bytes())?;
        current.set(PAGE_COUNT, page_count);
        current.set(FREELIST, NO_FREELIST);
        for (page, old) in (0..).zip(metas) {
            let mut meta = current;
            meta.set(TRANSACTION, old.get(TRANSACTION));
            meta.set(CHECKSUM, meta.checksum());
            self.write_at(page * self.page_size + HEADER_BYTES, &meta.0)?;
        }
        Ok(())
    }

    /// Returns the first key and the ID of each new page, which are the entries of their parents.
    fn append_level(&mut self, kind: u16, entries: &[Entry], next: &mut u64) -> Result<Vec<Entry>> {
        let largest = entries.iter().map(|(key, value)| key.len() + value.len());
        let room = self.page_size.saturating_sub(HEADER_BYTES) as usize;
        let fan_out = room / (ELEMENT_BYTES as usize + largest.max().unwrap_or(0));
        if !(MIN_FAN_OUT..usize::from(u16::MAX)).contains(&fan_out) {
            return Err(Error::Malformed("its page size is not usable"));
        }
        let pages = entries.len().div_ceil(fan_out).max(1);
        let mut parents = Vec::new();
        for index in 0..pages {
            let share =
                &entries[index * entries.len() / pages..(index + 1) * entries.len() / pages];
            let mut page = node(*next, kind, share);
            page.resize(self.page_size as usize, 0);
            self.write_at(*next * self.page_size, &page)?;
            let first_key = share.first().map(|(key, _)| key.clone());
            parents.push((first_key.unwrap_or_default(), next.to_ne_bytes().into()));
            *next += 1;
        }
        Ok(parents)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.write_all(bytes)?;
        self.length = self.length.max(offset + bytes.len() as u64);
        Ok(())
    }
}

/// In a branch, the values are page IDs.
fn node(id: u64, kind: u16, entries: &[Entry]) -> Vec<u8> {
    let mut node = id.to_ne_bytes().to_vec();
    node.extend(
        [kind, entries.len() as u16, 0, 0]
            .map(u16::to_ne_bytes)
            .concat(),
    );
    let mut data = Vec::new();
    for (index, (key, value)) in entries.iter().enumerate() {
        let position = (ELEMENT_BYTES as usize * (entries.len() - index) + data.len()) as u32;
        data.extend_from_slice(key);
        if kind == LEAF {
            let fields = [0, position, key.len() as u32, value.len() as u32];
            node.extend(fields.map(u32::to_ne_bytes).concat());
            data.extend_from_slice(value);
        } else {
            node.extend([position, key.len() as u32].map(u32::to_ne_bytes).concat());
            node.extend_from_slice(value);
        }
    }
    [node, data].concat()
}
