//! The failover guide, step by step. Two namespaces stand for two sites.

use e2e::{Access, Bucket, Cluster, Ledger, Namespace, pki, until};
use serde_json::{Value, json};

use crate::plugin::Plugin;
use crate::users;

/// A cluster that follows the backups in one folder, and will keep its own in another.
async fn standby<'a>(site: &'a Namespace, bucket: &Bucket, of: &str, folder: &str) -> Cluster<'a> {
    let restore = json!({"source": bucket.at(of), "follow": true});
    let spec = json!({"backup": backup(bucket, folder), "bootstrap": {"restore": restore}});
    let cluster = site.apply_cluster("etcd", spec).await;
    cluster.reason("Ready", "Following").await;
    cluster
}

fn backup(bucket: &Bucket, folder: &str) -> Value {
    json!({"destination": bucket.at(""), "folder": folder, "schedule": "@yearly", "continuous": {}})
}

/// Stops the writes once the standby has followed some, and returns all that were acknowledged.
async fn followed(standby: &Cluster<'_>, ledger: Ledger) -> Ledger {
    let (all, _) = ledger.checkpoint().await;
    drop(ledger);
    until("the standby to catch up", async || {
        let reached = standby.status().await.standby;
        reached.is_some_and(|it| it.revision >= all.last_revision())
    })
    .await;
    assert_eq!(standby.status().await.phase, "Standby");
    all
}

#[tokio::test]
#[ignore = "long"]
async fn a_standby_takes_over_and_hands_back() {
    let (east, west) = tokio::join!(Namespace::create(), Namespace::create());
    let bucket = Bucket::create(&east).await;
    Bucket::create(&west).await;
    let (in_east, in_west) = (Plugin::install(&east), Plugin::install(&west));
    let (first, ledger) = east
        .running(json!({"replicas": 1, "backup": backup(&bucket, "east")}))
        .await;
    let first_id = first.ready().await.cluster_id;
    first.backed_up().await;
    let second = standby(&west, &bucket, "east", "west").await;
    let written = followed(&second, ledger).await;

    in_west
        .refuses("promote etcd", "may still be serving")
        .await;
    first.destroy().await;
    let said = in_west.run("promote etcd --yes").await;
    assert!(said.contains(&first_id), "{said}");
    assert_eq!(second.ready().await.standby, None);
    assert_eq!(second.members().await.len(), 3);
    second.audit(&written).await;

    assert!(second.backed_up().await.uri.contains("/west/"));
    let ledger = written.continue_slowly(&second).await;
    let third = standby(&east, &bucket, "west", "east-2").await;
    let written = followed(&third, ledger).await;
    second.destroy().await;
    in_east.run("promote etcd --yes").await;
    third.audit(&written).await;
}

#[tokio::test]
#[ignore = "long"]
async fn clients_keep_their_certificates_and_logins_though_the_store_is_lost() {
    let (east, west) = tokio::join!(Namespace::create(), Namespace::create());
    let bucket = Bucket::create(&east).await;
    Bucket::create(&west).await;
    let mut spec = json!({"replicas": 1, "tls": pki::managed(), "auth": east.auth("secret").await, "backup": backup(&bucket, "east")});
    spec["backup"]["encryption"] = east.encryption().await;
    let first = east.apply_cluster("etcd", spec.clone()).await;
    first.ready().await;
    east.put_secret("app", &[("password", "the app's")]).await;
    let app = json!({"permissions": users::writing("/app/"), "passwordSecretRef": {"name": "app"}});
    users::apply(&east, "app", app.clone(), "Reconciled").await;
    let mut credentials = east.secret("app-credentials").await;
    Access::of(&credentials).put("/app/before").await.unwrap();
    let ledger = Ledger::start(&first).await;
    first.backed_up().await;

    let identity = spec["backup"]["encryption"]["identitySecretRef"]["name"].clone();
    for name in ["root", "app", "etcd-client-ca", identity.as_str().unwrap()] {
        let entries = east.secret(name).await;
        let entries = Vec::from_iter(entries.iter().map(|(key, text)| (&**key, &**text)));
        west.put_secret(&name.replace("etcd-client", "east"), &entries)
            .await;
    }
    west.apply(&users::manifest("app", app.clone())).await;
    spec["tls"]["client"]["managed"]["caSecretRef"] = json!({"name": "east-ca"});
    spec["backup"]["folder"] = "west".into();
    spec["bootstrap"] = json!({"restore": {"source": bucket.at("east"), "follow": true}});
    let second = west.apply_cluster("etcd", spec).await;
    second.reason("Ready", "Following").await;
    let written = followed(&second, ledger).await;
    first.destroy().await;

    // Only the standby's own volume has the data now.
    let volumes = second.volume_uids().await;
    let restore = json!({"source": bucket.at("a-copy-that-is-gone"), "follow": false});
    second
        .edit(json!({"bootstrap": {"restore": restore}}))
        .await;
    second.ready().await;
    assert_eq!(second.volume_uids().await, volumes);
    users::apply(&west, "app", app, "Reconciled").await;
    let host = west.secret("etcd-connection").await.remove("host");
    credentials.insert("host".into(), host.unwrap());
    Access::of(&credentials).put("/app/after").await.unwrap();
    second.audit(&written).await;
}
