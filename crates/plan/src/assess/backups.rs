//! What `spec.backup` has stored and proven so far.

use std::borrow::Cow;

use api::{Backup, BackupStatus, DrillStatus, Id, Place, Schedule, Version, names};
use backup::Report;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use crate::assess::Assessment;
use crate::facts::{Facts, Member};
use crate::input::{AgentView, Failure, Kind, NodeView, SnapshotView, Trouble, drain, remembered};
use crate::output::Problem;

/// One store of the `spec.backup` of a cluster that has an ID.
pub struct Backups<'a> {
    pub cluster: &'a Assessment<'a>,
    /// These two are as in [`Place`].
    pub spec: Cow<'a, Backup>,
    pub copy: String,
    pub id: Id,
    /// Ends in the ID, so a recovery starts the backups afresh.
    pub folder: String,
    /// The scheduled snapshots into that folder, newest first.
    pub snapshots: Vec<&'a SnapshotView>,
}

impl<'a> Backups<'a> {
    /// The destination's, and then each copy's.
    pub fn all(cluster: &'a Assessment<'a>) -> Vec<Self> {
        let of = |place: Place<'a>| {
            let (id, folder, snapshots) = history(cluster, &place, cluster.mode.is_halted)?;
            Some(Self {
                cluster,
                spec: place.spec,
                copy: place.copy,
                id,
                folder,
                snapshots,
            })
        };
        let places = cluster.spec.backup.iter().flat_map(Backup::places);
        places.filter_map(of).collect()
    }

    /// What the status says of this folder.
    pub fn reported(&self) -> Option<Cow<'a, BackupStatus>> {
        remembered::backups(self.cluster.object, &self.copy).filter(|it| it.uri == self.folder)
    }

    /// Of its change log and of its drill.
    pub fn pod_names(&self) -> [String; 2] {
        let cluster = self.cluster.parent.name;
        [names::change_log(cluster), names::drill(cluster)]
            .map(|it| names::for_copy(it, &self.copy))
    }

    pub fn last_good(&self) -> Option<&'a SnapshotView> {
        self.snapshots.iter().copied().find(|it| it.is_complete())
    }

    pub fn seconds_since(&self, time: Timestamp) -> i64 {
        self.cluster.seen.now.duration_since(time).as_secs()
    }

    /// The last time in the schedule of snapshots, up to `now`.
    pub fn snapshot_time(&self, now: Timestamp) -> Result<Timestamp, Problem> {
        latest("spec.backup.schedule", &self.spec.schedule, "@hourly", now)
    }

    pub fn drill_time(&self) -> Result<Option<Timestamp>, Problem> {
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

    fn agent(&self, name: fn(&str) -> String) -> Option<&'a AgentView> {
        let (name, agents) = (
            names::for_copy(name(self.cluster.parent.name), &self.copy),
            &self.cluster.seen.objects.agents,
        );
        agents
            .iter()
            .map(|it| &**it)
            .find(|it| it.pod.meta.name == name)
    }

    pub fn change_log(&self) -> Option<&'a AgentView> {
        self.agent(names::change_log)
    }

    pub fn drill(&self) -> Option<&'a AgentView> {
        self.agent(names::drill)
    }

    /// Whether the drill read a snapshot that was stored as the latest is: with the same key, say.
    pub fn is_of_todays_kind(&self, drill: &AgentView) -> bool {
        self.last_good()
            .is_none_or(|it| it.digest == drill.pod.restore_digest)
    }

    pub fn drill_result(&self) -> Option<DrillStatus> {
        let agent = self
            .drill()
            .filter(|it| it.folder == self.folder && !it.pod.meta.is_deleting())?;
        let (passed, milliseconds, message) = match (&agent.report, &agent.pod.trouble) {
            (Some(Report::Drilled(drill)), _) => (
                true,
                drill.milliseconds,
                format!(
                    "restored {} to revision {}, and read its {} keys{}",
                    drill.uri,
                    drill.revision,
                    drill.keys,
                    drill.older.as_ref().map_or(String::new(), |it| format!(
                        "; did the same for revision {}, from {}",
                        it.revision, it.file
                    ))
                ),
            ),
            (Some(Report::Failed { message }), _) => (false, 0, message.clone()),
            (_, Some(Trouble::Ended(why))) => (
                false,
                0,
                format!("Pod {} ended without an answer: {why}", agent.pod.meta.name),
            ),
            _ => return None,
        };
        Some(DrillStatus {
            time: Time(agent.pod.meta.created_at),
            passed,
            duration_seconds: milliseconds.div_ceil(1000) as i64,
            message,
            node: agent.pod.node.clone().unwrap_or_default(),
        })
    }

    /// The last drill, if its Pod has gone with its node and not by someone's wish for another.
    pub fn drill_of_lost_node(&self) -> Option<DrillStatus> {
        let status = self.reported().filter(|_| self.drill().is_none())?;
        let last = status.last_drill.clone().filter(|it| !it.node.is_empty())?;
        let nodes = &self.cluster.seen.all_nodes;
        let is_going = |it: &NodeView| it.taints.iter().any(|it| drain::is_drain(&it.key));
        let drilled = self
            .snapshots
            .iter()
            .find(|it| it.is_complete() && it.requested <= last.time.0);
        let is_of_todays_kind = drilled
            .zip(self.last_good())
            .is_none_or(|(old, new)| old.digest == new.digest);
        (!nodes.is_empty() && nodes.get(&last.node).is_none_or(is_going) && is_of_todays_kind)
            .then_some(last)
    }

    /// Why no Pod can be built. Those that run are then left as they are.
    pub fn obstacle(&self) -> Option<Problem> {
        let check = pod::template::check_agent(&self.spec.pod_template, "spec.backup.podTemplate");
        let has_no_image = self.cluster.seen.images.operator.is_none();
        (check.err().map(Problem::InvalidSpec))
            .or(has_no_image.then_some(Problem::OperatorImageNotConfigured))
    }
}

