//! Whether a cluster that has no etcd yet may found one, or join one. It is founded exactly once.
//!
//! The first founder's name follows from the EtcdCluster's UID, so creating it is a
//! compare-and-swap, and its identity names all the others. The founding then ends in one of two
//! ways, formed or abandoned, and the first founder's identity is written first either way.

use api::{Identity, State};

use crate::assess::{Certificates, Goal, Problems, diagnosis, join, outdated};
use crate::facts::ownership::ownership;
use crate::facts::{Facts, Member, Ownership, foundings, rebirth, slots};
use crate::output::{Problem, Snag, Wait};

pub enum Start<'a> {
    /// The ordinary steps go on from here.
    Done,
    /// No member is asked for, or none may be made just now.
    Idle,
    Waiting(Wait),
    Blocked(Problem),
    /// Halts the cluster. None if the cause is a problem that an earlier check has found.
    Halted(Option<Problem>),
    Found,
    /// With the founders that have no objects yet.
    Founding(Vec<Member<'a>>),
    Abandon,
    /// Every member of a Memory cluster has lost its data, and they make way for new founders.
    Clear,
}

pub fn review<'a>(
    cluster: &Facts,
    goal: &Goal,
    certificates: &Certificates,
    problems: &Problems,
) -> Start<'a> {
    of_join(cluster, goal, certificates, problems)
        .unwrap_or_else(|| of_founding(cluster, goal, problems))
}

/// Holds the first member back until nothing is known to be in its way.
fn of_join<'a>(
    cluster: &Facts,
    goal: &Goal,
    certificates: &Certificates,
    problems: &Problems,
) -> Option<Start<'a>> {
    let asked = cluster
        .spec
        .join()
        .filter(|_| join::is_under_way(cluster))?;
    let has_begun = |it: &Member| it.entry.is_some() || it.state() != State::Joining;
    if cluster.members.iter().any(has_begun) || cluster.replicas() == 0 {
        return cluster.members.is_empty().then_some(Start::Idle);
    }
    match join::check(cluster, goal, certificates, asked) {
        // Whatever is in the way of our Services or Secrets would be in the way of the members.
        Ok(()) => (!problems.is_empty()).then_some(Start::Idle),
        Err(Snag::Wait(wait)) => Some(Start::Waiting(wait)),
        Err(Snag::Problem(problem)) => Some(Start::Blocked(problem)),
    }
}

fn of_founding<'a>(cluster: &Facts, goal: &Goal, problems: &Problems) -> Start<'a> {
    if let Some(start) = of_rebirth(cluster, problems) {
        return start;
    }
    if cluster.has_formed() {
        return match cluster.members.is_empty() && !cluster.has_other_sides() {
            true => Start::Halted(Some(Problem::DataLost)),
            false => Start::Done,
        };
    }
    if cluster.restore.is_some() && cluster.seen.images.operator.is_none() {
        return Start::Halted(Some(Problem::OperatorImageNotConfigured));
    }
    match (cluster.members.first(), traces_of_earlier_cluster(cluster)) {
        (Some(_), _) if is_being_dropped(cluster, goal) => Start::Abandon,
        (Some(first), _) => Start::Founding(missing_founders(cluster, &first.identity)),
        (None, Some(problem)) => Start::Halted(Some(problem)),
        // What is in the way may be this very cluster, made by another operator.
        (None, None) if !problems.is_empty() => Start::Halted(None),
        (None, None) if cluster.spec.replicas == 0 => Start::Idle,
        (None, None) => Start::Found,
    }
}

fn of_rebirth<'a>(cluster: &Facts, problems: &Problems) -> Option<Start<'a>> {
    let is_lost = rebirth::is_wanted(cluster)
        && cluster.has_formed()
        && cluster.member_list.is_none()
        && problems.is_empty()
        && (cluster.restore.is_none() || cluster.seen.images.operator.is_some())
        && cluster
            .members
            .iter()
            .all(|it| diagnosis::holds_no_data(cluster, it));
    is_lost.then_some(
        match (
            cluster.members.is_empty(),
            cluster.departed.iter().all(|it| it.pod.is_none()),
        ) {
            (false, _) => Start::Clear,
            (true, false) => Start::Waiting(Wait::LostMembers),
            (true, true) => Start::Found,
        },
    )
}

fn traces_of_earlier_cluster(cluster: &Facts) -> Option<Problem> {
    let mut volumes = cluster.seen.objects.volumes.iter();
    if volumes.any(|it| ownership(cluster.parent, &it.meta.owners) == Ownership::Doomed) {
        return Some(Problem::VolumesBeingDeleted);
    }
    let has_left = |it: &Member| {
        it.volume
            .filter(|volume| !volume.meta.is_deleting())
            .and(it.identity.cluster_id)
    };
    let id = cluster.departed.iter().find_map(has_left)?;
    cluster
        .object
        .is_shared()
        .then_some(Problem::ClusterLivesElsewhere(id))
}

fn missing_founders<'a>(cluster: &Facts, known: &Identity) -> Vec<Member<'a>> {
    let founder = |(position, (name, peer_url)): (usize, (&str, &str))| {
        let identity = Identity {
            ordinal: position as u32 + 1,
            peer_url: peer_url.into(),
            replace: false,
            ..known.clone()
        };
        let identity = match slots::all(cluster).find(|it| it.peer_url == peer_url) {
            // Its slot has been edited away, so the founding is about to be dropped.
            None if known.slot.is_some() => return None,
            None => identity,
            slot => slots::place(cluster, name, identity, slot),
        };
        Some(Member::new(name.into(), identity))
    };
    let all = foundings::founders(known).enumerate();
    all.filter(|(_, (name, _))| cluster.member(name).is_none())
        .filter_map(founder)
        .collect()
}

pub fn is_being_dropped(cluster: &Facts, goal: &Goal) -> bool {
    let first = cluster.members.first().filter(|_| !cluster.has_formed());
    first.is_some_and(|first| {
        cluster.is_abandoned()
            || (!foundings::can_form(cluster) && is_obsolete(cluster, goal, &first.identity))
    })
}

/// The user has asked for something that new Pods alone cannot give.
fn is_obsolete(cluster: &Facts, goal: &Goal, identity: &Identity) -> bool {
    let minor = |version| api::Version::parse(version).map(api::Version::minor);
    (identity.born_from != cluster.birth() && !(identity.standby && cluster.has_followed()))
        || foundings::founders(identity).count() > cluster.spec.replicas as usize
        || cluster.spec.join().is_some()
        || (identity.slot.is_some()
            && foundings::founders(identity)
                .any(|(_, url)| slots::all(cluster).all(|it| it.peer_url != url)))
        || cluster.members.iter().any(|member| {
            member.identity.replace
                || slots::is_misplaced(cluster, member)
                || minor(&member.identity.version) != minor(&goal.settings.version)
                || outdated::has_wrong_volume(goal, member)
        })
}
