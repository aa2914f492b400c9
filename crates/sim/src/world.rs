//! The truth: what the API server stores, what is on each disk, and which etcd runs where.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use api::{EtcdCluster, Id, Identity, names};
use k8s_openapi::api::core::v1::PodSpec;
use k8s_openapi::jiff::Timestamp;
use plan::{Meta, Objects, PodView, SecretView, Trust};
use tls::{Certificate, Fingerprint, Signatures};

use crate::Violation;
use crate::accounts::{AuthStore, UserChanges};
use crate::maintenance::ClusterVersion;
use crate::outsiders::{Lease, Outsider};
use crate::places::Site;
use crate::raft::{Group, Link};
use crate::replay::{Program, Raft};

pub const NAMESPACE: &str = "ns";
pub const NAME: &str = "c";
pub const DOMAIN: &str = "cluster.local";
pub const NODES: usize = 5;

/// A safeguard to take out, to show that the simulator notices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// The gate is always told that every running member is fit.
    QuorumGate,
    /// etcd is told `new` at every start of a founder.
    Seal,
    /// The API server ignores the preconditions of deletions.
    DeletePreconditions,
    /// The lock among operators is granted to everyone.
    Lock,
    /// The planner is told that every voter has just taken a raft snapshot.
    Flush,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    Up,
    /// Its processes run, but nothing reaches them.
    Cut {
        since: i64,
    },
    Off {
        since: i64,
    },
}

/// An etcd data directory.
#[derive(Clone, Copy, Debug)]
pub struct Data {
    pub group: usize,
    pub member: Id,
    /// The last log index that it holds.
    pub index: u64,
    pub raft: Raft,
    pub damaged: bool,
    /// A stored value has been changed.
    pub altered: bool,
}

impl Data {
    pub fn follow(&mut self, group: &Group, program: Program, leader: Raft) {
        if self.index < group.commit {
            let span = [self.index, group.commit];
            self.raft = self.raft.follow(&group.history, program, span, leader);
        }
        self.index = group.commit;
    }
}

/// A volume, or a Memory Pod's own storage.
#[derive(Clone, Copy, Debug)]
pub struct Disk {
    pub node: usize,
    pub data: Option<Data>,
}

/// What the kubelet knows of a Pod.
#[derive(Clone, Debug)]
pub struct Sandbox {
    pub name: String,
    pub node: Option<usize>,
    pub spec: Arc<PodSpec>,
    /// The claims that it mounts, its own first.
    pub claims: Vec<String>,
    /// The key of its disk, once it is scheduled.
    pub disk: String,
    /// The kubelet's copy of the identity, which lags behind the API server's.
    pub told: Option<Identity>,
    /// In the API server's copy, the seal overrides what the identity would tell etcd.
    pub has_seal_patch: bool,
    /// The kubelet's copy, which lags too.
    pub start_tasks: plan::StartTasks,
    pub sees_gate_open: bool,
    pub is_misconfigured: bool,
    pub restores: bool,
    /// Its restore never ends.
    pub follows: bool,
    pub version: api::Version,
    pub program: Program,
    pub trust: Trust,
    /// The kubelet's copy of the members' Secret.
    pub mounted: Option<Arc<SecretView>>,
    /// Its creation was held up, perhaps for so long that its CAs are no longer in use.
    pub came_late: bool,
    pub process: Option<Process>,
    pub crashes: u32,
    pub next_start: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub started: i64,
    /// etcd opens its client port only once it has been in a quorum.
    pub serves: bool,
    /// It makes itself known to the others, and then applies nothing.
    pub hangs: bool,
    /// It answers no one, as after SIGSTOP.
    pub is_frozen: bool,
    /// It answers, and follows no leader.
    pub is_deaf: bool,
}

/// What clients have been promised.
#[derive(Clone, Copy, Debug)]
pub struct Acknowledged {
    pub group: usize,
    pub index: u64,
    /// The EtcdCluster has been recreated or lost its status since, so only the volumes remember.
    pub is_forgotten: bool,
}

