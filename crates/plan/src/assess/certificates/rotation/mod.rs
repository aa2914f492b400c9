//! Moves an offer into the members' Secret without cutting anyone off: trust both CAs, switch the
//! leaves once every member has shown that it takes them, and drop the old CA once none is served.
//! A renewal is the same with nothing to trust or drop.

pub mod proof;

use std::collections::BTreeSet;

use api::{Reason, RetiredCas, names};
use serde::{Deserialize, Serialize};
use tls::{Certificate, Pair};

use crate::assess::Certificates;
use crate::assess::certificates::managed;
use crate::assess::certificates::rotation::proof::handshake;
use crate::facts::{Bundle, Facts, Leaves, Material, Member, plaintext};
use crate::input::secret::pair_entries;
use crate::input::{Content, Entries, PodView, Port, SecretView};
use crate::output::{Action, Problem, Snag, Wait, draft};

const RECORD_KEY: &str = "rotation";

/// How long a kubelet may take to bring a new CA to the applications that mount it.
const PUBLISH_SECONDS: i64 = 90;

/// Stored in the Secret, so a field may be added with a default and none may change its meaning.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// The fingerprints of CAs that were replaced while in use.
    pub retired: BTreeSet<String>,
    /// When the clients' bundle last gained a CA, in Unix seconds.
    client_ca_added_at: i64,
    /// The UID of the EtcdCluster that took this Secret up from an earlier one.
    #[serde(skip_serializing_if = "Option::is_none")]
    taken_up_by: Option<String>,
    /// The fingerprints of that earlier cluster's CAs, unless the new spec has named them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    unnamed: BTreeSet<String>,
}

impl Record {
    pub fn of(secret: Option<&SecretView>) -> Self {
        let text = secret.and_then(|it| it.text(RECORD_KEY).ok());
        text.and_then(|it| serde_json::from_str(it).ok())
            .unwrap_or_default()
    }

    /// The Secret is as an earlier EtcdCluster of this name left it.
    pub fn is_left_over(cluster: &Facts, secret: &SecretView) -> bool {
        let created = cluster.object.metadata.creation_timestamp.as_ref();
        created.is_some_and(|it| secret.meta.created_at < it.0)
            && Self::of(Some(secret)).taken_up_by.as_deref() != Some(cluster.parent.uid)
    }

    fn taken_up(cluster: &Facts, stored: Option<&SecretView>) -> Self {
        let mut record = Self::of(stored);
        if let Some(secret) = stored.filter(|it| Self::is_left_over(cluster, it)) {
            record.taken_up_by = Some(cluster.parent.uid.into());
            // A cluster that has been running since may have retired CAs of its own.
            if cluster.reported_id().is_none() {
                let authorities = Material::stored(Some(secret), Port::Client).authorities;
                record.unnamed = authorities.iter().map(|it| it.id.to_string()).collect();
            }
        }
        record
    }
}

pub struct Rotation<'a> {
    cluster: &'a Facts<'a>,
    stored: Option<&'a SecretView>,
    /// What the Secret is to hold next.
    entries: Entries,
    record: Record,
    news: Vec<Action>,
    /// The members that show another certificate than the Secret holds.
    behind: BTreeSet<&'a str>,
}

fn former_key(port: Port) -> String {
    format!("former-{}", port.bundle_key())
}

impl<'a> Rotation<'a> {
    pub fn new(cluster: &'a Facts<'a>, stored: Option<&'a SecretView>) -> Self {
        let entries = Entries::new();
        Self {
            cluster,
            stored,
            entries,
            record: Record::taken_up(cluster, stored),
            news: Vec::new(),
            behind: BTreeSet::new(),
        }
    }

