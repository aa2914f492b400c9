//! When an EtcdSnapshot is created, and when its object goes. The objects are the schedule's only
//! memory. The files are pruned by each snapshot's own Job, once that has succeeded.

use api::{EtcdSnapshot, EtcdSnapshotSpec, LocalRef, Reason, Version, names};
use pod::metadata::{Child, annotate, map};

use crate::assess::{Assessment, Backups, Preparation, Stage};
use crate::facts::{Facts, Member};
use crate::input::{Kind, SnapshotView};
use crate::output::{Action, Chain, Object, Target};

const MINUTE: i64 = 60;

const HOUR: i64 = 60 * MINUTE;

/// However many files are kept. Each object costs memory in every client that watches them.
const MOST_COMPLETE: usize = 100;

/// Enough to count the failures up to the longest pause.
const MOST_FAILED: usize = 7;

/// Four minutes of replay, at 2,500 a second. The fifth is for what is written during the snapshot.
const MOST_REVISIONS_TO_REPLAY: i64 = 600_000;

const LAST_FAILED: &str = "the last one failed";

const REPLAY_IS_LONG: &str = "the change log since the last would soon take five minutes to replay";

fn delete(snapshot: &SnapshotView) -> Chain {
    vec![Action::Delete(Target::of(
        Kind::EtcdSnapshot,
        &snapshot.meta,
    ))]
}

/// Only their objects go. Their files stay.
pub fn of_removed_copies(cluster: &Assessment, kept: &[Backups]) -> Vec<Chain> {
    let all = cluster.seen.objects.snapshots.iter().map(|it| &**it);
    let removed =
        all.filter(|it| !it.meta.is_deleting() && kept.iter().all(|kept| kept.copy != it.copy));
    removed.map(delete).collect()
}

