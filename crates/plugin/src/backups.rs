//! `backup` and `backups`.

use anyhow::{Result, ensure};
use api::{
    ConditionType, EtcdCluster, EtcdSnapshot, EtcdSnapshotSpec, LocalRef, SnapshotPhase, names,
};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use crate::args::Backup;
use crate::follow::{self, Follower};
use crate::output::{self, Cell, Tone, moment, or_blank, row, size};
use crate::target::{Target, message, reported};
use crate::{location, scan};

pub async fn take(target: &Target<'_>, args: &Backup) -> Result<()> {
    let (cluster, global) = (target.cluster()?, target.global());
    let backup = cluster.spec.backup.as_ref();
    ensure!(
        args.to.is_some() || backup.is_some(),
        "{} has no spec.backup; name a store with --to, or save to this machine with: {} FILE",
        target.name,
        target.command("snapshot")
    );
    ensure!(
        cluster.spec.replicas > 0,
        "{} is paused, so no member can give a snapshot; scale it up first",
        target.name
    );
    let destination = args
        .to
        .as_ref()
        .map(|url| location::parse(url, &args.store, backup));
    let spec = EtcdSnapshotSpec {
        cluster_ref: LocalRef {
            name: target.name.clone(),
        },
        destination: destination.transpose()?,
        ..EtcdSnapshotSpec::default()
    };
    let name = args
        .name
        .clone()
        .unwrap_or_else(|| output::stamped(&target.name, "manual"));
    let mut follower = Follower::start(target, &args.wait).await;
    let asked = target.kube.create(&EtcdSnapshot::new(&name, spec)).await?;
    if !args.wait.wait {
        return output::result(global, &asked, format!("Created EtcdSnapshot {name}"));
    }
    let done: EtcdSnapshot = follower
        .until(async |_| follow::task(target, &name).await)
        .await?;
    let file = done
        .status
        .clone()
        .and_then(|it| it.artifact)
        .unwrap_or_default();
    let line = format!(
        "EtcdSnapshot {name} is stored and verified: {} ({}, revision {})",
        file.uri,
        size(file.size_bytes),
        file.revision
    );
    output::result(global, &done, line)
}

pub async fn list(target: &Target<'_>) -> Result<()> {
    let (cluster, snapshots, now) = (
        target.cluster()?,
        target.snapshots().await?,
        Timestamp::now(),
    );
    let value = json!({"backup": reported(cluster).backup, "snapshots": snapshots});
    output::show(target.global(), &value, |mut page| {
        page.rows("", summary(cluster, now));
        page.gap();
        match snapshots.is_empty() {
            true => page.line(format!("There is no EtcdSnapshot of {}.", target.name)),
            false => page.table(
                "NAME,KIND,PHASE,TAKEN,REVISION,SIZE,FILE",
                snapshots.iter().map(snapshot_row).collect(),
            ),
        }
        page
    })
}

fn snapshot_row(snapshot: &EtcdSnapshot) -> Vec<Cell> {
    let status = snapshot.status.clone().unwrap_or_default();
    let file = status.artifact.as_ref();
    let is_scheduled = snapshot.labels().contains_key(names::BACKUP_LABEL);
    let tone = match snapshot.phase() {
        Some(SnapshotPhase::Complete) => Tone::Good,
        Some(SnapshotPhase::Failed) => Tone::Bad,
        _ => Tone::Warning,
    };
    row![
        snapshot.name_any(),
        if is_scheduled { "scheduled" } else { "manual" },
        tone.on(&status.phase),
        or_blank(file.and_then(|it| Some(format!("{:.0}", it.time.as_ref()?.0)))),
        or_blank(file.map(|it| it.revision)),
        or_blank(file.map(|it| size(it.size_bytes))),
        file.map_or_else(|| message(&status.conditions), |it| it.uri.clone()),
    ]
}

/// How fresh and how proven the scheduled backups are.
pub fn summary(cluster: &EtcdCluster, now: Timestamp) -> Vec<Vec<Cell>> {
    let Some(spec) = &cluster.spec.backup else {
        return vec![row![
            "Schedule",
            Tone::Warning.on("none: spec.backup is not set")
        ]];
    };
    let status = reported(cluster);
    let backup = status.backup.unwrap_or_default();
    let schedule = if spec.schedule.is_empty() {
        "@hourly"
    } else {
        &spec.schedule
    };
    let folder = Some(backup.uri).filter(|it| !it.is_empty());
    let folder = folder.unwrap_or_else(|| spec.destination.to_string());
    let mut rows = vec![row!["Schedule", format!("{schedule} to {folder}")]];
    if let Some(health) = ConditionType::BackupHealthy.find(&status.conditions) {
        let tone = if health.status == "True" {
            Tone::Good
        } else {
            Tone::Bad
        };
        rows.push(row![
            "Health",
            tone.on(format!("{}: {}", health.reason, health.message))
        ]);
    }
    rows.extend(
        backup
            .last_success_time
            .as_ref()
            .map(|it| row!["Last snapshot", moment(it.0, now)]),
    );
    if backup.more_recoverable {
        rows.push(row![
            "Restores to",
            "earlier ranges too, which 'backups --scan' lists"
        ]);
    }
    rows.extend(backup.recoverable.iter().map(|range| {
        let is_earlier = range.cluster_id != status.cluster_id;
        let whose = is_earlier.then(|| format!(", of the earlier cluster ID {}", range.cluster_id));
        row!["Restores to", scan::in_words(range) + &or_blank(whose)]
    }));
    if backup.last_success_time.is_some()
        && (spec.continuous.is_some() || backup.recoverable.is_empty())
    {
        rows.push(row![
            "Restores to",
            "more since the last snapshot, as 'backups --scan' shows"
        ]);
    }
    rows.extend(backup.last_drill.map(|drill| {
        let (tone, outcome) = if drill.passed {
            (Tone::Plain, "passed")
        } else {
            (Tone::Bad, "failed")
        };
        let when = output::relative(drill.time.0, now);
        row![
            "Last drill",
            tone.on(format!("{outcome} {when}: {}", drill.message))
        ]
    }));
    rows.extend(backup.copies.iter().map(|copy| {
        let tone = if copy.healthy { Tone::Good } else { Tone::Bad };
        row![
            "Copy",
            tone.on(format!("{}: {}: {}", copy.uri, copy.reason, copy.message))
        ]
    }));
    rows
}
