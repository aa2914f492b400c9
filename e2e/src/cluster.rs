//! One EtcdCluster, as its user sees it.

use api::{
    EtcdCluster, EtcdClusterStatus, EtcdMember, EtcdRecovery, EtcdRecoveryStatus, EtcdSnapshot,
    EtcdSnapshotStatus, Identity,
};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::{API_VERSION, Ledger, Namespace, eventually, lab, until};

pub struct Cluster<'a> {
    pub namespace: &'a Namespace,
    pub name: String,
    pub manifest: Value,
}

impl Namespace {
    /// A cluster that is not applied yet. Its version defaults to 3.6.
    pub fn cluster(&self, name: &str, mut spec: Value) -> Cluster<'_> {
        if spec["version"].is_null() {
            spec["version"] = lab::version("3.6").into();
        }
        let manifest = json!({"apiVersion": API_VERSION, "kind": "EtcdCluster", "metadata": {"name": name}, "spec": spec});
        Cluster {
            namespace: self,
            name: name.into(),
            manifest,
        }
    }

    pub async fn apply_cluster(&self, name: &str, spec: Value) -> Cluster<'_> {
        let cluster = self.cluster(name, spec);
        self.apply(&cluster.manifest).await;
        cluster
    }

    /// How most scenarios begin: a Ready cluster, with a ledger writing to it.
    pub async fn running(&self, spec: Value) -> (Cluster<'_>, Ledger) {
        let cluster = self.apply_cluster("etcd", spec).await;
        cluster.ready().await;
        let ledger = Ledger::start(&cluster).await;
        (cluster, ledger)
    }

    pub async fn finished_recovery(&self, name: &str) -> EtcdRecoveryStatus {
        eventually("the recovery to finish", async || {
            self.get::<EtcdRecovery>(name)
                .await
                .filter(EtcdRecovery::is_finished)?
                .status
        })
        .await
    }

    /// Waits until the snapshot is finished, one way or the other.
    pub async fn finished_snapshot(&self, name: &str) -> EtcdSnapshotStatus {
        eventually("the snapshot to finish", async || {
            self.get::<EtcdSnapshot>(name)
                .await
                .filter(EtcdSnapshot::is_finished)?
                .status
        })
        .await
    }
}

