//! One row for each member that Kubernetes or etcd knows of.

use std::collections::BTreeSet;

use api::{ConditionType, EtcdMember, Id};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use plan::{PodView, Trouble};
use serde::Serialize;

use crate::etcd::Etcd;
use crate::target::Target;

const ROLES: [&str; 3] = ["leader", "follower", "learner"];

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub name: String,
    pub id: Option<Id>,
    /// leader, follower or learner. Empty if it is not known.
    pub role: &'static str,
    /// Ready, NotReady, NoQuorum, Unreachable, Down, Paused or External.
    pub state: &'static str,
    /// Why it is not Ready.
    pub trouble: Option<String>,
    pub node: Option<String>,
    pub restarts: Option<i32>,
    /// These three are the operator's last report if the member does not answer.
    pub version: String,
    pub db_size: i64,
    pub db_size_in_use: i64,
    /// What it has just said itself.
    pub etcd: Option<Answer>,
    /// Of the certificate that it has just shown.
    pub certificate_not_after: Option<Time>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub leader: Option<Id>,
    pub revision: i64,
    /// Reported from 3.6 on.
    pub quota: Option<i64>,
    pub raft_term: u64,
    pub raft_index: u64,
    pub raft_applied_index: u64,
    pub errors: Vec<String>,
}

pub async fn join(
    target: &Target<'_>,
    objects: &[EtcdMember],
    pods: &[Pod],
    etcd: &Etcd,
) -> Vec<Member> {
    let is_asked_for = |name: &String| target.global().pod.as_ref().is_none_or(|it| it == name);
    let names = objects
        .iter()
        .map(ResourceExt::name_any)
        .chain(pods.iter().map(ResourceExt::name_any));
    let mut all = Vec::new();
    for name in BTreeSet::from_iter(names.filter(is_asked_for)) {
        let object = objects.iter().find(|it| it.name_any() == name);
        let pod = pods.iter().find(|it| it.name_any() == name);
        all.push(member(name, object, pod, etcd));
    }
    let externals = target
        .cluster()
        .map(crate::target::reported)
        .unwrap_or_default()
        .external_members;
    all.extend(
        externals
            .into_iter()
            .filter(|_| target.pod.is_none())
            .map(|it| Member {
                id: Id::typed(&it.member_id),
                role: if it.is_voter { "follower" } else { "learner" },
                state: "External",
                trouble: (!it.healthy).then(|| {
                    format!(
                        "others run it at {}, and it does not answer the operator",
                        it.peer_url
                    )
                }),
                name: it.name,
                version: it.version,
                ..Member::default()
            }),
    );
    for entry in etcd.member_list(target).await.unwrap_or_default() {
        let url = entry.peer_urls().join(",");
        let is_it = |it: &&mut Member| match it.id {
            Some(id) => id.0 == entry.id(),
            None => it.name == entry.name() || url.contains(&format!("//{}.", it.name)),
        };
        let role = if entry.is_learner() {
            "learner"
        } else {
            "follower"
        };
        let mut leaders = etcd
            .links
            .iter()
            .filter_map(|it| Some(it.status.as_ref()?.leader()));
        let role = if leaders.any(|it| it == entry.id()) {
            "leader"
        } else {
            role
        };
        match all.iter_mut().find(is_it) {
            Some(known) => {
                known.id = Some(Id(entry.id()));
                if known.etcd.is_none() && role != "follower" {
                    known.role = role;
                }
            }
            None if target.pod.is_some() => {}
            None => all.push(Member {
                name: entry.name().into(),
                id: Some(Id(entry.id())),
                role,
                state: "External",
                trouble: Some(format!("etcd lists it at {url}, and it has no EtcdMember")),
                ..Member::default()
            }),
        }
    }
    all
}

fn member(name: String, object: Option<&EtcdMember>, pod: Option<&Pod>, etcd: &Etcd) -> Member {
    let (link, view) = (etcd.link(&name), pod.map(PodView::from));
    let status = link.and_then(|it| it.status.as_ref());
    let reported = object.and_then(|it| it.status.as_ref());
    let verdict = reported.and_then(|it| ConditionType::Ready.find(&it.conditions));
    let ailment = verdict
        .filter(|it| it.status != "True")
        .map(|it| it.message.replacen(&format!("{name} "), "it ", 1));
    let silence = link.and_then(|it| etcd.trouble(it));
    let is_ready = view
        .as_ref()
        .is_some_and(|it| it.is_ready() && !it.meta.is_deleting());
    let is_shut_out = link.is_some_and(|it| etcd.is_shut_out(it));
    let (state, trouble) = match link {
        None if object.is_some_and(|it| it.spec.dormant) => ("Paused", None),
        None => ("Down", ailment.or_else(|| Some(why_down(view.as_ref())))),
        Some(_) if is_shut_out && is_ready && ailment.is_none() => ("Ready", None),
        Some(_) if is_shut_out => ("NotReady", ailment.or(Some("its Pod is not Ready".into()))),
        Some(_) if status.is_none() => ("Unreachable", silence),
        Some(_) if silence.is_some() => ("NoQuorum", silence),
        Some(_) if status.is_some_and(|it| it.is_learner()) => {
            ("NotReady", Some("it is catching up".into()))
        }
        Some(_) if !is_ready => ("NotReady", ailment.or(Some("its Pod is not Ready".into()))),
        Some(_) if ailment.is_some() => ("NotReady", ailment),
        Some(_) => ("Ready", None),
    };
    let last = reported.cloned().unwrap_or_default();
    let containers = pod.and_then(|it| it.status.as_ref()?.container_statuses.as_ref());
    Member {
        id: link
            .and_then(|it| it.id())
            .map(Id)
            .or(reported.and_then(|it| Id::typed(&it.member_id))),
        role: match status {
            Some(status) if status.is_learner() => "learner",
            Some(_) if link.is_some_and(|it| it.leads()) => "leader",
            Some(_) => "follower",
            None if is_shut_out => ROLES
                .into_iter()
                .find(|it| *it == last.role)
                .unwrap_or_default(),
            None => "",
        },
        state,
        trouble,
        version: status.map_or(last.version, |it| it.version().into()),
        db_size: status.map_or(last.db_size, |it| it.db_size()),
        db_size_in_use: status.map_or(last.db_size_in_use, |it| it.raft_used_db_size()),
        node: view.and_then(|it| it.node),
        restarts: containers.map(|all| all.iter().map(|it| it.restart_count).sum()),
        etcd: status.map(|it| Answer {
            leader: (it.leader() != 0).then(|| Id(it.leader())),
            revision: it.header().map_or(0, |it| it.revision()),

            quota: Some(it.db_size_quota()).filter(|it| *it > 0),
            raft_term: it.raft_term(),
            raft_index: it.raft_index(),
            raft_applied_index: it.raft_applied_index(),
            errors: it.errors().iter().map(|it| it.trim().into()).collect(),
        }),
        certificate_not_after: link.and_then(|it| Some(Time(it.served.as_ref()?.not_after))),
        name,
    }
}

/// For when the operator has not said why.
fn why_down(pod: Option<&PodView>) -> String {
    let Some(pod) = pod else {
        return "it has no Pod".into();
    };
    match &pod.trouble {
        Some(Trouble::Crashed { .. }) => format!(
            "etcd has crashed; see: kubectl logs --previous {}",
            pod.meta.name
        ),
        Some(
            Trouble::Unschedulable(why)
            | Trouble::CannotStart(why)
            | Trouble::AgentFailed(why)
            | Trouble::Ended(why),
        ) => {
            format!("its Pod does not run: {why}")
        }
        None => "its Pod is starting".into(),
    }
}
