//! Where a snapshot is written to or read from.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LocalRef, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    /// A bucket of an S3-compatible store. Set either this or pvc.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3Location>,
    /// A PersistentVolumeClaim in the same namespace. Set either this or s3.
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

/// Names the place and not the means of access, so new credentials are still the same source.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.s3, &self.pvc) {
            (Some(s3), _) => write!(f, "s3://{}/{}", s3.bucket, s3.key.trim_matches('/')),
            (_, Some(pvc)) => {
                let path = pvc.sub_path.trim_matches('/');
                write!(f, "pvc://{}/{path}", pvc.claim_name)
            }
            (None, None) => f.write_str("nowhere"),
        }
    }
}

impl Location {
    /// A folder in this one, without stray slashes.
    pub fn below(&self, folder: &str) -> Self {
        let mut below = self.clone();
        let s3 = below.s3.iter_mut().map(|s3| &mut s3.key);
        for path in s3.chain(below.pvc.iter_mut().map(|pvc| &mut pvc.sub_path)) {
            let segments = path.split('/').chain(folder.split('/'));
            *path = Vec::from_iter(segments.filter(|it| !it.is_empty())).join("/");
        }
        below
    }
}
