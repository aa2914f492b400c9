//! Upgrades the operator itself.

use e2e::{Bucket, Namespace, lab, pki};
use serde_json::json;

#[tokio::test]
#[ignore = "long"]
async fn from_the_last_release_no_member_restarts_and_its_backups_restore() {
    lab::reset().await;
    lab::install_last_release().await;
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let backup = json!({
        "destination": bucket.at(""), "schedule": "@yearly", "compression": "zstd",
        "encryption": namespace.encryption().await, "continuous": {},
    });
    let auth = namespace.auth("secret").await;
    let spec = json!({"backup": backup, "tls": pki::managed(), "auth": auth});
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.backed_up().await;
    // That release changes the members with no flush, so the next restarts could bring old voters back.
    cluster.replace(&cluster.followers().await[0]).await;
    cluster.ready().await;
    let (logged_by_the_release, time) = ledger.checkpoint().await;
    let (pods, restarts) = (cluster.pod_uids().await, cluster.restarts().await);
    let snapshots = cluster.scheduled("Complete").await;
    let running = lab::leading_operator()
        .await
        .spec
        .unwrap()
        .containers
        .remove(0);
    assert!(
        running
            .image
            .unwrap()
            .ends_with(&lab::variable("LAST_RELEASE"))
    );

    lab::install_operator(&[]).await;
    e2e::until("the new operator to flush each member", async || {
        let volumes = cluster.volumes().await;
        volumes.iter().all(|it| {
            json!(it.metadata.annotations)
                .to_string()
                .contains("flushed")
        })
    })
    .await;
    cluster.backed_up().await;
    cluster.audit(&ledger).await;
    assert_eq!(
        (cluster.pod_uids().await, cluster.restarts().await),
        (pods, restarts)
    );
    assert_eq!(cluster.scheduled("Complete").await, snapshots);

    for round in ["first", "second"] {
        cluster.edit(json!({"restartedAt": round})).await;
        cluster.ready().await;
    }
    cluster.audit(&ledger).await;
    drop(ledger);

    let source = json!({"fromBackup": {"target": {"time": time.to_string()}}});
    let status = cluster.recover("back", source).await;
    assert_eq!(status.phase, "Complete", "{status:?}");
    cluster.audit(&logged_by_the_release).await;
}
