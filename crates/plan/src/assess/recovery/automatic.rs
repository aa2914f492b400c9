//! `repair.onQuorumLoss: RestoreLatestBackup`, which asks for a recovery as a user would.

use api::{
    EtcdRecovery, EtcdRecoverySpec, LocalRef, Medium, OnQuorumLoss, Reason, RecoveryPhase, Restore,
};
use kube::ResourceExt;
use pod::metadata::{Child, has_labels};

use crate::assess::{Outcome, Problems, SpecCheck, diagnosis, recovery};
use crate::facts::Facts;
use crate::input::{Kind, PodView, remembered};
use crate::output::{Action, Chain, Object, Problem, Target};

const DOUBT_SECONDS: i64 = 120;

pub fn is_automatic(recovery: &EtcdRecovery) -> bool {
    has_labels(&recovery.metadata)
}

pub fn is_wanted(cluster: &Facts) -> bool {
    cluster.spec.repair.on_quorum_loss == Some(OnQuorumLoss::RestoreLatestBackup)
        && cluster.spec.backup.is_some()
        && cluster.spec.settings.storage.medium != Medium::Memory
        && !cluster.spec.suspend
}

pub fn no_data_survives(cluster: &Facts, spec: &SpecCheck) -> bool {
    cluster.has_formed()
        && cluster.member_list.is_none()
        && !spec.is_halted
        && !cluster.object.is_shared()
        && cluster
            .members
            .iter()
            .all(|it| diagnosis::holds_no_data(cluster, it))
}

/// Holds back the commit of a restore that has ended. A member that keeps crashing says nothing
/// for a moment at each start, so a doubt gets time to pass.
pub fn doubt(cluster: &Facts, task: &PodView) -> Outcome {
    let ended = task.unready_since.unwrap_or(cluster.seen.now);
    let message = "it is no longer certain that no member's data survives".to_owned();
    match cluster.seen.now.duration_since(ended).as_secs() < DOUBT_SECONDS {
        true => recovery::running(
            Reason::Restoring,
            format!("waiting, since {message}"),
            Vec::new(),
        ),
        false => recovery::failed(Reason::NotNeeded, message),
    }
}

/// Each attempt costs a volume, so the pause grows with the outage, from a minute to an hour.
fn has_paused(cluster: &Facts, failed: &EtcdRecovery) -> Option<bool> {
    let ended = remembered::recovery_failed_at(failed)?;
    let outage = ended
        .duration_since(remembered::availability_changed_at(cluster.object)?)
        .as_secs();
    Some(cluster.seen.now.duration_since(ended).as_secs() >= (outage / 2).clamp(60, 3600))
}

pub fn request(cluster: &Facts, spec: &SpecCheck, problems: &Problems) -> Option<Chain> {
    // Whatever is in the way of a member may be its data.
    let may_hide_data = |it: &Problem| {
        matches!(
            it,
            Problem::NotOurs { .. }
                | Problem::MovedVolume { .. }
                | Problem::UnreadableIdentity { .. }
        )
    };
    let is_clear =
        !problems.iter().any(may_hide_data) && recovery::unfinished(cluster.seen).is_empty();
    if !is_wanted(cluster) || !is_clear || !no_data_survives(cluster, spec) {
        return None;
    }
    let id = cluster.public_id(spec.is_halted)?;
    let name = format!("{}-restore-{id}", cluster.parent.name);
    let mut all = cluster.seen.objects.recoveries.iter();
    if let Some(earlier) = all.find(|it| it.name_any() == name) {
        let is_spent = is_automatic(earlier)
            && remembered::recovery_phase(earlier) == Some(RecoveryPhase::Failed)
            && has_paused(cluster, earlier)?;
        let target = Target::of_object(Kind::EtcdRecovery, &earlier.metadata);
        return is_spent.then(|| vec![Action::Delete(target)]);
    }
    let recovery = EtcdRecovery {
        metadata: cluster.parent.child(
            Child::Shared,
            &name,
            None,
            &cluster.spec.settings.additional_metadata,
        ),
        spec: EtcdRecoverySpec {
            cluster_ref: LocalRef {
                name: cluster.parent.name.into(),
            },
            cluster_id: id,
            from_survivor: None,
            from_backup: Some(Restore::default()),
        },
        status: None,
    };
    let note =
        format!("No member's data survives, so EtcdRecovery {name} restores the latest backup");
    Some(vec![
        Action::Create(Object::Recovery(recovery.into())),
        Action::warning(Reason::RestoringLatestBackup, note),
    ])
}
