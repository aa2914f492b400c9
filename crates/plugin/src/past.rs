//! `history` and `diff`: what the backups say about some keys.

use anyhow::{Result, ensure};
use api::{EtcdMember, Restore, RestoreTarget};
use backup::past::{Diff, Fate, KeyLog, Line, What};
use k8s_openapi::jiff::Timestamp;

use crate::args::past::{self, Then};
use crate::output::{self, Cell, Tone, or_blank, row};
use crate::reader::Reader;
use crate::recovery::earlier_history;
use crate::target::{Target, reported};

/// The point that the flags name, in the history that has it.
pub fn point(target: &Target<'_>, then: &Then) -> Result<Restore> {
    let mut point = RestoreTarget {
        time: or_blank(then.time),
        revision: then.revision,
        cluster_id: or_blank(then.cluster_id),
    };
    let status = reported(target.cluster()?);
    let ranges = status.backup.unwrap_or_default().recoverable;
    if let Some(earlier) = earlier_history(&ranges, &status.cluster_id, &point) {
        point.cluster_id = earlier;
    }
    own_backups(target, point)
}

fn own_backups(target: &Target<'_>, point: RestoreTarget) -> Result<Restore> {
    ensure!(
        target.cluster()?.spec.backup.is_some(),
        "{} has no spec.backup, so nothing knows its past",
        target.name
    );
    Ok(Restore {
        target: point,
        ..Restore::default()
    })
}

pub async fn history(target: &Target<'_>, args: &past::History) -> Result<()> {
    let (cluster, image) = (target.cluster()?, args.reading.agent.agent_image.as_deref());
    let whose = RestoreTarget {
        cluster_id: or_blank(args.cluster_id),
        ..RestoreTarget::default()
    };
    let from = own_backups(target, whose)?.of_own(cluster, &reported(cluster).cluster_id);
    let mut command = vec![
        "key-log".into(),
        format!(
            "--key={}",
            or_blank(args.key.as_ref().or(args.prefix.as_ref()))
        ),
        format!("--since={}", args.since),
        format!("--limit={}", args.reading.limit),
    ];
    command.extend(args.prefix.as_ref().map(|_| "--prefix".into()));
    command.extend(args.values.then(|| "--values".into()));
    let log: KeyLog = Reader::start(target.kube, Some(cluster), None, &from, image)
        .await?
        .ask(&command)
        .await?;
    output::show(target.global(), &log, |mut page| {
        if log.left_out > 0 {
            page.line(format!(
                "{} earlier lines are left out; raise --limit, or narrow the prefix",
                log.left_out
            ));
        }
        let headings = if args.values {
            "TIME,REVISION,WHAT,KEY,VALUE"
        } else {
            "TIME,REVISION,WHAT,KEY"
        };
        match log.lines.is_empty() {
            true => page.line(format!(
                "The change log has no such change since {:.0}, up to revision {}.",
                args.since, log.to_revision
            )),
            false => page.table(headings, log.lines.iter().map(line).collect()),
        }
        if let Some(last) = log.lines.iter().rfind(|it| it.what == What::Delete) {
            page.gap();
            page.line(format!(
                "The state before the last delete is --revision {}, for diff and undo.",
                last.revision - 1
            ));
        }
        page
    })
}

fn line(line: &Line) -> Vec<Cell> {
    let time = Timestamp::from_millisecond(line.time as i64).unwrap_or_default();
    let revisions = match line.last_revision == line.revision {
        true => line.revision.to_string(),
        false => format!("{}-{}", line.revision, line.last_revision),
    };
    let (what, key) = match (line.what, line.count) {
        (What::Put, _) => (Tone::Plain.on("put"), line.key.clone()),
        (What::Delete, 1) => (Tone::Bad.on("delete"), line.key.clone()),
        (What::Delete, count) => (
            Tone::Bad.on(format!("delete {count} keys")),
            format!("{}...", line.key),
        ),
        (What::Gap, _) => (Tone::Warning.on("not in the log"), String::new()),
    };
    let mut cells = row![format!("{time:.3}"), revisions, what, key];
    cells.extend(line.value.clone().map(Cell::from));
    cells
}

pub async fn diff(target: &Target<'_>, args: &past::Diff) -> Result<()> {
    let (cluster, image) = (target.cluster()?, args.reading.agent.agent_image.as_deref());
    let from = point(target, &args.then)?.of_own(cluster, &reported(cluster).cluster_id);
    let access = plan::snapshot::access(cluster, &target.children::<EtcdMember>().await?);
    ensure!(
        !access.endpoints.is_empty(),
        "{} has no ready member to compare with; see: {}",
        target.name,
        target.command("status")
    );
    let command = [
        "diff".into(),
        format!("--prefix={}", args.then.prefix),
        format!("--limit={}", args.reading.limit),
    ];
    let diff: Diff = Reader::start(target.kube, Some(cluster), Some(&access), &from, image)
        .await?
        .ask(&command)
        .await?;
    output::show(target.global(), &diff, |mut page| {
        let rows = diff.keys.iter().map(|it| {
            let fate = match it.fate {
                Fate::Deleted => Tone::Bad.on("deleted"),
                Fate::Changed => Tone::Warning.on("changed"),
                Fate::Added => Tone::Good.on("added"),
            };
            row![fate, it.key.clone()]
        });
        page.rows("", rows.collect());
        let Diff {
            deleted,
            changed,
            added,
            source_revision,
            source_time,
            revision,
            keys,
        } = &diff;
        if keys.len() < deleted + changed + added {
            page.line("and more; raise --limit, or narrow the prefix");
        }
        page.line(format!("From revision {source_revision} ({source_time}) to {revision}: {deleted} deleted, {changed} changed, {added} added"));
        page
    })
}
