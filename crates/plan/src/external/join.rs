//! Joins an etcd that others run, and leaves it as it was if that cannot work.

use api::{Join, State, Version, names};
use pod::metadata::annotation;
use serde::{Deserialize, Serialize};

use super::{ailment, check_version, reach};
use crate::cluster::Cluster;
use crate::member::Member;
use crate::problem::{Problem, Snag, Wait};
use crate::steps::{self, Step};
use crate::{Action, Chain, Edit, Kind, Probe, auth, member_status};

/// A learner that has been unable to start for this long is taken out again.
const STUCK_SECONDS: i64 = 45;
/// The cause may lie outside the spec, so there is another try even without an edit.
const RETRY_SECONDS: i64 = 600;

/// Stored in an annotation, so a field may be added with a default and none may change its meaning.
#[derive(Serialize, Deserialize)]
struct Failure {
    member: String,
    generation: i64,
    at: i64,
    why: String,
}

impl Failure {
    fn of(cluster: &Cluster) -> Option<Self> {
        serde_json::from_str(annotation(
            &cluster.object.metadata,
            names::JOIN_FAILURE_ANNOTATION,
        )?)
        .ok()
    }
}

/// None of our members has ever been part of etcd.
pub fn is_under_way(cluster: &Cluster) -> bool {
    cluster.spec.join().is_some()
        && cluster.reported_id().is_none()
        && cluster
            .members
            .iter()
            .all(|it| it.identity.side.is_some() && it.state() != State::Sealed && !it.is_voter())
}

fn answers<'a>(cluster: &Cluster<'a>, join: &Join) -> Vec<&'a Probe> {
    let probes = reach::endpoints(join)
        .into_iter()
        .filter_map(|url| cluster.seen.probes.get(&url));
    probes.filter(|it| it.roster.is_some()).collect()
}

/// What the endpoints say, if they are of one cluster.
pub(super) fn first_answer<'a>(cluster: &Cluster<'a>) -> Option<&'a Probe> {
    let answers = answers(cluster, cluster.spec.join()?);
    let newest = answers.iter().copied().max_by_key(|it| it.commit_index)?;
    answers
        .iter()
        .all(|it| it.cluster_id == newest.cluster_id)
        .then_some(newest)
}

/// Holds the first member back until nothing is known to be in its way.
pub fn step(cluster: &mut Cluster) -> Option<Step> {
    let join = cluster.spec.join().filter(|_| is_under_way(cluster))?;
    if cluster
        .members
        .iter()
        .any(|it| it.entry.is_some() || it.state() != State::Joining)
        || cluster.replicas() == 0
    {
        return cluster.members.is_empty().then_some(Step::Settled);
    }
    match check(cluster, join) {
        // Whatever is in the way of our Services or Secrets would be in the way of the members.
        Ok(()) => (!cluster.problems.is_empty()).then_some(Step::Settled),
        Err(Snag::Wait(wait)) => Some(Step::Wait(wait)),
        Err(Snag::Problem(problem)) => {
            cluster.problems.push(problem);
            Some(Step::Settled)
        }
    }
}

