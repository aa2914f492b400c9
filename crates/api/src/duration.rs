use std::time::Duration;

/// Parses whole numbers of days, hours, minutes and seconds: `90s`, `10m`, `1h30m`, `30d`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let mut seconds: u64 = 0;
    for group in text.split_inclusive(|c: char| !c.is_ascii_digit()) {
        let unit = match group.chars().last()? {
            's' => 1,
            'm' => 60,
            'h' => 60 * 60,
            'd' => 24 * 60 * 60,
            _ => return None,
        };
        let count: u64 = group[..group.len() - 1].parse().ok()?;
        seconds = seconds.checked_add(count.checked_mul(unit)?)?;
    }
    (!text.is_empty()).then(|| Duration::from_secs(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_durations_as_they_are_typed() {
        for (text, seconds) in [("90s", 90), ("1h30m", 5400), ("30d", 2_592_000)] {
            assert_eq!(parse_duration(text), Some(Duration::from_secs(seconds)));
        }
        for text in ["", "10", "m", "5µ", "-1s", "9999999999999999999d"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }
}
