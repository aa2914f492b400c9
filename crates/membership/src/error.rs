//! The one place where etcd's error texts are read.

use tonic::Code;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The call may or may not have taken effect.
    #[error("no answer ({0})")]
    Unanswered(String),
    /// etcd has moved on since it was last read; the call may even have been made already.
    #[error("{0}")]
    Outdated(String),
    /// etcd will take the call once the cluster has settled.
    #[error("{0}")]
    NotYet(&'static str),
    /// The member is alive, and wants root to log in, perhaps again.
    #[error("{0}")]
    Denied(String),
    #[error("the user name or the password is wrong")]
    WrongPassword,
    /// etcd cannot give such a user one later.
    #[error("the user was made without a password")]
    NoPassword,
    #[error("authentication is off")]
    AuthIsOff,
    #[error("{0}")]
    Refused(String),
}

const DENIED: &[&str] = &[
    "user name is empty",
    "invalid auth token",
    "permission denied",
    "revision of auth store is old",
    "revision in header is old",
];

const STALE_LOGIN: &str = "is old";

const LEADER_CHANGE: &str = "leader changed";

const OUTDATED: &[&str] = &[
    "member not found",
    "Peer URLs already exists",
    "member ID already exist",
    "can only promote a learner member",
    "too many learner members",
    "not leader",
    "bad leader transferee",
    "required revision has been compacted",
    "user name already exists",
    "user name not found",
    "role name already exists",
    "role name not found",
    "permission is not granted to the role",
];

impl Error {
    /// The login was good until some user or role changed, after which etcd takes no signed token
    /// for reading or writing keys.
    pub fn is_stale_login(&self) -> bool {
        matches!(self, Self::Denied(text) if text.contains(STALE_LOGIN))
    }

    /// There is a new leader, which never heard of the call.
    pub fn is_leader_change(&self) -> bool {
        matches!(self, Self::Unanswered(text) if text.contains(LEADER_CHANGE))
    }
}

impl From<etcd_client::Error> for Error {
    fn from(error: etcd_client::Error) -> Self {
        let etcd_client::Error::GRpcStatus(status) = error else {
            return Self::Unanswered(error.to_string());
        };
        let text = status.message();
        // This text contains one of those that mean "outdated", so it is tried first.
        if text.contains("in sync with leader") {
            Self::NotYet("it has not caught up yet")
        } else if text.contains("unhealthy cluster") || text.contains("not enough started members")
        {
            Self::NotYet("etcd wants its voters to have been connected for 5 s")
        } else if text.contains("lease already exists") {
            Self::NotYet("another operator is restarting or removing a member")
        } else if text.contains("downgrade") {
            Self::NotYet("etcd's cluster version has not settled")
        } else if DENIED.iter().any(|sign| text.contains(sign)) {
            Self::Denied(text.into())
        } else if text.contains("no password user") {
            Self::NoPassword
        } else if text.contains("authentication failed") {
            Self::WrongPassword
        } else if text.contains("authentication is not enabled") {
            Self::AuthIsOff
        } else if OUTDATED.iter().any(|sign| text.contains(sign)) {
            Self::Outdated(text.into())
        } else {
            match status.code() {
                Code::PermissionDenied | Code::Unauthenticated | Code::InvalidArgument => {
                    Self::Refused(text.into())
                }
                _ => Self::Unanswered(root_cause(&status).unwrap_or(text.into())),
            }
        }
    }
}

/// A connection's failure is only "transport error" on the outside.
fn root_cause(status: &tonic::Status) -> Option<String> {
    let first = std::error::Error::source(status);
    let causes = std::iter::successors(first, |cause| cause.source());
    causes.last().map(ToString::to_string)
}

fn says(error: &etcd_client::Error, words: &str) -> bool {
    matches!(error, etcd_client::Error::GRpcStatus(status) if status.message().contains(words))
}

/// etcd itself gave up waiting for the call, which it may still carry out.
pub fn is_timeout(error: &etcd_client::Error) -> bool {
    says(error, "request timed out")
}

/// As [`Error::is_leader_change`].
pub fn is_leader_change(error: &etcd_client::Error) -> bool {
    says(error, LEADER_CHANGE)
}

/// As [`Error::is_stale_login`].
pub fn is_stale_login(error: &etcd_client::Error) -> bool {
    says(error, STALE_LOGIN)
}

/// The answer was over the client's limit.
pub fn is_too_large(error: &etcd_client::Error) -> bool {
    says(error, "message length too large")
}

pub fn is_lease_missing(error: &etcd_client::Error) -> bool {
    says(error, "requested lease not found")
}

pub fn is_compacted(error: &etcd_client::Error) -> bool {
    says(error, "required revision has been compacted")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_learner_is_not_taken_for_a_voter() {
        let classify = |text| {
            Error::from(etcd_client::Error::GRpcStatus(
                tonic::Status::failed_precondition(text),
            ))
        };
        let voter = "etcdserver: can only promote a learner member";
        let slow = "etcdserver: can only promote a learner member which is in sync with leader";
        assert!(matches!(classify(voter), Error::Outdated(_)));
        assert!(matches!(classify(slow), Error::NotYet(_)));
    }
}
