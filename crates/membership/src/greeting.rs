//! One TLS handshake, to see which certificate a member shows and whether it takes one of ours.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tls::{Certificate, Pair};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::READ_TIMEOUT;

#[derive(Debug, Default)]
pub struct Greeting {
    pub served: Option<Certificate>,
    /// None if it did not say.
    pub accepted: Option<bool>,
}

pub async fn greet(address: SocketAddr, identity: Option<&Pair>) -> Greeting {
    let Ok((config, served)) = tls::greeting_config(identity) else {
        return Greeting::default();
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
    let accepted = match tokio::time::timeout(READ_TIMEOUT, exchange).await {
        Ok(Ok(_)) => Some(true),
        Ok(Err(error)) if is_alert(&error) && served.get().is_some() => Some(false),
        _ => None,
    };
    Greeting {
        served: served.get().cloned(),
        accepted,
    }
}

fn is_alert(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|it| it.downcast_ref());
    matches!(cause, Some(rustls::Error::AlertReceived(_)))
}
