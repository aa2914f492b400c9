//! What a certificate says, and who signed it.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;
use x509_parser::oid_registry::{OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA};
use x509_parser::prelude::{ASN1Time, GeneralName, ParsedExtension, X509Certificate, X509Version};

use crate::{Flaw, Pair, text};

/// A SHA-256 digest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(bytes: &[u8]) -> Self {
        let mut digest = [0; 32];
        digest.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, bytes).as_ref());
        Self(digest)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&self.0[..4]))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Certificate {
    pub id: Fingerprint,
    pub der: Vec<u8>,
    pub subject: String,
    pub common_name: String,
    /// Its subject has one attribute twice, so [`issue`](crate::issue) cannot name it as an issuer.
    pub repeats_attribute: bool,
    /// The issuer's subject.
    pub issuer: String,
    /// The issuer's key identifier, if it is given. It tells apart two CAs of one name.
    pub issuer_key: Vec<u8>,
    /// DNS names in lower case, and IP addresses.
    pub names: BTreeSet<String>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub can_sign: bool,
    pub server_auth: bool,
    pub client_auth: bool,
    pub public_key: Fingerprint,
}

impl Certificate {
    /// At least one. Other blocks, such as a key, are passed over.
    pub fn parse_all(file: &[u8]) -> Result<Vec<Arc<Self>>, Flaw> {
        let mut all = Vec::new();
        for block in text::blocks(file)?
            .iter()
            .filter(|it| it.tag() == "CERTIFICATE")
        {
            let certificate = Arc::new(Self::from_der(block.contents())?);
            if !all.contains(&certificate) {
                all.push(certificate);
            }
        }
        if all.is_empty() {
            Err(Flaw::NoCertificate)
        } else {
            Ok(all)
        }
    }

    pub fn from_der(der: &[u8]) -> Result<Self, Flaw> {
        let parsed = parse(der).ok_or(Flaw::Damaged)?;
        let time =
            |time: ASN1Time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX);
        let common_name = parsed.subject().iter_common_name().next();
        let attributes = Vec::from_iter(
            parsed
                .subject()
                .iter_attributes()
                .map(|it| it.attr_type().as_bytes()),
        );
        let mut certificate = Self {
            repeats_attribute: BTreeSet::from_iter(&attributes).len() < attributes.len(),
            id: Fingerprint::of(der),
            der: der.into(),
            subject: parsed.subject().to_string(),
            common_name: common_name
                .and_then(|it| it.as_str().ok())
                .unwrap_or_default()
                .into(),
            issuer: parsed.issuer().to_string(),
            issuer_key: Vec::new(),
            names: BTreeSet::new(),
            not_before: time(parsed.validity().not_before),
            not_after: time(parsed.validity().not_after),
            can_sign: parsed.is_ca()
                || (parsed.version() == X509Version::V1 && parsed.subject() == parsed.issuer()),
            server_auth: true,
            client_auth: true,
            public_key: Fingerprint::of(&parsed.public_key().subject_public_key.data),
        };
        for extension in parsed.extensions() {
            certificate.take_in(extension.parsed_extension());
        }
        Ok(certificate)
    }

    fn take_in(&mut self, extension: &ParsedExtension) {
        match extension {
            ParsedExtension::SubjectAlternativeName(names) => {
                self.names
                    .extend(names.general_names.iter().filter_map(name));
            }
            ParsedExtension::ExtendedKeyUsage(usage) => {
                self.server_auth = usage.server_auth;
                self.client_auth = usage.any || usage.client_auth;
            }
            ParsedExtension::KeyUsage(usage) => self.can_sign &= usage.key_cert_sign(),
            ParsedExtension::AuthorityKeyIdentifier(authority) => {
                self.issuer_key = authority
                    .key_identifier
                    .as_ref()
                    .map(|it| it.0.into())
                    .unwrap_or_default();
            }
            _ => {}
        }
    }

    pub fn is_valid_at(&self, now: Timestamp) -> bool {
        (self.not_before..=self.not_after).contains(&now)
    }

    /// A wildcard is covered only by itself.
    pub fn covers(&self, name: &str) -> bool {
        let wildcard = name
            .split_once('.')
            .map(|(_, domain)| format!("*.{domain}"));
        self.names.contains(name) || wildcard.is_some_and(|it| self.names.contains(&it))
    }

    pub fn has_same_issuer(&self, other: &Self) -> bool {
        self.issuer == other.issuer && self.issuer_key == other.issuer_key
    }

    /// etcd takes no SHA-1 signature, so neither does this.
    pub(crate) fn is_signed_by(&self, parent: &Self) -> bool {
        let verify = || {
            let (child, parent) = (parse(&self.der)?, parse(&parent.der)?);
            let is_weak = [OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA]
                .contains(&child.signature_algorithm.algorithm);
            let is_named = child.issuer().as_raw() == parent.subject().as_raw();
            Some(is_named && !is_weak && child.verify_signature(Some(parent.public_key())).is_ok())
        };
        parent.can_sign && self.issuer == parent.subject && verify() == Some(true)
    }
}

fn parse(der: &[u8]) -> Option<X509Certificate<'_>> {
    let (rest, parsed) = x509_parser::parse_x509_certificate(der).ok()?;
    rest.is_empty().then_some(parsed)
}

fn name(name: &GeneralName) -> Option<String> {
    match name {
        GeneralName::DNSName(name) => Some(name.to_ascii_lowercase()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(*bytes).map(IpAddr::from);
            let address = v4.or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from));
            Some(address.ok()?.to_string())
        }
        _ => None,
    }
}

/// Who signed whom, as (child, parent). Checked once, so that questions about it cost nothing.
#[derive(Clone, Debug, Default)]
pub struct Signatures(pub BTreeSet<(Fingerprint, Fingerprint)>);

impl Signatures {
    pub fn among<'a>(certificates: impl Iterator<Item = &'a Arc<Certificate>>) -> Self {
        let mut all = Vec::from_iter(certificates);
        all.sort_by_key(|it| it.id);
        all.dedup();
        let parents = || all.iter().filter(|it| it.can_sign);
        let pairs = all
            .iter()
            .flat_map(|child| parents().map(move |parent| (child, parent)));
        let signed =
            pairs.filter(|(child, parent)| child.id != parent.id && child.is_signed_by(parent));
        Self(
            signed
                .map(|(child, parent)| (child.id, parent.id))
                .collect(),
        )
    }

    /// Until when one who trusts `authority` accepts the pair. None if no path leads there.
    pub fn trusted_until(&self, pair: &Pair, authority: &Certificate) -> Option<Timestamp> {
        let mut unused = Vec::from_iter(pair.chain().skip(1));
        let (mut child, mut until) = (pair.leaf(), authority.not_after);
        loop {
            until = until.min(child.not_after);
            if child.id == authority.id || self.0.contains(&(child.id, authority.id)) {
                return Some(until);
            }
            let parents = unused
                .iter()
                .enumerate()
                .filter(|(_, it)| self.0.contains(&(child.id, it.id)));
            child = unused.swap_remove(parents.max_by_key(|(_, it)| it.not_after)?.0);
        }
    }
}
