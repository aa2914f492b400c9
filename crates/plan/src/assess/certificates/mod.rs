//! Keeps the members' certificates valid.
//!
//! Each of the three sources makes an offer: CAs and leaves that have passed every check. One
//! procedure then moves an offer into the Secret that members mount. A source that is broken
//! makes no offer, and so changes nothing.

mod cert_manager;
pub mod managed;
pub mod rotation;
pub mod supplied;

use api::{Accepts, names};
use tls::Certificate;

use crate::assess::{Record, Rotation, Signer};
use crate::facts::{Facts, Material, plaintext, sources};
use crate::input::{Kind, Port, SecretView, Trust};
use crate::output::{Action, Chain, Fresh, HandshakeRequest, Problem, Snag, Target, Wait};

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
            serves_both: trust.serves_both,
            client_authorities: pem(Port::Client),
            peer_authorities: pem(Port::Peer),
        })
    }

    /// The members go on without TLS on this port until its certificates are there.
    fn can_do_without(&self, cluster: &Facts, port: Port) -> bool {
        self.of(port).leaves.is_none() && plaintext::is_in_use(cluster, port)
    }

    /// The certificate that clients are shown, once they are to use TLS.
    pub fn server_leaf(&self, cluster: &Facts) -> Option<&Certificate> {
        let leaves = self
            .client
            .leaves
            .as_ref()
            .filter(|_| clients_use_tls(cluster))?;
        Some(leaves.served.leaf())
    }

    fn trust_for_pods(&self, cluster: &Facts) -> Option<Trust> {
        let (spec, is_due) = (cluster.spec, |port| !self.can_do_without(cluster, port));
        let ids = |it: &Material| it.authorities.iter().map(|it| it.id).collect();
        let mut trust = Trust::default();
        if let Some(client) = spec.client_tls().filter(|_| is_due(Port::Client)) {
            // Asking for certificates before the operator has one would lock it out.
            let has_identity = self.client.leaves.as_ref()?.dialling.is_some();
            (trust.serves_clients, trust.serves_both) = (true, client.allow_plaintext);
            trust.client =
                (client.requires_certificates() && has_identity).then(|| ids(&self.client));
        }
        if spec.peer_tls().is_some() && is_due(Port::Peer) {
            self.peer.leaves.as_ref()?;
            trust.peer = Some(ids(&self.peer));
        }
        Some(trust)
    }
}

/// Clients and agents stay with plaintext until every member serves TLS.
pub fn clients_use_tls(cluster: &Facts) -> bool {
    cluster.spec.client_tls().is_some()
        && !(cluster.spec.serves_both()
            && plaintext::accepts(cluster, Port::Client) == Accepts::Plaintext)
}

pub fn review(cluster: &Facts) -> Certificates {
    let mut state = Certificates::default();
    if Port::in_use(cluster.spec).next().is_none() {
        state.trust = Some(Trust::default());
        state.chains.extend(discard_unused(cluster));
        return state;
    }
    let stored = match cluster.own_secret(&names::certificates_secret(cluster.parent.name)) {
        Ok(stored) => stored,
        Err(snag) => {
            state.note(snag);
            state.trust = state.trust_for_pods(cluster);
            state.forbid_restarts = state.trust.is_none();
            return state;
        }
    };
    // An earlier cluster's CAs must not let its clients in, so no Pod starts with them.
    let has_pods = cluster.members.iter().any(|it| it.lasting_pod().is_some());
    let usable = stored.filter(|it| has_pods || !Record::is_left_over(cluster, it));
    (state.client, state.peer) = (
        Material::stored(usable, Port::Client),
        Material::stored(usable, Port::Peer),
    );
    state.trust = state.trust_for_pods(cluster);
    cert_manager::withdraw_unused(cluster, &mut state);
    let mut rotation = Rotation::new(cluster, stored);
    for port in Port::in_use(cluster.spec) {
        let offer = offer(cluster, port, stored, &mut state).map_err(|snag| state.note(snag));
        rotation.advance(port, offer.ok(), &mut state);
    }
    // Pods that still serve TLS need their certificates, and the operator needs its own for them.
    let mut pods = cluster.members.iter().filter_map(|it| it.pod);
    if cluster.spec.client_tls().is_none() && pods.any(|it| it.trust.serves_clients) {
        rotation.keep(Port::Client);
    }
    rotation.finish(&mut state);
    state
}

/// Or else its CAs would be trusted again if the cluster gained TLS later.
fn discard_unused(cluster: &Facts) -> Option<Chain> {
    let secret = cluster
        .own_secret(&names::certificates_secret(cluster.parent.name))
        .ok()??;
    let mut pods = cluster.members.iter().filter_map(|it| it.pod);
    let is_unused = pods.all(|it| it.trust == Trust::default()) && !secret.meta.is_deleting();
    is_unused.then(|| vec![Action::Delete(Target::of(Kind::Secret, &secret.meta))])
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
            state.of(port),
        )?),
        requests => cert_manager::offer(cluster, port, requests, state),
    }
}
