//! A restore that does not end: it keeps an etcd on loopback up to date with the source's change
//! log. A later run that is not told to follow takes the last segments, and finishes from there.

mod tracker;

use std::convert::Infallible;
use std::net::IpAddr;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use backup::{ClusterId, Following, env};
use tokio::sync::watch;
use tokio::time::sleep;
use transport::{Error, Result};

use super::build::{REPLAY_DEADLINE_MINUTES, SourceArgs, check_version};
use super::data_dir::DataDir;
use super::etcdutl::{Etcdutl, flag};
use super::loopback::Server;
use super::point::Origin;
use super::replay::{self, Player};
use super::target::Target;
use super::{Fetched, backend, in_whole_seconds, refused};
use crate::options::switch;
use crate::stop::Stop;
use tracker::Tracker;

const FOR_EVER_MINUTES: u64 = 100 * 365 * 24 * 60;
const FIRST_PAUSE: Duration = Duration::from_secs(2);
/// Each attempt may download a snapshot.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const NAME: &str = "the standby's data";

#[derive(clap::Args)]
pub struct StandbyArgs {
    /// Keep applying the source's change log, and never finish
    #[arg(long, env = env::FOLLOW, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    follow: Option<String>,
    /// The port that answers GET /standby meanwhile [default: none]
    #[arg(long, env = env::STANDBY_PORT)]
    standby_port: Option<u16>,
    /// The IP address that it listens on [default: all]
    #[arg(long)]
    standby_host: Option<IpAddr>,
}

impl StandbyArgs {
    pub fn is_asked(&self) -> Result<bool> {
        switch(&self.follow, env::FOLLOW)
    }
}

pub struct Standby<'a> {
    source: &'a SourceArgs,
    etcdutl: &'a Etcdutl,
    data_dir: &'a DataDir,
    progress: watch::Sender<Following>,
}

impl<'a> Standby<'a> {
    pub fn new(source: &'a SourceArgs, etcdutl: &'a Etcdutl, data_dir: &'a DataDir) -> Self {
        Self {
            source,
            etcdutl,
            data_dir,
            progress: watch::Sender::default(),
        }
    }

    /// It ends only when it is told to stop, or cannot begin. Other trouble shows in its answers.
    pub async fn follow<T>(
        &self,
        args: &StandbyArgs,
        target: Target,
        stop: &mut Stop,
    ) -> Result<T> {
        if target != Target::Latest {
            return Err(refused(
                "a standby",
                "it follows the latest state; drop the target",
            ));
        }
        self.etcdutl
            .check_known("the change log", "do without follow")?;
        if let Some(port) = args.standby_port {
            let progress = self.progress.subscribe();
            let answer =
                move || std::future::ready(serde_json::json!(*progress.borrow()).to_string());
            let routes = Router::new().route("/standby", get(answer));
            crate::listen::serve(args.standby_host, port, env::STANDBY_PORT, routes).await?;
        }
        stop.extend_to(FOR_EVER_MINUTES);
        let never = stop.guard(self.keep_following()).await?;
        match never {}
    }

