//! The revision at which a restored cluster starts.

use std::time::Duration;

const MARGIN: i64 = 1_000_000_000;

/// A revision above any that clients saw before, so that their caches and watches start afresh.
///
/// The margin covers writes made after the snapshot. The clock, in tenths of a millisecond, puts
/// a second restore of the same snapshot above the first.
pub fn revision_after_restore(reached: i64, unix_time: Duration) -> i64 {
    let clock = i64::try_from(unix_time.as_micros() / 100).unwrap_or(i64::MAX);
    reached.saturating_add(MARGIN).max(clock)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_larger_of_margin_and_clock() {
        let now = Duration::from_secs(1_800_000_000);
        let first = revision_after_restore(7, now);
        assert_eq!(first, 18_000_000_000_000);
        assert_eq!(revision_after_restore(first, now), first + MARGIN);
        assert_eq!(revision_after_restore(7, Duration::ZERO), 7 + MARGIN);
    }
}
