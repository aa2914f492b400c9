//! Takes in what etcd says: whose answers count, and who each listed member is.

use api::{Id, Identity, State, names};

use crate::facts::{Facts, Member, adoption, reach};
use crate::input::{Entry, Probe, remembered};
use crate::output::Problem;

pub fn to_etcd(cluster: Facts) -> Facts {
    let twins = twins(&cluster);
    let mut cluster = cluster.with_each(has_started_empty, |it| &mut it.differs);
    let unproven = twins
        .iter()
        .filter(|name| cluster.member(name).is_some_and(|it| !it.identity.differs));
    let alone = Vec::from_iter(unproven.cloned().map(Problem::MemberAlone));
    cluster.misfits.extend(alone);

    let own = own_answer(&cluster, &twins).map_err(|it| cluster.misfits.push(it));
    let newest = own.unwrap_or_default().or_else(|| {
        let outside = outside_answer(&cluster).map_err(|it| cluster.misfits.push(it));
        outside.unwrap_or_default()
    });
    if let Some(probe) = newest {
        cluster.id = Some(probe.cluster_id);
        (cluster.member_list, cluster.leader) = (probe.member_list.as_deref(), probe.leader);
    }
    let entries = cluster.member_list.unwrap_or_default();
    let mut cluster = entries.iter().fold(cluster, with_entry);
    for member in &mut cluster.members {
        let id = member
            .identity
            .member_id
            .or(member.entry.map(|entry| entry.id));
        let is_its_own =
            |probe: &&Probe| Some(probe.member_id) == id && Some(probe.cluster_id) == cluster.id;
        let answer = cluster.seen.probe_of(&member.name);
        member.probe = answer.filter(|it| is_its_own(it) && !twins.contains(&member.name));
        member.denies_us = cluster
            .seen
            .denials
            .iter()
            .any(|it| it.pod() == Some(&member.name));
    }
    without_remnants(cluster)
}

/// The newest member list that one of our members has given.
fn own_answer<'a>(cluster: &Facts<'a>, twins: &[String]) -> Result<Option<&'a Probe>, Problem> {
    let expected = cluster.id.or_else(|| adoption::expected_id(cluster));
    // An answer is the member's own if its list puts the answering ID at the member's URL.
    let with_member_list = |member: &Member| {
        let probe = cluster.seen.probe_of(&member.name)?;
        let mut entries = probe.member_list.as_deref()?.iter();
        let is_itself =
            entries.any(|it| it.id == probe.member_id && it.peer_url == member.identity.peer_url);
        (is_itself && !twins.contains(&member.name)).then_some(probe)
    };
    let mut answers = cluster.members.iter().filter_map(with_member_list);
    let newest = answers
        .clone()
        .filter(|probe| expected.is_none_or(|id| id == probe.cluster_id))
        .max_by_key(|probe| probe.commit_index);
    match (newest, cluster.id, expected, answers.next()) {
        (None, None, Some(expected), Some(other)) => Err(Problem::ClusterIDMismatch {
            expected,
            found: other.cluster_id,
        }),
        _ => Ok(newest),
    }
}

/// Another's word on who the members are, for when none of ours can give it.
///
/// A cluster ID follows from the first members' URLs, so a retired StatefulSet that starts
/// afresh has ours. A list that would end a working member of ours is therefore not believed.
fn outside_answer<'a>(cluster: &Facts<'a>) -> Result<Option<&'a Probe>, Problem> {
    let had_others = remembered::had_external_voters(cluster.object);
    let id = match (cluster.members.is_empty(), cluster.reported_id()) {
        (false, _) => cluster.id,
        (true, Some(id)) => Id::typed(id).filter(|_| had_others),
        (true, None) => return Ok(reach::first_answer(cluster)),
    };
    let newest = cluster
        .outside_probes()
        .filter(|(_, it)| it.member_list.is_some() && Some(it.cluster_id) == id)
        .max_by_key(|(_, it)| it.commit_index);
    let Some((url, probe)) = newest.filter(|_| cluster.object.is_shared()) else {
        return Ok(None);
    };
    let member_list = probe.member_list.as_deref().unwrap_or_default();
    let is_listed = |member: &Member| {
        member_list
            .iter()
            .any(|it| Some(it.id) == member.identity.member_id)
    };
    let has_worked = |it: &&Member| it.state() >= State::Sealed && it.identity.member_id.is_some();
    let mut sealed = cluster.members.iter().filter(has_worked);
    let has_no_disk = |it: &Member| it.volume.is_none() && !it.identity.in_memory;
    let is_given_up = |member: &Member| match member.state() {
        // Only others can have stayed behind when the last member of a join was told to leave.
        State::Leaving => had_others || cluster.reported_id().is_none(),
        _ => had_others && (member.identity.replace || has_no_disk(member)),
    };
    if cluster.members.iter().any(is_listed) || sealed.all(is_given_up) {
        Ok(Some(probe))
    } else if had_others {
        Err(Problem::RemovedByOthers { url: url.into() })
    } else {
        Ok(None)
    }
}

