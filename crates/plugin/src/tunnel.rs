//! A port on loopback that leads to a port of a Pod, through the API server.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use crate::kubernetes::{Kubernetes, words};

/// It closes when it is dropped.
pub struct Tunnel {
    pub address: SocketAddr,
    refusal: Arc<OnceLock<String>>,
    task: JoinHandle<()>,
}

impl Tunnel {
    pub async fn open(kube: &Kubernetes, pod: &str, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let listener = listener.context("cannot listen on 127.0.0.1")?;
        let (address, refusal) = (listener.local_addr()?, Arc::new(OnceLock::new()));
        let (api, pod, first) = (kube.api::<Pod>(), pod.to_owned(), refusal.clone());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((local, _)) = listener.accept().await {
                let (api, pod, first) = (api.clone(), pod.clone(), first.clone());
                connections.spawn(async move { carry(local, &api, &pod, port, &first).await });
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self {
            address,
            refusal,
            task,
        })
    }

    /// Why Kubernetes would not forward. The local end sees only a closed connection.
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.get().map(String::as_str)
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn carry(
    mut local: TcpStream,
    api: &Api<Pod>,
    pod: &str,
    port: u16,
    refusal: &OnceLock<String>,
) {
    let mut forwarder = match observe::bounded(api.portforward(pod, &[port])).await {
        Ok(forwarder) => forwarder,
        Err(error) => {
            return drop(refusal.set(format!("cannot forward a port: {}", words(&error))));
        }
    };
    _ = local.set_nodelay(true);
    if let Some(mut remote) = forwarder.take_stream(port) {
        _ = tokio::io::copy_bidirectional(&mut local, &mut remote).await;
    }
    forwarder.abort();
}
