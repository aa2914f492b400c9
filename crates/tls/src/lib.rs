//! Reads and issues certificates, and turns them into rustls configurations. No I/O and no clock.

mod certificate;
mod config;
mod issue;
mod key;
mod text;
mod token;

use std::sync::Arc;

pub use certificate::{Certificate, Fingerprint, Signatures};
pub use config::{Served, client_config, handshake_config, objection, server_name};
pub use issue::{Purpose, Request, issue, random_password, random_token_key, self_signed};
pub use key::Key;
pub use rustls::ClientConfig;
pub use text::{MAX_PEM_BYTES, Sensitive, fingerprints, to_pem};
pub use token::root_token;

/// A certificate, then those that lead from it to its CA, and its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    leaf: Arc<Certificate>,
    intermediates: Vec<Arc<Certificate>>,
    pub key: Key,
}

impl Pair {
    /// Finds the key's own certificate wherever it stands in the chain.
    pub fn new(chain: &[Arc<Certificate>], key: &Key) -> Option<Self> {
        let position = chain
            .iter()
            .position(|it| it.public_key == key.public_key)?;
        let mut intermediates = chain.to_vec();
        Some(Self {
            leaf: intermediates.remove(position),
            intermediates,
            key: key.clone(),
        })
    }

    pub fn leaf(&self) -> &Arc<Certificate> {
        &self.leaf
    }

    pub fn chain(&self) -> impl Iterator<Item = &Arc<Certificate>> {
        std::iter::once(&self.leaf).chain(&self.intermediates)
    }
}

/// Why a file cannot be used. It completes "the file ...", and never quotes the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("is over {} KiB; leave out what this cluster does not need", MAX_PEM_BYTES / 1024)]
    TooLarge,
    #[error("is not text; store it as UTF-8, and certificates and keys as PEM")]
    NotText,
    #[error(
        "holds no certificate; store it as PEM, from -----BEGIN CERTIFICATE----- to its END line"
    )]
    NoCertificate,
    #[error("holds no private key; store it as PEM, from its BEGIN line to its END line")]
    NoKey,
    #[error("has been base64-encoded twice; encode it once, or put it under stringData")]
    EncodedTwice,
    #[error("has a PEM block that is cut short or damaged; copy the whole file again")]
    Damaged,
    #[error("is encrypted, and etcd cannot ask for a passphrase; decrypt it with: openssl pkey")]
    Encrypted,
    #[error(
        "is not a supported key; use RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519"
    )]
    UnsupportedKey,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Issue(#[from] rcgen::Error),
    #[error("{0}")]
    Rustls(#[from] rustls::Error),
    #[error("the result {0}")]
    Unreadable(#[from] Flaw),
    #[error("the CA's subject cannot be copied exactly; use a CA with a simpler subject")]
    Subject,
    #[error("none of the CA certificates can be used")]
    NoAuthority,
    #[error("{0:?} is not a host name")]
    Name(String),
    #[error("the system gave no random bytes")]
    Random,
}
