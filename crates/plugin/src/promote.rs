//! `promote`: ends a standby's following, so that it serves.

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::args::Wait;
use crate::follow::Follower;
use crate::output::{self, relative};
use crate::target::{Target, message, reported};
use crate::terminal::confirm;

/// The log of a source that runs writes at least every five minutes.
const SILENCE_SECONDS: i64 = 330;

pub async fn run(target: &Target<'_>, wait: &Wait) -> Result<()> {
    let (cluster, name, global) = (target.active()?, &target.name, target.global());
    let (status, now) = (reported(cluster), Timestamp::now());
    let follows = cluster.spec.restore().is_some_and(|it| it.follow);
    ensure!(
        follows && status.cluster_id.is_empty(),
        "{name} is no standby, or has been promoted already"
    );
    let is_following =
        status.conditions.first().and_then(api::Reason::of) == Some(api::Reason::Following);
    let doubt = match status.standby.and_then(|it| it.time) {
        Some(time) if now.duration_since(time.0).as_secs() < SILENCE_SECONDS => Some(format!(
            "The source wrote to its backups {}, and may still be serving.\nWhatever it takes from now on never reaches {name}. Stop it first, if you can.",
            relative(time.0, now)
        )),
        _ if !is_following => Some(format!(
            "{name} cannot tell whether its source still writes: {}",
            message(&status.conditions)
        )),
        _ => None,
    };
    if let Some(doubt) = doubt {
        confirm(global, &doubt).await?;
    }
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
