//! TLS and authentication fields.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LocalRef, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tls {
    /// TLS on the client port. A running cluster gains or loses it by way of allowPlaintext.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<ClientTls>,
    /// Mutual TLS between members. Adding it restarts each member, and then replaces each. It
    /// cannot be removed once its CA is in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<PeerTls>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientTls {
    /// A Secret with the members' tls.crt, tls.key and ca.crt. Set exactly one of this,
    /// certManager and managed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_secret_ref: Option<LocalRef>,
    /// A Secret with the operator's tls.crt and tls.key. Setting it makes etcd require client
    /// certificates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator_client_secret_ref: Option<LocalRef>,
    /// Have cert-manager issue the certificates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_manager: Option<ClientCertManager>,
    /// Have the operator issue and renew the certificates. `managed: {}` is enough.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub managed: Option<ManagedClientTls>,
    /// What becomes of a CA that has been replaced. With Keep, the default, its client
    /// certificates work until it expires. With Drop they stop once the members have moved on.
    #[serde(rename = "retiredCAs", skip_serializing_if = "Option::is_none")]
    pub retired_cas: Option<RetiredCas>,
    /// Serve plaintext too, on the same port, while clients move. Such clients need no certificate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_plaintext: bool,
}

impl ClientTls {
    pub fn requires_certificates(&self) -> bool {
        self.operator_client_secret_ref.is_some()
            || self
                .cert_manager
                .as_ref()
                .is_some_and(|it| it.operator_client_issuer_ref.is_some())
            || self
                .managed
                .as_ref()
                .is_some_and(|it| it.client_auth != Some(ClientAuth::None))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RetiredCas {
    Keep,
    Drop,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagedTls {
    /// How long each certificate lives, from 1m to 3650d. It is renewed after two thirds of
    /// that. Defaults to 90d.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub duration: Option<String>,
    /// A Secret with the tls.crt and tls.key of the CA to sign with. If unset, the operator
    /// makes a CA, and renews it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<LocalRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagedClientTls {
    #[serde(flatten)]
    pub issuance: ManagedTls,
    /// More DNS names and IP addresses for the server certificate, such as a load balancer's.
    /// At most 64.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 253)))]
    pub extra_names: Vec<String>,
    /// Whether clients must show a certificate. Defaults to Required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_auth: Option<ClientAuth>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ClientAuth {
    Required,
    None,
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
    /// A Secret with the peers' tls.crt, tls.key and ca.crt. Set exactly one of this, certManager
    /// and managed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
    /// Have cert-manager issue the certificates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_manager: Option<PeerCertManager>,
    /// Have the operator issue and renew the certificates. `managed: {}` is enough.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub managed: Option<ManagedTls>,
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
    /// Issuer, in this namespace; ClusterIssuer; or the kind of an external issuer.
    #[serde(default = "default_issuer_kind")]
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// The API group of an external issuer, such as awspca.cert-manager.io.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 253))]
    pub group: String,
}

fn default_issuer_kind() -> String {
    "Issuer".into()
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Auth {
    /// Turn on etcd's authentication. Needs tls.client, and cannot be turned off again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// A Secret whose key "password" holds the root user's password. Changing it there changes
    /// it in etcd. If unset, it is the cluster's name and "-root", which the operator creates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root_credentials_secret_ref: Option<LocalRef>,
    /// Allow auth where the client port takes plaintext, so that passwords cross the network in the clear.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_plaintext: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TlsStatus {
    /// The client port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<PortStatus>,
    /// The peer port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<PortStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PortStatus {
    /// What the members take: TLS; Both, while they take plaintext too; or Plaintext, while TLS
    /// cannot be used yet.
    #[serde(skip_serializing_if = "is_default")]
    pub accepts: String,
    /// The earliest expiry among the certificates that the members showed in a handshake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_after: Option<Time>,
    /// The CAs that are trusted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub authorities: Vec<AuthorityStatus>,
}

/// The values of a port's `accepts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Accepts {
    Plaintext,
    Both,
    #[strum(serialize = "TLS")]
    Tls,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AuthorityStatus {
    /// The CA's subject.
    pub subject: String,
    /// The fingerprint of its certificate.
    pub sha256: String,
    /// When it expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_after: Option<Time>,
    /// It has been replaced, and is trusted for those who still hold certificates from it.
    #[serde(skip_serializing_if = "is_default")]
    pub retired: bool,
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
