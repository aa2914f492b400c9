//! The status on one screen.

use api::{ConditionType, PortStatus, Reason, names};
use k8s_openapi::jiff::Timestamp;

use super::{Member, Status};
use crate::backups;
use crate::output::{Cell, Page, Tone, known_size, or_blank, relative, row, size};
use crate::target::message;

pub fn render(status: &Status, mut page: Page, now: Timestamp) -> Page {
    page.rows("", heading(status));
    page.gap();
    match status.members.is_empty() {
        true => page.line("There are no members."),
        false => page.table(
            "MEMBER,ID,ROLE,STATE,VERSION,SIZE,IN USE,TERM,APPLIED,RESTARTS,NODE",
            status.members.iter().map(member).collect(),
        ),
    }
    page.section("Needs attention", attention(status));
    page.section("Under way", activity(status));
    page.section("Certificates", certificates(status, now));
    let backups = status
        .cluster
        .iter()
        .flat_map(|it| backups::summary(it, now));
    page.section("Backups", backups.collect());
    let events = status.events.iter().map(|it| {
        let tone = if it.warning {
            Tone::Warning
        } else {
            Tone::Plain
        };
        row![relative(it.time.0, now), tone.on(&it.message)]
    });
    page.section("Events", events.collect());
    page
}

fn heading(status: &Status) -> Vec<Vec<Cell>> {
    let Status {
        name,
        namespace,
        reported,
        ..
    } = status;
    let mut rows = vec![row![
        "Cluster",
        Tone::Bold.on(format!("{namespace}/{name}"))
    ]];
    if let Some(cluster) = &status.cluster {
        let tone = Tone::of_phase(&reported.phase);
        let phase = if reported.phase.is_empty() {
            "Unknown"
        } else {
            &reported.phase
        };
        rows.push(row![
            "Phase",
            tone.on(format!("{phase}: {}", message(&reported.conditions)))
        ]);
        let spec = &cluster.spec;
        let mut asked = format!("replicas {}, etcd {}", spec.replicas, spec.settings.version);
        asked += &format!(", storage {}", spec.settings.storage.size.0);
        rows.push(row!["Spec", asked]);
        let url = format!(
            "http://{}.{namespace}.svc:{}",
            names::client_service(name),
            names::CLIENT_PORT
        );
        let mut clients = names::with_tls(url, spec.client_tls().is_some());
        if spec
            .client_tls()
            .is_some_and(|it| it.requires_certificates())
        {
            clients += ", client certificates required";
        }
        if spec.serves_both() {
            clients += ", plaintext allowed too";
        }
        if reported.auth_enabled {
            clients += ", auth on";
        }
        rows.push(row!["Clients", clients]);
    }
    let answers = || status.members.iter().filter_map(|it| it.etcd.as_ref());
    let mut facts = vec![match status.quorum {
        Some(true) => "has quorum".to_owned(),
        Some(false) => "has no quorum".into(),
        None if answers().next().is_some() => "no quorum seen from here".into(),
        None => "gave no answer".into(),
    }];
    facts.extend(
        answers()
            .map(|it| it.revision)
            .max()
            .map(|it| format!("revision {it}")),
    );
    facts.extend(
        answers()
            .find_map(|it| it.quota)
            .map(|it| format!("quota {}", size(it))),
    );
    facts.extend(
        Some(&reported.cluster_id)
            .filter(|it| !it.is_empty())
            .map(|it| format!("cluster ID {it}")),
    );
    let tone = if status.quorum == Some(false) {
        Tone::Bad
    } else {
        Tone::Plain
    };
    rows.push(row!["etcd", tone.on(facts.join(", "))]);
    rows.extend(status.operator.as_ref().map(|it| {
        let (tone, state) = if it.running {
            (Tone::Plain, "running")
        } else {
            (Tone::Bad, "not running")
        };
        row![
            "Operator",
            tone.on(format!("{state} ({}, {})", it.deployment, it.image))
        ]
    }));
    rows
}

