//! The Pods that back a cluster up: a snapshot's Job, the change log and the drill.

use api::{
    Backup, Compression, Continuous, Encryption, EtcdClusterSpec, EtcdSnapshot, Id, LocalRef,
    Location, MemberSettings, Restore, RestoreTarget, Retention, Template, names,
};
use backup::env;
use k8s_openapi::api::batch::v1::{
    Job, JobSpec, PodFailurePolicy, PodFailurePolicyOnExitCodesRequirement, PodFailurePolicyRule,
};
use k8s_openapi::api::core::v1::{
    Container, EnvVar, HTTPGetAction, Pod, PodSpec, PodTemplateSpec, Probe, ResourceRequirements,
    Toleration,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;

use crate::etcd::{self, DATA_DIR, requests};
use crate::hardening::{container, empty_volume, from_secret, literal, mount, pod_spec};
use crate::metadata::{Map, annotate, annotation, controlled_by, map};
use crate::restore::in_etcd_image;
use crate::store::{self, Access, optional};
use crate::tls::{self, Slot};
use crate::{Images, Parent, Site, inherit, template};

pub const AGENT_CONTAINER: &str = "snapshot-agent";
pub const DRILL_SECONDS: i64 = 12 * 3600;
const HEALTH_PORT: i32 = 8081;
const SPOOL_VOLUME: &str = "log-spool";
const SPOOL_DIR: &str = "/var/spool/change-log";
pub(crate) const SCRATCH_VOLUME: &str = "scratch";

/// Whose data a backup holds.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub id: Option<Id>,
    pub ancestors: Vec<Id>,
}

/// Where and how an agent stores what it reads from etcd.
pub struct Storing<'a> {
    pub destination: Location,
    /// The destination is a backup folder.
    pub in_folder: bool,
    pub compression: Option<Compression>,
    pub encryption: Option<&'a Encryption>,
    /// Set for what a schedule asks for.
    pub retention: Option<Retention>,
    /// It is only to keep replays short.
    pub is_extra: bool,
    pub template: &'a Template,
    pub history: History,
}

impl Storing<'_> {
    fn variables(&self) -> impl Iterator<Item = EnvVar> {
        let recipients = self
            .encryption
            .map(|it| Vec::from_iter(it.recipients.iter().map(|key| key.trim())).join(","));
        let retention = self.retention.as_ref();
        let max_age = retention.and_then(|it| api::parse_duration(it.max_age.as_ref()?));
        let ancestors = Vec::from_iter(self.history.ancestors.iter().map(Id::to_string));
        let variables = [
            optional(env::CLUSTER_ID, self.history.id),
            optional(env::ANCESTOR_IDS, Some(ancestors.join(","))),
            optional(env::IN_FOLDER, self.in_folder.then_some(true)),
            optional(env::COMPRESSION, self.compression),
            optional(env::RECIPIENTS, recipients),
            optional(env::SCHEDULED, retention.map(|_| true)),
            optional(env::EXTRA, self.is_extra.then_some(true)),
            optional(env::KEEP_COUNT, retention.and_then(|it| it.count)),
            optional(env::KEEP_SECONDS, max_age.map(|it| it.as_secs())),
        ];
        variables.into_iter().flatten()
    }

    fn full_template(&self, cluster: &EtcdClusterSpec) -> Template {
        inherit::for_agent(&cluster.settings, self.template, &self.destination)
    }

    /// The spec of a Pod that runs `agent`, with its ways into etcd and into the store.
    fn pod_spec(
        &self,
        mut spec: PodSpec,
        mut agent: Container,
        name: &str,
        cluster: &EtcdClusterSpec,
    ) -> PodSpec {
        agent.resources = Some(agent_resources());
        // A limit beside the template's own request could be below that request.
        if !template::sets_resources(self.template, AGENT_CONTAINER) {
            inherit::cpu_limit(&cluster.settings, &mut agent);
        }
        agent.env.get_or_insert_default().extend(self.variables());
        store::connect(&mut spec, &mut agent, &self.destination, Access::Write);
        admit(&mut spec, &mut agent, name, cluster);
        spec.containers = vec![agent];
        let mut spec = template::apply_to_pod(spec, &self.full_template(cluster).spec);
        store::use_account(&mut spec, Some(&self.destination));
        // It is the drill's, and only one node at a time may be able to mount it.
        let mut mounts = spec
            .containers
            .iter()
            .chain(spec.init_containers.iter().flatten())
            .flat_map(|it| it.volume_mounts.iter().flatten());
        if !mounts.any(|it| it.name == SCRATCH_VOLUME)
            && let Some(volumes) = &mut spec.volumes
        {
            volumes.retain(|it| it.name != SCRATCH_VOLUME);
        }
        spec
    }
}

