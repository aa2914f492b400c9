//! Runs the phases in their order, and puts the plan together.

use std::sync::Arc;
use std::time::Duration;

use api::EtcdCluster;
use k8s_openapi::jiff::Timestamp;
use steps::Step;

use crate::assess::{Assessment, defrag};
use crate::converge::{self, Writes, background, comparisons};
use crate::facts::{Facts, Member, miscount, replay};
use crate::gate::Disruption;
use crate::input::{Endpoint, MemberView, Observed};
use crate::output::{Action, Chain, Compare, Flush, HandshakeRequest, Next, ReadVoters, Wait};
use crate::report::{self, unseen};
use crate::request::Request;
use crate::steps::{self, claims};

/// How often a cluster at rest is observed. Nothing tells us when etcd itself falls ill.
const AT_REST: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Plan {
    /// Harmless actions. Chains are independent of each other, and of the disruption.
    pub chains: Vec<Chain>,
    pub disruption: Option<Disruption>,
    /// What the next step waits for.
    pub wait: Option<Wait>,
    /// To start in the background, unless one is under way. Later observations bring the result.
    pub compare: Option<Compare>,
    /// The same.
    pub handshakes: Vec<HandshakeRequest>,
    /// The same.
    pub read_voters: Vec<ReadVoters>,
    /// For the executor to send in the background. The entries change nothing.
    pub flush: Option<Flush>,
    /// The voter to send a single such entry to.
    pub no_op: Option<Endpoint>,
    /// Takes or keeps one of the slots that `--max-concurrent-disruptions` allows. False gives it
    /// up.
    pub wants_disruption_slot: bool,
    pub next: Next,
}

impl Plan {
    fn of(chains: Vec<Chain>, next: Next) -> Self {
        Self {
            chains,
            disruption: None,
            wait: None,
            compare: None,
            handshakes: Vec::new(),
            read_voters: Vec::new(),
            flush: None,
            no_op: None,
            wants_disruption_slot: false,
            next,
        }
    }

    pub fn has_requests(&self) -> bool {
        !self.chains.is_empty() || self.disruption.is_some()
    }

    /// Each list is sent in order, and ends at its first failure. The lists may run side by side.
    pub fn requests(&self) -> Vec<Vec<Request>> {
        let harmless =
            |chain: &[Action]| Vec::from_iter(chain.iter().cloned().map(Request::Harmless));
        let disruptive = |it: &Disruption| {
            let request = Request::Disruptive(it.request().clone());
            [harmless(it.before()), vec![request], harmless(it.after())].concat()
        };
        let disruption = self.disruption.iter().map(disruptive);
        disruption
            .chain(self.chains.iter().map(|it| harmless(it)))
            .collect()
    }
}

pub fn plan(seen: &Observed) -> Plan {
    let is_served =
        |it: &&EtcdCluster| it.metadata.deletion_timestamp.is_none() || it.is_held_back();
    let plan = match seen.cluster.as_deref().filter(is_served) {
        Some(object) => with_cluster(seen, object),
        None => without_cluster(seen),
    };
    // A cache may be stale in any way, so it can only ever show that nothing needs doing.
    if !seen.live && plan.has_requests() {
        return Plan {
            wants_disruption_slot: plan.wants_disruption_slot || seen.has_disruption_slot,
            ..Plan::of(Vec::new(), Next::ObserveLive)
        };
    }
    plan
}

/// Takes back all that the statuses say is well, once observations have failed for some time.
/// The objects are as they were last seen.
pub fn of_failed_observation(
    cluster: &EtcdCluster,
    members: &[Arc<MemberView>],
    why: &str,
    failing_for: Duration,
    now: Timestamp,
) -> Option<Plan> {
    let chains = unseen::retractions(cluster, members, why, failing_for, now)?;
    Some(Plan::of(chains, Next::ObserveLive))
}

fn without_cluster(seen: &Observed) -> Plan {
    let defrags = seen.objects.defrags.iter();
    let expiry = defrags.filter_map(|it| defrag::time_left(seen, it)).min();
    Plan::of(
        converge::without_cluster(seen),
        expiry.map_or(Next::OnChange, Next::After),
    )
}

fn with_cluster(seen: &Observed, object: &EtcdCluster) -> Plan {
    let facts = Facts::of(seen, object);
    let cluster = &Assessment::of(&facts);
    let step = &steps::next(cluster);
    let Writes {
        mut chains,
        is_busy,
    } = converge::writes(cluster, step);
    let (disruption, wait) = match step {
        Step::Disrupt(disruption) => (Some(disruption.clone()), None),
        Step::Wait(wait) => (None, Some(wait.clone())),
        Step::Do(_) | Step::Mark { .. } | Step::Retarget(_) | Step::Settled => (None, None),
    };

    let mut reports = report::writes(cluster, step, is_busy);
    // A report gives way to another write to the same object, since the two would conflict,
    // but not while writes fail: that is when it is needed most.
    let writes = chains
        .iter()
        .flatten()
        .chain(disruption.iter().flat_map(Disruption::before));
    let conflicts = |report: &Chain| writes.clone().any(|it| it.target() == report[0].target());
    reports.retain(|report| !conflicts(report) || !seen.failures.is_empty());
    chains.extend(reports);

    let compare = comparisons::wanted(cluster, step);
    let awaits_result = compare.is_some()
        || !cluster.certificates.handshakes.is_empty()
        || cluster.certificates.expects_change
        || miscount::pending_check(cluster).is_some();
    Plan {
        chains,
        disruption,
        wait,
        compare,
        handshakes: cluster.certificates.handshakes.clone(),
        read_voters: background::voter_readings(cluster, step),
        flush: background::flush(cluster, step),
        no_op: background::no_op(cluster),
        wants_disruption_slot: claims::wants_disruption_slot(cluster, step),
        next: Next::After(wake(cluster, step, awaits_result)),
    }
}

/// Kubernetes announces its changes. etcd's have to be polled for.
fn wake(cluster: &Assessment, step: &Step, awaits_result: bool) -> Duration {
    let now = cluster.seen.now;
    let about_to_answer = |member: &Member| {
        let since = member.pod.and_then(|pod| pod.running_since);
        !member.is_healthy() && since.is_some_and(|since| now.duration_since(since).as_secs() < 20)
    };
    let is_brief = step.is_brief_wait() && cluster.problems.is_empty();
    if is_brief || cluster.members.iter().any(about_to_answer) {
        Duration::from_millis(200)
    } else if awaits_result || matches!(step, Step::Wait(Wait::Defragmenting(_))) {
        Duration::from_secs(1)
    } else if matches!(step, Step::Settled)
        && (cluster.is_paused() || cluster.is_whole())
        && !cluster.members.iter().any(replay::is_at_risk)
    {
        AT_REST
    } else {
        Duration::from_secs(2)
    }
}
