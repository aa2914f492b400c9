//! What one minor version's run has done and found. It outlives a panic of that run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use e2e::judge::{Judge, Verdict};

pub struct Tally {
    pub minor: &'static str,
    began: Instant,
    counts: RefCell<Counts>,
}

#[derive(Default)]
struct Counts {
    steps: BTreeMap<&'static str, usize>,
    faults_during_operations: usize,
    lab_faults_of_others: usize,
    ledger_writes: usize,
    elapsed: Duration,
    verdicts: Vec<Verdict>,
    failures: Vec<String>,
}

impl Tally {
    pub fn new(minor: &'static str) -> Self {
        Self {
            minor,
            began: Instant::now(),
            counts: RefCell::default(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Prints a line for something that is not counted as a step.
    pub fn note(&self, text: &str) {
        println!("{} {:>5} s  {text}", self.minor, self.elapsed().as_secs());
        self.counts.borrow_mut().elapsed = self.elapsed();
    }

    pub fn step(&self, kind: &'static str, detail: &str) {
        *self.counts.borrow_mut().steps.entry(kind).or_default() += 1;
        self.note(format!("step {}: {kind} {detail}", self.steps()).trim_end());
    }

    pub fn steps(&self) -> usize {
        self.counts.borrow().steps.values().sum()
    }

    pub fn count_fault_during_operation(&self) {
        self.counts.borrow_mut().faults_during_operations += 1;
    }

    pub fn count_lab_faults_of_others(&self, count: usize) {
        self.counts.borrow_mut().lab_faults_of_others += count;
    }

    pub fn set_ledger_writes(&self, count: usize) {
        self.counts.borrow_mut().ledger_writes = count;
    }

    pub async fn end_history(&self, judge: Judge) {
        let history = judge.history.display().to_string();
        let verdict = judge.verdict().await;
        self.note(&format!("the judge checked {} calls", verdict.answered));
        for problem in &verdict.problems {
            self.fail(&format!("{problem} ({history})"));
        }
        self.counts.borrow_mut().verdicts.push(verdict);
    }

    pub fn fail(&self, why: &str) {
        self.note(&format!("FAILED: {why}"));
        self.counts.borrow_mut().failures.push(why.into());
    }

    pub fn passed(&self) -> bool {
        self.counts.borrow().failures.is_empty()
    }

    pub fn summary(&self, seed: u64) -> String {
        let counts = self.counts.borrow();
        let total = |field: fn(&Verdict) -> u64| counts.verdicts.iter().map(field).sum::<u64>();
        let kinds = counts.steps.iter();
        let kinds = Vec::from_iter(kinds.map(|(kind, count)| format!("{kind} {count}")));
        let mut lines = vec![
            format!(
                "etcd {}, seed {seed}: {} after {} steps and {} s",
                self.minor,
                if self.passed() { "passed" } else { "FAILED" },
                self.steps(),
                counts.elapsed.as_secs()
            ),
            format!("steps: {}", kinds.join(", ")),
            format!(
                "faults among those that struck during an operation: {}",
                counts.faults_during_operations
            ),
            format!(
                "faults of the whole lab that other versions drew, not counted as steps: {}",
                counts.lab_faults_of_others
            ),
            format!(
                "judge: {} histories, {} answered calls, {} unanswered, {} watch events, {} problems",
                counts.verdicts.len(),
                total(|it| it.answered),
                total(|it| it.unanswered),
                total(|it| it.watch_events),
                total(|it| it.problems.len() as u64)
            ),
            format!("ledger: {} writes audited", counts.ledger_writes),
        ];
        lines.extend(counts.failures.iter().map(|it| format!("failure: {it}")));
        lines.join("\n  ")
    }
}
