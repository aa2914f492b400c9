//! Writes an object without ever replacing someone else's.

use std::time::Duration;

use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use bytes::Bytes;
use tokio::task::JoinSet;

use super::Bucket;
use super::explain::{Access, Fault};
use crate::parts::Parts;
use crate::{Error, Result};

pub(super) const OWNER_METADATA: &str = "etcd-snapshot-uid";
/// Leaves time to report within the 30 s that a Pod gets to stop.
const ABORT_DEADLINE: Duration = Duration::from_secs(15);

type Answer<T> = std::result::Result<T, Fault>;

/// What is at the key, when it is not known to be someone else's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occupant {
    Nothing,
    Own,
    /// The credentials may not read, or may not list, which hides whether a key is free.
    Hidden,
}

pub struct Destination {
    bucket: Bucket,
    key: String,
    owner: String,
    occupant: Occupant,
}

impl Destination {
    /// Refuses wrong settings, and an object that `owner` did not store.
    pub async fn check(bucket: &Bucket, key: &str, owner: &str) -> Result<Self> {
        let mut destination = Self {
            bucket: bucket.clone(),
            key: key.into(),
            owner: owner.into(),
            occupant: Occupant::Hidden,
        };
        destination.occupant = destination.explained(destination.look().await).await?;
        Ok(destination)
    }

    pub(crate) fn begin(self, size: u64) -> Upload {
        Upload {
            destination: self,
            parts: Parts::for_total(size),
            buffer: Vec::new(),
            id: None,
            creating: JoinSet::new(),
            sending: JoinSet::new(),
            sent: Vec::new(),
        }
    }

    /// Reads one byte, because an error to a HEAD request has no body to say what is wrong.
    async fn look(&self) -> Answer<Occupant> {
        let request = self.bucket.quick.get_object().bucket(self.bucket.name());
        match request.key(&self.key).range("bytes=0-0").send().await {
            Ok(object) => match object.metadata().and_then(|all| all.get(OWNER_METADATA)) {
                Some(owner) if *owner == self.owner => Ok(Occupant::Own),
                _ => Err(Fault::Exists),
            },
            Err(error) => match Fault::of(&error) {
                Fault::NoSuchKey => Ok(Occupant::Nothing),
                Fault::AccessDenied(_) => Ok(Occupant::Hidden),
                Fault::Empty | Fault::Archived => Err(Fault::Exists),
                fault => Err(fault),
            },
        }
    }

    async fn explained<T>(&self, answer: Answer<T>) -> Result<T> {
        let context = &self.bucket.context;
        match answer {
            Ok(value) => Ok(value),
            Err(fault) => Err(context.explain(Access::Write, &self.key, fault).await),
        }
    }

    async fn next_of<T: 'static>(&self, requests: &mut JoinSet<Answer<T>>) -> Result<T> {
        match requests.join_next().await {
            Some(Ok(answer)) => self.explained(answer).await,
            _ => Err(Error::Retryable(format!(
                "cannot write {}: a request was cut short; try again",
                self.bucket.context.uri(&self.key)
            ))),
        }
    }

    /// Makes the object appear. The store itself refuses if the key was taken in the meantime.
    async fn publish(&self, content: &Content) -> Result<()> {
        let uri = self.bucket.context.uri(&self.key);
        let only_if_free = self.occupant != Occupant::Own;
        let answer = match self.send(content, only_if_free).await {
            // This store has no conditional writes, so a fresh look has to do.
            Err(Fault::NotImplemented) if only_if_free => match self.look().await {
                Ok(Occupant::Hidden) => {
                    return Err(Error::Permanent(format!(
                        "cannot write {uri}: the store has no conditional writes and the \
                         credentials cannot see whether the key is free; \
                         allow them s3:GetObject and s3:ListBucket"
                    )));
                }
                Ok(_) => self.send(content, false).await,
                Err(fault) => Err(fault),
            },
            Err(Fault::Exists) => match self.look().await {
                Ok(Occupant::Hidden) => {
                    return Err(Error::Permanent(format!(
                        "cannot write {uri}: it already exists, and the credentials cannot read \
                         whose it is; use another snapshot name or key, or allow them s3:GetObject"
                    )));
                }
                // A reply was lost, or another Pod of this Job got there first.
                Ok(_) => {
                    return Err(Error::Retryable(format!(
                        "cannot write {uri}: it changed during the upload; try again"
                    )));
                }
                Err(fault) => Err(fault),
            },
            answer => answer,
        };
        self.explained(answer).await
    }

    async fn send(&self, content: &Content, only_if_free: bool) -> Answer<()> {
        let client = &self.bucket.transfer;
        let condition = only_if_free.then(|| "*".to_owned());
        match content {
            Content::Whole(data) => self
                .bucket
                .put(&self.key, data.clone())
                .metadata(OWNER_METADATA, &self.owner)
                .set_if_none_match(condition)
                .send()
                .await
                .map(drop)
                .map_err(|error| Fault::of(&error)),
            Content::Parts { id, parts } => client
                .complete_multipart_upload()
                .bucket(self.bucket.name())
                .key(&self.key)
                .upload_id(id)
                .set_if_none_match(condition)
                .multipart_upload(parts.clone())
                .send()
                .await
                .map(drop)
                .map_err(|error| Fault::of(&error)),
        }
    }
}

