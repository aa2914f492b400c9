//! What one operator process has seen of a cluster's revisions and of their compaction. etcd tells
//! neither when a revision was written nor how far its history goes back.

use api::{Id, names};
use k8s_openapi::jiff::Timestamp;

use crate::input::Observed;

/// Nothing asks further back.
const KEPT_SECONDS: i64 = 3600;

#[derive(Clone, Debug, Default)]
pub struct KeyHistory {
    pub cluster_id: Option<Id>,
    /// Each Unix time with a revision that had been reached by then. Oldest first, and the older
    /// the sparser.
    revisions: Vec<(i64, i64)>,
    /// The history is known to be compacted at least this far, and when that became known.
    pub compacted: (i64, Timestamp),
    /// The least that has been in use since this process last compacted.
    pub least_used: Option<i64>,
    /// When the change log was last ready, in whichever Pod, or else when this record began.
    pub log_ready_at: Option<i64>,
}

impl KeyHistory {
    pub fn note(&mut self, seen: &Observed) {
        let now = seen.now.as_second();
        let in_quorum = || seen.probes.values().filter(|it| it.member_list.is_some());
        // Members from before a recovery may still answer, with lower revisions.
        let Some(newest) = in_quorum().max_by_key(|it| it.revision) else {
            return;
        };
        if self.cluster_id != Some(newest.cluster_id) {
            *self = Self {
                cluster_id: Some(newest.cluster_id),
                ..Self::default()
            };
        }
        let own = in_quorum().filter(|it| it.cluster_id == newest.cluster_id);
        self.least_used = self.least_used.min(own.map(|it| it.used_bytes).max());
        self.note_revision(now, newest.revision);
        let mut agents = seen.objects.agents.iter().map(|it| &it.pod);
        if self.log_ready_at.is_none()
            || agents.any(|it| it.is_ready() && it.meta.name == names::change_log(&seen.name))
        {
            self.log_ready_at = Some(now);
        }
    }

    fn note_revision(&mut self, now: i64, revision: i64) {
        let all = &mut self.revisions;
        if all.last().is_some_and(|(time, _)| *time >= now) {
            return;
        }
        all.push((now, revision));
        let is_spare = |it: &[(i64, i64)]| it[2].0 - it[0].0 < (now - it[2].0) / 2;
        if let Some(index) = all.windows(3).position(is_spare) {
            all.remove(index + 1);
        }
        if all
            .get(1)
            .is_some_and(|(time, _)| now - time > KEPT_SECONDS)
        {
            all.remove(0);
        }
    }

    /// `took_effect` is false if etcd had compacted that far already.
    pub fn note_compaction(&mut self, revision: i64, took_effect: bool, now: Timestamp) {
        self.compacted = (revision, now);
        if took_effect {
            self.least_used = Some(i64::MAX);
        }
    }

    /// A revision that had been reached at this Unix time.
    pub fn reached_by(&self, time: i64) -> Option<i64> {
        let earlier = self.revisions.iter().rfind(|(seen, _)| *seen < time);
        earlier.map(|(_, revision)| *revision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_small_and_never_names_a_revision_that_is_too_new() {
        let mut history = KeyHistory::default();
        (1..=20_000).for_each(|second| history.note_revision(second, second));
        assert!(history.revisions.len() < 50, "{}", history.revisions.len());
        for age in [5, 15, 60, 320, 620] {
            let revision = history.reached_by(20_000 - age).unwrap();
            assert!(
                (20_000 - 2 * age..20_000 - age).contains(&revision),
                "{age}: {revision}"
            );
        }
    }
}
