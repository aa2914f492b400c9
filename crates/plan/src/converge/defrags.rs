//! Creates the operator's own EtcdDefrags, and tends those that do not run.

use std::time::Duration;

use api::{DefragPhase, DefragRule, EtcdDefrag, EtcdDefragSpec, LocalRef, Reason};
use pod::metadata::Child;

use crate::assess::{Assessment, defrag, defrag_policy, space, window};
use crate::input::{Kind, Observed, remembered};
use crate::output::{Action, Chain, Object, Target};
use crate::steps::Run;

const MAX_DISMISSALS_PER_PLAN: usize = 16;

/// The finished ones are the operator's only memory of failures, so this outlasts the longest
/// pause.
const KEPT_SECONDS: i32 = 24 * 60 * 60;

pub fn request(cluster: &Assessment) -> Option<Chain> {
    defrag_policy::is_due(cluster)
        .then(|| create(cluster, space::is_full(cluster) || space::is_tight(cluster)))
}

/// Named by the minute, so that two operators ask only once.
fn create(cluster: &Assessment, takes_all: bool) -> Chain {
    let name = format!(
        "{}-{}",
        cluster.parent.name,
        cluster.seen.now.strftime("%Y%m%d-%H%M")
    );
    let spec = EtcdDefragSpec {
        cluster_ref: LocalRef {
            name: cluster.parent.name.into(),
        },
        ttl_seconds_after_finished: Some(KEPT_SECONDS),
        rule: if takes_all {
            DefragRule {
                all: true,
                ..DefragRule::default()
            }
        } else {
            cluster.spec.defrag.rule.clone()
        },
    };
    let metadata = cluster.parent.child(
        Child::Shared,
        &name,
        None,
        &cluster.spec.settings.additional_metadata,
    );
    let object = EtcdDefrag {
        metadata,
        spec,
        status: None,
    };
    vec![
        Action::Create(Object::Defrag(object.into())),
        Action::normal(
            Reason::DefragRequested,
            format!("Created EtcdDefrag {name}"),
        ),
    ]
}

/// Says why runs are pending, and deletes those that have expired. `cluster` is None if there is
/// none.
pub fn housekeeping(seen: &Observed, cluster: Option<&Assessment>) -> Vec<Chain> {
    let stale = defrag::open(seen).filter(|it| defrag::is_stale(seen, it));
    let mut chains = Vec::from_iter(
        stale
            .take(MAX_DISMISSALS_PER_PLAN)
            .map(|it| Run::of(seen, it).dismiss()),
    );
    for (place, object) in defrag::unfinished(seen).into_iter().enumerate() {
        let (reason, message) = match cluster {
            None => (
                Reason::ClusterNotFound,
                "there is no such EtcdCluster in this namespace; check spec.clusterRef.name",
            ),
            Some(_) if remembered::defrag_phase(object) == Some(DefragPhase::Running) => continue,
            Some(_) if place > 0 => (
                Reason::Queued,
                "waiting for an earlier EtcdDefrag of this cluster",
            ),
            Some(cluster) if window::holds_defrag(cluster) => (
                Reason::WaitingForWindow,
                "waiting for a maintenance window; the cluster's status says when",
            ),
            Some(cluster) if cluster.mode.may_take_steps && cluster.is_whole() => continue,
            Some(_) => (
                Reason::ClusterNotReady,
                "waiting for every member to be healthy, in a cluster that is not suspended",
            ),
        };
        chains.extend(Run::of(seen, object).pend(reason, message));
    }
    let expired = seen
        .objects
        .defrags
        .iter()
        .filter(|it| defrag::time_left(seen, it) == Some(Duration::ZERO));
    chains.extend(expired.map(|it| {
        vec![Action::Delete(Target::of_object(
            Kind::EtcdDefrag,
            &it.metadata,
        ))]
    }));
    chains
}
