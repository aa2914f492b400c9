//! What the executor is handed.

use std::fmt;

use crate::gate::Disruptive;
use crate::input::Failure;
use crate::output::{Action, Target};

#[derive(Clone, Debug)]
pub enum Request {
    Harmless(Action),
    Disruptive(Disruptive),
}

impl Request {
    /// It only tells users, or a kubelet, what is so already.
    pub fn is_report(&self) -> bool {
        matches!(self, Self::Harmless(action) if action.is_report())
    }

    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Harmless(action) => action.target(),
            Self::Disruptive(Disruptive::Evict(pod) | Disruptive::DeletePod(pod)) => Some(pod),
            Self::Disruptive(Disruptive::Remove { .. } | Disruptive::Defragment { .. }) => None,
        }
    }

    /// The name of the object or member that this is about.
    pub fn subject(&self) -> &str {
        match self {
            Self::Harmless(action) => action.subject(),
            Self::Disruptive(Disruptive::Evict(pod) | Disruptive::DeletePod(pod)) => &pod.name,
            Self::Disruptive(
                Disruptive::Remove { member, .. } | Disruptive::Defragment { member, .. },
            ) => member,
        }
    }

    pub fn failure(&self, message: String, refused: bool) -> Failure {
        let kind = match self {
            Self::Harmless(action) => action.kind(),
            Self::Disruptive(_) => self.target().map(|it| it.kind),
        };
        Failure {
            subject: self.subject().into(),
            kind,
            message,
            refused,
        }
    }
}

/// Completes "cannot ...".
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.subject();
        match self {
            Self::Harmless(action) => action.fmt(f),
            Self::Disruptive(Disruptive::Evict(_)) => write!(f, "evict Pod {name}"),
            Self::Disruptive(Disruptive::DeletePod(_)) => write!(f, "delete Pod {name}"),
            Self::Disruptive(Disruptive::Remove { .. }) => write!(f, "remove {name} from etcd"),
            Self::Disruptive(Disruptive::Defragment { .. }) => write!(f, "defragment {name}"),
        }
    }
}