/// The members whose word must not be taken. The Go operator's seed keeps the state `new` in its
/// Pod, so after losing its disk it founds an empty cluster of one, with the very same IDs.
fn twins(cluster: &Facts) -> Vec<String> {
    let is_twin = |it: &&Member| {
        lone_answer(cluster, it).is_some()
            && (others_that_stay(cluster, it).next().is_some() || it.identity.differs)
    };
    cluster
        .members
        .iter()
        .filter(is_twin)
        .map(|it| it.name.clone())
        .collect()
}

/// The answer of an inherited Pod that lists no member but itself.
fn lone_answer<'a>(cluster: &Facts<'a>, member: &Member) -> Option<&'a Probe> {
    member.pod?.inherited.as_ref()?;
    let probe = cluster.seen.probe_of(&member.name)?;
    (probe.member_list.as_ref()?.len() == 1).then_some(probe)
}

fn others_that_stay<'a>(
    cluster: &'a Facts,
    member: &'a Member,
) -> impl Iterator<Item = &'a Member<'a>> {
    cluster.members.iter().filter(|it| {
        it.name != member.name
            && it.state() == State::Sealed
            && !it.identity.replace
            && it.object.is_none_or(|it| !it.meta.is_deleting())
            // A creation that lands late brings back the EtcdMember of one that has left.
            && (it.pod.is_some() || it.volume.is_some() || it.object.is_some_and(remembered::had_member_id))
    })
}

/// Whether an inherited member that lists only itself has lost its data. The proof is another
/// member with a higher commit index: had that one been removed by hand, it could not be ahead.
fn has_started_empty(cluster: &Facts, member: &Member) -> bool {
    let is_behind = |own: &Probe| {
        let mut answers =
            others_that_stay(cluster, member).filter_map(|it| cluster.seen.probe_of(&it.name));
        answers.any(|it| it.cluster_id == own.cluster_id && it.commit_index > own.commit_index)
    };
    member.identity.differs || lone_answer(cluster, member).is_some_and(is_behind)
}

/// Gives an entry of the member list to its member, or takes it for a stranger's.
fn with_entry<'a>(mut cluster: Facts<'a>, entry: &'a Entry) -> Facts<'a> {
    // A creation that lands late can give a second member the slot of the first.
    let mut ids = cluster.members.iter().map(|it| it.identity.member_id);
    let is_claimed = ids.any(|id| id == Some(entry.id));
    let is_it = |member: &&mut Member| match member.identity.member_id {
        Some(id) => id == entry.id,
        None if is_claimed => false,
        // Another side may have been given the same slot, and its member is not ours.
        None if member.identity.slot.is_some()
            && entry.started
            && matches!(member.state(), State::Joining | State::Leaving) =>
        {
            entry.name == member.name
        }
        None => member.identity.peer_url == entry.peer_url,
    };
    if let Some(member) = cluster.members.iter_mut().find(is_it) {
        member.entry = Some(entry);
        return cluster;
    }
    let is_known = |name: &str| cluster.members.iter().any(|member| member.name == name);
    match names::member_of_peer_url(
        cluster.parent.namespace,
        cluster.parent.name,
        &entry.peer_url,
    )
    .filter(|name| !entry.learner && !is_known(name) && cluster.spec.advertise.is_none())
    {
        // A voter of ours whose every object is gone.
        Some(name) => {
            let identity = Identity {
                state: State::Leaving,
                member_id: Some(entry.id),
                ..cluster.new_identity(name, &cluster.spec.settings.version)
            };
            let objects = &cluster.seen.objects;
            let mut member = Member::new(name.into(), identity);
            member.entry = Some(entry);
            member.obstructed = !cluster.departed.iter().any(|it| it.name == name)
                && objects
                    .pods
                    .iter()
                    .any(|pod| pod.meta.name == name && !pod.meta.is_deleting());
            cluster.members.push(member);
        }
        None => {
            if !entry.learner && !cluster.object.is_shared() {
                let (id, url) = (entry.id, entry.peer_url.clone());
                cluster.misfits.push(Problem::ForeignVoter { id, url });
            }
            cluster.strangers.push(cluster.external(entry));
        }
    }
    cluster
}

/// A member that has left etcd, of which only a deleted Pod remains, has nowhere to record it.
fn without_remnants(mut cluster: Facts) -> Facts {
    let has_member_list = cluster.member_list.is_some();
    let is_remnant = |member: &mut Member| {
        has_member_list
            && member.entry.is_none()
            && member.state() >= State::Sealed
            && member.volume.is_none()
            && member.object.is_none()
            && member.lasting_pod().is_none()
    };
    for mut member in cluster.members.extract_if(.., is_remnant) {
        member.identity.state = State::Retired;
        cluster.departed.push(member);
    }
    cluster
}
