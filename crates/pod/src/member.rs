//! The three objects of one member: its volume, its EtcdMember and its Pod.

use api::{EtcdMember, EtcdMemberSpec, Identity, MemberSettings, State, Version, names};
use k8s_openapi::api::core::v1::{
    EmptyDirVolumeSource, PersistentVolumeClaim, PersistentVolumeClaimSpec,
    PersistentVolumeClaimVolumeSource, Pod, PodReadinessGate, PodSpec, Volume,
    VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::etcd::{self, DATA_VOLUME};
use crate::metadata::{Child, annotate, asked_extra};
use crate::tls::Tls;
use crate::{
    Boot, Images, Parent, Restore, Site, StartTasks, flags, hardening, placement, template,
};

#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    pub parent: Parent<'a>,
    pub name: &'a str,
    pub identity: &'a Identity,
    pub settings: &'a MemberSettings,
    pub site: &'a Site,
}

/// Changes exactly when a Pod must be rebuilt. It covers what the user asked for and not how we
/// render it, so that a new operator release restarts nothing.
pub fn settings_digest(settings: &MemberSettings) -> u64 {
    let mut baked_in = MemberSettings {
        additional_metadata: api::AdditionalMetadata::default(),
        ..settings.clone()
    };
    if let Some(version) = Version::parse(&settings.version) {
        baked_in.version = version.to_string();
    }
    baked_in.pod_template.metadata = api::AdditionalMetadata::default();
    baked_in.options.extra_flags = flags::extra(&settings.options);
    baked_in.options.quota_backend_bytes = settings.quota_bytes();
    baked_in.storage = api::Storage::default();
    if settings.storage.medium == api::Medium::Memory {
        baked_in.storage.size = settings.storage.size.clone();
    }
    names::digest(&serde_json::to_string(&baked_in).unwrap_or_default())
}

/// Changes exactly when a claim must be replaced for its template's sake.
pub fn claim_digest(storage: &api::Storage) -> Option<u64> {
    let spec = &storage.volume_claim_template.spec;
    (!spec.is_empty()).then(|| names::digest(&serde_json::json!(spec).to_string()))
}

impl Member<'_> {
    fn metadata(&self, child: Child, name: &str) -> ObjectMeta {
        let mut meta = self.parent.child(
            child,
            name,
            Some(self.name),
            &asked_extra(self.settings, child),
        );
        annotate(
            &mut meta,
            names::IDENTITY_ANNOTATION,
            self.identity.annotation(),
        );
        meta
    }

    pub fn volume(&self) -> PersistentVolumeClaim {
        self.volume_of(self.settings.storage.size.clone())
    }

    pub fn volume_of(&self, size: Quantity) -> PersistentVolumeClaim {
        let storage = &self.settings.storage;
        let mut metadata = self.metadata(Child::Volume, &names::volume(self.name));
        if !self.site.deletes_volumes(storage) {
            metadata.owner_references = None;
        }
        let spec = PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".into()]),
            storage_class_name: storage.storage_class_name.clone(),
            resources: Some(VolumeResourceRequirements {
                requests: Some([("storage".into(), size)].into()),
                limits: None,
            }),
            ..PersistentVolumeClaimSpec::default()
        };
        if let Some(digest) = claim_digest(storage) {
            annotate(
                &mut metadata,
                names::TEMPLATE_ANNOTATION,
                digest.to_string(),
            );
        }
        PersistentVolumeClaim {
            metadata,
            spec: Some(template::apply(spec, &storage.volume_claim_template.spec)),
            status: None,
        }
    }

    pub fn object(&self, spec: EtcdMemberSpec) -> EtcdMember {
        let mut metadata = self.metadata(Child::Member, self.name);
        metadata.finalizers = Some(vec![names::MEMBER_FINALIZER.into()]);
        EtcdMember {
            metadata,
            spec,
            status: None,
        }
    }

    pub fn pod(&self, images: &Images, tls: &Tls, restore: Option<Restore>) -> Pod {
        let boot = Boot::of(self.name, self.identity);
        let digest = settings_digest(self.settings).to_string();
        let mut metadata = self.metadata(Child::Pod, self.name);
        annotate(&mut metadata, names::PEERS_ANNOTATION, boot.peers);
        annotate(&mut metadata, names::STATE_ANNOTATION, boot.state.into());
        annotate(&mut metadata, names::SETTINGS_ANNOTATION, digest);
        StartTasks::default().write_to(&mut metadata);
        if let Some(slot) = &self.identity.slot {
            let labels = metadata.labels.get_or_insert_default();
            labels.insert(names::SLOT_LABEL.into(), slot.name.clone());
        }

        let image = etcd::image(images, self.settings);
        // A patch does not prove that the kubelet has the seal. Ready, behind this gate, does.
        let gate = PodReadinessGate {
            condition_type: names::SEALED_CONDITION.into(),
        };
        let mut spec = PodSpec {
            hostname: Some(self.name.into()),
            subdomain: Some(self.identity.subdomain().into()),
            volumes: Some(vec![self.data_volume()]),
            affinity: Some(placement::affinity(self.parent, self.settings)),
            topology_spread_constraints: Some(self.settings.topology_spread_constraints.clone()),
            readiness_gates: (self.identity.state < State::Sealed).then(|| vec![gate]),
            ..hardening::pod_spec(self.site, &self.settings.image_pull_secrets)
        };
        // etcd's files are private to their owner. A new runAsUser can read them only if the group
        // is given access at each start, and there are few of them.
        spec.security_context
            .iter_mut()
            .for_each(|it| it.fs_group_change_policy = Some("Always".into()));
        let mut etcd = etcd::etcd_container(self, &image, tls);
        tls.add_to(&mut metadata, &mut spec, &mut etcd, self.parent.name);
        if self.identity.signs_tokens {
            crate::tokens::add_to(&mut spec, &mut etcd, self.parent.name, self.settings);
        }
        spec.containers = vec![etcd];
        if let Some(restore) = restore {
            annotate(
                &mut metadata,
                names::RESTORE_ANNOTATION,
                restore.digest().to_string(),
            );
            restore.add_to(&mut spec, self, &image);
        }
        let mut spec = template::apply_to_pod(spec, &self.settings.pod_template.spec);
        if let Some(route) = restore.and_then(|it| it.route) {
            spec = route.add_to_member(spec);
        }
        let source = restore.and_then(|it| it.from.source.as_ref());
        crate::store::use_account(&mut spec, source);
        crate::store::ask_for_identity(&mut metadata, source);
        Pod {
            metadata,
            spec: Some(spec),
            status: None,
        }
    }

    fn data_volume(&self) -> Volume {
        if !self.identity.in_memory {
            return claim_volume(DATA_VOLUME, &names::volume(self.name));
        }
        Volume {
            name: DATA_VOLUME.into(),
            empty_dir: Some(EmptyDirVolumeSource {
                medium: Some("Memory".into()),
                size_limit: Some(self.settings.storage.size.clone()),
            }),
            ..Volume::default()
        }
    }
}

