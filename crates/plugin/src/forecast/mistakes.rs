//! What the API server takes, and yet no member would start with.

use api::{EtcdCluster, Medium};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use crate::kubernetes::{Kubernetes, call};

/// etcd sets two log files of 64 MB aside at its start.
const LEAST_VOLUME_BYTES: u64 = 128 << 20;
const LEAST_MEMORY_BYTES: u64 = 32 << 20;
const DEFAULT_CLASS_ANNOTATION: &str = "storageclass.kubernetes.io/is-default-class";

/// Only what is new counts: some drivers ignore a volume's size, and a running cluster proves that.
pub async fn find(
    kube: &Kubernetes,
    asked: &EtcdCluster,
    live: Option<&EtcdCluster>,
    notes: &mut Vec<String>,
) -> Option<String> {
    let (settings, old) = (&asked.spec.settings, live.map(|it| &it.spec.settings));
    let (storage, old_storage) = (&settings.storage, old.map(|it| &it.storage));
    if old_storage.is_none_or(|it| it.size != storage.size)
        && api::bytes(&storage.size) < Some(LEAST_VOLUME_BYTES)
    {
        return Some(format!(
            "spec.storage.size is {}, but etcd starts only in 128Mi, and its log grows to 384 MB; write 1Gi or more",
            storage.size.0
        ));
    }
    let limit = settings
        .resources
        .as_ref()
        .and_then(|it| it.limits.as_ref()?.get("memory"));
    if let Some(limit) =
        limit.filter(|it| api::bytes(it).is_some_and(|it| (1..LEAST_MEMORY_BYTES).contains(&it)))
        && old.is_none_or(|it| it.resources != settings.resources)
    {
        return Some(format!(
            "spec.resources.limits.memory is {}, which is too little for etcd; write 512Mi or more",
            limit.0
        ));
    }
    let is_new = old_storage.is_none_or(|it| it.storage_class_name != storage.storage_class_name);
    if !is_new || storage.medium == Medium::Memory {
        return None;
    }
    let classes =
        call(Api::<StorageClass>::all(kube.client.clone()).list(&ListParams::default())).await;
    let classes = classes
        .map_err(|error| notes.push(format!("The StorageClass is not checked: {error:#}")))
        .ok()?
        .items;
    let names = Vec::from_iter(classes.iter().map(ResourceExt::name_any));
    let has_default = classes.iter().any(|it| {
        it.annotations()
            .get(DEFAULT_CLASS_ANNOTATION)
            .is_some_and(|it| it == "true")
    });
    let fault = match storage.storage_class_name.as_ref() {
        Some(name) if !name.is_empty() && !names.contains(name) => {
            format!("there is no StorageClass {name}")
        }
        None if !has_default && live.is_none() => "there is no default StorageClass".into(),
        _ => return None,
    };
    Some(format!(
        "{fault}, so only volumes that were made by hand could be bound; set spec.storage.storageClassName to one of: {}",
        names.join(", ")
    ))
}
