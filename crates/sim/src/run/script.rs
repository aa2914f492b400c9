//! A run as a list of moves, which can be drawn at random or written down.

use super::Sim;
use crate::operator::Operator;
use crate::{Backups, Event, Maintenance, Others, Places, Security, Source};

#[derive(Clone, Copy, Debug)]
pub enum Move {
    /// These five shape the spec, before the operator has seen it.
    Replicas(i32),
    InMemory,
    Restored,
    Secured(Source, bool),
    Joining(usize),
    Do(Event),
    /// The operators work, and then so many seconds pass.
    Tick(i64),
    /// The same, once for each.
    Ticks(&'static [i64]),
    Settle,
    SecondOperator,
    /// Writes and kubelets are unreliable from here on.
    Rough,
}

impl Sim {
    /// Makes the moves, ends the faults, and judges how the cluster comes out.
    pub fn play(mut self, script: &[Move]) -> Self {
        for step in script {
            match *step {
                Move::Replicas(count) => self = self.with_spec(|spec| spec.replicas = count),
                Move::InMemory => self = self.in_memory(),
                Move::Restored => self = self.restored(),
                Move::Secured(source, auth) => self = self.secured(source, auth),
                Move::Joining(outsiders) => self = self.joining(outsiders),
                Move::Do(event) => self = self.after(&[event]),
                Move::Tick(seconds) => self.tick(seconds),
                Move::Ticks(each) => each.iter().for_each(|seconds| self.tick(*seconds)),
                Move::Settle => self = self.try_settle(),
                Move::SecondOperator => self.operators.push(Operator::new(1)),
                Move::Rough => self.is_rough = true,
            }
        }
        self.finish()
    }
}

/// A random cluster, one or two unreliable operators, and a few random events.
pub fn random_script(seed: u64) -> Vec<Move> {
    use Move::{Do, Tick};
    let rng = &mut fastrand::Rng::with_seed(!seed);
    let mut script = vec![Move::Replicas([1, 2, 3, 3, 3, 3, 5][rng.usize(..7)])];
    let (is_shared, is_inherited) = (seed % 8 == 7, seed % 16 == 4);
    let (is_secured, is_backed_up) = (matches!(seed % 8, 3 | 6), matches!(seed % 8, 1 | 5));
    match rng.u32(..8) {
        0 => script.push(Move::InMemory),
        1 if !is_shared => script.push(Move::Restored),
        _ => {}
    }
    // Only a cluster that is born on 3.5 has that version in its log, and no raft snapshot.
    if seed.is_multiple_of(16) {
        script.push(Do(Event::Maintain(Maintenance::Version(0))));
    }
    script.extend(is_secured.then(|| Move::Secured(Source::random(rng), rng.bool())));
    script.extend(is_backed_up.then_some(Do(Event::Backup(Backups::Ask(true)))));
    script.extend(is_shared.then(|| Move::Joining(rng.usize(1..=3))));
    if is_inherited {
        script.push(Move::Settle);
        script.extend(rng.bool().then_some(Do(Event::GoodEdit)));
        script.push(Do(Event::HandOver));
    }
    script.extend(matches!(seed % 16, 8 | 14).then_some(Do(Event::HangLearners(1))));
    script.extend(rng.bool().then_some(Move::SecondOperator));
    // Most runs begin from a formed cluster, and the rest strike at the founding.
    if rng.u32(..4) > 0 && !is_inherited {
        script.extend(vec![Tick(2); if is_secured || is_shared { 8 } else { 5 }]);
    }
    script.push(Move::Rough);
    for _ in 0..rng.u32(1..6) {
        let longest = if rng.bool() { 4 } else { 16 };
        for _ in 0..rng.u32(..longest) {
            script.push(Tick([1, 1, 1, 2, 5, 25][rng.usize(..6)]));
        }
        // Under and over the thresholds for a raft snapshot.
        if seed.is_multiple_of(3) {
            let entries = [1500, 7000, 30_000][(seed / 3 % 3) as usize];
            script.push(Do(Event::Traffic(entries)));
        }
        script.push(Do(if is_secured && rng.bool() {
            Event::Secure(Security::random(rng))
        } else if (seed % 16 == 2 || seed % 32 == 4) && rng.u32(..3) > 0 {
            Event::Secure(Security::random_gain(rng))
        } else if seed % 16 == 10 && rng.bool() {
            Event::Maintain(match rng.u32(..4) {
                0 | 1 => Maintenance::Window(Some(48)),
                2 => Maintenance::Proceed(rng.i64(1..40)),
                _ => Maintenance::random(rng),
            })
        } else if is_shared && rng.bool() {
            Event::Others(Others::random(rng))
        } else if is_backed_up && rng.u32(..3) == 0 {
            Event::Backup(Backups::random(rng))
        } else if matches!(seed % 8, 0 | 5 | 6) && rng.u32(..3) > 0 {
            Event::Maintain(Maintenance::random(rng))
        } else {
            Event::random(rng)
        }));
    }
    script.extend(vec![Tick(1); rng.u32(..16) as usize]);
    script
}

/// A formed cluster among zones, taints and quotas, with edits that may be impossible and members
/// that hang. In the end the edits are taken back and the site relents.
pub fn harsh_script(seed: u64) -> Vec<Move> {
    use Move::{Do, Tick};
    let rng = &mut fastrand::Rng::with_seed(!seed);
    let mut script = vec![Move::Replicas([1, 2, 3, 3, 3, 5][rng.usize(..6)])];
    if seed.is_multiple_of(8) {
        let policy = Places::OnQuorumLoss(api::OnQuorumLoss::StartEmpty);
        script.extend([Move::InMemory, Do(Event::Place(policy))]);
    }
    script.extend(
        rng.bool()
            .then_some(Do(Event::Place(Places::TaintFrom(rng.usize(1..3))))),
    );
    script.extend(rng.bool().then_some(Move::SecondOperator));
    script.extend([Move::Settle, Move::Rough]);
    for _ in 0..rng.u32(1..7) {
        script.push(Do(match rng.u32(..12) {
            // A Memory member that hangs has no way back but the quorum of the others.
            0 if !seed.is_multiple_of(8) => Event::Freeze(rng.usize(..60)),
            1 => Event::DeleteMember(rng.usize(..60)),
            2 => Event::Maintain(Maintenance::Surge(true)),
            3 => Event::GoodEdit,
            4 if seed.is_multiple_of(8) => Event::DeleteAllPods,
            _ => Event::Place(Places::random(rng)),
        }));
        for _ in 0..rng.u32(..24) {
            script.push(Tick([1, 1, 1, 2, 5, 25][rng.usize(..6)]));
        }
    }
    script.extend([Places::Revert, Places::Relent].map(|it| Do(Event::Place(it))));
    script
}