enum Content {
    Whole(Bytes),
    Parts {
        id: String,
        parts: CompletedMultipartUpload,
    },
}

/// Data that fits one part goes in one request, and anything larger as a multipart upload.
pub struct Upload {
    destination: Destination,
    parts: Parts,
    buffer: Vec<u8>,
    /// Of the multipart upload, once there is one.
    id: Option<String>,
    /// A task, so that a write cancelled at this moment still leaves an ID to abort.
    creating: JoinSet<Answer<String>>,
    sending: JoinSet<Answer<CompletedPart>>,
    sent: Vec<CompletedPart>,
}

impl Upload {
    pub(crate) async fn write(&mut self, mut data: &[u8]) -> Result<()> {
        while !data.is_empty() {
            if self.buffer.len() == self.parts.size {
                self.send_buffer().await?;
                self.wait_until_sending(self.parts.in_memory - 1).await?;
            }
            let room = self.parts.size - self.buffer.len();
            let (now, later) = data.split_at(room.min(data.len()));
            self.buffer.reserve_exact(room);
            self.buffer.extend_from_slice(now);
            data = later;
        }
        Ok(())
    }

    pub(crate) async fn finish(&mut self) -> Result<()> {
        let content = match self.id.clone() {
            None => Content::Whole(std::mem::take(&mut self.buffer).into()),
            Some(id) => {
                self.send_buffer().await?;
                self.wait_until_sending(0).await?;
                self.sent.sort_by_key(CompletedPart::part_number);
                let parts = CompletedMultipartUpload::builder()
                    .set_parts(Some(std::mem::take(&mut self.sent)))
                    .build();
                Content::Parts { id, parts }
            }
        };
        self.destination.publish(&content).await
    }

    pub(crate) async fn abort(mut self) {
        self.sending.shutdown().await;
        let aborted = tokio::time::timeout(ABORT_DEADLINE, self.abort_multipart()).await;
        if aborted != Ok(true) {
            let Destination { bucket, key, .. } = &self.destination;
            tracing::warn!(
                "cannot abort the upload to {}, so its parts may still take up space; allow \
                 s3:AbortMultipartUpload, or let a lifecycle rule remove incomplete uploads",
                bucket.context.uri(key)
            );
        }
    }

    /// Whether nothing is left in the store.
    async fn abort_multipart(&mut self) -> bool {
        if let Some(Ok(Ok(id))) = self.creating.join_next().await {
            self.id = Some(id);
        }
        let Some(id) = &self.id else { return true };
        let Destination { bucket, key, .. } = &self.destination;
        let request = bucket.quick.abort_multipart_upload().bucket(bucket.name());
        request.key(key).upload_id(id).send().await.is_ok()
    }

    async fn multipart_id(&mut self) -> Result<String> {
        if let Some(id) = &self.id {
            return Ok(id.clone());
        }
        let Destination {
            bucket, key, owner, ..
        } = &self.destination;
        let request = bucket.quick.create_multipart_upload().bucket(bucket.name());
        let request = request
            .key(key)
            .metadata(OWNER_METADATA, owner)
            .set_server_side_encryption(bucket.encryption.clone())
            .set_ssekms_key_id(bucket.kms_key_id.clone());
        self.creating.spawn(async move {
            let created = request.send().await.map_err(|error| Fault::of(&error))?;
            created.upload_id.ok_or(Fault::NotImplemented)
        });
        let id = self.destination.next_of(&mut self.creating).await?;
        Ok(self.id.insert(id).clone())
    }

    async fn send_buffer(&mut self) -> Result<()> {
        let id = self.multipart_id().await?;
        let number = (self.sent.len() + self.sending.len() + 1) as i32;
        let Destination { bucket, key, .. } = &self.destination;
        let request = bucket
            .transfer
            .upload_part()
            .bucket(bucket.name())
            .key(key)
            .upload_id(id)
            .part_number(number);
        let (bucket, data) = (bucket.clone(), std::mem::take(&mut self.buffer));
        self.sending.spawn(async move {
            let request = request.set_content_md5(bucket.content_md5(&data));
            let request = request.body(data.into());
            let stored = request.send().await.map_err(|error| Fault::of(&error))?;
            let part = CompletedPart::builder().part_number(number);
            Ok(part.set_e_tag(stored.e_tag).build())
        });
        Ok(())
    }

    async fn wait_until_sending(&mut self, at_most: usize) -> Result<()> {
        while self.sending.len() > at_most {
            let part = self.destination.next_of(&mut self.sending).await?;
            self.sent.push(part);
        }
        Ok(())
    }
}
