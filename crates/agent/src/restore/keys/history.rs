//! Says when keys were written and deleted, by the change log.

use std::process::ExitCode;

use backup::past::{Chronicle, KeyLog};
use jiff::Timestamp;
use transport::{Error, Result};

use super::super::build::SourceArgs;
use super::super::log::Log;
use super::super::target::{Target, milliseconds};
use crate::catalog::{self, Found};
use crate::outcome::answer;

#[derive(clap::Args)]
pub struct KeyLogArgs {
    /// The key
    #[arg(long)]
    key: String,
    /// Take every key that begins with it
    #[arg(long)]
    prefix: bool,
    /// Leave out what happened before this time, in RFC 3339
    #[arg(long)]
    since: Timestamp,
    /// How many of the newest lines to give
    #[arg(long, default_value_t = 1000)]
    limit: usize,
    /// Give the values too
    #[arg(long)]
    values: bool,
    #[command(flatten)]
    source: SourceArgs,
}

pub async fn key_log(args: KeyLogArgs) -> ExitCode {
    answer(run(&args).await.map(|it| serde_json::json!(it)))
}

async fn run(args: &KeyLogArgs) -> Result<KeyLog> {
    let (source, since) = (&args.source, milliseconds(args.since));
    let no_log = || {
        Error::Permanent(
            "the backups have no change log; set spec.backup.continuous to keep one".into(),
        )
    };
    let found = catalog::find(
        &source.store,
        source.history.read()?,
        Some(Target::Time(since)),
    );
    let Found::History(history) = found.await? else {
        return Err(no_log());
    };
    let earlier = history.manifests.iter().rfind(|it| it.ended <= args.since);
    let floor = earlier.map_or(0, |it| it.min_revision);
    let mut log = Log::after(&history, floor, &source.identities()?).await?;
    let end = log.timeline.log_end().ok_or_else(no_log)?;
    let first = log
        .timeline
        .run_beyond(floor)
        .map_or(end, |run| run.first - 1);
    let start = log
        .timeline
        .last_before(since)
        .unwrap_or(0)
        .max(if floor > 0 { floor } else { first });

    let is_wanted = |key: &[u8]| match args.prefix {
        true => key.starts_with(args.key.as_bytes()),
        false => key == args.key.as_bytes(),
    };
    let (mut chronicle, mut position, mut time) =
        (Chronicle::new(args.limit, args.values), start, since);
    while let Some(run) = log.timeline.run_beyond(position) {
        if run.first - 1 > position {
            chronicle.note_gap(position + 1, run.first - 1, time);
        }
        let reading = log.read(position.max(run.first - 1), run.last, async |changes, _| {
            for change in changes.iter().filter(|it| it.seen >= since) {
                chronicle.note(change, is_wanted);
            }
            Ok(())
        });
        reading.await?;
        (position, time) = (run.last, run.time);
    }
    Ok(chronicle.finish(start + 1, end))
}
