//! TLS and authentication fields.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LocalRef, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tls {
    /// TLS on the client port. Cannot be added or removed after creation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<ClientTls>,
    /// Mutual TLS between members. Cannot be added or removed after creation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<PeerTls>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientTls {
    /// A Secret with the members' tls.crt, tls.key and ca.crt. Set either this or certManager.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_secret_ref: Option<LocalRef>,
    /// A Secret with the operator's tls.crt and tls.key. Setting it makes etcd require client
    /// certificates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator_client_secret_ref: Option<LocalRef>,
    /// Have cert-manager issue the certificates. Set either this or serverSecretRef.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_manager: Option<ClientCertManager>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientCertManager {
    /// The issuer of the members' server certificate.
    pub server_issuer_ref: IssuerRef,
    /// The issuer of the operator's client certificate. Setting it makes etcd require client
    /// certificates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator_client_issuer_ref: Option<IssuerRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PeerTls {
    /// A Secret with the peers' tls.crt, tls.key and ca.crt. Set either this or certManager.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
    /// Have cert-manager issue the certificate. Set either this or secretRef.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_manager: Option<PeerCertManager>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PeerCertManager {
    /// The issuer of the peer certificate.
    pub issuer_ref: IssuerRef,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct IssuerRef {
    /// The issuer's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// Whether it is an Issuer in this namespace or a ClusterIssuer.
    #[serde(default)]
    pub kind: IssuerKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IssuerKind {
    #[default]
    Issuer,
    ClusterIssuer,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Auth {
    /// Turn on etcd's authentication. Needs tls.client, and cannot be turned off again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// A Secret whose key "password" holds the root user's password.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root_credentials_secret_ref: Option<LocalRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberTls {
    /// The Secret with the certificate that the member shows to clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_server_secret_ref: Option<LocalRef>,
    /// The Secret with the certificate that the member shows to its peers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_secret_ref: Option<LocalRef>,
    /// Whether clients must show a certificate.
    #[serde(default, rename = "clientMTLS", skip_serializing_if = "is_default")]
    pub client_mtls: bool,
    /// Whether peers use certificates that etcd signs itself.
    #[serde(default, rename = "peerAutoTLS", skip_serializing_if = "is_default")]
    pub peer_auto_tls: bool,
}
