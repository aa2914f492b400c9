//! The status of each EtcdMember.

use api::{EtcdMemberStatus, State, Version, names};

use crate::cluster::Cluster;
use crate::conditions::Conditions;
use crate::member::Member;
use crate::voters::miscount;
use crate::{Action, Edit, Kind, MemberView, Probe, Target, Trouble, defrag, repair, takeover};

pub fn updates<'a>(cluster: &'a Cluster) -> impl Iterator<Item = Action> + 'a {
    let is_known = !takeover::is_unheard(cluster);
    cluster
        .members
        .iter()
        .filter(move |_| is_known)
        .filter_map(|member| {
            let object = member
                .object
                .filter(|object| !member.obstructed && !object.meta.is_deleting())?;
            let status = status(cluster, member, object);
            (status != object.status).then(|| {
                let edit = Edit::MemberStatus([object.status.clone(), status].into());
                Action::Edit(Target::of(Kind::EtcdMember, &object.meta), vec![edit])
            })
        })
}

/// Best effort: a failed or empty answer keeps the last value.
pub fn running_version<'a>(member: &Member<'a>) -> &'a str {
    let answered = member
        .probe
        .map(|probe| probe.version.as_str())
        .filter(|version| !version.is_empty());
    answered
        .or(member.object.map(|object| object.status.version.as_str()))
        .unwrap_or_default()
}

/// Without a look at etcd, an upgrade cannot be held back until the data is ready for it.
fn way_back(member: &Member) -> Option<String> {
    let ran = Version::parse(running_version(member))?;
    let given = Version::parse(&member.identity.version)?;
    (given.minor() > ran.minor()).then(|| {
        format!(" (it has never run {given}; if that is why, set spec.version back to {ran})")
    })
}

fn status(cluster: &Cluster, member: &Member, object: &MemberView) -> EtcdMemberStatus {
    let old = &object.status;
    let mut conditions = Conditions::new(&old.conditions, object.generation, cluster.seen.now);
    let pod_is_ready = member.lasting_pod().is_some_and(|pod| pod.is_ready());
    if member.is_ready() {
        conditions.set(
            "Ready",
            true,
            "PodReady",
            "the member is healthy and serving",
        );
    } else if object.spec.dormant {
        conditions.set("Ready", false, "Paused", "the cluster is paused");
    } else if member.identity.member_id.is_none()
        && member.pod.is_some_and(|pod| pod.running_since.is_some())
    {
        conditions.set(
            "Ready",
            false,
            "DiscoveringMemberID",
            ailment(cluster, member),
        );
    } else {
        let reason = if pod_is_ready {
            "NotServing"
        } else {
            "PodNotReady"
        };
        conditions.set("Ready", false, reason, ailment(cluster, member));
    }
    let (running, asked) = (running_version(member), &object.spec.settings.version);
    if !running.is_empty() {
        let drifted = Version::parse(running) != Version::parse(asked);
        let reason = if drifted {
            "VersionMismatch"
        } else {
            "VersionMatched"
        };
        conditions.set(
            "VersionDrifted",
            drifted,
            reason,
            format!("it runs {running}, and its spec asks for {asked}"),
        );
    }

    let [db_size, db_size_in_use] = sizes(old, member.probe);
    let (cluster_name, name) = (cluster.parent.name, &member.name);
    EtcdMemberStatus {
        conditions: conditions.finish(),
        member_id: member
            .identity
            .member_id
            .map_or_else(|| old.member_id.clone(), String::from),
        version: running.into(),
        pod_name: member
            .pod
            .map(|pod| pod.meta.name.clone())
            .unwrap_or_default(),
        pod_uid: member
            .pod
            .map(|pod| pod.meta.uid.clone())
            .unwrap_or_default(),
        pvc_name: member
            .volume
            .map(|volume| volume.meta.name.clone())
            .unwrap_or_default(),
        is_voter: match cluster.roster {
            Some(_) => member.is_voter(),
            None => old.is_voter || member.state() == State::Founding,
        },
        role: match member.probe.zip(member.entry) {
            None => "",
            Some((_, entry)) if entry.learner => "learner",
            Some(_) if cluster.is_leader(member) => "leader",
            Some(_) => "follower",
        }
        .into(),
        db_size,
        db_size_in_use,
        alarms: member.probe.map_or_else(|| old.alarms.clone(), alarms),
        replicas: old.replicas.max(member.pod.is_some().into()),
        selector: format!(
            "{}={cluster_name},{}={name}",
            names::CLUSTER_LABEL,
            names::COMPONENT_LABEL
        ),
    }
}

/// Keeps the old figures until one of the new ones differs by a tenth, and by 1 MiB.
fn sizes(old: &EtcdMemberStatus, probe: Option<&Probe>) -> [i64; 2] {
    let old = [old.db_size, old.db_size_in_use];
    let differs = |(old, new): (&i64, &i64)| {
        *old == 0 || new.abs_diff(*old) > (old.unsigned_abs() / 10).max(1 << 20)
    };
    let new = probe.map(|probe| [probe.database_bytes, probe.used_bytes]);
    new.filter(|new| old.iter().zip(new).any(differs))
        .unwrap_or(old)
}

fn alarms(probe: &Probe) -> Vec<String> {
    let raised = [
        ("CORRUPT", &probe.corrupt_alarms),
        ("NOSPACE", &probe.space_alarms),
    ]
    .into_iter();
    raised
        .filter(|(_, blamed)| blamed.contains(&probe.member_id))
        .map(|(name, _)| name.into())
        .collect()
}

/// Why a member is not ready, as a sentence about it.
pub fn ailment(cluster: &Cluster, member: &Member) -> String {
    let name = &member.name;
    if cluster.is_paused()
        && member
            .pod
            .is_some_and(|pod| repair::is_on_lost_node(cluster, pod))
    {
        return format!("{name} cannot be stopped, as it is on a node that is lost");
    }
    let advice = match repair::is_enabled(cluster) {
        true => "",
        false => " (spec.repair.enabled is false: delete its EtcdMember to replace it)",
    };
    if let Some(breakage) = repair::diagnose(cluster, member) {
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
        Some(Trouble::Crashed { words, .. }) => {
            let advice = way_back(member).unwrap_or_default();
            format!("{name} crashed: {}{advice}", words.summary)
        }
        Some(Trouble::Ended(why)) => format!("the Pod of {name} has ended: {why}"),
        None if defrag::is_claimed(cluster, member) => format!("{name} is being defragmented"),
        None if pod.running_since.is_none() && member.down_for(cluster.seen.now, 60) => {
            format!("{name} is slow to start; see the Events of its Pod")
        }
        None if pod.running_since.is_none() => format!("{name} is starting"),
        None if repair::learner_silence(cluster, member) >= Some(repair::FIRST_ANSWER_SECONDS) => {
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
