//! Turns what `object_store` returns into words. No other code reads these clouds' error codes.

use std::error::Error as _;

use object_store::RetryError;

use super::client::Bucket;
use crate::{Error, describe};

const NO_BUCKET: [&str; 3] = ["NoSuchBucket", "ContainerNotFound", "ResourceNotFound"];
const LOCKED: [&str; 4] = [
    "immutable",
    "retention",
    "objectunderactivehold",
    "legalhold",
];
const ARCHIVED: &str = "BlobArchived";
/// Of one request in a batch, of which the library keeps only the text.
const REFUSED_IN_BATCH: [&str; 2] = ["(code: 403)", "(code: 409)"];
const MAX_QUOTE_CHARS: usize = 400;

fn answer(error: &object_store::Error) -> Option<&RetryError> {
    let mut causes = std::iter::successors(error.source(), |it| (*it).source());
    causes.find_map(|it| it.downcast_ref())
}

fn says(error: &object_store::Error, code: &str) -> bool {
    let body = answer(error).and_then(RetryError::body);
    body.is_some_and(|it| it.contains(&format!("<Code>{code}<")))
}

/// The bucket is there, and the object is not.
pub(super) fn is_absent(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::NotFound { .. })
        && !NO_BUCKET.iter().any(|it| says(error, it))
}

pub(super) fn is_archived(error: &object_store::Error) -> bool {
    says(error, ARCHIVED)
}

/// The text of an XML answer, without its markup.
fn plain(body: &str) -> String {
    let texts = body
        .split('<')
        .map(|it| it.rsplit('>').next().unwrap_or(it));
    Vec::from_iter(texts.flat_map(str::split_whitespace)).join(" ")
}

impl Bucket {
    /// `verb` completes "cannot".
    pub(super) fn explain(&self, verb: &str, key: &str, error: &object_store::Error) -> Error {
        let answer = answer(error);
        let status = answer.and_then(RetryError::status).map(|it| it.as_u16());
        let mut words = match (status, answer) {
            (Some(status), Some(it)) => {
                format!("{status} {}", plain(it.body().unwrap_or_default()))
            }
            _ => {
                let deepest = std::iter::successors(error.source(), |it| (*it).source()).last();
                describe(deepest.unwrap_or(error))
            }
        };
        for secret in &self.secrets {
            words = words.replace(secret, "***");
        }
        let words = String::from_iter(words.trim().chars().take(MAX_QUOTE_CHARS));
        let is_locked = LOCKED.iter().any(|it| words.to_lowercase().contains(it));
        let is_of_identity = error.to_string().contains("token request");
        let start = format!("cannot {verb} {}/{key}", self.uri);
        let lasting =
            |why: &str, fix: &str| Error::Permanent(format!("{start}: {why} ({words}); {fix}"));
        match status {
            Some(408 | 429 | 500..) => Error::Retryable(format!(
                "{start}: the store is busy or failing ({words}); try again"
            )),
            Some(_) if is_of_identity => lasting(
                "workload identity gave no credentials",
                "bind the ServiceAccount to an identity, or set credentialsSecretRef",
            ),
            _ if is_archived(error) => {
                lasting("it is archived", "rehydrate it to the hot or cool tier")
            }
            _ if is_locked => lasting("the store has locked it", "make retention outlast the lock"),
            _ if is_absent(error) && verb == "read" => {
                lasting("there is no such file", "correct the key")
            }
            Some(404) => lasting(
                "there is no such bucket or container",
                "create it, or correct its name",
            ),
            Some(401 | 403) => lasting("access is denied", self.rights),
            Some(_) => lasting(
                "the store refuses",
                "check the endpoint and the bucket's settings",
            ),
            None if REFUSED_IN_BATCH.iter().any(|it| words.contains(it)) => {
                lasting("the store refuses", self.rights)
            }
            None if words.contains("certificate") => lasting(
                "the store's certificate is not trusted",
                "check the endpoint, or point SSL_CERT_FILE to its CA in backup.podTemplate",
            ),
            None if is_of_identity => Error::Retryable(format!(
                "{start}: workload identity gave no credentials ({words}); \
                 check that it is turned on, or set credentialsSecretRef"
            )),
            None => Error::Retryable(format!(
                "{start}: the store gave no proper answer ({words}); check the endpoint and the network"
            )),
        }
    }
}
