//! Applies a write to the objects that an observation holds. The simulator's API server uses this
//! too.

use std::sync::Arc;

use api::{Claim, EtcdCluster, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Resource, ResourceExt};
use plan::{CertificateView, Edit, Kind, Meta, Object, Objects, Seal, Target};
use serde_json::json;

/// For the fields that the API server fills in.
pub fn metadata_mut(object: &mut Object) -> &mut ObjectMeta {
    match object {
        Object::Member(it) => it.meta_mut(),
        Object::Volume(it) => it.meta_mut(),
        Object::Pod(it) => it.meta_mut(),
        Object::Service(it) => it.meta_mut(),
        Object::Budget(it) => it.meta_mut(),
        Object::NetworkPolicy(it) => it.meta_mut(),
        Object::Defrag(it) => it.meta_mut(),
        Object::Snapshot(it) => it.meta_mut(),
        Object::Recovery(it) => it.meta_mut(),
        Object::Certificate(it) => &mut it.0,
    }
}

pub fn create(objects: &mut Objects, object: Object) {
    match object {
        Object::Member(it) => objects.members.push(Arc::new((&*it).into())),
        Object::Volume(it) => objects.volumes.push(Arc::new((&*it).into())),
        Object::Snapshot(it) => objects.snapshots.push(Arc::new((&*it).into())),
        Object::Service(it) => objects.services.push(it.into()),
        Object::Budget(it) => objects.budgets.push(it.into()),
        Object::NetworkPolicy(it) => objects.network_policies.push(it.into()),
        Object::Defrag(it) => objects.defrags.push(it.into()),
        Object::Recovery(it) => objects.recoveries.push(it.into()),
        Object::Pod(it) if it.labels().contains_key(names::BACKUP_LABEL) => {
            objects.agents.push(Arc::new((&*it).into()))
        }
        Object::Pod(it) => objects.pods.push(Arc::new((&*it).into())),
        Object::Certificate(it) => {
            let view = CertificateView::new(&it.0, &json!({"spec": it.1}));
            objects
                .certificates
                .get_or_insert_default()
                .push(view.into());
        }
    }
}

/// At once, whatever finalizers or grace period it has. The EtcdCluster is not among `objects`.
pub fn remove(objects: &mut Objects, kind: Kind, name: &str) {
    match kind {
        Kind::Pod => {
            objects.pods.retain(|it| it.meta.name != name);
            objects.agents.retain(|it| it.pod.meta.name != name);
        }
        Kind::EtcdMember => objects.members.retain(|it| it.meta.name != name),
        Kind::PersistentVolumeClaim => objects.volumes.retain(|it| it.meta.name != name),
        Kind::Secret => objects.secrets.retain(|it| it.meta.name != name),
        Kind::EtcdSnapshot => objects.snapshots.retain(|it| it.meta.name != name),
        Kind::Certificate => objects
            .certificates
            .iter_mut()
            .for_each(|all| all.retain(|it| it.meta.name != name)),
        Kind::Service => objects.services.retain(|it| it.name_any() != name),
        Kind::PodDisruptionBudget => objects.budgets.retain(|it| it.name_any() != name),
        Kind::NetworkPolicy => objects.network_policies.retain(|it| it.name_any() != name),
        Kind::EtcdDefragPolicy => objects.defrag_policies.retain(|it| it.name_any() != name),
        Kind::EtcdDefrag => objects.defrags.retain(|it| it.name_any() != name),
        Kind::EtcdRecovery => objects.recoveries.retain(|it| it.name_any() != name),
        Kind::EtcdUser => objects.users.retain(|it| it.name_any() != name),
        Kind::EtcdCluster => {}
    }
}

/// The view of that name, to be changed.
macro_rules! view {
    ($all:expr, $name:expr) => {
        Arc::make_mut($all.iter_mut().find(|it| it.meta.name == $name)?)
    };
}

fn whole<'a, K: Resource + Clone + 'a>(
    all: impl IntoIterator<Item = &'a mut Arc<K>>,
    name: &str,
) -> Option<&'a mut K> {
    all.into_iter()
        .find(|it| it.meta().name.as_deref() == Some(name))
        .map(Arc::make_mut)
}

pub fn view_meta<'a>(objects: &'a mut Objects, kind: Kind, name: &str) -> Option<&'a mut Meta> {
    Some(match kind {
        Kind::EtcdMember => &mut view!(objects.members, name).meta,
        Kind::PersistentVolumeClaim => &mut view!(objects.volumes, name).meta,
        Kind::Pod => &mut view!(objects.pods, name).meta,
        Kind::Secret => &mut view!(objects.secrets, name).meta,
        Kind::EtcdSnapshot => &mut view!(objects.snapshots, name).meta,
        Kind::Certificate => &mut view!(objects.certificates.as_mut()?, name).meta,
        Kind::EtcdCluster
        | Kind::EtcdRecovery
        | Kind::EtcdDefrag
        | Kind::EtcdDefragPolicy
        | Kind::NetworkPolicy
        | Kind::EtcdUser
        | Kind::Service
        | Kind::PodDisruptionBudget => return None,
    })
}

