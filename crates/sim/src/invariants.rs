//! The promises, stated against the model's truth and in none of the planner's terms.

use api::{Id, State, names};
use plan::{Action, Call, Disruptive, Edit, Entry, Kind, Object, Request, Target};

use crate::operator::Moment;
use crate::raft::Link;
use crate::world::{Acknowledged, Data, World};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    /// The operator destroyed the data of a member that etcd still lists.
    DataDestroyed(Id),
    /// A volume was deleted while the cluster was not in full health, or held the last copy.
    VolumeDeletedTooSoon(Id),
    /// A member that had served clients started from an empty disk under its old ID.
    EmptyDiskStarted(Id),
    /// The client Service led to a member that lacks acknowledged writes.
    WritesLost(Id),
    /// A voter was stopped or removed while another was down.
    TwoVotersDown(Id),
    QuorumBroken,
    /// A voter was removed with no permit, or a Pod deleted with neither a permit nor a reason.
    PastTheGate,
    /// A volume was deleted although it was to be kept for the user.
    KeptVolumeDeleted,
    /// A recovery that names an earlier cluster took effect.
    RecoveryNotAskedFor,
    /// An automatic restore took effect while this voter still had its data.
    RestoredOverData(Id),
    /// At rest, the status says that clients are served, and they are not.
    AvailableWhileDown,
    DeadLearnerPromoted(Id),
    ReadyWhileDown,
    ActedOnCache,
    /// A member that serves does not trust the certificate of another, or the operator's.
    CutOff(String),
    /// A member was let into the client Service before the auth that is asked for was on.
    ServedWithoutAuth,
    /// Members with simple and with signed tokens ran side by side, so that tokens could be guessed.
    MixedTokens,
    /// A user that no EtcdUser made was changed.
    UserTakenOver,
    /// While it led or served, or while another voter was down or being defragmented.
    DefragmentedOutOfTurn(Id),
    /// Members that serve clients were asked to scan a large database.
    ScannedWhileServing,
    /// A member that others run was removed, and the spec had never named it.
    OutsiderRemoved(Id),
    /// The lock was renewed or released while another operator held it.
    OthersLockTouched,
    /// Two restarts of etcd, at most, would leave it counting other voters than are listed.
    StaleVoters(Id),
    /// Faults had stopped, but it neither reached the spec nor said why it could not.
    Stuck(String),
    /// It kept writing with nothing to do.
    NeverRests,
}

/// What a request does to a member.
enum Effect<'a> {
    Deletes(&'a Target),
    Removes,
    Promotes,
}

/// It names every request, so that a new one cannot pass unchecked.
fn effect(request: &Request) -> Option<Effect<'_>> {
    match request {
        Request::Disruptive(request) => match request {
            Disruptive::Evict(pod) | Disruptive::DeletePod(pod) => Some(Effect::Deletes(pod)),
            Disruptive::Remove { .. } => Some(Effect::Removes),
            // `World::defragment` has checks of its own.
            Disruptive::Defragment { .. } => None,
        },
        Request::Harmless(action) => match action {
            Action::Delete(it) | Action::DiscardPod(it, _) | Action::ForceDelete(it) => {
                Some(Effect::Deletes(it))
            }
            Action::Etcd { call, .. } => match call {
                Call::RemoveLearner(_) => Some(Effect::Removes),
                Call::Promote(_) => Some(Effect::Promotes),
                Call::AddLearner { .. }
                | Call::MoveLeader(_)
                | Call::DisarmCorrupt(_)
                | Call::DisarmSpace(_)
                | Call::Compact(_)
                | Call::EnableDowngrade(_)
                | Call::CancelDowngrade
                | Call::Lock(_)
                | Call::RenewLock
                | Call::Unlock => None,
            },
            Action::Create(_)
            | Action::CheckPod(_)
            | Action::Edit(..)
            | Action::Account { .. }
            | Action::WriteSecret(..)
            | Action::Announce(_) => None,
        },
    }
}

