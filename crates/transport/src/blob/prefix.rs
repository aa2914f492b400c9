//! A folder in a bucket or a container.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::list::{PaginatedListOptions, PaginatedListResult};
use object_store::path::Path;
use object_store::{Attribute, GetOptions, GetResult, PutOptions};

use super::Destination;
use super::client::Bucket;
use super::explain::{is_absent, is_archived};
use crate::store::{Page, Store};
use crate::{Entry, Error, Result};

/// Azure takes no dash in such a name.
pub(super) const OWNER: Attribute =
    Attribute::Metadata(std::borrow::Cow::Borrowed("etcd_snapshot_uid"));
const PAGE_NAMES: usize = 1_000;
const NEVER_STORED: &str = ".never-stored";

#[derive(Clone)]
pub(super) struct Prefix {
    pub bucket: Arc<Bucket>,
    /// Empty, or with a final slash.
    pub prefix: String,
}

pub(super) enum Occupant {
    Nothing,
    /// With its owner, if it names one.
    File(Option<String>),
}

impl Prefix {
    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub fn path(&self, name: &str) -> Result<Path> {
        Path::parse(self.key(name)).map_err(|_| {
            Error::Permanent(format!(
                "cannot use {}: its path has an empty part, '.' or '..'; write a plain path",
                self.uri(name)
            ))
        })
    }

    pub fn failed(&self, verb: &str, name: &str, error: &object_store::Error) -> Error {
        self.bucket.explain(verb, &self.key(name), error)
    }

    async fn get(
        &self,
        name: &str,
        part: Option<Range<u64>>,
    ) -> Result<object_store::Result<GetResult>> {
        let options = GetOptions {
            range: part.map(Into::into),
            ..GetOptions::default()
        };
        Ok(self
            .bucket
            .client
            .get_opts(&self.path(name)?, options)
            .await)
    }

    async fn open(&self, name: &str, part: Option<Range<u64>>) -> Result<Option<crate::Download>> {
        match self.get(name, part).await? {
            Ok(object) => Ok(Some(self.downloading(name, object))),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(self.failed("read", name, &error)),
        }
    }

    fn downloading(&self, name: &str, object: GetResult) -> crate::Download {
        crate::Download::Blob(Box::new(Download {
            folder: self.clone(),
            name: name.into(),
            size: object.meta.size,
            modified: object.meta.last_modified.into(),
            body: object.into_stream().into(),
        }))
    }

    /// It begins a download, because an error to a HEAD request does not say what is wrong.
    pub async fn occupant(&self, name: &str) -> Result<Occupant> {
        match self.get(name, None).await? {
            Ok(object) => Ok(Occupant::File(
                object.attributes.get(&OWNER).map(|it| it.to_string()),
            )),
            Err(error) if is_absent(&error) => Ok(Occupant::Nothing),
            Err(error) if is_archived(&error) => Ok(Occupant::File(None)),
            Err(error) => Err(self.failed("read", name, &error)),
        }
    }

    async fn list(&self, after: &str, token: Option<&str>) -> Result<PaginatedListResult> {
        self.path("")?;
        let is_from_start = token.is_none() && after.is_empty();
        let options = PaginatedListOptions {
            offset: (token.is_none() && !is_from_start).then(|| self.key(after)),
            delimiter: Some("/".into()),
            max_keys: Some(PAGE_NAMES),
            page_token: token.map(Into::into),
            ..PaginatedListOptions::default()
        };
        let prefix = Some(&*self.prefix).filter(|it| !it.is_empty());
        let page = self.bucket.client.list_paginated(prefix, options).await;
        let page = page.map_err(|error| self.failed("list", "", &error))?;
        let is_empty = page.result.objects.is_empty() && page.result.common_prefixes.is_empty();
        // The library reads any web page as an empty listing, and that must not pass for no backup.
        if is_from_start && is_empty && !self.is_gone(NEVER_STORED).await? {
            return Err(Error::Permanent(format!(
                "cannot list {}: the server does not tell a missing file from others; \
                 check the endpoint, and that the credentials may read",
                self.uri("")
            )));
        }
        Ok(page)
    }

