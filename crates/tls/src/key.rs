//! Private keys, in any of the three encodings in use.

use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use rustls::sign::SigningKey;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};

use crate::{Fingerprint, Flaw, Sensitive, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// The one block, and nothing around it.
    pub pem: Sensitive,
    pub public_key: Fingerprint,
}

impl Key {
    /// Takes PKCS#1, SEC1 and PKCS#8. Other blocks, such as EC PARAMETERS, are passed over.
    pub fn parse(file: &[u8]) -> Result<Self, Flaw> {
        let blocks = text::blocks(file)?;
        let block = blocks
            .iter()
            .find(|it| it.tag().ends_with("PRIVATE KEY"))
            .ok_or(Flaw::NoKey)?;
        if block.tag().starts_with("ENCRYPTED") {
            return Err(Flaw::Encrypted);
        }
        let pem = Sensitive::new(&text::encode(block.tag(), block.contents()));
        let public_key = public_bytes(&*load(&pem)?).ok_or(Flaw::UnsupportedKey)?;
        Ok(Self {
            pem,
            public_key: Fingerprint::of(&public_key),
        })
    }

    pub(crate) fn signer(&self) -> Result<Arc<dyn SigningKey>, Flaw> {
        load(&self.pem)
    }
}

fn load(pem: &Sensitive) -> Result<Arc<dyn SigningKey>, Flaw> {
    let block = pem::parse(pem.expose()).map_err(|_| Flaw::Damaged)?;
    let der = PrivateKeyDer::try_from(block.contents()).map_err(|_| Flaw::UnsupportedKey)?;
    rustls::crypto::ring::sign::any_supported_type(&der).map_err(|_| Flaw::UnsupportedKey)
}

pub(crate) fn public_bytes(key: &dyn SigningKey) -> Option<Vec<u8>> {
    let info = key.public_key()?;
    let (_, parsed) = SubjectPublicKeyInfo::from_der(&info).ok()?;
    Some(parsed.subject_public_key.data.into_owned())
}
