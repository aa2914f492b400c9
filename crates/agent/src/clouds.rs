//! The options that name a place in Google Cloud Storage or Azure Blob Storage. Credentials are
//! never flags, which other processes can see.

use backup::env;
use transport::blob::{Azure, AzureCredentials, Google};
use transport::{Folder, Result};

use crate::settings::{given, required};

#[derive(clap::Args)]
pub struct GcsArgs {
    /// URL of the GCS store [default: Google's own]
    #[arg(long, env = env::GCS_ENDPOINT, hide_env_values = true)]
    gcs_endpoint: Option<String>,
    /// Name of the GCS bucket. GCS_CREDENTIALS holds its key [default: the Pod's workload identity]
    #[arg(long, env = env::GCS_BUCKET)]
    gcs_bucket: Option<String>,
    /// As --s3-key, in that bucket
    #[arg(long, env = env::GCS_KEY)]
    pub gcs_key: Option<String>,
}

impl GcsArgs {
    pub fn bucket(&self) -> Result<&str> {
        required(&self.gcs_bucket, env::GCS_BUCKET)
    }

    pub fn top(&self) -> Result<Folder> {
        // An empty key is a wrong one, and no request for the Pod's identity.
        let key = std::env::var(env::GCS_CREDENTIALS).ok();
        let google = Google {
            bucket: self.bucket()?,
            endpoint: given(&self.gcs_endpoint),
            key: key.as_deref(),
        };
        google.folder()
    }
}

#[derive(clap::Args)]
pub struct AzureArgs {
    /// URL of the account's Blob service [default: https://ACCOUNT.blob.core.windows.net]
    #[arg(long, env = env::AZURE_ENDPOINT, hide_env_values = true)]
    azure_endpoint: Option<String>,
    /// Name of the storage account. AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN opens it [default:
    /// the Pod's workload identity]
    #[arg(long, env = env::AZURE_ACCOUNT)]
    azure_account: Option<String>,
    /// Name of the container
    #[arg(long, env = env::AZURE_CONTAINER)]
    azure_container: Option<String>,
    /// As --s3-key, in that container
    #[arg(long, env = env::AZURE_KEY)]
    pub azure_key: Option<String>,
}

impl AzureArgs {
    pub fn container(&self) -> Result<&str> {
        required(&self.azure_container, env::AZURE_CONTAINER)
    }

    pub fn top(&self) -> Result<Folder> {
        let [key, signature] =
            [env::AZURE_ACCOUNT_KEY, env::AZURE_SIGNATURE].map(|it| std::env::var(it).ok());
        let azure = Azure {
            account: required(&self.azure_account, env::AZURE_ACCOUNT)?,
            container: self.container()?,
            endpoint: given(&self.azure_endpoint),
            credentials: match (given(&key), given(&signature)) {
                (Some(key), _) => AzureCredentials::Key(key),
                (None, Some(signature)) => AzureCredentials::Signature(signature),
                (None, None) => AzureCredentials::WorkloadIdentity,
            },
        };
        azure.folder()
    }
}
