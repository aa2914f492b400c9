//! Every decision about a cluster, as a pure function from what was observed to what to do.
//! No I/O and no clock: time and fresh names are inputs.

mod action;
mod cluster;
mod conditions;
mod founding;
mod gate;
mod last_words;
mod member;
mod member_status;
mod network;
mod observed;
pub mod patch;
mod problem;
mod repair;
pub mod snapshot;
mod status;
mod steps;
mod teardown;
mod upkeep;
mod views;

use std::time::Duration;

pub use action::*;
pub use last_words::{Disk, LastWords};
pub use observed::*;
pub use pod::Images;
pub use status::of_undecodable;
pub use views::*;

use cluster::Cluster;
use steps::Step;

/// How often a cluster at rest is looked at. Nothing tells us when etcd itself falls ill.
const AT_REST: Duration = Duration::from_secs(10);

pub fn plan(seen: &Observed) -> Plan {
    let plan = decide(seen);
    // A cache may be stale in any way, so it can only ever show that nothing needs doing.
    if !seen.live && !plan.chains.is_empty() {
        return Plan {
            chains: Vec::new(),
            next: Next::LookLive,
        };
    }
    plan
}

fn decide(seen: &Observed) -> Plan {
    let object = seen.cluster.as_deref();
    let Some(object) = object.filter(|object| object.metadata.deletion_timestamp.is_none()) else {
        return Plan {
            chains: teardown::release_all(seen),
            next: Next::OnChange,
        };
    };
    let mut cluster = Cluster::assemble(seen, object);
    let step = match cluster.may_act() {
        true => founding::step(&mut cluster).unwrap_or_else(|| steps::next(&cluster)),
        false => Step::Settled,
    };

    let mut chains = teardown::release_deleted(&cluster);
    chains.extend(network::chains(&cluster));
    if cluster.may_act() {
        chains.extend(upkeep::chains(&cluster, &step));
    }
    if let Step::Do(chain) = &step {
        chains.push(chain.clone());
    }
    let busy = !chains.is_empty();
    if cluster.may_act() {
        chains.extend(teardown::clear_departed(&cluster));
    }

    let reports = member_status::updates(&cluster).map(|update| vec![update]);
    for report in reports.chain(status::update(&cluster, &step, busy)) {
        // Another write to the same object would only make this one conflict.
        if !chains
            .iter()
            .flatten()
            .any(|action| action.target() == report[0].target())
        {
            chains.push(report);
        }
    }
    Plan {
        chains,
        next: Next::After(wake(&cluster, &step)),
    }
}

/// Kubernetes announces its changes. etcd's have to be polled for.
fn wake(cluster: &Cluster, step: &Step) -> Duration {
    let now = cluster.seen.now;
    let about_to_answer = |member: &member::Member| {
        let since = member.pod.and_then(|pod| pod.running_since);
        !member.is_healthy() && since.is_some_and(|since| now.duration_since(since).as_secs() < 20)
    };
    if cluster.members.iter().any(about_to_answer) {
        Duration::from_millis(200)
    } else if matches!(step, Step::Settled) && (cluster.is_paused() || cluster.is_whole()) {
        AT_REST
    } else {
        Duration::from_secs(2)
    }
}
