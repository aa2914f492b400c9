//! Reads the members that the Go operator made.
//!
//! Such a member has no identity, and its EtcdMember owns its volume and its Pod. Those two are
//! taken from it first, so an EtcdMember without an identity marks a takeover that is not finished.
//! The identity holds no ID at first: those come from etcd itself.

use api::{Id, Identity, Medium, State, names};
use pod::Parent;

use crate::facts::ownership::ownership;
use crate::facts::{Facts, Member, Ownership, held, services};
use crate::input::{MemberView, Meta, Objects, Observed, PodView, VolumeView, remembered};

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

pub fn volume_of<'a>(objects: &'a Objects, object: &MemberView) -> Option<&'a VolumeView> {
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
    let has_formed = !seen
        .cluster
        .as_deref()
        .is_some_and(remembered::has_never_formed)
        || seen.objects.members.len() > 1;
    let may_have_run = volume.is_some_and(|it| it.capacity_bytes.is_some())
        || pod.is_some_and(|it| it.has_run)
        || remembered::had_pod(object);
    if remembered::had_member_id(object) || object.spec.dormant {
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
pub fn expected_id(cluster: &Facts) -> Option<Id> {
    let is_adopted = cluster
        .members
        .iter()
        .any(|it| it.identity.held_for.is_some());
    Id::typed(cluster.reported_id().filter(|_| is_adopted)?)
}

pub fn awaits(seen: &Observed, member: &Member) -> bool {
    !member.obstructed && member.object.is_some_and(|it| is_inherited(seen, it))
}

/// Nothing else is done meanwhile: a step could let go of an EtcdMember that still owns something.
pub fn is_pending(cluster: &Facts) -> bool {
    cluster.members.iter().any(|it| awaits(cluster.seen, it))
        || services::has_service_to_adopt(cluster)
}

/// The identities of the inherited members that this EtcdCluster is to take over.
pub fn candidates<'a>(seen: &'a Observed, parent: Parent) -> Vec<(&'a MemberView, Identity)> {
    let objects = seen.objects.members.iter().map(|it| &**it);
    objects
        .filter(|it| {
            is_inherited(seen, it) && ownership(parent, &it.meta.owners) != Ownership::Doomed
        })
        .map(|object| (object, identity(seen, object)))
        .collect()
}
