//! Tells how far a stopped member's log goes, so that a recovery can start from the most advanced.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use backup::{Report, env};
use formats::wal::Log;
use formats::{Contents, bbolt};
use transport::volume::off_thread;
use transport::{Error, Result};

use crate::outcome::ReportArgs;
use crate::settings::required;
use crate::stop::Stop;

const DEADLINE_MINUTES: u64 = 10;

#[derive(clap::Args)]
pub struct InspectVolumeArgs {
    /// The member's data directory. It is only read
    #[arg(long, env = env::DATA_DIR)]
    data_dir: Option<String>,
    #[command(flatten)]
    report: ReportArgs,
}

pub async fn inspect_volume(args: InspectVolumeArgs) -> ExitCode {
    args.report.conclude(inspect(&args).await)
}

async fn inspect(args: &InspectVolumeArgs) -> Result<Report> {
    let mut stop = Stop::after_minutes("inspection", DEADLINE_MINUTES)?;
    let data_dir = PathBuf::from(required(&args.data_dir, env::DATA_DIR)?);
    let read = move || match Log::read(&data_dir)? {
        Some(log) => log.check_not_cut_short().map(|()| Some(log.end())),
        None => check_holds_no_keys(&data_dir).map(|()| None),
    };
    let log = stop.guard(off_thread(read)).await?;
    tracing::info!(?log, "inspected");
    Ok(Report::Inspected { log })
}

/// etcd takes a database without its log for an empty disk, though a person could save its keys.
fn check_holds_no_keys(data_dir: &Path) -> Result<()> {
    let path = data_dir.join("member/snap/db");
    let file = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        file => file.map_err(|error| Error::reading(&path, &error))?,
    };
    // A start that failed leaves a database behind, perhaps without etcd's buckets.
    let is_blank = file.metadata().is_ok_and(|it| it.len() == 0);
    let contents = match Contents::read(file) {
        Ok(contents) => Some(contents),
        Err(bbolt::Error::Malformed(why)) if why == Contents::NO_BUCKETS => None,
        Err(_) if is_blank => None,
        Err(why) => {
            return Err(Error::Permanent(format!(
                "its log is missing, and {} cannot be read: {why}",
                path.display()
            )));
        }
    };
    match contents.filter(|it| it.last_key_revision > 0) {
        Some(Contents { revision, .. }) => Err(Error::Permanent(format!(
            "its log is missing, but {} holds keys up to revision {revision}; save that file, or give it up with an EtcdRecovery fromBackup",
            path.display()
        ))),
        None => Ok(()),
    }
}
