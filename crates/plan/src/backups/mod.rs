//! Carries out `spec.backup`: scheduled snapshots, drills and the change log. None of it touches a
//! member, so it goes on in a suspended cluster, and its troubles leave Ready alone.

mod agents;
mod report;
mod schedule;
mod view;

use api::{Backup, Id, Schedule, names};
use k8s_openapi::jiff::Timestamp;

pub use self::report::{HEALTHY, SINGLE_HISTORY, lineage, status, verdict};
pub use self::schedule::holds_version_change;
pub use self::view::{AgentView, SnapshotView};
use crate::cluster::Cluster;
use crate::problem::Problem;
use crate::{Chain, Failure, Kind};

/// `spec.backup` of a cluster that has an ID.
struct Backups<'a> {
    cluster: &'a Cluster<'a>,
    spec: &'a Backup,
    id: Id,
    /// Ends in the ID, so a recovery starts the backups afresh.
    folder: String,
    /// The scheduled snapshots into that folder, newest first.
    snapshots: Vec<&'a SnapshotView>,
}

impl<'a> Backups<'a> {
    fn of(cluster: &'a Cluster<'a>) -> Option<Self> {
        let spec = cluster.spec.backup.as_ref()?;
        let id = Id::typed(&cluster.public_id()?)?;
        let folder = spec.folder(cluster.parent.namespace, cluster.parent.name);
        let folder = folder.below(&id.to_string()).to_string();
        let all = cluster.seen.objects.snapshots.iter().map(|it| &**it);
        let mut snapshots =
            Vec::from_iter(all.filter(|it| it.folder == folder && !it.meta.is_deleting()));
        snapshots.sort_by_key(|it| std::cmp::Reverse((it.requested, &it.meta.name)));
        Some(Self {
            cluster,
            spec,
            id,
            folder,
            snapshots,
        })
    }

    fn last_good(&self) -> Option<&'a SnapshotView> {
        self.snapshots.iter().copied().find(|it| it.is_complete())
    }

    fn seconds_since(&self, time: Timestamp) -> i64 {
        self.cluster.seen.now.duration_since(time).as_secs()
    }

    /// The last time in the schedule of snapshots, up to `now`.
    fn snapshot_time(&self, now: Timestamp) -> Result<Timestamp, Problem> {
        latest("spec.backup.schedule", &self.spec.schedule, "@hourly", now)
    }

    fn drill_time(&self) -> Result<Option<Timestamp>, Problem> {
        let time = |verify: &api::Verify| {
            latest(
                "spec.backup.verify.schedule",
                &verify.schedule,
                "@daily",
                self.cluster.seen.now,
            )
        };
        self.spec.verify.as_ref().map(time).transpose()
    }

    /// Why no Pod can be built. Those that run are then left as they are.
    fn obstacle(&self) -> Option<Problem> {
        let check = pod::template::check_agent(&self.spec.pod_template, "spec.backup.podTemplate");
        let has_no_image = self.cluster.seen.images.operator.is_none();
        (check.err().map(Problem::InvalidSpec))
            .or(has_no_image.then_some(Problem::OperatorImageNotConfigured))
    }
}

fn latest(
    field: &'static str,
    text: &str,
    default: &str,
    now: Timestamp,
) -> Result<Timestamp, Problem> {
    let text = if text.trim().is_empty() {
        default
    } else {
        text
    };
    Schedule::parse(text)
        .and_then(|it| it.latest(now).ok_or("no day matches".into()))
        .map_err(|why| Problem::InvalidSchedule { field, why })
}

pub fn chains(cluster: &Cluster) -> Vec<Chain> {
    if cluster.spec.backup.is_none() {
        return agents::stop_all(cluster);
    }
    // The ID in the status may be an ancestor's, until the members have given their own.
    let backups = Backups::of(cluster).filter(|it| Some(it.id) == cluster.id && !cluster.halted);
    match backups.filter(|it| it.obstacle().is_none()) {
        Some(backups) => [backups.schedule(), backups.agents()].concat(),
        None => Vec::new(),
    }
}

/// Whether a failed request was for a backup's sake.
pub fn concerns(cluster: &Cluster, failure: &Failure) -> bool {
    let name = cluster.parent.name;
    failure.kind == Some(Kind::EtcdSnapshot)
        || [names::change_log(name), names::drill(name)].contains(&failure.subject)
}
