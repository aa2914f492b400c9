//! A second Kubernetes control plane, which keeps its data in the cluster under test.

use std::path::Path;

use e2e::Cluster;
use e2e::api_server::{self, ApiServer};
use tokio::process::Child;

pub struct Tenant {
    api_server: ApiServer,
    controller_manager: Child,
}

fn start_controller_manager(folder: &Path) -> Child {
    let flags = "--kubeconfig=kubeconfig --secure-port=0 --flex-volume-plugin-dir=flex";
    api_server::start("kube-controller-manager", flags, folder)
}

impl Tenant {
    /// Both programs have their default timeouts.
    pub async fn start(cluster: &Cluster<'_>) -> Self {
        let secret = cluster
            .namespace
            .secret(&api::names::connection_secret(&cluster.name))
            .await;
        let api_server = ApiServer::start(16445, &secret, "").await;
        Self {
            controller_manager: start_controller_manager(&api_server.folder),
            api_server,
        }
    }

    /// Since the last time that this was asked.
    pub fn failed_requests(&self) -> u64 {
        let failures = self.api_server.failed_requests();
        failures
            .iter()
            .for_each(|it| println!("  the tenant's API server: {it}"));
        failures.len() as u64
    }

    /// The same. The controller manager exits when it loses its lease.
    pub fn has_lost_leadership(&mut self) -> bool {
        let has_exited = self.controller_manager.try_wait().unwrap().is_some();
        if has_exited {
            self.controller_manager = start_controller_manager(&self.api_server.folder);
        }
        has_exited
    }
}
