//! Turns what the SDK returns into a [`Fault`], and a fault into words. No other code reads
//! S3's error codes.

use std::time::Duration;

use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use super::identity::FAILURE_MARK;
use crate::endpoint::Endpoint;
use crate::{Error, describe};

const LOOKUP_DEADLINE: Duration = Duration::from_secs(10);
const PATH_STYLE_HINT: &str = "this store probably needs forcePathStyle: true";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    NoSuchBucket,
    NoSuchKey,
    BadName,
    UnknownAccessKey,
    WrongSecret,
    BadToken,
    /// Workload identity failed, in these words.
    NoIdentity(String),
    /// In the store's words, which may name a key, a lock or a policy.
    AccessDenied(String),
    WrongRegion {
        actual: Option<String>,
    },
    ClockSkew,
    StoreFull,
    /// The object exists, but has no first byte to return.
    Empty,
    Archived,
    /// A write found an object where it was told to expect none.
    Exists,
    NotImplemented,
    /// Any other answer.
    Refused {
        status: u16,
        detail: String,
    },
    UnknownHost,
    /// The endpoint's name resolves, but not with the bucket in front of it.
    UnknownBucketHost,
    BadCertificate(String),
    NotTls,
    Unreachable(String),
    TimedOut,
    BadRequest(String),
}

impl Fault {
    pub fn of<E>(error: &SdkError<E, HttpResponse>) -> Self
    where
        E: std::error::Error + ProvideErrorMetadata + 'static,
    {
        match error {
            SdkError::ServiceError(answer) => Self::of_answer(
                answer.raw().status().as_u16(),
                answer.err().code().unwrap_or_default(),
                answer.err().message().unwrap_or_default(),
                answer.raw().headers().get("x-amz-bucket-region"),
            ),
            SdkError::TimeoutError(_) => Self::TimedOut,
            SdkError::DispatchFailure(failure) if failure.is_timeout() => Self::TimedOut,
            SdkError::ConstructionFailure(_) => Self::BadRequest(describe(error)),
            _ => Self::of_connection(&describe(error)),
        }
    }

    fn of_answer(status: u16, code: &str, message: &str, region: Option<&str>) -> Self {
        let wrong_region = || Self::WrongRegion {
            actual: region.map(Into::into),
        };
        match (status, code) {
            (_, "NoSuchBucket") => Self::NoSuchBucket,
            (_, "NoSuchKey") => Self::NoSuchKey,
            (_, "InvalidBucketName" | "KeyTooLongError")
            | (_, "XMinioInvalidObjectName" | "XMinioInvalidResourceName") => Self::BadName,
            (_, "InvalidAccessKeyId") => Self::UnknownAccessKey,
            (_, "SignatureDoesNotMatch") => Self::WrongSecret,
            (_, "ExpiredToken" | "InvalidToken" | "InvalidTokenId") => Self::BadToken,
            (_, "RequestTimeTooSkewed") => Self::ClockSkew,
            (_, "AuthorizationHeaderMalformed") if message.contains("region") => wrong_region(),
            (_, "PermanentRedirect" | "IllegalLocationConstraintException" | "InvalidRegion") => {
                wrong_region()
            }
            (507, _) | (_, "QuotaExceeded" | "XMinioAdminBucketQuotaExceeded") => Self::StoreFull,
            (_, "InvalidObjectState") => Self::Archived,
            (_, "AccessDenied" | "AllAccessDisabled") | (403, "") => {
                Self::AccessDenied(message.into())
            }
            (412, _) => Self::Exists,
            (416, _) => Self::Empty,
            (501, _) | (_, "NotImplemented") => Self::NotImplemented,
            _ => Self::Refused {
                status,
                detail: format!("{status} {code} {message}").trim().into(),
            },
        }
    }

    /// The HTTP stack offers no types for these, only text.
    fn of_connection(causes: &str) -> Self {
        if let Some(at) = causes.rfind(FAILURE_MARK) {
            Self::NoIdentity(causes[at..].into())
        } else if let Some((_, reason)) = causes.rsplit_once("invalid peer certificate: ") {
            Self::BadCertificate(reason.into())
        } else if causes.contains("received corrupt message") {
            Self::NotTls
        } else if causes.contains("dns error") {
            Self::UnknownHost
        } else {
            Self::Unreachable(causes.rsplit(": ").next().unwrap_or(causes).into())
        }
    }

