//! Says how fresh and how proven the backups are.

use api::{BackupStatus, CopyStatus, Reason};
use backup::Report;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::SignedDuration;

use crate::assess::{Assessment, Backups, backups};
use crate::input::{Kind, SnapshotView, Trouble};
use crate::output::Verdict;

/// A snapshot's Job may take this long.
const OVERDUE: SignedDuration = SignedDuration::from_mins(35);

/// A Pod that takes longer than this to start is reported as in trouble.
const START_SECONDS: i64 = 120;

pub fn status(cluster: &Assessment) -> Option<BackupStatus> {
    let all = Backups::all(cluster);
    let (destination, copies) = all.split_first()?;
    Some(BackupStatus {
        copies: copies.iter().map(Backups::copy_status).collect(),
        ..destination.status()
    })
}

/// That of the first store that is in trouble, or else the destination's.
pub fn verdict(cluster: &Assessment) -> Option<Verdict> {
    let all = Backups::all(cluster);
    let (destination, copies) = all.split_first().filter(|_| !cluster.is_paused())?;
    let own = destination.verdict();
    let of_copy = |copy: &Backups| match copy.verdict() {
        Verdict(true, ..) => None,
        Verdict(false, reason, why) => Some(Verdict(
            false,
            reason,
            format!("for the copy in {}: {why}", copy.folder),
        )),
    };
    let named_twice = (copies.len() < destination.spec.copies.len()).then(|| {
        let why = "spec.backup.copies names a store twice, or the destination; remove that entry, which is ignored";
        Verdict(false, Reason::InvalidSpec, why.into())
    });
    let other = copies.iter().find_map(of_copy).or(named_twice);
    Some(other.filter(|_| own.0).unwrap_or(own))
}

/// Warns of backups that a restore from this folder could confuse with the cluster's own.
pub fn lineage(cluster: &Assessment) -> Option<Verdict> {
    let left = &Backups::all(cluster).first()?.last_good()?.left;
    if left.unrelated.is_empty() {
        let message = "the backup folder holds only this cluster and those that it descends from";
        return left
            .trouble
            .is_empty()
            .then(|| Verdict(true, Reason::SingleHistory, message.into()));
    }
    let message = format!(
        "this cluster was not restored from the backups of {}, which lie beside its own; to go back to them, create an EtcdRecovery with fromBackup.target.clusterID; otherwise move or delete those subfolders, as a restore of a new cluster will not choose between them",
        left.unrelated.join(", ")
    );
    Some(Verdict(false, Reason::OtherHistories, message))
}

