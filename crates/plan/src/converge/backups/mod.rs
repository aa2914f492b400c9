//! Carries out `spec.backup`: scheduled snapshots, drills and the change log, for each of its
//! stores. None of it touches a member, so it goes on in a suspended cluster, and its troubles
//! leave Ready alone.

mod agents;
mod schedule;

use crate::assess::{Assessment, Backups};
use crate::output::Chain;

pub fn chains(cluster: &Assessment) -> Vec<Chain> {
    if cluster.spec.backup.is_none() {
        return agents::stop_others(cluster, &[]);
    }
    let all = Backups::all(cluster);
    // The ID in the status may be an ancestor's, until the members have given their own.
    let may_act = |it: &Backups| {
        Some(it.id) == cluster.id && !cluster.mode.is_halted && it.obstacle().is_none()
    };
    if !all.first().is_some_and(may_act) {
        return Vec::new();
    }
    let (mut chains, mut may_drill) = (Vec::new(), !all.iter().any(Backups::is_drilling));
    for backups in &all {
        chains.extend(backups.schedule());
        chains.extend(backups.agents(&mut may_drill));
    }
    chains.extend(agents::stop_others(cluster, &all));
    chains.extend(schedule::of_removed_copies(cluster, &all));
    chains
}
