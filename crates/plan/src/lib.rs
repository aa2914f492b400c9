//! Every decision about a cluster, as a pure function from what was observed to what to do.
//! No I/O and no clock: time and fresh names are inputs.

mod action;
mod assemble;
mod auth;
mod backups;
mod certificates;
mod cluster;
mod conditions;
mod connection;
mod consistency;
mod defrag;
mod drain;
mod external;
mod founding;
mod gate;
mod growth;
mod identity;
mod last_words;
mod leadership;
mod member;
mod member_status;
mod network;
mod nudge;
mod observed;
pub mod patch;
mod problem;
mod recovery;
mod repair;
mod seal;
mod secrets;
pub mod snapshot;
mod space;
mod spec_check;
mod status;
mod steps;
mod takeover;
mod teardown;
mod upkeep;
mod versions;
mod views;
mod vitals;
mod voters;

use std::time::Duration;

pub use action::*;
pub use auth::{
    AccountChange, Accounts, Credentials, Grants, Lockout, Role, add_grant, credentials,
};
pub use backups::{AgentView, SnapshotView};
pub use certificates::{CertificateView, Port, Trust, certificate_names, uses_cert_manager};
pub use drain::is_draining;
pub use external::{Outside, is_url, outside};
pub use last_words::{Disk, LastWords};
pub use network::inherited_services;
pub use observed::*;
pub use pod::{ETCD_CONTAINER, Images, Site};
pub use secrets::{Content, Draft, Entries, Fresh, SecretView, pair_entries, secret_names};
pub use status::{of_failed_look, of_undecodable};
pub use takeover::{InheritedPod, Migration};
pub use views::*;
pub use voters::RosterAges;

use cluster::Cluster;
use problem::Wait;
use steps::Step;

/// How often a cluster at rest is looked at. Nothing tells us when etcd itself falls ill.
const AT_REST: Duration = Duration::from_secs(10);

pub fn plan(seen: &Observed) -> Plan {
    let plan = decide(seen);
    // A cache may be stale in any way, so it can only ever show that nothing needs doing.
    if !seen.live && !plan.chains.is_empty() {
        return Plan {
            wants_turn: plan.wants_turn || seen.has_turn,
            ..Plan::of(Vec::new(), Next::LookLive)
        };
    }
    plan
}

