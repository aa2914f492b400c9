//! EtcdUser: one application's access to a cluster.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AdditionalMetadata, ExtraKeys, LocalRef, is_default};

/// Who the user is, and which keys it may use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "etcd-operator.cozystack.io",
    version = "v1alpha2",
    kind = "EtcdUser",
    doc = "A user of an EtcdCluster that has auth on, and a Secret with all that is needed to connect as that user. Deleting it revokes the access.",
    namespaced,
    status = "EtcdUserStatus",
    derive = "PartialEq",
    selectable = ".spec.clusterRef.name",
    printcolumn(
        name = "Cluster",
        type_ = "string",
        json_path = ".spec.clusterRef.name"
    ),
    printcolumn(name = "Secret", type_ = "string", json_path = ".status.secretName"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct EtcdUserSpec {
    /// The EtcdCluster. Cannot be changed.
    pub cluster_ref: LocalRef,
    /// The user's name in etcd. Defaults to this object's name.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub username: String,
    /// The keys that the user may read or write. At most 64 entries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub permissions: Vec<Permission>,
    /// How the user proves who it is. Certificate needs managed client TLS with clientAuth
    /// Required.
    #[serde(default)]
    pub credential: Credential,
    /// A Secret whose key "password" holds the password. If unset, one is generated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password_secret_ref: Option<LocalRef>,
    /// The name, labels, annotations and extra keys of the Secret that the operator writes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_template: SecretTemplate,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Permission {
    /// Every key that starts with this; "" means all keys. Set either this or key.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub prefix: Option<String>,
    /// Exactly this key.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub key: Option<String>,
    /// What the user may do there.
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Access {
    Read,
    Write,
    ReadWrite,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Credential {
    #[default]
    Password,
    Certificate,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretTemplate {
    /// Defaults to the EtcdUser's name and "-credentials".
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 253))]
    pub name: String,
    #[serde(flatten)]
    pub metadata: AdditionalMetadata,
    #[serde(flatten)]
    pub keys: ExtraKeys,
}

/// Whether the user exists in etcd as asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EtcdUserStatus {
    /// Ready, which is true once the Secret gives the access that the spec lists.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The Secret with endpoints, host, port, ca.crt and the credential.
    #[serde(skip_serializing_if = "is_default")]
    pub secret_name: String,
}

impl EtcdUser {
    pub fn username(&self) -> String {
        match self.spec.username.as_str() {
            "" => self.name_any(),
            name => name.into(),
        }
    }

    pub fn secret_name(&self) -> String {
        match self.spec.secret_template.name.as_str() {
            "" => format!("{}-credentials", self.name_any()),
            name => name.into(),
        }
    }
}
