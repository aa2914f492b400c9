//! The change log, and restores to a time, a revision or the latest state.

use e2e::{Bucket, Cluster, Ledger, Namespace, lab, pause, pki, until};
use etcd_client::{Client, DeleteOptions, GetOptions, PutOptions, Txn, TxnOp, WatchOptions};
use fastrand::Rng;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

#[tokio::test]
async fn keys_deleted_by_mistake_come_back_from_the_second_before() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let backup = json!({
        "destination": bucket.at(""), "schedule": "@yearly", "compression": "zstd", "encryption": namespace.encryption().await, "continuous": {},
    });
    let spec = json!({"replicas": 1, "backup": backup, "tls": pki::managed(), "auth": namespace.auth("secret").await});
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.backed_up().await;
    let log = namespace.get::<Pod>("etcd-change-log").await.unwrap();
    lab::signal(&log, "KILL").await.unwrap();
    until("the change log to resume", async || {
        let status = namespace
            .get::<Pod>("etcd-change-log")
            .await
            .unwrap()
            .status
            .unwrap();
        status
            .container_statuses
            .unwrap()
            .iter()
            .all(|it| it.restart_count > 0 && it.ready)
    })
    .await;
    let (before, time) = ledger.checkpoint().await;
    drop(ledger);
    let mut client = cluster.dial(&cluster.status().await.leader).await;
    let mistake = client
        .delete("", Some(DeleteOptions::new().with_all_keys()))
        .await
        .unwrap();
    assert!(mistake.deleted() as usize >= before.acknowledged().len());

    let too_early = json!({"fromBackup": {"target": {"time": "2020-01-01 00:00:00+01:00"}}});
    let refused = cluster.recover("too-early", too_early).await;
    assert_eq!(refused.phase, "Failed");
    assert!(
        refused.conditions[0]
            .message
            .contains(&time.strftime("%Y-").to_string()),
        "{refused:?}"
    );
    let status = cluster
        .recover(
            "undo",
            json!({"fromBackup": {"target": {"time": time.to_string()}}}),
        )
        .await;
    assert_eq!(status.phase, "Complete", "{status:?}");
    assert!(
        (before.last_revision()..mistake.header().unwrap().revision())
            .contains(&status.recovered_revision)
    );
    cluster.backed_up().await;
    cluster.audit(&before).await;
    assert_eq!(cluster.condition("SingleHistory").await.status, "True");
}

#[tokio::test]
#[ignore = "long"]
async fn one_manifest_serves_the_first_day_and_the_worst() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let cluster = namespace.cluster(
        "etcd",
        json!({
            "backup": {"destination": bucket.at(""), "continuous": {}},
            "bootstrap": {"restore": {"ifNoBackup": "StartEmpty"}},
            "repair": {"onQuorumLoss": "RestoreLatestBackup"},
        }),
    );
    let mut unreachable = cluster.manifest.clone();
    unreachable["spec"]["backup"]["destination"]["s3"]["endpoint"] = json!("http://10.77.0.1:9");
    namespace.apply(&unreachable).await;
    cluster.reason("Ready", "RestoreFailed").await;
    namespace.apply(&cluster.manifest).await;
    let first = cluster.ready().await.cluster_id;
    let ledger = Ledger::start(&cluster).await;
    cluster.backed_up().await;

    // Two disks are lost, and the third member is only out of reach.
    let (leader, followers) = (cluster.status().await.leader, cluster.followers().await);
    let (before, _) = ledger.checkpoint().await;
    cluster.signal(&leader, "STOP").await;
    tokio::join!(cluster.wipe(&followers[0]), cluster.wipe(&followers[1]));
    cluster.phase("QuorumLost").await;
    pause(30).await;
    assert!(namespace.notes("RestoringLatestBackup").await.is_empty());
    cluster.wipe(&leader).await;
    let status = namespace
        .finished_recovery(&format!("etcd-restore-{first}"))
        .await;
    assert_eq!(status.phase, "Complete", "{status:?}");
    cluster.backed_up().await;
    cluster.audit(&before).await;

    // Each restore descends from the last, so the folder never becomes ambiguous.
    drop(ledger);
    let mut kept = vec![before];
    for _ in 0..2 {
        kept.push(Ledger::start(&cluster).await.checkpoint().await.0);
        cluster.destroy().await;
        namespace.apply(&cluster.manifest).await;
        cluster.backed_up().await;
        cluster.audit(kept.last().unwrap()).await;
        assert_eq!(cluster.condition("SingleHistory").await.status, "True");
    }
    cluster.audit(&kept[0]).await;

    // Volumes that are left hold the latest state, so the same manifest takes them up.
    let id = cluster.status().await.cluster_id;
    namespace.kubectl(&["delete", "etcdcluster", "etcd"]).await;
    namespace.apply(&cluster.manifest).await;
    assert_eq!(cluster.ready().await.cluster_id, id);
}

