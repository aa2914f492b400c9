//! Every read of a status that the operator has written earlier.
//!
//! A status can be wiped at any time, so each answer here may be missing. None of them justifies
//! deleting data. docs/stored-state.md lists what is lost with each.

// Clippy keeps the rest of this crate from calling the methods that read a status.
#![expect(clippy::disallowed_methods)]

use std::borrow::Cow;

use api::{
    BackupStatus, ConditionType, EtcdCluster, EtcdClusterStatus, EtcdDefrag, EtcdDefragPolicy,
    EtcdDefragPolicyStatus, EtcdDefragStatus, EtcdKeyRestore, EtcdKeyRestoreStatus, EtcdMember,
    EtcdMemberStatus, EtcdRecovery, EtcdRecoveryStatus, EtcdSnapshot, EtcdSnapshotStatus, EtcdUser,
    EtcdUserStatus, ExternalMemberStatus, Phase,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;

use crate::input::MemberView;

/// To patch from, and for the next report to carry over what cannot be seen just now.
pub fn cluster_report(cluster: &EtcdCluster) -> Option<&EtcdClusterStatus> {
    cluster.status.as_ref()
}

pub fn cluster_id(cluster: &EtcdCluster) -> Option<&str> {
    Some(cluster_report(cluster)?.cluster_id.as_str()).filter(|id| !id.is_empty())
}

/// There is a status, and it names no cluster ID.
pub fn has_never_formed(cluster: &EtcdCluster) -> bool {
    cluster_report(cluster).is_some_and(|it| it.cluster_id.is_empty())
}

/// A change was under way, and nothing was wrong.
pub fn was_updating(cluster: &EtcdCluster) -> bool {
    cluster_report(cluster).is_some_and(|it| it.phase.parse() == Ok(Phase::Updating))
}

/// An EtcdDefrag was under way, and nothing was wrong but perhaps a full database.
pub fn was_defragmenting(cluster: &EtcdCluster) -> bool {
    let conditions = cluster_report(cluster).map_or(&[][..], |it| &it.conditions);
    let reason = |kind: api::ConditionType| kind.find(conditions).and_then(api::Reason::of);
    reason(api::ConditionType::Progressing) == Some(api::Reason::Defragmenting)
        && (was_updating(cluster)
            || reason(api::ConditionType::Degraded) == Some(api::Reason::NoSpace))
}

pub fn external_members(cluster: &EtcdCluster) -> &[ExternalMemberStatus] {
    cluster_report(cluster).map_or(&[], |it| &it.external_members)
}

pub fn had_external_voters(cluster: &EtcdCluster) -> bool {
    external_members(cluster).iter().any(|it| it.is_voter)
}

pub fn had_auth(cluster: &EtcdCluster) -> bool {
    cluster_report(cluster).is_some_and(|it| it.auth_enabled)
}

/// Whether every member took TLS from its clients.
pub fn offered_tls(cluster: &EtcdCluster) -> bool {
    let client = cluster_report(cluster).and_then(|it| it.tls.as_ref()?.client.as_ref());
    client.is_some_and(|it| it.accepts.parse() != Ok(api::Accepts::Plaintext))
}

pub fn leader(cluster: &EtcdCluster) -> Option<&str> {
    Some(&cluster_report(cluster)?.leader)
}

pub fn token_if_never_backed_up(cluster: &EtcdCluster) -> Option<&str> {
    let status = cluster_report(cluster)?;
    let has_backup = status.backup.as_ref().is_some_and(|it| {
        it.last_success_time.is_some()
            || it
                .copies
                .iter()
                .any(|copy| copy.last_success_time.is_some())
    });
    (!has_backup).then_some(&status.cluster_token)
}

/// What was said of the destination, or of one copy.
pub fn backups<'a>(cluster: &'a EtcdCluster, copy: &str) -> Option<Cow<'a, BackupStatus>> {
    cluster_report(cluster)?.backup.as_ref()?.of(copy)
}

