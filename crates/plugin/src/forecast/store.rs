//! Kubernetes, for a forecast: every write lands, and every Pod starts at once.

use std::sync::Arc;

use api::{SnapshotPhase, Version, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use plan::{
    Action, CertificateView, Content, Draft, Edit, Fresh, Kind, Meta, Object, Objects, Observed,
    PodView, Seal, SecretView, Target, pair_entries,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// What others do between two of the operator's looks.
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

pub fn apply(seen: &mut Observed, action: &Action) {
    match action {
        Action::Create(object) => create(seen, object.clone()),
        Action::Edit(target, edits) => edit(seen, target, edits),
        Action::Delete(target) | Action::ForceDelete(target) | Action::Evict(target) => {
            delete(&mut seen.objects, target);
        }
        Action::WriteSecret(_, draft) => _ = write_secret(seen, draft),
        _ => {}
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

fn create(seen: &mut Observed, object: Object) {
    fn stamped<K: Resource>(mut object: K, seen: &Observed) -> K {
        stamp(object.meta_mut(), seen);
        object
    }
    match object {
        Object::Member(it) => seen
            .objects
            .members
            .push(Arc::new((&stamped(*it, seen)).into())),
        Object::Volume(it) => seen
            .objects
            .volumes
            .push(Arc::new((&stamped(*it, seen)).into())),
        Object::Snapshot(it) => seen
            .objects
            .snapshots
            .push(Arc::new((&stamped(*it, seen)).into())),
        Object::Service(it) => seen.objects.services.push(stamped(*it, seen).into()),
        Object::Budget(it) => seen.objects.budgets.push(stamped(*it, seen).into()),
        Object::Defrag(it) => seen.objects.defrags.push(stamped(*it, seen).into()),
        Object::Recovery(it) => seen.objects.recoveries.push(stamped(*it, seen).into()),
        Object::Pod(it) if it.labels().contains_key(names::BACKUP_LABEL) => {
            seen.objects
                .agents
                .push(Arc::new((&stamped(*it, seen)).into()));
        }
        Object::Pod(it) => {
            let mut pod = PodView::from(&stamped(*it, seen));
            start(&mut pod, seen.now);
            seen.objects.pods.push(pod.into());
        }
        Object::Certificate(parts) => {
            let (mut metadata, spec) = *parts;
            stamp(&mut metadata, seen);
            let view = CertificateView::new(&metadata, &json!({"spec": spec}));
            seen.objects
                .certificates
                .get_or_insert_default()
                .push(view.into());
        }
    }
}

fn delete(objects: &mut Objects, Target { kind, name, .. }: &Target) {
    match kind {
        Kind::Pod => {
            objects.pods.retain(|it| it.meta.name != *name);
            objects.agents.retain(|it| it.pod.meta.name != *name);
        }
        Kind::EtcdMember => objects.members.retain(|it| it.meta.name != *name),
        Kind::PersistentVolumeClaim => objects.volumes.retain(|it| it.meta.name != *name),
        Kind::Secret => objects.secrets.retain(|it| it.meta.name != *name),
        Kind::EtcdSnapshot => objects.snapshots.retain(|it| it.meta.name != *name),
        Kind::Certificate => objects
            .certificates
            .iter_mut()
            .for_each(|all| all.retain(|it| it.meta.name != *name)),
        Kind::Service => objects.services.retain(|it| it.name_any() != *name),
        Kind::PodDisruptionBudget => objects.budgets.retain(|it| it.name_any() != *name),
        Kind::EtcdDefrag => objects.defrags.retain(|it| it.name_any() != *name),
        Kind::EtcdRecovery => objects.recoveries.retain(|it| it.name_any() != *name),
        Kind::EtcdUser => objects.users.retain(|it| it.name_any() != *name),
        Kind::EtcdCluster => {}
    }
}

/// A whole object takes the very patch that the operator would send. A view takes it field by field.
fn edit(seen: &mut Observed, target: &Target, edits: &[Edit]) {
    fn patch<'a, K>(all: impl IntoIterator<Item = &'a mut Arc<K>>, target: &Target, edits: &[Edit])
    where
        K: Resource + Serialize + DeserializeOwned + 'a,
    {
        for object in all.into_iter().filter(|it| it.name_any() == target.name) {
            merge_into(object, &plan::patch::merge_patch(target, edits));
        }
    }
    let objects = &mut seen.objects;
    match target.kind {
        Kind::EtcdCluster => patch(&mut seen.cluster, target, edits),
        Kind::Service => patch(&mut objects.services, target, edits),
        Kind::PodDisruptionBudget => patch(&mut objects.budgets, target, edits),
        Kind::EtcdDefrag => patch(&mut objects.defrags, target, edits),
        Kind::EtcdRecovery => patch(&mut objects.recoveries, target, edits),
        Kind::EtcdUser => patch(&mut objects.users, target, edits),
        _ => edits
            .iter()
            .for_each(|it| _ = edit_view(objects, target, it.clone())),
    }
}

pub fn merge_into<K: Serialize + DeserializeOwned>(object: &mut Arc<K>, patch: &Value) {
    let mut value = json!(**object);
    merge(&mut value, patch);
    if let Ok(merged) = serde_json::from_value::<K>(value) {
        *object = merged.into();
    }
}

/// RFC 7386.
fn merge(value: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else {
        return value.clone_from(patch);
    };
    let mut merged = value
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default();
    for (key, field) in fields {
        match field {
            Value::Null => _ = merged.remove(key),
            _ => merge(merged.entry(key).or_insert(Value::Null), field),
        }
    }
    *value = merged.into();
}

/// The view of that name, to be changed.
macro_rules! view {
    ($all:expr, $name:expr) => {
        Arc::make_mut($all.iter_mut().find(|it| it.meta.name == *$name)?)
    };
}

fn meta<'a>(objects: &'a mut Objects, Target { kind, name, .. }: &Target) -> Option<&'a mut Meta> {
    Some(match kind {
        Kind::EtcdMember => &mut view!(objects.members, name).meta,
        Kind::PersistentVolumeClaim => &mut view!(objects.volumes, name).meta,
        Kind::Pod => &mut view!(objects.pods, name).meta,
        Kind::Secret => &mut view!(objects.secrets, name).meta,
        Kind::EtcdSnapshot => &mut view!(objects.snapshots, name).meta,
        Kind::Certificate => &mut view!(objects.certificates.as_mut()?, name).meta,
        _ => return None,
    })
}

fn edit_view(objects: &mut Objects, target: &Target, edit: Edit) -> Option<()> {
    let name = &target.name;
    match edit {
        Edit::Identity(identity) => meta(objects, target)?.identity = Some(Ok(*identity)),
        Edit::Labels(_) => meta(objects, target)?.has_labels = true,
        Edit::Extra(_, extra) => meta(objects, target)?.extra = extra,
        Edit::Owners(owners) => meta(objects, target)?.owners = owners,
        Edit::Finalizers(finalizers) => view!(objects.members, name).finalizers = finalizers,
        Edit::MemberSpec(pair) => [_, view!(objects.members, name).spec] = *pair,
        Edit::MemberStatus(pair) => [_, view!(objects.members, name).status] = *pair,
        Edit::Seal(_, at) => view!(objects.pods, name).seal = Seal::Since(at),
        Edit::Voter(on) => view!(objects.pods, name).voter = on,
        Edit::Serving(on) => view!(objects.pods, name).serving = on,
        Edit::Trust(tls) => {
            let trust = &mut view!(objects.pods, name).trust;
            trust.client = tls.client_authorities.as_deref().map(tls::fingerprints);
            trust.peer = tls.peer_authorities.as_deref().map(tls::fingerprints);
        }
        Edit::Renewed(mark) => view!(objects.pods, name).renewed = Some(mark),
        Edit::Size(size) => view!(objects.volumes, name).requested_bytes = api::bytes(&size)?,
        Edit::CertificateSpec(spec) => {
            let certificate = view!(objects.certificates.as_mut()?, name);
            (certificate.spec, certificate.unready) = (spec, Some("no word yet".into()));
        }
        // The rest change nothing that a view holds.
        _ => {}
    }
    Some(())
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
    let entries = &mut view!(seen.objects.secrets, name).entries;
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
