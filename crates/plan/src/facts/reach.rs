//! Where an observation asks for the members that others run, and with which credentials.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use api::{EtcdCluster, Join, State, names};
use tls::{Certificate, Pair, Sensitive};

use crate::facts::{Bundle, Credentials, Facts, Material, Named};
use crate::input::{Endpoint, Fault, Objects, Port, Probe, remembered};
use crate::output::Problem;

const MAX_URLS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Outside {
    pub credentials: Credentials,
    /// Before a join: the CAs that our members would trust, and the certificate that they would
    /// show.
    pub peer_trial: Option<(Vec<Arc<Certificate>>, Pair)>,
    endpoints: Vec<String>,
    /// From the status. What answers there is believed only if it has the cluster's ID.
    last_known: Vec<String>,
    own_peer_urls: BTreeSet<String>,
    /// Or else a password would go out in the clear, to a URL that the user has never typed.
    allows_plaintext: bool,
}

/// None if the cluster has only members of its own. `own` gets the operator into those.
pub fn outside(cluster: &EtcdCluster, objects: &Objects, own: &Credentials) -> Option<Outside> {
    let spec = cluster.is_shared().then_some(&cluster.spec)?;
    let endpoints = spec.join().map(endpoints).unwrap_or_default();
    let mut credentials = own.clone();
    if let Some(join) = spec.join() {
        let (authorities, identity) = read_tls(join, objects).unwrap_or_default();
        credentials.authorities.extend(authorities);
        credentials.identity = identity.or(credentials.identity);
        credentials
            .passwords
            .splice(..0, read_password(join, objects).unwrap_or_default());
    }
    let volumes = objects.volumes.iter().map(|it| &it.meta);
    let holders = volumes.chain(objects.members.iter().map(|it| &it.meta));
    let live = Vec::from_iter(
        holders
            .filter_map(|it| it.identity())
            .filter(|it| it.state < State::Retired),
    );
    let stored = objects.secret(&names::certificates_secret(
        cluster.metadata.name.as_deref()?,
    ));
    let peer = Material::stored(stored, Port::Peer);
    let trial = peer
        .leaves
        .and_then(|it| it.dialling)
        .map(|pair| (peer.authorities, pair));
    let reported = remembered::external_members(cluster).iter();
    Some(Outside {
        peer_trial: trial.filter(|_| live.iter().all(|it| it.member_id.is_none())),
        allows_plaintext: credentials.passwords.is_empty()
            || spec.auth.as_ref().is_some_and(|it| it.allow_plaintext)
            || endpoints.iter().any(|it| it.starts_with("http:")),
        credentials,
        endpoints,
        last_known: reported.flat_map(|it| it.client_urls.clone()).collect(),
        own_peer_urls: live.iter().map(|it| it.peer_url.clone()).collect(),
    })
}

pub fn endpoints(join: &Join) -> Vec<String> {
    join.endpoints
        .iter()
        .map(|it| api::canonical_url(it))
        .collect()
}

pub fn read_tls(join: &Join, objects: &Objects) -> Result<(Bundle, Option<Pair>), Problem> {
    let Some(secret) = &join.tls_secret_ref else {
        return Ok(Default::default());
    };
    let named = Named {
        name: &secret.name,
        field: "spec.bootstrap.join.tlsSecretRef",
    };
    named.read(objects, |secret| {
        let pair = secret
            .entries
            .contains_key("tls.crt")
            .then(|| secret.pair("tls"));
        Ok((secret.certificates("ca.crt")?.into(), pair.transpose()?))
    })
}

pub fn read_password(join: &Join, objects: &Objects) -> Result<Option<Sensitive>, Problem> {
    let Some(secret) = &join.credentials_secret_ref else {
        return Ok(None);
    };
    let named = Named {
        name: &secret.name,
        field: "spec.bootstrap.join.credentialsSecretRef",
    };
    named
        .read(objects, |secret| match secret.password() {
            // The key that Bitnami's chart uses.
            Err(missing @ Fault::SecretKeyMissing(_)) => secret
                .password_in("etcd-root-password")
                .map_err(|_| missing),
            found => found,
        })
        .map(Some)
}

impl Outside {
    /// The URLs to ask, going by what has answered so far. None once etcd has only our members.
    pub fn urls(&self, probes: &BTreeMap<Endpoint, Probe>) -> BTreeSet<String> {
        let member_lists = probes.iter().filter_map(|(key, probe)| {
            Some((
                key.pod().is_some(),
                probe.commit_index,
                probe.member_list.as_ref()?,
            ))
        });
        let advertised = match member_lists.max_by_key(|(is_ours, index, _)| (*is_ours, *index)) {
            None => self.last_known.clone(),
            Some((is_ours, _, member_list)) => {
                let others = Vec::from_iter(
                    member_list
                        .iter()
                        .filter(|it| !self.own_peer_urls.contains(&it.peer_url)),
                );
                if others.is_empty() && is_ours {
                    return BTreeSet::new();
                }
                others
                    .iter()
                    .flat_map(|it| it.client_urls.clone())
                    .collect()
            }
        };
        let advertised = advertised.into_iter().filter(|url| self.may_dial(url));
        self.endpoints
            .iter()
            .cloned()
            .chain(advertised)
            .take(MAX_URLS)
            .collect()
    }

    /// A member that advertises loopback means its own, and not the operator's.
    fn may_dial(&self, url: &str) -> bool {
        let host = api::host_of(url);
        let is_local = host == "localhost"
            || host
                .parse::<IpAddr>()
                .is_ok_and(|it| it.is_loopback() || it.is_unspecified());
        !is_local
            && (url.starts_with("https://")
                || (url.starts_with("http://") && self.allows_plaintext))
    }
}

pub fn answers<'a>(cluster: &Facts<'a>, join: &Join) -> Vec<&'a Probe> {
    let probes = endpoints(join)
        .into_iter()
        .filter_map(|url| cluster.seen.probes.get(&Endpoint::Url(url)));
    probes.filter(|it| it.member_list.is_some()).collect()
}

/// What the endpoints say, if they are of one cluster.
pub fn first_answer<'a>(cluster: &Facts<'a>) -> Option<&'a Probe> {
    let answers = answers(cluster, cluster.spec.join()?);
    let newest = answers.iter().copied().max_by_key(|it| it.commit_index)?;
    answers
        .iter()
        .all(|it| it.cluster_id == newest.cluster_id)
        .then_some(newest)
}
