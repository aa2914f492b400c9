//! Writes that take etcd past its thresholds. A cluster that is nearly empty hides faults.

use std::time::Duration;

use e2e::eventually;
use futures::future::try_join_all;
use tokio::time::timeout;

use super::run::Run;

/// etcd's default from 3.6 on. That of 3.5 is ten times more, and takes too long to reach.
const DEFAULT_SNAPSHOT_COUNT: usize = 10_000;

impl Run<'_> {
    /// etcd replays its log in batches of 1 MiB, and may take a raft snapshot between two.
    pub async fn write_mebibytes(&self) {
        self.write(24, 128 << 10, 4).await;
        self.tally.note("wrote 3 MiB");
    }

    pub async fn flood(&self) {
        let spec = self.spec().await;
        let count = spec["options"]["snapshotCount"].as_u64();
        let entries = 1000 + count.map_or(DEFAULT_SNAPSHOT_COUNT, |it| it as usize);
        let entries = entries.min(1000 + DEFAULT_SNAPSHOT_COUNT);
        self.write(entries, 0, 100).await;
        self.tally.note(&format!("wrote {entries} entries"));
    }

    /// Makes that many acknowledged writes, whatever faults are still in effect.
    async fn write(&self, count: usize, bytes: usize, at_once: usize) {
        let mut written = 0;
        eventually("the cluster to take writes", async || {
            let access = self.cluster.access().await;
            let address = self.cluster.service_address().await?;
            let client = access.connect(&address).await.ok()?.kv_client();
            while written < count {
                let batch = try_join_all((0..at_once).map(|number| {
                    let (mut client, key) = (client.clone(), format!("bulk/{bytes}/{number}"));
                    async move { client.put(key, vec![b'x'; bytes], None).await }
                }));
                timeout(Duration::from_secs(2), batch).await.ok()?.ok()?;
                written += at_once;
            }
            Some(())
        })
        .await;
    }
}
