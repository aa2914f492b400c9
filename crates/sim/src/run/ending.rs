//! Judges how a run ends.

use api::RecoveryPhase;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::Sim;
use crate::kubelet::BAD_SNAPSHOT_COUNT;
use crate::world::{Data, Node};
use crate::{Event, Maintenance, Others, Violation};

impl Sim {
    /// The spec is in force, by the model's truth as well as by the status.
    pub fn has_converged(&self) -> bool {
        let world = &self.world;
        let Some(replicas) = self.spec().map(|spec| spec.replicas as usize) else {
            return world
                .groups
                .iter()
                .all(|group| group.member_list.len() == world.outsiders_in(group));
        };
        if replicas == 0 {
            return self.status().phase == "Paused" && world.objects.pods.is_empty();
        }
        let is_current = |member: &std::sync::Arc<plan::MemberView>| {
            let says_so =
                |it: &Condition| it.reason == "Drifted" && it.message.contains(&member.meta.name);
            Some(&member.spec.settings) == self.spec().map(|spec| &spec.settings)
                || self.status().conditions.iter().any(says_so)
        };
        let is_spent = |volume: &std::sync::Arc<plan::VolumeView>| {
            volume.meta.identity().is_some_and(|it| {
                it.state == api::State::Retired
                    && it.cluster_id.map(String::from) == Some(self.status().cluster_id)
            })
        };
        // A recovery leaves the outsiders behind, with a list and data that are no longer ours.
        let current = || {
            let running = world.running();
            running.filter(|etcd| world.groups.len() == 1 || !world.is_outsider(etcd.data.member))
        };
        self.status().phase == "Running"
            && world.is_in_full_health()
            && self.miscounting() == 0
            && world.is_maintained()
            && world.is_backed_up()
            && world.certificates_are_in_force()
            && world
                .running()
                .all(|etcd| world.accounts_are_in_force(etcd.data.group))
            && world.objects.members.len() == replicas
            && world.objects.members.iter().all(is_current)
            && !world.objects.volumes.iter().any(is_spent)
            && current()
                .map(|etcd| &world.groups[etcd.data.group])
                .all(|group| group.member_list.len() == replicas + world.outsiders_in(group))
            && (world.groups.len() > 1 || world.all_named_have_retired())
            && (current().all(|etcd| etcd.data.altered) || !current().any(|etcd| etcd.data.altered))
    }

    /// A quorum of the promised group's voters still has sound data, so the cluster must come back.
    fn can_heal(&self, lost_node: Option<usize>) -> bool {
        let world = &self.world;
        let id = self.status().cluster_id;
        let Some(group) = world
            .groups
            .iter()
            .find(|group| String::from(group.id) == id)
            .or(world.groups.last())
        else {
            return lost_node.is_none();
        };
        let data: Vec<Data> = world.usable_data().collect();
        let is_on_lost_node = |id| {
            world.disks.values().any(|disk| {
                Some(disk.node) == lost_node && disk.data.is_some_and(|data| data.member == id)
            })
        };
        let is_sound = |id| {
            !is_on_lost_node(id)
                && data
                    .iter()
                    .any(|data| data.member == id && !data.damaged && !data.altered)
        };
        let mut all_data = world.disks.values().filter_map(|disk| disk.data);
        let is_disputed = all_data.any(|data| data.altered && group.entry(data.member).is_some());
        // Volumes that were left behind are taken up only once none is half deleted.
        if lost_node.is_some() && id.is_empty() {
            return false;
        }
        let sound = group.voters().filter(|voter| is_sound(voter.id)).count();
        // Altered data keeps sound members from starting beside it, until the user steps in.
        sound > group.voters().count() / 2 && !is_disputed
    }

