//! What users and faults do to the world.

use std::sync::Arc;

use api::{
    EtcdCluster, EtcdClusterSpec, EtcdRecovery, EtcdRecoverySpec, FromSurvivor, LocalRef, Location,
    Restore, S3Location, WhenDeleted, names,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use plan::{Kind, Trouble};

use crate::kubelet::BAD_SNAPSHOT_COUNT;
use crate::outsiders::STRAY_URL;
use crate::world::{Data, NAME, NODES, Node, Process, World};
use crate::{Backups, Maintenance, Others, Places, Security};

/// A number picks a member or a node, counting round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Scale(i32),
    GoodEdit,
    BadEdit,
    RevertEdits,
    GrowVolumes,
    Suspend(bool),
    WhenDeleted(WhenDeleted),
    DeletePod(usize),
    DeleteAllPods,
    Drain(usize),
    /// The kubelet gives up on the Pod, as under disk pressure.
    EndPod(usize),
    KillEtcd(usize),
    /// If it is Ready, its etcd answers no one from now on, until it is restarted.
    Freeze(usize),
    /// Its etcd answers and follows no leader, until it is restarted.
    Deafen(usize),
    /// The same, and no restart helps.
    Isolate(usize),
    Place(Places),
    DeleteMember(usize),
    /// With finalizers stripped.
    PurgeMembers,
    DeleteVolume(usize),
    WipeStatuses,
    /// Deletes the EtcdCluster, and applies the same spec again.
    Recreate,
    Wipe(usize),
    Damage(usize),
    /// Changes a stored value, and perhaps etcd notices.
    Alter(usize),
    CrashNode(usize),
    CutNode(usize),
    /// From the operator alone.
    HideNode(usize),
    MendNodes,
    AddStrayLearner,
    /// So many of the next learners start, and never answer.
    HangLearners(u32),
    /// Each new learner waits for the operator to commit an entry.
    StallLearners,
    RecoverFromSurvivor,
    RecoverFromNamed(usize),
    RecoverFromBackup,
    DeleteRecoveries,
    Secure(Security),
    Maintain(Maintenance),
    Backup(Backups),
    Others(Others),
    /// Only for a cluster at rest: it becomes one that the Go operator has left.
    HandOver,
    MoveLeader(usize),
    /// Clients commit so many entries at once.
    Traffic(u64),
    SnapshotCount(i64),
    /// Whether the operator is one that knows nothing of stale voters.
    NaiveOperator(bool),
}

impl Event {
    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        let pick = rng.usize(..60);
        match rng.u32(..45) {
            0..=6 => Self::Scale(rng.i32(0..=5)),
            7..=10 => Self::GoodEdit,
            11 | 12 => Self::BadEdit,
            13 => Self::GrowVolumes,
            14 | 15 => Self::DeletePod(pick),
            16 => Self::DeleteAllPods,
            17 => Self::Drain(pick),
            18 => Self::EndPod(pick),
            19 => Self::KillEtcd(pick),
            20 | 21 => Self::DeleteMember(pick),
            22 => Self::PurgeMembers,
            23 => Self::DeleteVolume(pick),
            24 => Self::WipeStatuses,
            25 => Self::Recreate,
            26..=28 => Self::Wipe(pick),
            29 => Self::Damage(pick),
            30 => Self::Alter(pick),
            31 | 32 => Self::CrashNode(pick),
            33 | 34 => Self::CutNode(pick),
            35 => Self::MendNodes,
            36 => Self::AddStrayLearner,
            37 => Self::RecoverFromSurvivor,
            38 => Self::RecoverFromBackup,
            39 | 40 => Self::HideNode(pick),
            41 => Self::Suspend(true),
            42 => Self::Suspend(false),
            43 => Self::MoveLeader(pick),
            _ => Self::DeleteRecoveries,
        }
    }
}

pub fn store() -> Location {
    let s3 = S3Location {
        bucket: "backups".into(),
        ..S3Location::default()
    };
    Location {
        s3: Some(s3),
        ..Location::default()
    }
}

pub fn backup() -> Restore {
    Restore {
        source: Some(store().below("c.db")),
        ..Restore::default()
    }
}

impl World {
    pub fn apply_cluster(&mut self, spec: EtcdClusterSpec) {
        let mut cluster = EtcdCluster::new(NAME, spec);
        self.stamp(&mut cluster.metadata);
        self.cluster = Some(Arc::new(cluster));
    }

    pub fn edit_spec(&mut self, edit: impl FnOnce(&mut EtcdClusterSpec)) {
        if let Some(cluster) = self.cluster_mut() {
            edit(&mut cluster.spec);
            cluster.metadata.generation =
                cluster.metadata.generation.map(|generation| generation + 1);
        }
    }

