use e2e::pki::{self, Authority};
use e2e::{Bucket, Ledger, Namespace, lab, until};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

#[tokio::test]
#[ignore = "long"]
async fn certificates_renew_for_three_lifetimes_and_recover_after_expiry() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let managed = json!({"managed": {"duration": "1m"}});
    let (cluster, ledger) = namespace
        .running(json!({"tls": {"client": managed, "peer": managed}}))
        .await;
    cluster.audit(&ledger).await;
    let (uids, ready, failures) = (
        cluster.pod_uids().await,
        cluster.condition("Ready").await,
        ledger.failures(),
    );
    e2e::pause(190).await;
    assert!(namespace.notes("CertificateRenewed").await.len() >= 8);
    assert_eq!(
        (ledger.failures(), cluster.condition("Ready").await),
        (failures, ready)
    );

    lab::stop_operator().await;
    e2e::pause(65).await;
    assert!(
        cluster
            .access()
            .await
            .put("a")
            .await
            .unwrap_err()
            .contains("Expired")
    );
    // A member that restarts now cannot reach its peers either.
    let victim = cluster.followers().await.remove(0);
    cluster.signal(&victim, "KILL").await;
    lab::install_operator(&[]).await;
    ledger.advance().await;
    cluster.audit(&ledger).await;
    assert!(
        cluster
            .status()
            .await
            .tls
            .unwrap()
            .peer
            .unwrap()
            .not_after
            .unwrap()
            .0
            > Timestamp::now()
    );
    assert_eq!(
        (cluster.pod_uids().await, cluster.restarts().await),
        (uids, 1)
    );
}

#[tokio::test]
#[ignore = "long"]
async fn peer_tls_holds_without_reverse_dns() {
    lab::reset().await;
    lab::control(&["dns", "no-reverse"]).await;
    let namespace = Namespace::create().await;
    namespace.add_second_service().await;
    let (cluster, ledger) = namespace.running(json!({"tls": pki::managed()})).await;
    cluster.restart_each().await;
    cluster.audit(&ledger).await;
    lab::control(&["dns", "0"]).await;
}

async fn add_issuer(namespace: &Namespace, name: &str) {
    let authority = Authority::create(name).await;
    namespace
        .put_secret(
            name,
            &[
                ("tls.crt", &authority.certificate),
                ("tls.key", &authority.key),
            ],
        )
        .await;
    let spec = json!({"ca": {"secretName": name}});
    namespace.apply(&json!({"apiVersion": "cert-manager.io/v1", "kind": "Issuer", "metadata": {"name": name}, "spec": spec})).await;
}

#[tokio::test]
#[ignore = "long"]
async fn cert_manager_may_come_late_renew_and_change_its_issuer() {
    lab::reset().await;
    lab::control(&["cert-manager", "off"]).await;
    lab::control(&["dns", "no-reverse"]).await;
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    namespace.add_second_service().await;
    let tls = |name: &str| {
        let issuer = json!({"name": name});
        json!({"tls": {
            "client": {"certManager": {"serverIssuerRef": issuer, "operatorClientIssuerRef": issuer}},
            "peer": {"certManager": {"issuerRef": issuer}},
        }})
    };
    let cluster = namespace.apply_cluster("etcd", tls("first")).await;
    cluster.reason("Available", "CertManagerNotInstalled").await;
    lab::control(&["cert-manager"]).await;
    cluster.says("Ready", "check its issuer, first").await;
    add_issuer(&namespace, "first").await;
    cluster.ready().await;
    let ledger = Ledger::start(&cluster).await;
    cluster.restart_each().await;
    assert_eq!(
        cluster.snapshot("first", bucket.at("")).await.phase,
        "Complete"
    );

    let (uids, before) = (
        cluster.pod_uids().await,
        cluster.status().await.tls.unwrap(),
    );
    namespace
        .kubectl(&["delete", "secret", "etcd-server-tls", "etcd-peer-tls"])
        .await;
    until("the renewed certificates to be served", async || {
        let now = cluster.status().await.tls.unwrap();
        now.client != before.client && now.peer != before.peer
    })
    .await;
    assert_eq!(cluster.pod_uids().await, uids);

    add_issuer(&namespace, "second").await;
    cluster.edit(tls("second")).await;
    cluster.rotated_to("second", "second").await;
    cluster.audit(&ledger).await;

    cluster
        .edit(json!({"tls": {"peer": {"certManager": null, "managed": {}}}}))
        .await;
    cluster.audit(&ledger).await;
    let left = namespace
        .kubectl(&[
            "get",
            "certificates",
            "--output=jsonpath={.items[*].metadata.name}",
        ])
        .await;
    assert_eq!(left, "etcd-operator-client etcd-server");

    // No such issuer runs here, so the members keep the certificates that they have.
    let external =
        json!({"name": "pca", "kind": "AWSPCAClusterIssuer", "group": "awspca.cert-manager.io"});
    cluster
        .edit(json!({"tls": {"client": {"certManager": {"serverIssuerRef": external}}}}))
        .await;
    cluster.says("Ready", "check its issuer, pca").await;
    let asked = namespace
        .kubectl(&[
            "get",
            "certificate",
            "etcd-server",
            "--output=jsonpath={.spec}",
        ])
        .await;
    let asked: serde_json::Value = asked.parse().unwrap();
    assert_eq!(asked["issuerRef"], external);
    assert_eq!(
        asked["commonName"],
        format!("server.etcd.{}.svc", namespace.name)
    );
    ledger.advance().await;
    ledger.assert_no_handshake_failed();
    lab::control(&["dns", "0"]).await;
}