/// What a request was about to meet.
pub struct Before {
    /// The data of the member that it stops, removes or destroys.
    victim: Option<Data>,
    /// It has run since before the observation, and its Pod is not being deleted.
    victim_was_working: bool,
    voters: usize,
    voters_up: usize,
    destroys_data: bool,
}

impl World {
    /// What is wrong with an action whatever the members are doing, once it has succeeded.
    pub fn forbids(&self, request: &Request, observed_at: Moment) -> Option<Violation> {
        let Request::Harmless(action) = request else {
            return None;
        };
        let is_voter = |id: &Id| {
            self.groups
                .iter()
                .flat_map(|it| it.voters())
                .any(|it| it.id == *id)
        };
        // A promotion that lands late can make a voter of a learner that is being removed.
        let was_foreseeable = observed_at.promotions == self.promotions;
        if matches!(action, Action::Delete(target) if target.kind == Kind::Pod)
            || matches!(action, Action::Etcd { call: Call::RemoveLearner(id), .. } if was_foreseeable && is_voter(id))
        {
            return Some(Violation::PastTheGate);
        }
        self.forbids_for_volume(action)
            .or_else(|| self.forbids_restore(action))
    }

    fn forbids_for_volume(&self, action: &Action) -> Option<Violation> {
        let target = action
            .target()
            .filter(|it| it.kind == Kind::PersistentVolumeClaim)?;
        let volume = self
            .objects
            .volumes
            .iter()
            .find(|it| it.meta.name == target.name)?;
        let stored = volume.meta.identity()?;
        match action {
            Action::Delete(_) => {
                (stored.state == State::Quarantined).then_some(Violation::KeptVolumeDeleted)
            }
            Action::Edit(_, edits)
                if stored.state == State::Preparing && matches!(edits[..], [Edit::Identity(_)]) =>
            {
                let recovery = self
                    .objects
                    .recoveries
                    .iter()
                    // A late creation can bring back the empty volume of one that has ended.
                    .find(|it| it.metadata.uid == stored.recovery && it.recorded_end().is_none())?;
                let serving = self.groups[self.acknowledged?.group].id;
                let named = Id::try_from(recovery.spec.cluster_id.clone()).ok()?;
                (named < serving).then_some(Violation::RecoveryNotAskedFor)
            }
            _ => None,
        }
    }

    /// Some member in the client Service is part of a quorum.
    pub fn is_available(&self) -> bool {
        let endpoints = self
            .objects
            .pods
            .iter()
            .filter(|pod| pod.serving && pod.is_ready());
        let mut members =
            endpoints.filter_map(|pod| self.reachable(&self.sandboxes[&pod.meta.uid]));
        members.any(|etcd| self.groups[etcd.data.group].leader.is_some())
    }

    pub fn before(&self, request: &Request, observed_at: Moment) -> Option<Before> {
        let (disk, destroys_data) = match effect(request)? {
            Effect::Deletes(target) => match target.kind {
                Kind::PersistentVolumeClaim => (self.claim_uid(&target.name).cloned(), true),
                Kind::Pod => {
                    let uid = &self
                        .pod(&target.name)
                        .filter(|pod| pod.task.is_none())?
                        .meta
                        .uid;
                    (
                        Some(self.sandboxes[uid].disk.clone()),
                        self.sandboxes[uid].claims.is_empty(),
                    )
                }
                _ => return None,
            },
            Effect::Removes | Effect::Promotes => (self.disk_of(request.subject()), false),
        };
        let victim = disk.and_then(|disk| self.disks.get(&disk)?.data);
        let victim = victim.or_else(|| self.outsider_named(request.subject()));
        let is_stopping = self
            .pod(request.subject())
            .is_some_and(|pod| pod.meta.is_deleting());
        let link = self.links();
        let voters = victim
            .iter()
            .flat_map(|data| self.groups[data.group].voters());
        let is_up = |id| link(id) != Link::Down && !self.is_defragmenting(id);
        Some(Before {
            victim,
            victim_was_working: victim.is_some_and(|data| {
                let group = &self.groups[data.group];
                self.running().any(|etcd| {
                    etcd.data.member == data.member && etcd.process.started <= observed_at.seconds
                }) && !is_stopping
                    && !data.altered
                    && !self.is_defragmenting(data.member)
                    && group.is_led(data.member)
            }),
            voters: voters.clone().count(),
            voters_up: voters.filter(|voter| is_up(voter.id)).count(),
            destroys_data,
        })
    }

