//! The samples of one run of hack/bench, kept in a file so that they outlast each lab.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;

use e2e::lab;

pub fn is_peer() -> bool {
    std::env::var_os("BENCH_PEER").is_some()
}

pub fn record(name: &str, sample: f64) {
    let name = format!("{}{name}", if is_peer() { "peer: " } else { "" });
    println!("  {name}: {sample:.3}");
    let path = lab::variable("BENCH_SAMPLES");
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap();
    writeln!(file, "{name}\t{sample}").unwrap();
}

/// Each figure's samples, smallest first.
pub fn read() -> BTreeMap<String, Vec<f64>> {
    let mut figures = BTreeMap::<_, Vec<f64>>::new();
    let text = std::fs::read_to_string(lab::variable("BENCH_SAMPLES")).unwrap();
    for (name, sample) in text.lines().filter_map(|it| it.split_once('\t')) {
        let samples = figures.entry(name.into()).or_default();
        samples.push(sample.parse().unwrap());
        samples.sort_by(f64::total_cmp);
    }
    figures
}

pub fn percentile(sorted: &[f64], percent: usize) -> f64 {
    sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
}
