//! Clusters of several members.

use etcd_client::MemberAddOptions;

use crate::etcd::{Etcd, Seed};
use crate::process::eventually;

pub async fn start(minor: &'static str, size: usize) -> Vec<Etcd> {
    found((0..size).map(|_| Seed::new(minor)).collect()).await
}

pub async fn found(seeds: Vec<Seed>) -> Vec<Etcd> {
    let peers: Vec<_> = seeds.iter().map(Seed::as_peer).collect();
    let mut members = Vec::new();
    for seed in seeds {
        members.push(seed.launch(&peers.join(",")).await);
    }
    for member in &mut members {
        member.until_serving().await;
    }
    members
}

/// Lists it as a learner, and does not start it.
pub async fn admit(voter: &mut Etcd, seed: &Seed) {
    let options = Some(MemberAddOptions::new().with_is_learner());
    let added = voter.client.member_add([&*seed.peer_url], options).await;
    added.unwrap();
}

/// Adds a learner to a cluster of one, and waits until it has all the data.
pub async fn add_learner(voter: &mut Etcd) -> Etcd {
    let seed = Seed::new(voter.seed.minor).with("--initial-cluster-state=existing");
    admit(voter, &seed).await;
    let peers = format!("{},{}", voter.seed.as_peer(), seed.as_peer());
    let mut learner = seed.launch(&peers).await;
    let index = voter.client.status().await.unwrap().raft_index();
    eventually("the learner has caught up", async || {
        let status = learner.client.status().await;
        status.is_ok_and(|status| status.raft_applied_index() >= index)
    })
    .await;
    learner
}

/// Makes the member at `index` the leader.
pub async fn lead(members: &mut [Etcd], index: usize) {
    let id = members[index].id().await;
    eventually("the leader has changed", async || {
        for member in members.iter_mut() {
            // Only the leader takes this.
            let _ = member.client.move_leader(id).await;
        }
        members[index].client.status().await.unwrap().leader() == id
    })
    .await;
}
