//! What a member's Pod tells the scheduler and the autoscaler, beyond its settings.

use api::{State, names};
use k8s_openapi::api::core::v1::Pod;
use pod::metadata::{Child, annotate, asked_extra};
use pod::placement;

use crate::assess::{outdated, spread};
use crate::converge::Upkeep;

impl Upkeep<'_> {
    pub(super) fn place(&self, pod: &mut Pod) {
        if self.is_evictable() == Some(true) {
            annotate(
                &mut pod.metadata,
                names::EVICTABLE_ANNOTATION,
                "true".into(),
            );
        }
        let cluster = self.cluster;
        let Some(spec) = pod
            .spec
            .as_mut()
            .filter(|_| self.identity.state == State::Joining)
        else {
            return;
        };
        let outgoing = cluster
            .voters()
            .filter(|it| outdated::wants_replacement(cluster, it));
        let departed = cluster.departed.iter().filter(|it| it.pod.is_some());
        placement::overlook(
            spec,
            outgoing.chain(departed).map(|it| it.name.clone()).collect(),
        );
        // A successor that only joined another crowd would be moved again, for ever.
        if cluster.voters().any(|it| spread::is_moving(cluster, it))
            && let Some((crowd, _)) = spread::relievable(cluster, &cluster.goal)
        {
            placement::avoid(spec, crowd.key, spread::full_places(cluster, &crowd));
        }
    }

    /// None if the user has set the annotation. An eviction would stop a cluster of one or two.
    pub(super) fn is_evictable(&self) -> Option<bool> {
        let asked = asked_extra(&self.settings, Child::Pod).annotations;
        (!asked.contains_key(names::EVICTABLE_ANNOTATION))
            .then_some(self.cluster.spec.replicas >= 3)
    }
}
