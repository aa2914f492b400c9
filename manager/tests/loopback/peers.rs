//! What a member believes of its peers' connections.

use std::time::Duration;

use crate::etcd::Seed;
use crate::process::{eventually, free_address};
use crate::{cluster, relay};

#[tokio::test]
async fn a_follower_admits_the_learner_that_a_mistaken_leader_refuses() {
    let (seed, behind) = (Seed::new("3.6"), free_address());
    let front = seed.peer_url["http://".len()..].parse().unwrap();
    let hold = relay::holding_messages(front, behind);
    let seed = seed.with(format!("--listen-peer-urls=http://{behind}").leak());
    let mut members = cluster::found(vec![Seed::new("3.6"), Seed::new("3.6"), seed]).await;
    cluster::lead(&mut members, 0).await;

    // What the leader sends meanwhile fails only once its streams are up again.
    let seed = members.remove(2).kill();
    tokio::time::sleep(Duration::from_secs(1)).await;
    let mut restarted = seed.start().await;
    let peer = format!("{:x}", restarted.id().await);
    tokio::time::sleep(Duration::from_secs(2)).await;
    drop(hold);
    eventually("the leader has given its peer up", async || {
        let log = members[0].log();
        let mut changes = log.lines().filter(|it| it.contains("peer became"));
        let last = changes.rfind(|it| it.contains(&peer));
        last.is_some_and(|it| it.contains("inactive"))
    })
    .await;
    tokio::time::sleep(Duration::from_secs(6)).await;

    restarted.client.put("it", "serves", None).await.unwrap();
    let url = format!("http://{}", free_address());
    let learner = || Some(etcd_client::MemberAddOptions::new().with_is_learner());
    let refusal = members[0].client.member_add([&*url], learner()).await;
    assert!(refusal.unwrap_err().to_string().contains("unhealthy"));
    let added = members[1].client.member_add([&*url], learner()).await;
    assert_eq!(added.unwrap().member_list().len(), 4);
}
