//! `restore` and `recover`: what to go back to, and the EtcdRecovery that does it in place.

use anyhow::{Result, bail, ensure};
use api::{
    ConditionType, EtcdCluster, EtcdRecovery, EtcdRecoverySpec, EtcdSnapshot, FromSurvivor,
    LocalRef, Medium, Reason, RecoverableRange, Restore, RestoreTarget,
};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use crate::args::{self, Wait};
use crate::follow::{self, Follower};
use crate::output::{self, or_blank};
use crate::target::{Target, reported};
use crate::terminal::{confirm, tell};
use crate::{location, new_cluster};

pub async fn restore(target: &Target<'_>, args: &args::Restore) -> Result<()> {
    let from = source(target, args).await?;
    if let Some(name) = &args.into {
        return new_cluster::like(target, name, from, args).await;
    }
    let point = if from.target == RestoreTarget::default() && from.source.is_none() {
        "the latest state in its backups".into()
    } else {
        from.to_string()
    };
    let stakes = format!(
        "This takes {} back to {point}. Every later write is lost.\n\
         It serves until the backup has been restored, and its volumes are kept.",
        target.kube.describe::<EtcdCluster>(&target.name)
    );
    let spec = EtcdRecoverySpec {
        from_backup: Some(from),
        ..request(target).await?
    };
    in_place(target, spec, &stakes, &args.wait).await
}

pub async fn recover(target: &Target<'_>, args: &args::Recover) -> Result<()> {
    let conditions = reported(target.cluster()?).conditions;
    // Members that count the wrong voters may have a quorum of their own, and no other way out.
    let reason = ConditionType::Ready.find(&conditions).and_then(Reason::of);
    ensure!(
        !ConditionType::Available.holds(&conditions) || reason == Some(Reason::VotersMiscounted),
        "the operator reports that {} has quorum, so it needs no recovery; use replace for a broken member, or restore to go back in time",
        target.name
    );
    let member = args.member.clone().or(target.global().pod.clone());
    let mut stakes = format!(
        "This stops every member of {}, and goes on from the data of {}. Writes that it lacks are lost.\n\
         To lose nothing, bring the other members back instead. Their volumes are kept.",
        target.kube.describe::<EtcdCluster>(&target.name),
        member.as_deref().unwrap_or("the most advanced one")
    );
    if !reported(target.cluster()?).external_members.is_empty() {
        stakes += "\nMembers that others run are not stopped. Stop them first, or they go on as a second etcd.";
    }
    let spec = EtcdRecoverySpec {
        from_survivor: Some(FromSurvivor {
            member: member.unwrap_or_default(),
        }),
        ..request(target).await?
    };
    in_place(target, spec, &stakes, &args.wait).await
}

/// What the flags alone say.
pub fn asked(args: &args::Restore) -> Restore {
    Restore {
        target: RestoreTarget {
            time: or_blank(args.time),
            revision: args.revision,
            cluster_id: or_blank(args.cluster_id),
        },
        identity_secret_ref: args.identity_secret.clone().map(|name| LocalRef { name }),
        skip_hash_check: args.skip_hash_check,
        ..Restore::default()
    }
}

/// The cluster ID to go back to, if the target lies before all that the `newest` one reaches.
/// `ranges` come oldest first.
pub fn earlier_history(
    ranges: &[RecoverableRange],
    newest: &str,
    target: &RestoreTarget,
) -> Option<String> {
    let point = (target.time.parse::<Timestamp>().ok(), target.revision);
    let has_begun = |range: &&RecoverableRange| match point {
        (Some(time), _) => range.from.parse().is_ok_and(|from| time >= from),
        (_, Some(revision)) => revision >= range.from_revision,
        (None, None) => false,
    };
    let range = ranges.iter().rfind(has_begun)?;
    let is_within = match point {
        (Some(time), _) => range.to.parse().is_ok_and(|to| time <= to),
        (_, revision) => revision <= Some(range.to_revision),
    };
    // Without that, a target after the range may be the newest history's, whose start was pruned.
    let is_earlier = target.cluster_id.is_empty() && range.cluster_id != newest && is_within;
    is_earlier.then(|| {
        tell(format!(
            "That lies in the backups of the earlier cluster ID {}.",
            range.cluster_id
        ));
        range.cluster_id.clone()
    })
}

