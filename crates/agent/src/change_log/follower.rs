//! Keeps a session going, and bridges with a snapshot what no session can log.

use std::convert::Infallible;
use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use backup::ClusterId;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until};
use transport::{Error, Folder, Result};

use super::buffer::{Buffer, now};
use super::session::{End, Session, call};
use super::{ChangeLogArgs, resume};
use crate::options::Options;
use crate::snapshot::access::Access;
use crate::snapshot::take_into_history;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// An attempt that lasted this long had nothing in common with the failures before it.
const STEADY: Duration = Duration::from_secs(5);
/// A token can go stale between the login and its first use, but not every time.
const MAX_DENIALS: u32 = 3;
/// Between the snapshots that bridge gaps, as each costs the cluster work.
const BRIDGE_INTERVAL: Duration = Duration::from_secs(30);
const SNAPSHOT_RETRY_PAUSE: Duration = Duration::from_secs(5);

pub struct Follower<'a> {
    pub args: &'a ChangeLogArgs,
    pub endpoints: Vec<&'a str>,
    pub options: &'a Options,
    pub cluster_id: ClusterId,
    pub history: Folder,
    pub buffer: &'a Buffer,
}

#[derive(Clone, Copy)]
enum Step {
    Resume,
    Follow,
    /// Go on from a snapshot beyond the log's position, and take one if there is none.
    Bridge,
}

/// What one attempt leaves for the next.
struct Progress {
    step: Step,
    next_bridge: Instant,
    /// The position at which the watch last fell silent.
    silent_at: Option<i64>,
}

