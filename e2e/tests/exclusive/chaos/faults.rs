//! Faults. They overlap freely, except that a disk is wiped only while every member serves.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use e2e::{eventually, lab};
use fastrand::Rng;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::ResourceExt;
use kube::api::DeleteParams;
use serde_json::json;
use tokio::sync::{RwLock, RwLockReadGuard};
use tokio::time::timeout;

use super::deck::Card;
use super::run::{Run, sleep_millis};

/// The nodes and the operator, which all the runs share. Their faults come one at a time, and
/// leave every disk intact.
#[derive(Default)]
pub struct SharedLab {
    lock: RwLock<()>,
    faults: AtomicUsize,
}

impl SharedLab {
    /// Keeps faults of the whole lab away from a step that may rightly fail under them.
    pub async fn hold_steady(&self) -> RwLockReadGuard<'_, ()> {
        self.lock.read().await
    }

    pub fn faults(&self) -> usize {
        self.faults.load(Ordering::SeqCst)
    }
}

fn running_container(pod: &Pod) -> Option<&ContainerStatus> {
    let container = pod.status.as_ref()?.container_statuses.as_ref()?.first()?;
    container.state.as_ref()?.running.as_ref()?;
    pod.metadata
        .deletion_timestamp
        .is_none()
        .then_some(container)
}

/// The kubelet restarts a container at once only the first time. Its pauses then double.
fn restarts_at_once(pod: &Pod) -> bool {
    running_container(pod).is_some_and(|it| it.restart_count == 0)
}

