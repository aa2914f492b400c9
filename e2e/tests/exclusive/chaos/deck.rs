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
    AskForNoNode,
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
    HangEtcd,
    WipeDisk,
    KillChangeLog,
    CutNode,
    SeverNodes,
    CordonNode,
    CrashNode,
    KillOperator,

    /// Writes more entries than lie between two raft snapshots. It does not count as a step.
    Flood,
}

/// A deck makes a little under 300 steps. The slow cards are few, to keep the mean step under 7 s.
const COPIES: [(Card, usize); 24] = [
    (Card::Scale, 8),
    (Card::Replace, 3),
    (Card::Roll, 3),
    (Card::VisitNeighbourVersion, 3),
    (Card::SetSnapshotCount, 3),
    (Card::EditAndRevert, 3),
    (Card::PauseAndResume, 3),
    (Card::RenewCertificate, 5),
    (Card::ReplacePeerCa, 2),
    (Card::Defragment, 4),
    (Card::Snapshot, 4),
    (Card::Recover, 3),
    (Card::ChangeRootPassword, 18),
    (Card::ChangeCompression, 12),
    (Card::DeletePod, 45),
    (Card::KillEtcd, 60),
    (Card::KillEtcdTwice, 8),
    (Card::FreezeEtcd, 55),
    (Card::WipeDisk, 4),
    (Card::KillChangeLog, 10),
    (Card::CutNode, 3),
    (Card::CrashNode, 1),
    (Card::KillOperator, 1),
    (Card::Flood, 3),
];

/// These go in after the shuffle, and past the opening. The short run's seed was chosen for what its
/// opening does.
const SLIPPED_IN: [(Card, usize); 4] = [
    (Card::HangEtcd, 1),
    (Card::AskForNoNode, 2),
    (Card::SeverNodes, 2),
    (Card::CordonNode, 3),
];
const OPENING: usize = 12;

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
            for card in SLIPPED_IN
                .iter()
                .flat_map(|&(card, count)| vec![card; count])
            {
                fresh.insert(
                    self.rng.usize(OPENING..=fresh.len()),
                    (card, self.rng.u64(..)),
                );
            }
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
