//! Builds a snapshot's Job, or says why it cannot have one.

use api::{EtcdCluster, EtcdMember, Id, Identity, Reason, SnapshotPhase, names};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use pod::metadata::annotation;

use crate::input::remembered;
use crate::snapshot::{self, Observed, Outcome, queue};

/// A cluster and its snapshot may be applied together, in either order.
pub const CLUSTER_GRACE_SECONDS: i64 = 15;

const AUTH_GRACE_SECONDS: i64 = 15 * 60;

/// A scheduled snapshot that has no status this long after its time has lost it, or is a copy.
const START_SECONDS: i64 = 60;

pub fn start(seen: &Observed, job: &mut Option<Job>) -> Outcome {
    use SnapshotPhase::{Failed, Pending, Started};
    let snapshot = &seen.snapshot;
    let (name, job_name) = (
        &snapshot.spec.cluster_ref.name,
        names::snapshot_job(&snapshot.name_any()),
    );
    if remembered::snapshot_phase(snapshot) == Some(Started) {
        return Outcome(
            Failed,
            Reason::SnapshotJobLost,
            format!("Job {job_name} was deleted before it finished; create another EtcdSnapshot"),
        );
    }
    if seen.job.is_some() {
        return Outcome(
            Pending,
            Reason::NotOurs,
            format!(
                "Job {job_name} belongs to something else; delete it, or give the snapshot another name"
            ),
        );
    }
    let Some(image) = &seen.operator_image else {
        return Outcome(
            Failed,
            Reason::OperatorImageNotConfigured,
            "a snapshot needs the operator's image; start the operator with --operator-image"
                .into(),
        );
    };
    let Some(cluster) = &seen.cluster else {
        let phase = if snapshot::age_seconds(seen) < CLUSTER_GRACE_SECONDS {
            Pending
        } else {
            Failed
        };
        return Outcome(
            phase,
            Reason::ClusterNotFound,
            format!(
                "there is no valid EtcdCluster {name} in this namespace; check spec.clusterRef.name"
            ),
        );
    };
    if cluster.spec.root_secret().is_some() && !remembered::had_auth(cluster) {
        let message =
            format!("EtcdCluster {name} asks for auth, which is not on yet; see its status");
        return match snapshot::age_seconds(seen) < AUTH_GRACE_SECONDS {
            true => Outcome(Pending, Reason::ClusterNotReady, message),
            false => Outcome(Failed, Reason::AuthLatchTimeout, message),
        };
    }
    let access = access(cluster, &seen.members);
    let endpoints = &access.endpoints;
    if endpoints.is_empty() {
        return Outcome(
            Pending,
            Reason::ClusterNotReady,
            format!("waiting for EtcdCluster {name} to have a ready member"),
        );
    }
    let storing = match storing(seen, cluster) {
        Ok(storing) => storing,
        Err(outcome) => return outcome,
    };
    if let Some(message) = queue::obstacle(seen, cluster) {
        return Outcome(Pending, Reason::Queued, message);
    }
    *job = Some(
        pod::SnapshotJob {
            snapshot,
            image,
            endpoints,
            site: &seen.site,
            cluster: &access.spec,
            storing,
        }
        .build(),
    );
    match &seen.failure {
        Some(why) => Outcome(Pending, Reason::RequestRefused, why.clone()),
        None => Outcome(
            Pending,
            Reason::CreatingJob,
            format!("creating Job {job_name}"),
        ),
    }
}

