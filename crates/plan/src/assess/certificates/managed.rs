//! The operator as its own CA. It issues into `next-<slot>` entries, which no Pod mounts.

use std::collections::BTreeSet;

use api::{ManagedTls, Reason, names};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use pod::tls::Slot;
use tls::{Certificate, Pair, Purpose, Request};

use crate::assess::Certificates;
use crate::assess::certificates::supplied;
use crate::facts::{Facts, Leaves, Material, Named, material, sources};
use crate::input::{Entries, Fault, Port, SecretView};
use crate::output::{Action, Fresh, Problem, Snag, Wait, draft};

const DAY: i64 = 24 * 60 * 60;

const DEFAULT_SECONDS: i64 = 90 * DAY;

const AUTHORITY_SECONDS: i64 = 3650 * DAY;

const MIN_SECONDS: i64 = 60;

/// So that a machine whose clock is behind takes a new certificate.
const MAX_BACKDATE_SECONDS: i64 = 300;

pub fn staged(slot: Slot) -> String {
    format!("next-{}", slot.stem())
}

/// A certificate that is wanted. With auth on, etcd takes the common name for a user's, so one
/// that is to have no rights holds a space, which no EtcdUser's can.
pub struct Order {
    common_name: String,
    names: BTreeSet<String>,
    purpose: Purpose,
}

impl Order {
    pub fn client(common_name: &str) -> Self {
        Self {
            common_name: common_name.into(),
            names: BTreeSet::new(),
            purpose: Purpose::Client,
        }
    }

    fn of(cluster: &Facts, port: Port, slot: Slot) -> Self {
        let mut names = BTreeSet::from_iter(cluster.usual_names(port));
        if let (Slot::Server, Some(managed)) = (
            slot,
            cluster.spec.client_tls().and_then(|it| it.managed.as_ref()),
        ) {
            let service = names::client_service(cluster.parent.name);
            names.extend([
                format!("{service}.{}", cluster.parent.namespace),
                service,
                "127.0.0.1".into(),
                "::1".into(),
            ]);
            names.extend(
                managed
                    .extra_names
                    .iter()
                    .map(|name| material::canonical(name)),
            );
        }
        match slot {
            Slot::Operator => Self::client("root"),
            Slot::PeerClient => Self::client("etcd peer"),
            Slot::Server | Slot::Peer => Self {
                common_name: format!("etcd {}", slot.stem()),
                names,
                purpose: Purpose::Server,
            },
        }
    }

    fn request(self, now: Timestamp, seconds: i64) -> Request {
        let at = |offset| Timestamp::from_second(now.as_second() + offset).unwrap_or(now);
        Request {
            common_name: self.common_name,
            names: self.names,
            purpose: self.purpose,
            not_before: at(-backdate(seconds)),
            not_after: at(seconds),
        }
    }
}

fn backdate(seconds: i64) -> i64 {
    MAX_BACKDATE_SECONDS.min(seconds / 10)
}

fn is_due(certificate: &Certificate, now: Timestamp, seconds: i64) -> bool {
    certificate.not_after.duration_since(now).as_secs() <= seconds / 3
}

#[derive(Clone)]
pub struct Signer {
    authority: Pair,
    seconds: i64,
}

impl Signer {
    /// Whether the pair is what issuing would give, and is not yet due for renewal.
    pub fn has_met(&self, cluster: &Facts, order: &Order, pair: &Pair) -> bool {
        let (leaf, now) = (pair.leaf(), cluster.seen.now);
        let lifetime = SignedDuration::from_secs(self.seconds + backdate(self.seconds));
        leaf.common_name == order.common_name
            && leaf.names == order.names
            && leaf.not_after.duration_since(leaf.not_before) == lifetime
            && leaf.is_valid_at(now)
            && !is_due(leaf, now, self.seconds)
            && cluster.is_trusted(pair, [self.authority.leaf()])
    }

    pub fn issue(&self, cluster: &Facts, order: Order, stem: String) -> Fresh {
        Fresh::Leaf {
            stem,
            request: order.request(cluster.seen.now, self.seconds),
            signer: self.authority.clone(),
        }
    }
}

pub fn offer(
    cluster: &Facts,
    port: Port,
    asked: &ManagedTls,
    stored: Option<&SecretView>,
    state: &mut Certificates,
) -> Result<Material, Snag> {
    let seconds = match &asked.duration {
        Some(text) => api::parse_duration(text).and_then(|it| it.as_secs().try_into().ok()),
        None => Some(DEFAULT_SECONDS),
    };
    let seconds = seconds
        .filter(|it| (MIN_SECONDS..=AUTHORITY_SECONDS).contains(it))
        .ok_or(Problem::InvalidDuration(port))?;
    let signer = Signer {
        authority: authority(cluster, port, asked, state)?,
        seconds,
    };
    let [served, dialling] = port.slots().map(|slot| {
        let order = Order::of(cluster, port, slot);
        let mut candidates = [slot.stem(), &staged(slot)]
            .map(|stem| stored?.pair(stem).ok())
            .into_iter()
            .flatten();
        let pair = candidates.find(|pair| signer.has_met(cluster, &order, pair));
        if pair.is_none() {
            state.fresh.push(signer.issue(cluster, order, staged(slot)));
        }
        pair
    });
    let authorities = vec![signer.authority.leaf().clone()];
    // The operator's own leaf was switched only once every member had taken it.
    let in_use = state
        .client
        .leaves
        .as_ref()
        .and_then(|it| it.dialling.as_ref());
    if port == Port::Client
        && in_use.is_some_and(|pair| cluster.trusted_until(pair, &authorities).is_some())
    {
        state.signer = Some(signer);
    }
    let leaves = served.zip(dialling).map(|(served, dialling)| Leaves {
        served,
        dialling: Some(dialling),
    });
    Ok(Material {
        authorities,
        leaves,
    })
}

