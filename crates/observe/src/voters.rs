//! Reads from the members' logs, in the background, which voters each counts.

use std::sync::Arc;
use std::time::Duration;

use api::Id;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::LogParams;
use membership::Connection;
use plan::{Counted, Endpoint, PodView, ReadVoters, VoterReading};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::{Probes, bounded};

/// Room for all that etcd logs while it starts.
const TAIL_LINES: i64 = 1000;
/// For a line to get from each member to its kubelet.
const LOGGING: Duration = Duration::from_secs(1);
/// Each log is held whole, and a new operator reads those of every member.
static UNHURRIED: Semaphore = Semaphore::const_new(4);

#[derive(Default)]
pub struct VoterReader {
    /// At most one. It is cancelled when this is dropped.
    under_way: JoinSet<Vec<VoterReading>>,
    is_awaited: bool,
    finished: Vec<VoterReading>,
}

impl VoterReader {
    pub fn start(
        &mut self,
        requests: &[ReadVoters],
        pods: &[Arc<PodView>],
        api: Api<Pod>,
        probes: &Probes,
    ) {
        let is_awaited = requests.iter().any(|it| it.is_awaited);
        let is_busy = !self.under_way.is_empty() && (self.is_awaited || !is_awaited);
        if requests.is_empty() || is_busy {
            return;
        }
        let blank = |request: &ReadVoters| {
            let pod = pods.iter().find(|pod| pod.meta.name == request.member)?;
            let reading = VoterReading {
                pod_uid: pod.meta.uid.clone(),
                running_since: pod.running_since?,
                at: Timestamp::now(),
                listed: request.listed.clone(),
                counted: Counted::NotLogged,
            };
            Some((request.member.clone(), reading))
        };
        let readings = requests.iter().filter_map(blank).collect();
        let mut in_quorum = requests.iter().filter(|it| it.listed.is_some());
        let connection =
            in_quorum.find_map(|it| probes.connection(&Endpoint::Pod(it.member.clone())));
        let work = read_all(api, readings, connection.cloned());
        (self.under_way, self.is_awaited) = (JoinSet::new(), is_awaited);
        self.under_way.spawn(async move {
            let _place = match is_awaited {
                true => None,
                false => UNHURRIED.acquire().await.ok(),
            };
            work.await
        });
    }

    /// The last two of each process that still runs, oldest first.
    pub fn latest(&mut self, pods: &[Arc<PodView>]) -> Vec<VoterReading> {
        let process = |it: &VoterReading| (it.pod_uid.clone(), it.running_since);
        for new in self
            .under_way
            .try_join_next()
            .into_iter()
            .flatten()
            .flatten()
        {
            let earlier = self
                .finished
                .extract_if(.., |old| process(old) == process(&new));
            let last = earlier.last();
            self.finished.extend(last.into_iter().chain([new]));
        }
        self.finished.retain(|it| {
            pods.iter().any(|pod| {
                pod.meta.uid == it.pod_uid && pod.running_since == Some(it.running_since)
            })
        });
        self.finished.clone()
    }
}

/// A member that has run for long has the line far back or rotated away, and is made to repeat it.
async fn read_all(
    api: Api<Pod>,
    mut readings: Vec<(String, VoterReading)>,
    connection: Option<Connection>,
) -> Vec<VoterReading> {
    let is_blank = |reading: &VoterReading| reading.counted == Counted::NotLogged;
    join_all(readings.iter_mut().map(|(pod, it)| read(&api, pod, it))).await;
    if let Some(connection) = connection.filter(|_| readings.iter().any(|(_, it)| is_blank(it))) {
        let asked = connection.log_voters().await;
        tokio::time::sleep(LOGGING).await;
        for (pod, reading) in readings.iter_mut().filter(|(_, it)| is_blank(it)) {
            match &asked {
                Ok(()) => read(&api, pod, reading).await,
                Err(error) => reading.counted = Counted::Unreadable(format!("etcd says: {error}")),
            }
        }
    }
    readings.into_iter().map(|(_, reading)| reading).collect()
}

async fn read(api: &Api<Pod>, pod: &str, reading: &mut VoterReading) {
    let params = LogParams {
        container: Some(plan::ETCD_CONTAINER.into()),
        tail_lines: Some(TAIL_LINES),
        ..LogParams::default()
    };
    reading.at = Timestamp::now();
    reading.counted = match bounded(api.logs(pod, &params)).await {
        Ok(log) => membership::voters_in(&log).map_or(Counted::NotLogged, |voters| {
            Counted::Voters(voters.into_iter().map(Id).collect())
        }),
        Err(error) => Counted::Unreadable(error.words()),
    };
}
