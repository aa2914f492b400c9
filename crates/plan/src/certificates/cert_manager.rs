//! Asks cert-manager for certificates.

use api::{EtcdClusterSpec, IssuerRef, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pod::metadata::Child;
use serde_json::{Value, json};

use super::{Certificates, Material, Port, supplied};
use crate::cluster::{Cluster, Ownership, ownership};
use crate::problem::{Problem, Snag, Wait};
use crate::secrets::Named;
use crate::{Action, Edit, Kind, Meta, Object, Objects, Target};

const MAX_COMMON_NAME: usize = 64;

/// One of cert-manager's Certificates.
#[derive(Clone, Debug)]
pub struct CertificateView {
    pub meta: Meta,
    pub spec: Value,
    /// Why its Secret does not match its spec yet, in cert-manager's words.
    pub unready: Option<String>,
}

impl CertificateView {
    /// `body` holds the spec and the status.
    pub fn new(metadata: &ObjectMeta, body: &Value) -> Self {
        let conditions = body["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let current =
            conditions.filter(|it| it["observedGeneration"].as_i64() == metadata.generation);
        let find = |kind: &str, status: &str| {
            current
                .clone()
                .find(|it| it["type"] == kind && it["status"] == status)
        };
        let words = find("Issuing", "False")
            .or(find("Ready", "False"))
            .and_then(|it| it["message"].as_str());
        Self {
            meta: metadata.into(),
            spec: body["spec"].clone(),
            unready: find("Ready", "True")
                .is_none()
                .then(|| words.unwrap_or("no word yet").into()),
        }
    }
}

pub struct Request<'a> {
    name: String,
    pub secret: String,
    issuer: &'a IssuerRef,
    is_server: bool,
}

/// That of the leaf that is served comes first.
pub fn requests<'a>(cluster: &str, spec: &'a EtcdClusterSpec, port: Port) -> Vec<Request<'a>> {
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
    let request = |(role, issuer): (&str, Option<&'a IssuerRef>)| {
        Some(Request {
            issuer: issuer?,
            name: format!("{cluster}-{role}"),
            secret: format!("{cluster}-{role}-tls"),
            is_server: !role.ends_with("-client"),
        })
    };
    asked.into_iter().filter_map(request).collect()
}

/// The Certificates that a look must ask for by name if no label has led to them.
pub fn certificate_names(cluster: &str, spec: &EtcdClusterSpec) -> Vec<String> {
    let all = Port::in_use(spec).flat_map(|port| requests(cluster, spec, port));
    all.map(|it| it.name).collect()
}

/// Whether a look must list Certificates: the spec asks for some, or once did.
pub fn uses_cert_manager(cluster: &str, spec: &EtcdClusterSpec, objects: &Objects) -> bool {
    Port::in_use(spec).any(|port| !requests(cluster, spec, port).is_empty())
        || ["server", "peer"]
            .iter()
            .any(|role| objects.secret(&format!("{cluster}-{role}-tls")).is_some())
}

pub fn offer(
    cluster: &Cluster,
    port: Port,
    requests: &[Request],
    state: &mut Certificates,
) -> Result<Material, Snag> {
    let Some(existing) = &cluster.seen.objects.certificates else {
        return Err(Problem::CertManagerNotInstalled.into());
    };
    let mut awaited = None;
    for request in requests {
        let (name, spec) = (&request.name, spec(cluster, port, request));
        // The Go operator gives its Certificates an owner, and no label.
        let is_ours = |meta: &Meta| {
            meta.has_labels || ownership(cluster.parent, &meta.owners) == Ownership::Ours
        };
        let found = existing
            .iter()
            .find(|it| it.meta.name == *name && is_ours(&it.meta));
        let action = match found {
            None => Some(create(cluster, name, spec)),
            Some(found) => update(cluster, found, spec),
        };
        let why = match &action {
            Some(_) => Some("no word yet".into()),
            None => found.and_then(|it| it.unready.clone()),
        };
        state.chains.extend(action.map(|action| vec![action]));
        awaited = awaited.or(why.map(|why| Wait::Issuer {
            certificate: name.clone(),
            issuer: request.issuer.name.clone(),
            why,
        }));
    }
    let field = "written by cert-manager";
    let source = |index: usize| {
        requests.get(index).map(|it| Named {
            name: &it.secret,
            field,
        })
    };
    match (
        supplied::offer(cluster, port, [source(0), source(1)]),
        awaited,
    ) {
        // Half of a change of issuer would cost a round of restarts by itself.
        (_, Some(wait)) => Err(wait.into()),
        (offer, None) => Ok(offer?),
    }
}

