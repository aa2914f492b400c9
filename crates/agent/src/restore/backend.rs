//! Sets the alarms and leases in the database that etcdutl has built, while no etcd runs on it.
//! etcd has no call to change a lease's TTL, and renewals would race with a long transaction.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use prost::Message;
use transport::volume::off_thread;
use transport::{Error, Result};

use super::bbolt::{self, Database};

/// The seconds that each lease was granted for, by its ID.
pub type Leases = BTreeMap<i64, i64>;

/// A TTL that outlasts any replay.
pub const HELD_SECONDS: i64 = 1_000_000_000;

#[derive(Clone, PartialEq, Message)]
struct Lease {
    #[prost(int64, tag = "1")]
    id: i64,
    #[prost(int64, tag = "2")]
    ttl: i64,
}

/// A snapshot carries alarms along, and they would stop the new cluster's writes.
pub async fn clear_alarms(data_dir: &Path) -> Result<()> {
    edit(data_dir, |database| {
        let count = values(database, b"alarm")?.len();
        if count > 0 {
            tracing::warn!(count, "clearing the alarms that the snapshot holds");
            database.replace(b"alarm", Vec::new())?;
        }
        Ok(())
    })
    .await
}

/// Keeps every lease from expiring, and returns them as they were.
pub async fn hold_leases(data_dir: &Path) -> Result<Leases> {
    edit(data_dir, |database| {
        let mut leases = Leases::new();
        for value in values(database, b"lease")? {
            let lease = Lease::decode(&*value);
            let lease = lease.map_err(|_| bbolt::Error::Malformed("a lease is not a lease"))?;
            leases.insert(lease.id, lease.ttl);
        }
        write_leases(database, leases.keys().map(|id| (*id, HELD_SECONDS)))?;
        Ok(leases)
    })
    .await
}

pub async fn set_leases(data_dir: &Path, leases: Leases) -> Result<()> {
    edit(data_dir, |database| {
        write_leases(database, leases.into_iter())
    })
    .await
}

fn write_leases(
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

async fn edit<T: Send + 'static>(
    data_dir: &Path,
    work: impl FnOnce(&mut Database<File>) -> bbolt::Result<T> + Send + 'static,
) -> Result<T> {
    let path = data_dir.join("member/snap/db");
    off_thread(move || {
        let edited = || {
            let file = File::options().read(true).write(true).open(&path)?;
            work(&mut Database::open_current(file)?)
        };
        edited().map_err(|error| match error {
            bbolt::Error::Io(error) => Error::writing(&path, &error),
            malformed => super::unusable("the snapshot", malformed),
        })
    })
    .await
}
