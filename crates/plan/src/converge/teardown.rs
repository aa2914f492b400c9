//! Lets deleted objects go, and clears away what departed members leave behind.

use api::{Identity, Reason, State, names};

use crate::assess::{Assessment, join};
use crate::converge::takeover;
use crate::facts::ownership::ownership;
use crate::facts::{Member, Ownership, adoption, departed, rebirth};
use crate::input::{Kind, MemberView, Meta, Observed};
use crate::output::{Action, Chain, Discard, Edit, Target, Wait};
use crate::steps::Step;

fn release(object: &MemberView) -> Option<Action> {
    let others = object
        .finalizers
        .iter()
        .filter(|name| *name != names::MEMBER_FINALIZER);
    let others: Vec<_> = others.cloned().collect();
    (others.len() < object.finalizers.len() && object.meta.is_deleting()).then(|| {
        Action::Edit(
            Target::of(Kind::EtcdMember, &object.meta),
            vec![Edit::Finalizers(others)],
        )
    })
}

/// For a member whose EtcdCluster is gone. One that was never taken over would take its volume
/// along.
fn release_orphan(seen: &Observed, object: &MemberView) -> Option<Chain> {
    let release = release(object)?;
    if object.meta.identity.is_some() {
        return Some(vec![release]);
    }
    let identity =
        adoption::is_inherited(seen, object).then(|| adoption::identity(seen, object))?;
    Some(
        takeover::free_volume(seen, object, &identity)
            .into_iter()
            .chain([release])
            .collect(),
    )
}

/// The whole cluster is going, so there is nothing to take its members out of.
pub fn release_all(seen: &Observed) -> Vec<Chain> {
    let members = seen.objects.members.iter();
    members
        .filter_map(|object| release_orphan(seen, object))
        .collect()
}

/// Deleting an EtcdMember asks for its replacement. The request moves to the member's other
/// objects, so that the deletion never waits for a cluster that may be in no state to grant it.
pub fn release_deleted(cluster: &Assessment) -> Vec<Chain> {
    let chain = |object: &MemberView| {
        let owner = ownership(cluster.parent, &object.meta.owners);
        if owner == Ownership::Doomed {
            return release_orphan(cluster.seen, object);
        }
        let release = release(object)
            .filter(|_| object.meta.identity.is_some() && !cluster.is_taking_over)?;
        let is_request = owner == Ownership::Ours && !cluster.is_deleted();
        let member = cluster
            .member(&object.meta.name)
            .filter(|member| is_request && !member.obstructed);
        let mut chain = member.map(request_replacement).unwrap_or_default();
        chain.push(release);
        Some(chain)
    };
    cluster
        .seen
        .objects
        .members
        .iter()
        .filter_map(|object| chain(object))
        .collect()
}

fn request_replacement(member: &Member) -> Chain {
    let volume = member
        .volume
        .map(|volume| (Kind::PersistentVolumeClaim, &volume.meta));
    let holder = volume.or(member.pod.map(|pod| (Kind::Pod, &pod.meta)));
    let Some((kind, meta)) = holder.filter(|_| !member.identity.replace) else {
        return Vec::new();
    };
    let identity = Identity {
        replace: true,
        ..member.identity.clone()
    };
    vec![
        Action::Edit(
            Target::of(kind, meta),
            vec![Edit::Identity(identity.into())],
        ),
        Action::normal(
            Reason::ReplacementRequested,
            format!(
                "EtcdMember {} was deleted, and will be replaced",
                member.name
            ),
        ),
    ]
}

pub fn clear_departed(cluster: &Assessment, step: &Step) -> Vec<Chain> {
    // Or else each try would leave another empty volume.
    let join_has_failed = join::is_under_way(cluster)
        && cluster.member_list.is_some()
        && cluster.external_voters().all(|it| it.is_healthy());
    let is_steady = (cluster.is_whole() || join_has_failed)
        && !cluster.is_deleted()
        && cluster.claim.is_none()
        && cluster.unknown_claim.is_none()
        // A restart may follow as soon as the certificates are written, or etcd is ready for it.
        && cluster.certificates.chains.is_empty()
        && !matches!(step, Step::Wait(Wait::ClusterVersion))
        && step.is_idle()
        && !step.is_brief_wait();
    let departed = cluster.departed.iter().filter(|member| !member.obstructed);
    departed
        .filter_map(|member| clear(cluster, member, is_steady))
        .collect()
}

