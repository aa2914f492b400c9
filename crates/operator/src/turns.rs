//! Bounds how many clusters have a working member disrupted at one time. First come, first served.

use std::sync::{Mutex, PoisonError};

use observe::Key;

pub struct Turns {
    /// 0 means no limit.
    limit: usize,
    /// The first `limit` of these have their turn.
    queue: Mutex<Vec<Key>>,
}

impl Turns {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            queue: Mutex::default(),
        }
    }

    pub fn is_of(&self, cluster: &Key) -> bool {
        let queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        self.limit == 0 || queue.iter().take(self.limit).any(|it| it == cluster)
    }

    pub fn set(&self, cluster: &Key, wants_turn: bool) {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        if !wants_turn || self.limit == 0 {
            queue.retain(|it| it != cluster);
        } else if !queue.contains(cluster) {
            queue.push(cluster.clone());
        }
    }
}
