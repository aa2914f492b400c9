//! The certificate authorities to trust. The images that we run in may have none of their own.

use std::error::Error;
use std::path::Path;

use aws_smithy_http_client::tls::TrustStore;
use pem::Pem;
use rustls::RootCertStore;

const CERTIFICATE: &str = "CERTIFICATE";

/// The bundled roots, and those in `SSL_CERT_FILE`.
pub(super) fn trust_store() -> TrustStore {
    let bundled = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
    let mut roots: Vec<_> = bundled
        .map(|der| Pem::new(CERTIFICATE, der.as_ref()))
        .collect();
    if let Some(path) = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) {
        // Not fatal: an image may set the variable without shipping the file.
        match read(Path::new(&path)) {
            Ok(extra) => roots.extend(extra),
            Err(error) => tracing::warn!("ignoring SSL_CERT_FILE {}: {error}", path.display()),
        }
    }
    // The SDK panics on a certificate that rustls refuses.
    roots.retain(|root| RootCertStore::empty().add(root.contents().into()).is_ok());
    TrustStore::empty().with_pem_certificate(pem::encode_many(&roots))
}

fn read(path: &Path) -> Result<Vec<Pem>, Box<dyn Error>> {
    let blocks = pem::parse_many(std::fs::read(path)?)?.into_iter();
    Ok(blocks
        .filter(|block| block.tag() == CERTIFICATE)
        .map(|block| Pem::new(CERTIFICATE, block.into_contents()))
        .collect())
}
