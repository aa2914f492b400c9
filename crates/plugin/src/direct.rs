//! Commands that go straight to etcd. None of them takes a member out of service.

use anyhow::{Context, Result};
use api::Id;
use etcd_client::{AlarmAction, AlarmOptions, AlarmType, CompactionOptions};
use serde::Serialize;
use serde_json::json;

use crate::etcd::{Etcd, within};
use crate::output::{self, row};
use crate::target::Target;
use crate::terminal::{confirm, tell};

const CALL_SECONDS: u64 = 10;
const COMPACT_SECONDS: u64 = 30 * 60;

pub async fn members(target: &Target<'_>) -> Result<()> {
    let etcd = Etcd::of(target).await?;
    let (member_list, link) = (etcd.member_list(target).await?, etcd.best(target)?);
    if link.member_list.is_none() {
        tell(format!(
            "warning: this list is {}'s own, and may be out of date",
            link.name
        ));
    }
    let leader = link.status.as_ref().map(|it| it.leader());
    let role = |member: &membership::Member| match member.is_learner() {
        true => "learner",
        false if Some(member.id()) == leader => "leader",
        false => "follower",
    };
    let value = Vec::from_iter(member_list.iter().map(|it| {
        json!({"id": Id(it.id()), "name": it.name(), "role": role(it), "peerURLs": it.peer_urls(), "clientURLs": it.client_urls()})
    }));
    output::show(target.global(), &value, |mut page| {
        let rows = member_list.iter().map(|it| {
            row![
                Id(it.id()).to_string(),
                it.name(),
                role(it),
                it.peer_urls().join(","),
                it.client_urls().join(",")
            ]
        });
        page.table("ID,NAME,ROLE,PEER URLS,CLIENT URLS", rows.collect());
        page
    })
}

pub async fn compact(target: &Target<'_>) -> Result<()> {
    let etcd = Etcd::of(target).await?;
    let link = etcd.best(target)?;
    let failure = || format!("cannot compact {}", target.name);
    let status = link.connection()?.status().await.with_context(failure)?;
    let revision = status.header().map_or(0, |it| it.revision());
    let stakes = format!(
        "This discards the history of {} before revision {revision}. Watches that are behind it fail.",
        target.name
    );
    confirm(target.global(), &stakes).await?;
    // A token may have lapsed while the question was open.
    let etcd = Etcd::of(target).await?;
    let mut client = etcd.best(target)?.connection()?.client();
    tell("Compacting");
    let physical = CompactionOptions::new().with_physical();
    let call = async {
        match client.compact(revision, Some(physical)).await {
            Err(error) if membership::is_compacted(&error) => Ok(()),
            result => result.map(drop),
        }
    };
    within(COMPACT_SECONDS, call).await.with_context(failure)?;
    let line = format!(
        "Compacted to revision {revision}. To give the space back: {}",
        target.command("defrag")
    );
    output::result(target.global(), &json!({"revision": revision}), line)
}

#[derive(Serialize)]
struct Alarm {
    #[serde(rename = "memberID")]
    id: Id,
    member: String,
    alarm: &'static str,
    #[serde(skip)]
    kind: AlarmType,
}

async fn alarms(target: &Target<'_>, etcd: &Etcd) -> Result<Vec<Alarm>> {
    let mut client = etcd.best(target)?.connection()?.client();
    let list = within(
        CALL_SECONDS,
        client.alarm(AlarmAction::Get, AlarmType::None, None),
    )
    .await;
    let list = list.with_context(|| {
        format!(
            "cannot list the alarms of {}, which takes a quorum",
            target.name
        )
    })?;
    let member_list = etcd.member_list(target).await.unwrap_or_default();
    let each = list.alarms().iter().map(|it| Alarm {
        id: Id(it.member_id()),
        member: output::or_blank(
            member_list
                .iter()
                .find(|member| member.id() == it.member_id())
                .map(|it| it.name()),
        ),
        alarm: it.alarm().as_str_name(),
        kind: it.alarm(),
    });
    Ok(each.collect())
}

fn show_alarms(target: &Target, alarms: &[Alarm], heading: &str) -> Result<()> {
    output::show(target.global(), &alarms, |mut page| {
        let rows = alarms
            .iter()
            .map(|it| row![it.id.to_string(), &it.member, it.alarm]);
        match alarms.is_empty() {
            true => page.line(format!("{} has no alarms", target.name)),
            false => page.table(&format!("ID,MEMBER,{heading}"), rows.collect()),
        }
        page
    })
}

pub async fn list_alarms(target: &Target<'_>) -> Result<()> {
    let etcd = Etcd::of(target).await?;
    show_alarms(target, &alarms(target, &etcd).await?, "ALARM")
}

pub async fn disarm(target: &Target<'_>) -> Result<()> {
    let etcd = Etcd::of(target).await?;
    let alarms = alarms(target, &etcd).await?;
    if alarms.iter().any(|it| it.kind == AlarmType::Corrupt) {
        let stakes = "A CORRUPT alarm keeps clients from data that may be wrong. The operator disarms it once the members agree.";
        confirm(target.global(), stakes).await?;
    }
    let mut client = etcd.best(target)?.connection()?.client();
    for alarm in &alarms {
        let mut options = AlarmOptions::new();
        options.with_member(alarm.id.0);
        let call = client.alarm(AlarmAction::Deactivate, alarm.kind, Some(options));
        let failure = || format!("cannot disarm the {} alarm of {}", alarm.alarm, alarm.id);
        within(CALL_SECONDS, call).await.with_context(failure)?;
    }
    show_alarms(target, &alarms, "DISARMED")
}
