//! Two releases in one namespace, each with its own list of namespaces and its own lease.

use e2e::{Namespace, lab};
use serde_json::json;

async fn install(home: &Namespace, shard: &str, served: &[&Namespace]) -> Result<String, String> {
    let chart = format!("{}/charts/etcd-operator", lab::variable("ROOT"));
    let served = Vec::from_iter(served.iter().map(|it| it.name.as_str())).join(",");
    let values = format!(
        "--set-string=image.repository={},image.tag={},shard={shard},watchNamespaces={{{served}}}",
        lab::variable("OPERATOR_IMAGE_REPOSITORY"),
        lab::variable("OPERATOR_IMAGE_TAG"),
    );
    let command = [
        "upgrade",
        "--install",
        shard,
        &chart,
        "-n",
        &home.name,
        "--set=crds.install=false",
        &values,
    ];
    lab::try_run("helm", &command, "").await
}

#[tokio::test]
async fn shards_act_side_by_side_and_hand_a_namespace_over() {
    lab::reset().await;
    lab::stop_operator().await;
    let (home, one, two) = tokio::join!(
        Namespace::create(),
        Namespace::create(),
        Namespace::create()
    );
    install(&home, "east", &[&one]).await.unwrap();
    install(&home, "west", &[&two]).await.unwrap();
    let spec = json!({"replicas": 1});
    let (_, (cluster, ledger)) = tokio::join!(one.running(spec.clone()), two.running(spec));
    let holders = home.kubectl(&["get", "leases", "--no-headers"]).await;
    for (line, shard) in holders.lines().zip(["east", "west"]) {
        assert!(
            line.starts_with(shard) && line.contains(&format!("{shard}-etcd-operator-")),
            "{holders}"
        );
    }
    assert_eq!(holders.lines().count(), 2);

    let refusal = install(&home, "east", &[&one, &two]).await.unwrap_err();
    assert!(
        refusal.contains(&two.name) && refusal.contains("west"),
        "{refusal}"
    );

    let pods = cluster.pod_uids().await;
    lab::run("helm", &["uninstall", "west", "-n", &home.name]).await;
    install(&home, "east", &[&one, &two]).await.unwrap();
    cluster.scale(2).await;
    cluster.audit(&ledger).await;
    assert!(cluster.pod_uids().await.contains(&pods[0]));
    lab::run("helm", &["uninstall", "east", "-n", &home.name]).await;
}
