//! Every object of a cluster disappears and comes back, and the operator with it.

use e2e::{Bucket, Ledger, Namespace, lab, pause, until};
use serde_json::{Value, json};

const STRIP_FINALIZERS: &str = r#"--patch={"metadata":{"finalizers":null}}"#;

#[tokio::test]
async fn members_and_pods_deleted_behind_the_operator_s_back_are_rebuilt() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let ids = cluster.member_ids().await;
    lab::stop_operator().await;
    for member in cluster.member_names().await {
        namespace
            .kubectl(&[
                "patch",
                "etcdmember",
                &member,
                "--type=merge",
                STRIP_FINALIZERS,
            ])
            .await;
    }
    namespace
        .kubectl(&["delete", "etcdmembers,pods", "--all"])
        .await;
    lab::install_operator(&[]).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.member_ids().await, ids);
}

#[tokio::test]
async fn the_data_outlives_the_release_and_the_crds() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({})).await;
    let (id, pods) = (cluster.status().await.cluster_id, cluster.pod_uids().await);
    lab::run(
        "helm",
        &[
            "uninstall",
            "etcd-operator",
            "-n",
            lab::OPERATOR_NAMESPACE,
            "--wait",
        ],
    )
    .await;
    ledger.advance().await;
    lab::install_operator(&[]).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.pod_uids().await, pods);

    let crds = [
        "etcdclusters",
        "etcdmembers",
        "etcdsnapshots",
        "etcdrecoveries",
    ]
    .map(|name| format!("crd/{name}.etcd-operator.cozystack.io"));
    lab::run(
        "kubectl",
        &[
            &["delete", "--timeout=200s"],
            &crds.each_ref().map(String::as_str)[..],
        ]
        .concat(),
    )
    .await;
    lab::install_operator(&[]).await;
    namespace.apply(&cluster.manifest).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.status().await.cluster_id, id);
}

#[tokio::test]
#[ignore = "long"]
async fn a_restored_cluster_that_is_recreated_without_status_or_uids_keeps_its_newer_keys() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (source, _ledger) = namespace.running(json!({"replicas": 1})).await;
    source.snapshot("old", bucket.at("")).await;
    namespace.kubectl(&["delete", "etcdcluster", "etcd"]).await;
    let cluster = namespace
        .apply_cluster(
            "copy",
            json!({"bootstrap": {"restore": {"source": bucket.at("old.db")}}}),
        )
        .await;
    let id = cluster.ready().await.cluster_id;
    let ledger = Ledger::start(&cluster).await;

    // As Velero does it: the volumes' contents stay, and every object is made anew.
    lab::stop_operator().await;
    let mut volumes = Vec::new();
    for claim in cluster.volumes().await {
        let volume = claim.spec.unwrap().volume_name.unwrap();
        lab::run(
            "kubectl",
            &[
                "patch",
                "pv",
                &volume,
                r#"--patch={"spec":{"persistentVolumeReclaimPolicy":"Retain"}}"#,
            ],
        )
        .await;
        volumes.push(volume);
    }
    let (kinds, selector) = ("pvc,services,pdb,etcdmembers,pods", cluster.selector());
    let mut saved: Value = serde_json::from_str(
        &namespace
            .kubectl(&["get", kinds, "-l", &selector, "--output=json"])
            .await,
    )
    .unwrap();
    for item in saved["items"].as_array_mut().unwrap() {
        let old = item["metadata"].take();
        item["metadata"] = json!({"name": old["name"], "labels": old["labels"], "annotations": old["annotations"]});
        item.as_object_mut().unwrap().remove("status");
    }
    for member in cluster.member_names().await {
        namespace
            .kubectl(&[
                "patch",
                "etcdmember",
                &member,
                "--type=merge",
                STRIP_FINALIZERS,
            ])
            .await;
    }
    namespace.kubectl(&["delete", "etcdcluster", "copy"]).await;
    namespace.kubectl(&["delete", kinds, "-l", &selector]).await;
    for volume in &volumes {
        lab::run(
            "kubectl",
            &[
                "patch",
                "pv",
                volume,
                r#"--patch={"spec":{"claimRef":{"uid":null}}}"#,
            ],
        )
        .await;
    }
    until("the volumes to be free", async || {
        !lab::run(
            "kubectl",
            &["get", "pv", &volumes[0], &volumes[1], &volumes[2]],
        )
        .await
        .contains("Released")
    })
    .await;
    for item in saved["items"].as_array_mut().unwrap() {
        item["metadata"]["annotations"]
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|key, _| !key.starts_with("pv.kubernetes.io")));
    }
    namespace
        .try_kubectl(&["create", "--filename=-"], &saved.to_string())
        .await
        .unwrap();
    namespace.apply(&cluster.manifest).await;
    lab::install_operator(&[]).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.status().await.cluster_id, id);
}

#[tokio::test]
async fn an_operator_that_wakes_to_old_news_deletes_no_live_volume() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let spec = json!({"storage": {"whenDeleted": "Delete"}});
    let (cluster, first_ledger) = namespace.running(spec).await;
    drop(first_ledger);
    // While it is frozen its watches queue up, and then each kind catches up at its own pace.
    let operator = lab::leading_operator().await;
    lab::signal(&operator, "STOP").await.unwrap();
    namespace.kubectl(&["delete", "etcdcluster", "etcd"]).await;
    namespace.apply(&cluster.manifest).await;
    pause(2).await;
    lab::signal(&operator, "CONT").await.unwrap();
    cluster.ready().await;

    let ledger = Ledger::start(&cluster).await;
    let first = cluster.by_age().await.remove(0);
    let volume = namespace
        .kubectl(&[
            "get",
            "pvc",
            &format!("data-{first}"),
            "--output=jsonpath={.metadata.uid}",
        ])
        .await;
    cluster.scale(1).await;
    until("the first removal", async || {
        !namespace.notes("MemberRemoved").await.is_empty()
    })
    .await;
    lab::kill_operator().await;
    cluster.scale(3).await;
    cluster.audit(&ledger).await;
    let volumes = cluster.volume_uids().await;
    assert!(volumes.len() == 3 && volumes.contains(&volume));
}
