//! The options of the commands that look back.

use api::{Id, KeyRestoreMode};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use k8s_openapi::jiff::Timestamp;

use super::{Agent, Named, Wait, id};

#[derive(Args)]
pub struct History {
    #[command(flatten)]
    pub named: Named,
    /// The key
    #[arg(required_unless_present = "prefix", conflicts_with = "prefix")]
    pub key: Option<String>,
    /// Every key that begins with this
    #[arg(long)]
    pub prefix: Option<String>,
    /// A time such as 2026-12-25T09:00:00Z, or how long ago, such as 90m or 7d
    #[arg(long, default_value = "24h", value_name = "TIME", value_parser = moment)]
    pub since: Timestamp,
    /// Print the values too
    #[arg(long)]
    pub values: bool,
    /// Use the backups of this earlier cluster ID
    #[arg(long, value_name = "ID", value_parser = id)]
    pub cluster_id: Option<Id>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Reading {
    /// The most lines to print
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub limit: u32,
    #[command(flatten)]
    pub agent: Agent,
}

/// Some keys at an earlier point.
#[derive(Args)]
pub struct Then {
    /// What the keys begin with
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub prefix: String,
    /// A time such as 2026-12-25T09:00:00Z, or how long ago, such as 90m
    #[arg(long, value_parser = moment, required_unless_present = "revision", conflicts_with = "revision")]
    pub time: Option<Timestamp>,
    /// A revision, in place of a time
    #[arg(long, value_parser = clap::value_parser!(i64).range(1..))]
    pub revision: Option<i64>,
    /// Use the backups of this earlier cluster ID
    #[arg(long, value_name = "ID", value_parser = id)]
    pub cluster_id: Option<Id>,
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub named: Named,
    #[command(flatten)]
    pub then: Then,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Undo {
    #[command(flatten)]
    pub named: Named,
    #[command(flatten)]
    pub then: Then,
    /// Missing: only keys that are gone. Changed: also other values. Exact: also delete newer keys
    #[arg(long, default_value = "Missing", value_parser = mode)]
    pub mode: KeyRestoreMode,
    /// Write the keys under this prefix instead
    #[arg(long, value_name = "PREFIX", value_parser = NonEmptyStringValueParser::new())]
    pub to_prefix: Option<String>,
    /// Only count
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub wait: Wait,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || {
        Timestamp::now()
            .checked_sub(api::parse_duration(text)?)
            .ok()
    };
    let found = text.parse().ok().or_else(ago);
    found.ok_or(
        "write a time with a zone, such as 2026-12-25T09:00:00Z, or how long ago, such as 90m",
    )
}

fn mode(text: &str) -> Result<KeyRestoreMode, &'static str> {
    text.parse().map_err(|_| "write Missing, Changed or Exact")
}
