//! Azure Blob Storage. The node's managed identity is never asked for: it would lend the node's
//! rights to whoever may create a snapshot.

use object_store::azure::{MicrosoftAzureBuilder, split_sas};

use super::client::{self, Bucket};
use crate::endpoint::Endpoint;
use crate::{Error, Folder, Result, variable};

pub struct Azure<'a> {
    pub account: &'a str,
    pub container: &'a str,
    /// `None` is the account's own in Azure's public cloud.
    pub endpoint: Option<&'a str>,
    pub credentials: AzureCredentials<'a>,
}

pub enum AzureCredentials<'a> {
    Key(&'a str),
    /// A shared access signature.
    Signature(&'a str),
    /// As the environment describes it.
    WorkloadIdentity,
}

impl Azure<'_> {
    /// The top of the container.
    pub fn folder(&self) -> Result<Folder> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        if !self.account.chars().all(is_plain) {
            return Err(Error::Permanent(format!(
                "{:?} is not the name of a storage account; give its lower-case letters and digits alone",
                self.account
            )));
        }
        let mut builder = MicrosoftAzureBuilder::new()
            .with_account(self.account)
            .with_container_name(self.container)
            .with_client_options(client::options()?)
            .with_retry(client::retries());
        if let Some(endpoint) = self.endpoint {
            builder = builder.with_endpoint(Endpoint::parse(endpoint)?.url);
        }
        let mut secrets = Vec::new();
        let builder = match self.credentials {
            AzureCredentials::Key(key) => builder
                .with_credential_type("access_key")
                .with_access_key(key.trim()),
            AzureCredentials::Signature(text) => {
                let pairs = signature(text)?;
                let secret = pairs.iter().filter(|(name, _)| name == "sig");
                // Only these parts are the same once it is escaped in a URL.
                let parts = secret.flat_map(|(_, it)| it.split(['+', '/', '=']));
                secrets.extend(parts.filter(|it| it.len() > 3).map(String::from));
                builder
                    .with_credential_type("sas_token")
                    .with_sas_authorization(pairs)
            }
            AzureCredentials::WorkloadIdentity => with_workload_identity(builder)?,
        };
        let client = builder.build().map_err(|_| {
            Error::Permanent(
                "AZURE_STORAGE_KEY is not an account key; put the key alone in the credentials \
                 Secret, and not a connection string"
                    .into(),
            )
        })?;
        let bucket = Bucket {
            client: Box::new(client),
            uri: format!("azure://{}/{}", self.account, self.container),
            rights: "check that the key is this account's, that a signature has not expired and \
                     allows rcwdl, or that the identity is a Storage Blob Data Contributor",
            secrets,
        };
        Ok(bucket.top())
    }
}

/// The portal offers it alone, and as the end of a URL.
fn signature(text: &str) -> Result<Vec<(String, String)>> {
    let pairs = split_sas(text.rsplit('?').next().unwrap_or_default()).ok();
    let pairs = pairs.filter(|all| all.iter().any(|(name, _)| name == "sig"));
    pairs.ok_or_else(|| {
        Error::Permanent(
            "AZURE_STORAGE_SAS_TOKEN is not a shared access signature; \
             put one like sv=...&sig=... in the credentials Secret"
                .into(),
        )
    })
}

fn with_workload_identity(builder: MicrosoftAzureBuilder) -> Result<MicrosoftAzureBuilder> {
    let injected = [
        "AZURE_CLIENT_ID",
        "AZURE_TENANT_ID",
        "AZURE_FEDERATED_TOKEN_FILE",
    ];
    let [Some(client), Some(tenant), Some(token_file)] = injected.map(variable) else {
        return Err(Error::Permanent(format!(
            "there are no Azure credentials: no Secret gave AZURE_STORAGE_KEY or \
             AZURE_STORAGE_SAS_TOKEN, and the Pod has no workload identity ({}); set \
             credentialsSecretRef to a Secret that exists, or a serviceAccountName that is bound \
             to an identity",
            injected.join(", ")
        )));
    };
    let builder = builder
        .with_credential_type("workload_identity")
        .with_client_id(client)
        .with_tenant_id(tenant)
        .with_federated_token_file(token_file);
    Ok(match variable("AZURE_AUTHORITY_HOST") {
        // The webhook ends it in a slash, and the library adds another.
        Some(host) => builder.with_authority_host(host.trim_end_matches('/')),
        None => builder,
    })
}
