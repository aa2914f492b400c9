//! What a later release of the operator, or of etcd, may leave behind.

use api::names::{CLAIM_ANNOTATION, IDENTITY_ANNOTATION};
use e2e::{Namespace, lab, pause};
use kube::ResourceExt;
use serde_json::json;

#[tokio::test]
async fn an_unknown_claim_blocks_disruptions_and_an_unknown_field_is_kept() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let volume = cluster.volumes().await.remove(0);
    let later = volume.annotations()[IDENTITY_ANNOTATION].replacen('{', r#"{"later":[1],"#, 1);
    for (object, annotation) in [
        (
            format!("pvc/{}", volume.name_any()),
            format!("{IDENTITY_ANNOTATION}={later}"),
        ),
        (
            "etcdcluster/etcd".into(),
            format!(r#"{CLAIM_ANNOTATION}={{"action":"migrate"}}"#),
        ),
    ] {
        namespace
            .kubectl(&["annotate", "--overwrite", &object, &annotation])
            .await;
    }
    let pods = cluster.pod_uids().await;
    cluster.edit(json!({"version": lab::version("3.7")})).await;
    assert!(
        cluster
            .reason("Ready", "UnknownClaim")
            .await
            .contains("migrate")
    );
    pause(5).await;
    assert_eq!(cluster.pod_uids().await, pods);

    let release = format!("{CLAIM_ANNOTATION}-");
    namespace
        .kubectl(&["annotate", "etcdcluster/etcd", &release])
        .await;
    cluster.audit(&ledger).await;
    // The upgrade has rewritten the identity.
    let identity = &cluster.volumes().await[0].annotations()[IDENTITY_ANNOTATION].clone();
    assert!(
        identity.contains(&lab::version("3.7")) && identity.contains(r#""later":[1]"#),
        "{identity}"
    );
}

#[tokio::test]
async fn an_untested_etcd_version_is_admitted_with_a_warning() {
    let namespace = Namespace::create().await;
    let spec = json!({"replicas": 1, "version": "3.8.0"});
    let cluster = namespace.apply_cluster("etcd", spec).await;
    let message = cluster.reason("VersionTested", "UntestedVersion").await;
    assert!(
        message.contains("up to 3.7") && message.contains("3.8.0"),
        "{message}"
    );
    cluster.edit(json!({"version": lab::version("3.7")})).await;
    cluster.ready().await;
    assert_eq!(cluster.condition("VersionTested").await.status, "True");
}
