//! Puts the keys under one prefix back, each by a guarded transaction of its own.
//!
//! It compares the past with the cluster at one fixed revision. So a run that follows a crash finds
//! the same work, and the guards keep it from doing any twice.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use backup::{Report, Undo, env};
use etcd_client::{Client, Compare, CompareOp, GetOptions, PutOptions, Txn, TxnOp, TxnOpResponse};
use futures::future::try_join_all;
use tokio::time::{Instant, sleep_until};
use transport::Result;

use super::DEADLINE_MINUTES;
use super::deletions::Deletions;
use super::live::{Difference, LiveArgs, compare, in_time, refused_by_etcd};
use super::past::{Past, PastArgs};
use crate::options::{switch, wrong};
use crate::outcome::ReportArgs;
use crate::settings::given;
use crate::stop::Stop;

/// One key to a revision, as Kubernetes expects, and so several calls at once.
const WRITES_AT_ONCE: usize = 8;
const KEYS_PER_SECOND: f64 = 1_000.0;
const BYTES_PER_SECOND: f64 = (8 << 20) as f64;
const MAX_RESPONSE_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct UndoArgs {
    /// What the keys begin with
    #[arg(long, env = env::UNDO_PREFIX, hide_env_values = true)]
    prefix: Option<String>,
    /// Write them under this prefix instead
    #[arg(long, env = env::UNDO_TO_PREFIX, hide_env_values = true)]
    to_prefix: Option<String>,
    /// Missing, Changed or Exact [default: Missing]
    #[arg(long, env = env::UNDO_MODE)]
    mode: Option<String>,
    /// Only count
    #[arg(long, env = env::UNDO_DRY_RUN, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    dry_run: Option<String>,
    /// No key that was written after this revision is touched. Without it, the run only reports one
    #[arg(long, env = env::UNDO_REVISION_BEFORE)]
    revision_before: Option<i64>,
    #[command(flatten)]
    past: PastArgs,
    #[command(flatten)]
    live: LiveArgs,
    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Missing,
    Changed,
    Exact,
}

pub async fn undo(args: UndoArgs) -> ExitCode {
    let outcome = async {
        Stop::after_minutes("undo", DEADLINE_MINUTES)?
            .guard(run(&args))
            .await
    };
    args.report.conclude(outcome.await.map(Report::Undone))
}

async fn run(args: &UndoArgs) -> Result<Undo> {
    // Blanks are part of a key like any other character.
    let text = |it: &'_ Option<String>| it.clone().filter(|it| !it.is_empty());
    let prefix = text(&args.prefix)
        .ok_or_else(|| wrong(env::UNDO_PREFIX, "", "what the keys begin with"))?;
    let to_prefix = text(&args.to_prefix).unwrap_or(prefix.clone());
    let mode = match given(&args.mode) {
        None | Some("Missing") => Mode::Missing,
        Some("Changed") => Mode::Changed,
        Some("Exact") => Mode::Exact,
        Some(other) => return Err(wrong(env::UNDO_MODE, other, "Missing, Changed or Exact")),
    };
    let is_dry = switch(&args.dry_run, env::UNDO_DRY_RUN)?;
    if args.revision_before.is_none() && !is_dry {
        let revision_before = args.live.run(async |_, revision| Ok(revision)).await?;
        return Ok(Undo {
            revision_before,
            ..Undo::default()
        });
    }
    let deletions = Deletions::after(args.revision_before.unwrap_or_default());
    let prefixes = [&*prefix, &*to_prefix];
    tokio::select! {
        done = put_back(args, prefixes, mode, is_dry, &deletions) => done,
        Err(error) = deletions.follow(&args.live, &args.past.source, &to_prefix), if !is_dry => Err(error),
    }
}

async fn put_back(
    args: &UndoArgs,
    [prefix, to_prefix]: [&str; 2],
    mode: Mode,
    is_dry: bool,
    deletions: &Deletions,
) -> Result<Undo> {
    let past = args.past.read(prefix).await?;
    let work = async |client: Client, current| {
        let mut writer = Writer {
            client: client.clone(),
            past: &past,
            deletions,
            is_dry,
            counts: Undo {
                source_revision: past.revision,
                source_time: past.time.clone(),
                revision_before: args.revision_before.unwrap_or(current),
                ..Undo::default()
            },
            leases: BTreeMap::new(),
            waiting: Vec::new(),
            next_write: Instant::now(),
        };
        let before = writer.counts.revision_before;
        let take = async |it: Difference| match (it.then, it.mod_revision) {
            (Some(_), Some(_)) if mode < Mode::Changed => Ok(()),
            (None, _) if mode < Mode::Exact => Ok(()),
            _ => writer.take(it).await,
        };
        compare(&client, to_prefix, before, &past, take).await?;
        writer.flush().await?;
        Ok(writer.counts)
    };
    args.live.run(work).await
}

