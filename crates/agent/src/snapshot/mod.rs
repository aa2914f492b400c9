//! Streams a snapshot from etcd to a store, where it appears only once its hash is checked.

pub mod access;
mod agreement;
pub mod member;
mod slot;
pub mod source;
mod take;
mod witnesses;

use std::io::Write;
use std::process::ExitCode;

use backup::{Artifact, Report, env};
use transport::Result;

use crate::options::{BackupArgs, switch};
use crate::outcome::ReportArgs;
use crate::prune::in_whole_seconds;
use crate::settings::required;
use crate::store::StoreArgs;
pub use take::take_into_history;
use take::{Order, Taken};

#[derive(clap::Args)]
pub struct SnapshotArgs {
    /// Client URLs of the members, separated by commas. The first follower that is fit and agrees
    /// with the majority is used, or else the leader
    #[arg(long, env = env::ENDPOINTS)]
    endpoints: Option<String>,
    /// The snapshot is stored as NAME.db[.zst][.age], beside NAME.manifest.json
    #[arg(long, env = env::SNAPSHOT_NAME)]
    name: Option<String>,
    /// Marks what is stored. Only a run with the same UID may overwrite it
    #[arg(long, env = env::SNAPSHOT_UID)]
    uid: Option<String>,
    /// The key or subpath is a backup folder: store below it, under the cluster ID
    #[arg(long, env = env::IN_FOLDER, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    in_folder: Option<String>,
    /// In a backup folder, prune older scheduled snapshots, and let this one be pruned
    #[arg(long, env = env::SCHEDULED, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    scheduled: Option<String>,
    /// It is only to keep replays short, and does not count among the scheduled ones
    #[arg(long, env = env::EXTRA, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    extra: Option<String>,
    #[command(flatten)]
    backup: BackupArgs,
    #[command(flatten)]
    access: access::AccessArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub async fn snapshot(args: SnapshotArgs) -> ExitCode {
    let outcome = take(&args).await;
    if let Ok(stored) = &outcome {
        // Scripts match this line, so it bypasses the log format. A closed pipe undoes nothing.
        let _ = writeln!(
            std::io::stdout(),
            "snapshot uploaded: uri={:?} size={} sha256={}",
            stored.uri,
            stored.size_bytes,
            stored.sha256
        );
    }
    args.report.conclude(outcome.map(Report::Stored))
}

async fn take(args: &SnapshotArgs) -> Result<Artifact> {
    let endpoints = source::parse_endpoints(required(&args.endpoints, env::ENDPOINTS)?)?;
    let order = Order {
        endpoints: &endpoints,
        access: &args.access.read(&endpoints)?,
        name: required(&args.name, env::SNAPSHOT_NAME)?,
        uid: required(&args.uid, env::SNAPSHOT_UID)?,
        store: &args.store,
        options: &args.backup.read()?,
        in_folder: switch(&args.in_folder, env::IN_FOLDER)?,
        scheduled: switch(&args.scheduled, env::SCHEDULED)?,
        bridge: false,
        extra: switch(&args.extra, env::EXTRA)?,
    };
    let Taken {
        manifest,
        uri,
        folder,
    } = order.carry_out().await?;
    Ok(Artifact {
        uri,
        size_bytes: i64::try_from(manifest.size_bytes).unwrap_or(i64::MAX),
        sha256: manifest.sha256,
        revision: manifest.min_revision,
        etcd_version: manifest.etcd_version,
        time: Some(in_whole_seconds(manifest.began)),
        folder,
    })
}
