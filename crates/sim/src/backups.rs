//! The store, the agents that use it, and the events of a cluster that is backed up.

use std::sync::Arc;

use api::{Backup, BackupCopy, Continuous, OnQuorumLoss, SnapshotPhase, Verify, Version, names};
use backup::{Drill, Following, Report};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use plan::{Action, Edit, Kind, SnapshotView, Trouble};

use crate::world::{NAME, NODES, Sandbox, World};
use crate::{Event, Violation};

pub const KEPT: usize = 2;
const DAY: i64 = 24 * 60 * 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backups {
    /// Whether there is a `spec.backup`, with drills, the change log and automatic restores.
    Ask(bool),
    StoreDown(bool),
    /// Whether `spec.backup` has a copy, in a bucket of the same name on another server.
    Copy(bool),
    CopyDown(bool),
    /// Clients make this many revisions.
    Write(u64),
    MoveFolder,
    /// The schedules are daily.
    SkipDays(i64),
    DeleteSnapshots,
    DeleteAgents,
    WipeAll,
    DeleteAllVolumes,
}

impl Backups {
    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        match rng.u32(..14) {
            12 | 13 => Self::Copy(rng.u8(..3) > 0),
            0 => Self::Ask(rng.bool()),
            1 | 2 => Self::StoreDown(true),
            3 => Self::StoreDown(false),
            4 => Self::MoveFolder,
            5 => Self::DeleteSnapshots,
            6 => Self::DeleteAgents,
            7..=9 => Self::WipeAll,
            _ => Self::DeleteAllVolumes,
        }
    }
}

