//! Whom each member counts: what the operator can read of that, what it can do about it, and the
//! invariant.

use std::sync::Arc;

use plan::{Counted, Flush, ReadVoters, VoterReading};

use crate::Violation;
use crate::replay::Raft;
use crate::world::{Data, Sabotage, Sandbox, World};

/// Under what a leader keeps of its log, so that a member that keeps up gets no snapshot.
const BATCH: u64 = 4000;

impl World {
    /// The operator is told that every log is flushed, and that every member counts rightly.
    pub fn ignores_stale_voters(&self) -> bool {
        self.is_naive || self.sabotage == Some(Sabotage::Flush)
    }

    pub fn miscounts(&self, data: Data) -> bool {
        (data.raft).miscounts(&self.groups[data.group].history, data.index)
    }

    pub fn commit_entries(&mut self, group: usize, entries: u64) {
        let goal = self.groups[group].commit + entries;
        while self.groups[group].leader.is_some() && self.groups[group].commit < goal {
            self.groups[group].commit = goal.min(self.groups[group].commit + BATCH);
            self.replicate();
        }
    }

    pub fn flush(&mut self, request: &Flush) {
        if let Ok(server) = self.server(&request.via) {
            self.note(|| format!("  {} no-op entries", request.entries));
            self.commit_entries(server.group, request.entries);
        }
    }

    pub fn read_voters(&self, request: &ReadVoters) -> Option<VoterReading> {
        let pod = self.pod(&request.member)?;
        let etcd = self.reachable(&self.sandboxes[&pod.meta.uid]);
        let counted = etcd.map(|etcd| {
            let raft = match self.ignores_stale_voters() {
                true => Raft::default(),
                false => etcd.data.raft,
            };
            raft.voters(&self.groups[etcd.data.group].history, etcd.data.index)
        });
        Some(VoterReading {
            pod_uid: pod.meta.uid.clone(),
            running_since: pod.running_since?,
            at: self.now(),
            listed: request.listed.clone(),
            counted: counted.map_or(Counted::Unreadable("no answer".into()), Counted::Voters),
        })
    }

    /// A kubelet restarts a container without asking, so no voter may ever be two restarts away
    /// from counting wrongly.
    pub fn check_voters(&mut self) {
        let is_task = |it: &&Sandbox| self.pod(&it.name).is_some_and(|pod| pod.task.is_some());
        let members = self.sandboxes.values().filter(|it| !is_task(it));
        let own = members.filter_map(|sandbox| {
            let data = self.disks.get(&sandbox.disk)?.data?;
            (!sandbox.is_misconfigured).then_some((data, sandbox.program))
        });
        let others = self.listed_outsiders().map(|it| (it.data, it.program()));
        let exposed = own.chain(others).find(|(data, program)| {
            let group = &self.groups[data.group];
            let restart = |raft: Raft| raft.restart(&group.history, *program, data.index);
            let raft = restart(restart(data.raft));
            group.voters().any(|it| it.id == data.member) && self.miscounts(Data { raft, ..*data })
        });
        if let Some((data, program)) = exposed.filter(|_| !self.was_naive) {
            let history = self.groups[data.group].history.clone();
            self.note(|| format!("  {:?} {program:?} {history:?}", data.raft));
            self.violate(Violation::StaleVoters(data.member));
        }
    }

    /// Its records are dropped when it ends, since such an operator would have written none.
    pub fn run_naive_operator(&mut self, on: bool) {
        (self.is_naive, self.was_naive) = (on, true);
        let forget = |meta: &mut plan::Meta| {
            if let Some(Ok(identity)) = &mut meta.identity {
                identity.replay = None;
            }
        };
        let objects = &mut self.objects;
        let volumes = objects
            .volumes
            .iter_mut()
            .map(|it| &mut Arc::make_mut(it).meta);
        let members = objects
            .members
            .iter_mut()
            .map(|it| &mut Arc::make_mut(it).meta);
        let pods = objects
            .pods
            .iter_mut()
            .map(|it| &mut Arc::make_mut(it).meta);
        volumes.chain(members).chain(pods).for_each(forget);
        self.version += 1;
    }
}
