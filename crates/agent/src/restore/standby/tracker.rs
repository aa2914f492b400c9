//! Applies what is new in the source's change log, and sees when the log no longer leads on.

use std::time::Duration;

use backup::Following;
use tokio::time::{Instant, sleep, timeout};
use transport::{Error, Result};

use super::super::log::Log;
use super::super::refused;
use super::super::replay::Player;
use super::super::target::{Target, timestamp};
use super::Standby;
use crate::catalog::{self, Found, History};

const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// Between looks at the snapshots, which show a recovery of the source or a log that has stopped.
const SURVEY_INTERVAL: Duration = Duration::from_secs(30);
const LEASE_INTERVAL: Duration = Duration::from_secs(3_600);
/// How long a promotion waits for a store that gives nothing, which may be lost with its site.
const STORE_PATIENCE: Duration = Duration::from_secs(30);

pub struct Tracker<'a> {
    standby: &'a Standby<'a>,
    player: Player,
    /// The highest revision that the source is known to have reached.
    reached: i64,
}

/// What one look at the log came to.
enum Step {
    CaughtUp,
    /// The log goes on beyond a gap.
    AtGap(String),
}

enum Failure {
    Store(Error),
    /// The source is one snapshot's file, at this URI.
    OneFile(String),
    /// Of the etcd on loopback, or of its data.
    Local(Error),
}

impl<'a> Tracker<'a> {
    pub fn new(standby: &'a Standby<'a>, player: Player) -> Self {
        let reached = player.revision;
        standby.progress.send_modify(|it| it.revision = reached);
        Self {
            standby,
            player,
            reached,
        }
    }

