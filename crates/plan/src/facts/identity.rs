//! What a new member takes over from the cluster.

use api::{Id, Identity, Medium, names};
use pod::Parent;
use pod::metadata::annotation;

use crate::facts::{Facts, plaintext, slots, tokens};

impl Facts<'_> {
    /// What a cluster that was founded now would record as its origin.
    pub fn birth(&self) -> Option<String> {
        self.restore.as_ref().map(ToString::to_string)
    }

    pub fn lineage(&self) -> Vec<Id> {
        let copies = self.members.iter().map(|it| &it.identity.lineage);
        copies
            .max_by_key(|it| it.len())
            .cloned()
            .unwrap_or_default()
    }

    pub fn first_token(&self) -> String {
        let Parent {
            namespace,
            name,
            uid,
        } = self.parent;
        format!("{namespace}-{name}-{uid}")
    }

    /// Whether the members are from an earlier EtcdCluster of this name, whose volumes were left.
    pub fn has_taken_up_data(&self) -> bool {
        let created = self
            .object
            .metadata
            .creation_timestamp
            .as_ref()
            .map(|it| it.0.as_second());
        self.members.first().is_some_and(|first| {
            let Identity {
                token, adopted_at, ..
            } = &first.identity;
            !token.contains(self.parent.uid) && *adopted_at < created
        })
    }

    pub fn peer_url(&self, member: &str) -> String {
        let url = names::peer_url(self.parent.namespace, self.parent.name, member);
        names::with_tls(url, self.has_peer_tls())
    }

    /// Whether a new member listens to its peers with TLS.
    pub fn has_peer_tls(&self) -> bool {
        (self.spec.peer_tls().is_some() && plaintext::peers_can_dial_tls(self))
            || self.has_auto_tls()
    }

    pub fn asks_for_auto_tls(&self) -> bool {
        self.spec.peer_tls().is_none()
            && annotation(&self.object.metadata, names::PEER_AUTO_TLS_ANNOTATION) == Some("true")
    }

    /// The annotation counts for the first member, and the rest take after it.
    fn has_auto_tls(&self) -> bool {
        self.members
            .first()
            .map_or_else(|| self.asks_for_auto_tls(), |it| it.identity.peer_auto_tls)
    }

    /// The identity of a member that is yet to join.
    pub fn new_identity(&self, name: &str, version: &str) -> Identity {
        // One side of a shared etcd can lose all its members, and go on.
        let former = || {
            self.departed
                .iter()
                .find(|it| self.id.is_some() && it.identity.cluster_id == self.id)
        };
        let sibling = self
            .members
            .first()
            .or_else(former)
            .map(|member| &member.identity);
        let everyone = self.members.iter().chain(&self.departed);
        let token = sibling.map_or_else(|| self.first_token(), |it| it.token.clone());
        let new_side = || {
            self.spec
                .join()
                .map(|_| format!("{:08x}", names::digest(&token) as u32))
        };
        let identity = Identity {
            epoch: sibling.map_or(0, |it| it.epoch),
            ordinal: everyone
                .clone()
                .map(|it| it.identity.ordinal.saturating_add(1))
                .max()
                .unwrap_or(0),
            in_memory: self.spec.settings.storage.medium == Medium::Memory,
            cluster_id: self.id,
            born_from: sibling.map_or_else(|| self.birth(), |it| it.born_from.clone()),
            lineage: self.lineage(),
            ancestor: sibling.and_then(|it| it.ancestor),
            revision: everyone.map(|it| it.identity.revision).max().unwrap_or(0),
            peer_auto_tls: self.has_auto_tls(),
            side: sibling.map_or_else(new_side, |it| it.side.clone()),
            signs_tokens: sibling.map_or_else(|| tokens::are_wanted(self), |it| it.signs_tokens),
            adopted_at: sibling.and_then(|it| it.adopted_at),
            ..Identity::new(
                token.clone(),
                String::new(),
                pod::DATA_DIR.into(),
                version.into(),
            )
        };
        slots::place(self, name, identity, slots::free(self))
    }
}
