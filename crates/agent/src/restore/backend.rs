//! Sets the alarms and leases in the database that etcdutl has built, while no etcd runs on it.
//! etcd has no call to change a lease's TTL, and renewals would race with a long transaction.

use std::fs::File;
use std::path::Path;

use formats::bbolt::{self, Database};
use formats::buckets::{self, Leases};
use transport::volume::off_thread;
use transport::{Error, Result};

use super::etcdutl::Etcdutl;

pub const DATABASE: &str = "member/snap/db";
/// A TTL that outlasts any replay.
const HELD_SECONDS: i64 = 1_000_000_000;

/// The TTL that holds a lease. The true one can be read from it, as a standby must after a restart.
pub fn held(ttl: i64) -> i64 {
    HELD_SECONDS + ttl.clamp(0, HELD_SECONDS)
}

pub fn released(held: i64) -> i64 {
    held - HELD_SECONDS
}

/// Keeps every lease from expiring, and returns them as they were. It also clears the alarms.
pub async fn hold_leases(etcdutl: &Etcdutl, data_dir: &Path) -> Result<Leases> {
    let leases = with_database(data_dir, buckets::leases).await?;
    let held = leases.iter().map(|(id, ttl)| (*id, held(*ttl))).collect();
    edit(etcdutl, data_dir, Some(held)).await?;
    Ok(leases)
}

/// Clears the alarms, which would stop the new cluster's writes, and sets the leases if given.
/// The format is etcd's own affair, so etcdutl checks the database if it has been written to.
pub async fn edit(etcdutl: &Etcdutl, data_dir: &Path, leases: Option<Leases>) -> Result<()> {
    let sets_leases = leases.is_some();
    let alarms = with_database(data_dir, |database| {
        if let Some(leases) = leases {
            buckets::set_leases(database, leases.into_iter())?;
        }
        buckets::clear_alarms(database)
    });
    let count = alarms.await?;
    if count > 0 {
        tracing::warn!(count, "clearing the alarms that the snapshot holds");
    }
    if count > 0 || sets_leases {
        etcdutl.check_edited(&data_dir.join(DATABASE)).await?;
    }
    Ok(())
}

async fn with_database<T: Send + 'static>(
    data_dir: &Path,
    work: impl FnOnce(&mut Database<File>) -> bbolt::Result<T> + Send + 'static,
) -> Result<T> {
    let path = data_dir.join(DATABASE);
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
