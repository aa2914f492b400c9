//! Asks the API server more about a request that it has refused.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use crate::bounded;

/// Whether a quota has refused a Pod only because the Pod of that name still holds its share.
pub async fn only_old_pod_is_in_the_way(pods: &Api<Pod>, name: &str, refusal: &str) -> bool {
    if !refusal.contains("exceeded quota") {
        return false;
    }
    let old = bounded(pods.get(name)).await.ok().and_then(|it| it.spec);
    old.is_some_and(|it| plan::fits_in_place_of(refusal, &it))
}

/// The names of the PodDisruptionBudgets that select the Pod.
pub async fn budgets_over(client: &Client, namespace: &str, pod: &str) -> Option<Vec<String>> {
    let pod = bounded(Api::<Pod>::namespaced(client.clone(), namespace).get(pod))
        .await
        .ok()?;
    let budgets = Api::<PodDisruptionBudget>::namespaced(client.clone(), namespace);
    let all = bounded(budgets.list(&ListParams::default())).await.ok()?;
    let selecting = all.iter().filter(|it| {
        plan::selects(
            it.spec.as_ref().and_then(|it| it.selector.as_ref()),
            pod.labels(),
        )
    });
    Some(selecting.map(ResourceExt::name_any).collect())
}
