//! `plan`: runs the operator's planner on the live cluster under a new spec, in memory.

mod manifest;
mod mistakes;
mod observation;
mod trials;

use std::process::ExitCode;

use anyhow::Result;
use api::{EtcdCluster, Phase};
use forecast::{Outcome, Step};
use kube::ResourceExt;
use serde::Serialize;

pub use self::manifest::LAST_APPLIED;
use self::manifest::{Change, Manifest};
use crate::args::Plan;
use crate::kubernetes::Kubernetes;
use crate::output::{self, Page, Tone, row};
use crate::target::{message, phase, reported};

#[derive(Default, Serialize)]
struct Forecast {
    name: String,
    namespace: String,
    creates: bool,
    changes: Vec<Change>,
    steps: Vec<Step>,
    outcome: Outcome,
    message: String,
    notes: Vec<String>,
}

pub async fn run(kube: &Kubernetes, args: &Plan) -> Result<ExitCode> {
    let manifest = Manifest::read(&args.filename).await?;
    let mut all = Vec::new();
    for document in &manifest.clusters {
        all.push(foresee(kube, args, &manifest, document).await?);
    }
    output::show(&kube.global, &all, |page| {
        all.iter().fold(page, |page, it| it.render(page))
    })?;
    let is_stopped = |it: &Forecast| matches!(it.outcome, Outcome::Refused | Outcome::Blocked);
    Ok(ExitCode::from(u8::from(all.iter().any(is_stopped))))
}

async fn foresee(
    kube: &Kubernetes,
    args: &Plan,
    manifest: &Manifest,
    document: &serde_json::Value,
) -> Result<Forecast> {
    let (kube, name) = &manifest::place(kube, document)?;
    let live = kube.find::<EtcdCluster>(name).await?;
    let mut forecast = Forecast {
        name: name.clone(),
        namespace: kube.namespace.clone(),
        creates: live.is_none(),
        ..Forecast::default()
    };
    let admitted = match manifest::admit(kube, args, name, document, live.as_ref()).await? {
        Ok(admitted) => admitted,
        Err(refusal) => {
            (forecast.outcome, forecast.message) = (Outcome::Refused, refusal);
            return Ok(forecast);
        }
    };
    if let Some(live) = &live {
        forecast.changes = manifest::changes(live, &admitted);
        if !args.server_side && !live.annotations().contains_key(manifest::LAST_APPLIED) {
            forecast.notes.push("This cluster was not made by kubectl apply, so fields that the manifest leaves out stay. For Helm or a GitOps tool, pass --server-side --field-manager NAME.".into());
        }
        if !matches!(phase(live), Some(Phase::Running | Phase::Paused)) {
            forecast.notes.push(format!(
                "The cluster is not at rest, so the steps include what it needs anyway. It says: {}",
                message(&reported(live).conditions)
            ));
        }
    }
    if let Some(mistake) = mistakes::find(kube, &admitted, live.as_ref(), &mut forecast.notes).await
    {
        (forecast.outcome, forecast.message) = (Outcome::Blocked, mistake);
        return Ok(forecast);
    }
    let status = reported(&admitted);
    if admitted.spec.join().is_some() && status.cluster_id.is_empty() {
        forecast.outcome = Outcome::Waits;
        forecast.message = "only the operator dials the etcd of spec.bootstrap.join; it checks that etcd before it adds a learner".into();
        return Ok(forecast);
    }
    if !status.external_members.is_empty() {
        forecast.notes.push(
            "The members that others run are taken to stay as the operator last saw them.".into(),
        );
    }
    let mut seen = observation::at(kube, admitted, &mut forecast.notes).await?;
    manifest.add_secrets(&mut seen);
    let existing = Vec::from_iter(seen.objects.pods.iter().map(|it| it.meta.name.clone()));
    let mut run = forecast::run(seen);
    if let Some((index, refusal)) =
        trials::first_refusal(kube, &run.trials, &existing, &mut forecast.notes).await
    {
        run.steps.truncate(index);
        (run.outcome, run.message) = (Outcome::Blocked, run.names.hide(&refusal));
    }
    (forecast.steps, forecast.outcome, forecast.message) = (run.steps, run.outcome, run.message);
    Ok(forecast)
}

impl Forecast {
    fn render(&self, mut page: Page) -> Page {
        page.gap();
        let new = if self.creates { " (new)" } else { "" };
        page.line(Tone::Bold.on(format!("EtcdCluster {}/{}{new}", self.namespace, self.name)));
        let changes = self
            .changes
            .iter()
            .map(|it| row![&it.field, it.to_string()]);
        page.section("Changes", changes.collect());
        let steps = self.steps.iter().zip(1..).map(|(step, number)| {
            let tone = if step.pauses {
                Tone::Warning
            } else {
                Tone::Plain
            };
            row![format!("{number}."), tone.on(&step.text)]
        });
        page.section("Steps", steps.collect());
        page.section("Notes", self.notes.iter().map(|it| row![it]).collect());
        page.gap();
        let message = &self.message;
        page.line(match self.outcome {
            Outcome::Done if self.steps.is_empty() => {
                Tone::Good.on(format!("No member is touched. {message}"))
            }
            Outcome::Done => Tone::Good.on(message),
            Outcome::Refused => Tone::Bad.on(format!("Refused: {message}")),
            Outcome::Blocked => Tone::Bad.on(format!("Blocked: {message}")),
            Outcome::Waits => {
                Tone::Warning.on(format!("It can be foreseen only this far: {message}"))
            }
        });
        page
    }
}
