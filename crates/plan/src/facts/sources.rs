//! Where certificates come from, and the objects that an observation must fetch by name.

use std::collections::BTreeSet;

use api::{EtcdClusterSpec, IssuerRef, LocalRef, ManagedTls, names};

use crate::facts::{Facts, Named, secrets};
use crate::input::{Objects, Port};

pub fn managed(spec: &EtcdClusterSpec, port: Port) -> Option<&ManagedTls> {
    match port {
        Port::Client => Some(&spec.client_tls()?.managed.as_ref()?.issuance),
        Port::Peer => spec.peer_tls()?.managed.as_ref(),
    }
}

/// The Secret of the leaf that is served, and that of the leaf that dials.
pub type Sources<'a> = [Option<Named<'a>>; 2];

pub fn supplied(spec: &EtcdClusterSpec, port: Port) -> Sources<'_> {
    fn at<'a>(secret: &'a Option<LocalRef>, field: &'static str) -> Option<Named<'a>> {
        secret.as_ref().map(|it| Named {
            name: &it.name,
            field,
        })
    }
    match (port, spec.client_tls(), spec.peer_tls()) {
        (Port::Client, Some(client), _) => [
            at(&client.server_secret_ref, "spec.tls.client.serverSecretRef"),
            at(
                &client.operator_client_secret_ref,
                "spec.tls.client.operatorClientSecretRef",
            ),
        ],
        (Port::Peer, _, Some(peer)) => [at(&peer.secret_ref, "spec.tls.peer.secretRef"), None],
        _ => [None, None],
    }
}

/// A Certificate that the spec asks of cert-manager.
pub struct CertificateRequest<'a> {
    pub role: &'static str,
    pub name: String,
    pub secret: String,
    pub issuer: &'a IssuerRef,
    pub is_server: bool,
}

/// That of the leaf that is served comes first.
pub fn requests<'a>(
    cluster: &str,
    spec: &'a EtcdClusterSpec,
    port: Port,
) -> Vec<CertificateRequest<'a>> {
    let client = spec.client_tls().and_then(|it| it.cert_manager.as_ref());
    let peer = spec
        .peer_tls()
        .and_then(|it| it.cert_manager.as_ref())
        .map(|it| &it.issuer_ref);
    let asked = match port {
        Port::Client => [
            ("server", client.map(|it| &it.server_issuer_ref)),
            (
                "operator-client",
                client.and_then(|it| it.operator_client_issuer_ref.as_ref()),
            ),
        ],
        Port::Peer => [("peer", peer), ("peer-client", peer)],
    };
    let request = |(role, issuer): (&'static str, Option<&'a IssuerRef>)| {
        Some(CertificateRequest {
            role,
            issuer: issuer?,
            name: format!("{cluster}-{role}"),
            secret: format!("{cluster}-{role}-tls"),
            is_server: !role.ends_with("-client"),
        })
    };
    asked.into_iter().filter_map(request).collect()
}

/// The Certificates that an observation must ask for by name if no label has led to them.
pub fn certificate_names(cluster: &str, spec: &EtcdClusterSpec) -> Vec<String> {
    let all = Port::in_use(spec).flat_map(|port| requests(cluster, spec, port));
    all.map(|it| it.name).collect()
}

/// Whether an observation must list Certificates: the spec asks for some, or once did.
pub fn uses_cert_manager(cluster: &str, spec: &EtcdClusterSpec, objects: &Objects) -> bool {
    Port::in_use(spec).any(|port| !requests(cluster, spec, port).is_empty())
        || ["server", "peer"]
            .iter()
            .any(|role| objects.secret(&format!("{cluster}-{role}-tls")).is_some())
}

/// The Secrets that others write, and the certificates come from.
pub fn source_secrets(cluster: &str, spec: &EtcdClusterSpec) -> Vec<String> {
    let mut all = Vec::new();
    for port in Port::in_use(spec) {
        all.extend(
            supplied(spec, port)
                .into_iter()
                .flatten()
                .map(|it| it.name.to_owned()),
        );
        all.extend(
            requests(cluster, spec, port)
                .into_iter()
                .map(|it| it.secret),
        );
        let authority = managed(spec, port).and_then(|it| it.ca_secret_ref.as_ref());
        all.extend(authority.map(|it| it.name.clone()));
    }
    all
}

/// The Secret that the certificate which is served on this port comes from.
pub fn served_secret(cluster: &Facts, port: Port) -> String {
    let [supplied, _] = supplied(cluster.spec, port);
    let requested = || {
        requests(cluster.parent.name, cluster.spec, port)
            .into_iter()
            .next()
    };
    (supplied.map(|it| it.name.to_owned()))
        .or_else(|| Some(requested()?.secret))
        .unwrap_or_else(|| names::certificates_secret(cluster.parent.name))
}

/// The Secrets that an observation must fetch by name if no label has led to them.
pub fn secret_names(cluster: &api::EtcdCluster, objects: &Objects, live: bool) -> Vec<String> {
    let (spec, name) = (
        &cluster.spec,
        cluster.metadata.name.as_deref().unwrap_or_default(),
    );
    let mut wanted = source_secrets(name, spec);
    wanted.extend(cluster.root_secret());
    let of_join = spec
        .join()
        .into_iter()
        .flat_map(|it| [&it.tls_secret_ref, &it.credentials_secret_ref]);
    wanted.extend(of_join.flatten().map(|it| it.name.clone()));
    if live {
        wanted.push(names::connection_secret(name));
        if spec.tls.is_some() || spec.auth.is_some() {
            wanted.extend(secrets::reserved_names(name));
        }
    }
    wanted.sort();
    wanted.dedup();
    wanted.retain(|it| names::is_object_name(it) && objects.secret(it).is_none());
    wanted
}

/// The same for the EtcdUsers. There may be hundreds, so a recent reading of each is enough.
pub fn user_secret_names(objects: &Objects) -> BTreeSet<String> {
    let found = BTreeSet::from_iter(objects.secrets.iter().map(|it| it.meta.name.as_str()));
    let of_users = objects.users.iter().flat_map(|user| {
        let supplied = user.spec.password_secret_ref.as_ref();
        supplied
            .map(|it| it.name.clone())
            .into_iter()
            .chain([user.secret_name()])
    });
    of_users
        .filter(|it| names::is_object_name(it) && !found.contains(it.as_str()))
        .collect()
}

/// The headless Services, besides the cluster's own, that its members may have their names from.
pub fn inherited_services(cluster: &str, objects: &Objects) -> BTreeSet<String> {
    let of_members = objects
        .members
        .iter()
        .filter_map(|it| it.migration.service.as_deref());
    let of_pods = objects
        .pods
        .iter()
        .filter_map(|it| it.inherited.as_ref()?.subdomain.as_deref());
    let holders = objects
        .members
        .iter()
        .map(|it| &it.meta)
        .chain(objects.volumes.iter().map(|it| &it.meta));
    let all = holders
        .filter_map(|it| Some(it.identity()?.subdomain()))
        .chain(of_members)
        .chain(of_pods);
    all.filter(|it| *it != cluster && names::is_cluster_name(it))
        .map(Into::into)
        .collect()
}