/// The folder of this cluster ID, and the scheduled snapshots into it, newest first.
fn history<'a>(
    cluster: &Facts<'a>,
    place: &Place,
    is_halted: bool,
) -> Option<(Id, String, Vec<&'a SnapshotView>)> {
    let id = Id::typed(&cluster.public_id(is_halted)?)?;
    let folder = place
        .spec
        .folder(cluster.parent.namespace, cluster.parent.name);
    let folder = folder.below(&id.to_string()).to_string();
    let all = cluster.seen.objects.snapshots.iter().map(|it| &**it);
    let mut snapshots = Vec::from_iter(
        all.filter(|it| it.folder == folder && it.copy == place.copy && !it.meta.is_deleting()),
    );
    snapshots.sort_by_key(|it| std::cmp::Reverse((it.requested, &it.meta.name)));
    Some((id, folder, snapshots))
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

/// Whether a failed request was for a backup's sake.
pub fn concerns(cluster: &Assessment, failure: &Failure) -> bool {
    let name = cluster.parent.name;
    failure.kind == Some(Kind::EtcdSnapshot)
        || [names::change_log(name), names::drill(name)]
            .iter()
            .any(|it| is_named(&failure.subject, it))
}

/// Whether a Pod is called `name`, or as a copy's Pod of that name is.
pub fn is_named(pod: &str, name: &str) -> bool {
    let rest = pod.strip_prefix(name);
    rest.is_some_and(|it| it.is_empty() || it.starts_with('-'))
}

/// A snapshot that is older is taken again before a change of version.
const FRESH_SECONDS: i64 = 3600;

/// Whether the members must keep their version until a snapshot has been taken for this change.
pub fn holds_version_change(cluster: &Facts, is_halted: bool, from: Version, to: Version) -> bool {
    let has_one = |(_, _, snapshots): (Id, String, Vec<&SnapshotView>)| {
        let good = snapshots.iter().filter(|it| it.is_complete());
        let mut for_this =
            good.take_while(|it| (it.etcd_version, it.spec_version) == (Some(from), Some(to)));
        // It is renewed only once, or a change that cannot begin would fill the retention count.
        let is_fresh = for_this
            .next()
            .is_some_and(|it| cluster.seen.now.duration_since(it.time()).as_secs() < FRESH_SECONDS);
        // A change that waits for a window asks for none until then.
        is_fresh || (for_this.next().is_some() && cluster.spec.maintenance_windows.is_empty())
    };
    // No snapshot can be had, and another patch release may be the cure.
    let is_stuck =
        |member: &Member| member.is_down() && member.pod.is_some_and(|pod| pod.is_stuck());
    let is_a_rescue = from.minor() == to.minor() && cluster.members.iter().all(is_stuck);
    let mut places = cluster.spec.backup.iter().flat_map(Backup::places);
    let lacks_one = |destination| !history(cluster, &destination, is_halted).is_some_and(has_one);
    !is_a_rescue && places.next().is_some_and(lacks_one)
}
