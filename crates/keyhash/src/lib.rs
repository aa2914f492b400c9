//! Hashes the keys in an etcd snapshot while it streams by, with no file.
//!
//! etcd's own hash stops its member for as long as it reads, and a snapshot stops no one. A
//! snapshot is a bbolt file, whose pages come in no useful order, and whose free pages hold old
//! data that differs from member to member. So each page is summed up as it passes, and only at
//! the end are the sums of the pages in use added. That takes about 24 bytes for each page.

mod node;
mod sums;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use node::{Node, number};
use sums::Sums;

const MAGIC: u32 = 0xED0C_DAED;
const META_BYTES: usize = 40;
const PAGE_SIZES: std::ops::RangeInclusive<usize> = 512..=1 << 16;
/// For all nodes that are being read. A leaf holds at most four large values.
const MAX_OPEN_BYTES: usize = 64 << 20;
/// Far above any real tree.
const MAX_DEPTH: usize = 32;

/// It differs from etcd's own hash, and can be compared only with another of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyHash {
    pub value: u32,
    /// Two hashes mean the same only where this matches.
    pub compacted_at: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its snapshot is not a valid database")]
    Malformed,
    #[error("it was compacting its history")]
    Compacting,
    #[error("it has values of over 16 MiB")]
    TooLarge,
}

pub struct Hasher {
    revision: i64,
    /// The start of a page whose end is yet to come.
    partial: Vec<u8>,
    layout: Option<Result<Layout, Error>>,
    /// A free page may claim the pages after it, which are in use again. So several can be open.
    open: Vec<Open>,
    /// By page, for those that hold nothing but keys.
    sums: Vec<Option<Sums>>,
    others: BTreeMap<u64, Node>,
    too_large: BTreeSet<u64>,
}

#[derive(Clone, Copy)]
struct Layout {
    page_size: usize,
    root: u64,
}

struct Open {
    page: usize,
    length: usize,
    bytes: Vec<u8>,
}

impl Hasher {
    /// Changes after `revision` are left out, so members need not be at the same one.
    pub fn new(revision: i64) -> Self {
        Self {
            revision,
            partial: Vec::new(),
            layout: None,
            open: Vec::new(),
            sums: Vec::new(),
            others: BTreeMap::new(),
            too_large: BTreeSet::new(),
        }
    }

    pub fn update(&mut self, data: &[u8]) {
        let mut pending = std::mem::take(&mut self.partial);
        pending.extend_from_slice(data);
        if self.layout.is_none() && pending.len() >= META_BYTES {
            self.layout = Some(layout(&pending).ok_or(Error::Malformed));
        }
        match self.layout {
            Some(Ok(Layout { page_size, .. })) => {
                let pages = pending.chunks_exact(page_size);
                let whole = pending.len() - pages.remainder().len();
                pages.for_each(|page| self.take_page(page));
                pending.drain(..whole);
            }
            Some(Err(_)) => pending.clear(),
            None => {}
        }
        self.partial = pending;
    }

    fn take_page(&mut self, bytes: &[u8]) {
        let page = self.sums.len();
        self.sums.push(None);
        let reserved: usize = self.open.iter().map(|it| it.length).sum();
        let length = node::pages(bytes, page as u64).and_then(|it| it.checked_mul(bytes.len()));
        if let Some(length) = length.filter(|it| *it <= MAX_OPEN_BYTES - reserved) {
            let bytes = Vec::with_capacity(length);
            self.open.push(Open {
                page,
                length,
                bytes,
            });
        } else if length.is_some() {
            self.too_large.insert(page as u64);
        }
        for open in &mut self.open {
            open.bytes.extend_from_slice(bytes);
        }
        for open in self.open.extract_if(.., |it| it.bytes.len() == it.length) {
            match Node::read(&open.bytes, self.revision) {
                Some(node) if node.has_only_keys() => self.sums[open.page] = Some(node.sum),
                Some(node) => _ = self.others.insert(open.page as u64, node),
                // A free page that has been written over in part.
                None => {}
            }
        }
    }

    pub fn finish(mut self) -> Result<KeyHash, Error> {
        let root = self.layout.ok_or(Error::Malformed)??.root;
        let root = self.gather(Node::above(root), 0)?;
        let [keys, meta] =
            [root.keys, root.meta].map(|bucket| self.gather(*bucket.ok_or(Error::Malformed)?, 0));
        let (keys, meta) = (keys?, meta?);
        if meta.scheduled_compaction > meta.finished_compaction {
            return Err(Error::Compacting);
        }
        Ok(KeyHash {
            value: keys.sum.total(meta.finished_compaction),
            compacted_at: meta.finished_compaction,
        })
    }

    /// Adds all that is below a node to it. Each page is used up, so that a loop ends the walk.
    fn gather(&mut self, mut node: Node, depth: usize) -> Result<Node, Error> {
        for page in std::mem::take(&mut node.children) {
            if self.too_large.contains(&page) {
                return Err(Error::TooLarge);
            }
            let sum = usize::try_from(page)
                .ok()
                .and_then(|it| self.sums.get_mut(it)?.take());
            let child = sum.map(Node::of_keys).or_else(|| self.others.remove(&page));
            let child = child
                .filter(|_| depth < MAX_DEPTH)
                .ok_or(Error::Malformed)?;
            node.absorb(self.gather(child, depth + 1)?);
        }
        Ok(node)
    }
}

/// Reads the first of the two meta pages, which in a snapshot is the current one.
fn layout(meta: &[u8]) -> Option<Layout> {
    let page_size = number(meta, 24, u32::from_ne_bytes)? as usize;
    let root = number(meta, 32, u64::from_ne_bytes)?;
    (number(meta, 16, u32::from_ne_bytes)? == MAGIC && PAGE_SIZES.contains(&page_size))
        .then_some(Layout { page_size, root })
}
