//! Takes over the members that the Go operator made, and restarts none of them.
//!
//! Such a member has no identity, and its EtcdMember owns its volume and its Pod. Those two are
//! taken from it first, so an EtcdMember without an identity marks a takeover that is not finished.
//! The identity holds no ID at first: those come from etcd itself.

pub mod held;
mod traces;

use api::{Id, Identity, Medium, State, names};
use pod::metadata::NEVER_PRUNE;

pub use self::traces::{InheritedPod, Migration};
use crate::cluster::{Cluster, Ownership, ownership};
use crate::member::Member;
use crate::problem::Problem;
use crate::{
    Action, Chain, Edit, Kind, MemberView, Meta, Objects, Observed, PodView, Target, VolumeView,
    network,
};

pub fn is_inherited(seen: &Observed, object: &MemberView) -> bool {
    let mut owners = object
        .meta
        .owners
        .iter()
        .filter(|it| it.controller == Some(true));
    object.meta.identity.is_none()
        && object.meta.has_labels
        && object.spec.cluster_name == seen.name
        && owners.all(|it| it.kind == "EtcdCluster" && it.name == seen.name)
}

/// Whether a volume or a Pod is this EtcdMember's, and not some other object of its name.
pub fn belongs_to(meta: &Meta, object: &MemberView) -> bool {
    match meta.owners.iter().find(|it| it.controller == Some(true)) {
        Some(owner) => owner.uid == object.meta.uid,
        None => meta.has_labels,
    }
}

fn volume_of<'a>(objects: &'a Objects, object: &MemberView) -> Option<&'a VolumeView> {
    let name = names::volume(&object.meta.name);
    objects
        .volumes
        .iter()
        .find(|it| it.meta.name == name)
        .map(|it| &**it)
}

fn pod_of<'a>(objects: &'a Objects, object: &MemberView) -> Option<&'a PodView> {
    objects
        .pods
        .iter()
        .find(|it| it.meta.name == object.meta.name)
        .map(|it| &**it)
}

/// When the cluster was taken over. None if we made it.
pub fn time(seen: &Observed) -> Option<i64> {
    let times = seen
        .objects
        .members
        .iter()
        .filter_map(|object| match is_inherited(seen, object) {
            true => Some(seen.now.as_second()),
            false => object.meta.identity()?.adopted_at,
        });
    let of_volumes = seen
        .objects
        .volumes
        .iter()
        .filter_map(|it| it.meta.identity()?.adopted_at);
    times.chain(of_volumes).min()
}

/// The identity that an inherited member is to have, unless one of its objects has it already.
pub fn identity(seen: &Observed, object: &MemberView) -> Identity {
    let (volume, pod) = (
        volume_of(&seen.objects, object),
        pod_of(&seen.objects, object),
    );
    let mut holders = volume
        .map(|it| &it.meta)
        .into_iter()
        .chain(pod.map(|it| &it.meta));
    if let Some(written) = holders.find_map(Meta::identity) {
        return written.clone();
    }
    let MemberView {
        meta,
        spec,
        migration,
        ..
    } = object;
    // What a Pod was started with beats what an annotation says of it.
    let running = pod
        .filter(|it| belongs_to(&it.meta, object))
        .and_then(|it| it.inherited.clone())
        .unwrap_or_default();
    let service = running
        .subdomain
        .or(migration.service.clone())
        .unwrap_or(seen.name.clone());
    let data_dir = running
        .data_dir
        .unwrap_or_else(|| match &migration.subpath {
            Some(subpath) => format!("{}/{subpath}", pod::DATA_DIR),
            None => pod::DATA_DIR.into(),
        });
    let tls = spec.tls.clone().unwrap_or_default();
    let peer_url = names::with_tls(
        names::peer_url(&seen.namespace, &service, &meta.name),
        tls.peer_auto_tls || tls.peer_secret_ref.is_some(),
    );
    let is_older = |other: &&std::sync::Arc<MemberView>| {
        (other.meta.created_at, &other.meta.name) <= (meta.created_at, &meta.name)
    };
    let cluster = seen.cluster.as_deref();
    let restore = cluster.and_then(|it| {
        Some(
            it.spec
                .restore()?
                .completed(it.spec.backup.as_ref(), &seen.namespace, &seen.name),
        )
    });
    Identity {
        ordinal: if spec.bootstrap {
            0
        } else {
            seen.objects.members.iter().filter(is_older).count() as u32
        },
        state: state(seen, object, volume, pod),
        in_memory: spec.settings.storage.medium == Medium::Memory,
        peers: match spec.initial_cluster.as_str() {
            "" if spec.bootstrap => format!("{}={peer_url}", meta.name),
            peers => peers.into(),
        },
        born_from: restore.or(spec.restore.clone()).map(|it| it.to_string()),
        host: (service != seen.name).then(|| names::host(&seen.namespace, &service, &meta.name)),
        peer_auto_tls: tls.peer_auto_tls,
        adopted_at: time(seen),
        held_for: cluster.map(|it| held::digest(&it.spec.settings)),
        ..Identity::new(
            spec.cluster_token.clone(),
            peer_url,
            data_dir,
            spec.settings.version.clone(),
        )
    }
}

