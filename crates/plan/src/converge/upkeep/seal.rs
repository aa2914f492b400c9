//! When a Pod is told to start only from its own data.
//!
//! A running container's kubelet takes two seconds to act on a patch, and no client is served
//! until it has. So a founder's first Pod is sealed while its kubelet is still starting etcd from
//! the copy that it had before. If that start fails, the seal came too soon, and the next Pod is
//! sealed the ordinary way: once its member has joined.

use api::{Identity, State};
use k8s_openapi::jiff::Timestamp;
use pod::Boot;

use crate::facts::Member;
use crate::input::{PodView, Seal};
use crate::output::Edit;

/// A Pod that is created this soon after its member counts as the first.
const FIRST_POD_SECONDS: i64 = 2;

/// `identity` is the one that the Pod is to have after this write.
pub fn edit(member: &Member, pod: &PodView, identity: &Identity, now: Timestamp) -> Option<Edit> {
    let has_joined = identity.state >= State::Sealed;
    let since = match pod.seal {
        Seal::Pending if has_joined || is_starting_first(member, pod) => now,
        // The new identity alone would undo the seal, behind a gate that is open.
        Seal::Since(since) if !has_joined && pod.meta.identity() != Some(identity) => since,
        _ => return None,
    };
    Some(Edit::Seal(Boot::sealed(&member.name, identity), since))
}

fn is_starting_first(member: &Member, pod: &PodView) -> bool {
    let born = member.holders().map(|meta| meta.created_at).min();
    let is_first = born.is_some_and(|born| {
        pod.meta.created_at.duration_since(born).as_secs() <= FIRST_POD_SECONDS
    });
    // A seed gains too little to risk a second restore.
    member.state() == State::Founding && pod.restore_digest.is_none() && is_first && pod.initialized
}