    pub fn is_in_memory(&self) -> bool {
        self.cluster
            .as_ref()
            .is_some_and(|cluster| cluster.spec.settings.storage.medium == api::Medium::Memory)
    }

    pub fn happen(&mut self, event: Event) {
        self.surprises += 1;
        let members: Vec<_> = self
            .objects
            .members
            .iter()
            .map(|member| member.meta.name.clone())
            .collect();
        let member = |pick: usize| {
            members
                .get(pick % members.len().max(1))
                .cloned()
                .unwrap_or_default()
        };
        let (since, fresh) = (self.seconds, self.version as i64 + 1000);
        self.note(|| format!("** {event:?} of {members:?}"));
        if let (Some(promised), Event::Recreate | Event::WipeStatuses) =
            (&mut self.acknowledged, event)
        {
            promised.is_forgotten = true;
        }
        match event {
            Event::Scale(replicas) => {
                let least = self.is_in_memory().into();
                self.edit_spec(|spec| spec.replicas = replicas.max(least));
            }
            Event::GoodEdit => {
                self.edit_spec(|spec| spec.settings.options.snapshot_count = Some(fresh))
            }
            Event::BadEdit => self
                .edit_spec(|spec| spec.settings.options.snapshot_count = Some(BAD_SNAPSHOT_COUNT)),
            Event::RevertEdits => {
                self.edit_spec(|spec| spec.settings.options.snapshot_count = None)
            }
            Event::GrowVolumes => {
                self.edit_spec(|spec| spec.settings.storage.size = Quantity(format!("{fresh}Gi")))
            }
            Event::Suspend(on) => self.edit_spec(|spec| spec.suspend = on),
            Event::WhenDeleted(policy) => {
                self.edit_spec(|spec| spec.settings.storage.when_deleted = Some(policy))
            }
            Event::DeletePod(pick) => self.delete(Kind::Pod, &member(pick)),
            Event::DeleteAllPods => members.iter().for_each(|name| self.delete(Kind::Pod, name)),
            Event::Drain(pick) => {
                if self.check_eviction(&member(pick)).is_ok() {
                    self.delete(Kind::Pod, &member(pick));
                }
            }
            Event::EndPod(pick) => self.end_pod(&member(pick)),
            Event::KillEtcd(pick) => self.kill(&member(pick)),
            Event::Freeze(pick) if !self.pod(&member(pick)).is_some_and(|it| it.is_ready()) => {}
            Event::Freeze(pick) => self
                .processes_of(&member(pick))
                .for_each(|it| it.is_frozen = true),
            Event::Deafen(pick) => self
                .processes_of(&member(pick))
                .for_each(|it| it.is_deaf = true),
            Event::Isolate(pick) => {
                let data = self
                    .disk_of(&member(pick))
                    .and_then(|it| self.disks.get(&it)?.data);
                self.isolated.extend(data.map(|it| it.member))
            }
            Event::Place(change) => self.change_places(change),
            Event::DeleteMember(pick) => self.delete(Kind::EtcdMember, &member(pick)),
            Event::PurgeMembers => {
                self.forget_go_cluster();
                self.objects.members.clear();
                self.version += 1;
            }
            Event::DeleteVolume(pick) => {
                self.delete(Kind::PersistentVolumeClaim, &names::volume(&member(pick)))
            }
            Event::WipeStatuses => {
                // The status was the last trace, so what is founded next is another cluster.
                if members.is_empty()
                    && self.objects.pods.is_empty()
                    && self.objects.volumes.is_empty()
                {
                    self.tokens.iter_mut().for_each(String::clear);
                }
                self.cluster_mut()
                    .into_iter()
                    .for_each(|cluster| cluster.status = None);
                for recovery in self.objects.recoveries.clone() {
                    let name = recovery.metadata.name.as_deref().unwrap_or_default();
                    self.recovery_mut(name)
                        .into_iter()
                        .for_each(|recovery| recovery.status = None);
                }
                for name in &members {
                    self.member_mut(name)
                        .into_iter()
                        .for_each(|member| member.status = Default::default());
                }
            }
            Event::Secure(change) => self.change_security(change),
            Event::Maintain(change) => self.maintain(change),
            Event::Backup(change) => self.change_backups(change),
            Event::Others(change) => self.change_others(change),
            Event::HandOver => self.hand_over(),
            Event::MoveLeader(pick) => {
                _ = self.annotate(vec![(names::MOVE_LEADER_ANNOTATION, Some(member(pick)))])
            }
            Event::Traffic(entries) => {
                (0..self.groups.len()).for_each(|group| self.commit_entries(group, entries))
            }
            Event::SnapshotCount(count) => {
                self.edit_spec(|spec| spec.settings.options.snapshot_count = Some(count))
            }
            Event::NaiveOperator(on) => self.run_naive_operator(on),
            Event::Recreate => self.recreate(),
            Event::Wipe(pick) => self.harm(&member(pick), |_| None),
            Event::Damage(pick) => self.harm(&member(pick), |data| {
                Some(Data {
                    damaged: true,
                    ..data
                })
            }),
            Event::Alter(pick) => self.alter(&member(pick)),
            Event::CrashNode(pick) => self.crash_node(pick % NODES),
            Event::CutNode(pick) if self.nodes[pick % NODES] == Node::Up => {
                self.nodes[pick % NODES] = Node::Cut { since }
            }
            Event::CutNode(_) => {}
            Event::HideNode(pick) => self.hidden_node = Some(pick % NODES),
            Event::MendNodes => (self.nodes, self.hidden_node) = ([Node::Up; NODES], None),
            Event::AddStrayLearner => {
                let link = self.links();
                self.groups
                    .iter_mut()
                    .for_each(|group| _ = group.add_learner(STRAY_URL, &link));
            }
            Event::HangLearners(count) => self.learners_to_hang = count,
            Event::StallLearners => {
                (self.learners_to_hang, self.a_no_op_wakes_them) = (u32::MAX, true)
            }
            Event::RecoverFromSurvivor => self.recover(Some(FromSurvivor::default())),
            Event::RecoverFromNamed(pick) => self.recover(Some(FromSurvivor {
                member: member(pick),
            })),
            Event::RecoverFromBackup => self.recover(None),
            Event::DeleteRecoveries => {
                self.objects.recoveries.clear();
                self.version += 1;
            }
        }
        self.replicate();
    }

