//! Members that the operator does not run, and the other operator that restarts them.

use std::collections::BTreeMap;

use api::{Advertise, Bootstrap, Id, Join, Minor, Slot};
use plan::{Call, Endpoint, Kind, Outside, Probe};

use crate::Violation;
use crate::maintenance::VERSIONS;
use crate::raft::{Group, Link, Refusal};
use crate::replay::{Program, Raft};
use crate::world::{Data, NAME, Process, Running, Sabotage, World};

pub const STRAY_URL: &str = "http://stray:2380";
const RESTART_SECONDS: i64 = 8;
const LOCK_SECONDS: i64 = 60;

/// A number picks an outsider, counting round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Others {
    /// By their own operator, which takes the lock and looks at etcd first.
    Restart(usize),
    Crash(usize),
    Mend,
    Retire(usize),
    RetireAll,
    /// Gives the cluster this many slots, and 0 takes them away.
    Advertise(usize),
    DeleteCluster,
}

impl Others {
    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        let pick = rng.usize(..60);
        match rng.u32(..10) {
            0..=3 => Self::Restart(pick),
            4 => Self::Crash(pick),
            5 => Self::Mend,
            6 => Self::Retire(pick),
            7 | 8 => Self::RetireAll,
            _ => Self::Advertise([0, 5, 6][pick % 3]),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Outsider {
    name: String,
    pub data: Data,
    /// It runs from then on.
    starts_at: i64,
    restarts_wanted: u32,
    was_named: bool,
}

impl Outsider {
    pub fn program(&self) -> Program {
        Program::new(Minor(3, 6), None)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease {
    is_theirs: bool,
    until: i64,
}

fn url(name: &str, port: u16) -> String {
    format!("http://{name}.elsewhere:{port}")
}

impl World {
    pub fn join_outsiders(&mut self, count: usize) {
        let names = Vec::from_iter((0..count).map(|number| format!("old-{number}")));
        let peer_urls = Vec::from_iter(names.iter().map(|name| url(name, 2380)));
        let mut group = Group::found(Id(1), peer_urls.iter().map(String::as_str));
        for (entry, name) in group.member_list.iter_mut().zip(&names) {
            (entry.name, entry.client_urls, entry.started) =
                (name.clone(), vec![url(name, 2379)], true);
            let data = Data {
                group: 0,
                member: entry.id,
                index: 1,
                raft: Raft::default(),
                damaged: false,
                altered: false,
            };
            self.served.insert(entry.id);
            self.outsiders.push(Outsider {
                name: name.clone(),
                data,
                starts_at: 0,
                restarts_wanted: 0,
                was_named: false,
            });
        }
        group.log_first_version(Minor(3, 6));
        self.groups.push(group);
        self.tokens.push("outside".into());
        let join = Join {
            endpoints: Vec::from_iter(names.iter().map(|name| url(name, 2379))),
            ..Join::default()
        };
        self.edit_spec(|spec| {
            spec.bootstrap = Some(Bootstrap {
                restore: None,
                join: Some(join),
            })
        });
        self.replicate();
    }

    pub fn change_others(&mut self, change: Others) {
        let (count, now) = (self.outsiders.len().max(1), self.seconds);
        match change {
            Others::Restart(pick) => self.outsiders[pick % count].restarts_wanted += 3,
            Others::Crash(pick) => self.outsiders[pick % count].starts_at = i64::MAX,
            Others::Mend => self
                .outsiders
                .iter_mut()
                .for_each(|it| it.starts_at = it.starts_at.min(now)),
            Others::Retire(pick) => self.name_for_retirement(pick % count),
            Others::RetireAll => (0..count).for_each(|index| self.name_for_retirement(index)),
            Others::Advertise(count) => {
                let slot = |number| Slot {
                    name: String::new(),
                    peer_url: url(&format!("slot-{number}"), 2380),
                    client_url: url(&format!("slot-{number}"), 2379),
                };
                self.edit_spec(|spec| {
                    spec.advertise = (count > 0).then(|| Advertise {
                        members: (0..count).map(slot).collect(),
                    })
                });
            }
            Others::DeleteCluster => self.delete(Kind::EtcdCluster, NAME),
        }
    }

    fn name_for_retirement(&mut self, index: usize) {
        self.outsiders[index].was_named = true;
        let name = self.outsiders[index].name.clone();
        self.edit_spec(|spec| {
            spec.external_members
                .get_or_insert_default()
                .retire
                .push(name)
        });
    }

    /// As the status advises, where a learner may be another side's.
    pub fn retire_stray_learners(&mut self) {
        let entries = self.groups.iter().flat_map(|group| &group.member_list);
        let strays = Vec::from_iter(
            entries
                .filter(|it| it.peer_url == STRAY_URL)
                .map(|it| it.id.to_string()),
        );
        if !strays.is_empty() && self.cluster.as_ref().is_some_and(|it| it.spec.is_shared()) {
            self.edit_spec(|spec| {
                spec.external_members
                    .get_or_insert_default()
                    .retire
                    .extend(strays)
            });
        }
    }

    /// Does as the status says about a member in the way, if no etcd is left to be that member.
    /// Returns whether there was anything to do.
    pub fn remove_abandoned_member(&mut self, advice: &str) -> bool {
        let entries = self.groups.iter().flat_map(|group| &group.member_list);
        let ids = entries.map(|it| it.id);
        let dead =
            Vec::from_iter(ids.filter(|id| !self.running().any(|etcd| etcd.data.member == *id)));
        let link = self.links();
        for id in dead {
            if advice.contains(&format!("etcdctl member remove {id}")) {
                return self.groups[0].remove(id, &link).is_ok();
            }
            if advice.contains(&format!("abandoned, add \"{id}\"")) {
                let mut is_new = false;
                self.edit_spec(|spec| {
                    let named = &mut spec.external_members.get_or_insert_default().retire;
                    is_new = !named.contains(&id.to_string());
                    named.push(id.to_string());
                });
                return is_new;
            }
        }
        false
    }

    pub fn listed_outsiders(&self) -> impl Iterator<Item = &Outsider> {
        self.outsiders
            .iter()
            .filter(|it| self.groups[0].entry(it.data.member).is_some())
    }

    pub fn outsiders_in(&self, group: &Group) -> usize {
        self.outsiders
            .iter()
            .filter(|it| group.entry(it.data.member).is_some())
            .count()
    }

    pub fn is_outsider(&self, id: Id) -> bool {
        self.outsiders.iter().any(|it| it.data.member == id)
    }

    pub fn all_named_have_retired(&self) -> bool {
        self.listed_outsiders().all(|it| !it.was_named)
    }

    fn runs(&self, outsider: &Outsider) -> Option<Running> {
        let process = Process {
            started: outsider.starts_at,
            serves: true,
            hangs: false,
            is_deaf: false,
            is_frozen: false,
        };
        (outsider.starts_at <= self.seconds).then_some(Running {
            data: outsider.data,
            process,
        })
    }

    pub fn running_outsiders(&self) -> impl Iterator<Item = Running> {
        self.listed_outsiders().filter_map(|it| self.runs(it))
    }

    pub fn outsider_named(&self, name: &str) -> Option<Data> {
        self.outsiders
            .iter()
            .find(|it| it.name == name)
            .map(|it| it.data)
    }

    pub fn outsider_at(&self, client_url: &str) -> Option<Running> {
        self.runs(
            self.listed_outsiders()
                .find(|it| url(&it.name, 2379) == client_url)?,
        )
    }

    /// As the real observation does, it follows the member list from the endpoints.
    pub fn probe_outsiders(&self, outside: &Outside, probes: &mut BTreeMap<Endpoint, Probe>) {
        let version = api::Version::parse(VERSIONS[1]).expect("a version");
        for _ in 0..2 {
            for url in outside.urls(probes) {
                let answer = self
                    .outsider_at(&url)
                    .map(|etcd| self.probe(etcd.data, version, &mut None));
                probes.extend(answer.map(|probe| (Endpoint::Url(url), probe)));
            }
        }
    }

    /// It takes the lock in one tick, and acts in a later one.
    pub fn run_other_operator(&mut self) {
        let now = self.seconds;
        self.lease.take_if(|it| it.until <= now);
        let is_due = |it: &Outsider| {
            it.restarts_wanted > 0
                && self.runs(it).is_some()
                && self.groups[0].entry(it.data.member).is_some()
        };
        let due = self.outsiders.iter().position(is_due);
        let link = self.links();
        let all_are_up = due.is_some()
            && self.groups[0]
                .voters()
                .all(|it| link(it.id) != Link::Down && !self.is_defragmenting(it.id));
        let was_held = self.lease.take_if(|it| it.is_theirs).is_some();
        match due.filter(|_| all_are_up) {
            Some(index) if was_held => {
                self.outsiders[index].starts_at = now + RESTART_SECONDS;
                self.outsiders[index].restarts_wanted -= 1;
                self.note(|| format!("  the other operator restarts old-{index}"));
            }
            Some(_) => {
                _ = self.lease.get_or_insert(Lease {
                    is_theirs: true,
                    until: now + LOCK_SECONDS,
                })
            }
            None => {}
        }
    }

    pub fn replicate_to_outsiders(&mut self, leader: Raft) {
        let running = self
            .outsiders
            .iter_mut()
            .filter(|it| it.starts_at <= self.seconds);
        for outsider in running.filter(|_| self.groups[0].leader.is_some()) {
            let program = outsider.program();
            outsider.data.follow(&self.groups[0], program, leader);
        }
    }

    pub fn others_hold_the_lock(&self) -> bool {
        self.lease.is_some_and(|it| it.is_theirs)
    }

    pub fn others_are_at_work(&self) -> bool {
        let is_restarting = |it: &Outsider| (self.seconds - 5..i64::MAX).contains(&it.starts_at);
        self.others_hold_the_lock() || self.outsiders.iter().any(is_restarting)
    }

    pub fn use_lease(&mut self, call: &Call) -> Result<(), Refusal> {
        let until = self.seconds + LOCK_SECONDS;
        match (call, &mut self.lease) {
            _ if self.sabotage == Some(Sabotage::Lock) => {}
            (Call::Lock(_), _) if !self.space_alarms.is_empty() => return Err(Refusal::Unhealthy),
            (Call::Lock(_), Some(_)) => return Err(Refusal::Unhealthy),
            (Call::Lock(seconds), lease) => {
                *lease = Some(Lease {
                    is_theirs: false,
                    until: self.seconds + seconds,
                })
            }
            (_, None) => return Err(Refusal::NotFound),
            (_, Some(lease)) if lease.is_theirs => self.violate(Violation::OthersLockTouched),
            (Call::RenewLock, Some(lease)) => lease.until = until,
            (_, lease) => *lease = None,
        }
        Ok(())
    }

    pub fn check_retirement(&mut self, id: Id) {
        if self
            .outsiders
            .iter()
            .any(|it| it.data.member == id && !it.was_named)
        {
            self.violate(Violation::OutsiderRemoved(id));
        }
    }
}
