//! How soon a bad disk is repaired, and a lost quorum reported, while a ledger writes.

use api::EtcdCluster;
use e2e::faults::damage_log;
use e2e::{Cluster, Ledger, Namespace, pause};
use futures::future::join_all;
use kube::ResourceExt;
use serde_json::json;

use crate::figures::record;
use crate::{is_ready, plain, time_until, time_until_ready};

const ROUNDS: u64 = 3;

/// As etcd itself says, since not every operator reports its leader. Never the first founder,
/// which under another operator may start afresh, and never be repaired.
async fn follower(cluster: &Cluster<'_>) -> String {
    let members = cluster.members().await.into_iter();
    for member in members
        .filter(|it| !it.spec.bootstrap)
        .map(|it| it.name_any())
    {
        let status = cluster.dial(&member).await.status().await.unwrap();
        if status.leader() != status.header().unwrap().member_id() {
            return member;
        }
    }
    panic!("every member leads");
}

async fn time_until_replaced(cluster: &Cluster<'_>, member: &String) -> f64 {
    time_until(async || {
        let members = cluster.member_names().await;
        let object = cluster.namespace.get::<EtcdCluster>(&cluster.name).await;
        members.len() == 3 && !members.contains(member) && is_ready(&object.unwrap())
    })
    .await
}

/// Each round has a cluster of its own, and a head start on the next. So quick repairs do not
/// overlap, and those that take minutes of waiting do.
#[tokio::test]
async fn a_wiped_member() {
    let namespace = Namespace::create().await;
    let round = async |number: u64| {
        pause(30 * number).await;
        let cluster = namespace
            .apply_cluster(&format!("etcd{number}"), plain())
            .await;
        time_until_ready(&cluster).await;
        let ledger = Ledger::start(&cluster).await;
        pause(6).await;
        let member = follower(&cluster).await;
        cluster.wipe(&member).await;
        record(
            "wiped member, s",
            time_until_replaced(&cluster, &member).await,
        );
        ledger.advance().await;
    };
    join_all((0..ROUNDS).map(round)).await;
}

#[tokio::test]
async fn a_damaged_log_and_a_lost_quorum() {
    for _ in 0..ROUNDS {
        let namespace = Namespace::create().await;
        let (cluster, ledger) = namespace.running(json!({})).await;
        cluster.audit(&ledger).await;
        let member = follower(&cluster).await;
        cluster.harm(&member, async |disk| damage_log(&disk)).await;
        record(
            "damaged log, s",
            time_until_replaced(&cluster, &member).await,
        );

        cluster.audit(&ledger).await;
        let followers = cluster.followers().await;
        tokio::join!(cluster.wipe(&followers[0]), cluster.wipe(&followers[1]));
        let is_reported = async || cluster.condition("Available").await.status == "False";
        record("lost quorum reported, s", time_until(is_reported).await);
    }
}
