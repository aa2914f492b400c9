//! Which members need a new Pod, a larger volume or a successor.

use api::{Claim, State, UpdateStrategy, names};

use crate::assess::{Assessment, Goal, desired, diagnosis, growth, shrink, spread};
use crate::facts::held::is_held;
use crate::facts::{Facts, Member, plaintext, slots, tokens};
use crate::input::{PodView, Trouble, VolumeView};

/// The member's Pod is not the one that would be built today.
pub fn is_outdated(cluster: &Assessment, member: &Member) -> bool {
    let Some(pod) = member.pod else { return false };
    // A seed's Pod holds on to the snapshot's volume or Secret. It sheds them when that is free.
    let restore_is_outdated = match (pod.restore_digest, member.state()) {
        (None, _) => false,
        (digest, State::Founding) => {
            digest != desired::restore(cluster, &member.identity).map(|it| it.digest())
        }
        _ => cluster.voter_count() >= 3 || pod.is_stuck(),
    };
    let trust_is_outdated = cluster
        .certificates
        .trust
        .as_ref()
        .is_some_and(|it| *it != pod.trust && trust_to_note(cluster, member).is_none());
    let settings_are_outdated =
        pod.settings_digest != Some(cluster.goal.digest) && !is_held(cluster, member);
    let has_old_key = pod.token_key.is_some()
        && tokens::fingerprint(cluster).is_some_and(|key| pod.token_key != Some(key));
    settings_are_outdated || restore_is_outdated || trust_is_outdated || has_old_key
}

/// An inherited Pod mounts its source's Secret, and has yet to be given a note of which CAs that
/// had. It has none on a port that has gained TLS since.
pub fn trust_to_note(cluster: &Assessment, member: &Member) -> Option<pod::tls::Tls> {
    let pod = member.pod.filter(|it| {
        it.inherited.is_some() && it.trust.client.is_none() && it.trust.peer.is_none()
    })?;
    let mut tls = cluster.certificates.for_pod()?;
    tls.client_authorities
        .take_if(|_| !pod.trust.serves_clients);
    tls.peer_authorities
        .take_if(|_| !member.identity.has_peer_tls());
    (tls.client_authorities.is_some() || tls.peer_authorities.is_some()).then_some(tls)
}

/// While other settings stand in for the spec, a working member gets a new Pod only for its
/// certificates' sake.
pub fn is_due(cluster: &Assessment, member: &Member) -> bool {
    let keeps_settings = member
        .pod
        .is_some_and(|pod| pod.settings_digest == Some(cluster.goal.digest));
    is_outdated(cluster, member)
        && (!cluster.goal.is_stand_in || keeps_settings || is_held(cluster, member))
}

/// Another member has been given the cluster's settings and cannot start, perhaps because of them.
pub fn target_is_suspect(cluster: &Assessment, member: &Member) -> bool {
    let has_failed = |pod: &PodView| {
        let blames_disk = match &pod.trouble {
            Some(Trouble::Crashed { message, .. }) => message.disk.is_some(),
            // The scheduler also names the volume when the settings rule its node out. Only a
            // member that is stuck already can afford that doubt.
            Some(Trouble::Unschedulable(why)) => {
                diagnosis::blames_volume(why) && member.pod.is_some_and(PodView::is_stuck)
            }
            _ => false,
        };
        pod.settings_digest == Some(cluster.goal.digest) && pod.is_stuck() && !blames_disk
    };
    let is_proven = |other: &Member| {
        other.probe.is_some()
            && other
                .pod
                .is_some_and(|pod| pod.settings_digest == Some(cluster.goal.digest))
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

/// The member works, and is to get a successor now.
pub fn wants_replacement(cluster: &Assessment, member: &Member) -> bool {
    let claimed = cluster.claim.as_ref().map(Claim::member);
    let stays = |it: &&Member| it.state() < State::Leaving && Some(it.name.as_str()) != claimed;
    // A replacement that has begun in a window goes on after it.
    let may_go_on = || {
        cluster.window.is_open
            || cluster.members.iter().filter(stays).count() > cluster.wanted_voters()
    };
    must_be_replaced(cluster, member) || (may_go_on() && is_to_be_replaced(cluster, member))
}

/// Whatever the spec and its maintenance windows say.
pub fn must_be_replaced(cluster: &Assessment, member: &Member) -> bool {
    member.identity.replace
        || (member.identity.miscounts && diagnosis::repair_is_enabled(cluster))
        || member.volume_is_going()
        || spread::is_moving(cluster, member)
        || (restart_would_lose(member)
            && !member.is_down()
            && diagnosis::is_leaving_node(cluster, member))
}

fn restart_would_lose(member: &Member) -> bool {
    member.identity.in_memory && member.state() >= State::Sealed
}

/// Only a new member can be what the spec asks for.
pub fn is_to_be_replaced(cluster: &Assessment, member: &Member) -> bool {
    // One that is down loses nothing by a restart.
    let surges = cluster.spec.update_strategy == Some(UpdateStrategy::Surge)
        && member.state() >= State::Sealed
        && !member.is_down();
    let cannot_return = cluster.cannot_return.contains_key(&member.name);
    has_wrong_volume(&cluster.goal, member)
        || (shrink::former_size(cluster, member).is_some() && shrink::data_fits(cluster))
        || slots::is_misplaced(cluster, member)
        || plaintext::is_left_behind(cluster, member)
        || ((restart_would_lose(member) || surges || cannot_return) && is_due(cluster, member))
}

pub fn has_wrong_volume(goal: &Goal, member: &Member) -> bool {
    let storage = &goal.settings.storage;
    member.volume.is_some_and(|volume| {
        (storage.storage_class_name.is_some() && volume.class != storage.storage_class_name)
            || (!goal.is_stand_in && volume.template_digest != pod::claim_digest(storage))
    })
}

/// The member's volume, if it is yet to be asked for the size that it should have.
pub fn volume_to_grow<'a>(cluster: &Facts, member: &Member<'a>) -> Option<&'a VolumeView> {
    let volume = member
        .volume
        .filter(|it| it.capacity_bytes.is_some() && !it.meta.is_deleting())?;
    let is_too_small = Some(volume.requested_bytes) < api::bytes(&growth::volume_size(cluster));
    (is_too_small && member.state() == State::Sealed && !is_held(cluster, member)).then_some(volume)
}

pub fn is_growing(cluster: &Assessment, volume: &str) -> bool {
    let member = names::member_of_volume(volume).and_then(|name| cluster.member(name));
    member.is_some_and(|member| volume_to_grow(cluster, member).is_some())
}