#[tokio::test]
#[ignore = "long"]
async fn a_cluster_founded_beside_old_backups_says_so_and_no_restore_guesses() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let (cluster, ledger) = namespace.running(json!({"replicas": 1})).await;
    let before = ledger.so_far();
    drop(ledger);
    let spec = json!({"replicas": 1, "backup": {"destination": bucket.at(""), "folder": "f"}});
    cluster.edit(spec.clone()).await;
    cluster.backed_up().await;
    let old = cluster.status().await.cluster_id;
    cluster.destroy().await;
    let cluster = namespace.apply_cluster("etcd", spec).await;
    assert!(
        cluster
            .reason("SingleHistory", "OtherHistories")
            .await
            .contains(&old)
    );

    let copy = namespace
        .apply_cluster(
            "copy",
            json!({"replicas": 1, "bootstrap": {"restore": {"source": bucket.at("f")}}}),
        )
        .await;
    let refusal = copy.reason("Ready", "RestoreFailed").await;
    assert!(
        refusal.contains(&old) && refusal.contains(&cluster.status().await.cluster_id),
        "{refusal}"
    );
    copy.edit(json!({"bootstrap": {"restore": {"target": {"clusterID": old.to_uppercase()}}}}))
        .await;
    copy.audit(&before).await;

    // Going back to them, as the condition advises, makes one line of the two.
    let back = json!({"fromBackup": {"target": {"clusterID": old}}});
    assert_eq!(cluster.recover("back", back).await.phase, "Complete");
    cluster.reason("SingleHistory", "SingleHistory").await;
    cluster.audit(&before).await;
}

type Key = (Vec<u8>, Vec<u8>, [i64; 4]);

async fn keys_at(client: &mut Client, revision: i64) -> Vec<Key> {
    let all = GetOptions::new().with_all_keys().with_revision(revision);
    let reply = client.get("", Some(all)).await.unwrap();
    let key = |it: &etcd_client::KeyValue| {
        (
            it.key().into(),
            it.value().into(),
            [
                it.create_revision(),
                it.mod_revision(),
                it.version(),
                it.lease(),
            ],
        )
    };
    reply.kvs().iter().map(key).collect()
}

/// Before any lease has had time to expire again.
async fn keys_as_restored(cluster: &Cluster<'_>) -> Vec<Key> {
    let mut client = cluster.dial(&cluster.ready().await.leader).await;
    let from_the_start = WatchOptions::new().with_all_keys().with_start_revision(1);
    let mut watch = client.watch("", Some(from_the_start)).await.unwrap();
    loop {
        let oldest = watch.message().await.unwrap().unwrap().compact_revision();
        if oldest > 0 {
            return keys_at(&mut client, oldest).await;
        }
    }
}

async fn work(client: &mut Client, rng: &mut Rng) {
    let key = format!("{}/{}", rng.u8(..8), rng.u8(..40));
    match rng.u8(..10) {
        0 => {
            let puts = (0..120)
                .map(|index| TxnOp::put(format!("{key}/{index}"), vec![rng.u8(..); 200], None));
            client
                .txn(Txn::new().and_then(Vec::from_iter(puts)))
                .await
                .unwrap();
        }
        1 => {
            _ = client
                .delete(&key[..2], Some(DeleteOptions::new().with_prefix()))
                .await
                .unwrap()
        }
        2 | 3 => {
            let lease = client.lease_grant(rng.i64(2..6), None).await.unwrap().id();
            client
                .put(key, "leased", Some(PutOptions::new().with_lease(lease)))
                .await
                .unwrap();
        }
        _ => {
            _ = client
                .put(key, rng.u64(..).to_string(), None)
                .await
                .unwrap()
        }
    }
}

