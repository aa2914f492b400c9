//! `restore --into`: a new cluster that starts from a backup.

use anyhow::{Context, Result, bail, ensure};
use api::{
    Bootstrap, ClientAuth, ClientTls, EtcdCluster, EtcdClusterSpec, ManagedClientTls, ManagedTls,
    Medium, PeerTls, Restore,
};
use backup::Survey;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ListParams;
use serde_json::json;

use crate::args::{self, NewCluster};
use crate::follow::Follower;
use crate::kubernetes::Kubernetes;
use crate::target::{Target, reported};
use crate::terminal::tell;
use crate::{location, output, recovery, scan};

const GIBIBYTE: u64 = 1 << 30;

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

pub async fn like(
    target: &Target<'_>,
    name: &str,
    from: Restore,
    args: &args::Restore,
) -> Result<()> {
    let (original, kube) = (target.cluster()?, target.kube);
    let from = from.of_own(original, &reported(original).cluster_id);
    let spec = copy_of(&original.spec, from.clone());
    let mut kind = format!("like {}, without spec.backup", target.name);
    if spec.tls != original.spec.tls {
        kind += " and with managed certificates";
    }
    create(kube, name, spec, &from, &kind, args).await
}

/// With no EtcdCluster to go by, the backup says what it needs.
pub async fn from_backup_alone(kube: &Kubernetes, args: &args::Restore) -> Result<()> {
    let (Some(url), Some(name)) = (&args.from, &args.into) else {
        bail!("without an EtcdCluster, give both --from and --into");
    };
    let source = location::parse(url, &args.store, None)?;
    let survey = scan::survey(kube, None, source.clone(), &args.agent).await?;
    let mut from = Restore {
        source: Some(source),
        ..recovery::asked(args)
    };
    let spec = spec_for(&survey, &mut from, args)?;
    let kind = match args.new.root_secret {
        Some(_) => "with three members and managed TLS for clients, and without spec.backup",
        None => "with three members, and without TLS or spec.backup",
    };
    create(kube, name, spec, &from, kind, args).await
}

fn spec_for(survey: &Survey, from: &mut Restore, args: &args::Restore) -> Result<EtcdClusterSpec> {
    let (uri, all) = (&survey.uri, &survey.histories);
    let id = |it: &backup::HistorySurvey| output::or_blank(it.cluster_id);
    let newest = all
        .last()
        .with_context(|| format!("there is no backup in {uri}; check --from"))?;
    // Those of unrelated clusters are for the user to choose.
    let is_kin = |it: &&backup::HistorySurvey| {
        id(it) == id(newest)
            || it
                .cluster_id
                .is_some_and(|it| newest.ancestors.contains(&it))
    };
    let ranges = Vec::from_iter(all.iter().filter(is_kin).flat_map(scan::ranges));
    if let Some(earlier) = recovery::earlier_history(&ranges, &id(newest), &from.target) {
        from.target.cluster_id = earlier;
    }
    let history = match &from.target.cluster_id {
        wanted if wanted.is_empty() => newest,
        wanted => all.iter().find(|it| id(it) == *wanted).with_context(|| {
            let ids = Vec::from_iter(all.iter().map(id)).join(", ");
            format!("{uri} holds no backup of {wanted}, only of {ids}; correct --cluster-id")
        })?,
    };
    let is_early_enough = |it: &&backup::SnapshotSurvey| {
        args.revision.is_none_or(|revision| it.revision <= revision)
            && args
                .time
                .is_none_or(|time| it.time.parse().is_ok_and(|taken| time >= taken))
    };
    let snapshot = history
        .snapshots
        .iter()
        .rfind(is_early_enough)
        .or(history.snapshots.first());
    let snapshot = snapshot.with_context(|| {
        format!(
            "{uri} has no usable snapshot: {}",
            history.troubles.join("; ")
        )
    })?;
    ensure!(
        !snapshot.encrypted || from.identity_secret_ref.is_some(),
        "{} is encrypted; name the Secret that holds its age identity with --identity-secret",
        snapshot.uri
    );
    let version = args
        .new
        .etcd_version
        .as_ref()
        .unwrap_or(&snapshot.etcd_version);
    ensure!(
        !version.is_empty(),
        "{uri} has no manifest to tell its version; give --etcd-version"
    );
    // The data may have grown since, and a replay or a defragmentation needs as much again.
    let bytes = history
        .snapshots
        .iter()
        .map(|it| it.database_bytes.max(it.size_bytes))
        .max()
        .unwrap_or(0);
    let size = bytes.saturating_mul(4).div_ceil(GIBIBYTE).max(8);
    let mut spec = json!({"replicas": 3, "version": version, "storage": {"size": format!("{size}Gi")}, "bootstrap": {"restore": from}});
    if bytes > GIBIBYTE {
        spec["options"] = json!({"quotaBackendBytes": bytes.saturating_mul(2)});
    }
    Ok(serde_json::from_value(spec)?)
}

fn apply_flags(spec: &mut EtcdClusterSpec, flags: &NewCluster) -> Result<()> {
    if let Some(version) = &flags.etcd_version {
        spec.settings.version.clone_from(version);
    }
    if let Some(size) = &flags.storage_size {
        spec.settings.storage.size = Quantity(size.clone());
    }
    if let Some(name) = &flags.root_secret {
        spec.auth = serde_json::from_value(
            json!({"enabled": true, "rootCredentialsSecretRef": {"name": name}}),
        )?;
        // Admission takes no password without TLS.
        let client = &mut spec.tls.get_or_insert_default().client;
        client.get_or_insert(serde_json::from_value(
            json!({"managed": {"clientAuth": "None"}}),
        )?);
    }
    Ok(())
}

async fn create(
    kube: &Kubernetes,
    name: &str,
    mut spec: EtcdClusterSpec,
    from: &Restore,
    kind: &str,
    args: &args::Restore,
) -> Result<()> {
    // The operator would take them up, and restore nothing.
    let selector = format!("{}={name}", api::names::CLUSTER_LABEL);
    let volumes: Vec<PersistentVolumeClaim> =
        kube.list(&ListParams::default().labels(&selector)).await?;
    ensure!(
        volumes.is_empty(),
        "a cluster named {name} has volumes here; choose another name, or delete that cluster and then: kubectl delete pvc {} -l {selector}",
        kube.flags()
    );
    apply_flags(&mut spec, &args.new)?;
    let created = kube.create(&EtcdCluster::new(name, spec)).await?;
    let line = format!("Created EtcdCluster {name} {kind}");
    if !args.wait.wait {
        return output::result(&kube.global, &created, line);
    }
    tell(line);
    let new = Target {
        kube,
        name: name.into(),
        object: Ok(created),
        pod: None,
    };
    let mut follower = Follower::start(&new, &args.wait).await;
    let done = follower.until_running(async |_| Ok(true)).await?;
    output::result(
        &kube.global,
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