    fn pods(&self) -> impl Iterator<Item = (&'a Member<'a>, &'a PodView)> + use<'a> {
        let members = self.cluster.members.iter();
        members.filter_map(|member| Some((member, member.lasting_pod()?)))
    }

    fn running(&self) -> impl Iterator<Item = (&'a Member<'a>, &'a PodView)> + use<'a> {
        self.pods().filter(|(_, pod)| pod.running_since.is_some())
    }

    /// Those that listen with TLS on this port.
    fn listening(
        &self,
        port: Port,
    ) -> impl Iterator<Item = (&'a Member<'a>, &'a PodView)> + use<'a> {
        self.running()
            .filter(move |(member, pod)| plaintext::listens_with_tls(member, pod, port))
    }

    /// Leaves a port's entries as they are stored.
    pub fn keep(&mut self, port: Port) {
        self.store(port, Material::stored(self.stored, port));
    }

    fn store(&mut self, port: Port, material: Material) {
        if !material.authorities.is_empty() {
            self.entries.insert(
                port.bundle_key().into(),
                Content::Certificates(material.authorities),
            );
        }
        let pairs = material.leaves.iter().flat_map(Leaves::all);
        for (slot, pair) in port.slots().into_iter().zip(pairs) {
            self.entries.extend(pair_entries(slot.stem(), pair));
        }
    }

    pub fn advance(&mut self, port: Port, offer: Option<Material>, state: &mut Certificates) {
        let current = state.of(port).clone();
        state.forbid_restarts |=
            !self.is_usable(&current) && !state.can_do_without(self.cluster, port);
        let mut next = current.clone();
        let mut on_trial = None;
        if offer.as_ref().is_some_and(|offer| !fits(&current, offer)) {
            state.note(Problem::TooManyAuthorities(port));
        } else if let Some(offer) = offer {
            next.authorities = self.bundle(port, &current, &offer.authorities);
            match offer
                .leaves
                .map(|leaves| self.keep_identity(port, leaves, &current, state))
            {
                Some(leaves) if Some(&leaves) != current.leaves.as_ref() => {
                    let verdict = self.may_switch(port, &current, &leaves, state, &mut on_trial);
                    let is_routine = is_renewal(&current, &leaves);
                    match verdict {
                        Ok(()) => next.leaves = Some(self.announce(port, &current, leaves)),
                        Err(_) => self.keep_staged(port),
                    }
                    // A routine renewal takes nothing from the cluster's readiness.
                    match verdict {
                        Ok(()) | Err(Snag::Wait(Wait::Proof { .. })) if is_routine => {}
                        Ok(()) => state.note(self.awaits_write()),
                        Err(snag) => state.note(snag),
                    }
                }
                Some(_) => {}
                None => {
                    self.keep_staged(port);
                    if !managed::is_renewing(port, &current, &state.fresh) {
                        state.note(self.awaits_write());
                    }
                }
            }
        }
        if next.authorities != current.authorities || !self.is_usable(&current) {
            state.note(self.awaits_write());
        }
        self.find_distrustful_latecomers(port, &current, state);
        self.watch(port, &current, on_trial, state);
        // A Pod's trust is judged by the certificates that it names, also once they are dropped.
        let known = self.known_authorities(port, &current);
        let is_named = |id| {
            self.pods()
                .any(|(_, pod)| pod.trust.on(port).is_some_and(|it| it.contains(id)))
        };
        let former = Vec::from_iter(
            known
                .iter()
                .filter(|it| !next.authorities.contains(it) && is_named(&it.id))
                .cloned(),
        );
        if !former.is_empty() {
            self.entries
                .insert(former_key(port), Content::Certificates(former));
        }
        self.store(port, next);
    }

    pub fn finish(mut self, state: &mut Certificates) {
        let cluster = self.cluster;
        if self.entries.is_empty() {
            return;
        }
        let certificates = self.entries.values().flat_map(|content| match content {
            Content::Certificates(all) => all.as_slice(),
            _ => &[],
        });
        let trusted = Vec::from_iter(certificates);
        for ids in [&mut self.record.retired, &mut self.record.unnamed] {
            ids.retain(|id| trusted.iter().any(|it| it.id.to_string() == *id));
        }
        self.hurry_kubelets(state);
        self.entries.insert(
            RECORD_KEY.into(),
            Content::text(&serde_json::json!(self.record).to_string()),
        );
        let name = names::certificates_secret(cluster.parent.name);
        let mut draft = cluster.lasting_draft(&name, draft::OPAQUE, self.entries);
        draft.fresh = std::mem::take(&mut state.fresh);
        if let Some(write) = draft.write_over(self.stored) {
            state.chains.push([vec![write], self.news].concat());
        }
    }

    fn known_authorities(&self, port: Port, current: &Material) -> Bundle {
        let former = self
            .stored
            .and_then(|it| it.certificates(&former_key(port)).ok());
        let mut all = [&current.authorities, former.unwrap_or_default()].concat();
        all.sort_by_key(|it| it.id);
        all.dedup();
        all
    }

    fn is_usable(&self, material: &Material) -> bool {
        let is_trusted = |pair| self.cluster.is_trusted(pair, &material.authorities);
        material
            .leaves
            .as_ref()
            .is_some_and(|leaves| leaves.all().all(is_trusted))
    }

    /// The operator needs its certificate for as long as some member asks for one.
    fn keep_identity(
        &self,
        port: Port,
        mut leaves: Leaves,
        current: &Material,
        state: &mut Certificates,
    ) -> Leaves {
        let asking = self.pods().filter(|(_, pod)| pod.trust.on(port).is_some());
        let asking = Vec::from_iter(asking.map(|(member, _)| member.name.clone()));
        if leaves.dialling.is_none() && !asking.is_empty() {
            let stored = current.leaves.as_ref().and_then(|it| it.dialling.clone());
            leaves.dialling =
                stored.filter(|pair| self.cluster.is_trusted(pair, &current.authorities));
            if leaves.dialling.is_none() {
                let problem = self.note_distrust(port, asking, state);
                state.note(problem);
            }
        }
        leaves
    }

    fn note_distrust(&self, port: Port, members: Vec<String>, state: &mut Certificates) -> Problem {
        let (namespace, pods) = (self.cluster.parent.namespace.into(), members.join(" "));
        state.distrustful.extend(members);
        Problem::TrustBroken {
            port,
            namespace,
            pods,
        }
    }

    fn distrusts(&self, pod: &PodView, port: Port, current: &Material, leaves: &Leaves) -> bool {
        pod.trust.on(port).is_some_and(|ids| {
            let mut trusted = self.known_authorities(port, current);
            trusted.retain(|it| ids.contains(&it.id));
            !leaves
                .all()
                .all(|pair| self.cluster.is_trusted(pair, &trusted))
        })
    }

    /// A Pod whose creation crossed with the switch of the leaves has only the CAs from before.
    fn find_distrustful_latecomers(
        &self,
        port: Port,
        current: &Material,
        state: &mut Certificates,
    ) {
        let Some(leaves) = current.leaves.as_ref().filter(|_| self.is_usable(current)) else {
            return;
        };
        let late = self.running().filter(|(member, pod)| {
            !member.is_healthy()
                && pod.inherited.is_none()
                && self.distrusts(pod, port, current, leaves)
        });
        let late = Vec::from_iter(late.map(|(member, _)| member.name.clone()));
        if !late.is_empty() {
            let problem = self.note_distrust(port, late, state);
            state.note(problem);
        }
    }

    /// The offered CAs, and those that someone may still depend on.
    fn bundle(&mut self, port: Port, current: &Material, offered: &Bundle) -> Bundle {
        let (cluster, now) = (self.cluster, self.cluster.seen.now);
        let served = current.leaves.as_ref().map(|it| it.served.leaf().id);
        // It dials its peers with a certificate that no handshake of ours can see.
        let only_dials = |it: &Member| {
            !it.identity.has_peer_tls() && it.pod.is_some_and(|pod| pod.trust.peer.is_some())
        };
        let some_only_dial = port == Port::Peer && cluster.members.iter().any(only_dials);
        let all_have_switched = !some_only_dial
            && self.listening(port).all(|(_, pod)| {
                handshake(cluster, pod, port)
                    .and_then(|it| it.served.as_ref())
                    .map(|it| it.id)
                    == served
            });
        let keeps_retired = port == Port::Client
            && cluster.spec.client_tls().is_some_and(|it| {
                it.requires_certificates() && it.retired_cas != Some(RetiredCas::Drop)
            });
        let mut bundle = offered.clone();
        self.record
            .unnamed
            .retain(|id| offered.iter().all(|it| it.id.to_string() != *id));
        for old in &current.authorities {
            if offered.contains(old) {
                self.record.retired.remove(&old.id.to_string());
                continue;
            }
            let depends = |pair| {
                cluster.trusted_until(pair, [old]).is_some()
                    && cluster.trusted_until(pair, offered).is_none()
            };
            let is_needed = current.leaves.iter().flat_map(Leaves::all).any(depends);
            if is_needed {
                self.record.retired.insert(old.id.to_string());
            }
            let id = old.id.to_string();
            let is_retired =
                self.record.retired.contains(&id) && !self.record.unnamed.contains(&id);
            // One with a successor of the same key is never missed.
            let has_successor = offered
                .iter()
                .any(|it| it.public_key == old.public_key && it.subject == old.subject);
            if old.is_valid_at(now)
                && !has_successor
                && (is_needed || !all_have_switched || (is_retired && keeps_retired))
            {
                bundle.push(old.clone());
            } else {
                self.news.push(
                    Action::normal(
                        Reason::AuthorityDropped,
                        format!("Dropping the {port} CA {}", old.subject),
                    )
                    .foreseen_as(format!("Drop the {port} CA {}", old.subject)),
                );
            }
        }
        bundle.sort_by_key(|it| it.id);
        bundle.dedup();
        for new in bundle
            .iter()
            .filter(|it| !current.authorities.contains(it) && current.leaves.is_some())
        {
            self.news.push(
                Action::normal(
                    Reason::AuthorityAdded,
                    format!("Trusting the {port} CA {}", new.subject),
                )
                .foreseen_as(format!(
                    "Publish the {port} CA {}, for the members to trust",
                    new.subject
                )),
            );
            if port == Port::Client {
                self.record.client_ca_added_at = now.as_second();
            }
        }
        bundle
    }

    fn may_switch(
        &self,
        port: Port,
        current: &Material,
        leaves: &Leaves,
        state: &mut Certificates,
        on_trial: &mut Option<Vec<Pair>>,
    ) -> Result<(), Snag> {
        let cluster = self.cluster;
        // A Pod that is being created just now gets the bundle as it is stored.
        if !leaves
            .all()
            .all(|pair| cluster.is_trusted(pair, &current.authorities))
        {
            return Err(self.awaits_write().into());
        }
        let doubters = Vec::from_iter(
            self.pods()
                .filter(|(_, pod)| self.distrusts(pod, port, current, leaves))
                .map(|(member, _)| member.name.clone()),
        );
        if let Some(first) = doubters.first() {
            // They ask for a certificate, and the gate restarts no member that the operator cannot reach.
            let can_dial = current
                .leaves
                .as_ref()
                .is_some_and(|it| it.dialling.is_some());
            if can_dial && self.is_usable(current) {
                return Err(Wait::Trust {
                    member: first.clone(),
                    port,
                }
                .into());
            }
            return Err(self.note_distrust(port, doubters, state).into());
        }
        // Its Pod may be on its way from an earlier observation, with only the CAs of that time.
        let is_coming = |member: &&Member| member.lasting_pod().is_none() && !cluster.is_paused();
        if let Some(member) = cluster.members.iter().find(is_coming)
            && self.is_usable(current)
            && !is_renewal(current, leaves)
        {
            let member = member.name.clone();
            return Err(Wait::Trust { member, port }.into());
        }
        let shown = leaves.all().skip(usize::from(port == Port::Peer));
        self.check_proofs(port, current, on_trial.insert(shown.cloned().collect()))?;

        let is_known_to_clients = |old: &Leaves| {
            let signed_old = current
                .authorities
                .iter()
                .filter(|it| cluster.trusted_until(&old.served, [*it]).is_some());
            cluster.is_trusted(&leaves.served, signed_old)
        };
        let is_published =
            cluster.seen.now.as_second() >= self.record.client_ca_added_at + PUBLISH_SECONDS;
        let has_clients = port == Port::Client
            && self.is_usable(current)
            && self.pods().any(|(_, pod)| pod.serving);
        match has_clients
            && !is_published
            && !current.leaves.as_ref().is_some_and(is_known_to_clients)
        {
            true => Err(Wait::Publication(names::connection_secret(cluster.parent.name)).into()),
            false => Ok(()),
        }
    }

    fn announce(&mut self, port: Port, current: &Material, leaves: Leaves) -> Leaves {
        if current
            .leaves
            .as_ref()
            .is_some_and(|old| old.served != leaves.served)
        {
            let note = format!(
                "Gave the members a new {port} certificate, valid until {}",
                leaves.served.leaf().not_after
            );
            self.news.push(
                Action::normal(Reason::CertificateRenewed, note)
                    .foreseen_as(format!("Give the members a new {port} certificate")),
            );
        }
        leaves
    }

    fn awaits_write(&self) -> Wait {
        Wait::Secret(names::certificates_secret(self.cluster.parent.name))
    }

    fn keep_staged(&mut self, port: Port) {
        for stem in port.slots().map(managed::staged) {
            let pair = self.stored.and_then(|it| it.pair(&stem).ok());
            self.entries
                .extend(pair.iter().flat_map(|pair| pair_entries(&stem, pair)));
        }
    }
}

/// Whether the Secret could be read back with both bundles in it.
fn fits(current: &Material, offer: &Material) -> bool {
    let added = Vec::from_iter(
        offer
            .authorities
            .iter()
            .filter(|it| !current.authorities.contains(it)),
    );
    added.is_empty()
        || tls::to_pem(current.authorities.iter().chain(added)).len() <= tls::MAX_PEM_BYTES
}

fn is_renewal(current: &Material, leaves: &Leaves) -> bool {
    current.leaves.as_ref().is_some_and(|old| {
        is_alike(old.served.leaf(), leaves.served.leaf())
            && old.dialling.is_some() == leaves.dialling.is_some()
    })
}

/// No client can tell the two apart, except by their dates.
pub fn is_alike(a: &Certificate, b: &Certificate) -> bool {
    a.names == b.names && a.has_same_issuer(b)
}
