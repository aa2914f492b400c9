//! Sets up the SDK. It is given everything, so it never asks a profile or instance metadata.

use std::sync::Arc;
use std::time::Duration;

use aws_sdk_s3::config::retry::RetryConfig;
use aws_sdk_s3::config::timeout::TimeoutConfig;
use aws_sdk_s3::config::{
    self, BehaviorVersion, Region, RequestChecksumCalculation, ResponseChecksumValidation,
    SharedCredentialsProvider, SharedHttpClient, StalledStreamProtectionConfig,
};
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use aws_sdk_s3::types::ServerSideEncryption;
use aws_sdk_s3::{Client, Config};
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use md5::{Digest, Md5};

use super::explain::{Access, Context, Fault};
use super::identity::{WorkloadIdentity, platform_region};
use crate::endpoint::Endpoint;
use crate::roots;
use crate::{Error, Result, describe};

const DEFAULT_REGION: &str = "us-east-1";
const ATTEMPTS: u32 = 3;
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const QUICK_DEADLINE: Duration = Duration::from_secs(30);
const TRANSFER_DEADLINE: Duration = Duration::from_secs(120);

pub struct Settings {
    /// `None` is Amazon's endpoint for the region.
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub force_path_style: bool,
    /// `None` is the workload identity that the environment describes.
    pub credentials: Option<Credentials>,
    /// PEM certificates to trust beside the public ones.
    pub ca: Option<String>,
    /// `None` leaves it to the bucket.
    pub encryption: Option<Encryption>,
}

/// How the store is to encrypt what it is sent.
#[derive(Clone)]
pub struct Encryption {
    pub algorithm: String,
    pub kms_key_id: Option<String>,
}

pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
}

#[derive(Clone)]
pub struct Bucket {
    /// For calls that send no data.
    pub(super) quick: Client,
    /// For calls that send data, or make the store join it.
    pub(super) transfer: Client,
    pub(super) context: Arc<Context>,
    pub(super) encryption: Option<ServerSideEncryption>,
    pub(super) kms_key_id: Option<String>,
}

impl Bucket {
    /// As `new`. Without a region it takes the platform's, if the store accepts that.
    pub async fn locate(name: &str, settings: &Settings) -> Result<Self> {
        if let (None, Some(nearby)) = (&settings.region, platform_region()) {
            let bucket = Self::in_region(name, settings, Some(&nearby))?;
            let request = bucket.quick.list_objects_v2().bucket(name).max_keys(1);
            match request.send().await.map_err(|error| Fault::of(&error)) {
                // A store looks at the region before it looks at any of these.
                Ok(_) | Err(Fault::AccessDenied(_) | Fault::NoSuchBucket) => return Ok(bucket),
                Err(fault) => {
                    let error = bucket.context.explain(Access::List, "", fault).await;
                    if matches!(error, Error::Retryable(_)) {
                        return Err(error);
                    }
                }
            }
        }
        Self::new(name, settings)
    }

    pub fn new(name: &str, settings: &Settings) -> Result<Self> {
        Self::in_region(name, settings, settings.region.as_deref())
    }