impl Cluster<'_> {
    pub fn selector(&self) -> String {
        format!(
            "etcd-operator.cozystack.io/cluster={},app.kubernetes.io/name=etcd",
            self.name
        )
    }

    /// The status, once it describes the current spec.
    pub async fn status(&self) -> EtcdClusterStatus {
        eventually("a current status", async || {
            let cluster = self.namespace.get::<EtcdCluster>(&self.name).await?;
            cluster
                .status
                .filter(|status| Some(status.observed_generation) == cluster.metadata.generation)
        })
        .await
    }

    pub async fn condition(&self, kind: &str) -> Condition {
        eventually(&format!("the condition {kind}"), async || {
            self.status()
                .await
                .conditions
                .into_iter()
                .find(|it| it.type_ == kind)
        })
        .await
    }

    /// Waits for a condition to have this reason, and returns its message.
    pub async fn reason(&self, kind: &str, reason: &str) -> String {
        let what = format!("{kind} to say {reason}");
        eventually(&what, async || {
            Some(self.condition(kind).await).filter(|it| it.reason == reason)
        })
        .await
        .message
    }

    /// Waits for a condition's message to hold this text.
    pub async fn says(&self, kind: &str, text: &str) -> Condition {
        eventually(&format!("{kind} to say {text:?}"), async || {
            Some(self.condition(kind).await).filter(|it| it.message.contains(text))
        })
        .await
    }

    pub async fn phase(&self, phase: &str) -> EtcdClusterStatus {
        eventually(&format!("phase {phase}"), async || {
            Some(self.status().await).filter(|status| status.phase == phase)
        })
        .await
    }

    pub async fn ready(&self) -> EtcdClusterStatus {
        self.phase("Running").await
    }

    /// As `ready`, with the usual patience for each new Pod, and for each 20,000 entries that the
    /// operator commits first.
    pub async fn ready_after_flush(&self) {
        // Through the Service, since any one member may be about to leave.
        let index = async || {
            let address = self.service_address().await?;
            let mut client = self.access().await.connect(&address).await.ok()?;
            Some(client.status().await.ok()?.raft_index())
        };
        let began = std::time::Instant::now();
        while self.status().await.phase != "Running" {
            assert!(
                began.elapsed() < 8 * crate::PATIENCE,
                "the Pods keep changing"
            );
            let (mut goal, pods) = (None, self.pod_uids().await);
            until("the flush to go on, or phase Running", async || {
                let now = index().await;
                goal = goal.or(now.map(|it| it + 20_000));
                self.status().await.phase == "Running"
                    || self.pod_uids().await != pods
                    || now.zip(goal).is_some_and(|(now, goal)| now >= goal)
            })
            .await;
        }
    }

    pub async fn edit(&self, spec: Value) {
        let (api, patch) = (
            self.namespace.api::<EtcdCluster>(),
            Patch::Merge(json!({"spec": spec})),
        );
        api.patch(&self.name, &PatchParams::default(), &patch)
            .await
            .unwrap();
    }

    /// The same as `edit`, for a change that the tests' own access must follow.
    pub async fn set_tls(&mut self, tls: Value) {
        self.edit(json!({"tls": tls})).await;
        self.ready_after_flush().await;
        let stored = self.namespace.get::<EtcdCluster>(&self.name).await.unwrap();
        self.manifest["spec"]["tls"] = json!(stored.spec.tls);
    }

    pub async fn scale(&self, replicas: usize) {
        self.namespace
            .kubectl(&[
                "scale",
                "etcdcluster",
                &self.name,
                &format!("--replicas={replicas}"),
            ])
            .await;
    }

    pub async fn members(&self) -> Vec<EtcdMember> {
        self.namespace.list(&self.selector()).await
    }

    pub async fn member_names(&self) -> Vec<String> {
        self.members()
            .await
            .iter()
            .map(ResourceExt::name_any)
            .collect()
    }

    pub async fn member_ids(&self) -> Vec<String> {
        self.members()
            .await
            .into_iter()
            .map(|member| member.status.unwrap_or_default().member_id)
            .collect()
    }

    pub async fn followers(&self) -> Vec<String> {
        let leader = self.status().await.leader;
        self.member_names()
            .await
            .into_iter()
            .filter(|name| *name != leader)
            .collect()
    }

    pub async fn pods(&self) -> Vec<Pod> {
        self.namespace.list(&self.selector()).await
    }

    pub async fn pod_uids(&self) -> Vec<String> {
        self.pods()
            .await
            .iter()
            .filter_map(ResourceExt::uid)
            .collect()
    }

    pub async fn volumes(&self) -> Vec<PersistentVolumeClaim> {
        self.namespace.list(&self.selector()).await
    }

    pub async fn volume_uids(&self) -> Vec<String> {
        let lasting = self
            .volumes()
            .await
            .into_iter()
            .filter(|it| it.metadata.deletion_timestamp.is_none());
        lasting.filter_map(|volume| volume.uid()).collect()
    }

    pub async fn service_address(&self) -> Option<String> {
        self.namespace
            .get::<Service>(&format!("{}-client", self.name))
            .await?
            .spec?
            .cluster_ip
    }

    pub async fn address(&self, member: &str) -> String {
        eventually("the Pod's address", async || {
            self.namespace.get::<Pod>(member).await?.status?.pod_ip
        })
        .await
    }

    /// A connection to one member, past the Service.
    pub async fn dial(&self, member: &str) -> etcd_client::Client {
        eventually("a login", async || {
            self.access()
                .await
                .connect(&self.address(member).await)
                .await
                .ok()
        })
        .await
    }

    /// Deletes a member's EtcdMember, and waits for its successor.
    pub async fn replace(&self, member: &str) {
        self.namespace
            .kubectl(&["delete", "etcdmember", member])
            .await;
        self.replaced(member).await;
    }

    /// Asks for a recovery of the cluster as it is now, and waits until that is finished.
    pub async fn recover(&self, name: &str, source: Value) -> EtcdRecoveryStatus {
        self.request_recovery(name, source).await;
        self.namespace.finished_recovery(name).await
    }

    pub async fn request_recovery(&self, name: &str, mut spec: Value) {
        spec["clusterRef"] = json!({"name": self.name});
        if spec["clusterID"].is_null() {
            spec["clusterID"] = self.status().await.cluster_id.into();
        }
        self.namespace.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdRecovery", "metadata": {"name": name}, "spec": spec})).await;
    }

    /// Makes a member the leader, behind the operator's back.
    pub async fn crown(&self, member: &str) {
        let id = self
            .namespace
            .get::<EtcdMember>(member)
            .await
            .unwrap()
            .status
            .unwrap()
            .member_id;
        let mut leader = self.dial(&self.status().await.leader).await;
        leader
            .move_leader(u64::from_str_radix(&id, 16).unwrap())
            .await
            .unwrap();
        eventually("the new leader to show", async || {
            (self.status().await.leader == member).then_some(())
        })
        .await;
    }

    /// The members' names, oldest first.
    pub async fn by_age(&self) -> Vec<String> {
        let mut members = self.members().await;
        members.sort_by_key(|it| {
            Identity::parse(&it.annotations()[api::names::IDENTITY_ANNOTATION])
                .unwrap()
                .ordinal
        });
        members.iter().map(ResourceExt::name_any).collect()
    }

    /// The reasons of the Events that say the cluster was Degraded or without quorum.
    pub async fn alarms(&self) -> Vec<String> {
        let reasons = self
            .namespace
            .events()
            .await
            .into_iter()
            .map(|(reason, _)| reason);
        reasons
            .filter(|it| {
                ["MembersUnhealthy", "QuorumLost", "ClusterUnreachable"].contains(&it.as_str())
            })
            .collect()
    }

    /// Each member's version, as it says itself.
    pub async fn versions(&self) -> Vec<String> {
        let mut versions = Vec::new();
        for member in self.member_names().await {
            versions.push(
                self.dial(&member)
                    .await
                    .status()
                    .await
                    .unwrap()
                    .version()
                    .into(),
            );
        }
        versions
    }

    /// Writes this much, to many keys or to one, until etcd refuses.
    pub async fn fill(&self, mebibytes: usize, distinct: bool) -> Result<i64, etcd_client::Error> {
        let (mut client, mut revision) = (self.dial(&self.status().await.leader).await, 0);
        for number in 0..mebibytes * 8 {
            // Values under a page leave no holes in the file.
            let put = |index| {
                etcd_client::TxnOp::put(
                    format!("bulk/{}/{index}", if distinct { number } else { 0 }),
                    vec![b'x'; 1 << 10],
                    None,
                )
            };
            let puts = etcd_client::Txn::new().and_then(Vec::from_iter((0..128).map(put)));
            revision = client.txn(puts).await?.header().unwrap().revision();
        }
        Ok(revision)
    }

    /// Leaves that much in each database for a defragmentation to give back.
    pub async fn bloat(&self, mebibytes: usize) {
        let revision = self.fill(mebibytes, false).await.unwrap();
        let mut client = self.dial(&self.status().await.leader).await;
        // A large compaction outlasts a call. A later call is refused only once it has ended.
        until("the compaction to end", async || {
            let physical = etcd_client::CompactionOptions::new().with_physical();
            let answer = client.compact(revision, Some(physical)).await;
            answer
                .err()
                .is_none_or(|it| it.to_string().contains("has been compacted"))
        })
        .await;
    }

    pub async fn defragment(&self, name: &str, mut spec: Value) -> api::EtcdDefragStatus {
        spec["clusterRef"] = json!({"name": self.name});
        self.namespace.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdDefrag", "metadata": {"name": name}, "spec": spec})).await;
        eventually("the defragmentation to finish", async || {
            self.namespace
                .get::<api::EtcdDefrag>(name)
                .await
                .filter(api::EtcdDefrag::is_finished)?
                .status
        })
        .await
    }

    pub async fn restarts(&self) -> i32 {
        let pods = self.pods().await.into_iter();
        pods.flat_map(|pod| pod.status.unwrap().container_statuses.unwrap_or_default())
            .map(|it| it.restart_count)
            .sum()
    }

    pub async fn request_snapshot(&self, name: &str, destination: Value) {
        let spec = json!({"clusterRef": {"name": self.name}, "destination": destination});
        self.namespace.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdSnapshot", "metadata": {"name": name}, "spec": spec})).await;
    }

    pub async fn snapshot(&self, name: &str, destination: Value) -> EtcdSnapshotStatus {
        self.request_snapshot(name, destination).await;
        self.namespace.finished_snapshot(name).await
    }
}
