//! Tells how far a stopped member's log goes, so that a recovery can start from the most advanced.

use std::path::PathBuf;
use std::process::ExitCode;

use backup::{Report, env};
use formats::wal::Log;
use transport::Result;
use transport::volume::off_thread;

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
        None => Ok(None),
    };
    let log = stop.guard(off_thread(read)).await?;
    tracing::info!(?log, "inspected");
    Ok(Report::Inspected { log })
}
