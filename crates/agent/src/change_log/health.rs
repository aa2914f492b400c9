//! `GET /readyz`.

use std::net::IpAddr;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use backup::env;
use transport::Result;

use super::buffer::Buffer;

pub async fn serve(host: Option<IpAddr>, port: u16, buffer: Buffer) -> Result<()> {
    let readyz = move || {
        std::future::ready(match buffer.trouble() {
            Some(trouble) => (StatusCode::SERVICE_UNAVAILABLE, trouble),
            None => (StatusCode::OK, "ok"),
        })
    };
    let routes = Router::new().route("/readyz", get(readyz));
    crate::listen::serve(host, port, env::HEALTH_PORT, routes).await
}