    fn is_retryable(&self) -> bool {
        match self {
            Self::UnknownHost | Self::Unreachable(_) | Self::TimedOut => true,
            // Another node may have a better clock.
            Self::ClockSkew => true,
            // A new role or binding takes a while to be known.
            Self::NoIdentity(_) => true,
            Self::Refused { status, detail } => {
                !(300..500).contains(status)
                    || matches!(status, 408 | 409 | 429)
                    || [
                        "RequestTimeout",
                        "NoSuchUpload",
                        "IncompleteBody",
                        "BadDigest",
                    ]
                    .iter()
                    .any(|code| detail.contains(code))
            }
            _ => false,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Access {
    Read,
    Write,
    List,
    Delete,
    /// Finding and aborting unfinished uploads.
    Tidy,
}

/// What a message needs to know about the store.
pub(super) struct Context {
    pub bucket: String,
    pub endpoint: Option<Endpoint>,
    pub region: String,
    pub force_path_style: bool,
    /// Struck from whatever the store says.
    pub secrets: Vec<String>,
}

impl Context {
    pub fn uri(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.bucket)
    }

    pub async fn explain(&self, access: Access, key: &str, mut fault: Fault) -> Error {
        if fault == Fault::UnknownHost
            && let Some(host) = self.host_behind_bucket()
            && resolves(host).await
            && !resolves(&format!("{}.{host}", self.bucket)).await
        {
            fault = Fault::UnknownBucketHost;
        }
        let verb = match access {
            Access::Read => "read",
            Access::Write => "write",
            Access::List => "list",
            Access::Delete => "delete",
            Access::Tidy => "discard unfinished uploads to",
        };
        let cause = self.cause_and_fix(access, &fault);
        let message = format!("cannot {verb} {}: {cause}", self.uri(key));
        if fault.is_retryable() {
            Error::Retryable(message)
        } else {
            Error::Permanent(message)
        }
    }

    /// The user's host name, if requests put the bucket in front of it.
    fn host_behind_bucket(&self) -> Option<&str> {
        let endpoint = self.endpoint.as_ref()?;
        (!self.force_path_style && !endpoint.is_ip_address()).then_some(&endpoint.host)
    }

    fn redact(&self, text: &str) -> String {
        let secrets = self.secrets.iter().filter(|secret| !secret.is_empty());
        secrets.fold(text.into(), |text, secret| text.replace(secret, "***"))
    }

    fn cause_and_fix(&self, access: Access, fault: &Fault) -> String {
        let Self { bucket, region, .. } = self;
        let store = self.endpoint.as_ref().map_or("Amazon S3", |e| &e.url);
        let or_path_style = match self.host_behind_bucket() {
            Some(_) => format!(". If that is right, {PATH_STYLE_HINT}"),
            None => String::new(),
        };
        match fault {
            Fault::NoSuchBucket => format!(
                "bucket {bucket} does not exist at {store}; \
                 create it or correct its name{or_path_style}"
            ),
            Fault::NoSuchKey => "there is no such object; \
                 set key to the snapshot's whole key, with its file name"
                .into(),
            Fault::BadName => {
                format!("{store} does not allow this bucket or key name; correct it{or_path_style}")
            }
            Fault::UnknownAccessKey => format!(
                "{store} does not know the access key ID; \
                 correct AWS_ACCESS_KEY_ID in the credentials Secret"
            ),
            Fault::WrongSecret => "the secret access key is wrong; \
                 correct AWS_SECRET_ACCESS_KEY in the credentials Secret"
                .into(),
            Fault::BadToken => {
                "the session token is missing, wrong or expired; renew the credentials".into()
            }
            Fault::NoIdentity(words) => {
                format!("{words}; check the ServiceAccount, and that its role trusts it")
            }
            Fault::AccessDenied(words) => {
                let quote = match words.trim_end_matches('.') {
                    "" | "Access Denied" => String::new(),
                    words => format!(" ({store} said \"{}\")", self.redact(words)),
                };
                let rights = match access {
                    Access::Read => {
                        "s3:GetObject, and check the key, \
                         since without s3:ListBucket a missing object looks the same"
                    }
                    Access::Write => "s3:PutObject",
                    Access::List => "s3:ListBucket",
                    Access::Delete => {
                        "s3:DeleteObject, or keep backups for as long as the store locks them"
                    }
                    Access::Tidy => "s3:ListBucketMultipartUploads and s3:AbortMultipartUpload",
                };
                format!("access denied{quote}; allow these credentials {rights}")
            }
            Fault::WrongRegion { actual } => format!(
                "the bucket is not in region {region}; set region to {}",
                actual.as_deref().unwrap_or("the bucket's own")
            ),
            Fault::ClockSkew => format!(
                "this node's clock is too far from that of {store}; set the wrong one right"
            ),
            Fault::StoreFull => "the store is full; free some space or raise its quota".into(),
            Fault::Empty => "the object is empty; choose another".into(),
            Fault::Archived => {
                "the object is archived; bring it back to a readable storage class".into()
            }
            Fault::Exists => "it already exists and was not written by this snapshot; \
                 use another snapshot name or key"
                .into(),
            Fault::NotImplemented => {
                format!("{store} does not implement the request; check that it is an S3 endpoint")
            }
            Fault::Refused { detail, .. } => format!(
                "{store} answered \"{}\"; check the store, \
                 and that endpoint is its S3 address{or_path_style}",
                self.redact(detail)
            ),
            Fault::UnknownHost => {
                format!("the host name of {store} does not resolve; check endpoint and DNS")
            }
            Fault::UnknownBucketHost => format!(
                "the host name of {store} resolves, but not with the bucket in front; \
                 {PATH_STYLE_HINT}"
            ),
            Fault::BadCertificate(reason) => format!(
                "the certificate of {store} is not trusted ({reason}); it must be valid for that \
                 name, and come from a public CA or one in caSecretRef (S3_CA) or \
                 SSL_CERT_FILE{or_path_style}"
            ),
            Fault::NotTls => format!(
                "{store} does not speak TLS; if it serves plain HTTP, start endpoint with http://"
            ),
            Fault::Unreachable(reason) => format!(
                "{store} is unreachable ({}); check endpoint, the store and network policies",
                self.redact(reason)
            ),
            Fault::TimedOut => format!(
                "{store} did not answer in time; check endpoint, the store and network policies"
            ),
            Fault::BadRequest(reason) => format!(
                "no request can be made of these settings ({}); check endpoint, bucket and region",
                self.redact(reason)
            ),
        }
    }
}

async fn resolves(host: &str) -> bool {
    let lookup = tokio::time::timeout(LOOKUP_DEADLINE, tokio::net::lookup_host((host, 0)));
    matches!(lookup.await, Ok(Ok(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn explain(force_path_style: bool, fault: Fault) -> Error {
        let context = Context {
            bucket: "b".into(),
            endpoint: Some(Endpoint::parse("store.example").unwrap()),
            region: "us-east-1".into(),
            force_path_style,
            secrets: vec!["hunter2".into()],
        };
        context.explain(Access::Write, "s.db", fault).await
    }

    #[tokio::test]
    async fn passing_trouble_is_retried_and_the_rest_is_not() {
        for (status, code, retryable) in [
            (503, "SlowDown", true),
            (502, "", true),
            (200, "InternalError", true),
            (409, "ConditionalRequestConflict", true),
            (400, "RequestTimeout", true),
            (404, "NoSuchUpload", true),
            (400, "BadDigest", true),
            (400, "InvalidArgument", false),
            (404, "", false),
            (507, "XMinioStorageFull", false),
        ] {
            let error = explain(true, Fault::of_answer(status, code, "", None)).await;
            assert_eq!(matches!(error, Error::Retryable(_)), retryable, "{error}");
        }
    }

    #[tokio::test]
    async fn a_redirect_names_the_right_region() {
        let fault = Fault::of_answer(301, "PermanentRedirect", "", Some("eu-west-1"));
        let message = explain(true, fault).await.to_string();
        assert!(message.ends_with("set region to eu-west-1"), "{message}");
    }

    #[tokio::test]
    async fn path_style_is_suggested_only_while_it_is_off() {
        for forced in [false, true] {
            let message = explain(forced, Fault::NoSuchBucket).await.to_string();
            assert_eq!(message.contains("forcePathStyle"), !forced);
        }
    }

    #[tokio::test]
    async fn a_secret_that_the_store_repeats_is_struck() {
        let fault = Fault::of_answer(400, "Odd", "hunter2 is no good", None);
        let message = explain(true, fault).await.to_string();
        assert!(message.contains("*** is no good"), "{message}");
    }
}
