//! Prints what the run has measured, and the ratios between its figures.

use crate::figures::{self, percentile};

/// A figure, what it is divided by, and the most that should come of that.
const TARGETS: &[(&str, Option<&str>, f64)] = &[
    (
        "large: wait in a snapshot, ms",
        Some("large: wait in etcdctl snapshot save, ms"),
        3.0,
    ),
    (
        "large: wait in an operator restart, ms",
        Some("large: wait in etcdctl snapshot save, ms"),
        3.0,
    ),
    (
        "large: wait in a drill, ms",
        Some("large: wait in etcdctl snapshot save, ms"),
        3.0,
    ),
    (
        "large: wait in the change log's catch-up, ms",
        Some("large: wait in etcdctl snapshot save, ms"),
        3.0,
    ),
    ("large: wait in a roll, ms", None, 250.0),
    ("large: wait in an upgrade, ms", None, 250.0),
    ("large: wait in a defragmentation, ms", None, 250.0),
    ("large: wait in a replacement, ms", None, 250.0),
    (
        "with backups: time for each write, µs",
        Some("a StatefulSet: time for each write, µs"),
        1.05,
    ),
    (
        "with backups: p99 of writes, ms",
        Some("a StatefulSet: p99 of writes, ms"),
        1.05,
    ),
    ("small restore, s", None, 15.0),
    ("undo: 10,000 keys, s", Some("undo: a drill, s"), 2.0),
    ("undo: 10,000 keys, MiB", None, 64.0),
    (
        "undo: others' wait, ms",
        Some("undo: others' wait at rest, ms"),
        1.0,
    ),
    ("standby: longest lag, s", None, 5.0),
    (
        "standby: promotion, s",
        Some("standby: a cold restore, s"),
        0.2,
    ),
    (
        "snapshot at 2048 MiB, s",
        Some("snapshot at 200 MiB, s"),
        10.24,
    ),
    (
        "restore-agent at 2048 MiB, s",
        Some("restore-agent at 200 MiB, s"),
        10.24,
    ),
    ("create, s", Some("create a StatefulSet, s"), 1.25),
    ("create, s", Some("peer: create, s"), 1.0 / 3.0),
    ("create ten, s", Some("create ten StatefulSets, s"), 1.25),
    ("grow, s", Some("two Pod starts and 5 s, s"), 1.25),
    ("wiped member, s", None, 30.0),
    ("wiped member, s", Some("peer: wiped member, s"), 0.2),
    ("stall in a roll, ms", None, 250.0),
    ("stall in an upgrade, ms", None, 250.0),
    ("stall in a scale-down, ms", None, 250.0),
    ("stall in a defragmentation, ms", None, 250.0),
    ("snapshot, s", Some("save and upload, s"), 0.8),
    ("restore, s", Some("download and etcdutl, s"), 1.0),
    ("replay, s", Some("sequential writer, s"), 0.5),
    ("snapshot at 2048 MiB, MiB", None, 64.0),
    ("change-log at 2048 MiB, MiB", None, 64.0),
    ("restore-agent at 2048 MiB, MiB", None, 64.0),
    (
        "simulated 365 days: find a time, ms",
        Some("simulated 1 days: find a time, ms"),
        2.0,
    ),
    (
        "simulated 365 days: find a time, MiB",
        Some("simulated 1 days: find a time, MiB"),
        2.0,
    ),
    (
        "simulated 365 days: find a revision, ms",
        Some("simulated 1 days: find a revision, ms"),
        2.0,
    ),
    (
        "simulated 365 days: find a revision, MiB",
        Some("simulated 1 days: find a revision, MiB"),
        2.0,
    ),
    (
        "simulated 365 days: find the latest state, ms",
        Some("simulated 1 days: find the latest state, ms"),
        2.0,
    ),
    (
        "simulated 365 days: find the latest state, MiB",
        Some("simulated 1 days: find the latest state, MiB"),
        2.0,
    ),
    ("idle, MiB", Some("peer: idle, MiB"), 0.5),
    ("beside unrelated objects, MiB", Some("idle, MiB"), 1.1),
    ("writes in a minute at rest", None, 0.0),
    ("new etcd connections in a minute at rest", None, 0.0),
    ("simulated 1000 clusters, MiB", None, 320.0),
    ("simulated 1000 clusters, cores", None, 0.25),
    ("simulated reaction to an edit, p99, s", None, 1.0),
];

#[test]
#[ignore = "hack/bench runs it last"]
fn print() {
    let figures = figures::read();
    println!("\n\n| Figure | Median | Range | Rounds |\n|---|---|---|---|");
    for (name, samples) in &figures {
        let [least, median, most] = [0, 50, 100].map(|it| percentile(samples, it));
        let rounds = samples.len();
        println!("| {name} | {median:.2} | {least:.2} to {most:.2} | {rounds} |");
    }
    println!("\n| Figure | Divided by | Result | Target | |\n|---|---|---|---|---|");
    let median = |name: &str| figures.get(name).map(|it| percentile(it, 50));
    for (name, beside, target) in TARGETS {
        if let (Some(figure), Some(divisor)) = (median(name), beside.map_or(Some(1.0), median)) {
            let (result, beside) = (figure / divisor, beside.unwrap_or_default());
            let verdict = if result <= *target { "met" } else { "missed" };
            println!("| {name} | {beside} | {result:.2} | {target:.2} | {verdict} |");
        }
    }
}
