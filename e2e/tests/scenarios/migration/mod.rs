//! Joining an etcd that a StatefulSet runs, and retiring its members.

mod statefulset;

use e2e::pki::Authority;
use e2e::{Access, Cluster, Ledger, Namespace, lab, until};
use serde_json::{Value, json};

use self::statefulset::{Chart, JWT, MEMBERS, PASSWORD, jwt_volume};

fn joining(endpoint: String) -> Value {
    json!({"bootstrap": {"join": {"endpoints": [endpoint]}}})
}

async fn left_as_it_was(cluster: &Cluster<'_>, old: &Access) {
    assert_eq!(old.member_names().await, MEMBERS);
    assert!(cluster.pods().await.is_empty() && cluster.volume_uids().await.is_empty());
}

/// The steps of docs/migrate.md, from where our members have been asked for.
async fn finish(cluster: &Cluster<'_>, old: &Access, ledger: &Ledger) {
    let status = cluster.ready().await;
    let external = status
        .external_members
        .iter()
        .filter(|it| it.healthy && it.is_voter);
    assert_eq!(Vec::from_iter(external.map(|it| it.name.as_str())), MEMBERS);

    let selector = json!({"etcd-operator.cozystack.io/cluster": "etcd", "etcd-operator.cozystack.io/serving": "true"});
    let patch = json!([{"op": "replace", "path": "/spec/selector", "value": selector}]);
    let namespace = cluster.namespace;
    namespace
        .kubectl(&[
            "patch",
            "service",
            "old",
            "--type=json",
            "--patch",
            &patch.to_string(),
        ])
        .await;
    cluster
        .edit(json!({"externalMembers": {"retire": MEMBERS}}))
        .await;
    assert!(cluster.ready().await.external_members.is_empty());
    assert_eq!(old.member_names().await, cluster.member_names().await);

    namespace
        .kubectl(&["delete", "statefulset/old", "service/old-headless"])
        .await;
    namespace
        .kubectl(&["delete", "pvc", "--selector=app=old", "--wait=false"])
        .await;
    cluster
        .edit(json!({"bootstrap": null, "externalMembers": null}))
        .await;
    ledger.advance().await;
    cluster.audit(ledger).await;
    assert_eq!(cluster.status().await.cluster_id, status.cluster_id);
    assert_eq!(namespace.notes("MemberRetired").await.len(), 3);
}

#[tokio::test]
#[ignore = "long"]
async fn a_statefulset_is_migrated_once_nothing_is_in_the_way() {
    let namespace = Namespace::create().await;
    let (old, ledger) = Chart {
        minor: "3.5",
        ..Chart::default()
    }
    .install(&namespace)
    .await;
    let cluster = namespace
        .apply_cluster("etcd", joining(format!("http://{}:1", old.host)))
        .await;
    assert!(
        cluster
            .reason("Ready", "JoinUnreachable")
            .await
            .contains(&old.host)
    );
    left_as_it_was(&cluster, &old).await;

    let mut spec = joining(format!(" HTTP://{}:2379/", old.host));
    spec["version"] = lab::version("3.7").into();
    cluster.edit(spec).await;
    assert!(
        cluster
            .reason("Ready", "VersionTooFarApart")
            .await
            .contains("a 3.5 release")
    );
    left_as_it_was(&cluster, &old).await;

    cluster.edit(json!({"version": lab::version("3.6"), "options": {"extraFlags": {"no-such-flag": "1"}}})).await;
    assert!(
        cluster
            .reason("Ready", "JoinFailed")
            .await
            .contains("no-such-flag")
    );
    until("the learner to be cleared away", async || {
        cluster.volume_uids().await.is_empty()
    })
    .await;
    left_as_it_was(&cluster, &old).await;

    cluster.edit(json!({"options": null})).await;
    finish(&cluster, &old, &ledger).await;
}

