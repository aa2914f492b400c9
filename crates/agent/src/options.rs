//! How a cluster is backed up, shared by the snapshot Job and the change log.

use std::time::Duration;

use backup::{ClusterId, Compression, Retention, env};
use transport::{Error, Result};

use crate::codec::{Encoding, Recipients};
use crate::settings::given;

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The cluster to back up, in hex. A member of any other is refused
    #[arg(long, env = env::CLUSTER_ID)]
    cluster_id: Option<String>,
    /// The clusters that it was restored or recovered from, separated by commas
    #[arg(long, env = env::ANCESTOR_IDS)]
    ancestor_ids: Option<String>,
    /// none or zstd [default: none]
    #[arg(long, env = env::COMPRESSION)]
    compression: Option<String>,
    /// age public keys to encrypt to, separated by commas
    #[arg(long, env = env::RECIPIENTS, hide_env_values = true)]
    recipients: Option<String>,
    /// How many scheduled snapshots to keep [default: all]
    #[arg(long, env = env::KEEP_COUNT)]
    keep_count: Option<String>,
    /// How long to keep scheduled snapshots [default: for ever]
    #[arg(long, env = env::KEEP_SECONDS)]
    keep_seconds: Option<String>,
}

#[derive(Clone)]
pub struct Options {
    pub cluster_id: Option<ClusterId>,
    pub ancestors: Vec<ClusterId>,
    pub encoding: Encoding,
    pub retention: Retention,
}

impl BackupArgs {
    pub fn read(&self) -> Result<Options> {
        let compression = match given(&self.compression).map(str::trim) {
            None | Some("none") => Compression::None,
            Some("zstd") => Compression::Zstd,
            Some(other) => return Err(wrong(env::COMPRESSION, other, "none or zstd")),
        };
        let recipients = Recipients::parse(given(&self.recipients).unwrap_or_default())?;
        let count = above_zero(&self.keep_count, env::KEEP_COUNT)?;
        let seconds = above_zero(&self.keep_seconds, env::KEEP_SECONDS)?;
        let ancestors = given(&self.ancestor_ids)
            .unwrap_or_default()
            .split(',')
            .filter_map(|id| cluster_id(&Some(id.into()), env::ANCESTOR_IDS).transpose());
        Ok(Options {
            cluster_id: cluster_id(&self.cluster_id, env::CLUSTER_ID)?,
            ancestors: ancestors.collect::<Result<_>>()?,
            encoding: Encoding {
                compression,
                recipients,
            },
            retention: Retention {
                count: count.map(|count| usize::try_from(count).unwrap_or(usize::MAX)),
                max_age: seconds.map(Duration::from_secs),
            },
        })
    }
}

impl Options {
    /// The cluster's ID, which a backup folder cannot do without.
    pub fn history(&self) -> Result<ClusterId> {
        self.cluster_id.ok_or_else(|| {
            Error::Permanent(format!(
                "{} is empty or unset, and a backup folder is filed by it; set it",
                env::CLUSTER_ID
            ))
        })
    }
}

pub fn cluster_id(value: &Option<String>, variable: &str) -> Result<Option<ClusterId>> {
    let parse = |text: &str| {
        let id = text.trim().parse();
        id.map_err(|_| wrong(variable, text, "a cluster ID of up to 16 hex digits"))
    };
    given(value).map(parse).transpose()
}

/// Unset is false.
pub fn switch(value: &Option<String>, variable: &str) -> Result<bool> {
    match &*given(value).unwrap_or("false").to_ascii_lowercase() {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        other => Err(wrong(variable, other, "true or false")),
    }
}

/// Zero is refused: to some it means "none", and to others "no limit".
fn above_zero(value: &Option<String>, variable: &str) -> Result<Option<u64>> {
    let parse = |text: &str| {
        let number = text.trim().parse().ok().filter(|number| *number > 0);
        number.ok_or_else(|| wrong(variable, text, "a whole number above 0, or unset it"))
    };
    given(value).map(parse).transpose()
}

pub fn wrong(variable: &str, value: &str, choices: &str) -> Error {
    Error::Permanent(format!("{variable} is {value:?}; set it to {choices}"))
}
