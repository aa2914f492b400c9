//! The keys under one prefix at a point of the backups. Their values wait on disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use backup::{Event, env};
use formats::bbolt;
use transport::volume::off_thread;
use transport::{Error, Result};

use super::super::build::SourceArgs;
use super::super::data_dir::DataDir;
use super::super::target::{TargetArgs, timestamp};
use super::super::{in_whole_seconds, refused, unusable};
use crate::settings::required;

const MAX_INDEX_BYTES: usize = 128 << 20;
/// What a key costs in memory beside its own bytes.
const KEY_OVERHEAD_BYTES: usize = 100;

#[derive(clap::Args)]
pub struct PastArgs {
    /// A directory to work in. Nothing is left there
    #[arg(long, env = env::DATA_DIR)]
    data_dir: Option<String>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    pub source: SourceArgs,
}

#[derive(Clone, Copy)]
pub struct Stored {
    offset: u64,
    pub length: usize,
    pub lease: i64,
}

pub struct Past {
    prefix: Vec<u8>,
    /// By what follows the prefix.
    pub keys: BTreeMap<Vec<u8>, Stored>,
    index_bytes: usize,
    /// It has no name, so it goes with this process.
    values: File,
    values_bytes: u64,
    folder: PathBuf,
    pub revision: i64,
    pub time: String,
}

enum Failure {
    Database(bbolt::Error),
    Other(Error),
}

impl From<bbolt::Error> for Failure {
    fn from(error: bbolt::Error) -> Self {
        Self::Database(error)
    }
}

impl PastArgs {
    pub async fn read(&self, prefix: &str) -> Result<Past> {
        let root = required(&self.data_dir, env::DATA_DIR)?;
        let data_dir = DataDir::paced(root);
        data_dir.reset_scratch().await?;
        let outcome = self.read_in(prefix, root.into(), &data_dir).await;
        data_dir.remove_scratch().await.and(outcome)
    }

    async fn read_in(&self, prefix: &str, folder: PathBuf, data_dir: &DataDir) -> Result<Past> {
        let origin = self
            .source
            .origin(self.target.read()?, None, data_dir)
            .await?;
        let origin =
            origin.map_err(|uri| refused(&uri, "it holds no backup; correct the source"))?;
        let snapshot = origin.snapshot;
        let mut past = Past {
            prefix: prefix.into(),
            keys: BTreeMap::new(),
            index_bytes: 0,
            values: tempfile::tempfile_in(&folder).map_err(|it| Error::writing(&folder, &it))?,
            values_bytes: 0,
            folder,
            revision: origin.contents.revision,
            time: snapshot.time.and_then(in_whole_seconds).unwrap_or_default(),
        };
        let mut past = off_thread(move || {
            let unreadable = |error| Error::reading(&snapshot.file, &error);
            let file = File::open(&snapshot.file).map_err(unreadable)?;
            match formats::keys::each_event(file, |it| past.apply(it).map_err(Failure::Other)) {
                Ok(()) => Ok(past),
                Err(Failure::Other(error)) => Err(error),
                Err(Failure::Database(bbolt::Error::Io(error))) => Err(unreadable(error)),
                Err(Failure::Database(malformed)) => Err(unusable(&snapshot.name, malformed)),
            }
        })
        .await?;
        data_dir.remove_download().await?;
        if let Some((mut log, revision)) = origin.replay {
            let (from, mut seen) = (past.revision, 0);
            let reading = log.read(from, revision, async |changes, _| {
                seen = changes.last().map_or(seen, |it| it.seen);
                changes
                    .iter()
                    .flat_map(|it| &it.events)
                    .try_for_each(|it| past.apply(*it))
            });
            reading.await?;
            (past.revision, past.time) = (revision, format!("{:.0}", timestamp(seen)));
        }
        Ok(past)
    }
}

impl Past {
    fn apply(&mut self, event: Event) -> Result<()> {
        let Some(rest) = event.key().strip_prefix(&*self.prefix) else {
            return Ok(());
        };
        let cost = rest.len() + KEY_OVERHEAD_BYTES;
        if self.keys.remove(rest).is_some() {
            self.index_bytes -= cost;
        }
        if let Event::Put { value, lease, .. } = event {
            self.values
                .write_all(value)
                .map_err(|it| Error::writing(&self.folder, &it))?;
            let (offset, length) = (self.values_bytes, value.len());
            self.keys.insert(
                rest.into(),
                Stored {
                    offset,
                    length,
                    lease,
                },
            );
            (self.values_bytes, self.index_bytes) =
                (offset + length as u64, self.index_bytes + cost);
        }
        match self.index_bytes > MAX_INDEX_BYTES {
            true => Err(Error::Permanent(format!(
                "the prefix has over {} keys, which is more than can be compared at once; take longer prefixes in turn",
                self.keys.len() - 1
            ))),
            false => Ok(()),
        }
    }

    pub fn value(&self, stored: Stored) -> Result<Vec<u8>> {
        let mut value = vec![0; stored.length];
        let read = self.values.read_exact_at(&mut value, stored.offset);
        read.map(|()| value)
            .map_err(|it| Error::reading(&self.folder, &it))
    }
}
