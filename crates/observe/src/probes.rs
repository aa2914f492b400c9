//! Asks each member's etcd how it is.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use api::{Id, names};
use futures::future::join_all;
use membership::{Connection, Error, Member, Status};
use plan::{Accounts, Credentials, Entry, Lockout, PodView, Probe};

use crate::Key;
use crate::accounts::AccountReader;
use crate::session::Session;

/// One connection per Pod, kept between looks.
#[derive(Default)]
pub struct Probes {
    links: BTreeMap<String, Link>,
    session: Session,
    accounts: AccountReader,
}

struct Link {
    url: String,
    epoch: u32,
    connection: Connection,
}

#[derive(Default)]
pub(crate) struct Answers {
    pub probes: BTreeMap<String, Probe>,
    pub denials: BTreeSet<String>,
    pub accounts: Option<Arc<Accounts>>,
    pub lockout: Option<Lockout>,
}

impl Probes {
    pub fn connection(&self, pod: &str) -> Option<&Connection> {
        self.links.get(pod).map(|link| &link.connection)
    }

    pub(crate) async fn ask(
        &mut self,
        key: &Key,
        pods: &[Arc<PodView>],
        credentials: Credentials,
    ) -> Answers {
        self.session.update(credentials);
        self.connect(key, pods).await;
        let mut answers = self.ask_all().await;
        if answers.denials.is_empty() {
            self.session.lockout = None;
            // etcd holds a call until its log has reached the token's index, which after a
            // recovery it may never do.
            if answers.probes.is_empty() {
                self.session.access.set_token(None);
            }
        } else {
            // A learner asks for a token, and cannot give one.
            let in_quorum = answers
                .probes
                .iter()
                .filter(|(_, probe)| probe.roster.is_some())
                .map(|(name, _)| name);
            let able = answers.denials.iter().chain(in_quorum.take(1));
            let members = Vec::from_iter(able.filter_map(|name| self.connection(name).cloned()));
            if self.session.log_in(&members).await {
                answers = self.ask_all().await;
            }
        }
        answers.lockout = self.session.lockout.filter(|_| answers.accounts.is_none());
        // A silent connection may be one whose other end is gone without a word, and one that
        // is locked out may have been made with a certificate that has since been replaced.
        let is_open =
            |name: &String| answers.probes.contains_key(name) || answers.denials.contains(name);
        self.links
            .retain(|name, _| is_open(name) && answers.lockout.is_none());
        answers
    }

    async fn ask_all(&mut self) -> Answers {
        let mut answers = Answers::default();
        let replies = join_all(self.links.iter().map(|(name, link)| ask(name, link))).await;
        for ((name, link), reply) in self.links.iter().zip(replies) {
            // A learner is asked again, to see whether it has reached what the voters just said.
            let again = match &reply.status {
                Some(status) if status.is_learner() => link.connection.status().await.ok(),
                _ => None,
            };
            let probe = again
                .or(reply.status)
                .and_then(|status| convert(&status, reply.members));
            answers
                .probes
                .extend(probe.map(|probe| (name.clone(), probe)));
            answers
                .denials
                .extend(reply.is_denied.then(|| name.clone()));
        }
        // Members from before a recovery may still answer.
        let in_quorum = answers
            .probes
            .iter()
            .filter(|(_, probe)| probe.roster.is_some());
        if let Some((name, probe)) = in_quorum.max_by_key(|(name, _)| self.links[*name].epoch) {
            match self
                .accounts
                .read(
                    &self.links[name].connection,
                    probe.cluster_id,
                    &self.session.credentials,
                )
                .await
            {
                Ok(accounts) => answers.accounts = Some(accounts),
                Err(Error::Denied(_)) => _ = answers.denials.insert(name.clone()),
                Err(error) => tracing::debug!(pod = name, %error, "cannot read the users"),
            }
        }
        answers
    }

    /// Pods are dialled by address: looking a name up before it exists gets "no such name" cached.
    async fn connect(&mut self, key: &Key, pods: &[Arc<PodView>]) {
        let mut old = std::mem::take(&mut self.links);
        for pod in pods
            .iter()
            .filter(|pod| pod.running_since.is_some() && pod.meta.identity.is_some())
        {
            let Some(ip) = pod.ip.as_ref().and_then(|ip| ip.parse::<IpAddr>().ok()) else {
                continue;
            };
            let address = SocketAddr::new(ip, names::CLIENT_PORT);
            let url = names::with_tls(format!("http://{address}"), pod.trust.serves_clients);
            let host = format!("{}.{}.{}.svc", pod.meta.name, key.name, key.namespace);
            let connection = match old.remove(&pod.meta.name).filter(|link| link.url == url) {
                Some(link) => Ok(link.connection),
                None => Connection::open_with(&url, Some(&host), &self.session.access).await,
            };
            if let Ok(connection) = connection {
                let epoch = pod.meta.identity().map_or(0, |it| it.epoch);
                self.links.insert(
                    pod.meta.name.clone(),
                    Link {
                        url,
                        epoch,
                        connection,
                    },
                );
            }
        }
    }
}

#[derive(Default)]
struct Reply {
    status: Option<Status>,
    members: Option<Vec<Member>>,
    is_denied: bool,
}

async fn ask(name: &str, link: &Link) -> Reply {
    let mut reply = Reply::default();
    let calls = async {
        if !reply
            .status
            .insert(link.connection.status().await?)
            .is_learner()
        {
            reply.members = Some(link.connection.current_members().await?);
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = calls.await {
        tracing::debug!(pod = name, %error, "probe failed");
        reply.is_denied = matches!(error, Error::Denied(_));
    }
    reply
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
        revision: header.revision(),
        database_bytes: status.db_size(),
        used_bytes: status.raft_used_db_size(),
        quota_bytes: Some(status.db_size_quota()).filter(|it| *it > 0),
        storage_version: minor(status.storage_version()),
        downgrade: status
            .downgrade_info()
            .filter(|it| it.enabled())
            .and_then(|it| minor(it.target_version())),
        space_alarms: blamed(status, "NOSPACE"),
        corrupt_alarms: blamed(status, "CORRUPT"),
        roster: members.map(|members| members.iter().map(entry).collect()),
    })
}

/// Alarms come as text, such as `memberID:42 alarm:CORRUPT`. An ID of 0 is left out.
fn blamed(status: &Status, kind: &str) -> Vec<Id> {
    let member = |alarm: &String| {
        Id(alarm
            .split([' ', ':'])
            .find_map(|word| word.parse().ok())
            .unwrap_or(0))
    };
    status
        .errors()
        .iter()
        .filter(|alarm| alarm.contains(kind))
        .map(member)
        .collect()
}

fn minor(version: &str) -> Option<plan::Minor> {
    api::Version::parse(version).map(api::Version::minor)
}
