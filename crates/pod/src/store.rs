//! Gives an agent its way into a store, and says what to restore from it.

use api::{LocalRef, Location, Restore};
use backup::env;
use k8s_openapi::api::core::v1::{Container, EnvVar, PodSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::hardening::{from_secret, literal, mount};
use crate::member::claim_volume;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// Tells an agent about a location, and gives it the credentials or the volume.
pub fn connect(spec: &mut PodSpec, agent: &mut Container, location: &Location, access: Access) {
    let mut variables = Vec::new();
    if let Some(s3) = &location.s3 {
        variables.extend([
            literal(env::KIND, "s3"),
            literal(env::S3_ENDPOINT, &s3.endpoint),
            literal(env::S3_BUCKET, &s3.bucket),
            literal(env::S3_KEY, &s3.key),
            literal(env::S3_REGION, &s3.region),
            literal(env::S3_FORCE_PATH_STYLE, &s3.force_path_style.to_string()),
        ]);
        if let Some(secret) = &s3.credentials_secret_ref {
            let keys = [env::ACCESS_KEY_ID, env::SECRET_ACCESS_KEY];
            variables.extend(keys.map(|key| from_secret(key, secret, key)));
            variables.push(if_in_secret(env::SESSION_TOKEN, secret));
        }
        if let Some(encryption) = &s3.server_side_encryption {
            variables.extend(optional(env::S3_ENCRYPTION, Some(encryption.algorithm)));
            variables.extend(optional(env::S3_KMS_KEY_ID, Some(&encryption.kms_key_id)));
        }
        let authorities = s3.ca_secret_ref.iter();
        variables.extend(authorities.map(|secret| from_secret(env::S3_CA, secret, "ca.crt")));
    } else if let Some(gcs) = &location.gcs {
        variables.extend([
            literal(env::KIND, "gcs"),
            literal(env::GCS_ENDPOINT, &gcs.endpoint),
            literal(env::GCS_BUCKET, &gcs.bucket),
            literal(env::GCS_KEY, &gcs.key),
        ]);
        let secret = gcs.credentials_secret_ref.iter();
        variables
            .extend(secret.map(|it| from_secret(env::GCS_CREDENTIALS, it, "credentials.json")));
    } else if let Some(azure) = &location.azure {
        variables.extend([
            literal(env::KIND, "azure"),
            literal(env::AZURE_ENDPOINT, &azure.endpoint),
            literal(env::AZURE_ACCOUNT, &azure.account),
            literal(env::AZURE_CONTAINER, &azure.container),
            literal(env::AZURE_KEY, &azure.key),
        ]);
        if let Some(secret) = &azure.credentials_secret_ref {
            let keys = [env::AZURE_ACCOUNT_KEY, env::AZURE_SIGNATURE];
            variables.extend(keys.map(|key| if_in_secret(key, secret)));
        }
    } else if let Some(pvc) = &location.pvc {
        let path = attach(spec, agent, &pvc.claim_name, access);
        variables.extend([
            literal(env::KIND, "pvc"),
            literal(env::PVC_MOUNT_PATH, path),
            literal(env::PVC_SUBPATH, &pvc.sub_path),
        ]);
    }
    agent.env.get_or_insert_default().extend(variables);
}

fn if_in_secret(key: &str, secret: &LocalRef) -> EnvVar {
    let mut variable = from_secret(key, secret, key);
    let sources = variable.value_from.iter_mut();
    for key in sources.flat_map(|it| &mut it.secret_key_ref) {
        key.optional = Some(true);
    }
    variable
}

/// Comes after any template, since the store accepts only the account that it names.
pub fn use_account(spec: &mut PodSpec, location: Option<&Location>) {
    let account = location.and_then(|it| Some(it.bucket()?.service_account));
    if let Some(account) = account.filter(|name| !name.is_empty()) {
        spec.service_account_name = Some(account.into());
    }
}

/// Azure's webhook gives a token only to a Pod that asks for one.
pub fn ask_for_identity(metadata: &mut ObjectMeta, location: Option<&Location>) {
    if location.is_some_and(|it| it.azure.is_some() && it.uses_workload_identity()) {
        let labels = metadata.labels.get_or_insert_default();
        labels.insert("azure.workload.identity/use".into(), "true".into());
    }
}

/// Mounts a claim, and returns where.
pub fn attach(
    spec: &mut PodSpec,
    agent: &mut Container,
    claim: &str,
    access: Access,
) -> &'static str {
    let (name, path) = match access {
        Access::Read => ("restore-source", "/restore/src"),
        Access::Write => ("snapshot-data", "/snapshot/data"),
    };
    let mut mount = mount(name, path);
    mount.read_only = Some(access == Access::Read);
    agent.volume_mounts.get_or_insert_default().push(mount);
    spec.volumes
        .get_or_insert_default()
        .push(claim_volume(name, claim));
    path
}

pub fn read_from(spec: &mut PodSpec, agent: &mut Container, restore: &Restore) {
    if let Some(source) = &restore.source {
        connect(spec, agent, source, Access::Read);
    }
    let target = &restore.target;
    let identity = |secret: &LocalRef| from_secret(env::IDENTITY, secret, "identity");
    let variables = [
        optional(env::TARGET_TIME, Some(&target.time)),
        optional(env::TARGET_REVISION, target.revision),
        optional(env::TARGET_CLUSTER_ID, Some(&target.cluster_id)),
        optional(env::IF_NO_BACKUP, restore.if_no_backup),
        optional(
            env::SKIP_HASH_CHECK,
            restore.skip_hash_check.then_some(true),
        ),
        restore.identity_secret_ref.as_ref().map(identity),
    ];
    agent
        .env
        .get_or_insert_default()
        .extend(variables.into_iter().flatten());
}

pub fn optional(name: &str, value: Option<impl ToString>) -> Option<EnvVar> {
    let text = value?.to_string();
    (!text.is_empty()).then(|| literal(name, &text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_may_still_give_the_session_token() {
        let store = json!({"s3": {"bucket": "b", "credentialsSecretRef": {"name": "s3"}}});
        let (mut spec, mut agent) = (PodSpec::default(), Container::default());
        connect(
            &mut spec,
            &mut agent,
            &serde_json::from_value(store).unwrap(),
            Access::Write,
        );
        spec.containers = vec![agent];
        let token = literal(env::SESSION_TOKEN, "token");
        let theirs = json!({"containers": [{"name": "", "env": [token]}]});
        let mut spec = crate::template::apply(spec, theirs.as_object().unwrap());
        assert_eq!(spec.containers.remove(0).env.unwrap().last(), Some(&token));
    }
}
