//! The certificate authorities to trust. The images that we run in may have none of their own.

use std::error::Error;
use std::path::Path;

use pem::Pem;
use rustls::RootCertStore;

const CERTIFICATE: &str = "CERTIFICATE";

/// The bundled roots, those in `SSL_CERT_FILE`, and those in `private`, as PEM.
pub(crate) fn bundle(private: Option<&str>) -> crate::Result<String> {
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
    roots.retain(is_usable);
    if let Some(private) = private {
        // Neither the text nor the parser's words are repeated: it may be a key.
        let usable = |all: &Vec<Pem>| !all.is_empty() && all.iter().all(is_usable);
        let private = certificates(private.as_bytes()).ok().filter(usable);
        roots.extend(private.ok_or_else(|| {
            crate::Error::Permanent(
                "S3_CA holds no PEM certificate, or a damaged one; \
                 put the store's CA certificate in the Secret that caSecretRef names"
                    .into(),
            )
        })?);
    }
    Ok(pem::encode_many(&roots))
}

/// The SDK panics on a certificate that rustls refuses.
fn is_usable(root: &Pem) -> bool {
    RootCertStore::empty().add(root.contents().into()).is_ok()
}

fn read(path: &Path) -> Result<Vec<Pem>, Box<dyn Error>> {
    Ok(certificates(&std::fs::read(path)?)?)
}

fn certificates(text: &[u8]) -> Result<Vec<Pem>, pem::PemError> {
    let blocks = pem::parse_many(text)?.into_iter();
    Ok(blocks
        .filter(|block| block.tag() == CERTIFICATE)
        .map(|block| Pem::new(CERTIFICATE, block.into_contents()))
        .collect())
}
