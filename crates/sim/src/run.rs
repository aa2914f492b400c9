//! Runs the world and its operators, and judges how it ends.

use api::{Bootstrap, EtcdClusterSpec, EtcdClusterStatus, Medium, RecoveryPhase};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use plan::{Action, Call};

use crate::events::backup;
use crate::kubelet::BAD_SNAPSHOT_COUNT;
use crate::maintenance::VERSIONS;
use crate::operator::{LateWrite, Operator, describe};
use crate::world::{Data, Node, World};
use crate::{Backups, Event, Maintenance, Mishap, Others, Sabotage, Security, Source, Violation};

const UNREACHABLE_AFTER: &str = "60s";
/// Longer than every wait of the planner's, and than a kubelet's back-off.
const QUIET_SECONDS: i64 = 400;
/// A silent learner is also given the time to receive a bloated database.
const QUIET_SECONDS_WITH_SILENT_LEARNER: i64 = 1200;
const SETTLE_SECONDS: i64 = 3000;
const SETTLE_WRITES: u64 = 20_000;

#[derive(Clone)]
pub struct Sim {
    world: World,
    operators: Vec<Operator>,
    late: Vec<LateWrite>,
    /// Whether writes and kubelets are unreliable just now.
    is_rough: bool,
    writes: u64,
    planned_mishap: Option<(u64, Mishap)>,
}

impl Sim {
    pub fn new(seed: u64, replicas: i32) -> Self {
        let mut spec = EtcdClusterSpec {
            replicas,
            ..EtcdClusterSpec::new(VERSIONS[1])
        };
        spec.repair.unreachable_after = Some(UNREACHABLE_AFTER.into());
        let mut world = World::new(seed);
        world.apply_cluster(spec);
        Self {
            world,
            operators: vec![Operator::new(0)],
            late: Vec::new(),
            is_rough: false,
            writes: 0,
            planned_mishap: None,
        }
    }

    fn with_spec(mut self, edit: impl FnOnce(&mut EtcdClusterSpec)) -> Self {
        if let Some(cluster) = self.world.cluster_mut() {
            edit(&mut cluster.spec);
        }
        self
    }

    pub fn in_memory(self) -> Self {
        self.with_spec(|spec| spec.settings.storage.medium = Medium::Memory)
    }

    pub fn restored(self) -> Self {
        self.with_spec(|spec| {
            spec.bootstrap = Some(Bootstrap {
                restore: Some(backup()),
                join: None,
            })
        })
    }

    /// It is to join an etcd of so many members that others run.
    pub fn joining(mut self, outsiders: usize) -> Self {
        self.world.join_outsiders(outsiders);
        self
    }

    /// With TLS on both ports from this source, and auth if `auth`.
    pub fn secured(mut self, source: Source, auth: bool) -> Self {
        self.world.delete(
            plan::Kind::Secret,
            &api::names::connection_secret(crate::world::NAME),
        );
        self.world
            .set_root_password(crate::accounts::FIRST_PASSWORD);
        let changes = [
            Security::UseForClients(source, true),
            Security::UseForPeers(source),
        ];
        let changes = changes
            .into_iter()
            .chain(auth.then_some(Security::EnableAuth));
        changes.for_each(|change| self.world.change_security(change));
        self
    }

    pub fn pods(&self) -> Vec<String> {
        self.world
            .objects
            .pods
            .iter()
            .map(|pod| pod.meta.uid.clone())
            .collect()
    }

    pub fn recording(mut self) -> Self {
        self.world.transcript = Some(Vec::new());
        self
    }

    pub fn after(mut self, events: &[Event]) -> Self {
        for event in events {
            self.world.happen(*event);
            if matches!(event, Event::NaiveOperator(_)) {
                self.operators.iter_mut().for_each(Operator::crash);
            }
        }
        self
    }

    /// Has the operator's `nth` write from now go wrong.
    pub fn with_mishap(mut self, nth: u64, mishap: Mishap) -> Self {
        self.planned_mishap = Some((self.writes + nth, mishap));
        self
    }

