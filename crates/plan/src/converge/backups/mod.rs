//! Carries out `spec.backup`: scheduled snapshots, drills and the change log. None of it touches a
//! member, so it goes on in a suspended cluster, and its troubles leave Ready alone.

mod agents;
mod schedule;

use crate::assess::{Assessment, Backups};
use crate::output::Chain;

pub fn chains(cluster: &Assessment) -> Vec<Chain> {
    if cluster.spec.backup.is_none() {
        return agents::stop_all(cluster);
    }
    // The ID in the status may be an ancestor's, until the members have given their own.
    let backups =
        Backups::of(cluster).filter(|it| Some(it.id) == cluster.id && !cluster.mode.is_halted);
    match backups.filter(|it| it.obstacle().is_none()) {
        Some(backups) => [backups.schedule(), backups.agents()].concat(),
        None => Vec::new(),
    }
}
