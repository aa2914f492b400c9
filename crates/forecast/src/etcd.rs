//! etcd, for a forecast: it takes every call, and a member with a new Pod is well at once. One
//! that is down now stays down until it gets a new Pod.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use api::{ExternalMemberStatus, Id, Identity, Minor, State, Version, names};
use k8s_openapi::jiff::Timestamp;
use plan::{
    AccountChange, Accounts, Action, Call, Counted, Defragmentation, Disruptive, Endpoint, Entry,
    Object, Observed, PodView, Probe, Request, VoterReading,
};

use super::store;

/// A Pod that is younger, and has no trouble, is taken to be starting.
const START_SECONDS: i64 = 120;
/// Past the end of its grace period, a Pod's node may be lost.
const STOP_SECONDS: i64 = 30;

#[derive(Default)]
pub struct Etcd {
    id: Option<Id>,
    pub member_list: Vec<Entry>,
    pub leader: Option<Id>,
    downgrade: Option<Minor>,
    /// The version that each Pod's etcd runs, if it does.
    running: BTreeMap<String, String>,
    /// Those that run, and cannot reach a quorum.
    cut_off: BTreeSet<Endpoint>,
    /// The members that others run stay as the operator last saw them.
    externals: Vec<ExternalMemberStatus>,
    /// A real answer, for the sizes and the alarms.
    sample: Option<Probe>,
    /// As each member has answered. After a restart, the planner goes by its settings.
    quotas: BTreeMap<Endpoint, i64>,
    /// Their databases are as small as the part of the sample that is in use.
    defragmented: BTreeSet<Endpoint>,
    accounts: Option<Accounts>,
}

impl Etcd {
    /// It also lets the Pods that are stopping or starting finish that.
    pub fn of(seen: &mut Observed) -> Self {
        let sample = seen
            .probes
            .values()
            .max_by_key(|it| (it.member_list.is_some(), it.commit_index));
        let volumes = seen.objects.volumes.iter().map(|it| &it.meta);
        let metas = volumes.chain(seen.objects.members.iter().map(|it| &it.meta));
        let is_member = |it: &&Identity| (State::Sealed..=State::Leaving).contains(&it.state);
        let mut stored = Vec::from_iter(metas.filter_map(|it| it.identity()).filter(is_member));
        let epoch = stored.iter().map(|it| it.epoch).max();
        stored.retain(|it| Some(it.epoch) == epoch);
        let remembered = stored
            .iter()
            .filter_map(|it| Some((it.member_id?, voter(it.member_id?, &it.peer_url))));
        let reported = seen
            .cluster
            .as_deref()
            .and_then(|it| it.status.clone())
            .unwrap_or_default();
        let others = reported.external_members.iter().filter_map(|it| {
            let id = Id::typed(&it.member_id)?;
            Some((
                id,
                Entry {
                    name: it.name.clone(),
                    client_urls: it.client_urls.clone(),
                    learner: !it.is_voter,
                    ..voter(id, &it.peer_url)
                },
            ))
        });
        let shared_id =
            Id::typed(&reported.cluster_id).filter(|_| !reported.external_members.is_empty());
        let mut etcd = Self {
            id: stored
                .iter()
                .find_map(|it| it.cluster_id)
                .or(sample.map(|it| it.cluster_id))
                .or(shared_id),
            member_list: match sample.and_then(|it| it.member_list.as_deref()) {
                Some(member_list) => member_list.into(),
                None => BTreeMap::from_iter(remembered.chain(others))
                    .into_values()
                    .collect(),
            },
            leader: sample.and_then(|it| it.leader),
            downgrade: seen.probes.values().find_map(|it| it.downgrade),
            running: seen
                .probes
                .iter()
                .filter_map(|(at, it)| Some((at.pod()?.into(), it.version.clone())))
                .collect(),
            cut_off: seen
                .probes
                .iter()
                .filter(|(_, it)| it.member_list.is_none())
                .map(|(name, _)| name.clone())
                .collect(),
            externals: reported.external_members,
            sample: sample.cloned(),
            quotas: seen
                .probes
                .iter()
                .filter_map(|(at, it)| Some((at.clone(), it.quota_bytes?)))
                .collect(),
            defragmented: BTreeSet::new(),
            accounts: seen.accounts.as_deref().cloned(),
        };
        let (now, pods) = (seen.now, &mut seen.objects.pods);
        pods.retain(|it| {
            it.meta
                .deleted_at
                .is_none_or(|end| now.duration_since(end).as_secs() > STOP_SECONDS)
        });
        for pod in pods
            .iter_mut()
            .filter(|it| !it.is_ready() && it.trouble.is_none() && it.task.is_none())
        {
            if now.duration_since(pod.meta.created_at).as_secs() < START_SECONDS
                && !pod.meta.is_deleting()
            {
                store::start(Arc::make_mut(pod), now);
                etcd.start(
                    &pod.meta.name,
                    pod.meta.identity().map_or("", |it| &it.version),
                );
            }
        }
        etcd
    }