pub(crate) fn agent_resources() -> ResourceRequirements {
    let mut resources = requests("50m", "64Mi");
    resources.limits = Some([("memory".into(), Quantity("256Mi".into()))].into());
    resources
}

/// Gives the agent what the operator itself gets into etcd with.
pub(crate) fn admit(
    spec: &mut PodSpec,
    agent: &mut Container,
    name: &str,
    cluster: &EtcdClusterSpec,
) {
    let mut variables = Vec::new();
    if let Some(client) = cluster.client_tls() {
        let authorities = tls::from_secret(name, vec![tls::item(tls::CLIENT_BUNDLE, "ca.crt")]);
        tls::project(
            spec,
            agent,
            "etcd-ca",
            "/etc/etcd/pki/ca",
            vec![authorities],
        );
        variables.push(literal(env::CA_PATH, "/etc/etcd/pki/ca/ca.crt"));
        // Members may still be asking for one after the spec has stopped.
        if client.requires_certificates() || client.managed.is_some() {
            let identity = tls::from_secret(name, Slot::Operator.files("tls"));
            tls::project(
                spec,
                agent,
                "etcd-client",
                "/etc/etcd/pki/client",
                vec![identity],
            );
            variables.push(literal(env::CERT_PATH, "/etc/etcd/pki/client/tls.crt"));
            variables.push(literal(env::KEY_PATH, "/etc/etcd/pki/client/tls.key"));
        }
    }
    if cluster.root_secret().is_some() {
        let passwords = LocalRef {
            name: names::passwords_secret(name),
        };
        variables.push(literal(env::USERNAME, "root"));
        variables.push(from_secret(env::PASSWORD, &passwords, "password"));
    }
    agent.env.get_or_insert_default().extend(variables);
}

/// A template's labels and annotations, but for keys like the operator's, and then our own labels.
pub(crate) fn pod_metadata(template: &Template, labels: Map) -> ObjectMeta {
    let allowed = |asked: &Map| {
        let mut kept = asked.clone();
        kept.retain(|key, _| !key.starts_with(names::PREFIX));
        kept
    };
    ObjectMeta {
        labels: Some(
            allowed(&template.metadata.labels)
                .into_iter()
                .chain(labels)
                .collect(),
        ),
        annotations: Some(allowed(&template.metadata.annotations)),
        ..ObjectMeta::default()
    }
}

pub struct SnapshotJob<'a> {
    pub snapshot: &'a EtcdSnapshot,
    pub image: &'a str,
    pub site: &'a Site,
    /// The members to take it from, in order of preference.
    pub endpoints: &'a [String],
    pub cluster: &'a EtcdClusterSpec,
    pub storing: Storing<'a>,
}

impl SnapshotJob<'_> {
    pub fn build(&self) -> Job {
        let (name, uid) = (
            self.snapshot.name_any(),
            self.snapshot.uid().unwrap_or_default(),
        );
        let cluster = &self.snapshot.spec.cluster_ref.name;
        let spec = PodSpec {
            restart_policy: Some("Never".into()),
            ..pod_spec(self.site, &self.cluster.settings.image_pull_secrets)
        };
        let agent = Container {
            env: Some(vec![
                literal(env::SNAPSHOT_NAME, &name),
                literal(env::SNAPSHOT_UID, &uid),
                literal(env::ENDPOINTS, &self.endpoints.join(",")),
            ]),
            ..container(
                AGENT_CONTAINER,
                self.image,
                vec!["/manager".into(), "snapshot".into()],
            )
        };
        let generation = self.snapshot.metadata.generation.unwrap_or_default();
        let labels = map([
            (names::CLUSTER_LABEL, cluster),
            (names::SNAPSHOT_LABEL, &uid),
        ]);
        let mut metadata = pod_metadata(&self.storing.full_template(self.cluster), labels.clone());
        store::ask_for_identity(&mut metadata, Some(&self.storing.destination));
        Job {
            metadata: ObjectMeta {
                name: Some(names::snapshot_job(&name)),
                namespace: self.snapshot.namespace(),
                labels: Some(labels),
                annotations: Some(map([(
                    names::GENERATION_ANNOTATION,
                    &generation.to_string(),
                )])),
                owner_references: Some(vec![controlled_by::<EtcdSnapshot>(&name, &uid)]),
                ..ObjectMeta::default()
            },
            spec: Some(JobSpec {
                backoff_limit: Some(3),
                active_deadline_seconds: Some(1800),
                ttl_seconds_after_finished: Some(600),
                pod_failure_policy: Some(fail_on_permanent_errors()),
                template: PodTemplateSpec {
                    metadata: Some(metadata),
                    spec: Some(self.storing.pod_spec(spec, agent, cluster, self.cluster)),
                },
                ..JobSpec::default()
            }),
            status: None,
        }
    }
}

