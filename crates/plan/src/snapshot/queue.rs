//! The snapshots of one cluster are taken one at a time, oldest first, and not beside a disruption.

use api::{Claim, ConditionType, EtcdCluster, EtcdSnapshot, Reason, names};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pod::metadata::annotation;

use crate::input::remembered;
use crate::snapshot::{self, Observed};

/// A Job that cannot start, or a restart that is stuck, holds a snapshot up for no longer.
const START_SECONDS: i64 = 120;

/// The limit of etcd's call.
const DEFRAG_SECONDS: i64 = 30 * 60;

/// The reason of its condition, and that condition's age in seconds.
fn state(snapshot: &EtcdSnapshot, now: Timestamp) -> Option<(Reason, i64)> {
    let conditions = remembered::snapshot_report(snapshot).conditions;
    let ready = ConditionType::Ready.find(&conditions)?;
    Some((
        Reason::of(ready)?,
        now.duration_since(ready.last_transition_time.0).as_secs(),
    ))
}

/// It reads from a member, or is about to.
pub fn is_running(snapshot: &EtcdSnapshot, now: Timestamp) -> bool {
    match state(snapshot, now) {
        Some((Reason::JobRunning, _)) => true,
        Some((Reason::CreatingJob | Reason::JobCreated, age)) => age < START_SECONDS,
        _ => false,
    }
}

/// The other snapshots that go first.
pub fn ahead(seen: &Observed) -> impl Iterator<Item = &EtcdSnapshot> {
    let place = |it: &EtcdSnapshot| (it.creation_timestamp(), it.name_any());
    let waits = |it: &EtcdSnapshot| {
        matches!(
            state(it, seen.now),
            None | Some((Reason::Queued | Reason::ClusterNotReady, _))
        )
    };
    let others = seen
        .siblings
        .iter()
        .filter(|it| it.metadata.uid != seen.snapshot.metadata.uid);
    others.filter(move |it| {
        is_running(it, seen.now) || (waits(it) && place(it) < place(&seen.snapshot))
    })
}

/// What it waits for, if anything.
pub fn obstacle(seen: &Observed, cluster: &EtcdCluster) -> Option<String> {
    let claim = annotation(&cluster.metadata, names::CLAIM_ANNOTATION).and_then(Claim::parse);
    match claim {
        Some(Claim::Defrag { member, since, .. })
            if seen.now.as_second().saturating_sub(since) < DEFRAG_SECONDS =>
        {
            Some(format!("waiting for the defragmentation of {member}"))
        }
        Some(Claim::Restart { member, .. }) if snapshot::age_seconds(seen) < START_SECONDS => {
            Some(format!("waiting for the restart of {member}"))
        }
        // Between two members too, or a queue of snapshots could keep a full database waiting.
        _ if remembered::was_defragmenting(cluster)
            && snapshot::age_seconds(seen) < DEFRAG_SECONDS =>
        {
            Some("waiting for the EtcdDefrag of this cluster".into())
        }
        _ => ahead(seen)
            .next()
            .map(|_| "waiting for an earlier EtcdSnapshot of this cluster".into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NOW: Timestamp = Timestamp::constant(10_000, 0);

    fn snapshot(name: &str, age: i64, reason: Option<&str>) -> EtcdSnapshot {
        let time = Timestamp::constant(NOW.as_second() - age, 0).to_string();
        let status = reason.map(|it| json!({"conditions": [{"type": "Ready", "status": "False", "reason": it, "message": "", "lastTransitionTime": time}]}));
        let metadata = json!({"name": name, "uid": name, "creationTimestamp": time});
        serde_json::from_value(
            json!({"metadata": metadata, "spec": {"clusterRef": {"name": "a"}}, "status": status}),
        )
        .unwrap()
    }

    fn waits(other: EtcdSnapshot, claim: &str) -> bool {
        let own = snapshot("m", 50, None);
        let seen = Observed {
            now: NOW,
            operator_image: None,
            site: Default::default(),
            siblings: vec![own.clone(), other],
            snapshot: own,
            job: None,
            pods: Vec::new(),
            log: String::new(),
            cluster: None,
            members: Vec::new(),
            failure: None,
        };
        let cluster = json!({"metadata": {"annotations": {names::CLAIM_ANNOTATION: claim}}, "spec": {"version": "3.6.18"}});
        obstacle(&seen, &serde_json::from_value(cluster).unwrap()).is_some()
    }

    #[test]
    fn it_waits_for_those_that_run_or_came_first_and_for_none_that_is_stuck() {
        for (name, age, reason, expected) in [
            ("a", 50, None, true),
            ("z", 50, None, false),
            ("z", 60, Some("Queued"), true),
            ("a", 40, Some("Queued"), false),
            ("z", 10, Some("CreatingJob"), true),
            ("z", 900, Some("JobRunning"), true),
            ("a", 900, Some("JobCreated"), false),
            ("a", 60, Some("RequestRefused"), false),
        ] {
            assert_eq!(
                waits(snapshot(name, age, reason), ""),
                expected,
                "{name} {age} {reason:?}"
            );
        }
    }

    #[test]
    fn it_waits_for_a_defragmentation_as_long_as_that_can_last() {
        for (since, expected) in [(9_990, true), (5_000, false)] {
            let claim = json!({"action": "defrag", "member": "a", "run": "r", "since": since});
            assert_eq!(waits(snapshot("z", 0, None), &claim.to_string()), expected);
        }
    }
}
