//! Calls to etcd that disrupt no voter.

use api::Reason;

use crate::assess::{Assessment, Preparation, space, window};
use crate::facts::hashes;
use crate::gate::stale_voters;
use crate::output::{Action, Call, Wait};
use crate::steps::Step;

pub fn call(cluster: &Assessment, subject: &str, call: Call, reason: Reason, note: String) -> Step {
    let is_safe = match &call {
        Call::RemoveLearner(id) => stale_voters::before_change(cluster, Some(*id)),
        Call::AddLearner { .. } | Call::Promote(_) => stale_voters::before_change(cluster, None),
        Call::MoveLeader(_)
        | Call::DisarmCorrupt(_)
        | Call::DisarmSpace(_)
        | Call::Compact(_)
        | Call::EnableDowngrade(_)
        | Call::CancelDowngrade
        | Call::Lock(_)
        | Call::RenewLock
        | Call::Unlock => Ok(()),
    };
    match is_safe.and_then(|()| cluster.etcd_action(subject, call).ok_or(Wait::Quorum)) {
        Ok(action) => Step::Do(vec![action, Action::normal(reason, note)]),
        Err(wait) => Step::Wait(wait),
    }
}

pub fn disarm_corrupt(cluster: &Assessment) -> Option<Step> {
    let id = hashes::spent_alarm(cluster)?;
    let note = "Disarmed the CORRUPT alarm, since all members now hold the same data".into();
    Some(call(
        cluster,
        &id.to_string(),
        Call::DisarmCorrupt(id),
        Reason::AlarmDisarmed,
        note,
    ))
}

pub fn disarm_space(cluster: &Assessment) -> Option<Step> {
    let healthy = space::voters(cluster).filter(|(member, _)| member.is_healthy());
    let id = *healthy
        .flat_map(|(_, probe)| &probe.space_alarms)
        .next()
        .filter(|_| space::fits(cluster))?;
    let note = "Disarmed the NOSPACE alarm, since every member is under its quota".into();
    Some(call(
        cluster,
        &id.to_string(),
        Call::DisarmSpace(id),
        Reason::AlarmDisarmed,
        note,
    ))
}

pub fn prepare_version(cluster: &Assessment) -> Option<Step> {
    let (call, reason, note) = match cluster.goal.preparation {
        Preparation::None => return None,
        _ if window::holds_version_change(cluster) => return None,
        Preparation::Wait => return Some(Step::Wait(Wait::ClusterVersion)),
        Preparation::Snapshot => return Some(Step::Wait(Wait::Snapshot)),
        Preparation::EnableDowngrade(to) => (
            Call::EnableDowngrade(to),
            Reason::DowngradeEnabled,
            format!("Told etcd to prepare for {to}"),
        ),
        Preparation::CancelDowngrade => (
            Call::CancelDowngrade,
            Reason::DowngradeEnded,
            "Ended etcd's downgrade, so that members can join or upgrade".into(),
        ),
    };
    Some(self::call(cluster, cluster.parent.name, call, reason, note))
}