impl Run<'_> {
    async fn pick_pod(&self, rng: &mut Rng, suits: impl Fn(&Pod) -> bool) -> Option<Pod> {
        let mut pods = self.cluster.pods().await;
        pods.retain(suits);
        rng.choice(pods)
    }

    /// Returns false if the Pod was gone already.
    pub async fn delete(&self, pod: &Pod) -> bool {
        let (pods, name) = (self.cluster.namespace.api::<Pod>(), pod.name_any());
        pods.delete(&name, &DeleteParams::default()).await.is_ok()
    }

    pub async fn delete_pod(&self, rng: &mut Rng) {
        let is_staying = |pod: &Pod| pod.metadata.deletion_timestamp.is_none();
        if let Some(pod) = self.pick_pod(rng, is_staying).await
            && self.delete(&pod).await
        {
            self.tally.step("delete Pod", &pod.name_any());
        }
    }

    async fn kill_one(&self, rng: &mut Rng) -> Option<Pod> {
        let pod = self.pick_pod(rng, restarts_at_once).await?;
        lab::signal(&pod, "KILL").await.ok()?;
        self.tally
            .step("kill etcd", &format!("in {}", pod.name_any()));
        Some(pod)
    }

    /// Where every container has been restarted before, a new Pod makes room for the next kill.
    pub async fn kill_etcd(&self, rng: &mut Rng) {
        if self.kill_one(rng).await.is_none() {
            self.delete_pod(rng).await;
        }
    }

    /// What one start writes to the disk may do harm only at the next.
    pub async fn kill_etcd_twice(&self, rng: &mut Rng) {
        let Some(name) = self.kill_one(rng).await.map(|pod| pod.name_any()) else {
            return;
        };
        let restarted = eventually("the restart", async || {
            let pod = self.cluster.namespace.get::<Pod>(&name).await?;
            (running_container(&pod)?.restart_count > 0).then_some(pod)
        });
        // The operator may have taken the Pod away meanwhile.
        if let Ok(pod) = timeout(Duration::from_secs(5), restarted).await {
            sleep_millis(rng, 0..1500).await;
            if lab::signal(&pod, "KILL").await.is_ok() {
                self.tally.step("kill etcd again", &format!("in {name}"));
            }
        }
    }

    /// A leader that wakes up deposed is the likeliest source of a stale read.
    pub async fn freeze_etcd(&self, rng: &mut Rng) {
        let is_running = |pod: &Pod| running_container(pod).is_some();
        if let Some(pod) = self.pick_pod(rng, is_running).await
            && lab::signal(&pod, "STOP").await.is_ok()
        {
            self.tally
                .step("freeze etcd", &format!("in {}", pod.name_any()));
            sleep_millis(rng, 200..2500).await;
            // The container may have ended meanwhile, with its node.
            _ = lab::signal(&pod, "CONT").await;
        }
    }

    /// Only the operator can end this.
    pub async fn hang_etcd(&self, rng: &mut Rng) {
        let _steady = self.lab.hold_steady().await;
        let member = rng.choice(self.settle().await).unwrap().0.name_any();
        // A process that hangs before it has served for a moment passes for one that is starting.
        e2e::pause(2).await;
        let pod = self.cluster.namespace.get::<Pod>(&member).await.unwrap();
        self.cluster.signal(&member, "STOP").await;
        self.tally.step("hang etcd", &format!("in {member}"));
        eventually("a new Pod", async || {
            self.cluster
                .namespace
                .get::<Pod>(&member)
                .await
                .filter(|it| it.uid() != pod.uid())
        })
        .await;
    }

    pub async fn ask_for_no_node(&self, rng: &mut Rng) {
        self.tally.step("ask for no node", "");
        let template = json!({"spec": {"nodeSelector": {"no": "node"}}});
        self.cluster.edit(json!({"podTemplate": template})).await;
        sleep_millis(rng, 500..8000).await;
        self.cluster.edit(json!({"podTemplate": null})).await;
    }

    pub async fn wipe_disk(&self, rng: &mut Rng) {
        if self.replicas().await < 3 {
            return;
        }
        self.write_mebibytes().await;
        let _steady = self.lab.hold_steady().await;
        let member = rng.choice(self.settle().await).unwrap().0.name_any();
        self.cluster.wipe(&member).await;
        self.tally.step("wipe disk", &format!("of {member}"));
    }

    pub async fn kill_change_log(&self) {
        if let Some(pod) = self.cluster.namespace.get::<Pod>("etcd-change-log").await
            && restarts_at_once(&pod)
            && lab::signal(&pod, "KILL").await.is_ok()
        {
            self.tally.step("kill change log", "");
        }
    }

    pub async fn strike_lab(&mut self, card: Card, rng: &mut Rng) {
        let Ok(_alone) = self.lab.lock.try_write() else {
            return self.deck.play_soon(card, rng);
        };
        self.lab.faults.fetch_add(1, Ordering::SeqCst);
        let node = rng.u8(1..=3).to_string();
        match card {
            Card::CutNode => {
                self.tally.step("cut node", &node);
                lab::control(&["cut", &node]).await;
                sleep_millis(rng, 500..6000).await;
                lab::control(&["mend", &node]).await;
            }
            Card::SeverNodes => {
                let other = if node == "1" { "2" } else { "1" };
                self.tally
                    .step("sever nodes", &format!("{node} and {other}"));
                lab::control(&["sever", &node, other]).await;
                sleep_millis(rng, 2000..30_000).await;
                lab::control(&["up"]).await;
            }
            Card::CordonNode => {
                self.tally.step("cordon node", &node);
                lab::run("kubectl", &["cordon", &format!("node{node}")]).await;
                sleep_millis(rng, 500..6000).await;
                lab::run("kubectl", &["uncordon", &format!("node{node}")]).await;
            }
            Card::CrashNode => {
                self.tally.step("crash node", &node);
                lab::control(&["crash", &node]).await;
                lab::control(&["up"]).await;
            }
            _ => {
                self.tally.step("kill operator", "");
                lab::kill_operator().await;
                // Its successor starts without the kubelet's back-off, and must wait for the lease.
                let namespace = format!("--namespace={}", lab::OPERATOR_NAMESPACE);
                let delete = ["delete", "pod", &namespace, "--all", "--wait=false"];
                lab::run("kubectl", &delete).await;
            }
        }
    }
}
