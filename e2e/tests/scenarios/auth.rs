use e2e::{Access, Bucket, Ledger, Namespace, lab, pki, until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

fn as_root(access: &Access, password: &str) -> Access {
    Access {
        login: Some(("root".into(), password.into())),
        ..access.clone()
    }
}

/// Without client certificates, the password is the operator's only way in.
async fn the_password_changes_and_an_older_snapshot_comes_back(minor: &str) {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (first, second) = ("first $(PEERS) pässword", "second-password");
    let auth = namespace.auth(&format!("{first}\n")).await;
    let tls = json!({"client": {"managed": {"clientAuth": "None"}}});
    let cluster = namespace
        .apply_cluster(
            "etcd",
            json!({"version": lab::version(minor), "tls": tls, "auth": auth}),
        )
        .await;
    let anyone = Access::of(&namespace.secret("etcd-connection").await);
    until("the cluster to be Ready", async || {
        anyone.put("a").await.unwrap_err();
        cluster.status().await.phase == "Running"
    })
    .await;
    assert!(cluster.status().await.auth_enabled);
    let ledger = Ledger::start(&cluster).await;
    let before = ledger.so_far();
    assert_eq!(
        cluster.snapshot("old", bucket.at("")).await.phase,
        "Complete"
    );

    namespace.auth(second).await;
    until("the new password", async || {
        as_root(&anyone, second).put("a").await.is_ok()
    })
    .await;
    as_root(&anyone, first).put("a").await.unwrap_err();
    cluster.replace(&cluster.status().await.leader).await;
    cluster.audit(&ledger).await;
    drop(ledger);

    assert_eq!(
        cluster
            .recover(
                "back",
                json!({"fromBackup": {"source": bucket.at("old.db")}})
            )
            .await
            .phase,
        "Complete"
    );
    cluster.audit(&before).await;
    as_root(&anyone, first).put("a").await.unwrap_err();

    let mut shown = namespace
        .kubectl(&[
            "get",
            "etcdclusters,etcdmembers,etcdsnapshots,pods,jobs,events",
            "--output=json",
        ])
        .await;
    shown += &lab::run(
        "kubectl",
        &[
            "logs",
            "-n",
            lab::OPERATOR_NAMESPACE,
            "deployment/etcd-operator",
        ],
    )
    .await;
    assert!(shown.contains("RootPasswordChanged"));
    for secret in ["pässword", second, "PRIVATE KEY"] {
        assert!(!shown.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn the_operator_is_never_locked_out() {
    the_password_changes_and_an_older_snapshot_comes_back("3.6").await;
}

#[tokio::test]
#[ignore = "long"]
async fn the_operator_is_never_locked_out_of_the_other_versions() {
    for minor in ["3.5", "3.7"] {
        the_password_changes_and_an_older_snapshot_comes_back(minor).await;
    }
}

#[tokio::test]
async fn auth_is_turned_on_live_and_a_lockout_says_why_and_replaces_no_one() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "auth": {"enabled": false}}))
        .await;
    let anyone = cluster.access().await;
    cluster.edit(json!({"auth": {"enabled": true, "allowPlaintext": true, "rootCredentialsSecretRef": {"name": "root"}}})).await;
    cluster.reason("Ready", "SecretNotFound").await;
    let mut auth = namespace.auth("first").await;
    cluster.audit(&ledger).await;
    assert!(
        anyone
            .put("a")
            .await
            .unwrap_err()
            .contains("user name is empty")
    );

    cluster
        .dial(&cluster.status().await.leader)
        .await
        .auth_disable()
        .await
        .unwrap();
    until("auth to be on again", async || {
        namespace.notes("AuthEnabled").await.len() == 2
    })
    .await;
    anyone.put("a").await.unwrap_err();
    let before = ledger.so_far();
    assert_eq!(
        cluster.snapshot("old", bucket.at("")).await.phase,
        "Complete"
    );

    let copy = namespace.apply_cluster("copy", json!({"replicas": 1, "auth": {"enabled": false}, "bootstrap": {"restore": {"source": bucket.at("old.db")}}})).await;
    copy.reason("Available", "AuthRequiredNotConfigured").await;
    let uids = (copy.pod_uids().await, copy.volume_uids().await);
    namespace
        .put_secret("other", &[("password", "other")])
        .await;
    (
        auth["rootCredentialsSecretRef"]["name"],
        auth["allowPlaintext"],
    ) = (json!("other"), json!(true));
    copy.edit(json!({"auth": auth})).await;
    assert!(
        copy.reason("Available", "AuthCredentialsRejected")
            .await
            .contains("Secret other")
    );
    assert!(
        namespace
            .list::<Pod>(
                "etcd-operator.cozystack.io/cluster=copy,etcd-operator.cozystack.io/serving"
            )
            .await
            .is_empty()
    );
    namespace
        .put_secret("other", &[("password", "first")])
        .await;
    copy.audit(&before).await;
    assert_eq!((copy.pod_uids().await, copy.volume_uids().await), uids);
}

#[tokio::test]
#[ignore = "long"]
async fn a_cluster_with_tls_and_auth_recovers_from_a_survivor() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace
        .running(json!({"tls": pki::managed(), "auth": namespace.auth("first").await}))
        .await;
    let (before, followers) = (ledger.so_far(), cluster.followers().await);
    tokio::join!(cluster.wipe(&followers[0]), cluster.wipe(&followers[1]));
    cluster.phase("QuorumLost").await;
    assert_eq!(
        cluster
            .recover("back", json!({"fromSurvivor": {}}))
            .await
            .phase,
        "Complete"
    );
    cluster.audit(&before).await;
}