    /// Returns once it has to start afresh from a newer snapshot.
    pub async fn follow(mut self) -> Result<()> {
        let (mut surveyed, mut tidied) = (None::<(History, Instant)>, Instant::now());
        // A snapshot may be a moment ahead of a log that works.
        let mut overtaken_at = None;
        loop {
            let poll = async {
                let is_fresh = surveyed
                    .as_ref()
                    .is_some_and(|it| it.1.elapsed() < SURVEY_INTERVAL);
                let (history, _) = match &mut surveyed {
                    Some(it) if is_fresh => it,
                    stale => stale.insert((self.history().await?, Instant::now())),
                };
                if !self.is_of(history) {
                    return Ok(true);
                }
                let step = self.step(history).await?;
                let (revision, is_overtaken) = (self.player.revision, self.is_overtaken(history));
                let since = match overtaken_at {
                    Some((at, since)) if at == revision => since,
                    _ => Instant::now(),
                };
                overtaken_at = is_overtaken.then_some((revision, since));
                match step {
                    Step::AtGap(_) if is_overtaken => Ok(true),
                    Step::AtGap(why) => Err(Failure::Store(Error::Retryable(why))),
                    Step::CaughtUp => Ok(since.elapsed() > SURVEY_INTERVAL),
                }
            };
            let trouble = match poll.await {
                Ok(true) => return Ok(()),
                Ok(false) => None,
                Err(Failure::Store(error)) => Some(error.to_string()),
                Err(Failure::OneFile(uri)) => Some(format!(
                    "{uri} is one file, and a standby follows a backup folder; correct the source"
                )),
                Err(Failure::Local(error)) => return Err(error),
            };
            if trouble != self.standby.progress.borrow().trouble {
                trouble.iter().for_each(|why| tracing::warn!("{why}"));
                self.standby.progress.send_modify(|it| it.trouble = trouble);
            }
            if tidied.elapsed() > LEASE_INTERVAL {
                self.player.revoke_unused_leases().await?;
                tidied = Instant::now();
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Takes what the store has, and returns the highest revision that it knows of. `None` if a
    /// snapshot there is newer than the log can bring this data.
    pub async fn catch_up(mut self) -> Result<Option<(Player, i64)>> {
        let mut progress = self.standby.progress.subscribe();
        let attempts = async {
            loop {
                let attempt = async {
                    let history = self.history().await?;
                    if !self.is_of(&history) {
                        return Ok(false);
                    }
                    // At a gap with no snapshot beyond it, this is all that can be had.
                    self.step(&history).await?;
                    Ok(!self.is_overtaken(&history))
                };
                match attempt.await {
                    Ok(is_current) => return Ok(is_current),
                    Err(Failure::Local(error)) => return Err(error),
                    Err(Failure::OneFile(_)) => return Ok(false),
                    Err(Failure::Store(error)) => tracing::warn!("{error}"),
                }
                sleep(POLL_INTERVAL).await;
            }
        };
        // Should this cut a slow transaction short, the data still is that of some whole revision.
        let stalled = async { while timeout(STORE_PATIENCE, progress.changed()).await.is_ok() {} };
        let is_current = tokio::select! {
            outcome = attempts => outcome?,
            () = stalled => {
                tracing::warn!("going on without the store, at revision {}", self.player.revision);
                true
            }
        };
        Ok(is_current.then_some((self.player, self.reached)))
    }

    async fn history(&self) -> std::result::Result<History, Failure> {
        let source = self.standby.source;
        let find = async {
            catalog::find(&source.store, source.history.read()?, Some(Target::Latest)).await
        };
        match find.await.map_err(Failure::Store)? {
            Found::History(history) => Ok(history),
            Found::File(file) => Err(Failure::OneFile(file.uri)),
            Found::Empty(uri) => {
                let why = "it holds no backup any more; correct the source";
                Err(Failure::Store(refused(&uri, why)))
            }
        }
    }

    /// A recovery of the source begins another history.
    fn is_of(&self, history: &History) -> bool {
        history.id.to_string() == self.standby.progress.borrow().cluster_id
    }

    fn is_overtaken(&self, history: &History) -> bool {
        let newest = history.manifests.last();
        newest.is_some_and(|it| it.min_revision > self.player.revision)
    }

    async fn step(&mut self, history: &History) -> std::result::Result<Step, Failure> {
        let (
            Standby {
                source,
                progress,
                data_dir,
                ..
            },
            player,
        ) = (self.standby, &mut self.player);
        let (identities, from) = (
            source.identities().map_err(Failure::Store)?,
            player.revision,
        );
        let mut log = Log::after(history, from, &identities)
            .await
            .map_err(Failure::Store)?;
        let highest = history
            .manifests
            .iter()
            .map(|it| it.max_revision)
            .chain(log.timeline.log_end());
        self.reached = highest.fold(self.reached, i64::max);

        let (to, mut local) = (log.timeline.reach(from), None);
        let reading = log.read(from, to, async |changes, uri| {
            player
                .apply(changes, uri)
                .await
                .inspect_err(|error| local = Some(error.clone()))?;
            if let Some(last) = changes.last() {
                let time = format!("{:.3}", timestamp(last.seen));
                progress.send_modify(|it| (it.revision, it.time) = (last.revision, time));
            }
            Ok(())
        });
        match (reading.await, local) {
            (_, Some(error)) => return Err(Failure::Local(error)),
            (Err(error @ Error::Retryable(_)), _) => return Err(Failure::Store(error)),
            // A segment was of no use, which leaves a gap.
            (Err(Error::Permanent(_)) | Ok(()), None) => {}
        }
        let revision = player.revision;
        let by_log = log.timeline.time_of_reach(revision).map(timestamp);
        let by_snapshot = history
            .manifests
            .last()
            .filter(|it| it.max_revision <= revision)
            .map(|it| it.began);
        if let Some(time) = by_log.max(by_snapshot) {
            let time = format!("{time:.3}");
            if progress.send_if_modified(|it| std::mem::replace(&mut it.time, time.clone()) != time)
            {
                let noted = Following {
                    trouble: None,
                    ..progress.borrow().clone()
                };
                data_dir
                    .note_standby_progress(noted)
                    .await
                    .map_err(Failure::Local)?;
            }
        }
        Ok(match log.timeline.log_end() > Some(revision) {
            true => Step::AtGap(format!(
                "the change log in {} lacks revision {}{}, and no snapshot lies beyond that; take a snapshot of the source",
                history.folder.uri(""),
                revision + 1,
                log.damage().map_or(String::new(), |it| format!(" ({it})"))
            )),
            false => Step::CaughtUp,
        })
    }
}
