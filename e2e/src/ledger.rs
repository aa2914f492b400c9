//! A client that writes through the client Service all the time, and records what was acknowledged.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use etcd_client::GetOptions;
use k8s_openapi::api::core::v1::Service;
use kube::Api;
use tokio::task::JoinHandle;

use crate::access::Keyring;
use crate::{Access, Cluster, Namespace, until};

pub const PREFIX: &str = "ledger/";

/// The pauses between two writes.
const BRISK: Duration = Duration::from_millis(50);
const SLOW: Duration = Duration::from_millis(400);

#[derive(Clone, Default)]
struct Record {
    /// Each key's value is the key itself; this is the revision that it was written at.
    acknowledged: BTreeMap<String, i64>,
    violations: Vec<String>,
    /// Why connections and calls failed, which is no violation by itself.
    failures: Vec<String>,
}

/// The default is empty, and writes nothing.
#[derive(Default)]
pub struct Ledger {
    record: Arc<Mutex<Record>>,
    writer: Option<JoinHandle<()>>,
}

impl Ledger {
    pub async fn start(cluster: &Cluster<'_>) -> Self {
        Self::default().write_to(cluster, BRISK).await
    }

    /// A ledger that adds to what this one holds, at a pace that suits a long run.
    pub async fn continue_slowly(&self, cluster: &Cluster<'_>) -> Self {
        self.so_far().write_to(cluster, SLOW).await
    }

    async fn write_to(self, cluster: &Cluster<'_>, pace: Duration) -> Self {
        let service = format!("{}-client", cluster.name);
        self.begin(cluster.namespace, service, cluster.keyring(), pace)
            .await
    }

    /// For an etcd that the operator does not run yet.
    pub async fn through(namespace: &Namespace, service: &str, access: Access) -> Self {
        let keyring = Keyring::holding(namespace, access);
        Self::default()
            .begin(namespace, service.into(), keyring, BRISK)
            .await
    }

    async fn begin(
        mut self,
        namespace: &Namespace,
        service: String,
        keyring: Keyring,
        pace: Duration,
    ) -> Self {
        let record = Arc::clone(&self.record);
        let writer = write(namespace.api(), service, keyring, pace, record);
        self.writer = Some(tokio::spawn(writer));
        self.advance().await;
        self
    }

    /// Waits until more writes have been acknowledged.
    pub async fn advance(&self) {
        let count = || self.record.lock().unwrap().acknowledged.len();
        let before = count();
        until("the ledger to write", async || count() >= before + 5).await;
    }

    /// A ledger of what has been acknowledged so far, which writes no more.
    pub fn so_far(&self) -> Self {
        let record = self.record.lock().unwrap().clone();
        Self {
            record: Arc::new(Mutex::new(record)),
            writer: None,
        }
    }

    pub fn acknowledged(&self) -> BTreeMap<String, i64> {
        let record = self.record.lock().unwrap().clone();
        assert!(record.violations.is_empty(), "{:?}", record.violations);
        record.acknowledged
    }

    pub fn failures(&self) -> Vec<String> {
        self.record.lock().unwrap().failures.clone()
    }

    pub fn last_revision(&self) -> i64 {
        self.acknowledged().into_values().max().unwrap()
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        self.writer.iter().for_each(JoinHandle::abort);
    }
}

async fn write(
    services: Api<Service>,
    service: String,
    keyring: Keyring,
    pace: Duration,
    record: Arc<Mutex<Record>>,
) {
    let run = fastrand::u32(..);
    let mut keys = (0..).map(|number| format!("{PREFIX}{run:08x}/{number:06}"));
    let mut newest: Option<i64> = None;
    let note = |error| record.lock().unwrap().failures.push(format!("{error:?}"));
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        // The Service may have been deleted and made again, with another address.
        let Some(address) = services
            .get(&service)
            .await
            .ok()
            .and_then(|it| it.spec?.cluster_ip)
        else {
            continue;
        };
        // A fresh connection now and then reaches every member that is in the Service.
        let Some(access) = keyring.access().await else {
            continue;
        };
        let Ok(mut client) = access.connect(&address).await.map_err(note) else {
            continue;
        };
        for key in keys.by_ref().take(10) {
            // Not even a member without quorum may answer as if it had never had data.
            let anything = GetOptions::new()
                .with_prefix()
                .with_count_only()
                .with_serializable();
            let Ok(seen) = client.get(PREFIX, Some(anything)).await.map_err(note) else {
                break;
            };
            if seen.count() == 0 && record.lock().unwrap().acknowledged.len() > 5 {
                record
                    .lock()
                    .unwrap()
                    .violations
                    .push(format!("a read before {key} came back empty"));
            }
            let Ok(reply) = client.put(&*key, &*key, None).await.map_err(note) else {
                break;
            };
            let revision = reply.header().unwrap().revision();
            {
                let mut record = record.lock().unwrap();
                if newest.replace(revision) >= Some(revision) {
                    record
                        .violations
                        .push(format!("{key} took the revision back to {revision}"));
                }
                record.acknowledged.insert(key, revision);
            }
            tokio::time::sleep(pace).await;
        }
    }
}
