use std::fmt;

/// Keeps sums of revisions from overflowing. A restore starts a cluster below 2^45.
const MAX_REVISION: i64 = 1 << 62;

/// Says enough to resume the log and to plan a replay without any key. Names sort by revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SegmentName {
    /// `last + 1` in a heartbeat, which holds no change.
    pub first: i64,
    pub last: i64,
    /// Unix milliseconds by which the log had seen `last`.
    pub time: u64,
}

impl SegmentName {
    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.strip_suffix(".seg")?.splitn(3, '-');
        let name = Self {
            first: number(parts.next(), 20)?,
            last: number(parts.next(), 20)?,
            time: number(parts.next(), 13)?,
        };
        name.is_sound().then_some(name)
    }

    /// Text that sorts before the name of every segment that reaches `revision`.
    pub fn before_all_that_reach(revision: i64) -> String {
        let first = revision.saturating_sub(super::MAX_CHANGES as i64);
        format!("{:020}", first.max(0))
    }

    /// Takes in `next` if that goes on from here without a gap.
    pub fn extend(&mut self, next: Self) -> bool {
        let follows = (self.first..=self.last + 1).contains(&next.first);
        if follows {
            (self.last, self.time) = (self.last, self.time).max((next.last, next.time));
        }
        follows
    }

    pub(crate) fn is_sound(&self) -> bool {
        (1..MAX_REVISION).contains(&self.last) && (1..=self.last + 1).contains(&self.first)
    }
}

pub(crate) fn number<T: std::str::FromStr>(text: Option<&str>, digits: usize) -> Option<T> {
    let fits = |it: &&str| it.len() == digits && it.bytes().all(|b| b.is_ascii_digit());
    text.filter(fits)?.parse().ok()
}

impl fmt::Display for SegmentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:020}-{:020}-{:013}.seg",
            self.first, self.last, self.time
        )
    }
}