#[tokio::test]
#[ignore = "long"]
async fn twenty_random_revisions_come_back_key_for_key() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let backup = json!({"destination": bucket.at(""), "folder": "f", "schedule": "@yearly", "continuous": {"flushInterval": "300ms"}});
    let cluster = namespace
        .apply_cluster("etcd", json!({"backup": backup}))
        .await;
    cluster.backed_up().await;
    let (mut client, mut rng) = (
        cluster.dial(&cluster.ready().await.leader).await,
        Rng::with_seed(6),
    );
    for step in 0..600 {
        work(&mut client, &mut rng).await;
        tokio::time::sleep(std::time::Duration::from_millis(30)).await;
        if step == 300 {
            cluster.request_snapshot("halfway", json!(null)).await;
        }
    }
    pause(8).await;
    let last = client.status().await.unwrap().header().unwrap().revision();
    for number in 0..20 {
        let revision = rng.i64(2..=last);
        let restore = json!({"source": bucket.at("f"), "target": {"revision": revision}});
        let copy = namespace
            .apply_cluster(
                &format!("copy-{number}"),
                json!({"replicas": 1, "bootstrap": {"restore": restore}}),
            )
            .await;
        assert!(
            keys_as_restored(&copy).await == keys_at(&mut client, revision).await,
            "at revision {revision}"
        );
        namespace
            .kubectl(&["delete", "etcdcluster", &copy.name, "--wait=false"])
            .await;
    }
}

#[tokio::test]
async fn a_restore_reaches_what_a_drill_does_and_gets_past_a_damaged_snapshot() {
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let mut store = bucket.at("");
    store["s3"]["endpoint"] = json!("http://store.invalid:9000");
    let way =
        json!({"spec": {"hostAliases": [{"ip": "10.77.0.1", "hostnames": ["store.invalid"]}]}});
    let backup =
        json!({"destination": store, "folder": "f", "schedule": "@yearly", "podTemplate": way});
    let mut spec = json!({"replicas": 1, "backup": backup});
    spec["backup"]["continuous"] = json!({});
    let (cluster, ledger) = namespace.running(spec).await;
    cluster.backed_up().await;
    let id = cluster.status().await.cluster_id;
    let newest = cluster.snapshot("newest", json!(null)).await;
    let uri = newest.artifact.unwrap().uri;
    let file = uri.replace("s3://", "lab/");
    lab::try_run("mc", &["pipe", &file], "damaged")
        .await
        .unwrap();
    let (before, _) = ledger.checkpoint().await;
    drop(ledger);

    let mut source = store.clone();
    source["s3"]["key"] = json!("f");
    let mut spec =
        json!({"replicas": 1, "backup": backup, "bootstrap": {"restore": {"source": source}}});
    spec["backup"]["folder"] = json!("copy");
    let copy = namespace.apply_cluster("copy", spec).await;
    let restored = copy.ready().await.restored.unwrap();
    assert!(restored.revision >= before.last_revision(), "{restored:?}");
    assert_eq!((&restored.cluster_id, &restored.passed_over), (&id, &uri));

    let status = cluster.recover("back", json!({"fromBackup": {}})).await;
    assert_eq!(status.phase, "Complete", "{status:?}");
    assert!(namespace.notes("SnapshotPassedOver").await[0].contains(&uri));
    cluster.backed_up().await;
    cluster.audit(&before).await;

    // The store refuses a token that it did not issue, which shows that it is sent.
    let token = json!({"stringData": {"AWS_SESSION_TOKEN": "made-up"}}).to_string();
    namespace
        .kubectl(&["patch", "secret", "s3", "--patch", &token])
        .await;
    let refused = cluster.snapshot("with-token", json!(null)).await;
    assert!(
        refused.conditions[0].message.contains("session token"),
        "{refused:?}"
    );
}
