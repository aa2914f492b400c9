//! Why a member is not ready, and whether that is by plan.

use api::{State, Version};

use crate::assess::{Assessment, defrag, diagnosis, space};
use crate::facts::member::running_version;
use crate::facts::{External, Facts, Member, miscount, slots};
use crate::input::{PodView, Trouble, remembered};

/// A member that takes longer over a planned restart makes the cluster Degraded.
const RESTART_SECONDS: i64 = 120;

const GRACE_SECONDS: i64 = 30;

/// The one member that is out for a restart or a defragmentation which is going well.
pub fn is_away_by_plan(cluster: &Facts, member: &Member) -> bool {
    let now = cluster.seen.now;
    let is_claimed = cluster
        .claim
        .as_ref()
        .is_some_and(|claim| claim.member() == member.name);
    let is_on_its_way = |pod: &PodView| match pod.meta.deleted_at {
        // The kubelet moves this forward once the Pod has stopped.
        Some(end) => now.duration_since(end).as_secs() < GRACE_SECONDS,
        None if pod.trouble.is_some() => false,
        None if defrag::is_claimed(cluster, member) => {
            defrag::is_going_well(cluster) && !diagnosis::is_on_lost_node(cluster, pod)
        }
        None => {
            // Allow a second for each MiB that is defragmented.
            let copied = space::most_used(cluster).filter(|_| pod.defragments_at_start());
            let allowed = RESTART_SECONDS + (copied.unwrap_or(0) >> 20);
            member.is_healthy()
                || (!pod.serving && now.duration_since(pod.meta.created_at).as_secs() < allowed)
        }
    };
    let others_stay = || {
        cluster.members.iter().all(|other| {
            other.name == member.name
                || other
                    .pod
                    .is_some_and(|pod| pod.serving && pod.trouble.is_none())
                || other.is_healthy()
                || !other.is_voter()
        })
    };
    (is_claimed || remembered::was_updating(cluster.object))
        && member.state() == State::Sealed
        && !member.is_ready()
        && member.pod.is_none_or(is_on_its_way)
        && others_stay()
        && diagnosis::diagnose(cluster, member).is_none()
}

/// The operator has had no chance yet to ask etcd, so its silence means nothing.
pub fn is_unheard(cluster: &Assessment) -> bool {
    let lacks_certificates =
        cluster.spec.client_tls().is_some() && cluster.certificates.client.leaves.is_none();
    cluster.member_list.is_none()
        && cluster
            .members
            .iter()
            .any(|it| it.identity.held_for.is_some())
        && (cluster.is_taking_over || (lacks_certificates && cluster.id.is_none()))
}

/// Why a member is not ready, as a sentence about it.
pub fn ailment(cluster: &Facts, member: &Member) -> String {
    let name = &member.name;
    if cluster.is_paused()
        && member
            .pod
            .is_some_and(|pod| diagnosis::is_on_lost_node(cluster, pod))
    {
        return format!("{name} cannot be stopped, as it is on a node that is lost");
    }
    let advice = match diagnosis::repair_is_enabled(cluster) {
        true => "",
        false => " (spec.repair.enabled is false: delete its EtcdMember to replace it)",
    };
    if let Some(breakage) = diagnosis::diagnose(cluster, member) {
        return format!("{name} {breakage}{advice}");
    }
    if member.state() == State::Leaving {
        return format!("{name} is leaving");
    }
    if miscount::counts_departed_voters(cluster, member) {
        return format!("{name} still counts removed voters, perhaps by a fault of etcd 3.6");
    }
    if member.identity.miscounts {
        return format!("{name} counts the wrong voters, which is a fault of etcd 3.6{advice}");
    }
    let Some(pod) = member.pod else {
        return format!("{name} has no Pod yet");
    };
    match &pod.trouble {
        Some(_) if member.volume_is_going() => format!(
            "{name} is down and its volume has been deleted; deleting its Pod gives the data up"
        ),
        _ if pod.meta.is_deleting() => format!("{name} is stopping"),
        Some(Trouble::Unschedulable(why)) => format!("{name} cannot be scheduled: {why}"),
        Some(Trouble::CannotStart(why) | Trouble::AgentFailed(why)) => {
            format!("{name} cannot start: {why}")
        }
        Some(Trouble::Crashed { message, .. }) => {
            let advice = way_back(member).unwrap_or_default();
            format!("{name} crashed: {}{advice}", message.summary)
        }
        Some(Trouble::Ended(why)) => format!("the Pod of {name} has ended: {why}"),
        None if defrag::is_claimed(cluster, member) => format!("{name} is being defragmented"),
        None if cluster.is_standby() && cluster.seen.standby.is_some() => {
            format!("{name} is a standby, and starts etcd once it is promoted")
        }
        None if pod.running_since.is_none() && member.down_for(cluster.seen.now, 60) => {
            format!("{name} is slow to start; see the Events of its Pod")
        }
        None if pod.running_since.is_none() => format!("{name} is starting"),
        None if pod.defragments_at_start() && !member.answers() => {
            format!("{name} is being defragmented")
        }
        None if diagnosis::learner_silence(cluster, member)
            >= Some(diagnosis::FIRST_ANSWER_SECONDS) =>
        {
            format!(
                "{name} does not answer, as it is still receiving the database or is stuck; see its log"
            )
        }
        None if member.entry.is_some_and(|entry| entry.learner) => format!("{name} is catching up"),
        None if member.is_healthy() => format!("{name} is not in the client Service yet"),
        None if member.denies_us => format!("{name} runs, and the operator cannot log in to it"),
        None if member.probe.is_some() => format!("{name} cannot reach a quorum"),
        None => format!("{name} does not answer"),
    }
}

/// Without an answer from etcd, an upgrade cannot wait until the data is ready for it.
fn way_back(member: &Member) -> Option<String> {
    let ran = Version::parse(running_version(member))?;
    let given = Version::parse(&member.identity.version)?;
    (given.minor() > ran.minor()).then(|| {
        format!(" (it has never run {given}; if that is why, set spec.version back to {ran})")
    })
}

/// Why a member that others run is of no use just now.
pub fn external_ailment(cluster: &Facts, external: &External) -> String {
    let name = external.name();
    let urls = &external.entry.client_urls;
    let silence = urls
        .iter()
        .find_map(|url| Some((url, cluster.seen.outside.silences.get(url)?)));
    match (external.answer, silence) {
        (Some(_), _) => format!("external member {name} cannot reach a quorum"),
        (None, _) if has_our_kind_of_url(cluster, external) => {
            let id = external.entry.id;
            // Only a cluster with voters of its own retires members.
            let advice = match cluster.voters().next() {
                Some(_) => format!("add \"{id}\" to spec.externalMembers.retire"),
                None => format!("run 'etcdctl member remove {id}'"),
            };
            format!(
                "external member {name} does not answer, and may be left from an earlier EtcdCluster of this name; if it is abandoned, {advice}"
            )
        }
        (None, Some((url, why))) => {
            format!("external member {name} does not answer at {url} ({why})")
        }
        (None, None) => format!(
            "external member {name} advertises no client URL that the operator may dial ({}); add one to bootstrap.join.endpoints",
            urls.join(", ")
        ),
    }
}

/// So has a member of a cluster with this name and namespace in another Kubernetes cluster.
fn has_our_kind_of_url(cluster: &Facts, external: &External) -> bool {
    let (url, parent) = (&external.entry.peer_url, &cluster.parent);
    api::names::member_of_peer_url(parent.namespace, parent.name, url).is_some()
        || slots::all(cluster).any(|it| it.peer_url == *url)
}
