//! Sends the Pods and volumes of a forecast as dry runs, since policies, quotas and storage
//! classes refuse what no planner can foresee.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::{Patch, PatchParams, PostParams};
use observe::bounded;
use plan::{Action, Edit, Object};
use serde_json::json;

use super::manifest::is_verdict;
use crate::kubernetes::{self, Kubernetes, words};

/// With the number of steps before it. `existing` names the Pods that there are now.
pub async fn first_refusal(
    kube: &Kubernetes,
    trials: &[(usize, Action)],
    existing: &[String],
    notes: &mut Vec<String>,
) -> Option<(usize, String)> {
    let mut tried = BTreeSet::new();
    for (index, action) in trials
        .iter()
        .filter(|(_, it)| tried.insert(it.subject().to_owned()))
    {
        let outcome = match action {
            Action::CheckPod(pod) | Action::Create(Object::Pod(pod)) => create(kube, &**pod).await,
            Action::Create(Object::Volume(claim)) => create(kube, &**claim).await,
            Action::Edit(target, edits) => {
                let [Edit::Size(size)] = edits.as_slice() else {
                    continue;
                };
                let patch =
                    Patch::Merge(json!({"spec": {"resources": {"requests": {"storage": size}}}}));
                let (api, params) = (
                    kube.api::<PersistentVolumeClaim>(),
                    PatchParams::default().dry_run(),
                );
                bounded(api.patch(&target.name, &params, &patch))
                    .await
                    .map(drop)
            }
            _ => continue,
        };
        let Err(error) = outcome else { continue };
        if let observe::Error::Api(kube::Error::Api(status)) = &error {
            // The Pod that is to be replaced still holds its name, and its share of any quota.
            let is_successor = existing.iter().any(|it| it == action.subject());
            if status.is_already_exists()
                || (is_successor
                    && observe::trials::only_old_pod_is_in_the_way(
                        &kube.api(),
                        action.subject(),
                        &status.message,
                    )
                    .await)
            {
                continue;
            }
            if is_verdict(status.code, &status.message) {
                return Some((*index, format!("cannot {action}: {}", status.message)));
            }
        }
        notes.push(format!(
            "Whether Kubernetes takes the new Pods and volumes is not checked: {}",
            words(&error)
        ));
        break;
    }
    None
}

async fn create<K: kubernetes::Object>(
    kube: &Kubernetes,
    object: &K,
) -> Result<(), observe::Error> {
    let params = PostParams {
        dry_run: true,
        field_manager: None,
    };
    let mut object = object.clone();
    // To name an owner may take rights that only the operator has.
    object.meta_mut().owner_references = None;
    bounded(kube.api::<K>().create(&params, &object))
        .await
        .map(drop)
}
