//! Fetches segments before they are needed, and hands them out in order.

use std::collections::VecDeque;

use backup::SegmentName;
use bytes::Bytes;
use tokio::task::JoinHandle;
use transport::{Error, Result};

use super::log::Log;

/// 16 small segments or 2 large ones, and so 8 MiB, or 20 MiB at the very most.
const READ_AHEAD: usize = 16;
const LARGE_WEIGHT: usize = 8;

pub struct ReadAhead {
    waiting: VecDeque<SegmentName>,
    running: VecDeque<(SegmentName, JoinHandle<Result<Option<Bytes>>>)>,
}

impl ReadAhead {
    pub fn new(names: Vec<SegmentName>) -> Self {
        Self {
            waiting: names.into(),
            running: VecDeque::new(),
        }
    }

    pub async fn next(&mut self, log: &Log) -> Option<(SegmentName, Result<Option<Bytes>>)> {
        let weight = |name| {
            if log.is_large(name) { LARGE_WEIGHT } else { 1 }
        };
        let mut load: usize = self.running.iter().map(|(name, _)| weight(*name)).sum();
        while let Some(name) = (self.waiting).pop_front_if(|it| load + weight(*it) <= READ_AHEAD) {
            load += weight(name);
            self.running
                .push_back((name, tokio::spawn(log.fetch(name))));
        }
        let (name, task) = self.running.pop_front()?;
        let failed = |error| Error::Retryable(format!("cannot read {}: {error}", log.uri(name)));
        Some((name, task.await.map_err(failed).flatten()))
    }
}
