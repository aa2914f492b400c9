//! Writes that need no permit from the gate. They run side by side, even while the step waits.

pub mod background;
mod backups;
mod compaction;
pub mod comparisons;
mod connection;
mod defrag_policies;
mod defrags;
mod leadership;
mod leave;
mod network;
mod recoveries;
mod takeover;
mod teardown;
mod upkeep;
mod users;

pub use self::upkeep::Upkeep;
pub use self::users::user::UserPlan;
use crate::assess::Assessment;
use crate::gate::lock;
use crate::input::Observed;
use crate::output::{Action, Chain};
use crate::steps::Step;

pub struct Writes {
    pub chains: Vec<Chain>,
    /// The plan writes something without which the cluster is not Ready.
    pub is_busy: bool,
}

pub fn without_cluster(seen: &Observed) -> Vec<Chain> {
    let each = [
        teardown::release_all(seen),
        recoveries::without_cluster(seen),
        users::without_cluster(seen),
        defrags::housekeeping(seen, None),
        defrag_policies::chains(seen, false),
    ];
    each.concat()
}

/// With the step's own actions, if it is harmless too.
pub fn writes(cluster: &Assessment, step: &Step) -> Writes {
    let mut chains = recoveries::chains(cluster);
    chains.extend(takeover::chains(cluster));
    chains.extend(teardown::release_deleted(cluster));
    chains.extend(network::chains(cluster));
    if cluster.mode.may_tend {
        chains.extend(upkeep::chains(cluster, step));
    }
    if let Step::Do(chain) = step {
        chains.push(chain.clone());
    }
    chains.extend(teardown::retain_volumes(cluster));
    let mut is_busy = !chains.iter().all(|it| upkeep::is_bookkeeping(cluster, it));

    // What is left keeps the cluster from being Ready only if applications lack their Secret.
    if cluster.may_write_secrets {
        let published = connection::chains(cluster);
        is_busy |= published.iter().flatten().any(|it| it.target().is_none());
        chains.extend(
            cluster
                .certificates
                .chains
                .iter()
                .chain(&cluster.auth.chains)
                .cloned(),
        );
        chains.extend(published);
        chains.extend(users::chains(cluster));
    }
    chains.extend(defrags::housekeeping(cluster.seen, Some(cluster)));
    // A run from before the takeover would be dismissed.
    if !cluster.is_taking_over {
        chains.extend(defrag_policies::chains(cluster.seen, true));
    }
    chains.extend(compaction::chain(cluster));
    chains.extend(backups::chains(cluster));
    chains.extend(lock::tend(cluster, !step.is_idle()));
    if step.is_idle() {
        let unasked = || {
            leadership::towards_stalled_member(cluster)
                .or_else(|| leadership::off_draining_node(cluster))
                .or_else(|| defrags::request(cluster))
        };
        chains.extend(
            leadership::on_request(cluster)
                .or_else(|| cluster.mode.may_take_steps.then(unasked)?),
        );
        chains.extend(leave::forget_join_failure(cluster));
    }
    chains.extend(leave::tend(cluster));
    if cluster.mode.may_tend {
        chains.extend(teardown::clear_departed(cluster, step));
    }

    if cluster.is_deleted() {
        // The garbage collector may be at work already, and would delete it again.
        for chain in &mut chains {
            chain.retain(|it| !matches!(it, Action::Create(_) | Action::WriteSecret(None, _)));
        }
        chains.retain(|chain| !chain.iter().all(|it| matches!(it, Action::Announce(_))));
    }
    Writes { chains, is_busy }
}
