//! Members that were taken over stay as they are until the user edits the spec.

use api::{Identity, MemberSettings, State, names};

use crate::facts::{Facts, Member};

pub fn digest(settings: &MemberSettings) -> String {
    let (of_pods, size) = (
        pod::settings_digest(settings),
        api::bytes(&settings.storage.size),
    );
    let most = settings.storage.grow_up_to.as_ref().and_then(api::bytes);
    let most = most.map(|it| format!("/{it}")).unwrap_or_default();
    format!(
        "{:016x}",
        names::digest(&format!("{of_pods}/{}{most}", size.unwrap_or(0)))
    )
}

/// Whether a member that was taken over keeps its Pod. One that is stuck before becoming a voter
/// does not, since a corrected spec may help it.
pub fn is_held(cluster: &Facts, member: &Member) -> bool {
    let is_stuck_outside = || {
        let has_no_vote =
            member.state() < State::Sealed || member.entry.is_some_and(|it| it.learner);
        has_no_vote && member.pod.is_none_or(|pod| pod.is_stuck())
    };
    member
        .identity
        .held_for
        .as_ref()
        .is_some_and(|it| *it == digest(&cluster.spec.settings))
        && !is_stuck_outside()
}

/// The first edit ends the hold for good, so that reverting it is an edit too.
pub fn release(cluster: &Facts, identity: &mut Identity) {
    if let Some(held_for) = identity
        .held_for
        .as_mut()
        .filter(|it| !it.is_empty() && **it != digest(&cluster.spec.settings))
    {
        held_for.clear();
    }
}