    fn start(&mut self, name: &str, version: &str) {
        self.running
            .extend(Version::parse(version).map(|it| (name.into(), it.to_string())));
        self.quotas.remove(&Endpoint::Pod(name.into()));
        // What they lacked may be this very member.
        self.cut_off.clear();
    }

    pub fn entry(&self, pod: &PodView) -> Option<&Entry> {
        let identity = pod.meta.identity()?;
        self.member_list
            .iter()
            .find(|it| it.peer_url == identity.peer_url)
    }

    pub fn voters(&self) -> usize {
        self.member_list.iter().filter(|it| !it.learner).count()
    }

    /// Fills in what an observation would hear now.
    pub fn answer(&mut self, seen: &mut Observed) {
        let pods = &seen.objects.pods;
        self.running
            .retain(|name, _| pods.iter().any(|it| it.meta.name == *name));
        let up = Vec::from_iter(
            pods.iter()
                .filter_map(|it| Some((it, self.running.get(&it.meta.name)?.clone()))),
        );
        if let Some(founder) = up
            .iter()
            .find_map(|(pod, _)| pod.meta.identity())
            .filter(|_| self.id.is_none())
        {
            // A member's first URL is the one that it is known by.
            let urls = BTreeMap::from_iter(
                founder
                    .peers
                    .rsplit(',')
                    .filter_map(|it| it.split_once('=')),
            )
            .into_values();
            self.member_list = urls.map(|url| voter(Id(names::digest(url)), url)).collect();
            self.id = Some(Id(names::digest(&founder.token)));
        }
        let Some(cluster_id) = self.id else { return };
        let own = up.into_iter().filter_map(|(pod, version)| {
            Some((
                Endpoint::Pod(pod.meta.name.clone()),
                self.entry(pod)?.clone(),
                version,
            ))
        });
        let others = self
            .externals
            .iter()
            .filter(|it| it.healthy)
            .filter_map(|external| {
                let entry = self
                    .member_list
                    .iter()
                    .find(|it| Some(it.id) == Id::typed(&external.member_id))?;
                Some((
                    Endpoint::Url(external.client_urls.first()?.clone()),
                    entry.clone(),
                    external.version.clone(),
                ))
            });
        let up = Vec::from_iter(own.chain(others));
        for entry in &mut self.member_list {
            entry.started |= up.iter().any(|(_, it, _)| it.id == entry.id);
        }
        let voting = up
            .iter()
            .filter(|(name, entry, _)| !entry.learner && !self.cut_off.contains(name));
        let voting = Vec::from_iter(voting.map(|(_, entry, _)| entry.id));
        let has_quorum = voting.len() > self.voters() / 2;
        self.leader = self
            .leader
            .filter(|it| voting.contains(it))
            .or(voting.first().copied())
            .filter(|_| has_quorum);

        let minors = Vec::from_iter(
            up.iter()
                .filter_map(|(.., it)| Some(Version::parse(it)?.minor())),
        );
        let is_complete = up.len() == self.member_list.len();
        self.downgrade = self
            .downgrade
            .filter(|to| !is_complete || minors.iter().any(|it| it != to));
        // etcd raises its storage version only while every member answers with a newer one.
        let before = seen
            .probes
            .values()
            .filter_map(|it| it.storage_version)
            .filter(|_| !is_complete);
        let storage = minors
            .iter()
            .copied()
            .chain(self.downgrade)
            .chain(before)
            .min();
        let (sample, member_list) = (
            self.sample.as_ref(),
            Arc::<[Entry]>::from(self.member_list.as_slice()),
        );
        let probes = up.iter().map(|(name, entry, version)| {
            let says_more = Version::parse(version).is_some_and(|it| it.minor() > Minor(3, 5));
            let probe = Probe {
                cluster_id,
                member_id: entry.id,
                version: version.clone(),
                leader: self.leader,
                commit_index: 1,
                // Far enough for any flush of the log, which takes no step of its own.
                applied_index: u64::MAX,
                revision: sample.map_or(1, |it| it.revision),
                database_bytes: sample.map_or(0, |it| match self.defragmented.contains(name) {
                    true => it.used_bytes,
                    false => it.database_bytes,
                }),
                used_bytes: sample.map_or(0, |it| it.used_bytes),
                quota_bytes: self.quotas.get(name).copied(),
                storage_version: storage.filter(|_| says_more),
                downgrade: self.downgrade.filter(|_| says_more),
                space_alarms: sample.map(|it| it.space_alarms.clone()).unwrap_or_default(),
                corrupt_alarms: sample
                    .map(|it| it.corrupt_alarms.clone())
                    .unwrap_or_default(),
                member_list: (has_quorum && voting.contains(&entry.id))
                    .then(|| member_list.clone()),
            };
            (name.clone(), probe)
        });
        seen.probes = probes.collect();
        seen.member_lists.note(&seen.probes);
        let mut key_history = std::mem::take(&mut seen.key_history);
        key_history.note(seen);
        seen.key_history = key_history;
        seen.voter_readings = seen
            .objects
            .pods
            .iter()
            .filter_map(|it| self.reading(it, seen.now))
            .collect();
        let accounts = self
            .accounts
            .get_or_insert_with(|| assumed_accounts(seen, cluster_id));
        seen.accounts = (has_quorum && seen.lockout.is_none()).then(|| accounts.clone().into());
    }