    fn name_of(&self, path: &Path) -> Option<String> {
        path.as_ref().strip_prefix(&self.prefix).map(Into::into)
    }
}

#[async_trait]
impl Store for Prefix {
    fn child(&self, name: &str) -> Arc<dyn Store> {
        Arc::new(Self {
            bucket: self.bucket.clone(),
            prefix: self.key(name) + "/",
        })
    }

    fn uri(&self, name: &str) -> String {
        format!("{}/{}", self.bucket.uri, self.key(name))
    }

    async fn page(&self, after: &str, token: Option<&str>) -> Result<Page> {
        let page = self.list(after, token).await?;
        let files = page.result.objects.iter().filter_map(|object| {
            Some(Entry {
                name: self.name_of(&object.location)?,
                size: object.size,
                modified: Some(object.last_modified.into()),
            })
        });
        Ok(Page {
            files: files.collect(),
            next: page.page_token.filter(|it| !it.is_empty()),
        })
    }

    async fn folders(&self) -> Result<Vec<String>> {
        let (mut names, mut token) = (Vec::new(), None);
        loop {
            let page = self.list("", token.as_deref()).await?;
            let below = page.result.common_prefixes.iter();
            names.extend(below.filter_map(|it| self.name_of(it)));
            token = page.page_token.filter(|it| !it.is_empty());
            if token.is_none() {
                return Ok(names);
            }
        }
    }

    async fn find(&self, name: &str) -> Result<Option<crate::Download>> {
        self.open(name, None).await
    }

    async fn download(&self, name: &str) -> Result<crate::Download> {
        match self.get(name, None).await? {
            Ok(object) => Ok(self.downloading(name, object)),
            Err(error) => Err(self.failed("read", name, &error)),
        }
    }

    async fn find_part(&self, name: &str, range: Range<u64>) -> Result<Option<crate::Download>> {
        self.open(name, Some(range)).await
    }

    async fn is_gone(&self, name: &str) -> Result<bool> {
        match self.occupant(name).await {
            Ok(occupant) => Ok(matches!(occupant, Occupant::Nothing)),
            Err(Error::Permanent(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn put(&self, name: &str, content: Bytes) -> Result<()> {
        let (client, path) = (&self.bucket.client, self.path(name)?);
        let stored = client
            .put_opts(&path, content.into(), PutOptions::default())
            .await;
        stored
            .map(drop)
            .map_err(|it| self.failed("write", name, &it))
    }

    async fn destination(&self, name: &str, owner: &str) -> Result<crate::Destination> {
        let checked = Destination::check(self, name, owner).await;
        checked.map(crate::Destination::Blob)
    }

    async fn owner(&self, name: &str) -> Result<Option<String>> {
        Ok(match self.occupant(name).await? {
            Occupant::File(owner) => owner,
            Occupant::Nothing => None,
        })
    }

    async fn delete(&self, names: &[String]) -> Result<()> {
        let paths: Result<Vec<_>> = names.iter().map(|name| self.path(name)).collect();
        let paths = stream::iter(paths?).map(Ok).boxed();
        let mut outcomes = self.bucket.client.delete_stream(paths);
        for name in names {
            match outcomes.next().await {
                Some(Err(error)) if !is_absent(&error) => {
                    return Err(self.failed("delete", name, &error));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub struct Download {
    folder: Prefix,
    name: String,
    size: u64,
    modified: SystemTime,
    /// Never locked. The lock only lets other threads see the fields beside it.
    body: tokio::sync::Mutex<BoxStream<'static, object_store::Result<Bytes>>>,
}

impl Download {
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn modified(&self) -> Option<SystemTime> {
        Some(self.modified)
    }

    pub(crate) async fn read(&mut self) -> Result<Option<Bytes>> {
        let piece = self.body.get_mut().try_next().await;
        piece.map_err(|error| self.folder.failed("read", &self.name, &error))
    }
}
