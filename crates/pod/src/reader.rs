//! The Pod through which `kubectl etcd` reads a store, so that the laptop needs no way into it.

use api::{EtcdCluster, Restore, Template, names};
use backup::env;
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::ResourceExt;

use crate::backups::{AGENT_CONTAINER, SCRATCH_VOLUME, agent_resources, pod_metadata};
use crate::etcd::DATA_DIR;
use crate::hardening::{container, empty_volume, literal, mount, pod_spec};
use crate::metadata::map;
use crate::{Route, Site, inherit, store, template};

/// By it, the plugin finds those that an earlier run could not delete.
pub const READER_LABEL: &str = "etcd-operator.cozystack.io/reader";

pub struct Reader<'a> {
    pub name: String,
    pub from: &'a Restore,
    /// The cluster whose agents' surroundings it takes, if there still is one.
    pub cluster: Option<&'a EtcdCluster>,
    pub image: &'a str,
    pub site: &'a Site,
}

impl Reader<'_> {
    pub fn build(self) -> Pod {
        let settings = self
            .cluster
            .map(|it| it.spec.settings.clone())
            .unwrap_or_default();
        let backup = self.cluster.and_then(|it| it.spec.backup.as_ref());
        let own = backup.filter(|_| Route::of(self.from, backup).is_some());
        let own = own.map_or(Template::default(), |it| it.pod_template.clone());
        let source = self.from.source.clone().unwrap_or_default();
        let mut spec = PodSpec {
            restart_policy: Some("Never".into()),
            ..pod_spec(self.site, &settings.image_pull_secrets)
        };
        let mut agent = Container {
            env: Some(vec![literal(env::DATA_DIR, DATA_DIR)]),
            volume_mounts: Some(vec![mount(SCRATCH_VOLUME, DATA_DIR)]),
            resources: Some(agent_resources()),
            ..container(
                AGENT_CONTAINER,
                self.image,
                vec!["/manager".into(), "idle".into()],
            )
        };
        if !template::sets_resources(&own, AGENT_CONTAINER) {
            inherit::cpu_limit(&settings, &mut agent);
        }
        store::read_from(&mut spec, &mut agent, self.from);
        spec.containers = vec![agent];
        let whole = inherit::for_agent(&settings, &own, &source);
        let mut spec = template::apply_to_pod(spec, &whole.spec);
        store::use_account(&mut spec, Some(&source));
        // The template's may be a claim, which a drill is using.
        let volumes = spec.volumes.get_or_insert_default();
        volumes.retain(|it| it.name != SCRATCH_VOLUME);
        volumes.push(empty_volume(SCRATCH_VOLUME));

        let mut labels = map([(READER_LABEL, "true")]);
        // The backups' network policy then lets it out.
        labels.extend(
            self.cluster
                .map(|it| (names::BACKUP_LABEL.into(), it.name_any())),
        );
        let mut metadata = pod_metadata(&whole, labels);
        store::ask_for_identity(&mut metadata, Some(&source));
        metadata.name = Some(self.name);
        Pod {
            metadata,
            spec: Some(spec),
            status: None,
        }
    }
}
