//! Keeps the latest reading of each cluster. Series are made from these at each scrape, so none
//! outlives its cluster or its value.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use observe::Key;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

use super::reading::{GAUGES, Reading};

#[derive(Debug, Default)]
pub struct Clusters(Mutex<BTreeMap<Key, Arc<Entry>>>);

#[derive(Debug)]
struct Entry {
    reading: Reading,
    leader_changes: u64,
}

impl Clusters {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Key, Arc<Entry>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// None forgets the cluster.
    pub fn set(&self, key: &Key, reading: Option<Reading>) {
        let mut all = self.lock();
        let old = all.remove(key);
        let Some(mut reading) = reading else { return };
        let mut leader_changes = 0;
        if let Some(old) = old {
            // A time without a leader is no change yet.
            reading.leader = reading.leader.or_else(|| old.reading.leader.clone());
            let has_changed = old.reading.leader.is_some() && old.reading.leader != reading.leader;
            leader_changes = old.leader_changes + u64::from(has_changed);
        }
        let entry = Entry {
            reading,
            leader_changes,
        };
        all.insert(key.clone(), entry.into());
    }

    pub fn clear(&self) {
        self.lock().clear();
    }
}

/// Not `cluster`, which many a Prometheus adds to name the Kubernetes cluster.
fn labels(key: &Key) -> Vec<(&str, &str)> {
    vec![("namespace", &key.namespace), ("etcd_cluster", &key.name)]
}

impl Collector for Clusters {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        // A copy, so that no worker waits for a scrape.
        let all = self.lock().clone();
        for (gauge, name, help) in GAUGES {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (key, entry) in &all {
                for sample in entry.reading.samples.iter().filter(|it| it.gauge == gauge) {
                    let mut labels = labels(key);
                    labels.extend(sample.labels.iter().map(|(key, it)| (*key, it.as_str())));
                    family.encode_family(&labels)?.encode_gauge(&sample.value)?;
                }
            }
        }
        let help = "Changes of leader that the operator has seen, its own handovers included.";
        let mut family =
            encoder.encode_descriptor("cluster_leader_changes", help, None, MetricType::Counter)?;
        for (key, entry) in &all {
            ConstCounter::new(entry.leader_changes).encode(family.encode_family(&labels(key))?)?;
        }
        Ok(())
    }
}
