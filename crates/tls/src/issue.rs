//! Makes certificates, keys and passwords. New keys are ECDSA on P-256.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, SerialNumber, SignatureAlgorithm,
};
use ring::rand::{SecureRandom, SystemRandom};
use rustls::SignatureScheme;
use time::OffsetDateTime;

use crate::{Certificate, Error, Flaw, Key, Pair, Sensitive, key};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub common_name: String,
    /// DNS names and IP addresses.
    pub names: BTreeSet<String>,
    pub purpose: Purpose,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Authority,
    /// A client too: etcd dials itself with its server certificate.
    Server,
    Client,
}

/// A new key, with a certificate from `authority`.
pub fn issue(request: &Request, authority: &Pair) -> Result<Pair, Error> {
    let key = new_key()?;
    let issuer = Issuer::from_ca_cert_der(
        &authority.leaf().der.as_slice().into(),
        Signer::of(&authority.key)?,
    )?;
    let made = params(request)?.signed_by(&Signer::of(&key)?, &issuer)?;
    let pair = pair(&made, key)?;
    match pair.leaf().is_signed_by(authority.leaf()) {
        true => Ok(pair),
        false => Err(Error::Subject),
    }
}

/// With its old key, a CA is renewed: what it has signed stays valid under the new certificate.
pub fn self_signed(request: &Request, key: Option<&Key>) -> Result<Pair, Error> {
    let key = key.cloned().map_or_else(new_key, Ok)?;
    pair(&params(request)?.self_signed(&Signer::of(&key)?)?, key)
}

/// 160 random bits, in characters that need quoting nowhere.
pub fn random_password() -> Result<Sensitive, Error> {
    Ok(Sensitive::new(&hex::encode(random::<20>()?)))
}

pub fn random_token_key() -> Result<Sensitive, Error> {
    Ok(Sensitive::new(&hex::encode(random::<32>()?)))
}

fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| Error::Random)?;
    Ok(bytes)
}

fn new_key() -> Result<Key, Error> {
    Ok(Key::parse(KeyPair::generate()?.serialize_pem().as_bytes())?)
}

fn pair(made: &rcgen::Certificate, key: Key) -> Result<Pair, Error> {
    Ok(Pair {
        leaf: Arc::new(Certificate::from_der(made.der())?),
        intermediates: Vec::new(),
        key,
    })
}

fn params(request: &Request) -> Result<CertificateParams, Error> {
    use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
    let time = |time: Timestamp| {
        OffsetDateTime::from_unix_timestamp(time.as_second()).map_err(|_| rcgen::Error::Time)
    };
    let mut params = CertificateParams::new(Vec::from_iter(request.names.iter().cloned()))?;
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::CommonName, &request.common_name);
    params.serial_number = Some(SerialNumber::from_slice(&random::<16>()?));
    (params.not_before, params.not_after) = (time(request.not_before)?, time(request.not_after)?);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.is_ca = IsCa::ExplicitNoCa;
    params.use_authority_key_identifier_extension = request.purpose != Purpose::Authority;
    match request.purpose {
        Purpose::Authority => {
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params
                .key_usages
                .extend([KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign]);
        }
        Purpose::Server => params.extended_key_usages = vec![ServerAuth, ClientAuth],
        Purpose::Client => params.extended_key_usages = vec![ClientAuth],
    }
    Ok(params)
}

/// Lets rcgen sign through rustls, since by itself it reads only PKCS#8.
struct Signer {
    signer: Box<dyn rustls::sign::Signer>,
    algorithm: &'static SignatureAlgorithm,
    public_key: Vec<u8>,
}

impl Signer {
    fn of(key: &Key) -> Result<Self, Flaw> {
        let key = key.signer()?;
        let public_key = key::public_bytes(&*key).ok_or(Flaw::UnsupportedKey)?;
        let schemes = [
            (
                SignatureScheme::ECDSA_NISTP256_SHA256,
                &rcgen::PKCS_ECDSA_P256_SHA256,
            ),
            (
                SignatureScheme::ECDSA_NISTP384_SHA384,
                &rcgen::PKCS_ECDSA_P384_SHA384,
            ),
            (SignatureScheme::RSA_PKCS1_SHA256, &rcgen::PKCS_RSA_SHA256),
            (SignatureScheme::ED25519, &rcgen::PKCS_ED25519),
        ];
        let choice = schemes
            .into_iter()
            .find_map(|(scheme, algorithm)| Some((key.choose_scheme(&[scheme])?, algorithm)));
        let (signer, algorithm) = choice.ok_or(Flaw::UnsupportedKey)?;
        Ok(Self {
            signer,
            algorithm,
            public_key,
        })
    }
}

impl rcgen::PublicKeyData for Signer {
    fn der_bytes(&self) -> &[u8] {
        &self.public_key
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.algorithm
    }
}

impl rcgen::SigningKey for Signer {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        self.signer
            .sign(message)
            .map_err(|_| rcgen::Error::RemoteKeyError)
    }
}
