//! Volumes that fill up. The lab's volumes have no real size, so these tests put a tmpfs over each.

use e2e::{Cluster, Namespace, lab, until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

struct SmallVolume {
    /// A process with the mounts of the member's node.
    on_node: String,
    folder: String,
}

impl SmallVolume {
    async fn of(cluster: &Cluster<'_>, member: &str) -> Self {
        let etcd = lab::process(cluster.namespace.get::<Pod>(member).await.unwrap());
        let parent = lab::run("ps", &["-o", "ppid=", "-p", &etcd]).await;
        let volume = Self {
            on_node: parent.trim().into(),
            folder: cluster.disk(member).await.display().to_string(),
        };
        // The shell's working directory stays the folder underneath.
        let script = r#"cd "$0" && mount -t tmpfs -o size=200m tmpfs "$0" && cp -a . "$0""#;
        cluster
            .harm(member, async |_| volume.run(script).await)
            .await;
        until("the member to restart", async || {
            let pod = cluster.namespace.get::<Pod>(member).await.unwrap();
            let etcd = pod.status.unwrap().container_statuses.unwrap().remove(0);
            etcd.restart_count > 0 && etcd.ready
        })
        .await;
        cluster.ready().await;
        volume
    }

    async fn run(&self, script: &str) {
        let args = [
            "--mount",
            "--target",
            &self.on_node,
            "sh",
            "-c",
            script,
            &self.folder,
        ];
        lab::run("nsenter", &args).await;
    }

    async fn fill(&self) {
        self.run(r#"! cat /dev/zero >"$0/ballast""#).await;
    }
}

#[tokio::test]
#[ignore = "long"]
async fn a_full_volume_is_foretold_and_named_and_costs_no_member() {
    let namespace = Namespace::create().await;
    // A raft snapshot on a full disk ends in a stack trace that does not name the cause.
    let spec = json!({"storage": {"size": "200Mi"}, "options": {"snapshotCount": 50, "autoCompactionRetention": "0"}});
    let (cluster, ledger) = namespace.running(spec).await;
    let (members, ids) = (cluster.member_names().await, cluster.member_ids().await);
    let mut volumes = Vec::new();
    for member in &members {
        volumes.push(SmallVolume::of(&cluster, member).await);
    }
    cluster.reason("SpaceAvailable", "WithinQuota").await;
    cluster.fill(20, true).await.unwrap();
    let warning = cluster.reason("SpaceAvailable", "QuotaExceedsVolume").await;
    assert!(warning.contains("raise spec.storage.size"), "{warning}");
    assert_eq!(cluster.status().await.phase, "Running");

    volumes[0].fill().await;
    until("repeated crashes", async || cluster.restarts().await >= 6).await;
    let said = cluster.says("Degraded", "no space left").await.message;
    assert!(said.contains("spec.storage.size"), "{said}");
    volumes[1].fill().await;
    volumes[2].fill().await;
    let said = cluster.says("Available", "no data is lost").await.message;
    assert!(!said.contains("EtcdRecovery"), "{said}");

    cluster.edit(json!({"storage": {"size": "1Gi"}})).await;
    until("the claims to grow", async || {
        namespace.notes("VolumeGrowing").await.len() == 3
    })
    .await;
    for volume in &volumes {
        volume.run(r#"mount -o remount,size=1g "$0""#).await;
    }
    cluster.audit(&ledger).await;
    assert_eq!(cluster.member_ids().await, ids);
}

async fn sizes(cluster: &Cluster<'_>) -> Vec<String> {
    let claims = cluster.volumes().await.into_iter();
    let sizes = claims.filter_map(|it| Some(it.status?.capacity?.remove("storage")?.0));
    sizes.collect()
}

#[tokio::test]
async fn volumes_grow_ahead_of_need_up_to_their_limit() {
    let namespace = Namespace::create().await;
    let spec = json!({"replicas": 1, "storage": {"size": "600Mi", "growUpTo": "1Gi"}});
    let (cluster, ledger) = namespace.running(spec).await;
    let pods = cluster.pod_uids().await;
    assert_eq!(sizes(&cluster).await, ["600Mi"]);
    cluster.fill(20, true).await.unwrap();
    until("the volume to grow", async || {
        sizes(&cluster).await == ["1Gi"]
    })
    .await;
    assert_eq!(cluster.pod_uids().await, pods);

    cluster.replace(&cluster.member_names().await[0]).await;
    cluster.edit(json!({"storage": {"growUpTo": "10Gi"}})).await;
    cluster.audit(&ledger).await;
    assert_eq!(sizes(&cluster).await, ["1Gi"]);
    let mut client = cluster.dial(&cluster.status().await.leader).await;
    assert_eq!(client.status().await.unwrap().db_size_quota(), 4 << 30);
}
