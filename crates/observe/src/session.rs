//! Gets the operator into etcd: with its certificate, and as root where auth asks for that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;
use membership::{Access, Connection, Error, ROOT};
use plan::{Credentials, Lockout};

/// Each attempt costs etcd a bcrypt hash.
const RETRY_AFTER: Duration = Duration::from_secs(1);
const RETRY_REFUSED_AFTER: Duration = Duration::from_secs(10);

/// A member to log in through.
pub struct Asked<'a> {
    pub connection: &'a Connection,
    /// None if it belongs to another session.
    pub access: Option<&'a Access>,
    pub is_denying: bool,
}

#[derive(Default)]
pub struct Session {
    /// What a new connection starts with.
    pub access: Access,
    pub credentials: Credentials,
    pub lockout: Option<Lockout>,
    /// Whether the last token was a JWT.
    pub has_jwt: Option<bool>,
    offers_newest_key: bool,
    not_before: Option<Instant>,
}

impl Session {
    pub fn update(&mut self, credentials: Credentials) {
        let old = std::mem::replace(&mut self.credentials, credentials);
        let Credentials {
            authorities,
            identity,
            passwords,
            ..
        } = &self.credentials;
        if (&old.authorities, &old.identity) != (authorities, identity) {
            self.access.tls = tls::client_config(authorities, identity.as_ref())
                .ok()
                .map(Arc::new);
        }
        if old.passwords != *passwords {
            self.not_before = None;
        }
    }

    /// Logs in through any of these members. Returns whether those that asked for it may now
    /// answer. `all` is the access of each of this session's connections.
    pub async fn log_in(&mut self, members: &[Asked<'_>], all: &[&Access]) -> bool {
        if self.not_before.is_some_and(|time| Instant::now() < time) {
            return false;
        }
        let outcome = self.try_passwords(members, all).await;
        self.lockout = outcome.err();
        let pause = if self.lockout.is_some() {
            RETRY_REFUSED_AFTER
        } else {
            RETRY_AFTER
        };
        self.not_before = Some(Instant::now() + pause);
        outcome == Ok(true)
    }

    pub fn forget_tokens(&self, all: &[&Access]) {
        self.access.set_token(None);
        all.iter().for_each(|it| it.set_token(None));
    }

    /// Without quorum no password can be tried, which is no lockout.
    async fn try_passwords(
        &mut self,
        members: &[Asked<'_>],
        all: &[&Access],
    ) -> Result<bool, Lockout> {
        for password in &self.credentials.passwords {
            let answers = join_all(
                members
                    .iter()
                    .map(|it| it.connection.log_in(ROOT, password)),
            )
            .await;
            if let Some(token) = answers.iter().flatten().next() {
                let is_signed = token.expose().split('.').count() == 3;
                self.has_jwt = Some(is_signed);
                self.access.set_token(Some(token.expose()));
                // A learner gives no token. Its key is either the voters' or the newest, so it is
                // offered a token of each in turn.
                self.offers_newest_key = is_signed && !self.offers_newest_key;
                let key = self.credentials.token_key.as_ref();
                let key = key.filter(|_| self.offers_newest_key);
                let lent = key.map_or(token.clone(), |key| tls::root_token(key, Timestamp::now()));
                for (member, answer) in members.iter().zip(&answers) {
                    let token = answer.as_ref().ok().or(member.is_denying.then_some(&lent));
                    if let Some((access, token)) = member.access.zip(token) {
                        access.set_token(Some(token.expose()));
                    }
                }
                return Ok(true);
            }
            if answers.contains(&Err(Error::AuthIsOff)) {
                self.forget_tokens(all);
                return Ok(true);
            }
            if !answers
                .iter()
                .any(|it| matches!(it, Err(Error::WrongPassword | Error::NoPassword)))
            {
                return Ok(false);
            }
        }
        // A token from before would hide the rights of a certificate.
        self.forget_tokens(all);
        Err(if self.credentials.passwords.is_empty() {
            Lockout::NoPassword
        } else {
            Lockout::WrongPassword
        })
    }
}
