//! A sum of checksums, which does not depend on how the entries are spread over pages.

use std::num::NonZeroI64;

#[derive(Clone, Copy)]
pub struct Sums {
    all: u32,
    /// The share of the oldest revision that deletes anything, and that revision.
    oldest_deletes: u32,
    deleted_at: NonZeroI64,
}

impl Default for Sums {
    fn default() -> Self {
        Self {
            all: 0,
            oldest_deletes: 0,
            deleted_at: NonZeroI64::MAX,
        }
    }
}

impl Sums {
    pub fn of(entry: &[u8], deleted_at: Option<i64>) -> Self {
        let all = crc32c::crc32c(entry);
        match deleted_at.and_then(NonZeroI64::new) {
            Some(deleted_at) => Self {
                all,
                oldest_deletes: all,
                deleted_at,
            },
            None => Self {
                all,
                ..Self::default()
            },
        }
    }

    pub fn add(&mut self, other: Self) {
        self.all = self.all.wrapping_add(other.all);
        if other.deleted_at < self.deleted_at {
            (self.deleted_at, self.oldest_deletes) = (other.deleted_at, other.oldest_deletes);
        } else if other.deleted_at == self.deleted_at {
            self.oldest_deletes = self.oldest_deletes.wrapping_add(other.oldest_deletes);
        }
    }

    /// A compaction removes all older deletes. Whether it keeps those of its own revision depends
    /// on etcd's version, so they are left out.
    pub fn total(self, compacted_at: i64) -> u32 {
        match self.deleted_at.get() == compacted_at {
            true => self.all.wrapping_sub(self.oldest_deletes),
            false => self.all,
        }
    }
}
