//! When a member gets the cluster's settings.

use api::State;

use crate::assess::outdated;
use crate::converge::Upkeep;
use crate::facts::held::is_held;
use crate::output::Discard;

impl Upkeep<'_> {
    /// A member keeps its settings, even across a lost Pod, so that a bad edit stops at one member.
    pub(super) fn keep_settings_until_rolled(&mut self) {
        let Self {
            cluster, member, ..
        } = *self;
        let Some(object) = member.object else { return };
        let was_refused = cluster
            .seen
            .failures
            .iter()
            .any(|it| it.refused && it.subject == member.name);
        let has_nothing_to_lose = match member.pod {
            Some(pod) => {
                self.discard_pod == Some(Discard::Outdated)
                    || (pod.settings_digest == Some(cluster.goal.digest)
                        && !cluster.goal.is_stand_in)
            }
            None => {
                member.state() < State::Sealed
                    || (object.spec.dormant && !(cluster.is_paused() && is_held(cluster, member)))
                    || (was_refused && !outdated::target_is_suspect(cluster, member))
            }
        };
        if !has_nothing_to_lose {
            let in_place = std::mem::replace(&mut self.settings, object.spec.settings.clone());
            self.settings.additional_metadata = in_place.additional_metadata;
            self.settings.pod_template.metadata = in_place.pod_template.metadata;
            self.settings.storage.volume_claim_template.metadata =
                in_place.storage.volume_claim_template.metadata;
        }
    }
}
