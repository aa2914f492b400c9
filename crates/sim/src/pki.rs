//! Secrets, certificates without cryptography, cert-manager, and who takes whose certificate.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::names;
use k8s_openapi::jiff::Timestamp;
use plan::{
    Content, Draft, Entries, Fresh, Handshake, HandshakeRequest, Meta, Port, SecretView, Target,
    pair_entries,
};
use tls::{Certificate, Fingerprint, Key, Pair, Purpose, Request, Sensitive};

use crate::Violation;
use crate::api_server::Rejection;
use crate::world::{DOMAIN, NAME, NAMESPACE, Sandbox, World};

const TEN_YEARS: i64 = 3650 * 24 * 60 * 60;

pub fn pair_in(secret: &SecretView, stem: &str) -> Option<Pair> {
    match ["crt", "key"].map(|end| secret.entries.get(&format!("{stem}.{end}"))) {
        [Some(Content::Certificates(chain)), Some(Content::Key(key))] => Pair::new(chain, key),
        _ => None,
    }
}

fn served_stem(port: Port) -> &'static str {
    match port {
        Port::Client => "server",
        Port::Peer => "peer",
    }
}

impl Sandbox {
    fn listens_to_peers_with_tls(&self) -> bool {
        let mut flags = self
            .spec
            .containers
            .iter()
            .flat_map(|it| it.command.iter().flatten());
        flags.any(|it| it.starts_with("--listen-peer-urls=https:"))
    }
}

impl World {
    pub fn secret(&self, name: &str) -> Option<&Arc<SecretView>> {
        self.objects.secrets.iter().find(|it| it.meta.name == name)
    }

    fn members_secret(&self) -> Option<&Arc<SecretView>> {
        self.secret(&names::certificates_secret(NAME))
    }

    /// As a user or cert-manager writes one.
    pub fn put_secret(&mut self, name: &str, entries: Entries) {
        let version = self.next_version();
        let meta = Meta {
            name: name.into(),
            uid: name.into(),
            version,
            ..Meta::default()
        };
        self.objects.secrets.retain(|it| it.meta.name != name);
        self.objects.secrets.push(Arc::new(SecretView {
            meta,
            user: None,
            entries,
            objection: None,
        }));
    }

    pub fn write_secret(
        &mut self,
        target: Option<&Target>,
        draft: &Draft,
    ) -> Result<(), Rejection> {
        let mut metadata = draft.metadata.clone();
        let name = metadata.name.clone().unwrap_or_default();
        let mut secret = match (target, self.secret(&name)) {
            (None, Some(_)) => return Err(Rejection::Refused),
            (None, None) => {
                self.stamp(&mut metadata);
                let user = metadata
                    .annotations
                    .as_ref()
                    .and_then(|it| it.get(names::USER_ANNOTATION))
                    .cloned();
                SecretView {
                    meta: Meta::from(&metadata),
                    user,
                    entries: Entries::new(),
                    objection: None,
                }
            }
            (Some(target), Some(found))
                if self.current(target.kind, &name).as_ref() == Some(target) =>
            {
                (**found).clone()
            }
            (Some(_), _) => return Err(Rejection::Conflict),
        };
        secret.entries.retain(|key, _| !draft.dropped.contains(key));
        secret.entries.extend(draft.entries.clone());
        for fresh in &draft.fresh {
            match fresh {
                Fresh::Leaf {
                    stem,
                    request,
                    signer,
                } => secret
                    .entries
                    .extend(pair_entries(stem, &self.issue(request, Some(signer), None))),
                Fresh::Authority { request, key } => secret
                    .entries
                    .extend(pair_entries("tls", &self.issue(request, None, key.clone()))),
                Fresh::TokenKey => {
                    let key = Content::Text(Sensitive::new(&self.next_version()));
                    secret.entries.insert(plan::TOKEN_KEY.into(), key);
                }
                Fresh::Password => {
                    _ = secret.entries.insert(
                        "password".into(),
                        Content::Text(Sensitive::new(&self.next_version())),
                    )
                }
            }
        }
        secret.meta.version = self.next_version();
        self.objects.secrets.retain(|it| it.meta.name != name);
        self.objects.secrets.push(secret.into());
        Ok(())
    }

