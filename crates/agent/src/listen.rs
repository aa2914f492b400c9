//! The port on which an agent tells how it is doing.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use axum::Router;
use tokio::net::TcpListener;
use transport::{Error, Result};

/// Without a host, on all addresses. `variable` is the one that gave the port.
pub async fn serve(host: Option<IpAddr>, port: u16, variable: &str, routes: Router) -> Result<()> {
    let listener = match host {
        Some(host) => TcpListener::bind((host, port)).await,
        None => match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
            Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
            both_families => both_families,
        },
    };
    let listener = listener.map_err(|error| {
        Error::Permanent(format!(
            "cannot listen on port {port}: {error}; set {variable} to a free one"
        ))
    })?;
    tokio::spawn(async move { axum::serve(listener, routes).await });
    Ok(())
}
