//! PEM as people have it, and text that must stay out of logs.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use pem::{EncodeConfig, LineEnding, Pem};

use crate::{Certificate, Fingerprint, Flaw};

/// A bundle of CAs goes into an annotation of each Pod, and all of those must fit in 256 KiB.
pub const MAX_PEM_BYTES: usize = 48 * 1024;

/// A password or a key. It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sensitive(Arc<str>);

impl Sensitive {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Sensitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

/// The blocks, whatever text, line endings and indentation surround them.
pub(crate) fn blocks(file: &[u8]) -> Result<Vec<Pem>, Flaw> {
    if file.len() > MAX_PEM_BYTES {
        return Err(Flaw::TooLarge);
    }
    let text = String::from_utf8_lossy(file);
    // "-----BEGIN" in base64.
    if text.trim_start().starts_with("LS0tLS1CRUdJ") {
        return Err(Flaw::EncodedTwice);
    }
    if text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(Flaw::Encrypted);
    }
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let blocks = pem::parse_many(Vec::from_iter(lines).join("\n")).map_err(|_| Flaw::Damaged)?;
    match blocks.len() == text.matches("-----BEGIN ").count() {
        true => Ok(blocks),
        false => Err(Flaw::Damaged),
    }
}

pub(crate) fn encode(tag: &str, der: &[u8]) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    pem::encode_config(&Pem::new(tag, der), config)
}

pub fn to_pem<'a>(certificates: impl IntoIterator<Item = &'a Arc<Certificate>>) -> String {
    let each = certificates.into_iter();
    each.map(|it| encode("CERTIFICATE", &it.der)).collect()
}

/// Names the certificates in a text that [`to_pem`] wrote, without parsing them.
pub fn fingerprints(text: &str) -> BTreeSet<Fingerprint> {
    let blocks = pem::parse_many(text).unwrap_or_default();
    blocks
        .iter()
        .map(|it| Fingerprint::of(it.contents()))
        .collect()
}