impl Follower<'_> {
    /// Returns `Ok` once it is told to stop.
    pub async fn run(&self) -> Result<()> {
        let mut signals = Signals::listen()?;
        let mut progress = Progress {
            step: Step::Resume,
            next_bridge: Instant::now(),
            silent_at: None,
        };
        let (mut pause, mut denials) = (FIRST_PAUSE, 0);
        for endpoint in self.endpoints.iter().cycle() {
            // Read for each attempt, as certificates are renewed in place.
            let access = self.args.access.read(&self.endpoints)?;
            let began = Instant::now();
            let attempt = self.attempt(endpoint, &access, &mut progress, &mut signals);
            let Err(end) = attempt.await;
            self.buffer.detach();
            if began.elapsed() > STEADY {
                (pause, denials) = (FIRST_PAUSE, 0);
            }
            denials = if matches!(end, End::Denied) {
                denials + 1
            } else {
                0
            };
            let position = self.buffer.position();
            match end {
                End::Stopped => break,
                End::Fatal(error) => return Err(error),
                End::Denied if denials == MAX_DENIALS => return Err(access.refusal(endpoint)),
                End::Denied => tracing::warn!("{endpoint} wants a new login"),
                End::Lost(why) => tracing::warn!("cannot follow {endpoint}: {why}"),
                End::Full => tracing::warn!(
                    "has no room for revision {} until the store takes those before it",
                    position + 1
                ),
                End::Silent => {
                    tracing::warn!("{endpoint} does not send revision {}", position + 1);
                    if progress.silent_at.replace(position) == Some(position) {
                        progress.step = Step::Bridge;
                    }
                }
                End::Unloggable(why) => {
                    tracing::warn!("cannot log revision {}, as {why}", position + 1);
                    progress.step = Step::Bridge;
                }
            }
            let wait = async {
                sleep(pause).await;
                self.buffer.until_there_is_room().await;
                Ok(())
            };
            if signals.guard(wait).await.is_err() {
                break;
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Ok(())
    }

    async fn attempt(
        &self,
        endpoint: &str,
        access: &Access,
        progress: &mut Progress,
        signals: &mut Signals,
    ) -> std::result::Result<Infallible, End> {
        if let Step::Resume = progress.step {
            let position = async { Ok(resume::position(&self.history, self.cluster_id).await?) };
            let position = signals.guard(position).await?;
            self.buffer.restart_after(position.unwrap_or_default());
            progress.step = position.map_or(Step::Bridge, |_| Step::Follow);
        }
        if let Step::Bridge = progress.step {
            let newest = signals.guard(async {
                self.buffer.drain().await;
                Ok(resume::newest_snapshot(&self.history, self.cluster_id).await?)
            });
            match newest.await? {
                Some(mark) if mark.revision > self.buffer.position() => {
                    self.buffer.restart_after(mark)
                }
                Some(_) => {
                    return self
                        .bridge(endpoint, access, progress, signals, BRIDGE_INTERVAL)
                        .await;
                }
                None => {
                    return self
                        .bridge(endpoint, access, progress, signals, Duration::ZERO)
                        .await;
                }
            }
            progress.step = Step::Follow;
        }
        let follow = async { self.connect(endpoint, access).await?.follow().await };
        signals.guard(follow).await
    }

    async fn connect<'a>(
        &'a self,
        endpoint: &'a str,
        access: &Access,
    ) -> std::result::Result<Session<'a>, End> {
        Ok(Session {
            endpoint,
            cluster_id: self.cluster_id,
            connection: access.open(endpoint).await?,
            buffer: self.buffer,
        })
    }

    /// Through lost connections, for the time of a snapshot.
    async fn keep_following(
        &self,
        first: Session<'_>,
        access: &Access,
    ) -> std::result::Result<Infallible, End> {
        let Err(mut end) = first.follow().await;
        for endpoint in self.endpoints.iter().cycle() {
            if !matches!(end, End::Lost(_) | End::Denied) || !self.buffer.is_held() {
                break;
            }
            self.buffer.detach();
            sleep(LONGEST_PAUSE).await;
            let Err(next) = async { self.connect(endpoint, access).await?.follow().await }.await;
            end = next;
        }
        Err(end)
    }

    /// Follows from the current revision while it takes a snapshot, since etcd may have compacted
    /// that revision away by the end. The next snapshot waits for `interval`.
    async fn bridge(
        &self,
        endpoint: &str,
        access: &Access,
        progress: &mut Progress,
        signals: &mut Signals,
        interval: Duration,
    ) -> std::result::Result<Infallible, End> {
        let start = signals.guard(async {
            sleep_until(progress.next_bridge).await;
            let session = self.connect(endpoint, access).await?;
            let members = call(session.connection.client().member_list()).await?;
            Ok((session.read_mark().await?, members, session))
        });
        let (current, members, session) = start.await?;
        let voters = members.members().iter().filter(|it| !it.is_learner());
        let urls = voters.filter_map(|it| Some(it.client_urls().first()?.as_str()));
        // The members' own URLs may be out of this Pod's reach.
        let urls: Vec<_> = urls.chain([endpoint]).collect();

        let stored = self.buffer.mark();
        self.buffer.restart_after(current);
        // A restore of the latest revision refuses a history whose log goes on beyond a gap.
        self.buffer.set_held(true);
        let name = format!("log-{}-{:04x}", now(), fastrand::u16(..));
        tracing::info!("taking the snapshot {name} for the log to go on from");
        let (mut following, mut ended) = (pin!(self.keep_following(session, access)), None);
        // Not guarded: it hears the signal too, and has an upload to abort.
        let taken = tokio::select! {
            taken = take_into_history(&name, &urls, access, &self.args.store, self.options) => taken,
            never = async {
                ended = Some((&mut following).await);
                pending().await
            } => never,
        };
        if let Err(error) = taken {
            self.buffer.restart_after(stored);
            progress.next_bridge = Instant::now() + SNAPSHOT_RETRY_PAUSE;
            return Err(error.into());
        }
        self.buffer.set_held(false);
        (progress.step, progress.next_bridge) = (Step::Follow, Instant::now() + interval);
        match ended {
            Some(ended) => ended,
            None => signals.guard(following).await,
        }
    }
}

struct Signals([Signal; 2]);

impl Signals {
    fn listen() -> Result<Self> {
        let listen = |kind| {
            signal(kind).map_err(|e| Error::Retryable(format!("cannot listen for signals: {e}")))
        };
        let kinds = [SignalKind::terminate(), SignalKind::interrupt()];
        Ok(Self([listen(kinds[0])?, listen(kinds[1])?]))
    }

    /// A signal that came earlier counts too.
    async fn guard<T>(
        &mut self,
        work: impl Future<Output = std::result::Result<T, End>>,
    ) -> std::result::Result<T, End> {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            biased;
            _ = terminate.recv() => Err(End::Stopped),
            _ = interrupt.recv() => Err(End::Stopped),
            outcome = work => outcome,
        }
    }
}
