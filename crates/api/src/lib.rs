//! The custom resources of `etcd-operator.cozystack.io/v1alpha2`, with their admission rules,
//! and the names, labels and annotations that tie their children to them.

// Clippy takes two printed columns of one type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

mod admission;
mod backup;
mod cluster;
mod conditions;
mod crds;
mod defrag;
mod defrag_policy;
mod duration;
mod external;
mod identity;
mod key_restore;
mod location;
mod member;
pub mod names;
mod network;
mod quantity;
mod reason;
mod recovery;
mod restore;
mod schedule;
mod security;
mod settings;
mod snapshot;
mod template;
mod user;
mod window;

pub use backup::*;
pub use cluster::*;
pub use conditions::ConditionType;
pub use crds::crds;
pub use defrag::*;
pub use defrag_policy::*;
pub use duration::parse_duration;
pub use external::*;
pub use identity::*;
pub use key_restore::*;
pub use location::*;
pub use member::*;
pub use network::*;
pub use quantity::{bytes, thousandths};
pub use reason::Reason;
pub use recovery::*;
pub use restore::*;
pub use schedule::Schedule;
pub use security::*;
pub use settings::*;
pub use snapshot::*;
pub use template::Template;
pub use user::*;
pub use version::{Minor, Version};
pub use window::*;

/// Zero and false values are left out of stored objects.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
