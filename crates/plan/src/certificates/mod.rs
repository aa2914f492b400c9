//! Keeps the members' certificates valid.
//!
//! Each of the three sources makes an offer: CAs and leaves that have passed every check. One
//! procedure then moves an offer into the Secret that members mount. A source that is broken
//! makes no offer, and so changes nothing.

mod cert_manager;
mod managed;
mod report;
mod rotation;
mod supplied;

use std::collections::BTreeSet;
use std::sync::Arc;

use api::{EtcdClusterSpec, names};
use k8s_openapi::jiff::Timestamp;
use pod::tls::{CLIENT_BUNDLE, PEER_BUNDLE, Slot};
use tls::{Certificate, Fingerprint, Pair};

pub use self::cert_manager::{CertificateView, certificate_names, uses_cert_manager};
pub use self::managed::{Order, Signer};
pub use self::report::{has_expired, status, verdict};
use self::rotation::Rotation;
use crate::cluster::Cluster;
use crate::external::slots;
use crate::problem::{Problem, Snag, Wait};
use crate::secrets::{Fresh, SecretView};
use crate::{Chain, Greeting};

pub type Bundle = Vec<Arc<Certificate>>;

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
    fn slots(self) -> [Slot; 2] {
        match self {
            Self::Client => [Slot::Server, Slot::Operator],
            Self::Peer => [Slot::Peer, Slot::PeerClient],
        }
    }

    fn bundle_key(self) -> &'static str {
        match self {
            Self::Client => CLIENT_BUNDLE,
            Self::Peer => PEER_BUNDLE,
        }
    }

    fn in_use(spec: &EtcdClusterSpec) -> impl Iterator<Item = Self> + use<> {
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

/// The certificates of one port.
#[derive(Clone, Debug, Default)]
pub struct Material {
    pub authorities: Bundle,
    /// None until there is a complete set.
    pub leaves: Option<Leaves>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Leaves {
    pub served: Pair,
    /// None if clients need no certificate.
    pub dialling: Option<Pair>,
}

impl Leaves {
    fn all(&self) -> impl Iterator<Item = &Pair> {
        std::iter::once(&self.served).chain(&self.dialling)
    }
}

impl Material {
    pub fn stored(secret: Option<&SecretView>, port: Port) -> Self {
        let Some(secret) = secret else {
            return Self::default();
        };
        let [served, dialling] = port.slots().map(|slot| secret.pair(slot.stem()).ok());
        let is_complete = port == Port::Client || dialling.is_some();
        Self {
            authorities: secret
                .certificates(port.bundle_key())
                .unwrap_or_default()
                .into(),
            leaves: served
                .filter(|_| is_complete)
                .map(|served| Leaves { served, dialling }),
        }
    }
}

/// Where the certificates stand, and what to do about them.
#[derive(Default)]
pub struct Certificates {
    /// As the members' Secret holds them now.
    pub client: Material,
    pub peer: Material,
    /// What a new Pod gets. None while no Pod could start.
    pub trust: Option<Trust>,
    /// Signs client certificates that every member takes.
    pub signer: Option<Signer>,
    pub problem: Option<Problem>,
    pub awaited: Option<Wait>,
    /// A member that is restarted now would not be able to rejoin, or to serve.
    pub forbid_restarts: bool,
    /// Pods that can never take the only usable certificates.
    pub stranded: Vec<String>,
    pub chains: Vec<Chain>,
    pub greetings: Vec<Greeting>,
    /// The last handshake with some member is about to be out of date.
    pub expects_change: bool,
    /// Entries for the next write of the members' Secret.
    fresh: Vec<Fresh>,
}

impl Certificates {
    fn of(&self, port: Port) -> &Material {
        match port {
            Port::Client => &self.client,
            Port::Peer => &self.peer,
        }
    }

    fn note(&mut self, snag: impl Into<Snag>) {
        match snag.into() {
            Snag::Problem(problem) => _ = self.problem.get_or_insert(problem),
            Snag::Wait(wait) => _ = self.awaited.get_or_insert(wait),
        }
    }

    pub fn for_pod(&self) -> Option<pod::tls::Tls> {
        let trust = self.trust.as_ref()?;
        let pem = |port| {
            trust
                .on(port)
                .map(|_| tls::to_pem(&self.of(port).authorities))
        };
        Some(pod::tls::Tls {
            serves_clients: trust.serves_clients,
            client_authorities: pem(Port::Client),
            peer_authorities: pem(Port::Peer),
        })
    }

    fn trust_for_pods(&self, spec: &EtcdClusterSpec) -> Option<Trust> {
        let ids = |it: &Material| it.authorities.iter().map(|it| it.id).collect();
        let mut trust = Trust::default();
        if let Some(client) = spec.client_tls() {
            // Asking for certificates before the operator has one would lock it out.
            let has_identity = self.client.leaves.as_ref()?.dialling.is_some();
            trust.serves_clients = true;
            trust.client =
                (client.requires_certificates() && has_identity).then(|| ids(&self.client));
        }
        if spec.peer_tls().is_some() {
            self.peer.leaves.as_ref()?;
            trust.peer = Some(ids(&self.peer));
        }
        Some(trust)
    }
}

pub fn review(cluster: &Cluster) -> Certificates {
    let mut state = Certificates::default();
    if Port::in_use(cluster.spec).next().is_none() {
        state.trust = Some(Trust::default());
        return state;
    }
    let stored = match cluster.own_secret(&names::certificates_secret(cluster.parent.name)) {
        Ok(stored) => stored,
        Err(snag) => {
            state.note(snag);
            state.forbid_restarts = true;
            return state;
        }
    };
    (state.client, state.peer) = (
        Material::stored(stored, Port::Client),
        Material::stored(stored, Port::Peer),
    );
    state.trust = state.trust_for_pods(cluster.spec);
    cert_manager::withdraw_unused(cluster, &mut state);
    let mut rotation = Rotation::new(cluster, stored);
    for port in Port::in_use(cluster.spec) {
        let offer = offer(cluster, port, stored, &mut state).map_err(|snag| state.note(snag));
        rotation.advance(port, offer.ok(), &mut state);
    }
    rotation.finish(&mut state);
    state
}

fn offer(
    cluster: &Cluster,
    port: Port,
    stored: Option<&SecretView>,
    state: &mut Certificates,
) -> Result<Material, Snag> {
    if let Some(asked) = managed::asked(cluster.spec, port) {
        return managed::offer(cluster, port, asked, stored, state);
    }
    match cert_manager::requests(cluster.parent.name, cluster.spec, port).as_slice() {
        [] => Ok(supplied::offer(
            cluster,
            port,
            supplied::named(cluster.spec, port),
        )?),
        requests => cert_manager::offer(cluster, port, requests, state),
    }
}

/// The Secrets that others write, and the certificates come from.
pub fn source_secrets(cluster: &str, spec: &EtcdClusterSpec) -> Vec<String> {
    let mut all = Vec::new();
    for port in Port::in_use(spec) {
        all.extend(
            supplied::named(spec, port)
                .into_iter()
                .flatten()
                .map(|it| it.name.to_owned()),
        );
        all.extend(
            cert_manager::requests(cluster, spec, port)
                .into_iter()
                .map(|it| it.secret),
        );
        let authority = managed::asked(spec, port).and_then(|it| it.ca_secret_ref.as_ref());
        all.extend(authority.map(|it| it.name.clone()));
    }
    all
}

/// The Secret that the certificate which is served on this port comes from.
pub fn served_secret(cluster: &Cluster, port: Port) -> String {
    let [supplied, _] = supplied::named(cluster.spec, port);
    let requested = || {
        cert_manager::requests(cluster.parent.name, cluster.spec, port)
            .into_iter()
            .next()
    };
    (supplied.map(|it| it.name.to_owned()))
        .or_else(|| Some(requested()?.secret))
        .unwrap_or_else(|| names::certificates_secret(cluster.parent.name))
}

impl Cluster<'_> {
    /// Until when one who trusts `authorities` takes the pair. None if they never would.
    pub fn trusted_until<'c>(
        &self,
        pair: &Pair,
        authorities: impl IntoIterator<Item = &'c Arc<Certificate>>,
    ) -> Option<Timestamp> {
        let each = authorities.into_iter();
        each.filter_map(|it| self.seen.signatures.trusted_until(pair, it))
            .max()
    }

    pub fn is_trusted<'c>(
        &self,
        pair: &Pair,
        authorities: impl IntoIterator<Item = &'c Arc<Certificate>>,
    ) -> bool {
        self.trusted_until(pair, authorities) >= Some(self.seen.now)
    }

    /// The advertised names and addresses, and the names of members under an inherited Service.
    fn unusual_names(&self, port: Port) -> Vec<String> {
        let held = self
            .members
            .iter()
            .filter_map(|it| it.identity.slot.as_deref().cloned());
        let urls = slots::all(self).chain(held).map(|slot| match port {
            Port::Client => slot.client_url,
            Port::Peer => slot.peer_url,
        });
        let inherited = self
            .members
            .iter()
            .map(|it| &it.identity)
            .filter(|it| it.host.is_some() && it.subdomain() != self.parent.name);
        let hosts = urls
            .map(|url| managed::canonical(api::host_of(&url)))
            .chain(inherited.map(|it| it.host().into()));
        Vec::from_iter(BTreeSet::from_iter(hosts))
    }

    /// The names that members and clients dial.
    fn essential_names(&self, port: Port) -> Vec<String> {
        let (cluster, namespace) = (self.parent.name, self.parent.namespace);
        let mut all = vec![format!("*.{cluster}.{namespace}.svc")];
        if port == Port::Client {
            all.push(format!(
                "{}.{namespace}.svc",
                names::client_service(cluster)
            ));
        }
        all
    }

    /// The names in a certificate that the operator issues or requests, loopback addresses aside.
    fn usual_names(&self, port: Port) -> Vec<String> {
        let mut all = self.essential_names(port);
        if port == Port::Client {
            all.push(format!(
                "{}.{}.svc",
                self.parent.name, self.parent.namespace
            ));
        }
        all.extend(
            all.clone()
                .iter()
                .map(|name| format!("{name}.{}", self.seen.site.domain)),
        );
        all.extend((port == Port::Client).then(|| "localhost".into()));
        all.extend(self.unusual_names(port));
        all
    }
}
