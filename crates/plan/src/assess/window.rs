//! Whether planned work may begin now.

use api::{MaintenanceWindow, Schedule, names};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use pod::metadata::annotation;

use crate::assess::{Assessment, Certificates, Preparation, defrag, outdated, space};
use crate::facts::{Facts, Leaves, Member};
use crate::input::{PodView, Port, SecretView};
use crate::output::Problem;

/// A certificate must outlast the next window's opening by this much to wait for it.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy)]
pub struct Window {
    pub is_open: bool,
    /// None if no schedule can be read.
    pub next: Option<Timestamp>,
}

/// When it closes or last closed, and when it next opens.
fn times(window: &MaintenanceWindow, now: Timestamp) -> Result<(Timestamp, Timestamp), Problem> {
    let invalid = |why| Problem::InvalidSchedule {
        field: "spec.maintenanceWindows",
        why,
    };
    let schedule = Schedule::parse(&window.schedule).map_err(invalid)?;
    let (opened, next) = schedule
        .latest(now)
        .zip(schedule.next(now))
        .ok_or_else(|| invalid("no day matches".into()))?;
    let duration = api::parse_duration(&window.duration)
        .ok_or_else(|| invalid("its duration has no unit".into()))?;
    Ok((opened.checked_add(duration).unwrap_or(Timestamp::MAX), next))
}

fn proceed_until(cluster: &Facts) -> Result<Option<Timestamp>, Problem> {
    let text = annotation(&cluster.object.metadata, names::PROCEED_ANNOTATION);
    text.map(|it| it.trim().parse()).transpose().map_err(|_| {
        Problem::InvalidSpec(format!("the annotation {} is no time; write one with its zone, such as 2026-12-25T09:00:00Z, or remove it", names::PROCEED_ANNOTATION))
    })
}

pub fn check(cluster: &Facts) -> Result<(), Problem> {
    let mut windows = cluster.spec.maintenance_windows.iter();
    windows.try_for_each(|it| times(it, cluster.seen.now).map(drop))?;
    proceed_until(cluster).map(drop)
}

pub fn review(cluster: &Facts, certificates: &Certificates) -> Window {
    let (windows, now) = (&cluster.spec.maintenance_windows, cluster.seen.now);
    let (ends, starts): (Vec<_>, Vec<_>) =
        windows.iter().filter_map(|it| times(it, now).ok()).unzip();
    let next = starts.into_iter().min();
    let mut ends = ends
        .into_iter()
        .chain(proceed_until(cluster).unwrap_or_default());
    Window {
        is_open: windows.is_empty()
            || !cluster.has_formed()
            || ends.any(|it| now < it)
            || would_expire_first(cluster, certificates, next),
        next,
    }
}

/// A member must restart to load other CAs, and what it trusts now would not last until the window.
fn would_expire_first(
    cluster: &Facts,
    certificates: &Certificates,
    next: Option<Timestamp>,
) -> bool {
    let secret = cluster
        .seen
        .objects
        .secret(&names::certificates_secret(cluster.parent.name));
    let is_safe = |end: Timestamp| next.is_some_and(|it| end.duration_since(it) > EXPIRY_MARGIN);
    let expires = |port: Port, pod: &PodView| {
        let wanted = certificates.trust.as_ref()?.on(port)?;
        let loaded = pod.trust.on(port).filter(|it| *it != wanted)?;
        let known = || secret.into_iter().flat_map(SecretView::all_certificates);
        let mut pairs = certificates.of(port).leaves.iter().flat_map(Leaves::all);
        Some(pairs.any(|pair| {
            !cluster
                .trusted_until(pair, known().filter(|it| loaded.contains(&it.id)))
                .is_some_and(is_safe)
        }))
    };
    let mut pods = cluster.members.iter().filter_map(Member::lasting_pod);
    pods.any(|pod| Port::in_use(cluster.spec).any(|port| expires(port, pod) == Some(true)))
}

/// A run that has begun goes on to its end, and one that keeps etcd writable never waits.
pub fn holds_defrag(cluster: &Assessment) -> bool {
    !cluster.window.is_open
        && !defrag::is_under_way(cluster)
        && !space::is_full(cluster)
        && !space::is_tight(cluster)
}

pub fn holds_version_change(cluster: &Assessment) -> bool {
    !cluster.window.is_open
        && !matches!(
            cluster.goal.preparation,
            Preparation::None | Preparation::CancelDowngrade
        )
}

/// The changes to members that wait, each as a phrase.
pub fn held_changes(cluster: &Assessment) -> Vec<String> {
    let describe = |member: &Member| match outdated::is_to_be_replaced(cluster, member) {
        true => Some(format!("the replacement of {}", member.name)),
        false => {
            outdated::is_due(cluster, member).then(|| format!("the restart of {}", member.name))
        }
    };
    let members = cluster.members.iter().filter(|_| !cluster.window.is_open);
    let version = holds_version_change(cluster).then(|| "the change of version".into());
    version
        .into_iter()
        .chain(members.filter_map(describe))
        .collect()
}
