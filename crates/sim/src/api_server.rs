//! The API server, with its preconditions, finalizers and disruption budgets, and the garbage collector.

use std::sync::Arc;

use api::{EtcdRecovery, EtcdUser, names};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use plan::{
    CertificateView, Edit, Kind, MemberView, Meta, Object, PodView, Seal, Target, VolumeView,
};

use crate::kubelet::{BAD_SNAPSHOT_COUNT, GRACE_SECONDS};
use crate::replay::Program;
use crate::world::{Sabotage, Sandbox, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    Conflict,
    NotYet,
    Refused,
}

fn take<T: Clone>(list: &mut [Arc<T>], is_it: impl Fn(&T) -> bool) -> Option<&mut T> {
    list.iter_mut().find(|item| is_it(item)).map(Arc::make_mut)
}

impl World {
    pub fn stamp(&mut self, meta: &mut ObjectMeta) {
        meta.resource_version = Some(self.next_version());
        meta.uid = Some(format!("uid{:05}", self.version));
        meta.creation_timestamp = Some(Time(self.now()));
        meta.generation = Some(1);
    }

    /// The object as a write must name it to succeed.
    pub fn current(&self, kind: Kind, name: &str) -> Option<Target> {
        let target = |uid: &str, version: &str| Target {
            kind,
            name: name.into(),
            uid: uid.into(),
            version: version.into(),
        };
        let view = |meta: &Meta| (meta.name == name).then(|| target(&meta.uid, &meta.version));
        let whole = |meta: &ObjectMeta| {
            meta.name.as_ref().filter(|own| *own == name)?;
            Some(target(meta.uid.as_ref()?, meta.resource_version.as_ref()?))
        };
        let objects = &self.objects;
        match kind {
            Kind::EtcdCluster => whole(&self.cluster.as_ref()?.metadata),
            Kind::EtcdRecovery => objects.recoveries.iter().find_map(|it| whole(&it.metadata)),
            Kind::Service => objects.services.iter().find_map(|it| whole(&it.metadata)),
            Kind::PodDisruptionBudget => objects.budgets.iter().find_map(|it| whole(&it.metadata)),
            Kind::EtcdMember => objects.members.iter().find_map(|it| view(&it.meta)),
            Kind::PersistentVolumeClaim => objects.volumes.iter().find_map(|it| view(&it.meta)),
            Kind::Pod => objects
                .pods
                .iter()
                .map(|it| &it.meta)
                .chain(objects.agents.iter().map(|it| &it.pod.meta))
                .find_map(view),
            Kind::EtcdSnapshot => objects.snapshots.iter().find_map(|it| view(&it.meta)),
            Kind::Secret => objects.secrets.iter().find_map(|it| view(&it.meta)),
            Kind::Certificate => objects
                .certificates
                .iter()
                .flatten()
                .find_map(|it| view(&it.meta)),
            Kind::EtcdDefrag => objects.defrags.iter().find_map(|it| whole(&it.metadata)),
            Kind::EtcdUser => objects.users.iter().find_map(|it| whole(&it.metadata)),
        }
    }

    pub fn create(&mut self, object: &Object) -> Result<(), Rejection> {
        let (kind, meta) = object.kind_and_metadata();
        if self
            .current(kind, meta.name.as_deref().unwrap_or_default())
            .is_some()
        {
            return Err(Rejection::Refused);
        }
        match object.clone() {
            Object::Member(mut member) => {
                self.stamp(&mut member.metadata);
                self.objects
                    .members
                    .push(Arc::new(MemberView::from(&*member)));
            }
            Object::Volume(mut claim) => {
                self.stamp(&mut claim.metadata);
                self.objects
                    .volumes
                    .push(Arc::new(VolumeView::from(&*claim)));
            }
            Object::Pod(mut pod) => {
                self.stamp(&mut pod.metadata);
                match pod
                    .metadata
                    .labels
                    .iter()
                    .any(|it| it.contains_key(names::BACKUP_LABEL))
                {
                    true => self.objects.agents.push(Arc::new((&*pod).into())),
                    false => self.create_pod(&pod),
                }
            }
            Object::Snapshot(mut snapshot) => {
                self.stamp(&mut snapshot.metadata);
                self.objects.snapshots.push(Arc::new((&*snapshot).into()));
            }
            Object::Recovery(mut recovery) => {
                self.stamp(&mut recovery.metadata);
                self.objects.recoveries.push(recovery.into());
            }
            Object::Service(mut service) => {
                self.stamp(&mut service.metadata);
                self.objects.services.push(service.into());
            }
            Object::Defrag(mut defrag) => {
                self.stamp(&mut defrag.metadata);
                self.objects.defrags.push(defrag.into());
            }
            Object::Certificate(parts) => {
                let (mut metadata, spec) = *parts;
                self.stamp(&mut metadata);
                let view = CertificateView::new(&metadata, &serde_json::json!({"spec": spec}));
                self.objects
                    .certificates
                    .get_or_insert_default()
                    .push(view.into());
            }
            Object::Budget(mut budget) => {
                self.stamp(&mut budget.metadata);
                self.objects.budgets.push(budget.into());
            }
        }
        Ok(())
    }

