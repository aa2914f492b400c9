//! Brings a snapshot forward to a revision, by repeating the change log on an etcd on loopback.

mod batch;
mod player;
mod txn;

use std::ffi::OsString;
use std::path::Path;

use formats::buckets::Leases;
use transport::{Error, Result};

use super::backend;
use super::data_dir::DataDir;
use super::etcdutl::{Etcdutl, LONE_MEMBER, flag};
use super::log::Log;
use super::loopback::{Etcd, Server};
use super::target::timestamp;
use super::{Fetched, unusable};
pub use player::Player;

/// Compacting reads the whole database, so a large one may grow by a quarter before that.
const MIN_SLACK_BYTES: u64 = 32 << 20;

/// Returns a snapshot at `revision`, whose leases are still held, and their true TTLs.
pub async fn replay(
    base: Fetched,
    mut log: Log,
    revision: i64,
    etcdutl: &Etcdutl,
    data_dir: &DataDir,
) -> Result<(Fetched, Leases)> {
    let (copy, file) = (data_dir.scratch_copy(), data_dir.scratch_download());
    let leases = prepare(&base, &copy, etcdutl, data_dir).await?;
    let (etcd, slack) = start(etcdutl, &copy, &[]).await?;
    let work = async |server: &Server| {
        let mut player = Player::new(server.until_leading().await?, leases, slack).await?;
        tracing::info!("replaying revisions {} to {revision}", player.revision + 1);
        player.play(&mut log, revision).await?;
        let (seen, leases) = (player.seen, player.finish().await?);
        server.save_snapshot(data_dir).await?;
        Ok((seen, leases))
    };
    let (seen, leases) = etcd.run(work, |why| unusable(&base.name, why)).await?;
    data_dir.remove_copy().await?;
    let (name, time) = (base.name, Some(timestamp(seen).into()));
    Ok((Fetched { file, name, time }, leases))
}

/// Makes a data directory in `copy` whose leases are held, and returns their true TTLs.
pub async fn prepare(
    base: &Fetched,
    copy: &Path,
    etcdutl: &Etcdutl,
    data_dir: &DataDir,
) -> Result<Leases> {
    (etcdutl.restore(&base.file, data_dir, &LONE_MEMBER, 0, copy)).await?;
    data_dir.remove_download().await?;
    backend::hold_leases(etcdutl, copy).await
}

/// Also returns how much history may pile up between compactions.
pub async fn start(etcdutl: &Etcdutl, copy: &Path, more_flags: &[OsString]) -> Result<(Etcd, u64)> {
    let flags = [
        // Room for the largest revision that the log takes.
        flag("max-txn-ops", "1000000"),
        flag("max-request-bytes", (32 << 20).to_string()),
        // etcd keeps this many transactions in memory, and on the disk in its write-ahead log.
        flag("snapshot-count", "1000"),
        flag("max-wals", "1"),
        // Each transaction costs more the more there are that bbolt has yet to commit.
        flag("backend-batch-limit", "128"),
    ];
    let slack = MIN_SLACK_BYTES.max(database_bytes(copy).await? / 4);
    let etcd = Etcd::start_alone(&etcdutl.etcd_beside(), copy, &[&flags, more_flags].concat())?;
    Ok((etcd, slack))
}

async fn database_bytes(copy: &Path) -> Result<u64> {
    let path = copy.join(backend::DATABASE);
    let metadata = tokio::fs::metadata(&path).await;
    Ok(metadata.map_err(|it| Error::reading(&path, &it))?.len())
}
