//! Publishes Events. kube's recorder would merge those that differ only in their note, and here
//! the note names the member.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::PostParams;
use observe::bounded;

use crate::Context;

const MAX_NOTE_BYTES: usize = 1024;

/// Best effort: a lost Event never fails a step.
pub async fn publish(context: &Context, regarding: ObjectReference, event: &plan::Event) {
    let reason: &str = event.reason.into();
    match event.warning {
        true => tracing::warn!(reason, "{}", event.note),
        false => tracing::info!(reason, "{}", event.note),
    }
    let api = Api::namespaced(
        context.client.clone(),
        regarding.namespace.as_deref().unwrap_or_default(),
    );
    let event = Event {
        metadata: ObjectMeta {
            generate_name: regarding.name.as_ref().map(|name| format!("{name}-")),
            ..ObjectMeta::default()
        },
        type_: Some(if event.warning { "Warning" } else { "Normal" }.into()),
        reason: Some(reason.into()),
        action: Some("Reconcile".into()),
        note: Some(event.note[..event.note.floor_char_boundary(MAX_NOTE_BYTES)].into()),
        event_time: Some(MicroTime(Timestamp::now())),
        regarding: Some(regarding),
        reporting_controller: Some("etcd-operator".into()),
        reporting_instance: Some(context.identity.clone()),
        ..Event::default()
    };
    if let Err(error) = bounded(api.create(&PostParams::default(), &event)).await {
        tracing::debug!(%error, "cannot publish an Event");
    }
}
