//! Each operation, with a crash, a lost reply and a late write at every one of its steps.

use sim::Event::*;
use sim::{Event, Mishap, Sim};

fn healthy(replicas: i32) -> Sim {
    Sim::new(1, replicas).settle()
}

fn survives_every_interruption(start: Sim, events: &[Event]) {
    let start = start.after(events);
    let steps = start.clone().settle().writes() - start.writes();
    assert!(steps > 0);
    for step in 0..steps {
        for mishap in [
            Mishap::Crash,
            Mishap::LostReply,
            Mishap::Late(1),
            Mishap::Late(4),
            Mishap::Late(45),
        ] {
            let run = |sim: Sim| sim.with_mishap(step, mishap).settle();
            let end = run(start.clone());
            let is_well = end.violation().is_none() && end.has_converged();
            assert!(
                is_well,
                "{events:?}, {mishap:?} at write {step}:\n{}",
                run(start.clone().recording()).transcript()
            );
        }
    }
}

#[test]
fn founding() {
    for start in [
        Sim::new(1, 1),
        Sim::new(1, 3),
        Sim::new(1, 3).in_memory(),
        Sim::new(1, 3).restored(),
    ] {
        survives_every_interruption(start, &[]);
    }
}

#[test]
fn resizing_pausing_and_resuming() {
    for (from, to) in [(1, 3), (3, 5), (5, 3), (3, 1), (3, 0)] {
        survives_every_interruption(healthy(from), &[Scale(to)]);
    }
    survives_every_interruption(healthy(1).after(&[Scale(0)]).settle(), &[Scale(3)]);
}

#[test]
fn rolling_an_edit() {
    for start in [
        healthy(1),
        healthy(3),
        Sim::new(1, 3).in_memory().settle(),
        healthy(3).after(&[BadEdit]).settle(),
    ] {
        survives_every_interruption(start, &[GoodEdit, GrowVolumes]);
    }
}

#[test]
fn repairing() {
    for member in 0..2 {
        for fault in [
            Wipe,
            Damage,
            Alter,
            CrashNode,
            DeleteVolume,
            DeleteMember,
            EndPod,
        ] {
            survives_every_interruption(healthy(3), &[fault(member)]);
        }
    }
    survives_every_interruption(healthy(5), &[Wipe(0), Wipe(1)]);
    survives_every_interruption(healthy(3), &[AddStrayLearner]);
}

#[test]
fn rebuilding_from_volumes() {
    survives_every_interruption(healthy(3), &[PurgeMembers, WipeStatuses, DeleteAllPods]);
    survives_every_interruption(healthy(3), &[Recreate]);
}

#[test]
fn recovering() {
    let lost = |faults: &[Event]| {
        let sim = healthy(3).after(faults).settle();
        assert_eq!(sim.status().phase, "QuorumLost");
        sim
    };
    survives_every_interruption(lost(&[Wipe(0), Wipe(1)]), &[RecoverFromSurvivor]);
    survives_every_interruption(lost(&[Wipe(0), Damage(1)]), &[RecoverFromNamed(2)]);
    survives_every_interruption(lost(&[Wipe(0), Wipe(1), Wipe(2)]), &[RecoverFromBackup]);
    survives_every_interruption(healthy(3), &[RecoverFromBackup]);
}

#[test]
fn a_bad_edit_stops_at_one_member() {
    let sim = healthy(3)
        .after(&[BadEdit])
        .settle()
        .after(&[DeleteAllPods])
        .settle();
    assert_eq!((sim.violation(), sim.status().ready_members), (None, 2));
}
