//! Edits the alarms and the leases in a database that no etcd has open.

use std::collections::BTreeMap;
use std::fs::File;

use prost::Message;

use crate::bbolt::{self, Database};

/// The seconds that each lease was granted for, by its ID.
pub type Leases = BTreeMap<i64, i64>;

#[derive(Clone, PartialEq, Message)]
struct Lease {
    #[prost(int64, tag = "1")]
    id: i64,
    #[prost(int64, tag = "2")]
    ttl: i64,
}

/// Returns how many there were. The file is written only if there were any.
pub fn clear_alarms(database: &mut Database<File>) -> bbolt::Result<usize> {
    let count = values(database, b"alarm")?.len();
    if count > 0 {
        database.replace(b"alarm", Vec::new())?;
    }
    Ok(count)
}

pub fn leases(database: &mut Database<File>) -> bbolt::Result<Leases> {
    let decode = |value: Vec<u8>| match Lease::decode(&*value) {
        Ok(lease) => Ok((lease.id, lease.ttl)),
        Err(_) => Err(bbolt::Error::Malformed("a lease is not a lease")),
    };
    values(database, b"lease")?
        .into_iter()
        .map(decode)
        .collect()
}

pub fn set_leases(
    database: &mut Database<File>,
    leases: impl Iterator<Item = (i64, i64)>,
) -> bbolt::Result<()> {
    let entry =
        |(id, ttl): (i64, i64)| (id.to_be_bytes().into(), Lease { id, ttl }.encode_to_vec());
    let mut entries: Vec<(Vec<u8>, _)> = leases.map(entry).collect();
    // As bytes, negative IDs come last.
    entries.sort_unstable();
    database.replace(b"lease", entries)
}

fn values(database: &mut Database<File>, name: &[u8]) -> bbolt::Result<Vec<Vec<u8>>> {
    match database.bucket(name)? {
        Some(bucket) => database.values(bucket),
        None => Ok(Vec::new()),
    }
}