    fn in_region(name: &str, settings: &Settings, given_region: Option<&str>) -> Result<Self> {
        let endpoint = settings.endpoint.as_deref();
        let endpoint = endpoint.map(Endpoint::parse).transpose()?;
        let region = region(given_region)?;
        let ca = settings.ca.as_deref();
        let http = http_client(ca, ProxyConfig::from_env())?;
        let keys = settings.credentials.as_ref().map(credentials).transpose()?;
        let provider = match keys.clone() {
            Some(keys) => SharedCredentialsProvider::new(keys),
            None => {
                let direct = http_client(ca, ProxyConfig::disabled())?;
                let identity = WorkloadIdentity::from_environment(&http, &direct, region)?;
                SharedCredentialsProvider::new(identity)
            }
        };

        let mut config = Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .http_client(http)
            .region(Region::new(region.to_owned()))
            .credentials_provider(provider)
            .force_path_style(settings.force_path_style)
            .retry_config(RetryConfig::standard().with_max_attempts(ATTEMPTS))
            // Many stores refuse checksum trailers.
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
            // It gives up after seconds. Our own deadlines catch a stall.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
        config.set_endpoint_url(endpoint.as_ref().map(|endpoint| endpoint.url.clone()));
        let client = |deadline| {
            let timeouts = TimeoutConfig::builder()
                .connect_timeout(CONNECT_DEADLINE)
                .operation_attempt_timeout(deadline);
            Client::from_conf(config.clone().timeout_config(timeouts.build()).build())
        };

        let secrets = keys
            .iter()
            .flat_map(|keys| [Some(keys.secret_access_key()), keys.session_token()]);
        let encryption = settings.encryption.as_ref();
        Ok(Self {
            encryption: encryption.map(|it| it.algorithm.as_str().into()),
            kms_key_id: encryption.and_then(|it| it.kms_key_id.clone()),
            quick: client(QUICK_DEADLINE),
            transfer: client(TRANSFER_DEADLINE),
            context: Arc::new(Context {
                bucket: name.into(),
                endpoint,
                region: region.into(),
                force_path_style: settings.force_path_style,
                secrets: secrets.flatten().map(Into::into).collect(),
            }),
        })
    }

    pub(super) fn name(&self) -> &str {
        &self.context.bucket
    }

    /// Amazon reserves this ending for directory buckets, which take neither a Content-MD5 nor a
    /// key to start a listing after.
    pub(super) fn is_directory(&self) -> bool {
        self.name().ends_with("--x-s3")
    }

    /// Object Lock refuses data without a checksum, and this one is older than every store.
    pub(super) fn content_md5(&self, data: &[u8]) -> Option<String> {
        (!self.is_directory()).then(|| BASE64_STANDARD.encode(Md5::digest(data)))
    }

    /// The request that stores a whole object.
    pub(super) fn put(&self, key: &str, data: Bytes) -> PutObjectFluentBuilder {
        let request = self.transfer.put_object().bucket(self.name()).key(key);
        request
            .set_server_side_encryption(self.encryption.clone())
            .set_ssekms_key_id(self.kms_key_id.clone())
            .set_content_md5(self.content_md5(&data))
            .body(data.into())
    }
}

fn region(given: Option<&str>) -> Result<&str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-';
    match given.unwrap_or_default().trim() {
        "" => Ok(DEFAULT_REGION),
        region if region.chars().all(allowed) => Ok(region),
        region => Err(Error::Permanent(format!(
            "{region:?} is not an S3 region; set region to a name such as {DEFAULT_REGION}"
        ))),
    }
}

/// Trims each value: a Secret made with `echo` ends in a newline.
fn credentials(given: &Credentials) -> Result<config::Credentials> {
    let for_header = |what: &str, value: &str| {
        let value = value.trim();
        if value.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
            return Ok(value.to_owned());
        }
        Err(Error::Permanent(format!(
            "the S3 {what} has a line break or a character outside ASCII; \
             correct the credentials Secret"
        )))
    };
    let token = given.session_token.as_deref();
    Ok(config::Credentials::new(
        for_header("access key ID", &given.access_key_id)?,
        given.secret_access_key.trim(),
        token.map(|t| for_header("session token", t)).transpose()?,
        None,
        "settings",
    ))
}

fn http_client(ca: Option<&str>, proxy: ProxyConfig) -> Result<SharedHttpClient> {
    let tls = TlsContext::builder()
        .with_trust_store(TrustStore::empty().with_pem_certificate(roots::bundle(ca)?))
        .build()
        .map_err(|e| Error::Permanent(format!("cannot set up TLS for S3: {}", describe(&e))))?;
    let builder = aws_smithy_http_client::Builder::new();
    Ok(builder.build_with_connector_fn(move |settings, runtime| {
        let mut connector = Connector::builder()
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .tls_context(tls.clone())
            .proxy_config(proxy.clone());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(runtime.and_then(|it| it.sleep_impl()));
        connector.build()
    }))
}
