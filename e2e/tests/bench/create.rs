//! Creating and growing clusters, beside bare StatefulSets.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Instant;

use e2e::{Namespace, Object, pause};
use futures::TryStreamExt;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};

use crate::figures::{is_peer, record};
use crate::{PATIENCE, floor, is_ready, plain, time_until, time_until_ready};

/// How long etcd wants its voters connected before it takes another.
const SETTLING_SECONDS: f64 = 5.0;

/// Seconds from the first object's creation until `count` of kind `K` are ready. They are watched,
/// since listing them again and again would take processor time from the work.
async fn time<K: Object + Send + 'static>(
    namespace: &Namespace,
    objects: Vec<Value>,
    count: usize,
    is_ready: impl Fn(&K) -> bool,
) -> f64 {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    // Work begins while kubectl is still sending, so its time counts.
    let (began, create) = (
        Instant::now(),
        ["create", "--validate=false", "--filename=-"],
    );
    namespace.try_kubectl(&create, &list).await.unwrap();
    let mut changes = pin!(watcher(namespace.api::<K>(), Default::default()).applied_objects());
    let mut ready = BTreeSet::new();
    while ready.len() < count {
        let change = tokio::time::timeout(PATIENCE, changes.try_next()).await;
        let object = change.expect("gave up waiting").unwrap().unwrap();
        match is_ready(&object) {
            true => ready.insert(object.name_any()),
            false => ready.remove(&object.name_any()),
        };
    }
    began.elapsed().as_secs_f64()
}

async fn time_statefulsets(namespace: &Namespace, count: usize, replicas: usize) -> f64 {
    let objects = (0..count)
        .flat_map(|it| floor::statefulset(&namespace.name, &format!("bare{it}"), replicas));
    time(namespace, objects.collect(), count, |set: &StatefulSet| {
        set.status.as_ref().and_then(|it| it.ready_replicas) == Some(replicas as i32)
    })
    .await
}

async fn time_clusters(namespace: &Namespace, count: usize) -> f64 {
    let objects = (0..count).map(|it| namespace.cluster(&format!("etcd{it}"), plain()).manifest);
    time(namespace, objects.collect(), count, is_ready).await
}

/// So that no round pays for the one before.
async fn clear(namespace: &Namespace) {
    for kinds in [
        "statefulsets,etcdclusters",
        "services,persistentvolumeclaims",
    ] {
        namespace
            .kubectl(&["delete", kinds, "--all", "--wait=false"])
            .await;
        time_until(async || namespace.list::<Pod>("").await.is_empty()).await;
    }
    time_until(async || namespace.list::<PersistentVolumeClaim>("").await.is_empty()).await;
    pause(2).await;
}

#[tokio::test]
async fn one_cluster() {
    for _ in 0..if is_peer() { 3 } else { 7 } {
        let namespace = Namespace::create().await;
        if !is_peer() {
            record(
                "create a StatefulSet, s",
                time_statefulsets(&namespace, 1, 3).await,
            );
            clear(&namespace).await;
        }
        record("create, s", time_clusters(&namespace, 1).await);
        clear(&namespace).await;
    }
}

#[tokio::test]
async fn ten_clusters() {
    for _ in 0..3 {
        let namespace = Namespace::create().await;
        if !is_peer() {
            record(
                "create ten StatefulSets, s",
                time_statefulsets(&namespace, 10, 3).await,
            );
            clear(&namespace).await;
        }
        record("create ten, s", time_clusters(&namespace, 10).await);
        clear(&namespace).await;
    }
}

#[tokio::test]
async fn three_members_to_five() {
    for _ in 0..3 {
        let namespace = Namespace::create().await;
        if !is_peer() {
            let start = time_statefulsets(&namespace, 1, 1).await;
            record("two Pod starts and 5 s, s", 2.0 * start + SETTLING_SECONDS);
            clear(&namespace).await;
        }
        let cluster = namespace.apply_cluster("etcd", plain()).await;
        time_until_ready(&cluster).await;
        pause(SETTLING_SECONDS as u64).await;
        cluster.edit(json!({"replicas": 5})).await;
        record("grow, s", time_until_ready(&cluster).await);
        clear(&namespace).await;
    }
}
