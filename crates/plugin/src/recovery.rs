//! `restore` and `recover`: an EtcdRecovery, or a new cluster that starts from a backup.

use anyhow::{Result, bail, ensure};
use api::{
    Bootstrap, ClientAuth, ClientTls, ConditionType, EtcdCluster, EtcdClusterSpec, EtcdRecovery,
    EtcdRecoverySpec, EtcdSnapshot, FromSurvivor, LocalRef, ManagedClientTls, ManagedTls, Medium,
    PeerTls, Restore, RestoreTarget,
};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use kube::api::ListParams;

use crate::args::{self, Wait};
use crate::follow::{self, Follower};
use crate::location;
use crate::output::{self, or_blank};
use crate::target::{Target, reported};
use crate::terminal::{confirm, tell};

pub async fn restore(target: &Target<'_>, args: &args::Restore) -> Result<()> {
    let from = source(target, args).await?;
    if let Some(name) = &args.into {
        return into_new(target, name, from, &args.wait).await;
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
    ensure!(
        !ConditionType::Available.holds(&conditions),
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

async fn source(target: &Target<'_>, args: &args::Restore) -> Result<Restore> {
    let backup = target.cluster()?.spec.backup.as_ref();
    let mut from = Restore {
        target: RestoreTarget {
            time: or_blank(args.time),
            revision: args.revision,
            cluster_id: or_blank(args.cluster_id),
        },
        identity_secret_ref: args.identity_secret.clone().map(|name| LocalRef { name }),
        ..Restore::default()
    };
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

/// The original's spec, less what cannot serve two clusters.
fn copy_of(original: &EtcdClusterSpec, from: Restore) -> EtcdClusterSpec {
    let mut spec = EtcdClusterSpec {
        bootstrap: Some(Bootstrap {
            restore: Some(from),
            join: None,
        }),
        advertise: None,
        external_members: None,
        backup: None,
        suspend: false,
        replicas: original.replicas.max(1),
        ..original.clone()
    };
    spec.repair.on_quorum_loss = None;
    spec.settings.storage.medium = Medium::default();
    // The user's own certificates name the original.
    if let Some(tls) = &mut spec.tls {
        if let Some(client) = tls
            .client
            .as_mut()
            .filter(|it| it.server_secret_ref.is_some())
        {
            let managed = ManagedClientTls {
                client_auth: (!client.requires_certificates()).then_some(ClientAuth::None),
                ..ManagedClientTls::default()
            };
            *client = ClientTls {
                managed: Some(managed),
                ..ClientTls::default()
            };
        }
        if let Some(peer) = tls.peer.as_mut().filter(|it| it.secret_ref.is_some()) {
            *peer = PeerTls {
                managed: Some(ManagedTls::default()),
                ..PeerTls::default()
            };
        }
    }
    spec
}

async fn into_new(target: &Target<'_>, name: &str, mut from: Restore, wait: &Wait) -> Result<()> {
    let (original, kube) = (target.cluster()?, target.kube);
    if from.source.is_none() && from.target.cluster_id.is_empty() {
        from.target.cluster_id = reported(original).cluster_id;
    }
    let from = from.completed(original.spec.backup.as_ref(), &kube.namespace, &target.name);
    // The operator would take them up, and restore nothing.
    let selector = format!("{}={name}", api::names::CLUSTER_LABEL);
    let volumes: Vec<PersistentVolumeClaim> =
        kube.list(&ListParams::default().labels(&selector)).await?;
    ensure!(
        volumes.is_empty(),
        "a cluster named {name} has volumes here; choose another name, or delete that cluster and then: kubectl delete pvc {} -l {selector}",
        kube.flags()
    );
    let spec = copy_of(&original.spec, from.clone());
    let created = kube.create(&EtcdCluster::new(name, spec)).await?;
    let mut line = format!(
        "Created EtcdCluster {name} like {}, without spec.backup",
        target.name
    );
    if created.spec.tls != original.spec.tls {
        line += " and with managed certificates";
    }
    if !wait.wait {
        return output::result(target.global(), &created, line);
    }
    tell(line);
    let new = Target {
        kube,
        name: name.into(),
        object: Ok(created),
        pod: None,
    };
    let mut follower = Follower::start(&new, wait).await;
    let done = follower.until_running(async |_| Ok(true)).await?;
    output::result(
        target.global(),
        &done,
        format!("{name} runs with the data of {from}"),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_copy_shares_no_backup_folder_and_no_certificate_with_its_original() {
        let original = json!({
            "version": "3.6.18", "replicas": 0, "suspend": true,
            "backup": {"destination": {"pvc": {"claimName": "b"}}, "folder": "shared"},
            "repair": {"onQuorumLoss": "RestoreLatestBackup"},
            "tls": {"client": {"serverSecretRef": {"name": "s"}}, "peer": {"secretRef": {"name": "p"}}},
        });
        let copy = copy_of(&from_value(original).unwrap(), Restore::default());
        assert_eq!((copy.replicas, copy.suspend), (1, false));
        assert_eq!((&copy.backup, copy.repair.on_quorum_loss), (&None, None));
        let tls = json!({"client": {"managed": {"clientAuth": "None"}}, "peer": {"managed": {}}});
        assert_eq!(json!(copy.tls), tls);
    }
}
