//! etcd 3.6's stale voters: never brought about, and mended where an earlier operator has.

mod common;

use common::{healthy, survives_every_interruption};
use sim::Event::*;
use sim::Maintenance::{Surge, Version};
use sim::{Event, Sim};

fn through(sim: Sim, steps: &[Event]) -> Sim {
    let step = |sim: Sim, event: &Event| sim.after(&[*event]).settle();
    steps.iter().fold(sim, step)
}

/// What an operator that knows nothing of the fault leaves after these steps.
fn inherited(replicas: i32, steps: &[Event]) -> Sim {
    let naive = Sim::new(1, replicas).after(&[NaiveOperator(true)]);
    through(naive.recording().settle(), steps).after(&[NaiveOperator(false)])
}

#[track_caller]
fn assert_well(sim: &Sim) {
    let is_well = sim.violation().is_none() && sim.has_converged();
    assert!(is_well, "{}", sim.transcript());
}

#[test]
fn no_change_of_membership_is_undone_by_two_restarts() {
    for change in [Scale(1), Scale(5), DeleteMember(0), Wipe(0)] {
        let steps = [change, DeleteAllPods, DeleteAllPods];
        assert_ne!(inherited(3, &steps).miscounting(), 0, "{change:?}");
        assert_well(&through(healthy(3).recording(), &steps));
    }
}

#[test]
fn an_upgrade_or_a_lower_snapshot_count_follows_a_flush() {
    let on_3_5 = [Maintain(Version(0)), Traffic(15_000), Scale(2)];
    let flushed_long_ago = [Scale(4), Traffic(6000), Scale(3)];
    for (before, edit) in [
        (on_3_5, Maintain(Version(1))),
        (flushed_long_ago, SnapshotCount(5000)),
    ] {
        let steps = [&before[..], &[edit, DeleteAllPods]].concat();
        assert_ne!(inherited(3, &steps).miscounting(), 0, "{edit:?}");
        survives_every_interruption(through(healthy(3), &before), &[edit]);
    }
}

#[test]
fn a_paused_member_resumes_as_it_was_and_is_then_rolled() {
    let steps = [Maintain(Version(0)), Traffic(15_000), Scale(0)];
    let paused = through(healthy(3), &steps);
    survives_every_interruption(paused, &[Maintain(Version(1)), Scale(1)]);
}

#[test]
fn a_cluster_whose_members_never_change_is_never_flushed() {
    let steps = [GoodEdit, DeleteAllPods, Maintain(Version(2))];
    let three = through(Sim::new(1, 3).recording().settle(), &steps);
    let grown_from_one = through(Sim::new(1, 1).recording().settle(), &[Scale(3), Scale(2)]);
    for sim in [three, grown_from_one] {
        assert_well(&sim);
        assert!(!sim.transcript().contains("no-op entries"));
    }
}

#[test]
fn a_hidden_fault_is_removed_without_a_restart() {
    for change in [Scale(1), Scale(5), DeleteMember(0)] {
        let start = inherited(3, &[change, DeleteAllPods]);
        let (seen, safe) = (start.transcript().len(), start.clone().settle());
        assert_eq!(safe.pods(), start.pods());
        assert!(!safe.transcript()[seen..].contains("(Updating"));
        assert_well(&through(safe, &[DeleteAllPods, DeleteAllPods]));
        for planned in [GoodEdit, Scale(0)] {
            let end = start.clone().after(&[planned]).settle();
            assert_well(&through(end, &[Scale(3)]));
        }
    }
}

#[test]
fn a_follower_that_miscounts_is_replaced() {
    for change in [Scale(5), Scale(4)] {
        let start = inherited(3, &[change, MoveLeader(0), KillEtcd(1), KillEtcd(1)]);
        assert_eq!(start.miscounting(), 1);
        survives_every_interruption(start.clone(), &[]);
        let status = start.after(&[Suspend(true)]).settle().status();
        let degraded = &status.conditions[3];
        assert!(degraded.status == "True" && degraded.message.contains("counts the wrong voters"));
    }
}

#[test]
fn a_leader_that_lacks_voters_gets_new_ones() {
    let start = inherited(3, &[Scale(5), DeleteAllPods, DeleteAllPods]);
    assert_eq!((start.miscounting(), start.status().ready_members), (5, 3));
    survives_every_interruption(start, &[]);
}

#[test]
fn where_no_member_counts_rightly_a_recovery_is_the_way_out() {
    for (replicas, change, phase) in [(3, Scale(1), "QuorumLost"), (5, Scale(3), "Blocked")] {
        let stuck = inherited(replicas, &[change, DeleteAllPods, DeleteAllPods]).settle();
        let status = stuck.status();
        let said = &status.conditions[0].message;
        assert_eq!(status.phase, phase, "{said}");
        assert!(
            said.contains("fault of etcd 3.6") && said.contains("fromSurvivor"),
            "{said}"
        );
        survives_every_interruption(stuck, &[RecoverFromSurvivor]);
    }
}

#[test]
fn a_learner_that_goes_wrong_on_an_older_leader_s_log_is_never_promoted() {
    let born_on_3_5 = Sim::new(1, 4).after(&[Maintain(Version(0))]).settle();
    let start = through(born_on_3_5.recording(), &[Scale(3), Maintain(Surge(true))]);
    let mut dropped = 0;
    for seconds in 1..12 {
        let mut sim = start
            .clone()
            .after(&[Maintain(Version(1))])
            .run_for(seconds);
        for _ in 0..2 {
            sim = sim.after(&[KillEtcd(3)]).run_kubelets();
        }
        let end = sim.settle();
        assert_well(&end);
        dropped += usize::from(end.transcript().contains("Leaving, miscounts"));
    }
    assert_ne!(dropped, 0);
}

#[test]
fn a_cluster_that_is_rebuilt_from_its_volumes_keeps_its_version_and_count_until_it_is_flushed() {
    let on_3_5 = [Maintain(Version(0)), Traffic(15_000), Scale(2)];
    let flushed_long_ago = [Scale(4), Traffic(6000), Scale(3)];
    for (before, edit) in [
        (on_3_5, Maintain(Version(1))),
        (flushed_long_ago, SnapshotCount(5000)),
    ] {
        let start = through(healthy(3).recording(), &before);
        assert_well(&start.after(&[Recreate, edit]).settle());
    }
}