fn check(cluster: &Cluster, join: &Join) -> Result<(), Snag> {
    let (objects, outside) = (&cluster.seen.objects, &cluster.seen.outside);
    reach::read_tls(join, objects)?;
    reach::read_password(join, objects)?;
    if cluster.certificates.trust.is_none() {
        return Err(Wait::Secret(names::certificates_secret(cluster.parent.name)).into());
    }
    if cluster.roster.is_none() {
        return Err(unreachable(cluster, join).into());
    }
    if let Some(ill) = cluster.external_voters().find(|it| !it.is_healthy()) {
        return Err(Problem::JoinUnreachable(ailment(cluster, ill)).into());
    }
    if let Some(version) = Version::parse(&cluster.spec.settings.version) {
        check_version(cluster, version)?;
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
    check_auth(cluster)
}

fn unreachable(cluster: &Cluster, join: &Join) -> Problem {
    let describe = |url: String| match (
        cluster.seen.probes.get(&url),
        cluster.seen.outside.silences.get(&url),
    ) {
        (Some(probe), _) if probe.roster.is_some() => {
            format!("{url} is of cluster {}", probe.cluster_id)
        }
        (_, Some(why)) => format!("{url}: {why}"),
        _ => format!("{url} has no quorum"),
    };
    let each = Vec::from_iter(reach::endpoints(join).into_iter().map(describe)).join("; ");
    Problem::JoinUnreachable(match answers(cluster, join).is_empty() {
        true => format!(
            "{each}; check the endpoints and Secrets in spec.bootstrap.join, and that the operator may reach them"
        ),
        false => format!("{each}; list endpoints of one cluster only, the one that was begun with"),
    })
}

/// Auth is etcd's and not a member's, so a spec that differed would change it for everyone.
fn check_auth(cluster: &Cluster) -> Result<(), Snag> {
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
        Some(true) if !asks_for_jwts(cluster) => mismatch(
            "issues JWTs, which our members would refuse; give them its auth-token flag in spec.options.extraFlags, and mount its key with spec.podTemplate",
        ),
        Some(false) if asks_for_jwts(cluster) => mismatch(
            "issues simple tokens; remove the flag auth-token until its members are retired",
        ),
        _ => Ok(()),
    }
}

fn asks_for_jwts(cluster: &Cluster) -> bool {
    let flags = pod::flags::extra(&cluster.target.options);
    let template = serde_json::json!(cluster.target.pod_template.spec).to_string();
    flags
        .get("auth-token")
        .is_some_and(|it| it.starts_with("jwt"))
        || template.contains("\"ETCD_AUTH_TOKEN\"")
}

/// etcd has room for one learner, so ours must not hold that place from others for ever.
pub fn give_up(cluster: &Cluster) -> Option<Step> {
    let is_learner = |it: &&Member| it.entry.is_some_and(|entry| entry.learner) && !it.obstructed;
    let learner = cluster
        .members
        .iter()
        .find(is_learner)
        .filter(|_| cluster.has_other_sides())?;
    if Failure::of(cluster).is_some_and(|it| it.member == learner.name) {
        return Some(steps::remove(cluster, learner, false, "could not join"));
    }
    let failure = Failure {
        member: learner.name.clone(),
        generation: cluster.object.metadata.generation.unwrap_or_default(),
        at: cluster.seen.now.as_second(),
        why: hopeless(cluster, learner)?,
    };
    Some(Step::Do(record(
        cluster,
        Some(serde_json::json!(failure).to_string()),
    )))
}

fn hopeless(cluster: &Cluster, learner: &Member) -> Option<String> {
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
    match learner.probe {
        None if pod.is_stuck() && age >= STUCK_SECONDS => {
            Some(member_status::ailment(cluster, learner))
        }
        None if age >= cluster.spec.progress_deadline_seconds.into() => Some(format!(
            "{} did not answer within spec.progressDeadlineSeconds",
            learner.name
        )),
        _ => None,
    }
}

fn record(cluster: &Cluster, text: Option<String>) -> Chain {
    let edit = Edit::Annotations(vec![(names::JOIN_FAILURE_ANNOTATION, text)]);
    vec![Action::Edit(cluster.target_of_self(), vec![edit])]
}

/// No member is added while this stands.
pub fn recent_failure(cluster: &Cluster) -> Option<Problem> {
    let failure = Failure::of(cluster)?;
    let is_recent = Some(failure.generation) == cluster.object.metadata.generation
        && cluster.seen.now.as_second().saturating_sub(failure.at) < RETRY_SECONDS;
    is_recent.then_some(Problem::JoinFailed(failure.why))
}

pub fn forget_failure(cluster: &Cluster) -> Option<Chain> {
    let is_spent = cluster.member(&Failure::of(cluster)?.member).is_none()
        && recent_failure(cluster).is_none();
    is_spent.then(|| record(cluster, None))
}