    /// Ends the faults. The cluster must then converge, or say that it cannot and come back by the
    /// way out that it names.
    pub(super) fn finish(mut self) -> Self {
        if self
            .spec()
            .is_some_and(|spec| spec.settings.options.snapshot_count == Some(BAD_SNAPSHOT_COUNT))
        {
            self.world.happen(Event::GoodEdit);
        }
        if self.spec().is_some_and(|spec| spec.suspend) {
            self.world.happen(Event::Suspend(false));
        }
        if self
            .spec()
            .is_some_and(|spec| !spec.maintenance_windows.is_empty())
        {
            self.world
                .happen(Event::Maintain(Maintenance::Window(None)));
        }
        self.world.mend_secrets();
        self.world.change_others(Others::Mend);
        self.world.retire_stray_learners();
        self.world.has_disruption_slot = true;
        self.world.store_is_down = false;
        // At most one node stays lost.
        let lost = self
            .world
            .nodes
            .iter()
            .position(|node| matches!(node, Node::Off { .. }))
            .filter(|_| self.world.rng.bool());
        self.world.happen(Event::MendNodes);
        lost.into_iter()
            .for_each(|node| self.world.happen(Event::CrashNode(node)));
        self = self.try_settle();
        // A drill, a snapshot or a join that has failed may wait this long for its next try.
        if self
            .spec()
            .is_some_and(|spec| spec.backup.is_some() || spec.is_shared())
            && !self.has_converged()
        {
            self.tick(3600);
            self = self.try_settle();
        }
        while self.violation().is_none() && self.world.remove_abandoned_member(&self.advice()) {
            self = self.try_settle();
        }
        let by_way_of_the_middle = Event::Maintain(Maintenance::Version(1));
        for (reason, way_out) in [
            ("TrustBroken", Event::DeleteAllPods),
            ("ExternalDataDiverged", Event::Others(Others::RetireAll)),
            ("set spec.version back", by_way_of_the_middle),
            ("MinorVersionChange", by_way_of_the_middle),
            ("waiting for a third voter", Event::Scale(2)),
        ] {
            if self
                .status()
                .conditions
                .iter()
                .any(|it| it.reason == reason || it.message.contains(reason))
            {
                self = self.after(&[way_out]).try_settle();
            }
        }
        if self.violation().is_some() || self.has_converged() {
            return self;
        }
        let status = self.status();
        let says_why = matches!(
            status.phase.as_str(),
            "QuorumLost" | "Blocked" | "Degraded" | "Creating"
        );
        // What is on a lost node cannot be stopped, nor read by a recovery.
        let blames_node = status
            .conditions
            .iter()
            .any(|it| it.message.contains("node that is lost"));
        let has_task = self.world.objects.pods.iter().any(|pod| pod.task.is_some());
        let waits_for_node = lost.is_some() && (blames_node || has_task);
        if !(says_why || waits_for_node) || self.can_heal(lost) {
            return self.stuck();
        }
        // The way out of a quorum that is lost with others lies with them.
        if self.world.listed_outsiders().next().is_some() && self.world.groups[0].leader.is_none() {
            return self;
        }
        self = self
            .after(&[Event::MendNodes, Event::DeleteRecoveries])
            .try_settle();
        if let Some(wrong) = self.member_to_blame() {
            let some_refuse_to_start =
                self.world.running().count() < self.world.groups[0].voters().count();
            self = self.after(&[Event::DeleteMember(wrong)]);
            if some_refuse_to_start {
                self = self.after(&[Event::DeletePod(wrong)]);
            }
            self = self.try_settle();
        }
        for way_out in [
            Event::DeleteMember(0),
            Event::RecoverFromSurvivor,
            Event::RecoverFromBackup,
            Event::Recreate,
        ] {
            if self.violation().is_none() && !self.has_converged() && self.takes(way_out) {
                self = self.after(&[way_out]).try_settle();
            }
        }
        if self.has_converged() {
            self
        } else {
            self.stuck()
        }
    }

    fn advice(&self) -> String {
        String::from_iter(self.status().conditions.into_iter().map(|it| it.message))
    }

    /// The member whose data is wrong, where the status asks and others' members rule a recovery out.
    fn member_to_blame(&self) -> Option<usize> {
        let world = &self.world;
        let is_asked = world.listed_outsiders().next().is_some()
            && self
                .advice()
                .contains("delete the EtcdMember whose data is wrong");
        let data_of = |name| world.disks.get(&world.disk_of(name)?)?.data;
        let mut members = world.objects.members.iter();
        members.position(|it| is_asked && data_of(&it.meta.name).is_some_and(|data| data.altered))
    }

    fn takes(&self, way_out: Event) -> bool {
        match way_out {
            Event::DeleteMember(_) => {
                self.status().cluster_id.is_empty() || !self.world.outsiders.is_empty()
            }
            Event::Recreate => self.world.is_in_memory(),
            _ => !self
                .world
                .objects
                .recoveries
                .iter()
                .any(|it| it.phase() == Some(RecoveryPhase::Complete)),
        }
    }

    fn stuck(mut self) -> Self {
        let status = self.status();
        let message = status
            .conditions
            .first()
            .map(|it| it.message.clone())
            .unwrap_or_default();
        self.world
            .violate(Violation::Stuck(format!("{}: {message}", status.phase)));
        self
    }
}
