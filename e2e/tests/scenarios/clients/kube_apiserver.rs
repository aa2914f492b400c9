use e2e::api_server::ApiServer;
use e2e::pki::Authority;
use e2e::{Bucket, Cluster, Entries, Ledger, Namespace, eventually, lab, until};
use etcd_client::{Permission, UserAddOptions};
use serde_json::json;

use super::Chore;
use crate::plugin::Plugin;

async fn check(server: &mut ApiServer, chore: Chore) {
    server.works().await;
    let failures = server.failed_requests();
    println!(
        "{chore:?}: {} failed requests {:?}",
        failures.len(),
        failures.first()
    );
}

#[tokio::test]
#[ignore = "long"]
async fn a_kube_apiserver_carries_on() {
    let namespace = Namespace::create().await;
    let spec = json!({"version": lab::version("3.5"), "options": {"snapshotCount": 1000}});
    let mut cluster = namespace.apply_cluster("etcd", spec).await;
    cluster.ready().await;
    let mut server = ApiServer::start(16450, &namespace.secret("etcd-connection").await, "").await;
    for chore in Chore::ALL {
        if chore == Chore::ClosePlaintext {
            // Its flags cannot change, so a second one takes over, as in a rolling update.
            server = ApiServer::start(16451, &namespace.secret("etcd-connection").await, "").await;
        }
        chore.carry_out(&mut cluster, "Required").await;
        check(&mut server, chore).await;
    }
    drop(server);
    cluster.audit(&Ledger::start(&cluster).await).await;
}

/// As Kamaji does it: a user and a role by hand, and a certificate that it signs with the cluster's CA.
async fn add_tenant(cluster: &Cluster<'_>, name: &str) -> Entries {
    let mut root = cluster.dial(&cluster.status().await.leader).await;
    root.user_add(name, "", Some(UserAddOptions::new().with_no_pwd()))
        .await
        .unwrap();
    root.role_add(name).await.unwrap();
    root.role_grant_permission(
        name,
        Permission::read_write(format!("/{name}/")).with_prefix(),
    )
    .await
    .unwrap();
    root.user_grant_role(name, name).await.unwrap();
    let authority = Authority::of(&cluster.namespace.secret("etcd-client-ca").await);
    let (certificate, key) = authority.issue(name, &[], "clientAuth", 1).await;
    let mut secret = cluster.namespace.secret("etcd-connection").await;
    secret.extend([("tls.crt".into(), certificate), ("tls.key".into(), key)]);
    secret
}

#[tokio::test]
#[ignore = "long"]
async fn kube_apiservers_that_share_a_cluster_carry_on() {
    let namespace = Namespace::create().await;
    let spec = json!({
        "version": lab::version("3.5"), "tls": {"client": {"managed": {}}}, "auth": {"enabled": true},
        "options": {"snapshotCount": 1000, "autoCompactionMode": "periodic", "autoCompactionRetention": "1m"},
    });
    let mut cluster = namespace.apply_cluster("etcd", spec).await;
    cluster.ready().await;
    let mut servers = Vec::new();
    for (name, port) in [("red", 16452), ("blue", 16453)] {
        let secret = add_tenant(&cluster, name).await;
        let refusal = e2e::Access::of(&secret)
            .put("/other/key")
            .await
            .unwrap_err();
        assert!(refusal.contains("permission denied"), "{refusal}");
        let flags = format!("--etcd-prefix=/{name} --etcd-compaction-interval=0");
        servers.push(ApiServer::start(port, &secret, &flags).await);
    }
    for chore in [
        Chore::Roll,
        Chore::Upgrade,
        Chore::Defragmentation,
        Chore::PeerTls,
        Chore::Recovery,
    ] {
        chore.carry_out(&mut cluster, "Required").await;
        for server in &mut servers {
            check(server, chore).await;
        }
    }
    drop(servers);
    cluster.audit(&Ledger::start(&cluster).await).await;
}

#[tokio::test]
#[ignore = "long"]
async fn one_tenants_mistake_is_found_and_undone_while_another_writes() {
    let namespace = Namespace::create().await;
    let (bucket, plugin) = (
        Bucket::create(&namespace).await,
        Plugin::install(&namespace),
    );
    let backup = json!({"destination": bucket.at(""), "continuous": {}, "encryption": namespace.encryption().await});
    let spec =
        json!({"tls": {"client": {"managed": {}}}, "auth": {"enabled": true}, "backup": backup});
    let cluster = namespace.apply_cluster("etcd", spec).await;
    cluster.ready().await;
    let tenant = async |name, port| {
        let flags = format!("--etcd-prefix=/{name} --etcd-compaction-interval=0");
        ApiServer::start(port, &add_tenant(&cluster, name).await, &flags).await
    };
    let (mut red, mut blue) = (tenant("red", 16454).await, tenant("blue", 16455).await);
    cluster.backed_up().await;
    let (ledger, pods) = (Ledger::start(&cluster).await, cluster.pod_uids().await);

    let in_shop = |line: &str| {
        let mut kubectl = red.kubectl();
        kubectl.arg("--namespace=shop").args(line.split(' '));
        kubectl
    };
    let run = async |line: &str| assert!(in_shop(line).status().await.unwrap().success());
    run("create namespace shop").await;
    for number in 0..12 {
        run(&format!("create configmap map-{number} --from-literal=a=b")).await;
    }
    run("delete --raw /api/v1/namespaces/shop/configmaps").await;
    let seen = lab::folder().join("watched-configmaps");
    let mut watch = in_shop("get configmaps --watch --output-watch-events");
    let file = std::fs::File::create(&seen).unwrap();
    let _watch = watch.stdout(file).spawn().unwrap();

    let keys = "etcd --prefix /red/configmaps/shop/";
    let mistake = eventually("the deletes in the history", async || {
        let history = plugin.json(&format!("history {keys}")).await;
        let mut lines = history["lines"].as_array().unwrap().iter();
        lines.find(|it| it["count"] == 12)?["revision"].as_i64()
    })
    .await;
    let then = format!("{keys} --revision {}", mistake - 1);
    assert_eq!(plugin.json(&format!("diff {then}")).await["deleted"], 12);
    let too_late = format!("undo {keys} --revision 999999999 --yes");
    plugin.refuses(&too_late, "999999999").await;
    let done = plugin.json(&format!("undo {then} --yes")).await;
    assert_eq!(done["status"]["created"], 12, "{done}");
    until("the watch to show them", async || {
        let lines = std::fs::read_to_string(&seen).unwrap();
        lines.matches("ADDED").count() == 12
    })
    .await;

    red.works().await;
    blue.works().await;
    assert_eq!(blue.failed_requests(), [""; 0]);
    assert_eq!(cluster.pod_uids().await, pods);
    drop((red, blue));
    cluster.audit(&ledger).await;
}
