//! What users and time do to certificates and passwords.

use std::sync::Arc;

use api::{EtcdUser, names};
use plan::{Content, Kind, Port};
use serde_json::{Value, json};
use tls::Sensitive;

use crate::accounts::ROOT_SECRET;
use crate::world::{NAME, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Managed,
    Secrets,
    CertManager,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Security {
    /// With whether clients need a certificate.
    UseForClients(Source, bool),
    UseForPeers(Source),
    /// Adds client TLS beside plaintext.
    ServeBoth(Source),
    /// These two do nothing unless both are served, as admission has it.
    ClosePlaintext,
    RemoveClientTls,
    /// In whichever source is in use.
    ReplaceCa(Port),
    /// Empties the Secret that the user supplies.
    Break(Port),
    DropRetiredCas,
    /// Deletes the Secret that members mount.
    LoseCertificates,
    /// This many days pass with no operator.
    Age(i64),
    EnableAuth,
    /// Turns auth on, or leaves it on, and names no Secret for the root password.
    EnableAuthWithoutSecret,
    /// Deletes the Secret with the key that tokens are signed with.
    LoseTokenKey,
    /// Behind the operator's back.
    DisableAuth,
    ChangePassword,
    /// Creates the EtcdUser, or changes its permissions.
    PutUser(usize),
    DeleteUser(usize),
}

impl Source {
    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        [
            Self::Managed,
            Self::Managed,
            Self::Secrets,
            Self::CertManager,
        ][rng.usize(..4)]
    }
}

impl Security {
    /// For a cluster that began without TLS.
    pub(crate) fn random_gain(rng: &mut fastrand::Rng) -> Self {
        match rng.u32(..10) {
            0..=3 => Self::UseForPeers(Source::random(rng)),
            4..=6 => Self::ServeBoth(Source::random(rng)),
            7 => Self::ClosePlaintext,
            8 => Self::RemoveClientTls,
            _ => Self::Break(Port::Peer),
        }
    }

    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        let port = if rng.bool() { Port::Client } else { Port::Peer };
        match rng.u32(..20) {
            0 | 1 => Self::UseForClients(Source::random(rng), rng.bool()),
            2 | 3 => Self::UseForPeers(Source::random(rng)),
            4..=8 => Self::ReplaceCa(port),
            9 => Self::Break(port),
            10 => Self::DropRetiredCas,
            11 if port == Port::Client => Self::LoseTokenKey,
            11 => Self::LoseCertificates,
            12 => Self::Age([70, 100, 2500][rng.usize(..3)]),
            13 => Self::EnableAuth,
            14 => Self::DisableAuth,
            15 | 16 => Self::ChangePassword,
            17 | 18 => Self::PutUser(rng.usize(..3)),
            _ => Self::DeleteUser(rng.usize(..2)),
        }
    }
}

fn parse<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("a valid part of a spec")
}