    pub fn writes(&self) -> u64 {
        self.writes
    }

    pub fn snapshots_taken(&self) -> usize {
        self.world.snapshots_taken
    }

    pub fn snapshot_objects(&self) -> usize {
        self.world.objects.snapshots.len()
    }

    pub fn status(&self) -> EtcdClusterStatus {
        self.world
            .cluster
            .as_ref()
            .and_then(|cluster| cluster.status.clone())
            .unwrap_or_default()
    }

    /// The UIDs of the claims that are not being deleted.
    pub fn volumes(&self) -> Vec<String> {
        let volumes = self.world.objects.volumes.iter().map(|volume| &volume.meta);
        volumes
            .filter(|it| !it.is_deleting())
            .map(|it| it.uid.clone())
            .collect()
    }

    /// How many of the listed members that run count other voters than are listed.
    pub fn miscounting(&self) -> usize {
        let running = self.world.running();
        running.filter(|it| self.world.miscounts(it.data)).count()
    }

    pub fn violation(&self) -> Option<&Violation> {
        self.world.violation.as_ref()
    }

    pub fn transcript(&self) -> String {
        self.world
            .transcript
            .as_deref()
            .unwrap_or_default()
            .join("\n")
    }

    /// Lets the operators work, and then lets time pass.
    fn tick(&mut self, seconds: i64) {
        // When it is rough, the world often moves on in the middle of a look or of a chain.
        let writes = self.writes;
        let steps = if self.is_rough {
            self.world.rng.u32(..24)
        } else {
            400
        };
        for _ in 0..steps {
            let first = self.world.rng.usize(..self.operators.len());
            let mut turns =
                (0..self.operators.len()).map(|turn| (first + turn) % self.operators.len());
            let Some(number) = turns.find(|number| self.operators[*number].is_awake(&self.world))
            else {
                break;
            };
            let mishap = self.operators[number]
                .is_about_to_write()
                .then(|| self.next_mishap())
                .flatten();
            self.late
                .extend(self.operators[number].step(&mut self.world, mishap));
        }
        let world = &mut self.world;
        // A learner that gets no kubelet for the length of a quiet tick would be given up on.
        let is_hurried = !self.is_rough && self.writes != writes && !world.outsiders.is_empty();
        world.seconds += if is_hurried { 1 } else { seconds };
        let now = world.seconds;
        for write in self.late.extract_if(.., |write| write.lands_at <= now) {
            if world.would_revive_memory_member(&write.action) {
                continue;
            }
            // No lock covers a write that outlives its lease, and etcd's own calls end within 10 s.
            if !world.outsiders.is_empty() && now - write.looked.seconds > 30 {
                world.surprises += 1;
                if matches!(
                    write.action,
                    Action::Etcd {
                        call: Call::RenewLock | Call::Unlock,
                        ..
                    }
                ) {
                    continue;
                }
            }
            world.note(|| format!("late: {}", describe(&write.action)));
            if let (Ok(()), Action::Create(plan::Object::Pod(_))) =
                (world.send(&write.action, write.looked), &write.action)
            {
                let named = world
                    .sandboxes
                    .values_mut()
                    .filter(|it| it.name == write.action.subject());
                named.for_each(|sandbox| sandbox.came_late = true);
            }
        }
        if !world.outsiders.is_empty() {
            world.run_other_operator();
            world.replicate();
        }
        world.collect_garbage();
        world.run_kubelets(!self.is_rough);
        world.run_cert_manager();
        world.run_backups(!self.is_rough);
        world.settle_versions();
        world.serve_client();
        world.check_trust();
        world.check_voters();
    }

