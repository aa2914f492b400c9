//! The loop of one EtcdSnapshot, until it is finished.

use std::time::Instant;

use api::EtcdSnapshot;
use k8s_openapi::api::batch::v1::Job;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use observe::{Key, bounded};
use plan::Next;
use serde_json::json;

use crate::pace::{Pace, Pass};
use crate::workers::Bell;
use crate::{Context, events};

#[tracing::instrument(name = "snapshot", skip_all, fields(name = %key))]
pub async fn work(context: &Context, key: Key, bell: &mut Bell) {
    let mut failure = None;
    let mut pace = Pace::default();
    loop {
        let began = Instant::now();
        let watchdog = context.health.begin_pass();
        let pass = pass(context, &key, &mut failure)
            .await
            .unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot work on the snapshot");
                Pass::Failed
            });
        drop(watchdog);
        context.metrics.count("EtcdSnapshot", pass, began.elapsed());
        if !pace.wait(pass, bell).await {
            return;
        }
    }
}

async fn pass(
    context: &Context,
    key: &Key,
    failure: &mut Option<String>,
) -> Result<Pass, observe::Error> {
    let Some(seen) = observe::snapshot(
        &context.client,
        &context.images,
        &context.site,
        key,
        failure.clone(),
    )
    .await?
    else {
        return Ok(Pass::Idle(Next::OnChange));
    };
    let plan = plan::snapshot::plan(&seen);
    if !context.leadership.is_held() {
        return Ok(Pass::Failed);
    }
    if let Some(status) = &plan.status {
        let api: Api<EtcdSnapshot> = Api::namespaced(context.client.clone(), &key.namespace);
        let precondition = json!({"resourceVersion": seen.snapshot.metadata.resource_version});
        let patch = Patch::Merge(json!({"metadata": precondition, "status": status}));
        bounded(api.patch_status(&key.name, &PatchParams::default(), &patch)).await?;
    }
    if let Some(event) = &plan.event {
        events::publish(context, seen.snapshot.object_ref(&()), event).await;
    }
    let api: Api<Job> = Api::namespaced(context.client.clone(), &key.namespace);
    if let Some(job) = seen.job.as_ref().filter(|_| plan.delete_job) {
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
    let Some(job) = &plan.job else {
        return Ok(Pass::Idle(plan.next));
    };
    let created = bounded(api.create(&PostParams::default(), job)).await;
    *failure = created
        .err()
        .map(|error| format!("cannot create the Job: {}", error.words()));
    Ok(if failure.is_some() {
        Pass::Failed
    } else {
        Pass::Acted
    })
}
