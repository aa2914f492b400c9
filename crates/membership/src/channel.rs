//! The gRPC channel to one member: TCP, TLS if there is any, and the token on each call.

use std::io;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tonic::codegen::http::{HeaderValue, Request, Uri};
use tonic::transport::Endpoint;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// How to get into a cluster. Clones share the token, which every member honours.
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
        let address = format!("{host}:{port}");
        let endpoint = Endpoint::from_shared(format!("http://{address}")).map_err(|_| invalid())?;
        let endpoint = endpoint.connect_timeout(CONNECT_TIMEOUT);
        let channel = if uri.scheme_str() == Some("https") {
            let config = self
                .tls
                .clone()
                .ok_or(Error::NotYet("there is no CA to trust"))?;
            let name = tls::server_name(name.unwrap_or(host))
                .map_err(|it| Error::Refused(it.to_string()))?;
            let connect = tower::service_fn(move |_| {
                let (connector, name, address) = (
                    TlsConnector::from(config.clone()),
                    name.clone(),
                    address.clone(),
                );
                async move {
                    let stream = TcpStream::connect(address).await?;
                    stream.set_nodelay(true)?;
                    io::Result::Ok(TokioIo::new(connector.connect(name, stream).await?))
                }
            });
            // etcd looks at the client's certificate only if the request itself says https.
            endpoint.origin(uri).connect_with_connector_lazy(connect)
        } else {
            endpoint.connect_lazy()
        };
        let token = self.token.clone();
        let with_token = channel.map_request(move |mut request: Request<_>| {
            let token = token.read().unwrap_or_else(PoisonError::into_inner).clone();
            // A stale token would fail the very call that replaces it.
            if let Some(token) = token.filter(|_| !request.uri().path().ends_with("/Authenticate"))
            {
                request.headers_mut().insert("token", token);
            }
            request
        });
        Ok(etcd_client::Channel::Custom(BoxCloneSyncService::new(
            with_token.map_err(Into::into),
        )))
    }
}