    fn next_mishap(&mut self) -> Option<Mishap> {
        self.writes += 1;
        if let Some((_, mishap)) = self.planned_mishap.take_if(|(nth, _)| *nth < self.writes) {
            return Some(mishap);
        }
        let rng = &mut self.world.rng;
        let mishaps = [
            Mishap::Crash,
            Mishap::LostReply,
            Mishap::Late(rng.i64(1..10)),
            Mishap::Late(rng.i64(1..60)),
        ];
        mishaps
            .get(rng.usize(..48))
            .copied()
            .filter(|_| self.is_rough)
    }

    pub fn run_for(mut self, seconds: u32) -> Self {
        (0..seconds).for_each(|_| self.tick(1));
        self
    }

    /// The kubelets alone act, before any operator can.
    pub fn run_kubelets(mut self) -> Self {
        self.world.seconds += 1;
        self.world.run_kubelets(true);
        self
    }

    /// Runs until nothing has been written for a long time.
    pub fn settle(mut self) -> Self {
        self.is_rough = false;
        let (began, writes_before) = (self.world.seconds, self.writes);
        let mut quiet_since = began;
        let has_silent_learner = |world: &World| world.running().any(|it| it.process.hangs);
        let long_enough = |world: &World| match has_silent_learner(world) {
            true => QUIET_SECONDS_WITH_SILENT_LEARNER,
            false => QUIET_SECONDS,
        };
        while self.world.violation.is_none()
            && (self.world.seconds - quiet_since < long_enough(&self.world)
                || !self.late.is_empty())
        {
            let (writes, quiet) = (self.writes, self.world.seconds - quiet_since);
            // A defragmentation is not rest, however quiet.
            let is_at_work = self
                .world
                .defragmenting
                .values()
                .any(|until| *until >= self.world.seconds)
                || self.world.others_are_at_work();
            self.tick(match 1 + 2 * quiet {
                _ if is_at_work => 15,
                // Or the tick in which it is replaced would alone outlast the time to settle.
                seconds if has_silent_learner(&self.world) => seconds.min(60),
                seconds => seconds,
            });
            if writes != self.writes || is_at_work {
                quiet_since = self.world.seconds;
            }
            if self.world.seconds - began > SETTLE_SECONDS
                || self.writes - writes_before > SETTLE_WRITES
            {
                self.world.violate(Violation::NeverRests);
            }
        }
        let says_available = |it: &Condition| it.type_ == "Available" && it.status == "True";
        if self.status().conditions.iter().any(says_available) && !self.world.is_available() {
            self.world.violate(Violation::AvailableWhileDown);
        }
        self
    }

    fn spec(&self) -> Option<&EtcdClusterSpec> {
        self.world.cluster.as_ref().map(|cluster| &cluster.spec)
    }

