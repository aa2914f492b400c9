//! Seeded random runs. `SIM_SEEDS=0..1000000` picks other seeds, and `SIM_SEEDS=7..8` shows one.

use std::mem::discriminant;
use std::ops::Range;
use std::{env, thread};

use sim::{Move, Sabotage, Sim, Violation, random_script};

// A third of a run's time would go to the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn transcript(seed: u64) -> String {
    let sim = Sim::new(seed, 3).recording();
    sim.play(&random_script(seed)).transcript()
}

fn seeds(default: &str) -> Range<u64> {
    let range = env::var("SIM_SEEDS").unwrap_or(default.into());
    let (first, end) = range.split_once("..").expect("SIM_SEEDS is FIRST..END");
    first.parse().expect("a number")..end.parse().expect("a number")
}

fn failures(
    seeds: Range<u64>,
    sabotage: Option<Sabotage>,
) -> impl Iterator<Item = (u64, Violation)> {
    seeds.filter_map(move |seed| {
        let sim = sabotage.into_iter().fold(Sim::new(seed, 3), Sim::sabotaged);
        Some((seed, sim.play(&random_script(seed)).violation()?.clone()))
    })
}

/// The seed's moves, less each one that its violation does not need.
fn shrunk(seed: u64) -> Vec<Move> {
    let outcome = |script: &[Move]| {
        let end = Sim::new(seed, 3).play(script);
        let violation = end.violation().map(discriminant);
        violation.map(|kind| (kind, end.status().phase))
    };
    let mut script = random_script(seed);
    let (wanted, mut length) = (outcome(&script), usize::MAX);
    while wanted.is_some() && script.len() < length {
        length = script.len();
        for index in (0..length).rev() {
            // The other moves set the run up, and later ones count on that.
            if !matches!(script[index], Move::Do(_) | Move::Tick(_)) {
                continue;
            }
            let shorter = [&script[..index], &script[index + 1..]].concat();
            if outcome(&shorter) == wanted {
                script = shorter;
            }
        }
    }
    script
}

#[test]
fn every_seed_keeps_the_promises() {
    let Range { start: first, end } = seeds("0..10000");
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
        let script = shrunk(seed);
        let end = Sim::new(seed, 3).recording().play(&script);
        println!("seed {seed}: {script:?}\n{}", end.transcript());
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

/// Run it before and after a change that must alter no decision, and compare what it prints.
/// For a single seed, it prints the plans themselves.
#[test]
#[ignore = "a tool, which prints a digest of every plan of each seeded run"]
fn digest() {
    let seeds = seeds("0..2000");
    for seed in seeds.clone() {
        let sim = Sim::new(seed, 3).recording_plans();
        let end = sim.play(&random_script(seed));
        let plans = end.plans().join("\n\n");
        assert_eq!(end.violation(), None, "seed {seed}");
        match seeds.end - seeds.start {
            1 => println!("{plans}"),
            _ => println!("{seed} {:016x}", api::names::digest(&plans)),
        }
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in 0..20 {
        assert_eq!(transcript(seed), transcript(seed));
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
