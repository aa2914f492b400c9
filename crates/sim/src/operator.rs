//! An operator process, taken apart into steps between which anything can happen.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use api::{EtcdCluster, Id};
use k8s_openapi::jiff::Timestamp;
use plan::{
    Action, Call, Comparison, Disruptive, Endpoint, Failure, Handshake, Images, KeyHistory,
    MemberListAges, Next, Objects, Observed, OutsideView, Request, Site, VoterReading,
};

use crate::accounts::UserChanges;
use crate::api_server::Rejection;
use crate::probes::{blind_the_gate, compare, is_in_dispute, probes};
use crate::record::{describe, in_full};
use crate::world::{NAME, NAMESPACE, Sabotage, World};

/// The executor refuses to act on an older observation.
const MAX_OBSERVATION_SECONDS: i64 = 20;

/// What can go wrong with one write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// It takes effect, and the operator dies.
    Crash,
    /// It takes effect, and the operator hears nothing.
    LostReply,
    /// The operator hears nothing, and it takes effect this many seconds later.
    Late(i64),
}

/// When an observation began, and how many of these things there had been by then.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub seconds: i64,
    pub surprises: u64,
    pub promotions: u64,
    pub user_changes: UserChanges,
}

#[derive(Clone)]
pub struct LateWrite {
    pub lands_at: i64,
    pub request: Request,
    pub observed_at: Moment,
}

type Stored = (Option<Arc<EtcdCluster>>, Objects);

#[derive(Clone, Default)]
enum Stage {
    #[default]
    Idle,
    /// It has read Kubernetes, and is yet to ask etcd.
    Read(Box<Stored>, Moment),
    Acting(Vec<VecDeque<Request>>, Moment),
}

#[derive(Clone)]
pub struct Operator {
    number: usize,
    images: Arc<Images>,
    site: Arc<Site>,
    handshakes: Vec<Handshake>,
    /// The member, by name and by ID, and the claim's time.
    defragmentation: Option<(String, Id, i64)>,
    locked_at: Option<i64>,
    stage: Stage,
    /// What an earlier observation saw, to stand in for a cache that lags.
    stale: Option<Stored>,
    failures: Vec<Failure>,
    comparisons: Vec<Comparison>,
    member_lists: MemberListAges,
    key_history: KeyHistory,
    voter_readings: Vec<VoterReading>,
    /// It sleeps until then, or until the API server's version moves on from this one.
    wake: (i64, u64),
}

impl Operator {
    pub fn new(number: usize) -> Self {
        Self {
            number,
            images: Arc::new(Images {
                etcd_repository: "etcd".into(),
                operator: Some("operator".into()),
            }),
            site: Arc::default(),
            defragmentation: None,
            handshakes: Vec::new(),
            locked_at: None,
            stage: Stage::Idle,
            stale: None,
            failures: Vec::new(),
            comparisons: Vec::new(),
            member_lists: MemberListAges::default(),
            key_history: KeyHistory::default(),
            voter_readings: Vec::new(),
            wake: (0, 0),
        }
    }

    pub fn crash(&mut self) {
        *self = Self::new(self.number);
    }

    pub fn is_awake(&self, world: &World) -> bool {
        !matches!(self.stage, Stage::Idle)
            || world.seconds >= self.wake.0
            || world.version != self.wake.1
    }

    pub fn is_about_to_write(&self) -> bool {
        matches!(self.stage, Stage::Acting(..))
    }

    pub fn step(&mut self, world: &mut World, mishap: Option<Mishap>) -> Option<LateWrite> {
        match std::mem::take(&mut self.stage) {
            Stage::Idle => self.read(world),
            Stage::Read(stored, observed_at) => self.plan(world, *stored, observed_at),
            Stage::Acting(chains, observed_at) => {
                return self.act(world, chains, observed_at, mishap);
            }
        }
        None
    }

    fn read(&mut self, world: &mut World) {
        if let Some(stale) = self.stale.take() {
            let plan = plan::plan(&self.observe(world, stale, false));
            if plan.has_requests() {
                world.violate(crate::Violation::ActedOnCache);
            }
            if plan.next != Next::ObserveLive && !(plan.compare.is_some() && is_in_dispute(world)) {
                self.wake = (world.seconds + 1, world.version);
                return;
            }
        }
        self.wake = (0, world.version);
        let observed_at = Moment {
            seconds: world.seconds,
            surprises: world.surprises,
            promotions: world.promotions,
            user_changes: world.user_changes,
        };
        self.stage = Stage::Read(
            (world.cluster.clone(), world.objects.clone()).into(),
            observed_at,
        );
    }

