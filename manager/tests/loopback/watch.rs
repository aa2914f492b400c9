//! What a watch leaves behind in etcd.

use membership::Connection;

use crate::etcd::Etcd;
use crate::minio::curl;
use crate::process::eventually;

async fn until_watchers(etcd: &Etcd, count: usize) {
    let expected = format!("\netcd_debugging_mvcc_watcher_total {count}\n");
    eventually(&format!("etcd has {count} watchers"), async || {
        let metrics = curl().arg(format!("{}/metrics", etcd.url)).output();
        String::from_utf8_lossy(&metrics.unwrap().stdout).contains(&expected)
    })
    .await;
}

#[tokio::test]
async fn a_dropped_watch_ends_in_etcd_too() {
    let etcd = Etcd::start("3.6").await;
    let connection = Connection::open(&etcd.url).await.unwrap();
    let watch = connection.watch_all(1).await.unwrap();
    until_watchers(&etcd, 1).await;
    drop(watch);
    until_watchers(&etcd, 0).await;
}
