//! The one-shot Pods of an EtcdRecovery.

use api::{EtcdRecovery, names};
use backup::env;
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;

use crate::backups::{agent_resources, pod_metadata};
use crate::etcd::{self, DATA_DIR, DATA_VOLUME};
use crate::hardening::{container, literal, mount, pod_spec};
use crate::member::claim_volume;
use crate::metadata::{controlled_by, map};
use crate::restore::{Source, restore_containers};
use crate::{Images, Member, Route, inherit, placement, store, template};

pub const INSPECT_CONTAINER: &str = "inspect";

pub struct RecoveryTask<'a> {
    pub recovery: &'a EtcdRecovery,
    pub images: &'a Images,
    pub operator_image: &'a str,
    pub backup: Option<&'a api::Backup>,
    /// The member whose volume the task works on.
    pub member: Member<'a>,
}

impl RecoveryTask<'_> {
    /// The same as `inspect`, while the member's Pod on `node` still holds the volume.
    pub fn inspect_on(&self, node: &str) -> Pod {
        let mut pod = self.inspect();
        if let Some(spec) = &mut pod.spec {
            spec.node_name = Some(node.into());
            // The node may have no room for a second Pod as large as the member's.
            for container in &mut spec.containers {
                container.resources = Some(agent_resources());
                inherit::cpu_limit(self.member.settings, container);
            }
        }
        pod
    }

    /// Reports how far the member's log goes.
    pub fn inspect(&self) -> Pod {
        let mut data = mount(DATA_VOLUME, DATA_DIR);
        data.read_only = Some(true);
        let command = vec!["/manager".into(), "inspect-volume".into()];
        let mut spec = self.spec();
        spec.containers = vec![Container {
            env: Some(vec![literal(env::DATA_DIR, &self.member.identity.data_dir)]),
            volume_mounts: Some(vec![data]),
            resources: Some(etcd::resources(self.member.settings.resources.as_ref())),
            ..container(INSPECT_CONTAINER, self.operator_image, command)
        }];
        self.pod(names::inspect_task(self.member.name), spec, None)
    }

    /// Fills the member's volume.
    pub fn restore(&self, source: Source) -> Pod {
        let mut spec = self.spec();
        let etcd_image = etcd::image(self.images, self.member.settings);
        let [install, mut restore] = restore_containers(
            &mut spec,
            &self.member,
            source,
            [self.operator_image, &etcd_image],
        );
        let peers = &self.member.identity.peers;
        restore
            .env
            .get_or_insert_default()
            .push(literal(env::INITIAL_CLUSTER, peers));
        spec.init_containers = Some(vec![install]);
        spec.containers = vec![restore];
        // This Pod decides where the new volume is, and the member must be able to follow.
        spec.affinity = placement::demands(self.member.settings).affinity;
        spec.affinity
            .iter_mut()
            .for_each(|it| it.pod_anti_affinity = None);
        let route = match source {
            Source::Backup(from) => Route::of(from, self.backup),
            Source::Survivor { .. } => None,
        };
        let mut pod = self.pod(names::restore_task(self.member.name), spec, route);
        if let (Source::Backup(from), Some(spec)) = (source, &mut pod.spec) {
            store::use_account(spec, from.source.as_ref());
            store::ask_for_identity(&mut pod.metadata, from.source.as_ref());
        }
        pod
    }

    fn spec(&self) -> PodSpec {
        PodSpec {
            restart_policy: Some("Never".into()),
            volumes: Some(vec![claim_volume(
                DATA_VOLUME,
                &names::volume(self.member.name),
            )]),
            ..pod_spec(self.member.site, &self.member.settings.image_pull_secrets)
        }
    }

    fn pod(&self, name: String, spec: PodSpec, route: Option<Route>) -> Pod {
        let (parent, uid) = (self.member.parent, self.recovery.uid().unwrap_or_default());
        let mut inherited = inherit::for_task(self.member.settings);
        let mut spec = template::apply_to_pod(spec, &inherited.spec);
        if let Some(route) = route {
            spec = template::apply_to_pod(spec, &route.for_task());
            route.add_to_metadata(&mut inherited.metadata);
        }
        let labels = map([
            (names::CLUSTER_LABEL, parent.name),
            (names::RECOVERY_LABEL, &uid),
        ]);
        let metadata = ObjectMeta {
            name: Some(name),
            namespace: Some(parent.namespace.into()),
            owner_references: Some(vec![controlled_by::<EtcdRecovery>(
                &self.recovery.name_any(),
                &uid,
            )]),
            ..pod_metadata(&inherited, labels)
        };
        Pod {
            metadata,
            spec: Some(spec),
            status: None,
        }
    }
}
