//! How a member gets the key that it signs its tokens with.

use api::{MemberSettings, names};
use k8s_openapi::api::core::v1::{Container, EnvVar, PodSpec, SecretProjection, VolumeProjection};

use crate::{flags, template, tls};

/// The entry of the key in its Secret.
pub const KEY: &str = "key";
const DIRECTORY: &str = "/etc/etcd/token-key";
const VARIABLE: &str = "ETCD_AUTH_TOKEN";

/// etcd's Go client cannot add a watch to a stream whose token has expired, so tokens last long.
const LIFETIME: &str = "24h";

/// Whether the user tells etcd which tokens to give.
pub fn are_chosen_by_user(settings: &MemberSettings) -> bool {
    users_choice(settings).is_some()
}

pub fn are_set_to_simple(settings: &MemberSettings) -> bool {
    users_choice(settings).is_some_and(|it| it.starts_with("simple"))
}

/// Empty if it comes from another object.
fn users_choice(settings: &MemberSettings) -> Option<String> {
    let variable = || {
        let all = template::etcd_container(&settings.pod_template)?["env"].as_array()?;
        let variable = all.iter().find(|it| it["name"] == VARIABLE)?;
        Some(variable["value"].as_str().unwrap_or_default().into())
    };
    flags::extra(&settings.options)
        .remove("auth-token")
        .or_else(variable)
}

pub(crate) fn add_to(
    spec: &mut PodSpec,
    etcd: &mut Container,
    cluster: &str,
    settings: &MemberSettings,
) {
    let source = VolumeProjection {
        secret: Some(SecretProjection {
            name: names::token_key_secret(cluster),
            items: Some(vec![tls::item(KEY, KEY)]),
            optional: None,
        }),
        ..VolumeProjection::default()
    };
    tls::project(spec, etcd, "operator-token-key", DIRECTORY, vec![source]);
    // A variable and not a flag: etcd would exit if a user's `envFrom` set it too.
    if !are_chosen_by_user(settings) {
        etcd.env.get_or_insert_default().push(EnvVar {
            name: VARIABLE.into(),
            value: Some(format!(
                "jwt,priv-key={DIRECTORY}/{KEY},sign-method=HS256,ttl={LIFETIME}"
            )),
            value_from: None,
        });
    }
}
