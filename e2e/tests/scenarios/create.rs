use api::EtcdMember;
use e2e::{Namespace, OperatorRequests, lab, pause, until};
use kube::ResourceExt;
use serde_json::json;

async fn creates(version: &str) {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"version": version})).await;
    cluster.audit(&ledger).await;

    let status = cluster.status().await;
    assert_eq!(status.current_version, version.trim_start_matches('v'));
    assert_eq!(cluster.condition("Available").await.reason, "QuorumHealthy");
    assert_eq!(
        cluster
            .members()
            .await
            .iter()
            .filter(|member| member.spec.bootstrap)
            .count(),
        1
    );
    let mut nodes = Vec::new();
    for pod in cluster.pods().await {
        assert_eq!(
            pod.annotations()["etcd-operator.cozystack.io/initial-cluster-state"],
            "existing"
        );
        nodes.push(pod.spec.unwrap().node_name);
    }
    nodes.sort();
    nodes.dedup();
    assert_eq!(nodes.len(), 3, "members should prefer separate nodes");
    let reasons: Vec<_> = namespace
        .events()
        .await
        .into_iter()
        .map(|(reason, _)| reason)
        .collect();
    assert_eq!(
        reasons
            .iter()
            .filter(|reason| *reason == "MemberSealed")
            .count(),
        3,
        "{reasons:?}"
    );
    assert!(
        !reasons.contains(&"LearnerAdded".into()),
        "founders start together"
    );
}

#[tokio::test]
async fn creates_on_3_5() {
    creates(&lab::version("3.5")).await;
}

#[tokio::test]
async fn creates_on_3_6() {
    creates(&format!("v{}", lab::version("3.6"))).await;
}

#[tokio::test]
async fn creates_on_3_7() {
    creates(&lab::version("3.7")).await;
}

#[tokio::test]
async fn a_memory_member_that_loses_its_pod_is_replaced() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"storage": {"medium": "Memory", "size": "256Mi"}}))
        .await;
    assert!(cluster.volumes().await.is_empty());
    let leader = cluster.status().await.leader;
    let id = namespace
        .get::<EtcdMember>(&leader)
        .await
        .unwrap()
        .status
        .unwrap()
        .member_id;
    namespace.kubectl(&["delete", "pod", &leader]).await;
    cluster.replaced(&leader).await;
    cluster.audit(&ledger).await;
    assert!(!cluster.member_ids().await.contains(&id));
}

#[tokio::test]
async fn at_rest_it_neither_asks_nor_writes_nor_reconnects() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    cluster.audit(&ledger).await;
    drop(ledger);
    // The kernel's table of the operator's sockets, for those to this member's port 2379 (094B).
    let address: std::net::Ipv4Addr = cluster
        .pods()
        .await
        .remove(0)
        .status
        .unwrap()
        .pod_ip
        .unwrap()
        .parse()
        .unwrap();
    let member = format!("{:08X}:094B", u32::from_le_bytes(address.octets()));
    let sockets = async || {
        let table =
            std::fs::read_to_string(format!("/proc/{}/net/tcp", lab::operator_process().await))
                .unwrap();
        let rows = table
            .lines()
            .map(|row| row.split_whitespace().collect::<Vec<_>>());
        rows.filter(|row| row[2] == member && row[3] == "01")
            .map(|row| row[1].to_owned())
            .collect::<Vec<_>>()
    };
    let (before, mut requests) = (sockets().await, OperatorRequests::from_now(&namespace));
    pause(22).await;
    let requests = requests.since();
    assert!(requests.is_empty(), "{requests:?}");
    assert_eq!((before.len(), sockets().await), (1, before));
}

#[tokio::test]
async fn the_running_version_is_reported_and_gates_nothing() {
    lab::load_etcd_as("3.6", "3.6.990").await;
    let namespace = Namespace::create().await;
    let (cluster, _ledger) = namespace
        .running(json!({"replicas": 1, "version": "3.6.990"}))
        .await;
    let running = lab::version("3.6");
    let table = namespace.kubectl(&["get", "etcdmembers"]).await;
    assert!(
        table.contains("RUNNING") && table.contains(&running),
        "{table}"
    );
    let conditions = cluster.members().await.remove(0).status.unwrap().conditions;
    let drift = conditions
        .iter()
        .find(|condition| condition.type_ == "VersionDrifted")
        .unwrap();
    assert_eq!(
        (&*drift.status, &*drift.reason),
        ("True", "VersionMismatch")
    );

    cluster.scale(0).await;
    cluster.phase("Paused").await;
    assert_eq!(
        cluster.members().await.remove(0).status.unwrap().version,
        running
    );
}

#[tokio::test]
async fn a_founding_that_cannot_start_takes_a_corrected_spec() {
    let namespace = Namespace::create().await;
    let spec = json!({"version": "3.9.9", "progressDeadlineSeconds": 2, "storage": {"storageClassName": "missing"}});
    let cluster = namespace.apply_cluster("etcd", spec).await;
    cluster.says("Progressing", "cannot be scheduled").await;
    cluster.reason("Progressing", "BootstrapFailed").await;
    cluster
        .edit(json!({"storage": {"storageClassName": "local"}}))
        .await;
    cluster.says("Ready", "etcd:v3.9.9 cannot be pulled").await;
    cluster
        .edit(json!({"version": lab::version("3.6"), "progressDeadlineSeconds": 600}))
        .await;
    cluster.ready().await;
    cluster.audit(&e2e::Ledger::start(&cluster).await).await;
    until("the unused volumes to go", async || {
        cluster.volumes().await.len() == 3
    })
    .await;
}

#[tokio::test]
async fn a_founding_goes_on_once_its_image_can_be_pulled() {
    let namespace = Namespace::create().await;
    // A kept lab remembers the images of earlier runs.
    let version = format!("3.6.{}", fastrand::u32(100..990));
    let cluster = namespace
        .apply_cluster("etcd", json!({"version": version}))
        .await;
    cluster.says("Ready", "pull").await;
    let volumes = cluster.volume_uids().await;
    lab::load_etcd_as("3.6", &version).await;
    cluster.ready().await;
    cluster.audit(&e2e::Ledger::start(&cluster).await).await;
    assert_eq!(cluster.volume_uids().await, volumes);
    let notes = namespace.notes("PodDeleted").await;
    assert!(
        notes.iter().any(|note| note.contains("first start failed")),
        "{notes:?}"
    );
}
