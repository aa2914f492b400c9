//! Bounds how many clusters have a working member disrupted at one time. First come, first served.

use std::sync::{Mutex, PoisonError};

use observe::Key;

pub struct DisruptionSlots {
    /// 0 means no limit.
    limit: usize,
    /// The first `limit` of these have a slot.
    queue: Mutex<Vec<Key>>,
}

impl DisruptionSlots {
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

    pub fn set(&self, cluster: &Key, wants_disruption_slot: bool) {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        if !wants_disruption_slot || self.limit == 0 {
            queue.retain(|it| it != cluster);
        } else if !queue.contains(cluster) {
            queue.push(cluster.clone());
        }
    }
}
