//! Keeps the members' certificates valid.
//!
//! Each of the three sources makes an offer: CAs and leaves that have passed every check. One
//! procedure then moves an offer into the Secret that members mount. A source that is broken
//! makes no offer, and so changes nothing.

mod cert_manager;
pub mod managed;
pub mod rotation;
mod supplied;

use api::{EtcdClusterSpec, names};

use crate::assess::{Rotation, Signer};
use crate::facts::{Facts, Material, sources};
use crate::input::{Port, SecretView, Trust};
use crate::output::{Chain, Fresh, HandshakeRequest, Problem, Snag, Wait};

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
    /// A member that is added or restarted now would not be able to join, or to serve.
    pub forbid_restarts: bool,
    /// Pods that can never take the only usable certificates.
    pub distrustful: Vec<String>,
    pub chains: Vec<Chain>,
    pub handshakes: Vec<HandshakeRequest>,
    /// The last handshake with some member is about to be out of date.
    pub expects_change: bool,
    /// Entries for the next write of the members' Secret.
    fresh: Vec<Fresh>,
}

impl Certificates {
    pub fn of(&self, port: Port) -> &Material {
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

pub fn review(cluster: &Facts) -> Certificates {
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
    cluster: &Facts,
    port: Port,
    stored: Option<&SecretView>,
    state: &mut Certificates,
) -> Result<Material, Snag> {
    if let Some(asked) = sources::managed(cluster.spec, port) {
        return managed::offer(cluster, port, asked, stored, state);
    }
    match sources::requests(cluster.parent.name, cluster.spec, port).as_slice() {
        [] => Ok(supplied::offer(
            cluster,
            port,
            sources::supplied(cluster.spec, port),
        )?),
        requests => cert_manager::offer(cluster, port, requests, state),
    }
}
