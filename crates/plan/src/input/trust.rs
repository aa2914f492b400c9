//! The two ports, what a Pod trusts on each, and cert-manager's Certificates.

use std::collections::BTreeSet;

use api::{EtcdClusterSpec, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pod::tls::{CLIENT_BUNDLE, PEER_BUNDLE, Slot};
use serde_json::Value;
use tls::Fingerprint;

use crate::input::Meta;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Port {
    Client,
    Peer,
}

impl Port {
    pub fn number(self) -> u16 {
        match self {
            Self::Client => names::CLIENT_PORT,
            Self::Peer => names::PEER_PORT,
        }
    }

    /// The leaf that is served on this port, and the one that dials it.
    pub(crate) fn slots(self) -> [Slot; 2] {
        match self {
            Self::Client => [Slot::Server, Slot::Operator],
            Self::Peer => [Slot::Peer, Slot::PeerClient],
        }
    }

    pub(crate) fn bundle_key(self) -> &'static str {
        match self {
            Self::Client => CLIENT_BUNDLE,
            Self::Peer => PEER_BUNDLE,
        }
    }

    pub(crate) fn in_use(spec: &EtcdClusterSpec) -> impl Iterator<Item = Self> + use<> {
        let (client, peer) = (spec.client_tls(), spec.peer_tls());
        client
            .map(|_| Self::Client)
            .into_iter()
            .chain(peer.map(|_| Self::Peer))
    }
}

/// What a Pod was told about TLS when it was made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trust {
    pub serves_clients: bool,
    /// It serves clients without TLS too.
    pub serves_both: bool,
    /// The CAs that it takes certificates from. None where it asks for none.
    pub client: Option<BTreeSet<Fingerprint>>,
    pub peer: Option<BTreeSet<Fingerprint>>,
}

impl Trust {
    pub fn on(&self, port: Port) -> Option<&BTreeSet<Fingerprint>> {
        match port {
            Port::Client => self.client.as_ref(),
            Port::Peer => self.peer.as_ref(),
        }
    }
}

/// One of cert-manager's Certificates.
#[derive(Clone, Debug)]
pub struct CertificateView {
    pub meta: Meta,
    pub spec: Value,
    /// Why its Secret does not match its spec yet, in cert-manager's words.
    pub unready: Option<String>,
}

impl CertificateView {
    /// `body` holds the spec and the status.
    pub fn new(metadata: &ObjectMeta, body: &Value) -> Self {
        let conditions = body["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let current =
            conditions.filter(|it| it["observedGeneration"].as_i64() == metadata.generation);
        let find = |kind: &str, status: &str| {
            current
                .clone()
                .find(|it| it["type"] == kind && it["status"] == status)
        };
        let words = find("Issuing", "False")
            .or(find("Ready", "False"))
            .and_then(|it| it["message"].as_str());
        Self {
            meta: metadata.into(),
            spec: body["spec"].clone(),
            unready: find("Ready", "True")
                .is_none()
                .then(|| words.unwrap_or("no word yet").into()),
        }
    }
}