    /// A member counts the listed voters, unless it is known not to.
    fn reading(&self, pod: &PodView, at: Timestamp) -> Option<VoterReading> {
        let listed = BTreeSet::from_iter(
            self.member_list
                .iter()
                .filter(|it| !it.learner)
                .map(|it| it.id),
        );
        Some(VoterReading {
            pod_uid: pod.meta.uid.clone(),
            running_since: pod.running_since?,
            at,
            counted: match pod.meta.identity()?.miscounts {
                true => Counted::NotLogged,
                false => Counted::Voters(listed.clone()),
            },
            listed: Some(listed),
        })
    }

    pub fn apply(&mut self, seen: &mut Observed, request: &Request) {
        match request {
            Request::Harmless(Action::Create(Object::Pod(pod))) => {
                let view = PodView::from(&**pod);
                if view.defragments_at_start() {
                    self.defragmented
                        .insert(Endpoint::Pod(view.meta.name.clone()));
                }
                let mut containers = pod.spec.iter().flat_map(|it| &it.containers);
                let image = containers
                    .find(|it| it.name == plan::ETCD_CONTAINER)
                    .and_then(|it| it.image.as_ref());
                let tag = image
                    .and_then(|it| it.rsplit(':').next())
                    .filter(|it| Version::parse(it).is_some());
                if let Some(identity) = view.meta.identity().filter(|_| view.task.is_none()) {
                    self.start(&view.meta.name, tag.unwrap_or(&identity.version));
                }
            }
            Request::Disruptive(Disruptive::Remove { id, .. }) => {
                self.member_list.retain(|it| it.id != *id)
            }
            Request::Harmless(Action::Etcd { call, .. }) => self.call(call, seen),
            Request::Harmless(Action::Account { change, .. }) => self
                .accounts
                .iter_mut()
                .for_each(|it| change_accounts(it, change.clone())),
            Request::Disruptive(Disruptive::Defragment { member, since }) => {
                self.defragmented.insert(Endpoint::Pod(member.clone()));
                seen.defragmentation = Some(Defragmentation {
                    member: member.clone(),
                    since: *since,
                    result: Some(Ok(())),
                });
            }
            // A member stops when its Pod is gone from the next observation.
            Request::Disruptive(Disruptive::Evict(_) | Disruptive::DeletePod(_))
            | Request::Harmless(
                Action::Create(_)
                | Action::CheckPod(_)
                | Action::Edit(..)
                | Action::Delete(_)
                | Action::DiscardPod(..)
                | Action::ForceDelete(_)
                | Action::WriteSecret(..)
                | Action::Announce(_),
            ) => {}
        }
    }

