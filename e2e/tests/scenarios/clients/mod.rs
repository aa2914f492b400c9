//! Real clients go through a cluster's life without being restarted. docs/clients.md has their settings.

mod kube_apiserver;
mod patroni;

use e2e::{Cluster, lab};
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Chore {
    Roll,
    Upgrade,
    Defragmentation,
    PeerTls,
    ServeBoth,
    ClosePlaintext,
    Recovery,
}

impl Chore {
    const ALL: [Self; 7] = [
        Self::Roll,
        Self::Upgrade,
        Self::Defragmentation,
        Self::PeerTls,
        Self::ServeBoth,
        Self::ClosePlaintext,
        Self::Recovery,
    ];

    /// For a cluster that began on 3.5.
    async fn carry_out(self, cluster: &mut Cluster<'_>, client_auth: &str) {
        match self {
            Self::Roll => cluster.edit(json!({"restartedAt": "now"})).await,
            Self::Upgrade => cluster.edit(json!({"version": lab::version("3.6")})).await,
            Self::Defragmentation => {
                let run = cluster
                    .defragment("now", json!({"rule": {"all": true}}))
                    .await;
                assert_eq!(run.defragmented, 3);
            }
            Self::PeerTls => cluster.set_tls(json!({"peer": {"managed": {}}})).await,
            Self::ServeBoth => {
                let client =
                    json!({"managed": {"clientAuth": client_auth}, "allowPlaintext": true});
                cluster.set_tls(json!({"client": client})).await
            }
            Self::ClosePlaintext => {
                cluster
                    .set_tls(json!({"client": {"allowPlaintext": null}}))
                    .await
            }
            Self::Recovery => {
                let snapshot = json!({"pvc": {"claimName": "backups"}});
                cluster.namespace.create_claim("backups").await;
                assert_eq!(cluster.snapshot("last", snapshot).await.phase, "Complete");
                let source = json!({"pvc": {"claimName": "backups", "subPath": "last.db"}});
                let status = cluster
                    .recover("back", json!({"fromBackup": {"source": source}}))
                    .await;
                assert_eq!(status.phase, "Complete", "{status:?}");
            }
        }
        cluster.ready_after_flush().await;
    }
}
