//! What a restore is asked to go back to.

use backup::{ClusterId, env};
use jiff::Timestamp;
use transport::{Error, Result};

use crate::options::{cluster_id, wrong};
use crate::settings::given;

#[derive(clap::Args)]
pub struct TargetArgs {
    /// Go back to this time, in RFC 3339 [default: the latest state]
    #[arg(long, env = env::TARGET_TIME)]
    target_time: Option<String>,
    /// Go back to this revision
    #[arg(long, env = env::TARGET_REVISION)]
    target_revision: Option<String>,
    /// Fail, or StartEmpty if the backup folder is empty and there is no target [default: Fail]
    #[arg(long, env = env::IF_NO_BACKUP)]
    if_no_backup: Option<String>,
}

#[derive(clap::Args)]
pub struct HistoryArgs {
    /// The cluster whose backups to use, if the backup folder holds several
    #[arg(long, env = env::TARGET_CLUSTER_ID)]
    target_cluster_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Latest,
    Revision(i64),
    /// Unix milliseconds.
    Time(u64),
}

impl TargetArgs {
    pub fn read(&self) -> Result<Target> {
        match (given(&self.target_time), given(&self.target_revision)) {
            (None, None) => Ok(Target::Latest),
            (Some(text), None) => {
                let example = "a time in RFC 3339, such as 2026-01-31T09:00:00Z";
                let time = text.trim().parse();
                let time = time.map_err(|_| wrong(env::TARGET_TIME, text, example))?;
                Ok(Target::Time(milliseconds(time)))
            }
            (None, Some(text)) => {
                let revision = text.trim().parse().ok().filter(|it| *it > 0);
                let wrong = || wrong(env::TARGET_REVISION, text, "a whole number above 0");
                revision.map(Target::Revision).ok_or_else(wrong)
            }
            (Some(_), Some(_)) => Err(Error::Permanent(format!(
                "set only one of {} and {}",
                env::TARGET_TIME,
                env::TARGET_REVISION
            ))),
        }
    }

    pub fn may_start_empty(&self) -> Result<bool> {
        match given(&self.if_no_backup) {
            None | Some("Fail") => Ok(false),
            Some("StartEmpty") => Ok(true),
            Some(other) => Err(wrong(env::IF_NO_BACKUP, other, "Fail or StartEmpty")),
        }
    }
}

impl HistoryArgs {
    pub fn read(&self) -> Result<Option<ClusterId>> {
        cluster_id(&self.target_cluster_id, env::TARGET_CLUSTER_ID)
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Latest => write!(f, "its latest state"),
            Self::Revision(revision) => write!(f, "revision {revision}"),
            Self::Time(time) => write!(f, "{}", timestamp(time)),
        }
    }
}

pub fn milliseconds(time: Timestamp) -> u64 {
    u64::try_from(time.as_millisecond()).unwrap_or(0)
}

pub fn timestamp(milliseconds: u64) -> Timestamp {
    let time = i64::try_from(milliseconds).ok();
    let time = time.and_then(|it| Timestamp::from_millisecond(it).ok());
    time.unwrap_or(Timestamp::MAX)
}
