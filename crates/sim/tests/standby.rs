//! A cluster that follows another's backups, and its promotion.

#![expect(clippy::unwrap_used, reason = "helpers fail by panicking too")]

mod common;

use common::{healthy, survives_every_interruption};
use sim::Backups::*;
use sim::Event::*;
use sim::Sim;

fn following(sim: Sim, follow: bool) -> Sim {
    let mut spec = sim.spec().unwrap().clone();
    let restore = spec.bootstrap.as_mut().unwrap().restore.as_mut().unwrap();
    restore.follow = follow;
    sim.edited(spec)
}

fn standby() -> Sim {
    following(Sim::new(1, 3).restored(), true).run_for(60)
}

fn said(sim: &Sim) -> (String, String) {
    let status = sim.status();
    (status.phase, status.conditions[0].reason.clone())
}

#[test]
fn it_waits_for_ever_with_one_pod_and_writes_nothing() {
    let sim = standby();
    let (pods, writes) = (sim.pods(), sim.writes());
    let sim = sim.after(&[Backup(SkipDays(30))]).run_for(60);
    assert_eq!(said(&sim), ("Standby".into(), "Following".into()));
    assert_eq!((pods.len(), sim.pods(), sim.writes()), (1, pods, writes));
    assert!(!sim.is_available() && sim.status().standby.unwrap().revision == 7);
    let sim = sim.after(&[Backup(StoreDown(true))]).run_for(10);
    assert_eq!(said(&sim), ("Standby".into(), "NotFollowing".into()));
}

#[test]
fn a_promotion_keeps_its_volume_and_has_its_own_deadline() {
    let waited = standby()
        .after(&[DeleteAllPods, Backup(SkipDays(30))])
        .run_for(60);
    let promoted = following(waited, false);
    let end = promoted.clone().recording().settle();
    assert!(end.has_converged() && end.status().standby.is_none());
    for words in ["Dropping", "BootstrapFailed", "DeadlineExceeded"] {
        assert!(!end.transcript().contains(words), "{}", end.transcript());
    }
    survives_every_interruption(promoted, &[]);

    // As when Git still has the manifest of the standby.
    let pods = end.pods();
    let again = following(end, true).settle();
    assert_eq!((again.pods(), said(&again)), (pods, said(&healthy(3))));
}

#[test]
fn it_may_not_back_up_to_the_folder_that_it_follows() {
    let sim = standby().after(&[Backup(Ask(true))]).run_for(10);
    assert_eq!(said(&sim).0, "Standby");
    let mut spec = sim.spec().unwrap().clone();
    let backup = spec.backup.as_mut().unwrap();
    backup.folder = "shared".into();
    let restore = spec.bootstrap.as_mut().unwrap().restore.as_mut().unwrap();
    restore.source = Some(backup.destination.below("shared"));
    let sim = sim.edited(spec).run_for(60);
    let (blocked, pods) = (("Blocked".into(), "InvalidSpec".into()), sim.pods());
    assert_eq!(said(&sim), blocked);
    let sim = following(sim, false).run_for(120);
    assert_eq!((said(&sim), sim.pods()), (blocked, pods));

    let mut spec = sim.spec().unwrap().clone();
    spec.backup.as_mut().unwrap().folder = "own".into();
    assert!(sim.edited(spec).settle().has_converged());
}

#[test]
fn another_source_keeps_the_volume_also_if_the_same_edit_promotes() {
    for follow in [true, false] {
        let sim = standby();
        let (mut spec, volumes) = (sim.spec().unwrap().clone(), sim.volumes());
        let restore = spec.bootstrap.as_mut().unwrap().restore.as_mut().unwrap();
        restore.source = restore.source.as_ref().map(|it| it.below("copy"));
        restore.follow = follow;
        let edited = sim.edited(spec).recording();
        let end = following(edited.run_for(120), false).settle();
        assert!(end.has_converged() && end.volumes().contains(&volumes[0]));
        assert!(!end.transcript().contains("Dropping"));
        assert_eq!(end.volumes().len(), 3);
    }
}

#[test]
fn an_edit_that_founds_it_afresh_keeps_the_volume_with_its_data() {
    let edits: [fn(&mut api::EtcdClusterSpec); 2] =
        [|it| it.bootstrap = None, |it| it.replicas = 0];
    for edit in edits {
        let sim = standby();
        let (mut spec, volumes) = (sim.spec().unwrap().clone(), sim.volumes());
        edit(&mut spec);
        let sim = sim.edited(spec).recording().run_for(600);
        assert!(sim.transcript().contains("Dropping"));
        assert!(sim.volumes().contains(&volumes[0]));
    }
}
