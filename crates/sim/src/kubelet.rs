//! The scheduler and the kubelets, and what etcd does when they start it.

use std::collections::BTreeSet;

use api::{Id, Identity, State};
use backup::{LogEnd, Report};
use plan::{Disk as Words, PodView, Seal, TerminationMessage, Trouble};

use crate::Violation;
use crate::accounts::AuthStore;
use crate::raft::Group;
use crate::replay::Raft;
use crate::world::{Data, Disk, NODES, Node, Process, Sabotage, Sandbox, World};

/// The setting with which etcd does not start.
pub const BAD_SNAPSHOT_COUNT: i64 = 666;
pub const GRACE_SECONDS: i64 = 30;
const NODE_GRACE_SECONDS: i64 = 20;

impl World {
    pub fn node_unready_since(&self, node: usize) -> Option<i64> {
        match self.nodes[node] {
            Node::Up => None,
            Node::Cut { since } | Node::Off { since } => {
                Some(since + NODE_GRACE_SECONDS).filter(|noticed| *noticed <= self.seconds)
            }
        }
    }

    pub(crate) fn node_is_ready(&self, node: usize) -> bool {
        self.node_unready_since(node).is_none()
    }

    /// Each kubelet may or may not get round to each of its Pods. With `prompt`, all do.
    pub fn run_kubelets(&mut self, prompt: bool) {
        let uids: Vec<String> = self.sandboxes.keys().cloned().collect();
        for uid in uids {
            if prompt || !self.one_in(4) {
                self.sync(&uid, prompt);
            }
        }
    }

    fn sandbox(&mut self, uid: &str) -> &mut Sandbox {
        self.sandboxes
            .get_mut(uid)
            .expect("every Pod has a sandbox")
    }

    fn sync(&mut self, uid: &str, prompt: bool) {
        let pod = self
            .objects
            .pods
            .iter()
            .find(|pod| pod.meta.uid == uid)
            .cloned();
        let node = self.sandboxes[uid].node;
        if let Some(node) = node.filter(|node| self.nodes[*node] != Node::Up) {
            return self.sync_unreachable(uid, node, pod.as_deref());
        }
        let Some(pod) = pod.filter(|pod| !pod.meta.is_deleting()) else {
            self.sandboxes.remove(uid);
            self.disks.remove(uid);
            self.objects.pods.retain(|pod| pod.meta.uid != uid);
            self.version += 1;
            return;
        };
        if node.is_none() {
            return self.schedule(&pod);
        }
        if pod.task.is_some() {
            return self.run_task(&pod);
        }
        if matches!(pod.trouble, Some(Trouble::Ended(_))) || !self.mount(uid, prompt) {
            return;
        }
        // A container may start before the kubelet has heard of the latest patch. The first usually
        // does.
        if self.one_in(4) != pod.has_run {
            self.hear(&pod);
        }
        let words = self.restart_if_due(uid);
        self.hear(&pod);
        self.replicate();
        self.report(&pod, words);
    }

    fn hear(&mut self, pod: &PodView) {
        // Its flags are fixed. The model keeps it sealed, since no operator could.
        if pod.inherited.is_some() {
            return;
        }
        let keeps_founding = self.sabotage == Some(Sabotage::Seal);
        let sandbox = self.sandbox(&pod.meta.uid);
        sandbox.sees_gate_open = pod.seal != Seal::Pending;
        sandbox.start_tasks = pod.start_tasks.unwrap_or_default();
        if !keeps_founding && sandbox.told.as_ref() != pod.meta.identity() {
            sandbox.told = pod.meta.identity().cloned();
        }
        if let Some(told) = sandbox
            .told
            .as_mut()
            .filter(|_| !keeps_founding && sandbox.has_seal_patch)
        {
            told.state = told.state.max(State::Sealed);
        }
    }

    fn sync_unreachable(&mut self, uid: &str, node: usize, pod: Option<&PodView>) {
        if matches!(self.nodes[node], Node::Off { .. }) {
            self.sandbox(uid).process = None;
        }
        let now = self.now();
        if let Some(pod) = pod.filter(|pod| pod.is_ready() && !self.node_is_ready(node))
            && let Some(pod) = self.pod_mut(&pod.meta.name)
        {
            (pod.unready_since, pod.kubelet_silent) = (Some(now), true);
        }
    }

