//! Where a snapshot is written to or read from.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LocalRef, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    /// A bucket of an S3-compatible store. Set exactly one of s3, gcs, azure and pvc.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3Location>,
    /// A bucket in Google Cloud Storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gcs: Option<GcsLocation>,
    /// A container in Azure Blob Storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub azure: Option<AzureLocation>,
    /// A PersistentVolumeClaim in the same namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pvc: Option<PvcLocation>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct S3Location {
    /// The store's URL, such as https://s3.eu-west-1.amazonaws.com. Without a scheme, https.
    /// If empty, Amazon S3.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 2048))]
    pub endpoint: String,
    /// The bucket, which must exist.
    #[schemars(length(min = 1, max = 255))]
    pub bucket: String,
    /// A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and for temporary
    /// credentials AWS_SESSION_TOKEN. If unset, the Pod's workload identity is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials_secret_ref: Option<LocalRef>,
    /// The ServiceAccount of the Pods that use the store, for workload identity.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 253))]
    pub service_account_name: String,
    /// A Secret whose ca.crt holds the CA of the store's certificate, if that is not a public one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<LocalRef>,
    /// For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the whole key
    /// of the file, or a backup folder.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub key: String,
    /// The bucket's region. If empty, the Pod's AWS_REGION if the bucket is there, or else
    /// us-east-1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub region: String,
    /// Put the bucket in the URL's path rather than its host name, as MinIO and Ceph need.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force_path_style: bool,
    /// Asks the store to encrypt each file. If unset, the bucket's own default applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_side_encryption: Option<ServerSideEncryption>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ServerSideEncryption {
    /// AES256 for the store's own keys, or aws:kms or aws:kms:dsse for a key in its KMS.
    pub algorithm: EncryptionAlgorithm,
    /// The ID, alias or ARN of that key. If empty, the store's default key.
    #[serde(default, rename = "kmsKeyID", skip_serializing_if = "is_default")]
    #[schemars(length(max = 2048))]
    pub kms_key_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum EncryptionAlgorithm {
    #[serde(rename = "AES256")]
    #[strum(to_string = "AES256")]
    Aes256,
    #[serde(rename = "aws:kms")]
    #[strum(to_string = "aws:kms")]
    Kms,
    #[serde(rename = "aws:kms:dsse")]
    #[strum(to_string = "aws:kms:dsse")]
    DoubleKms,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GcsLocation {
    /// The bucket, which must exist.
    #[schemars(length(min = 1, max = 222))]
    pub bucket: String,
    /// For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the whole name
    /// of the file, or a backup folder.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub key: String,
    /// The store's URL, such as a private endpoint. If empty, https://storage.googleapis.com.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 2048))]
    pub endpoint: String,
    /// A Secret with a service account's key under credentials.json. If unset, the Pod's
    /// workload identity is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials_secret_ref: Option<LocalRef>,
    /// The ServiceAccount of the Pods that use the store, for workload identity.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 253))]
    pub service_account_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AzureLocation {
    /// The name of the storage account.
    #[schemars(length(min = 1, max = 255))]
    pub account: String,
    /// The container, which must exist.
    #[schemars(length(min = 1, max = 255))]
    pub container: String,
    /// For a snapshot, the folder that gets "<snapshot name>.db". For a restore, the whole name
    /// of the file, or a backup folder.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub key: String,
    /// The URL of the account's Blob service. If empty, https://<account>.blob.core.windows.net.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 2048))]
    pub endpoint: String,
    /// A Secret with the key AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN. If unset, the Pod's
    /// workload identity is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials_secret_ref: Option<LocalRef>,
    /// The ServiceAccount of the Pods that use the store, for workload identity.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 253))]
    pub service_account_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PvcLocation {
    /// The name of the claim.
    #[schemars(length(min = 1, max = 253))]
    pub claim_name: String,
    /// For a snapshot, the folder in the volume that gets "<snapshot name>.db". For a restore,
    /// the whole path of the file in the volume, or a backup folder.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub sub_path: String,
}

/// What buckets of every kind have in common.
#[derive(Clone, Copy, Debug)]
pub struct BucketAccess<'a> {
    pub endpoint: &'a str,
    pub secret: Option<&'a LocalRef>,
    pub service_account: &'a str,
}

/// Names the place and not the means of access, so new credentials are still the same source.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.holder_and_path() {
            Some((holder, path)) => write!(f, "{holder}/{}", path.trim_matches('/')),
            None => f.write_str("nowhere"),
        }
    }
}

