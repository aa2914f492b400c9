//! Refuses a recovery, or begins it by creating its seed's volume.

use api::{
    EtcdRecovery, Id, Identity, Medium, Reason, RecoveryPhase, Replay, Restore, State, names,
};
use kube::ResourceExt;

use crate::assess::recovery::automatic;
use crate::assess::{Outcome, SpecCheck, desired, recovery};
use crate::facts::{Facts, Member, adoption, quorum, slots, tokens};
use crate::output::Action;

pub fn accept(cluster: &Facts, spec: &SpecCheck, recovery: &EtcdRecovery) -> Outcome {
    if let Some(refusal) = refusal(cluster, spec, recovery) {
        return refusal;
    }
    let uid = recovery.uid().unwrap_or_default();
    let name = names::member(cluster.parent.name, names::digest(&uid));
    // The old members give up their slots when the recovery commits.
    let identity = slots::place(
        cluster,
        &name,
        cluster.new_identity(&name, &spec.goal.settings.version),
        slots::all(cluster).next(),
    );
    let epochs = cluster
        .members
        .iter()
        .chain(&cluster.departed)
        .map(|member| member.identity.epoch);
    let mut identity = Identity {
        token: format!(
            "{}-{:08x}",
            cluster.first_token(),
            names::digest(&uid) as u32
        ),
        epoch: epochs.max().unwrap_or(0).saturating_add(1),
        ordinal: 0,
        state: State::Preparing,
        peers: format!("{name}={}", identity.peer_url),
        cluster_id: None,
        replay: Some(Replay::Founded),
        recovery: Some(uid),
        signs_tokens: identity.signs_tokens || tokens::are_wanted(cluster),
        ancestor: cluster
            .public_id(spec.is_halted)
            .and_then(|id| Id::try_from(id).ok()),
        ..identity
    };
    identity.descend_from(identity.ancestor);
    let note = format!("EtcdRecovery {} is preparing {name}", recovery.name_any());
    let actions = vec![
        desired::first_object(cluster, &spec.goal.settings, &name, &identity),
        Action::warning(Reason::RecoveryStarted, note).foreseen_as("Begin a recovery".into()),
    ];
    recovery::running(
        Reason::Preparing,
        format!("creating a volume for {name}"),
        actions,
    )
}

/// Unless it names a source or another history, it means the cluster's own backups.
pub fn backup_of(cluster: &Facts, recovery: &EtcdRecovery) -> Option<Restore> {
    let mut asked = recovery.spec.from_backup.clone()?;
    if asked.source.is_none() && asked.target.cluster_id.is_empty() {
        asked
            .target
            .cluster_id
            .clone_from(&recovery.spec.cluster_id);
    }
    Some(asked.completed(
        cluster.spec.backup.as_ref(),
        cluster.parent.namespace,
        cluster.parent.name,
    ))
}

