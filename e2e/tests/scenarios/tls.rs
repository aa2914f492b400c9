use e2e::pki::{self, Authority};
use e2e::{Access, Bucket, Ledger, Namespace, lab, until};
use serde_json::json;

#[tokio::test]
async fn managed_tls_admits_only_its_own_clients_and_survives_its_cluster() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"tls": pki::managed()})).await;
    let application = Access::of(&namespace.secret("etcd-connection").await);
    application.put("a").await.unwrap();
    let stranger = Authority::create("other")
        .await
        .issue("root", &[], "clientAuth", 1)
        .await;
    for identity in [None, Some(stranger)] {
        Access {
            identity,
            ..application.clone()
        }
        .put("a")
        .await
        .unwrap_err();
    }
    Access {
        ca: None,
        ..application.clone()
    }
    .put("a")
    .await
    .unwrap_err();

    let address = cluster.address(&cluster.status().await.leader).await;
    let (client_port, peer_port) = (format!("{address}:2379"), format!("{address}:2380"));
    let (root, stored) = (
        namespace.secret("etcd-root-client").await,
        namespace.secret("etcd-certificates").await,
    );
    let root = (root["tls.crt"].clone(), root["tls.key"].clone());
    let peer = (
        stored["peer-client.crt"].clone(),
        stored["peer-client.key"].clone(),
    );
    assert!(
        pki::is_answered(&client_port, &root).await && pki::is_answered(&peer_port, &peer).await
    );
    assert!(
        !pki::is_answered(&peer_port, &root).await && !pki::is_answered(&client_port, &peer).await
    );
    let pods = serde_json::to_string(&cluster.pods().await).unwrap();
    for name in ["etcd-client-ca", "etcd-peer-ca"] {
        let key = &namespace.secret(name).await["tls.key"];
        assert!(!pods.contains(name) && !stored.values().any(|it| it == key));
    }

    let uids = cluster.pod_uids().await;
    cluster.edit(json!({"tls": {"client": {"managed": {"extraNames": ["Etcd.Example.com.", "2001:DB8:0::1"], "duration": "30d"}}}})).await;
    cluster.ready().await;
    let served = pki::served(&client_port).await;
    let domain = format!(
        "etcd-client.{}.svc.{}",
        namespace.name,
        lab::variable("LAB_DOMAIN")
    );
    assert!(
        served.contains("DNS:etcd.example.com")
            && served.contains("2001:DB8")
            && served.contains(&domain),
        "{served}"
    );
    let reported = cluster
        .status()
        .await
        .tls
        .unwrap()
        .client
        .unwrap()
        .not_after
        .unwrap()
        .0;
    assert!(
        served.contains(&reported.to_string().replace('T', " ")),
        "{served} {reported}"
    );
    assert_eq!(
        (cluster.pod_uids().await, cluster.restarts().await),
        (uids, 0)
    );
    cluster.audit(&ledger).await;

    namespace.add_second_service().await;
    namespace
        .kubectl(&["delete", "etcdcluster", "etcd", "--cascade=foreground"])
        .await;
    namespace.apply(&cluster.manifest).await;
    cluster.audit(&ledger).await;
    until("the old certificate to work", async || {
        application.put("b").await.is_ok()
    })
    .await;
}

#[tokio::test]
#[ignore = "long"]
async fn snapshots_and_restores_work_under_tls_on_either_port() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "tls": {"client": {"managed": {}}}}))
        .await;
    let before = ledger.so_far();
    assert_eq!(
        cluster.snapshot("first", bucket.at("")).await.phase,
        "Complete"
    );
    let spec = json!({"replicas": 2, "tls": {"peer": {"managed": {}}}, "bootstrap": {"restore": {"source": bucket.at("first.db")}}});
    namespace
        .apply_cluster("copy", spec)
        .await
        .audit(&before)
        .await;
}

