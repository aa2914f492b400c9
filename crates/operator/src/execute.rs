//! Sends the planner's requests, and decides nothing.

use std::time::{Duration, Instant};

use api::{
    EtcdCluster, EtcdDefrag, EtcdDefragPolicy, EtcdMember, EtcdRecovery, EtcdSnapshot, EtcdUser,
};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::Timestamp;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, EvictParams, Patch, PatchParams, PostParams,
    Preconditions,
};
use kube::{Api, Resource};
use observe::{Observer, bounded, trials};
use plan::{
    Action, Call, Disruptive, Draft, Edit, Endpoint, Failure, Kind, Object, Request, Target,
};
use serde_json::json;

use crate::background::Background;
use crate::{Context, accounts, events, secrets};

/// A process that was frozen or starved must observe again before it acts.
const MAX_OBSERVATION_AGE: Duration = Duration::from_secs(20);
const FIELD_MANAGER: &str = "etcd-operator";

pub struct Executor<'a> {
    pub context: &'a Context,
    pub namespace: &'a str,
    /// What Events are about.
    pub cluster: Option<&'a EtcdCluster>,
    pub observer: &'a Observer,
    pub background: &'a Background,
}

enum Setback {
    /// The world has moved on since the observation. The next observation will show how.
    Outdated,
    Delayed(String),
    Refused(String),
}

