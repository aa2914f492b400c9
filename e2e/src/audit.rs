//! The check that ends every scenario.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use api::EtcdCluster;
use etcd_client::GetOptions;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::LogParams;
use serde_json::Value;

use crate::{Cluster, Ledger, Namespace, eventually, lab, ledger, pause, until};

impl Cluster<'_> {
    /// Waits for the cluster to be Ready and at rest, and then holds it to the ledger.
    pub async fn audit(&self, ledger: &Ledger) {
        until("the cluster to come to rest", async || {
            self.ready().await;
            let mut requests = OperatorRequests::from_now(self.namespace);
            pause(3).await;
            // A member may have died a moment ago, unnoticed so far. If so, wait for its repair.
            !requests.since().iter().any(Request::is_write)
                && self.all_answer().await
                && self.status().await.phase == "Running"
                && self.is_spread_or_says_why().await
        })
        .await;
        self.check_membership().await;
        self.check_data(ledger).await;
    }

    async fn all_answer(&self) -> bool {
        for member in self.member_names().await {
            if self.dial(&member).await.get("any", None).await.is_err() {
                return false;
            }
        }
        self.pods().await.len() == self.members().await.len()
    }

    /// The voters of the member's raft, which etcd's member list does not show. None if its log
    /// does not have them.
    pub async fn counted_voters(&self, member: &str) -> Option<BTreeSet<String>> {
        let log = self.log(member).await;
        let (_, rest) = log.rsplit_once("switched to configuration voters=(")?;
        let ids = rest[..rest.find(')')?].split_whitespace();
        Some(ids.map(String::from).collect())
    }

    /// etcd can answer before its kubelet has reported the container, and until then there is no log.
    pub async fn log(&self, member: &str) -> String {
        let params = LogParams {
            container: Some("etcd".into()),
            ..LogParams::default()
        };
        let pods = self.namespace.api::<Pod>();
        eventually("a log", async || match pods.logs(member, &params).await {
            Err(kube::Error::Api(it)) if it.message.contains("is waiting to start") => None,
            log => Some(log.unwrap()),
        })
        .await
    }

    async fn check_membership(&self) {
        let spec = self
            .namespace
            .get::<EtcdCluster>(&self.name)
            .await
            .unwrap()
            .spec;
        let (status, members) = (self.status().await, self.members().await);
        let expected: BTreeSet<_> = members
            .iter()
            .map(|it| (it.name_any(), it.status.clone().unwrap().member_id))
            .chain(
                status
                    .external_members
                    .iter()
                    .map(|it| (it.name.clone(), it.member_id.clone())),
            )
            .collect();
        assert_eq!(
            (members.len() as i32, status.ready_members),
            (spec.replicas, spec.replicas)
        );
        assert!(spec.is_shared() || status.external_members.is_empty());
        let holds: BTreeMap<_, _> = status
            .conditions
            .iter()
            .take(4)
            .map(|it| (it.type_.as_str(), it.status == "True"))
            .collect();
        assert_eq!(
            holds,
            [
                ("Ready", true),
                ("Available", true),
                ("Progressing", false),
                ("Degraded", false)
            ]
            .into()
        );

        let others = &status.conditions[4..];
        assert_eq!(
            others
                .iter()
                .any(|it| it.type_ == "CertificatesValid" && it.status == "True"),
            spec.tls.is_some()
        );

        let mut leaders = BTreeSet::new();
        for member in &members {
            let mut client = self.dial(&member.name_any()).await;
            let list = client.member_list().await.unwrap();
            let listed = list
                .members()
                .iter()
                .map(|it| (it.name().to_owned(), format!("{:016x}", it.id())));
            assert_eq!(listed.collect::<BTreeSet<_>>(), expected);
            assert!(list.members().iter().all(|it| !it.is_learner()));
            if let Some(counted) = self.counted_voters(&member.name_any()).await {
                let as_logged = |it: &etcd_client::Member| match &member.status {
                    Some(status) if status.version.starts_with("3.7") => format!("{:x}", it.id()),
                    _ => it.id().to_string(),
                };
                let voters = BTreeSet::from_iter(list.members().iter().map(as_logged));
                assert_eq!(counted, voters, "{} miscounts", member.name_any());
            }
            let own = client.status().await.unwrap();
            assert_eq!(
                format!("{:016x}", own.header().unwrap().cluster_id()),
                status.cluster_id
            );
            let reported = member.status.as_ref().unwrap();
            assert!(
                reported.is_voter && reported.version == own.version(),
                "{reported:?}"
            );
            leaders.insert(format!("{:016x}", own.leader()));
        }
        assert_eq!(leaders.len(), 1, "the members follow different leaders");
        let leader = expected
            .iter()
            .find(|(_, id)| leaders.contains(id))
            .unwrap();
        until("the status to name the leader", async || {
            self.status().await.leader == leader.0
        })
        .await;
    }

    async fn check_data(&self, ledger: &Ledger) {
        let acknowledged = ledger.acknowledged();
        assert!(!acknowledged.is_empty());
        let mut revision = None;
        let mut hashes = BTreeSet::new();
        for member in self.member_names().await {
            let mut client = self.dial(&member).await;
            let range = client
                .get(ledger::PREFIX, Some(GetOptions::new().with_prefix()))
                .await
                .unwrap();
            let intact = range.kvs().iter().filter(|kv| kv.key() == kv.value());
            let found: BTreeMap<_, _> = intact
                .map(|kv| (kv.key_str().unwrap(), kv.mod_revision()))
                .collect();
            for (key, written_at) in &acknowledged {
                assert_eq!(
                    found.get(key.as_str()),
                    Some(written_at),
                    "{member} has lost {key}"
                );
            }
            // The read above makes sure that each later member has reached this revision.
            if revision.is_none() {
                revision = Some(
                    client
                        .put("audit", "", None)
                        .await
                        .unwrap()
                        .header()
                        .unwrap()
                        .revision(),
                );
            }
            hashes.insert(client.hash_kv(revision.unwrap()).await.unwrap().hash());
        }
        assert_eq!(hashes.len(), 1, "the members' data differ");
    }
}

/// Follows the API server's audit log for what the operator asks about one namespace.
pub struct OperatorRequests {
    log: BufReader<File>,
    namespace: String,
    line: String,
}

#[derive(Debug)]
pub struct Request {
    pub verb: String,
    pub uri: String,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }
}

impl OperatorRequests {
    pub fn from_now(namespace: &Namespace) -> Self {
        let mut file = File::open(lab::folder().join("control/audit.log")).unwrap();
        file.seek(SeekFrom::End(0)).unwrap();
        Self {
            log: BufReader::new(file),
            namespace: format!("/namespaces/{}/", namespace.name),
            line: String::new(),
        }
    }

    /// The requests since the last call.
    pub fn since(&mut self) -> Vec<Request> {
        let mut requests = Vec::new();
        while self.log.read_line(&mut self.line).unwrap() > 0 && self.line.ends_with('\n') {
            let line = std::mem::take(&mut self.line);
            // An operator may run in the namespace that it serves.
            if line.contains(&self.namespace)
                && !line.contains("/leases")
                && let Ok(entry) = serde_json::from_str::<Value>(&line)
            {
                let text = |field: &str| entry[field].as_str().unwrap().to_owned();
                requests.push(Request {
                    verb: text("verb"),
                    uri: text("requestURI"),
                });
            }
        }
        requests
    }
}
