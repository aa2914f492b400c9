//! Asks each member's etcd how it is.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use api::{Id, names};
use futures::future::join_all;
use membership::{Connection, Member, Status};
use plan::{Entry, PodView, Probe};

/// One connection per Pod, kept between looks.
#[derive(Default)]
pub struct Probes {
    links: BTreeMap<String, Link>,
}

struct Link {
    address: SocketAddr,
    connection: Connection,
}

impl Probes {
    pub fn connection(&self, pod: &str) -> Option<&Connection> {
        self.links.get(pod).map(|link| &link.connection)
    }

    pub(crate) async fn ask(&mut self, pods: &[Arc<PodView>]) -> BTreeMap<String, Probe> {
        self.connect(pods).await;
        let answers = join_all(self.links.iter().map(ask)).await;
        let mut probes = BTreeMap::new();
        for (name, probe, is_learner) in answers.into_iter().flatten() {
            // A learner is asked again, to see whether it has reached what the voters just said.
            let again = if is_learner {
                self.links[name].connection.status().await.ok()
            } else {
                None
            };
            probes.insert(
                name.clone(),
                again
                    .and_then(|status| convert(&status, None))
                    .unwrap_or(probe),
            );
        }
        // A silent connection may be one whose other end is gone without a word.
        self.links.retain(|name, _| probes.contains_key(name));
        probes
    }

    /// Pods are dialled by address: looking a name up before it exists gets "no such name" cached.
    async fn connect(&mut self, pods: &[Arc<PodView>]) {
        let mut old = std::mem::take(&mut self.links);
        for pod in pods
            .iter()
            .filter(|pod| pod.running_since.is_some() && pod.meta.identity.is_some())
        {
            let Some(ip) = pod.ip.as_ref().and_then(|ip| ip.parse::<IpAddr>().ok()) else {
                continue;
            };
            let address = SocketAddr::new(ip, names::CLIENT_PORT);
            let connection = match old
                .remove(&pod.meta.name)
                .filter(|link| link.address == address)
            {
                Some(link) => Ok(link.connection),
                None => Connection::open(&format!("http://{address}")).await,
            };
            if let Ok(connection) = connection {
                self.links.insert(
                    pod.meta.name.clone(),
                    Link {
                        address,
                        connection,
                    },
                );
            }
        }
    }
}

async fn ask<'a>((name, link): (&'a String, &Link)) -> Option<(&'a String, Probe, bool)> {
    let note = |error: &membership::Error| tracing::debug!(pod = name, %error, "probe failed");
    let status = link.connection.status().await.inspect_err(note).ok()?;
    let members = match status.is_learner() {
        true => None,
        false => link
            .connection
            .current_members()
            .await
            .inspect_err(note)
            .ok(),
    };
    Some((name, convert(&status, members)?, status.is_learner()))
}

fn convert(status: &Status, members: Option<Vec<Member>>) -> Option<Probe> {
    let entry = |member: &Member| Entry {
        id: Id(member.id()),
        peer_url: member.peer_urls().first().cloned().unwrap_or_default(),
        learner: member.is_learner(),
        started: !member.client_urls().is_empty(),
    };
    let header = status.header()?;
    Some(Probe {
        cluster_id: Id(header.cluster_id()),
        member_id: Id(header.member_id()),
        version: status.version().into(),
        leader: (status.leader() != 0).then(|| Id(status.leader())),
        commit_index: status.raft_index(),
        applied_index: status.raft_applied_index(),
        out_of_space: status
            .errors()
            .iter()
            .any(|alarm| alarm.contains("NOSPACE")),
        revision: header.revision(),
        database_bytes: status.db_size(),
        corrupt_alarms: status
            .errors()
            .iter()
            .filter_map(|alarm| corrupt_member(alarm))
            .collect(),
        roster: members.map(|members| members.iter().map(entry).collect()),
    })
}

/// Alarms come as text, such as `memberID:42 alarm:CORRUPT`. An ID of 0 is left out.
fn corrupt_member(alarm: &str) -> Option<Id> {
    let mut words = alarm.split([' ', ':']).filter(|word| !word.is_empty());
    let id = words.find_map(|word| word.parse().ok());
    alarm.contains("CORRUPT").then(|| Id(id.unwrap_or(0)))
}
