//! Members that others run: those of an etcd that this cluster has joined, or of its other sides.
//!
//! They count towards quorum like our own. No kubelet speaks for them, so one that is silent is
//! never known to be down.

pub mod join;
pub mod leave;
pub mod lock;
mod reach;
pub mod retire;
pub mod slots;

use api::{ExternalMemberStatus, State, Version};

pub use self::reach::{Outside, is_url, outside};
use crate::cluster::Cluster;
use crate::member::Member;
use crate::problem::Problem;
use crate::{Entry, Probe};

#[derive(Clone, Copy, Debug)]
pub struct External<'a> {
    pub entry: &'a Entry,
    /// The URL that it answered at, and what it said.
    pub answer: Option<(&'a str, &'a Probe)>,
}

impl<'a> External<'a> {
    pub fn name(&self) -> String {
        match self.entry.name.as_str() {
            "" => self.entry.id.to_string(),
            name => name.into(),
        }
    }

    pub fn probe(&self) -> Option<&'a Probe> {
        self.answer.map(|(_, probe)| probe)
    }

    pub fn is_healthy(&self) -> bool {
        self.probe().is_some_and(|probe| probe.roster.is_some())
    }

    pub fn version(&self) -> Option<Version> {
        Version::parse(&self.probe()?.version)
    }
}

impl<'a> Cluster<'a> {
    /// The answers of others, by URL.
    pub fn outside_probes(&self) -> impl Iterator<Item = (&'a str, &'a Probe)> + Clone + use<'a> {
        let probes = self.seen.probes.iter().filter(|(key, _)| is_url(key));
        probes.map(|(url, probe)| (url.as_str(), probe))
    }

    pub fn external(&self, entry: &'a Entry) -> External<'a> {
        let answers = self
            .outside_probes()
            .filter(|(_, it)| it.member_id == entry.id && Some(it.cluster_id) == self.id);
        // A Service's URL may lead to another member next time, so the member's own is better.
        let is_its_own = |url: &str| api::host_of(url) == api::host_of(&entry.peer_url);
        External {
            entry,
            answer: answers.max_by_key(|(url, probe)| (probe.roster.is_some(), is_its_own(url))),
        }
    }

    /// An addition that lands late leaves a learner at an address that only we could fill.
    pub fn is_orphan(&self, entry: &Entry) -> bool {
        let (url, parent) = (&entry.peer_url, &self.parent);
        !entry.started
            && (api::names::member_of_peer_url(parent.namespace, parent.name, url).is_some()
                || slots::all(self).any(|it| it.peer_url == *url)
                || self.departed.iter().any(|it| it.identity.peer_url == *url))
    }

    pub fn external_voters(&self) -> impl Iterator<Item = &External<'a>> + Clone {
        self.strangers.iter().filter(|it| !it.entry.learner)
    }

    fn reported_externals(&self) -> &'a [ExternalMemberStatus] {
        self.object
            .status
            .as_ref()
            .map_or(&[], |it| &it.external_members)
    }

    /// Whether others run voters, as far as was last known.
    pub fn has_other_sides(&self) -> bool {
        self.object.is_shared()
            && match self.roster {
                Some(_) => self.external_voters().next().is_some(),
                None => self.reported_externals().iter().any(|it| it.is_voter),
            }
    }

    /// Another's word on who the members are, for when none of ours can give it.
    ///
    /// A cluster ID follows from the first members' URLs, so a retired StatefulSet that starts
    /// afresh has ours. A list that would end a working member of ours is therefore not believed.
    pub fn hear_outside(&mut self) -> Option<&'a Probe> {
        let answers = self
            .outside_probes()
            .filter(|(_, it)| it.roster.is_some() && self.object.is_shared());
        let had_others = self.reported_externals().iter().any(|it| it.is_voter);
        let id = match (self.members.is_empty(), self.reported_id()) {
            (false, _) => self.id?,
            (true, Some(id)) => api::Id::typed(id).filter(|_| had_others)?,
            (true, None) => return join::first_answer(self),
        };
        let (url, probe) = answers
            .filter(|(_, it)| it.cluster_id == id)
            .max_by_key(|(_, it)| it.commit_index)?;
        let roster = probe.roster.as_deref()?;
        let is_listed = |member: &Member| {
            roster
                .iter()
                .any(|it| Some(it.id) == member.identity.member_id)
        };
        let has_worked =
            |it: &&Member| it.state() >= State::Sealed && it.identity.member_id.is_some();
        let mut sealed = self.members.iter().filter(has_worked);
        let is_given_up = |member: &Member| {
            had_others && (member.state() == State::Leaving || member.identity.replace)
        };
        if self.members.iter().any(is_listed) || sealed.all(is_given_up) {
            return Some(probe);
        }
        self.problems
            .extend(had_others.then(|| Problem::RemovedByOthers { url: url.into() }));
        None
    }
}

