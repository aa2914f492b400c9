//! The condition MembersSpread.

use api::{Reason, names};

use crate::assess::{Assessment, diagnosis, spread};
use crate::facts::places;
use crate::output::Verdict;

/// None while members come or go, or one has no node.
pub fn verdict(cluster: &Assessment) -> Option<Verdict> {
    let placed = places::counts(cluster, names::NODE_LABEL);
    let voters: usize = placed.values().sum();
    if voters != cluster.replicas() || voters != cluster.voters().count() || voters == 0 {
        return None;
    }
    let in_all = cluster.voter_count();
    let Some(crowd) = places::crowds(cluster).next() else {
        let zones = Vec::from_iter(places::counts(cluster, names::ZONE_LABEL).into_keys());
        let (reason, message) = match zones[..] {
            _ if in_all == 1 => (
                Reason::SoleMember,
                "one member has nothing to spread".into(),
            ),
            [] => (
                Reason::Spread,
                "no node holds a quorum, and no zones are known".into(),
            ),
            [only] if voters == in_all => (
                Reason::Spread,
                format!("no node holds a quorum, and all nodes are in zone {only}"),
            ),
            _ => (Reason::Spread, "no node or zone holds a quorum".into()),
        };
        return Some(Verdict(true, reason, message));
    };
    let (reason, kind) = match crowd.key {
        names::NODE_LABEL => (Reason::QuorumOnOneNode, "node"),
        _ => (Reason::QuorumInOneZone, "zone"),
    };
    let is_automatic = diagnosis::repair_is_enabled(cluster)
        && !cluster.object.is_shared()
        && !cluster.seen.all_nodes.is_empty()
        && cluster.voters().any(spread::is_movable);
    let advice = match is_automatic {
        _ if spread::is_declined(&cluster.goal) => "the spec's affinity asks for that".into(),
        true => format!("a member is moved once another {kind} has room for it"),
        false => format!("once another {kind} has room, delete the EtcdMember of one of them"),
    };
    let message = format!(
        "{kind} {} holds {} of {in_all} voters, so etcd stops if it is lost; {advice}",
        crowd.place, crowd.voters
    );
    Some(Verdict(false, reason, message))
}