impl World {
    pub fn change_backups(&mut self, event: Backups) {
        let members = 0..self.objects.members.len();
        match event {
            Backups::Ask(on) => {
                let backup = Backup {
                    destination: crate::events::store(),
                    schedule: "@daily".into(),
                    verify: Some(Verify::default()),
                    continuous: Some(Continuous::default()),
                    ..Backup::default()
                };
                self.edit_spec(|spec| {
                    spec.backup = on.then_some(backup);
                    spec.repair.on_quorum_loss = on.then_some(OnQuorumLoss::RestoreLatestBackup);
                });
            }
            Backups::StoreDown(on) => self.store_is_down = on,
            Backups::CopyDown(on) => self.copy_is_down = on,
            Backups::Copy(on) => {
                let mut copy = BackupCopy {
                    location: crate::events::store(),
                    retention: None,
                };
                copy.location
                    .s3
                    .iter_mut()
                    .for_each(|it| it.endpoint = "elsewhere".into());
                let copies = Vec::from_iter(on.then_some(copy));
                self.edit_spec(|spec| {
                    spec.backup
                        .iter_mut()
                        .for_each(|it| it.copies.clone_from(&copies))
                });
            }
            Backups::Write(revisions) => {
                self.groups
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.commit += revisions);
                self.replicate();
            }
            Backups::MoveFolder => {
                let folder = self.version.to_string();
                self.edit_spec(|spec| {
                    spec.backup
                        .iter_mut()
                        .for_each(|it| it.folder.clone_from(&folder))
                });
            }
            Backups::SkipDays(days) => self.seconds += days * DAY,
            Backups::DeleteSnapshots => self.objects.snapshots.clear(),
            Backups::DeleteAgents => self.objects.agents.clear(),
            Backups::WipeAll => members.for_each(|pick| self.happen(Event::Wipe(pick))),
            Backups::DeleteAllVolumes => {
                members.for_each(|pick| self.happen(Event::DeleteVolume(pick)));
                self.happen(Event::DeleteAllPods);
            }
        }
        self.version += 1;
    }

    /// Each snapshot's Job and each agent may or may not get on. With `prompt`, all do.
    pub fn run_backups(&mut self, prompt: bool) {
        for index in 0..self.objects.snapshots.len() {
            if !self.objects.snapshots[index].is_finished() && (prompt || self.one_in(3)) {
                self.take_snapshot(index);
            }
        }
        for index in 0..self.objects.agents.len() {
            let mut agent = (*self.objects.agents[index]).clone();
            let is_of_copy =
                ![names::drill(NAME), names::change_log(NAME)].contains(&agent.pod.meta.name);
            let (is_down, now) = (self.is_down(is_of_copy), self.now());
            if agent.pod.meta.name.starts_with(&names::drill(NAME)) && agent.report.is_none() {
                agent.pod.trouble = Some(Trouble::Ended(String::new()));
                agent.pod.node = Some((NODES - 1).to_string());
                agent.report = Some(match is_down {
                    true => Report::Failed {
                        message: "the store is down".into(),
                    },
                    false => Report::Drilled(Drill::default()),
                });
            } else if agent.report.is_none() && agent.pod.is_ready() == is_down {
                agent.pod.unready_since = is_down.then_some(now);
            } else {
                continue;
            }
            agent.pod.meta.version = self.next_version();
            self.objects.agents[index] = agent.into();
        }
    }

    /// What a standby says of itself. Its source has been idle since the first second.
    pub fn standby(&self) -> Option<Following> {
        let runs = |it: &&Sandbox| {
            it.follows && it.process.is_none() && it.node.is_some_and(|it| self.node_is_ready(it))
        };
        self.sandboxes.values().find(runs)?;
        Some(Following {
            revision: 7,
            time: "2026-01-01T00:00:00.5Z".into(),
            cluster_id: "source".into(),
            trouble: self.store_is_down.then(|| "the store is down".into()),
        })
    }

    fn is_down(&self, is_copy: bool) -> bool {
        if is_copy {
            self.copy_is_down
        } else {
            self.store_is_down
        }
    }

    fn take_snapshot(&mut self, index: usize) {
        let serving = self.sandboxes.values().filter(|it| {
            self.reachable(it)
                .is_some_and(|etcd| self.groups[etcd.data.group].leader.is_some())
        });
        let source: Option<Version> = serving.map(|it| it.version).next();
        let mut snapshot = (*self.objects.snapshots[index]).clone();
        snapshot.meta.version = self.next_version();
        (snapshot.phase, snapshot.ended) = (Some(SnapshotPhase::Failed), self.now());
        if source.is_some() && !self.is_down(!snapshot.copy.is_empty()) {
            (snapshot.phase, snapshot.etcd_version) = (Some(SnapshotPhase::Complete), source);
            snapshot.taken = Some(self.now());
            snapshot.revision = self
                .running()
                .map(|it| it.data.index as i64)
                .max()
                .unwrap_or(0);
            let earlier = self.objects.snapshots.iter().rev().filter(|it| {
                it.is_complete()
                    && it.folder == snapshot.folder
                    && it.copy == snapshot.copy
                    && !it.is_extra
            });
            let oldest = earlier
                .take(KEPT - usize::from(!snapshot.is_extra))
                .map(|it| it.time())
                .min();
            snapshot.left.oldest_scheduled = Some(Time(oldest.unwrap_or(self.now())));
            self.snapshots_taken += 1;
        }
        self.objects.snapshots[index] = snapshot.into();
    }

    /// The operator's own recovery must not commit while any voter's data is left.
    pub fn forbids_restore(&self, action: &Action) -> Option<Violation> {
        let Action::Edit(target, edits) = action else {
            return None;
        };
        let [Edit::Identity(new)] = &edits[..] else {
            return None;
        };
        let volumes = self
            .objects
            .volumes
            .iter()
            .filter(|_| target.kind == Kind::PersistentVolumeClaim);
        let stored = volumes
            .map(|it| &it.meta)
            .find(|it| it.name == target.name)?
            .identity()?;
        let recovery = self
            .objects
            .recoveries
            .iter()
            .find(|it| it.metadata.uid == new.recovery)?;
        let promised = self.acknowledged?.group;
        let mut survivors = self.usable_data().filter(|it| {
            it.group == promised
                && self.groups[promised]
                    .voters()
                    .any(|voter| voter.id == it.member)
        });
        let is_automatic = recovery.metadata.owner_references.is_some();
        let survivor = survivors
            .next()
            .filter(|_| is_automatic && stored.state == api::State::Preparing)?;
        Some(Violation::RestoredOverData(survivor.member))
    }

    /// What `spec.backup` asks for is there for the cluster that runs, and nothing else is.
    pub fn is_backed_up(&self) -> bool {
        let Some(cluster) = self.cluster.as_ref().filter(|it| it.spec.backup.is_some()) else {
            return self.objects.agents.is_empty();
        };
        let id = self
            .running()
            .next()
            .map(|etcd| self.groups[etcd.data.group].id.to_string())
            .unwrap_or_default();
        let minor = Version::parse(&cluster.spec.settings.version).map(Version::minor);
        let is_usable = |it: &Arc<SnapshotView>| {
            it.is_complete() && it.etcd_version.map(Version::minor) == minor
        };
        let mut conditions = cluster.status.iter().flat_map(|it| &it.conditions);
        // A drill that has gone from a node that is being drained is not repeated.
        let stores = cluster.spec.backup.iter().flat_map(Backup::stores).count();
        let least_agents =
            stores * (2 - usize::from(self.cordoned.contains_key(&(NODES - 1).to_string())));
        let (snapshots, agents) = (&self.objects.snapshots, &self.objects.agents);
        snapshots.iter().any(is_usable)
            && snapshots
                .iter()
                .all(|it| it.folder.ends_with(&id) && it.is_finished())
            && snapshots
                .iter()
                .filter(|it| it.is_complete() && !it.is_extra)
                .count()
                <= stores * (KEPT + 1)
            && agents.len() <= stores * 2
            && agents.iter().filter(|it| it.folder.ends_with(&id)).count() >= least_agents
            && conditions.any(|it| it.type_ == "BackupHealthy" && it.reason == "Verified")
    }
}