impl Executor<'_> {
    pub async fn run(&self, chain: &[Request]) -> Option<Failure> {
        for request in chain {
            let (why, refused) = match self.send(request).await {
                Ok(()) => continue,
                Err(Setback::Outdated) => return None,
                Err(Setback::Delayed(why)) => (why, false),
                Err(Setback::Refused(why)) => (why, true),
            };
            let message = format!(
                "cannot {request}{}: {why}",
                if refused { "" } else { " yet" }
            );
            return Some(request.failure(message, refused));
        }
        None
    }

    /// A report is guarded by its object's version, and may be what says that reads are slow.
    fn check_freshness(&self, request: &Request) -> Result<(), Setback> {
        if !self.context.leadership.is_held() {
            return Err(Setback::Delayed(
                "the operator's lease has not been renewed".into(),
            ));
        }
        let Observer {
            began, asked_etcd, ..
        } = self.observer;
        let observed_at = if request.is_report() {
            asked_etcd
        } else {
            began
        };
        if observed_at.elapsed() > MAX_OBSERVATION_AGE {
            return Err(Setback::Delayed(format!(
                "what the operator read is over {MAX_OBSERVATION_AGE:?} old before it can act; check how fast the API server answers, and the operator's CPU"
            )));
        }
        Ok(())
    }

    async fn send(&self, request: &Request) -> Result<(), Setback> {
        self.check_freshness(request)?;
        tracing::debug!("{request}");
        match request {
            Request::Harmless(action) => self.act(action).await,
            Request::Disruptive(request) => self.disrupt(request).await,
        }
    }

    async fn disrupt(&self, request: &Disruptive) -> Result<(), Setback> {
        match request {
            Disruptive::Evict(pod) => {
                let params = EvictParams {
                    delete_options: Some(guarded(pod)),
                    post_options: PostParams::default(),
                };
                match call(self.pods().evict(&pod.name, &params)).await {
                    Err(Setback::Delayed(why))
                        if why.contains("more than one PodDisruptionBudget") =>
                    {
                        Err(self
                            .name_budgets(&pod.name)
                            .await
                            .unwrap_or(Setback::Delayed(why)))
                    }
                    result => result,
                }
            }
            Disruptive::DeletePod(pod) => call(self.pods().delete(&pod.name, &guarded(pod))).await,
            Disruptive::Remove { via, id, .. } => Ok(self.connection(via)?.remove(id.0).await?),
            Disruptive::Defragment { member, since } => {
                let connection = self.connection(&Endpoint::Pod(member.clone()))?.clone();
                self.background
                    .defragmenter
                    .start(member, *since, connection);
                Ok(())
            }
        }
    }

    async fn name_budgets(&self, pod: &str) -> Option<Setback> {
        let mut others = trials::budgets_over(&self.context.client, self.namespace, pod).await?;
        others.retain(|it| Some(it) != self.cluster.and_then(|it| it.metadata.name.as_ref()));
        Some(Setback::Refused(format!(
            "Kubernetes evicts no Pod that has two budgets; the operator keeps its own, so delete PodDisruptionBudget {}, or narrow its selector",
            others.join(" and ")
        )))
    }

    async fn act(&self, action: &Action) -> Result<(), Setback> {
        let post = PostParams {
            dry_run: false,
            field_manager: Some(FIELD_MANAGER.into()),
        };
        let patch = PatchParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PatchParams::default()
        };
        match action {
            Action::Create(object) => self.create(object, &post).await,
            Action::CheckPod(pod) => self.check(pod).await,
            Action::Edit(target, edits) => {
                let (api, name) = (self.api(target.kind), &target.name);
                let body = plan::patch::merge_patch(target, edits);
                match edits.as_slice() {
                    // A Pod's status takes labels and annotations too. Only a strategic patch
                    // leaves the other conditions alone.
                    [.., Edit::Seal(..)] => {
                        call(api.patch_status(name, &patch, &Patch::Strategic(body))).await
                    }
                    [edit] if edit.is_status() => {
                        call(api.patch_status(name, &patch, &Patch::Merge(body))).await
                    }
                    _ => call(api.patch(name, &patch, &Patch::Merge(body))).await,
                }
            }
            Action::DiscardPod(pod, why) => {
                call(self.pods().delete(&pod.name, &guarded(pod))).await?;
                tracing::info!("deleted Pod {}: {why}", pod.name);
                Ok(())
            }
            Action::Delete(target) => {
                call(self.api(target.kind).delete(&target.name, &guarded(target))).await
            }
            Action::ForceDelete(target) => {
                call(
                    self.api(target.kind)
                        .delete(&target.name, &guarded(target).grace_period(0)),
                )
                .await
            }
            Action::Etcd { via, call, .. } => self.tell_etcd(via, call).await,
            Action::Account { via, change } => {
                Ok(accounts::send(self.connection(via)?, change).await?)
            }
            Action::WriteSecret(target, draft) => {
                self.write_secret(target.as_ref(), draft, &post, &patch)
                    .await
            }
            Action::Announce(event) => {
                if let Some(cluster) = self.cluster {
                    events::publish(self.context, cluster.object_ref(&()), event).await;
                }
                Ok(())
            }
        }
    }

    fn connection(&self, member: &Endpoint) -> Result<&membership::Connection, Setback> {
        self.observer
            .probes
            .connection(member)
            .ok_or(Setback::Outdated)
    }

    fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.context.client.clone(), self.namespace)
    }

    fn api(&self, kind: Kind) -> Api<DynamicObject> {
        let resource = match kind {
            Kind::EtcdCluster => ApiResource::erase::<EtcdCluster>(&()),
            Kind::EtcdMember => ApiResource::erase::<EtcdMember>(&()),
            Kind::EtcdRecovery => ApiResource::erase::<EtcdRecovery>(&()),
            Kind::PersistentVolumeClaim => ApiResource::erase::<PersistentVolumeClaim>(&()),
            Kind::Pod => ApiResource::erase::<Pod>(&()),
            Kind::Service => ApiResource::erase::<Service>(&()),
            Kind::Secret => ApiResource::erase::<Secret>(&()),
            Kind::Certificate => observe::certificate_resource(),
            Kind::EtcdDefrag => ApiResource::erase::<EtcdDefrag>(&()),
            Kind::EtcdDefragPolicy => ApiResource::erase::<EtcdDefragPolicy>(&()),
            Kind::NetworkPolicy => ApiResource::erase::<NetworkPolicy>(&()),
            Kind::EtcdSnapshot => ApiResource::erase::<EtcdSnapshot>(&()),
            Kind::EtcdUser => ApiResource::erase::<EtcdUser>(&()),
            Kind::PodDisruptionBudget => ApiResource::erase::<PodDisruptionBudget>(&()),
        };
        Api::namespaced_with(self.context.client.clone(), self.namespace, &resource)
    }

    async fn create(&self, object: &Object, params: &PostParams) -> Result<(), Setback> {
        let body = match object {
            Object::Member(member) => json!(member),
            Object::Volume(claim) => json!(claim),
            Object::Pod(pod) => json!(pod),
            Object::Service(service) => json!(service),
            Object::Defrag(defrag) => json!(defrag),
            Object::Snapshot(snapshot) => json!(snapshot),
            Object::Recovery(recovery) => json!(recovery),
            Object::NetworkPolicy(policy) => json!(policy),
            Object::Budget(budget) => json!(budget),
            Object::Certificate(parts) => {
                json!({"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": parts.0, "spec": parts.1})
            }
        };
        self.post(object.kind_and_metadata().0, body, params).await
    }

    async fn write_secret(
        &self,
        target: Option<&Target>,
        draft: &Draft,
        post: &PostParams,
        patch: &PatchParams,
    ) -> Result<(), Setback> {
        let data = secrets::data(draft).map_err(|error| Setback::Refused(error.to_string()))?;
        let Some(target) = target else {
            let body = json!({"apiVersion": "v1", "kind": "Secret", "metadata": draft.metadata, "type": draft.kind, "data": data});
            return self.post(Kind::Secret, body, post).await;
        };
        let mut body = plan::patch::merge_patch(target, &[]);
        body["data"] = json!(data);
        // The API server's answer to a bad patch may quote it.
        match call(
            self.api(Kind::Secret)
                .patch(&target.name, patch, &Patch::Merge(body)),
        )
        .await
        {
            Err(Setback::Refused(why)) if why.contains("\"data\":") => {
                Err(Setback::Refused("the API server finds it invalid".into()))
            }
            result => result,
        }
    }

    async fn post(
        &self,
        kind: Kind,
        body: serde_json::Value,
        params: &PostParams,
    ) -> Result<(), Setback> {
        let body =
            serde_json::from_value(body).map_err(|error| Setback::Refused(error.to_string()))?;
        match bounded(self.api(kind).create(params, &body)).await {
            // The CRD or the namespace is missing, and no watch will tell us when it is back.
            Err(observe::Error::Api(kube::Error::Api(status))) if status.is_not_found() => {
                Err(Setback::Refused(status.message))
            }
            result => result.map(drop).map_err(Setback::from),
        }
    }

    /// Validation and admission come before the name is found to be taken, by the Pod that this
    /// one is to replace. That Pod also still holds its share of any quota.
    async fn check(&self, pod: &Pod) -> Result<(), Setback> {
        let params = PostParams {
            dry_run: true,
            field_manager: None,
        };
        let (pods, name) = (
            self.pods(),
            pod.metadata.name.as_deref().unwrap_or_default(),
        );
        let result = bounded(pods.create(&params, pod)).await;
        if let Err(observe::Error::Api(kube::Error::Api(status))) = &result
            && (status.is_already_exists()
                || trials::only_old_pod_is_in_the_way(&pods, name, &status.message).await)
        {
            return Ok(());
        }
        result.map(drop).map_err(Setback::from)
    }

    async fn tell_etcd(&self, via: &Endpoint, call: &Call) -> Result<(), Setback> {
        let connection = self.connection(via)?;
        let (lock, now) = (&self.background.lock, Instant::now());
        let result = match call {
            Call::AddLearner { peer_url } => connection.add_learner(peer_url).await,
            Call::Promote(id) => connection.promote(id.0).await,
            Call::RemoveLearner(id) => connection.remove(id.0).await,
            Call::DisarmCorrupt(id) => connection.disarm_corrupt(id.0).await,
            Call::DisarmSpace(id) => connection.disarm_space(id.0).await,
            Call::Compact(revision) => {
                let result = connection.compact(*revision).await;
                if let Ok(()) | Err(membership::Error::Outdated(_)) = result {
                    self.observer.key_history().note_compaction(
                        *revision,
                        result.is_ok(),
                        Timestamp::now(),
                    );
                }
                result
            }
            Call::EnableDowngrade(to) => connection.enable_downgrade(&to.to_string()).await,
            Call::CancelDowngrade => connection.cancel_downgrade().await,
            Call::Lock(seconds) => connection
                .lock(*seconds)
                .await
                .map(|()| lock.set(Some(now))),
            Call::RenewLock => connection.renew_lock().await.map(|()| lock.set(Some(now))),
            Call::Unlock => {
                lock.set(None);
                connection.unlock().await
            }
            Call::MoveLeader(id) => {
                self.observer.monitor.count_handover();
                connection.move_leader(id.0).await
            }
        };
        Ok(result?)
    }
}