    fn schedule(&mut self, pod: &PodView) {
        let claims = self.sandboxes[&pod.meta.uid].claims.clone();
        let usable = |name: &String| {
            self.objects
                .volumes
                .iter()
                .find(|it| it.meta.name == *name && !it.meta.is_deleting())
        };
        let Some(mut disks) = claims
            .iter()
            .map(|name| Some(usable(name)?.meta.uid.clone()))
            .collect::<Option<Vec<_>>>()
        else {
            let missing = claims
                .iter()
                .find(|name| usable(name).is_none())
                .cloned()
                .unwrap_or_default();
            return self.refuse(pod, &format!("persistentvolumeclaim {missing:?} not found"));
        };
        let placed = self
            .objects
            .pods
            .iter()
            .filter(|it| it.node.is_some() && it.task.is_none());
        if placed.count() >= self.room {
            return self.refuse(pod, "didn't match pod anti-affinity rules");
        }
        let pinned = disks.iter().find_map(|uid| Some(self.disks.get(uid)?.node));
        let load = |node: &usize| {
            self.disks
                .values()
                .filter(|disk| disk.node == *node)
                .count()
        };
        let spec = &self.sandboxes[&pod.meta.uid].spec;
        let objection =
            |node: usize| match self.node_is_ready(node) && pinned.is_none_or(|it| it == node) {
                true => self.objection(spec, node),
                false => Some("volume node affinity conflict"),
            };
        let best = (0..NODES)
            .filter(|node| objection(*node).is_none())
            .min_by_key(|node| {
                let is_cordoned = self.cordoned.contains_key(&node.to_string());
                (is_cordoned, self.dislike(spec, *node), load(node))
            });
        let Some(node) = best else {
            let all = BTreeSet::from_iter((0..NODES).filter_map(objection));
            return self.refuse(pod, &Vec::from_iter(all).join(", "));
        };
        for claim in &claims {
            if let Some(volume) = self.volume_mut(claim) {
                volume.capacity_bytes = Some(volume.requested_bytes);
            }
        }
        if disks.is_empty() {
            disks.push(pod.meta.uid.clone());
        }
        self.disks
            .entry(disks[0].clone())
            .or_insert(Disk { node, data: None });
        let sandbox = self.sandbox(&pod.meta.uid);
        (sandbox.node, sandbox.disk) = (Some(node), disks.swap_remove(0));
        // A standby's init container never ends.
        let initialized = !sandbox.follows;
        if let Some(pod) = self.pod_mut(&pod.meta.name) {
            (pod.node, pod.trouble, pod.initialized) = (Some(node.to_string()), None, initialized);
        }
    }

    fn refuse(&mut self, pod: &PodView, why: &str) {
        let trouble = Some(Trouble::Unschedulable(why.into()));
        if pod.trouble != trouble
            && let Some(pod) = self.pod_mut(&pod.meta.name)
        {
            pod.trouble = trouble;
        }
    }

    /// Returns what etcd's termination message was about, if it has just exited.
    fn restart_if_due(&mut self, uid: &str) -> Option<Option<Words>> {
        let sandbox = &self.sandboxes[uid];
        let data = self.disks.get(&sandbox.disk).and_then(|disk| disk.data);
        let is_listed =
            data.is_some_and(|data| self.groups[data.group].entry(data.member).is_some());
        let outcome = match sandbox.process {
            Some(_) if is_listed => return None,
            Some(_) => Err(None),
            None if self.seconds < sandbox.next_start || (sandbox.follows && data.is_none()) => {
                return None;
            }
            None if sandbox.is_misconfigured => Err(None),
            None => self.start_etcd(uid),
        };
        let is_learner = |data: Data| {
            let entry = self.groups[data.group].entry(data.member);
            entry.is_some_and(|entry| entry.learner)
        };
        let now_holds = self.disks.get(&self.sandboxes[uid].disk);
        let hangs = self.learners_to_hang > 0
            && data.is_none()
            && now_holds.and_then(|disk| disk.data).is_some_and(is_learner);
        self.learners_to_hang -= u32::from(hangs);
        let started = self.seconds;
        let sandbox = self.sandbox(uid);
        sandbox.process = outcome.ok().map(|()| Process {
            started,
            serves: false,
            hangs,
            is_frozen: false,
            is_deaf: false,
        });
        sandbox.crashes = if outcome.is_ok() {
            0
        } else {
            sandbox.crashes + 1
        };
        sandbox.next_start = started
            + [0, 0, 10, 20, 40]
                .get(sandbox.crashes as usize)
                .unwrap_or(&300);
        let name = sandbox.name.clone();
        self.note(|| {
            format!(
                "  etcd {name}: {}",
                outcome.map_or_else(|words| format!("exits ({words:?})"), |()| "starts".into())
            )
        });
        outcome.err()
    }

