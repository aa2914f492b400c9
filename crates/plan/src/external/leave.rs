//! Holds a deleted EtcdCluster back until its members are out of an etcd that lives on without them.

use api::{EtcdCluster, names};
use kube::ResourceExt;

use crate::cluster::Cluster;
use crate::{Action, Chain, Edit};

/// Without quorum no member can leave, and a deletion must not hang on that.
const PATIENCE_SECONDS: i64 = 180;

/// Whether a cluster that is being deleted is still looked after.
pub fn is_held_back(object: &EtcdCluster) -> bool {
    object
        .finalizers()
        .iter()
        .any(|it| it == names::LEAVE_FINALIZER)
}

/// Adds or removes the finalizer.
pub fn tend(cluster: &Cluster) -> Option<Chain> {
    let stays = !cluster.members.is_empty()
        && (cluster.has_other_sides()
            || (cluster.roster.is_none()
                && cluster.spec.is_shared()
                && cluster.reported_id().is_none()
                && is_held_back(cluster.object)));
    let deleted_at = cluster.object.metadata.deletion_timestamp.as_ref();
    let gives_up = deleted_at.is_some_and(|it| {
        cluster.seen.now.duration_since(it.0).as_secs() >= PATIENCE_SECONDS
            || cluster.halted
            || cluster.spec.suspend
    });
    let is_wanted = stays && !gives_up;
    if is_wanted == is_held_back(cluster.object) {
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
    if stays && gives_up {
        let members = Vec::from_iter(cluster.members.iter().map(|it| it.name.as_str())).join(", ");
        let note = format!(
            "Could not take {members} out of etcd; apply the manifest again, or name them in another side's externalMembers.retire"
        );
        chain.push(Action::warning("MembersLeftBehind", note));
    }
    Some(chain)
}
