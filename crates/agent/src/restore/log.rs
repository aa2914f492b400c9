//! Reads the change log of a history, and says what it offers when it lacks what was asked for.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;

use backup::{
    Base, ClusterId, MAX_SEGMENT_BYTES, Manifest, Segment, SegmentName, Timeline, Window,
};
use bytes::Bytes;
use tokio::task::JoinHandle;
use transport::{Error, Folder, Result};

use super::target::{Target, milliseconds, timestamp};
use crate::catalog::History;
use crate::codec::{Encoding, Identities};

/// Fetched ahead: 16 small segments or 2 large ones, and so 8 MiB, or 20 MiB at the very most.
const READ_AHEAD: usize = 16;
const LARGE_WEIGHT: usize = 8;
const LARGE_BYTES: u64 = 512 << 10;
/// A store that restarts must not cost a replay of hours.
const RETRIES: u32 = 40;
const RETRY_PAUSE: std::time::Duration = std::time::Duration::from_secs(3);
const WINDOWS_SHOWN: usize = 8;
/// Two runs of the log can overlap, so the first segment past a target need not be the last word.
const LISTED_PAST_TARGET: usize = 500;

/// How far to list the log, which may go on for months after a target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    ToTarget,
    All,
}

pub struct Log {
    pub timeline: Timeline,
    target: Target,
    history_uri: String,
    cluster_id: ClusterId,
    folder: Folder,
    identities: Identities,
    large: BTreeSet<SegmentName>,
    /// Why a segment was last discarded.
    damage: Option<String>,
}

impl Log {
    /// Lists as much of the log as can follow `snapshots`, which are sorted.
    pub async fn list(
        history: &History,
        snapshots: &[Manifest],
        target: Target,
        extent: Extent,
        identities: &Identities,
    ) -> Result<Self> {
        let folder = history.log();
        let floor = snapshots.first().map_or(0, |it| it.min_revision);
        let mut files = folder.files(Some(&SegmentName::before_all_that_reach(floor)));
        let (mut segments, mut large) = (Vec::new(), BTreeSet::new());
        let is_past = |it: SegmentName| match target {
            Target::Latest => false,
            Target::Revision(revision) => it.first > revision,
            Target::Time(time) => it.time > time,
        };
        let mut past = 0;
        while (extent == Extent::All || past < LISTED_PAST_TARGET)
            && let Some(file) = files.next().await?
        {
            let name = SegmentName::parse(&file.name);
            past = if name.is_some_and(is_past) {
                past + 1
            } else {
                0
            };
            segments.extend(name);
            large.extend(name.filter(|_| file.size > LARGE_BYTES));
        }
        let base = |it: &Manifest| Base {
            lower: it.min_revision,
            upper: it.max_revision,
            ended: milliseconds(it.ended),
        };
        Ok(Self {
            timeline: Timeline::new(snapshots.iter().map(base).collect(), segments),
            target,
            history_uri: history.folder.uri(""),
            cluster_id: history.id,
            folder,
            identities: identities.clone(),
            large,
            damage: None,
        })
    }

    pub fn uri(&self, name: SegmentName) -> String {
        self.folder.uri(&name.to_string())
    }

