//! Those who count towards quorum: our own members, and those that others run.
//!
//! No kubelet speaks for the latter, so one that is silent is never known to be down.

use api::{Claim, Id, State, Version};

use crate::facts::{Facts, Member, slots};
use crate::input::{Endpoint, Entry, Probe, remembered};
use crate::output::{Action, Call};

#[derive(Clone, Copy, Debug)]
pub enum Voter<'a> {
    Own(&'a Member<'a>),
    External(&'a External<'a>),
}

impl<'a> Voter<'a> {
    pub fn own(self) -> Option<&'a Member<'a>> {
        match self {
            Self::Own(member) => Some(member),
            Self::External(_) => None,
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Own(member) => member.name.clone(),
            Self::External(external) => external.name(),
        }
    }

    pub fn id(self) -> Option<Id> {
        match self {
            Self::Own(member) => Some(member.entry?.id),
            Self::External(external) => Some(external.entry.id),
        }
    }

    pub fn probe(self) -> Option<&'a Probe> {
        match self {
            Self::Own(member) => member.probe,
            Self::External(external) => external.probe(),
        }
    }

    /// None for an external member that has not answered.
    pub fn endpoint(self) -> Option<Endpoint> {
        match self {
            Self::Own(member) => Some(Endpoint::Pod(member.name.clone())),
            Self::External(external) => Some(Endpoint::Url(external.answer?.0.into())),
        }
    }

    /// It has just served a linearizable read.
    pub fn is_in_quorum(self) -> bool {
        self.probe().is_some_and(|it| it.member_list.is_some())
    }

    pub fn is_healthy(self) -> bool {
        self.own().map_or(self.is_in_quorum(), Member::is_healthy)
    }

    /// Healthy, and serving clients.
    pub fn is_ready(self) -> bool {
        self.own().map_or(self.is_in_quorum(), Member::is_ready)
    }

    pub fn is_down(self) -> bool {
        self.own().is_some_and(Member::is_down)
    }

    /// Whether it is worth asking for a handover, if it leads.
    pub fn can_hand_over(self) -> bool {
        self.own()
            .map_or(self.probe().is_some(), Member::is_in_quorum)
    }

    /// Healthy, staying, and counting the right voters.
    pub fn can_lead(self) -> bool {
        self.is_healthy()
            && self
                .own()
                .is_none_or(|it| it.state() == State::Sealed && !it.identity.miscounts)
    }
}

/// A voter or a learner in etcd's list that is none of our members.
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
        self.probe()
            .is_some_and(|probe| probe.member_list.is_some())
    }

    /// `externalMembers.retire` names it.
    pub fn is_to_retire(&self, cluster: &Facts) -> bool {
        let lists = cluster.spec.external_members.iter();
        let mut named = lists.flat_map(|it| &it.retire).map(|it| it.trim());
        named.any(|it| {
            !it.is_empty() && (it == self.entry.name || Id::typed(it) == Some(self.entry.id))
        })
    }

    pub fn is_claimed(&self, cluster: &Facts) -> bool {
        matches!(cluster.claim, Some(Claim::Retire { id, .. }) if id == self.entry.id)
    }

    pub fn version(&self) -> Option<Version> {
        Version::parse(&self.probe()?.version)
    }
}

