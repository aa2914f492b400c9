//! The keys in a snapshot's database, with as much of their history as it has.

use std::io::{Read, Seek};

use backup::Event;
use prost::Message;

use crate::Contents;
use crate::bbolt::{Database, Error};

/// A revision has 17 bytes, and one that deletes has a mark after them.
const TOMBSTONE_BYTES: usize = 18;

#[derive(Clone, PartialEq, Message)]
struct KeyValue {
    #[prost(bytes = "vec", tag = "1")]
    key: Vec<u8>,
    #[prost(bytes = "vec", tag = "5")]
    value: Vec<u8>,
    #[prost(int64, tag = "6")]
    lease: i64,
}

/// Oldest first, so the last event of a key gives its state. No event has a TTL.
pub fn each_event<E: From<Error>>(
    file: impl Read + Seek,
    mut visit: impl FnMut(Event) -> Result<(), E>,
) -> Result<(), E> {
    let mut database = Database::open_current(file)?;
    let bucket = database
        .bucket(b"key")?
        .ok_or(Error::Malformed(Contents::NO_BUCKETS))?;
    database.each(bucket, |revision, stored| {
        let decoded = KeyValue::decode(stored).map_err(|_| Error::Malformed("a key is not a key"));
        let KeyValue { key, value, lease } = &decoded?;
        visit(match revision.len() {
            TOMBSTONE_BYTES => Event::Delete { key },
            _ => Event::Put {
                key,
                value,
                lease: *lease,
                ttl: 0,
            },
        })
    })
}
