//! Where the voters are: on which nodes, and in which zones.

use std::collections::BTreeMap;

use api::names::{NODE_LABEL, ZONE_LABEL};

use crate::facts::{Facts, Member, quorum};

/// A node or a zone that holds a quorum.
pub struct Crowd<'a> {
    /// The label of nodes that names it.
    pub key: &'static str,
    pub place: &'a str,
    pub voters: usize,
}

/// The value of the label `key` on the member's node. A node that cannot be read is taken to have
/// its name as its hostname.
pub fn place<'a>(cluster: &Facts<'a>, member: &Member<'a>, key: &str) -> Option<&'a str> {
    let node = member.pod?.node.as_ref()?;
    let label = cluster
        .seen
        .all_nodes
        .get(node)
        .and_then(|it| it.labels.get(key));
    label
        .or((key == NODE_LABEL).then_some(node))
        .map(String::as_str)
}

/// How many voters each place has.
pub fn counts<'a>(cluster: &Facts<'a>, key: &str) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::new();
    for place in cluster.voters().filter_map(|it| place(cluster, it, key)) {
        *counts.entry(place).or_default() += 1;
    }
    counts
}

/// The voters on its node and in its zone. Removing the member with the most leaves the best spread.
pub fn crowding<'a>(cluster: &Facts<'a>, member: &Member<'a>) -> [usize; 2] {
    [NODE_LABEL, ZONE_LABEL].map(|key| {
        let count = place(cluster, member, key).and_then(|it| counts(cluster, key).remove(it));
        count.unwrap_or(0)
    })
}

/// A node comes before a zone. The only zone that Kubernetes has is no crowd, nor is a sole voter.
pub fn crowds<'a>(cluster: &Facts<'a>) -> impl Iterator<Item = Crowd<'a>> {
    [NODE_LABEL, ZONE_LABEL].into_iter().filter_map(|key| {
        let (place, voters) = counts(cluster, key)
            .into_iter()
            .max_by_key(|(_, count)| *count)?;
        let mut places = cluster
            .seen
            .all_nodes
            .values()
            .filter_map(|it| it.labels.get(key));
        let is_crowd = voters >= quorum(cluster.voter_count()).max(2)
            && (key == NODE_LABEL || places.any(|it| it != place));
        is_crowd.then_some(Crowd { key, place, voters })
    })
}
