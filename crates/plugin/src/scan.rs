//! `backups --scan` and `backups --from`: what a store itself says that it can give back.

use anyhow::{Context, Result};
use api::{EtcdCluster, Location, RecoverableRange, Restore};
use backup::{HistorySurvey, Survey};

use crate::args::{Agent, Backups};
use crate::kubernetes::Kubernetes;
use crate::location;
use crate::output::{self, Cell, Page, Tone, or_blank, row, size};
use crate::reader::Reader;
use crate::target::Target;

const SNAPSHOTS_SHOWN: usize = 20;

pub async fn run(kube: &Kubernetes, args: &Backups) -> Result<()> {
    let named = args.named.cluster.as_deref();
    let target = match args.from {
        Some(_) => Target::find_if_any(kube, named).await?,
        None => Some(Target::find(kube, named).await?),
    };
    let cluster = target.as_ref().map(Target::cluster).transpose()?;
    let backup = cluster.and_then(|it| it.spec.backup.as_ref());
    let source = match (&args.from, &target) {
        (Some(url), _) => Some(location::parse(url, &args.store, backup)?),
        (None, target) => backup
            .zip(target.as_ref())
            .map(|(it, target)| it.folder(&kube.namespace, &target.name)),
    };
    let source = source.context("the cluster has no spec.backup; name a folder with --from")?;
    let survey = survey(kube, cluster, source, &args.agent).await?;
    output::show(&kube.global, &survey, |mut page| {
        if survey.histories.is_empty() {
            page.line(format!("There is no backup in {}.", survey.uri));
        }
        survey
            .histories
            .iter()
            .for_each(|it| describe(&mut page, it));
        page
    })
}

pub async fn survey(
    kube: &Kubernetes,
    cluster: Option<&EtcdCluster>,
    source: Location,
    agent: &Agent,
) -> Result<Survey> {
    let from = Restore {
        source: Some(source),
        ..Restore::default()
    };
    let reader = Reader::start(kube, cluster, None, &from, agent.agent_image.as_deref()).await?;
    reader.ask(&["survey".into()]).await
}

pub fn ranges(history: &HistorySurvey) -> impl Iterator<Item = RecoverableRange> {
    history.ranges.iter().cloned().map(plan::snapshot::range)
}

fn describe(page: &mut Page, history: &HistorySurvey) {
    let origin = history
        .ancestors
        .first()
        .map(|it| format!(", restored from {it}"));
    let id = history
        .cluster_id
        .map_or("unknown".into(), |it| it.to_string());
    page.gap();
    page.line(format!("Cluster ID {id}{}", or_blank(origin)));
    page.rows(
        "  ",
        ranges(history)
            .map(|it| row!["Restores to", in_words(&it)])
            .collect(),
    );
    for trouble in &history.troubles {
        page.line(Tone::Bad.on(format!("  {trouble}")));
    }
    let hidden = history.snapshots.len().saturating_sub(SNAPSHOTS_SHOWN);
    let rows = history.snapshots[hidden..].iter().map(|it| -> Vec<Cell> {
        row![
            it.time.clone(),
            it.revision.to_string(),
            it.etcd_version.clone(),
            size(it.size_bytes as i64),
            it.uri.clone()
        ]
    });
    page.gap();
    page.table("TAKEN,REVISION,VERSION,SIZE,FILE", rows.collect());
    if hidden > 0 {
        page.line(format!(
            "and {hidden} earlier snapshots, which -o json lists"
        ));
    }
}

pub fn in_words(range: &RecoverableRange) -> String {
    let RecoverableRange {
        from,
        to,
        from_revision,
        to_revision,
        ..
    } = range;
    let points = if range.continuous {
        "any revision"
    } else {
        "any snapshot"
    };
    format!("{points} from {from_revision} to {to_revision} ({from} to {to})")
}