impl Backups<'_> {
    pub(super) fn schedule(&self) -> Vec<Chain> {
        let spent = self.spent().into_iter().map(delete);
        spent
            .chain(self.reason_to_take().map(|why| self.create(why)))
            .collect()
    }

    fn digest(&self) -> u64 {
        let spec = &self.spec;
        let storing = serde_json::json!([
            spec.destination,
            spec.compression,
            spec.encryption,
            spec.pod_template
        ]);
        names::digest(&storing.to_string())
    }

    pub(super) fn reason_to_take(&self) -> Option<&'static str> {
        let cluster = self.cluster;
        let mut all = cluster.seen.objects.snapshots.iter();
        let can_be_taken = all
            .all(|it| it.copy != self.copy || it.is_finished() || it.meta.is_deleting())
            && cluster.members.iter().any(Member::is_ready)
            && cluster.recovery.stage == Stage::None
            && !cluster.is_paused();
        if !can_be_taken {
            return None;
        }
        let Some(last) = self.snapshots.first() else {
            return Some("there is none yet");
        };
        let failed = self
            .snapshots
            .iter()
            .take_while(|it| it.has_failed())
            .count();
        let pause = HOUR.min(MINUTE << failed.clamp(1, MOST_FAILED) >> 1);
        // Names go by the second.
        if last.requested.as_second() == cluster.seen.now.as_second() {
            None
        } else if last.digest != Some(self.digest()) {
            Some("spec.backup has changed")
        } else if self
            .snapshot_time(cluster.seen.now)
            .is_ok_and(|time| last.requested < time)
        {
            Some("the schedule says so")
        } else if last.has_failed() {
            (self.seconds_since(last.ended) >= pause).then_some(LAST_FAILED)
        } else if cluster.goal.preparation == Preparation::Snapshot
            && self.copy.is_empty()
            && cluster.mode.may_take_steps
            && cluster.window.is_open
        {
            // With the right versions and still not fresh, it would be asked for without end.
            let is_for_this = last.spec_version == Version::parse(&cluster.spec.settings.version);
            (!is_for_this || self.seconds_since(last.requested) >= MINUTE)
                .then_some("the version is about to change")
        } else if self.is_of_another_minor(last) {
            Some("the version has changed")
        } else {
            self.is_far_behind(last).then_some(REPLAY_IS_LONG)
        }
    }

    fn is_far_behind(&self, snapshot: &SnapshotView) -> bool {
        let in_quorum = self.cluster.members.iter().filter(|it| it.is_in_quorum());
        let revision = in_quorum.filter_map(|it| Some(it.probe?.revision)).min();
        self.spec.continuous.is_some()
            && snapshot.revision > 0
            && revision.is_some_and(|it| it - snapshot.revision > MOST_REVISIONS_TO_REPLAY)
    }

    /// So is one that is only tried again for it.
    fn is_extra(&self, why: &str) -> bool {
        let last = self.snapshots.first();
        why == REPLAY_IS_LONG || (why == LAST_FAILED && last.is_some_and(|it| it.is_extra))
    }

    /// After a downgrade, the members' etcd could not restore it.
    fn is_of_another_minor(&self, snapshot: &SnapshotView) -> bool {
        let minor = |member: &Member| Some(Version::parse(&member.probe?.version)?.minor());
        let wanted = Version::parse(&self.cluster.spec.settings.version).map(Version::minor);
        snapshot
            .etcd_version
            .is_some_and(|it| Some(it.minor()) != wanted)
            && self
                .cluster
                .members
                .iter()
                .all(|member| minor(member) == wanted)
    }

    fn create(&self, why: &str) -> Chain {
        let Facts {
            parent, seen, spec, ..
        } = **self.cluster;
        let name = format!("{}-{}", parent.name, seen.now.strftime("%Y%m%d-%H%M%S"));
        let name = names::for_copy(name, &self.copy);
        let mut metadata = parent.child(
            Child::Shared,
            &name,
            None,
            &spec.settings.additional_metadata,
        );
        metadata
            .labels
            .get_or_insert_default()
            .extend(map([(names::BACKUP_LABEL, parent.name)]));
        metadata.annotations.get_or_insert_default().extend(map([
            (names::FOLDER_ANNOTATION, &self.folder),
            (names::REQUESTED_ANNOTATION, &format!("{:.0}", seen.now)),
            (names::SETTINGS_ANNOTATION, &self.digest().to_string()),
            (names::VERSION_ANNOTATION, &spec.settings.version),
        ]));
        if !self.copy.is_empty() {
            annotate(&mut metadata, names::COPY_ANNOTATION, self.copy.clone());
        }
        if self.is_extra(why) {
            annotate(&mut metadata, names::EXTRA_ANNOTATION, "true".into());
        }
        let spec = EtcdSnapshotSpec {
            cluster_ref: LocalRef {
                name: parent.name.into(),
            },
            ..EtcdSnapshotSpec::default()
        };
        let snapshot = EtcdSnapshot {
            metadata,
            spec,
            status: None,
        };
        vec![
            Action::Create(Object::Snapshot(snapshot.into())),
            Action::normal(
                Reason::SnapshotRequested,
                format!("Created EtcdSnapshot {name}: {why}"),
            )
            .foreseen_as(format!("Take a snapshot, since {why}")),
        ]
    }

    /// The objects whose files are pruned, and those that no longer tell anything.
    fn spent(&self) -> Vec<&SnapshotView> {
        let last_good = self.last_good();
        let pruned_before = last_good.and_then(|it| Some(it.left.oldest_scheduled.as_ref()?.0));
        let complete = self
            .snapshots
            .iter()
            .filter(|it| it.is_complete())
            .enumerate()
            .skip(1);
        let pruned = complete
            .filter(|(index, it)| *index >= MOST_COMPLETE || Some(it.time()) < pruned_before);
        let failed = self
            .snapshots
            .iter()
            .filter(|it| it.has_failed())
            .enumerate();
        let overtaken = failed.filter(|(index, it)| {
            *index >= MOST_FAILED || pruned_before.is_some_and(|time| it.requested < time)
        });
        // One that was asked for under other settings may be stuck because of them.
        let stale = self.snapshots.iter().enumerate().filter(|(index, it)| {
            let is_from_a_wrong_clock = self.seconds_since(it.requested) < -HOUR;
            is_from_a_wrong_clock
                || (!it.is_finished() && (*index > 0 || it.digest != Some(self.digest())))
        });
        let all = self.cluster.seen.objects.snapshots.iter().map(|it| &**it);
        let elsewhere = all.filter(|it| {
            it.copy == self.copy
                && it.folder != self.folder
                && !it.meta.is_deleting()
                && (last_good.is_some() || !it.is_finished())
        });
        pruned
            .chain(overtaken)
            .chain(stale)
            .map(|(_, it)| *it)
            .chain(elsewhere)
            .collect()
    }
}