    fn start_etcd(&mut self, uid: &str) -> Result<(), Option<Words>> {
        let Sandbox {
            disk,
            told,
            restores,
            version,
            program,
            start_tasks,
            ..
        } = self.sandboxes[uid].clone();
        let (told, stored) = (told.ok_or(None)?, self.disks.get(&disk).ok_or(None)?.data);
        let mut data = match (stored, told.state) {
            (Some(data), _) => self.reopen(data, start_tasks.check)?,
            (None, State::Founding) => self.bootstrap(&told, restores)?,
            (None, State::Joining) => self.join(&told)?,
            (None, _) => return Err(Some(Words::Empty)),
        };
        if !self.accepts_version(data, version, stored.is_none()) {
            return Err(None);
        }
        let history = &self.groups[data.group].history;
        data.raft = data.raft.restart(history, program, data.index);
        self.defragmenting.remove(&data.member);
        if start_tasks.defragment {
            self.bloated.remove(&data.member);
        }
        self.disks
            .entry(disk)
            .and_modify(|disk| disk.data = Some(data));
        Ok(())
    }

    fn reopen(&self, data: Data, checks: bool) -> Result<Data, Option<Words>> {
        if data.damaged {
            return Err(Some(Words::Damaged));
        }
        let differs = self.running().any(|peer| {
            peer.data.group == data.group
                && peer.process.serves
                && peer.data.altered != data.altered
        });
        match self.groups[data.group].entry(data.member) {
            None => Err(None),
            Some(_) if checks && differs => Err(Some(Words::Inconsistent)),
            Some(_) => Ok(data),
        }
    }

    fn group_for(&mut self, told: &Identity) -> usize {
        let token = format!("{}/{}", told.token, told.epoch);
        // Other founders make another cluster, even under the same token.
        let founders = told.peers.split(',').count();
        let mut known = self.tokens.iter().zip(&self.groups);
        known
            .position(|(known, group)| *known == token && group.history.founders.len() == founders)
            .unwrap_or_else(|| {
                let urls = told
                    .peers
                    .split(',')
                    .filter_map(|pair| Some(pair.split_once('=')?.1));
                self.groups
                    .push(Group::found(Id(self.groups.len() as u64 + 1), urls));
                self.tokens.push(token);
                self.groups.len() - 1
            })
    }

    fn bootstrap(&mut self, told: &Identity, restores: bool) -> Result<Data, Option<Words>> {
        let group = self.group_for(told);
        let entry = self.groups[group]
            .member_list
            .iter()
            .find(|entry| entry.peer_url == told.peer_url)
            .ok_or(None)?;
        let is_known_to_peers =
            entry.started && !restores && self.running().any(|peer| peer.data.group == group);
        if is_known_to_peers {
            return Err(Some(Words::Empty));
        }
        self.start_empty(group, entry.id)
    }

    fn join(&mut self, told: &Identity) -> Result<Data, Option<Words>> {
        let is_asked = |group: &Group, id| {
            group
                .entry(id)
                .is_some_and(|entry| told.peers.contains(&entry.peer_url))
        };
        let peer = self
            .running()
            .find(|peer| is_asked(&self.groups[peer.data.group], peer.data.member));
        let group = peer.ok_or(Some(Words::Empty))?.data.group;
        let member_list = &self.groups[group].member_list;
        if member_list.len() != told.peers.split(',').count()
            || !member_list
                .iter()
                .all(|entry| told.peers.contains(&entry.peer_url))
        {
            return Err(None);
        }
        let entry = member_list
            .iter()
            .find(|entry| entry.peer_url == told.peer_url)
            .ok_or(None)?;
        self.start_empty(group, entry.id)
    }

    fn start_empty(&mut self, group: usize, member: Id) -> Result<Data, Option<Words>> {
        if self.served.contains(&member) {
            self.violate(Violation::EmptyDiskStarted(member));
        }
        // A leader that remembers how far this member got makes it panic.
        let etcd = &self.groups[group];
        if etcd.leader.is_some() && etcd.entry(member).is_some_and(|entry| entry.started) {
            return Err(Some(Words::Damaged));
        }
        let altered = self
            .running()
            .any(|peer| Some(peer.data.member) == etcd.leader && peer.data.altered);
        Ok(Data {
            group,
            member,
            index: 0,
            raft: Raft::default(),
            damaged: false,
            altered,
        })
    }