fn clear(cluster: &Assessment, member: &Member, is_steady: bool) -> Option<Chain> {
    let mut chain = Vec::new();
    // The volume must say that it is out before the objects that say so are deleted.
    if let Some(volume) = member.volume.filter(|volume| !volume.meta.is_deleting()) {
        let target = Target::of(Kind::PersistentVolumeClaim, &volume.meta);
        let edits = final_edits(cluster, member, &volume.meta);
        if !edits.is_empty() {
            chain.push(Action::Edit(target, edits));
        } else if member.pod.is_none() && departed::is_spent(cluster, member) && is_steady {
            chain.push(Action::Delete(target));
            chain.push(Action::normal(
                Reason::VolumeDeleted,
                format!("Deleted volume {}, whose member has left", volume.meta.name),
            ));
        }
    }
    match member.pod {
        Some(pod) if !pod.meta.is_deleting() => chain.push(Action::DiscardPod(
            Target::of(Kind::Pod, &pod.meta),
            Discard::Departed,
        )),
        Some(pod)
            if final_state(cluster, member) >= State::Retired
                && pod
                    .meta
                    .deleted_at
                    .is_some_and(|end| end < cluster.seen.now) =>
        {
            chain.push(Action::ForceDelete(Target::of(Kind::Pod, &pod.meta)));
        }
        _ => {}
    }
    // Without a volume, the EtcdMember is the only record that the Pod's identity is out of date,
    // that its founding was abandoned, or which epoch a lost Memory cluster had.
    let awaits_rebirth = cluster.members.is_empty() && rebirth::is_wanted(cluster);
    let is_last_record = member.volume.is_none()
        && (member.pod.is_some()
            || (member.identity.in_memory && (!cluster.has_formed() || awaits_rebirth)));
    if let Some(object) = member
        .object
        .filter(|object| !object.meta.is_deleting() && !is_last_record)
    {
        chain.push(Action::Delete(Target::of(Kind::EtcdMember, &object.meta)));
        if final_state(cluster, member) == State::Quarantined && member.volume.is_some() {
            let volume = names::volume(&member.name);
            chain.push(Action::warning(
                Reason::VolumeKept,
                format!(
                    "Volume {volume} is kept for inspection; delete it when you are done with it"
                ),
            ));
        }
    }
    (!chain.is_empty()).then_some(chain)
}

/// A member of an earlier epoch must never be taken up again, even if the newer volumes go.
fn final_state(cluster: &Assessment, member: &Member) -> State {
    let is_superseded = cluster
        .members
        .first()
        .is_some_and(|current| current.identity.epoch > member.identity.epoch);
    // A member that was taken over while there was no quorum has no cluster ID yet.
    let has_data = member.identity.cluster_id.is_some() || member.state() >= State::Sealed;
    let was_live = !member.has_departed() && has_data;
    if is_superseded && was_live {
        State::Quarantined
    } else {
        member.state()
    }
}

fn final_edits(cluster: &Assessment, member: &Member, volume: &Meta) -> Vec<Edit> {
    let state = final_state(cluster, member);
    let mut edits = Vec::new();
    if volume.identity().is_some_and(|copy| copy.state < state) {
        edits.push(Edit::Identity(
            Identity {
                state,
                ..member.identity.clone()
            }
            .into(),
        ));
    }
    if state == State::Quarantined && ownership(cluster.parent, &volume.owners) == Ownership::Ours {
        edits.push(disown(cluster, volume));
    }
    edits
}

fn disown(cluster: &Assessment, volume: &Meta) -> Edit {
    let others = volume
        .owners
        .iter()
        .filter(|owner| owner.uid != cluster.parent.uid);
    Edit::Owners(others.cloned().collect())
}

/// A change back to `whenDeleted: Retain` takes effect even in a suspended or halted cluster.
pub fn retain_volumes<'a>(cluster: &'a Assessment) -> impl Iterator<Item = Chain> + 'a {
    let is_retained = !cluster.deletes_volumes();
    let volumes = cluster
        .seen
        .objects
        .volumes
        .iter()
        .map(|volume| &volume.meta);
    volumes
        .filter(move |volume| {
            is_retained && ownership(cluster.parent, &volume.owners) == Ownership::Ours
        })
        .map(|volume| {
            vec![Action::Edit(
                Target::of(Kind::PersistentVolumeClaim, volume),
                vec![disown(cluster, volume)],
            )]
        })
}
