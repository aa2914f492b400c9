//! Namespaces with a quota, a LimitRange and a policy.

use e2e::{Bucket, Cluster, Namespace, until};
use serde_json::{Value, json};

async fn sizes(cluster: &Cluster<'_>) -> Vec<String> {
    let volumes = cluster.volumes().await.into_iter();
    volumes
        .filter_map(|it| Some(it.status?.capacity?.remove("storage")?.0))
        .collect()
}

#[tokio::test]
async fn an_edit_past_the_quota_stops_no_member_and_can_be_taken_back() {
    let namespace = Namespace::create().await;
    namespace
        .set_quota(json!({"requests.memory": "1Gi", "requests.storage": "30Gi", "pods": "1"}))
        .await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let (pods, volumes) = (cluster.pod_uids().await, cluster.volume_uids().await);
    for (edit, back) in [
        (
            json!({"storage": {"size": "500Gi"}}),
            json!({"storage": {"size": "1Gi"}}),
        ),
        (
            json!({"resources": {"requests": {"memory": "2Gi"}}}),
            json!({"resources": null}),
        ),
    ] {
        cluster.edit(edit).await;
        assert!(
            cluster
                .reason("Ready", "RequestRefused")
                .await
                .contains("exceeded quota")
        );
        ledger.advance().await;
        assert_eq!(cluster.status().await.phase, "Blocked");
        cluster.edit(back).await;
        cluster.ready().await;
    }
    assert_eq!(cluster.pod_uids().await, pods);

    // This fits only once the old Pod has gone.
    cluster
        .edit(json!({"resources": {"requests": {"memory": "1Gi"}}}))
        .await;
    cluster.audit(&ledger).await;
    assert_ne!(cluster.pod_uids().await, pods);
    assert_eq!(cluster.volume_uids().await, volumes);
}

#[tokio::test]
#[ignore = "long"]
async fn volumes_of_a_real_size_shrink_where_the_data_fits() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(namespace.make_harsh().await).await;
    cluster.fill(32, true).await.unwrap();
    let volumes = cluster.volume_uids().await;
    cluster.edit(json!({"storage": {"size": "300Mi"}})).await;
    assert!(
        cluster
            .reason("Ready", "InvalidSpec")
            .await
            .contains("raise it to 512Mi")
    );
    assert_eq!(cluster.volume_uids().await, volumes);
    cluster.edit(json!({"storage": {"size": "512Mi"}})).await;
    cluster.audit(&ledger).await;
    until("the large volumes to go", async || {
        sizes(&cluster).await == ["512Mi"; 3]
    })
    .await;
    assert_eq!(cluster.alarms().await, [""; 0]);
}

#[tokio::test]
#[ignore = "long"]
async fn a_backup_pod_that_is_refused_or_has_no_node_is_quoted() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, _) = namespace.running(namespace.make_harsh().await).await;
    for (template, words) in [
        (
            json!({"metadata": {"labels": {"no": "team"}}}),
            "name a team",
        ),
        (
            json!({"metadata": null, "spec": {"nodeSelector": {"no": "node"}}}),
            "node affinity/selector",
        ),
    ] {
        cluster
            .edit(json!({"backup": {"destination": bucket.at(""), "podTemplate": template}}))
            .await;
        namespace
            .kubectl(&["delete", "etcdsnapshots", "--all"])
            .await;
        assert_eq!(
            cluster.says("BackupHealthy", words).await.reason,
            "SnapshotFailed"
        );
    }
}

/// The simulator does this for every field.
#[tokio::test]
#[ignore = "long"]
async fn a_sample_of_fields_takes_any_value_and_goes_back() {
    let namespace = Namespace::create().await;
    let spec = namespace.make_harsh().await;
    let (cluster, ledger) = namespace.running(spec.clone()).await;
    let memory = |it| json!({"limits": {"memory": it}});
    let cpu = |it| json!({"requests": {"cpu": it}, "limits": {"cpu": it}});
    let selector = |key: &str, it| json!({"spec": {"nodeSelector": {key: it}}});
    let spread =
        |key| json!([{"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}]);
    let (plausible, impossible) = (true, false);
    for (field, value, is_possible) in [
        ("resources", memory("1Gi"), plausible),
        ("resources", memory("8Ei"), impossible),
        ("resources", cpu("12"), impossible),
        (
            "podTemplate",
            selector("kubernetes.io/os", "linux"),
            plausible,
        ),
        ("podTemplate", selector("no", "node"), impossible),
        (
            "podTemplate",
            json!({"spec": {"priorityClassName": "none"}}),
            impossible,
        ),
        (
            "topologySpreadConstraints",
            spread("no-such-label"),
            impossible,
        ),
        ("storage", json!({"size": "8Ti"}), impossible),
        ("storage", json!({"size": "1Mi"}), impossible),
        ("storage", json!({"storageClassName": "none"}), impossible),
    ] {
        let pods = cluster.pod_uids().await;
        cluster.edit(json!({field: value})).await;
        if is_possible {
            cluster.ready().await;
        } else {
            e2e::pause(12).await;
            let (status, now) = (cluster.status().await, cluster.pod_uids().await);
            println!("{field} {value}: {}", status.conditions[0].message);
            assert!(
                status.phase != "Running" && status.ready_members == 3,
                "{value}"
            );
            assert!(pods.iter().all(|it| now.contains(it)), "{value}");
        }
        ledger.advance().await;
        let back = match &spec[field] {
            Value::Null => json!([{"op": "remove", "path": format!("/spec/{field}")}]),
            old => json!([{"op": "replace", "path": format!("/spec/{field}"), "value": old}]),
        };
        namespace
            .kubectl(&[
                "patch",
                "etcdcluster",
                "etcd",
                "--type=json",
                "--patch",
                &back.to_string(),
            ])
            .await;
        cluster.ready().await;
    }
    cluster.audit(&ledger).await;
    assert_eq!(cluster.alarms().await, [""; 0]);
}