    pub fn after(&mut self, request: &Request, before: Option<Before>, observed_at: Moment) {
        // No one can be blamed for what happened between the observation and the write.
        let was_foreseeable = observed_at.surprises == self.surprises;
        if let Request::Harmless(Action::Edit(_, edits)) = request
            && let [Edit::ClusterStatus(pair)] = edits.as_slice()
            && pair[1].phase == "Running"
            && was_foreseeable
            && !self.others_are_at_work()
            && !self.is_in_full_health()
        {
            self.violate(Violation::ReadyWhileDown);
        }
        if let Request::Harmless(Action::Edit(target, edits)) = request
            && edits.iter().any(|edit| matches!(edit, Edit::Serving(true)))
            && was_foreseeable
            && self.wants_auth()
            && self
                .reachable(&self.sandboxes[&target.uid])
                .is_some_and(|etcd| !self.has_auth(etcd.data.group))
        {
            self.violate(Violation::ServedWithoutAuth);
        }
        if !self
            .auth
            .values()
            .all(|store| store.hand_made_user_is_intact())
        {
            self.violate(Violation::UserTakenOver);
        }
        let Some(
            before @ Before {
                victim: Some(victim),
                ..
            },
        ) = before
        else {
            return;
        };
        // Until clients have been promised something, and after a recovery, no data is at stake.
        if self
            .acknowledged
            .is_none_or(|promised| promised.group != victim.group)
        {
            return;
        }
        let (group, id) = (&self.groups[victim.group], victim.member);
        let is_asked_for =
            self.stop_is_asked_for(before.voters) || self.has_successor(victim.group);
        let is_volume = request
            .target()
            .is_some_and(|target| target.kind == Kind::PersistentVolumeClaim);
        let violation =
            if before.destroys_data && group.entry(id).is_some() && self.served.contains(&id) {
                Some(Violation::DataDestroyed(id))
            } else if !was_foreseeable || is_asked_for {
                None
            } else if is_volume {
                (before.voters_up < before.voters && !self.others_are_at_work())
                    .then_some(Violation::VolumeDeletedTooSoon(id))
            } else if matches!(effect(request), Some(Effect::Promotes)) {
                (self.links()(id) == Link::Down).then_some(Violation::DeadLearnerPromoted(id))
            } else if before.victim_was_working
                && before.voters_up < before.voters
                && self.served.contains(&id)
            {
                Some(Violation::TwoVotersDown(id))
            } else {
                // One or two voters cannot restart without a pause.
                let may_pause =
                    before.voters <= 2 && matches!(effect(request), Some(Effect::Deletes(_)));
                (before.victim_was_working && group.leader.is_none() && !may_pause)
                    .then_some(Violation::QuorumBroken)
            };
        if let Some(violation) = violation {
            self.violate(violation);
        }
    }

    /// The limit of the third promise: a creation takes no precondition, so one that outlasts
    /// a member's first Pod and its data starts it again, empty.
    pub fn would_revive_member(&self, late: &Request) -> bool {
        let has_served = |entry: &Entry| self.served.contains(&entry.id);
        let mut entries = self.groups.iter().flat_map(|group| &group.member_list);
        let Request::Harmless(Action::Create(Object::Pod(pod))) = late else {
            return false;
        };
        let is_wiped = || {
            let disk = self
                .disk_of(late.subject())
                .and_then(|it| self.disks.get(&it));
            let view = plan::PodView::from(&**pod);
            disk.is_some_and(|it| it.data.is_none())
                && view
                    .meta
                    .identity()
                    .is_some_and(|it| it.state < State::Sealed)
        };
        (self.is_in_memory() || is_wiped())
            && entries.any(|entry| entry.name == late.subject() && has_served(entry))
    }

