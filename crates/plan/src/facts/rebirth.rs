//! A Memory cluster that has lost every Pod is founded again, if `repair.onQuorumLoss` says so.

use api::{Id, Medium, OnQuorumLoss, Restore, RestoreTarget};

use crate::facts::Facts;
use crate::input::remembered;

pub fn is_wanted(cluster: &Facts) -> bool {
    let policy = cluster.spec.repair.on_quorum_loss;
    cluster.spec.settings.storage.medium == Medium::Memory
        && !cluster.object.is_shared()
        && match policy {
            Some(OnQuorumLoss::RestoreLatestBackup) => cluster.spec.backup.is_some(),
            Some(OnQuorumLoss::StartEmpty) => true,
            Some(OnQuorumLoss::Wait) | None => false,
        }
}

/// The lost cluster that the members take the place of, or that new founders would.
pub fn ancestor(cluster: &Facts) -> Option<Id> {
    match cluster.members.first() {
        Some(first) => first.identity.ancestor.filter(|_| first.identity.in_memory),
        None if !is_wanted(cluster) => None,
        None => cluster.reported_id().and_then(Id::typed).or_else(|| {
            let lost = cluster.departed.iter().map(|it| &it.identity);
            let newest = lost.max_by_key(|it| it.epoch)?;
            newest.cluster_id.or(newest.ancestor)
        }),
    }
}

/// Status still has the lost cluster's ID, which says nothing about these founders.
pub fn is_under_way(cluster: &Facts) -> bool {
    !cluster.members.is_empty()
        && ancestor(cluster).is_some_and(|it| cluster.reported_id().and_then(Id::typed) == Some(it))
}

/// What a new founding adds to the cluster's token: the lost cluster's ID, and then that of the
/// cluster whose backups come next.
pub fn token_suffix(cluster: &Facts) -> String {
    let both = ancestor(cluster).zip(last_backed_up(cluster));
    both.map(|(lost, source)| format!("-{lost}-{source}"))
        .unwrap_or_default()
}

/// The lost cluster or, if that was lost before its first snapshot, the one that it came from.
fn last_backed_up(cluster: &Facts) -> Option<Id> {
    let lost = ancestor(cluster)?;
    let token = match cluster.members.first() {
        Some(first) => &first.identity.token,
        None => remembered::token_if_never_backed_up(cluster.object).unwrap_or_default(),
    };
    let source = token.rsplit('-').next().filter(|it| it.len() == 16);
    Some(source.and_then(Id::typed).unwrap_or(lost))
}

/// The latest backup of the lost cluster, if that is what the spec asks for.
pub fn restore(cluster: &Facts) -> Option<Restore> {
    let is_asked = cluster.spec.repair.on_quorum_loss == Some(OnQuorumLoss::RestoreLatestBackup);
    let backup = cluster.spec.backup.as_ref().filter(|_| is_asked)?;
    let latest = Restore {
        target: RestoreTarget {
            cluster_id: last_backed_up(cluster)?.into(),
            ..RestoreTarget::default()
        },
        ..Restore::default()
    };
    Some(latest.completed(Some(backup), cluster.parent.namespace, cluster.parent.name))
}
