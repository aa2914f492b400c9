//! Asks cert-manager for certificates.

use api::names;
use pod::metadata::Child;
use serde_json::{Value, json};

use crate::assess::Certificates;
use crate::assess::certificates::supplied;
use crate::facts::ownership::ownership;
use crate::facts::{CertificateRequest, Facts, Material, Named, Ownership, sources};
use crate::input::{CertificateView, Kind, Meta, Port};
use crate::output::{Action, Edit, Object, Problem, Snag, Target, Wait};

const MAX_COMMON_NAME: usize = 64;

pub fn offer(
    cluster: &Facts,
    port: Port,
    requests: &[CertificateRequest],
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
            None => Some(create(cluster, request, spec)),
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
        supplied::offer(cluster, port, [source(0), source(1)], state.of(port)),
        awaited,
    ) {
        // Half of a change of issuer would cost a round of restarts by itself.
        (_, Some(wait)) => Err(wait.into()),
        (offer, None) => Ok(offer?),
    }
}

fn spec(cluster: &Facts, port: Port, request: &CertificateRequest) -> Value {
    let mut usages = vec!["digital signature", "key encipherment", "client auth"];
    usages.extend(request.is_server.then_some("server auth"));
    let group = match request.issuer.group.as_str() {
        "" => "cert-manager.io",
        group => group,
    };
    let mut spec = json!({
        "secretName": request.secret,
        // The label brings each renewal to the operator's watch.
        "secretTemplate": {"labels": {names::CLUSTER_LABEL: cluster.parent.name}},
        "issuerRef": {"group": group, "kind": request.issuer.kind, "name": request.issuer.name},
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

/// Vault wants a common name, and takes it for a DNS name that its role must allow.
fn common_name(cluster: &Facts, request: &CertificateRequest) -> String {
    let (role, namespace) = (request.role, cluster.parent.namespace);
    let choices = [
        format!("{role}.{}", cluster.headless_name()),
        format!("{role}.{namespace}.svc"),
    ];
    let fitting = choices.into_iter().find(|it| it.len() <= MAX_COMMON_NAME);
    fitting.unwrap_or_else(|| format!("{role}.svc"))
}

/// The common name is set only here, since it may be a user's name in etcd.
fn create(cluster: &Facts, request: &CertificateRequest, mut spec: Value) -> Action {
    spec["commonName"] = common_name(cluster, request).into();
    let metadata = cluster.parent.child(
        Child::Shared,
        &request.name,
        None,
        &cluster.spec.settings.additional_metadata,
    );
    Action::Create(Object::Certificate(Box::new((metadata, spec))))
}

fn update(cluster: &Facts, found: &CertificateView, spec: Value) -> Option<Action> {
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
pub fn withdraw_unused(cluster: &Facts, state: &mut Certificates) {
    let (name, spec) = (cluster.parent.name, cluster.spec);
    let sources = sources::source_secrets(name, spec);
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
