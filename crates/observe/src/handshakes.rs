//! Shakes hands with members in the background, since one that is silent takes seconds to show it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use plan::{Handshake, HandshakeRequest, PodView, Port};
use tokio::task::{AbortHandle, JoinSet};

#[derive(Default)]
pub struct Handshakes {
    tasks: JoinSet<Handshake>,
    /// Both are by Pod UID.
    under_way: BTreeMap<(String, Port), AbortHandle>,
    finished: BTreeMap<(String, Port), Handshake>,
}

impl Handshakes {
    pub fn start(&mut self, request: &HandshakeRequest, pods: &[Arc<PodView>]) -> Option<()> {
        let pod = pods.iter().find(|pod| pod.meta.name == request.member)?;
        let key = (pod.meta.uid.clone(), request.port);
        if self.under_way.contains_key(&key) {
            return None;
        }
        let address = SocketAddr::new(pod.ip.as_ref()?.parse().ok()?, request.port.number());
        let mut handshake = Handshake {
            pod_uid: pod.meta.uid.clone(),
            running_since: pod.running_since?,
            port: request.port,
            at: Timestamp::now(),
            served: None,
            verdicts: BTreeMap::new(),
        };
        let mut identities = Vec::from_iter(request.identities.iter().cloned().map(Some));
        identities.resize(identities.len().max(1), None);
        let task = self.tasks.spawn(async move {
            for identity in identities {
                let answer = membership::shake_hands(address, identity.as_ref()).await;
                handshake.served = answer.served.map(Arc::new).or(handshake.served);
                handshake
                    .verdicts
                    .extend(identity.map(|it| (it.leaf().id, answer.accepted)));
            }
            Handshake {
                at: Timestamp::now(),
                ..handshake
            }
        });
        self.under_way.insert(key, task);
        Some(())
    }

    pub fn latest(&mut self, pods: &[Arc<PodView>]) -> Vec<Handshake> {
        self.under_way.retain(|_, task| !task.is_finished());
        while let Some(ended) = self.tasks.try_join_next() {
            self.finished
                .extend(ended.map(|it| ((it.pod_uid.clone(), it.port), it)));
        }
        self.finished
            .retain(|(uid, _), _| pods.iter().any(|pod| pod.meta.uid == *uid));
        self.finished.values().cloned().collect()
    }
}