    /// The spec is in force, by the model's truth as well as by the status.
    pub fn has_converged(&self) -> bool {
        let world = &self.world;
        let Some(replicas) = self.spec().map(|spec| spec.replicas as usize) else {
            return world
                .groups
                .iter()
                .all(|group| group.roster.len() == world.outsiders_in(group));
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
            && world
                .running()
                // A recovery leaves the outsiders behind, with a list that is no longer ours.
                .filter(|etcd| world.groups.len() == 1 || !world.is_outsider(etcd.data.member))
                .map(|etcd| &world.groups[etcd.data.group])
                .all(|group| group.roster.len() == replicas + world.outsiders_in(group))
            && (world.groups.len() > 1 || world.all_named_have_retired())
            && (world.running().all(|etcd| etcd.data.altered)
                || !world.running().any(|etcd| etcd.data.altered))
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
    fn finish(mut self) -> Self {
        if self
            .spec()
            .is_some_and(|spec| spec.settings.options.snapshot_count == Some(BAD_SNAPSHOT_COUNT))
        {
            self.world.happen(Event::GoodEdit);
        }
        if self.spec().is_some_and(|spec| spec.suspend) {
            self.world.happen(Event::Suspend(false));
        }
        self.world.mend_secrets();
        self.world.change_others(Others::Mend);
        self.world.retire_stray_learners();
        self.world.has_turn = true;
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
        self = self.settle();
        // A drill, a snapshot or a join that has failed may wait this long for its next try.
        if self
            .spec()
            .is_some_and(|spec| spec.backup.is_some() || spec.is_shared())
            && !self.has_converged()
        {
            self.tick(3600);
            self = self.settle();
        }
        let by_way_of_the_middle = Event::Maintain(Maintenance::Version(1));
        for (reason, way_out) in [
            ("TrustBroken", Event::DeleteAllPods),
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
                self = self.after(&[way_out]).settle();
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
            .settle();
        for way_out in [
            Event::DeleteMember(0),
            Event::RecoverFromSurvivor,
            Event::RecoverFromBackup,
            Event::Recreate,
        ] {
            if self.violation().is_none() && !self.has_converged() && self.takes(way_out) {
                self = self.after(&[way_out]).settle();
            }
        }
        if self.has_converged() {
            self
        } else {
            self.stuck()
        }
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

/// One whole run: a random cluster, one or two unreliable operators, a few random events, and then calm.
pub fn random_run(seed: u64, sabotage: Option<Sabotage>, record: bool) -> Sim {
    let rng = &mut fastrand::Rng::with_seed(!seed);
    let mut sim = Sim::new(seed, [1, 2, 3, 3, 3, 3, 5][rng.usize(..7)]);
    let (is_shared, is_inherited) = (seed % 8 == 7, seed % 16 == 4);
    sim = match rng.u32(..8) {
        0 => sim.in_memory(),
        _ if is_shared => sim,
        1 => sim.restored(),
        _ => sim,
    };
    // Only a cluster that is born on 3.5 has that version in its log, and no raft snapshot.
    if seed.is_multiple_of(16) {
        sim.world.maintain(Maintenance::Version(0));
    }
    let is_secured = matches!(seed % 8, 3 | 6);
    if is_secured {
        sim = sim.secured(Source::random(rng), rng.bool());
    }
    let is_backed_up = matches!(seed % 8, 1 | 5);
    if is_backed_up {
        sim.world.change_backups(Backups::Ask(true));
    }
    if is_shared {
        sim = sim.joining(rng.usize(1..=3));
    }
    sim.world.transcript = record.then(Vec::new);
    if is_inherited {
        let lag = rng.bool().then_some(Event::GoodEdit);
        sim = sim.settle().after(lag.as_slice()).after(&[Event::HandOver]);
    }
    if matches!(seed % 16, 8 | 14) {
        sim.world.happen(Event::HangLearners(1));
    }
    sim.world.sabotage = sabotage;
    sim.operators.extend(rng.bool().then(|| Operator::new(1)));
    // Most runs begin from a formed cluster, and the rest strike at the founding.
    if rng.u32(..4) > 0 && !is_inherited {
        (0..if is_secured || is_shared { 8 } else { 5 }).for_each(|_| sim.tick(2));
    }
    sim.is_rough = true;
    for _ in 0..rng.u32(1..6) {
        let longest = if rng.bool() { 4 } else { 16 };
        for _ in 0..rng.u32(..longest) {
            sim.tick([1, 1, 1, 2, 5, 25][rng.usize(..6)]);
        }
        // Under and over the thresholds for a raft snapshot.
        if seed.is_multiple_of(3) {
            let entries = [1500, 7000, 30_000][(seed / 3 % 3) as usize];
            sim.world.happen(Event::Traffic(entries));
        }
        sim.world.happen(if is_secured && rng.bool() {
            Event::Secure(Security::random(rng))
        } else if is_shared && rng.bool() {
            Event::Others(Others::random(rng))
        } else if is_backed_up && rng.u32(..3) == 0 {
            Event::Backup(Backups::random(rng))
        } else if matches!(seed % 8, 0 | 5 | 6) && rng.u32(..3) > 0 {
            Event::Maintain(Maintenance::random(rng))
        } else {
            Event::random(rng)
        });
    }
    (0..rng.u32(..16)).for_each(|_| sim.tick(1));
    sim.finish()
}
