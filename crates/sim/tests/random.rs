//! Seeded random runs. `SIM_SEEDS=0..1000000` picks other seeds, and `SIM_SEEDS=7..8` shows one.

use std::ops::Range;
use std::{env, thread};

use sim::{Sabotage, Violation, random_run};

fn failures(
    seeds: Range<u64>,
    sabotage: Option<Sabotage>,
) -> impl Iterator<Item = (u64, Violation)> {
    seeds.filter_map(move |seed| {
        Some((seed, random_run(seed, sabotage, false).violation()?.clone()))
    })
}

#[test]
fn every_seed_keeps_the_promises() {
    let range = env::var("SIM_SEEDS").unwrap_or("0..10000".into());
    let (first, end) = range.split_once("..").expect("SIM_SEEDS is FIRST..END");
    let (first, end): (u64, u64) = (first.parse().unwrap(), end.parse().unwrap());
    let threads = thread::available_parallelism().unwrap().get() as u64;
    let share = |index| first + (end - first) * index / threads;
    let failed: Vec<_> = thread::scope(|scope| {
        let runs = (0..threads).map(|index| {
            scope.spawn(move || Vec::from_iter(failures(share(index)..share(index + 1), None)))
        });
        Vec::from_iter(runs)
            .into_iter()
            .flat_map(|run| run.join().unwrap())
            .collect()
    });
    if let Some(seed) = failed
        .first()
        .map(|(seed, _)| *seed)
        .or((end - first == 1).then_some(first))
    {
        println!(
            "seed {seed}:\n{}",
            random_run(seed, None, true).transcript()
        );
    }
    let listed = Vec::from_iter(
        failed
            .iter()
            .take(40)
            .map(|(seed, violation)| format!("seed {seed}: {violation:?}")),
    );
    assert!(
        failed.is_empty(),
        "{} seeds failed:\n{}",
        failed.len(),
        listed.join("\n")
    );
}

/// These lie beyond the default range, and reach corners of the planner that it does not.
#[test]
fn the_rare_seeds_keep_the_promises() {
    let rare = [
        18_505, 63_817, 80_647, 91_257, 156_719, 166_018, 295_005, 493_177, 507_616, 583_690,
        764_410, 887_292,
    ];
    let failed = rare
        .into_iter()
        .flat_map(|seed| failures(seed..seed + 1, None));
    assert_eq!(Vec::from_iter(failed), []);
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in 0..20 {
        assert_eq!(
            random_run(seed, None, true).transcript(),
            random_run(seed, None, true).transcript()
        );
    }
}

fn finds(sabotage: Sabotage, is_expected: fn(&Violation) -> bool) {
    assert!(failures(0..20_000, Some(sabotage)).any(|(_, violation)| is_expected(&violation)));
}

#[test]
fn without_the_quorum_gate_it_finds_two_voters_down() {
    finds(Sabotage::QuorumGate, |it| {
        matches!(it, Violation::TwoVotersDown(_))
    });
}

#[test]
fn without_the_seal_it_finds_an_empty_disk_started() {
    finds(Sabotage::Seal, |it| {
        matches!(it, Violation::EmptyDiskStarted(_))
    });
}

#[test]
fn without_delete_preconditions_it_finds_the_wrong_thing_deleted() {
    finds(Sabotage::DeletePreconditions, |it| {
        matches!(
            it,
            Violation::TwoVotersDown(_) | Violation::DataDestroyed(_)
        )
    });
}

#[test]
fn without_the_lock_it_finds_two_operators_disrupting_at_once() {
    let shared = (7..200_000).step_by(8);
    let mut found = shared.flat_map(|seed| failures(seed..seed + 1, Some(Sabotage::Lock)));
    assert!(found.any(|(_, it)| matches!(it, Violation::TwoVotersDown(_))));
}

#[test]
fn without_the_flush_it_finds_stale_voters() {
    finds(Sabotage::Flush, |it| {
        matches!(it, Violation::StaleVoters(_))
    });
}