    /// Writes the Pod's status, if it has changed.
    fn report(&mut self, pod: &PodView, exit: Option<Option<Words>>) {
        let sandbox = &self.sandboxes[&pod.meta.uid];
        let passes_probe = self.reachable(sandbox).is_some_and(|etcd| {
            let group = &self.groups[etcd.data.group];
            group.is_led(etcd.data.member)
                && group.alarm.is_none()
                && !self.is_defragmenting(etcd.data.member)
        });
        let ready = passes_probe && sandbox.sees_gate_open;
        let running_since = sandbox
            .process
            .map(|process| k8s_openapi::jiff::Timestamp::constant(process.started, 0));
        if (ready, running_since) == (pod.is_ready(), pod.running_since)
            && exit.is_none()
            && !pod.kubelet_silent
        {
            return;
        }
        let (now, repeatedly) = (self.now(), sandbox.crashes > 1);
        let Some(pod) = self.pod_mut(&pod.meta.name) else {
            return;
        };
        if ready && !pod.is_ready() {
            pod.ready_since = now;
        }
        pod.unready_since = (!ready).then(|| pod.unready_since.unwrap_or(now));
        (pod.running_since, pod.has_run, pod.kubelet_silent) = (running_since, true, false);
        if running_since.is_some() || exit.is_some() {
            pod.trouble = exit.map(|disk| Trouble::Crashed {
                message: TerminationMessage {
                    summary: "exit".into(),
                    disk,
                    panicked: false,
                    is_out_of_space: false,
                    is_unexplained: false,
                },
                at: now,
                repeatedly,
            });
        }
    }

    fn run_task(&mut self, pod: &PodView) {
        if pod.task.as_ref().is_some_and(|task| task.report.is_some()) {
            return;
        }
        let Sandbox { claims, disk, .. } = self.sandboxes[&pod.meta.uid].clone();
        let data_on = |claim: &String| self.disks.get(self.claim_uid(claim)?)?.data;
        let unreadable = Report::Failed {
            message: "unreadable".into(),
        };
        let report = match (
            pod.meta.name.ends_with("-inspect"),
            data_on(&claims[0]),
            claims.get(1).map(data_on),
        ) {
            (true, Some(data), _) if data.damaged => unreadable,
            (true, data, _) => Report::Inspected {
                log: data.map(|data| LogEnd {
                    term: 1,
                    index: data.index,
                }),
            },
            (false, _, Some(survivor)) if survivor.is_none_or(|data| data.damaged) => unreadable,
            (false, None, None) if self.store_is_down => unreadable,
            (false, None, survivor) => self.restore(&claims[0], disk, survivor.flatten()),
            (false, Some(_), _) => Report::Restored {
                cluster_id: None,
                revision: 1,
                time: None,
                passed_over: None,
            },
        };
        if let Some(task) = self
            .pod_mut(&pod.meta.name)
            .and_then(|pod| pod.task.as_mut())
        {
            task.report = Some(report);
        }
    }

    fn restore(&mut self, claim: &str, disk: String, survivor: Option<Data>) -> Report {
        let volume = self.objects.volumes.iter().find(|it| it.meta.name == claim);
        let url = volume
            .and_then(|it| it.meta.identity())
            .map(|it| it.peer_url.clone())
            .unwrap_or_default();
        let (group, etcd) = (
            self.groups.len(),
            Group::found(Id(self.groups.len() as u64 + 1), [url.as_str()].into_iter()),
        );
        let data = Data {
            group,
            member: etcd.member_list[0].id,
            index: 1,
            raft: Raft::default(),
            damaged: false,
            altered: false,
        };
        self.groups.push(etcd);
        let store = match survivor {
            Some(survivor) => self.auth.get(&survivor.group).cloned(),
            None => (self.wants_auth() && self.rng.bool()).then(AuthStore::from_backup),
        };
        self.auth.extend(store.map(|store| (group, store)));
        self.tokens.push(claim.into());
        self.ancestors
            .extend(survivor.map(|survivor| (group, survivor)));
        self.disks
            .entry(disk)
            .and_modify(|disk| disk.data = Some(data));
        Report::Restored {
            cluster_id: None,
            revision: survivor.map_or(1, |data| data.index as i64),
            time: None,
            passed_over: None,
        }
    }
}
