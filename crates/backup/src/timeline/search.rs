//! Finds the revision that a time stands for. The caller fetches the segments that it asks for.

use super::Timeline;
use crate::{Segment, SegmentName};

/// A time is served only if the result holds every write acknowledged this long before it.
pub const TIME_TOLERANCE_MS: u64 = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub revision: i64,
    pub time: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Revision(i64),
    /// The log had not begun.
    TooEarly,
    /// The log was behind, broken off or over.
    Unknown {
        /// Holds no later write, and every write up to its own time. 0 is no time.
        before: Point,
        /// Holds every write up to the time asked for, and none after its own time.
        after: Option<Point>,
    },
}

pub struct Search {
    time: u64,
    /// In reverse.
    queue: Vec<SegmentName>,
    /// The revision that the reading has come to, and when the log saw it.
    position: Point,
    /// Every write acknowledged before this time is at or below that revision.
    complete: u64,
    /// Set once the time has been passed without proof of where it lies.
    before: Option<Point>,
    answer: Option<Answer>,
}

impl Timeline {
    pub fn search(&self, time: u64) -> Search {
        let earlier = self.segments.iter().filter(|it| it.time <= time);
        let start = earlier.max_by_key(|it| (it.last, it.time)).copied();
        let (revision, seen) = start.map_or((0, 0), |it| (it.last, it.time));
        let is_later = |it: &SegmentName| it.time > time && it.last >= revision;
        let later = self.segments.iter().copied().filter(is_later);
        let mut search = Search {
            time,
            queue: start.into_iter().chain(later).rev().collect(),
            position: Point {
                revision,
                time: seen,
            },
            complete: 0,
            before: None,
            answer: None,
        };
        // After pruning, only a snapshot can tell when the log's opening state had been reached.
        if let (None, Some(opening)) = (start, search.queue.last()) {
            let revision = opening.first - 1;
            let proof = (self.bases.iter()).find(|it| it.lower >= revision && it.ended <= time);
            let time = proof.map_or(0, |it| it.ended);
            search.position = Point { revision, time };
        }
        search
    }
}

impl Search {
    /// The segment to `read` next, or `None` once there is an answer.
    pub fn wanted(&mut self) -> Option<SegmentName> {
        self.queue.pop().filter(|_| self.answer.is_none())
    }

    pub fn read(&mut self, segment: &Segment) {
        if segment.name.first - 1 > self.position.revision {
            self.pass();
            self.position = Point {
                revision: segment.name.first - 1,
                time: segment
                    .changes
                    .first()
                    .map_or(segment.name.time, |it| it.seen),
            };
        }
        for change in &segment.changes {
            if change.revision <= self.position.revision {
                continue;
            }
            self.complete = self.complete.max(change.after);
            if change.seen > self.time {
                if self.conclude(TIME_TOLERANCE_MS) {
                    return;
                }
                self.pass();
            }
            self.position = Point {
                revision: change.revision,
                time: change.seen,
            };
        }
        if segment.name.last == self.position.revision {
            self.complete = self.complete.max(segment.complete);
            self.conclude(0);
        }
    }

    fn pass(&mut self) {
        self.before.get_or_insert(self.proven());
    }

    fn proven(&self) -> Point {
        Point {
            revision: self.position.revision,
            time: self.complete,
        }
    }

    fn conclude(&mut self, tolerance: u64) -> bool {
        self.answer = match self.before {
            // Nothing says that the revision before the log's first had been reached by then.
            _ if self.position.time == 0 => Some(Answer::TooEarly),
            None if self.complete.saturating_add(tolerance) >= self.time => {
                Some(Answer::Revision(self.position.revision))
            }
            Some(before) if self.complete >= self.time => Some(Answer::Unknown {
                before,
                after: Some(self.position),
            }),
            _ => None,
        };
        self.answer.is_some()
    }

    pub fn answer(self) -> Answer {
        self.answer.unwrap_or(match self.position.time {
            0 => Answer::TooEarly,
            _ => Answer::Unknown {
                before: self.before.unwrap_or(self.proven()),
                after: None,
            },
        })
    }
}