/// In doubt it counts as sealed: the worst that comes of that is a needless replacement.
fn state(
    seen: &Observed,
    object: &MemberView,
    volume: Option<&VolumeView>,
    pod: Option<&PodView>,
) -> State {
    let status = seen.cluster.as_ref().and_then(|it| it.status.as_ref());
    let has_formed =
        status.is_none_or(|it| !it.cluster_id.is_empty()) || seen.objects.members.len() > 1;
    let may_have_run = volume.is_some_and(|it| it.capacity_bytes.is_some())
        || pod.is_some_and(|it| it.has_run)
        || !object.status.pod_uid.is_empty();
    if !object.status.member_id.is_empty() || object.spec.dormant {
        State::Sealed
    } else if object.spec.bootstrap && !has_formed {
        State::Founding
    } else if may_have_run {
        State::Sealed
    } else {
        State::Joining
    }
}

/// Until an adopted member has answered, the only word on its cluster's ID is the status.
pub fn expected_id(cluster: &Cluster) -> Option<Id> {
    let is_adopted = cluster
        .members
        .iter()
        .any(|it| it.identity.held_for.is_some());
    Id::typed(cluster.reported_id().filter(|_| is_adopted)?)
}

/// The members whose word must not be taken. The Go operator's seed keeps the state `new` in its
/// Pod, so after losing its disk it founds an empty cluster of one, with the very same IDs.
pub fn twins(cluster: &mut Cluster) -> Vec<String> {
    let probe = |member: &Member| cluster.seen.probes.get(&member.name);
    let stays = |it: &&Member| {
        it.state() == State::Sealed
            && !it.identity.replace
            && it.object.is_none_or(|it| !it.meta.is_deleting())
    };
    let mut found = Vec::new();
    for (index, member) in cluster.members.iter().enumerate() {
        let is_inherited = member.pod.is_some_and(|pod| pod.inherited.is_some());
        let Some(own) = probe(member)
            .filter(|it| is_inherited && it.roster.as_ref().is_some_and(|it| it.len() == 1))
        else {
            continue;
        };
        let mut others = cluster
            .members
            .iter()
            .filter(stays)
            .filter(|it| it.name != member.name)
            .peekable();
        if others.peek().is_some() || member.identity.differs {
            // Had the others been removed by hand, none of them could be ahead of it.
            found.push((
                index,
                others.filter_map(probe).any(|it| {
                    it.cluster_id == own.cluster_id && it.commit_index > own.commit_index
                }),
            ));
        }
    }
    let judge = |(index, is_proven): (usize, bool)| {
        let member = &mut cluster.members[index];
        member.identity.differs |= is_proven;
        cluster
            .problems
            .extend((!member.identity.differs).then(|| Problem::MemberAlone(member.name.clone())));
        member.name.clone()
    };
    found.into_iter().map(judge).collect()
}

