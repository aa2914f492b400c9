//! The revision at which a restored cluster starts.

use std::time::Duration;

const MARGIN: i64 = 1_000_000_000;

/// A revision above any that clients saw before, so that their caches and watches start afresh.
///
/// The margin covers writes made after the backup. The clock, in tenths of a millisecond, puts a
/// second restore of the same backup above the first. So does its age, where an earlier restore
/// has left the revision ahead of the clock.
pub fn revision_after_restore(reached: i64, unix_time: Duration, age: Duration) -> i64 {
    let ticks = |time: Duration| i64::try_from(time.as_micros() / 100).unwrap_or(i64::MAX);
    reached
        .saturating_add(MARGIN)
        .saturating_add(ticks(age))
        .max(ticks(unix_time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_larger_of_margin_and_clock() {
        let now = Duration::from_secs(1_800_000_000);
        let first = revision_after_restore(7, now, Duration::ZERO);
        assert_eq!(first, 18_000_000_000_000);
        assert_eq!(
            revision_after_restore(first, now, Duration::ZERO),
            first + MARGIN
        );
        let minute = Duration::from_secs(60);
        assert_eq!(
            revision_after_restore(first, now + minute, minute),
            first + MARGIN + 600_000
        );
        assert_eq!(
            revision_after_restore(7, Duration::ZERO, Duration::ZERO),
            7 + MARGIN
        );
    }
}
