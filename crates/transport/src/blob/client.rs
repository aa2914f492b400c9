//! What the two clouds' clients have in common.

use std::sync::Arc;
use std::time::Duration;

use object_store::list::PaginatedListStore;
use object_store::{Certificate, ClientOptions, ObjectStore, RetryConfig};

use super::prefix::Prefix;
use crate::{Error, Folder, Result, describe, roots};

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// For an answer to begin, which takes the whole of a part's upload, and for each piece of it.
const STALL_DEADLINE: Duration = Duration::from_secs(120);

pub(super) trait Client: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Client for T {}

/// A bucket or a container.
pub(super) struct Bucket {
    pub client: Box<dyn Client>,
    /// Without a final slash.
    pub uri: String,
    /// What to do when access is denied.
    pub rights: &'static str,
    /// Never to be repeated in a message.
    pub secrets: Vec<String>,
}

impl Bucket {
    pub fn top(self) -> Folder {
        Folder(Arc::new(Prefix {
            bucket: Arc::new(self),
            prefix: String::new(),
        }))
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is the one provider in this binary"
)]
pub(super) fn options() -> Result<ClientOptions> {
    // It fails only if there is one already.
    _ = rustls::crypto::ring::default_provider().install_default();
    let roots = Certificate::from_pem_bundle(roots::bundle(None)?.as_bytes());
    let roots =
        roots.map_err(|it| Error::Permanent(format!("cannot set up TLS: {}", describe(&it))))?;
    let options = ClientOptions::new()
        .with_allow_http(true)
        .with_no_system_certificates(true)
        .with_connect_timeout(CONNECT_DEADLINE)
        .with_read_timeout(STALL_DEADLINE)
        // It would count the whole of a download.
        .with_timeout_disabled();
    Ok(roots
        .into_iter()
        .fold(options, ClientOptions::with_root_certificate))
}

/// Our callers try again themselves, and want to report a failure meanwhile.
pub(super) fn retries() -> RetryConfig {
    RetryConfig {
        max_retries: 3,
        ..RetryConfig::default()
    }
}
