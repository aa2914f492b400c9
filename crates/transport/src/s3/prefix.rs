//! A folder in a bucket.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::explain::{Access, Fault};
use super::upload::OWNER_METADATA;
use super::{Bucket, Destination, Download};
use crate::store::{IsOurs, Page, Store};
use crate::{Entry, Error, Result};

const DELETES_AT_ONCE: usize = 16;

#[derive(Clone)]
pub(crate) struct Prefix {
    bucket: Bucket,
    /// Empty, or with a final slash.
    prefix: String,
}

impl Prefix {
    pub fn new(bucket: &Bucket, prefix: &str) -> Self {
        let is_closed = prefix.is_empty() || prefix.ends_with('/');
        Self {
            bucket: bucket.clone(),
            prefix: format!("{prefix}{}", if is_closed { "" } else { "/" }),
        }
    }

    pub fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    async fn failed(&self, access: Access, name: &str, fault: Fault) -> Error {
        let key = self.key(name);
        self.bucket.context.explain(access, &key, fault).await
    }

    /// A page of the names with this `beginning`, and the token of the next.
    async fn list(
        &self,
        beginning: &str,
        after: &str,
        token: Option<&str>,
    ) -> Result<(ListObjectsV2Output, Option<String>)> {
        let may_skip = token.is_none() && !after.is_empty() && self.can_skip_ahead();
        let start = may_skip.then(|| self.key(after));
        let request = self.bucket.quick.list_objects_v2();
        let request = request
            .bucket(self.bucket.name())
            .prefix(self.key(beginning))
            .delimiter("/")
            .set_start_after(start)
            .set_continuation_token(token.map(Into::into));
        let fault = match request.send().await {
            Ok(page) => {
                let next = page.next_continuation_token();
                let next = next.filter(|next| !next.is_empty() && Some(*next) != token);
                match (page.is_truncated, next.map(str::to_owned)) {
                    (Some(false), _) => return Ok((page, None)),
                    (_, Some(next)) => return Ok((page, Some(next))),
                    // Any web server can answer 200, and that must not pass for an empty folder.
                    _ => Fault::NotImplemented,
                }
            }
            Err(error) => Fault::of(&error),
        };
        Err(self.failed(Access::List, "", fault).await)
    }

    async fn open(&self, name: &str, part: Option<Range<u64>>) -> Result<Option<Download>> {
        let key = self.key(name);
        match Download::find_part(&self.bucket, &key, part).await {
            // Credentials that may list only a part of the bucket can be denied a missing object.
            Err(Error::Permanent(_)) if self.is_unlisted(name).await => Ok(None),
            // SeaweedFS answers for a folder as if it were an empty object.
            Ok(Some(found)) if found.size() == 0 && self.is_unlisted(name).await => Ok(None),
            outcome => outcome,
        }
    }

    /// Whether a whole listing, in whatever order, has no such object.
    async fn is_unlisted(&self, name: &str) -> bool {
        let (key, mut token) = (self.key(name), None);
        while let Ok((page, next)) = self.list(name, "", token.as_deref()).await {
            if page.contents().iter().any(|it| it.key() == Some(&key)) {
                return false;
            } else if next.is_none() {
                return true;
            }
            token = next;
        }
        false
    }

    async fn delete_one(&self, name: &str) -> Result<()> {
        let request = self.bucket.quick.delete_object().bucket(self.bucket.name());
        let answer = request.key(self.key(name)).send().await;
        match answer.map_err(|error| Fault::of(&error)) {
            Ok(_) | Err(Fault::NoSuchKey) => Ok(()),
            Err(fault) => Err(self.failed(Access::Delete, name, fault).await),
        }
    }

