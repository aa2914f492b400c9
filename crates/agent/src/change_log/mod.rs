//! Follows every change of a cluster into its history, as the segments that a restore replays.

pub mod backlog;
mod buffer;
mod follower;
mod health;
mod merge;
mod resume;
mod session;
mod spool;

use std::net::IpAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use backup::{LOG_FOLDER, SPOOL_BYTES, env};
use bytes::Bytes;
use tokio::time::{sleep, timeout};
use transport::volume::off_thread;
use transport::{Error, Folder, Result};

use crate::codec::Encoding;
use crate::options::{BackupArgs, switch, wrong};
use crate::outcome::ReportArgs;
use crate::settings::{given, required};
use crate::snapshot::access::AccessArgs;
use crate::snapshot::source::parse_endpoints;
use crate::store::StoreArgs;
use buffer::Buffer;
use follower::Follower;
use merge::Merger;
use spool::Spool;

const FLUSH_MILLISECONDS: std::ops::RangeInclusive<u64> = 10..=3_600_000;
/// Within the 30 s that a Pod has to end.
const LAST_FLUSH_DEADLINE: Duration = Duration::from_secs(20);
/// A put that takes longer than this, and a second for each `PUT_BYTES_PER_SECOND`, starts over.
const PUT_DEADLINE: Duration = Duration::from_secs(10);
const PUT_BYTES_PER_SECOND: u64 = 128 << 10;
const PUT_RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct ChangeLogArgs {
    /// The cluster's client URL. Several, separated by commas, are tried in turn
    #[arg(long, env = env::ENDPOINTS)]
    endpoints: Option<String>,
    /// The key is a backup folder. The log is stored nowhere else [default: true]
    #[arg(long, env = env::IN_FOLDER, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    in_folder: Option<String>,
    /// How long a change may wait before it is stored [default: 1000]
    #[arg(long, env = env::FLUSH_MILLISECONDS)]
    flush_milliseconds: Option<String>,
    /// How much of the log is merged into one file
    #[arg(long, env = env::BUNDLE_SECONDS, default_value_t = 600)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    bundle_seconds: u64,
    /// A folder of its own, where up to 512 MiB of changes wait while the store is down [default: none]
    #[arg(long, env = env::SPOOL_DIR)]
    spool_dir: Option<String>,
    /// The port that answers GET /readyz [default: none]
    #[arg(long, env = env::HEALTH_PORT)]
    health_port: Option<String>,
    /// The IP address that it listens on [default: all]
    #[arg(long)]
    health_host: Option<IpAddr>,
    #[command(flatten)]
    backup: BackupArgs,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    report: ReportArgs,
}

/// Runs until it is told to stop, and reports only a failure.
pub async fn change_log(args: ChangeLogArgs) -> ExitCode {
    match run(&args).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => args.report.conclude(Err(error)),
    }
}

async fn run(args: &ChangeLogArgs) -> Result<()> {
    let endpoints = parse_endpoints(required(&args.endpoints, env::ENDPOINTS)?)?;
    let (options, flush_interval) = (args.backup.read()?, flush_interval(args)?);
    if given(&args.in_folder).is_some() && !switch(&args.in_folder, env::IN_FOLDER)? {
        return Err(wrong(env::IN_FOLDER, "false", "true"));
    }
    let spool_dir = given(&args.spool_dir).map(PathBuf::from);
    let spool = Spool::new(spool_dir, SPOOL_BYTES, options.encoding.clone());
    let cluster_id = options.history()?;
    let buffer = Buffer::new(cluster_id.0, spool);
    let history = args.store.history(cluster_id).await?;
    let log = history.child(LOG_FOLDER);
    let follower = Follower {
        args,
        endpoints,
        options: &options,
        cluster_id,
        history,
        buffer: &buffer,
    };
    if let Some(port) = given(&args.health_port) {
        let parsed = port.trim().parse();
        let port = parsed.map_err(|_| wrong(env::HEALTH_PORT, port, "a port number"))?;
        health::serve(args.health_host, port, buffer.clone()).await?;
    }
    let follow_and_flush = async {
        let outcome = follower.run().await;
        let flushed = timeout(LAST_FLUSH_DEADLINE, buffer.drain()).await;
        outcome.and(flushed.map_err(|_| {
            Error::Retryable(format!(
                "the change log stopped before it could store revision {} in {}; check the store",
                buffer.position(),
                log.uri("")
            ))
        }))
    };
    tokio::select! {
        outcome = follow_and_flush => outcome,
        outcome = store(&buffer, &log, &options.encoding, flush_interval) => outcome,
        never = Merger::new(&log, Duration::from_secs(args.bundle_seconds)).run() => match never {},
    }
}

fn flush_interval(args: &ChangeLogArgs) -> Result<Duration> {
    let text = given(&args.flush_milliseconds).unwrap_or("1000");
    let number = text.trim().parse().ok();
    let number = number.filter(|it| FLUSH_MILLISECONDS.contains(it));
    number.map(Duration::from_millis).ok_or_else(|| {
        let (least, most) = FLUSH_MILLISECONDS.into_inner();
        let choices = format!("a number from {least} to {most}");
        wrong(env::FLUSH_MILLISECONDS, text, &choices)
    })
}

/// Stores one segment at a time, so that a crash leaves no gap. It ends only in failure.
async fn store(
    buffer: &Buffer,
    log: &Folder,
    encoding: &Encoding,
    flush_interval: Duration,
) -> Result<()> {
    loop {
        let (name, content) = buffer.next(flush_interval).await;
        let (name, encoding) = (name.to_string(), encoding.clone());
        let content = Bytes::from(off_thread(move || content.encoded(&encoding)).await?);
        let allowance = Duration::from_secs(content.len() as u64 / PUT_BYTES_PER_SECOND);
        loop {
            match timeout(PUT_DEADLINE + allowance, log.put(&name, content.clone())).await {
                Ok(Ok(())) => break,
                Ok(Err(error @ Error::Permanent(_))) => return Err(error),
                Ok(Err(error)) => tracing::warn!("{error}"),
                Err(_) => tracing::warn!("{} was not stored in time", log.uri(&name)),
            }
            buffer.not_stored();
            sleep(PUT_RETRY_PAUSE).await;
        }
        tracing::debug!("stored {name}");
        buffer.stored();
    }
}
