//! What a backup folder can give back, by its manifests and the names in its change log. Times are
//! in RFC 3339, UTC and whole seconds.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{ClusterId, TIME_TOLERANCE_MS, Timeline, Window};

/// The states of one cluster between two times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Range {
    #[serde(rename = "clusterID")]
    pub cluster_id: ClusterId,
    pub from: String,
    pub to: String,
    pub from_revision: i64,
    pub to_revision: i64,
    /// Every revision between the two can be had. Otherwise only those of snapshots can.
    pub continuous: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    pub uri: String,
    /// Oldest first.
    pub histories: Vec<HistorySurvey>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HistorySurvey {
    /// `None` for a file that has no manifest.
    #[serde(rename = "clusterID")]
    pub cluster_id: Option<ClusterId>,
    #[serde(rename = "ancestorIDs")]
    pub ancestors: Vec<ClusterId>,
    pub ranges: Vec<Range>,
    /// Oldest first.
    pub snapshots: Vec<SnapshotSurvey>,
    pub troubles: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotSurvey {
    pub uri: String,
    pub time: String,
    pub revision: i64,
    pub etcd_version: String,
    pub size_bytes: u64,
    pub database_bytes: u64,
    pub encrypted: bool,
}

impl Timeline {
    /// All that can be restored, oldest first. Snapshots in a row that no log leads on from are one
    /// range.
    pub fn ranges(&self, cluster_id: ClusterId) -> Vec<Range> {
        let mut all: Vec<(Window, bool)> = Vec::new();
        for (window, is_logged) in self.windows_by_snapshot() {
            match all.last_mut() {
                Some((last, true)) if last.to.revision >= window.to.revision => {}
                Some((last, false)) if !is_logged => last.to = window.to,
                _ => all.push((window, is_logged)),
            }
        }
        let range = |(Window { from, to, .. }, continuous): (Window, bool)| {
            // Rounded so that a restore to either end is served, wherever one can be.
            let start = from.time.div_ceil(1_000);
            let end = match continuous {
                true => to.time.saturating_sub(TIME_TOLERANCE_MS) / 1_000,
                false => to.time.div_ceil(1_000),
            };
            Range {
                cluster_id,
                from: in_words(start),
                to: in_words(end.max(start)),
                from_revision: from.revision,
                to_revision: to.revision,
                continuous,
            }
        };
        all.into_iter().map(range).collect()
    }
}

fn in_words(second: u64) -> String {
    let time = i64::try_from(second)
        .ok()
        .and_then(|it| Timestamp::from_second(it).ok());
    format!("{:.0}", time.unwrap_or(Timestamp::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Base, SegmentName};

    fn ranges(snapshots: &[i64], runs: &[(i64, i64)]) -> Vec<(i64, i64, bool)> {
        let base = |it: &i64| Base {
            lower: *it,
            upper: *it,
            ended: *it as u64 * 1_000,
        };
        let run = |&(first, last): &(i64, i64)| SegmentName {
            first,
            last,
            time: last as u64 * 1_000,
        };
        let timeline = Timeline::new(
            snapshots.iter().map(base).collect(),
            runs.iter().map(run).collect(),
        );
        let all = timeline.ranges(ClusterId(1));
        assert!(
            all.iter()
                .all(|it| it.to == in_words(it.to_revision as u64 - 2 * u64::from(it.continuous)))
        );
        Vec::from_iter(
            all.iter()
                .map(|it| (it.from_revision, it.to_revision, it.continuous)),
        )
    }

    #[test]
    fn a_hole_ends_a_range_and_the_next_begins_at_a_snapshot() {
        assert_eq!(ranges(&[], &[(1, 9)]), []);
        assert_eq!(ranges(&[10, 20, 30], &[]), [(10, 30, false)]);
        assert_eq!(ranges(&[10, 20], &[(5, 15), (16, 25)]), [(10, 25, true)]);
        assert_eq!(
            ranges(&[1, 2, 10, 30, 50], &[(11, 15), (17, 35)]),
            [
                (1, 2, false),
                (10, 15, true),
                (30, 35, true),
                (50, 50, false)
            ]
        );
    }
}
