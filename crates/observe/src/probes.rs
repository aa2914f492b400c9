//! Asks each member's etcd how it is.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use api::{Id, names};
use futures::future::join_all;
use membership::{Access, Connection, Error, Member, Status};
use plan::{Accounts, Credentials, Endpoint, Entry, Lockout, Outside, OutsideView, PodView, Probe};

use crate::accounts::AccountReader;
use crate::session::{Asked, Session};

/// One connection per Pod, and per URL of a member that others run, kept between observations.
#[derive(Default)]
pub struct Probes {
    links: BTreeMap<Endpoint, Link>,
    session: Session,
    /// For the URLs, which may have other CAs and other tokens.
    outside_session: Session,
    /// Those of the last observation, so that at rest all members are asked at once.
    urls: BTreeSet<String>,
    pub(crate) accounts: AccountReader,
    /// Where to dial each Pod from outside the cluster's network.
    pub detours: BTreeMap<String, SocketAddr>,
}

struct Link {
    url: String,
    /// None for a member that others run.
    epoch: Option<u32>,
    connection: Connection,
    /// Each member has a token of its own, since their keys differ while the key is being replaced.
    access: Access,
}

#[derive(Default)]
pub(crate) struct Answers {
    pub probes: BTreeMap<Endpoint, Probe>,
    pub denials: BTreeSet<Endpoint>,
    pub accounts: Option<Arc<Accounts>>,
    pub lockout: Option<Lockout>,
    pub outside: OutsideView,
}

impl Probes {
    pub fn connection(&self, member: &Endpoint) -> Option<&Connection> {
        self.links.get(member).map(|link| &link.connection)
    }

    pub(crate) async fn ask(
        &mut self,
        pods: &[Arc<PodView>],
        credentials: Credentials,
        outside: Option<&Outside>,
    ) -> Answers {
        self.session.update(credentials);
        self.outside_session
            .update(outside.map(|it| it.credentials.clone()).unwrap_or_default());
        self.connect(pods).await;
        self.urls.retain(|_| outside.is_some());
        let mut answers = self.ask_and_log_in().await;
        // The endpoints lead to the member list, and that to each member.
        for _ in 0..2 {
            let urls = outside
                .map(|it| it.urls(&answers.probes))
                .unwrap_or_default();
            let has_new = !urls.is_subset(&self.urls);
            self.urls = urls;
            if has_new {
                answers = self.ask_and_log_in().await;
            }
        }
        answers.lockout = self.session.lockout.filter(|_| answers.accounts.is_none());
        answers.outside.issues_jwts = self.outside_session.has_jwt;
        answers.outside.objection = objection(outside, &answers).await;
        // A silent connection may be one whose other end is gone without a word, and one that
        // is locked out may have been made with a certificate that has since been replaced.
        let is_open =
            |name: &Endpoint| answers.probes.contains_key(name) || answers.denials.contains(name);
        let is_locked_out = |name: &Endpoint| {
            if name.url().is_some() {
                self.outside_session.lockout.is_some()
            } else {
                answers.lockout.is_some()
            }
        };
        self.links
            .retain(|name, _| is_open(name) && !is_locked_out(name));
        answers
    }

    /// Drops the answers of others' members that `refusal` objects to, and the connections to them,
    /// so that no request can follow.
    pub(crate) fn disregard(
        &mut self,
        answers: &mut Answers,
        refusal: impl Fn(&Probe) -> Option<String>,
    ) {
        let outside = answers
            .probes
            .iter()
            .filter(|(name, _)| name.url().is_some());
        let refused =
            Vec::from_iter(outside.filter_map(|(name, probe)| {
                Some((name.clone(), probe.cluster_id, refusal(probe)?))
            }));
        for (name, cluster_id, why) in refused {
            self.links.remove(&name);
            answers.probes.remove(&name);
            answers.accounts.take_if(|it| it.cluster_id == cluster_id);
            answers
                .outside
                .silences
                .insert(name.to_string(), why.clone());
            answers.outside.refusal = Some(why);
        }
    }

    async fn ask_and_log_in(&mut self) -> Answers {
        let unopened = self.connect_outside().await;
        let mut answers = self.ask_all().await;
        // A learner asks for a token, and cannot give one. Our first has only others to turn to.
        if self.log_in(&answers, true).await {
            answers = self.ask_all().await;
        }
        if self.log_in(&answers, false).await {
            answers = self.ask_all().await;
        }
        let refusal = match self.outside_session.lockout {
            Some(Lockout::WrongPassword) => "it refuses the root password",
            _ => "it has auth on, and the operator has not logged in",
        };
        let denials = answers
            .denials
            .iter()
            .filter_map(Endpoint::url)
            .map(|url| (url.into(), refusal.into()));
        answers
            .outside
            .silences
            .extend(unopened.into_iter().chain(denials));
        answers
    }

