//! How certificates reach a Pod.
//!
//! Leaves come from the cluster's one Secret, and etcd reloads them at each handshake. It reads
//! its CAs only when it starts, so they come from an annotation that is never changed: a Pod then
//! says exactly what it trusts, however stale its kubelet's copy of the Secret was.

use api::names;
use k8s_openapi::api::core::v1::{
    Container, DownwardAPIProjection, DownwardAPIVolumeFile, KeyToPath, Pod, PodSpec,
    ProjectedVolumeSource, SecretProjection, Volume, VolumeProjection,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::hardening::{annotation_field, mount};
use crate::metadata::annotate;

const CLIENT_VOLUME: &str = "tls-client";
const CLIENT_DIR: &str = "/etc/etcd/tls/client";
const PEER_DIR: &str = "/etc/etcd/tls/peer";
/// The keys of the trusted CAs in the cluster's Secret.
pub const CLIENT_BUNDLE: &str = "client-ca.crt";
pub const PEER_BUNDLE: &str = "peer-ca.crt";

/// One of the cluster's leaves. Its Secret holds `<slot>.crt` and `<slot>.key`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Server,
    /// The client certificate of the operator and its Jobs.
    Operator,
    Peer,
    /// What a member shows when it dials a peer. If it has no names, etcd does not check the
    /// member's address through reverse DNS, which a second Service or a DNS server can break.
    PeerClient,
}

impl Slot {
    pub fn stem(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Operator => "operator",
            Self::Peer => "peer",
            Self::PeerClient => "peer-client",
        }
    }

    pub(crate) fn files(self, file: &str) -> Vec<KeyToPath> {
        let item = |end| item(&format!("{}.{end}", self.stem()), &format!("{file}.{end}"));
        ["crt", "key"].map(item).into()
    }
}

/// A member's TLS. The default is none.
#[derive(Clone, Debug, Default)]
pub struct Tls {
    pub serves_clients: bool,
    /// It serves clients without TLS too, on the same port.
    pub serves_both: bool,
    /// PEM. If set, clients must show a certificate.
    pub client_authorities: Option<String>,
    /// PEM. If set, it can dial peers with TLS. Its own peer URL says how it listens.
    pub peer_authorities: Option<String>,
}

impl Tls {
    pub(crate) fn flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        if self.serves_clients {
            flags.push(format!("--cert-file={CLIENT_DIR}/tls.crt"));
            flags.push(format!("--key-file={CLIENT_DIR}/tls.key"));
        }
        if self.client_authorities.is_some() {
            flags.push("--client-cert-auth=true".into());
            flags.push(format!("--trusted-ca-file={CLIENT_DIR}/ca.crt"));
        }
        if self.peer_authorities.is_some() {
            flags.extend([
                format!("--peer-cert-file={PEER_DIR}/tls.crt"),
                format!("--peer-key-file={PEER_DIR}/tls.key"),
                format!("--peer-client-cert-file={PEER_DIR}/client.crt"),
                format!("--peer-client-key-file={PEER_DIR}/client.key"),
                "--peer-client-cert-auth=true".into(),
                format!("--peer-trusted-ca-file={PEER_DIR}/ca.crt"),
            ]);
        }
        flags
    }

    pub(crate) fn add_to(
        &self,
        meta: &mut ObjectMeta,
        spec: &mut PodSpec,
        etcd: &mut Container,
        cluster: &str,
    ) {
        let mut bundle = |key, pem: &Option<String>| {
            annotate(meta, key, pem.clone()?);
            Some(from_annotation(key))
        };
        if self.serves_clients {
            let authorities = bundle(names::CLIENT_CA_ANNOTATION, &self.client_authorities);
            let sources = [from_secret(cluster, Slot::Server.files("tls"))]
                .into_iter()
                .chain(authorities);
            project(spec, etcd, CLIENT_VOLUME, CLIENT_DIR, sources.collect());
        }
        if let Some(authorities) = bundle(names::PEER_CA_ANNOTATION, &self.peer_authorities) {
            let files = [Slot::Peer.files("tls"), Slot::PeerClient.files("client")].concat();
            project(
                spec,
                etcd,
                "tls-peer",
                PEER_DIR,
                vec![from_secret(cluster, files), authorities],
            );
        }
    }
}

pub fn serves_clients(pod: &Pod) -> bool {
    let mut volumes = pod
        .spec
        .iter()
        .flat_map(|spec| spec.volumes.iter().flatten());
    volumes.any(|volume| volume.name == CLIENT_VOLUME)
}

pub fn serves_both(pod: &Pod) -> bool {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let mut words = containers.flat_map(|it| it.command.iter().flatten());
    words.any(|it| *it == listen_to_both())
}

/// etcd tells the two apart by a connection's first bytes.
pub(crate) fn listen_to_both() -> String {
    let address = format!("0.0.0.0:{}", names::CLIENT_PORT);
    format!("--listen-client-urls=http://{address},https://{address}")
}

pub(crate) fn item(key: &str, path: &str) -> KeyToPath {
    KeyToPath {
        key: key.into(),
        path: path.into(),
        mode: None,
    }
}

pub(crate) fn from_secret(cluster: &str, items: Vec<KeyToPath>) -> VolumeProjection {
    let secret = SecretProjection {
        name: names::certificates_secret(cluster),
        items: Some(items),
        optional: None,
    };
    VolumeProjection {
        secret: Some(secret),
        ..VolumeProjection::default()
    }
}

fn from_annotation(key: &str) -> VolumeProjection {
    let file = DownwardAPIVolumeFile {
        path: "ca.crt".into(),
        field_ref: Some(annotation_field(key)),
        ..DownwardAPIVolumeFile::default()
    };
    VolumeProjection {
        downward_api: Some(DownwardAPIProjection {
            items: Some(vec![file]),
        }),
        ..VolumeProjection::default()
    }
}

pub(crate) fn project(
    spec: &mut PodSpec,
    container: &mut Container,
    name: &str,
    path: &str,
    sources: Vec<VolumeProjection>,
) {
    let mut mount = mount(name, path);
    mount.read_only = Some(true);
    container.volume_mounts.get_or_insert_default().push(mount);
    spec.volumes.get_or_insert_default().push(Volume {
        name: name.into(),
        projected: Some(ProjectedVolumeSource {
            sources: Some(sources),
            default_mode: None,
        }),
        ..Volume::default()
    });
}
