//! Holds a deleted EtcdCluster back until its members are out of an etcd that lives on without
//! them.

use api::{Reason, names};
use kube::ResourceExt;

use crate::assess::{Assessment, JoinFailure, join};
use crate::facts::quorum;
use crate::output::{Action, Chain, Edit};
use crate::steps::sharing;

/// Without quorum no member can leave, and a deletion must not hang on that.
const PATIENCE_SECONDS: i64 = 180;

fn gives_up(cluster: &Assessment) -> bool {
    let Some(deleted_at) = &cluster.object.metadata.deletion_timestamp else {
        return false;
    };
    let others = cluster
        .external_voters()
        .filter(|it| it.is_healthy())
        .count();
    let would_end_quorum = cluster.member_list.is_some() && others < quorum(cluster.voter_count());
    cluster.seen.now.duration_since(deleted_at.0).as_secs() >= PATIENCE_SECONDS && !would_end_quorum
}

/// Adds or removes the finalizer.
pub fn tend(cluster: &Assessment) -> Option<Chain> {
    let has_finalizer = cluster.object.is_held_back();
    let is_needed = !cluster.members.is_empty()
        && cluster
            .member_list
            .map_or(has_finalizer, |_| cluster.has_other_sides());
    let is_wanted = is_needed && !gives_up(cluster);
    if is_wanted == has_finalizer {
        return None;
    }
    let others = cluster
        .object
        .finalizers()
        .iter()
        .filter(|it| *it != names::LEAVE_FINALIZER)
        .cloned();
    let finalizers = others
        .chain(is_wanted.then(|| names::LEAVE_FINALIZER.into()))
        .collect();
    let mut chain = vec![Action::Edit(
        cluster.target_of_self(),
        vec![Edit::Finalizers(finalizers)],
    )];
    if is_needed && !is_wanted {
        let members = Vec::from_iter(cluster.members.iter().map(|it| it.name.as_str())).join(", ");
        let note = format!(
            "Could not take {members} out of etcd; apply the manifest again, or name them in another side's externalMembers.retire"
        );
        chain.push(Action::warning(Reason::MembersLeftBehind, note));
    }
    Some(chain)
}

pub fn forget_join_failure(cluster: &Assessment) -> Option<Chain> {
    let is_spent = cluster.member(&JoinFailure::of(cluster)?.member).is_none()
        && join::recent_failure(cluster).is_none();
    is_spent.then(|| sharing::record_join_failure(cluster, None))
}