impl<'a> Facts<'a> {
    /// Ours first.
    pub fn all_voters(&self) -> impl Iterator<Item = Voter<'_>> + Clone {
        let others = self.external_voters().map(Voter::External);
        self.voters().map(Voter::Own).chain(others)
    }

    /// Our own.
    pub fn voters(&self) -> impl Iterator<Item = &Member<'a>> + Clone {
        self.members.iter().filter(|member| member.is_voter())
    }

    pub fn external_voters(&self) -> impl Iterator<Item = &External<'a>> + Clone {
        self.strangers.iter().filter(|it| !it.entry.learner)
    }

    /// Strangers included: they count towards quorum.
    pub fn voter_count(&self) -> usize {
        self.member_list
            .unwrap_or_default()
            .iter()
            .filter(|entry| !entry.learner)
            .count()
    }

    pub fn is_leader(&self, member: &Member) -> bool {
        member
            .entry
            .is_some_and(|entry| Some(entry.id) == self.leader)
    }

    pub fn leading_voter(&self) -> Option<Voter<'_>> {
        self.all_voters().find(|it| it.id() == self.leader)
    }

    /// The learner has applied all that the voters had committed when they were asked.
    pub fn has_caught_up(&self, learner: &Member) -> bool {
        let probes = self.all_voters().filter_map(Voter::probe);
        let committed = probes.map(|probe| probe.commit_index).max();
        learner
            .probe
            .is_some_and(|it| Some(it.applied_index) >= committed)
    }

    /// Whom to send a call to: the leader if it can be reached, and never the call's own subject.
    pub fn via(&self, subject: &str) -> Option<Endpoint> {
        let able = self
            .all_voters()
            .filter(|it| it.is_healthy() && it.name() != subject);
        able.max_by_key(|it| (it.id() == self.leader, it.own().is_some()))?
            .endpoint()
    }

    /// Whom to ask to add or remove `subject`. A member judges that by its own connections, and can
    /// go on counting a healthy peer as disconnected. So a call that has failed goes to any voter.
    pub fn via_for_change(&self, subject: &str) -> Option<Endpoint> {
        let mut failures = self.seen.failures.iter();
        if !failures.any(|it| it.subject == subject && it.kind.is_none()) {
            return self.via(subject);
        }
        let able = self
            .all_voters()
            .filter(|it| it.is_healthy() && it.name() != subject);
        let able = Vec::from_iter(able.filter_map(Voter::endpoint));
        let pick = self.seen.entropy.checked_rem(able.len() as u64)?;
        able.into_iter().nth(pick as usize)
    }

    /// None without a voter to send it to.
    pub fn etcd_action(&self, subject: &str, call: Call) -> Option<Action> {
        Some(Action::Etcd {
            via: match call {
                Call::AddLearner { .. } => self.via_for_change(subject)?,
                _ => self.via(subject)?,
            },
            member: subject.into(),
            call,
        })
    }

    /// Whether others run voters, as far as was last known.
    pub fn has_other_sides(&self) -> bool {
        self.object.is_shared()
            && match self.member_list {
                Some(_) => self.external_voters().next().is_some(),
                None => remembered::had_external_voters(self.object),
            }
    }

    /// The answers of others, by URL.
    pub fn outside_probes(&self) -> impl Iterator<Item = (&'a str, &'a Probe)> + Clone + use<'a> {
        self.seen
            .probes
            .iter()
            .filter_map(|(key, probe)| Some((key.url()?, probe)))
    }

    pub fn external(&self, entry: &'a Entry) -> External<'a> {
        let answers = self
            .outside_probes()
            .filter(|(_, it)| it.member_id == entry.id && Some(it.cluster_id) == self.id);
        // A Service's URL may lead to another member next time, so the member's own is better.
        let is_its_own = |url: &str| api::host_of(url) == api::host_of(&entry.peer_url);
        External {
            entry,
            answer: answers
                .max_by_key(|(url, probe)| (probe.member_list.is_some(), is_its_own(url))),
        }
    }

    /// An addition that lands late leaves a learner at an address that only we could fill.
    pub fn is_orphan(&self, entry: &Entry) -> bool {
        let (url, parent) = (&entry.peer_url, &self.parent);
        let mut former = self
            .departed
            .iter()
            .filter(|it| it.identity.peer_url == *url);
        match entry.started {
            // The Pod that was on its way out has taken it up.
            true => former.any(|it| it.name == entry.name),
            false => {
                api::names::member_of_peer_url(parent.namespace, parent.name, url).is_some()
                    || slots::all(self).any(|it| it.peer_url == *url)
                    || former.next().is_some()
            }
        }
    }
}