    /// Returns whether those that asked for a login, among our Pods or the URLs, may now answer.
    async fn log_in(&mut self, answers: &Answers, is_outside: bool) -> bool {
        let session = if is_outside {
            &mut self.outside_session
        } else {
            &mut self.session
        };
        let is_its = |name: &&Endpoint| name.url().is_some() == is_outside;
        let links = self.links.iter().filter(|(name, _)| is_its(name));
        let all = Vec::from_iter(links.map(|(_, link)| &link.access));
        if !answers.denials.iter().any(|name| is_its(&name)) {
            session.lockout = None;
            // etcd holds a call until its log has reached the token's index, which after a
            // recovery it may never do.
            if !answers.probes.keys().any(|name| is_its(&name)) {
                session.forget_tokens(&all);
            }
            return false;
        }
        let in_quorum = answers
            .probes
            .iter()
            .filter(|(_, probe)| probe.member_list.is_some())
            .map(|(name, _)| name);
        let able = answers
            .denials
            .iter()
            .filter(is_its)
            .chain(in_quorum.max_by_key(is_its));
        let members = Vec::from_iter(able.filter_map(|name| {
            let link = self.links.get(name)?;
            let is_its = is_its(&name);
            Some(Asked {
                connection: &link.connection,
                access: is_its.then_some(&link.access),
                is_denying: answers.denials.contains(name),
            })
        }));
        session.log_in(&members, &all).await
    }

    async fn ask_all(&mut self) -> Answers {
        let mut answers = Answers::default();
        let replies = join_all(self.links.values().map(|link| link.connection.probe())).await;
        for ((name, link), reply) in self.links.iter().zip(replies) {
            if let Some(error) = &reply.error {
                tracing::debug!(pod = %name, %error, "probe failed");
            }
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
            match reply.error {
                Some(Error::Denied(_)) => _ = answers.denials.insert(name.clone()),
                Some(Error::Unanswered(why) | Error::Refused(why)) if name.url().is_some() => {
                    _ = answers.outside.silences.insert(name.to_string(), why)
                }
                _ => {}
            }
        }
        // Members from before a recovery may still answer.
        let in_quorum = answers
            .probes
            .iter()
            .filter(|(_, probe)| probe.member_list.is_some());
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
                Err(error) => tracing::debug!(pod = %name, %error, "cannot read the users"),
            }
        }
        answers
    }

    /// Pods are dialled by address: looking a name up before it exists gets "no such name" cached.
    async fn connect(&mut self, pods: &[Arc<PodView>]) {
        let mut old =
            BTreeMap::from_iter(self.links.extract_if(.., |name, _| name.pod().is_some()));
        for pod in pods.iter().filter(|pod| pod.running_since.is_some()) {
            let ip = pod.ip.as_ref().and_then(|ip| ip.parse::<IpAddr>().ok());
            let Some((ip, identity)) = ip.zip(pod.meta.identity()) else {
                continue;
            };
            let address = SocketAddr::new(ip, names::CLIENT_PORT);
            let address = *self.detours.get(&pod.meta.name).unwrap_or(&address);
            let url = names::with_tls(format!("http://{address}"), pod.trust.serves_clients);
            let endpoint = Endpoint::Pod(pod.meta.name.clone());
            let (connection, access) = match old.remove(&endpoint).filter(|link| link.url == url) {
                Some(link) => (Ok(link.connection), link.access),
                None => {
                    let access = self.session.access.fork();
                    (
                        Connection::open_with(&url, Some(identity.host()), &access).await,
                        access,
                    )
                }
            };
            if let Ok(connection) = connection {
                let epoch = Some(identity.epoch);
                self.links.insert(
                    endpoint,
                    Link {
                        url,
                        epoch,
                        connection,
                        access,
                    },
                );
            }
        }
    }

    /// Returns the URLs that cannot even be dialled, and why.
    async fn connect_outside(&mut self) -> Vec<(String, String)> {
        self.links
            .retain(|name, _| name.url().is_none_or(|url| self.urls.contains(url)));
        let mut unopened = Vec::new();
        for url in &self.urls {
            let endpoint = Endpoint::Url(url.clone());
            if self.links.contains_key(&endpoint) {
                continue;
            }
            let access = self.outside_session.access.fork();
            match Connection::open_with(url, None, &access).await {
                Ok(connection) => {
                    _ = self.links.insert(
                        endpoint,
                        Link {
                            url: url.clone(),
                            epoch: None,
                            connection,
                            access,
                        },
                    )
                }
                Err(error) => unopened.push((url.clone(), error.to_string())),
            }
        }
        unopened
    }
}

async fn objection(outside: Option<&Outside>, answers: &Answers) -> Option<(String, String)> {
    let (authorities, identity) = outside?.peer_trial.as_ref()?;
    let (_, member_list) = answers
        .probes
        .iter()
        .filter_map(|(key, it)| Some((key, it.member_list.as_ref()?)))
        .find(|(key, _)| key.url().is_some())?;
    let ask = async |entry: &Entry| {
        let why = membership::peer_objection(&entry.peer_url, authorities, identity).await?;
        Some((entry.peer_url.clone(), why))
    };
    let voters = Vec::from_iter(
        member_list
            .iter()
            .filter(|it| !it.learner && it.peer_url.starts_with("https:"))
            .map(ask),
    );
    join_all(voters).await.into_iter().flatten().min()
}

fn convert(status: &Status, members: Option<Vec<Member>>) -> Option<Probe> {
    let entry = |member: &Member| Entry {
        id: Id(member.id()),
        peer_url: member.peer_urls().first().cloned().unwrap_or_default(),
        name: member.name().into(),
        more_peer_urls: member.peer_urls().iter().skip(1).cloned().collect(),
        client_urls: member.client_urls().into(),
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
        member_list: members.map(|members| members.iter().map(entry).collect()),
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

fn minor(version: &str) -> Option<api::Minor> {
    api::Version::parse(version).map(api::Version::minor)
}