/// Why a member that others run is of no use just now.
pub fn ailment(cluster: &Cluster, external: &External) -> String {
    let name = external.name();
    let urls = &external.entry.client_urls;
    let silence = urls
        .iter()
        .find_map(|url| Some((url, cluster.seen.outside.silences.get(url)?)));
    match (external.answer, silence) {
        (Some(_), _) => format!("external member {name} cannot reach a quorum"),
        (None, Some((url, why))) => {
            format!("external member {name} does not answer at {url} ({why})")
        }
        (None, None) => format!(
            "external member {name} advertises no client URL that the operator may dial ({}); add one to bootstrap.join.endpoints",
            urls.join(", ")
        ),
    }
}

/// etcd runs at most two neighbouring minors at once, and takes in no member older than all of its own.
pub fn check_version(cluster: &Cluster, to: Version) -> Result<(), Problem> {
    let theirs = || {
        cluster
            .strangers
            .iter()
            .filter_map(|it| Some((it.version()?, it.name())))
    };
    let (Some(oldest), Some(newest)) = (theirs().min(), theirs().max()) else {
        return Ok(());
    };
    let own = cluster
        .members
        .iter()
        .filter_map(|it| Version::parse(crate::member_status::running_version(it)));
    let lowest = own.chain([oldest.0]).min().unwrap_or(oldest.0);
    let (runs, member) = match to {
        _ if to.1 > oldest.0.1 + 1
            || (to.1 > oldest.0.1 && crate::versions::floor_above(oldest.0).is_some()) =>
        {
            oldest
        }
        _ if to.1 < lowest.1 || to.1 + 1 < newest.0.1 => newest,
        _ => return Ok(()),
    };
    Err(Problem::VersionTooFarApart {
        member,
        runs,
        asked: to,
    })
}

/// Without a current list the last one stands, since it says where to ask.
pub fn status(cluster: &Cluster) -> Vec<ExternalMemberStatus> {
    let old = cluster.reported_externals();
    if cluster.roster.is_none() {
        let unknown = |it: &ExternalMemberStatus| ExternalMemberStatus {
            healthy: false,
            ..it.clone()
        };
        return old.iter().map(unknown).collect();
    }
    let describe = |external: &External| {
        let (entry, member_id) = (external.entry, external.entry.id.to_string());
        let known = old
            .iter()
            .find(|it| it.member_id == member_id)
            .map(|it| &it.version);
        ExternalMemberStatus {
            name: entry.name.clone(),
            peer_url: entry.peer_url.clone(),
            client_urls: entry.client_urls.clone(),
            is_voter: !entry.learner,
            healthy: external.is_healthy(),
            version: external
                .probe()
                .map(|it| &it.version)
                .or(known)
                .cloned()
                .unwrap_or_default(),
            member_id,
        }
    };
    let mut all = Vec::from_iter(cluster.strangers.iter().map(describe));
    all.sort_by(|a, b| (&a.name, &a.member_id).cmp(&(&b.name, &b.member_id)));
    all
}
