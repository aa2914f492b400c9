//! Streams a snapshot from etcd to a store, where it appears only once its hash is checked.

pub mod access;
mod agreement;
pub mod member;
pub mod source;

use std::io::Write;
use std::process::ExitCode;

use backup::{Artifact, Report, env};
use transport::{Error, Result, Upload};

use crate::integrity::{Damage, Verified, Verifier};
use crate::outcome::ReportArgs;
use crate::settings::required;
use crate::stop::Stop;
use crate::store::StoreArgs;
use source::Source;

const DEADLINE_MINUTES: u64 = 25;
const MAX_UID_BYTES: usize = 128;

#[derive(clap::Args)]
pub struct SnapshotArgs {
    /// Client URLs of the members, separated by commas. The first that is fit and agrees with
    /// the majority is used
    #[arg(long, env = env::ENDPOINTS)]
    endpoints: Option<String>,
    /// The snapshot is stored as NAME.db
    #[arg(long, env = env::SNAPSHOT_NAME)]
    name: Option<String>,
    /// Marks what is stored. Only a run with the same UID may overwrite it
    #[arg(long, env = env::SNAPSHOT_UID)]
    uid: Option<String>,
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
    let mut stop = Stop::after_minutes("snapshot", DEADLINE_MINUTES)?;
    let endpoints = source::parse_endpoints(required(&args.endpoints, env::ENDPOINTS)?)?;
    let access = args.access.read(&endpoints)?;
    let name = required(&args.name, env::SNAPSHOT_NAME)?;
    let uid = checked_uid(required(&args.uid, env::SNAPSHOT_UID)?)?;

    let (destination, uri) = stop.guard(args.store.destination(name, uid)).await?;
    let mut source = stop.guard(Source::first_fit(&endpoints, &access)).await?;
    let mut upload = stop.guard(destination.begin(source.size)).await?;
    match stop.guard(copy(&mut source, &mut upload)).await {
        Ok(verified) => Ok(Artifact {
            uri,
            size_bytes: i64::try_from(verified.size).unwrap_or(i64::MAX),
            sha256: verified.sha256,
            revision: source.revision,
            etcd_version: source.version,
            time: None,
            folder: None,
        }),
        Err(error) => {
            upload.abort().await;
            Err(error)
        }
    }
}

async fn copy(source: &mut Source, upload: &mut Upload) -> Result<Verified> {
    let endpoint = source.endpoint.clone();
    let damaged = |damage: Damage| {
        Error::Retryable(format!(
            "the snapshot that {endpoint} sent was not stored, as {damage}; check that member"
        ))
    };
    let mut verifier = Verifier::new();
    while let Some(message) = source.read().await? {
        verifier.update(message.blob()).map_err(damaged)?;
        upload.write(message.blob()).await?;
    }
    let verified = verifier.finish().map_err(damaged)?;
    upload.finish().await?;
    Ok(verified)
}

/// The UID goes into an HTTP header and a file name.
fn checked_uid(uid: &str) -> Result<&str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if uid.len() <= MAX_UID_BYTES && uid.chars().all(allowed) {
        return Ok(uid);
    }
    Err(Error::Permanent(format!(
        "{} is {uid:?}; use up to {MAX_UID_BYTES} letters, digits, dots, dashes and underscores",
        env::SNAPSHOT_UID
    )))
}