impl World {
    pub fn change_security(&mut self, event: Security) {
        let issuer = json!({"name": "issuer"});
        match event {
            Security::UseForClients(source, mutual) => {
                let client = match source {
                    Source::Managed => {
                        json!({"managed": {"clientAuth": if mutual { "Required" } else { "None" }}})
                    }
                    Source::Secrets => {
                        json!({"serverSecretRef": {"name": "server"}, "operatorClientSecretRef": mutual.then(|| json!({"name": "client"}))})
                    }
                    Source::CertManager => {
                        json!({"certManager": {"serverIssuerRef": issuer, "operatorClientIssuerRef": mutual.then_some(&issuer)}})
                    }
                };
                self.supply_port(Port::Client);
                self.edit_spec(|spec| spec.tls.get_or_insert_default().client = parse(client));
            }
            Security::UseForPeers(source) => {
                let peer = match source {
                    Source::Managed => json!({"managed": {}}),
                    Source::Secrets => json!({"secretRef": {"name": "peer"}}),
                    Source::CertManager => json!({"certManager": {"issuerRef": issuer}}),
                };
                self.supply_port(Port::Peer);
                self.edit_spec(|spec| spec.tls.get_or_insert_default().peer = parse(peer));
            }
            Security::ServeBoth(source) => {
                self.change_security(Security::UseForClients(source, true));
                self.allow_plaintext(true);
            }
            Security::ClosePlaintext => self.allow_plaintext(false),
            Security::RemoveClientTls => self.edit_spec(|spec| {
                if let Some(tls) = &mut spec.tls {
                    tls.client.take_if(|it| it.allow_plaintext);
                }
            }),
            Security::ReplaceCa(port) => {
                self.delete(Kind::Secret, &names::ca_secret(NAME, port.into()));
                self.supply_port(port);
                let requested = self.objects.certificates.iter_mut().flatten();
                let of_port =
                    requested.filter(|it| it.meta.name.contains("peer") == (port == Port::Peer));
                of_port.for_each(|it| Arc::make_mut(it).unready = Some("issuing".into()));
            }
            Security::Break(port) => self.put_secret(
                if port == Port::Peer { "peer" } else { "server" },
                [].into(),
            ),
            Security::DropRetiredCas => self.edit_spec(|spec| {
                let client = spec.tls.iter_mut().flat_map(|it| &mut it.client);
                client.for_each(|it| it.retired_cas = Some(api::RetiredCas::Drop));
            }),
            Security::LoseCertificates => {
                self.certificates_were_lost = true;
                self.delete(Kind::Secret, &names::certificates_secret(NAME));
            }
            Security::Age(days) => {
                self.seconds += days * 24 * 60 * 60;
                self.mend_secrets();
            }
            Security::EnableAuth => self.edit_spec(|spec| {
                spec.auth = parse(
                    json!({"enabled": true, "rootCredentialsSecretRef": {"name": ROOT_SECRET}}),
                )
            }),
            Security::EnableAuthWithoutSecret => {
                self.edit_spec(|spec| spec.auth = parse(json!({"enabled": true})))
            }
            Security::LoseTokenKey => self.delete(Kind::Secret, &names::token_key_secret(NAME)),
            Security::DisableAuth => self
                .auth
                .values_mut()
                .for_each(|store| store.enabled = false),
            // The first is the one in the backup, which the operator must have seen to know it.
            Security::ChangePassword if self.secret(&names::passwords_secret(NAME)).is_some() => {
                self.set_root_password(&self.version.to_string())
            }
            Security::ChangePassword => {}
            Security::PutUser(number) => self.put_user(&format!("u{number}")),
            Security::DeleteUser(number) => self.delete(Kind::EtcdUser, &format!("u{number}")),
        }
    }

    fn allow_plaintext(&mut self, on: bool) {
        self.edit_spec(|spec| {
            let client = spec.tls.iter_mut().flat_map(|it| &mut it.client);
            client.for_each(|it| it.allow_plaintext = on);
        });
    }

    fn supply_port(&mut self, port: Port) {
        match port {
            Port::Client => self.supply(&["server".into(), "client".into()]),
            Port::Peer => self.supply(&["peer".into()]),
        }
    }

    /// Replaces what the user has broken, or has let expire.
    pub fn mend_secrets(&mut self) {
        let is_spent = |world: &Self, name: &str| {
            let is_valid = |secret| {
                crate::pki::pair_in(secret, "tls")
                    .is_some_and(|it| it.leaf().not_after.as_second() > world.seconds + 10_000)
            };
            world.secret(name).is_some_and(|secret| !is_valid(secret))
        };
        for (port, name) in [(Port::Client, "server"), (Port::Peer, "peer")] {
            if is_spent(self, name) || is_spent(self, &format!("{NAME}-{name}-tls")) {
                self.change_security(Security::ReplaceCa(port));
            }
        }
    }

    pub fn set_root_password(&mut self, password: &str) {
        self.put_secret(
            ROOT_SECRET,
            [("password".into(), Content::Text(Sensitive::new(password)))].into(),
        );
    }

    fn put_user(&mut self, name: &str) {
        let permissions = json!([{"prefix": format!("/{}/", self.version), "access": "Read"}]);
        let mut user = EtcdUser::new(
            name,
            parse(json!({"clusterRef": {"name": NAME}, "permissions": permissions})),
        );
        self.stamp(&mut user.metadata);
        match self.user_mut(name) {
            Some(old) => {
                (old.spec, old.metadata.generation) =
                    (user.spec, old.metadata.generation.map(|it| it + 1))
            }
            None => self.objects.users.push(user.into()),
        }
    }
}
