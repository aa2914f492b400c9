//! Says which keys under a prefix differ between a point of the backups and now.

use std::process::ExitCode;

use backup::past::{Diff, DiffKey, Fate, printable};
use transport::Result;

use super::live::{Difference, LiveArgs, compare};
use super::past::PastArgs;
use crate::outcome::answer;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// What the keys begin with
    #[arg(long)]
    prefix: String,
    /// How many to name. All are counted
    #[arg(long, default_value_t = 1000)]
    limit: usize,
    #[command(flatten)]
    past: PastArgs,
    #[command(flatten)]
    live: LiveArgs,
}

pub async fn diff(args: DiffArgs) -> ExitCode {
    answer(run(&args).await.map(|it| serde_json::json!(it)))
}

async fn run(args: &DiffArgs) -> Result<Diff> {
    let past = args.past.read(&args.prefix).await?;
    let work = async |client, revision| {
        let mut diff = Diff {
            source_revision: past.revision,
            source_time: past.time.clone(),
            revision,
            ..Diff::default()
        };
        let note = async |it: Difference| {
            let (fate, count) = match (it.then, it.mod_revision) {
                (_, None) => (Fate::Deleted, &mut diff.deleted),
                (Some(_), Some(_)) => (Fate::Changed, &mut diff.changed),
                (None, Some(_)) => (Fate::Added, &mut diff.added),
            };
            *count += 1;
            if diff.keys.len() < args.limit {
                diff.keys.push(DiffKey {
                    key: printable(&it.key),
                    fate,
                });
            }
            Ok(())
        };
        compare(&client, &args.prefix, revision, &past, note).await?;
        Ok(diff)
    };
    args.live.run(work).await
}