async fn source(target: &Target<'_>, args: &args::Restore) -> Result<Restore> {
    let backup = target.cluster()?.spec.backup.as_ref();
    let mut from = asked(args);
    if let Some(name) = &args.snapshot {
        let snapshot: EtcdSnapshot = target.kube.get(name).await?;
        let origin = &snapshot.spec.cluster_ref.name;
        // One without a destination went to the store of its own cluster.
        let other = match *origin == target.name {
            true => None,
            false => {
                tell(format!(
                    "EtcdSnapshot {name} is of {origin}, not of {}.",
                    target.name
                ));
                target.kube.find::<EtcdCluster>(origin).await?
            }
        };
        let backup = other.as_ref().map_or(backup, |it| it.spec.backup.as_ref());
        from.source = Some(location::of_snapshot(&snapshot, backup)?);
        let encryption = snapshot
            .spec
            .encryption
            .or(backup.and_then(|it| it.encryption.clone()));
        from.identity_secret_ref = from
            .identity_secret_ref
            .or(encryption.and_then(|it| it.identity_secret_ref));
    } else if let Some(url) = &args.from {
        from.source = Some(location::parse(url, &args.store, backup)?);
    } else {
        let status = reported(target.cluster()?);
        let ranges = status.backup.unwrap_or_default().recoverable;
        if let Some(id) = earlier_history(&ranges, &status.cluster_id, &from.target) {
            from.target.cluster_id = id;
        }
    }
    ensure!(
        from.source.is_some() || backup.is_some(),
        "{} has no spec.backup; name what to restore with --snapshot or --from",
        target.name
    );
    Ok(from)
}

/// It names the cluster ID that the user is shown, so it cannot act on a later history.
async fn request(target: &Target<'_>) -> Result<EtcdRecoverySpec> {
    let (cluster, name) = (target.cluster()?, &target.name);
    let cluster_id = reported(cluster).cluster_id;
    ensure!(
        !cluster_id.is_empty(),
        "{name} has never formed, so it has nothing to recover; give it spec.bootstrap.restore instead"
    );
    ensure!(
        cluster.spec.settings.storage.medium != Medium::Memory,
        "{name} keeps its data in memory, and has no volume to recover into; restore --into another cluster"
    );
    let others: Vec<EtcdRecovery> = target.referring().await?;
    if let Some(other) = others.iter().find(|it| !it.is_finished()) {
        bail!(
            "EtcdRecovery {} is under way; wait for it, or delete it",
            other.name_any()
        );
    }
    Ok(EtcdRecoverySpec {
        cluster_ref: LocalRef { name: name.clone() },
        cluster_id,
        ..EtcdRecoverySpec::default()
    })
}

async fn in_place(
    target: &Target<'_>,
    spec: EtcdRecoverySpec,
    stakes: &str,
    wait: &Wait,
) -> Result<()> {
    let global = target.global();
    confirm(global, stakes).await?;
    let name = output::stamped(&target.name, "recovery");
    let mut follower = Follower::start(target, wait).await;
    let asked = target.kube.create(&EtcdRecovery::new(&name, spec)).await?;
    if !wait.wait {
        return output::result(global, &asked, format!("Created EtcdRecovery {name}"));
    }
    let done: EtcdRecovery = follower
        .until(async |_| follow::task(target, &name).await)
        .await?;
    let spec = &target.cluster()?.spec;
    // A suspended cluster stays at one member, and a paused one stops again.
    if !spec.suspend && spec.replicas > 0 {
        let has_new_id =
            async |now: &EtcdCluster| Ok(reported(now).cluster_id != asked.spec.cluster_id);
        follower.until_running(has_new_id).await?;
    }
    let status = done.status.clone().unwrap_or_default();
    output::show(global, &done, |mut page| {
        let time = Some(&status.recovered_time).filter(|it| !it.is_empty());
        let time = or_blank(time.map(|it| format!(" ({it})")));
        page.line(format!(
            "{} is back at revision {}{time}",
            target.name, status.recovered_revision
        ));
        if !status.kept_volumes.is_empty() {
            page.line(format!(
                "Once you no longer need the old volumes: kubectl delete pvc {} {}",
                target.kube.flags(),
                status.kept_volumes.join(" ")
            ));
        }
        page
    })
}