    fn issue(&mut self, request: &Request, signer: Option<&Pair>, key: Option<Key>) -> Pair {
        let der = Vec::from(self.next_version());
        let id = Fingerprint::of(&der);
        let key = key.unwrap_or(Key {
            pem: Sensitive::new(""),
            public_key: id,
        });
        let leaf = Arc::new(Certificate {
            id,
            der,
            subject: request.common_name.clone(),
            common_name: request.common_name.clone(),
            issuer: signer
                .map_or(&request.common_name, |it| &it.leaf().subject)
                .clone(),
            names: request.names.clone(),
            not_before: request.not_before,
            not_after: request.not_after,
            can_sign: request.purpose == Purpose::Authority,
            server_auth: request.purpose != Purpose::Client,
            client_auth: true,
            public_key: key.public_key,
            ..Certificate::default()
        });
        self.issued
            .push((leaf.clone(), signer.map(|it| it.key.public_key)));
        let authorities = self.issued.iter().filter(|(it, _)| it.can_sign);
        let links = authorities.flat_map(|(parent, _)| {
            let children = self
                .issued
                .iter()
                .filter(|(_, signer)| *signer == Some(parent.public_key));
            children.map(|(child, _)| (child.id, parent.id))
        });
        self.signatures = Arc::new(tls::Signatures(links.collect()));
        Pair::new(&[leaf], &key).expect("the key is the leaf's")
    }

    fn request(&self, common_name: String, purpose: Purpose) -> Request {
        let hosts = [
            format!("*.{NAME}.{NAMESPACE}.svc"),
            format!("*.{NAME}.{NAMESPACE}.svc.{DOMAIN}"),
            format!("{NAME}-client.{NAMESPACE}.svc"),
        ];
        Request {
            common_name,
            names: if purpose == Purpose::Server {
                hosts.into()
            } else {
                BTreeSet::new()
            },
            purpose,
            not_before: self.now(),
            not_after: Timestamp::constant(self.seconds + TEN_YEARS, 0),
        }
    }

    /// Writes Secrets whose leaves come from one new CA.
    pub fn supply(&mut self, secrets: &[String]) {
        let authority = self.issue(
            &self.request(format!("CA {}", self.version), Purpose::Authority),
            None,
            None,
        );
        for name in secrets {
            let purpose = if name.contains("client") {
                Purpose::Client
            } else {
                Purpose::Server
            };
            let pair = self.issue(&self.request(name.clone(), purpose), Some(&authority), None);
            let mut entries = Entries::from(pair_entries("tls", &pair));
            entries.insert(
                "ca.crt".into(),
                Content::Certificates(vec![authority.leaf().clone()]),
            );
            self.put_secret(name, entries);
        }
    }

    pub fn run_cert_manager(&mut self) {
        let unready = self
            .objects
            .certificates
            .iter_mut()
            .flatten()
            .filter(|it| it.unready.is_some());
        let issue = |certificate: &mut Arc<plan::CertificateView>| {
            Arc::make_mut(certificate).unready = None;
            certificate.spec["secretName"].as_str().map(String::from)
        };
        let secrets = Vec::from_iter(unready.filter_map(issue));
        if !secrets.is_empty() {
            self.supply(&secrets);
        }
    }

    /// Brings a Pod's files up to date, if the Secret has all of them. Returns whether it has any.
    pub fn mount(&mut self, uid: &str, prompt: bool) -> bool {
        let (secret, sandbox) = (self.members_secret().cloned(), &self.sandboxes[uid]);
        let needs = [
            (sandbox.trust.serves_clients, "server.crt"),
            (sandbox.trust.peer.is_some(), "peer.crt"),
        ];
        if needs.iter().all(|(is_needed, _)| !is_needed) {
            return true;
        }
        let is_whole = |secret: &Arc<SecretView>| {
            needs
                .iter()
                .all(|(is_needed, key)| !is_needed || secret.entries.contains_key(*key))
        };
        let lags = !prompt && sandbox.process.is_some() && self.one_in(2);
        let Some(sandbox) = self.sandboxes.get_mut(uid) else {
            return false;
        };
        sandbox.mounted = secret
            .filter(|it| is_whole(it) && !lags)
            .or(sandbox.mounted.take());
        sandbox.mounted.is_some()
    }

    fn is_signed_by_any(&self, pair: &Pair, authorities: &BTreeSet<Fingerprint>) -> bool {
        authorities
            .iter()
            .any(|id| self.signatures.0.contains(&(pair.leaf().id, *id)))
    }

    pub fn takes(&self, sandbox: &Sandbox, port: Port, pair: Option<&Pair>) -> bool {
        let is_good = |trusted| {
            pair.is_some_and(|it| {
                it.leaf().is_valid_at(self.now()) && self.is_signed_by_any(it, trusted)
            })
        };
        sandbox.trust.on(port).is_none_or(is_good)
    }

    /// Whether TLS lets the operator through to this member.
    pub fn connects(&self, sandbox: &Sandbox, credentials: &plan::Credentials) -> bool {
        let trusts = |served: Pair| {
            served.leaf().is_valid_at(self.now())
                && self.is_signed_by_any(
                    &served,
                    &credentials.authorities.iter().map(|it| it.id).collect(),
                )
        };
        !sandbox.trust.serves_clients
            || (self.takes(sandbox, Port::Client, credentials.identity.as_ref())
                && sandbox
                    .mounted
                    .as_ref()
                    .and_then(|it| pair_in(it, "server"))
                    .is_some_and(trusts))
    }

