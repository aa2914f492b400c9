//! etcd's membership rules and its commit index. A contract test holds this to real etcd.

use api::{Id, Minor};
use plan::Entry;

use crate::replay::{History, UNDECIDED};

/// How a member looks to the one that serves a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    Down,
    Up,
    /// Connected for 5 s.
    Settled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NoQuorum,
    Unhealthy,
    UrlExists,
    TooManyLearners,
    NotFound,
    NotALearner,
    NotInSync,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub id: Id,
    pub member_list: Vec<Entry>,
    pub commit: u64,
    pub leader: Option<Id>,
    pub alarm: Option<Id>,
    pub history: History,
    /// The voters that the leader does not count, and so sends nothing to.
    pub starved: Vec<Id>,
    next_member: u64,
}

fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

impl Group {
    pub fn found<'a>(id: Id, peer_urls: impl Iterator<Item = &'a str>) -> Self {
        let mut group = Self {
            id,
            member_list: Vec::new(),
            commit: 1,
            leader: None,
            alarm: None,
            history: History::default(),
            starved: Vec::new(),
            next_member: id.0 << 16,
        };
        peer_urls.for_each(|url| group.push(url, false));
        group.history.founders = group.voters().map(|voter| voter.id).collect();
        group
    }

    fn push(&mut self, peer_url: &str, learner: bool) {
        self.next_member += 1;
        self.member_list.push(Entry {
            id: Id(self.next_member),
            peer_url: peer_url.into(),
            name: String::new(),
            more_peer_urls: Vec::new(),
            client_urls: Vec::new(),
            learner,
            started: false,
        });
    }

    pub fn log_first_version(&mut self, minor: Minor) {
        if self.history.versions.is_empty() && self.member_list.len() > 1 {
            self.log_version(UNDECIDED);
        }
        self.log_version(minor);
    }

    pub fn log_version(&mut self, minor: Minor) {
        if self
            .history
            .versions
            .last()
            .is_none_or(|(_, last)| *last != minor)
        {
            self.commit += 1;
            self.history.versions.push((self.commit, minor));
        }
    }

    pub fn entry(&self, id: Id) -> Option<&Entry> {
        self.member_list.iter().find(|entry| entry.id == id)
    }

    pub fn voters(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.member_list.iter().filter(|entry| !entry.learner)
    }

    /// It votes, and hears from a leader.
    pub fn is_led(&self, id: Id) -> bool {
        self.leader.is_some() && self.voters().any(|it| it.id == id) && !self.starved.contains(&id)
    }

    fn count(&self, at_least: Link, link: &impl Fn(Id) -> Link) -> usize {
        self.voters()
            .filter(|voter| link(voter.id) >= at_least)
            .count()
    }

    pub fn has_quorum(&self, link: &impl Fn(Id) -> Link) -> bool {
        self.count(Link::Up, link) >= quorum(self.voters().count())
    }

    pub fn add_learner(
        &mut self,
        peer_url: &str,
        link: &impl Fn(Id) -> Link,
    ) -> Result<(), Refusal> {
        let voters = self.voters().count();
        if voters > 1 && self.count(Link::Settled, link) < quorum(voters + 1) {
            return Err(Refusal::Unhealthy);
        }
        if self
            .member_list
            .iter()
            .any(|entry| entry.peer_url == peer_url)
        {
            return Err(Refusal::UrlExists);
        }
        if self.member_list.iter().any(|entry| entry.learner) {
            return Err(Refusal::TooManyLearners);
        }
        self.commit_change(link)?;
        self.push(peer_url, true);
        Ok(())
    }

    /// Whether the learner is alive is not checked, only how far it once got.
    pub fn promote(
        &mut self,
        id: Id,
        reached: u64,
        link: &impl Fn(Id) -> Link,
    ) -> Result<(), Refusal> {
        if !self.entry(id).ok_or(Refusal::NotFound)?.learner {
            return Err(Refusal::NotALearner);
        }
        if reached * 10 < self.commit * 9 {
            return Err(Refusal::NotInSync);
        }
        self.commit_change(link)?;
        self.member_list
            .iter_mut()
            .filter(|entry| entry.id == id)
            .for_each(|entry| entry.learner = false);
        self.history.changes.push((self.commit, id, true));
        Ok(())
    }

    pub fn remove(&mut self, id: Id, link: &impl Fn(Id) -> Link) -> Result<(), Refusal> {
        if !self.entry(id).ok_or(Refusal::NotFound)?.learner {
            let rest = self.voters().filter(|voter| voter.id != id);
            let enough_started =
                rest.clone().filter(|voter| voter.started).count() >= quorum(rest.count());
            let enough_settled =
                self.count(Link::Settled, link) > quorum(self.voters().count() - 1);
            if !enough_started || (link(id) != Link::Down && !enough_settled) {
                return Err(Refusal::Unhealthy);
            }
        }
        self.commit_change(link)?;
        self.member_list.retain(|entry| entry.id != id);
        self.history.changes.push((self.commit, id, false));
        Ok(())
    }

    fn commit_change(&mut self, link: &impl Fn(Id) -> Link) -> Result<(), Refusal> {
        if !self.has_quorum(link) {
            return Err(Refusal::NoQuorum);
        }
        self.commit += 1;
        Ok(())
    }
}
