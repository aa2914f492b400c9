//! Taking over from the Go operator. Ours is stopped while the fixtures are laid out.

mod fixture;

use api::{EtcdCluster, EtcdDefrag};
use e2e::{API_VERSION, Bucket, Cluster, Ledger, Namespace, lab, until};
use serde_json::json;

use self::fixture::{Fixture, Layout, create, pod_security, set_status};

const THREE: &[&str] = &["etcd-b2x4z", "etcd-k7m9q", "etcd-w5t6v"];

#[derive(Debug, PartialEq)]
struct Marks {
    id: String,
    member_ids: Vec<String>,
    pods: Vec<String>,
    volumes: Vec<String>,
}

async fn marks(cluster: &Cluster<'_>) -> Marks {
    let object = cluster.namespace.get::<EtcdCluster>("etcd").await.unwrap();
    let mut member_ids = cluster.member_ids().await;
    member_ids.retain(|id| !id.is_empty());
    Marks {
        id: object.status.unwrap().cluster_id,
        member_ids,
        pods: cluster.pod_uids().await,
        volumes: cluster.volume_uids().await,
    }
}

/// Nothing has changed for etcd or its clients, and the volumes no longer go with anything.
async fn is_undisturbed(cluster: &Cluster<'_>, ledger: &Ledger, before: &Marks) {
    cluster.ready().await;
    until("leftovers to go", async || {
        cluster.members().await.len() == before.member_ids.len()
    })
    .await;
    ledger.advance().await;
    assert_eq!(
        (&marks(cluster).await, cluster.restarts().await),
        (before, 0)
    );
    assert_eq!(
        (cluster.alarms().await, ledger.failures()),
        (vec![], vec![])
    );
    assert!(cluster.namespace.notes("DeadlineExceeded").await.is_empty());
    assert!(cluster.volumes().await.iter().all(|it| {
        it.metadata
            .owner_references
            .iter()
            .flatten()
            .next()
            .is_none()
    }));
    let unsealed = cluster.reason("MembersSealed", "AdoptedPodsUnsealed").await;
    assert!(
        cluster
            .member_names()
            .await
            .iter()
            .all(|name| unsealed.contains(name))
    );
}

async fn scales_rolls_and_snapshots(cluster: &Cluster<'_>, ledger: &Ledger, replicas: usize) {
    let before = marks(cluster).await;
    cluster.scale(replicas).await;
    cluster.ready().await;
    let scaled = cluster.pod_uids().await;
    assert!(
        before.pods.iter().all(|it| scaled.contains(it)),
        "scaling restarted a member"
    );

    cluster.edit(json!({"restartedAt": "now"})).await;
    cluster.audit(ledger).await;
    cluster.reason("MembersSealed", "Sealed").await;
    let after = marks(cluster).await;
    assert!(after.id == before.id && after.pods.iter().all(|it| !scaled.contains(it)));
    assert!(
        before
            .member_ids
            .iter()
            .all(|it| after.member_ids.contains(it)),
        "a member was replaced"
    );

    let bucket = Bucket::create(cluster.namespace).await;
    assert_eq!(
        cluster.snapshot("after", bucket.at("")).await.phase,
        "Complete"
    );
}

/// A Job that reports as the Go operator's does, once ours has started.
async fn start_job(namespace: &Namespace) {
    lab::control(&[
        "image",
        "lab.invalid/shell:1",
        "/bin/sh:/bin/sh",
        "/bin/sleep:/bin/sleep",
    ])
    .await;
    let spec =
        json!({"clusterRef": {"name": "etcd"}, "destination": {"pvc": {"claimName": "backups"}}});
    let owner = create(namespace, &json!({"apiVersion": API_VERSION, "kind": "EtcdSnapshot", "metadata": {"name": "running"}, "spec": spec})).await;
    set_status(
        namespace,
        "etcdsnapshot/running",
        json!({"phase": "Started"}),
    )
    .await;
    let (labels, (of_pod, of_container)) = (
        json!({"etcd-operator.cozystack.io/cluster": "etcd"}),
        pod_security(),
    );
    let script = r#"sleep 20; echo 'snapshot uploaded: uri="file:///snapshot/data/running.db" size=42 sha256=ab'"#;
    let container = json!({"name": "snapshot-agent", "image": "lab.invalid/shell:1", "command": ["/bin/sh", "-c", script], "securityContext": of_container});
    // The Go operator's client Service selects this Pod too, and would send the ledger to it.
    let never = json!([{"conditionType": "example.com/never"}]);
    create(namespace, &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "running-snapshot", "labels": labels, "ownerReferences": [owner]},
        "spec": {"template": {"metadata": {"labels": labels}, "spec": {"restartPolicy": "Never", "readinessGates": never, "securityContext": of_pod, "containers": [container]}}}})).await;
}

