//! Credentials that the platform hands to a Pod. Instance metadata is never asked: it would lend
//! the node's rights to whoever may create a snapshot.

use std::time::Duration;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{self, ProvideCredentials, future};
use aws_sdk_s3::config::{Region, SharedCredentialsProvider, SharedHttpClient};

use crate::{Error, Result, describe, variable};

const WEB_TOKEN_FILE: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";
const ROLE: &str = "AWS_ROLE_ARN";
const CONTAINER_URI: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
const CONTAINER_TOKEN_FILE: &str = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
const DEADLINE: Duration = Duration::from_secs(15);
/// Finds our words again among the SDK's.
pub(super) const FAILURE_MARK: &str = "workload identity gave no credentials";

/// The SDK keeps what this returns, and asks again before it expires.
#[derive(Debug)]
pub(super) struct WorkloadIdentity {
    provider: SharedCredentialsProvider,
    token_variable: &'static str,
}

impl WorkloadIdentity {
    /// `direct` is for the agent on the node, whose token no proxy may see.
    pub fn from_environment(
        http: &SharedHttpClient,
        direct: &SharedHttpClient,
        bucket_region: &str,
    ) -> Result<Self> {
        let region = platform_region().unwrap_or(bucket_region.into());
        let config = ProviderConfig::without_region()
            .with_region(Some(Region::new(region)))
            .with_http_client(http.clone());
        match (variable(WEB_TOKEN_FILE), variable(ROLE)) {
            (Some(_), Some(_)) => {
                let builder = WebIdentityTokenCredentialsProvider::builder();
                Ok(Self {
                    provider: SharedCredentialsProvider::new(builder.configure(&config).build()),
                    token_variable: WEB_TOKEN_FILE,
                })
            }
            _ if variable(CONTAINER_URI).is_some() => {
                let builder = EcsCredentialsProvider::builder();
                let config = config.with_http_client(direct.clone());
                Ok(Self {
                    provider: SharedCredentialsProvider::new(builder.configure(&config).build()),
                    token_variable: CONTAINER_TOKEN_FILE,
                })
            }
            _ => Err(Error::Permanent(format!(
                "there are no S3 credentials: AWS_ACCESS_KEY_ID is empty or unset, and the Pod \
                 has no workload identity ({WEB_TOKEN_FILE} with {ROLE}, or {CONTAINER_URI}); \
                 set credentialsSecretRef, or a serviceAccountName that is bound to a role"
            ))),
        }
    }

    async fn load(&self) -> provider::Result {
        let loading = tokio::time::timeout(DEADLINE, self.provider.provide_credentials());
        let mut reason = match loading.await {
            Ok(Ok(credentials)) => return Ok(credentials),
            Ok(Err(error)) => describe(&error),
            Err(_) => format!("no answer within {} s", DEADLINE.as_secs()),
        };
        if let Some(path) = variable(self.token_variable) {
            match tokio::fs::read_to_string(&path).await {
                Ok(token) if token.trim().is_empty() => reason = format!("{path} is empty"),
                Ok(token) => reason = reason.replace(token.trim(), "***"),
                Err(error) => reason = format!("cannot read {path}: {error}"),
            }
        }
        let message = format!("{FAILURE_MARK} ({reason})");
        Err(CredentialsError::provider_error(message))
    }
}

impl ProvideCredentials for WorkloadIdentity {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(self.load())
    }
}

pub(super) fn platform_region() -> Option<String> {
    variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"))
}
