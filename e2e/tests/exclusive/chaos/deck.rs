//! What a run does next. Cards come from a shuffled deck, so that a long run draws every kind.

use std::collections::VecDeque;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Card {
    Scale,
    Replace,
    Roll,
    VisitNeighbourVersion,
    ReturnToHomeVersion,
    SetSnapshotCount,
    EditAndRevert,
    PauseAndResume,
    RenewCertificate,
    ReplacePeerCa,
    Defragment,
    Snapshot,
    Recover,
    ChangeRootPassword,
    ChangeCompression,

    DeletePod,
    KillEtcd,
    KillEtcdTwice,
    FreezeEtcd,
    WipeDisk,
    KillChangeLog,
    CutNode,
    CrashNode,
    KillOperator,

    /// Writes more entries than lie between two raft snapshots. It does not count as a step.
    Flood,
}

/// A deck makes about 150 steps. The slow cards are few, to keep the mean step under 7 s.
const COPIES: [(Card, usize); 24] = [
    (Card::Scale, 7),
    (Card::Replace, 3),
    (Card::Roll, 3),
    (Card::VisitNeighbourVersion, 2),
    (Card::SetSnapshotCount, 2),
    (Card::EditAndRevert, 2),
    (Card::PauseAndResume, 2),
    (Card::RenewCertificate, 6),
    (Card::ReplacePeerCa, 1),
    (Card::Defragment, 4),
    (Card::Snapshot, 4),
    (Card::Recover, 2),
    (Card::ChangeRootPassword, 6),
    (Card::ChangeCompression, 4),
    (Card::DeletePod, 22),
    (Card::KillEtcd, 26),
    (Card::KillEtcdTwice, 4),
    (Card::FreezeEtcd, 22),
    (Card::WipeDisk, 3),
    (Card::KillChangeLog, 6),
    (Card::CutNode, 2),
    (Card::CrashNode, 1),
    (Card::KillOperator, 1),
    (Card::Flood, 2),
];

pub struct Deck {
    /// Each card has its own seed, so that what one card finds does not change the later ones.
    cards: VecDeque<(Card, u64)>,
    rng: Rng,
}

impl Deck {
    pub fn new(seed: u64) -> Self {
        Self {
            cards: VecDeque::new(),
            rng: Rng::with_seed(seed),
        }
    }

    pub fn draw(&mut self) -> (Card, Rng) {
        // Never so few that a card put back would be the next one for ever.
        if self.cards.len() < 10 {
            let copies = COPIES.iter().flat_map(|&(card, count)| vec![card; count]);
            let mut fresh = Vec::from_iter(copies.map(|card| (card, self.rng.u64(..))));
            self.rng.shuffle(&mut fresh);
            self.cards.extend(fresh);
        }
        let (card, seed) = self.cards.pop_front().unwrap();
        (card, Rng::with_seed(seed))
    }

    /// Has the card come up after a few others.
    pub fn play_soon(&mut self, card: Card, rng: &mut Rng) {
        self.cards.insert(rng.usize(2..8), (card, rng.u64(..)));
    }
}
