//! The Services and the disruption budget: whose they are, and what the budget must ask.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::{State, names};
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pod::metadata::has_labels;

use crate::facts::ownership::ownership;
use crate::facts::{Facts, Ownership, quorum};
use crate::input::Kind;
use crate::output::Problem;

/// Finds Services and budgets of other owners that have the names we need.
pub fn obstacles(cluster: &Facts) -> Vec<Problem> {
    let objects = &cluster.seen.objects;
    let client = names::client_service(cluster.parent.name);
    let services = [cluster.parent.name, &client].map(|name| find(&objects.services, name));
    let services = services
        .into_iter()
        .flatten()
        .map(|it| (Kind::Service, &it.metadata));
    let budget = find(&objects.budgets, cluster.parent.name)
        .filter(|_| wants_budget(cluster))
        .map(|it| (Kind::PodDisruptionBudget, &it.metadata));
    let foreign = services
        .chain(budget)
        .filter(|(_, meta)| is_foreign(cluster, meta));
    foreign
        .map(|(kind, meta)| Problem::NotOurs {
            kind,
            name: meta.name.clone().unwrap_or_default(),
        })
        .collect()
}

pub fn find<'a, K: kube::Resource>(objects: &'a [Arc<K>], name: &str) -> Option<&'a Arc<K>> {
    objects
        .iter()
        .find(|object| object.meta().name.as_deref() == Some(name))
}

pub fn is_foreign(cluster: &Facts, meta: &ObjectMeta) -> bool {
    match ownership(
        cluster.parent,
        meta.owner_references.as_deref().unwrap_or_default(),
    ) {
        Ownership::Ours | Ownership::Doomed => false,
        Ownership::Orphan => !has_labels(meta),
        Ownership::Foreign => true,
    }
}

pub fn services_in_use<'a>(cluster: &'a Facts) -> BTreeSet<&'a str> {
    let named = cluster
        .members
        .iter()
        .filter(|it| it.identity.host.is_some());
    named
        .map(|it| it.identity.subdomain())
        .filter(|it| *it != cluster.parent.name)
        .collect()
}

pub fn is_orphan(cluster: &Facts, service: &Service) -> bool {
    let owners = service
        .metadata
        .owner_references
        .as_deref()
        .unwrap_or_default();
    ownership(cluster.parent, owners) == Ownership::Orphan
        && service.metadata.deletion_timestamp.is_none()
}

/// Only EtcdMembers own it, so it would go with them, and the members' names with it.
pub fn has_service_to_adopt(cluster: &Facts) -> bool {
    let mut found = services_in_use(cluster)
        .into_iter()
        .filter_map(|name| find(&cluster.seen.objects.services, name));
    found.any(|it| is_orphan(cluster, it))
}

pub fn wants_budget(cluster: &Facts) -> bool {
    cluster.spec.disruption_budget.enabled != Some(false)
}

/// None where there should be no budget. One over a single voter would block drains for ever,
/// which is right only if the drain would destroy the data.
pub fn min_available(cluster: &Facts) -> Option<usize> {
    let sealed = cluster
        .members
        .iter()
        .filter(|member| member.state() == State::Sealed);
    let voters = match cluster.member_list {
        None => sealed.count(),
        Some(_) if cluster.has_other_sides() => cluster.voters().count(),
        Some(_) => cluster.voter_count(),
    };
    let least = if cluster
        .members
        .iter()
        .any(|member| member.identity.in_memory)
    {
        1
    } else {
        2
    };
    (voters >= least).then(|| match cluster.has_other_sides() {
        // A budget cannot see the other sides, so it lets one member go at a time.
        true => (voters - 1).max(1),
        false => quorum(voters.max(cluster.spec.replicas as usize)),
    })
}