#[tokio::test]
async fn a_statefulset_with_a_root_password_and_no_tls_is_migrated() {
    let namespace = Namespace::create().await;
    let (old, ledger) = Chart {
        minor: "3.6",
        auth: true,
        authority: None,
    }
    .install(&namespace)
    .await;
    let mut spec = joining(format!("http://{}:2379", old.host));
    spec["bootstrap"]["join"]["credentialsSecretRef"] = json!({"name": "old"});
    spec["auth"] = namespace.auth("another").await;
    spec["auth"]["allowPlaintext"] = true.into();
    let cluster = namespace.apply_cluster("etcd", spec).await;
    cluster
        .says("Ready", "does not take the root password")
        .await;
    namespace.auth(PASSWORD).await;
    cluster.says("Ready", "issues JWTs").await;
    left_as_it_was(&cluster, &old).await;

    let (volume, mount) = jwt_volume();
    let template = json!({"spec": {"volumes": [volume], "containers": [{"name": "etcd", "volumeMounts": [mount]}]}});
    cluster
        .edit(json!({"options": {"extraFlags": {"auth-token": JWT}}, "podTemplate": template}))
        .await;
    finish(&cluster, &old, &ledger).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_statefulset_with_tls_is_migrated_once_the_peers_trust_each_other() {
    let (namespace, authority) = (Namespace::create().await, Authority::create("old").await);
    let (old, ledger) = Chart {
        minor: "3.6",
        auth: false,
        authority: Some(&authority),
    }
    .install(&namespace)
    .await;
    authority.supply(&namespace).await;
    let mut names = e2e::pki::names(&namespace);
    names.push(old.host.clone());
    authority
        .put(
            &namespace,
            "server",
            &authority
                .issue("server", &names, "serverAuth,clientAuth", 30)
                .await,
        )
        .await;

    let mut spec = joining(format!("https://{}:2379", old.host));
    spec["bootstrap"]["join"]["tlsSecretRef"] = json!({"name": "old-tls"});
    spec["tls"] = json!({"client": e2e::pki::supplied()["client"], "peer": {"managed": {}}});
    let cluster = namespace.apply_cluster("etcd", spec).await;
    assert!(
        cluster
            .reason("Ready", "PeersDistrust")
            .await
            .contains("old-0")
    );
    left_as_it_was(&cluster, &old).await;

    cluster
        .edit(json!({"tls": {"peer": {"managed": null, "secretRef": {"name": "peer"}}}}))
        .await;
    finish(&cluster, &old, &ledger).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_silent_external_member_holds_a_roll_and_a_deletion_undoes_the_join() {
    let namespace = Namespace::create().await;
    let (old, ledger) = Chart {
        minor: "3.6",
        ..Chart::default()
    }
    .install(&namespace)
    .await;
    let mut spec = joining(format!("http://{}:2379", old.host));
    spec["replicas"] = 2.into();
    let cluster = namespace.apply_cluster("etcd", spec).await;
    cluster.audit(&ledger).await;

    let pods = cluster.pod_uids().await;
    namespace
        .kubectl(&["scale", "statefulset/old", "--replicas=2"])
        .await;
    cluster
        .says("Degraded", "external member old-2 does not answer")
        .await;
    cluster.edit(json!({"restartedAt": "now"})).await;
    cluster
        .says("Progressing", "waiting for old-2 to be healthy")
        .await;
    assert_eq!(cluster.pod_uids().await, pods);
    namespace
        .kubectl(&["scale", "statefulset/old", "--replicas=3"])
        .await;
    cluster.audit(&ledger).await;
    assert!(cluster.pod_uids().await.iter().all(|it| !pods.contains(it)));

    namespace.kubectl(&["delete", "etcdcluster", "etcd"]).await;
    assert_eq!(old.member_names().await, MEMBERS);
    assert_eq!(cluster.volume_uids().await.len(), 2);
    ledger.advance().await;
}
