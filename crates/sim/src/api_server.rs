//! The API server, with its preconditions, finalizers and disruption budgets, and the garbage
//! collector.

use std::sync::Arc;

use api::{EtcdRecovery, EtcdUser};
use forecast::apply;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use plan::{Edit, Kind, MemberView, Meta, Object, PodView, Seal, Target, VolumeView};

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
            Kind::EtcdDefragPolicy => objects
                .defrag_policies
                .iter()
                .find_map(|it| whole(&it.metadata)),
            Kind::NetworkPolicy => objects
                .network_policies
                .iter()
                .find_map(|it| whole(&it.metadata)),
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
        if let Object::Pod(pod) = object {
            self.admit_pod(pod, false)?;
        }
        let (mut object, before) = (object.clone(), self.objects.pods.len());
        self.stamp(apply::metadata_mut(&mut object));
        apply::create(&mut self.objects, object.clone());
        if let (Object::Pod(pod), Some(view)) = (object, self.objects.pods.get(before).cloned()) {
            self.create_sandbox(&pod, &view);
        }
        Ok(())
    }

    fn create_sandbox(&mut self, pod: &Pod, view: &PodView) {
        let spec = pod.spec.iter();
        let volumes = spec.clone().flat_map(|spec| spec.volumes.iter().flatten());
        let tag = spec.clone().find_map(|spec| {
            api::Version::parse(spec.containers[0].image.as_ref()?.rsplit(':').next()?)
        });
        let first = spec
            .clone()
            .flat_map(|spec| spec.init_containers.iter().flatten());
        let mut variables = first.flat_map(|it| it.env.iter().flatten());
        let mut flags = spec.flat_map(|spec| spec.containers[0].command.iter().flatten());
        let bad_flag = format!("--snapshot-count={BAD_SNAPSHOT_COUNT}");
        let sandbox = Sandbox {
            name: view.meta.name.clone(),
            node: None,
            spec: pod.spec.clone().unwrap_or_default().into(),
            claims: volumes
                .filter_map(|volume| {
                    Some(volume.persistent_volume_claim.as_ref()?.claim_name.clone())
                })
                .collect(),
            disk: view.meta.uid.clone(),
            told: view.meta.identity().cloned(),
            has_seal_patch: false,
            start_tasks: view.start_tasks.unwrap_or_default(),
            sees_gate_open: view.seal == Seal::FromBirth,
            is_misconfigured: flags.any(|flag| *flag == bad_flag),
            restores: view.restore_digest.is_some(),
            follows: variables.any(|it| it.name == backup::env::FOLLOW),
            version: tag.unwrap_or(api::Version(0, 0, 0)),
            program: Program::new(
                tag.map(api::Version::minor).unwrap_or_default(),
                view.snapshot_count,
            ),
            trust: view.trust.clone(),
            mounted: None,
            came_late: false,
            process: None,
            crashes: 0,
            next_start: 0,
        };
        self.sandboxes.insert(view.meta.uid.clone(), sandbox);
    }

    /// Every caller writes to what this returns, so the resource version moves on.
    fn meta_mut(&mut self, kind: Kind, name: &str) -> Option<&mut Meta> {
        let version = self.next_version();
        let meta = apply::view_meta(&mut self.objects, kind, name)?;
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
        if let [Edit::Size(size)] = edits {
            self.admit_size(size)?;
        }
        for edit in edits {
            self.apply(target, edit.clone())
                .expect("an edit that does not fit its target");
        }
        Ok(())
    }

    fn apply(&mut self, target: &Target, edit: Edit) -> Option<()> {
        let version = self.next_version();
        apply::edit(
            &mut self.cluster,
            &mut self.objects,
            target,
            edit.clone(),
            version,
        )?;
        // What others do about it at once.
        let is_named = |meta: &Meta| meta.name == target.name;
        match (edit, self.sandboxes.get_mut(&target.uid)) {
            (Edit::Identity(_), Some(sandbox)) => sandbox.has_seal_patch = false,
            (Edit::Seal(..), sandbox) => sandbox?.has_seal_patch = true,
            (Edit::Size(size), _) => {
                take(&mut self.objects.volumes, |it| is_named(&it.meta))?.capacity_bytes =
                    api::bytes(&size)
            }
            (Edit::CertificateSpec(_), _) => {
                take(self.objects.certificates.as_mut()?, |it| is_named(&it.meta))?.unready =
                    Some("issuing".into())
            }
            (Edit::Finalizers(left), _) if target.kind == Kind::EtcdCluster && left.is_empty() => {
                self.cluster
                    .take_if(|it| it.metadata.deletion_timestamp.is_some());
            }
            _ => {}
        }
        Some(())
    }

    pub fn annotate(&mut self, pairs: Vec<(&str, Option<String>)>) -> Option<()> {
        apply::annotate(&mut self.cluster_mut()?.metadata, pairs);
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
        match kind {
            Kind::EtcdCluster => {
                let now = Time(self.now());
                self.cluster.take_if(|it| !it.is_held_back());
                self.cluster_mut()
                    .into_iter()
                    .for_each(|it| it.metadata.deletion_timestamp = Some(now.clone()));
            }
            Kind::Pod if self.pod(name).is_none() => apply::remove(&mut self.objects, kind, name),
            Kind::Pod | Kind::EtcdMember | Kind::PersistentVolumeClaim => {
                _ = self
                    .meta_mut(kind, name)
                    .map(|meta| *meta.deleted_at.get_or_insert(grace_ends))
            }
            _ => apply::remove(&mut self.objects, kind, name),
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
            .chain(self.objects.defrag_policies.iter().map(|it| &it.metadata))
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
        let policies = objects.network_policies.iter();
        orphans.extend(policies.filter_map(|it| whole(Kind::NetworkPolicy, &it.metadata)));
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