    pub fn processes_of(&mut self, member: &str) -> impl Iterator<Item = &mut Process> {
        let named = self
            .sandboxes
            .values_mut()
            .filter(move |it| it.name == member);
        named.flat_map(|it| &mut it.process)
    }

    fn kill(&mut self, member: &str) {
        self.sandboxes
            .values_mut()
            .filter(|sandbox| sandbox.name == member)
            .for_each(|sandbox| sandbox.process = None);
    }

    fn end_pod(&mut self, member: &str) {
        self.kill(member);
        let now = self.now();
        if let Some(pod) = self.pod_mut(member) {
            (pod.trouble, pod.running_since, pod.unready_since) =
                (Some(Trouble::Ended("Evicted".into())), None, Some(now));
            let uid = pod.meta.uid.clone();
            self.disks.remove(&uid);
        }
    }

    fn harm(&mut self, member: &str, harm: impl FnOnce(Data) -> Option<Data>) {
        self.kill(member);
        if let Some(disk) = self
            .disk_of(member)
            .and_then(|key| self.disks.get_mut(&key))
        {
            disk.data = disk.data.and_then(harm);
        }
    }

    fn alter(&mut self, member: &str) {
        let is_noticed = self.rng.bool();
        if let Some(data) = self
            .disk_of(member)
            .and_then(|key| self.disks.get_mut(&key)?.data.as_mut())
        {
            data.altered = true;
            let group = &mut self.groups[data.group];
            group.alarm = group.alarm.or(is_noticed.then_some(data.member));
        }
    }

    fn crash_node(&mut self, node: usize) {
        self.nodes[node] = Node::Off {
            since: self.seconds,
        };
        for (uid, sandbox) in self
            .sandboxes
            .iter_mut()
            .filter(|(_, sandbox)| sandbox.node == Some(node))
        {
            sandbox.process = None;
            self.disks
                .entry(uid.clone())
                .and_modify(|memory| memory.data = None);
        }
    }

    fn recreate(&mut self) {
        let Some(old) = self.cluster.clone() else {
            return;
        };
        let is_in_memory = self.is_in_memory();
        self.delete(Kind::EtcdCluster, NAME);
        let mut spec = old.spec.clone();
        // Memory data goes with the cluster, and there may be no one left to join.
        if self.listed_outsiders().next().is_none() && spec.join().is_some() && is_in_memory {
            spec.bootstrap = None;
        }
        self.apply_cluster(spec);
    }

    fn recover(&mut self, from_survivor: Option<FromSurvivor>) {
        let status = self
            .cluster
            .as_ref()
            .and_then(|cluster| cluster.status.as_ref());
        let spec = EtcdRecoverySpec {
            cluster_ref: LocalRef { name: NAME.into() },
            cluster_id: status
                .map(|status| status.cluster_id.clone())
                .unwrap_or_default(),
            from_backup: from_survivor.is_none().then(backup),
            from_survivor,
        };
        let mut recovery = EtcdRecovery::new(&format!("r{:05}", self.version), spec);
        self.stamp(&mut recovery.metadata);
        self.objects.recoveries.push(Arc::new(recovery));
    }
}
