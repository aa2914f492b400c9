//! The Pods that run `manager`'s agents: a snapshot's Job, and a seed's init containers.

use api::{EtcdClusterSpec, EtcdSnapshot, LocalRef, Location, names};
use backup::env;
use k8s_openapi::api::batch::v1::{
    Job, JobSpec, PodFailurePolicy, PodFailurePolicyOnExitCodesRequirement, PodFailurePolicyRule,
};
use k8s_openapi::api::core::v1::{
    Container, EmptyDirVolumeSource, EnvVar, EnvVarSource, PodSpec, PodTemplateSpec,
    SecretKeySelector, Volume,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;

use crate::etcd::{DATA_DIR, DATA_VOLUME, requests, resources};
use crate::hardening::{container, from_annotation, literal, mount, pod_spec};
use crate::member::claim_volume;
use crate::metadata::{controlled_by, map};
use crate::tls::{self, Slot};
use crate::{Member, Site};

pub const AGENT_CONTAINER: &str = "snapshot-agent";
pub const RESTORE_CONTAINER: &str = "restore";
pub const INSTALL_CONTAINER: &str = "install-tools";
const TOOLS_DIR: &str = "/tools";

pub struct SnapshotJob<'a> {
    pub snapshot: &'a EtcdSnapshot,
    pub image: &'a str,
    pub site: &'a Site,
    /// The members to take it from, in order of preference.
    pub endpoints: &'a [String],
    pub cluster: &'a EtcdClusterSpec,
}

impl SnapshotJob<'_> {
    pub fn build(&self) -> Job {
        let (name, uid) = (
            self.snapshot.name_any(),
            self.snapshot.uid().unwrap_or_default(),
        );
        let mut spec = PodSpec {
            restart_policy: Some("Never".into()),
            ..pod_spec(self.site, &self.cluster.settings.image_pull_secrets)
        };
        let mut resources = requests("50m", "64Mi");
        resources.limits = Some([("memory".into(), Quantity("256Mi".into()))].into());
        let mut agent = Container {
            env: Some(vec![
                literal(env::SNAPSHOT_NAME, &name),
                literal(env::SNAPSHOT_UID, &uid),
                literal(env::ENDPOINTS, &self.endpoints.join(",")),
            ]),
            resources: Some(resources),
            ..container(
                AGENT_CONTAINER,
                self.image,
                vec!["/manager".into(), "snapshot".into()],
            )
        };
        let destination = &self.snapshot.spec.destination;
        connect(&mut spec, &mut agent, destination, Access::Write);
        self.admit(&mut spec, &mut agent);
        spec.containers = vec![agent];

        let generation = self.snapshot.metadata.generation.unwrap_or_default();
        let labels = Some(map([
            (names::CLUSTER_LABEL, &self.snapshot.spec.cluster_ref.name),
            (names::SNAPSHOT_LABEL, &uid),
        ]));
        Job {
            metadata: ObjectMeta {
                name: Some(names::snapshot_job(&name)),
                namespace: self.snapshot.namespace(),
                labels: labels.clone(),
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
                    metadata: Some(ObjectMeta {
                        labels,
                        ..ObjectMeta::default()
                    }),
                    spec: Some(spec),
                },
                ..JobSpec::default()
            }),
            status: None,
        }
    }

    /// Gives the agent what the operator itself gets into etcd with.
    fn admit(&self, spec: &mut PodSpec, agent: &mut Container) {
        let cluster = &self.snapshot.spec.cluster_ref.name;
        let mut variables = Vec::new();
        if let Some(client) = self.cluster.client_tls() {
            let authorities =
                tls::from_secret(cluster, vec![tls::item(tls::CLIENT_BUNDLE, "ca.crt")]);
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
                let identity = tls::from_secret(cluster, Slot::Operator.files("tls"));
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
        if self.cluster.root_secret().is_some() {
            let passwords = LocalRef {
                name: names::passwords_secret(cluster),
            };
            variables.push(literal(env::USERNAME, "root"));
            variables.push(EnvVar {
                name: env::PASSWORD.into(),
                ..from_secret(&passwords, "password")
            });
        }
        agent.env.get_or_insert_default().extend(variables);
    }
}

fn fail_on_permanent_errors() -> PodFailurePolicy {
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

#[derive(Clone, Copy, Debug)]
pub struct Restore<'a> {
    pub source: &'a Location,
    pub operator_image: &'a str,
}

impl Restore<'_> {
    pub fn digest(&self) -> u64 {
        names::digest(&serde_json::json!([self.source, self.operator_image]).to_string())
    }

    pub(crate) fn add_to(&self, spec: &mut PodSpec, member: &Member, etcd_image: &str) {
        let source = Source::Snapshot(self.source);
        let [install, mut restore] =
            restore_containers(spec, member, source, [self.operator_image, etcd_image]);
        // Sealed like the member: once the cluster has formed, it never restores again.
        restore.env.get_or_insert_default().extend([
            from_annotation(env::INITIAL_CLUSTER, names::PEERS_ANNOTATION),
            from_annotation(env::INITIAL_CLUSTER_STATE, names::STATE_ANNOTATION),
        ]);
        spec.init_containers = Some(vec![install, restore]);
    }
}

