//! A running cluster gains TLS.

use e2e::waits::Clients;
use e2e::{Access, Bucket, Cluster, Ledger, Namespace, lab};
use k8s_openapi::api::core::v1::Service;
use serde_json::json;

async fn accepts(cluster: &Cluster<'_>) -> [String; 2] {
    let tls = cluster.status().await.tls.unwrap_or_default();
    [tls.client, tls.peer].map(|it| it.unwrap_or_default().accepts)
}

async fn gains_tls(minor: &str) {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let backup = json!({"destination": bucket.at(""), "schedule": "@yearly", "continuous": {}});
    let spec = json!({"version": lab::version(minor), "backup": backup, "options": {"snapshotCount": 1000}});
    let (mut cluster, in_plaintext) = namespace.running(spec).await;
    let service = async || {
        namespace
            .get::<Service>("etcd-client")
            .await
            .unwrap()
            .metadata
            .uid
    };
    let before = (service().await, cluster.status().await.cluster_id);
    let mut clients = Clients::start(&cluster).await;

    cluster
        .set_tls(
            json!({"client": {"managed": {}, "allowPlaintext": true}, "peer": {"managed": {}}}),
        )
        .await;
    assert_eq!(accepts(&cluster).await, ["Both", "TLS"]);
    in_plaintext.advance().await;
    let noticed = clients.noticed().await;
    println!("{minor}: {noticed:?}");
    assert_eq!((noticed.lost_events, noticed.lost_leases), (0, 0));
    let secret = namespace.secret("etcd-connection").await;
    assert!(secret["endpoints"].starts_with("https://"));
    let moved = in_plaintext.continue_slowly(&cluster).await;
    drop((clients, in_plaintext));

    cluster
        .set_tls(json!({"client": {"allowPlaintext": null}}))
        .await;
    assert_eq!(accepts(&cluster).await, ["TLS", "TLS"]);
    let plain = Access {
        host: secret["host"].clone(),
        ..Access::default()
    };
    plain.put("refused").await.unwrap_err();
    let mut etcd = cluster.dial(&cluster.status().await.leader).await;
    for member in etcd.member_list().await.unwrap().members() {
        assert!(
            member
                .peer_urls()
                .iter()
                .chain(member.client_urls())
                .all(|it| it.starts_with("https://"))
        );
    }
    assert_eq!(
        cluster.snapshot("after", bucket.at("own")).await.phase,
        "Complete"
    );
    cluster.backed_up().await;
    cluster.audit(&moved).await;
    moved.assert_no_handshake_failed();
    assert_eq!((service().await, cluster.status().await.cluster_id), before);
    assert_eq!(cluster.alarms().await, [""; 0]);
    let removal = json!({"spec": {"tls": {"peer": null}}}).to_string();
    let refusal = namespace
        .try_kubectl(
            &[
                "patch",
                "etcdcluster",
                "etcd",
                "--type=merge",
                "-p",
                &removal,
            ],
            "",
        )
        .await;
    assert!(refusal.unwrap_err().contains("cannot be removed"));
}

#[tokio::test]
async fn both_ports_gain_tls_under_the_same_service() {
    gains_tls("3.6").await;
}

#[tokio::test]
#[ignore = "long"]
async fn the_other_minors_gain_tls_too() {
    gains_tls("3.5").await;
    gains_tls("3.7").await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_missing_secret_stops_no_member_and_the_edit_can_be_taken_back() {
    let namespace = Namespace::create().await;
    let (mut cluster, ledger) = namespace.running(json!({})).await;
    let missing = json!({"name": "missing"});
    cluster.edit(json!({"tls": {"client": {"serverSecretRef": missing, "allowPlaintext": true}, "peer": {"secretRef": missing}}})).await;
    cluster.reason("Ready", "SecretNotFound").await;
    let closing = json!({"spec": {"tls": {"client": {"allowPlaintext": null}}}}).to_string();
    let refusal = namespace
        .try_kubectl(
            &[
                "patch",
                "etcdcluster",
                "etcd",
                "--type=merge",
                "-p",
                &closing,
            ],
            "",
        )
        .await;
    assert!(refusal.unwrap_err().contains("accepts is Both"));
    let member = cluster.followers().await.remove(0);
    namespace.kubectl(&["delete", "pod", &member]).await;
    e2e::until("the member to be back", async || {
        cluster.dial(&member).await.get("any", None).await.is_ok()
    })
    .await;
    cluster.set_tls(json!(null)).await;

    cluster
        .set_tls(json!({"client": {"managed": {}, "allowPlaintext": true}}))
        .await;
    cluster.audit(&Ledger::start(&cluster).await).await;
    cluster.set_tls(json!(null)).await;
    cluster.audit(&ledger).await;
}
