//! Raft snapshots, and how etcd 3.6 comes to count the wrong voters when it replays its log.
//! A contract test holds this to real etcd.

use std::collections::BTreeSet;

use api::{Id, Minor};

/// What a leader keeps of its log for a member that is behind.
const CATCH_UP_ENTRIES: u64 = 5000;
/// How the cluster version begins if the first leader has not heard from every founder.
pub const UNDECIDED: Minor = Minor(3, 0);

/// The entries of a cluster's log that matter to a replay.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub founders: BTreeSet<Id>,
    /// At this index this member became a voter, or ceased to be one.
    pub changes: Vec<(u64, Id, bool)>,
    pub versions: Vec<(u64, Minor)>,
}

/// One etcd process's version and `--snapshot-count`.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub minor: Minor,
    pub snapshot_count: u64,
}

impl Program {
    pub fn new(minor: Minor, flag: Option<u64>) -> Self {
        let default = if minor < Minor(3, 6) { 100_000 } else { 10_000 };
        Self {
            minor,
            snapshot_count: flag.unwrap_or(default),
        }
    }
}

/// One member's newest raft snapshot, and what its raft has missed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Raft {
    snapshot: u64,
    /// The index of the member list in that snapshot, which is later if a replay took it.
    listed_at: u64,
    /// Its raft lacks the changes after the first index, up to the second.
    missed: (u64, u64),
}

impl Raft {
    /// The voters that it counts once it has applied this index.
    pub fn voters(self, history: &History, applied: u64) -> BTreeSet<Id> {
        let mut voters = history.founders.clone();
        for &(index, id, is_voter) in &history.changes {
            let is_missed = self.missed.0 < index && index <= self.missed.1;
            match is_voter {
                _ if is_missed || index > applied => false,
                true => voters.insert(id),
                false => voters.remove(&id),
            };
        }
        voters
    }

    pub fn has_missed_any(self) -> bool {
        self.missed.0 < self.missed.1
    }

    pub fn miscounts(self, history: &History, applied: u64) -> bool {
        self.has_missed_any()
            && self.voters(history, applied) != Self::default().voters(history, applied)
    }

    /// Applies new entries, from the leader's log or by way of a snapshot.
    pub fn follow(
        self,
        history: &History,
        program: Program,
        [from, to]: [u64; 2],
        leader: Self,
    ) -> Self {
        let is_compacted = leader.snapshot > from && (from == 0 || to - from > CATCH_UP_ENTRIES);
        if is_compacted {
            return leader.snapshotted(to, to);
        }
        let downgrades = history.versions.windows(2).filter(|it| it[1].1 < it[0].1);
        let forced = downgrades
            .map(|it| it[1].0)
            .rfind(|index| from < *index && *index <= to && program.minor >= Minor(3, 6));
        let start = forced.unwrap_or(0).max(self.snapshot);
        match last_due(start, to, program) {
            index if index > self.snapshot => self.snapshotted(index, index),
            _ => self,
        }
    }

    /// Starts on a disk whose database has applied this index. Each snapshot is taken at the very
    /// entry that calls for it, which is the worst that real etcd does.
    pub fn restart(mut self, history: &History, program: Program, applied: u64) -> Self {
        if program.minor >= Minor(3, 7) {
            self.missed = (0, 0);
            self.listed_at = self.snapshot;
        } else if self.is_ahead_of_its_snapshot(history) {
            let first = if self.has_missed_any() {
                self.missed.0
            } else {
                self.snapshot
            };
            self.missed = (first, self.listed_at);
        }
        let logged = history
            .versions
            .iter()
            .filter(|(index, _)| *index <= applied);
        let current = logged.clone().next_back().map(|(_, minor)| *minor);
        let mut lower =
            logged.filter(|(index, minor)| *index > self.snapshot && Some(*minor) < current);
        let forced = lower.next().filter(|_| program.minor >= Minor(3, 6));
        let start = forced.map_or(self.snapshot, |(index, _)| *index);
        match last_due(start, applied, program) {
            index if index == self.snapshot => self,
            index if program.minor == Minor(3, 6) => self.snapshotted(index, applied),
            index => self.snapshotted(index, index),
        }
    }

    /// The member list in its snapshot has a change that the snapshot's voters lack.
    fn is_ahead_of_its_snapshot(self, history: &History) -> bool {
        let mut changes = history.changes.iter();
        changes.any(|(index, ..)| self.snapshot < *index && *index <= self.listed_at)
    }

    fn snapshotted(self, snapshot: u64, listed_at: u64) -> Self {
        Self {
            snapshot,
            listed_at,
            ..self
        }
    }
}

/// The last snapshot that is due by count after one at `start`, or else that one.
fn last_due(start: u64, applied: u64, program: Program) -> u64 {
    let period = program.snapshot_count + 1;
    start + applied.saturating_sub(start) / period * period
}