#[derive(Clone)]
pub struct World {
    pub rng: fastrand::Rng,
    pub seconds: i64,
    /// Counts writes to the API server, and gives out UIDs and resource versions.
    pub version: u64,
    pub cluster: Option<Arc<EtcdCluster>>,
    pub objects: Objects,
    pub nodes: [Node; NODES],
    pub site: Site,
    /// Members that no restart brings back into the quorum.
    pub isolated: BTreeSet<Id>,
    /// A node that the operator alone cannot reach.
    pub hidden_node: Option<usize>,
    /// By the UID of the claim, or of the Memory Pod.
    pub disks: BTreeMap<String, Disk>,
    /// By the Pod's UID.
    pub sandboxes: BTreeMap<String, Sandbox>,
    pub groups: Vec<Group>,
    /// They are members of the first group.
    pub outsiders: Vec<Outsider>,
    pub lease: Option<Lease>,
    /// The token that each group was founded with.
    pub tokens: Vec<String>,
    /// For a group that was recovered from a survivor: that survivor's data.
    pub ancestors: BTreeMap<usize, Data>,
    /// These two are by group.
    pub versions: BTreeMap<usize, ClusterVersion>,
    pub space_alarms: BTreeMap<usize, Id>,
    pub bloated: BTreeSet<Id>,
    /// The live keys take so much that clients would notice a scan.
    pub is_large: bool,
    /// History takes nearly the whole quota.
    pub is_churned: bool,
    /// By group.
    pub compacted: BTreeMap<usize, i64>,
    /// Until when.
    pub defragmenting: BTreeMap<Id, i64>,
    pub cordoned: BTreeMap<String, Timestamp>,
    /// How many members' Pods can be scheduled.
    pub room: usize,
    /// How many of the next learners will hang at their first start.
    pub learners_to_hang: u32,
    /// Those only lack a log entry after their snapshot, as in a cluster without clients.
    pub a_no_op_wakes_them: bool,
    pub has_disruption_slot: bool,
    pub store_is_down: bool,
    pub copy_is_down: bool,
    pub snapshots_taken: usize,
    /// By group. One that is left out has auth off.
    pub auth: BTreeMap<usize, AuthStore>,
    /// Every certificate, and the key that signed it.
    pub issued: Vec<(Arc<Certificate>, Option<Fingerprint>)>,
    pub signatures: Arc<Signatures>,
    /// The operator can no longer know what the members' kubelets hold.
    pub certificates_were_lost: bool,
    pub acknowledged: Option<Acknowledged>,
    /// The members that have ever been in the client Service.
    pub served: BTreeSet<Id>,
    /// Counts what no operator can foresee, so that it is not blamed for a race with it.
    pub surprises: u64,
    pub promotions: u64,
    pub user_changes: UserChanges,
    /// The operator knows nothing of stale voters, just now or at some time before.
    pub is_naive: bool,
    pub was_naive: bool,
    pub sabotage: Option<Sabotage>,
    pub violation: Option<Violation>,
    /// Kept only when a run is repeated to be shown.
    pub transcript: Option<Vec<String>>,
    /// The requests that have taken effect. Kept with the transcript.
    pub sent: Option<Vec<plan::Request>>,
    /// Each plan in full. Kept only for a digest.
    pub plans: Option<Vec<String>>,
}

/// A running etcd.
#[derive(Clone, Copy)]
pub struct Running {
    pub data: Data,
    pub process: Process,
}

