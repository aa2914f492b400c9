//! The loop of one EtcdSnapshot, until it is finished.

use api::EtcdSnapshot;
use kube::api::{Patch, PatchParams};
use kube::{Api, Resource};
use observe::{Key, bounded};
use plan::Next;
use serde_json::json;

use crate::pace::Pass;
use crate::tasks::{self, Outcome};
use crate::workers::Bell;
use crate::{Context, events};

#[tracing::instrument(name = "snapshot", skip_all, fields(name = %key))]
pub async fn work(context: &Context, key: Key, bell: &mut Bell) {
    tasks::repeat(context, "EtcdSnapshot", bell, |failure| {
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
    let Some(seen) = observe::snapshot(client, images, site, key, failure).await? else {
        return Ok((None, Pass::Idle(Next::OnChange)));
    };
    let plan = plan::snapshot::plan(&seen);
    if !context.leadership.is_held() {
        return Ok((None, Pass::Failed));
    }
    let api: Api<EtcdSnapshot> = Api::namespaced(client.clone(), &key.namespace);
    let version = &seen.snapshot.metadata.resource_version;
    if let Some(status) = &plan.status {
        let patch =
            Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": status}));
        bounded(api.patch_status(&key.name, &PatchParams::default(), &patch)).await?;
    }
    if let Some(event) = &plan.event {
        events::publish(context, seen.snapshot.object_ref(&()), event).await;
    }
    let old = seen.job.as_ref().filter(|_| plan.delete_job);
    tasks::replace_job(context, &key.namespace, old, plan.job.as_ref(), plan.next).await
}