pub(crate) fn fail_on_permanent_errors() -> PodFailurePolicy {
    PodFailurePolicy {
        rules: vec![PodFailurePolicyRule {
            action: "FailJob".into(),
            on_exit_codes: Some(PodFailurePolicyOnExitCodesRequirement {
                container_name: Some(AGENT_CONTAINER.into()),
                operator: "In".into(),
                values: vec![backup::EXIT_PERMANENT.into()],
            }),
            on_pod_conditions: None,
        }],
    }
}

/// The two Pods that `spec.backup` runs for each of its stores.
pub struct BackupPods<'a> {
    pub parent: Parent<'a>,
    pub cluster: &'a EtcdClusterSpec,
    pub backup: &'a Backup,
    /// As in [`api::Place`].
    pub copy: &'a str,
    pub history: History,
    pub operator_image: &'a str,
    pub site: &'a Site,
}

impl BackupPods<'_> {
    /// `server_name` is what to expect in the members' certificate, if it lacks the Service's name.
    pub fn change_log(&self, continuous: &Continuous, server_name: Option<String>) -> Pod {
        let Parent {
            namespace, name, ..
        } = self.parent;
        let service = format!(
            "http://{}.{namespace}.svc:{}",
            names::client_service(name),
            names::CLIENT_PORT
        );
        let ready = HTTPGetAction {
            path: Some("/readyz".into()),
            port: IntOrString::Int(HEALTH_PORT),
            ..HTTPGetAction::default()
        };
        let mut agent = Container {
            env: Some(vec![
                literal(
                    env::ENDPOINTS,
                    &names::with_tls(service, self.cluster.client_tls().is_some()),
                ),
                literal(
                    env::FLUSH_MILLISECONDS,
                    &continuous.flush_milliseconds().to_string(),
                ),
                literal(env::HEALTH_PORT, &HEALTH_PORT.to_string()),
                literal(env::SPOOL_DIR, SPOOL_DIR),
            ]),
            volume_mounts: Some(vec![mount(SPOOL_VOLUME, SPOOL_DIR)]),
            readiness_probe: Some(Probe {
                http_get: Some(ready),
                period_seconds: Some(3),
                timeout_seconds: Some(3),
                ..Probe::default()
            }),
            ..container(
                AGENT_CONTAINER,
                self.operator_image,
                vec!["/manager".into(), "change-log".into()],
            )
        };
        let variables = agent.env.get_or_insert_default();
        variables.extend(optional(env::SERVER_NAME, server_name));
        let storing = Storing {
            destination: self.backup.folder(namespace, name),
            in_folder: true,
            compression: self.backup.compression,
            encryption: self.backup.encryption.as_ref(),
            retention: Some(self.backup.retention.clone()),
            is_extra: false,
            template: &self.backup.pod_template,
            history: self.history.clone(),
        };
        let spec = PodSpec {
            volumes: Some(vec![empty_volume(SPOOL_VOLUME)]),
            ..self.spec()
        };
        let mut spec = storing.pod_spec(spec, agent, name, self.cluster);
        // By default it would stay five minutes on a lost node, storing nothing.
        let leave_soon = ["not-ready", "unreachable"].map(|taint| Toleration {
            key: Some(format!("node.kubernetes.io/{taint}")),
            operator: Some("Exists".into()),
            effect: Some("NoExecute".into()),
            toleration_seconds: Some(10),
            value: None,
        });
        // The first toleration that matches a taint counts, and the members' may match any.
        let has_own = self.backup.pod_template.spec.contains_key("tolerations");
        let tolerations = spec.tolerations.get_or_insert_default();
        let place = if has_own { tolerations.len() } else { 0 };
        tolerations.splice(place..place, leave_soon);
        let mut pod = self.pod(names::change_log(name), spec);
        // The cluster autoscaler would otherwise keep a node for the sake of the spool.
        let key = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
        let volumes = annotation(&pod.metadata, key)
            .into_iter()
            .chain([SPOOL_VOLUME]);
        let volumes = Vec::from_iter(volumes).join(",");
        annotate(&mut pod.metadata, key, volumes);
        let evictable = pod
            .annotations_mut()
            .entry(names::EVICTABLE_ANNOTATION.into());
        evictable.or_insert("true".into());
        pod
    }

    /// `settings` are those that a restored member would get. `kind` is the digest of how the
    /// latest snapshot was stored.
    pub fn drill(&self, images: &Images, settings: &MemberSettings, kind: Option<u64>) -> Pod {
        let Parent {
            namespace, name, ..
        } = self.parent;
        let template = &self.template();
        let mut spec = PodSpec {
            restart_policy: Some("Never".into()),
            active_deadline_seconds: Some(DRILL_SECONDS),
            ..self.spec()
        };
        let images = [self.operator_image, &etcd::image(images, settings)];
        let [install, mut drill] = in_etcd_image(&mut spec, settings, images, "drill");
        drill.name = AGENT_CONTAINER.into();
        drill.env = Some(vec![literal(env::DATA_DIR, DATA_DIR)]);
        drill
            .volume_mounts
            .get_or_insert_default()
            .push(mount(SCRATCH_VOLUME, DATA_DIR));
        if !template::has_volume(template, SCRATCH_VOLUME) {
            spec.volumes
                .get_or_insert_default()
                .push(empty_volume(SCRATCH_VOLUME));
        }
        let own = Restore {
            target: RestoreTarget {
                cluster_id: self.history.id.map(String::from).unwrap_or_default(),
                ..RestoreTarget::default()
            },
            ..Restore::default()
        };
        let latest = own.completed(Some(self.backup), namespace, name);
        store::read_from(&mut spec, &mut drill, &latest);
        (spec.init_containers, spec.containers) = (Some(vec![install]), vec![drill]);
        let mut spec = template::apply_to_pod(spec, &template.spec);
        store::use_account(&mut spec, latest.source.as_ref());
        let mut pod = self.pod(names::drill(name), spec);
        pod.annotations_mut()
            .extend(kind.map(|it| (names::RESTORE_ANNOTATION.into(), it.to_string())));
        pod
    }

    fn template(&self) -> Template {
        let Backup {
            pod_template,
            destination,
            ..
        } = self.backup;
        inherit::for_agent(&self.cluster.settings, pod_template, destination)
    }

    fn spec(&self) -> PodSpec {
        pod_spec(self.site, &self.cluster.settings.image_pull_secrets)
    }

    /// Without the cluster's own label, by which the operator would take it for a member's.
    fn pod(&self, name: String, spec: PodSpec) -> Pod {
        let labels = map([(names::BACKUP_LABEL, self.parent.name)]);
        let mut metadata = pod_metadata(&self.template(), labels);
        store::ask_for_identity(&mut metadata, Some(&self.backup.destination));
        let digest = names::digest(&serde_json::json!([metadata, spec]).to_string());
        let history = self.history.id.map(String::from).unwrap_or_default();
        metadata.annotations.get_or_insert_default().extend(map([
            (names::SETTINGS_ANNOTATION, &digest.to_string()),
            (
                names::FOLDER_ANNOTATION,
                &self
                    .backup
                    .folder(self.parent.namespace, self.parent.name)
                    .below(&history)
                    .to_string(),
            ),
        ]));
        Pod {
            metadata: ObjectMeta {
                name: Some(names::for_copy(name, self.copy)),
                namespace: Some(self.parent.namespace.into()),
                owner_references: Some(vec![self.parent.owner()]),
                ..metadata
            },
            spec: Some(spec),
            status: None,
        }
    }
}
