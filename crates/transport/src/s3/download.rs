use std::ops::Range;
use std::time::{Duration, SystemTime};

use aws_sdk_s3::primitives::ByteStream;
use bytes::Bytes;

use super::Bucket;
use super::explain::{Access, Fault};
use crate::{Result, describe};

const STALL_DEADLINE: Duration = Duration::from_secs(60);

pub struct Download {
    bucket: Bucket,
    key: String,
    body: ByteStream,
    size: u64,
    modified: Option<SystemTime>,
}

impl Download {
    pub async fn open(bucket: &Bucket, key: &str) -> Result<Self> {
        let context = &bucket.context;
        match Self::find(bucket, key).await? {
            Some(download) => Ok(download),
            None => Err(context.explain(Access::Read, key, Fault::NoSuchKey).await),
        }
    }

    /// `None` if the store says that there is no such object.
    pub async fn find(bucket: &Bucket, key: &str) -> Result<Option<Self>> {
        Self::find_part(bucket, key, None).await
    }

    pub(super) async fn find_part(
        bucket: &Bucket,
        key: &str,
        part: Option<Range<u64>>,
    ) -> Result<Option<Self>> {
        let range = part.map(|it| format!("bytes={}-{}", it.start, it.end.saturating_sub(1)));
        let request = bucket.quick.get_object().bucket(bucket.name()).key(key);
        let request = request.set_range(range);
        match request.send().await.map_err(|error| Fault::of(&error)) {
            Ok(object) => Ok(Some(Self {
                bucket: bucket.clone(),
                key: key.into(),
                size: object.content_length.unwrap_or(0).max(0).unsigned_abs(),
                modified: object.last_modified.and_then(|time| time.try_into().ok()),
                body: object.body,
            })),
            Err(Fault::NoSuchKey) => Ok(None),
            Err(fault) => Err(bucket.context.explain(Access::Read, key, fault).await),
        }
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn modified(&self) -> Option<SystemTime> {
        self.modified
    }

    pub(crate) async fn read(&mut self) -> Result<Option<Bytes>> {
        let fault = match tokio::time::timeout(STALL_DEADLINE, self.body.try_next()).await {
            Ok(Ok(piece)) => return Ok(piece),
            Ok(Err(error)) => Fault::Unreachable(describe(&error)),
            Err(_) => Fault::TimedOut,
        };
        let context = &self.bucket.context;
        Err(context.explain(Access::Read, &self.key, fault).await)
    }
}

impl From<Download> for crate::Download {
    fn from(download: Download) -> Self {
        Self::S3(Box::new(download))
    }
}
