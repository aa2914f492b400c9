//! Turns one observation of a cluster, and its plan, into samples. None is per member: members come
//! and go under new names, and export their own.

use api::{EtcdCluster, EtcdClusterStatus, PortStatus, Version};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use plan::{Action, Edit, MemberView, Observed, Plan, Probe};

/// etcd's own, which 3.5 does not report.
const DEFAULT_QUOTA: i64 = 2 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gauge {
    Phase,
    Condition,
    Version,
    Desired,
    Ready,
    Drifted,
    Database,
    Used,
    Quota,
    Expiry,
    Backup,
    Drill,
    StandbyLag,
}

#[rustfmt::skip]
pub const GAUGES: [(Gauge, &str, &str); 13] = [
    (Gauge::Phase, "cluster_phase", "1, with the cluster's phase."),
    (Gauge::Condition, "cluster_condition", "Whether a condition is true."),
    (Gauge::Version, "cluster_version", "1, with the etcd version asked for and the lowest that runs."),
    (Gauge::Desired, "cluster_members_desired", "Voters that the spec asks for."),
    (Gauge::Ready, "cluster_members_ready", "Voters that are healthy and serve."),
    (Gauge::Drifted, "cluster_members_drifted", "Members that run another etcd version than the spec asks for."),
    (Gauge::Database, "cluster_database_bytes", "The size of the database that is nearest to its quota."),
    (Gauge::Used, "cluster_database_used_bytes", "How much of that database is in use."),
    (Gauge::Quota, "cluster_quota_bytes", "The quota of that database."),
    (Gauge::Expiry, "cluster_certificate_expiry_timestamp_seconds", "When a port's first certificate or CA expires."),
    (Gauge::Backup, "cluster_last_backup_timestamp_seconds", "When the last good snapshot of spec.backup was taken."),
    (Gauge::Drill, "cluster_last_drill_timestamp_seconds", "When the last drill that passed began."),
    (Gauge::StandbyLag, "cluster_standby_lag_seconds", "How long ago the source was last known to be at the standby's revision."),
];

#[derive(Debug)]
pub struct Sample {
    pub gauge: Gauge,
    pub labels: Vec<(&'static str, String)>,
    pub value: i64,
}

/// What is not known has no sample.
#[derive(Debug, Default)]
pub struct Reading {
    pub(super) samples: Vec<Sample>,
    pub(super) leader: Option<String>,
}

impl Reading {
    /// None if the cluster is gone or going.
    pub fn of(seen: &Observed, plan: &Plan) -> Option<Self> {
        let cluster = seen.cluster.as_ref();
        let cluster = cluster.filter(|it| it.metadata.deletion_timestamp.is_none())?;
        let status = planned_status(plan).or(cluster.status.as_ref());
        let mut reading = Self::of_object(cluster, plan);

        let members = &seen.objects.members;
        let desired = cluster.spec.settings.version.as_str();
        let running = status.map_or("", |it| &it.current_version);
        let versions = [("desired", desired), ("running", running)];
        reading.add(Gauge::Version, &versions, 1);
        let versions = members.iter().map(|it| it.status.version.as_str());
        reading.add_drift(desired, versions);
        let answers = members.iter().filter_map(|member| {
            let probe = seen.probe_of(&member.meta.name)?;
            // Addresses get reused, so a stranger may have answered.
            (probe.member_id.to_string() == member.status.member_id).then(|| space(member, probe))
        });
        reading.add_fullest(answers);
        Some(reading)
    }

    /// What the spec and the status alone give.
    pub fn of_object(cluster: &EtcdCluster, plan: &Plan) -> Self {
        let status = planned_status(plan).or(cluster.status.as_ref());
        let mut reading = status.map(Self::of_status).unwrap_or_default();
        reading.add(Gauge::Desired, &[], cluster.spec.replicas.into());
        reading
    }

