//! Kubernetes objects, trimmed to what decisions depend on. The caches hold these.

use api::{AdditionalMetadata, EtcdMember, EtcdMemberSpec, EtcdMemberStatus, Identity, names};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use k8s_openapi::jiff::Timestamp;
use pod::metadata::{annotation, found_extra, has_labels};

use crate::input::Migration;

#[derive(Clone, Debug, Default)]
pub struct Meta {
    pub name: String,
    pub uid: String,
    pub version: String,
    pub created_at: Timestamp,
    /// For a Pod, when its grace period ends.
    pub deleted_at: Option<Timestamp>,
    pub owners: Vec<OwnerReference>,
    pub has_labels: bool,
    pub extra: AdditionalMetadata,
    pub identity: Option<Result<Identity, String>>,
}

impl From<&ObjectMeta> for Meta {
    fn from(meta: &ObjectMeta) -> Self {
        let identity = annotation(meta, names::IDENTITY_ANNOTATION);
        Self {
            name: meta.name.clone().unwrap_or_default(),
            uid: meta.uid.clone().unwrap_or_default(),
            version: meta.resource_version.clone().unwrap_or_default(),
            created_at: meta
                .creation_timestamp
                .as_ref()
                .map(|time| time.0)
                .unwrap_or_default(),
            deleted_at: meta.deletion_timestamp.as_ref().map(|time| time.0),
            owners: meta.owner_references.clone().unwrap_or_default(),
            has_labels: has_labels(meta),
            extra: found_extra(meta),
            identity: identity.map(|text| Identity::parse(text).map_err(|error| error.to_string())),
        }
    }
}

impl Meta {
    pub fn is_deleting(&self) -> bool {
        self.deleted_at.is_some()
    }

    pub fn identity(&self) -> Option<&Identity> {
        self.identity.as_ref()?.as_ref().ok()
    }
}

#[derive(Clone, Debug)]
pub struct MemberView {
    pub meta: Meta,
    pub generation: i64,
    pub finalizers: Vec<String>,
    pub spec: EtcdMemberSpec,
    pub status: EtcdMemberStatus,
    pub migration: Migration,
}

impl From<&EtcdMember> for MemberView {
    fn from(member: &EtcdMember) -> Self {
        Self {
            meta: Meta::from(&member.metadata),
            generation: member.metadata.generation.unwrap_or_default(),
            finalizers: member.metadata.finalizers.clone().unwrap_or_default(),
            spec: member.spec.clone(),
            status: member.status.clone().unwrap_or_default(),
            migration: Migration::of(&member.metadata),
        }
    }
}

#[derive(Clone, Debug)]
pub struct VolumeView {
    pub meta: Meta,
    pub class: Option<String>,
    pub template_digest: Option<u64>,
    pub requested_bytes: u64,
    /// Unknown until it is bound.
    pub capacity_bytes: Option<u64>,
    /// Its PersistentVolume is gone.
    pub lost: bool,
}

impl From<&PersistentVolumeClaim> for VolumeView {
    fn from(pvc: &PersistentVolumeClaim) -> Self {
        let (spec, status) = (pvc.spec.as_ref(), pvc.status.as_ref());
        let requested =
            spec.and_then(|spec| spec.resources.as_ref()?.requests.as_ref()?.get("storage"));
        let capacity = status.and_then(|status| status.capacity.as_ref()?.get("storage"));
        Self {
            meta: Meta::from(&pvc.metadata),
            class: spec.and_then(|spec| spec.storage_class_name.clone()),
            template_digest: annotation(&pvc.metadata, names::TEMPLATE_ANNOTATION)
                .and_then(|it| it.parse().ok()),
            requested_bytes: requested.and_then(api::bytes).unwrap_or_default(),
            capacity_bytes: capacity.and_then(api::bytes),
            lost: status.is_some_and(|status| status.phase.as_deref() == Some("Lost")),
        }
    }
}
