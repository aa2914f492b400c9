//! The Secrets that applications connect with.

use api::names;

use crate::assess::{Assessment, Order, certificates};
use crate::input::secret::pair_entries;
use crate::input::{Content, Entries, Kind, SecretView, roles};
use crate::output::{Action, Chain, Draft, Target, draft};

/// The common name of a certificate that gets its holder through TLS, and gives no rights.
pub const ANONYMOUS: &str = "etcd client";

pub fn chains(cluster: &Assessment) -> Vec<Chain> {
    [connection(cluster), root_client(cluster)]
        .into_iter()
        .flatten()
        .map(|action| vec![action])
        .collect()
}

/// Where the cluster is, and whom to trust. None until there is a CA.
pub fn entries(cluster: &Assessment) -> Option<Entries> {
    let leaf = cluster.certificates.server_leaf(cluster);
    let mut hosts = [cluster.client_name(), cluster.headless_name()].into_iter();
    let host = hosts
        .find(|host| leaf.is_some_and(|it| it.covers(host)))
        .unwrap_or_else(|| cluster.client_name());
    let (port, has_tls) = (names::CLIENT_PORT, certificates::clients_use_tls(cluster));
    let url = names::with_tls(format!("http://{host}:{port}"), has_tls);
    let texts = [
        ("endpoints", url),
        ("host", host),
        ("port", port.to_string()),
    ];
    let mut entries = Entries::from(texts.map(|(key, text)| (key.into(), Content::text(&text))));
    if has_tls {
        entries.insert("ca.crt".into(), authorities(cluster)?);
    }
    Some(entries)
}

fn authorities(cluster: &Assessment) -> Option<Content> {
    let client = &cluster.certificates.client;
    client
        .leaves
        .as_ref()
        .map(|_| Content::Certificates(client.authorities.clone()))
}

/// Adds a client certificate, and returns whether there is one. While the CA changes, or after
/// the source has, the one in hand stays for as long as it works.
pub fn add_certificate(
    cluster: &Assessment,
    draft: &mut Draft,
    found: Option<&SecretView>,
    common_name: &str,
) -> bool {
    let (state, order) = (&cluster.certificates, Order::client(common_name));
    let mut pods = cluster.members.iter().filter_map(|member| member.pod);
    if !cluster
        .spec
        .client_tls()
        .is_some_and(|it| it.requires_certificates())
        && !pods.any(|pod| pod.trust.client.is_some())
    {
        return false;
    }
    let current = found
        .and_then(|it| it.pair("tls").ok())
        .filter(|pair| match &state.signer {
            Some(signer) => signer.has_met(cluster, &order, pair),
            None => {
                pair.leaf().common_name == common_name
                    && cluster.is_trusted(pair, &state.client.authorities)
            }
        });
    match (current, &state.signer) {
        (Some(pair), _) => draft.entries.extend(pair_entries("tls", &pair)),
        (None, Some(signer)) => draft.fresh.push(signer.issue(cluster, order, "tls".into())),
        (None, None) => return false,
    }
    true
}

/// A Secret of someone else's under this name is left alone, since the cluster works without ours.
fn connection(cluster: &Assessment) -> Option<Action> {
    let name = names::connection_secret(cluster.parent.name);
    let found = cluster.own_secret(&name).ok()?;
    let mut draft = cluster.draft(&name, draft::OPAQUE, entries(cluster)?);
    // Until auth is on, those who have a certificate still depend on it.
    let has_auth = cluster.accounts().is_some_and(|it| it.enabled);
    if cluster.spec.root_secret().is_none()
        || (!has_auth && found.is_some_and(|it| it.pair("tls").is_ok()))
    {
        add_certificate(cluster, &mut draft, found, ANONYMOUS);
    }
    draft.add_copies(&cluster.spec.connection_secret, found);
    draft.write_over(found)
}

fn root_client(cluster: &Assessment) -> Option<Action> {
    let is_managed = cluster.spec.client_tls()?.managed.is_some();
    let name = names::root_client_secret(cluster.parent.name);
    let found = cluster.own_secret(&name).ok()?;
    let in_use = cluster
        .certificates
        .client
        .leaves
        .as_ref()?
        .dialling
        .as_ref();
    if !is_managed {
        let stale =
            found.filter(|it| it.pair("tls").ok().as_ref() != in_use && !it.meta.is_deleting())?;
        return Some(Action::Delete(Target::of(Kind::Secret, &stale.meta)));
    }
    let pair = in_use.filter(|it| it.leaf().common_name == roles::ROOT)?;
    let mut entries = Entries::from(pair_entries("tls", pair));
    entries.insert("ca.crt".into(), authorities(cluster)?);
    cluster.draft(&name, draft::TLS, entries).write_over(found)
}
