//! `GET /readyz`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use backup::env;
use tokio::net::TcpListener;
use transport::{Error, Result};

use super::buffer::Buffer;

pub async fn serve(host: Option<IpAddr>, port: u16, buffer: Buffer) -> Result<()> {
    let listener = match host {
        Some(host) => TcpListener::bind((host, port)).await,
        None => match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
            Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
            both_families => both_families,
        },
    };
    let listener = listener.map_err(|error| {
        Error::Permanent(format!(
            "cannot listen on port {port}: {error}; set {} to a free one",
            env::HEALTH_PORT
        ))
    })?;
    let readyz = move || {
        std::future::ready(match buffer.trouble() {
            Some(trouble) => (StatusCode::SERVICE_UNAVAILABLE, trouble),
            None => (StatusCode::OK, "ok"),
        })
    };
    let routes = Router::new().route("/readyz", get(readyz));
    tokio::spawn(async move { axum::serve(listener, routes).await });
    Ok(())
}