    /// Looks at the first 1,000 unfinished uploads whose names begin with `start`.
    async fn abort_uploads(
        &self,
        start: &str,
        goes: impl Fn(&str, Option<SystemTime>) -> bool,
    ) -> Result<()> {
        let (client, bucket) = (&self.bucket.quick, self.bucket.name());
        let request = client.list_multipart_uploads().bucket(bucket);
        let answer = request.prefix(self.key(start)).send().await;
        let listed = match answer.map_err(|error| Fault::of(&error)) {
            Ok(listed) => listed,
            Err(fault) => return Err(self.failed(Access::Tidy, start, fault).await),
        };
        for upload in listed.uploads() {
            let began = upload.initiated.and_then(|time| time.try_into().ok());
            if let (Some(key), Some(id)) = (upload.key(), upload.upload_id())
                && let Some(name) = key.strip_prefix(&self.prefix)
                && !name.contains('/')
                && goes(name, began)
            {
                let request = client.abort_multipart_upload().bucket(bucket);
                let answer = request.key(key).upload_id(id).send().await;
                match answer.map_err(|error| Fault::of(&error)) {
                    Ok(_) | Err(Fault::Refused { status: 404, .. }) => {}
                    Err(fault) => return Err(self.failed(Access::Tidy, name, fault).await),
                }
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Store for Prefix {
    fn uri(&self, name: &str) -> String {
        self.bucket.context.uri(&self.key(name))
    }

    async fn page(&self, after: &str, token: Option<&str>) -> Result<Page> {
        let (page, next) = self.list("", after, token).await?;
        let files = page.contents().iter().filter_map(|object| {
            let name = object.key()?.strip_prefix(&self.prefix)?;
            // Consoles make an empty object to stand for a folder.
            (!name.is_empty() && !name.ends_with('/')).then(|| Entry {
                name: name.into(),
                size: object.size.unwrap_or(0).max(0).unsigned_abs(),
                modified: object.last_modified.and_then(|time| time.try_into().ok()),
            })
        });
        let files = files.collect();
        Ok(Page { files, next })
    }

    fn can_skip_ahead(&self) -> bool {
        !self.bucket.is_directory()
    }

    async fn folders(&self) -> Result<Vec<String>> {
        let (mut names, mut token) = (Vec::new(), None);
        loop {
            let (page, next) = self.list("", "", token.as_deref()).await?;
            names.extend(page.common_prefixes().iter().filter_map(|below| {
                let name = below.prefix()?.strip_prefix(&self.prefix)?;
                Some(name.trim_end_matches('/').to_owned())
            }));
            token = next;
            if token.is_none() {
                return Ok(names);
            }
        }
    }

    async fn is_gone(&self, name: &str) -> Result<bool> {
        match Download::find(&self.bucket, &self.key(name)).await {
            Ok(found) => Ok(found.is_none()),
            Err(Error::Permanent(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn put(&self, name: &str, content: Bytes) -> Result<()> {
        let request = self.bucket.put(&self.key(name), content);
        match request.send().await.map_err(|error| Fault::of(&error)) {
            Ok(_) => Ok(()),
            Err(fault) => Err(self.failed(Access::Write, name, fault).await),
        }
    }

    async fn owner(&self, name: &str) -> Result<Option<String>> {
        let request = self.bucket.quick.get_object().bucket(self.bucket.name());
        let request = request.key(self.key(name)).range("bytes=0-0");
        match request.send().await.map_err(|error| Fault::of(&error)) {
            Ok(object) => Ok(object
                .metadata
                .and_then(|mut all| all.remove(OWNER_METADATA))),
            Err(Fault::NoSuchKey | Fault::Empty | Fault::Archived) => Ok(None),
            Err(fault) => Err(self.failed(Access::Read, name, fault).await),
        }
    }

    /// One request each: stores disagree on the checksum that a bulk delete has to carry.
    async fn delete(&self, names: &[String]) -> Result<()> {
        let deletes: Vec<_> = names.iter().map(|name| self.delete_one(name)).collect();
        let deletes = stream::iter(deletes).buffer_unordered(DELETES_AT_ONCE);
        deletes.try_collect().await
    }

    fn child(&self, name: &str) -> Arc<dyn Store> {
        Arc::new(Self::new(&self.bucket, &(self.key(name) + "/")))
    }

    async fn find(&self, name: &str) -> Result<Option<crate::Download>> {
        Ok(self.open(name, None).await?.map(Into::into))
    }

    async fn download(&self, name: &str) -> Result<crate::Download> {
        Ok(Download::open(&self.bucket, &self.key(name)).await?.into())
    }

    async fn find_part(&self, name: &str, range: Range<u64>) -> Result<Option<crate::Download>> {
        Ok(self.open(name, Some(range)).await?.map(Into::into))
    }

    async fn destination(&self, name: &str, owner: &str) -> Result<crate::Destination> {
        let checked = Destination::check(&self.bucket, &self.key(name), owner).await;
        checked.map(crate::Destination::S3)
    }

    async fn discard_uploads(&self, before: SystemTime, is_ours: IsOurs) -> Result<()> {
        let is_stale = |name: &str, began: Option<SystemTime>| {
            is_ours(name) && began.is_some_and(|began| began < before)
        };
        self.abort_uploads("", is_stale).await
    }

    async fn discard_rivals(&self, name: &str) -> Result<()> {
        self.abort_uploads(name, |it, _| it == name).await
    }
}
