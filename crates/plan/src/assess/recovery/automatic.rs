//! `repair.onQuorumLoss: RestoreLatestBackup`, which asks for a recovery as a user would.

use api::{
    EtcdRecovery, EtcdRecoverySpec, LocalRef, OnQuorumLoss, Reason, RecoveryPhase, Restore, State,
};
use kube::ResourceExt;
use pod::metadata::{Child, has_labels};

use crate::assess::{Breakage, Outcome, Problems, SpecCheck, diagnosis, recovery};
use crate::facts::{Facts, Member};
use crate::input::{Disk, Kind, PodView, Trouble, remembered};
use crate::output::{Action, Chain, Object, Problem, Target};

const DOUBT_SECONDS: i64 = 120;

pub fn is_automatic(recovery: &EtcdRecovery) -> bool {
    has_labels(&recovery.metadata)
}

pub fn is_wanted(cluster: &Facts) -> bool {
    cluster.spec.repair.on_quorum_loss == Some(OnQuorumLoss::RestoreLatestBackup)
        && cluster.spec.backup.is_some()
        && !cluster.spec.suspend
}

/// Every member that ever held data has provably lost it. One that is merely out of reach has not,
/// and nor has one whose data is damaged, as a person might still save some.
pub fn no_data_survives(cluster: &Facts, spec: &SpecCheck) -> bool {
    let holds_none = |member: &Member| {
        let found_it_empty = matches!(
            member.pod.and_then(|pod| pod.trouble.as_ref()),
            Some(Trouble::Crashed { message, .. }) if message.disk == Some(Disk::Empty)
        );
        let has_no_disk_yet = member.volume.is_some_and(|it| it.capacity_bytes.is_none());
        let never_joined = member.state() < State::Sealed && (found_it_empty || has_no_disk_yet);
        member.is_down()
            && (never_joined || diagnosis::diagnose(cluster, member) == Some(Breakage::DataLost))
    };
    cluster.has_formed()
        && cluster.member_list.is_none()
        && !spec.is_halted
        && !cluster.object.is_shared()
        && cluster.members.iter().all(holds_none)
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