/// Where a restore gets its data.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Snapshot(&'a Location),
    Survivor { member: &'a str, data_dir: &'a str },
}

impl std::fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Snapshot(location) => location.fmt(f),
            Self::Survivor { member, .. } => write!(f, "the data of {member}"),
        }
    }
}

/// The first container hands `manager` to the second, which runs it inside the etcd image, so
/// that `etcdutl` always matches the server.
pub(crate) fn restore_containers(
    spec: &mut PodSpec,
    member: &Member,
    source: Source,
    [operator_image, etcd_image]: [&str; 2],
) -> [Container; 2] {
    // As much as etcd itself gets: a member's Pod reserves that anyway, and a quota may demand limits.
    let resources = Some(resources(member.settings.resources.as_ref()));
    let tools = mount("tools", TOOLS_DIR);
    spec.volumes.get_or_insert_default().push(Volume {
        name: tools.name.clone(),
        empty_dir: Some(EmptyDirVolumeSource::default()),
        ..Volume::default()
    });
    let command = vec!["/manager".into(), "install-tools".into()];
    let install = Container {
        env: Some(vec![literal(env::TOOLS_DEST_DIR, TOOLS_DIR)]),
        volume_mounts: Some(vec![tools.clone()]),
        resources: resources.clone(),
        ..container(INSTALL_CONTAINER, operator_image, command)
    };
    let command = vec![format!("{TOOLS_DIR}/manager"), "restore-agent".into()];
    let mut restore = Container {
        env: Some(vec![
            literal(env::DATA_DIR, &member.identity.data_dir),
            literal(env::MEMBER_NAME, member.name),
            literal(env::REVISION_REACHED, &member.identity.revision.to_string()),
            literal(env::PEER_URLS, &member.identity.peer_url),
            literal(env::INITIAL_CLUSTER_TOKEN, &member.identity.token),
        ]),
        volume_mounts: Some(vec![tools, mount(DATA_VOLUME, DATA_DIR)]),
        resources,
        ..container(RESTORE_CONTAINER, etcd_image, command)
    };
    match source {
        Source::Snapshot(location) => connect(spec, &mut restore, location, Access::Read),
        Source::Survivor { member, data_dir } => {
            let path = attach(spec, &mut restore, &names::volume(member), Access::Read);
            let data_dir = data_dir.replacen(DATA_DIR, path, 1);
            let variables = [
                literal(env::KIND, "survivor"),
                literal(env::SURVIVOR_DATA_DIR, &data_dir),
            ];
            restore.env.get_or_insert_default().extend(variables);
        }
    }
    [install, restore]
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

/// Tells an agent about a location, and gives it the credentials or the volume.
fn connect(spec: &mut PodSpec, agent: &mut Container, location: &Location, access: Access) {
    if let Some(s3) = &location.s3 {
        agent.env.get_or_insert_default().extend([
            literal(env::KIND, "s3"),
            literal(env::S3_ENDPOINT, &s3.endpoint),
            literal(env::S3_BUCKET, &s3.bucket),
            literal(env::S3_KEY, &s3.key),
            literal(env::S3_REGION, &s3.region),
            literal(env::S3_FORCE_PATH_STYLE, &s3.force_path_style.to_string()),
            from_secret(&s3.credentials_secret_ref, env::ACCESS_KEY_ID),
            from_secret(&s3.credentials_secret_ref, env::SECRET_ACCESS_KEY),
        ]);
    } else if let Some(pvc) = &location.pvc {
        let path = attach(spec, agent, &pvc.claim_name, access);
        agent.env.get_or_insert_default().extend([
            literal(env::KIND, "pvc"),
            literal(env::PVC_MOUNT_PATH, path),
            literal(env::PVC_SUBPATH, &pvc.sub_path),
        ]);
    }
}

/// Mounts a claim, and returns where.
fn attach(spec: &mut PodSpec, agent: &mut Container, claim: &str, access: Access) -> &'static str {
    let (name, path) = match access {
        Access::Read => ("restore-source", "/restore/src"),
        Access::Write => ("snapshot-data", "/snapshot/data"),
    };
    let mut mount = mount(name, path);
    mount.read_only = Some(access == Access::Read);
    agent.volume_mounts.get_or_insert_default().push(mount);
    spec.volumes
        .get_or_insert_default()
        .push(claim_volume(name, claim));
    path
}

fn from_secret(secret: &LocalRef, key: &str) -> EnvVar {
    EnvVar {
        name: key.into(),
        value: None,
        value_from: Some(EnvVarSource {
            secret_key_ref: Some(SecretKeySelector {
                name: secret.name.clone(),
                key: key.into(),
                optional: None,
            }),
            ..EnvVarSource::default()
        }),
    }
}