    pub fn fetch(&self, name: SegmentName) -> impl Future<Output = Result<Option<Bytes>>> + use<> {
        let folder = self.folder.clone();
        let limit = Encoding::upper_bound(MAX_SEGMENT_BYTES as u64) as usize;
        async move {
            for _ in 0..RETRIES {
                match folder.get(&name.to_string(), limit).await {
                    Err(Error::Retryable(why)) => tracing::warn!("trying again, since {why}"),
                    result => return result,
                }
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            folder.get(&name.to_string(), limit).await
        }
    }

    /// Decodes what was fetched into `content`. A segment that is of no use leaves the timeline,
    /// where another may cover for it.
    pub fn open<'a>(
        &mut self,
        name: SegmentName,
        fetched: Result<Option<Bytes>>,
        content: &'a mut Vec<u8>,
    ) -> Result<Option<Segment<'a>>> {
        let unusable = |why: &dyn Display| format!("cannot use {}: {why}", self.uri(name));
        let damage = match fetched {
            Ok(Some(stored)) => match self.identities.decode(&stored, MAX_SEGMENT_BYTES) {
                Ok(decoded) => {
                    *content = decoded;
                    match Segment::parse(content, name, self.cluster_id.0) {
                        Ok(segment) => return Ok(Some(segment)),
                        Err(why) => unusable(&why),
                    }
                }
                Err(why) => unusable(&why),
            },
            Ok(None) => unusable(&"it has just been deleted"),
            Err(Error::Permanent(words)) => words,
            Err(error) => return Err(error),
        };
        tracing::warn!("{damage}");
        self.timeline.discard(name);
        self.damage = Some(damage);
        Ok(None)
    }

    /// The segments that lead from one revision to another.
    pub fn chain(&self, from: i64, to: i64) -> Result<Vec<SegmentName>> {
        self.timeline.chain(from, to).ok_or_else(|| {
            let lacking = self.timeline.reach(from) + 1;
            self.refusal(format!(
                "the change log lacks revision {lacking} on the way to {to}"
            ))
        })
    }

    pub fn refusal(&self, why: impl Display) -> Error {
        let mut windows = self.timeline.windows();
        let count = windows.len();
        windows.sort_by_key(|it| self.distance(it));
        windows.truncate(WINDOWS_SHOWN);
        windows.sort_by_key(|it| it.from.revision);
        let mut choices: Vec<_> = windows.iter().map(describe).collect();
        if count > WINDOWS_SHOWN {
            choices.push(format!(
                "{} more that lie further off",
                count - WINDOWS_SHOWN
            ));
        }
        let damage = self.damage.as_ref().map(|it| format!(" ({it})"));
        Error::Permanent(format!(
            "cannot restore {} to {}: {why}{}; set target.revision to one that can be had: {}",
            self.history_uri,
            self.target,
            damage.unwrap_or_default(),
            choices.join(", ")
        ))
    }

    fn distance(&self, Window { from, to, .. }: &Window) -> u64 {
        match self.target {
            Target::Latest => 0,
            Target::Revision(it) => it.abs_diff(from.revision).min(it.abs_diff(to.revision)),
            Target::Time(it) => it.abs_diff(from.time).min(it.abs_diff(to.time)),
        }
    }
}

fn describe(&Window { from, to, is_exact }: &Window) -> String {
    let (first, last) = (from.revision, to.revision);
    let (since, until) = (timestamp(from.time), timestamp(to.time));
    if first == last {
        format!("revision {first} ({since})")
    } else if is_exact {
        format!("revisions {first} to {last} ({since} to {until})")
    } else {
        format!("one revision between {first} and {last} ({since})")
    }
}

/// Fetches segments before they are needed, and hands them out in order.
pub struct ReadAhead {
    waiting: VecDeque<SegmentName>,
    running: VecDeque<(SegmentName, JoinHandle<Result<Option<Bytes>>>)>,
}

impl ReadAhead {
    pub fn new(names: Vec<SegmentName>) -> Self {
        Self {
            waiting: names.into(),
            running: VecDeque::new(),
        }
    }

    pub async fn next(&mut self, log: &Log) -> Option<(SegmentName, Result<Option<Bytes>>)> {
        let weight = |name| {
            if log.large.contains(&name) {
                LARGE_WEIGHT
            } else {
                1
            }
        };
        let mut load: usize = self.running.iter().map(|(name, _)| weight(*name)).sum();
        while let Some(name) = (self.waiting).pop_front_if(|it| load + weight(*it) <= READ_AHEAD) {
            load += weight(name);
            self.running
                .push_back((name, tokio::spawn(log.fetch(name))));
        }
        let (name, task) = self.running.pop_front()?;
        let failed = |error| Error::Retryable(format!("cannot read {}: {error}", log.uri(name)));
        Some((name, task.await.map_err(failed).flatten()))
    }
}
