//! The containers that fill a seed's volume.

use api::{MemberSettings, names};
use backup::env;
use k8s_openapi::api::core::v1::{Container, PodSpec};

use crate::etcd::{DATA_DIR, DATA_VOLUME, resources};
use crate::hardening::{container, empty_volume, from_annotation, literal, mount};
use crate::store::{self, Access};
use crate::{Member, Route};

pub const RESTORE_CONTAINER: &str = "restore";
pub const INSTALL_CONTAINER: &str = "install-tools";
const TOOLS_DIR: &str = "/tools";

#[derive(Clone, Copy, Debug)]
pub struct Restore<'a> {
    pub from: &'a api::Restore,
    pub operator_image: &'a str,
    pub route: Option<Route<'a>>,
}

impl Restore<'_> {
    pub fn digest(&self) -> u64 {
        let route = self.route.map(|it| it.for_member());
        names::digest(&serde_json::json!([self.from, self.operator_image, route]).to_string())
    }

    pub(crate) fn add_to(&self, spec: &mut PodSpec, member: &Member, etcd_image: &str) {
        let source = Source::Backup(self.from);
        let [install, mut restore] =
            restore_containers(spec, member, source, [self.operator_image, etcd_image]);
        // Sealed like the member: once the cluster has formed, it never restores again.
        restore.env.get_or_insert_default().extend([
            from_annotation(env::INITIAL_CLUSTER, names::PEERS_ANNOTATION),
            from_annotation(env::INITIAL_CLUSTER_STATE, names::STATE_ANNOTATION),
        ]);
        if self.from.follow {
            // The operator may reach this port, and etcd does not have it yet.
            let port = literal(env::STANDBY_PORT, &names::METRICS_PORT.to_string());
            restore
                .env
                .get_or_insert_default()
                .extend([literal(env::FOLLOW, "true"), port]);
        }
        spec.init_containers = Some(vec![install, restore]);
    }
}

/// Where a restore gets its data.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Backup(&'a api::Restore),
    Survivor { member: &'a str, data_dir: &'a str },
}

impl std::fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Backup(restore) => restore.fmt(f),
            Self::Survivor { member, .. } => write!(f, "the data of {member}"),
        }
    }
}

/// The first container hands `manager` to the second, which runs it inside the etcd image, so
/// that `etcdutl` always matches the server.
pub(crate) fn in_etcd_image(
    spec: &mut PodSpec,
    settings: &MemberSettings,
    [operator_image, etcd_image]: [&str; 2],
    subcommand: &str,
) -> [Container; 2] {
    // As much as etcd itself gets: a member's Pod reserves that anyway, and a quota may demand limits.
    let resources = Some(resources(settings.resources.as_ref()));
    let tools = mount("tools", TOOLS_DIR);
    spec.volumes
        .get_or_insert_default()
        .push(empty_volume(&tools.name));
    let command = vec!["/manager".into(), "install-tools".into()];
    let install = Container {
        env: Some(vec![literal(env::TOOLS_DEST_DIR, TOOLS_DIR)]),
        volume_mounts: Some(vec![tools.clone()]),
        resources: resources.clone(),
        ..container(INSTALL_CONTAINER, operator_image, command)
    };
    let command = vec![format!("{TOOLS_DIR}/manager"), subcommand.into()];
    let agent = Container {
        volume_mounts: Some(vec![tools]),
        resources,
        ..container(RESTORE_CONTAINER, etcd_image, command)
    };
    [install, agent]
}

pub(crate) fn restore_containers(
    spec: &mut PodSpec,
    member: &Member,
    source: Source,
    images: [&str; 2],
) -> [Container; 2] {
    let [install, mut restore] = in_etcd_image(spec, member.settings, images, "restore-agent");
    restore.env = Some(vec![
        literal(env::DATA_DIR, &member.identity.data_dir),
        literal(env::MEMBER_NAME, member.name),
        literal(env::REVISION_REACHED, &member.identity.revision.to_string()),
        literal(env::PEER_URLS, &member.identity.peer_url),
        literal(env::INITIAL_CLUSTER_TOKEN, &member.identity.token),
    ]);
    restore
        .volume_mounts
        .get_or_insert_default()
        .push(mount(DATA_VOLUME, DATA_DIR));
    match source {
        Source::Backup(from) => store::read_from(spec, &mut restore, from),
        Source::Survivor { member, data_dir } => {
            let path = store::attach(spec, &mut restore, &names::volume(member), Access::Read);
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