/// What the snapshot leaves out comes from the cluster's `spec.backup`.
fn storing<'a>(seen: &'a Observed, cluster: &'a EtcdCluster) -> Result<pod::Storing<'a>, Outcome> {
    use SnapshotPhase::{Failed, Pending};
    let (own, backup, name) = (
        &seen.snapshot.spec,
        cluster.spec.backup.as_ref(),
        cluster.name_any(),
    );
    let note = |key| annotation(&seen.snapshot.metadata, key);
    let copy = note(names::COPY_ANNOTATION).unwrap_or_default();
    let mut places = backup.into_iter().flat_map(api::Backup::places);
    let place = places.find(|it| it.copy == copy).map(|it| it.spec);
    if place.is_none() && !copy.is_empty() {
        let message = "it was scheduled for a copy that spec.backup no longer has";
        return Err(Outcome(Failed, Reason::Superseded, message.into()));
    }
    let folder = place
        .as_ref()
        .map(|it| it.folder(&cluster.namespace().unwrap_or_default(), &name));
    let Some(destination) = own.destination.clone().or(folder) else {
        return Err(Outcome(
            Failed,
            Reason::NoDestination,
            format!(
                "EtcdCluster {name} has no spec.backup; create another EtcdSnapshot with spec.destination"
            ),
        ));
    };
    let (template, field) = match backup.filter(|_| own.pod_template == api::Template::default()) {
        Some(backup) => (
            &backup.pod_template,
            "the cluster's spec.backup.podTemplate",
        ),
        None => (&own.pod_template, "spec.podTemplate"),
    };
    pod::template::check_agent(template, field)
        .map_err(|why| Outcome(Failed, Reason::InvalidSpec, why))?;

    let id = remembered::cluster_id(cluster).and_then(Id::typed);
    let in_folder = own.destination.is_none();
    if in_folder && id.is_none() {
        return Err(Outcome(
            Pending,
            Reason::ClusterNotReady,
            format!("waiting for EtcdCluster {name} to have an ID"),
        ));
    }
    let scheduled_into = note(names::FOLDER_ANNOTATION)
        .filter(|_| seen.snapshot.labels().contains_key(names::BACKUP_LABEL));
    if let Some(asked) = scheduled_into {
        // It must not store today's data under the name of an earlier time, or prune in its name.
        let requested = note(names::REQUESTED_ANNOTATION).and_then(|it| it.parse().ok());
        let is_copy = remembered::snapshot_phase(&seen.snapshot).is_none()
            && requested.is_none_or(|time| seen.now.duration_since(time).as_secs() > START_SECONDS);
        if is_copy
            || destination
                .below(&id.map(String::from).unwrap_or_default())
                .to_string()
                != asked
        {
            return Err(Outcome(Failed, Reason::Superseded, "it was scheduled for an earlier time or another folder; the schedule takes another".into()));
        }
    }
    let identities = seen.members.iter().filter_map(identity);
    let lineages = identities
        .filter(|it| it.cluster_id == id)
        .map(|it| it.lineage);
    let ancestors = lineages.max_by_key(Vec::len).unwrap_or_default();
    Ok(pod::Storing {
        destination,
        in_folder,
        compression: own.compression.or(backup.and_then(|it| it.compression)),
        encryption: own
            .encryption
            .as_ref()
            .or(backup.and_then(|it| it.encryption.as_ref())),
        retention: place
            .map(|it| it.retention.clone())
            .filter(|_| in_folder && scheduled_into.is_some()),
        is_extra: scheduled_into.and(note(names::EXTRA_ANNOTATION)).is_some(),
        template,
        history: pod::History { id, ancestors },
    })
}

/// It has no endpoint while no member is ready.
pub fn access(cluster: &EtcdCluster, members: &[EtcdMember]) -> pod::EtcdAccess {
    let ready = members.iter().filter(|it| remembered::member_was_ready(it));
    pod::EtcdAccess {
        endpoints: sources(cluster, members),
        spec: pod::proven(
            &cluster.spec,
            uses_tls(cluster),
            ready.map(|it| &it.spec.settings),
        ),
    }
}

/// Followers first: streaming a large database slows its source down.
fn sources(cluster: &EtcdCluster, members: &[EtcdMember]) -> Vec<String> {
    let mut ready = Vec::from_iter(members.iter().filter(|it| remembered::member_was_ready(it)));
    ready.sort_by_key(|it| remembered::leader(cluster) == Some(&it.name_any()));
    // One without an identity is yet to be taken over, and the cluster's Secrets to be written.
    let url = |member: &EtcdMember| Some(identity(member)?.local_client_url(uses_tls(cluster)));
    ready.into_iter().filter_map(url).collect()
}

fn uses_tls(cluster: &EtcdCluster) -> bool {
    cluster.spec.client_tls().is_some()
        && (!cluster.spec.serves_both() || remembered::offered_tls(cluster))
}

fn identity(member: &EtcdMember) -> Option<Identity> {
    Identity::parse(annotation(&member.metadata, names::IDENTITY_ANNOTATION)?).ok()
}