/// Whether the leaf that is being issued for this port keeps the names of the one in use.
pub fn is_renewing(port: Port, current: &Material, fresh: &[Fresh]) -> bool {
    let names = current.leaves.as_ref().map(|it| &it.served.leaf().names);
    fresh.iter().all(|fresh| match fresh {
        Fresh::Leaf { stem, request, .. } if *stem == staged(port.slots()[0]) => {
            Some(&request.names) == names
        }
        _ => true,
    })
}

fn authority_secret(cluster: &Facts, port: Port, asked: &ManagedTls) -> String {
    let named = asked.ca_secret_ref.as_ref().map(|it| it.name.clone());
    named.unwrap_or_else(|| names::ca_secret(cluster.parent.name, port.into()))
}

fn authority(
    cluster: &Facts,
    port: Port,
    asked: &ManagedTls,
    state: &mut Certificates,
) -> Result<Pair, Snag> {
    let (objects, name) = (
        &cluster.seen.objects,
        &authority_secret(cluster, port, asked),
    );
    let field = match (port, &asked.ca_secret_ref) {
        (Port::Client, Some(_)) => "spec.tls.client.managed.caSecretRef",
        (Port::Peer, Some(_)) => "spec.tls.peer.managed.caSecretRef",
        (_, None) => {
            tend_own_authority(cluster, port, name, state)?;
            "the operator's CA; delete it to get a new one"
        }
    };
    let holds = |port, authority: &Certificate| {
        state
            .of(port)
            .authorities
            .iter()
            .any(|it| it.public_key == authority.public_key)
    };
    let other = if port == Port::Client {
        Port::Peer
    } else {
        Port::Client
    };
    // Before either has it, the clients do.
    let of_clients = sources::managed(cluster.spec, Port::Client).filter(|_| port == Port::Peer);
    let of_clients = of_clients.and_then(|it| {
        objects
            .secret(&authority_secret(cluster, Port::Client, it))?
            .pair("tls")
            .ok()
    });
    let is_shared = |authority: &Certificate| {
        !holds(port, authority)
            && (holds(other, authority)
                || of_clients.is_some_and(|it| it.leaf().public_key == authority.public_key))
    };
    let pair = Named { name, field }.read(objects, |secret| {
        let pair = secret.pair("tls")?;
        supplied::check_dates(cluster, &pair)?;
        match pair.leaf() {
            it if !it.can_sign => Err(Fault::NotAnAuthority),
            it if it.repeats_attribute => Err(Fault::AuthorityUnsupported),
            it if is_shared(it) => Err(Fault::SharedAuthority),
            _ => Ok(pair),
        }
    });
    Ok(pair?)
}

/// A renewal keeps the key, so that clients who load their CA only once go on working.
fn tend_own_authority(
    cluster: &Facts,
    port: Port,
    name: &str,
    state: &mut Certificates,
) -> Result<(), Snag> {
    let (found, now) = (cluster.own_secret(name)?, cluster.seen.now);
    let prefix = format!("etcd {port} CA ");
    let is_ours_and_due = |pair: &Pair| {
        pair.leaf().common_name.starts_with(&prefix) && is_due(pair.leaf(), now, AUTHORITY_SECONDS)
    };
    let (common_name, key, verb) = match found {
        None => (
            format!("{prefix}{:08x}", cluster.seen.entropy as u32),
            None,
            "Created",
        ),
        Some(secret) => match secret.pair("tls").ok().filter(is_ours_and_due) {
            Some(old) => (old.leaf().common_name.clone(), Some(old.key), "Renewed"),
            None => {
                let tidying = cluster
                    .lasting_draft(name, draft::TLS, secret.entries.clone())
                    .write_over(found);
                state.chains.extend(tidying.map(|action| vec![action]));
                return Ok(());
            }
        },
    };
    let order = Order {
        common_name,
        names: BTreeSet::new(),
        purpose: Purpose::Authority,
    };
    let mut draft = cluster.lasting_draft(name, draft::TLS, Entries::new());
    draft.fresh.push(Fresh::Authority {
        request: order.request(now, AUTHORITY_SECONDS),
        key,
    });
    let news = Action::normal(
        Reason::AuthorityIssued,
        format!("{verb} the {port} CA in Secret {name}"),
    )
    .foreseen_as(format!("Issue the {port} CA in Secret {name}"));
    state
        .chains
        .push(draft.write_over(found).into_iter().chain([news]).collect());
    Err(Wait::Secret(name.into()).into())
}