fn awaits(seen: &Observed, member: &Member) -> bool {
    !member.obstructed && member.object.is_some_and(|it| is_inherited(seen, it))
}

/// Nothing else is done meanwhile: a step could let go of an EtcdMember that still owns something.
pub fn is_pending(cluster: &Cluster) -> bool {
    cluster.members.iter().any(|it| awaits(cluster.seen, it))
        || network::has_service_to_adopt(cluster)
}

pub fn chains(cluster: &Cluster) -> Vec<Chain> {
    let adopt = |member: &Member| {
        let object = member.object?;
        let stamp = || Edit::Identity(member.identity.clone().into());
        let mut chain = Vec::from_iter(free_volume(cluster.seen, object, &member.identity));
        if let Some(pod) = member.pod.filter(|it| it.meta.identity.is_none()) {
            let others = pod
                .meta
                .owners
                .iter()
                .filter(|it| it.controller != Some(true))
                .cloned();
            // The client Service is about to select only the Pods that are marked as serving.
            let serving = Edit::Serving(pod.voter || object.status.is_voter);
            let owners = Edit::Owners(others.chain([cluster.parent.owner()]).collect());
            chain.push(Action::Edit(
                Target::of(Kind::Pod, &pod.meta),
                vec![stamp(), owners, serving],
            ));
        }
        chain.push(Action::Edit(
            Target::of(Kind::EtcdMember, &object.meta),
            vec![stamp()],
        ));
        chain.push(Action::normal(
            "MemberAdopted",
            format!("Took over {}", member.name),
        ));
        Some(chain)
    };
    let waiting = cluster.members.iter().filter(|it| awaits(cluster.seen, it));
    waiting
        .filter(|_| !cluster.halted && !cluster.spec.suspend)
        .filter_map(adopt)
        .collect()
}

/// From here on, the volume outlives the EtcdMember.
pub fn free_volume(seen: &Observed, object: &MemberView, identity: &Identity) -> Option<Action> {
    let volume = volume_of(&seen.objects, object)
        .map(|it| &it.meta)
        .filter(|it| it.identity.is_none() && belongs_to(it, object))?;
    let others = volume.owners.iter().filter(|it| it.uid != object.meta.uid);
    let edits = vec![
        Edit::Identity(identity.clone().into()),
        Edit::Owners(others.cloned().collect()),
        Edit::Annotations(
            NEVER_PRUNE
                .map(|(key, value)| (key, Some(value.into())))
                .into(),
        ),
    ];
    Some(Action::Edit(
        Target::of(Kind::PersistentVolumeClaim, volume),
        edits,
    ))
}

/// The identities of the inherited members that this EtcdCluster is to take over.
pub fn candidates<'a>(cluster: &Cluster<'a>) -> Vec<(&'a MemberView, Identity)> {
    let seen = cluster.seen;
    let objects = seen.objects.members.iter().map(|it| &**it);
    objects
        .filter(|it| {
            is_inherited(seen, it)
                && ownership(cluster.parent, &it.meta.owners) != Ownership::Doomed
        })
        .map(|object| (object, identity(seen, object)))
        .collect()
}

/// The operator has had no chance yet to ask etcd, so its silence means nothing.
pub fn is_unheard(cluster: &Cluster) -> bool {
    let lacks_certificates =
        cluster.spec.client_tls().is_some() && cluster.certificates.client.leaves.is_none();
    cluster.roster.is_none()
        && cluster
            .members
            .iter()
            .any(|it| it.identity.held_for.is_some())
        && (cluster.is_taking_over || (lacks_certificates && cluster.id.is_none()))
}
