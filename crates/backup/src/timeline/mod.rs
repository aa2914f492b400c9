//! Which revisions of one history can be restored, and from what. Times are Unix milliseconds.

mod search;
#[cfg(test)]
mod tests;

use crate::{Manifest, SegmentName};
pub use search::{Answer, Point, Search, TIME_TOLERANCE_MS};

/// A snapshot. Its exact revision shows only once it has been fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Base {
    pub lower: i64,
    pub upper: i64,
    pub ended: u64,
}

impl From<&Manifest> for Base {
    fn from(snapshot: &Manifest) -> Self {
        Self {
            lower: snapshot.min_revision,
            upper: snapshot.max_revision,
            ended: u64::try_from(snapshot.ended.as_millisecond()).unwrap_or(0),
        }
    }
}

/// Revisions that can all be restored, with the times by which the two ends had been reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub from: Point,
    pub to: Point,
    /// If not, it is a snapshot alone, whose one revision lies between the two ends.
    pub is_exact: bool,
}

/// Snapshots are known by their place in the list that it was made from.
pub struct Timeline {
    bases: Vec<Base>,
    segments: Vec<SegmentName>,
    /// The segments merged into unbroken runs, in order.
    runs: Vec<SegmentName>,
    log_end: Option<i64>,
}

impl Timeline {
    pub fn new(bases: Vec<Base>, mut segments: Vec<SegmentName>) -> Self {
        segments.sort_unstable();
        Self {
            bases,
            runs: runs(&segments),
            log_end: segments.iter().map(|it| it.last).max(),
            segments,
        }
    }

    /// The highest revision that the log names, even beyond a gap or in a discarded segment.
    pub fn log_end(&self) -> Option<i64> {
        self.log_end
    }

    /// The highest revision that the cluster is known to have reached.
    pub fn reached(&self) -> i64 {
        let uppers = self.bases.iter().map(|it| it.upper);
        uppers.chain(self.log_end).max().unwrap_or(0)
    }

    /// Records the exact revision of a snapshot.
    pub fn pin(&mut self, base: usize, revision: i64) {
        if let Some(base) = self.bases.get_mut(base) {
            (base.lower, base.upper) = (revision, revision);
        }
    }

    /// Does without a segment that cannot be read. One that is stored twice is tried once more.
    pub fn discard(&mut self, name: SegmentName) {
        if let Ok(index) = self.segments.binary_search(&name) {
            self.segments.remove(index);
        }
        self.runs = runs(&self.segments);
    }

    /// Learns of more segments, such as those in a bundle.
    pub fn add(&mut self, segments: impl Iterator<Item = SegmentName>) {
        self.segments.extend(segments);
        self.segments.sort();
        self.runs = runs(&self.segments);
    }

    pub fn newest(&self) -> Option<usize> {
        self.newest_where(|_| true)
    }

    pub fn last_ended_by(&self, time: u64) -> Option<usize> {
        self.newest_where(|it| it.ended <= time)
    }

    /// The snapshot to reach `revision` from. If none is sure to do, one that may.
    pub fn base_for(&self, revision: i64) -> Option<usize> {
        let is_sure = |it: &Base| it.upper <= revision && self.reach(it.lower) >= revision;
        let may_do = |it: &Base| it.lower <= revision && self.reach(it.upper) >= revision;
        self.newest_where(is_sure).or(self.newest_where(may_do))
    }

    fn newest_where(&self, fits: impl Fn(&Base) -> bool) -> Option<usize> {
        let fitting = self.bases.iter().enumerate().filter(|(_, it)| fits(it));
        let newest = fitting.max_by_key(|(_, it)| (it.lower, it.upper, it.ended));
        newest.map(|(index, _)| index)
    }

    /// How far the log leads on from `revision` without a gap.
    pub fn reach(&self, revision: i64) -> i64 {
        self.run_from(revision).map_or(revision, |run| run.last)
    }

    /// When the log last vouched for the unbroken run that leads on from `revision`.
    pub fn time_of_reach(&self, revision: i64) -> Option<u64> {
        self.run_from(revision).map(|run| run.time)
    }

    /// The first unbroken run that goes beyond `revision`.
    pub fn run_beyond(&self, revision: i64) -> Option<SegmentName> {
        self.runs.iter().copied().find(|run| run.last > revision)
    }

    /// The highest revision of the segments that had been closed before `time`.
    pub fn last_before(&self, time: u64) -> Option<i64> {
        let earlier = self.segments.iter().filter(|it| it.time < time);
        earlier.map(|it| it.last).max()
    }

    fn run_from(&self, revision: i64) -> Option<&SegmentName> {
        let begun = self.runs.partition_point(|run| run.first - 1 <= revision);
        self.runs[..begun].last().filter(|run| run.last >= revision)
    }

    /// The segments that lead from the state at `from` to that at `to`. They may overlap.
    pub fn chain(&self, from: i64, to: i64) -> Option<Vec<SegmentName>> {
        let (mut chain, mut position) = (Vec::new(), from);
        for segment in &self.segments {
            if position < to && segment.first - 1 <= position && segment.last > position {
                chain.push(*segment);
                position = segment.last;
            }
        }
        (from <= to && position >= to).then_some(chain)
    }

    /// All that can be restored, oldest first.
    pub fn windows(&self) -> Vec<Window> {
        let mut windows: Vec<Window> = Vec::new();
        for (window, _) in self.windows_by_snapshot() {
            match windows.last_mut() {
                Some(last) if last.is_exact && last.to.revision >= window.to.revision => {}
                _ => windows.push(window),
            }
        }
        windows
    }

    /// What each snapshot leads to, and whether the log was running then.
    pub(crate) fn windows_by_snapshot(&self) -> impl Iterator<Item = (Window, bool)> {
        let mut bases = self.bases.clone();
        bases.sort_by_key(|it| (it.upper, it.lower, it.ended));
        bases.into_iter().map(|base| {
            let run = self.run_from(base.lower);
            (
                self.window(base),
                run.is_some_and(|it| it.last >= base.upper),
            )
        })
    }

    fn window(&self, base: Base) -> Window {
        let at = |revision, time| Point { revision, time };
        match self.run_from(base.lower) {
            Some(run) if run.last >= base.upper => Window {
                from: at(base.upper, base.ended),
                to: at(run.last, run.time.max(base.ended)),
                is_exact: true,
            },
            _ => Window {
                from: at(base.lower, base.ended),
                to: at(base.upper, base.ended),
                is_exact: base.lower == base.upper,
            },
        }
    }
}

fn runs(sorted: &[SegmentName]) -> Vec<SegmentName> {
    let mut runs: Vec<SegmentName> = Vec::new();
    for segment in sorted {
        if !runs.last_mut().is_some_and(|run| run.extend(*segment)) {
            runs.push(*segment);
        }
    }
    runs
}