fn decide(seen: &Observed) -> Plan {
    let object = seen.cluster.as_deref();
    let Some(object) = object
        .filter(|object| object.metadata.deletion_timestamp.is_none() || object.is_held_back())
    else {
        let chains = [
            teardown::release_all(seen),
            recovery::without_cluster(seen),
            auth::users::without_cluster(seen),
            defrag::housekeeping(seen, None),
        ];
        let expiry = seen
            .objects
            .defrags
            .iter()
            .filter_map(|it| defrag::time_left(seen, it))
            .min();
        return Plan::of(chains.concat(), expiry.map_or(Next::OnChange, Next::After));
    };
    let mut cluster = Cluster::assemble(seen, object);
    let security = secure(&mut cluster);
    let mut chains = recovery::chains(&mut cluster);
    let step = match cluster.may_take_steps() {
        true => external::join::step(&mut cluster)
            .or_else(|| founding::step(&mut cluster))
            .unwrap_or_else(|| steps::next(&cluster)),
        false if cluster.is_taking_over => Step::Wait(Wait::Takeover),
        false => Step::Settled,
    };
    let step = match (step, security.awaited) {
        (Step::Settled, Some(wait)) => Step::Wait(wait),
        (step, _) if step.is_brief_wait() => step,
        (Step::Wait(_), Some(wait)) if cluster.certificates.trust.is_none() => Step::Wait(wait),
        (step, _) => step,
    };
    chains.extend(takeover::chains(&cluster));
    chains.extend(teardown::release_deleted(&cluster));
    chains.extend(network::chains(&cluster));
    if cluster.may_tend() {
        chains.extend(upkeep::chains(&cluster, &step));
    }
    if let Step::Do(chain) = &step {
        chains.push(chain.clone());
    }
    chains.extend(teardown::retain_volumes(&cluster));
    // What is left only tidies up, and does not keep the cluster from being Ready.
    let busy =
        security.is_incomplete || !chains.iter().all(|it| upkeep::is_bookkeeping(&cluster, it));
    chains.extend(security.chains);
    chains.extend(defrag::housekeeping(seen, Some(&cluster)));
    chains.extend(backups::chains(&cluster));
    chains.extend(external::lock::tend(&cluster, &step));
    if matches!(step, Step::Settled | Step::Wait(_)) {
        let unasked = || drain::move_leader(&cluster).or_else(|| defrag::request(&cluster));
        chains.extend(
            leadership::on_request(&cluster).or_else(|| cluster.may_take_steps().then(unasked)?),
        );
        chains.extend(external::join::forget_failure(&cluster));
    }
    chains.extend(external::leave::tend(&cluster));
    if cluster.may_tend() {
        chains.extend(teardown::clear_departed(&cluster, &step));
    }

    if cluster.is_deleted() {
        // The garbage collector may be at work already, and would delete it again.
        chains.iter_mut().for_each(|chain| {
            chain.retain(|it| !matches!(it, Action::Create(_) | Action::WriteSecret(None, _)))
        });
        chains.retain(|chain| !chain.iter().all(|it| matches!(it, Action::Announce(_))));
    }

    let reports = member_status::updates(&cluster).map(|update| vec![update]);
    for report in reports.chain(status::update(&cluster, &step, busy)) {
        // A report gives way to another write to the same object, since the two would conflict,
        // but not while writes fail: that is when it is needed most.
        let conflicts = chains
            .iter()
            .flatten()
            .any(|action| action.target() == report[0].target());
        if !conflicts || !seen.failures.is_empty() {
            chains.push(report);
        }
    }
    let compare = consistency::due(&cluster);
    let greetings = std::mem::take(&mut cluster.certificates.greetings);
    let read_voters = voters::miscount::due(&cluster, &step);
    let awaits_result = compare.is_some()
        || !greetings.is_empty()
        || cluster.certificates.expects_change
        || voters::miscount::hold(&cluster).is_some();
    let next = Next::After(wake(&cluster, &step, awaits_result));
    Plan {
        chains,
        compare,
        greetings,
        read_voters,
        flush: voters::replay::due(&cluster, &step),
        nudge: nudge::due(&cluster),
        wants_turn: gate::wants_turn(&cluster, &step),
        next,
    }
}

#[derive(Default)]
struct Security {
    chains: Vec<Chain>,
    awaited: Option<Wait>,
    /// A Secret that applications expect of a Ready cluster is missing.
    is_incomplete: bool,
}

/// Certificates, passwords and users. None of it disrupts a member, so it goes on in a suspended
/// cluster too.
fn secure(cluster: &mut Cluster) -> Security {
    if !cluster.may_write_secrets() {
        return Security::default();
    }
    cluster.certificates = certificates::review(cluster);
    let auth = auth::review(cluster);
    let (published, users) = (connection::chains(cluster), auth::users::chains(cluster));
    let state = &mut cluster.certificates;
    cluster
        .problems
        .extend(state.problem.clone().into_iter().chain(auth.problem));
    Security {
        is_incomplete: published
            .iter()
            .flatten()
            .any(|action| action.target().is_none()),
        awaited: state.awaited.clone().or(auth.awaited),
        chains: [
            std::mem::take(&mut state.chains),
            auth.chains,
            published,
            users,
        ]
        .into_iter()
        .flatten()
        .collect(),
    }
}

/// Kubernetes announces its changes. etcd's have to be polled for.
fn wake(cluster: &Cluster, step: &Step, awaits_result: bool) -> Duration {
    let now = cluster.seen.now;
    let about_to_answer = |member: &member::Member| {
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
        && !cluster.members.iter().any(voters::replay::is_at_risk)
    {
        AT_REST
    } else {
        Duration::from_secs(2)
    }
}
