//! Snapshots, and the recoveries that end one history and begin another.

use fastrand::Rng;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::run::Run;

impl Run<'_> {
    pub async fn snapshot(&self) {
        let _steady = self.lab.hold_steady().await;
        self.settle().await;
        self.tally.step("snapshot", "");
        self.take_snapshot().await;
    }

    /// Returns the file's location.
    async fn take_snapshot(&self) -> Value {
        let name = self.fresh_name();
        let status = self.cluster.snapshot(&name, self.bucket.at("manual")).await;
        assert_eq!(status.phase, "Complete", "{status:?}");
        let uri = status.artifact.unwrap().uri;
        let (_, file) = uri.rsplit_once('/').unwrap();
        self.bucket.at(&format!("manual/{file}"))
    }

    /// The clients stop first, so the recovery must keep all that the ledger has written.
    pub async fn recover(&mut self, rng: &mut Rng) {
        let _steady = self.lab.hold_steady().await;
        self.settle().await;
        self.end_history().await;
        self.ledger = self.ledger.so_far();
        let source = if rng.u8(..3) == 0 && self.replicas().await > 1 {
            self.tally.step("recover", "from a survivor");
            json!({"fromSurvivor": {"member": self.wipe_all_but_one(rng).await}})
        } else {
            self.tally.step("recover", "from a snapshot");
            json!({"fromBackup": {"source": self.take_snapshot().await}})
        };
        let status = self.cluster.recover(&self.fresh_name(), source).await;
        assert_eq!(status.phase, "Complete", "{status:?}");
        self.old_revision = None;
        self.start_clients().await;
    }

    /// Returns the survivor. It has just answered a read, so it has every acknowledged write.
    async fn wipe_all_but_one(&self, rng: &mut Rng) -> String {
        let members = self.settle().await;
        let mut names = Vec::from_iter(members.iter().map(|(pod, _)| pod.name_any()));
        let survivor = names.remove(rng.usize(..names.len()));
        // Frozen first, or the operator would repair each loss before the next.
        for name in &names {
            self.cluster.signal(name, "STOP").await;
        }
        for name in &names {
            self.cluster.wipe(name).await;
        }
        self.cluster.phase("QuorumLost").await;
        survivor
    }
}