impl World {
    pub fn new(seed: u64) -> Self {
        // Someone else's, so that a run without TLS spends no steps on it.
        let meta = Meta {
            name: names::connection_secret(NAME),
            ..Meta::default()
        };
        let connection = SecretView {
            meta,
            ..SecretView::default()
        };
        Self {
            rng: fastrand::Rng::with_seed(seed),
            seconds: 1_000_000,
            version: 0,
            cluster: None,
            objects: Objects {
                secrets: vec![connection.into()],
                certificates: Some(Vec::new()),
                ..Objects::default()
            },
            nodes: [Node::Up; NODES],
            site: Site::default(),
            isolated: BTreeSet::new(),
            hidden_node: None,
            disks: BTreeMap::new(),
            sandboxes: BTreeMap::new(),
            groups: Vec::new(),
            outsiders: Vec::new(),
            lease: None,
            tokens: Vec::new(),
            ancestors: BTreeMap::new(),
            versions: BTreeMap::new(),
            space_alarms: BTreeMap::new(),
            bloated: BTreeSet::new(),
            is_large: false,
            is_churned: false,
            compacted: BTreeMap::new(),
            defragmenting: BTreeMap::new(),
            cordoned: BTreeMap::new(),
            room: usize::MAX,
            learners_to_hang: 0,
            a_no_op_wakes_them: false,
            has_disruption_slot: true,
            store_is_down: false,
            copy_is_down: false,
            snapshots_taken: 0,
            auth: BTreeMap::new(),
            issued: Vec::new(),
            signatures: Arc::default(),
            certificates_were_lost: false,
            acknowledged: None,
            served: BTreeSet::new(),
            surprises: 0,
            promotions: 0,
            user_changes: UserChanges::default(),
            is_naive: false,
            was_naive: false,
            sabotage: None,
            violation: None,
            transcript: None,
            sent: None,
            plans: None,
        }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::constant(self.seconds, 0)
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(transcript) = &mut self.transcript {
            transcript.push(format!("{:>5} s  {}", self.seconds - 1_000_000, line()));
        }
    }

    pub fn violate(&mut self, violation: Violation) {
        self.note(|| format!("VIOLATION: {violation:?}"));
        self.violation.get_or_insert(violation);
    }

    pub fn next_version(&mut self) -> String {
        self.version += 1;
        self.version.to_string()
    }

    pub fn pod(&self, name: &str) -> Option<&Arc<PodView>> {
        self.objects.pods.iter().find(|pod| pod.meta.name == name)
    }

    pub fn claim_uid(&self, claim: &str) -> Option<&String> {
        self.objects
            .volumes
            .iter()
            .find(|volume| volume.meta.name == claim)
            .map(|volume| &volume.meta.uid)
    }

    /// The key of a member's disk.
    pub fn disk_of(&self, member: &str) -> Option<String> {
        let in_memory = self.pod(member).map(|pod| &pod.meta.uid);
        self.claim_uid(&names::volume(member))
            .or(in_memory)
            .cloned()
    }

    /// What is on the disks that have not been given up.
    pub fn usable_data(&self) -> impl Iterator<Item = Data> {
        let is_given_up = |key: &String| {
            self.objects.volumes.iter().any(|volume| {
                volume.meta.uid == *key
                    && (volume.meta.is_deleting()
                        || volume
                            .meta
                            .identity()
                            .is_some_and(|it| it.state >= api::State::Retired))
            })
        };
        let is_in_deleted_pod = |key: &String| {
            let lasts = |pod: &Arc<PodView>| pod.meta.uid == *key && !pod.meta.is_deleting();
            self.sandboxes.contains_key(key) && !self.objects.pods.iter().any(lasts)
        };
        self.disks
            .iter()
            .filter(move |(key, _)| !is_given_up(key) && !is_in_deleted_pod(key))
            .filter_map(|(_, disk)| disk.data)
            .chain(self.listed_outsiders().map(|it| it.data))
    }

    pub fn is_hidden(&self, sandbox: &Sandbox) -> bool {
        self.hidden_node.is_some() && sandbox.node == self.hidden_node
    }

    /// The etcd in a sandbox, if it runs and can be reached.
    pub fn reachable(&self, sandbox: &Sandbox) -> Option<Running> {
        let process = sandbox.process.filter(|it| {
            !it.is_frozen
                && sandbox
                    .node
                    .is_some_and(|node| self.nodes[node] == Node::Up)
        })?;
        Some(Running {
            process,
            data: self.disks.get(&sandbox.disk)?.data?,
        })
    }

    pub fn running(&self) -> impl Iterator<Item = Running> {
        self.sandboxes
            .values()
            .filter_map(|sandbox| self.reachable(sandbox))
            .chain(self.running_outsiders())
    }

    /// How each member looks to the others just now.
    pub fn links(&self) -> impl Fn(Id) -> Link + use<> {
        let link = |it: Running| {
            if it.process.is_deaf || self.isolated.contains(&it.data.member) {
                Link::Down
            } else if self.seconds - it.process.started >= 5 {
                Link::Settled
            } else {
                Link::Up
            }
        };
        let up: Vec<_> = self
            .running()
            .map(|it| (it.data.member, link(it)))
            .collect();
        move |id| {
            up.iter()
                .find(|(member, _)| *member == id)
                .map_or(Link::Down, |(_, link)| *link)
        }
    }

