//! Defragments a large member in a restart, before it serves again.
//!
//! Leaving the client Service closes no connection, so a member that is defragmented while it runs
//! hangs the clients that it has. A restart sends them to the other members first.
//!
//! The run marks the member, the gate restarts it like any other, and its new Pod is told to
//! defragment.

use api::UpdateStrategy;

use crate::assess::{Assessment, defrag, outdated, space};
use crate::facts::Member;
use crate::input::{Probe, Trouble};
use crate::output::Wait;
use crate::steps::{Run, Step, restart};

/// With fewer than three voters, a restart would stop the cluster. A Pod from an earlier release
/// is left running, so that an upgrade of the operator leads to no restart.
pub fn is_suitable(cluster: &Assessment, member: &Member) -> bool {
    space::is_large(cluster)
        && cluster.voter_count() >= 3
        && cluster.spec.update_strategy != Some(UpdateStrategy::Surge)
        && !cluster.certificates.forbid_restarts
        && !member.data_goes_with_pod()
        && !cluster.cannot_return.contains_key(&member.name)
        && member.pod.is_some_and(|it| it.start_tasks.is_some())
        && !outdated::is_outdated(cluster, member)
        && pod::can_defragment_at_start(&cluster.goal.settings)
}

pub fn begin(cluster: &Assessment, run: Run, member: &Member, probe: &Probe) -> Option<Step> {
    let name = &member.name;
    match defrag::size_before_restart(cluster, member) {
        Some(_) => restart::restart(cluster, member),
        // That is left from an earlier run, and would pass for the result of this one.
        None if member.pod?.defragments_at_start() => {
            Some(Step::Wait(Wait::Defragmenting(name.clone())))
        }
        None => Some(Step::Do(run.mark_for_restart(name, probe.database_bytes))),
    }
}

/// Records how the new Pod has done. That ends the mark, so a Pod that has crashed on the
/// defragmentation starts again without it.
pub fn conclude(cluster: &Assessment) -> Option<Step> {
    let (member, before) = cluster.members.iter().find_map(|member| {
        member
            .lasting_pod()
            .filter(|it| it.defragments_at_start())?;
        Some((member, defrag::size_before_restart(cluster, member)?))
    })?;
    let run = Run::of(cluster.seen, defrag::unfinished(cluster.seen).first()?);
    let trouble = member.pod.and_then(|pod| pod.trouble.as_ref());
    Some(match (member.probe, trouble) {
        (Some(probe), _) => Step::Do(run.succeed(&member.name, before, probe.database_bytes)),
        (None, Some(Trouble::Crashed { message, .. })) => {
            let why = format!(
                "it crashed at its start ({}); check its memory and its disk",
                message.summary
            );
            Step::Do(run.fail(&member.name, &why))
        }
        (None, _) => Step::Wait(Wait::Defragmenting(member.name.clone())),
    })
}
