//! Fetches the snapshot that leads to a target, and says what must be replayed on it.

use backup::{Answer, ClusterId, Manifest, Point};
use formats::Contents;
use jiff::Timestamp;
use transport::{Error, Result};

use super::data_dir::DataDir;
use super::fetch::fetch;
use super::log::Log;
use super::target::{Target, milliseconds, timestamp};
use super::{Fetched, inspect, refused};
use crate::catalog::{History, Stored};
use crate::codec::Identities;

/// Segments that a search does without. With the wrong identity it would go through them all.
const MAX_UNUSABLE: usize = 8;

/// What a data directory is built from.
pub struct Origin {
    pub snapshot: Fetched,
    pub contents: Contents,
    pub cluster_id: Option<ClusterId>,
    /// The highest revision that the backups know their cluster to have reached.
    pub reached: i64,
    /// The log, and the revision to replay it to.
    pub replay: Option<(Log, i64)>,
}

impl Origin {
    pub async fn of(snapshot: Fetched) -> Result<Self> {
        let contents = inspect(&snapshot.file, &snapshot.name).await?;
        Ok(Self {
            snapshot,
            reached: contents.revision,
            contents,
            cluster_id: None,
            replay: None,
        })
    }
}

pub struct Request<'a> {
    pub target: Target,
    pub cluster_id: Option<ClusterId>,
    pub identities: Identities,
    pub data_dir: &'a DataDir,
}

impl Request<'_> {
    async fn fetch(&self, stored: Stored) -> Result<Origin> {
        // One that did not do must not take up the room.
        self.data_dir.remove_download().await?;
        let cluster_id = stored.manifest.as_ref().map(|it| it.cluster_id);
        let origin = Origin::of(fetch(stored, &self.identities, self.data_dir).await?).await?;
        Ok(Origin {
            cluster_id,
            ..origin
        })
    }

    pub async fn in_file(&self, stored: Stored) -> Result<Origin> {
        let uri = stored.uri.clone();
        let unmet = |why: String| {
            let fix = "drop the target, or name the backup folder as the source";
            Err(refused(&uri, format!("{why}; {fix}")))
        };
        if let (Some(wanted), None) = (self.cluster_id, &stored.manifest) {
            return unmet(format!("no manifest says that it is of cluster {wanted}"));
        }
        if let Target::Time(time) = self.target {
            let stored_at =
                (stored.download.modified()).and_then(|it| Timestamp::try_from(it).ok());
            match stored.manifest.as_ref().map(|it| it.ended).or(stored_at) {
                Some(taken) if milliseconds(taken) <= time => {}
                Some(taken) => {
                    return unmet(format!("it was taken at {taken}, after {}", self.target));
                }
                None => return unmet("nothing says when it was taken".into()),
            }
        }
        let origin = self.fetch(stored).await?;
        let held = origin.contents.revision;
        match self.target {
            Target::Revision(it) if it != held => {
                unmet(format!("it holds revision {held}, not {it}"))
            }
            _ => Ok(origin),
        }
    }

    pub async fn in_history(&self, history: &History) -> Result<Origin> {
        let all = &history.manifests;
        // It spares listing the older log, and a later one would bring later users and roles.
        let nearest = match self.target {
            Target::Latest => Some(history.newest()?),
            Target::Time(time) => all.iter().rfind(|it| milliseconds(it.ended) <= time),
            Target::Revision(revision) => all.iter().rfind(|it| it.max_revision <= revision),
        };
        let mut origin = None;
        if let Some(nearest) = nearest {
            origin = match self.among(history, std::slice::from_ref(nearest)).await {
                // Another may do, and a refusal should offer all that can be had.
                Err(Error::Permanent(_))
                    if all.len() > 1 && !matches!(self.target, Target::Latest) =>
                {
                    None
                }
                result => Some(result?),
            };
        }
        let mut origin = match origin {
            Some(origin) => origin,
            None => self.among(history, all).await?,
        };
        origin.reached = all
            .iter()
            .map(|it| it.max_revision)
            .fold(origin.reached, i64::max);
        Ok(origin)
    }

    async fn among(&self, history: &History, snapshots: &[Manifest]) -> Result<Origin> {
        let mut log = Log::list(history, snapshots, self.target, &self.identities).await?;
        let fetch = async |log: &mut Log, index: usize| {
            let origin = self.fetch(history.open(&snapshots[index]).await?).await?;
            log.timeline.pin(index, origin.contents.revision);
            Result::Ok(origin)
        };
        let reached = log.timeline.reached();
        // What is left of a log that was turned off before these snapshots says nothing about them.
        let floor = snapshots.first().map_or(0, |it| it.min_revision);
        let log_end = log.timeline.log_end().filter(|end| *end >= floor);
        let (origin, revision) = match (self.target, log_end) {
            (Target::Latest, end) => (fetch(&mut log, 0).await?, end.unwrap_or(0)),
            (Target::Time(time), None) => {
                let index = log.timeline.last_ended_by(time);
                let index = index.ok_or_else(|| log.refusal("no snapshot had ended by then"))?;
                (fetch(&mut log, index).await?, 0)
            }
            (Target::Time(time), Some(_)) => {
                let revision = revision_at(&mut log, time).await?;
                (base_for(revision, &mut log, fetch).await?, revision)
            }
            (Target::Revision(revision), _) => {
                (base_for(revision, &mut log, fetch).await?, revision)
            }
        };
        let mut replay = None;
        if revision > origin.contents.revision {
            log.chain(origin.contents.revision, revision)?;
            replay = Some((log, revision));
        }
        Ok(Origin {
            reached: reached.max(origin.reached),
            replay,
            ..origin
        })
    }
}

/// A snapshot that turns out not to do has been pinned by then, and is not offered again.
async fn base_for(
    revision: i64,
    log: &mut Log,
    fetch: impl AsyncFn(&mut Log, usize) -> Result<Origin>,
) -> Result<Origin> {
    while let Some(index) = log.timeline.base_for(revision) {
        let origin = fetch(log, index).await?;
        if log
            .timeline
            .chain(origin.contents.revision, revision)
            .is_some()
        {
            return Ok(origin);
        }
    }
    Err(log.refusal(format!(
        "revision {revision} is in no snapshot, and no unbroken change log leads to it from one"
    )))
}

async fn revision_at(log: &mut Log, time: u64) -> Result<i64> {
    let (mut search, mut content) = (log.timeline.search(time), Vec::new());
    let mut unusable = 0;
    while let Some(name) = search.wanted() {
        let fetched = log.fetch(name).await;
        match log.open(name, fetched, &mut content)? {
            Some(segment) => search.read(&segment),
            None if unusable == MAX_UNUSABLE => {
                return Err(log.refusal("the change log cannot be read there"));
            }
            None => (search, unusable) = (log.timeline.search(time), unusable + 1),
        }
    }
    let up_to = |Point { revision, time }| match time {
        0 => format!("revision {revision} holds no later write"),
        _ => format!(
            "revision {revision} holds every write up to {}",
            timestamp(time)
        ),
    };
    Err(log.refusal(match search.answer() {
        Answer::Revision(revision) => return Ok(revision),
        Answer::TooEarly => "the change log begins later".into(),
        Answer::Unknown {
            before,
            after: None,
        } => format!("the change log ends before that, and {}", up_to(before)),
        Answer::Unknown {
            before,
            after: Some(after),
        } => format!(
            "the change log was not keeping up then, so it knows only that {}, and that \
             revision {} holds all up to the target and may hold more, up to {}",
            up_to(before),
            after.revision,
            timestamp(after.time)
        ),
    }))
}
