//! Creates the Services and the disruption budget, and undoes drift in them.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::{AdditionalMetadata, State, names};
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pod::Parent;
use pod::metadata::has_labels;
use pod::network::{shape_budget, shape_client, shape_headless};

use crate::cluster::{Cluster, Ownership, ownership, quorum};
use crate::problem::Problem;
use crate::{Action, Chain, Edit, Kind, Object, Objects, Target};

/// Finds Services and budgets of other owners that have the names we need.
pub fn obstacles(cluster: &Cluster) -> Vec<Problem> {
    let objects = &cluster.seen.objects;
    let client = names::client_service(cluster.parent.name);
    let services = [cluster.parent.name, &client].map(|name| find(&objects.services, name));
    let services = services
        .into_iter()
        .flatten()
        .map(|it| (Kind::Service, &it.metadata));
    let budget = find(&objects.budgets, cluster.parent.name)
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

fn find<'a, K: kube::Resource>(objects: &'a [Arc<K>], name: &str) -> Option<&'a Arc<K>> {
    objects
        .iter()
        .find(|object| object.meta().name.as_deref() == Some(name))
}

fn is_foreign(cluster: &Cluster, meta: &ObjectMeta) -> bool {
    match ownership(
        cluster.parent,
        meta.owner_references.as_deref().unwrap_or_default(),
    ) {
        Ownership::Ours | Ownership::Doomed => false,
        Ownership::Orphan => !has_labels(meta),
        Ownership::Foreign => true,
    }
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

fn services_in_use<'a>(cluster: &'a Cluster) -> BTreeSet<&'a str> {
    let named = cluster
        .members
        .iter()
        .filter(|it| it.identity.host.is_some());
    named
        .map(|it| it.identity.subdomain())
        .filter(|it| *it != cluster.parent.name)
        .collect()
}

fn is_orphan(cluster: &Cluster, service: &Service) -> bool {
    let owners = service
        .metadata
        .owner_references
        .as_deref()
        .unwrap_or_default();
    ownership(cluster.parent, owners) == Ownership::Orphan
        && service.metadata.deletion_timestamp.is_none()
}

/// Only EtcdMembers own it, so it would go with them, and the members' names with it.
pub fn has_service_to_adopt(cluster: &Cluster) -> bool {
    let mut found = services_in_use(cluster)
        .into_iter()
        .filter_map(|name| find(&cluster.seen.objects.services, name));
    found.any(|it| is_orphan(cluster, it))
}

pub fn chains(cluster: &Cluster) -> Vec<Chain> {
    if cluster.halted || (cluster.is_taking_over && cluster.spec.suspend) {
        return Vec::new();
    }
    let mut actions = Vec::from_iter(
        services_in_use(cluster)
            .into_iter()
            .map(|name| service(cluster, name, shape_headless)),
    );
    // Until the Pods have our labels, our selector would leave the client Service empty.
    if !cluster.is_taking_over {
        let client = names::client_service(cluster.parent.name);
        actions.extend([
            service(cluster, cluster.parent.name, shape_headless),
            service(cluster, &client, shape_client),
            budget(cluster),
        ]);
    }
    actions
        .into_iter()
        .flatten()
        .map(|action| vec![action])
        .collect()
}

fn service(
    cluster: &Cluster,
    name: &str,
    shape: fn(&mut Service, Parent, &AdditionalMetadata),
) -> Option<Action> {
    let found = find(&cluster.seen.objects.services, name);
    let mut shaped = Box::new(found.map(|it| (**it).clone()).unwrap_or_default());
    shaped.metadata.name = Some(name.into());
    shape(
        &mut shaped,
        cluster.parent,
        &cluster.target.additional_metadata,
    );
    let Some(found) = found else {
        return Some(Action::Create(Object::Service(shaped)));
    };
    let is_inherited = || services_in_use(cluster).contains(name) && is_orphan(cluster, found);
    if **found == *shaped
        || (is_foreign(cluster, &found.metadata) && !is_inherited())
        || found.metadata.deletion_timestamp.is_some()
    {
        return None;
    }
    let target = Target::of_object(Kind::Service, &found.metadata);
    let cluster_ip = |service: &Service| {
        service
            .spec
            .as_ref()
            .and_then(|spec| spec.cluster_ip.clone())
    };
    // A Service cannot become headless.
    Some(match cluster_ip(found) == cluster_ip(&shaped) {
        true => Action::Edit(target, vec![Edit::Service(found.clone(), shaped)]),
        false => Action::Delete(target),
    })
}

/// None where there should be no budget. One over a single voter would block drains for ever,
/// which is right only if the drain would destroy the data.
pub fn min_available(cluster: &Cluster) -> Option<usize> {
    let sealed = cluster
        .members
        .iter()
        .filter(|member| member.state() == State::Sealed);
    let voters = match cluster.roster {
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

fn budget(cluster: &Cluster) -> Option<Action> {
    let found = find(&cluster.seen.objects.budgets, cluster.parent.name);
    let shape = |mut budget: PodDisruptionBudget, least| {
        shape_budget(
            &mut budget,
            cluster.parent,
            &cluster.target.additional_metadata,
            least,
        );
        Box::new(budget)
    };
    let Some(found) = found else {
        let budget = shape(PodDisruptionBudget::default(), min_available(cluster)?);
        return Some(Action::Create(Object::Budget(budget)));
    };
    // Without etcd's word on who votes, the budget stays as strict as it was.
    if is_foreign(cluster, &found.metadata) || (cluster.roster.is_none() && !cluster.is_paused()) {
        return None;
    }
    let target = Target::of_object(Kind::PodDisruptionBudget, &found.metadata);
    let Some(least) = min_available(cluster) else {
        return found
            .metadata
            .deletion_timestamp
            .is_none()
            .then_some(Action::Delete(target));
    };
    let shaped = shape((**found).clone(), least);
    (**found != *shaped).then(|| Action::Edit(target, vec![Edit::Budget(found.clone(), shaped)]))
}
