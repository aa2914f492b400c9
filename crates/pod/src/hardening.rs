//! What every Pod of ours has in common: the restricted Pod Security profile, and no API token.

use api::LocalRef;
use k8s_openapi::api::core::v1::{
    Capabilities, Container, EmptyDirVolumeSource, EnvVar, EnvVarSource, LocalObjectReference,
    ObjectFieldSelector, PodSecurityContext, PodSpec, SeccompProfile, SecretKeySelector,
    SecurityContext, Volume, VolumeMount,
};

use crate::Site;

pub fn pod_spec(site: &Site, pull_secrets: &[LocalRef]) -> PodSpec {
    let pull_secrets = pull_secrets.iter().map(|secret| LocalObjectReference {
        name: secret.name.clone(),
    });
    PodSpec {
        automount_service_account_token: Some(false),
        // A Service named "etcd" would otherwise inject ETCD_* variables, which etcd reads as flags.
        enable_service_links: Some(false),
        priority_class_name: site.priority_class.clone(),
        service_account_name: site.service_account.clone(),
        image_pull_secrets: Some(pull_secrets.collect()),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            run_as_user: site.user,
            run_as_group: site.group,
            fs_group: site.group,
            fs_group_change_policy: Some("OnRootMismatch".into()),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".into(),
                localhost_profile: None,
            }),
            ..PodSecurityContext::default()
        }),
        ..PodSpec::default()
    }
}

pub fn container(name: &str, image: &str, command: Vec<String>) -> Container {
    Container {
        name: name.into(),
        image: Some(image.into()),
        command: Some(command),
        // Puts the end of the log into the Pod's status, where the operator can read them.
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities {
                drop: Some(vec!["ALL".into()]),
                add: None,
            }),
            ..SecurityContext::default()
        }),
        ..Container::default()
    }
}

pub fn mount(name: &str, path: &str) -> VolumeMount {
    VolumeMount {
        name: name.into(),
        mount_path: path.into(),
        ..VolumeMount::default()
    }
}

pub fn empty_volume(name: &str) -> Volume {
    Volume {
        name: name.into(),
        empty_dir: Some(EmptyDirVolumeSource::default()),
        ..Volume::default()
    }
}

pub fn from_secret(name: &str, secret: &LocalRef, key: &str) -> EnvVar {
    EnvVar {
        name: name.into(),
        value: None,
        value_from: Some(EnvVarSource {
            secret_key_ref: Some(SecretKeySelector {
                name: secret.name.clone(),
                key: key.into(),
                optional: None,
            }),
            ..EnvVarSource::default()
        }),
    }
}

/// The kubelet expands `$(NAME)` in values, so a `$` in a user's text is doubled to stay text.
pub fn literal(name: &str, text: &str) -> EnvVar {
    EnvVar {
        name: name.into(),
        value: Some(text.replace('$', "$$")),
        value_from: None,
    }
}

/// The kubelet reads the annotation anew at every container start.
pub fn from_annotation(name: &str, annotation: &str) -> EnvVar {
    from_field(name, &annotation_field(annotation).field_path)
}

pub fn from_field(name: &str, path: &str) -> EnvVar {
    EnvVar {
        name: name.into(),
        value: None,
        value_from: Some(EnvVarSource {
            field_ref: Some(ObjectFieldSelector {
                field_path: path.into(),
                api_version: None,
            }),
            ..EnvVarSource::default()
        }),
    }
}

pub fn annotation_field(annotation: &str) -> ObjectFieldSelector {
    ObjectFieldSelector {
        field_path: format!("metadata.annotations['{annotation}']"),
        api_version: None,
    }
}
