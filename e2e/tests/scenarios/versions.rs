use e2e::{Cluster, Ledger, Namespace, lab, pki, until};
use serde_json::json;

async fn go_to(cluster: &Cluster<'_>, ledger: &Ledger, minor: &str) {
    let version = lab::version(minor);
    cluster.edit(json!({"version": version})).await;
    cluster.audit(ledger).await;
    assert!(cluster.versions().await.iter().all(|it| *it == version));
    assert_eq!(cluster.status().await.current_version, version);
}

#[tokio::test]
async fn a_cluster_goes_up_two_minors_and_down_one() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"version": lab::version("3.5")}))
        .await;
    let ids = cluster.member_ids().await;
    for minor in ["3.6", "3.7", "3.6"] {
        go_to(&cluster, &ledger, minor).await;
    }
    assert_eq!(
        (cluster.member_ids().await, cluster.restarts().await),
        (ids, 0)
    );
    assert_eq!(namespace.notes("DowngradeEnabled").await.len(), 1);
    assert_eq!(cluster.alarms().await, [""; 0]);
}

#[tokio::test]
#[ignore = "long"]
async fn a_memory_cluster_with_tls_and_auth_goes_down_two_minors() {
    let namespace = Namespace::create().await;
    let spec = json!({"version": lab::version("3.7"), "replicas": 2, "storage": {"medium": "Memory"}, "tls": pki::managed(), "auth": namespace.auth("first").await});
    let (cluster, ledger) = namespace.running(spec).await;
    for minor in ["3.6", "3.5"] {
        go_to(&cluster, &ledger, minor).await;
    }
}

/// No old release is built for the lab, so this is the pinned 3.5 with another number in it.
async fn load_as_3_5_20() {
    let (from, folder) = (
        format!("{}/3.5", lab::variable("ETCD_BINARIES")),
        lab::folder().join("3.5.20"),
    );
    let script = r#"mkdir -p "$1" && cp "$0/etcdutl" "$1" && LC_ALL=C sed "s/$2/3.5.20/g" "$0/etcd" >"$1/etcd""#;
    let (folder, pinned) = (
        folder.to_str().unwrap(),
        lab::version("3.5").replace('.', r"\."),
    );
    lab::run("sh", &["-c", script, &from, folder, &pinned]).await;
    lab::load_etcd(folder, "quay.io/coreos/etcd:v3.5.20").await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_jump_is_refused_with_the_version_to_go_through() {
    let namespace = Namespace::create().await;
    load_as_3_5_20().await;
    let (cluster, ledger) = namespace
        .running(json!({"version": "3.5.20", "replicas": 1}))
        .await;
    for (minor, through, then) in [
        ("3.6", "3.5.32 or a later 3.5", "3.5"),
        ("3.7", "3.6.11 or a later 3.6", "3.6"),
    ] {
        let pods = cluster.pod_uids().await;
        cluster.edit(json!({"version": lab::version(minor), "options": {"snapshotCount": fastrand::u16(100..)}})).await;
        assert!(
            cluster
                .reason("Ready", "MinorVersionChange")
                .await
                .contains(through)
        );
        e2e::pause(5).await;
        assert_eq!(cluster.pod_uids().await, pods);
        go_to(&cluster, &ledger, then).await;
    }
    let image = |minor| json!({"spec": {"containers": [{"name": "etcd", "image": format!("quay.io/coreos/etcd:v{}", lab::version(minor))}]}});
    cluster.edit(json!({"podTemplate": image("3.7")})).await;
    cluster.reason("Ready", "ImageMismatch").await;
    go_to(&cluster, &ledger, "3.7").await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_dropped_flag_stops_an_upgrade_at_one_follower_and_half_an_upgrade_rolls_back() {
    let namespace = Namespace::create().await;
    let flags = json!({"extraFlags": {"experimental-compaction-batch-limit": 500}});
    let (cluster, ledger) = namespace.running(json!({"options": flags})).await;
    let leader = cluster.status().await.leader;
    cluster.edit(json!({"version": lab::version("3.7")})).await;
    let words = cluster
        .says(
            "Degraded",
            "flag provided but not defined: -experimental-compaction-batch-limit",
        )
        .await;
    e2e::pause(15).await;
    assert!(!words.message.contains(&leader));
    assert_eq!(
        (
            cluster.status().await.ready_members,
            namespace.notes("MemberRestarted").await.len()
        ),
        (2, 1)
    );
    ledger.advance().await;
    go_to(&cluster, &ledger, "3.6").await;

    cluster
        .edit(json!({"version": lab::version("3.7"), "options": null}))
        .await;
    until("one member to run 3.7", async || {
        cluster.members().await.iter().any(|it| {
            it.status
                .as_ref()
                .is_some_and(|it| it.version.starts_with("3.7"))
        })
    })
    .await;
    go_to(&cluster, &ledger, "3.6").await;
    assert!(namespace.notes("DowngradeEnabled").await.is_empty());
}
