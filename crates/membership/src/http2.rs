//! Calls over one HTTP/2 connection. tonic and hyper do the same, but through queues that
//! together cost every member 30 KiB.

use std::future::poll_fn;
use std::io;

use futures::{FutureExt, stream};
use h2::client::{Builder, SendRequest};
use h2::{Reason, RecvStream, SendStream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::{Request, Response};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;
use tonic::body::Body;

/// How far a snapshot or a watch may run ahead of its reader.
const STREAM_WINDOW_BYTES: u32 = 2 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 5 << 20;
const MAX_HEADER_BYTES: u32 = 16 << 10;

#[derive(Clone)]
pub struct Sender(SendRequest<Bytes>);

impl Sender {
    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> io::Result<Self> {
        let handshake = Builder::new()
            .enable_push(false)
            .initial_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_header_list_size(MAX_HEADER_BYTES)
            .handshake(stream);
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        // It ends with the last sender and the last stream.
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.0.clone().ready().now_or_never(), Some(Err(_)))
    }

    pub async fn send(mut self, request: Request<Body>) -> io::Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let sent = self.0.send_request(Request::from_parts(head, ()), false);
        let (response, stream) = sent.map_err(io::Error::other)?;
        // A single message leaves with its head. Only a stream of them needs a task.
        let mut upload = Box::pin(upload(body, stream));
        let mut task = JoinSet::new();
        if (&mut upload).now_or_never().is_none() {
            task.spawn(upload);
        }
        let response = response.await.map_err(io::Error::other)?;
        Ok(response.map(|stream| download(stream, task)))
    }
}

/// It waits for no window, since a call's messages are few and already in memory. A failure shows
/// in the response.
async fn upload(mut body: Body, mut stream: SendStream<Bytes>) {
    loop {
        let frame = tokio::select! {
            frame = body.frame() => frame,
            _ = poll_fn(|context| stream.poll_reset(context)) => return,
        };
        match frame.map(|it| it.map(Frame::into_data)) {
            Some(Ok(Ok(data))) => _ = stream.send_data(data, false),
            Some(_) => return stream.send_reset(Reason::CANCEL),
            None => return drop(stream.send_data(Bytes::new(), true)),
        }
    }
}

/// The upload ends with it, since h2 cancels a call only once both directions are dropped.
fn download(stream: RecvStream, upload: JoinSet<()>) -> Body {
    let next = async |stream: Option<RecvStream>| {
        let Some(mut stream) = stream else {
            return Ok(None);
        };
        let Some(data) = stream.data().await.transpose()? else {
            let trailers = stream.trailers().await?;
            return Ok(trailers.map(|it| (Frame::trailers(it), None)));
        };
        stream.flow_control().release_capacity(data.len())?;
        Ok::<_, h2::Error>(Some((Frame::data(data), Some(stream))))
    };
    let frames = StreamBody::new(stream::try_unfold(Some(stream), next));
    Body::new(frames.map_err(move |error| {
        let _kept_until_dropped = &upload;
        io::Error::other(error)
    }))
}
