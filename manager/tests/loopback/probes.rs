//! A member that is well is never reported to be silent.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use membership::Connection;

use crate::cluster;
use crate::etcd::Etcd;

#[tokio::test]
async fn time_without_a_processor_does_not_count_against_a_member() {
    let etcd = Etcd::start("3.6").await;
    let connection = Connection::open(&etcd.url).await.unwrap();
    for stage in ["while dialling", "on an open connection"] {
        // This stops the runtime's only thread, once the call has begun, for longer than its deadline.
        let stall = async { std::thread::sleep(Duration::from_secs(4)) };
        let (members, ()) = tokio::join!(biased; connection.current_members(), stall);
        assert_eq!(members.map(|it| it.len()), Ok(1), "{stage}");
    }
}

#[tokio::test]
async fn a_change_of_leader_is_not_taken_for_a_lost_quorum() {
    for minor in ["3.5", "3.6", "3.7"] {
        let mut members = cluster::start(minor, 3).await;
        let urls = Vec::from_iter(members.iter().map(|it| it.url.clone()));
        for turn in 0..9 {
            let is_over = Cell::new(false);
            let keep_asking = async |url: &String| {
                let connection = Connection::open(url).await.unwrap();
                while !is_over.get() {
                    let reply = connection.probe().await;
                    assert_eq!(reply.error, None, "{minor}");
                    assert_eq!(reply.members.unwrap().len(), 3);
                    assert_ne!(reply.status.unwrap().leader(), 0, "{minor}");
                }
            };
            let hand_over = async {
                cluster::lead(&mut members, turn % 3).await;
                is_over.set(true);
            };
            tokio::join!(join_all(urls.iter().map(keep_asking)), hand_over);
        }
    }
}
