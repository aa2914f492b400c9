//! Brings a snapshot forward to a revision, by repeating the change log on an etcd on loopback.

mod batch;
mod player;
mod txn;

use formats::buckets::Leases;
use transport::{Error, Result};

use super::backend;
use super::data_dir::DataDir;
use super::etcdutl::{Etcdutl, LONE_MEMBER, flag};
use super::log::Log;
use super::loopback::{Etcd, Server};
use super::read_ahead::ReadAhead;
use super::target::timestamp;
use super::{Fetched, unusable};
use player::Player;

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
    let metadata = tokio::fs::metadata(&base.file).await;
    let size = metadata
        .map_err(|it| Error::reading(&base.file, &it))?
        .len();
    let (copy, file) = (data_dir.scratch_copy(), data_dir.scratch_download());
    (etcdutl.restore(&base.file, data_dir, &LONE_MEMBER, 0, &copy)).await?;
    data_dir.remove_download().await?;
    let leases = backend::hold_leases(etcdutl, &copy).await?;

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
    let etcd = Etcd::start_alone(&etcdutl.etcd_beside(), &copy, &flags)?;
    let work = async |server: &Server| {
        let slack = MIN_SLACK_BYTES.max(size / 4);
        let mut player = Player::new(server.until_leading().await?, leases, slack).await?;
        tracing::info!("replaying revisions {} to {revision}", player.revision + 1);
        while player.revision != revision {
            play(&mut log, &mut player, revision).await?;
        }
        let (seen, leases) = (player.seen, player.finish().await?);
        server.save_snapshot(data_dir).await?;
        Ok((seen, leases))
    };
    let (seen, leases) = etcd.run(work, |why| unusable(&base.name, why)).await?;
    data_dir.remove_copy().await?;
    let (name, time) = (base.name, Some(timestamp(seen).into()));
    Ok((Fetched { file, name, time }, leases))
}

/// Plays up to `revision`, or up to a bundle or a segment that has to be done without.
async fn play(log: &mut Log, player: &mut Player, revision: i64) -> Result<()> {
    let mut segments = ReadAhead::new(log.next_segments(player.revision, revision).await?);
    while let Some((name, fetched)) = segments.next(log).await {
        let mut content = Vec::new();
        let Some(segment) = log.open(name, fetched, &mut content).await? else {
            break;
        };
        // Segments overlap the snapshot, and may overlap each other.
        let mut changes = segment.changes;
        changes.retain(|it| (player.revision + 1..=revision).contains(&it.revision));
        player.apply(&changes, &log.uri(name)).await?;
    }
    Ok(())
}