    fn plan(&mut self, world: &mut World, stored: Stored, observed_at: Moment) {
        self.stale = world.one_in(16).then(|| stored.clone());
        let plan = plan::plan(&self.observe(world, stored, true));
        if let Some(plans) = &mut world.plans {
            plans.push(in_full(&plan));
        }
        self.failures.clear();
        if let Some(request) = &plan.compare {
            self.comparisons = self
                .comparisons
                .pop()
                .into_iter()
                .chain([compare(world, request)])
                .collect();
        }
        let mut has_news = plan.no_op.is_some() && world.propose_no_op();
        has_news |= self.read_voters(world, &plan);
        if let Some(request) = &plan.flush {
            world.flush(request);
        }
        has_news |= plan.flush.is_some();
        for new in plan
            .handshakes
            .iter()
            .filter_map(|request| world.shake_hands(request))
        {
            let is_same_port =
                |old: &mut Handshake| old.pod_uid == new.pod_uid && old.port == new.port;
            let old = self.handshakes.extract_if(.., is_same_port).next();
            has_news |= old.is_none_or(|old| {
                (old.running_since, &old.served, &old.verdicts)
                    != (new.running_since, &new.served, &new.verdicts)
            });
            self.handshakes.push(new);
        }
        if plan.has_requests() {
            let mut chains = plan.requests();
            // So that a run does not depend on the order in which the planner lists them.
            chains.sort_by_cached_key(|chain| chain.first().map(describe));
            let mut chains = Vec::from_iter(chains.into_iter().map(VecDeque::from));
            chains.iter_mut().for_each(|it| skip_to_write(world, it));
            self.stage = Stage::Acting(chains, observed_at);
        } else if has_news || (plan.compare.is_some() && is_in_dispute(world)) {
            // The result arrives within a second, however far the clock is about to jump.
            self.wake.0 = world.seconds;
        } else if let Next::After(delay) = plan.next {
            self.wake.0 = world.seconds + delay.as_secs().max(1) as i64;
        } else {
            self.wake.0 = i64::MAX;
        }
    }

    /// Returns whether there is a new reading.
    fn read_voters(&mut self, world: &World, plan: &plan::Plan) -> bool {
        let new = Vec::from_iter(
            plan.read_voters
                .iter()
                .filter_map(|it| world.read_voters(it)),
        );
        for reading in &new {
            let is_same_pod = |old: &mut VoterReading| old.pod_uid == reading.pod_uid;
            let last = self.voter_readings.extract_if(.., is_same_pod).last();
            self.voter_readings
                .extend(last.into_iter().chain([reading.clone()]));
        }
        !new.is_empty()
    }

    pub fn observe(
        &mut self,
        world: &mut World,
        (cluster, mut objects): Stored,
        live: bool,
    ) -> Observed {
        let credentials = cluster
            .as_ref()
            .map(|it| plan::credentials(it, &objects))
            .unwrap_or_default();
        let mut denials = BTreeMap::new();
        let mut probes = probes(world, &objects, &credentials, &mut denials);
        if let Some(outside) = cluster
            .as_ref()
            .and_then(|it| plan::outside(it, &objects, &credentials))
        {
            world.probe_outsiders(&outside, &mut probes);
        }
        let in_quorum = probes.values().filter(|probe| probe.member_list.is_some());
        let group = in_quorum.map(|probe| probe.cluster_id.0 as usize - 1).max();
        let accounts = group
            .filter(|_| credentials.follow_accounts)
            .map(|group| Arc::new(world.accounts(group, &credentials)));
        if world.sabotage == Some(Sabotage::QuorumGate) {
            blind_the_gate(&mut objects, &mut probes);
        }
        self.member_lists.note(&probes);
        let mut all_nodes = world.node_views();
        // A naive operator heals no member that stalls. Nor does ours, on a node that has just come.
        if world.is_naive {
            let nodes = Arc::make_mut(&mut all_nodes).values_mut();
            nodes.for_each(|it| it.ready_since = it.ready_since.and(Some(world.now())));
        }
        let unready = objects.pods.iter().filter(|pod| !pod.is_ready());
        let nodes = unready.filter_map(|pod| {
            Some((
                pod.node.clone()?,
                world
                    .node_unready_since(pod.node.as_ref()?.parse().ok()?)
                    .map(|since| Timestamp::constant(since, 0)),
            ))
        });
        let mut seen = Observed {
            namespace: NAMESPACE.into(),
            name: NAME.into(),
            now: world.now(),
            nodes: nodes.collect(),
            entropy: world.rng.u64(..),
            images: self.images.clone(),
            site: self.site.clone(),
            lockout: denials.values().find_map(|it| *it),
            denials: BTreeSet::from_iter(denials.into_keys()),
            accounts,
            all_nodes,
            requests_of_others: BTreeMap::new(),
            draining: world.cordoned.clone(),
            has_disruption_slot: world.has_disruption_slot,
            defragmentation: self.defragmentation.clone().map(|(member, id, since)| {
                plan::Defragmentation {
                    member,
                    since,
                    result: (!world.is_defragmenting(id)).then_some(Ok(())),
                }
            }),
            member_metrics: BTreeMap::new(),
            standby: world.standby(),
            outside: OutsideView {
                lock_age: self
                    .locked_at
                    .map(|at| std::time::Duration::from_secs(world.seconds.abs_diff(at))),
                ..OutsideView::default()
            },
            signatures: world.signatures.clone(),
            handshakes: self.handshakes.clone(),
            live,
            cluster,
            objects,
            probes,
            comparisons: self.comparisons.clone(),
            member_lists: self.member_lists.clone(),
            key_history: KeyHistory::default(),
            voter_readings: self.voter_readings.clone(),
            failures: self.failures.clone(),
        };
        self.key_history.note(&seen);
        seen.key_history = self.key_history.clone();
        seen
    }