fn whole_meta<'a>(
    cluster: &'a mut Option<Arc<EtcdCluster>>,
    objects: &'a mut Objects,
    kind: Kind,
    name: &str,
) -> Option<&'a mut ObjectMeta> {
    Some(match kind {
        Kind::EtcdCluster => whole(cluster, name)?.meta_mut(),
        Kind::EtcdRecovery => whole(&mut objects.recoveries, name)?.meta_mut(),
        Kind::EtcdDefrag => whole(&mut objects.defrags, name)?.meta_mut(),
        Kind::EtcdDefragPolicy => whole(&mut objects.defrag_policies, name)?.meta_mut(),
        Kind::NetworkPolicy => whole(&mut objects.network_policies, name)?.meta_mut(),
        Kind::EtcdUser => whole(&mut objects.users, name)?.meta_mut(),
        Kind::Service => whole(&mut objects.services, name)?.meta_mut(),
        Kind::PodDisruptionBudget => whole(&mut objects.budgets, name)?.meta_mut(),
        Kind::EtcdMember
        | Kind::PersistentVolumeClaim
        | Kind::Pod
        | Kind::Secret
        | Kind::EtcdSnapshot
        | Kind::Certificate => return None,
    })
}

pub fn annotate(meta: &mut ObjectMeta, pairs: Vec<(&str, Option<String>)>) {
    let annotations = meta.annotations.get_or_insert_default();
    for (key, value) in pairs {
        annotations.remove(key);
        annotations.extend(value.map(|value| (key.into(), value)));
    }
}

/// The object gets the resource version `version`. None if the edit does not fit its target.
pub fn edit(
    cluster: &mut Option<Arc<EtcdCluster>>,
    objects: &mut Objects,
    target: &Target,
    edit: Edit,
    version: String,
) -> Option<()> {
    let (kind, name) = (target.kind, target.name.as_str());
    match edit {
        Edit::Identity(identity) => view_meta(objects, kind, name)?.identity = Some(Ok(*identity)),
        Edit::Labels(_) => view_meta(objects, kind, name)?.has_labels = true,
        Edit::Extra(_, extra) => view_meta(objects, kind, name)?.extra = extra,
        Edit::Owners(owners) => view_meta(objects, kind, name)?.owners = owners,
        // A view holds none of the annotations that are set this way.
        Edit::Annotations(pairs) => {
            _ = whole_meta(cluster, objects, kind, name).map(|it| annotate(it, pairs))
        }
        Edit::Claim(claim) => {
            let pair = (
                names::CLAIM_ANNOTATION,
                claim.as_ref().map(Claim::annotation),
            );
            annotate(whole(&mut *cluster, name)?.meta_mut(), vec![pair]);
        }
        Edit::Finalizers(all) if kind == Kind::EtcdCluster => {
            whole(&mut *cluster, name)?.metadata.finalizers = Some(all)
        }
        Edit::Finalizers(all) => view!(objects.members, name).finalizers = all,
        Edit::MemberSpec(pair) => {
            let (member, [_, spec]) = (view!(objects.members, name), *pair);
            (member.spec, member.generation) = (spec, member.generation + 1);
        }
        Edit::MemberStatus(pair) => [_, view!(objects.members, name).status] = *pair,
        Edit::ClusterStatus(pair) => whole(&mut *cluster, name)?.status = pair.into_iter().last(),
        Edit::RecoveryStatus(pair) => {
            whole(&mut objects.recoveries, name)?.status = pair.into_iter().last()
        }
        Edit::DefragStatus(pair) => {
            whole(&mut objects.defrags, name)?.status = pair.into_iter().last()
        }
        Edit::DefragPolicyStatus(pair) => {
            whole(&mut objects.defrag_policies, name)?.status = pair.into_iter().last()
        }
        Edit::UserStatus(pair) => whole(&mut objects.users, name)?.status = pair.into_iter().last(),
        end @ Edit::RecoveryEnd(_) => {
            let patch = plan::patch::merge_patch(target, &[end]);
            let text = patch["metadata"]["annotations"][names::END_ANNOTATION].as_str();
            let pair = (names::END_ANNOTATION, text.map(Into::into));
            annotate(whole(&mut objects.recoveries, name)?.meta_mut(), vec![pair]);
        }
        Edit::Seal(_, at) => view!(objects.pods, name).seal = Seal::Since(at),
        Edit::StartTasks(tasks) => view!(objects.pods, name).start_tasks = Some(tasks),
        Edit::Evictable(on) => view!(objects.pods, name).is_evictable = on,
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
        Edit::Service(_, service) => *whole(&mut objects.services, name)? = *service,
        Edit::NetworkPolicy(_, policy) => *whole(&mut objects.network_policies, name)? = *policy,
        Edit::Budget(_, budget) => *whole(&mut objects.budgets, name)? = *budget,
    }
    match view_meta(objects, kind, name) {
        Some(meta) => meta.version = version,
        None => whole_meta(cluster, objects, kind, name)?.resource_version = Some(version),
    }
    Some(())
}
