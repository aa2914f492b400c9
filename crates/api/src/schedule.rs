use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff1::civil::DateTime;
use jiff1::tz::TimeZone;
use k8s_openapi::jiff::Timestamp;

/// A search begins this far beyond the present, since the clocks may just have been changed.
const CLOCK_CHANGE_SECONDS: i64 = 3601;

/// Five cron fields, or a name such as `@daily`: in UTC, or after `CRON_TZ=<zone>`.
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (zone, fields) = match text.trim().strip_prefix("CRON_TZ=") {
            Some(rest) => {
                let (name, fields) = rest.split_once(' ').unwrap_or((rest, ""));
                let unknown =
                    |_| format!("there is no time zone {name:?}, as there is Europe/Berlin");
                (TimeZone::get(name).map_err(unknown)?, fields)
            }
            None => (TimeZone::UTC, text),
        };
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true);
        let fields = fields.trim().replace("@midnight", "@daily");
        let cron = parser.build().parse(&fields).map_err(|it| it.to_string())?;
        Ok(Self { cron, zone })
    }

    /// The last time that it named, up to `now`.
    pub fn latest(&self, now: Timestamp) -> Option<Timestamp> {
        let before = |it: &_| self.cron.find_previous_occurrence(it, false).ok();
        let first = before(&self.clock(now.as_second() + CLOCK_CHANGE_SECONDS)?);
        let mut times = std::iter::successors(first, before).map_while(|it| self.moment(it));
        times.find(|it| *it <= now)
    }

    /// The first time that it names after `now`.
    pub fn next(&self, now: Timestamp) -> Option<Timestamp> {
        let after = |it: &_| self.cron.find_next_occurrence(it, false).ok();
        let first = after(&self.clock(now.as_second() - CLOCK_CHANGE_SECONDS)?);
        let mut times = std::iter::successors(first, after).map_while(|it| self.moment(it));
        times.find(|it| *it > now)
    }

    fn clock(&self, seconds: i64) -> Option<DateTime> {
        Some(
            self.zone
                .to_datetime(jiff1::Timestamp::from_second(seconds).ok()?),
        )
    }

    /// A time that the clocks skip comes an hour later, and one that they repeat comes once.
    fn moment(&self, clock: DateTime) -> Option<Timestamp> {
        Timestamp::from_second(self.zone.to_timestamp(clock).ok()?.as_second()).ok()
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

    #[test]
    fn a_zone_has_one_time_a_day_across_changes_of_the_clocks() {
        let schedule = Schedule::parse("CRON_TZ=europe/berlin  30 2 * * *").unwrap();
        for (now, latest, next) in [
            ("01-10T12:00", "01-10T01:30", "01-11T01:30"),
            ("03-28T01:10", "03-27T01:30", "03-28T01:30"),
            ("03-28T01:40", "03-28T01:30", "03-29T00:30"),
            ("10-31T01:10", "10-31T00:30", "11-01T01:30"),
        ] {
            let [now, latest, next] =
                [now, latest, next].map(|it| format!("2027-{it}Z").parse().unwrap());
            assert_eq!(
                (schedule.latest(now), schedule.next(now)),
                (Some(latest), Some(next))
            );
        }
        for text in ["CRON_TZ=Mars 0 2 * * *", "CRON_TZ=UTC", "CRON_TZ= @daily"] {
            assert!(Schedule::parse(text).is_err(), "{text}");
        }
    }
}