    fn create_pod(&mut self, pod: &Pod) {
        let view = PodView::from(pod);
        let spec = pod.spec.iter();
        let volumes = spec.clone().flat_map(|spec| spec.volumes.iter().flatten());
        let tag = spec.clone().find_map(|spec| {
            api::Version::parse(spec.containers[0].image.as_ref()?.rsplit(':').next()?)
        });
        let mut flags = spec.flat_map(|spec| spec.containers[0].command.iter().flatten());
        let bad_flag = format!("--snapshot-count={BAD_SNAPSHOT_COUNT}");
        let sandbox = Sandbox {
            name: view.meta.name.clone(),
            node: None,
            claims: volumes
                .filter_map(|volume| {
                    Some(volume.persistent_volume_claim.as_ref()?.claim_name.clone())
                })
                .collect(),
            disk: view.meta.uid.clone(),
            told: view.meta.identity().cloned(),
            has_seal_patch: false,
            sees_gate_open: view.seal == Seal::FromBirth,
            is_misconfigured: flags.any(|flag| *flag == bad_flag),
            restores: view.restore_digest.is_some(),
            version: tag.unwrap_or(api::Version(0, 0, 0)),
            program: Program::new(tag.map_or((0, 0), api::Version::minor), view.snapshot_count),
            trust: view.trust.clone(),
            mounted: None,
            came_late: false,
            process: None,
            crashes: 0,
            next_start: 0,
        };
        self.sandboxes.insert(view.meta.uid.clone(), sandbox);
        self.objects.pods.push(Arc::new(view));
    }

    /// Every caller writes to what this returns, so the resource version moves on.
    fn meta_mut(&mut self, kind: Kind, name: &str) -> Option<&mut Meta> {
        let version = self.next_version();
        let objects = &mut self.objects;
        let meta = match kind {
            Kind::EtcdMember => &mut take(&mut objects.members, |it| it.meta.name == name)?.meta,
            Kind::PersistentVolumeClaim => {
                &mut take(&mut objects.volumes, |it| it.meta.name == name)?.meta
            }
            Kind::Pod => &mut take(&mut objects.pods, |it| it.meta.name == name)?.meta,
            Kind::Secret => &mut take(&mut objects.secrets, |it| it.meta.name == name)?.meta,
            Kind::Certificate => {
                &mut take(objects.certificates.as_mut()?, |it| it.meta.name == name)?.meta
            }
            _ => return None,
        };
        meta.version = version;
        Some(meta)
    }

    pub fn pod_mut(&mut self, name: &str) -> Option<&mut PodView> {
        self.meta_mut(Kind::Pod, name)?;
        take(&mut self.objects.pods, |it| it.meta.name == name)
    }

    pub fn volume_mut(&mut self, name: &str) -> Option<&mut VolumeView> {
        self.meta_mut(Kind::PersistentVolumeClaim, name)?;
        take(&mut self.objects.volumes, |it| it.meta.name == name)
    }

    pub fn member_mut(&mut self, name: &str) -> Option<&mut MemberView> {
        self.meta_mut(Kind::EtcdMember, name)?;
        take(&mut self.objects.members, |it| it.meta.name == name)
    }

    pub fn cluster_mut(&mut self) -> Option<&mut api::EtcdCluster> {
        let version = self.next_version();
        let cluster = Arc::make_mut(self.cluster.as_mut()?);
        cluster.metadata.resource_version = Some(version);
        Some(cluster)
    }

