//! Fetches the snapshot that leads to a target, and says what must be replayed on it.

use std::sync::OnceLock;

use backup::{Answer, ClusterId, Manifest, Point};
use formats::Contents;
use formats::buckets::Leases;
use jiff::Timestamp;
use transport::{Error, Result};

use super::data_dir::DataDir;
use super::fetch::fetch;
use super::log::{Extent, Log};
use super::target::{Target, milliseconds, timestamp};
use super::{Fetched, inspect, refused};
use crate::catalog::{History, Stored};
use crate::codec::Identities;

/// Segments that a search does without. With the wrong identity it would go through them all.
const MAX_UNUSABLE: usize = 8;
/// Older snapshots to try for one that is unusable. Each may be a download of gigabytes.
const MAX_STAND_INS: usize = 3;

/// What a data directory is built from.
pub struct Origin {
    pub snapshot: Fetched,
    pub contents: Contents,
    pub cluster_id: Option<ClusterId>,
    /// The highest revision that the backups know their cluster to have reached.
    pub reached: i64,
    /// The log, and the revision to replay it to.
    pub replay: Option<(Log, i64)>,
    /// The true TTLs, if the snapshot is of a replay and so holds every lease.
    pub leases: Option<Leases>,
    /// The snapshot that this one stands in for.
    pub passed_over: Option<Unusable>,
}

#[derive(Clone)]
pub struct Unusable {
    pub uri: String,
    pub why: Error,
    /// It may have held every write up to this one.
    revision: i64,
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
            leases: None,
            passed_over: None,
        })
    }

    fn final_revision(&self) -> i64 {
        let replayed = self.replay.as_ref().map(|(_, revision)| *revision);
        replayed.unwrap_or(self.contents.revision)
    }
}

pub struct Request<'a> {
    pub target: Target,
    pub cluster_id: Option<ClusterId>,
    pub identities: Identities,
    pub data_dir: &'a DataDir,
    pub may_lack_hash: bool,
    /// The first snapshot of a history that turned out to be of no use.
    pub unusable: OnceLock<Unusable>,
}

impl Request<'_> {
    async fn fetch(&self, stored: Stored) -> Result<Origin> {
        // One that did not do must not take up the room.
        self.data_dir.remove_download().await?;
        let cluster_id = stored.manifest.as_ref().map(|it| it.cluster_id);
        let origin = Origin::of(fetch(stored, self).await?).await?;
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
        match self.in_known(history).await {
            // Another snapshot may do, and a refusal should offer all that can be had.
            Err(Error::Permanent(_)) if history.is_partial && self.unusable.get().is_none() => {
                let whole = History::read(&history.folder, history.id).await?;
                whole.check_manifests()?;
                self.in_known(&whole).await
            }
            result => result,
        }
    }

    /// With no target, the snapshot alone.
    pub async fn beginning_at(&self, history: &History, snapshot: &Manifest) -> Result<Origin> {
        match self.target {
            Target::Latest => self.fetch_from(history, snapshot).await,
            _ => {
                self.among(history, std::slice::from_ref(snapshot), Extent::ToTarget)
                    .await
            }
        }
    }

    async fn in_known(&self, history: &History) -> Result<Origin> {
        let mut origin = match (self.nearest(history).await, self.unusable.get()) {
            (Err(Error::Permanent(_)), Some(unusable)) => self.instead(history, unusable).await?,
            (result, _) => result?,
        };
        let reached = history.manifests.iter().map(|it| it.max_revision);
        origin.reached = reached.fold(origin.reached, i64::max);
        Ok(origin)
    }

    async fn nearest(&self, history: &History) -> Result<Origin> {
        let all = &history.manifests;
        // It spares listing the older log, and a later one would bring later users and roles.
        let nearest = match self.target {
            Target::Latest => Some(history.newest()?),
            Target::Time(time) => all.iter().rfind(|it| milliseconds(it.ended) <= time),
            Target::Revision(revision) => all.iter().rfind(|it| it.max_revision <= revision),
        };
        if let Some(nearest) = nearest.map(std::slice::from_ref) {
            match self.among(history, nearest, Extent::ToTarget).await {
                // Another may do, and a refusal should offer all that can be had.
                Err(Error::Permanent(_))
                    if self.target != Target::Latest && self.unusable.get().is_none() => {}
                result => return result,
            }
        }
        if history.is_partial {
            return Err(refused(
                &history.folder.uri(""),
                "no snapshot near the target will do",
            ));
        }
        self.among(history, all, Extent::All).await
    }

    /// An older snapshot, if the log makes up for all that it lacks. To lose writes is for a
    /// person to decide.
    async fn instead(&self, history: &History, unusable: &Unusable) -> Result<Origin> {
        let has_log = history.log().files(None).next().await?.is_some();
        let is_sound = |it: &&Manifest| history.folder.uri(&it.file) != unusable.uri;
        let older = history.manifests.iter().take_while(is_sound);
        let older = Vec::from_iter(older.filter(|_| has_log));
        for snapshot in older.into_iter().rev().take(MAX_STAND_INS) {
            let alone = std::slice::from_ref(snapshot);
            match self.among(history, alone, Extent::ToTarget).await {
                Ok(origin) if origin.final_revision() >= unusable.revision => {
                    tracing::warn!("using an older snapshot, since: {}", unusable.why);
                    return Ok(Origin {
                        passed_over: Some(unusable.clone()),
                        ..origin
                    });
                }
                Ok(_) => break,
                Err(Error::Permanent(why)) => tracing::warn!("{why}"),
                Err(error) => return Err(error),
            }
        }
        Err(unusable.why.clone())
    }

    async fn fetch_from(&self, history: &History, snapshot: &Manifest) -> Result<Origin> {
        let fetched = async { self.fetch(history.open(snapshot).await?).await }.await;
        if let Err(why @ Error::Permanent(_)) = &fetched {
            self.unusable.get_or_init(|| Unusable {
                uri: history.folder.uri(&snapshot.file),
                why: why.clone(),
                revision: snapshot.max_revision,
            });
        }
        fetched
    }

    async fn among(
        &self,
        history: &History,
        snapshots: &[Manifest],
        extent: Extent,
    ) -> Result<Origin> {
        let mut log = Log::list(history, snapshots, self.target, extent, &self.identities).await?;
        let fetch = async |log: &mut Log, index: usize| {
            let origin = self.fetch_from(history, &snapshots[index]).await?;
            log.timeline.pin(index, origin.contents.revision);
            Result::Ok(origin)
        };
        let reached = log.timeline.reached();
        // What is left of a log that was turned off before these snapshots says nothing about them.
        let floor = snapshots.first().map_or(0, |it| it.min_revision);
        let log_end = log.timeline.log_end().filter(|end| *end >= floor);
        let (origin, revision) = match (self.target, log_end) {
            (Target::Latest, end) => (fetch(&mut log, 0).await?, end.unwrap_or(0)),
            // With no log to make up for it, a snapshot that the index lacks would be a loss.
            (Target::Time(_), None) if history.is_partial => {
                return Err(log.refusal("only all of the manifests can tell"));
            }
            (Target::Time(time), None) => {
                let index = log.timeline.last_ended_by(time);
                let index = index.ok_or_else(|| log.refusal("no snapshot had ended by then"))?;
                if history.last_withheld > Some(snapshots[index].ended.into()) {
                    return Err(log.refusal(
                        "the store withholds a manifest whose snapshot may be nearer to it",
                    ));
                }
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
        if log.unpack(name).await? {
            search = log.timeline.search(time);
            continue;
        }
        let fetched = log.fetch(name).await;
        match log.open(name, fetched, &mut content).await? {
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