    /// Returns whether it woke anyone.
    pub fn propose_no_op(&mut self) -> bool {
        let processes = self.sandboxes.values_mut().flat_map(|it| &mut it.process);
        let stuck = processes.filter(|it| it.hangs && self.a_no_op_wakes_them);
        let woken = stuck.map(|it| it.hangs = false).count();
        if woken > 0 {
            self.replicate();
        }
        woken > 0
    }

    /// Returns each group's leader's raft.
    fn elect(&mut self) -> Vec<Raft> {
        let link = self.links();
        let running = Vec::from_iter(self.running().map(|etcd| etcd.data));
        let data_of = |id: Id| running.iter().find(|data| data.member == id);
        let ends = self.site.broken_link.map(|nodes| {
            let on = |node| {
                running
                    .iter()
                    .map(|it| it.member)
                    .find(|it| self.node_of(*it) == Some(node))
            };
            nodes.map(on)
        });
        let is_out_of_reach = |leader: Id, id: Id| {
            (link(id) == Link::Down && data_of(id).is_some())
                || ends.is_some_and(|it| {
                    it == [Some(leader), Some(id)] || it == [Some(id), Some(leader)]
                })
        };
        let mut leaders = Vec::new();
        for group in &mut self.groups {
            // None if it counts the listed voters.
            let miscounted = |id: Id| {
                let data = data_of(id).filter(|it| it.raft.has_missed_any())?;
                Some(data.raft.voters(&group.history, group.commit))
            };
            let wins = |voters: BTreeSet<Id>| {
                let is_up = |id: &&Id| link(**id) != Link::Down && group.entry(**id).is_some();
                voters.iter().filter(is_up).count() > voters.len() / 2
            };
            let is_fit = |id: &Id| {
                link(*id) != Link::Down
                    && group.voters().any(|voter| voter.id == *id)
                    && !group.starved.contains(id)
                    && miscounted(*id).is_none_or(wins)
            };
            let candidate = group
                .leader
                .filter(is_fit)
                .or_else(|| group.voters().map(|voter| voter.id).find(is_fit));
            let leader = candidate.filter(|_| group.has_quorum(&link));
            // With no leader, those that are behind stay unable to win.
            if let Some(leader) = leader {
                let counted = miscounted(leader);
                let is_starved = |id: &Id| {
                    counted.as_ref().is_some_and(|it| !it.contains(id))
                        || is_out_of_reach(leader, *id)
                };
                group.starved = group.voters().map(|it| it.id).filter(is_starved).collect();
            }
            group.leader = leader;
            leaders.push(
                leader
                    .and_then(data_of)
                    .map(|it| it.raft)
                    .unwrap_or_default(),
            );
        }
        leaders
    }

    /// Elects leaders, and copies each group's log to its members that can be reached.
    pub fn replicate(&mut self) {
        let leaders = self.elect();
        self.replicate_to_outsiders(leaders.first().copied().unwrap_or_default());
        for sandbox in self.sandboxes.values_mut() {
            let is_reachable = sandbox
                .node
                .is_some_and(|node| self.nodes[node] == Node::Up);
            let data = self
                .disks
                .get_mut(&sandbox.disk)
                .and_then(|disk| disk.data.as_mut());
            let (Some(process), Some(data), true) = (&mut sandbox.process, data, is_reachable)
            else {
                continue;
            };
            let group = &mut self.groups[data.group];
            if let Some(entry) = group
                .member_list
                .iter_mut()
                .find(|entry| entry.id == data.member)
                && group.leader.is_some()
                && !process.is_frozen
                && !group.starved.contains(&data.member)
            {
                if !entry.started {
                    entry.name.clone_from(&sandbox.name);
                }
                entry.started = true;
                if !process.hangs {
                    data.follow(group, sandbox.program, leaders[data.group]);
                    process.serves = true;
                }
            }
        }
    }
}