pub(crate) fn claim_volume(name: &str, claim: &str) -> Volume {
    Volume {
        name: name.into(),
        persistent_volume_claim: Some(PersistentVolumeClaimVolumeSource {
            claim_name: claim.into(),
            read_only: None,
        }),
        ..Volume::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(json: &str) -> MemberSettings {
        serde_json::from_str(json).unwrap()
    }

    /// If this text changes, upgrading the operator restarts every member.
    #[test]
    fn the_digest_is_of_a_fixed_text() {
        let text = r#"{"version":"3.6.18","storage":{"size":"1Gi","medium":""},"resources":{"limits":{"cpu":"1"}},"imagePullSecrets":[{"name":"a"}],"options":{"snapshotCount":5}}"#;
        assert_eq!(settings_digest(&settings(text)), names::digest(text));
    }

    #[test]
    fn room_to_grow_rebuilds_a_pod_only_for_a_larger_quota() {
        let with = |most: &str, options: &str| {
            let storage = format!(r#""storage":{{"growUpTo":"{most}"}}"#);
            settings(&format!(
                r#"{{"version":"3.6.18",{storage},"options":{{{options}}}}}"#
            ))
        };
        let plain = settings_digest(&settings(r#"{"version":"3.6.18"}"#));
        for (most, gibibytes) in [("7Gi", None), ("10Gi", Some(4)), ("9Ei", Some(8))] {
            let settings = with(most, "");
            assert_eq!(settings.quota_bytes(), gibibytes.map(|it: i64| it << 30));
            assert_eq!(settings_digest(&settings) == plain, gibibytes.is_none());
        }
        let own = with("50Gi", r#""quotaBackendBytes":5"#);
        assert_eq!(own.quota_bytes(), Some(5));
    }

    #[test]
    fn what_changes_in_place_rebuilds_no_pod() {
        let plain = settings(r#"{"version":"3.6.18"}"#);
        let edited = settings(
            r#"{"version":"v3.6.18","storage":{"size":"2Gi","whenDeleted":"Delete"},
                "additionalMetadata":{"labels":{"a":"b"}},"podTemplate":{"metadata":{"labels":{"a":"b"}},"spec":{}}}"#,
        );
        assert_eq!(settings_digest(&plain), settings_digest(&edited));
    }
}
