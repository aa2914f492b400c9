//! What the schedule, the version gate and the automatic restore do and refuse to do.

use sim::Backups::*;
use sim::Event::*;
use sim::Maintenance::Version;
use sim::Sim;

fn backed_up() -> Sim {
    let sim = Sim::new(1, 3).after(&[Backup(Ask(true))]).settle();
    assert!(sim.has_converged());
    sim
}

fn health(sim: &Sim) -> String {
    let mut conditions = sim.status().conditions.into_iter();
    conditions
        .find(|it| it.type_ == "BackupHealthy")
        .map(|it| it.reason)
        .unwrap_or_default()
}

#[test]
fn the_first_snapshot_comes_at_once_and_one_catches_up_after_downtime() {
    let sim = backed_up();
    assert_eq!(sim.snapshots_taken(), 1);
    let sim = sim.after(&[Backup(SkipDays(5))]).settle();
    assert_eq!(sim.snapshots_taken(), 2);
    assert!(sim.has_converged());
}

#[test]
fn objects_go_with_their_files() {
    let sim = (0..6).fold(backed_up(), |sim, _| {
        sim.after(&[Backup(SkipDays(1))]).settle()
    });
    assert_eq!((sim.snapshots_taken(), sim.snapshot_objects()), (7, 2));
}

#[test]
fn failures_keep_the_last_good_one_and_say_when_it_is_old() {
    let sim = backed_up();
    let good = sim.status().backup.unwrap().last_success_time;
    let sim = sim.after(&[Backup(StoreDown(true))]).run_for(60);
    assert_eq!(health(&sim), "ChangeLogBehind");
    let sim = (0..12).fold(sim, |sim, _| sim.after(&[Backup(SkipDays(1))]).run_for(5));
    assert_eq!(
        (health(&sim), sim.status().phase),
        ("BackupOld".into(), "Running".into())
    );
    assert_eq!(sim.status().backup.unwrap().last_success_time, good);
    assert_eq!(sim.snapshot_objects(), 1 + 7);
    assert!(
        sim.after(&[Backup(StoreDown(false)), Backup(SkipDays(1))])
            .settle()
            .has_converged()
    );
}

#[test]
fn a_store_that_fails_holds_up_no_other() {
    let start = backed_up().after(&[Backup(Copy(true))]).settle();
    assert!(start.has_converged());
    let times = |sim: &Sim| {
        let status = sim.status().backup.unwrap();
        [
            status.last_success_time,
            status.copies[0].last_success_time.clone(),
        ]
    };
    let before = times(&start);
    for (index, outage) in [StoreDown(true), CopyDown(true)].into_iter().enumerate() {
        let sim = start
            .clone()
            .after(&[Backup(outage), Backup(SkipDays(1))])
            .run_for(60);
        let (after, copy) = (times(&sim), sim.status().backup.unwrap().copies.remove(0));
        assert!(after[index] == before[index] && after[1 - index] > before[1 - index]);
        assert_eq!(copy.healthy, index == 0, "{copy:?}");
        assert!(["BackupOld", "SnapshotFailed"].contains(&&*health(&sim)));
    }
    let end = start.after(&[Backup(Copy(false))]).settle();
    assert!(end.has_converged() && end.status().backup.unwrap().copies.is_empty());
    assert_eq!(end.snapshot_objects(), 1);
}

#[test]
fn a_long_log_gets_an_extra_snapshot_that_pushes_no_other_out() {
    let sim = backed_up().after(&[Backup(Write(500_000))]).settle();
    assert_eq!(sim.snapshots_taken(), 1);
    let first = sim.status().backup.unwrap().recoverable_from;
    let sim = (0..3).fold(sim, |sim, _| sim.after(&[Backup(Write(700_000))]).settle());
    assert_eq!((sim.snapshots_taken(), sim.snapshot_objects()), (4, 4));
    assert_eq!(sim.status().backup.unwrap().recoverable_from, first);
}

#[test]
fn a_version_changes_only_after_a_fresh_snapshot() {
    for (index, version) in [(0, "3.5.37"), (2, "3.7.5")] {
        let sim = backed_up();
        let pods = sim.pods();
        let sim = sim
            .after(&[Backup(StoreDown(true)), Maintain(Version(index))])
            .run_for(100);
        assert_eq!(sim.pods(), pods);
        assert!(
            sim.status().conditions[0]
                .message
                .contains("waiting for a snapshot")
        );
        let sim = sim.after(&[Backup(StoreDown(false))]).settle();
        assert!(sim.has_converged());
        assert_eq!(
            (sim.status().current_version, sim.snapshots_taken()),
            (version.into(), 3)
        );
    }
}

#[test]
fn it_restores_by_itself_only_when_no_data_survives() {
    let id = backed_up().status().cluster_id;
    for harm in [
        &[Wipe(0), Wipe(1)][..],
        &[Wipe(0), Wipe(1), Damage(2)],
        &[Wipe(0), Wipe(1), CutNode(0), CutNode(1), CutNode(2)],
        &[CrashNode(0), CrashNode(1), CrashNode(2)],
        &[Suspend(true), Backup(WipeAll)],
    ] {
        let status = backed_up().after(harm).settle().status();
        assert_eq!(
            (&*status.phase, &status.cluster_id),
            ("QuorumLost", &id),
            "{harm:?}"
        );
    }
    for loss in [WipeAll, DeleteAllVolumes] {
        let sim = backed_up()
            .after(&[Backup(StoreDown(true)), Backup(loss)])
            .run_for(200);
        assert_eq!(sim.status().cluster_id, id);
        let sim = sim.after(&[Backup(StoreDown(false))]).settle();
        assert!(
            sim.has_converged() && sim.status().cluster_id != id,
            "{loss:?}"
        );
    }
}
