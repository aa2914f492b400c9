//! Pods that read a store for someone: that of `kubectl etcd`, so that the laptop needs no way into
//! the store, and those of an EtcdKeyRestore.

use api::{EtcdCluster, EtcdClusterSpec, EtcdKeyRestore, Restore, Template, names};
use backup::env;
use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{Container, EnvVar, Pod, PodSpec, PodTemplateSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;

use crate::backups::{
    AGENT_CONTAINER, SCRATCH_VOLUME, admit, agent_resources, fail_on_permanent_errors, pod_metadata,
};
use crate::etcd::DATA_DIR;
use crate::hardening::{container, empty_volume, literal, mount, pod_spec};
use crate::metadata::{Map, controlled_by, map};
use crate::store::optional;
use crate::{Route, Site, inherit, store, template};

/// By it, the plugin finds those that an earlier run could not delete.
pub const READER_LABEL: &str = "etcd-operator.cozystack.io/reader";

/// The way into a serving cluster, as root.
pub struct EtcdAccess {
    pub endpoints: Vec<String>,
    /// As far as the members have taken it up.
    pub spec: EtcdClusterSpec,
}

pub struct Reader<'a> {
    pub from: &'a Restore,
    /// The cluster whose agents' surroundings it takes, if there still is one.
    pub cluster: Option<&'a EtcdCluster>,
    /// To that cluster.
    pub access: Option<&'a EtcdAccess>,
    pub image: &'a str,
    pub site: &'a Site,
}

impl Reader<'_> {
    /// It does nothing until a command is run in it.
    pub fn idle(&self, name: String) -> Pod {
        let (metadata, spec) = self.parts("idle", Vec::new(), map([(READER_LABEL, "true")]));
        Pod {
            metadata: ObjectMeta {
                name: Some(name),
                ..metadata
            },
            spec: Some(spec),
            status: None,
        }
    }

    /// Without `revision_before` it writes nothing.
    pub fn undo(&self, name: String, object: &EtcdKeyRestore, revision_before: Option<i64>) -> Job {
        let (asked, uid) = (&object.spec, object.uid().unwrap_or_default());
        let variables = [
            optional(env::CLUSTER_ID, api::Id::typed(&asked.cluster_id)),
            optional(env::UNDO_PREFIX, Some(&asked.prefix)),
            optional(env::UNDO_TO_PREFIX, Some(&asked.to_prefix)),
            optional(env::UNDO_MODE, asked.mode),
            optional(env::UNDO_DRY_RUN, asked.dry_run.then_some(true)),
            optional(env::UNDO_REVISION_BEFORE, revision_before),
        ];
        let labels = map([(names::KEY_RESTORE_LABEL, &uid)]);
        let (metadata, spec) = self.parts(
            "undo",
            variables.into_iter().flatten().collect(),
            labels.clone(),
        );
        Job {
            metadata: ObjectMeta {
                name: Some(name),
                namespace: object.namespace(),
                labels: Some(labels),
                owner_references: Some(vec![controlled_by::<EtcdKeyRestore>(
                    &object.name_any(),
                    &uid,
                )]),
                ..ObjectMeta::default()
            },
            spec: Some(JobSpec {
                backoff_limit: Some(6),
                pod_failure_policy: Some(fail_on_permanent_errors()),
                template: PodTemplateSpec {
                    metadata: Some(metadata),
                    spec: Some(spec),
                },
                ..JobSpec::default()
            }),
            status: None,
        }
    }

    fn parts(
        &self,
        subcommand: &str,
        mut variables: Vec<EnvVar>,
        mut labels: Map,
    ) -> (ObjectMeta, PodSpec) {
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
        variables.push(literal(env::DATA_DIR, DATA_DIR));
        variables.extend(optional(
            env::ENDPOINTS,
            self.access.map(|it| it.endpoints.join(",")),
        ));
        let mut agent = Container {
            env: Some(variables),
            volume_mounts: Some(vec![mount(SCRATCH_VOLUME, DATA_DIR)]),
            resources: Some(agent_resources()),
            ..container(
                AGENT_CONTAINER,
                self.image,
                vec!["/manager".into(), subcommand.into()],
            )
        };
        if !template::sets_resources(&own, AGENT_CONTAINER) {
            inherit::cpu_limit(&settings, &mut agent);
        }
        store::read_from(&mut spec, &mut agent, self.from);
        if let Some((access, cluster)) = self.access.zip(self.cluster) {
            admit(&mut spec, &mut agent, &cluster.name_any(), &access.spec);
        }
        spec.containers = vec![agent];
        let whole = inherit::for_agent(&settings, &own, &source);
        let mut spec = template::apply_to_pod(spec, &whole.spec);
        store::use_account(&mut spec, Some(&source));
        // The template's may be a claim, which a drill is using.
        let volumes = spec.volumes.get_or_insert_default();
        volumes.retain(|it| it.name != SCRATCH_VOLUME);
        volumes.push(empty_volume(SCRATCH_VOLUME));

        // The backups' network policy then lets it out, and into etcd.
        labels.extend(
            self.cluster
                .map(|it| (names::BACKUP_LABEL.into(), it.name_any())),
        );
        let mut metadata = pod_metadata(&whole, labels);
        store::ask_for_identity(&mut metadata, Some(&source));
        (metadata, spec)
    }
}
