//! rustls configurations for talking to etcd.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::{Certificate, Error, Pair};

pub fn server_name(host: &str) -> Result<ServerName<'static>, Error> {
    let bare = host.trim_start_matches('[').trim_end_matches(']');
    ServerName::try_from(bare.to_owned()).map_err(|_| Error::Name(host.into()))
}

/// For gRPC to a server that one of `authorities` vouches for.
pub fn client_config(
    authorities: &[Arc<Certificate>],
    identity: Option<&Pair>,
) -> Result<ClientConfig, Error> {
    let mut config = build(trusting(authorities)?, identity)?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok(config)
}

/// Why [`client_config`] would refuse a server that shows this pair, dates and names aside.
pub fn objection(server: &Pair, authorities: &[Arc<Certificate>]) -> Option<String> {
    let host = server.leaf().names.first()?.replace('*', "any");
    let began = server.chain().map(|it| it.not_before.as_second()).max()?;
    let at = UnixTime::since_unix_epoch(Duration::from_secs(began.try_into().ok()?));
    let chain = Vec::from_iter(
        server
            .chain()
            .map(|it| CertificateDer::from(it.der.as_slice())),
    );
    let verdict = trusting(authorities).ok()?.verify_server_cert(
        &chain[0],
        &chain[1..],
        &server_name(&host).ok()?,
        &[],
        at,
    );
    verdict.err().map(|error| error.to_string())
}

/// The certificate that a server has shown.
pub type Served = Arc<OnceLock<Certificate>>;

/// For one handshake that finds out what a server shows, expired or not, and whether it takes
/// `identity`. It trusts anyone, so nothing may be sent over it.
pub fn handshake_config(identity: Option<&Pair>) -> Result<(ClientConfig, Served), Error> {
    let served = Served::default();
    Ok((build(Check::Record(served.clone()), identity)?, served))
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is the one provider in this binary"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn trusting(authorities: &[Arc<Certificate>]) -> Result<Check, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities.iter().map(|it| it.der.as_slice().into()));
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build();
    Ok(Check::Trust {
        chains: chains.map_err(|_| Error::NoAuthority)?,
        authorities: authorities.into(),
    })
}

fn build(check: Check, identity: Option<&Pair>) -> Result<ClientConfig, Error> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(check));
    let mut config = match identity {
        // The usual constructor refuses the version 1 certificates that `openssl x509 -req` makes.
        Some(pair) => {
            let chain = pair.chain().map(|it| it.der.clone().into()).collect();
            let certified = CertifiedKey::new(chain, pair.key.signer()?);
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified)))
        }
        None => builder.with_no_client_auth(),
    };
    // A resumed session shows no certificate, in either direction.
    config.resumption = rustls::client::Resumption::disabled();
    Ok(config)
}

#[derive(Debug)]
enum Check {
    Trust {
        chains: Arc<WebPkiServerVerifier>,
        authorities: Vec<Arc<Certificate>>,
    },
    Record(Served),
}

impl ServerCertVerifier for Check {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self {
            Self::Record(served) => {
                _ = Certificate::from_der(shown).map(|it| served.get_or_init(|| it))
            }
            Self::Trust {
                chains,
                authorities,
            } => {
                // A self-signed certificate is its own CA, which Go allows and webpki does not.
                let is_pinned = |it: &Arc<Certificate>| {
                    it.der == **shown
                        && it.covers(&name.to_str())
                        && now.as_secs() as i64 <= it.not_after.as_second()
                };
                if !authorities.iter().any(is_pinned) {
                    return chains.verify_server_cert(shown, intermediates, name, ocsp, now);
                }
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(
            message,
            shown,
            signature,
            &provider().signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(
            message,
            shown,
            signature,
            &provider().signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider()
            .signature_verification_algorithms
            .supported_schemes()
    }
}