    async fn keep_following(&self) -> Result<Infallible> {
        let (mut pause, mut is_outdated) = (FIRST_PAUSE, false);
        loop {
            let attempt = async {
                let noted = self.data_dir.standby_progress().await?;
                match noted.filter(|_| !is_outdated) {
                    Some(noted) => _ = self.progress.send_replace(noted),
                    None => self.start_afresh().await?,
                }
                is_outdated = false;
                self.with_etcd(async |tracker| tracker.follow().await).await
            };
            match attempt.await {
                Ok(()) => (pause, is_outdated) = (FIRST_PAUSE, true),
                Err(error) => {
                    // The data itself is at fault, and not the store.
                    is_outdated |= matches!(error, Error::Permanent(_));
                    tracing::warn!("{error}");
                    self.progress
                        .send_modify(|it| it.trouble = Some(error.to_string()));
                    sleep(pause).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
        }
    }

    /// From the newest snapshot. The earlier data stays until this one is ready, as it may be the last.
    async fn start_afresh(&self) -> Result<()> {
        let (data_dir, etcdutl) = (self.data_dir, self.etcdutl);
        data_dir.reset_scratch().await?;
        let origin = self
            .source
            .origin(Target::Latest, Some(etcdutl), data_dir)
            .await?;
        let origin =
            origin.map_err(|uri| refused(&uri, "it holds no backup yet; check the source"))?;
        let Origin {
            snapshot,
            contents,
            cluster_id,
            ..
        } = origin;
        check_version(&contents, &snapshot.name, etcdutl)?;
        replay::prepare(&snapshot, &data_dir.scratch_copy(), etcdutl, data_dir).await?;
        let progress = Following {
            revision: contents.revision,
            time: snapshot.time.and_then(in_whole_seconds).unwrap_or_default(),
            cluster_id: cluster_id.map(String::from).unwrap_or_default(),
            trouble: None,
        };
        tracing::info!("following on from {}", snapshot.name);
        data_dir.adopt_copy_as_standby(progress.clone()).await?;
        self.progress.send_replace(progress);
        Ok(())
    }

    async fn with_etcd<T>(&self, work: impl AsyncFnOnce(Tracker) -> Result<T>) -> Result<T> {
        // This data is to outlast a crash of its node, and etcd's warnings name keys.
        let flags = [flag("unsafe-no-fsync", "false"), flag("log-level", "error")];
        let (etcd, slack) = replay::start(self.etcdutl, &self.data_dir.standby(), &flags).await?;
        let work = async |server: &Server| {
            let player = Player::resume(server.until_leading().await?, slack).await?;
            work(Tracker::new(self, player)).await
        };
        etcd.run(work, |why| refused(NAME, why)).await
    }

    /// What an earlier run has followed, with the last segments applied. `None` if there is no such
    /// data, or if the store has more than it can be brought to.
    pub async fn conclude(&self, target: Target, stop: &mut Stop) -> Result<Option<Origin>> {
        let data_dir = self.data_dir;
        let wanted = self.source.history.read()?.map(String::from);
        let is_wanted = |it: &Following| {
            target == Target::Latest && wanted.as_ref().is_none_or(|id| *id == it.cluster_id)
        };
        let Some(noted) = data_dir.standby_progress().await?.filter(is_wanted) else {
            return Ok(None);
        };
        self.progress.send_replace(noted);
        stop.extend_to(REPLAY_DEADLINE_MINUTES);
        let work = self.with_etcd(async |tracker| {
            let Some((player, reached)) = tracker.catch_up().await? else {
                return Ok(None);
            };
            Ok(Some((player.revision, player.finish().await?, reached)))
        });
        let saved = match stop.guard(work).await {
            Err(Error::Permanent(why)) => {
                // Its data stays, for the next attempt, in case the store does no better.
                tracing::warn!("restoring from the store alone, since: {why}");
                return Ok(None);
            }
            saved => saved?,
        };
        let Some((revision, leases, reached)) = saved else {
            return Ok(None);
        };
        let progress = self.progress.borrow().clone();
        let snapshot = Fetched {
            // The defragmentation has committed all of it. It is only read, so a crash loses nothing.
            file: data_dir.standby().join(backend::DATABASE),
            name: NAME.into(),
            time: progress
                .time
                .parse::<jiff::Timestamp>()
                .ok()
                .map(Into::into),
        };
        let origin = Origin::of(snapshot).await?;
        if origin.contents.revision != revision {
            return Err(Error::Retryable(format!(
                "{NAME} is at revision {} on disk, not at {revision}; check the volume",
                origin.contents.revision
            )));
        }
        Ok(Some(Origin {
            cluster_id: progress.cluster_id.parse::<ClusterId>().ok(),
            reached,
            leases: Some(leases),
            ..origin
        }))
    }
}
