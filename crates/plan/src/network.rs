//! Creates the Services and the disruption budget, and undoes drift in them.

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
use crate::{Action, Chain, Edit, Kind, Object, Target};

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

pub fn chains(cluster: &Cluster) -> Vec<Chain> {
    if cluster.halted {
        return Vec::new();
    }
    let actions = [
        service(cluster, cluster.parent.name, shape_headless),
        service(
            cluster,
            &names::client_service(cluster.parent.name),
            shape_client,
        ),
        budget(cluster),
    ];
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
    shape(
        &mut shaped,
        cluster.parent,
        &cluster.target.additional_metadata,
    );
    let Some(found) = found else {
        return Some(Action::Create(Object::Service(shaped)));
    };
    if **found == *shaped
        || is_foreign(cluster, &found.metadata)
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
    let voters = cluster
        .roster
        .map_or(sealed.count(), |_| cluster.voter_count());
    let least = if cluster
        .members
        .iter()
        .any(|member| member.identity.in_memory)
    {
        1
    } else {
        2
    };
    (voters >= least).then(|| quorum(voters.max(cluster.spec.replicas as usize)))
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
