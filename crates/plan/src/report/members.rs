//! The status of each EtcdMember.

use api::{ConditionType, EtcdMemberStatus, ExternalMemberStatus, Reason, State, Version, names};

use crate::assess::absence::ailment;
use crate::assess::{Assessment, absence};
use crate::facts::member::running_version;
use crate::facts::{External, Member};
use crate::input::{Kind, MemberView, Probe, remembered};
use crate::output::{Action, Conditions, Edit, Target};

pub fn updates<'a>(cluster: &'a Assessment) -> impl Iterator<Item = Action> + 'a {
    let is_known = !absence::is_unheard(cluster);
    cluster
        .members
        .iter()
        .filter(move |_| is_known)
        .filter_map(|member| {
            let object = member
                .object
                .filter(|object| !member.obstructed && !object.meta.is_deleting())?;
            let status = status(cluster, member, object);
            (status != *remembered::member_report(object)).then(|| {
                let edit =
                    Edit::MemberStatus([remembered::member_report(object).clone(), status].into());
                Action::Edit(Target::of(Kind::EtcdMember, &object.meta), vec![edit])
            })
        })
}

fn status(cluster: &Assessment, member: &Member, object: &MemberView) -> EtcdMemberStatus {
    let old = remembered::member_report(object);
    let mut conditions = Conditions::new(&old.conditions, object.generation, cluster.seen.now);
    let pod_is_ready = member.lasting_pod().is_some_and(|pod| pod.is_ready());
    if member.is_ready() {
        conditions.set(
            ConditionType::Ready,
            true,
            Reason::PodReady,
            "the member is healthy and serving",
        );
    } else if object.spec.dormant {
        conditions.set(
            ConditionType::Ready,
            false,
            Reason::Paused,
            "the cluster is paused",
        );
    } else if member.identity.member_id.is_none()
        && member.pod.is_some_and(|pod| pod.running_since.is_some())
    {
        conditions.set(
            ConditionType::Ready,
            false,
            Reason::DiscoveringMemberID,
            ailment(cluster, member),
        );
    } else {
        let reason = if pod_is_ready {
            Reason::NotServing
        } else {
            Reason::PodNotReady
        };
        conditions.set(
            ConditionType::Ready,
            false,
            reason,
            ailment(cluster, member),
        );
    }
    let (running, asked) = (running_version(member), &object.spec.settings.version);
    if !running.is_empty() {
        let drifted = Version::parse(running) != Version::parse(asked);
        let reason = if drifted {
            Reason::VersionMismatch
        } else {
            Reason::VersionMatched
        };
        conditions.set(
            ConditionType::VersionDrifted,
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
        is_voter: match cluster.member_list {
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

/// Without a current list the last one stands, since it says where to ask.
pub fn of_externals(cluster: &Assessment) -> Vec<ExternalMemberStatus> {
    let old = remembered::external_members(cluster.object);
    if cluster.member_list.is_none() {
        let unknown = |it: &ExternalMemberStatus| ExternalMemberStatus {
            healthy: false,
            ..it.clone()
        };
        return old.iter().map(unknown).collect();
    }
    let describe = |external: &External| {
        let (entry, member_id) = (external.entry, external.entry.id.to_string());
        let known = old
            .iter()
            .find(|it| it.member_id == member_id)
            .map(|it| &it.version);
        ExternalMemberStatus {
            name: entry.name.clone(),
            peer_url: entry.peer_url.clone(),
            client_urls: entry.client_urls.clone(),
            is_voter: !entry.learner,
            healthy: external.is_healthy(),
            version: external
                .probe()
                .map(|it| &it.version)
                .or(known)
                .cloned()
                .unwrap_or_default(),
            member_id,
        }
    };
    let mut all = Vec::from_iter(cluster.strangers.iter().map(describe));
    all.sort_by(|a, b| (&a.name, &a.member_id).cmp(&(&b.name, &b.member_id)));
    all
}