    pub fn recovery_mut(&mut self, name: &str) -> Option<&mut EtcdRecovery> {
        let version = self.next_version();
        let recovery = take(&mut self.objects.recoveries, |it| {
            it.metadata.name.as_deref() == Some(name)
        })?;
        recovery.metadata.resource_version = Some(version);
        Some(recovery)
    }

    pub fn user_mut(&mut self, name: &str) -> Option<&mut EtcdUser> {
        let version = self.next_version();
        let user = take(&mut self.objects.users, |it| {
            it.metadata.name.as_deref() == Some(name)
        })?;
        user.metadata.resource_version = Some(version);
        Some(user)
    }

    pub fn edit(&mut self, target: &Target, edits: &[Edit]) -> Result<(), Rejection> {
        if self.current(target.kind, &target.name).as_ref() != Some(target) {
            return Err(Rejection::Conflict);
        }
        for edit in edits {
            self.apply(target, edit.clone())
                .expect("an edit that does not fit its target");
        }
        Ok(())
    }

    fn apply(&mut self, target: &Target, edit: Edit) -> Option<()> {
        let Target { kind, name, .. } = target;
        match edit {
            Edit::Identity(identity) => {
                self.meta_mut(*kind, name)?.identity = Some(Ok(*identity));
                if let Some(sandbox) = self.sandboxes.get_mut(&target.uid) {
                    sandbox.has_seal_patch = false;
                }
            }
            Edit::Labels(_) => self.meta_mut(*kind, name)?.has_labels = true,
            Edit::Extra(_, extra) => self.meta_mut(*kind, name)?.extra = extra,
            Edit::Owners(owners) => self.meta_mut(*kind, name)?.owners = owners,
            Edit::Annotations(pairs) if *kind == Kind::EtcdCluster => self.annotate(pairs)?,
            Edit::Annotations(_) => _ = self.meta_mut(*kind, name)?,
            Edit::Trust(tls) => {
                let trust = &mut self.pod_mut(name)?.trust;
                trust.client = tls.client_authorities.as_deref().map(tls::fingerprints);
                trust.peer = tls.peer_authorities.as_deref().map(tls::fingerprints);
            }
            Edit::Finalizers(finalizers) if *kind == Kind::EtcdCluster => {
                let meta = &mut self.cluster_mut()?.metadata;
                let is_gone = finalizers.is_empty() && meta.deletion_timestamp.is_some();
                meta.finalizers = Some(finalizers);
                self.cluster.take_if(|_| is_gone);
            }
            Edit::Finalizers(finalizers) => self.member_mut(name)?.finalizers = finalizers,
            Edit::Seal(_, at) => {
                self.pod_mut(name)?.seal = Seal::Since(at);
                self.sandboxes.get_mut(&target.uid)?.has_seal_patch = true;
            }
            Edit::Voter(on) => self.pod_mut(name)?.voter = on,
            Edit::Serving(on) => self.pod_mut(name)?.serving = on,
            Edit::Size(size) => {
                let volume = self.volume_mut(name)?;
                (volume.requested_bytes, volume.capacity_bytes) =
                    (api::bytes(&size)?, api::bytes(&size));
            }
            Edit::Claim(claim) => self.annotate(vec![(
                names::CLAIM_ANNOTATION,
                claim.map(|it| it.annotation()),
            )])?,
            Edit::MemberSpec(pair) => {
                let (member, [_, spec]) = (self.member_mut(name)?, *pair);
                (member.spec, member.generation) = (spec, member.generation + 1);
            }
            Edit::MemberStatus(pair) => [_, self.member_mut(name)?.status] = *pair,
            Edit::ClusterStatus(pair) => self.cluster_mut()?.status = pair.into_iter().last(),
            Edit::RecoveryStatus(pair) => self.recovery_mut(name)?.status = pair.into_iter().last(),
            Edit::RecoveryEnd(end) => {
                let patch = plan::patch::merge_patch(target, &[Edit::RecoveryEnd(end)]);
                let text = patch["metadata"]["annotations"][names::END_ANNOTATION].as_str()?;
                self.recovery_mut(name)?.metadata.annotations =
                    Some([(names::END_ANNOTATION.into(), text.into())].into());
            }
            Edit::DefragStatus(pair) => {
                let version = self.next_version();
                let defrag = take(&mut self.objects.defrags, |it| {
                    it.metadata.name.as_ref() == Some(name)
                })?;
                (defrag.metadata.resource_version, defrag.status) =
                    (Some(version), pair.into_iter().last());
            }
            Edit::UserStatus(pair) => self.user_mut(name)?.status = pair.into_iter().last(),
            Edit::Renewed(mark) => self.pod_mut(name)?.renewed = Some(mark),
            Edit::CertificateSpec(spec) => {
                self.meta_mut(*kind, name)?;
                let certificate = take(self.objects.certificates.as_mut()?, |it| {
                    it.meta.name == *name
                })?;
                (certificate.spec, certificate.unready) = (spec, Some("issuing".into()));
            }
            Edit::Service(_, mut service) => {
                service.metadata.resource_version = Some(self.next_version());
                *take(&mut self.objects.services, |it| {
                    it.metadata.name.as_ref() == Some(name)
                })? = *service;
            }
            Edit::Budget(_, mut budget) => {
                budget.metadata.resource_version = Some(self.next_version());
                self.objects.budgets = vec![budget.into()];
            }
        }
        Some(())
    }

