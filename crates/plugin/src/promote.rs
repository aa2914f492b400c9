//! `promote`: ends a standby's following, so that it serves.

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::args::Wait;
use crate::follow::Follower;
use crate::output::{self, relative};
use crate::target::{Target, message, reported};
use crate::terminal::confirm;

pub async fn run(target: &Target<'_>, wait: &Wait) -> Result<()> {
    let (cluster, name, global) = (target.active()?, &target.name, target.global());
    let (status, now) = (reported(cluster), Timestamp::now());
    let follows = cluster.spec.restore().is_some_and(|it| it.follow);
    ensure!(
        follows && status.cluster_id.is_empty(),
        "{name} is no standby, or has been promoted already"
    );
    let reason = status.conditions.first().and_then(api::Reason::of);
    ensure!(
        reason != Some(api::Reason::InvalidSpec),
        "{name} cannot be promoted as it is: {}",
        message(&status.conditions)
    );
    // An old time does not prove that the source is silent: the standby may only be behind.
    let known = match status.standby.and_then(|it| it.time) {
        Some(time) if reason == Some(api::Reason::Following) => format!(
            "{name} holds what the source had {}.",
            relative(time.0, now)
        ),
        _ => format!("{name} is not up to date: {}.", message(&status.conditions)),
    };
    let doubt = format!(
        "{known}\nThe source may still be serving, and whatever it takes from now on never reaches {name}. Stop it first, if you can."
    );
    confirm(global, &doubt).await?;
    let mut follower = Follower::start(target, wait).await;
    let patch = json!({"spec": {"bootstrap": {"restore": {"follow": false}}}});
    let asked = target.kube.patch(cluster, patch).await?;
    if !wait.wait {
        return output::result(global, &asked, format!("Asked for {name} to be promoted"));
    }
    let done = follower.until_running(async |_| Ok(true)).await?;
    let restored = reported(&done).restored.unwrap_or_default();
    let line = format!(
        "{name} serves the data of {} up to revision {} ({})",
        restored.cluster_id, restored.revision, restored.time
    );
    output::result(global, &done, line)
}
