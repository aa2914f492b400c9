//! The two Services and the disruption budget. Each is built by shaping whatever exists, so that
//! one function both creates it and undoes drift, and leaves alone what others have added.

use api::names::{self, CLIENT_PORT, PEER_PORT};
use api::{AdditionalMetadata, ClientService, ServiceType};
use k8s_openapi::api::core::v1::{Service, ServicePort};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::Parent;
use crate::metadata::{Child, allowed_extra, annotate, annotation, has_labels, map, set_extra};

/// Gives each member its DNS name, ready or not: they need each other to become ready.
pub fn shape_headless(service: &mut Service, parent: Parent, extra: &AdditionalMetadata) {
    shape_metadata(&mut service.metadata, parent, parent.name, extra);
    let spec = service.spec.get_or_insert_default();
    spec.cluster_ip = Some("None".into());
    spec.publish_not_ready_addresses = Some(true);
    spec.selector = Some(parent.member_selector());
    let ports = spec.ports.get_or_insert_default();
    shape_port(ports, "client", CLIENT_PORT);
    shape_port(ports, "peer", PEER_PORT);
}

pub fn shape_client(
    service: &mut Service,
    parent: Parent,
    extra: &AdditionalMetadata,
    asked: Option<&ClientService>,
) {
    let mut extra = extra.clone();
    if let Some(own) = asked.map(|it| it.metadata.clone()) {
        extra.labels.extend(own.labels);
        extra.annotations.extend(own.annotations);
    }
    shape_metadata(
        &mut service.metadata,
        parent,
        &names::client_service(parent.name),
        &extra,
    );
    shape_exposure(service, asked);
    let spec = service.spec.get_or_insert_default();
    spec.publish_not_ready_addresses = None;
    spec.selector = Some(map([
        (names::CLUSTER_LABEL, parent.name),
        (names::SERVING_LABEL, "true"),
    ]));
    shape_port(spec.ports.get_or_insert_default(), "client", CLIENT_PORT);
}

/// Taking `clientService` out of the spec closes what it had opened.
fn shape_exposure(service: &mut Service, asked: Option<&ClientService>) {
    let meta = &mut service.metadata;
    match asked {
        Some(_) => annotate(meta, names::SHAPED_ANNOTATION, "true".into()),
        None if annotation(meta, names::SHAPED_ANNOTATION).is_none() => return,
        None => {
            _ = meta
                .annotations
                .get_or_insert_default()
                .remove(names::SHAPED_ANNOTATION)
        }
    }
    let asked = asked.cloned().unwrap_or_default();
    let kind = asked.type_.unwrap_or(ServiceType::ClusterIP);
    let text = |it: String| Some(it).filter(|it| !it.is_empty());
    let ranges = Vec::from_iter(
        asked
            .load_balancer_source_ranges
            .iter()
            .map(|it| it.trim().to_owned()),
    );
    let spec = service.spec.get_or_insert_default();
    spec.type_ = Some(kind.to_string());
    spec.traffic_distribution = text(asked.traffic_distribution);
    spec.load_balancer_source_ranges = Some(ranges).filter(|it| !it.is_empty());
    // A cloud's webhook may have set a class, and it cannot be changed.
    let present = spec
        .load_balancer_class
        .take()
        .filter(|_| kind == ServiceType::LoadBalancer);
    spec.load_balancer_class = text(asked.load_balancer_class).or(present);
}

pub fn shape_budget(
    budget: &mut PodDisruptionBudget,
    parent: Parent,
    extra: &AdditionalMetadata,
    min_available: usize,
) {
    shape_metadata(&mut budget.metadata, parent, parent.name, extra);
    let spec = budget.spec.get_or_insert_default();
    spec.min_available = Some(IntOrString::Int(min_available as i32));
    spec.max_unavailable = None;
    let voters = [
        (names::CLUSTER_LABEL, parent.name),
        (names::ROLE_LABEL, names::VOTER),
    ];
    spec.selector = Some(LabelSelector {
        match_labels: Some(map(voters)),
        match_expressions: None,
    });
}

pub(crate) fn shape_metadata(
    meta: &mut ObjectMeta,
    parent: Parent,
    name: &str,
    extra: &AdditionalMetadata,
) {
    meta.name.get_or_insert_with(|| name.into());
    meta.namespace
        .get_or_insert_with(|| parent.namespace.into());
    if !has_labels(meta) {
        meta.labels
            .get_or_insert_default()
            .extend(parent.labels(None));
    }
    set_extra(meta, &allowed_extra(extra, Child::Shared));
    let owners = meta.owner_references.get_or_insert_default();
    if !owners.iter().any(|owner| owner.uid == parent.uid) {
        owners.retain(|owner| owner.controller != Some(true));
        owners.push(parent.owner());
    }
}

fn shape_port(ports: &mut Vec<ServicePort>, name: &str, number: u16) {
    let is_it =
        |port: &ServicePort| port.name.as_deref() == Some(name) || port.port == i32::from(number);
    let found = ports.iter().position(is_it).unwrap_or(ports.len());
    let shaped = ServicePort {
        name: Some(name.into()),
        port: number.into(),
        protocol: Some("TCP".into()),
        target_port: Some(IntOrString::String(name.into())),
        ..ports.get(found).cloned().unwrap_or_default()
    };
    ports.retain(|port| !is_it(port));
    ports.insert(found, shaped);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shaping_undoes_drift_and_keeps_what_others_added() {
        let parent = Parent {
            namespace: "ns",
            name: "a",
            uid: "uid",
        };
        let mut service: Service = serde_json::from_value(serde_json::json!({"spec": {
            "type": "NodePort", "selector": {"app": "other"}, "publishNotReadyAddresses": true,
            "ports": [{"name": "extra", "port": 80}, {"name": "client", "port": 1, "nodePort": 30001}],
        }}))
        .unwrap();
        shape_client(&mut service, parent, &AdditionalMetadata::default(), None);
        let once = service.clone();
        shape_client(&mut service, parent, &AdditionalMetadata::default(), None);
        assert_eq!(service, once);

        let spec = service.spec.unwrap();
        let ports: Vec<_> = spec
            .ports
            .unwrap()
            .iter()
            .map(|p| (p.port, p.node_port))
            .collect();
        assert_eq!(ports, [(80, None), (2379, Some(30001))]);
        assert_eq!(spec.type_.as_deref(), Some("NodePort"));
        assert_eq!(spec.publish_not_ready_addresses, None);
        assert!(!spec.selector.unwrap().contains_key("app"));
    }
}
