//! What the loops of EtcdSnapshots and EtcdKeyRestores share: each runs a Job, until it is finished.

use std::time::Instant;

use k8s_openapi::api::batch::v1::Job;
use kube::api::{DeleteParams, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use observe::bounded;
use plan::Next;

use crate::Context;
use crate::pace::{Pace, Pass};
use crate::workers::Bell;

/// Why the Job could not be created, for the next pass, and how this one went.
pub type Outcome = Result<(Option<String>, Pass), observe::Error>;

pub async fn repeat<F: Future<Output = Outcome>>(
    context: &Context,
    kind: &'static str,
    bell: &mut Bell,
    pass: impl Fn(Option<String>) -> F,
) {
    let (mut failure, mut pace) = (None, Pace::default());
    loop {
        let (began, watchdog) = (Instant::now(), context.health.begin_pass());
        let outcome;
        (failure, outcome) = pass(failure).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot work on the {kind}");
            (None, Pass::Failed)
        });
        drop(watchdog);
        context.metrics.count(kind, outcome, began.elapsed());
        if !pace.wait(outcome, bell).await {
            return;
        }
    }
}

pub async fn replace_job(
    context: &Context,
    namespace: &str,
    old: Option<&Job>,
    new: Option<&Job>,
    next: Next,
) -> Outcome {
    let api: Api<Job> = Api::namespaced(context.client.clone(), namespace);
    if let Some(job) = old {
        let only_it = Preconditions {
            uid: job.uid(),
            resource_version: None,
        };
        bounded(api.delete(
            &job.name_any(),
            &DeleteParams::background().preconditions(only_it),
        ))
        .await?;
    }
    let Some(job) = new else {
        return Ok((None, Pass::Idle(next)));
    };
    Ok(
        match bounded(api.create(&PostParams::default(), job)).await {
            Ok(_) => (None, Pass::Acted),
            Err(error) => (
                Some(format!("cannot create the Job: {}", error.words())),
                Pass::Failed,
            ),
        },
    )
}
