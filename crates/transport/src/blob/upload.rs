//! Writes an object without replacing someone else's.

use std::time::Duration;

use object_store::{Attributes, PutMode, PutMultipartOptions, PutOptions, WriteMultipart};

use super::prefix::{OWNER, Occupant, Prefix};
use crate::parts::Parts;
use crate::store::Store;
use crate::{Error, Result};

/// Leaves time to report within the 30 s that a Pod gets to stop.
const ABORT_DEADLINE: Duration = Duration::from_secs(15);

pub struct Destination {
    folder: Prefix,
    name: String,
    owner: String,
}

impl Destination {
    /// Refuses wrong settings, and an object that `owner` did not store.
    pub(super) async fn check(folder: &Prefix, name: &str, owner: &str) -> Result<Self> {
        let destination = Self {
            folder: folder.clone(),
            name: name.into(),
            owner: owner.into(),
        };
        destination.mode().await?;
        Ok(destination)
    }

    pub(crate) fn begin(self, size: u64) -> Upload {
        Upload {
            destination: self,
            parts: Parts::for_total(size),
            buffer: Vec::new(),
            multipart: None,
        }
    }

    /// How the object may be written, by a fresh look.
    async fn mode(&self) -> Result<PutMode> {
        match self.folder.occupant(&self.name).await? {
            Occupant::Nothing => Ok(PutMode::Create),
            Occupant::File(Some(owner)) if owner == self.owner => Ok(PutMode::Overwrite),
            Occupant::File(_) => Err(Error::Permanent(format!(
                "{} already exists and was not written by this snapshot; \
                 use another snapshot name or key",
                self.folder.uri(&self.name)
            ))),
        }
    }

    fn attributes(&self) -> Attributes {
        Attributes::from_iter([(OWNER, self.owner.clone())])
    }

    fn failed(&self) -> impl Fn(object_store::Error) -> Error {
        |error| self.folder.failed("write", &self.name, &error)
    }

    async fn put_whole(&self, content: Vec<u8>) -> Result<()> {
        let options = PutOptions {
            mode: self.mode().await?,
            attributes: self.attributes(),
            ..PutOptions::default()
        };
        let (client, path) = (&self.folder.bucket.client, self.folder.path(&self.name)?);
        let Err(error) = client
            .put_opts(&path, content.into(), options.clone())
            .await
        else {
            return Ok(());
        };
        // A reply was lost, or another Pod of this Job got there first.
        if options.mode == PutMode::Create && self.mode().await? == PutMode::Overwrite {
            return Err(Error::Retryable(format!(
                "cannot write {}: it changed during the upload; try again",
                self.folder.uri(&self.name)
            )));
        }
        Err(self.failed()(error))
    }

    async fn start_parts(&self, size: usize) -> Result<WriteMultipart> {
        let options = PutMultipartOptions {
            attributes: self.attributes(),
            ..PutMultipartOptions::default()
        };
        let (client, path) = (&self.folder.bucket.client, self.folder.path(&self.name)?);
        let upload = client.put_multipart_opts(&path, options).await;
        Ok(WriteMultipart::new_with_chunk_size(
            upload.map_err(self.failed())?,
            size,
        ))
    }
}

/// Data that fits one part goes in one request, and anything larger as a multipart upload.
pub struct Upload {
    destination: Destination,
    parts: Parts,
    /// Until there is a multipart upload.
    buffer: Vec<u8>,
    multipart: Option<WriteMultipart>,
}

impl Upload {
    pub(crate) async fn write(&mut self, data: &[u8]) -> Result<()> {
        if self.multipart.is_none() && self.buffer.len() + data.len() > self.parts.size {
            let multipart = self.destination.start_parts(self.parts.size).await?;
            (self.multipart.insert(multipart)).put(std::mem::take(&mut self.buffer).into());
        }
        let Some(multipart) = &mut self.multipart else {
            self.buffer.extend_from_slice(data);
            return Ok(());
        };
        let room = multipart.wait_for_capacity(self.parts.in_memory).await;
        room.map_err(self.destination.failed())?;
        multipart.write(data);
        Ok(())
    }

    pub(crate) async fn finish(&mut self) -> Result<()> {
        let (destination, rest) = (&self.destination, std::mem::take(&mut self.buffer));
        if self.multipart.is_some() {
            // The library completes an upload with no condition, so a fresh look has to do.
            destination.mode().await?;
        }
        match self.multipart.take() {
            Some(multipart) => multipart
                .finish()
                .await
                .map(drop)
                .map_err(destination.failed()),
            None => destination.put_whole(rest).await,
        }
    }

    pub(crate) async fn abort(self) {
        let Some(multipart) = self.multipart else {
            return;
        };
        let aborted = tokio::time::timeout(ABORT_DEADLINE, multipart.abort()).await;
        if !matches!(aborted, Ok(Ok(()))) {
            tracing::warn!(
                "cannot abort the upload to {}, so its parts may still take up space; \
                 let a lifecycle rule remove incomplete uploads",
                self.destination.folder.uri(&self.destination.name)
            );
        }
    }
}
