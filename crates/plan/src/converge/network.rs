//! Creates the Services, the disruption budget and the NetworkPolicies, and undoes drift in them.

use api::{AdditionalMetadata, State, names};
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pod::Parent;
use pod::network::{shape_budget, shape_client, shape_headless};
use pod::policies::{self, Policies};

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
            service(cluster, &client, |service, parent, extra| {
                shape_client(service, parent, extra, cluster.spec.client_service.as_ref())
            }),
            budget(cluster),
        ]);
        actions.extend(network_policies(cluster));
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
    shape: impl Fn(&mut Service, Parent, &AdditionalMetadata),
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
    if !services::wants_budget(cluster) {
        return delete(cluster, Kind::PodDisruptionBudget, &found?.metadata);
    }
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
        return delete(cluster, Kind::PodDisruptionBudget, &found.metadata);
    };
    let shaped = shape((**found).clone(), least);
    (**found != *shaped).then(|| Action::Edit(target, vec![Edit::Budget(found.clone(), shaped)]))
}

fn delete(cluster: &Assessment, kind: Kind, meta: &ObjectMeta) -> Option<Action> {
    (meta.deletion_timestamp.is_none() && !services::is_foreign(cluster, meta))
        .then(|| Action::Delete(Target::of_object(kind, meta)))
}

fn network_policies(cluster: &Assessment) -> Vec<Option<Action>> {
    let all = &cluster.seen.objects.network_policies;
    let Some(allowed) = &cluster.spec.network_policy else {
        return all
            .iter()
            .map(|it| delete(cluster, Kind::NetworkPolicy, &it.metadata))
            .collect();
    };
    let asked = Policies {
        parent: cluster.parent,
        site: &cluster.seen.site,
        allowed,
        is_shared: cluster.object.is_shared(),
        is_restoring: cluster.restore.is_some()
            && cluster
                .members
                .iter()
                .all(|it| it.state() == State::Founding),
    };
    let tend = |wanted: (String, _)| {
        let found = services::find(all, &wanted.0)
            .filter(|it| !services::is_foreign(cluster, &it.metadata));
        let mut shaped: Box<NetworkPolicy> =
            found.map(|it| (**it).clone()).unwrap_or_default().into();
        policies::shape(
            &mut shaped,
            cluster.parent,
            &cluster.spec.settings.additional_metadata,
            wanted,
        );
        let Some(found) = found else {
            return Some(Action::Create(Object::NetworkPolicy(shaped)));
        };
        let target = Target::of_object(Kind::NetworkPolicy, &found.metadata);
        (**found != *shaped)
            .then(|| Action::Edit(target, vec![Edit::NetworkPolicy(found.clone(), shaped)]))
    };
    asked.specs().map(tend).into()
}