impl Location {
    /// The URI of the bucket, the container or the claim, and the path in it.
    pub fn holder_and_path(&self) -> Option<(String, &str)> {
        let azure = |it: &AzureLocation| format!("azure://{}/{}", it.account, it.container);
        Some(match (&self.s3, &self.gcs, &self.azure, &self.pvc) {
            (Some(it), ..) => (format!("s3://{}", it.bucket), &it.key),
            (_, Some(it), ..) => (format!("gs://{}", it.bucket), &it.key),
            (.., Some(it), _) => (azure(it), &it.key),
            (.., Some(it)) => (format!("pvc://{}", it.claim_name), &it.sub_path),
            (None, None, None, None) => return None,
        })
    }

    pub fn path_mut(&mut self) -> Option<&mut String> {
        (self.s3.as_mut().map(|it| &mut it.key))
            .or(self.gcs.as_mut().map(|it| &mut it.key))
            .or(self.azure.as_mut().map(|it| &mut it.key))
            .or(self.pvc.as_mut().map(|it| &mut it.sub_path))
    }

    /// `None` for a claim.
    pub fn bucket(&self) -> Option<BucketAccess<'_>> {
        let (endpoint, secret, service_account) = match (&self.s3, &self.gcs, &self.azure) {
            (Some(it), ..) => (
                &it.endpoint,
                &it.credentials_secret_ref,
                &it.service_account_name,
            ),
            (_, Some(it), _) => (
                &it.endpoint,
                &it.credentials_secret_ref,
                &it.service_account_name,
            ),
            (.., Some(it)) => (
                &it.endpoint,
                &it.credentials_secret_ref,
                &it.service_account_name,
            ),
            (None, None, None) => return None,
        };
        Some(BucketAccess {
            endpoint,
            secret: secret.as_ref(),
            service_account,
        })
    }

    /// The store knows a Pod by its ServiceAccount.
    pub fn uses_workload_identity(&self) -> bool {
        self.bucket().is_some_and(|it| it.secret.is_none())
    }

    /// The same however the endpoint is spelled. Two stores may have buckets of one name.
    pub fn server(&self) -> String {
        let endpoint = self.bucket().map_or("", |it| it.endpoint.trim());
        let address = endpoint.rsplit("://").next().unwrap_or(endpoint);
        let address = address.trim_end_matches('/').to_lowercase();
        let address = address.trim_end_matches(":443").trim_end_matches(":80");
        // In these clouds a bucket's name is the same place through every endpoint.
        let clouds = [
            ".amazonaws.com",
            ".googleapis.com",
            ".blob.core.windows.net",
        ];
        match clouds.iter().any(|it| address.ends_with(it)) {
            true => String::new(),
            false => address.into(),
        }
    }

    pub fn shares_holder_with(&self, other: &Self) -> bool {
        let holder = |it: &Self| (it.server(), it.holder_and_path().map(|(holder, _)| holder));
        holder(self) == holder(other)
    }

    /// A folder in this one, without stray slashes.
    pub fn below(&self, folder: &str) -> Self {
        let mut below = self.clone();
        if let Some(path) = below.path_mut() {
            let segments = path.split('/').chain(folder.split('/'));
            *path = Vec::from_iter(segments.filter(|it| !it.is_empty())).join("/");
        }
        below
    }
}