    /// Sends the next request of any one chain.
    fn act(
        &mut self,
        world: &mut World,
        mut chains: Vec<VecDeque<Request>>,
        observed_at: Moment,
        mishap: Option<Mishap>,
    ) -> Option<LateWrite> {
        if world.seconds - observed_at.seconds > MAX_OBSERVATION_SECONDS {
            return None;
        }
        let index = world.rng.usize(..chains.len());
        let request = chains[index].pop_front()?;
        let number = self.number;
        world.note(|| {
            format!(
                "operator {number}: {}{}",
                describe(&request),
                mishap.map(|it| format!("  [{it:?}]")).unwrap_or_default()
            )
        });
        let result = match mishap {
            Some(Mishap::Late(_)) => Err(Rejection::NotYet),
            Some(_) => world
                .send(&request, observed_at)
                .and(Err(Rejection::NotYet)),
            None => world.send(&request, observed_at),
        };
        if let (Request::Disruptive(Disruptive::Defragment { member, since }), Ok(())) =
            (&request, result)
        {
            self.defragmentation = world
                .server(&Endpoint::Pod(member.clone()))
                .ok()
                .map(|data| (member.clone(), data.member, *since));
        }
        if let Request::Harmless(Action::Etcd { call, .. }) = &request {
            match (call, result) {
                (Call::Lock(_) | Call::RenewLock, Ok(())) => self.locked_at = Some(world.seconds),
                (Call::Compact(revision), Ok(()) | Err(Rejection::Conflict)) => self
                    .key_history
                    .note_compaction(*revision, result.is_ok(), world.now()),
                (Call::Unlock, _) => self.locked_at = None,
                _ => {}
            }
        }
        if let Err(rejection @ (Rejection::NotYet | Rejection::Refused)) = result {
            let refused = rejection == Rejection::Refused;
            self.failures
                .push(request.failure(format!("cannot {request}"), refused));
            self.wake.0 = world.seconds + 1;
        }
        if result.is_ok() {
            skip_to_write(world, &mut chains[index]);
        }
        if result.is_err() || chains[index].is_empty() {
            chains.swap_remove(index);
        }
        if !chains.is_empty() {
            self.stage = Stage::Acting(chains, observed_at);
        }
        match mishap? {
            Mishap::Crash => self.crash(),
            Mishap::LostReply => {}
            Mishap::Late(seconds) => {
                return Some(LateWrite {
                    lands_at: world.seconds + seconds,
                    request,
                    observed_at,
                });
            }
        }
        None
    }
}

/// Events, and dry runs that cannot fail, change nothing, so no mishap is spent on them.
fn skip_to_write(world: &mut World, chain: &mut VecDeque<Request>) {
    let can_fail = world.has_memory_quota();
    let is_no_write = |it: &mut Request| match it {
        Request::Harmless(Action::CheckPod(_)) => !can_fail,
        _ => matches!(it, Request::Harmless(Action::Announce(_))),
    };
    while let Some(request) = chain.pop_front_if(is_no_write) {
        if let Request::Harmless(Action::Announce(event)) = request {
            world.note(|| format!("    Event {}: {}", event.reason, event.note));
        }
    }
}