#[tokio::test]
async fn a_users_material_is_checked_and_a_broken_update_harms_nothing() {
    let namespace = Namespace::create().await;
    let cluster = namespace
        .apply_cluster("etcd", json!({"tls": pki::supplied()}))
        .await;
    assert!(
        cluster
            .reason("Ready", "SecretNotFound")
            .await
            .contains(r#""server" (spec.tls.client.serverSecretRef)"#)
    );
    let (authority, names) = (Authority::create("first").await, pki::names(&namespace));
    let both = "serverAuth,clientAuth";
    let good = authority.issue("server", &names, both, 30).await;
    namespace
        .put_secret("server", &[("tls.crt", &good.0), ("tls.key", &good.1)])
        .await;
    assert!(
        cluster
            .reason("Ready", "SecretKeyMissing")
            .await
            .contains("ca.crt")
    );
    assert!(cluster.pods().await.is_empty() && cluster.volumes().await.is_empty());

    authority.supply(&namespace).await;
    let pasted = |pem: &str| format!("subject=CN = server\n{pem}\n").replace('\n', "\r\n");
    authority
        .put(
            &namespace,
            "server",
            &(
                pasted(&format!("{}{}", authority.certificate, good.0)),
                pasted(&good.1),
            ),
        )
        .await;
    cluster.ready().await;
    let (ledger, uids) = (Ledger::start(&cluster).await, cluster.pod_uids().await);

    let other = Authority::create("first")
        .await
        .issue("server", &names, both, 30)
        .await;
    for (pair, reason, words) in [
        ((good.0.clone(), other.1.clone()), "KeyMismatch", "tls.key"),
        (other, "CertificateUntrusted", "ca.crt"),
        (
            authority.issue("server", &names, both, 0).await,
            "CertificateExpired",
            "renew",
        ),
        (
            authority.issue("server", &names[..2], both, 30).await,
            "CertificateNameMissing",
            &names[2],
        ),
        (
            authority.issue("server", &names, "serverAuth", 30).await,
            "CertificateUsageMissing",
            "clientAuth",
        ),
        (
            (good.0[..300].into(), good.1.clone()),
            "SecretUnreadable",
            "cut short",
        ),
    ] {
        authority.put(&namespace, "server", &pair).await;
        // An edit brings the next look forward.
        cluster
            .edit(json!({"progressDeadlineSeconds": fastrand::u16(600..)}))
            .await;
        let message = cluster.reason("CertificatesValid", reason).await;
        assert!(
            message.contains(r#"Secret "server""#) && message.contains(words),
            "{message}"
        );
        assert_eq!(cluster.condition("Available").await.status, "True");
    }
    assert_eq!(cluster.pod_uids().await, uids);
    namespace.kubectl(&["delete", "secret", "peer"]).await;
    let member = cluster.followers().await.remove(0);
    namespace.kubectl(&["delete", "pod", &member]).await;
    until("the member to rejoin", async || {
        cluster.dial(&member).await.get("any", None).await.is_ok()
    })
    .await;
    authority.supply(&namespace).await;
    cluster.audit(&ledger).await;
    ledger.assert_no_handshake_failed();
}

#[tokio::test]
#[ignore = "long"]
async fn a_chain_that_only_etcd_refuses_is_never_served() {
    let namespace = Namespace::create().await;
    Authority::create("first").await.supply(&namespace).await;
    let (cluster, ledger) = namespace
        .running(json!({"tls": {"peer": {"secretRef": {"name": "peer"}}}}))
        .await;
    let narrow = Authority::with_extension(
        "narrow",
        "nameConstraints=critical,permitted;DNS:example.com",
    )
    .await;
    narrow.supply(&namespace).await;
    assert!(
        cluster
            .reason("Ready", "CertificateRejected")
            .await
            .contains("old one stays")
    );
    ledger.advance().await;
    until("all three to serve", async || {
        cluster.status().await.ready_members == 3
    })
    .await;
    cluster
        .edit(json!({"tls": {"peer": {"secretRef": null, "managed": {}}}}))
        .await;
    cluster.audit(&ledger).await;
    assert_eq!(
        cluster
            .status()
            .await
            .tls
            .unwrap()
            .peer
            .unwrap()
            .authorities
            .len(),
        1
    );
}

#[tokio::test]
async fn managed_cas_are_replaced_while_old_clients_keep_writing() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"tls": pki::managed()})).await;
    let (ids, old) = (cluster.member_ids().await, cluster.access().await.identity);
    let authority = Authority::create("ours").await;
    namespace
        .put_secret(
            "ours",
            &[
                ("tls.crt", &authority.certificate),
                ("tls.key", &authority.key),
            ],
        )
        .await;
    namespace
        .kubectl(&["delete", "secret", "etcd-peer-ca"])
        .await;
    cluster
        .edit(json!({"tls": {"client": {"managed": {"caSecretRef": {"name": "ours"}}}}}))
        .await;
    cluster.rotated_to("ours", "etcd peer CA").await;
    cluster.audit(&ledger).await;
    assert_ne!(cluster.access().await.identity, old);
    let veteran = Access {
        identity: old,
        ..cluster.access().await
    };
    veteran.put("a").await.unwrap();

    cluster
        .edit(json!({"tls": {"client": {"retiredCAs": "Drop"}}}))
        .await;
    cluster.audit(&ledger).await;
    veteran.put("a").await.unwrap_err();
    assert_eq!(
        namespace.secret("etcd-connection").await["ca.crt"],
        authority.certificate
    );
    assert_eq!(cluster.member_ids().await, ids);
    ledger.assert_no_handshake_failed();
}

#[tokio::test]
#[ignore = "long"]
async fn a_users_ca_is_replaced_and_then_the_source() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    Authority::create("first").await.supply(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({"tls": pki::supplied()})).await;
    Authority::create("second").await.supply(&namespace).await;
    cluster.rotated_to("second", "second").await;
    cluster.audit(&ledger).await;
    assert_eq!(
        cluster.snapshot("first", bucket.at("")).await.phase,
        "Complete"
    );

    let client = json!({"serverSecretRef": null, "operatorClientSecretRef": null, "managed": {"clientAuth": "None"}});
    cluster
        .edit(json!({"tls": {"client": client, "peer": {"secretRef": null, "managed": {}}}}))
        .await;
    cluster.rotated_to("etcd client CA", "etcd peer CA").await;
    cluster.audit(&ledger).await;
    Access {
        identity: None,
        ..cluster.access().await
    }
    .put("a")
    .await
    .unwrap();
    ledger.assert_no_handshake_failed();
}

#[tokio::test]
#[ignore = "long"]
async fn with_every_secret_deleted_it_keeps_serving_and_names_the_way_out() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"tls": pki::managed()})).await;
    let application = cluster.access().await;
    namespace.kubectl(&["delete", "secret", "--all"]).await;
    let message = cluster.reason("CertificatesValid", "TrustBroken").await;
    e2e::pause(20).await;
    application.put("a").await.unwrap();
    let command = Vec::from_iter(message.split_once("kubectl ").unwrap().1.split(' '));
    namespace.kubectl(&command).await;
    cluster.audit(&ledger).await;
}
