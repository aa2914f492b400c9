//! A Secret, parsed once.

use std::collections::BTreeMap;
use std::sync::Arc;

use api::names;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use pod::metadata::annotation;
use tls::{Certificate, Flaw, Key, Pair, Sensitive};

use crate::input::Meta;

/// bcrypt, which etcd stores passwords with, takes no more.
const MAX_PASSWORD_BYTES: usize = 72;

#[derive(Clone, Debug, Default)]
pub struct SecretView {
    pub meta: Meta,
    /// The EtcdUser that it was written for.
    pub user: Option<String>,
    pub entries: Entries,
    /// Why a client that trusts its `ca.crt` would refuse a server with its `tls.crt`.
    pub objection: Option<String>,
}

pub type Entries = BTreeMap<String, Content>;

/// The end of an entry's name, `.crt` or `.key`, says how it is read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Text(Sensitive),
    Certificates(Vec<Arc<Certificate>>),
    Key(Key),
    Unreadable(Flaw),
}

impl Content {
    pub(crate) fn text(text: &str) -> Self {
        Self::Text(Sensitive::new(text))
    }

    /// None if it could not be read.
    pub fn to_text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.expose().into()),
            Self::Certificates(all) => Some(tls::to_pem(all)),
            Self::Key(key) => Some(key.pem.expose().into()),
            Self::Unreadable(_) => None,
        }
    }

    /// As it would be read back from an entry of that name.
    pub(crate) fn copy_as(&self, name: &str) -> Option<Self> {
        Self::parse(name, self.to_text()?.as_bytes()).ok()
    }

    fn parse(name: &str, bytes: &[u8]) -> Result<Self, Flaw> {
        if name.ends_with(".crt") {
            Certificate::parse_all(bytes).map(Self::Certificates)
        } else if name.ends_with(".key") {
            Key::parse(bytes).map(Self::Key)
        } else if bytes.len() > tls::MAX_PEM_BYTES {
            Err(Flaw::TooLarge)
        } else {
            str::from_utf8(bytes)
                .map(Self::text)
                .map_err(|_| Flaw::NotText)
        }
    }
}

pub fn pair_entries(stem: &str, pair: &Pair) -> [(String, Content); 2] {
    [
        (
            format!("{stem}.crt"),
            Content::Certificates(pair.chain().cloned().collect()),
        ),
        (format!("{stem}.key"), Content::Key(pair.key.clone())),
    ]
}

impl From<&Secret> for SecretView {
    fn from(secret: &Secret) -> Self {
        let entries = secret.data.iter().flatten().map(|(name, bytes)| {
            (
                name.clone(),
                Content::parse(name, &bytes.0).unwrap_or_else(Content::Unreadable),
            )
        });
        let mut view = Self {
            objection: None,
            meta: Meta::from(&secret.metadata),
            user: annotation(&secret.metadata, names::USER_ANNOTATION).map(Into::into),
            entries: entries.collect(),
        };
        if let (Ok(pair), Ok(authorities)) = (view.pair("tls"), view.certificates("ca.crt")) {
            view.objection = tls::objection(&pair, authorities);
        }
        view
    }
}

impl SecretView {
    pub fn all_certificates(&self) -> impl Iterator<Item = &Arc<Certificate>> {
        self.entries.values().flat_map(|content| match content {
            Content::Certificates(all) => all.as_slice(),
            _ => &[],
        })
    }

    pub(crate) fn certificates(&self, key: &str) -> Result<&[Arc<Certificate>], Fault> {
        match self.entries.get(key) {
            Some(Content::Certificates(all)) => Ok(all),
            other => Err(unusable(key, other)),
        }
    }

    pub(crate) fn text(&self, key: &str) -> Result<&str, Fault> {
        match self.entries.get(key) {
            Some(Content::Text(text)) => Ok(text.expose()),
            other => Err(unusable(key, other)),
        }
    }

    pub(crate) fn pair(&self, stem: &str) -> Result<Pair, Fault> {
        let (chain, name) = (
            self.certificates(&format!("{stem}.crt"))?,
            format!("{stem}.key"),
        );
        match self.entries.get(&name) {
            Some(Content::Key(key)) => Pair::new(chain, key).ok_or(Fault::KeyMismatch),
            other => Err(unusable(&name, other)),
        }
    }

    /// Without the line ending that `echo` leaves.
    pub(crate) fn password(&self) -> Result<Sensitive, Fault> {
        self.password_in("password")
    }

    pub(crate) fn password_in(&self, key: &str) -> Result<Sensitive, Fault> {
        match self.text(key)?.trim_end_matches(['\r', '\n']) {
            text if (1..=MAX_PASSWORD_BYTES).contains(&text.len()) => Ok(Sensitive::new(text)),
            _ => Err(Fault::PasswordUnusable),
        }
    }
}

fn unusable(key: &str, found: Option<&Content>) -> Fault {
    match found {
        Some(Content::Unreadable(flaw)) => Fault::SecretUnreadable(key.into(), flaw.clone()),
        _ => Fault::SecretKeyMissing(key.into()),
    }
}

/// What is wrong with a Secret. It completes "Secret x ...".
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("does not exist in this namespace; create it, or correct the name")]
    SecretNotFound,
    #[error("has no key {0}; add it")]
    SecretKeyMissing(String),
    #[error("has a {0} that {1}")]
    SecretUnreadable(String, Flaw),
    #[error("has a password that is empty or over 72 bytes; change it")]
    PasswordUnusable,
    #[error("was written for EtcdUser {0}; give that user's Secret another name")]
    SecretOfUser(String),
    #[error(
        "has a certificate that clients would refuse ({0}); it must have CA:FALSE, no unknown critical extension, and names that its CA may sign"
    )]
    CertificateUnverifiable(String),
    #[error(
        "has a tls.key that does not belong to its tls.crt; store the key that the certificate was made for"
    )]
    KeyMismatch,
    #[error("has a certificate that expired at {0}; renew it")]
    CertificateExpired(Timestamp),
    #[error("has a certificate that is valid only from {0}; wait, or check the issuer's clock")]
    CertificateNotYetValid(Timestamp),
    #[error("has a certificate that lacks the DNS names {0}; issue it again with them")]
    CertificateNameMissing(String),
    #[error("has a certificate that lacks the extended key usage {0}; issue it again with that")]
    CertificateUsageMissing(&'static str),
    #[error(
        "has a certificate that no CA in ca.crt has signed (SHA-1 does not count); put its CA into ca.crt, and any intermediate into tls.crt"
    )]
    CertificateUntrusted,
    #[error("has a certificate whose CA expired at {0}; renew the CA")]
    AuthorityExpired(Timestamp),
    #[error(
        "has a certificate that may not sign others; store a CA's, with CA:TRUE and the usage keyCertSign"
    )]
    NotAnAuthority,
    #[error(
        "has a CA whose subject repeats an attribute, such as DC, which the operator cannot sign for; give it an intermediate CA with a simpler subject"
    )]
    AuthorityUnsupported,
    #[error(
        "has a CA that the other port trusts, so any client could pose as a member; give each port a CA of its own"
    )]
    SharedAuthority,
}
