//! A watch of every key, over raw gRPC: etcd-client does not show where fragments end.

use futures::{StreamExt, stream};
use tokio::sync::oneshot;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status, Streaming};

use crate::{Connection, Error, ask};

/// etcd cuts fragments to its `--max-request-bytes`, which it advises to keep within 10 MiB.
const MAX_MESSAGE_BYTES: usize = 11 << 20;

#[derive(Clone, PartialEq, prost::Message)]
struct Request {
    #[prost(message, optional, tag = "1")]
    create: Option<Create>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Create {
    #[prost(bytes, tag = "1")]
    key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    range_end: Vec<u8>,
    #[prost(int64, tag = "3")]
    start_revision: i64,
    #[prost(bool, tag = "8")]
    fragment: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Response {
    #[prost(message, optional, tag = "1")]
    header: Option<Header>,
    #[prost(bool, tag = "4")]
    canceled: bool,
    #[prost(int64, tag = "5")]
    compact_revision: i64,
    #[prost(string, tag = "6")]
    cancel_reason: String,
    #[prost(bool, tag = "7")]
    fragment: bool,
    #[prost(message, repeated, tag = "11")]
    events: Vec<Event>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Header {
    #[prost(uint64, tag = "1")]
    cluster_id: u64,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Event {
    /// An enum of PUT and DELETE.
    #[prost(bool, tag = "1")]
    is_delete: bool,
    #[prost(message, required, tag = "2")]
    kv: KeyValue,
}

#[derive(Clone, PartialEq, prost::Message)]
struct KeyValue {
    #[prost(bytes, tag = "1")]
    key: Vec<u8>,
    #[prost(int64, tag = "3")]
    mod_revision: i64,
    #[prost(bytes, tag = "5")]
    value: Vec<u8>,
    #[prost(int64, tag = "6")]
    lease: i64,
}

pub struct WatchEvent {
    pub revision: i64,
    pub key: Vec<u8>,
    /// `None` if the key was deleted.
    pub value: Option<Vec<u8>>,
    pub lease: i64,
}

pub struct Watched {
    pub cluster_id: u64,
    pub events: Vec<WatchEvent>,
    /// The last revision may go on in the next message.
    pub is_fragment: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum WatchEnd {
    #[error("etcd has compacted it away")]
    Compacted,
    #[error("etcd sent more than {} MiB in one message", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Broken(Error),
}

pub struct Watch {
    responses: Streaming<Response>,
    /// Ends the stream of requests. A call is cancelled only once both its directions are dropped.
    _open: oneshot::Sender<()>,
}

impl Connection {
    /// It ends when the member loses its leader.
    pub async fn watch_all(&self, start_revision: i64) -> Result<Watch, Error> {
        let create = Some(Create {
            key: vec![0],
            range_end: vec![0],
            start_revision,
            fragment: true,
        });
        let (_open, dropped) = oneshot::channel();
        let requests =
            stream::iter([Request { create }]).chain(stream::pending().take_until(dropped));
        let mut request = tonic::Request::new(requests);
        let required = MetadataValue::from_static("true");
        request.metadata_mut().insert("hasleader", required);
        let mut grpc = tonic::client::Grpc::new(self.channel.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        ask(async {
            grpc.ready()
                .await
                .map_err(|error| Status::unavailable(error.to_string()))?;
            let path = PathAndQuery::from_static("/etcdserverpb.Watch/Watch");
            let reply = grpc.streaming(request, path, tonic_prost::ProstCodec::default());
            let responses = reply.await?.into_inner();
            Ok(Watch { responses, _open })
        })
        .await
    }
}

impl Watch {
    /// Waits without a deadline, since a cluster may be idle.
    pub async fn next(&mut self) -> Result<Watched, WatchEnd> {
        let broken = |status| WatchEnd::Broken(etcd_client::Error::GRpcStatus(status).into());
        let response = match self.responses.message().await {
            Ok(Some(response)) => response,
            Ok(None) => return Err(broken(Status::unavailable("etcd ended the watch"))),
            Err(status) if status.code() == Code::OutOfRange => return Err(WatchEnd::TooLarge),
            Err(status) => return Err(broken(status)),
        };
        if response.compact_revision != 0 {
            return Err(WatchEnd::Compacted);
        }
        if response.canceled {
            return Err(broken(Status::cancelled(response.cancel_reason)));
        }
        let event = |Event { is_delete, kv }| WatchEvent {
            revision: kv.mod_revision,
            key: kv.key,
            value: (!is_delete).then_some(kv.value),
            lease: kv.lease,
        };
        Ok(Watched {
            cluster_id: response.header.unwrap_or_default().cluster_id,
            events: response.events.into_iter().map(event).collect(),
            is_fragment: response.fragment,
        })
    }
}