/// What must hold not only at the start, but until the recovery commits.
pub fn objection(cluster: &Facts, spec: &SpecCheck, recovery: &EtcdRecovery) -> Option<Outcome> {
    let asked = &recovery.spec.cluster_id;
    let parsed = Id::typed(asked).map(String::from);
    if let Some(id) = cluster
        .public_id(spec.is_halted)
        .filter(|id| Some(id) != parsed.as_ref())
    {
        let message = format!(
            "the cluster's ID is {id}, not {asked}; if you mean this cluster as it is now, create another EtcdRecovery with that ID"
        );
        return Some(recovery::failed(Reason::ClusterIDMismatch, message));
    }
    // Until they are taken over, the Go operator's EtcdMembers own the volumes that must be kept.
    let is_inherited = |member| adoption::awaits(cluster.seen, member);
    if cluster.spec.suspend && cluster.members.iter().any(is_inherited) {
        let message = "the cluster is suspended, and its members have not been taken over from the Go operator; set spec.suspend to false, then create another EtcdRecovery";
        return Some(recovery::failed(Reason::Suspended, message.into()));
    }
    if backup_of(cluster, recovery).is_some_and(|it| it.source.is_none()) {
        let message =
            "the cluster has no spec.backup; create another EtcdRecovery with fromBackup.source";
        return Some(recovery::failed(Reason::NoSource, message.into()));
    }
    if cluster.member_list.is_some() && cluster.has_other_sides() {
        let message = "etcd has quorum and members that others run, which a recovery would split from ours; retire them first";
        return Some(recovery::failed(Reason::HasExternalMembers, message.into()));
    }
    let is_alive = |member: &Member| member.answers() || !member.is_down();
    if automatic::is_automatic(recovery)
        && (!automatic::is_wanted(cluster) || cluster.members.iter().any(is_alive))
    {
        let message = "a member has come back, or the spec no longer asks for an automatic restore";
        return Some(recovery::failed(Reason::NotNeeded, message.into()));
    }
    let named = &recovery.spec.from_survivor.as_ref()?.member;
    // Members that count the wrong voters may have a quorum of their own, and no other way out.
    if cluster.member_list.is_some() && !cluster.members.iter().any(|it| it.identity.miscounts) {
        let message = "the cluster has quorum, so it needs no recovery; to replace a member, delete its EtcdMember";
        return Some(recovery::failed(Reason::ClusterHasQuorum, message.into()));
    }
    let is_at_stake = |member: &&Member| member.volume_is_going() && member.lasting_pod().is_some();
    let name = &cluster
        .members
        .iter()
        .find(is_at_stake)
        .filter(|_| named.is_empty())?
        .name;
    let message = format!(
        "the volume of {name} has been deleted, and would go when its Pod stops; save its data with etcdctl snapshot save and recover fromBackup, or give it up by naming another fromSurvivor.member"
    );
    Some(recovery::failed(Reason::MemberNeeded, message))
}

fn refusal(cluster: &Facts, spec: &SpecCheck, recovery: &EtcdRecovery) -> Option<Outcome> {
    let pending = |reason, message: &str| {
        Some(recovery::outcome(
            RecoveryPhase::Pending,
            reason,
            message.into(),
        ))
    };
    if spec.is_halted {
        return pending(
            Reason::ClusterBlocked,
            "waiting until the EtcdCluster is no longer Blocked",
        );
    }
    // One that was taken over may have lost its status before it ever answered us.
    let is_adopted = cluster.has_formed()
        && cluster
            .members
            .iter()
            .any(|it| it.identity.held_for.is_some());
    if cluster.public_id(spec.is_halted).is_none() && !is_adopted {
        return Some(recovery::failed(
            Reason::ClusterIDMismatch,
            "the cluster has no ID, so it has never formed and has nothing to recover".into(),
        ));
    }
    if let Some(objection) = objection(cluster, spec, recovery) {
        return Some(objection);
    }
    if cluster.spec.settings.storage.medium == Medium::Memory {
        return Some(recovery::failed(
            Reason::MemoryStorage,
            "a Memory cluster has no volume to recover into; set spec.repair.onQuorumLoss, which founds it again once every member has lost its data".into(),
        ));
    }
    if cluster.seen.images.operator.is_none() {
        return Some(recovery::failed(
            Reason::OperatorImageNotConfigured,
            "start the operator with --operator-image".into(),
        ));
    }
    let named = &recovery.spec.from_survivor.as_ref()?.member;
    let up = cluster.members.iter().filter(|member| !member.is_down());
    if cluster.member_list.is_none() && up.count() >= quorum(cluster.members.len()) {
        return pending(
            Reason::ClusterMayHaveQuorum,
            "most members' Pods are Ready, though they do not answer the operator; waiting until it is clear that quorum is lost",
        );
    }
    if !survivors(cluster).any(|member| named.is_empty() || member.name == *named) {
        let names: Vec<_> = survivors(cluster)
            .map(|member| member.name.as_str())
            .collect();
        return Some(recovery::failed(
            Reason::NoSurvivor,
            format!(
                "the members with a volume are [{}]; name one of them, or recover fromBackup",
                names.join(", ")
            ),
        ));
    }
    None
}

pub fn survivors<'a>(cluster: &'a Facts) -> impl Iterator<Item = &'a Member<'a>> {
    let has_volume = |member: &&Member| {
        member.volume.is_some_and(|volume| {
            volume.capacity_bytes.is_some() && !volume.lost && !volume.meta.is_deleting()
        })
    };
    // One that is marked to keep its volume was found damaged or wrong.
    cluster
        .members
        .iter()
        .filter(|member| !member.obstructed && !member.identity.keep_volume)
        .filter(has_volume)
}