fn spec(cluster: &Cluster, port: Port, request: &Request) -> Value {
    let mut usages = vec!["digital signature", "key encipherment", "client auth"];
    usages.extend(request.is_server.then_some("server auth"));
    let mut spec = json!({
        "commonName": String::from_iter(request.name.chars().take(MAX_COMMON_NAME)),
        "secretName": request.secret,
        // The label brings each renewal to the operator's watch.
        "secretTemplate": {"labels": {names::CLUSTER_LABEL: cluster.parent.name}},
        "issuerRef": {"group": "cert-manager.io", "kind": request.issuer.kind, "name": request.issuer.name},
        "usages": usages,
    });
    if request.is_server {
        let names = cluster
            .usual_names(port)
            .into_iter()
            .chain((port == Port::Client).then(|| "127.0.0.1".into()));
        let (addresses, names): (Vec<_>, Vec<_>) =
            names.partition(|it| it.parse::<std::net::IpAddr>().is_ok());
        spec["dnsNames"] = json!(names);
        if !addresses.is_empty() {
            spec["ipAddresses"] = json!(addresses);
        }
    }
    spec
}

fn create(cluster: &Cluster, name: &str, spec: Value) -> Action {
    let metadata = cluster.parent.child(
        Child::Shared,
        name,
        None,
        &cluster.target.additional_metadata,
    );
    Action::Create(Object::Certificate(Box::new((metadata, spec))))
}

fn update(cluster: &Cluster, found: &CertificateView, spec: Value) -> Option<Action> {
    let mut edits = Vec::new();
    let spec = merged(&found.spec, spec);
    if spec != found.spec {
        edits.push(Edit::CertificateSpec(spec));
    }
    if !found.meta.has_labels {
        edits.push(Edit::Labels(cluster.parent.labels(None)));
    }
    if ownership(cluster.parent, &found.meta.owners) == Ownership::Orphan {
        edits.push(Edit::Owners(
            [found.meta.owners.clone(), vec![cluster.parent.owner()]].concat(),
        ));
    }
    (!edits.is_empty()).then(|| Action::Edit(Target::of(Kind::Certificate, &found.meta), edits))
}

/// What others have added, such as a duration or more names, stays.
fn merged(found: &Value, wanted: Value) -> Value {
    match (found.clone(), wanted) {
        (Value::Object(mut all), Value::Object(fields)) => {
            all.extend(
                fields
                    .into_iter()
                    .map(|(name, value)| (name.clone(), merged(&found[name], value))),
            );
            all.into()
        }
        (Value::Array(all), Value::Array(mut items)) => {
            items.retain(|item| !all.contains(item));
            [all, items].concat().into()
        }
        (_, wanted) => wanted,
    }
}

/// The members' Secret holds copies, so a Certificate can go as soon as the spec has moved on.
pub fn withdraw_unused(cluster: &Cluster, state: &mut Certificates) {
    let (name, spec) = (cluster.parent.name, cluster.spec);
    let sources = super::source_secrets(name, spec);
    for found in cluster.seen.objects.certificates.iter().flatten() {
        let is_used = sources
            .iter()
            .any(|secret| found.spec["secretName"] == *secret);
        if !is_used
            && ownership(cluster.parent, &found.meta.owners) == Ownership::Ours
            && !found.meta.is_deleting()
        {
            state.chains.push(vec![Action::Delete(Target::of(
                Kind::Certificate,
                &found.meta,
            ))]);
        }
    }
}
