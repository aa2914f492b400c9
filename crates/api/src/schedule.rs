use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff1::tz::Offset;
use k8s_openapi::jiff::Timestamp;

/// Five cron fields, or a name such as `@daily`, in UTC.
pub struct Schedule(Cron);

impl Schedule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true);
        let text = text.trim().replace("@midnight", "@daily");
        parser
            .build()
            .parse(&text)
            .map(Self)
            .map_err(|error| error.to_string())
    }

    /// The last time that it named, up to `now`.
    pub fn latest(&self, now: Timestamp) -> Option<Timestamp> {
        let now = Offset::UTC.to_datetime(jiff1::Timestamp::from_second(now.as_second()).ok()?);
        let latest = self.0.find_previous_occurrence(&now, true).ok()?;
        Timestamp::from_second(Offset::UTC.to_timestamp(latest).ok()?.as_second()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_last_time_of_a_schedule_as_it_is_typed() {
        let now = "2026-12-25T09:17:30Z".parse().unwrap();
        for (text, latest) in [
            (" 0  3 * * * ", "2026-12-25T03:00:00Z"),
            ("*/5 * * * *", "2026-12-25T09:15:00Z"),
            ("17 9 * * fri", "2026-12-25T09:17:00Z"),
            ("@hourly", "2026-12-25T09:00:00Z"),
            ("@midnight", "2026-12-25T00:00:00Z"),
            ("@weekly", "2026-12-20T00:00:00Z"),
        ] {
            assert_eq!(
                Schedule::parse(text).unwrap().latest(now),
                latest.parse().ok(),
                "{text}"
            );
        }
        for text in [
            "",
            "0 0 3 * * *",
            "61 * * * *",
            "daily",
            "*/0 * * * *",
            "é * * * *",
        ] {
            assert!(Schedule::parse(text).is_err(), "{text}");
        }
        assert_eq!(Schedule::parse("0 0 31 2 *").unwrap().latest(now), None);
    }
}