    pub fn annotate(&mut self, pairs: Vec<(&str, Option<String>)>) -> Option<()> {
        let annotations = self
            .cluster_mut()?
            .metadata
            .annotations
            .get_or_insert_default();
        for (key, value) in pairs {
            annotations.remove(key);
            annotations.extend(value.map(|value| (key.into(), value)));
        }
        Some(())
    }

    pub fn check_deletion(&self, target: &Target) -> Result<(), Rejection> {
        let current = self
            .current(target.kind, &target.name)
            .ok_or(Rejection::Conflict)?;
        let passes = current == *target || self.sabotage == Some(Sabotage::DeletePreconditions);
        if passes {
            Ok(())
        } else {
            Err(Rejection::Conflict)
        }
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        let grace_ends = k8s_openapi::jiff::Timestamp::constant(self.seconds + GRACE_SECONDS, 0);
        let is_other = |meta: &ObjectMeta| meta.name.as_deref() != Some(name);
        match kind {
            Kind::EtcdCluster => {
                let now = Time(self.now());
                self.cluster.take_if(|it| !it.is_held_back());
                self.cluster_mut()
                    .into_iter()
                    .for_each(|it| it.metadata.deletion_timestamp = Some(now.clone()));
            }
            Kind::EtcdRecovery => self.objects.recoveries.retain(|it| is_other(&it.metadata)),
            Kind::Service => self.objects.services.retain(|it| is_other(&it.metadata)),
            Kind::PodDisruptionBudget => self.objects.budgets.clear(),
            Kind::EtcdDefrag => self.objects.defrags.retain(|it| is_other(&it.metadata)),
            Kind::EtcdUser => self.objects.users.retain(|it| is_other(&it.metadata)),
            Kind::EtcdSnapshot => self.objects.snapshots.retain(|it| it.meta.name != name),
            Kind::Pod if self.pod(name).is_none() => {
                self.objects.agents.retain(|it| it.pod.meta.name != name)
            }
            Kind::Secret => self.objects.secrets.retain(|it| it.meta.name != name),
            Kind::Certificate => self
                .objects
                .certificates
                .iter_mut()
                .for_each(|all| all.retain(|it| it.meta.name != name)),
            _ => {
                _ = self
                    .meta_mut(kind, name)
                    .map(|meta| *meta.deleted_at.get_or_insert(grace_ends))
            }
        }
        self.version += 1;
        // A kubelet that hears of it stops etcd at once.
        let nodes = self.nodes;
        let hears = |sandbox: &&mut Sandbox| {
            sandbox
                .node
                .is_some_and(|node| nodes[node] == crate::world::Node::Up)
        };
        if kind == Kind::Pod {
            self.sandboxes
                .values_mut()
                .filter(hears)
                .filter(|it| it.name == name)
                .for_each(|it| it.process = None);
        }
    }

    /// The Pod's object goes, whether or not its kubelet has stopped it.
    pub fn force_delete(&mut self, name: &str) {
        self.objects.pods.retain(|pod| pod.meta.name != name);
        self.version += 1;
    }