    pub fn of_status(status: &EtcdClusterStatus) -> Self {
        let mut reading = Self {
            samples: Vec::new(),
            leader: Some(status.leader.clone()).filter(|it| !it.is_empty()),
        };
        reading.add(Gauge::Phase, &[("phase", &status.phase)], 1);
        for it in status.conditions.iter().filter(|it| it.status != "Unknown") {
            let labels = [("condition", it.type_.as_str()), ("reason", &it.reason)];
            reading.add(Gauge::Condition, &labels, (it.status == "True").into());
        }
        reading.add(Gauge::Ready, &[], status.ready_members.into());
        if let Some(tls) = &status.tls {
            for (name, port) in [("client", &tls.client), ("peer", &tls.peer)] {
                let expiry = port.as_ref().and_then(first_expiry);
                reading.add_time(Gauge::Expiry, &[("port", name)], expiry);
            }
        }
        if let Some(backup) = &status.backup {
            reading.add_time(Gauge::Backup, &[], backup.last_success_time.as_ref());
            reading.add_time(Gauge::Drill, &[], backup.last_verified_time.as_ref());
        }
        if let Some(Time(time)) = status.standby.as_ref().and_then(|it| it.time.as_ref()) {
            reading.add(
                Gauge::StandbyLag,
                &[],
                Timestamp::now().duration_since(*time).as_secs(),
            );
        }
        reading
    }

    pub(super) fn add_drift<'a>(&mut self, desired: &str, running: impl Iterator<Item = &'a str>) {
        let drifted = running
            .filter_map(Version::parse)
            .filter(|it| Some(*it) != Version::parse(desired));
        self.add(Gauge::Drifted, &[], drifted.count() as i64);
    }

    /// One full member stops writes on all of them.
    pub(super) fn add_fullest(&mut self, members: impl Iterator<Item = Space>) {
        let share = |it: &Space| it.database as f64 / it.quota as f64;
        if let Some(fullest) = members.max_by(|a, b| share(a).total_cmp(&share(b))) {
            self.add(Gauge::Database, &[], fullest.database);
            self.add(Gauge::Used, &[], fullest.used);
            self.add(Gauge::Quota, &[], fullest.quota);
        }
    }

    fn add_time(&mut self, gauge: Gauge, labels: &[(&'static str, &str)], time: Option<&Time>) {
        if let Some(Time(time)) = time {
            self.add(gauge, labels, time.as_second());
        }
    }

    fn add(&mut self, gauge: Gauge, labels: &[(&'static str, &str)], value: i64) {
        let labels = labels.iter().map(|&(key, text)| (key, text.to_owned()));
        self.samples.push(Sample {
            gauge,
            labels: labels.collect(),
            value,
        });
    }
}

pub struct Space {
    pub database: i64,
    pub used: i64,
    pub quota: i64,
}

fn space(member: &MemberView, probe: &Probe) -> Space {
    let asked = member.spec.settings.quota_bytes();
    let mut quotas = [probe.quota_bytes, asked].into_iter().flatten();
    Space {
        database: probe.database_bytes,
        used: probe.used_bytes,
        quota: quotas.find(|it| *it > 0).unwrap_or(DEFAULT_QUOTA),
    }
}

/// It is newer than the stored status, and true even if it cannot be written.
fn planned_status(plan: &Plan) -> Option<&EtcdClusterStatus> {
    let edits = plan.chains.iter().flatten().flat_map(|it| match it {
        Action::Edit(_, edits) => edits.as_slice(),
        _ => &[],
    });
    edits.rev().find_map(|edit| match edit {
        Edit::ClusterStatus(change) => Some(&change[1]),
        _ => None,
    })
}

/// A retired CA is meant to run out.
fn first_expiry(port: &PortStatus) -> Option<&Time> {
    let in_use = port.authorities.iter().filter(|it| !it.retired);
    let ends = in_use.map(|it| &it.not_after).chain([&port.not_after]);
    ends.flatten().min()
}
