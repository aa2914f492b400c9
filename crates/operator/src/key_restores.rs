//! The loop of one EtcdKeyRestore, until it is finished.

use api::EtcdKeyRestore;
use kube::api::{Patch, PatchParams};
use kube::{Api, Resource};
use observe::{Key, bounded};
use plan::Next;
use serde_json::json;

use crate::pace::Pass;
use crate::tasks::{self, Outcome};
use crate::workers::Bell;
use crate::{Context, events};

#[tracing::instrument(name = "key_restore", skip_all, fields(name = %key))]
pub async fn work(context: &Context, key: Key, bell: &mut Bell) {
    tasks::repeat(context, "EtcdKeyRestore", bell, |failure| {
        pass(context, &key, failure)
    })
    .await;
}

async fn pass(context: &Context, key: &Key, failure: Option<String>) -> Outcome {
    let Context {
        client,
        images,
        site,
        ..
    } = context;
    let Some(seen) = observe::key_restore(client, images, site, key, failure).await? else {
        return Ok((None, Pass::Idle(Next::OnChange)));
    };
    let plan = plan::key_restore::plan(&seen);
    if !context.leadership.is_held() {
        return Ok((None, Pass::Failed));
    }
    let api: Api<EtcdKeyRestore> = Api::namespaced(client.clone(), &key.namespace);
    let mut version = seen.object.metadata.resource_version.clone();
    if let Some(record) = &plan.record {
        let metadata = json!({"resourceVersion": version, "annotations": {api::names::RECORD_ANNOTATION: record}});
        let patch = Patch::Merge(json!({"metadata": metadata}));
        let recorded = bounded(api.patch(&key.name, &PatchParams::default(), &patch)).await?;
        version = recorded.metadata.resource_version;
    }
    if let Some(status) = &plan.status {
        let patch =
            Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": status}));
        bounded(api.patch_status(&key.name, &PatchParams::default(), &patch)).await?;
    }
    if let Some(event) = &plan.event {
        events::publish(context, seen.object.object_ref(&()), event).await;
    }
    let old = seen.job.as_ref().filter(|_| plan.delete_job);
    tasks::replace_job(context, &key.namespace, old, plan.job.as_ref(), plan.next).await
}
