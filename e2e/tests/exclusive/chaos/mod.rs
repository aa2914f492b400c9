//! Seeded random operations and faults, while the judge's clients and a ledger use the cluster.
//! Each minor version has a cluster and a thread of its own. hack/chaos runs this.

mod closing;
mod deck;
mod faults;
mod load;
mod operations;
mod recovery;
mod run;
mod tally;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use e2e::lab;
use faults::SharedLab;
use tally::Tally;

const MINORS: [&str; 3] = ["3.5", "3.6", "3.7"];

struct Settings {
    seed: u64,
    /// For each minor version.
    steps: usize,
    limit: Duration,
}

fn number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build().unwrap().block_on(future)
}

fn run_minor(minor: &'static str, settings: &Settings, lab: &SharedLab) -> Tally {
    let tally = Tally::new(minor);
    let run = || block_on(run::from_start_to_end(settings, lab, &tally));
    if let Err(panic) = catch_unwind(AssertUnwindSafe(run)) {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref::<&str>().copied());
        tally.fail(message.unwrap_or("a panic"));
    }
    tally
}

fn run_side_by_side(minors: &[&'static str], settings: &Settings) {
    block_on(lab::reset());
    let lab = &SharedLab::default();
    let tallies: Vec<Tally> = thread::scope(|scope| {
        let threads = Vec::from_iter(minors.iter().map(|minor| {
            // The namespace is named after the thread.
            thread::Builder::new()
                .name(format!("chaos_{}", minor.replace('.', "_")))
                .spawn_scoped(scope, move || run_minor(minor, settings, lab))
                .unwrap()
        }));
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    });
    for tally in &tallies {
        println!("\n{}", tally.summary(settings.seed));
    }
    let failed = tallies.iter().filter(|it| !it.passed());
    let failed = Vec::from_iter(failed.map(|it| it.minor));
    assert!(failed.is_empty(), "chaos failed on {failed:?}");
}

#[test]
fn a_short_run_stays_linearizable() {
    let settings = Settings {
        seed: 1757,
        steps: 8,
        limit: Duration::from_secs(600),
    };
    run_side_by_side(&["3.6"], &settings);
}

#[test]
#[ignore = "long"]
fn a_long_run_stays_linearizable() {
    let chosen = std::env::var("CHAOS_MINORS").unwrap_or(MINORS.join(" "));
    let minors = Vec::from_iter(chosen.split_whitespace().map(|name| {
        let known = MINORS.into_iter().find(|minor| *minor == name);
        known.unwrap_or_else(|| panic!("CHAOS_MINORS has {name}, which is not in {MINORS:?}"))
    }));
    assert!(!minors.is_empty(), "CHAOS_MINORS is empty");
    let settings = Settings {
        seed: number("CHAOS_SEED", 1),
        steps: number("CHAOS_STEPS", 20) as usize,
        limit: Duration::from_secs(60 * number("CHAOS_MINUTES", 120)),
    };
    run_side_by_side(&minors, &settings);
}
