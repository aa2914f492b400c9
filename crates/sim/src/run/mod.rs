//! Runs the world and its operators.

mod ending;
pub mod script;

use api::{Bootstrap, EtcdClusterSpec, EtcdClusterStatus, Medium};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use plan::{Action, Call, Observed, Request};

use crate::events::backup;
use crate::maintenance::VERSIONS;
use crate::operator::{LateWrite, Operator};
use crate::record::describe;
use crate::world::World;
use crate::{Event, Mishap, Sabotage, Security, Source, Violation};

const UNREACHABLE_AFTER: &str = "60s";
/// Longer than every wait of the planner's, and than a kubelet's back-off.
const QUIET_SECONDS: i64 = 400;
/// The planner gives a silent member more time, the larger the database may be.
const QUIET_SECONDS_WITH_SILENT_MEMBER: i64 = 1200;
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

    /// How many of the members that run sign their tokens.
    pub fn signing(&self) -> usize {
        let keys = self.world.token_keys();
        keys.filter(|(_, key)| key.is_some()).count()
    }

    /// What each volume has been asked for, in MiB.
    pub fn volume_sizes(&self) -> Vec<u64> {
        let volumes = self.world.objects.volumes.iter();
        volumes.map(|it| it.requested_bytes >> 20).collect()
    }

    /// The most members on any node, and in any zone.
    pub fn largest_crowds(&self) -> [usize; 2] {
        [api::names::NODE_LABEL, api::names::ZONE_LABEL].map(|key| self.world.largest_crowd(key))
    }

    pub fn is_available(&self) -> bool {
        self.world.is_available()
    }

    pub fn spec(&self) -> Option<&EtcdClusterSpec> {
        self.world.cluster.as_ref().map(|cluster| &cluster.spec)
    }

    pub fn edited(mut self, spec: EtcdClusterSpec) -> Self {
        self.world.surprises += 1;
        self.world.edit_spec(|old| *old = spec);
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
        self.world.sent = Some(Vec::new());
        self
    }

    /// The requests that have taken effect since the recording began.
    pub fn sent(&self) -> &[Request] {
        self.world.sent.as_deref().unwrap_or_default()
    }

    /// What the operator would see now.
    pub fn observed(&self) -> Observed {
        let Self {
            mut world,
            mut operators,
            ..
        } = self.clone();
        let stored = (world.cluster.clone(), world.objects.clone());
        operators[0].observe(&mut world, stored, true)
    }

    /// Keeps every plan in full from now on.
    pub fn recording_plans(mut self) -> Self {
        self.world.plans = Some(Vec::new());
        self
    }

    pub fn plans(&self) -> &[String] {
        self.world.plans.as_deref().unwrap_or_default()
    }

    pub fn sabotaged(mut self, sabotage: Sabotage) -> Self {
        self.world.sabotage = Some(sabotage);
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

    /// That of some member.
    pub fn any_identity(&self) -> Option<api::Identity> {
        self.world.objects.volumes.first()?.meta.identity().cloned()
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

    /// The UIDs of the volumes that are not being deleted.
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
        // When it is rough, the world often moves on in the middle of an observation or of a chain.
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
            if world.would_revive_member(&write.request) {
                continue;
            }
            // No lock covers a write that outlives its lease, and etcd's own calls end within 10 s.
            let has_outlived = !world.outsiders.is_empty() && now - write.observed_at.seconds > 30;
            world.surprises += u64::from(has_outlived);
            match write.request {
                Request::Harmless(Action::Etcd {
                    call: Call::Unlock, ..
                }) if has_outlived => continue,
                // A renewal that nobody hears of only lets whoever has the lock by then keep it longer.
                Request::Harmless(Action::Etcd {
                    call: Call::RenewLock,
                    ..
                }) if has_outlived || world.others_hold_the_lock() => continue,
                // A call ends with the process that it was sent to.
                Request::Disruptive(plan::Disruptive::Defragment { ref member, .. })
                    if world
                        .processes_of(member)
                        .all(|it| it.started > write.observed_at.seconds) =>
                {
                    continue;
                }
                _ => {}
            }
            world.note(|| format!("late: {}", describe(&write.request)));
            if let (Ok(()), Request::Harmless(Action::Create(plan::Object::Pod(_)))) = (
                world.send(&write.request, write.observed_at),
                &write.request,
            ) {
                let named = world
                    .sandboxes
                    .values_mut()
                    .filter(|it| it.name == write.request.subject());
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

    /// Panics if a promise is broken, so that no test can forget to ask.
    #[track_caller]
    fn checked(self) -> Self {
        assert_eq!(self.violation(), None, "\n{}", self.transcript());
        self
    }

    #[track_caller]
    pub fn run_for(mut self, seconds: u32) -> Self {
        (0..seconds).for_each(|_| self.tick(1));
        self.checked()
    }

    /// So many hours pass with no operator.
    pub fn skip_hours(mut self, hours: i64) -> Self {
        self.world.seconds += hours * 3600;
        self
    }

    /// The kubelets alone act, before any operator can.
    pub fn run_kubelets(mut self) -> Self {
        self.world.seconds += 1;
        self.world.run_kubelets(true);
        self
    }

    /// Runs until nothing has been written for a long time, and panics if a promise is broken.
    #[track_caller]
    pub fn settle(self) -> Self {
        self.try_settle().checked()
    }

    /// The same, for a caller that asks for the violation itself.
    pub fn try_settle(mut self) -> Self {
        self.is_rough = false;
        let (began, writes_before) = (self.world.seconds, self.writes);
        let mut quiet_since = began;
        let has_silent_member = |world: &World| {
            let mut processes = world.sandboxes.values().filter_map(|it| it.process);
            processes.any(|it| it.is_frozen) || world.running().any(|it| it.process.hangs)
        };
        let long_enough = |world: &World| match has_silent_member(world) {
            true => QUIET_SECONDS_WITH_SILENT_MEMBER,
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
                // Or the tick in which it is mended would alone outlast the time to settle.
                seconds if has_silent_member(&self.world) => seconds.min(60),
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
}
