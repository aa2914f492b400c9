//! `restart`, `defrag` and `proceed`: the operator takes each member through its gate in turn.

use std::time::Duration;

use anyhow::{Result, ensure};
use api::{DefragRule, EtcdDefrag, EtcdDefragSpec, LocalRef, Medium, UpdateStrategy, names};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use crate::args::{Defrag, Wait};
use crate::follow::{self, Follower};
use crate::output::{self, known_size, row};
use crate::target::{Target, reported, voters};
use crate::terminal::{confirm, tell};

const KEEP_DEFRAG_SECONDS: i32 = 24 * 60 * 60;

pub async fn restart(target: &Target<'_>, wait: &Wait) -> Result<()> {
    let (cluster, name, global) = (target.active()?, &target.name, target.global());
    ensure!(
        target.pod.is_none(),
        "restart takes every member in turn; leave --pod out, or use replace for one member"
    );
    let spec = &cluster.spec;
    let surges = spec.update_strategy == Some(UpdateStrategy::Surge)
        || spec.settings.storage.medium == Medium::Memory;
    if voters(cluster) < 3 && !surges {
        let stakes =
            format!("{name} has fewer than three members, so it serves no one while one restarts.");
        confirm(global, &stakes).await?;
    }
    let mut follower = Follower::start(target, wait).await;
    let patch = json!({"spec": {"restartedAt": format!("{:.3}", Timestamp::now())}});
    let asked = target.kube.patch(cluster, patch).await?;
    ensure!(
        asked.metadata.generation > cluster.metadata.generation,
        "the EtcdCluster CRD has no spec.restartedAt; upgrade the operator and its CRDs"
    );
    if !wait.wait {
        return output::result(global, &asked, format!("Asked for a restart of {name}"));
    }
    let done = follower
        .until_running(async |now| {
            let waiting = reported(now).maintenance.unwrap_or_default().waiting;
            // A defragmentation that waits is none of this request's business.
            Ok(now.metadata.generation >= asked.metadata.generation
                && waiting.iter().all(|it| it.starts_with("EtcdDefrag")))
        })
        .await?;
    ensure!(
        done.spec.settings.restarted_at != spec.settings.restarted_at,
        "spec.restartedAt of {name} has been put back, so some members may not have restarted; if a GitOps tool owns that field, change it in Git"
    );
    output::result(global, &done, format!("Restarted every member of {name}"))
}

pub async fn defrag(target: &Target<'_>, args: &Defrag) -> Result<()> {
    let (cluster, global) = (target.active()?, target.global());
    if let Some(pod) = &global.pod {
        tell(format!(
            "The operator defragments {pod} in its turn, and the other members too."
        ));
    }
    if voters(cluster) == 1 {
        let stakes = format!(
            "{} has one member, so it serves no one meanwhile.",
            target.name
        );
        confirm(global, &stakes).await?;
    }
    let spec = EtcdDefragSpec {
        cluster_ref: LocalRef {
            name: target.name.clone(),
        },
        ttl_seconds_after_finished: Some(KEEP_DEFRAG_SECONDS),
        rule: DefragRule {
            all: args.free_space_above.is_none(),
            free_space_above: args.free_space_above.clone().map(Quantity),
            ..DefragRule::default()
        },
    };
    let mut request = EtcdDefrag::new("", spec);
    (request.metadata.name, request.metadata.generate_name) =
        (None, Some(format!("{}-manual-", target.name)));
    let mut follower = Follower::start(target, &args.wait).await;
    let asked = target.kube.create(&request).await?;
    let name = asked.name_any();
    if !args.wait.wait {
        return output::result(global, &asked, format!("Created EtcdDefrag {name}"));
    }
    let done: EtcdDefrag = follower
        .until(async |_| follow::task(target, &name).await)
        .await?;
    output::show(global, &done, |mut page| {
        let members = done.status.iter().flat_map(|it| &it.members);

        let rows = members.map(|it| {
            row![
                &it.name,
                &it.outcome,
                known_size(it.db_size_before),
                known_size(it.db_size_after),
                &it.reason
            ]
        });
        page.table("MEMBER,OUTCOME,BEFORE,AFTER,REASON", rows.collect());
        page
    })
}

pub async fn proceed(target: &Target<'_>, duration: Duration) -> Result<()> {
    let (cluster, name) = (target.active()?, &target.name);
    ensure!(
        duration.is_zero() || !cluster.spec.maintenance_windows.is_empty(),
        "{name} has no spec.maintenanceWindows, so nothing waits for one"
    );
    let until = Timestamp::now().checked_add(duration)?;
    let until = (!duration.is_zero()).then(|| format!("{until:.0}"));
    let patch = json!({"metadata": {"annotations": {names::PROCEED_ANNOTATION: until}}});
    let asked = target.kube.patch(cluster, patch).await?;
    let line = match until {
        Some(until) => format!("Planned work on {name} may begin until {until}"),
        None => format!("Planned work on {name} begins only in its windows"),
    };
    output::result(target.global(), &asked, line)
}
