//! Whether our members can join an etcd that others run, and when to stop trying.

use api::{Join, State, Version, names};
use pod::metadata::annotation;
use serde::{Deserialize, Serialize};

use crate::assess::absence::ailment;
use crate::assess::{Certificates, Goal, absence, auth, diagnosis, versions};
use crate::facts::{Facts, Member, reach};
use crate::input::{Endpoint, Kind, Trouble};
use crate::output::{Problem, Snag, Wait};

/// A learner that has been unable to start for this long is taken out again.
const STUCK_SECONDS: i64 = 45;

/// The cause may lie outside the spec, so there is another try even without an edit.
const RETRY_SECONDS: i64 = 600;

/// Stored in an annotation, so a field may be added with a default and none may change its meaning.
#[derive(Serialize, Deserialize)]
pub struct JoinFailure {
    pub member: String,
    pub generation: i64,
    pub at: i64,
    pub why: String,
}

impl JoinFailure {
    pub fn of(cluster: &Facts) -> Option<Self> {
        serde_json::from_str(annotation(
            &cluster.object.metadata,
            names::JOIN_FAILURE_ANNOTATION,
        )?)
        .ok()
    }
}

/// None of our members has ever been part of etcd.
pub fn is_under_way(cluster: &Facts) -> bool {
    cluster.spec.join().is_some()
        && cluster.reported_id().is_none()
        && cluster
            .members
            .iter()
            .all(|it| it.identity.side.is_some() && it.state() != State::Sealed && !it.is_voter())
}

pub fn check(
    cluster: &Facts,
    goal: &Goal,
    certificates: &Certificates,
    join: &Join,
) -> Result<(), Snag> {
    let (objects, outside) = (&cluster.seen.objects, &cluster.seen.outside);
    reach::read_tls(join, objects)?;
    reach::read_password(join, objects)?;
    if certificates.trust.is_none() {
        return Err(Wait::Secret(names::certificates_secret(cluster.parent.name)).into());
    }
    if let Some(why) = &outside.refusal {
        return Err(Problem::JoinNotAllowed(why.clone()).into());
    }
    if cluster.member_list.is_none() {
        return Err(unreachable(cluster, join).into());
    }
    if let Some(ill) = cluster.external_voters().find(|it| !it.is_healthy()) {
        return Err(Problem::JoinUnreachable(absence::external_ailment(cluster, ill)).into());
    }
    if let Some(version) = Version::parse(&cluster.spec.settings.version) {
        versions::check_beside_others(cluster, version)?;
    }
    let has_tls = cluster.has_peer_tls();
    if let Some(other) = cluster
        .external_voters()
        .find(|it| it.entry.peer_url.starts_with("https:") != has_tls)
    {
        let why = match has_tls {
            true => "has no peer TLS; create this cluster without spec.tls.peer",
            false => "has peer TLS; create this cluster with spec.tls.peer",
        };
        return Err(Problem::PeersDistrust {
            url: other.entry.peer_url.clone(),
            why: why.into(),
        }
        .into());
    }
    if let Some((url, why)) = outside.objection.clone() {
        let why = format!("{why}; give spec.tls.peer certificates from the CA that its peers use");
        return Err(Problem::PeersDistrust { url, why }.into());
    }
    check_auth(cluster, goal)
}

fn unreachable(cluster: &Facts, join: &Join) -> Problem {
    let describe = |url: String| match (
        cluster.seen.probes.get(&Endpoint::Url(url.clone())),
        cluster.seen.outside.silences.get(&url),
    ) {
        (Some(probe), _) if probe.member_list.is_some() => {
            format!("{url} is of cluster {}", probe.cluster_id)
        }
        (_, Some(why)) => format!("{url}: {why}"),
        _ => format!("{url} has no quorum"),
    };
    let each = Vec::from_iter(reach::endpoints(join).into_iter().map(describe)).join("; ");
    Problem::JoinUnreachable(match reach::answers(cluster, join).is_empty() {
        true => format!(
            "{each}; check the endpoints and Secrets in spec.bootstrap.join, and that the operator may reach them"
        ),
        false => format!("{each}; list endpoints of one cluster only, the one that was begun with"),
    })
}

/// Auth is etcd's and not a member's, so a spec that differed would change it for everyone.
fn check_auth(cluster: &Facts, goal: &Goal) -> Result<(), Snag> {
    let accounts = cluster.accounts().ok_or(Wait::Auth)?;
    let mismatch = |why| Err(Problem::JoinAuthMismatch(why).into());
    match (accounts.enabled, cluster.spec.root_secret()) {
        (false, None) => return Ok(()),
        (false, Some(_)) => {
            return mismatch(
                "has auth off; create this cluster without spec.auth, and turn that on after the join",
            );
        }
        (true, None) => return mismatch("has auth on; set spec.auth, with its root password"),
        (true, Some(_)) => {}
    }
    if !auth::takes_asked_password(cluster).ok_or(Wait::Auth)? {
        return mismatch(
            "does not take the root password of spec.auth; put in the one that it has",
        );
    }
    // A member with simple tokens gives each login at a JWT member one that anyone can guess.
    match cluster.seen.outside.issues_jwts {
        Some(true) if !asks_for_jwts(goal) => mismatch(
            "issues JWTs, which our members would refuse; give them its auth-token flag in spec.options.extraFlags, and mount its key with spec.podTemplate",
        ),
        Some(false) if asks_for_jwts(goal) => mismatch(
            "issues simple tokens; remove the flag auth-token until its members are retired",
        ),
        _ => Ok(()),
    }
}

fn asks_for_jwts(goal: &Goal) -> bool {
    let flags = pod::flags::extra(&goal.settings.options);
    let template = serde_json::json!(goal.settings.pod_template.spec).to_string();
    flags
        .get("auth-token")
        .is_some_and(|it| it.starts_with("jwt"))
        || template.contains("\"ETCD_AUTH_TOKEN\"")
}

pub fn hopeless(cluster: &Facts, learner: &Member) -> Option<String> {
    let Some(pod) = learner.pod else {
        let mut refusals = cluster.seen.failures.iter().filter(|it| it.refused);
        let of_pod = refusals.find(|it| it.kind == Some(Kind::Pod) && it.subject == learner.name);
        return Some(of_pod?.message.clone());
    };
    let age = cluster
        .seen
        .now
        .duration_since(pod.meta.created_at)
        .as_secs();
    let patience = match pod.trouble {
        // An autoscaler takes minutes to bring a node.
        Some(Trouble::Unschedulable(_)) => diagnosis::patience_seconds(cluster).max(STUCK_SECONDS),
        _ => STUCK_SECONDS,
    };
    match learner.probe {
        None if pod.is_stuck() && age >= patience => Some(ailment(cluster, learner)),
        None if age >= cluster.spec.progress_deadline_seconds.into() => Some(format!(
            "{} did not answer within spec.progressDeadlineSeconds",
            learner.name
        )),
        _ => None,
    }
}

/// No member is added while this stands.
pub fn recent_failure(cluster: &Facts) -> Option<Problem> {
    let failure = JoinFailure::of(cluster)?;
    let is_recent = Some(failure.generation) == cluster.object.metadata.generation
        && cluster.seen.now.as_second().saturating_sub(failure.at) < RETRY_SECONDS;
    is_recent.then_some(Problem::JoinFailed(failure.why))
}
