//! One etcd under three operators. A namespace and its Services stand in for a Kubernetes cluster
//! and its load balancers.

use std::time::Duration;

use e2e::pki::Authority;
use e2e::{API_VERSION, Access, Cluster, Ledger, Namespace, lab, until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

fn url(namespace: &Namespace, port: u16) -> String {
    format!(
        "https://gateway.{}.svc.{}:{port}",
        namespace.name,
        lab::variable("LAB_DOMAIN")
    )
}

async fn install_own_operator(namespace: &Namespace) {
    let chart = format!("{}/charts/etcd-operator", lab::variable("ROOT"));
    let (repository, tag) = (
        lab::variable("OPERATOR_IMAGE_REPOSITORY"),
        lab::variable("OPERATOR_IMAGE_TAG"),
    );
    let image = format!("--set-string=image.repository={repository},image.tag={tag}");
    let confined = format!(
        "--set=crds.install=false,watchNamespaces={{{}}}",
        namespace.name
    );
    lab::run(
        "helm",
        &[
            "install",
            "side",
            &chart,
            "-n",
            &namespace.name,
            &image,
            &confined,
        ],
    )
    .await;
}

/// The spec of one side, with all that it refers to.
async fn side(
    namespace: &Namespace,
    authorities: &[Authority; 2],
    first: Option<&Namespace>,
) -> Value {
    install_own_operator(namespace).await;
    for (name, authority) in ["client-ca", "peer-ca"].into_iter().zip(authorities) {
        namespace
            .put_secret(
                name,
                &[
                    ("tls.crt", &authority.certificate),
                    ("tls.key", &authority.key),
                ],
            )
            .await;
    }
    namespace.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "gateway"}, "spec": {
        "publishNotReadyAddresses": true,
        "selector": {"etcd-operator.cozystack.io/cluster": "etcd", "etcd-operator.cozystack.io/slot": "0"},
        "ports": [{"name": "client", "port": 12379, "targetPort": 2379}, {"name": "peer", "port": 12380, "targetPort": 2380}],
    }})).await;
    let managed = |secret| json!({"managed": {"caSecretRef": {"name": secret}}});
    json!({
        "replicas": 1, "auth": namespace.auth("shared").await,
        "tls": {"client": managed("client-ca"), "peer": managed("peer-ca")},
        "advertise": {"members": [{"peerURL": url(namespace, 12380), "clientURL": url(namespace, 12379)}]},
        "bootstrap": first.map(|it| json!({"join": {"endpoints": [url(it, 12379)]}})),
    })
}

async fn is_up(cluster: &Cluster<'_>) -> bool {
    let is_ready = |pod: &Pod| {
        let mut conditions = pod
            .status
            .iter()
            .flat_map(|it| it.conditions.iter().flatten());
        let runs = pod
            .status
            .iter()
            .flat_map(|it| it.container_statuses.iter().flatten())
            .any(|it| it.started == Some(true));
        pod.metadata.deletion_timestamp.is_none()
            && (runs || conditions.any(|it| it.type_ == "Ready" && it.status == "True"))
    };
    cluster.pods().await.iter().any(is_ready)
}

async fn whole(sides: &[Cluster<'_>], members: usize) {
    for side in sides {
        until("every side to see the others", async || {
            let others = side.ready().await.external_members;
            others.len() == members - 1 && others.iter().all(|it| it.is_voter && it.healthy)
        })
        .await;
    }
}

#[tokio::test]
async fn three_sides_form_one_etcd_and_never_disrupt_it_together() {
    lab::reset().await;
    lab::stop_operator().await;
    let authorities = [
        Authority::create("clients").await,
        Authority::create("peers").await,
    ];
    let namespaces = [
        Namespace::create().await,
        Namespace::create().await,
        Namespace::create().await,
    ];
    let mut sides = Vec::new();
    for (index, namespace) in namespaces.iter().enumerate() {
        let spec = side(
            namespace,
            &authorities,
            (index > 0).then_some(&namespaces[0]),
        )
        .await;
        sides.push(namespace.apply_cluster("etcd", spec).await);
        let user = json!({"clusterRef": {"name": "etcd"}, "username": format!("app{index}"), "permissions": [{"prefix": "", "access": "ReadWrite"}]});
        namespace.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdUser", "metadata": {"name": "app"}, "spec": user})).await;
    }
    whole(&sides, 3).await;
    let (mut ledgers, mut before) = (Vec::new(), Vec::new());
    for side in &sides {
        ledgers.push(Ledger::start(side).await);
        before.push(side.pod_uids().await);
    }

    let edit = async |index: usize| {
        sides[index]
            .edit(json!({"options": {"snapshotCount": 5000}}))
            .await
    };
    tokio::join!(edit(0), edit(1), edit(2));
    let watch_quorum = async {
        loop {
            let (a, b, c) = tokio::join!(is_up(&sides[0]), is_up(&sides[1]), is_up(&sides[2]));
            assert!(
                u8::from(a) + u8::from(b) + u8::from(c) >= 2,
                "two sides were down at once"
            );
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! { () = whole(&sides, 3) => {}, () = watch_quorum => {} }
    for ((side, ledger), before) in sides.iter().zip(&ledgers).zip(before) {
        assert_ne!(side.pod_uids().await, before);
        ledger.advance().await;
    }
    tokio::join!(
        sides[0].audit(&ledgers[1]),
        sides[1].audit(&ledgers[2]),
        sides[2].audit(&ledgers[0])
    );
    for namespace in &namespaces {
        let secret = namespace
            .get::<api::EtcdUser>("app")
            .await
            .unwrap()
            .secret_name();
        Access::of(&namespace.secret(&secret).await)
            .put("mine")
            .await
            .unwrap();
        assert!(namespace.notes("UserRevoked").await.is_empty());
    }

    // The side that founded it leaves, and must not found another.
    let ledger = ledgers.swap_remove(0).so_far();
    namespaces[0]
        .kubectl(&["delete", "etcdcluster", "etcd"])
        .await;
    whole(&sides[1..], 2).await;
    namespaces[0].apply(&sides[0].manifest).await;
    sides[0].reason("Ready", "ClusterLivesElsewhere").await;
    sides[0]
        .edit(json!({"bootstrap": {"join": {"endpoints": [url(&namespaces[1], 12379)]}}}))
        .await;
    whole(&sides, 3).await;
    sides[0].audit(&ledger).await;

    for namespace in &namespaces {
        namespace
            .kubectl(&["delete", "etcdcluster", "etcd", "--wait=false"])
            .await;
    }
    for namespace in &namespaces {
        namespace
            .kubectl(&[
                "wait",
                "--for=delete",
                "etcdclusters,etcdmembers",
                "--all",
                "--timeout=240s",
            ])
            .await;
        assert!(namespace.notes("MembersLeftBehind").await.is_empty());
    }
    lab::install_operator(&[]).await;
}
