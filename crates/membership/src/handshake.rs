//! One TLS handshake, to see which certificate a member shows and whether it takes one of ours.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::CertificateError::{BadSignature, UnknownIssuer};
use tls::{Certificate, Pair};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tonic::codegen::http::Uri;

use crate::READ_TIMEOUT;
use crate::deadline::in_time;

#[derive(Debug, Default)]
pub struct Handshake {
    pub served: Option<Certificate>,
    /// None if it did not say.
    pub accepted: Option<bool>,
}

pub async fn shake_hands(address: SocketAddr, identity: Option<&Pair>) -> Handshake {
    let Ok((config, served)) = tls::handshake_config(identity) else {
        return Handshake::default();
    };
    let exchange = async {
        let stream = TcpStream::connect(address).await?;
        let mut stream = TlsConnector::from(Arc::new(config))
            .connect(address.ip().into(), stream)
            .await?;
        // Under TLS 1.3 a refusal comes only after our half of the handshake.
        _ = stream.write_all(b"GET /version HTTP/1.0\r\n\r\n").await;
        // An orderly close counts too: a peer that trusts the CA hangs up on the wrong address.
        stream.read(&mut [0; 1024]).await
    };
    let accepted = match in_time(READ_TIMEOUT, exchange).await {
        Some(Ok(_)) => Some(true),
        Some(Err(error)) if is_alert(&error) && served.get().is_some() => Some(false),
        _ => None,
    };
    Handshake {
        served: served.get().cloned(),
        accepted,
    }
}

/// Why the member at this peer URL and one that has `identity` would not trust each other. One
/// that cannot be reached from here has no objection: its peers may reach it all the same.
pub async fn peer_objection(
    url: &str,
    authorities: &[Arc<Certificate>],
    identity: &Pair,
) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    let (host, port) = (uri.host()?, uri.port_u16()?);
    let name = tls::server_name(host).ok()?;
    let mut config = tls::client_config(authorities, Some(identity)).ok()?;
    config.alpn_protocols.clear();
    let exchange = async {
        let stream = TcpStream::connect(format!("{host}:{port}")).await?;
        let mut stream = TlsConnector::from(Arc::new(config))
            .connect(name, stream)
            .await?;
        _ = stream.write_all(b"GET /version HTTP/1.0\r\n\r\n").await;
        stream.read(&mut [0; 1024]).await
    };
    let error = in_time(READ_TIMEOUT, exchange).await?.err()?;
    match error.get_ref()?.downcast_ref()? {
        rustls::Error::AlertReceived(_) => Some("refuses this cluster's peer certificate".into()),
        // Go takes some certificates that rustls does not, so no other flaw counts.
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            Some("has a peer certificate from a CA that this cluster does not trust".into())
        }
        _ => None,
    }
}

fn is_alert(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|it| it.downcast_ref());
    matches!(cause, Some(rustls::Error::AlertReceived(_)))
}
