//! How every run ends. etcd's member list does not show which voters a member's raft counts, and
//! a wrong count may begin only two restarts after its cause.

use std::time::Duration;

use e2e::{lab, until};
use etcd_client::Client;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::run::Run;

/// Time for two elections, each of which starts after at most 2 s.
const MINORITY_TRIES_FOR: Duration = Duration::from_secs(4);
const MAJORITY_TRIES_FOR: Duration = Duration::from_secs(60);

impl Run<'_> {
    pub async fn close(&mut self) {
        let _steady = self.lab.hold_steady().await;
        self.restart_every_member_twice().await;
        self.prove_quorums().await;
        self.ledger.advance().await;
        self.cluster.audit(&self.ledger).await;
        self.tally
            .set_ledger_writes(self.ledger.acknowledged().len());
        self.end_history().await;
        let namespace = self.cluster.namespace;
        assert!(namespace.notes("RestoringLatestBackup").await.is_empty());
        self.restore_the_backups().await;
        self.tally.note("done");
    }

    /// Neither restart asks the operator. New Pods come first, to spare the kubelet's back-off.
    async fn restart_every_member_twice(&self) {
        let members = self.settle().await;
        self.tally.note("closing: delete every member's Pod");
        for (pod, _) in members {
            assert!(self.delete(&pod).await);
        }
        let members = self.settle().await;
        self.tally.note("closing: kill every member's etcd");
        signal_all(members.iter().map(|(pod, _)| pod), "KILL").await;
        self.settle().await;
    }

    /// Runs each smallest majority and each largest minority alone, with the others frozen.
    async fn prove_quorums(&self) {
        if self.replicas().await == 1 {
            self.tally.note("closing: grow to 3, to have a minority");
            self.cluster.scale(3).await;
        }
        let members = self.settle().await;
        // Or the operator might restart a frozen member, which would then vote.
        self.cluster.edit(json!({"suspend": true})).await;
        self.cluster.phase("Suspended").await;
        let majority = members.len() / 2 + 1;
        for chosen in 1..1_u32 << members.len() {
            let size = chosen.count_ones() as usize;
            if size != majority && size != majority - 1 {
                continue;
            }
            let part = |is_chosen: bool| {
                let indexes = (0..members.len()).filter(|it| (chosen >> it & 1 == 1) == is_chosen);
                Vec::from_iter(indexes.map(|it| &members[it]))
            };
            let (awake, frozen) = (part(true), part(false));
            let names = Vec::from_iter(awake.iter().map(|(pod, _)| pod.name_any()));
            until("every member to write", async || {
                let all = Vec::from_iter(&members);
                count_writers(&all, MINORITY_TRIES_FOR).await == all.len()
            })
            .await;

            signal_all(frozen.iter().map(|(pod, _)| pod), "STOP").await;
            let (limit, expected) = if size == majority {
                (MAJORITY_TRIES_FOR, size)
            } else {
                (MINORITY_TRIES_FOR, 0)
            };
            let writers = count_writers(&awake, limit).await;
            signal_all(frozen.iter().map(|(pod, _)| pod), "CONT").await;
            let finding = format!(
                "with {size} of {} members awake, {writers} acknowledged a write: {names:?}",
                members.len()
            );
            if writers == expected {
                self.tally.note(&format!("closing: {finding}"));
            } else {
                self.tally.fail(&finding);
            }
        }
        self.cluster.edit(json!({"suspend": false})).await;
    }

    async fn restore_the_backups(&mut self) {
        self.tally.note("closing: restore from the change log");
        self.cluster.backed_up().await;
        let (before, _) = self.ledger.checkpoint().await;
        let source = json!({"fromBackup": {}});
        let status = self.cluster.recover("last", source).await;
        assert_eq!(status.phase, "Complete", "{status:?}");
        self.cluster.audit(&before).await;
    }
}

async fn signal_all(pods: impl Iterator<Item = &Pod>, signal: &str) {
    for outcome in join_all(pods.map(|pod| lab::signal(pod, signal))).await {
        outcome.unwrap();
    }
}

/// How many of these members acknowledge a write within the limit.
async fn count_writers(members: &[&(Pod, Client)], limit: Duration) -> usize {
    let attempts = members.iter().map(|(_, client)| {
        let mut client = client.kv_client();
        timeout(limit, async move {
            // A write that is sent to a frozen leader is never answered, so each try is short.
            let short = Duration::from_millis(700);
            while !matches!(
                timeout(short, client.put("quorum", "", None)).await,
                Ok(Ok(_))
            ) {
                sleep(Duration::from_millis(100)).await;
            }
        })
    });
    join_all(attempts).await.into_iter().flatten().count()
}