    fn call(&mut self, call: &Call, seen: &mut Observed) {
        match call {
            Call::AddLearner { peer_url } => self.member_list.push(Entry {
                learner: true,
                started: false,
                ..voter(Id(seen.entropy ^ names::digest(peer_url)), peer_url)
            }),
            Call::Promote(id) => self
                .member_list
                .iter_mut()
                .for_each(|it| it.learner &= it.id != *id),
            Call::RemoveLearner(id) => self.member_list.retain(|it| it.id != *id),
            Call::MoveLeader(id) => self.leader = Some(*id),
            Call::DisarmCorrupt(id) => self
                .sample
                .iter_mut()
                .for_each(|it| it.corrupt_alarms.retain(|it| it != id)),
            Call::DisarmSpace(id) => self
                .sample
                .iter_mut()
                .for_each(|it| it.space_alarms.retain(|it| it != id)),
            // How much that frees cannot be known.
            Call::Compact(revision) => seen.key_history.note_compaction(*revision, true, seen.now),
            Call::EnableDowngrade(to) => self.downgrade = Some(*to),
            Call::CancelDowngrade => self.downgrade = None,
            Call::Lock(_) | Call::RenewLock => seen.outside.lock_age = Some(Duration::ZERO),
            Call::Unlock => seen.outside.lock_age = None,
        }
    }
}

fn voter(id: Id, peer_url: &str) -> Entry {
    Entry {
        id,
        name: String::new(),
        peer_url: peer_url.into(),
        more_peer_urls: Vec::new(),
        client_urls: Vec::new(),
        learner: false,
        started: true,
    }
}

/// Of a cluster that could not be asked: its passwords are the ones in its Secrets.
fn assumed_accounts(seen: &Observed, cluster_id: Id) -> Accounts {
    let cluster = seen.cluster.as_deref();
    let logins = cluster
        .map(|it| plan::credentials(it, &seen.objects).logins)
        .unwrap_or_default();
    Accounts {
        cluster_id,
        enabled: cluster
            .and_then(|it| it.status.as_ref())
            .is_some_and(|it| it.auth_enabled),
        users: BTreeMap::new(),
        roles: BTreeMap::new(),
        logins: logins.into_iter().map(|it| (it, true)).collect(),
    }
}

fn change_accounts(accounts: &mut Accounts, change: AccountChange) {
    let user = change.username().to_owned();
    accounts.enabled |= matches!(change, AccountChange::Enable(_));
    match change {
        AccountChange::Enable(password)
        | AccountChange::SetPassword(_, password)
        | AccountChange::AddUser(_, Some(password)) => {
            accounts.users.entry(user.clone()).or_default();
            accounts.logins.insert((user, password), true);
        }
        AccountChange::AddUser(_, None) => _ = accounts.users.entry(user).or_default(),
        AccountChange::DeleteUser(_) => _ = accounts.users.remove(&user),
        AccountChange::AddRole(role) => _ = accounts.roles.entry(role).or_default(),
        AccountChange::DeleteRole(role) => {
            accounts
                .users
                .values_mut()
                .for_each(|it| _ = it.remove(&role.to_string()));
            accounts.roles.remove(&role);
        }
        AccountChange::Grant(role) => {
            _ = accounts
                .users
                .entry(user)
                .or_default()
                .insert(role.to_string())
        }
        AccountChange::Permit(role, range, access) => {
            let grants = accounts.roles.entry(role).or_default();
            grants.remove(&range);
            grants.extend(access.map(|it| (range, it)));
        }
    }
}