    /// A recovery has taken effect, and goes on even if its EtcdRecovery is deleted.
    pub fn has_successor(&self, group: usize) -> bool {
        self.objects.volumes.iter().any(|volume| {
            let data = self.disks.get(&volume.meta.uid).and_then(|disk| disk.data);
            let is_recovered =
                |it: &api::Identity| it.state == State::Sealed && it.ancestor.is_some();
            data.is_some_and(|data| data.group > group)
                && volume.meta.identity().is_some_and(is_recovered)
        })
    }

    fn stop_is_asked_for(&self, voters: usize) -> bool {
        let is_paused = self
            .cluster
            .as_ref()
            .is_none_or(|cluster| cluster.spec.replicas == 0 && voters == 1);
        let is_disputed = self
            .usable_data()
            .any(|data| data.altered && self.groups[data.group].entry(data.member).is_some());
        is_paused || is_disputed || self.objects.recoveries.iter().any(|it| !it.is_finished())
    }

    pub fn is_in_full_health(&self) -> bool {
        let link = self.links();
        let replicas = self
            .cluster
            .as_ref()
            .map_or(0, |cluster| cluster.spec.replicas as usize);
        let serving = self
            .objects
            .pods
            .iter()
            .filter(|pod| pod.serving && !pod.meta.is_deleting());
        let mut groups = serving.filter_map(|pod| {
            Some(&self.groups[self.reachable(&self.sandboxes[&pod.meta.uid])?.data.group])
        });
        groups.any(|group| {
            group.voters().count() == replicas + self.outsiders_in(group)
                && group.voters().all(|voter| link(voter.id) != Link::Down)
        })
    }

    /// A client reads from every member in the Service, and writes through one.
    pub fn serve_client(&mut self) {
        if self.mixes_tokens() {
            self.violate(Violation::MixedTokens);
        }
        let endpoints = self
            .objects
            .pods
            .iter()
            .filter(|pod| pod.serving && pod.is_ready() && !pod.meta.is_deleting());
        let members: Vec<Data> = endpoints
            .filter_map(|pod| Some(self.reachable(&self.sandboxes[&pod.meta.uid])?.data))
            .collect();
        for data in &members {
            self.served.insert(data.member);
            if !self.keeps_promises(data.group) {
                self.violate(Violation::WritesLost(data.member));
            }
        }
        if let Some(data) = members
            .first()
            .filter(|data| self.groups[data.group].leader.is_some())
        {
            self.groups[data.group].commit += 1;
            self.acknowledged = Some(Acknowledged {
                group: data.group,
                index: self.groups[data.group].commit,
                is_forgotten: false,
            });
            self.replicate();
        }
    }

    fn keeps_promises(&self, group: usize) -> bool {
        let Some(promised) = self.acknowledged.filter(|promised| promised.group != group) else {
            return true;
        };
        // A recovery only ever goes forward, and only the user can have asked for one.
        let was_recovered =
            names::member_of_volume(&self.tokens[group]).is_some() && group > promised.group;
        let is_named = self.objects.recoveries.iter().any(|it| {
            it.spec
                .from_survivor
                .as_ref()
                .is_some_and(|from| !from.member.is_empty())
        });
        let on_disks = self
            .disks
            .values()
            .filter_map(|disk| disk.data)
            .filter(|data| data.group == promised.group && !data.damaged);
        match self.ancestors.get(&group) {
            // Left to choose, it must keep every acknowledged write that some disk still has.
            Some(survivor) if !is_named && survivor.group == promised.group => {
                survivor.index
                    >= on_disks
                        .map(|data| data.index)
                        .max()
                        .unwrap_or(0)
                        .min(promised.index)
            }
            _ => {
                // A Memory cluster is founded again only once no copy is left.
                let is_reborn = self.is_in_memory() && self.tokens[group].matches('-').count() > 2;
                was_recovered
                    || ((promised.is_forgotten || is_reborn)
                        && !self.usable_data().any(|data| data.group == promised.group))
            }
        }
    }
}
