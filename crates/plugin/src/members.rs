//! Commands about one member. Each is a request to the operator, and so passes its gate.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use api::{EtcdCluster, EtcdMember, Id, Medium, names};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use crate::args::Wait;
use crate::etcd::Etcd;
use crate::follow::{Follower, Progress};
use crate::output;
use crate::target::{Target, reported, voters};
use crate::terminal::{confirm, tell};

/// How long the status may take to show a new leader.
const REPORT_SECONDS: u64 = 20;

async fn member(target: &Target<'_>, name: &str) -> Result<EtcdMember> {
    let all: Vec<EtcdMember> = target.children().await?;
    let names = Vec::from_iter(all.iter().map(ResourceExt::name_any)).join(", ");
    let found = all.into_iter().find(|it| it.name_any() == name);
    found.with_context(|| format!("{} has no member {name}; name one of {names}", target.name))
}

pub async fn replace(target: &Target<'_>, name: &str, wait: &Wait) -> Result<()> {
    let (cluster, kube, global) = (target.active()?, target.kube, target.global());
    let old = member(target, name).await?;
    let lost = match cluster.spec.settings.storage.medium {
        Medium::Memory => "its Pod is deleted".into(),
        _ => format!("its volume {} is deleted", names::volume(name)),
    };
    let stakes = format!(
        "A new member of {} takes over from {name}, and then {lost}.",
        target.name
    );
    confirm(global, &stakes).await?;
    let mut follower = Follower::start(target, wait).await;
    kube.delete(&old).await?;
    if !wait.wait {
        return output::result(
            global,
            cluster,
            format!("Asked for the replacement of {name}"),
        );
    }
    // The EtcdMember comes back for as long as the member is in etcd, so its absence alone says
    // little.
    let is_gone = async |now: &EtcdCluster| {
        let members: Vec<EtcdMember> = target.children().await?;
        let pod = kube.find::<Pod>(name).await?;
        Ok(members.len() == now.spec.replicas as usize
            && members.iter().all(|it| it.name_any() != name)
            && pod.is_none_or(|it| it.metadata.deletion_timestamp.is_some()))
    };
    let done = follower.until_running(is_gone).await?;
    output::result(global, &done, format!("Replaced {name}"))
}

pub async fn leave(target: &Target<'_>, wait: &Wait) -> Result<()> {
    let name = target.global().pod.as_ref();
    let name = name.context("name the member that is to leave with --pod")?;
    explain_size(target)?;
    replace(target, name, wait).await
}

pub async fn remove(target: &Target<'_>, id: Id, wait: &Wait) -> Result<()> {
    let members: Vec<EtcdMember> = target.children().await?;
    let has_id =
        |it: &&EtcdMember| it.status.as_ref().and_then(|it| Id::typed(&it.member_id)) == Some(id);
    if let Some(member) = members.iter().find(has_id) {
        explain_size(target)?;
        return replace(target, &member.name_any(), wait).await;
    }
    let member_list = Etcd::of(target).await?.member_list(target).await?;
    ensure!(
        member_list.iter().any(|it| it.id() == id.0),
        "{} has no member {id}; see: {}",
        target.name,
        target.command("members")
    );
    ensure!(
        !target.cluster().is_ok_and(|it| it.spec.is_shared()),
        "others run member {id}; add that ID to spec.externalMembers.retire of {}, and the operator takes it out",
        target.name
    );
    bail!(
        "member {id} has no EtcdMember, so the operator cannot replace it; take it out with: {} -- member remove {id}",
        target.command("ctl")
    )
}

pub fn add(target: &Target, url: &str) -> Result<()> {
    let scale = scale(target, 1)?;
    bail!(
        "{url} was not added: the operator runs every member itself, and lets each join as a learner; add one with: {scale}"
    )
}

fn explain_size(target: &Target) -> Result<()> {
    let scale = scale(target, -1)?;
    tell(format!(
        "The cluster keeps its size. To shrink it instead: {scale}"
    ));
    Ok(())
}

fn scale(target: &Target, by: i32) -> Result<String> {
    let replicas = target.cluster()?.spec.replicas.saturating_add(by).max(0);
    let (flags, name) = (target.kube.flags(), &target.name);
    Ok(format!(
        "kubectl scale {flags} etcdcluster/{name} --replicas={replicas}"
    ))
}

/// As etcd says, since the status may be behind. None if it cannot be reached.
async fn leader(target: &Target<'_>) -> Option<String> {
    let pods = target.all_pods().await.unwrap_or_default();
    let links = Etcd::reach(target, &pods).await.map(|it| it.links);
    let live = links.unwrap_or_default().into_iter().find(|it| it.leads());
    live.map(|it| it.name)
}

pub async fn forfeit(target: &Target<'_>, wait: &Wait) -> Result<()> {
    let unknown = || {
        format!(
            "no member says that it leads; see: {}",
            target.command("status")
        )
    };
    match &target.global().pod {
        Some(pod) if *pod != leader(target).await.with_context(unknown)? => output::result(
            target.global(),
            target.cluster()?,
            format!("{pod} is not the leader"),
        ),
        _ => move_leader(target, None, wait).await,
    }
}

pub async fn move_leader(target: &Target<'_>, to: Option<&str>, wait: &Wait) -> Result<()> {
    let (cluster, kube, global) = (target.active()?, target.kube, target.global());
    let live = leader(target).await;
    let old = live.clone().unwrap_or(reported(cluster).leader);
    match to {
        Some(to) if live.as_deref() == Some(to) => {
            return output::result(global, cluster, format!("{to} leads already"));
        }
        Some(to) => _ = member(target, to).await?,
        None => ensure!(
            voters(cluster) > 1,
            "{} has only one member, so no other can lead",
            target.name
        ),
    }
    let mut follower = Follower::start(target, wait).await;
    let request = json!({names::MOVE_LEADER_ANNOTATION: to.unwrap_or_default()});
    let asked = kube
        .patch(cluster, json!({"metadata": {"annotations": request}}))
        .await?;
    if !wait.wait {
        return output::result(global, &asked, "Asked for leadership to be moved");
    }
    let mut answered = None;
    let done = follower.until(async |events| {
        let now: EtcdCluster = kube.get(&target.name).await?;
        if now
            .annotations()
            .contains_key(names::MOVE_LEADER_ANNOTATION)
        {
            return Ok(Progress::Waiting("waiting for the operator".into()));
        }
        let new = reported(&now).leader;
        let refusal = events
            .iter()
            .find(|it| it.reason.as_deref() == Some(api::Reason::LeaderNotMoved.into()));
        let is_late = answered
            .get_or_insert_with(Instant::now)
            .elapsed()
            .as_secs()
            >= REPORT_SECONDS;
        Ok(match refusal {
            Some(event) => Progress::Failed(event.message.clone().unwrap_or_default()),
            None if to.map_or(!new.is_empty() && new != old, |to| to == new) => Progress::Done(now),
            None if is_late => Progress::Failed(format!(
                "leadership was not moved; see: {}",
                target.command("status")
            )),
            None => Progress::Waiting(String::new()),
        })
    });
    let done = done.await?;
    output::result(global, &done, format!("{} leads", reported(&done).leader))
}
