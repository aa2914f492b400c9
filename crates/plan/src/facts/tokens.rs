//! Which members sign their tokens, and with which key.
//!
//! etcd's simple tokens hang their clients after a recovery, and signed ones do not. The two kinds
//! never run side by side: a member with simple tokens gives each login at a signing member a token
//! that anyone can guess. So a cluster changes over only while it has a single member and no Pod.

use api::{State, names};
use tls::Fingerprint;

use crate::facts::held::is_held;
use crate::facts::{Facts, Member};

/// In a shared etcd, the other sides do not have our key.
pub fn are_wanted(cluster: &Facts) -> bool {
    cluster.spec.root_secret().is_some()
        && !cluster.object.is_shared()
        && !pod::tokens::are_chosen_by_user(&cluster.spec.settings)
}

/// That of the key which new Pods get.
pub fn fingerprint(cluster: &Facts) -> Option<String> {
    let secret = cluster.own_secret(&names::token_key_secret(cluster.parent.name));
    let key = secret.ok()??.text(pod::tokens::KEY).ok()?;
    (!key.is_empty()).then(|| Fingerprint::of(key.as_bytes()).to_string())
}

/// What runs decides, and the identity remembers it for when nothing does.
pub fn signs(cluster: &Facts, member: &Member) -> bool {
    let others = cluster.members.iter().filter_map(|it| it.pod);
    if let Some(pod) = member.pod.into_iter().chain(others).next() {
        return pod.token_key.is_some();
    }
    let may_change_over = cluster.members.len() == 1
        && member.state() == State::Sealed
        && !is_held(cluster, member)
        && are_wanted(cluster)
        && fingerprint(cluster).is_some();
    member.identity.signs_tokens || may_change_over
}