    pub fn check_eviction(&self, name: &str) -> Result<(), Rejection> {
        let least = self
            .objects
            .budgets
            .first()
            .and_then(|budget| budget.spec.as_ref()?.min_available.as_ref());
        let (Some(IntOrString::Int(least)), Some(pod)) =
            (least, self.pod(name).filter(|pod| pod.voter))
        else {
            return Ok(());
        };
        let is_healthy = |pod: &PodView| pod.voter && pod.is_ready() && !pod.meta.is_deleting();
        let left = self
            .objects
            .pods
            .iter()
            .filter(|other| is_healthy(other) && other.meta.uid != pod.meta.uid)
            .count();
        if left >= *least as usize {
            Ok(())
        } else {
            Err(Rejection::NotYet)
        }
    }

    /// Deletes what has lost its owner, and lets go of what no finalizer holds.
    pub fn collect_garbage(&mut self) {
        let recoveries = self.objects.recoveries.iter().map(|it| &it.metadata);
        let alive: Vec<_> = recoveries
            .chain(self.cluster.iter().map(|it| &it.metadata))
            .chain(self.objects.users.iter().map(|it| &it.metadata))
            .filter_map(|it| it.uid.as_ref())
            .chain(self.objects.members.iter().map(|it| &it.meta.uid))
            .collect();
        let is_orphaned =
            |owners: &[OwnerReference]| owners.iter().any(|owner| !alive.contains(&&owner.uid));
        let view = |kind, meta: &Meta| {
            (is_orphaned(&meta.owners) && !meta.is_deleting()).then(|| (kind, meta.name.clone()))
        };
        let whole = |kind, meta: &ObjectMeta| {
            is_orphaned(meta.owner_references.as_ref()?)
                .then(|| meta.name.clone().map(|name| (kind, name)))?
        };
        let objects = &self.objects;
        let mut orphans = Vec::from_iter(
            objects
                .members
                .iter()
                .filter_map(|it| view(Kind::EtcdMember, &it.meta)),
        );
        orphans.extend(
            objects
                .pods
                .iter()
                .filter_map(|it| view(Kind::Pod, &it.meta)),
        );
        orphans.extend(
            objects
                .volumes
                .iter()
                .filter_map(|it| view(Kind::PersistentVolumeClaim, &it.meta)),
        );
        orphans.extend(
            objects
                .services
                .iter()
                .filter_map(|it| whole(Kind::Service, &it.metadata)),
        );
        orphans.extend(
            objects
                .budgets
                .iter()
                .filter_map(|it| whole(Kind::PodDisruptionBudget, &it.metadata)),
        );
        orphans.extend(
            objects
                .secrets
                .iter()
                .filter_map(|it| view(Kind::Secret, &it.meta)),
        );
        orphans.extend(
            objects
                .certificates
                .iter()
                .flatten()
                .filter_map(|it| view(Kind::Certificate, &it.meta)),
        );
        orphans.extend(
            objects
                .defrags
                .iter()
                .filter_map(|it| whole(Kind::EtcdDefrag, &it.metadata)),
        );
        orphans.extend(
            objects
                .snapshots
                .iter()
                .filter_map(|it| view(Kind::EtcdSnapshot, &it.meta)),
        );
        orphans.extend(
            objects
                .agents
                .iter()
                .filter_map(|it| view(Kind::Pod, &it.pod.meta)),
        );
        orphans.extend(
            objects
                .recoveries
                .iter()
                .filter_map(|it| whole(Kind::EtcdRecovery, &it.metadata)),
        );
        for (kind, name) in orphans {
            self.delete(kind, &name);
        }

        let count = self.objects.members.len() + self.objects.volumes.len();
        self.objects
            .members
            .retain(|member| !member.meta.is_deleting() || !member.finalizers.is_empty());
        let (pods, sandboxes, disks) = (&self.objects.pods, &self.sandboxes, &mut self.disks);
        self.objects.volumes.retain(|volume| {
            let uses_it = |sandbox: &Sandbox| {
                sandbox.node.is_some() && sandbox.claims.contains(&volume.meta.name)
            };
            let stays = !volume.meta.is_deleting()
                || pods.iter().any(|pod| uses_it(&sandboxes[&pod.meta.uid]));
            if !stays {
                disks.remove(&volume.meta.uid);
            }
            stays
        });
        self.version += (count - self.objects.members.len() - self.objects.volumes.len()) as u64;
    }
}
