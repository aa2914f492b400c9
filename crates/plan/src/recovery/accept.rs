//! Refuses a recovery, or begins it by creating its seed's volume.

use api::{EtcdRecovery, Id, Identity, Medium, RecoveryPhase, State, names};
use kube::ResourceExt;

use super::{Outcome, failed, outcome, running};
use crate::cluster::{Cluster, quorum};
use crate::member::Member;
use crate::{Action, upkeep};

pub(super) fn accept(cluster: &Cluster, recovery: &EtcdRecovery) -> Outcome {
    if let Some(refusal) = refusal(cluster, recovery) {
        return refusal;
    }
    let uid = recovery.uid().unwrap_or_default();
    let name = names::member(cluster.parent.name, names::digest(&uid));
    let identity = cluster.new_identity(&name);
    let epochs = cluster
        .members
        .iter()
        .chain(&cluster.departed)
        .map(|member| member.identity.epoch);
    let identity = Identity {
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
        recovery: Some(uid),
        ..identity
    };
    let note = format!("EtcdRecovery {} is preparing {name}", recovery.name_any());
    let actions = vec![
        upkeep::first_object(cluster, &name, &identity),
        Action::warning("RecoveryStarted", note),
    ];
    running(
        "Preparing",
        format!("creating a volume for {name}"),
        actions,
    )
}

fn refusal(cluster: &Cluster, recovery: &EtcdRecovery) -> Option<Outcome> {
    let pending =
        |reason, message: &str| Some(outcome(RecoveryPhase::Pending, reason, message.into()));
    let id = cluster.public_id();
    let asked = Id::try_from(recovery.spec.cluster_id.trim_start_matches("0x").to_owned())
        .map(String::from)
        .ok();
    if cluster.halted {
        return pending(
            "ClusterBlocked",
            "waiting until the EtcdCluster is no longer Blocked",
        );
    }
    if id.is_none() || asked != id {
        let id = id.unwrap_or("none yet".into());
        return Some(failed(
            "ClusterIDMismatch",
            format!(
                "the cluster's ID is {id}, not {}; if you mean this cluster as it is now, create another EtcdRecovery with that ID",
                recovery.spec.cluster_id
            ),
        ));
    }
    if cluster.target.storage.medium == Medium::Memory {
        return Some(failed(
            "MemoryStorage",
            "a Memory cluster has no volume to recover into; delete it and create it again".into(),
        ));
    }
    if cluster.seen.images.operator.is_none() {
        return Some(failed(
            "OperatorImageNotConfigured",
            "start the operator with --operator-image".into(),
        ));
    }
    let named = &recovery.spec.from_survivor.as_ref()?.member;
    if cluster.roster.is_some() {
        return Some(failed("ClusterHasQuorum", "the cluster has quorum, so it needs no recovery; to replace a member, delete its EtcdMember".into()));
    }
    if cluster
        .members
        .iter()
        .filter(|member| !member.is_down())
        .count()
        >= quorum(cluster.members.len())
    {
        return pending(
            "ClusterMayHaveQuorum",
            "most members' Pods are Ready, though they do not answer the operator; waiting until it is clear that quorum is lost",
        );
    }
    if !survivors(cluster).any(|member| named.is_empty() || member.name == *named) {
        let names: Vec<_> = survivors(cluster)
            .map(|member| member.name.as_str())
            .collect();
        return Some(failed(
            "NoSurvivor",
            format!(
                "the members with a volume are [{}]; name one of them, or recover fromBackup",
                names.join(", ")
            ),
        ));
    }
    None
}

pub(super) fn survivors<'a>(cluster: &'a Cluster) -> impl Iterator<Item = &'a Member<'a>> {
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
