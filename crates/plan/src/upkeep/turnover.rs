//! When a member is due a new Pod, and when it gets the cluster's settings.

use api::State;

use super::{Upkeep, restore};
use crate::cluster::{Cluster, quorum};
use crate::member::Member;
use crate::recovery::Stage;
use crate::takeover::held::is_held;
use crate::voters::replay;
use crate::{PodView, Trouble, defrag, founding, repair, seal};

/// Why a Pod is deleted without the gate. Completes "Deleted Pod x: ".
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Discard {
    #[strum(to_string = "the cluster is paused")]
    Paused,
    #[strum(to_string = "the cluster is being recovered")]
    Fenced,
    #[strum(to_string = "it has ended")]
    Ended,
    #[strum(to_string = "its list of peers is out of date")]
    OldPeers,
    #[strum(to_string = "its first start failed, and cannot be repeated in this Pod")]
    SealedTooSoon,
    #[strum(to_string = "it is down, and the spec has changed")]
    Outdated,
    #[strum(to_string = "it is down, and does not trust the only usable certificates")]
    Stranded,
    #[strum(to_string = "it keeps failing, and only a Pod of this operator's says why")]
    Inherited,
}

/// A member that has been down for this long, while the others work, is not merely starting.
const START_SECONDS: i64 = 60;

/// The member's Pod is not the one that would be built today.
pub fn is_outdated(cluster: &Cluster, member: &Member) -> bool {
    let Some(pod) = member.pod else { return false };
    // A seed's Pod holds on to the snapshot's volume or Secret. It sheds them when that is free.
    let restore_is_outdated = match (pod.restore_digest, member.state()) {
        (None, _) => false,
        (digest, State::Founding) => {
            digest != restore(cluster, &member.identity).map(|it| it.digest())
        }
        _ => cluster.voter_count() >= 3 || pod.is_stuck(),
    };
    let trust_is_outdated = cluster
        .certificates
        .trust
        .as_ref()
        .is_some_and(|it| *it != pod.trust && !awaits_trust(pod));
    let settings_are_outdated =
        pod.settings_digest != Some(cluster.target_digest) && !is_held(cluster, member);
    settings_are_outdated || restore_is_outdated || trust_is_outdated
}

/// An inherited Pod mounts its source's Secret, and has yet to be given a note of what that held.
pub(super) fn awaits_trust(pod: &PodView) -> bool {
    pod.inherited.is_some() && pod.trust.client.is_none() && pod.trust.peer.is_none()
}

/// While the spec is held back, a working member gets a new Pod only for its certificates' sake.
pub fn is_due(cluster: &Cluster, member: &Member) -> bool {
    let keeps_settings = member
        .pod
        .is_some_and(|pod| pod.settings_digest == Some(cluster.target_digest));
    is_outdated(cluster, member)
        && (!cluster.holds_roll || keeps_settings || is_held(cluster, member))
}

/// Another member has been given the cluster's settings and cannot start, perhaps because of them.
fn target_is_suspect(cluster: &Cluster, member: &Member) -> bool {
    let has_failed = |pod: &PodView| {
        let blames_disk = match &pod.trouble {
            Some(Trouble::Crashed { words, .. }) => words.disk.is_some(),
            // The scheduler also names the volume when the settings rule its node out. Only a
            // member that is stuck already can afford that doubt.
            Some(Trouble::Unschedulable(why)) => {
                repair::blames_volume(why) && member.pod.is_some_and(PodView::is_stuck)
            }
            _ => false,
        };
        pod.settings_digest == Some(cluster.target_digest) && pod.is_stuck() && !blames_disk
    };
    let is_proven = |other: &Member| {
        other.probe.is_some()
            && other
                .pod
                .is_some_and(|pod| pod.settings_digest == Some(cluster.target_digest))
    };
    let others = || {
        cluster
            .members
            .iter()
            .filter(|other| other.name != member.name)
    };
    member.state() >= State::Sealed
        && !others().any(is_proven)
        && others().any(|other| {
            matches!(other.state(), State::Joining | State::Sealed)
                && other.pod.is_some_and(has_failed)
        })
}

impl Upkeep<'_> {
    /// Only a Pod that serves no one, or that the user asked to stop, is deleted without the gate.
    pub(super) fn reason_to_discard(&self, pod: &PodView) -> Option<Discard> {
        let Self {
            cluster,
            member,
            identity,
            ..
        } = self;
        if cluster.is_paused() {
            return (!cluster.has_unknown_claim).then_some(Discard::Paused);
        }
        if cluster.recovery == Stage::Fenced {
            return Some(Discard::Fenced);
        }
        let holds_data = identity.state >= State::Sealed && member.data_goes_with_pod();
        let may_be_up = !member.is_down() || member.answers();
        if holds_data || may_be_up || identity.state >= State::Retired {
            return None;
        }
        if matches!(pod.trouble, Some(Trouble::Ended(_))) {
            return Some(Discard::Ended);
        }
        // Until its turn to be dropped, its Pod is the proof that its volume was never used.
        if founding::is_being_dropped(cluster) {
            return None;
        }
        if cluster.certificates.stranded.contains(&member.name) {
            return Some(Discard::Stranded);
        }
        if pod.inherited.is_some()
            && cluster.certificates.trust.is_some()
            && matches!(
                pod.trouble,
                Some(Trouble::Crashed {
                    repeatedly: true,
                    ..
                })
            )
        {
            return Some(Discard::Inherited);
        }
        if seal::came_too_soon(pod, identity) {
            return Some(Discard::SealedTooSoon);
        }
        let has_old_peers = pod
            .meta
            .identity()
            .is_some_and(|old| old.peers != identity.peers);
        if identity.state == State::Joining
            && has_old_peers
            && pod.running_since.is_none()
            && pod.has_run
        {
            return Some(Discard::OldPeers);
        }
        // A quorum that has just returned may rest on a member whose kubelet has yet to say so.
        let rest_have_quorum = || {
            let others = cluster
                .external_voters()
                .filter(|it| it.is_healthy())
                .count();
            cluster.voters().filter(|it| it.is_in_quorum()).count() + others
                >= quorum(cluster.voter_count())
        };
        let cannot_hurt = match cluster.roster {
            Some(_) => {
                member.down_for(cluster.seen.now, START_SECONDS)
                    && rest_have_quorum()
                    && !defrag::is_claimed(cluster, member)
            }
            None => !cluster.has_formed() && !founding::can_form(cluster),
        };
        // If what the spec asks for has failed, going back to the stand-in would only repeat that.
        let is_as_asked = cluster.holds_roll
            && pod.settings_digest == Some(pod::settings_digest(&cluster.spec.settings));
        let has_all_it_may_get = || {
            let mut safe = cluster.target.clone();
            replay::keep_safe(cluster, member, &mut safe);
            safe != cluster.target && pod.settings_digest == Some(pod::settings_digest(&safe))
        };
        let may_help = is_outdated(cluster, member)
            && !is_as_asked
            && !target_is_suspect(cluster, member)
            && !has_all_it_may_get();
        (may_help && (pod.is_stuck() || cannot_hurt)).then_some(Discard::Outdated)
    }

    /// A member keeps its settings, even across a lost Pod, so that a bad edit stops at one member.
    pub(super) fn keep_settings_until_its_turn(&mut self) {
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
                    || (pod.settings_digest == Some(cluster.target_digest) && !cluster.holds_roll)
            }
            None => {
                member.state() < State::Sealed
                    || (object.spec.dormant && !(cluster.is_paused() && is_held(cluster, member)))
                    || (was_refused && !target_is_suspect(cluster, member))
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
