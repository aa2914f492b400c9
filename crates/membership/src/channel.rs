//! The gRPC channel to one member: TCP, TLS if there is any, and the token on each call.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_rustls::TlsConnector;
use tonic::body::Body;
use tonic::codegen::http::{HeaderValue, Request, Response, Uri};
use tower::BoxError;
use tower::util::BoxCloneSyncService;

use crate::Error;
use crate::deadline::in_time;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// How to get into a cluster. Clones share the token.
#[derive(Clone, Default)]
pub struct Access {
    pub tls: Option<Arc<ClientConfig>>,
    token: Arc<RwLock<Option<HeaderValue>>>,
}

impl Access {
    pub fn set_token(&self, token: Option<&str>) {
        let mut header = token.and_then(|token| HeaderValue::from_str(token).ok());
        header.iter_mut().for_each(|it| it.set_sensitive(true));
        *self.token.write().unwrap_or_else(PoisonError::into_inner) = header;
    }

    /// A copy that starts with this token, and is given later ones by itself.
    pub fn fork(&self) -> Self {
        let token = self.token.read().unwrap_or_else(PoisonError::into_inner);
        Self {
            tls: self.tls.clone(),
            token: Arc::new(RwLock::new(token.clone())),
        }
    }

    /// Dials `url`, and over TLS expects the server to be `name`, or else the URL's host.
    pub(crate) fn channel(
        &self,
        url: &str,
        name: Option<&str>,
    ) -> Result<etcd_client::Channel, Error> {
        let invalid = || Error::Refused(format!("{url} is not a URL"));
        let uri: Uri = url.parse().map_err(|_| invalid())?;
        let (host, port) = (
            uri.host().ok_or_else(invalid)?,
            uri.port_u16().unwrap_or(2379),
        );
        let mut tls = None;
        if uri.scheme_str() == Some("https") {
            let config = self.tls.clone();
            let config = config.ok_or(Error::NotYet("there is no CA to trust"))?;
            let name = tls::server_name(name.unwrap_or(host))
                .map_err(|it| Error::Refused(it.to_string()))?;
            tls = Some((TlsConnector::from(config), name));
        }
        let line = Arc::new(Line {
            address: format!("{host}:{port}"),
            tls,
            access: self.clone(),
            open: Mutex::default(),
        });
        let service = tower::service_fn(move |request| line.clone().send(request));
        Ok(etcd_client::Channel::Custom(BoxCloneSyncService::new(
            service,
        )))
    }
}

/// Dials at the first call, and again once the connection has broken. tonic's own channel does
/// that too, but through a queue that costs every member 15 KiB.
struct Line {
    address: String,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    access: Access,
    open: Mutex<Option<SendRequest<Body>>>,
}

impl Line {
    async fn send(self: Arc<Self>, mut request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let mut sender = self.sender().await.map_err(tonic::ConnectError)?;
        // A stale token would fail the very call that replaces it.
        if !request.uri().path().ends_with("/Authenticate") {
            let token = self
                .access
                .token
                .read()
                .unwrap_or_else(PoisonError::into_inner);
            if let Some(token) = token.clone() {
                request.headers_mut().insert("token", token);
            }
        }
        // etcd looks at the client's certificate only if the request itself says https.
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        *request.uri_mut() =
            format!("{scheme}://{}{}", self.address, request.uri().path()).parse()?;
        Ok(sender.send_request(request).await?.map(Body::new))
    }

    async fn sender(&self) -> Result<SendRequest<Body>, BoxError> {
        let mut open = self.open.lock().await;
        if let Some(sender) = open.as_ref().filter(|it| !it.is_closed()) {
            return Ok(sender.clone());
        }
        // Boxed, or every call would make room for a TLS handshake.
        let sender = in_time(CONNECT_TIMEOUT, Box::pin(self.dial())).await;
        let sender = sender.ok_or("timed out connecting")??;
        Ok(open.insert(sender).clone())
    }

    async fn dial(&self) -> Result<SendRequest<Body>, BoxError> {
        let stream = TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        match &self.tls {
            Some((connector, name)) => speak(connector.connect(name.clone(), stream).await?).await,
            None => speak(stream).await,
        }
    }
}

async fn speak(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<SendRequest<Body>, BoxError> {
    let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    // It ends with the last sender and the last stream.
    tokio::spawn(connection);
    Ok(sender)
}
