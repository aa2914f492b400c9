//! age keys as people paste them. No message repeats one: a secret key can turn up anywhere.

#![expect(deprecated, reason = "X25519 is what every release of age reads")]

use std::sync::Arc;

use age::x25519;
use backup::env;
use transport::{Error, Result};

const MAX_RECIPIENTS: usize = 100;
const SECRET_PREFIX: &str = "AGE-SECRET-KEY-";

#[derive(Clone, Default)]
pub struct Recipients(Vec<x25519::Recipient>);

impl Recipients {
    /// Public keys, separated by commas.
    pub fn parse(list: &str) -> Result<Self> {
        let refuse = |why: String| Error::Permanent(format!("{} {why}", env::RECIPIENTS));
        if list.to_ascii_uppercase().contains(SECRET_PREFIX) {
            return Err(refuse(
                "holds a secret key; treat that key as exposed, make a new one, and give only \
                 the public key that `age-keygen -y` prints"
                    .into(),
            ));
        }
        let mut keys = Vec::new();
        for text in list.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            if keys.len() == MAX_RECIPIENTS {
                let why = format!("has more than {MAX_RECIPIENTS} keys; remove some");
                return Err(refuse(why));
            }
            let key = text.parse().ok().filter(can_be_encrypted_to);
            keys.push(key.ok_or_else(|| {
                refuse(format!(
                    "has an entry, number {}, that is not an X25519 public key; \
                     give the age1... that `age-keygen -y` prints",
                    keys.len() + 1
                ))
            })?);
        }
        // Taking this for "no encryption" would store secrets in the clear.
        if keys.is_empty() && !list.trim().is_empty() {
            return Err(refuse("names no key; give one, or unset it".into()));
        }
        Ok(Self(keys))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &dyn age::Recipient> {
        self.0.iter().map(|key| key as _)
    }
}

/// The library panics on the few points that no secret key leads to, and has no way to ask.
fn can_be_encrypted_to(key: &x25519::Recipient) -> bool {
    let attempt = || age::Encryptor::with_recipients(std::iter::once(key as _)).is_ok();
    std::panic::catch_unwind(attempt).unwrap_or(false)
}

#[derive(Clone, Default)]
pub struct Identities(Arc<Vec<x25519::Identity>>);

impl Identities {
    /// The text of an identity file. Blank text holds no identity.
    pub fn parse(text: &str) -> Result<Self> {
        let refuse = |why: String| {
            Error::Permanent(format!(
                "{} {why}; put the file that age-keygen wrote, without a passphrase, \
                 under the key identity in the Secret that identitySecretRef names",
                env::IDENTITY
            ))
        };
        let mut keys = Vec::new();
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        for (number, line) in (1..).zip(lines) {
            let is_other_kind = ["AGE-PLUGIN-", "AGE-SECRET-KEY-PQ-"]
                .iter()
                .any(|prefix| line.starts_with(prefix));
            if !(line.is_empty() || line.starts_with('#') || is_other_kind) {
                let why = || format!("has a line, number {number}, that is not an age secret key");
                keys.push(line.parse().map_err(|_| refuse(why()))?);
            }
        }
        if keys.is_empty() && !text.trim().is_empty() {
            return Err(refuse(format!("holds no X25519 key ({SECRET_PREFIX}1...)")));
        }
        Ok(Self(Arc::new(keys)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &dyn age::Identity> {
        self.0.iter().map(|key| key as _)
    }
}