    pub fn shake_hands(&self, request: &HandshakeRequest) -> Option<Handshake> {
        let pod = self.pod(&request.member)?;
        let sandbox = &self.sandboxes[&pod.meta.uid];
        let answers = self
            .reachable(sandbox)
            .is_some_and(|etcd| match request.port {
                Port::Client => etcd.process.serves,
                Port::Peer => sandbox.listens_to_peers_with_tls(),
            })
            && !self.is_hidden(sandbox);
        let served = sandbox
            .mounted
            .as_ref()
            .and_then(|it| pair_in(it, served_stem(request.port)));
        let verdict = |pair: &Pair| {
            (
                pair.leaf().id,
                answers.then(|| self.takes(sandbox, request.port, Some(pair))),
            )
        };
        Some(Handshake {
            pod_uid: pod.meta.uid.clone(),
            running_since: pod.running_since?,
            port: request.port,
            at: self.now(),
            served: served.filter(|_| answers).map(|it| it.leaf().clone()),
            verdicts: request.identities.iter().map(verdict).collect(),
        })
    }

    /// Every member that serves takes the certificate of every other, and the operator's. Those
    /// that a recovery is about to stop need not.
    pub fn check_trust(&mut self) {
        let Some(stored) = self.members_secret() else {
            return;
        };
        let serving = self
            .objects
            .pods
            .iter()
            .filter(|pod| pod.serving && pod.is_ready() && !pod.meta.is_deleting());
        let members = serving
            .map(|pod| &self.sandboxes[&pod.meta.uid])
            .filter(|it| {
                self.reachable(it)
                    .is_some_and(|etcd| !self.has_successor(etcd.data.group))
                    && !it.came_late
            });
        let members = Vec::from_iter(members);
        let refuses = |member: &Sandbox, port, pair: Option<Pair>| {
            member
                .trust
                .on(port)
                .zip(pair)
                .is_some_and(|(trusted, pair)| !self.is_signed_by_any(&pair, trusted))
        };
        let shown = |other: &Sandbox| {
            other.trust.peer.as_ref()?;
            pair_in(other.mounted.as_ref()?, "peer-client")
        };
        let some_listen_with_tls = members.iter().any(|it| it.listens_to_peers_with_tls());
        let doubter = members.iter().find(|member| {
            (some_listen_with_tls && member.trust.peer.is_none())
                || refuses(member, Port::Client, pair_in(stored, "operator"))
                || members
                    .iter()
                    .any(|other| refuses(member, Port::Peer, shown(other)))
        });
        if let Some(name) = doubter
            .map(|it| it.name.clone())
            .filter(|_| !self.certificates_were_lost)
        {
            self.violate(Violation::CutOff(name));
        }
    }

    /// Each member serves valid leaves from the CA that is asked for, and trusts no peer of
    /// another.
    pub fn certificates_are_in_force(&self) -> bool {
        let Some(spec) = self.cluster.as_ref().map(|it| &it.spec) else {
            return false;
        };
        let asked = [
            spec.client_tls().map(|it| {
                (
                    Port::Client,
                    it.managed.is_some(),
                    it.cert_manager.is_some(),
                )
            }),
            spec.peer_tls()
                .map(|it| (Port::Peer, it.managed.is_some(), it.cert_manager.is_some())),
        ];
        asked
            .into_iter()
            .flatten()
            .all(|(port, is_managed, is_requested)| {
                let stem = served_stem(port);
                let (secret, key) = match (is_managed, is_requested) {
                    (true, _) => (names::ca_secret(NAME, port.into()), "tls.crt"),
                    (_, true) => (format!("{NAME}-{stem}-tls"), "ca.crt"),
                    _ => (stem.into(), "ca.crt"),
                };
                let Some(Content::Certificates(authorities)) =
                    self.secret(&secret).and_then(|it| it.entries.get(key))
                else {
                    return false;
                };
                let trusted = authorities.iter().map(|it| it.id).collect();
                self.objects
                    .pods
                    .iter()
                    .filter(|pod| pod.task.is_none() && !pod.meta.is_deleting())
                    .all(|pod| {
                        let served = self.sandboxes[&pod.meta.uid]
                            .mounted
                            .as_ref()
                            .and_then(|it| pair_in(it, stem));
                        served.is_some_and(|it| {
                            it.leaf().is_valid_at(self.now())
                                && self.is_signed_by_any(&it, &trusted)
                        }) && match port {
                            Port::Client => {
                                pod.trust.serves_clients
                                    && pod.trust.serves_both == spec.serves_both()
                            }
                            Port::Peer => self.sandboxes[&pod.meta.uid].listens_to_peers_with_tls(),
                        } && (port == Port::Client
                            || is_requested
                            || pod.trust.peer.as_ref() == Some(&trusted))
                    })
            })
    }
}