fn member(member: &Member) -> Vec<Cell> {
    let etcd = member.etcd.as_ref();
    let tone = match member.state {
        "Ready" => Tone::Good,
        "Down" | "NoQuorum" | "Unreachable" => Tone::Bad,
        _ => Tone::Warning,
    };
    row![
        &member.name,
        or_blank(member.id),
        member.role,
        tone.on(member.state),
        &member.version,
        known_size(member.db_size),
        known_size(member.db_size_in_use),
        or_blank(etcd.map(|it| it.raft_term)),
        or_blank(etcd.map(|it| it.raft_applied_index)),
        or_blank(member.restarts),
        or_blank(member.node.as_ref()),
    ]
}

fn attention(status: &Status) -> Vec<Vec<Cell>> {
    let mut rows = Vec::from_iter(
        status
            .warnings
            .iter()
            .map(|it| row!["Warning", Tone::Warning.on(it)]),
    );
    for member in &status.members {
        let name = Some(member.name.clone()).filter(|it| !it.is_empty());
        let name = name.unwrap_or_else(|| or_blank(member.id));
        let errors = member.etcd.iter().flat_map(|it| &it.errors);
        rows.extend(
            member
                .trouble
                .iter()
                .chain(errors)
                .map(|it| row![&name, it]),
        );
    }
    let conditions = &status.reported.conditions;
    let shown = message(conditions);
    for it in conditions.iter().filter(|it| it.message != shown) {
        let is_bad = match ConditionType::of(it) {
            // The phase, the activity and the backups show these.
            Some(
                ConditionType::Ready | ConditionType::Progressing | ConditionType::BackupHealthy,
            ) => false,
            Some(ConditionType::Degraded | ConditionType::DataTakenUp) => it.status == "True",
            _ if Reason::of(it) == Some(Reason::CertificateIncomplete) => true,
            _ => it.status == "False",
        };
        rows.extend(is_bad.then(|| row![Tone::Warning.on(&it.reason), &it.message]));
    }
    if !status.kept_volumes.is_empty() {
        let volumes = status.kept_volumes.join(", ");
        rows.push(row![
            "Kept volumes",
            format!("{volumes}: delete them once you no longer need their data")
        ]);
    }
    rows
}

fn activity(status: &Status) -> Vec<Vec<Cell>> {
    let conditions = &status.reported.conditions;
    let progress = ConditionType::Progressing.find(conditions);
    let progress = progress.filter(|it| {
        Reason::of(it) != Some(Reason::Reconciled) && it.message != message(conditions)
    });
    let all = progress
        .map(|it| &it.message)
        .into_iter()
        .chain(&status.activity);
    all.map(|it| row![it]).collect()
}

fn certificates(status: &Status, now: Timestamp) -> Vec<Vec<Cell>> {
    let tls = status.reported.tls.clone().unwrap_or_default();
    let shown = status
        .members
        .iter()
        .filter_map(|it| Some(it.certificate_not_after.as_ref()?.0))
        .min();
    let port = |name: &str, port: Option<PortStatus>, shown: Option<Timestamp>| {
        let port = port.or(shown.map(|_| PortStatus::default()))?;
        let end = shown.or(port.not_after.map(|it| it.0));
        let has_expired = end.is_some_and(|it| it < now);
        let (tone, verb) = if has_expired {
            (Tone::Bad, "expired")
        } else {
            (Tone::Plain, "expires")
        };
        let mut facts = vec![end.map_or("not served yet".into(), |it| {
            format!("{verb} {}", relative(it, now))
        })];
        facts.extend(port.authorities.iter().map(|it| {
            let retired = if it.retired { "retired " } else { "" };
            let end = or_blank(it.not_after.as_ref().map(|it| relative(it.0, now)));
            format!("{retired}CA {} ends {end}", it.subject)
        }));
        Some(row![name, tone.on(facts.join("; "))])
    };
    let rows = [
        port("Client", tls.client, shown),
        port("Peer", tls.peer, None),
    ];
    rows.into_iter().flatten().collect()
}
