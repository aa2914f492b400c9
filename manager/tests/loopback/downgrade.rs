//! Why the planner ends a downgrade before it adds a learner to members that all run 3.5.

use membership::Connection;

use crate::cluster;
use crate::etcd::{Etcd, Seed};
use crate::process::eventually;

async fn restart_on_3_5(etcd: Etcd, peers: &str) -> Etcd {
    let mut seed = etcd.stop();
    seed.minor = "3.5";
    seed.launch(peers).await
}

#[tokio::test]
async fn a_learner_starts_only_once_a_hidden_downgrade_is_ended() {
    let mut voter = Etcd::start("3.6").await;
    let connection = Connection::open(&voter.url).await.unwrap();
    eventually("the downgrade is enabled", async || {
        connection.enable_downgrade("3.5").await.is_ok()
    })
    .await;
    eventually("the storage is converted", async || {
        let status = connection.status().await;
        status.is_ok_and(|it| it.storage_version().starts_with("3.5"))
    })
    .await;

    // etcd does not end the downgrade by itself while this learner is silent.
    let seed = Seed::new("3.5").with("--initial-cluster-state=existing");
    cluster::admit(&mut voter, &seed).await;
    let peers = format!("{},{}", voter.seed.as_peer(), seed.as_peer());
    let mut voter = restart_on_3_5(voter, &peers).await;
    voter.until_serving().await;
    let connection = Connection::open(&voter.url).await.unwrap();
    assert!(
        connection
            .status()
            .await
            .unwrap()
            .downgrade_info()
            .is_none()
    );

    let learner = seed.launch(&peers).await;
    eventually("the learner is refused", async || {
        learner
            .log()
            .contains("incompatible with current running cluster")
    })
    .await;

    // The second call finds no downgrade.
    for _ in 0..2 {
        connection.cancel_downgrade().await.unwrap();
    }
    let mut learner = learner.kill().launch(&peers).await;
    eventually("the learner answers", async || {
        learner.client.status().await.is_ok()
    })
    .await;
}
