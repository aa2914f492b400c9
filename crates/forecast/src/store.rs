//! Kubernetes, for a forecast: every write lands, and every Pod starts at once.

use std::sync::Arc;

use api::{SnapshotPhase, Version, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use plan::{
    Action, Content, Disruptive, Draft, Fresh, Object, Objects, Observed, PodView, Request,
    SecretView, pair_entries,
};

use crate::apply;

/// What others do between two of the operator's observations.
pub fn settle(seen: &mut Observed) {
    let oldest = seen
        .probes
        .values()
        .filter_map(|it| Version::parse(&it.version))
        .min();
    for snapshot in seen
        .objects
        .snapshots
        .iter_mut()
        .filter(|it| !it.is_finished() && oldest.is_some())
    {
        let snapshot = Arc::make_mut(snapshot);
        snapshot.phase = Some(SnapshotPhase::Complete);
        (snapshot.taken, snapshot.etcd_version) = (Some(seen.now), oldest);
    }
    seen.objects.running_snapshot = None;
    let Objects {
        volumes,
        pods,
        members,
        ..
    } = &mut seen.objects;
    for volume in volumes
        .iter_mut()
        .filter(|it| it.capacity_bytes < Some(it.requested_bytes))
    {
        Arc::make_mut(volume).capacity_bytes = Some(volume.requested_bytes);
    }
    let is_in_use = |volume: &str| pods.iter().any(|it| names::volume(&it.meta.name) == volume);
    volumes.retain(|it| !it.meta.is_deleting() || is_in_use(&it.meta.name));
    members.retain(|it| !it.meta.is_deleting() || !it.finalizers.is_empty());
}

pub fn start(pod: &mut PodView, now: Timestamp) {
    pod.running_since = pod.running_since.or(Some(now));
    (pod.unready_since, pod.initialized, pod.has_run) = (None, true, true);
}

pub fn apply(seen: &mut Observed, request: &Request) {
    match request {
        Request::Harmless(Action::Create(object)) => create(seen, object.clone()),
        Request::Harmless(Action::Edit(target, edits)) => {
            for edit in edits.iter().cloned() {
                apply::edit(
                    &mut seen.cluster,
                    &mut seen.objects,
                    target,
                    edit,
                    target.version.clone(),
                );
            }
        }
        Request::Harmless(
            Action::Delete(target) | Action::DiscardPod(target, _) | Action::ForceDelete(target),
        )
        | Request::Disruptive(Disruptive::Evict(target) | Disruptive::DeletePod(target)) => {
            apply::remove(&mut seen.objects, target.kind, &target.name);
        }
        Request::Harmless(Action::WriteSecret(_, draft)) => _ = write_secret(seen, draft),
        Request::Harmless(
            Action::CheckPod(_)
            | Action::Etcd { .. }
            | Action::Account { .. }
            | Action::Announce(_),
        )
        | Request::Disruptive(Disruptive::Remove { .. } | Disruptive::Defragment { .. }) => {}
    }
}

fn stamp(meta: &mut ObjectMeta, seen: &Observed) {
    meta.uid = Some(format!(
        "{}@{}",
        meta.name.as_deref().unwrap_or_default(),
        seen.now
    ));
    meta.creation_timestamp = Some(Time(seen.now));
    meta.generation = Some(1);
}

fn create(seen: &mut Observed, mut object: Object) {
    stamp(apply::metadata_mut(&mut object), seen);
    let before = seen.objects.pods.len();
    apply::create(&mut seen.objects, object);
    if let Some(pod) = seen.objects.pods.get_mut(before) {
        start(Arc::make_mut(pod), seen.now);
    }
}

/// The keys that are made here exist only in this process.
fn write_secret(seen: &mut Observed, draft: &Draft) -> Option<()> {
    let name = draft.metadata.name.as_ref()?;
    if !seen.objects.secrets.iter().any(|it| it.meta.name == *name) {
        let mut secret = k8s_openapi::api::core::v1::Secret {
            metadata: draft.metadata.clone(),
            ..Default::default()
        };
        stamp(&mut secret.metadata, seen);
        seen.objects.secrets.push(SecretView::from(&secret).into());
    }
    let entries = &mut Arc::make_mut(
        seen.objects
            .secrets
            .iter_mut()
            .find(|it| it.meta.name == *name)?,
    )
    .entries;
    entries.retain(|key, _| !draft.dropped.contains(key));
    entries.extend(draft.entries.clone());
    for fresh in &draft.fresh {
        match fresh {
            Fresh::Leaf {
                stem,
                request,
                signer,
            } => {
                entries.extend(pair_entries(stem, &tls::issue(request, signer).ok()?));
            }
            Fresh::Authority { request, key } => {
                entries.extend(pair_entries(
                    "tls",
                    &tls::self_signed(request, key.as_ref()).ok()?,
                ));
            }
            Fresh::TokenKey => {
                let key = Content::Text(tls::random_token_key().ok()?);
                entries.insert(plan::TOKEN_KEY.into(), key);
            }
            Fresh::Password => {
                entries.insert(
                    "password".into(),
                    Content::Text(tls::random_password().ok()?),
                );
            }
        }
    }
    Some(())
}
