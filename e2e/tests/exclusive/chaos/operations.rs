//! What a user asks of the operator. Most operations begin on a cluster that is still hurt, and
//! the run waits for each to finish.

use std::pin::pin;

use e2e::{lab, until};
use etcd_client::CompactionOptions;
use fastrand::Rng;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::MINORS;
use super::deck::Card;
use super::run::{Run, sleep_millis};

impl Run<'_> {
    /// Waits for an operation, and every other time strikes a member while it is under way.
    pub async fn disturb<T>(&self, rng: &mut Rng, operation: impl Future<Output = T>) -> T {
        let mut operation = pin!(operation);
        if rng.bool() {
            return operation.await;
        }
        tokio::select! {
            outcome = &mut operation => return outcome,
            () = sleep_millis(rng, 200..4000) => {}
        }
        let before = self.tally.steps();
        match rng.u8(..6) {
            0 => self.kill_etcd_twice(rng).await,
            1 => self.delete_pod(rng).await,
            _ => self.kill_etcd(rng).await,
        }
        if self.tally.steps() > before {
            self.tally.count_fault_during_operation();
        }
        operation.await
    }

    async fn edit(&self, rng: &mut Rng, spec: Value) {
        self.cluster.edit(spec).await;
        self.disturb(rng, self.settle()).await;
    }

    /// A name for an object, which no other step uses.
    pub fn fresh_name(&self) -> String {
        format!("step-{}", self.tally.steps())
    }

    pub async fn scale(&self, rng: &mut Rng) {
        let from = self.replicas().await;
        let sizes = Vec::from_iter([1, 2, 3, 3, 3, 4, 5].into_iter().filter(|it| *it != from));
        let to = rng.choice(sizes).unwrap();
        self.write_mebibytes().await;
        self.tally.step("scale", &format!("from {from} to {to}"));
        self.edit(rng, json!({"replicas": to})).await;
    }

    pub async fn replace(&self, rng: &mut Rng) {
        self.write_mebibytes().await;
        let member = rng.choice(self.settle().await).unwrap().0.name_any();
        self.tally.step("replace", &member);
        let delete = ["delete", "etcdmember", &member, "--wait=false"];
        self.cluster.namespace.kubectl(&delete).await;
        self.disturb(rng, self.cluster.replaced(&member)).await;
    }

    pub async fn roll(&self, rng: &mut Rng) {
        self.tally.step("roll", "");
        self.edit(rng, json!({"restartedAt": self.fresh_name()}))
            .await;
    }

    async fn is_at_home_version(&self) -> bool {
        self.spec().await["version"] == lab::version(self.tally.minor)
    }

    pub async fn visit_neighbour_version(&mut self, rng: &mut Rng) {
        if !self.is_at_home_version().await {
            return self.deck.play_soon(Card::VisitNeighbourVersion, rng);
        }
        let home = MINORS.iter().position(|it| *it == self.tally.minor);
        let neighbours = (0..MINORS.len()).filter(|it| it.abs_diff(home.unwrap()) == 1);
        let neighbour = rng.choice(Vec::from_iter(neighbours)).unwrap();
        self.deck.play_soon(Card::ReturnToHomeVersion, rng);
        self.change_version(rng, MINORS[neighbour]).await;
    }

    pub async fn return_to_home_version(&self, rng: &mut Rng) {
        if !self.is_at_home_version().await {
            self.change_version(rng, self.tally.minor).await;
        }
    }

    async fn change_version(&self, rng: &mut Rng, minor: &str) {
        let spec = self.spec().await;
        let (from, to) = (spec["version"].as_str().unwrap(), lab::version(minor));
        let kind = if *to > *from { "upgrade" } else { "downgrade" };
        self.tally.step(kind, &format!("from {from} to {to}"));
        self.edit(rng, json!({"version": to})).await;
        assert_eq!(self.cluster.status().await.current_version, to);
    }

    async fn options(&self) -> Value {
        self.spec().await["options"].take()
    }

    /// A snapshotCount other than the present one. Null is etcd's default.
    async fn other_snapshot_count(&self, rng: &mut Rng) -> Value {
        let present = self.options().await["snapshotCount"].clone();
        let mut counts = vec![Value::Null, json!(300), json!(2000), json!(30_000)];
        counts.retain(|count| *count != present);
        rng.choice(counts).unwrap()
    }

    pub async fn set_snapshot_count(&self, rng: &mut Rng) {
        let count = self.other_snapshot_count(rng).await;
        self.tally.step("set snapshotCount", &format!("to {count}"));
        self.edit(rng, json!({"options": {"snapshotCount": count}}))
            .await;
    }

    /// Takes an edit back while it rolls. etcd does not start with the unknown flag.
    pub async fn edit_and_revert(&self, rng: &mut Rng) {
        let edit = match rng.u8(..3) {
            0 => json!({"extraFlags": {"no-such-flag": 1}}),
            _ => json!({"snapshotCount": self.other_snapshot_count(rng).await}),
        };
        let count = self.options().await["snapshotCount"].clone();
        let revert = json!({"snapshotCount": count, "extraFlags": {"no-such-flag": null}});
        self.settle().await;
        self.tally.step("edit and revert", &edit.to_string());
        self.cluster.edit(json!({"options": edit})).await;
        sleep_millis(rng, 1000..5000).await;
        self.edit(rng, json!({"options": revert})).await;
    }

    pub async fn pause_and_resume(&self, rng: &mut Rng) {
        let replicas = self.replicas().await.min(3);
        self.write_mebibytes().await;
        self.tally.step("pause", "");
        self.cluster.edit(json!({"replicas": 0})).await;
        self.disturb(rng, self.cluster.phase("Paused")).await;
        self.tally.step("resume", &format!("with {replicas}"));
        self.edit(rng, json!({"replicas": replicas})).await;
    }

    /// A new name in the server's certificate has it issued again, with no restart.
    pub async fn renew_certificate(&self, rng: &mut Rng) {
        self.tally.step("renew certificate", "");
        let name = format!("{}.test", self.fresh_name());
        let client = json!({"managed": {"extraNames": [name]}});
        self.edit(rng, json!({"tls": {"client": client}})).await;
    }

    async fn peer_authorities(&self) -> Vec<String> {
        let peer = self.cluster.status().await.tls.and_then(|it| it.peer);
        let authorities = peer.into_iter().flat_map(|it| it.authorities);
        authorities.map(|it| it.sha256).collect()
    }

    pub async fn replace_peer_ca(&self, rng: &mut Rng) {
        let old = self.peer_authorities().await;
        self.tally.step("replace peer CA", "");
        let delete = ["delete", "secret", "etcd-peer-ca"];
        self.cluster.namespace.kubectl(&delete).await;
        let replaced = until("the old peer CA to go", async || {
            let trusted = self.peer_authorities().await;
            trusted.len() == 1 && !old.contains(&trusted[0])
        });
        self.disturb(rng, replaced).await;
        self.settle().await;
    }

    pub async fn defragment(&mut self) {
        let _steady = self.lab.hold_steady().await;
        let (_, mut client) = self.settle().await.remove(0);
        self.tally.step("defragment", "");
        let reply = client.get("any", None).await.unwrap();
        let now = reply.header().unwrap().revision();
        // Not up to now, which would take events from a watch that is a little behind.
        if let Some(old) = self.old_revision.replace(now).filter(|old| *old < now) {
            let physical = CompactionOptions::new().with_physical();
            client.compact(old, Some(physical)).await.unwrap();
        }
        let (name, spec) = (self.fresh_name(), json!({"rule": {"all": true}}));
        let status = self.cluster.defragment(&name, spec).await;
        assert_eq!(status.phase, "Complete", "{status:?}");
    }

    pub async fn change_root_password(&self, rng: &mut Rng) {
        self.tally.step("change root password", "");
        self.cluster.namespace.auth(&rng.u64(..).to_string()).await;
    }

    pub async fn change_compression(&self) {
        let spec = self.spec().await;
        let is_compressed = spec["backup"]["compression"] == "zstd";
        let compression = if is_compressed { "none" } else { "zstd" };
        self.tally
            .step("change compression", &format!("to {compression}"));
        self.cluster
            .edit(json!({"backup": {"compression": compression}}))
            .await;
    }
}