/// When the cluster last came up, or went down.
pub fn availability_changed_at(cluster: &EtcdCluster) -> Option<Timestamp> {
    let available = ConditionType::Available.find(&cluster_report(cluster)?.conditions)?;
    Some(available.last_transition_time.0)
}

/// To patch from, and for the next report to carry over what cannot be seen just now.
pub fn member_report(member: &MemberView) -> &EtcdMemberStatus {
    &member.status
}

/// The version that it last answered with. Empty if it never has.
pub fn member_version(member: &MemberView) -> &str {
    &member.status.version
}

/// These three read what the Go operator wrote, during a takeover.
pub fn had_member_id(member: &MemberView) -> bool {
    !member.status.member_id.is_empty()
}

pub fn had_pod(member: &MemberView) -> bool {
    !member.status.pod_uid.is_empty()
}

pub fn was_voter(member: &MemberView) -> bool {
    member.status.is_voter
}

pub fn member_was_ready(member: &EtcdMember) -> bool {
    member
        .status
        .iter()
        .any(|it| ConditionType::Ready.holds(&it.conditions))
}

pub fn user_report(user: &EtcdUser) -> EtcdUserStatus {
    user.status.clone().unwrap_or_default()
}

/// With the spec that it has now.
pub fn user_was_ready(user: &EtcdUser) -> bool {
    let is_current = |it: &Condition| it.observed_generation == user.metadata.generation;
    user.status.iter().any(|it| {
        ConditionType::Ready.holds(&it.conditions)
            && ConditionType::Ready
                .find(&it.conditions)
                .is_some_and(is_current)
    })
}

/// It is also the record of which members have been defragmented.
pub fn defrag_report(defrag: &EtcdDefrag) -> EtcdDefragStatus {
    defrag.status.clone().unwrap_or_default()
}

pub fn defrag_ended_at(defrag: &EtcdDefrag) -> Option<Timestamp> {
    Some(defrag.status.as_ref()?.completed_at.as_ref()?.0)
}

pub fn defrag_message(defrag: &EtcdDefrag) -> Option<&str> {
    Some(&defrag.status.as_ref()?.conditions.first()?.message)
}

/// It is also the record of which time in the schedule has been dealt with.
pub fn defrag_policy_report(policy: &EtcdDefragPolicy) -> EtcdDefragPolicyStatus {
    policy.status.clone().unwrap_or_default()
}

pub fn recovery_report(recovery: &EtcdRecovery) -> EtcdRecoveryStatus {
    recovery.status.clone().unwrap_or_default()
}

pub fn recovery_failed_at(recovery: &EtcdRecovery) -> Option<Timestamp> {
    Some(
        recovery
            .status
            .as_ref()?
            .conditions
            .first()?
            .last_transition_time
            .0,
    )
}

/// It is also the record of what a finished snapshot has stored.
pub fn snapshot_report(snapshot: &EtcdSnapshot) -> EtcdSnapshotStatus {
    snapshot.status.clone().unwrap_or_default()
}

pub fn snapshot_phase(snapshot: &EtcdSnapshot) -> Option<api::SnapshotPhase> {
    snapshot.phase()
}

pub fn recovery_phase(recovery: &EtcdRecovery) -> Option<api::RecoveryPhase> {
    recovery.phase()
}

pub fn recovery_has_ended(recovery: &EtcdRecovery) -> bool {
    recovery.is_finished()
}

pub fn defrag_phase(defrag: &EtcdDefrag) -> Option<api::DefragPhase> {
    defrag.phase()
}

pub fn defrag_has_ended(defrag: &EtcdDefrag) -> bool {
    defrag.is_finished()
}

/// To patch from. What must not be lost is in an annotation too.
pub fn key_restore_report(object: &EtcdKeyRestore) -> EtcdKeyRestoreStatus {
    object.status.clone().unwrap_or_default()
}