impl From<membership::Error> for Setback {
    fn from(error: membership::Error) -> Self {
        match error {
            membership::Error::Outdated(_) => Self::Outdated,
            membership::Error::Refused(why) => Self::Refused(why),
            error => Self::Delayed(error.to_string()),
        }
    }
}

fn guarded(target: &Target) -> DeleteParams {
    DeleteParams::default().preconditions(Preconditions {
        uid: Some(target.uid.clone()),
        resource_version: Some(target.version.clone()),
    })
}

async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<(), Setback> {
    Ok(bounded(request).await.map(drop)?)
}

impl From<observe::Error> for Setback {
    fn from(error: observe::Error) -> Self {
        let observe::Error::Api(kube::Error::Api(status)) = &error else {
            return Self::Delayed(error.words());
        };
        match status.code {
            409 if status.is_already_exists() => Self::Refused(format!(
                "{}; if this lasts, it belongs to something else, so give the cluster another name or move it out of the way",
                status.message
            )),
            404 | 409 => Self::Outdated,
            // A patch that names another UID is refused as a change to that field.
            422 if status.message.contains("metadata.uid") => Self::Outdated,
            400 | 403 | 405 | 413 | 422 => Self::Refused(error.words()),
            _ => Self::Delayed(error.words()),
        }
    }
}