#[tokio::test]
async fn a_lagging_and_a_secured_cluster_carry_on() {
    lab::reset().await;
    lab::stop_operator().await;
    let (one, other) = (Namespace::create().await, Namespace::create().await);
    let ((lagging, first), (secured, second)) = tokio::join!(
        Fixture::lay_out(&one, Layout::Plain, THREE, "3.5"),
        Fixture::lay_out(&other, Layout::Secured, THREE, "3.6")
    );
    lagging.create_member("etcd-zzzzz", "").await;
    for name in ["monday", "tuesday"] {
        let spec = json!({"clusterRef": {"name": "etcd"}, "rule": {"all": true}});
        one.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdDefrag", "metadata": {"name": name}, "spec": spec})).await;
    }
    start_job(&one).await;
    let (lagging, secured) = (&lagging.cluster, &secured.cluster);
    let before = (marks(lagging).await, marks(secured).await);
    lab::install_operator(&[]).await;

    let of_lagging = async {
        is_undisturbed(lagging, &first, &before.0).await;
        assert!(
            lagging
                .reason("Ready", "Drifted")
                .await
                .contains("etcd-k7m9q (version)")
        );
        let defrags = one.list::<EtcdDefrag>("").await.into_iter();
        assert_eq!(
            Vec::from_iter(defrags.map(|it| it.status.unwrap().conditions.remove(0).reason)),
            ["PredatesTakeover"; 2]
        );
        scales_rolls_and_snapshots(lagging, &first, 4).await;
        assert_eq!(lagging.status().await.current_version, lab::version("3.6"));
        let artifact = one.finished_snapshot("running").await.artifact.unwrap();
        assert_eq!(
            (artifact.size_bytes, &*artifact.checksum),
            (42, "sha256:ab")
        );
    };
    let of_secured = async {
        is_undisturbed(secured, &second, &before.1).await;
        secured.reason("Ready", "Reconciled").await;
        scales_rolls_and_snapshots(secured, &second, 4).await;
    };
    tokio::join!(of_lagging, of_secured);
}

#[tokio::test]
#[ignore = "long"]
async fn a_paused_a_migrated_and_a_shrinking_cluster_carry_on() {
    lab::reset().await;
    lab::stop_operator().await;
    let [one, two, three] = &[
        Namespace::create().await,
        Namespace::create().await,
        Namespace::create().await,
    ];
    let ((paused, first), (migrated, second), (shrinking, third)) = tokio::join!(
        Fixture::lay_out(one, Layout::Plain, &THREE[..1], "3.6"),
        Fixture::lay_out(
            two,
            Layout::Migrated,
            &["etcd-0", "etcd-1", "etcd-2"],
            "3.6"
        ),
        Fixture::lay_out(three, Layout::Plain, THREE, "3.6")
    );
    let (paused, migrated, shrinking) = (&paused.cluster, &migrated.cluster, &shrinking.cluster);
    paused.scale(0).await;
    one.kubectl(&[
        "patch",
        "etcdmember",
        THREE[0],
        "--type=merge",
        r#"--patch={"spec":{"dormant":true}}"#,
    ])
    .await;
    one.kubectl(&["delete", &format!("pod/{}", THREE[0]), "pdb/etcd"])
        .await;
    shrinking.scale(2).await;
    three
        .kubectl(&["delete", "etcdmember", THREE[1], "--wait=false"])
        .await;
    let before = (
        marks(paused).await,
        marks(migrated).await,
        marks(shrinking).await,
    );
    lab::install_operator(&[]).await;

    let of_paused = async {
        paused.phase("Paused").await;
        assert_eq!(marks(paused).await, before.0);
        scales_rolls_and_snapshots(paused, &first, 3).await;
    };
    let of_migrated = async {
        is_undisturbed(migrated, &second, &before.1).await;
        // Their Service must outlast the EtcdMembers that owned it.
        let service = two
            .kubectl(&[
                "get",
                "service/etcd-headless",
                "--output=jsonpath={.metadata.ownerReferences[*].kind}",
            ])
            .await;
        assert!(service.contains("EtcdCluster"));
        scales_rolls_and_snapshots(migrated, &second, 4).await;
    };
    let of_shrinking = async {
        shrinking.audit(&third).await;
        assert_eq!(shrinking.member_names().await, [THREE[0], THREE[2]]);
        assert_eq!(
            shrinking.pod_uids().await,
            [&*before.2.pods[0], &before.2.pods[2]]
        );
        // Its Pods keep no termination message, so a lost disk shows only in a Pod of ours.
        shrinking.scale(3).await;
        shrinking.ready().await;
        shrinking.wipe(THREE[2]).await;
        shrinking.replaced(THREE[2]).await;
        shrinking.audit(&third).await;
    };
    tokio::join!(of_paused, of_migrated, of_shrinking);
}

#[tokio::test]
#[ignore = "long"]
async fn a_member_without_a_pod_starts_from_its_annotations() {
    lab::reset().await;
    lab::stop_operator().await;
    let namespace = Namespace::create().await;
    let (fixture, ledger) =
        Fixture::lay_out(&namespace, Layout::Migrated, &["etcd-0"], "3.6").await;
    namespace.kubectl(&["delete", "pod/etcd-0"]).await;
    let before = marks(&fixture.cluster).await;
    lab::install_operator(&[]).await;
    fixture.cluster.audit(&ledger).await;
    assert_eq!(fixture.cluster.member_ids().await, before.member_ids);
}

/// The Go operator's first Pod founds an empty cluster with the same IDs. Clients could reach it
/// until the operator has seen that, so the ledger stops first.
#[tokio::test]
#[ignore = "long"]
async fn an_unsealed_seed_that_loses_its_disk_is_replaced() {
    lab::reset().await;
    lab::stop_operator().await;
    let namespace = Namespace::create().await;
    let (fixture, ledger) = Fixture::lay_out(&namespace, Layout::Plain, THREE, "3.6").await;
    let (cluster, before) = (&fixture.cluster, marks(&fixture.cluster).await);
    lab::install_operator(&[]).await;
    is_undisturbed(cluster, &ledger, &before).await;
    let written = ledger.so_far();
    drop(ledger);
    cluster.wipe(THREE[0]).await;
    cluster.replaced(THREE[0]).await;
    cluster.audit(&written).await;
}
