//! The types of condition that the operator writes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

/// A variant's name is stored in statuses, and never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::AsRefStr)]
pub enum ConditionType {
    /// Of every kind.
    Ready,
    /// With Ready, these three sum an EtcdCluster up.
    Available,
    Progressing,
    Degraded,
    /// Only on an EtcdCluster that runs on the volumes of an earlier one.
    DataTakenUp,
    /// Of an EtcdMember.
    VersionDrifted,
    /// The rest warn about an EtcdCluster while they are False, and leave Ready alone.
    BackupHealthy,
    CertificatesValid,
    DiskFast,
    LeaderStable,
    MembersSealed,
    MembersSpread,
    SingleHistory,
    SpaceAvailable,
    VersionTested,
    VotersChecked,
}

impl ConditionType {
    /// None for one that a later release has written.
    pub fn of(condition: &Condition) -> Option<Self> {
        condition.type_.parse().ok()
    }

    pub fn find(self, conditions: &[Condition]) -> Option<&Condition> {
        conditions.iter().find(|it| it.type_ == self.as_ref())
    }

    pub fn holds(self, conditions: &[Condition]) -> bool {
        self.find(conditions).is_some_and(|it| it.status == "True")
    }

    /// Unlike a condition that is Unknown, or missing.
    pub fn is_false(self, conditions: &[Condition]) -> bool {
        self.find(conditions).is_some_and(|it| it.status == "False")
    }
}