struct Writer<'a> {
    client: Client,
    past: &'a Past,
    deletions: &'a Deletions,
    is_dry: bool,
    counts: Undo,
    /// Whether each is still there.
    leases: BTreeMap<i64, bool>,
    waiting: Vec<Difference>,
    next_write: Instant,
}

enum Outcome {
    Done,
    ChangedMeanwhile,
    LeaseEnded,
}

impl Writer<'_> {
    async fn take(&mut self, difference: Difference) -> Result<()> {
        if difference.mod_revision > Some(self.counts.revision_before) {
            self.count(&difference, Outcome::ChangedMeanwhile);
        } else if !self
            .is_alive(difference.then.map_or(0, |it| it.lease))
            .await?
        {
            self.count(&difference, Outcome::LeaseEnded);
        } else if self.is_dry {
            self.count(&difference, Outcome::Done);
        } else {
            self.waiting.push(difference);
        }
        match self.waiting.len() {
            WRITES_AT_ONCE => self.flush().await,
            _ => Ok(()),
        }
    }

    async fn is_alive(&mut self, lease: i64) -> Result<bool> {
        if lease != 0 && !self.leases.contains_key(&lease) {
            let answer = in_time(self.client.lease_time_to_live(lease, None)).await?;
            self.leases
                .insert(lease, answer.map_err(refused_by_etcd)?.ttl() >= 0);
        }
        Ok(self.leases.get(&lease) != Some(&false))
    }

    async fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.waiting);
        let bytes: usize = batch.iter().filter_map(|it| Some(it.then?.length)).sum();
        let seconds = (batch.len() as f64 / KEYS_PER_SECOND).max(bytes as f64 / BYTES_PER_SECOND);
        sleep_until(self.next_write).await;
        self.next_write = Instant::now() + Duration::from_secs_f64(seconds);
        if batch.iter().any(|it| it.mod_revision.is_none()) {
            let count = Some(GetOptions::new().with_count_only());
            let read = in_time(self.client.get("health", count))
                .await?
                .map_err(refused_by_etcd)?;
            let current = read.header().map_or(0, |it| it.revision());
            in_time(self.deletions.until(current)).await?;
        }
        let outcomes = try_join_all(batch.iter().map(|it| self.write(it))).await?;
        batch
            .iter()
            .zip(outcomes)
            .for_each(|(it, outcome)| self.count(it, outcome));
        Ok(())
    }

    async fn write(
        &self,
        Difference {
            key,
            then,
            mod_revision,
        }: &Difference,
    ) -> Result<Outcome> {
        if mod_revision.is_none() && self.deletions.contains(key) {
            return Ok(Outcome::ChangedMeanwhile);
        }
        let wanted = then
            .map(|it| Ok((self.past.value(it)?, it.lease)))
            .transpose()?;
        let change = match wanted.clone() {
            Some((value, lease)) => TxnOp::put(
                key.clone(),
                value,
                Some(PutOptions::new().with_lease(lease)),
            ),
            None => TxnOp::delete(key.clone(), None),
        };
        // That of a key that does not exist is 0.
        let is_untouched =
            Compare::mod_revision(key.clone(), CompareOp::Equal, mod_revision.unwrap_or(0));
        let txn = Txn::new()
            .when([is_untouched])
            .and_then([change])
            .or_else([TxnOp::get(key.clone(), None)]);
        let mut kv = self
            .client
            .kv_client()
            .max_decoding_message_size(MAX_RESPONSE_BYTES);
        let answer = match in_time(kv.txn(txn)).await? {
            Err(error) if membership::is_lease_missing(&error) => return Ok(Outcome::LeaseEnded),
            answer => answer.map_err(refused_by_etcd)?,
        };
        let found = answer.op_responses().into_iter().find_map(|it| match it {
            TxnOpResponse::Get(read) => read
                .kvs()
                .first()
                .map(|it| (it.value().to_vec(), it.lease())),
            _ => None,
        });
        // An earlier run may have written it.
        Ok(match answer.succeeded() || found == wanted {
            true => Outcome::Done,
            false => Outcome::ChangedMeanwhile,
        })
    }

    fn count(&mut self, difference: &Difference, outcome: Outcome) {
        let counts = &mut self.counts;
        *match (outcome, difference.then, difference.mod_revision) {
            (Outcome::ChangedMeanwhile, ..) => &mut counts.changed_meanwhile,
            (Outcome::LeaseEnded, ..) => &mut counts.lease_ended,
            (Outcome::Done, _, None) => &mut counts.created,
            (Outcome::Done, Some(_), Some(_)) => &mut counts.updated,
            (Outcome::Done, None, Some(_)) => &mut counts.deleted,
        } += 1;
    }
}
