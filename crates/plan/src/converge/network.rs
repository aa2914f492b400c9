//! Creates the Services and the disruption budget, and undoes drift in them.

use api::{AdditionalMetadata, names};
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use pod::Parent;
use pod::network::{shape_budget, shape_client, shape_headless};

use crate::assess::Assessment;
use crate::facts::services;
use crate::input::Kind;
use crate::output::{Action, Chain, Edit, Object, Target};

pub fn chains(cluster: &Assessment) -> Vec<Chain> {
    if cluster.mode.is_halted || (cluster.is_taking_over && cluster.spec.suspend) {
        return Vec::new();
    }
    let mut actions = Vec::from_iter(
        services::services_in_use(cluster)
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
    cluster: &Assessment,
    name: &str,
    shape: fn(&mut Service, Parent, &AdditionalMetadata),
) -> Option<Action> {
    let found = services::find(&cluster.seen.objects.services, name);
    let mut shaped = Box::new(found.map(|it| (**it).clone()).unwrap_or_default());
    shaped.metadata.name = Some(name.into());
    shape(
        &mut shaped,
        cluster.parent,
        &cluster.spec.settings.additional_metadata,
    );
    let Some(found) = found else {
        return Some(Action::Create(Object::Service(shaped)));
    };
    let is_inherited =
        || services::services_in_use(cluster).contains(name) && services::is_orphan(cluster, found);
    if **found == *shaped
        || (services::is_foreign(cluster, &found.metadata) && !is_inherited())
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

fn budget(cluster: &Assessment) -> Option<Action> {
    let found = services::find(&cluster.seen.objects.budgets, cluster.parent.name);
    let shape = |mut budget: PodDisruptionBudget, least| {
        shape_budget(
            &mut budget,
            cluster.parent,
            &cluster.spec.settings.additional_metadata,
            least,
        );
        Box::new(budget)
    };
    let Some(found) = found else {
        let budget = shape(
            PodDisruptionBudget::default(),
            services::min_available(cluster)?,
        );
        return Some(Action::Create(Object::Budget(budget)));
    };
    // Without etcd's word on who votes, the budget stays as strict as it was.
    if services::is_foreign(cluster, &found.metadata)
        || (cluster.member_list.is_none() && !cluster.is_paused())
    {
        return None;
    }
    let target = Target::of_object(Kind::PodDisruptionBudget, &found.metadata);
    let Some(least) = services::min_available(cluster) else {
        return found
            .metadata
            .deletion_timestamp
            .is_none()
            .then_some(Action::Delete(target));
    };
    let shaped = shape((**found).clone(), least);
    (**found != *shaped).then(|| Action::Edit(target, vec![Edit::Budget(found.clone(), shaped)]))
}
