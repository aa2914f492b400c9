//! `status -A`: one line for each cluster, from what the operator reports. It dials no member.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use api::{ConditionType, EtcdCluster, EtcdMember, Reason};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::core::DeserializeGuard;
use kube::{Api, Resource, ResourceExt};
use serde::Serialize;

use crate::kubernetes::{Kubernetes, Object, call};
use crate::operator::Operator;
use crate::output::{self, Cell, Tone, known_size, or_blank, relative, row};
use crate::target::{phase, reported};
use crate::terminal::tell;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    namespace: String,
    name: String,
    /// Unknown while the operator has not reported on the current spec.
    phase: String,
    ready_members: i32,
    replicas: i32,
    running_version: String,
    asked_version: String,
    /// Of the largest member.
    db_size: i64,
    quota: i64,
    last_backup: Option<Time>,
    certificate_not_after: Option<Time>,
    /// The reasons of the conditions that want a look.
    attention: Vec<String>,
}

pub async fn run(kube: &Kubernetes) -> Result<()> {
    let (clusters, members, operator) = tokio::join!(
        list::<EtcdCluster>(kube),
        list::<EtcdMember>(kube),
        Operator::find(kube)
    );
    if operator.is_some_and(|it| !it.is_running()) {
        tell("warning: the operator is not running, so all this is as it last saw it");
    }
    let mut sizes = BTreeMap::new();
    for member in members?.into_iter().filter_map(|it| it.0.ok()) {
        let size = sizes
            .entry((member.metadata.namespace, Some(member.spec.cluster_name)))
            .or_default();
        *size = member.status.unwrap_or_default().db_size.max(*size);
    }
    let lines = Vec::from_iter(clusters?.iter().map(|it| {
        let key = (it.meta().namespace.clone(), it.meta().name.clone());
        let undecodable = |_| Line {
            phase: "Unknown".into(),
            attention: vec![Reason::Undecodable.to_string()],
            ..Line::default()
        };
        Line {
            namespace: it.namespace().unwrap_or_default(),
            name: it.name_any(),
            db_size: sizes.get(&key).copied().unwrap_or_default(),
            ..it.0.as_ref().map_or_else(undecodable, Line::of)
        }
    }));
    let now = Timestamp::now();
    output::show(&kube.global, &lines, |mut page| {
        match lines.is_empty() {
            true => page.line("There are no EtcdClusters."),
            false => page.table(
                "NAMESPACE,NAME,PHASE,READY,VERSION,SIZE,OF QUOTA,LAST BACKUP,CERTIFICATE ENDS,ATTENTION",
                lines.iter().map(|it| it.cells(now)).collect(),
            ),
        }
        page
    })
}

async fn list<K: Object>(kube: &Kubernetes) -> Result<Vec<DeserializeGuard<K>>> {
    let list = call(Api::all(kube.client.clone()).list(&ListParams::default())).await;
    Ok(list
        .with_context(|| format!("cannot list the {} of all namespaces", K::plural(&())))?
        .items)
}

fn wants_a_look(condition: &Condition) -> bool {
    match ConditionType::of(condition) {
        Some(ConditionType::Progressing) => Reason::of(condition) == Some(Reason::WaitingForWindow),
        Some(ConditionType::Degraded) => condition.status == "True",
        _ => condition.status == "False",
    }
}

impl Line {
    fn of(cluster: &EtcdCluster) -> Self {
        let (spec, status) = (&cluster.spec, reported(cluster));
        let ports = status
            .tls
            .into_iter()
            .flat_map(|it| [it.client, it.peer])
            .flatten();
        let mut attention = Vec::from_iter(
            status
                .conditions
                .into_iter()
                .filter(wants_a_look)
                .map(|it| it.reason),
        );
        attention.sort();
        attention.dedup();
        Self {
            phase: phase(cluster).map_or("Unknown".into(), |it| it.to_string()),
            ready_members: status.ready_members,
            replicas: spec.replicas,
            running_version: status.current_version,
            asked_version: spec.settings.version.trim_start_matches('v').into(),
            quota: plan::asked_quota(&spec.settings),
            last_backup: status.backup.and_then(|it| it.last_success_time),
            certificate_not_after: ports.filter_map(|it| it.not_after).min(),
            attention,
            ..Self::default()
        }
    }

    fn cells(&self, now: Timestamp) -> Vec<Cell> {
        let version = match self.running_version == self.asked_version {
            true => self.running_version.clone(),
            false => format!("{}->{}", self.running_version, self.asked_version),
        };
        let share = self
            .db_size
            .saturating_mul(100)
            .checked_div(self.quota)
            .filter(|_| self.db_size > 0);
        let time = |time: &Option<Time>| or_blank(time.as_ref().map(|it| relative(it.0, now)));
        row![
            &self.namespace,
            &self.name,
            Tone::of_phase(&self.phase).on(&self.phase),
            format!("{}/{}", self.ready_members, self.replicas),
            version,
            known_size(self.db_size),
            or_blank(share.map(|it| format!("{it}%"))),
            time(&self.last_backup),
            time(&self.certificate_not_after),
            Tone::Warning.on(self.attention.join(",")),
        ]
    }
}
