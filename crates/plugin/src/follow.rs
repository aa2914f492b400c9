//! Shows what the operator does about a request, until that is done.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use api::{EtcdCluster, Phase};
use k8s_openapi::api::core::v1::Event;
use kube::ResourceExt;

use crate::args::Wait;
use crate::operator::Operator;
use crate::output::span;
use crate::target::{Target, message, phase, reported};
use crate::terminal::tell;

const POLL: Duration = Duration::from_millis(500);
/// The API server may itself depend on this etcd, and so be away for a while.
const MOST_OUTAGE: Duration = Duration::from_secs(120);

pub enum Progress<T> {
    Waiting(String),
    Done(T),
    Failed(String),
}

pub struct Follower<'a> {
    target: &'a Target<'a>,
    timeout: Duration,
    began: Instant,
    known: BTreeSet<String>,
    /// The cluster's Events since the request.
    events: Vec<Event>,
}

impl<'a> Follower<'a> {
    /// To be called before the request is made, so that none of its Events is taken for an old one.
    pub async fn start(target: &'a Target<'a>, wait: &Wait) -> Self {
        let (operator, old) = tokio::join!(Operator::find(target.kube), target.events());
        if let Some(stopped) = operator.filter(|it| !it.is_running()) {
            tell(format!(
                "warning: the operator (Deployment {}) has no ready Pod, and nothing happens until it has",
                stopped.name()
            ));
        }
        Self {
            target,
            timeout: wait.timeout,
            began: Instant::now(),
            known: old.iter().flatten().map(ResourceExt::name_any).collect(),
            events: Vec::new(),
        }
    }

    fn tell(&self, text: &str) {
        tell(format!(
            "{:>5}  {text}",
            span(self.began.elapsed().as_secs())
        ));
    }

    /// An error from `look` is a failed read, and is tried again.
    pub async fn until<T>(
        &mut self,
        mut look: impl AsyncFnMut(&[Event]) -> Result<Progress<T>>,
    ) -> Result<T> {
        let (mut said, mut last_answer) = (String::new(), Instant::now());
        loop {
            let progress = look(&self.events).await;
            self.show_events().await;
            if progress.is_ok() {
                last_answer = Instant::now();
            }
            let awaited = match progress {
                Ok(Progress::Done(value)) => return Ok(value),
                Ok(Progress::Failed(why)) => bail!(why),
                Ok(Progress::Waiting(what)) => what,
                Err(error) if last_answer.elapsed() < MOST_OUTAGE => format!("{error:#}"),
                Err(error) => {
                    return Err(error.context("the request stands, but cannot be followed"));
                }
            };
            if awaited != said && !awaited.is_empty() {
                self.tell(&awaited);
                said = awaited;
            }
            if !self.timeout.is_zero() && self.began.elapsed() >= self.timeout {
                bail!(
                    "not done after {}. The request stands; follow it with: {}",
                    span(self.timeout.as_secs()),
                    self.target.command("status")
                );
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn show_events(&mut self) {
        for event in self.target.events().await.unwrap_or_default() {
            if self.known.insert(event.name_any()) {
                self.tell(event.message.as_deref().unwrap_or_default());
                self.events.push(event);
            }
        }
    }

    /// Until the cluster is Running, and `has_arrived` says that this is not a report from before.
    pub async fn until_running(
        &mut self,
        has_arrived: impl AsyncFn(&EtcdCluster) -> Result<bool>,
    ) -> Result<EtcdCluster> {
        let Target { kube, name, .. } = self.target;
        let mut blocked_since = None;
        self.until(async |_| {
            let Some(cluster) = kube.find::<EtcdCluster>(name).await? else {
                return Ok(Progress::Failed(format!("{name} has been deleted")));
            };
            let (phase, said) = (phase(&cluster), message(&reported(&cluster).conditions));
            // The request itself may be what lifts a block.
            let is_stuck = matches!(
                phase,
                Some(Phase::Blocked | Phase::Suspended | Phase::Paused)
            );
            blocked_since = is_stuck.then(|| blocked_since.unwrap_or_else(Instant::now));
            Ok(match phase {
                Some(Phase::Running) if has_arrived(&cluster).await? => Progress::Done(cluster),
                Some(phase) if blocked_since.is_some_and(|it| it.elapsed().as_secs() >= 30) => {
                    Progress::Failed(format!("the request stands, but {name} is {phase}: {said}"))
                }
                Some(Phase::Running) if reported(&cluster).maintenance.is_some() => {
                    Progress::Waiting(said)
                }
                Some(Phase::Running) | None => Progress::Waiting("waiting for the operator".into()),
                // It says nothing that the Events do not.
                Some(_) if said.starts_with(plan::WORKING_TOWARDS) => {
                    Progress::Waiting(String::new())
                }
                Some(_) => Progress::Waiting(said),
            })
        })
        .await
    }
}

/// Where an EtcdSnapshot, an EtcdDefrag, an EtcdRecovery or an EtcdKeyRestore stands. All report alike.
pub async fn task<K: crate::kubernetes::Object>(
    target: &Target<'_>,
    name: &str,
) -> Result<Progress<K>> {
    let described = target.kube.describe::<K>(name);
    let Some(object) = target.kube.find::<K>(name).await? else {
        return Ok(Progress::Failed(format!("{described} has been deleted")));
    };
    let status = serde_json::to_value(&object)?["status"].take();
    let conditions: Vec<_> =
        serde_json::from_value(status["conditions"].clone()).unwrap_or_default();
    Ok(match status["phase"].as_str() {
        Some("Complete") => Progress::Done(object),
        Some("Failed") => Progress::Failed(format!("{described} failed: {}", message(&conditions))),
        _ => Progress::Waiting(message(&conditions)),
    })
}
