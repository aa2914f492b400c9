//! Gets the operator into etcd: with its certificate, and as root where auth asks for that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use membership::{Access, Connection, Error, ROOT};
use plan::{Credentials, Lockout};

/// Each attempt costs etcd a bcrypt hash.
const RETRY_AFTER: Duration = Duration::from_secs(1);
const RETRY_REFUSED_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Session {
    pub access: Access,
    pub credentials: Credentials,
    pub lockout: Option<Lockout>,
    /// Whether the last token was a JWT.
    pub has_jwt: Option<bool>,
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
    /// answer.
    pub async fn log_in(&mut self, members: &[Connection]) -> bool {
        if self.not_before.is_some_and(|time| Instant::now() < time) {
            return false;
        }
        let outcome = self.try_passwords(members).await;
        self.lockout = outcome.err();
        let pause = if self.lockout.is_some() {
            RETRY_REFUSED_AFTER
        } else {
            RETRY_AFTER
        };
        self.not_before = Some(Instant::now() + pause);
        outcome == Ok(true)
    }

    /// Without quorum no password can be tried, which is no lockout.
    async fn try_passwords(&mut self, members: &[Connection]) -> Result<bool, Lockout> {
        for password in &self.credentials.passwords {
            let answers =
                join_all(members.iter().map(|member| member.log_in(ROOT, password))).await;
            if let Some(token) = answers.iter().flatten().next() {
                self.access.set_token(Some(token.expose()));
                self.has_jwt = Some(token.expose().split('.').count() == 3);
                return Ok(true);
            }
            if answers.contains(&Err(Error::AuthIsOff)) {
                self.access.set_token(None);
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
        self.access.set_token(None);
        Err(if self.credentials.passwords.is_empty() {
            Lockout::NoPassword
        } else {
            Lockout::WrongPassword
        })
    }
}
