//! Google Cloud Storage.

use object_store::gcp::GoogleCloudStorageBuilder;

use super::client::{self, Bucket};
use crate::endpoint::Endpoint;
use crate::{Error, Folder, Result};

const METADATA_HOST: &str = "GCE_METADATA_HOST";

pub struct Google<'a> {
    pub bucket: &'a str,
    /// `None` is Google's own.
    pub endpoint: Option<&'a str>,
    /// A service account's key, as JSON. `None` is the identity that the metadata server gives.
    pub key: Option<&'a str>,
}

impl Google<'_> {
    /// The top of the bucket.
    pub fn folder(&self) -> Result<Folder> {
        let endpoint = self.endpoint.map(Endpoint::parse).transpose()?;
        let mut builder = GoogleCloudStorageBuilder::new()
            .with_bucket_name(self.bucket)
            .with_client_options(client::options()?)
            .with_retry(client::retries())
            // A batch goes through another API, which private endpoints need not serve.
            .with_disable_bulk_delete(true);
        if let Some(endpoint) = &endpoint {
            builder = builder.with_base_url(&endpoint.url);
        }
        let is_googles =
            |it: &Endpoint| it.url.starts_with("https:") && it.host.ends_with(".googleapis.com");
        match self.key {
            Some(key) => builder = builder.with_service_account_key(key),
            None if endpoint.as_ref().is_none_or(is_googles) => {}
            None if crate::variable(METADATA_HOST).is_some() => {}
            // The token may be the node's, and whoever gets it can use it anywhere.
            None => {
                return Err(Error::Permanent(
                    "a workload identity's token is sent only to https://*.googleapis.com; \
                     remove gcs.endpoint, or set credentialsSecretRef"
                        .into(),
                ));
            }
        }
        // The parser's words are not repeated: they may quote the key.
        let client = builder.build().map_err(|_| {
            Error::Permanent(
                "credentials.json is not the key of a Google service account; put the whole file \
                 that 'gcloud iam service-accounts keys create' writes into the credentials Secret"
                    .into(),
            )
        })?;
        let bucket = Bucket {
            client: Box::new(client),
            uri: format!("gs://{}", self.bucket),
            rights: "check the credentials, and give them roles/storage.objectUser on the bucket",
            secrets: Vec::new(),
        };
        Ok(bucket.top())
    }
}
