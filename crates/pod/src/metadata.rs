//! Labels, annotations and owners.

use std::collections::BTreeMap;

use api::{AdditionalMetadata, MemberSettings, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Resource;
use serde::{Deserialize, Serialize};

pub type Map = BTreeMap<String, String>;

/// The EtcdCluster that a child is built for.
#[derive(Clone, Copy, Debug)]
pub struct Parent<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub uid: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Child {
    /// A Service, the disruption budget, or a Secret for applications.
    Shared,
    /// An EtcdMember.
    Member,
    Pod,
    /// A volume, or a Secret that must last as long.
    Volume,
}

pub(crate) const NAME_LABEL: &str = "app.kubernetes.io/name";
const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";

/// A volume has no owner, so a GitOps tool could take it for a stray.
pub const NEVER_PRUNE: [(&str, &str); 4] = [
    (
        "argocd.argoproj.io/sync-options",
        "Prune=false,Delete=false",
    ),
    ("argocd.argoproj.io/compare-options", "IgnoreExtraneous"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("helm.sh/resource-policy", "keep"),
];

pub fn map<const N: usize>(pairs: [(&str, &str); N]) -> Map {
    let owned = pairs.map(|(key, value)| (key.to_owned(), value.to_owned()));
    owned.into()
}

pub fn controlled_by<K: Resource<DynamicType = ()>>(name: &str, uid: &str) -> OwnerReference {
    OwnerReference {
        api_version: K::api_version(&()).into(),
        kind: K::kind(&()).into(),
        name: name.into(),
        uid: uid.into(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    }
}

impl Parent<'_> {
    pub fn owner(&self) -> OwnerReference {
        controlled_by::<api::EtcdCluster>(self.name, self.uid)
    }

    pub fn labels(&self, member: Option<&str>) -> Map {
        let mut labels = map([
            (NAME_LABEL, "etcd"),
            (INSTANCE_LABEL, self.name),
            (MANAGED_BY_LABEL, "etcd-operator"),
            (names::CLUSTER_LABEL, self.name),
        ]);
        labels.extend(member.map(|name| (names::COMPONENT_LABEL.into(), name.into())));
        labels
    }

    /// Selects the members' Pods and not those of snapshot Jobs.
    pub fn member_selector(&self) -> Map {
        map([(NAME_LABEL, "etcd"), (names::CLUSTER_LABEL, self.name)])
    }

    pub fn child(
        &self,
        child: Child,
        name: &str,
        member: Option<&str>,
        asked: &AdditionalMetadata,
    ) -> ObjectMeta {
        let mut meta = ObjectMeta {
            name: Some(name.into()),
            namespace: Some(self.namespace.into()),
            labels: Some(self.labels(member)),
            owner_references: Some(vec![self.owner()]),
            annotations: (child == Child::Volume).then(|| map(NEVER_PRUNE)),
            ..ObjectMeta::default()
        };
        set_extra(&mut meta, &allowed_extra(asked, child));
        meta
    }
}

/// Whether an object still has the labels that [`Parent::labels`] gave it.
pub fn has_labels(meta: &ObjectMeta) -> bool {
    let label = |key: &str| meta.labels.as_ref()?.get(key).map(String::as_str);
    label(NAME_LABEL) == Some("etcd")
        && label(MANAGED_BY_LABEL) == Some("etcd-operator")
        && label(names::CLUSTER_LABEL).is_some_and(|name| label(INSTANCE_LABEL) == Some(name))
}

/// `additionalMetadata`, with that of the child's template over it.
pub fn asked_extra(settings: &MemberSettings, child: Child) -> AdditionalMetadata {
    let mut extra = settings.additional_metadata.clone();
    let own = match child {
        Child::Pod => &settings.pod_template.metadata,
        Child::Volume => &settings.storage.volume_claim_template.metadata,
        _ => return extra,
    };
    extra.labels.extend(own.labels.clone());
    extra.annotations.extend(own.annotations.clone());
    extra
}

/// `additionalMetadata` without the keys that are the operator's own.
pub fn allowed_extra(asked: &AdditionalMetadata, child: Child) -> AdditionalMetadata {
    let mut extra = asked.clone();
    extra.labels.retain(|key, _| {
        let ours = [NAME_LABEL, INSTANCE_LABEL, MANAGED_BY_LABEL].contains(&key.as_str())
            || (child != Child::Shared && key == names::COMPONENT_LABEL);
        !ours && !key.starts_with(names::PREFIX)
    });
    extra.annotations.retain(|key, _| {
        let ours = child == Child::Volume && NEVER_PRUNE.iter().any(|(kept, _)| kept == key);
        !ours && !key.starts_with(names::PREFIX)
    });
    extra
}

#[derive(Default, Serialize, Deserialize)]
struct ExtraKeys {
    labels: Vec<String>,
    annotations: Vec<String>,
}

/// What an object now holds under the keys that came from `additionalMetadata`.
pub fn found_extra(meta: &ObjectMeta) -> AdditionalMetadata {
    let keys: ExtraKeys = annotation(meta, names::EXTRA_KEYS_ANNOTATION)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let pick = |keys: Vec<String>, from: &Option<Map>| {
        let pairs = from.iter().flatten().filter(|(key, _)| keys.contains(key));
        pairs
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    AdditionalMetadata {
        labels: pick(keys.labels, &meta.labels),
        annotations: pick(keys.annotations, &meta.annotations),
    }
}

/// Puts `extra` in the place of the earlier one. What others added stays.
pub fn set_extra(meta: &mut ObjectMeta, extra: &AdditionalMetadata) {
    let old = found_extra(meta);
    if old == *extra {
        return;
    }
    let labels = meta.labels.get_or_insert_default();
    labels.retain(|key, _| !old.labels.contains_key(key));
    labels.extend(extra.labels.clone());

    let annotations = meta.annotations.get_or_insert_default();
    annotations.retain(|key, _| !old.annotations.contains_key(key));
    annotations.extend(extra.annotations.clone());
    let keys = ExtraKeys {
        labels: extra.labels.keys().cloned().collect(),
        annotations: extra.annotations.keys().cloned().collect(),
    };
    annotate(
        meta,
        names::EXTRA_KEYS_ANNOTATION,
        serde_json::json!(keys).to_string(),
    );
}

pub fn annotation<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(String::as_str)
}

pub fn label<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.labels.as_ref()?.get(key).map(String::as_str)
}

pub fn annotate(meta: &mut ObjectMeta, key: &str, value: String) {
    let annotations = meta.annotations.get_or_insert_default();
    annotations.insert(key.into(), value);
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARENT: Parent = Parent {
        namespace: "ns",
        name: "a",
        uid: "uid",
    };

    #[test]
    fn extra_metadata_cannot_take_over_our_keys() {
        let asked = AdditionalMetadata {
            labels: map([
                (INSTANCE_LABEL, "x"),
                (names::ROLE_LABEL, "voter"),
                ("team", "db"),
            ]),
            annotations: map([("helm.sh/resource-policy", "delete")]),
        };
        let meta = PARENT.child(Child::Volume, "data-a-x", Some("a-x"), &asked);
        assert!(has_labels(&meta));
        assert_eq!(label(&meta, "team"), Some("db"));
        assert_eq!(label(&meta, names::ROLE_LABEL), None);
        assert_eq!(annotation(&meta, "helm.sh/resource-policy"), Some("keep"));
    }

    #[test]
    fn a_dropped_key_is_taken_off_and_foreign_ones_stay() {
        let asked = AdditionalMetadata {
            labels: map([("team", "db")]),
            ..AdditionalMetadata::default()
        };
        let mut meta = PARENT.child(Child::Shared, "a", None, &asked);
        meta.labels
            .as_mut()
            .unwrap()
            .insert("mesh".into(), "on".into());
        set_extra(&mut meta, &AdditionalMetadata::default());
        assert_eq!(label(&meta, "team"), None);
        assert_eq!(label(&meta, "mesh"), Some("on"));
    }
}
