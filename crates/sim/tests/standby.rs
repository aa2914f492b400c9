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
    assert_eq!(
        said(&sim.edited(spec).run_for(60)),
        ("Blocked".into(), "InvalidSpec".into())
    );
}

#[test]
fn an_edit_that_founds_it_afresh_keeps_the_volume_with_its_data() {
    let sim = standby();
    let (mut spec, volumes) = (sim.spec().unwrap().clone(), sim.volumes());
    let restore = spec.bootstrap.as_mut().unwrap().restore.as_mut().unwrap();
    restore.source = restore.source.as_ref().map(|it| it.below("other"));
    let sim = sim.edited(spec).run_for(120);
    assert_eq!(said(&sim), ("Standby".into(), "Following".into()));
    assert!(sim.volumes().len() == 2 && sim.volumes().contains(&volumes[0]));
}