impl Backups<'_> {
    fn copy_status(&self) -> CopyStatus {
        let (status, Verdict(healthy, reason, message)) = (self.status(), self.verdict());
        let paused = || {
            (
                false,
                Reason::Paused,
                "a paused cluster is not backed up".into(),
            )
        };
        let (healthy, reason, message) = if self.cluster.is_paused() {
            paused()
        } else {
            (healthy, reason, message)
        };
        CopyStatus {
            id: self.copy.clone(),
            uri: status.uri,
            healthy,
            reason: reason.to_string(),
            message,
            last_success_time: status.last_success_time,
            last_verified_time: status.last_verified_time,
            last_drill: status.last_drill,
            recoverable: status.recoverable,
        }
    }

    fn status(&self) -> BackupStatus {
        let mut status = self.reported().unwrap_or_default().into_owned();
        status.uri.clone_from(&self.folder);
        if let Some(last) = self.last_good() {
            status.last_success_time = Some(Time(last.time()));
            status.recoverable.clone_from(&last.left.recoverable);
            status.more_recoverable = last.left.more_recoverable;
            status.recoverable_from = last
                .left
                .oldest_scheduled
                .clone()
                .or(status.recoverable_from);
        }
        if let Some(drill) = self.drill_result() {
            status.last_verified_time = drill
                .passed
                .then(|| drill.time.clone())
                .or(status.last_verified_time);
            status.last_drill = Some(drill);
        }
        status
    }

    fn verdict(&self) -> Verdict {
        let bad_schedule = || {
            self.snapshot_time(self.cluster.seen.now)
                .err()
                .or(self.drill_time().err())
        };
        if let Some(problem) = self.obstacle().or_else(bad_schedule) {
            return problem.into();
        }
        let status = self.status();
        let trouble = self.snapshot_trouble();
        let Some(Time(last)) = status.last_success_time else {
            return match trouble {
                Some(why) => Verdict(
                    false,
                    Reason::SnapshotFailed,
                    format!("there is no backup yet; {why}"),
                ),
                None => Verdict(
                    false,
                    Reason::NoBackupYet,
                    "waiting for the first snapshot".into(),
                ),
            };
        };
        let good = format!("the last good snapshot is from {last:.0}");
        let max_age = self
            .spec
            .retention
            .max_age
            .as_deref()
            .and_then(api::parse_duration);
        let is_past_age =
            max_age.is_some_and(|age| self.seconds_since(last) > age.as_secs() as i64);
        let awaited = self
            .cluster
            .seen
            .now
            .checked_sub(OVERDUE)
            .ok()
            .and_then(|then| self.snapshot_time(then).ok());
        if (is_past_age && trouble.is_some()) || awaited.is_some_and(|time| last < time) {
            let why = trouble.unwrap_or(
                "the next waits for a ready member, and for any EtcdRecovery to end".into(),
            );
            return Verdict(
                false,
                Reason::BackupOld,
                format!("{good}, which is too long ago, and it is kept; {why}"),
            );
        }
        let failed_drill = status
            .last_drill
            .as_ref()
            .filter(|it| !it.passed && self.spec.verify.is_some());
        let unpruned = self
            .last_good()
            .map(|it| &it.left.trouble)
            .filter(|it| !it.is_empty());
        let mut refusals = self
            .cluster
            .seen
            .failures
            .iter()
            .filter(|it| it.refused && backups::concerns(self.cluster, it));
        let fault = (trouble.map(|why| (Reason::SnapshotFailed, why)))
            .or(refusals
                .next()
                .map(|it| (Reason::RequestRefused, it.message.clone())))
            .or(failed_drill.map(|it| {
                (
                    Reason::DrillFailed,
                    format!("the last drill failed: {}", it.message),
                )
            }))
            .or_else(|| self.drill_trouble())
            .or_else(|| self.log_trouble())
            .or(unpruned.map(|why| {
                (
                    Reason::PruneFailed,
                    format!("old backups are piling up: {why}"),
                )
            }));
        let is_proven = self.drill().is_some_and(|it| {
            self.is_of_todays_kind(it) && matches!(it.report, Some(Report::Drilled(_)))
        }) || self.drill_of_lost_node().is_some_and(|it| it.passed);
        match (fault, status.last_verified_time.filter(|_| is_proven)) {
            (Some((reason, why)), _) => Verdict(false, reason, format!("{why}; {good}")),
            (None, Some(Time(drilled))) => Verdict(
                true,
                Reason::Verified,
                format!("{good}, and a drill passed at {drilled:.0}"),
            ),
            (None, None) => Verdict(
                true,
                Reason::Stored,
                format!("{good}, and no drill vouches for it"),
            ),
        }
    }

    /// What has gone wrong since the last good snapshot.
    fn snapshot_trouble(&self) -> Option<String> {
        let mut since = self.snapshots.iter().take_while(|it| !it.is_complete());
        let has_copies = self
            .cluster
            .spec
            .backup
            .iter()
            .any(|it| !it.copies.is_empty());
        let is_stuck = |it: &SnapshotView| {
            matches!(
                it.reason,
                Some(Reason::RequestRefused | Reason::PodUnschedulable)
            ) || (it.reason != Some(Reason::JobRunning)
                // Each store's snapshot waits for those of the others.
                && !(it.reason == Some(Reason::Queued) && has_copies)
                && self.seconds_since(it.requested.max(it.ended)) >= START_SECONDS)
        };
        let failed = since.find(|it| it.has_failed() || is_stuck(it));
        let mut refusals = self
            .cluster
            .seen
            .failures
            .iter()
            .filter(|it| it.refused && it.kind == Some(Kind::EtcdSnapshot));
        match failed {
            Some(it) if it.has_failed() => Some(format!(
                "EtcdSnapshot {} failed: {}",
                it.meta.name, it.message
            )),
            Some(it) => Some(format!(
                "EtcdSnapshot {} is held up: {}",
                it.meta.name, it.message
            )),
            None => refusals.next().map(|it| it.message.clone()),
        }
    }

    fn drill_trouble(&self) -> Option<(Reason, String)> {
        let pod = &self.drill()?.pod;
        match pod.trouble.as_ref()? {
            Trouble::Unschedulable(why) | Trouble::CannotStart(why) => Some((
                Reason::DrillFailed,
                format!("Pod {} cannot start: {why}", pod.meta.name),
            )),
            _ => None,
        }
    }

    fn log_trouble(&self) -> Option<(Reason, String)> {
        self.spec.continuous.as_ref()?;
        let starting = Some((
            Reason::ChangeLogStarting,
            "the change log is starting".into(),
        ));
        let Some(pod) = self
            .change_log()
            .filter(|it| it.folder == self.folder && !it.pod.meta.is_deleting())
            .map(|it| &it.pod)
        else {
            return starting;
        };
        let why = match &pod.trouble {
            _ if pod.is_ready() => return None,
            Some(
                Trouble::AgentFailed(why)
                | Trouble::Unschedulable(why)
                | Trouble::CannotStart(why)
                | Trouble::Ended(why),
            ) => why.clone(),
            Some(Trouble::Crashed { message, .. }) => message.summary.clone(),
            None if self.seconds_since(pod.meta.created_at) < 30 => return starting,
            None => format!(
                "see why with: kubectl logs -n {} {}",
                self.cluster.parent.namespace, pod.meta.name
            ),
        };
        Some((
            Reason::ChangeLogBehind,
            format!("the change log is not storing the latest writes: {why}"),
        ))
    }
}
